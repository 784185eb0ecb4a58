"""Unweighted N-body phase space.

The decay is a chain of two-body steps. Step k adds a daughter of mass m to a system of mass M′ and releases
the kinetic energy δ, so that M = M′ + m + δ. The weight is the product of the steps' momenta,

    p² = δ · (δ + 2m) · ((M + M′)² − m²) / 4M².

The factors √δ are drawn exactly, from a Dirichlet distribution. The other two have maxima in closed form,
for any masses, so the maximum can never be exceeded.
"""

import math

from y4s.core.fourvector import (
    Vector3,
    boost_from,
    breakup_momentum,
    momentum_of,
    moved,
    on_shell,
    perpendiculars,
    scaled,
    set_momentum,
    subtract,
)
from y4s.core.jit import inlined, routine
from y4s.core.random import azimuth, direction, uniform
from y4s.core.records import Record, Records


@routine
def _largest_weight(products: Records, n: int, core: int, mass: float, released: float) -> float:
    """A bound on ∏ p²/δ. At the maximum of ∏ (δ + 2m), the lighter daughters share one value of δ + 2m."""
    level = math.inf
    for _ in range(n):
        total, sharing = released, 0
        for i in range(n):
            if i != core and 2.0 * products[i].mass < level:
                total += 2.0 * products[i].mass
                sharing += 1
        if total >= level * sharing:
            break
        level = total / sharing
    largest = (0.5 + 0.5 * products[core].mass / mass) ** 2
    for i in range(n):
        if i != core:
            largest *= max(level, 2.0 * products[i].mass)
    return largest


@routine
def _share_energy(rng: Record, products: Records, n: int, core: int) -> float:
    """Put a Gamma(3/2) number in the `e` of each daughter but the core, and return their sum."""
    total, spare = 0.0, 0.0
    for i in range(n):
        if i == core:
            continue
        if spare > 0.0:
            share, spare = spare, 0.0
        else:  # two at once: a Gamma(3) number, split by the abscissa of a point in a disc
            x = uniform(rng)
            while uniform(rng) ** 2 > 4.0 * x * (1.0 - x):
                x = uniform(rng)
            both = 1.0 if n == 3 else -math.log(uniform(rng) * uniform(rng) * uniform(rng))
            share, spare = both * x, both * (1.0 - x)
        products[i].e = share
        total += share
    return total


@inlined
def back_to_back(first: Record, second: Record, mass: float, axis: Vector3) -> None:
    """A two-body decay at rest, the first daughter along `axis`."""
    p = breakup_momentum(mass, first.mass, second.mass)
    energy = (mass * mass + first.mass**2 - second.mass**2) / (2.0 * mass)
    set_momentum(first, (energy, p * axis[0], p * axis[1], p * axis[2]))
    set_momentum(second, (mass - energy, -p * axis[0], -p * axis[1], -p * axis[2]))


@routine
def phase_space(rng: Record, mass: float, products: Records, n: int) -> bool:
    """Give `products[:n]`, which have their masses, momenta in the parent's rest frame. False if closed."""
    core, released = 0, mass
    for i in range(n):
        released -= products[i].mass
        if products[i].mass > products[core].mass:
            core = i  # starting from the heaviest keeps the bound tight
    if released <= 0.0:
        return False

    if n == 2:
        back_to_back(products[0], products[1], mass, direction(rng))
        return True

    scale = released
    largest = _largest_weight(products, n, core, mass, released)
    for _ in range(1_000_000):
        scale = released / _share_energy(rng, products, n, core)
        inner, above, below = products[core].mass, 1.0, largest
        for i in range(n):
            if i != core:
                m, kinetic = products[i].mass, products[i].e * scale
                outer = inner + m + kinetic
                above *= (kinetic + 2.0 * m) * ((outer + inner) ** 2 - m * m)
                below *= 4.0 * outer * outer
                inner = outer
        if uniform(rng) ** 2 * below < above:
            break

    inner, first = products[core].mass, True
    for i in range(n):
        if i == core:
            continue
        m = products[i].mass
        outer = inner + m + products[i].e * scale
        p = breakup_momentum(outer, inner, m)
        x, y, z = direction(rng)
        set_momentum(products[i], (math.sqrt(p * p + m * m), p * x, p * y, p * z))
        recoil = (math.sqrt(p * p + inner * inner), -p * x, -p * y, -p * z)
        if first:
            set_momentum(products[core], recoil)
        else:
            for j in range(n):
                if j < i or j == core:
                    set_momentum(products[j], boost_from(momentum_of(products[j]), recoil, inner))
        inner, first = outer, False
    return True


@routine
def place_three(
    rng: Record, mass: float, pair: float, cosine: float, first: Record, second: Record, third: Record
) -> None:
    """Three momenta, turned at random, from the first two's mass and the first's helicity angle."""
    axis = direction(rng)
    u, v = perpendiculars(axis)
    along, across = azimuth(rng)
    p, k = breakup_momentum(mass, pair, third.mass), breakup_momentum(pair, first.mass, second.mass)
    both = (math.sqrt(p * p + pair * pair), p * axis[0], p * axis[1], p * axis[2])
    side = k * math.sqrt(1.0 - cosine * cosine)
    inside = moved(moved(scaled(axis, k * cosine), u, side * along), v, side * across)
    one = boost_from(on_shell(inside, first.mass), both, pair)
    set_momentum(first, one)
    set_momentum(second, subtract(both, one))
    set_momentum(third, subtract((mass, 0.0, 0.0, 0.0), both))
