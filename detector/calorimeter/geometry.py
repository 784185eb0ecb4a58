"""Where lines and helices meet the crystals, and where those are sensitive."""

import math

import numpy as np

from y4s.core import random
from y4s.core.jit import inlined
from y4s.core.maths.elementary import cos_sin
from y4s.core.maths.fourvector import Vector3, moved, perpendiculars
from y4s.core.records import Floats, Record
from y4s.detector.cylinders import next_crossing


@inlined
def line_to_crystals(crystals: Record, origin: Vector3, heading: Vector3) -> float:
    """The path along a unit vector to the barrel or an end cap; negative from outside them."""
    room = crystals.radius**2 - origin[0] ** 2 - origin[1] ** 2
    if room <= 0.0 or not crystals.z_min < origin[2] < crystals.z_max:
        return -1.0
    along = origin[0] * heading[0] + origin[1] * heading[1]
    per_barrel = (along + math.sqrt(along**2 + room * (heading[0] ** 2 + heading[1] ** 2))) / room
    end = crystals.z_max if heading[2] > 0.0 else crystals.z_min
    return 1.0 / max(per_barrel, heading[2] / (end - origin[2]))


@inlined
def helix_to_crystals(
    crystals: Record, origin: Vector3, momentum: Vector3, charge: float
) -> tuple[float, Vector3]:
    """The transverse arc of a charged particle, and its end. The arc is negative if it curls up first."""
    (x, y, z), (px, py, pz) = origin, momentum
    per_pt = 1.0 / np.sqrt(px * px + py * py)
    cos_phi, sin_phi, tan_lambda = px * per_pt, py * per_pt, pz * per_pt
    omega = charge * per_pt / crystals.alpha
    along, across = x * cos_phi + y * sin_phi, x * sin_phi - y * cos_phi
    to_barrel = next_crossing(along, across, omega, crystals.radius)[2]
    to_end = ((crystals.z_max if pz >= 0.0 else crystals.z_min) - z) / (tan_lambda + 1e-300)
    arc = to_barrel if (to_barrel > 0.0) & (to_barrel < to_end) else to_end
    arrives = (abs(omega) * arc < math.pi) & (crystals.z_min < z) & (z < crystals.z_max)
    arc = arc if arrives else -1.0
    cosine, sine = cos_sin(0.5 * omega * arc)
    chord = 2.0 * sine / omega
    step = cos_phi * cosine + sin_phi * sine, sin_phi * cosine - cos_phi * sine
    return arc, (x + chord * step[0], y + chord * step[1], z + arc * tan_lambda)


@inlined
def blurred(point: Vector3, heading: Vector3, width: float, rng: Record) -> Vector3:
    """Moved across a unit vector, by a Gaussian of that width in each direction."""
    u, v = perpendiculars(heading)
    return moved(moved(point, u, width * random.normal(rng)), v, width * random.normal(rng))


@inlined
def is_within(system: Record, cos_theta: float) -> bool:
    return bool((system.cos_theta_min < cos_theta) & (cos_theta < system.cos_theta_max))


@inlined
def is_sensitive(crystals: Record, gaps: Floats, cos_theta: float) -> bool:
    sensitive = is_within(crystals, cos_theta)
    for gap in range(len(gaps)):
        sensitive &= (cos_theta < gaps[gap, 0]) | (cos_theta > gaps[gap, 1])
    return sensitive
