"""Truth labels, which are put on finished candidates. Nothing that chooses or measures one reads them."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from y4s.candidates.combining import Combinations
from y4s.candidates.nodes import is_resonance
from y4s.candidates.parts import Objects
from y4s.candidates.selection import MAX_DAUGHTERS, MAX_NODES
from y4s.candidates.tables import Tables
from y4s.core.candidates import INVISIBLE, KLONG, PHOTON, SHORT_LIVED, TRACK, Candidates, rows_of
from y4s.core.jit import kernel, routine
from y4s.core.records import SIGNAL, TAG, Integers, Jagged, Record, Records, record_type


class Source(IntEnum):
    """The `source` column. A wrong candidate is CROSS_FEED if its event holds the selection's decay."""

    SIGNAL = 0
    CROSS_FEED = 1
    B0_PAIR = 2
    BPLUS_PAIR = 3
    CCBAR = 4
    UDS = 5

    @property
    def dtype(self) -> np.dtype[np.int32]:
        """Awkward asks for it in `events.source == Source.UDS`."""
        return np.dtype(np.int32)


LABEL = record_type(
    ("is_signal", "?"),
    ("has_signal", "?"),  # its event has a particle that decays as the selection's signal does
    ("side", "i4"),  # SIGNAL or TAG: the generator's B that gave it more energy
)


class _Scratch(NamedTuple):
    belongs: NDArray[
        np.bool_
    ]  # by particle and list: it is of that species, and decays by one of its channels
    queue: Integers  # particles
    filled: NDArray[np.bool_]  # a channel's daughters
    particle_of: Integers  # each node's


def label(particles: Jagged, objects: Objects, found: Combinations, tables: Tables) -> Records:
    """A LABEL for each candidate."""
    labels = np.zeros(len(found.rows), LABEL)
    _label(particles, objects, found, tables, _new_scratch(particles, tables), labels)
    return labels


def true_channels(particles: Jagged, candidates: Candidates, tables: Tables) -> Integers:
    """For each node of truth-assigned candidates, the number of its channel in a selection, or −1."""
    numbers = np.full(len(candidates.nodes.rows), -1)
    _find_channels(particles, candidates, tables, _new_scratch(particles, tables), numbers)
    return numbers


def _new_scratch(particles: Jagged, tables: Tables) -> _Scratch:
    most = int(np.diff(particles.offsets).max(initial=0)) + MAX_NODES
    by_particle = np.empty((most, len(tables.lists)), np.bool_), np.empty(most, np.int64)
    return _Scratch(*by_particle, np.empty(MAX_DAUGHTERS, np.bool_), np.empty(most, np.int64))


@kernel
def _find_channels(
    particles: Jagged, candidates: Candidates, tables: Tables, scratch: _Scratch, numbers: Integers
) -> None:
    for candidate, event in enumerate(candidates.event):
        family, tree = rows_of(particles, event), rows_of(candidates.nodes, candidate)
        _sort_into_lists(family, tables, scratch)
        particle = -1
        for i in range(len(tree)):  # the nodes are in the order of their particles
            particle += 1
            while (
                family[particle].radiated
                or family[particle].side != SIGNAL
                or (i > 0 and family[particle].mother != scratch.particle_of[tree[i].mother])
            ):
                particle += 1
            scratch.particle_of[i] = particle
            for channel in tables.channels[::-1]:
                if _decays_by(family, particle, channel, scratch):
                    numbers[candidates.nodes.offsets[candidate] + i] = channel.number


@kernel
def _label(
    particles: Jagged,
    objects: Objects,
    found: Combinations,
    tables: Tables,
    scratch: _Scratch,
    labels: Records,
) -> None:
    events, has_signal, particle_of = found.candidates.event, False, scratch.particle_of
    for candidate, event in enumerate(events):
        family, tree = rows_of(particles, event), rows_of(found.candidates.nodes, candidate)
        if candidate == 0 or event != events[candidate - 1]:
            has_signal = _sort_into_lists(family, tables, scratch)
        balance = 0.0
        for i in range(len(tree)):
            kind, at, mc = tree[i].kind, tree[i].measured, -1
            if kind == TRACK:
                mc = int(rows_of(objects.tracks, event)[at].mc)
            elif kind == PHOTON:
                mc = int(rows_of(objects.photons, event)[at].mc)
            elif kind == KLONG:
                mc = int(rows_of(objects.klongs, event)[at].mc)
            particle_of[i] = mc if 0 <= mc < len(family) else -1
            if particle_of[i] >= 0:
                balance += family[mc].e * (int(family[mc].side == TAG) - int(family[mc].side == SIGNAL))
        result, choices = labels[candidate], rows_of(found.choices, candidate)
        result.has_signal, result.side = has_signal, TAG if balance > 0.0 else SIGNAL
        result.is_signal = has_signal and _is_right(family, tree, choices, tables, scratch)


@routine
def _sort_into_lists(family: Records, tables: Tables, scratch: _Scratch) -> bool:
    """Fill `belongs`, daughters first. Returns whether the signals' list has anyone."""
    has_signal = False
    for i in range(len(family) - 1, -1, -1):
        pdg = family[i].pdg
        for k in range(len(tables.lists)):
            entry = tables.lists[k]
            belongs = entry.kind != SHORT_LIVED and pdg == entry.pdg
            belongs = belongs or (entry.kind == INVISIBLE and abs(pdg) == abs(entry.pdg))
            for channel in range(entry.first_channel, entry.end_channel):
                belongs = belongs or _decays_by(family, i, tables.channels[channel], scratch)
            scratch.belongs[i, k] = belongs
        has_signal = has_signal or scratch.belongs[i, len(tables.lists) - 1]
    return has_signal


@routine
def _decays_by(family: Records, particle: int, channel: Record, scratch: _Scratch) -> bool:
    """It may radiate, and pass through resonances that the channel does not name."""
    if abs(family[particle].pdg) != abs(channel.pdg):  # a neutral meson may have mixed
        return False
    queue, filled, n_queued, n_filled = scratch.queue, scratch.filled, 1, 0
    queue[0], filled[:] = particle, False
    while n_queued > 0:
        n_queued -= 1
        mother = family[queue[n_queued]]
        for i in range(mother.first_daughter, mother.first_daughter + mother.n_daughters):
            place = 0
            while place < channel.n_daughters and (
                filled[place] or not scratch.belongs[i, channel.daughters[place]]
            ):
                place += 1
            if family[i].radiated:
                continue
            if place < channel.n_daughters:
                filled[place], n_filled = True, n_filled + 1
            elif is_resonance(family[i]):
                queue[n_queued], n_queued = i, n_queued + 1
            else:
                return False
    return n_filled == channel.n_daughters


@routine
def _is_right(family: Records, tree: Records, choices: Records, tables: Tables, scratch: _Scratch) -> bool:
    """Each node is a true particle of its own, and the daughters of each lead to the same one."""
    particle_of = scratch.particle_of
    for i in range(len(tree) - 1, -1, -1):
        if tree[i].kind == INVISIBLE:
            continue
        particle, choice = particle_of[i], choices[i]
        if particle < 0 or family[particle].radiated:
            return False
        for other in range(i + 1, len(tree)):
            if particle_of[other] == particle:
                return False
        if choice.channel < 0 and family[particle].pdg != choice.pdg:
            return False
        if choice.channel >= 0 and not _decays_by(family, particle, tables.channels[choice.channel], scratch):
            return False
        if i > 0:
            mother, found = tree[i].mother, _ancestor(family, particle, choices[tree[i].mother].pdg)
            if found < 0 or (particle_of[mother] >= 0 and particle_of[mother] != found):
                return False
            particle_of[mother] = found
    return True


@routine
def _ancestor(family: Records, particle: int, pdg: int) -> int:
    """The nearest of that species, with only resonances between; −1 for none."""
    at = int(family[particle].mother)
    while at >= 0 and abs(family[at].pdg) != abs(pdg):
        at = int(family[at].mother) if is_resonance(family[at]) else -1
    return at
