"""Continuum events, e⁺e⁻ → q q̄: Pythia's primary hadrons, put into our beams and decayed by our cascade."""

import json
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from y4s.core import random
from y4s.core.beams import Beams
from y4s.core.errors import InputError
from y4s.core.jit import kernel, routine
from y4s.core.maths.fourvector import (
    add,
    boost_from,
    boost_to,
    invariant_mass,
    momentum_of,
    moved,
    on_shell,
    perpendiculars,
    position_of,
    scaled,
    set_momentum,
    spatial,
    subtract,
)
from y4s.core.records import PARTICLE, SIGNAL, Columns, Floats, Integers, Jagged, Record, Records
from y4s.gen.continuum.pythia import PRIMARY, Primaries, pythia_module
from y4s.gen.continuum.radiator import SOFTEST, draw_photon, quark_axis
from y4s.gen.decays.cascade import Cascade
from y4s.gen.decays.layout import B_DECAY, SPECIES
from y4s.gen.decays.models.helicity import PHOTON
from y4s.gen.failures import PRIMARIES_FAILED
from y4s.gen.files.opening import Source, master_source
from y4s.gen.pair.drawing import NONE, beams_record, place, place_collision
from y4s.gen.settings import GenSettings
from y4s.gen.table_cache import Arrays, stored

VIRTUAL_PHOTON_CODE = 10022
# The rest of [gen] is for Bs.
_APPLY = {"secondary_lifetimes", "fsr", "isr", "master_table", "allow_approximation", "particles", "models"}
_MARGIN = 1e-6  # GeV above a resonance's lowest threshold


class _Tables(NamedTuple):
    beams: Records
    species: Records
    primaries: Records
    photon: int  # its species
    sqrt_s: float  # nominal
    isr: bool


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
def _to_own_frame(hadrons: Records, heads: Records, factor: float) -> float:
    """Give the heads the hadrons' momenta in their rest frame, times a factor. Returns their mass."""
    total, energy = (0.0, 0.0, 0.0, 0.0), 0.0
    for i in range(len(hadrons)):
        set_momentum(heads[i], on_shell((hadrons[i].px, hadrons[i].py, hadrons[i].pz), hadrons[i].mass))
        total = add(total, momentum_of(heads[i]))
    mass = invariant_mass(total)
    for head in heads:
        at_rest = spatial(boost_to(momentum_of(head), total, mass))
        set_momentum(head, on_shell(scaled(at_rest, factor), head.mass))
        energy += head.e
    return energy


@routine
def _stretch(heads: Records, sqrt_s: float) -> float:
    """The factor on all momenta that gives the event this energy, by Newton's method; 0 if none does."""
    factor = 1.0
    for _ in range(50):
        excess, slope = -sqrt_s, 0.0
        for head in heads:
            p2 = head.px**2 + head.py**2 + head.pz**2
            energy = math.sqrt(factor * factor * p2 + head.mass**2)
            excess, slope = excess + energy, slope + factor * p2 / energy
        if abs(excess) < 1e-12:
            return factor
        factor = abs(factor - excess / slope)
    return 0.0


@routine
def _name_heads(rng: Record, tables: _Tables, hadrons: Records, kinds: Integers, heads: Records) -> bool:
    """Give the heads their species and masses. False if the table lacks one."""
    chosen, all_known = _choose_signal_side(rng, tables.primaries, kinds), True
    for i in range(len(hadrons)):
        head, primary = heads[i], tables.primaries[kinds[i]]
        head.pdg, head.species = hadrons[i].pdg, primary.twin if i == chosen else primary.species
        known = tables.species[head.species]
        head.charge, head.mass = known.charge, known.mass
        if known.width > 0.0:
            head.mass = max(min(hadrons[i].mass, known.mass_max), known.mass_min + _MARGIN)
        all_known &= primary.pdg == hadrons[i].pdg
    return all_known


@kernel
def _make_heads(
    tables: _Tables, hadrons: Jagged, kinds: Integers, seed: int, first_event: int, streams: Records,
    heads: Records, isr_energies: Floats, failed: NDArray[np.bool_],
) -> None:  # fmt: skip
    """Fill each event's collision and its daughters. `kinds` has each hadron's row of `primaries`."""
    beams, rng = tables.beams[0], streams[0]
    for event in range(len(heads)):
        first, end = hadrons.offsets[event], hadrons.offsets[event + 1]
        own, root, daughters = hadrons.rows[first:end], heads[event, 0], heads[event, 1 : 1 + end - first]
        random.start(rng, seed, first_event + event, random.BEAMS, 0)
        place_collision(rng, beams, 0.0, root)
        root.pdg, root.n_daughters = VIRTUAL_PHOTON_CODE, len(own)
        all_known = _name_heads(rng, tables, own, kinds[first:end], daughters)

        # Pythia works at the nominal energy; this event's differs by a part in 2,000.
        sqrt_s, collision, point = root.mass, momentum_of(root), position_of(root)
        mass = _to_own_frame(own, daughters, sqrt_s / tables.sqrt_s)
        energy, factor = (sqrt_s**2 - mass**2) / (2.0 * sqrt_s), 1.0
        frame, axis = (sqrt_s, 0.0, 0.0, 0.0), (beams.axis[0], beams.axis[1], beams.axis[2])
        if tables.isr and energy > SOFTEST:
            random.start(rng, seed, first_event + event, random.INITIAL_RADIATION, 0)
            in_cms, photon = draw_photon(rng, sqrt_s, energy, axis), heads[event, 1 + len(own)]
            place(photon, boost_from(in_cms, collision, sqrt_s), 0.0, point)
            photon.pdg, photon.species, root.n_daughters = PHOTON, tables.photon, len(own) + 1
            frame, isr_energies[event] = subtract(frame, in_cms), energy
            axis = quark_axis(rng, frame, mass, axis)
        else:
            mass, factor = sqrt_s, _stretch(daughters, sqrt_s)
        u, v = perpendiculars(axis)
        for head in daughters:
            turned = moved(moved(scaled(axis, head.pz), u, head.px), v, head.py)
            in_cms = boost_from(on_shell(scaled(turned, factor), head.mass), frame, mass)
            place(head, boost_from(in_cms, collision, sqrt_s), head.mass, point)
        if factor == 0.0 or not all_known:
            failed[event], root.n_daughters = True, 0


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


def for_continuum(settings: GenSettings) -> GenSettings:
    """Without those that are for B mesons."""
    return GenSettings(**settings.model_dump(include=_APPLY))


def continuum_tables(user: Source, settings: GenSettings) -> Arrays:
    if for_bs := settings.model_dump(exclude_defaults=True, exclude=_APPLY):
        raise InputError(f"gen.{next(iter(for_bs))} is for B mesons, and {user.name} makes continuum events.")
    master = master_source(settings.master_table)

    def build() -> Arrays:
        from y4s.gen.continuum.plan import ContinuumPlan  # slow to import

        return ContinuumPlan(master, user, settings).arrays()

    return stored(("continuum", master, user, settings.allow_approximation, settings.only_additions()), build)


class Continuum:
    """Makes any range of events of one continuum decay file, as `Generator` does for B pairs."""

    def __init__(self, user: Source, beams: Beams, settings: GenSettings) -> None:
        pythia_module()  # without Pythia, fail before the work
        tables = continuum_tables(user, settings)
        text = json.loads(tables["text"].tobytes())
        species, primaries = tables["species"].view(SPECIES), tables["primaries"].view(PRIMARY)
        quarks, photon = text["summary"]["quarks"], int(np.argmax(species["pdg"] == PHOTON))
        self._pythia = Primaries(quarks, beams.sqrt_s, species[primaries["species"]], settings.isr)
        self._tables = _Tables(beams_record(beams), species, primaries, photon, beams.sqrt_s, settings.isr)
        self._codes = primaries["pdg"].copy()
        self._is_signal = tables["is_signal"]
        self._cascade = Cascade(tables, settings.secondary_lifetimes, settings.fsr, settings.models)
        self.decay_text = user.text
        self.notices: list[str] = text["notices"]
        self.summary: dict[str, Any] = text["summary"] | {"pythia": self._pythia.version}
        if settings.master_table:
            self.summary["master_table_text"] = master_source(settings.master_table).text

    def generate(self, seed: int, first_event: int, n_events: int) -> tuple[Jagged, Columns]:
        """The particles of each event, and the truth about its quarks and any signal."""
        hadrons, offsets = made = self._pythia.events(seed, first_event, n_events)
        counts = np.diff(offsets)
        kinds = np.searchsorted(self._codes[:-1], hadrons["pdg"])
        heads, failed = np.zeros((n_events, 2 + counts.max(initial=0)), PARTICLE), np.zeros(n_events, bool)
        isr_energies, streams = np.zeros(n_events), random.new_streams()
        _make_heads(self._tables, made, kinds, seed, first_event, streams, heads, isr_energies, failed)
        particles, status = self._cascade.run(heads, np.zeros((n_events, 0), B_DECAY), seed, first_event)
        status[failed] = PRIMARIES_FAILED
        truth: Columns = {
            "quark": hadrons["quark"][offsets[:-1]].astype(np.int32),
            "n_primaries": (counts + (isr_energies > 0)).astype(np.int32),
            "isr_energy": isr_energies,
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
