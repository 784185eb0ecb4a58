"""VUB: De Fazio and Neubert's b → u ℓ ν to first order in α_s, with an exponential shape function.

The partons are described by light-cone momenta over the b quark's mass, p₊ ≤ 1 − x ≤ p₋ ≤ 1, where x is the
lepton's energy over its largest value. The b quark leaves the energy q₊ to the spectator, so the hadrons
have P± = q₊ + (M − q₊) p±, and the mass √(P₊P₋).
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from y4s.core.jit import routine
from y4s.core.maths.fourvector import breakup_momentum
from y4s.core.random import uniform
from y4s.core.records import Floats, Record, Records
from y4s.gen.decays.curves import Store, draw, make_curve
from y4s.gen.decays.grids import add_grid, crowded, draw_point, tent_areas
from y4s.gen.decays.layout import NODES, ModelTables
from y4s.gen.decays.phase_space import place_three

_MASSLESS = 1e-5  # the width in p² = p₊p₋ that stands for δ(p²)


def dilogarithm(x: Floats) -> Floats:
    from scipy.special import spence  # slow to import

    return np.asarray(spence(1 - x))


def _structure_functions(plus: Floats, minus: Floats, alpha_s: float, cutoff: float) -> tuple[Floats, ...]:
    """W₁, W₂ and W₃ + W₄ + W₅. The singular terms start at p² = `cutoff`; δ(p²) has what lies below it."""
    z, p2, loop = plus + minus, plus * minus, alpha_s / (3 * math.pi)
    t2, log_z, log_cut = ((minus - plus) / z) ** 2, np.log(z), math.log(cutoff)
    log, over = np.log(minus / plus) / np.sqrt(t2), (8 - z) * (2 - z) / (z * z * t2)
    w1 = 4 * (log + np.log(p2 / z**2)) / p2 + 1 - over + log * ((2 - z) / z + over) / 2
    w1 += (p2 > cutoff) * (8 * log_z - 7 - 4 * np.log(p2)) / p2
    over = (32 - 8 * z + z * z) / (4 * z * t2)
    w2 = (8 - z) / 4 + over - log * (z * t2 / 8 + (4 - z) / 4 + over / 2)
    quartic = 3 * (12 - z) * (2 - z) ** 2 / (8 * (z * t2) ** 2)
    plain = 3 * z / 8 - 2 - (16 + 34 * z - 32 * z**2 + 3 * z**3) / (4 * z * z * t2) - quartic
    with_log = z * t2 / 16 + 2 - 5 * z / 16 - 7 / (4 * z) + quartic / 2
    with_log += (7 * z**3 - 80 * z**2 + 120 * z - 16) / (16 * z * z * t2)

    ratio = log_z / np.where(z == 1, 1.0, 1 - z)
    virtual = (8 * log_z - 7 - 2 * log_cut) * log_cut - (8 * log_z - 10) * log_z - 2 * ratio
    virtual -= 4 * dilogarithm(1 - z) + 4 * math.pi**2 / 3 + 5
    without_gluon = (1 + loop * virtual) / _MASSLESS, np.zeros_like(z), 2 * loop * ratio / _MASSLESS
    with_gluon = loop * w1, loop * w2, loop * (plain + log * with_log)
    return tuple(np.where(p2 < _MASSLESS, *pair) for pair in zip(without_gluon, with_gluon, strict=True))


@routine
def _light_cone(p2: Any, along: Any) -> tuple[Any, Any]:
    """p₊ and p₋, from p² and the share of the range of p₋."""
    minus = np.sqrt(p2) + along * (1.0 - np.sqrt(p2))
    return p2 / minus, minus


@functools.cache
def _partons(alpha_s: float) -> tuple[Floats, tuple[Floats, ...]]:
    """The density, and its axes: p², and the shares of the ranges of p₋ and of 1 − x."""
    # At this cutoff the term with δ(p²) vanishes for z = 1.
    depth = 9 / 16 - 2 * math.pi**2 / 3 + 1.5 * math.pi / max(alpha_s, 1e-3)
    cutoff = max(math.exp(-1.75 - math.sqrt(max(depth, 0.0))), 2 * _MASSLESS)
    below, above = np.geomspace(_MASSLESS, cutoff, 10), np.geomspace(cutoff, 0.999, 64)
    p2 = np.concatenate([[1e-10, 0.9999 * _MASSLESS], 1.0001 * below[:-1], [0.9999 * cutoff], 1.0001 * above])
    axes = p2, 1e-3 + 0.998 * crowded(48), np.linspace(0.0, 1.0, 25)
    p2, along, between = np.ix_(*axes)
    plus, minus = _light_cone(p2, along)
    z, y = plus + minus, plus + between * (minus - plus)
    w1, w2, w345 = _structure_functions(plus, minus, alpha_s, cutoff)
    rate = (1 + y - z) * (z - y - p2) * w1 + (1 - z + p2) * w2 + (y * (z - y) - p2) * w345
    return np.maximum(rate, 0.0) * (minus - plus) ** 2 / minus * (1 - np.sqrt(p2)), axes


def tabulate(store: Store, mass: float, arguments: Sequence[float], lightest: float) -> tuple[int, int]:
    """The curve of q₊, and the row of `inclusives`. The arguments are m_b, a, α_s, N and N steps of weight.

    As in EvtGen, q₊ keeps the shape function's distribution although the first mass cuts the partons.
    """
    m_b, power, alpha_s, _, *steps = arguments
    density, axes = _partons(alpha_s)
    left = mass * np.linspace(0.0, 1.0, NODES) ** 2
    shape = (left / (mass - m_b)) ** power * np.exp(-(1 + power) * left / (mass - m_b))
    chances = (density @ tent_areas(axes[2]) * np.outer(*map(tent_areas, axes[:2]))).ravel()
    plus, minus = (p.ravel() for p in _light_cone(*np.ix_(*axes[:2])))
    squares = (left[:, None] * (1 - plus) + mass * plus) * (left[:, None] * (1 - minus) + mass * minus)
    passing = (squares > steps[0] ** 2) @ chances / chances.sum()
    curve = make_curve(left, shape * (passing > 1e-3) / np.maximum(passing, 1e-3))

    masses, weights = np.reshape(steps, (-1, 2)).T
    first = store.extend("numbers", np.column_stack([masses, weights / weights.max()]).ravel())
    row = add_grid(store, density, *axes), max(lightest, masses[0]), 0.0, 0.0, first, len(masses)
    return store.add_curves(curve), store.add("inclusives", row)


@routine
def draw_b_to_u(rng: Record, models: ModelTables, channel: Record, mass: float, products: Records) -> bool:
    """Give X, ℓ and ν their momenta, and X its mass."""
    model, m = models.inclusives[channel.start], products[1].mass
    for _ in range(100_000):
        left = draw(rng, models.curves[channel.curve], 1.0)
        p2, along, between, _ = draw_point(rng, models, model.grid)
        plus, minus = _light_cone(p2, along)
        energy = 0.5 * (mass - left) * (1.0 - plus - between * (minus - plus))
        plus, minus = left + (mass - left) * plus, left + (mass - left) * minus
        hadrons, q2, weight = math.sqrt(plus * minus), (mass - plus) * (mass - minus), 0.0
        for step in range(model.first_step, model.first_step + 2 * model.n_steps, 2):
            weight = models.numbers[step + 1] if hadrons > models.numbers[step] else weight
        if hadrons > model.lightest and q2 > m * m and energy > m and uniform(rng) < weight:
            root, products[0].mass = math.sqrt(q2), hadrons
            middle = (mass - 0.5 * (plus + minus)) * (q2 + m * m) / (2.0 * q2)
            cosine = (energy - middle) * root / (0.5 * (minus - plus) * breakup_momentum(root, m, 0.0))
            place_three(rng, mass, root, min(max(cosine, -1.0), 1.0), products[1], products[2], products[0])
            return True
    return False
