"""A part of a candidate: a track, a cluster, or a particle rebuilt from other parts, with what cuts read.

A track's momentum is that at its perigee, with its list's mass. Only a K_S or a hyperon takes its daughters'
momenta at its vertex, and only a pair of photons is moved onto its mass. The B's own fit comes later.
"""

import math
from typing import NamedTuple

import numpy as np

from y4s.candidates.selection import MAX_DAUGHTERS, MAX_NODES
from y4s.core.candidates import LONG_LIVED, PHOTON, SHORT_LIVED, TRACK
from y4s.core.jit import inlined, routine
from y4s.core.maths.elementary import cos_sin
from y4s.core.maths.fourvector import (
    Vector4,
    add,
    dot,
    invariant_mass,
    minkowski,
    momentum_of,
    norm,
    on_shell,
    set_momentum,
    spatial,
)
from y4s.core.maths.helix import OMEGA, PHI0, TAN_LAMBDA
from y4s.core.maths.matrices import plus, quadratic, symmetric_of
from y4s.core.records import Integers, Jagged, Record, Records, record_type
from y4s.vertexing import composite
from y4s.vertexing.conditions import in_cms, ip_cov
from y4s.vertexing.constraints import unconstrained
from y4s.vertexing.fit import find_start, fit_vertex, new_vertices
from y4s.vertexing.klong import b_mass
from y4s.vertexing.legs import load_track, new_legs, new_work

MAX_TRACKS, MAX_PHOTONS = 64, 192  # of an event: each has one bit of `used`
NOTHING: Vector4 = 0.0, 0.0, 0.0, 0.0

PART = record_type(
    *((name, "f8") for name in ("e", "px", "py", "pz")),
    ("used", "u8", (4,)),  # the tracks and photons that it is made of
    ("mass", "f8"),  # before any constraint
    ("mass_chi2", "f8"),  # of all the masses in its tree
    ("key", "u8"),  # a hash of its tree's measured values
    # Of its vertex, if that was fitted.
    *((name, "f8") for name in ("chi2", "flight", "flight_significance", "cos_pointing")),
    ("daughters", "i2", (MAX_DAUGHTERS,)),  # parts
    *(
        (name, "i2") for name in ("n_daughters", "kind", "measured", "source", "channel")
    ),  # its list is `source`
)


class Objects(NamedTuple):
    """All that a selection sees of a block of events."""

    tracks: Jagged
    photons: Jagged
    klongs: Jagged


class Fitting(NamedTuple):
    """Scratch space."""

    order: Integers  # parts, mothers first
    legs: Records
    vertices: Records
    sums: Records
    works: Records


def new_fitting(n_nodes: int = MAX_NODES) -> Fitting:
    sums = np.zeros(1, composite.COMPOSITE)
    return Fitting(np.zeros(n_nodes, np.int64), new_legs(n_nodes), new_vertices(1), sums, new_work())


@inlined
def start(part: Record, kind: int, measured: int, p: Vector4, mass: float) -> None:
    set_momentum(part, p)
    part.kind, part.measured, part.mass, part.mass_chi2, part.n_daughters = kind, measured, mass, 0.0, 0
    part.used[0] = part.used[1] = part.used[2] = part.used[3] = 0
    if kind in (TRACK, PHOTON):
        _use(part, measured + MAX_TRACKS * (kind == PHOTON))


@inlined
def _use(part: Record, bit: int) -> None:
    part.used[(bit >> 6) & 3] |= np.uint64(1) << np.uint64(bit & 63)


@inlined
def overlap(a: Record, b: Record) -> bool:
    x, y = a.used, b.used
    return ((x[0] & y[0]) | (x[1] & y[1]) | (x[2] & y[2]) | (x[3] & y[3])) != 0


@inlined
def track_momentum(track: Record, mass: float, alpha: float) -> Vector4:
    cos_phi, sin_phi = cos_sin(track.helix[PHI0])
    pt = 1.0 / (alpha * abs(track.helix[OMEGA]))
    return on_shell((pt * cos_phi, pt * sin_phi, pt * track.helix[TAN_LAMBDA]), mass)


@routine
def recover_radiation(electron: Record, photons: Records, conditions: Record) -> None:
    """Add the photons that the vertexing will give this electron."""
    p = spatial(momentum_of(electron))
    least = norm(p) * math.cos(conditions.photon_cone)
    for k in range(len(photons)):
        if dot(p, spatial(momentum_of(photons[k]))) > least * photons[k].e:
            set_momentum(electron, add(momentum_of(electron), momentum_of(photons[k])))
            _use(electron, MAX_TRACKS + k)


@routine
def sum_daughters(part: Record, parts: Records, flies: bool) -> None:
    """Fill a part that has only its `daughters`."""
    n, p = part.n_daughters, NOTHING
    start(part, LONG_LIVED if flies else SHORT_LIVED, -1, p, 0.0)
    for i in range(n):
        daughter = parts[part.daughters[i]]
        p = add(p, momentum_of(daughter))
        part.mass_chi2 += daughter.mass_chi2
        for word in range(4):
            part.used[word] |= daughter.used[word]
    set_momentum(part, p)
    part.mass, part.n_daughters = invariant_mass(p), n
    part.chi2 = part.flight = part.flight_significance = part.cos_pointing = math.nan


@routine
def mass_difference(part: Record, parts: Records) -> float:
    heaviest = 0.0
    for i in range(part.n_daughters):
        heaviest = max(heaviest, invariant_mass(momentum_of(parts[part.daughters[i]])))
    return part.mass - heaviest


@routine
def descend(parts: Records, root: int, past_vertices: bool, order: Integers) -> int:
    """List a part and its descendants, generation by generation. Returns their number."""
    order[0], done, count = root, 0, 1
    while done < count:
        part = parts[order[done]]
        if past_vertices or done == 0 or part.kind != LONG_LIVED:
            for i in range(part.n_daughters):
                order[count] = part.daughters[i]
                count += 1
        done += 1
    return count


@routine
def fit_decay_vertex(
    parts: Records, index: int, is_v0: bool, tracks: Records, conditions: Record, fitting: Fitting
) -> bool:
    """Fit the tracks that start at a part's decay. False if there are two or more, and the fit fails."""
    part, legs, vertex, n = parts[index], fitting.legs, fitting.vertices[0], 0
    for i in range(descend(parts, index, False, fitting.order)):
        daughter = parts[fitting.order[i]]
        if daughter.kind == TRACK:
            load_track(legs[n], tracks[daughter.measured], i)
            legs[n].mass, n = daughter.mass, n + 1
    if not fit_vertex(legs, n, unconstrained(), find_start(legs, n), vertex):
        return n < 2
    if is_v0:
        alpha = conditions.alpha
        set_momentum(
            part, add(composite.leg_momentum(legs[0], alpha), composite.leg_momentum(legs[1], alpha))
        )
        part.mass = invariant_mass(momentum_of(part))
    x, y, pt = vertex.x - conditions.x, vertex.y - conditions.y, math.hypot(part.px, part.py)
    direction = part.px / pt, part.py / pt, 0.0
    variance = quadratic(plus(symmetric_of(vertex.cov), ip_cov(conditions), 1.0), direction)
    part.chi2, part.flight = vertex.chi2 / vertex.ndf, x * direction[0] + y * direction[1]
    part.flight_significance, part.cos_pointing = (
        part.flight / math.sqrt(variance),
        part.flight / math.hypot(x, y),
    )
    return True


@routine
def constrain_photon_pair(
    part: Record, parts: Records, mass: float, photons: Records, fitting: Fitting
) -> None:
    """Nothing happens to any other part, or for a mass of 0."""
    first, second = parts[part.daughters[0]], parts[part.daughters[part.n_daughters - 1]]
    if mass > 0.0 and part.n_daughters == 2 and first.kind == PHOTON and second.kind == PHOTON:
        total = fitting.sums[0]
        composite.clear(total)
        composite.add_photon(total, photons[first.measured])
        composite.add_photon(total, photons[second.measured])
        composite.constrain_mass(total, mass, fitting.works[0])
        set_momentum(part, composite.four_momentum(total))


@routine
def cos_theta_by(visible: Vector4, b_charge: float, conditions: Record) -> float:
    """Between the B and its visible daughters in the cms, if all that is missing has no mass."""
    y, beam, mass = in_cms(visible, conditions), 0.5 * conditions.sqrt_s, b_mass(b_charge)
    momenta = math.sqrt(beam * beam - mass**2) * norm(spatial(y))
    return (2.0 * beam * y[0] - mass**2 - minkowski(y, y)) / (2.0 * momenta)
