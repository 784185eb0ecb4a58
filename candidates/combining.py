"""The combinatorics: each event's lists are filled in turn, and the last holds its candidates."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from y4s.candidates import parts as part_of
from y4s.candidates.nodes import attach, classify
from y4s.candidates.parts import MAX_PHOTONS, MAX_TRACKS, NOTHING, PART, Fitting, Objects, new_fitting
from y4s.candidates.screening import OPEN, OVER_LIMIT, has_momentum, is_identified, is_near
from y4s.candidates.selection import MAX_DAUGHTERS, MAX_NODES, Selection
from y4s.candidates.tables import DELTA_E_MARGIN, MBC_MARGIN, Tables, compile_selection
from y4s.core.candidates import INVISIBLE, KLONG, NODE, PHOTON, TRACK, Candidates, rows_of
from y4s.core.jit import inlined, kernel, routine
from y4s.core.jit.prefetch import prefetch_after
from y4s.core.maths.fourvector import add, dot, minkowski, momentum_of, spatial
from y4s.core.random import event_key
from y4s.core.records import Floats, Integers, Jagged, Record, Records, record_type
from y4s.vertexing.conditions import in_cms
from y4s.vertexing.klong import klong_momentum
from y4s.vertexing.tag_side import pair_mass

MAX_PARTS = 10_000  # in all the lists of one event
_V0_MARGIN = 0.03  # GeV between the mass where two tracks cross and that at their fitted vertex
_FINE = 1e12  # a momentum's digits down to its inverse make a hash

COMBINATION = record_type(
    ("event", "i8"),
    ("key", "u8"),
    ("mass_chi2", "f8"),
    ("flavour", "i4"),
)
# What the selection knows of each NODE. A leaf's channel is −1.
CHOICE = record_type(("pdg", "i8"), ("channel", "i8"))

_LIMITS = record_type(
    *((name, "f8", (2,)) for name in ("mbc", "delta_e", "cos_theta_by")),
    ("max_combinations", "i8"),
    ("is_b", "?"),
)
_SEARCH = record_type(
    ("at", "i8", (MAX_DAUGHTERS,)),  # the part in hand for each daughter
    ("sums", "f8", (MAX_DAUGHTERS, 4)),  # the four-momentum of those before it
    ("n_parts", "i8"),
    ("tries_left", "i8"),
)


class Combinations(NamedTuple):
    """Those of a block of events."""

    candidates: Candidates
    rows: Records  # a COMBINATION for each
    choices: Jagged  # a CHOICE for each node


class _Scratch(NamedTuple):
    parts: Records
    starts: Integers  # list i is parts[starts[i]:starts[i + 1]]
    searches: Records
    fitting: Fitting


class _Output(NamedTuple):
    outcomes: Integers
    rows: Records
    nodes: Jagged
    choices: Records


class Combiner:
    """Several threads may share one. `conditions` are the vertexing's."""

    def __init__(self, selection: Selection, conditions: Records) -> None:
        self.tables, self._conditions = compile_selection(selection), conditions
        window = selection.options.window
        mbc, delta_e = (
            np.add(window.mbc, (-MBC_MARGIN, MBC_MARGIN)),
            np.add(window.delta_e, (-DELTA_E_MARGIN, DELTA_E_MARGIN)),
        )
        limits = mbc, delta_e, window.cos_theta_by, selection.options.max_combinations, selection.is_b
        self._limits = np.array([limits], _LIMITS)

    def judge(self, objects: Objects, outcomes: Integers) -> Integers:
        """Each event's outcome, given those so far. One that stays OPEN has a combination."""
        return self._search(objects, outcomes, 0)[0].outcomes

    def run(self, objects: Objects, outcomes: Integers | None = None) -> tuple[Combinations, Integers]:
        """The combinations, and each event's outcome. Events with one of the given `outcomes` are skipped."""
        outcomes = np.full(objects.tracks.n_events, OPEN) if outcomes is None else outcomes
        room, count = int(np.count_nonzero(outcomes == OPEN)) + 1, -1
        while count < 0:
            output, count = self._search(objects, outcomes, room := 4 * room)
        nodes = output.nodes
        rows, offsets = output.rows[:count], nodes.offsets[: count + 1]
        nodes, event = Jagged(nodes.rows[: offsets[-1]], offsets), rows["event"].copy()
        owned = _owned(nodes, TRACK, objects.tracks, event), _owned(nodes, PHOTON, objects.photons, event)
        choices = Jagged(output.choices[: offsets[-1]], offsets)
        return Combinations(Candidates(event, nodes, *owned), rows, choices), output.outcomes

    def _search(self, objects: Objects, outcomes: Integers, room: int) -> tuple[_Output, int]:
        starts = np.zeros(len(self.tables.lists) + 1, np.int64)
        scratch = _Scratch(np.empty(MAX_PARTS + 1, PART), starts, np.zeros(1, _SEARCH), new_fitting())
        nodes = Jagged(np.empty(16 * room + MAX_NODES, NODE), np.zeros(room + 1, np.int64))
        choices = np.empty(len(nodes.rows), CHOICE)
        output = _Output(outcomes.copy(), np.empty(room, COMBINATION), nodes, choices)
        return output, _combine(objects, self.tables, self._limits, self._conditions, scratch, output)


def _owned(nodes: Jagged, kind: int, measured: Jagged, event: Integers) -> Jagged:
    offsets = np.append(0, np.cumsum(np.diff(measured.offsets)[event]))
    owned: NDArray[np.bool_] = np.zeros(offsets[-1], np.bool_)
    places = np.repeat(offsets[:-1], np.diff(nodes.offsets)) + nodes.rows["measured"]
    owned[places[nodes.rows["kind"] == kind]] = True
    return Jagged(owned, offsets)


@kernel
def _combine(
    objects: Objects, tables: Tables, limits: Records, conditions: Records, scratch: _Scratch, output: _Output
) -> int:
    """Returns the number of candidates, or −1 if `output` has too little room. With none, it only judges."""
    count, offsets = 0, output.nodes.offsets
    for event in range(len(output.outcomes)):
        if output.outcomes[event] != OPEN:
            continue
        seen = rows_of(objects.tracks, event), rows_of(objects.photons, event), rows_of(objects.klongs, event)
        prefetch_after(seen[0])
        output.outcomes[event] = _fill_lists(seen, tables, limits[0], conditions[0], scratch)
        if output.outcomes[event] != OPEN or len(output.rows) == 0:
            continue
        first = count
        for index in range(scratch.starts[-2], scratch.starts[-1]):
            part = scratch.parts[index]
            flavour = tables.channels[part.channel].flavour
            if _is_repeat(part, flavour, output.rows[first:count]):
                continue
            if count == len(output.rows) or offsets[count] + MAX_NODES > len(output.choices):
                return -1
            row, at = output.rows[count], offsets[count]
            row.event, row.key, row.mass_chi2, row.flavour = event, part.key, part.mass_chi2, flavour
            offsets[count + 1] = at + _write_tree(
                index, tables, scratch, output.nodes.rows[at:], output.choices[at:]
            )
            count += 1
    return count


@routine
def _is_repeat(part: Record, flavour: int, earlier: Records) -> bool:
    """As when K+ K− is both a D0 and a D̄0. If that makes both a B0 and a B̄0, it shows no flavour."""
    for i in range(len(earlier)):
        if earlier[i].key == part.key:
            earlier[i].flavour *= earlier[i].flavour == flavour
            return True
    return False


@routine
def _write_tree(root: int, tables: Tables, scratch: _Scratch, tree: Records, choices: Records) -> int:
    order, mother, end = scratch.fitting.order, 0, 1 + scratch.parts[root].n_daughters
    count = part_of.descend(scratch.parts, root, True, order)
    for i in range(count):
        part, node, choice = scratch.parts[order[i]], tree[i], choices[i]
        if part.n_daughters > 0:
            channel = tables.channels[part.channel]
            classify(node, channel.pdg, channel.charge, channel.n_daughters)
            choice.pdg, choice.channel, node.mass = channel.pdg, part.channel, channel.constrained
        else:
            entry = tables.lists[part.source]
            classify(node, entry.pdg, entry.charge, 0)
            choice.pdg, choice.channel, node.kind, node.measured = entry.pdg, -1, part.kind, part.measured
        while i >= end:  # the daughters of each part follow those of the one before
            mother += 1
            end += scratch.parts[order[mother]].n_daughters
        if i > 0:
            attach(node, choice.pdg, tree, mother, choices[mother].pdg)
    return count


Seen = tuple[Records, Records, Records]  # one event's tracks, photons and K_L clusters


@routine
def _fill_lists(seen: Seen, tables: Tables, limits: Record, conditions: Record, scratch: _Scratch) -> int:
    """Returns the event's outcome."""
    search, starts = scratch.searches[0], scratch.starts
    if len(seen[0]) > MAX_TRACKS or len(seen[1]) > MAX_PHOTONS:
        return OVER_LIMIT
    search.n_parts, search.tries_left = 0, limits.max_combinations
    for i in range(len(tables.lists)):
        entry = tables.lists[i]
        _add_leaves(entry, i, seen, conditions, scratch)
        for channel in range(entry.first_channel, entry.end_channel):
            _add_combinations(i, channel, seen, tables, limits, conditions, scratch)
        starts[i + 1] = search.n_parts
        if search.tries_left < 0:
            return OVER_LIMIT
        if entry.essential and starts[entry.table] == search.n_parts:
            return i
    return OPEN


@inlined
def _accept(search: Record) -> None:
    """Keep the part that was built in the first free place."""
    if search.n_parts < MAX_PARTS:
        search.n_parts += 1
    else:
        search.tries_left = -1


@routine
def _add_leaves(entry: Record, source: int, seen: Seen, conditions: Record, scratch: _Scratch) -> None:
    (tracks, photons, klongs), parts, search = seen, scratch.parts, scratch.searches[0]
    if entry.kind == TRACK:
        for i in range(len(tracks)):
            if is_identified(tracks[i], entry) & (tracks[i].charge == entry.charge):
                part, p = (
                    parts[search.n_parts],
                    part_of.track_momentum(tracks[i], entry.mass, conditions.alpha),
                )
                part_of.start(part, TRACK, i, p, entry.mass)
                if abs(entry.pdg) == 11:
                    part_of.recover_radiation(part, photons, conditions)
                if is_near(tracks[i], p, entry, conditions) and has_momentum(
                    momentum_of(part), entry, conditions
                ):
                    _accept_leaf(part, entry, source, part.px, search)
    elif entry.kind == PHOTON:
        for i in range(len(photons)):
            if has_momentum(momentum_of(photons[i]), entry, conditions):
                part_of.start(parts[search.n_parts], PHOTON, i, momentum_of(photons[i]), 0.0)
                _accept_leaf(parts[search.n_parts], entry, source, photons[i].px, search)
    elif entry.kind == KLONG:
        for i in range(len(klongs)):
            part_of.start(parts[search.n_parts], KLONG, i, NOTHING, 0.0)
            _accept_leaf(parts[search.n_parts], entry, source, klongs[i].phi, search)
    elif entry.kind == INVISIBLE:
        part_of.start(parts[search.n_parts], INVISIBLE, -1, NOTHING, 0.0)
        _accept_leaf(parts[search.n_parts], entry, source, 0.0, search)


@inlined
def _accept_leaf(part: Record, entry: Record, source: int, measured_value: float, search: Record) -> None:
    part.key, part.source = event_key(entry.table, int(min(abs(measured_value), 1e6) * _FINE)), source
    _accept(search)


@routine
def _add_combinations(
    source: int, index: int, seen: Seen, tables: Tables, limits: Record, conditions: Record, scratch: _Scratch
) -> None:
    """Count through the daughters' lists like an odometer. A sum that is too heavy already goes no deeper."""
    channel, parts, starts, search = (
        tables.channels[index],
        scratch.parts,
        scratch.starts,
        scratch.searches[0],
    )
    at, sums, last, depth = search.at, search.sums, channel.n_daughters - 1, 0
    at[0] = starts[channel.daughters[0]] - 1
    while depth >= 0 and search.tries_left >= 0:
        at[depth] += 1
        if at[depth] >= starts[channel.daughters[depth] + 1]:
            depth -= 1
            continue
        search.tries_left -= 1
        p = add(
            (sums[depth, 0], sums[depth, 1], sums[depth, 2], sums[depth, 3]), momentum_of(parts[at[depth]])
        )
        mass2 = minkowski(p, p)
        if (
            mass2 > channel.reach[depth]
            or (depth == last and mass2 < channel.floor)
            or _is_taken(parts, at, depth)
        ):
            continue
        if depth < last:
            depth += 1
            sums[depth, 0], sums[depth, 1], sums[depth, 2], sums[depth, 3] = p
            earlier = channel.repeats[depth]  # identical daughters come in one order only
            at[depth] = at[earlier] if earlier >= 0 else starts[channel.daughters[depth]] - 1
            continue
        part, keys = parts[search.n_parts], np.uint64(0)
        part.n_daughters, part.source, part.channel = channel.n_daughters, source, index
        for i in range(channel.n_daughters):
            part.daughters[i], keys = at[i], keys + parts[at[i]].key
        part.key = event_key(tables.lists[source].table, int(np.int64(keys >> np.uint64(1))))
        is_b = limits.is_b and source == len(tables.lists) - 1
        if _passes(search.n_parts, channel, seen, conditions, scratch) and (
            not is_b or _is_in_window(part, channel.charge, parts, seen[2], limits, conditions)
        ):
            _accept(search)


@inlined
def _is_taken(parts: Records, at: Integers, depth: int) -> bool:
    taken = False
    for i in range(depth):
        taken |= part_of.overlap(parts[at[i]], parts[at[depth]])
    return taken


@inlined
def _within(value: float, window: Floats, margin: float) -> bool:
    return window[0] - margin < value < window[1] + margin


@routine
def _passes(index: int, channel: Record, seen: Seen, conditions: Record, scratch: _Scratch) -> bool:
    """Finish a part that has its daughters, the cheap cuts first."""
    (tracks, photons, _), parts = seen, scratch.parts
    part = parts[index]
    if channel.is_v0:
        a, b = parts[part.daughters[0]], parts[part.daughters[1]]
        mass = pair_mass(tracks[a.measured], a.mass, tracks[b.measured], b.mass, conditions.alpha)
        if not _within(mass, channel.mass, _V0_MARGIN):
            return False
    part_of.sum_daughters(part, parts, channel.flies)
    if not (channel.is_v0 or _has_kinematics(part, parts, channel, photons, conditions, scratch.fitting)):
        return False
    if channel.needs_vertex and not (
        part_of.fit_decay_vertex(parts, index, channel.is_v0, tracks, conditions, scratch.fitting)
        and _has_vertex(part, channel)
    ):
        return False
    return not channel.is_v0 or _has_kinematics(part, parts, channel, photons, conditions, scratch.fitting)


@routine
def _has_kinematics(
    part: Record, parts: Records, channel: Record, photons: Records, conditions: Record, fitting: Fitting
) -> bool:
    difference = part_of.mass_difference(part, parts)
    if not (_within(part.mass, channel.mass, 0.0) and _within(difference, channel.mass_difference, 0.0)):
        return False
    part.mass_chi2 += _pull(part.mass, channel.nominal, channel.mass) ** 2
    part.mass_chi2 += _pull(difference, channel.nominal_difference, channel.mass_difference) ** 2
    if conditions.mass_constraints:
        part_of.constrain_photon_pair(part, parts, channel.constrained, photons, fitting)
    return has_momentum(momentum_of(part), channel, conditions)


@inlined
def _pull(value: float, nominal: float, window: Floats) -> float:
    """Each end of a window counts as 3σ from the nominal value. Without a window, the pull is 0."""
    width = window[1] - nominal if value > nominal else nominal - window[0]
    return 3.0 * (value - nominal) / width


@inlined
def _has_vertex(part: Record, channel: Record) -> bool:
    """A part with fewer than two tracks has NaN for these, and passes."""
    return not (
        part.chi2 > channel.max_chi2
        or part.flight < channel.min_flight
        or part.flight_significance < channel.min_flight_significance
        or part.cos_pointing < channel.min_cos_pointing
    )


@routine
def _is_in_window(
    b: Record, charge: float, parts: Records, klongs: Records, limits: Record, conditions: Record
) -> bool:
    beam = 0.5 * conditions.sqrt_s
    for i in range(b.n_daughters):
        daughter = parts[b.daughters[i]]
        if daughter.kind == INVISIBLE:
            return _within(part_of.cos_theta_by(momentum_of(b), charge, conditions), limits.cos_theta_by, 0.0)
        if daughter.kind == KLONG:
            p = add(momentum_of(b), klong_momentum(klongs[daughter.measured], momentum_of(b), charge))
            return _within(in_cms(p, conditions)[0] - beam, limits.delta_e, 0.0)
    p = in_cms(momentum_of(b), conditions)
    mbc = math.sqrt(max(beam * beam - dot(spatial(p), spatial(p)), 0.0))
    return _within(mbc, limits.mbc, 0.0) and _within(p[0] - beam, limits.delta_e, 0.0)
