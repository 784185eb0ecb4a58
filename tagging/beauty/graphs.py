"""The network's inputs: each track of the rest of the event, and each pair of them. All is in the cms."""

import math
from typing import NamedTuple

import numpy as np

from y4s.core.jit import inlined, kernel
from y4s.core.maths.elementary import log
from y4s.core.maths.fourvector import (
    Vector3,
    Vector4,
    add,
    dot,
    minkowski,
    momentum_of,
    norm,
    scaled,
    spatial,
    subtract,
)
from y4s.core.records import Integers, Jagged, Record, Records, record_type
from y4s.tagging.beauty.rest import B_ENERGY, ELECTRON, KAON, MUON, PHOTON, PION, PROTON, thrust_axis
from y4s.tagging.network import Graphs, Singles

# What Belle's tagger knew of a track and of its event. "Far" tracks stand for its K_S and Λ candidates.
OF_BELLE = (
    *("p", "log_p", "cos_theta", "p_lab", "cos_theta_lab"),
    *("electron", "muon", "pion", "kaon", "proton", "near"),
    *("cos_thrust", "others_mass", "missing_p", "n_far", "is_fastest"),
)
OF_TRACK = (
    *OF_BELLE,
    *("significance", "no_silicon", "log_miss", "in_first_layer", "cos_missing"),
    *("photons_near", "photons_opposite", "photon_flow", "ahead_e", "ahead_p"),
    *("visible_e", "missing_cos_theta", "missing_e_minus_p", "photon_e", "charge", "kaon_charge"),
)
# Of a track and another. A "lead" is how far one passes ahead of the IP, along the other's direction in r-φ.
OF_PAIR = (
    *("cos", "mass", "dip_difference", "lead", "other_lead"),
    *("p", "log_p", "lepton", "kaon"),
    *(f"other_{name}" for name in ("p", "log_p", "lepton", "kaon", "proton", "near", "significance")),
)
BELLE_INPUTS, ALL_INPUTS = (len(OF_BELLE), 0), (len(OF_TRACK), len(OF_PAIR))  # numbers of each kind

_N_BELLE, _N_TRACK, _N_PAIR = len(OF_BELLE), *ALL_INPUTS
_SOFTEST_PHOTON = 0.08  # GeV; below it most clusters are from beam background or hadrons
_MOST_TRACKS = 30  # the fastest of an event
_CONE = 0.7  # a cosine
_LEAST_MISS = 0.003  # cm
_TINY = 1e-9

# What is worked out once for each track.
_DERIVED = record_type(*((name, "f8") for name in ("log_p", "significance", "x", "y", "dip")))


class _Event(NamedTuple):
    visible: Vector4
    missing_p: float
    thrust: Vector3  # the axis, with Σ |p_L| for its length
    n_far: float
    photon_e: float
    charge: float  # of the near tracks
    kaon_charge: float


def graphs_of(rest: Jagged, inputs: tuple[int, int]) -> Graphs:
    """`inputs` is BELLE_INPUTS or ALL_INPUTS."""
    sizes = np.diff(rest.offsets)
    n_tracks, n_pairs = len(rest.rows), int((np.minimum(sizes, _MOST_TRACKS) ** 2).sum())
    room = Graphs(  # memory that is not used costs nothing
        np.zeros_like(rest.offsets),
        np.empty(n_tracks, np.float32),
        np.empty((n_tracks, inputs[0]), np.float32),
        *np.empty((2, n_pairs, inputs[1]), np.float32),
        *np.zeros((2, n_tracks), np.int32),
    )
    kept, derived = np.empty(sizes.max(initial=0) + 1, rest.rows.dtype), np.empty(_MOST_TRACKS, _DERIVED)
    like, unlike = _fill(*rest, kept, derived, room)
    n = room.offsets[-1]
    pairs = room.like[:like], room.unlike[:unlike], room.n_like[:n], room.n_unlike[:n]
    return Graphs(room.offsets, room.charge[:n], room.tracks[:n], *pairs)


@inlined
def _keep(rows: Records, kept: Records) -> tuple[int, int]:
    """Copy all but stray tracks and soft photons. Returns the numbers of tracks, and of all."""
    n_tracks = count = 0
    for i in range(len(rows)):
        is_track = (rows[i].kind != PHOTON) & (not rows[i].stray) & (n_tracks < _MOST_TRACKS)
        kept[count] = rows[i]
        n_tracks += is_track
        count += is_track | ((rows[i].kind == PHOTON) & (rows[i].e > _SOFTEST_PHOTON))
    return n_tracks, count


@inlined
def _sum_up(rows: Records, n_tracks: int) -> _Event:
    visible, n_far, track_e, charge, kaon_charge = (0.0, 0.0, 0.0, 0.0), 0.0, 0.0, 0.0, 0.0
    for i in range(len(rows)):
        visible = add(visible, momentum_of(rows[i]))
    for i in range(n_tracks):
        row, own = rows[i], float(rows[i].charge * rows[i].near)
        n_far, track_e = n_far + (not row.near), track_e + row.e
        charge, kaon_charge = charge + own, kaon_charge + own * np.float64(row.chances[KAON])
    missing_p = norm(spatial(visible)) + _TINY
    return _Event(visible, missing_p, thrust_axis(rows), n_far, visible[0] - track_e, charge, kaon_charge)


@inlined
def _mass(p: Vector4) -> float:
    return math.sqrt(max(minkowski(p, p), 0.0))


@inlined
def _describe_as_belle(row: Record, is_fastest: bool, event: _Event, inputs: Singles) -> None:
    chances, own, p_lab = row.chances, momentum_of(row), norm((row.lab[0], row.lab[1], row.lab[2]))
    values = (
        row.p, log(row.p), row.pz / row.p, p_lab, row.lab[2] / p_lab,
        np.float64(chances[ELECTRON]), np.float64(chances[MUON]), np.float64(chances[PION]),
        np.float64(chances[KAON]), np.float64(chances[PROTON]), 1.0 * row.near,
        abs(dot(spatial(own), event.thrust)) / (row.p * norm(event.thrust)),
        _mass(subtract(event.visible, own)), event.missing_p, event.n_far, 1.0 * is_fastest,
    )  # fmt: skip
    for k in range(_N_BELLE):
        inputs[k] = values[k]


@inlined
def _derive(row: Record, derived: Record) -> None:
    per_pt = 1.0 / math.sqrt(row.lab[0] ** 2 + row.lab[1] ** 2)
    derived.x, derived.y, derived.dip = row.lab[0] * per_pt, row.lab[1] * per_pt, row.lab[2] * per_pt
    derived.log_p, derived.significance = log(row.p), log(1.0 + max(row.significance, 0.0))


@inlined
def _describe_fully(
    rows: Records, n_tracks: int, s: int, own: Record, event: _Event, inputs: Singles
) -> None:
    """The rest of OF_TRACK. "Ahead" is the track's hemisphere."""
    row, near, opposite, flow, ahead_e, ahead_p = rows[s], 0.0, 0.0, 0.0, 0.0, 0.0
    axis = scaled(spatial(momentum_of(row)), 1.0 / row.p)
    for j in range(len(rows)):
        other = rows[j]
        along, light = dot(spatial(momentum_of(other)), axis), j >= n_tracks
        ahead_e, ahead_p = ahead_e + other.e * (along > 0.0), ahead_p + max(along, 0.0)
        near += other.e * (light & (along > _CONE * other.e))
        opposite += other.e * (light & (along < -_CONE * other.e))
        flow += along * light
    visible_e, missing_p = event.visible[0], event.missing_p
    values = (
        own.significance, 1.0 * (row.significance < 0.0), log(row.miss + _LEAST_MISS),
        1.0 * row.in_first_layer, -dot(axis, spatial(event.visible)) / missing_p,
        near, opposite, flow, ahead_e - row.e, ahead_p - row.p,
        visible_e, -event.visible[3] / missing_p, abs(B_ENERGY - visible_e - missing_p), event.photon_e,
        row.charge * event.charge, row.charge * event.kaon_charge,
    )  # fmt: skip
    for k in range(_N_TRACK - _N_BELLE):
        inputs[_N_BELLE + k] = values[k]


@inlined
def _describe_pair(row: Record, own: Record, other: Record, its: Record, inputs: Singles) -> None:
    cosine = dot(spatial(momentum_of(row)), spatial(momentum_of(other))) / (row.p * other.p)
    sine, mine, theirs = own.y * its.x - own.x * its.y, row.chances, other.chances
    values = (
        cosine, _mass(add(momentum_of(row), momentum_of(other))), min(abs(own.dip - its.dip), 0.1),
        sine * row.side * own.significance, -sine * other.side * its.significance,
        row.p, own.log_p, np.float64(mine[ELECTRON] + mine[MUON]), np.float64(mine[KAON]),
        other.p, its.log_p, np.float64(theirs[ELECTRON] + theirs[MUON]), np.float64(theirs[KAON]),
        np.float64(theirs[PROTON]), 1.0 * other.near, its.significance,
    )  # fmt: skip
    for k in range(_N_PAIR):
        inputs[k] = values[k]


@kernel
def _fill(
    all_rows: Records, offsets: Integers, kept: Records, derived: Records, out: Graphs
) -> tuple[int, int]:
    """Returns the numbers of like and unlike pairs."""
    at = like = unlike = 0
    for number in range(len(offsets) - 1):
        n_tracks, count = _keep(all_rows[offsets[number] : offsets[number + 1]], kept)
        out.offsets[number + 1] = at + n_tracks
        if n_tracks == 0:
            continue
        rows = kept[:count]
        event = _sum_up(rows, n_tracks)
        for s in range(n_tracks):
            out.charge[at + s] = rows[s].charge
            _describe_as_belle(rows[s], s == 0, event, out.tracks[at + s])
        if out.tracks.shape[1] == _N_TRACK:
            for s in range(n_tracks):
                _derive(rows[s], derived[s])
            for s in range(n_tracks):
                _describe_fully(rows, n_tracks, s, derived[s], event, out.tracks[at + s])
                before = like, unlike
                for other in range(n_tracks - 1):
                    j = other + (other >= s)
                    is_like = rows[j].charge == rows[s].charge
                    inputs = out.like[like] if is_like else out.unlike[unlike]
                    _describe_pair(rows[s], derived[s], rows[j], derived[j], inputs)
                    like, unlike = like + is_like, unlike + (not is_like)
                out.n_like[at + s], out.n_unlike[at + s] = like - before[0], unlike - before[1]
        at += n_tracks
    return like, unlike
