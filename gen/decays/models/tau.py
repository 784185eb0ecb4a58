"""TAUHADNU: τ → 2π ν and 3π ν through the ρ, ρ′ and a₁, in Kühn and Santamaria's model.

Its arguments are β, then the mass and width of the ρ, the ρ′ and the a₁.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from y4s.core.fourvector import Vector4, add, minkowski, momentum_of, subtract
from y4s.core.jit import routine
from y4s.core.records import Record, Records
from y4s.gen.decays.layout import TAU_CURRENT
from y4s.gen.decays.lineshape import momentum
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


def current_row(arguments: Sequence[float], tau: float, masses: list[float]) -> Record:
    """The weight is at most (m² − Q²) max(m²/Q², 2) |J|², for the current J in the hadrons' rest frame."""
    if min(arguments[1:]) <= 0:
        raise ValueError("a resonance's mass or width is not positive")
    beta, *resonances = *arguments, 0.0, 0.0  # two pions have no a₁
    model = np.array([(0.0, beta, resonances[:6:2], resonances[1:6:2])], TAU_CURRENT)[0]
    q = np.linspace(sum(masses) + 1e-6, tau, 200 if len(masses) == 2 else 60)
    if len(masses) == 2:
        form_factor = _pion_form_factor(model, q**2, *masses)
        # Unequal masses add a small timelike part to the current.
        size = 2 * momentum(q, *masses) + abs(masses[0] ** 2 - masses[1] ** 2) / q
        current = np.abs(form_factor * size) ** 2
    else:
        m1, m2, m3 = masses
        q, cosine = q[:, None, None], np.linspace(-1, 1, 31)
        pair = m1 + m3 + (q - sum(masses)) * np.linspace(0, 1, 60)[:, None]
        inner, outer = momentum(pair, m1, m3), momentum(q, pair, m2)
        e3 = (np.hypot(outer, pair) * np.hypot(inner, m3) + outer * inner * cosine) / pair
        z3 = (outer * np.hypot(inner, m3) + np.hypot(outer, pair) * inner * cosine) / pair
        x3 = inner * np.sqrt(1 - cosine**2)
        s23 = m2**2 + m3**2 + 2 * (np.hypot(outer, m2) * e3 + outer * z3)
        f1, f2 = _pion_form_factor(model, pair**2, m1, m3), _pion_form_factor(model, s23, m2, m3)
        current = np.abs(f1 * (outer - 2 * z3) - f2 * (outer + z3)) ** 2 + np.abs((2 * f1 + f2) * x3) ** 2
        current *= _a1_squared(model, q**2, m1)
    model.largest = _MARGIN * ((tau**2 - q**2) * np.maximum(tau**2 / q**2, 2) * current).max()
    return model


@routine
def _transverse(p: Vector4, total: Vector4) -> Vector4:
    along = minkowski(p, total) / minkowski(total, total)
    return p[0] - along * total[0], p[1] - along * total[1], p[2] - along * total[2], p[3] - along * total[3]


@routine
def pions_weight(model: Record, channel: Record, mass: float, products: Records, terms: Records) -> float:
    """The weight over its maximum, and the two terms. The roles are the like pions, then the odd one."""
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
    return mass * scale * (squared(terms[0].value) + squared(terms[1].value)) / model.largest
