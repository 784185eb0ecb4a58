"""Photons: a parametrised energy and impact point, without showers."""

import math

from y4s.core import random
from y4s.core.fourvector import Vector3, moved, norm, perpendiculars, scaled
from y4s.core.jit import routine
from y4s.core.records import Record


@routine
def _distance_to_crystals(calorimeter: Record, origin: Vector3, heading: Vector3) -> float:
    """Along a unit vector to the barrel or an end cap; negative for a photon born outside them."""
    room = calorimeter.radius**2 - origin[0] ** 2 - origin[1] ** 2
    if room <= 0.0 or not calorimeter.z_min < origin[2] < calorimeter.z_max:
        return -1.0
    along = origin[0] * heading[0] + origin[1] * heading[1]
    per_barrel = (along + math.sqrt(along**2 + room * (heading[0] ** 2 + heading[1] ** 2))) / room
    end = calorimeter.z_max if heading[2] > 0.0 else calorimeter.z_min
    return 1.0 / max(per_barrel, heading[2] / (end - origin[2]))


@routine
def _resolutions(calorimeter: Record, energy: float) -> tuple[float, float]:
    """Of the energy and of the impact point."""
    root = math.sqrt(energy)
    relative2 = calorimeter.stochastic**2 / root + calorimeter.constant**2
    return math.sqrt(calorimeter.noise**2 + relative2 * energy**2), calorimeter.position_resolution / root


@routine
def detect_photon(
    calorimeter: Record, origin: Vector3, momentum: Vector3, rng: Record, photon: Record
) -> bool:
    """Fill `photon` with what is measured, if anything is."""
    energy = norm(momentum)
    if energy == 0.0 or random.uniform(rng) > calorimeter.efficiency:
        return False
    energy_error, blur = _resolutions(calorimeter, energy)
    measured = energy + energy_error * random.normal(rng)
    heading = scaled(momentum, 1.0 / energy)
    distance = _distance_to_crystals(calorimeter, origin, heading)
    if measured < calorimeter.threshold or distance < 0.0:
        return False
    u, v = perpendiculars(heading)
    impact = moved(origin, heading, distance)
    seen = moved(moved(impact, u, blur * random.normal(rng)), v, blur * random.normal(rng))
    per_distance = 1.0 / norm(seen)
    if not calorimeter.cos_theta_min < seen[2] * per_distance < calorimeter.cos_theta_max:
        return False
    energy_error, blur = _resolutions(calorimeter, measured)
    photon.e, photon.e_err, photon.angle_err = measured, energy_error, blur * per_distance
    photon.px, photon.py, photon.pz = scaled(seen, measured * per_distance)
    return True
