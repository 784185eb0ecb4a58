"""Event shapes in the cms, which tell the continuum's two jets from two Bs at rest."""

import math

import numpy as np

from y4s.candidates.parts import Objects, track_momentum
from y4s.core.candidates import Candidates, rows_of
from y4s.core.jit import inlined, kernel, routine
from y4s.core.maths.fourvector import Vector3, cross, dot, momentum_of, moved, norm, scaled, spatial
from y4s.core.maths.matrices import Symmetric3, diagonal, outer, plus, quadratic
from y4s.core.records import Floats, Integers, Record, Records, record_type
from y4s.vertexing.conditions import in_cms

SHAPES = record_type(
    ("r2", "f4"),  # Fox and Wolfram's H2/H0, of the whole event
    ("cos_thrust", "f4"),  # between the thrust axes of the candidate and of the rest of the event
    # For the suppression. None depends on the size of the candidate's momenta, and so on M_bc or ΔE.
    ("cos_thrust_beam", "f4"),  # between the candidate's thrust axis and the beam
    ("rest_thrust", "f4"),
    ("rest_r2", "f4"),
    ("rest_p2", "f4"),  # the mean of P2(cos θ) about the candidate's thrust axis, weighted by momentum
    ("rest_in_cone", "f4"),  # the share of the rest's momentum within 25° of that axis
)

MIN_PHOTON_ENERGY = 0.1  # GeV, for those that the candidate does not use; beam background lies below
_FASTEST = 5.5  # GeV in the cms; a faster track is mismeasured
_CONE = math.cos(math.radians(25.0))


def event_shapes(candidates: Candidates, objects: Objects, conditions: Records) -> Records:
    """A SHAPES for each candidate."""
    most = sum(int(np.diff(each.offsets).max(initial=0)) for each in (objects.tracks, objects.photons))
    shapes = np.empty(len(candidates.event), SHAPES)
    _measure(candidates, objects, conditions, np.empty((2, most + 1, 4)), np.zeros(2, np.int64), shapes)
    return shapes


@kernel
def _measure(
    candidates: Candidates,
    objects: Objects,
    all_conditions: Records,
    momenta: Floats,
    counts: Integers,
    shapes: Records,
) -> None:
    conditions = all_conditions[0]
    for candidate, event in enumerate(candidates.event):
        counts[:] = 0
        tracks, owned = rows_of(objects.tracks, event), rows_of(candidates.owns_track, candidate)
        for i in range(len(tracks)):
            p = track_momentum(tracks[i], tracks[i].mass, conditions.alpha)
            _store(momenta, counts, int(owned[i]), spatial(in_cms(p, conditions)))
        photons, owned = rows_of(objects.photons, event), rows_of(candidates.owns_photon, candidate)
        for i in range(len(photons)):
            if owned[i] or photons[i].e > MIN_PHOTON_ENERGY:
                _store(momenta, counts, int(owned[i]), spatial(in_cms(momentum_of(photons[i]), conditions)))
        _describe(momenta[1, : counts[1]], momenta[0, : counts[0]], shapes[candidate])


@inlined
def _store(momenta: Floats, counts: Integers, side: int, p: Vector3) -> None:
    """Side 0 is the rest of the event, and 1 the candidate. A row is px, py, pz and |p|."""
    row = momenta[side, counts[side]]
    row[0], row[1], row[2], row[3] = p[0], p[1], p[2], norm(p)
    counts[side] += 0.0 < row[3] < _FASTEST


@inlined
def _vector(rows: Floats, i: int) -> Vector3:
    return rows[i, 0], rows[i, 1], rows[i, 2]


@routine
def _describe(own: Floats, rest: Floats, shapes: Record) -> None:
    (own_tensor, own_sum), (tensor, total) = _tensor(own), _tensor(rest)
    own_thrust, rest_thrust = _thrust(own), _thrust(rest)
    axis = scaled(own_thrust, np.float64(1.0) / norm(own_thrust))
    shapes.r2 = _r2(plus(own_tensor, tensor, 1.0), own_sum + total)
    shapes.cos_thrust, shapes.cos_thrust_beam = (
        np.abs(dot(axis, rest_thrust)) / norm(rest_thrust),
        abs(axis[2]),
    )
    shapes.rest_thrust, shapes.rest_r2 = norm(rest_thrust) / total, _r2(tensor, total)
    shapes.rest_p2, in_cone = 1.5 * quadratic(tensor, axis) / total - 0.5, 0.0
    for i in range(len(rest)):
        in_cone += rest[i, 3] * (abs(dot(axis, _vector(rest, i))) > _CONE * rest[i, 3])
    shapes.rest_in_cone = in_cone / total


@routine
def _tensor(rows: Floats) -> tuple[Symmetric3, float]:
    """Σ p pᵀ/|p| and Σ |p|."""
    tensor, total = diagonal(0.0, 0.0, 0.0), np.float64(0.0)
    for i in range(len(rows)):
        tensor, total = plus(tensor, outer(_vector(rows, i)), 1.0 / rows[i, 3]), total + rows[i, 3]
    return tensor, total


@inlined
def _r2(tensor: Symmetric3, total: float) -> float:
    """Σ |p||q| cos²θ over all pairs is the sum of the tensor's squared elements."""
    xx, yx, yy, zx, zy, zz = tensor
    return 1.5 * (xx * xx + yy * yy + zz * zz + 2.0 * (yx * yx + zx * zx + zy * zy)) / total**2 - 0.5


@routine
def _thrust(rows: Floats) -> Vector3:
    """The longest Σ ±p. The plane that parts its signs can be turned to hold two of the momenta."""
    best = _vector(rows, 0) if len(rows) == 1 else (0.0, 0.0, 0.0)
    for i in range(len(rows)):
        for j in range(i):
            a, b, others = _vector(rows, i), _vector(rows, j), (0.0, 0.0, 0.0)
            normal = cross(a, b)
            for k in range(len(rows)):
                sign = math.copysign(1.0, dot(normal, _vector(rows, k))) * (k != i) * (k != j)
                others = moved(others, _vector(rows, k), sign)
            for sign_a, sign_b in ((1.0, 1.0), (1.0, -1.0), (-1.0, 1.0), (-1.0, -1.0)):
                total = moved(moved(others, a, sign_a), b, sign_b)
                best = total if dot(total, total) > dot(best, best) else best
    return best
