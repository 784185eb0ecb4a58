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
from y4s.core.candidates import INVISIBLE, KLONG, LOST, PHOTON, SHORT_LIVED, TRACK, Candidates, rows_of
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
    daughters: Integers  # the particle for each of a channel's daughters, or −1
    particle_of: Integers  # each node's


def label(particles: Jagged, objects: Objects, found: Combinations, tables: Tables) -> Records:
    """A LABEL for each candidate."""
    labels = np.zeros(len(found.rows), LABEL)
    _label(particles, objects, found, tables, _new_scratch(particles, tables), labels)
    return labels


def as_selected(particles: Jagged, true: Candidates, tables: Tables) -> tuple[Candidates, Integers]:
    """Truth-assigned candidates with a selection's trees, and each node's row in its table of channels.

    The daughters are in its order, and without the resonances that it does not name. A signal that decays
    in another way gets an empty tree.
    """
    nodes = Jagged(
        np.empty_like(true.nodes.rows[: true.nodes.offsets[-1]]), np.zeros_like(true.nodes.offsets)
    )
    channels, scratch = np.full(len(nodes.rows), -1), _new_scratch(particles, tables)
    _rearrange(particles, true, tables, scratch, np.empty((2, len(scratch.queue)), np.int64), nodes, channels)
    return true._replace(nodes=nodes), channels


def _new_scratch(particles: Jagged, tables: Tables) -> _Scratch:
    most = int(np.diff(particles.offsets).max(initial=0)) + MAX_NODES
    by_particle = np.empty((most, len(tables.lists)), np.bool_), np.empty(most, np.int64)
    return _Scratch(*by_particle, np.empty(MAX_DAUGHTERS, np.int64), np.empty(most, np.int64))


@kernel
def _rearrange(
    particles: Jagged,
    true: Candidates,
    tables: Tables,
    scratch: _Scratch,
    links: Integers,
    nodes: Jagged,
    channels: Integers,
) -> None:
    node_of, list_of, particle_of, top = links[0], links[1], scratch.particle_of, len(tables.lists) - 1
    for candidate, event in enumerate(true.event):
        family, old, first = (
            rows_of(particles, event),
            rows_of(true.nodes, candidate),
            nodes.offsets[candidate],
        )
        _sort_into_lists(family, tables, scratch)
        particle_of[0], list_of[0], done, count = _number_nodes(family, old, node_of), top, 0, 0
        if len(old) > 0 and scratch.belongs[particle_of[0], top]:
            nodes.rows[first], count = old[0], 1
        while done < count:
            entry, node = tables.lists[list_of[done]], nodes.rows[first + done]
            node.kind = LOST if entry.kind == SHORT_LIVED else node.kind  # until its channel is found
            for index in range(entry.first_channel, entry.end_channel):
                channel = tables.channels[index]
                if _decays_by(family, particle_of[done], channel, scratch):
                    node.kind, channels[first + done] = old[node_of[particle_of[done]]].kind, index
                    for place in range(channel.n_daughters):
                        particle_of[count], list_of[count] = (
                            scratch.daughters[place],
                            channel.daughters[place],
                        )
                        nodes.rows[first + count] = old[node_of[particle_of[count]]]
                        nodes.rows[first + count].mother = done
                        count += 1
                    break
            done += 1
        nodes.offsets[candidate + 1] = first + count


@routine
def _number_nodes(family: Records, tree: Records, node_of: Integers) -> int:
    """Find the particles of a truth-assigned tree, whose nodes are in their order. Returns the root's."""
    count = root = 0
    for i in range(len(family)):
        particle = family[i]
        is_next = count < len(tree) and particle.side == SIGNAL and not particle.radiated
        is_next = is_next and (count == 0 or node_of[particle.mother] == tree[count].mother)
        node_of[i], root = count if is_next else -1, i if is_next and count == 0 else root
        count += is_next
    return root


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
            # A π0 counts however it decays, as it does in branching fractions.
            belongs = pdg == entry.pdg and (entry.kind != SHORT_LIVED or pdg == 111)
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
    queue, daughters, n_queued, n_filled = scratch.queue, scratch.daughters, 1, 0
    queue[0], daughters[:] = particle, -1
    while n_queued > 0:
        n_queued -= 1
        mother = family[queue[n_queued]]
        for i in range(mother.first_daughter, mother.first_daughter + mother.n_daughters):
            place = 0
            while place < channel.n_daughters and (
                daughters[place] >= 0 or not scratch.belongs[i, channel.daughters[place]]
            ):
                place += 1
            if family[i].radiated:
                continue
            if place < channel.n_daughters:
                daughters[place], n_filled = i, n_filled + 1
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
