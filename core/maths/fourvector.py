"""Three-vectors (x, y, z) and four-vectors (E, px, py, pz), as tuples that stay in registers."""

import math
from typing import TypeAlias

from y4s.core.jit import routine
from y4s.core.records import Record

Vector3: TypeAlias = tuple[float, float, float]
Vector4: TypeAlias = tuple[float, float, float, float]


@routine
def dot(a: Vector3, b: Vector3) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@routine
def cross(a: Vector3, b: Vector3) -> Vector3:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@routine
def norm(a: Vector3) -> float:
    return math.sqrt(dot(a, a))


@routine
def scaled(a: Vector3, factor: float) -> Vector3:
    return a[0] * factor, a[1] * factor, a[2] * factor


@routine
def unit(a: Vector3) -> Vector3:
    return scaled(a, 1.0 / norm(a))


@routine
def moved(point: Vector3, step: Vector3, factor: float) -> Vector3:
    """point + factor × step."""
    return point[0] + factor * step[0], point[1] + factor * step[1], point[2] + factor * step[2]


@routine
def perpendiculars(axis: Vector3) -> tuple[Vector3, Vector3]:
    """Unit vectors u, v that make (u, v, axis) right-handed, for any unit axis."""
    x, y, z = axis
    sign = math.copysign(1.0, z)
    a = -1.0 / (sign + z)
    return (1.0 + sign * x * x * a, sign * x * y * a, -sign * x), (x * y * a, sign + y * y * a, -y)


@routine
def spatial(p: Vector4) -> Vector3:
    return p[1], p[2], p[3]


@routine
def on_shell(momentum: Vector3, mass: float) -> Vector4:
    return math.sqrt(dot(momentum, momentum) + mass * mass), momentum[0], momentum[1], momentum[2]


@routine
def add(p: Vector4, q: Vector4) -> Vector4:
    return p[0] + q[0], p[1] + q[1], p[2] + q[2], p[3] + q[3]


@routine
def subtract(p: Vector4, q: Vector4) -> Vector4:
    return p[0] - q[0], p[1] - q[1], p[2] - q[2], p[3] - q[3]


@routine
def minkowski(p: Vector4, q: Vector4) -> float:
    return p[0] * q[0] - p[1] * q[1] - p[2] * q[2] - p[3] * q[3]


@routine
def invariant_mass(p: Vector4) -> float:
    return math.sqrt(max(minkowski(p, p), 0.0))


@routine
def boost_from(p: Vector4, frame: Vector4, mass: float) -> Vector4:
    """Take p from the rest frame of a body of that mass to where the body's momentum is `frame`."""
    # The divisions wait for the frame alone, and leave a loop over many p.
    energy = (p[0] * frame[0] + dot(spatial(p), spatial(frame))) * (1.0 / mass)
    shift = (p[0] + energy) * (1.0 / (frame[0] + mass))
    return energy, p[1] + shift * frame[1], p[2] + shift * frame[2], p[3] + shift * frame[3]


@routine
def boost_to(p: Vector4, frame: Vector4, mass: float) -> Vector4:
    """Take p into the rest frame of a body with that mass and momentum `frame`."""
    return boost_from(p, (frame[0], -frame[1], -frame[2], -frame[3]), mass)


@routine
def breakup_momentum(mass: float, m1: float, m2: float) -> float:
    """Each daughter's momentum in a two-body decay at rest; 0 below threshold."""
    above = max(mass - m1 - m2, 0.0)
    return math.sqrt(above * (mass + m1 + m2) * abs(mass * mass - (m1 - m2) ** 2)) * (0.5 / mass)


@routine
def momentum_of(particle: Record) -> Vector4:
    return particle.e, particle.px, particle.py, particle.pz


@routine
def set_momentum(particle: Record, p: Vector4) -> None:
    particle.e, particle.px, particle.py, particle.pz = p


@routine
def position_of(particle: Record) -> Vector3:
    return particle.x, particle.y, particle.z
