"""What thin material does to a charged particle. The simulation and the track fit share the averages."""

import math

from y4s.core import random
from y4s.core.constants import M_ELECTRON
from y4s.core.jit import inlined, routine
from y4s.core.maths.elementary import log
from y4s.core.records import Record

# Bethe's formula for Z/A = ½, with silicon's excitation and plasma energies. GeV, g and cm.
_BETHE = 0.307075e-3 / 4
_EXCITATION, _PLASMA = 173e-9, 31e-9
_LARGEST_TRANSFER = 0.5e-3  # harder δ rays are too rare in a thin layer to count towards its typical loss
_SLOWEST = 1e-3  # (βγ)² below which the formula fails; such a particle stops within microns
_NUCLEAR_KICK = 0.1  # GeV; the nucleus's size cuts off larger momentum transfers
_SOFTEST_PHOTON = 1e-3  # as a share of the electron's energy


@inlined
def highland_variance(thickness: float, logarithm: float, p: float, energy: float) -> float:
    """θ0², of the Gaussian core in one plane. `logarithm` is ln(thickness/β²), which varies slowly."""
    return thickness * (0.0136 * (1.0 + 0.038 * logarithm) * energy / (p * p)) ** 2


@routine
def hard_scatter(width: float, p: float, tracker: Record, rng: Record) -> tuple[float, float]:
    """One single scatter's deflections in two planes, beyond a Gaussian core of that width."""
    smallest, largest = tracker.hard_threshold * width, _NUCLEAR_KICK / p
    angle = 1.0 / math.sqrt(random.uniform(rng) / smallest**2 + 1.0 / largest**2)
    cosine, sine = random.azimuth(rng)
    return angle * cosine, angle * sine


@inlined
def stopping_power(energy: float, mass: float) -> float:
    """The restricted ionisation loss in GeV cm²/g, with the density effect."""
    beta_gamma2 = max((energy / mass) ** 2 - 1.0, _SLOWEST)
    transfer = 2.0 * M_ELECTRON * beta_gamma2
    screening = _EXCITATION**2 + beta_gamma2 * (_PLASMA**2 / math.e)
    logarithm = log(transfer * min(transfer, _LARGEST_TRANSFER) / screening)
    return _BETHE * (logarithm * (1.0 + 1.0 / beta_gamma2) - 1.0)


@inlined
def energy_after(grams: float, energy: float, mass: float, stopping: float) -> tuple[float, float]:
    """The energy behind so many g/cm², or in front of them if negative; and the stopping power midway.

    `stopping` is that in the last layer, which is good enough to find the middle of this one.
    """
    stopping = stopping_power(max(energy - 0.5 * grams * stopping, mass), mass)
    return energy - grams * stopping, stopping


@routine
def radiated_share(thickness: float, rng: Record) -> float:
    """The share y of its energy that an electron gives to a photon: (4/3 − 4y/3 + y²) dy/y per X0."""
    if random.uniform(rng) > thickness * (-4.0 / 3.0 * math.log(_SOFTEST_PHOTON)):
        return 0.0
    share = math.exp(random.uniform(rng) * math.log(_SOFTEST_PHOTON))
    return share if random.uniform(rng) < 1.0 - share + 0.75 * share * share else 0.0
