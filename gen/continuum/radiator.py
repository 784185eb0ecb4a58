"""Initial-state radiation: the photon's direction, and the frame in which the hadrons recoil from it.

Pythia's structure functions decide the mass that is left to the hadrons. One photon takes all that is lost.
"""

import math

from y4s.core import random
from y4s.core.constants import M_ELECTRON
from y4s.core.jit import routine
from y4s.core.maths.fourvector import Vector3, Vector4, boost_to, moved, perpendiculars, scaled, spatial, unit
from y4s.core.records import Record

SOFTEST = 0.01  # GeV; a softer photon is left out, and the hadrons get its energy


@routine
def draw_photon(rng: Record, sqrt_s: float, energy: float, axis: Vector3) -> Vector4:
    """In the cms, by the first order's (1 + z²)/d − 2z (1 − β²)/d² − (1 − z)²/2, with d = 1 − β² cos²θ."""
    z, slow = 1.0 - 2.0 * energy / sqrt_s, (2.0 * M_ELECTRON / sqrt_s) ** 2  # s′/s and 1 − β²
    beta, reach = math.sqrt(1.0 - slow), math.log(sqrt_s / M_ELECTRON)
    while True:  # flat in artanh(β cos θ), which is the first term; 19 tries in 20 succeed
        rapidity = reach * (2.0 * random.uniform(rng) - 1.0)
        d = 1.0 / math.cosh(rapidity) ** 2
        if random.uniform(rng) * (1.0 + z * z) > 2.0 * z * slow / d + 0.5 * (1.0 - z) ** 2 * d:
            break
    cosine, sine = math.tanh(rapidity) / beta, math.sqrt(abs(d - slow)) / beta
    (u, v), (along, across) = perpendiculars(axis), random.azimuth(rng)
    x, y, z = scaled(moved(moved(scaled(axis, cosine), u, sine * along), v, sine * across), energy)
    return energy, x, y, z


@routine
def quark_axis(rng: Record, hadrons: Vector4, mass: float, axis: Vector3) -> Vector3:
    """The quarks follow 1 + cos²θ about either beam in their own frame, each weighted by its E² there."""
    electron = boost_to((1.0, axis[0], axis[1], axis[2]), hadrons, mass)
    positron = boost_to((1.0, -axis[0], -axis[1], -axis[2]), hadrons, mass)
    if random.uniform(rng) * (electron[0] ** 2 + positron[0] ** 2) < electron[0] ** 2:
        return unit(spatial(electron))
    return scaled(unit(spatial(positron)), -1.0)
