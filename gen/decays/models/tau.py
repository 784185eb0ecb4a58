"""TAUHADNU: τ → 2π ν and 3π ν through the ρ, ρ′ and a₁, in Kühn and Santamaria's model.

Its arguments are β, then the mass and width of the ρ, the ρ′ and the a₁.

Phase space would fail a hundred times for each decay to three pions. So the hadrons are proposed from a grid
in their mass and their Dalitz plot. Each node holds a ceiling of the rate under its tent, against which a
point is accepted. The tents add up to 1, so the grid's coarseness leaves no trace in the events.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from y4s.core.jit import routine
from y4s.core.maths.fourvector import (
    Vector4,
    add,
    boost_from,
    breakup_momentum,
    minkowski,
    momentum_of,
    on_shell,
    scaled,
    set_momentum,
    subtract,
)
from y4s.core.random import direction, uniform
from y4s.core.records import Floats, Record, Records
from y4s.gen.decays.curves import Store
from y4s.gen.decays.grids import add_grid, draw_point
from y4s.gen.decays.layout import TAU_CURRENT, ModelTables
from y4s.gen.decays.lineshape import momentum
from y4s.gen.decays.phase_space import back_to_back, place_three
from y4s.gen.decays.spin import set_term, squared

_MARGIN = 1.05
_RHO, _RHO_PRIME, _A1 = range(3)


@routine
def _pion_form_factor(model: Record, s: Any, m1: float, m2: float) -> Any:
    total, low, high = 0j * s, (m1 + m2) ** 2, (m1 - m2) ** 2
    for k in range(_A1):
        pole2, width = model.masses[k] ** 2, model.widths[k]
        relative = np.abs((s - low) * (s - high) * pole2 / ((pole2 - low) * (pole2 - high) * s))  # (p/p₀)²
        real, imaginary = pole2 - s, width * pole2 * relative * np.sqrt(relative / s)
        size = pole2 * (model.beta if k == _RHO_PRIME else 1.0)
        total = total + (real + 1j * imaginary) * (size / (real * real + imaginary * imaginary))
    return total


@routine
def _three_pion_space(q2: Any, rho: float, pion: float) -> Any:
    """How the a₁'s width runs."""
    past = q2 - 9.0 * pion * pion
    below = 4.1 * past**3 * (1.0 - 3.3 * past + 5.8 * past * past)
    above = 1.623 * q2 + 10.38 - 9.32 / q2 + 0.65 / (q2 * q2)
    return below + (above - below) * (q2 >= (rho + pion) ** 2)


@routine
def _a1_squared(model: Record, q2: Any, pion: float) -> Any:
    rho, pole = model.masses[_RHO], model.masses[_A1]
    width = model.widths[_A1] * _three_pion_space(q2, rho, pion) / _three_pion_space(pole * pole, rho, pion)
    return 1.0 / ((pole * pole - q2) ** 2 + (pole * width) ** 2)


def _two_pions(model: Record, q: Floats, m1: float, m2: float) -> Floats:
    """|J|² in the hadrons' rest frame, times their phase space."""
    p = momentum(q, m1, m2)
    size = 2 * p + abs(m1**2 - m2**2) / q  # unequal masses add a small timelike part to the current
    return np.asarray(p * np.abs(_pion_form_factor(model, q**2, m1, m2) * size) ** 2)


def _three_pions(model: Record, q: Floats, share: Floats, cosine: Floats, masses: list[float]) -> Floats:
    """Likewise. `share` is of the range of mass of the first and the odd pion; `cosine` is the odd one's."""
    m1, m2, m3 = masses
    pair = m1 + m3 + (q - sum(masses)) * share
    inner, outer = momentum(pair, m1, m3), momentum(q, pair, m2)
    e3 = (np.hypot(outer, pair) * np.hypot(inner, m3) + outer * inner * cosine) / pair
    z3 = (outer * np.hypot(inner, m3) + np.hypot(outer, pair) * inner * cosine) / pair
    x3 = inner * np.sqrt(1 - cosine**2)
    s23 = m2**2 + m3**2 + 2 * (np.hypot(outer, m2) * e3 + outer * z3)
    f1, f2 = _pion_form_factor(model, pair**2, m1, m3), _pion_form_factor(model, s23, m2, m3)
    current = np.abs(f1 * (outer - 2 * z3) - f2 * (outer + z3)) ** 2 + np.abs((2 * f1 + f2) * x3) ** 2
    return np.asarray(current * _a1_squared(model, q**2, m1) * (q - sum(masses)) * inner * outer)


def _ceilings(values: Floats) -> Floats:
    """For every second node, the largest of the values under its tent."""
    windows = sliding_window_view(np.pad(values, 2, "edge"), (5,) * values.ndim)
    every_second = windows[(slice(None, None, 2),) * values.ndim]
    return np.asarray(_MARGIN * every_second.max(axis=tuple(range(-values.ndim, 0))))


def tabulate(store: Store, arguments: Sequence[float], tau: float, masses: list[float]) -> int:
    """The row of `tau_currents`. The rate is at most (m² − Q²) max(m²/Q², 2) |J|²."""
    if min(arguments[1:]) <= 0:
        raise ValueError("a resonance's mass or width is not positive")
    beta, *resonances = *arguments, 0.0, 0.0  # two pions have no a₁
    model = np.array([(0, 0, beta, resonances[:6:2], resonances[1:6:2])], TAU_CURRENT)[0]
    axes = (
        [np.linspace(0, 1, 201)]
        if len(masses) == 2
        else [*[np.linspace(0, 1, 61)] * 2, np.linspace(-1, 1, 31)]
    )
    share, *plot = np.ix_(*axes)
    q = sum(masses) + 1e-6 + (tau - sum(masses) - 1e-6) * share
    hadrons = _three_pions(model, q, plot[0], plot[1], masses) if plot else _two_pions(model, q, *masses)
    ceilings = _ceilings(momentum(tau, q, 0.0) * (tau**2 - q**2) * np.maximum(tau**2 / q**2, 2) * hadrons)
    model.grid = add_grid(store, ceilings, *(axis[::2] for axis in axes))
    model.first_ceiling = store.extend("numbers", ceilings.ravel())
    return store.add("tau_currents", model)


@routine
def _transverse(p: Vector4, total: Vector4) -> Vector4:
    along = minkowski(p, total) / minkowski(total, total)
    return p[0] - along * total[0], p[1] - along * total[1], p[2] - along * total[2], p[3] - along * total[3]


@routine
def _rate(model: Record, channel: Record, mass: float, products: Records, terms: Records) -> float:
    """It fills the two terms. The roles are the like pions, then the odd one."""
    n = channel.n_daughters
    one, odd = products[channel.roles[0]], products[channel.roles[2]]
    pair, v1 = add(momentum_of(one), momentum_of(odd)), subtract(momentum_of(one), momentum_of(odd))
    f1 = _pion_form_factor(model, minkowski(pair, pair), one.mass, odd.mass)
    f2, v2, scale = 0j, v1, 1.0
    if n == 4:
        two = products[channel.roles[1]]
        total, pair = add(pair, momentum_of(two)), add(momentum_of(two), momentum_of(odd))
        v1, v2 = _transverse(v1, total), _transverse(subtract(momentum_of(two), momentum_of(odd)), total)
        f2 = _pion_form_factor(model, minkowski(pair, pair), two.mass, odd.mass)
        scale = _a1_squared(model, minkowski(total, total), one.mass)

    # The amplitude is χ† (J⁰ + σ·J) ξ with a left-handed χ. For a τ⁺ every momentum is reversed.
    sign, neutrino = float(channel.sign), products[n - 1]
    time = (f1 * v1[0] + f2 * v2[0]) * sign
    x, y, z = f1 * v1[1] + f2 * v2[1], f1 * v1[2] + f2 * v2[2], f1 * v1[3] + f2 * v2[3]
    up, down = -sign * complex(neutrino.px, neutrino.py), neutrino.e + sign * neutrino.pz  # χ†
    norm = 1.0 / math.sqrt(2.0 * down + 1e-300)
    set_term(terms[0], 0, 0, 0, (up * (time + z) + down * (x + 1j * y)) * norm)
    set_term(terms[1], 1, 0, 0, (up * (x - 1j * y) + down * (time - z)) * norm)
    return mass * scale * (squared(terms[0].value) + squared(terms[1].value))


@routine
def draw_pions(
    rng: Record, models: ModelTables, channel: Record, mass: float, products: Records, terms: Records,
    work: Record,
) -> int:  # fmt: skip
    """Returns the count of terms, or −1 on failure."""
    model, n = models.tau_currents[channel.start], channel.n_daughters
    one, two, odd = products[channel.roles[0]], products[channel.roles[1]], products[channel.roles[2]]
    neutrino, lightest = products[n - 1], one.mass + odd.mass + two.mass * (n == 4)
    for _ in range(100_000):
        share, pair_share, cosine, node = draw_point(rng, models, model.grid)
        q = lightest + share * (mass - neutrino.mass - lightest)
        if n == 4:
            pair = one.mass + odd.mass + pair_share * (q - lightest)
            place_three(rng, q, pair, cosine, odd, one, two)
            space = (
                (q - lightest)
                * breakup_momentum(q, pair, two.mass)
                * breakup_momentum(pair, one.mass, odd.mass)
            )
        else:
            back_to_back(one, odd, q, direction(rng))
            space = breakup_momentum(q, one.mass, odd.mass)
        p = breakup_momentum(mass, q, neutrino.mass)
        hadrons = on_shell(scaled(direction(rng), p), q)
        for i in range(n - 1):
            set_momentum(products[i], boost_from(momentum_of(products[i]), hadrons, q))
        set_momentum(neutrino, subtract((mass, 0.0, 0.0, 0.0), hadrons))
        weight = (
            p
            * space
            * _rate(model, channel, mass, products, terms)
            / models.numbers[model.first_ceiling + node]
        )
        work.violations += weight > 1.0
        if uniform(rng) < weight:
            return 2
    return -1
