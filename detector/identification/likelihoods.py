"""A track's likelihoods, from all devices together, and the species that it is taken for."""

from y4s.core.constants import M_ELECTRON, M_KAON, M_MUON, M_PION, M_PROTON
from y4s.core.jit import inlined, routine
from y4s.core.jit.lanes import LANES, lane
from y4s.core.records import Record, Records
from y4s.detector.identification.cherenkov import use_cherenkov
from y4s.detector.identification.ionisation import use_ionisation
from y4s.detector.identification.muon_system import use_muon_system
from y4s.detector.identification.probe import start_hypothesis, start_probes
from y4s.detector.identification.rates import draw_from_rates
from y4s.detector.identification.shapes import falling
from y4s.detector.identification.showers import use_showers
from y4s.detector.identification.tables import IdentificationTables
from y4s.detector.identification.time_of_flight import use_time_of_flight
from y4s.detector.species import (
    C_TAU_KAON,
    C_TAU_PION,
    ELECTRON,
    KAON,
    MASSES,
    MUON,
    PION,
    PROTON,
    PerSpecies,
)

_TINY = 1e-300  # keeps the sum positive if perfect devices contradict each other


@inlined
def _set_likelihoods(track: Record, likelihoods: PerSpecies) -> None:
    e, mu, pi, k, p = likelihoods
    scale = 1.0 / (e + mu + (pi + _TINY) + k + p)
    track.pid_e, track.pid_mu, track.pid_pi = e * scale, mu * scale, (pi + _TINY) * scale
    track.pid_k, track.pid_p = k * scale, p * scale


@inlined
def _choose(track: Record, priors: Record) -> None:
    """The species with the largest prior × likelihood; in a tie, the pion."""
    best = track.pid_pi * priors.pion, PION, M_PION
    best = _better(best, (track.pid_e * priors.electron, ELECTRON, M_ELECTRON))
    best = _better(best, (track.pid_mu * priors.muon, MUON, M_MUON))
    best = _better(best, (track.pid_k * priors.kaon, KAON, M_KAON))
    _, track.species, track.mass = _better(best, (track.pid_p * priors.proton, PROTON, M_PROTON))


@inlined
def _better(first: tuple[float, int, float], second: tuple[float, int, float]) -> tuple[float, int, float]:
    return second if second[0] > first[0] else first


@inlined
def _unstable(probe: Record, meson: Record, muon: Record, decay_lengths: float, match: float) -> float:
    """The likelihood of a pion or kaon, which may have decayed on its way of so many decay lengths."""
    survives = falling(decay_lengths)
    decayed = match * muon.outside + (1.0 - match) * probe.if_absent
    return float(meson.inside * (survives * meson.outside + (1.0 - survives) * decayed))


@routine
def _combine(probes: Record, hypotheses: Records, setup: Record, tracks: Record) -> None:
    electrons, muons, pions = hypotheses[ELECTRON], hypotheses[MUON], hypotheses[PION]
    kaons, protons = hypotheses[KAON], hypotheses[PROTON]
    for i in range(LANES):
        probe, electron, muon, proton = lane(probes, i), lane(electrons, i), lane(muons, i), lane(protons, i)
        # A pion's track survives its decay in the inner half of the chamber; a kaon's gives way to another.
        pion_path, kaon_path = probe.path, max(probe.path - setup.chamber_middle * probe.sec_lambda, 0.0)
        likelihoods = (
            electron.inside * electron.outside,
            muon.inside * muon.outside,
            _unstable(
                probe, lane(pions, i), muon, M_PION / C_TAU_PION * pion_path / probe.p, setup.pion_match
            ),
            _unstable(
                probe, lane(kaons, i), muon, M_KAON / C_TAU_KAON * kaon_path / probe.p, setup.kaon_match
            ),
            proton.inside * proton.outside,
        )
        _set_likelihoods(lane(tracks, i), likelihoods)
        _choose(lane(tracks, i), setup)


@routine
def _without_devices(flights: Record, tables: IdentificationTables, tracks: Record) -> None:
    """From the table of rates; or without tails, for certain."""
    for i in range(LANES):
        flight, track = lane(flights, i), lane(tracks, i)
        if track.found:
            s = flight.species
            likelihoods = 1.0 * (s == 0), 1.0 * (s == 1), 1.0 * (s == 2), 1.0 * (s == 3), 1.0 * (s == 4)
            if tables.setup[0].tails:
                s, likelihoods = draw_from_rates(flight, tables.rates)
            track.species, track.mass = s, MASSES[s]
            _set_likelihoods(track, likelihoods)


@routine
def identify(
    flights: Record, tables: IdentificationTables, probes: Record, hypotheses: Records, tracks: Record
) -> None:
    """Give each track its likelihoods, species and mass. `probes` and `hypotheses` are scratch space."""
    setup = tables.setup[0]
    if len(tables.rates) > 0 or not setup.tails:
        _without_devices(flights, tables, tracks)
        return
    start_probes(flights, setup, probes)
    for species in range(len(MASSES)):
        start_hypothesis(probes, MASSES[species], hypotheses[species])
    if len(tables.ionisation) > 0:
        use_ionisation(flights, tracks, tables.ionisation[0], probes, hypotheses)
    if len(tables.time_of_flight) > 0:
        use_time_of_flight(tables.time_of_flight[0], probes, hypotheses)
    if len(tables.cherenkov) > 0:
        use_cherenkov(tables.cherenkov, probes, hypotheses)
    if len(tables.showers) > 0:
        use_showers(tables.showers[0], probes, hypotheses)
    if len(tables.muon_system) > 0:
        use_muon_system(tables.muon_system[0], probes, hypotheses)
    _combine(probes, hypotheses, setup, tracks)
