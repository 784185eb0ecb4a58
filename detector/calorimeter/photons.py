"""Electromagnetic showers: a parametrised energy and impact point, with a low tail."""

import math

from y4s.core import random
from y4s.core.jit import inlined
from y4s.core.maths.elementary import log
from y4s.core.maths.fourvector import Vector3
from y4s.core.records import Record
from y4s.detector.calorimeter.geometry import blurred


@inlined
def resolutions(crystals: Record, energy: float) -> tuple[float, float, float]:
    """The variance of the energy's Gaussian error, that of its leakage, and the impact point's error."""
    per_root = 1.0 / math.sqrt(energy)
    gaussian = crystals.noise**2 + (crystals.stochastic**2 * per_root + crystals.constant**2) * energy**2
    return gaussian, crystals.leakage**2 * per_root * energy**2, crystals.position_resolution * per_root


@inlined
def _lost_energy(crystals: Record, leakage: float, rng: Record) -> float:
    """What leaks out of the crystals, and what a conversion leaves in front of them. Both are exponential.

    The calibration gives back the mean leakage, which puts the peak at about the true energy.
    """
    leaks, converts = random.uniform_pair(rng)
    lost = -math.sqrt(leakage) * (log(leaks) + 1.0)
    if converts < crystals.front_conversion:
        lost -= crystals.front_loss * log(converts / crystals.front_conversion)
    return lost


@inlined
def shower(
    crystals: Record, particle: Record, energy: float, impact: Vector3, heading: Vector3, rng: Record
) -> tuple[float, Vector3]:
    """The energy and the point that a photon or an electron is seen with. No energy if it is missed."""
    random.start_in(rng, particle.key, random.CALORIMETER, particle.stream)
    if random.uniform(rng) > crystals.efficiency:
        return 0.0, impact
    gaussian, leakage, blur = resolutions(crystals, energy)
    measured = energy + math.sqrt(gaussian) * random.normal(rng)
    point = blurred(impact, heading, blur, rng)
    return measured - _lost_energy(crystals, leakage, rng), point
