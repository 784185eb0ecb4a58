"""Resonance masses.

As in EvtGen, a resonance's channel is chosen first, so that branching fractions hold, and its mass then
follows that channel's line shape: relativistic with a running width for two daughters, a plain
Breit–Wigner otherwise.
"""

from typing import TypeVar

import numpy as np

from y4s.core.jit import routine
from y4s.core.records import Floats
from y4s.gen.decay_table import Species
from y4s.gen.decays.curves import make_curve
from y4s.gen.decays.layout import NODES

BIRTH_RADIUS = 1.0  # of the barrier at a resonance's production, 1/GeV

Real = TypeVar("Real", float, Floats)


@routine
def barrier(p: Real, orbital: int, radius: float) -> Real:
    """p^(2L + 1) times the squared Blatt–Weisskopf factor, up to a constant."""
    z, above = (p * radius) ** 2, p
    # The spherical Hankel function's real and imaginary polynomials, by their recurrence.
    real, imaginary = 1.0 + 0.0 * z, 0.0 * z
    next_real, next_imaginary = real, real
    for step in range(orbital):
        above = above * p * p
        real, next_real = next_real, (2 * step + 3) * next_real - z * real
        imaginary, next_imaginary = next_imaginary, (2 * step + 3) * next_imaginary - z * imaginary
    return above / (real * real + z * imaginary * imaginary)


def momentum(mass: Floats | float, m1: Floats | float, m2: Floats | float) -> Floats:
    """The two-body momentum on a grid; 0 below threshold."""
    return np.sqrt(np.maximum(mass**2 - (m1 + m2) ** 2, 0.0) * np.abs(mass**2 - (m1 - m2) ** 2)) / (2 * mass)


def lowest_orbital(*two_spins: int) -> int:
    """The least L that joins three spins. Parity is not looked at, as in EvtGen."""
    return max(2 * max(two_spins) - sum(two_spins), 0) // 2


def mass_nodes(species: Species, low: float) -> Floats:
    """Dense at the peak, and at the threshold."""
    half = species.width / 2
    first, last = np.arcsinh((np.array([low, species.mass_max]) - species.mass) / half)
    steps = np.linspace(0.0, 1.0, NODES)
    nodes = species.mass + half * np.sinh(first + (last - first) * steps**2 * 1.05 / (steps + 0.05))
    return np.clip(nodes, max(low, 1e-9), species.mass_max)


def plain_shape(species: Species, low: float) -> Floats:
    nodes = mass_nodes(species, low)
    if species.line_shape == "flat":
        return make_curve(nodes, np.ones(NODES))
    return make_curve(nodes, 1 / ((nodes - species.mass) ** 2 + species.width**2 / 4))


def two_body_shape(species: Species, low: float, orbital: int, m1: Floats, m2: Floats) -> Floats:
    """The relativistic shape, averaged over equally likely pairs of daughter masses."""
    pole, nodes = species.mass, mass_nodes(species, low)
    m1, m2 = m1[:, None], m2[:, None]
    is_open = m1 + m2 < pole
    p, p0 = momentum(nodes, m1, m2), np.where(is_open, momentum(pole, m1, m2), 1.0)
    vertex = barrier(p, orbital, species.barrier_radius) / barrier(p0, orbital, species.barrier_radius)
    width = species.width * vertex * pole / nodes
    numerator = vertex if species.decay_factor else 1.0
    relativistic = numerator / ((pole**2 - nodes**2) ** 2 + (pole * width) ** 2)
    plain = 1 / ((nodes - pole) ** 2 + species.width**2 / 4)  # where the pole is below the threshold
    shapes = np.where(is_open, relativistic, plain) * (nodes >= m1 + m2)
    areas = np.trapezoid(shapes, nodes)
    if not areas.any():
        return plain_shape(species, low)
    # The small plain part keeps every mass above the lightest threshold possible.
    mean = (shapes[areas > 0] / areas[areas > 0, None]).mean(axis=0)
    return make_curve(nodes, mean + 1e-9 * plain / plain.max())
