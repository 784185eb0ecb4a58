"""The vertex fit.

It minimises Σ (q − q̂)ᵀ C⁻¹ (q − q̂) + the constraint's χ² over the vertex and over helices q̂ that pass
through it, as Billoir's fit does. Each leg's own parameters are eliminated with Lagrange multipliers, so an
iteration inverts one 2×2 matrix a leg and one 3×3. See legs.py for the symbols.
"""

import math

import numpy as np

from y4s.core.jit import inlined, routine
from y4s.core.maths.fourvector import Vector3, moved, position_of, scaled
from y4s.core.maths.helix import D0, OMEGA, Z0
from y4s.core.maths.matrices import conditional_variance, fill, inverse, quadratic, store_symmetric, times
from y4s.core.records import Record, Records, record_type
from y4s.vertexing.constraints import Constraint
from y4s.vertexing.legs import approach, forget_fit, linearise, weighted
from y4s.vertexing.status import FitStatus

VERTEX = record_type(
    ("x", "f8"),
    ("y", "f8"),
    ("z", "f8"),
    ("cov", "f8", (3, 3)),
    ("chi2", "f8"),  # the constraint's term included
    ("xi", "f8"),
    ("xi_marginal", "f8"),
    ("h", "f8"),
    ("ndf", "i4"),
    ("n_tracks", "i4"),
    ("status", "i4"),  # a FitStatus
)

MAX_ITERATIONS = 40
_FULL_STEPS = 6  # later steps are halved, which ends the swinging of tracks that barely touch
_TOLERANCE = 1e-4  # χ² of the last step: a hundredth of the vertex's error


def new_vertices(count: int) -> Records:
    return np.empty(count, VERTEX)


@routine
def set_failed(vertex: Record, status: int) -> None:
    vertex.x = vertex.y = vertex.z = vertex.chi2 = vertex.xi = vertex.xi_marginal = vertex.h = math.nan
    fill(vertex.cov, math.nan)
    vertex.ndf, vertex.n_tracks, vertex.status = 0, 0, status


@routine
def fit_vertex(legs: Records, n: int, constraint: Constraint, start: Vector3, vertex: Record) -> bool:
    """Fit the first n legs, and leave each with its fitted helix and χ². False if `vertex.status` is not OK.

    The result depends on nothing but the arguments' measured values, bit for bit.
    """
    ndf = 2 * n - 3 + constraint.rank
    if n < 1 or ndf < 1:
        set_failed(vertex, FitStatus.TOO_FEW_TRACKS.value)
        return False
    for i in range(n):
        forget_fit(legs[i])
    point, status = start, FitStatus.NOT_CONVERGED.value
    for iteration in range(MAX_ITERATIONS):
        # The normal equations: (W₀ + Σ Aᵀ W A) step = −gradient.
        xx, yx, yy, zx, zy, zz = constraint.weight
        gx, gy, gz = times(constraint.weight, moved(point, constraint.centre, -1.0))
        for i in range(n):
            leg = legs[i]
            linearise(leg, point)
            a = leg.slope
            x0, x1 = weighted(leg, a[0, 0], a[1, 0])
            y0, y1 = weighted(leg, a[0, 1], a[1, 1])
            xx, yx = xx + x0 * a[0, 0] + x1 * a[1, 0], yx + y0 * a[0, 0] + y1 * a[1, 0]
            yy, zx, zy, zz = yy + y0 * a[0, 1] + y1 * a[1, 1], zx + x1, zy + y1, zz + leg.weight[2]
            f0, f1 = weighted(leg, leg.miss[0], leg.miss[1])
            gx, gy, gz = gx + f0 * a[0, 0] + f1 * a[1, 0], gy + f0 * a[0, 1] + f1 * a[1, 1], gz + f1
        normal = xx, yx, yy, zx, zy, zz
        cov = inverse(normal)
        step = times(cov, (-gx, -gy, -gz))
        gain = quadratic(normal, step)
        if not math.isfinite(gain):
            status = FitStatus.SINGULAR.value if iteration == 0 else status
            break
        settled = iteration > 0 and gain < _TOLERANCE
        if iteration >= _FULL_STEPS and not settled:
            step = scaled(step, 0.5)
        point = moved(point, step, 1.0)
        chi2 = quadratic(constraint.weight, moved(point, constraint.centre, -1.0))
        for i in range(n):
            chi2 += _refit(legs[i], step)
        if settled:
            vertex.x, vertex.y, vertex.z = point
            store_symmetric(cov, vertex.cov)
            vertex.chi2, vertex.ndf, vertex.n_tracks, vertex.status = chi2, ndf, n, FitStatus.OK.value
            return True
    set_failed(vertex, status)
    return False


@inlined
def _refit(leg: Record, step: Vector3) -> float:
    """Move the fitted helix onto the vertex, which is `step` from where the leg was linearised."""
    f0 = leg.miss[0] + leg.slope[0, 0] * step[0] + leg.slope[0, 1] * step[1]
    f1 = leg.miss[1] + leg.slope[1, 0] * step[0] + leg.slope[1, 1] * step[1] + step[2]
    multiplier0, multiplier1 = weighted(leg, f0, f1)
    leg.arc += leg.arc_slope[3] * step[0] + leg.arc_slope[4] * step[1]
    for i in range(5):
        fitted = leg.helix[i] - leg.spread[0, i] * multiplier0 - leg.spread[1, i] * multiplier1
        if i <= OMEGA:
            leg.arc += leg.arc_slope[i] * (fitted - leg.fitted[i])
        leg.fitted[i] = fitted
    leg.chi2 = f0 * multiplier0 + f1 * multiplier1
    return leg.chi2


@routine
def grade(legs: Records, vertex: Record, work: Record) -> None:
    """Set a fitted vertex's ξ (Eq. 1 of hep-ex/0301026, in its two readings) and h."""
    n = vertex.n_tracks
    if n < 2:
        vertex.xi = vertex.xi_marginal = vertex.h = math.nan
        return
    conditional = marginal = chi2 = 0.0
    for i in range(n):
        leg = legs[i]
        shift2 = (leg.fitted[Z0] - leg.helix[Z0]) ** 2
        conditional += shift2 / conditional_variance(leg.cov, Z0, work.square)
        marginal += shift2 / leg.cov[Z0, Z0]
        chi2 += leg.chi2
    vertex.xi, vertex.xi_marginal, vertex.h = conditional / (2 * n), marginal / (2 * n), chi2 / (2 * n - 2)


@routine
def _circle(leg: Record) -> tuple[float, float, float, float]:
    """(a, bx, by, c) such that f₀ = a (x² + y²) + bx x + by y + c."""
    d0, omega = leg.helix[D0], leg.bend * leg.helix[OMEGA]
    stretch = 1.0 + omega * d0
    return -0.5 * omega, stretch * leg.heading[1], -stretch * leg.heading[0], -0.5 * d0 * (1.0 + stretch)


@routine
def find_start(legs: Records, n: int) -> Vector3:
    """Where to start a fit that has no constraint: the better crossing in r-φ of the first two legs."""
    best, lowest = (0.0, 0.0, 0.0), math.inf
    if n < 2:
        return best
    one, two = _circle(legs[0]), _circle(legs[1])
    if abs(two[0]) > abs(one[0]):
        one, two = two, one
    # Both crossings lie on the line m·x + offset = 0, either side of its point nearest the first's centre.
    mx, my = one[0] * two[1] - two[0] * one[1], one[0] * two[2] - two[0] * one[2]
    length = math.sqrt(mx * mx + my * my)
    if not length > 1e-12:  # straight lines, for which any start will do
        return best
    mx, my, offset = mx / length, my / length, (one[0] * two[3] - two[0] * one[3]) / length
    middle = (one[1] * my - one[2] * mx) / (2.0 * one[0])
    at_foot = offset * offset + (one[3] - offset * (one[1] * mx + one[2] * my)) / one[0]
    half_gap = math.sqrt(max(middle * middle - at_foot, 0.0))
    for along in (middle - half_gap, middle + half_gap):
        x, y = -offset * mx - along * my, -offset * my + along * mx
        # The nearer crossing wins, unless the legs agree clearly better at the other.
        cost, total, first, second = 2.0 * math.log(1.0 + x * x + y * y), 0.0, 0.0, 0.0
        for i in range(n):
            leg = legs[i]
            cost += approach(leg, (x, y, 0.0)) ** 2 / leg.miss_cov[0]
            weight, z = 1.0 / leg.miss_cov[2], -leg.miss[1]
            total, first, second = total + weight, first + weight * z, second + weight * z * z
        cost += second - first * first / total
        if cost < lowest:
            best, lowest = (x, y, first / total), cost
    return best


@routine
def position_or(vertex: Record, otherwise: Vector3) -> Vector3:
    return position_of(vertex) if vertex.status == FitStatus.OK.value else otherwise
