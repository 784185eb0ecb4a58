"""The columns that describe a candidate's daughters, whether a selection or the truth chose it."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from y4s.candidates import parts as part_of
from y4s.candidates.nodes import WEAK_DECAYS
from y4s.candidates.parts import NOTHING, PART, Fitting, Objects, new_fitting
from y4s.candidates.selection import Selection
from y4s.candidates.tables import compile_selection
from y4s.core.candidates import (
    INVISIBLE,
    KLONG,
    LONG_LIVED,
    LOST,
    PHOTON,
    SHORT_LIVED,
    TRACK,
    Candidates,
    rows_of,
)
from y4s.core.jit import kernel, routine
from y4s.core.maths.fourvector import (
    Vector4,
    add,
    boost_to,
    cross,
    dot,
    invariant_mass,
    momentum_of,
    moved,
    norm,
    on_shell,
    scaled,
    set_momentum,
    spatial,
    unit,
)
from y4s.core.records import Columns, Integers, Record, Records, record_type
from y4s.vertexing.conditions import in_cms
from y4s.vertexing.klong import b_mass, klong_momentum

_ANGLES, _PAIR_MASSES = ("cos_theta_tr", "phi_tr", "chi"), ("m12", "m13", "m23")
_OF_ANY = "p", "p_cms", "mass", "mass_difference", "cos_helicity", "flight_significance"
_QUANTITIES = *_OF_ANY, *_ANGLES, *_PAIR_MASSES, "cos_theta_by"
# Of the particle at one place of a tree. `node` counts among all the candidates', and is −1 for none.
_VALUES = record_type(*((name, "f4") for name in _QUANTITIES), ("node", "i4"))
_BLANK = np.array((*[np.nan] * len(_QUANTITIES), -1), _VALUES)
_NEWTON_STEPS = 4
_UNKNOWN: Vector4 = math.nan, math.nan, math.nan, math.nan


def _quantities(selection: Selection, places: Mapping[str, list[str]], place: str) -> Iterator[str]:
    entries = [selection.lists[name] for name in places[place]]
    channels = [channel for entry in entries for channel in entry.channels]
    if not place:
        kinds = {selection.lists[name].species.kind for channel in channels for name in channel.daughters}
        yield from ["cos_theta_by"] * (INVISIBLE in kinds)
        has_three = any(len(channel.daughters) == 3 for channel in channels)
        yield from _PAIR_MASSES * (selection.is_b and has_three and INVISIBLE not in kinds)
        yield from _ANGLES * ({"12", "22"} <= places.keys() and not {"3", "13", "23"} & places.keys())
        yield from ["mass_difference"] * any(channel.cuts.mass_difference is not None for channel in channels)
        return
    yield from ["p", "p_cms"] * any(entry.species.kind != INVISIBLE for entry in entries)
    yield from ["mass", "cos_helicity"] * bool(channels)
    yield from ["mass_difference"] * any(channel.cuts.mass_difference is not None for channel in channels)
    yield from ["flight_significance"] * any(abs(entry.species.pdg) in WEAK_DECAYS for entry in entries)


class DaughterColumns:
    """The selection says which there are. `sig_d1_d2_p` is of the first daughter's second daughter."""

    def __init__(self, selection: Selection, conditions: Records) -> None:
        places, self.tables = selection.places(), compile_selection(selection)
        self._conditions = conditions
        self._codes = np.array([int(place or 0) if len(place) < 18 else -1 for place in places])
        self._prefixes = ["sig_" + "".join(f"d{digit}_" for digit in place) for place in places]
        self._wanted = [list(_quantities(selection, places, place)) for place in places]
        self._has_channels = [
            any(selection.lists[name].channels for name in names) for names in places.values()
        ]

    def measure(self, candidates: Candidates, objects: Objects, channels: NDArray[np.integer]) -> Columns:
        """`channels` has each node's row in the table of channels, or −1."""
        size = int(np.diff(candidates.nodes.offsets).max(initial=0)) + 2
        values = np.full((len(self._codes), len(candidates.event)), _BLANK)
        scratch = np.zeros(size, PART), np.zeros(size, np.int64), new_fitting(size)
        repeats = self.tables.channels["repeats"][channels]
        _measure(candidates, objects, self._conditions, self._codes, repeats, *scratch, values)
        columns: Columns = {}
        numbers = np.append(self.tables.channels["number"], -1)[np.append(channels, -1)].astype(np.int32)
        for prefix, names, has_channels, rows in zip(
            self._prefixes, self._wanted, self._has_channels, values, strict=True
        ):
            columns |= {f"{prefix}channel": numbers[rows["node"]]} if has_channels else {}
            columns |= {prefix + name: rows[name] for name in names}
        return columns


@kernel
def _measure(
    candidates: Candidates,
    objects: Objects,
    all_conditions: Records,
    wanted: Integers,
    repeats: Integers,
    parts: Records,
    codes: Integers,
    fitting: Fitting,
    values: Records,
) -> None:
    """Part i is node i, and its code has the digits of its place."""
    conditions = all_conditions[0]
    for candidate, event in enumerate(candidates.event):
        tree = rows_of(candidates.nodes, candidate)
        if len(tree) == 0:
            continue
        _link(tree, parts)
        tracks, photons = rows_of(objects.tracks, event), rows_of(objects.photons, event)
        for i in range(len(tree) - 1, -1, -1):
            _rebuild(tree, i, tracks, photons, conditions, parts, fitting)
            _order_twins(parts[i], repeats[candidates.nodes.offsets[candidate] + i], parts)
        _number_places(len(tree), parts, codes)
        cos_theta_by = _complete(tree, rows_of(objects.klongs, event), conditions, parts)
        for i in range(len(tree)):
            for k in range(len(wanted)):
                if wanted[k] == codes[i]:
                    values[k, candidate].node = candidates.nodes.offsets[candidate] + i
                    _describe(parts[i], parts[tree[i].mother], parts, conditions, values[k, candidate])
        values[0, candidate].cos_theta_by = cos_theta_by
        _set_angles(parts, values[0, candidate])
        _set_pair_masses(tree, parts, values[0, candidate])


@routine
def _link(tree: Records, parts: Records) -> None:
    for i in range(len(tree)):
        parts[i].n_daughters = 0
        if i > 0:
            mother = parts[tree[i].mother]
            mother.daughters[mother.n_daughters] = i
            mother.n_daughters += 1


@routine
def _order_twins(mother: Record, repeats: Integers, parts: Records) -> None:
    """Daughters from one list go by falling p_y. The order of the tracks and photons would know the truth."""
    daughters = mother.daughters
    for place in range(mother.n_daughters):
        later, earlier = place, repeats[place]
        while earlier >= 0 and parts[daughters[earlier]].py < parts[daughters[later]].py:
            daughters[earlier], daughters[later] = daughters[later], daughters[earlier]
            later, earlier = earlier, repeats[earlier]


@routine
def _number_places(n_parts: int, parts: Records, codes: Integers) -> None:
    codes[0] = 0
    for i in range(n_parts):
        for place in range(parts[i].n_daughters):
            codes[parts[i].daughters[place]] = 10 * codes[i] + place + 1


@routine
def _rebuild(
    tree: Records,
    i: int,
    tracks: Records,
    photons: Records,
    conditions: Record,
    parts: Records,
    fitting: Fitting,
) -> None:
    node, part = tree[i], parts[i]
    if node.kind == TRACK:
        p = part_of.track_momentum(tracks[node.measured], node.mass, conditions.alpha)
        part_of.start(part, TRACK, node.measured, p, node.mass)
        if node.electron:
            part_of.recover_radiation(part, photons, conditions)
    elif node.kind < SHORT_LIVED:
        p = (
            momentum_of(photons[node.measured])
            if node.kind == PHOTON
            else _UNKNOWN
            if node.kind == LOST
            else NOTHING
        )
        part_of.start(part, node.kind, node.measured, p, 0.0)
    else:
        part_of.sum_daughters(part, parts, node.kind == LONG_LIVED)
        if node.kind == LONG_LIVED and math.isfinite(part.e):
            is_pair = (
                part.n_daughters == 2
                and parts[part.daughters[0]].kind == parts[part.daughters[1]].kind == TRACK
            )
            part_of.fit_decay_vertex(parts, i, node.strange and is_pair, tracks, conditions, fitting)
        if conditions.mass_constraints and math.isfinite(part.e):
            part_of.constrain_photon_pair(part, parts, node.mass, photons, fitting)


@routine
def _complete(tree: Records, klongs: Records, conditions: Record, parts: Records) -> float:
    """Give a K_L its momentum. With a neutrino, put the B at rest in the cms, and return cos θ_BY."""
    b, cos_theta_by = parts[0], math.nan
    for k in range(b.n_daughters):
        daughter = parts[b.daughters[k]]
        if daughter.kind == KLONG:
            set_momentum(daughter, klong_momentum(klongs[daughter.measured], momentum_of(b), tree[0].charge))
            set_momentum(b, add(momentum_of(b), momentum_of(daughter)))
        elif daughter.kind == INVISIBLE:
            cos_theta_by = part_of.cos_theta_by(momentum_of(b), tree[0].charge, conditions)
            set_momentum(daughter, _UNKNOWN)
            set_momentum(b, momentum_of(conditions))
    return cos_theta_by


@routine
def _in_frame_of(p: Vector4, body: Vector4) -> Vector4:
    return boost_to(p, body, invariant_mass(body))


@routine
def _describe(part: Record, mother: Record, parts: Records, conditions: Record, values: Record) -> None:
    p = momentum_of(part)
    values.p, values.p_cms = norm(spatial(p)), norm(spatial(in_cms(p, conditions)))
    if part.n_daughters > 0 and math.isfinite(part.e):
        values.mass, values.flight_significance = part.mass, part.flight_significance
        values.mass_difference = part_of.mass_difference(part, parts)
        first, back = (
            _in_frame_of(momentum_of(parts[part.daughters[0]]), p),
            _in_frame_of(momentum_of(mother), p),
        )
        values.cos_helicity = -dot(spatial(first), spatial(back)) / np.float64(
            norm(spatial(first)) * norm(spatial(back))
        )


@routine
def _set_angles(parts: Records, values: Record) -> None:
    """For two daughters that decay to two. x is along the second, and y toward that one's first daughter."""
    b = parts[0]
    if b.n_daughters != 2 or not math.isfinite(b.e):
        return
    one, two = parts[b.daughters[0]], parts[b.daughters[1]]
    if one.n_daughters != 2 or two.n_daughters != 2:
        return
    frame = momentum_of(b)
    x = unit(spatial(_in_frame_of(momentum_of(two), frame)))
    across = spatial(_in_frame_of(momentum_of(parts[two.daughters[0]]), frame))
    y = unit(moved(across, x, -dot(across, x)))
    first = _in_frame_of(momentum_of(parts[one.daughters[0]]), frame)
    n = unit(spatial(_in_frame_of(first, _in_frame_of(momentum_of(one), frame))))
    values.cos_theta_tr = dot(n, cross(x, y))
    values.phi_tr, values.chi = math.atan2(dot(n, y), dot(n, x)), math.atan2(values.cos_theta_tr, dot(n, y))


@routine
def _set_pair_masses(tree: Records, parts: Records, values: Record) -> None:
    """For three daughters, which are nodes 1 to 3. Their momenta in the B's frame are scaled to give it its
    own mass, so that every point lies inside the Dalitz plot."""
    frame, mass = momentum_of(parts[0]), b_mass(tree[0].charge)
    if parts[0].n_daughters != 3 or not math.isfinite(frame[0]):
        return
    for i in range(1, 4):
        p = momentum_of(parts[i])
        parts[i].mass = tree[i].mass if tree[i].mass > 0.0 else invariant_mass(p)
        set_momentum(parts[i], _in_frame_of(p, frame))
    for _ in range(_NEWTON_STEPS):
        total = slope = 0.0
        for i in range(1, 4):
            p = on_shell(spatial(momentum_of(parts[i])), parts[i].mass)
            total, slope = total + p[0], slope + p[0] - parts[i].mass ** 2 / p[0]
        for i in range(1, 4):
            momentum = scaled(spatial(momentum_of(parts[i])), 1.0 + (mass - total) / slope)
            set_momentum(parts[i], on_shell(momentum, parts[i].mass))
    at = parts[0].daughters
    one, two, three = momentum_of(parts[at[0]]), momentum_of(parts[at[1]]), momentum_of(parts[at[2]])
    values.m12, values.m13 = invariant_mass(add(one, two)), invariant_mass(add(one, three))
    values.m23 = invariant_mass(add(two, three))
