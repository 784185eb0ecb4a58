"""Helices in a uniform field along z, in Belle II's convention.

A helix is (d0, φ0, ω, z0, tan λ) about the origin. Its perigee is (d0 sin φ0, −d0 cos φ0, z0), and
ω = q / (α p_T). Along the transverse arc length s, φ = φ0 − ω s and z = z0 + s tan λ.
"""

import math
from typing import TypeAlias

import numpy as np

from y4s.core.jit import routine
from y4s.core.maths.fourvector import Vector3

Helix: TypeAlias = tuple[float, float, float, float, float]
D0, PHI0, OMEGA, Z0, TAN_LAMBDA = range(5)
HELIX_NAMES = ("d0", "phi0", "omega", "z0", "tan_lambda")


def alpha_of(field: float) -> float:
    """α, the bending radius per unit p_T in cm/GeV, for a field in tesla."""
    return 1 / (0.00299792458 * field)


@routine
def wrapped(angle: float) -> float:
    """The same angle in [−π, π)."""
    return angle - 2.0 * math.pi * np.floor(angle / (2.0 * math.pi) + 0.5)


@routine
def helix_through(point: Vector3, momentum: Vector3, charge: float, alpha: float) -> Helix:
    """The helix of a particle with that momentum at that point. A neutral one gets a line, ω = 0."""
    pt = math.sqrt(momentum[0] ** 2 + momentum[1] ** 2)
    cos_phi, sin_phi, tan_lambda = momentum[0] / pt, momentum[1] / pt, momentum[2] / pt
    omega = charge / (alpha * pt)
    along = point[0] * cos_phi + point[1] * sin_phi
    across = point[0] * sin_phi - point[1] * cos_phi
    # (1 + ω d0) times the cosine and sine of the turn from the perigee to the point.
    turn_cos, turn_sin = 1.0 + omega * across, omega * along
    stretch = math.sqrt(turn_cos**2 + turn_sin**2)
    d0 = (2.0 * across + omega * (along**2 + across**2)) / (1.0 + stretch)
    turn = math.atan2(turn_sin, turn_cos)
    arc = turn / omega if omega != 0.0 else along
    return d0, wrapped(math.atan2(sin_phi, cos_phi) + turn), omega, point[2] - arc * tan_lambda, tan_lambda


@routine
def point_at(helix: Helix, arc: float) -> Vector3:
    d0, phi0, omega, z0, tan_lambda = helix
    half_turn = 0.5 * omega * arc
    chord = arc * math.sin(half_turn) / half_turn if half_turn != 0.0 else arc
    x = d0 * math.sin(phi0) + chord * math.cos(phi0 - half_turn)
    y = -d0 * math.cos(phi0) + chord * math.sin(phi0 - half_turn)
    return x, y, z0 + arc * tan_lambda


@routine
def momentum_at(helix: Helix, arc: float, alpha: float) -> Vector3:
    """The momentum of a particle of unit charge."""
    pt = 1.0 / (alpha * abs(helix[OMEGA]))
    phi = helix[PHI0] - helix[OMEGA] * arc
    return pt * math.cos(phi), pt * math.sin(phi), pt * helix[TAN_LAMBDA]
