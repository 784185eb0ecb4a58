"""Photons: a parametrised energy and impact point, without showers."""

import math

import numpy as np

from y4s.core import random
from y4s.core.fourvector import Vector3, moved, norm, perpendiculars, position_of, scaled
from y4s.core.jit import kernel, routine
from y4s.core.measured import PHOTON
from y4s.core.records import Jagged, Record, Records
from y4s.detector.calorimeter.settings import Calorimeter
from y4s.detector.quantities import single_record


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
def _detect_photon(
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


@kernel
def _detect(lists: tuple[Jagged, Jagged], calorimeters: Records, rngs: Records, photons: Jagged) -> None:
    count, rng = 0, rngs[0]
    for event in range(len(photons.offsets) - 1):
        for rows, offsets in lists:
            for row in range(offsets[event], offsets[event + 1]):
                particle, photon = rows[row], photons.rows[count]
                if particle.pdg == 22:
                    random.start_in(rng, particle.key, random.CALORIMETER, particle.stream)
                    photon.mc, momentum = particle.mc, (particle.px, particle.py, particle.pz)
                    count += _detect_photon(calorimeters[0], position_of(particle), momentum, rng, photon)
        photons.offsets[event + 1] = count


def detect_photons(neutral: Jagged, radiated: Jagged, calorimeter: Records) -> Jagged:
    """Both lists are of INCOMING."""
    photons = Jagged(np.zeros(len(neutral.rows) + len(radiated.rows), PHOTON), np.zeros_like(neutral.offsets))
    _detect((neutral, radiated), calorimeter, random.new_streams(), photons)
    return Jagged(photons.rows[: photons.offsets[-1]], photons.offsets)


def calorimeter_table(calorimeter: Calorimeter) -> Records:
    return single_record(
        **calorimeter.model_dump(exclude={"z_range", "acceptance_deg"}),
        z_min=calorimeter.z_range[0],
        z_max=calorimeter.z_range[1],
        cos_theta_min=math.cos(math.radians(calorimeter.acceptance_deg[1])),
        cos_theta_max=math.cos(math.radians(calorimeter.acceptance_deg[0])),
    )
