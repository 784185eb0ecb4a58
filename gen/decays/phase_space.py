"""Unweighted N-body phase space.

The decay is a chain of two-body steps. Step k adds a daughter of mass m to a system of mass M′ and releases
the kinetic energy δ, so that M = M′ + m + δ. The weight is the product of the steps' momenta,

    p² = δ · (δ + 2m) · ((M + M′)² − m²) / 4M².

The factors √δ are drawn exactly, from a Dirichlet distribution. The other two have maxima in closed form,
for any masses, so the maximum can never be exceeded.
"""

import math

from y4s.core.jit import inlined, routine
from y4s.core.maths.fourvector import (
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
from y4s.core.random import azimuth, direction, phase, uniform, uniform_pair
from y4s.core.records import Record, Records


@inlined
def _largest_weight(products: Records, n: int, mass: float, released: float) -> float:
    """A bound on ∏ p²/δ. At the maximum of ∏ (δ + 2m), the lighter daughters share one value of δ + 2m."""
    level = math.inf
    for _ in range(n):
        total, sharing = released, 0.0
        for i in range(1, n):
            shares = 1.0 * (2.0 * products[i].mass < level)
            total, sharing = total + shares * 2.0 * products[i].mass, sharing + shares
        if total >= level * sharing:
            break
        level = total / sharing
    largest = (0.5 + 0.5 * products[0].mass / mass) ** 2
    for i in range(1, n):
        largest *= max(level, 2.0 * products[i].mass)
    return largest


@inlined
def _share_energy(rng: Record, products: Records, n: int) -> float:
    """Put a Gamma(3/2) number in the `e` of each daughter but the first, and return their sum."""
    total = 0.0
    for i in range(1, n, 2):  # two at once: a Gamma(3) number, split by the abscissa of a point in a disc
        area, turns = uniform_pair(rng)
        x = 0.5 + 0.5 * math.sqrt(area) * phase(turns).real
        both = 1.0 if n == 3 else -math.log(uniform(rng) * uniform(rng) * uniform(rng))
        last = min(i + 1, n - 1)
        products[last].e, products[i].e = both * (1.0 - x), both * x
        total += both if last > i else both * x
    return total


@inlined
def _swap(first: Record, second: Record) -> None:
    p, q = momentum_of(first), momentum_of(second)
    first.mass, second.mass = second.mass, first.mass
    set_momentum(first, q)
    set_momentum(second, p)


@inlined
def back_to_back(first: Record, second: Record, mass: float, axis: Vector3) -> None:
    """A two-body decay at rest, the first daughter along `axis`."""
    p = breakup_momentum(mass, first.mass, second.mass)
    energy = (mass * mass + first.mass**2 - second.mass**2) * (0.5 / mass)
    set_momentum(first, (energy, p * axis[0], p * axis[1], p * axis[2]))
    set_momentum(second, (mass - energy, -p * axis[0], -p * axis[1], -p * axis[2]))


@routine
def phase_space(rng: Record, mass: float, products: Records, n: int) -> bool:
    """Give `products[:n]`, which have their masses, momenta in the parent's rest frame. False if closed."""
    core, heaviest, released = 0, 0.0, mass
    for i in range(n):
        released -= products[i].mass
        core, heaviest = i if products[i].mass > heaviest else core, max(heaviest, products[i].mass)
    if released <= 0.0:
        return False

    if n == 2:
        back_to_back(products[0], products[1], mass, direction(rng))
        return True

    _swap(products[0], products[core])  # starting from the heaviest keeps the bound tight
    scale, largest = released, _largest_weight(products, n, mass, released)
    for _ in range(1_000_000):
        scale = released / _share_energy(rng, products, n)
        inner, above, below = heaviest, 1.0, largest
        for i in range(1, n):
            m, kinetic = products[i].mass, products[i].e * scale
            outer = inner + m + kinetic
            above *= (kinetic + 2.0 * m) * ((outer + inner) ** 2 - m * m)
            below *= 4.0 * outer * outer
            inner = outer
        if uniform(rng) ** 2 * below < above:
            break

    inner = heaviest
    for i in range(1, n):
        m = products[i].mass
        outer = inner + m + products[i].e * scale
        p = breakup_momentum(outer, inner, m)
        x, y, z = direction(rng)
        energy = (outer * outer + m * m - inner * inner) * (0.5 / outer)
        set_momentum(products[i], (energy, p * x, p * y, p * z))
        recoil = (outer - energy, -p * x, -p * y, -p * z)
        if i == 1:
            set_momentum(products[0], recoil)
        else:
            for j in range(i):
                set_momentum(products[j], boost_from(momentum_of(products[j]), recoil, inner))
        inner = outer
    _swap(products[0], products[core])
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
