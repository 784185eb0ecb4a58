"""Continuum events, e⁺e⁻ → q q̄: Pythia's primary hadrons, put into our beams and decayed by our cascade."""

import json
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from y4s.core import random
from y4s.core.beams import Beams
from y4s.core.errors import InputError
from y4s.core.fourvector import boost_from, momentum_of, moved, on_shell, perpendiculars, position_of, scaled
from y4s.core.jit import kernel, routine
from y4s.core.records import PARTICLE, SIGNAL, Columns, Integers, Jagged, Record, Records
from y4s.gen.continuum.pythia import PRIMARY, Primaries, pythia_module
from y4s.gen.decays.cascade import Cascade
from y4s.gen.decays.layout import B_DECAY, SPECIES
from y4s.gen.failures import PRIMARIES_FAILED
from y4s.gen.files.opening import Source, master_source
from y4s.gen.pair.drawing import NONE, beams_record, place, place_collision
from y4s.gen.settings import GenSettings
from y4s.gen.table_cache import Arrays, stored

VIRTUAL_PHOTON_CODE = 10022
_APPLY = {"secondary_lifetimes", "fsr", "master_table", "allow_approximation"}  # the rest of [gen] is for Bs
_MARGIN = 1e-6  # GeV above a resonance's lowest threshold


@routine
def _choose_signal_side(rng: Record, primaries: Records, kinds: Integers) -> int:
    """One of the charmed hadrons at random, whatever it is, so that a signal is like any of its species."""
    chosen, seen = NONE, 0
    for i in range(len(kinds)):
        if primaries[kinds[i]].twin != NONE:
            seen += 1
            chosen = i if random.uniform(rng) * seen < 1.0 else chosen
    return chosen


@routine
def _stretch(hadrons: Records, heads: Records, sqrt_s: float) -> float:
    """The factor on all momenta that gives the event this energy, by Newton's method; 0 if none does."""
    factor = 1.0
    for _ in range(50):
        excess, slope = -sqrt_s, 0.0
        for i in range(len(hadrons)):
            p2 = hadrons[i].px ** 2 + hadrons[i].py ** 2 + hadrons[i].pz ** 2
            energy = math.sqrt(factor * factor * p2 + heads[i].mass ** 2)
            excess, slope = excess + energy, slope + factor * p2 / energy
        if abs(excess) < 1e-12:
            return factor
        factor = abs(factor - excess / slope)
    return 0.0


@kernel
def _make_heads(
    all_beams: Records, species: Records, primaries: Records, hadrons: Records, offsets: Integers,
    kinds: Integers, seed: int, first_event: int, streams: Records, heads: Records, failed: NDArray[np.bool_],
) -> None:  # fmt: skip
    """Fill each event's virtual photon and its daughters. `kinds` has each hadron's row of `primaries`."""
    beams, rng = all_beams[0], streams[0]
    axis = beams.axis[0], beams.axis[1], beams.axis[2]
    u, v = perpendiculars(axis)
    for event in range(len(heads)):
        first, end = offsets[event], offsets[event + 1]
        own, own_kinds = hadrons[first:end], kinds[first:end]
        photon, daughters = heads[event, 0], heads[event, 1:]
        random.start(rng, seed, first_event + event, random.BEAMS, 0)
        place_collision(rng, beams, 0.0, photon)
        photon.pdg, photon.n_daughters = VIRTUAL_PHOTON_CODE, len(own)

        chosen = _choose_signal_side(rng, primaries, own_kinds)
        for i in range(len(own)):
            head, primary = daughters[i], primaries[own_kinds[i]]
            head.pdg, head.species = own[i].pdg, primary.twin if i == chosen else primary.species
            known = species[head.species]
            head.charge, head.mass = known.charge, known.mass
            if known.width > 0.0:
                head.mass = max(min(own[i].mass, known.mass_max), known.mass_min + _MARGIN)
            failed[event] |= primary.pdg != own[i].pdg

        # Pythia works at the nominal energy; this event's differs by a part in 2,000.
        factor = _stretch(own, daughters, photon.mass)
        failed[event] |= factor == 0.0
        for i in range(len(own)):
            turned = moved(moved(scaled(axis, own[i].pz), u, own[i].px), v, own[i].py)
            head = daughters[i]
            in_cms = on_shell(scaled(turned, factor), head.mass)
            place(head, boost_from(in_cms, momentum_of(photon), photon.mass), head.mass, position_of(photon))
        if failed[event]:
            photon.n_daughters = 0


@kernel
def _mark_signal(rows: Records, offsets: Integers, is_signal: NDArray[np.bool_], places: Integers) -> None:
    """Set `side` for the signal and all below it, and note its index in its event."""
    for event in range(len(places)):
        family, places[event] = rows[offsets[event] : offsets[event + 1]], NONE
        for i in range(1, len(family)):
            particle = family[i]
            if places[event] == NONE and is_signal[particle.species] and particle.n_daughters > 0:
                particle.side, places[event] = SIGNAL, i
            else:
                particle.side = family[particle.mother].side


def continuum_tables(user: Source, settings: GenSettings) -> Arrays:
    if for_bs := settings.model_dump(exclude_defaults=True, exclude=_APPLY):
        raise InputError(f"gen.{next(iter(for_bs))} is for B mesons, and {user.name} makes continuum events.")
    master = master_source(settings.master_table)

    def build() -> Arrays:
        from y4s.gen.continuum.plan import ContinuumPlan  # slow to import

        return ContinuumPlan(master, user, settings).arrays()

    return stored(("continuum", master, user, settings.allow_approximation), build)


class Continuum:
    """Makes any range of events of one continuum decay file, as `Generator` does for B pairs."""

    def __init__(self, user: Source, beams: Beams, settings: GenSettings) -> None:
        pythia_module()  # without Pythia, fail before the work
        tables = continuum_tables(user, settings)
        text = json.loads(tables["text"].tobytes())
        species, primaries = tables["species"].view(SPECIES), tables["primaries"].view(PRIMARY)
        self._pythia = Primaries(text["summary"]["quarks"], beams.sqrt_s, species[primaries["species"]])
        self._tables, self._codes = (beams_record(beams), species, primaries), primaries["pdg"].copy()
        self._is_signal = tables["is_signal"]
        self._cascade = Cascade(tables, settings.secondary_lifetimes, settings.fsr)
        self.decay_text = user.text
        self.notices: list[str] = text["notices"]
        self.summary: dict[str, Any] = text["summary"] | {"pythia": self._pythia.version}
        if settings.master_table:
            self.summary["master_table_text"] = master_source(settings.master_table).text

    def generate(self, seed: int, first_event: int, n_events: int) -> tuple[Jagged, Columns]:
        """The particles of each event, and the truth about its quarks and any signal."""
        hadrons, offsets = self._pythia.events(seed, first_event, n_events)
        counts = np.diff(offsets)
        kinds = np.searchsorted(self._codes[:-1], hadrons["pdg"])
        heads, failed = np.zeros((n_events, 1 + counts.max(initial=0)), PARTICLE), np.zeros(n_events, bool)
        _make_heads(
            *self._tables, hadrons, offsets, kinds, seed, first_event, random.new_streams(), heads, failed
        )
        particles, status = self._cascade.run(heads, np.zeros((n_events, 0), B_DECAY), seed, first_event)
        status[failed] = PRIMARIES_FAILED
        truth: Columns = {
            "quark": hadrons["quark"][offsets[:-1]].astype(np.int32),
            "n_primaries": counts.astype(np.int32),
            "gen_status": status,
        }
        return particles, truth | (self._signal_truth(particles) if self.summary["signal"] else {})

    def _signal_truth(self, particles: Jagged) -> Columns:
        rows, first, places = particles.rows, particles.offsets[:-1], np.empty(particles.n_events, np.int64)
        _mark_signal(*particles, self._is_signal, places)
        signal, missing = rows[first + np.maximum(places, 0)], np.where(places < 0, np.nan, 0.0)
        daughter = rows[first + signal["first_daughter"] * (places >= 0)]
        return {
            "sig_mc": places.astype(np.int32),
            "sig_pdg": signal["pdg"] * (places >= 0),
            "sig_t_true": (daughter["t"] - signal["t"]) * signal["mass"] / signal["e"] + missing,
        } | {f"sig_{axis}_true": daughter[axis] + missing for axis in "xyz"}
