"""Unweighted N-body phase space.

The decay is a chain of two-body steps. Step k adds a daughter of mass m to a system of mass M′ and releases
the kinetic energy δ, so that M = M′ + m + δ. The weight is the product of the steps' momenta,

    p² = δ · (δ + 2m) · ((M + M′)² − m²) / 4M².

The factors √δ are drawn exactly, from a Dirichlet distribution. The other two have maxima in closed form,
for any masses, so the maximum can never be exceeded.
"""

import math

from y4s.core.fourvector import boost_from, breakup_momentum, momentum_of, set_momentum
from y4s.core.jit import routine
from y4s.core.random import direction, uniform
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
            x = 0.0
            for _ in range(100):
                x, y = uniform(rng), uniform(rng)
                if y * y < 4.0 * x * (1.0 - x):
                    break
            both = 1.0 if n == 3 else -math.log(uniform(rng) * uniform(rng) * uniform(rng))
            share, spare = both * x, both * (1.0 - x)
        products[i].e = share
        total += share
    return total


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

    scale = released
    if n == 2:
        products[1 - core].e = 1.0
    else:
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
