"""A leg of a vertex: a measured track, or the pseudo-track of a particle that decayed further on.

A leg passes through a point v when two conditions f(q, v) = 0 on its helix q hold. With u and w the point's
distances from the perigee, along the leg and to its right, and s the arc length to the point:

    f₀ = w − ω (u² + w²) / 2        in r-φ
    f₁ = z − z0 − s tan λ           along z
"""

import math

import numpy as np

from y4s.core.jit import inlined, routine
from y4s.core.maths.elementary import atan2, cos_sin
from y4s.core.maths.fourvector import Vector3
from y4s.core.maths.helix import D0, OMEGA, PHI0, TAN_LAMBDA, Z0
from y4s.core.records import Record, Records, record_type

LEG = record_type(
    ("helix", "f8", (5,)),  # as measured. ω is ±1/(α p_T) whatever the charge, so that it holds the momentum
    ("cov", "f8", (5, 5)),  # C
    ("bend", "f8"),  # |charge|: the curvature is bend × ω
    ("mass", "f8"),
    ("heading", "f8", (2,)),  # the cosine and sine of the measured φ0
    ("source", "i8"),  # the caller's index for it
    ("fitted", "f8", (5,)),  # the helix through the vertex
    ("chi2", "f8"),  # of `fitted` against `helix`
    # The conditions, linearised about `fitted` and a point. B is ∂f/∂q.
    ("miss", "f8", (2,)),  # f for the measured helix
    ("miss_cov", "f8", (3,)),  # the lower triangle of B C Bᵀ
    ("weight", "f8", (3,)),  # and of its inverse, W
    ("slope", "f8", (2, 3)),  # A = ∂f/∂v
    ("spread", "f8", (2, 5)),  # B C
    ("arc", "f8"),  # s
    ("arc_slope", "f8", (5,)),  # ∂s/∂(d0, φ0, ω, x, y)
)

# Room for intermediate matrices. A particle's state is (x, y, z, E, px, py, pz).
WORK = record_type(
    ("square", "f8", (5, 5)),
    ("helix_by_vertex", "f8", (5, 3)),
    ("helix_by_state", "f8", (5, 7)),
    ("momentum_by_helix", "f8", (4, 5)),
    ("state_by_vertex", "f8", (7, 3)),
    ("gain", "f8", (7,)),
)

_SMALL_ANGLE = 0.02  # rad. Below it, short series are good to 1e-13 and faster still.


def new_legs(count: int) -> Records:
    return np.zeros(max(count, 2), LEG)


def new_work() -> Records:
    return np.zeros(1, WORK)


@routine
def load_track(leg: Record, track: Record, source: int) -> None:
    for i in range(5):
        leg.helix[i] = track.helix[i]
        for j in range(5):
            leg.cov[i, j] = track.cov[i, j]
    leg.bend, leg.mass, leg.source = 1.0, track.mass, source
    set_heading(leg)


@inlined
def set_heading(leg: Record) -> None:
    """Call whenever `helix` is set."""
    leg.heading[0], leg.heading[1] = cos_sin(leg.helix[PHI0])


@inlined
def turned(leg: Record, angle: float) -> tuple[float, float]:
    """The cosine and sine of the measured φ0 + angle."""
    if abs(angle) < _SMALL_ANGLE:
        a2 = angle * angle
        cos, sin = 1.0 - a2 * (0.5 - a2 * (1 / 24)), angle * (1.0 - a2 * (1 / 6 - a2 * (1 / 120)))
    else:
        cos, sin = cos_sin(angle)
    return leg.heading[0] * cos - leg.heading[1] * sin, leg.heading[1] * cos + leg.heading[0] * sin


@inlined
def arc_to(u: float, w: float, omega: float) -> float:
    """s, for the curvature ω."""
    turn_cos, turn_sin = 1.0 - omega * w, omega * u
    if abs(turn_sin) < _SMALL_ANGLE * turn_cos:
        along = u / turn_cos
        t2 = (omega * along) ** 2
        return along * (1.0 - t2 * (1 / 3 - t2 * (1 / 5 - t2 * (1 / 7))))
    return atan2(turn_sin, turn_cos) / omega


@inlined
def forget_fit(leg: Record) -> None:
    for i in range(5):
        leg.fitted[i] = leg.helix[i]


@routine
def linearise(leg: Record, point: Vector3) -> None:
    """Expand the leg's two conditions about its fitted helix and a point."""
    q, (x, y, z) = leg.fitted, point
    omega, tan_lambda = leg.bend * q[OMEGA], q[TAN_LAMBDA]
    cos_phi, sin_phi = turned(leg, q[PHI0] - leg.helix[PHI0])
    u, right = x * cos_phi + y * sin_phi, x * sin_phi - y * cos_phi
    w = right - q[D0]
    half_chord2 = 0.5 * (u * u + w * w)
    turn_cos, turn_sin = 1.0 - omega * w, omega * u  # normalised only for a point on the helix
    scale = 1.0 / (turn_cos * turn_cos + turn_sin * turn_sin)
    arc = arc_to(u, w, omega)
    s_u, s_w = turn_cos * scale, turn_sin * scale
    s_omega = leg.bend * ((u * scale - arc) / omega if abs(omega) > 1e-9 else u * w)
    s_phi, s_x, s_y = s_w * u - s_u * right, s_u * cos_phi + s_w * sin_phi, s_u * sin_phi - s_w * cos_phi
    leg.arc = arc
    leg.arc_slope[0], leg.arc_slope[1], leg.arc_slope[2] = -s_w, s_phi, s_omega
    leg.arc_slope[3], leg.arc_slope[4] = s_x, s_y

    leg.slope[0, 0] = turn_cos * sin_phi - turn_sin * cos_phi
    leg.slope[0, 1] = -turn_cos * cos_phi - turn_sin * sin_phi
    leg.slope[0, 2] = 0.0
    leg.slope[1, 0], leg.slope[1, 1], leg.slope[1, 2] = -tan_lambda * s_x, -tan_lambda * s_y, 1.0
    b0 = -turn_cos, turn_cos * u + turn_sin * right, -leg.bend * half_chord2, 0.0, 0.0
    b1 = tan_lambda * s_w, -tan_lambda * s_phi, -tan_lambda * s_omega, -1.0, -arc

    miss0, miss1 = w - omega * half_chord2, z - q[Z0] - arc * tan_lambda
    v00 = v10 = v11 = 0.0
    for i in range(5):
        c = leg.cov
        spread0 = b0[0] * c[0, i] + b0[1] * c[1, i] + b0[2] * c[2, i]
        spread1 = b1[0] * c[0, i] + b1[1] * c[1, i] + b1[2] * c[2, i] + b1[3] * c[3, i] + b1[4] * c[4, i]
        leg.spread[0, i], leg.spread[1, i] = spread0, spread1
        v00, v10, v11 = v00 + spread0 * b0[i], v10 + spread1 * b0[i], v11 + spread1 * b1[i]
        miss0, miss1 = miss0 + b0[i] * (leg.helix[i] - q[i]), miss1 + b1[i] * (leg.helix[i] - q[i])
    leg.miss[0], leg.miss[1] = miss0, miss1
    leg.miss_cov[0], leg.miss_cov[1], leg.miss_cov[2] = v00, v10, v11
    scale = 1.0 / (v00 * v11 - v10 * v10)
    leg.weight[0], leg.weight[1], leg.weight[2] = v11 * scale, -v10 * scale, v00 * scale


@routine
def approach(leg: Record, point: Vector3) -> float:
    """Linearise the measured leg at a point. Returns their signed distance in r-φ."""
    forget_fit(leg)
    linearise(leg, point)
    stretch2 = 1.0 - 2.0 * leg.bend * leg.helix[OMEGA] * leg.miss[0]
    return 2.0 * leg.miss[0] / (1.0 + math.sqrt(abs(stretch2)))


@inlined
def weighted(leg: Record, f0: float, f1: float) -> tuple[float, float]:
    """W f."""
    return leg.weight[0] * f0 + leg.weight[1] * f1, leg.weight[1] * f0 + leg.weight[2] * f1


@routine
def azimuth_at_vertex(leg: Record) -> float:
    return leg.fitted[PHI0] - leg.bend * leg.fitted[OMEGA] * leg.arc


@routine
def split_fitted_cov(leg: Record, work: Record) -> None:
    """The fitted helix has covariance `square` + G V Gᵀ, with G = `helix_by_vertex` and V the vertex's."""
    for i in range(5):
        k0, k1 = weighted(leg, leg.spread[0, i], leg.spread[1, i])
        for j in range(5):
            work.square[i, j] = leg.cov[i, j] - k0 * leg.spread[0, j] - k1 * leg.spread[1, j]
        for j in range(3):
            work.helix_by_vertex[i, j] = -k0 * leg.slope[0, j] - k1 * leg.slope[1, j]
