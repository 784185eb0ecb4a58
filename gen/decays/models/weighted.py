"""The models that are phase space times a simple weight, and two that draw the mass of a lepton pair."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from y4s.core.jit import routine
from y4s.core.maths.fourvector import (
    add,
    breakup_momentum,
    cross,
    dot,
    minkowski,
    momentum_of,
    scaled,
    spatial,
    subtract,
)
from y4s.core.random import uniform
from y4s.core.records import Floats, Record, Records
from y4s.gen.decays import layout
from y4s.gen.decays.curves import draw, draw_cosine, make_curve
from y4s.gen.decays.layout import NODES, ModelTables
from y4s.gen.decays.lineshape import momentum
from y4s.gen.decays.phase_space import phase_space, place_three
from y4s.gen.decays.spin import set_term, spherical

_RHO_MASS, _RHO_WIDTH = 0.768, 0.151  # GeV, in the form factor of the lepton pair


@routine
def _polynomial(p: Record, t1: Any, t3: Any) -> Any:
    """1 + aY + bY² + cX + dX² + eXY + fY³, from two daughters' shares of the kinetic energy."""
    x, y = math.sqrt(3.0) * (t1 - (1.0 - t1 - t3)), p.y_scale * t3 - 1.0
    return 1.0 + y * (p.a + y * (p.b + y * p.f)) + x * (p.c + x * p.d + y * p.e)


def polynomial_row(coefficients: Sequence[float], y_scale: float, mass: float, masses: list[float]) -> Record:
    row = np.array([(0.0, y_scale, *coefficients, *[0.0] * (6 - len(coefficients)))], layout.POLYNOMIAL)[0]
    m1, m2, m3 = masses
    released, pair = mass - sum(masses), np.linspace(m1 + m2, mass - m3, 200)[:, None]
    inner, outer = momentum(pair, m1, m2), momentum(mass, pair, m3)
    e1 = (np.hypot(outer, pair) * np.hypot(inner, m1) + outer * inner * np.linspace(-1, 1, 41)) / pair
    t1, t3 = (e1 - m1) / released, (np.hypot(outer, m3) - m3) / released
    row.largest = 1.02 * _polynomial(row, t1, t3).max()
    return row


@routine
def _free_quark(channel: Record, mass: float, products: Records, terms: Records) -> float:
    """V−A: (P·a)(X·b), for the leptons a and b and all other daughters X."""
    a, b = products[channel.roles[1]], products[channel.roles[2]]
    rest = subtract((mass, 0.0, 0.0, 0.0), add(momentum_of(a), momentum_of(b)))
    lightest = -a.mass - b.mass
    for i in range(channel.n_daughters):
        lightest += products[i].mass
    largest = (mass * mass + a.mass**2 - b.mass**2 - lightest**2) ** 2 / (16.0 * mass)
    # A τ⁻ decays with its spin along a, the antineutrino.
    x, y, z = scaled(spatial(momentum_of(a)), float(channel.sign))
    set_term(terms[0], 0, 0, 0, complex(a.e + z, 0.0))
    set_term(terms[1], 1, 0, 0, complex(x, -y))
    return a.e * minkowski(rest, momentum_of(b)) / largest


@routine
def _vector_to_three(mass: float, products: Records, terms: Records) -> float:
    """The amplitude is ε·(p₁ × p₂). Of the momenta's triangles, the equilateral has the largest area."""
    normal = cross(spatial(momentum_of(products[0])), spatial(momentum_of(products[1])))
    for state in range(3):
        set_term(terms[state], state, 0, 0, spherical(normal, state))
    perimeter2 = mass * mass - (products[0].mass + products[1].mass + products[2].mass) ** 2
    return 108.0 * dot(normal, normal) / perimeter2**2


@routine
def _dipion(mass: float, products: Records, terms: Records) -> float:
    """V → V′ππ with the amplitude (m²ππ − 4m²π) ε·ε′*."""
    vector, floor = products[0], 4.0 * products[1].mass * products[2].mass
    p = spatial(momentum_of(vector))
    stretch = 1.0 / (vector.mass * (vector.e + vector.mass))  # (γ − 1) / p²
    for t in range(9):
        old, new = t // 3, t % 3
        value = (old == new) + stretch * spherical(p, old) * spherical(p, new).conjugate()
        set_term(terms[t], old, new, 0, value)
    size = (mass * (mass - 2.0 * vector.e) + vector.mass**2 - floor) / ((mass - vector.mass) ** 2 - floor)
    return size * size * (2.0 + (vector.e / vector.mass) ** 2) / 3.0


@routine
def weighted(
    rng: Record, models: ModelTables, channel: Record, mass: float,
    products: Records, terms: Records, work: Record,
) -> int:  # fmt: skip
    """Accept a phase-space point by the channel's weight. Returns the count of terms, or −1 on failure."""
    n, released = int(np.int64(channel.n_daughters)), mass
    for i in range(n):
        released -= products[i].mass
    for _ in range(100_000):
        if not phase_space(rng, mass, products, n):
            break
        if channel.kind == layout.VECTOR_TO_THREE:
            weight, n_terms = _vector_to_three(mass, products, terms), 3
        elif channel.kind == layout.DALITZ_POLYNOMIAL:
            polynomial, one, three = models.polynomials[channel.start], products[0], products[2]
            t1, t3 = (one.e - one.mass) / released, (three.e - three.mass) / released
            weight, n_terms = _polynomial(polynomial, t1, t3) / polynomial.largest, 0
        elif channel.kind == layout.FREE_QUARK:
            weight, n_terms = _free_quark(channel, mass, products, terms), 2
        elif channel.kind == layout.DIPION:
            weight, n_terms = _dipion(mass, products, terms), 9
        else:  # TAU_HADRONS: the neutrino's spectrum for a constant spectral function
            x = 2.0 * products[channel.roles[0]].e / mass
            top = min(1.0 - (1.0 - released / mass) ** 2, 0.75)
            weight, n_terms = x * (3.0 - 2.0 * x) / (top * (3.0 - 2.0 * top)), 0
        work.violations += weight > 1.0 + 1e-9
        if uniform(rng) < weight:
            return n_terms
    return -1


def lepton_pair_curve(mass: float, lepton: float) -> Floats:
    """Kroll and Wada's spectrum of ln(m_ℓℓ / 2m_ℓ), with the ρ pole."""
    steps = np.linspace(0.0, 1.0, NODES)
    nodes = math.log(mass / (2 * lepton)) * steps**2 * (3 - 2 * steps)
    slow = np.exp(-2 * nodes)  # 1 − β²
    q2 = 4 * lepton**2 / slow
    pole = 1 / ((_RHO_MASS**2 - q2) ** 2 + (_RHO_MASS * _RHO_WIDTH) ** 2)
    return make_curve(nodes, np.sqrt(1 - slow) * (1 + slow / 2) * np.abs(1 - q2 / mass**2) ** 3 * pole)


@routine
def lepton_pair(rng: Record, curves: Records, channel: Record, mass: float, products: Records) -> None:
    """P → ℓ⁺ℓ⁻γ. In the pair's frame the leptons follow 2 − β² sin²θ."""
    ratio = min(math.exp(draw(rng, curves[channel.curve], 1.0)), 0.5 * mass / products[0].mass)
    beta2 = 1.0 - 1.0 / ratio**2
    cosine = draw_cosine(rng, 2.0 - beta2, 0.0, beta2)
    place_three(rng, mass, 2.0 * products[0].mass * ratio, cosine, products[0], products[1], products[2])


@routine
def flat_q2(rng: Record, channel: Record, mass: float, products: Records) -> None:
    """X ℓ ν or X ℓℓ with a flat q². Without an argument, the leptons' own phase space shapes its low end."""
    first, second = products[1], products[2]
    low, high, pair = (first.mass + second.mass) ** 2, (mass - products[0].mass) ** 2, 0.0
    for _ in range(100_000):
        pair = math.sqrt(low + uniform(rng) * (high - low))
        if channel.sign > 0 or uniform(rng) * pair < 2.0 * breakup_momentum(pair, first.mass, second.mass):
            break
    place_three(rng, mass, pair, 2.0 * uniform(rng) - 1.0, first, second, products[0])
