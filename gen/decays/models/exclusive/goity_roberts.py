"""Goity and Roberts's B → D⁽*⁾ π ℓ ν: heavy-quark symmetry with a soft pion.

As in EvtGen, the pion comes from the B* and from three excited B states, but from no charm resonance. The
hadrons' mass, q² and the pion's angle are drawn from a grid, and then the leptons from the current there.
"""

import functools
import math
from typing import Any

import numpy as np

from y4s.core.jit import routine
from y4s.core.maths.fourvector import Vector4, minkowski, set_momentum
from y4s.core.records import Floats, Record, Records
from y4s.gen.decays.grids import crowded, draw_point
from y4s.gen.decays.layout import ModelTables
from y4s.gen.decays.models.exclusive.leptons import LEFT, mean_rate, sizes

# GeV. For the B*, and the scalar, D-wave and radial states: the mass above the B's, less i Γ/2.
_POLES = 0.046 + 0j, 0.392 - 0.52j, 0.709 - 0.2025j, 0.563 - 0.0955j
_COUPLINGS = 0.5, -1.43, -0.14, 0.69  # of these to B π
_DSTAR_GAP, _CLOUD = 0.1421, 0.75  # the D* mass above the D's; the light cloud's energy
_BETA_S, _BETA_P, _BETA_D = 0.285, 0.280, 0.260  # the sizes of the wave functions
_S, _SP, _SD = 2 * _BETA_S**2, _BETA_S**2 + _BETA_P**2, _BETA_S**2 + _BETA_D**2
_SCALAR = _COUPLINGS[1] * _CLOUD / _BETA_S * (2 * _BETA_S * _BETA_P / _SP) ** 2.5 / math.sqrt(2)
_D_WAVE = _COUPLINGS[2] * (_CLOUD / _BETA_S) ** 2 * (2 * _BETA_S * _BETA_D / _SD) ** 3.5 / math.sqrt(72)
_RADIAL = -_COUPLINGS[3] * math.sqrt(2 / 3)


@routine
def _momenta(mass: float, masses: Vector4, hadrons: Any, leptons: Any, cosine: Any) -> tuple[Any, ...]:
    """The D's energy and momentum, along +z; the pion's E, p_x and p_z; and the density of phase space.

    `hadrons` and `leptons` are the shares of the ranges of m(Dπ) and q².
    """
    meson, pion, low = masses[0], masses[1], masses[2] + masses[3]
    pair = meson + pion + hadrons * (mass - low - meson - pion)
    span = (mass - pair) ** 2 - low**2
    q2 = low**2 + leptons * span
    total = (mass**2 + pair**2 - q2) / (2.0 * mass)
    inside = (pair**2 + meson**2 - pion**2) / (2.0 * pair)  # the D's energy in the pair's frame
    p, k = np.sqrt(np.abs(total**2 - pair**2)), np.sqrt(np.abs(inside**2 - meson**2))
    energy = (total * inside + p * k * cosine) / pair
    along, across = (p * inside + total * k * cosine) / pair, k * np.sqrt(1.0 - cosine**2)
    size = np.sqrt(along**2 + across**2) + 1e-300
    return energy, size, total - energy, p * across / size, p * along / size - size, p * k * span


@routine
def _current(state: int, states: int, sign: float, meson: float, motion: tuple[Any, ...]) -> tuple[Any, ...]:
    """For one spin state of the D or D*. `sign` is +1 with an ℓ⁻."""
    w, u, e, x, z = motion[0] / meson, motion[1] / meson, motion[2], motion[3], motion[4]  # v′ = (w, 0, 0, u)
    seen, fall = e * w - z * u, 0.5 * (_CLOUD * u) ** 2  # the pion's energy in the D's frame
    ground = np.exp(-fall / _S)
    n = _COUPLINGS[0] * ground
    a = n / (e + _POLES[0]) + _RADIAL * fall / _S * ground / (e + _POLES[3])
    s = _SCALAR * np.exp(-fall / _SP) * e / (e + _POLES[1])
    d = _D_WAVE * np.exp(-fall / _SD) / (e + _POLES[2])
    h, skew, odd = a + d * (w - 1.0), seen - w * e, 1j * sign
    if states == 1:
        with_v, with_velocity = a * (e + seen) + s + d * (w * seen - e + 2.0 * skew), -s - 3.0 * d * skew
        with_pion = -(1.0 + w) * h
        time = with_pion * e + with_v + with_velocity * w
        return time, with_pion * x, -odd * h * u * x, with_pion * z + with_velocity * u

    # ε* of this state is (t, c, i·b, l), all four real.
    is_long = state == 1
    t, c, b, long = u * is_long, (state - 1) * math.sqrt(0.5), math.sqrt(0.5) * (not is_long), w * is_long
    h1 = 0.5 * (d * (e * (1.0 + 2.0 * w) - seen) - e * a - s)
    h2, h3 = -0.5 * (a + d * (1.0 + w)), 0.5 * ((1.0 + w) * (n / seen + d) - a)
    both = 0.5 * (n / (seen + _DSTAR_GAP) - h) * (e * t - x * c - z * long)  # with v + v′
    with_velocity = both + 0.5 * t * (n + e * a + s + d * (3.0 * seen - e - 2.0 * w * e))
    with_velocity += sign * (0.5 * n / seen + d) * u * x * b
    with_pion = 0.5 * t * (h - n / seen)
    k = 0.5 * (a * skew + n * (e / seen - w) - s * (w - 1.0)) - d * (w - 1.0) * skew
    # The antisymmetric tensor, as an electric field (E_x, 0, E_z) and a magnetic one along y.
    field_x, field_z, field_y = (h2 + h3 * w) * x, h1 * u + h2 * z + h3 * (w * z - u * e), h3 * u * x
    return (
        both + with_velocity * w + with_pion * e + k * t - sign * field_y * b,
        with_pion * x + k * c + sign * field_z * b,
        1j * k * b + odd * (field_y * t + field_z * c - field_x * long),
        with_velocity * u + with_pion * z + k * long - sign * field_x * b,
    )


@functools.lru_cache(maxsize=16)
def density(states: int, mass: float, masses: Vector4) -> tuple[Floats, ...]:
    """The rate on a grid, and then its axes. The masses are those of D, π, ℓ and ν."""
    axes = np.linspace(1e-3, 0.9995, 40) ** 2, crowded(34)[1:], np.linspace(-1.0, 1.0, 25)
    motion = _momenta(mass, masses, *np.ix_(*axes))
    q = mass - motion[0] - motion[2], -motion[3], 0.0, -motion[1] - motion[4]
    q2, rate = minkowski(q, q), np.zeros_like(motion[0])
    for state in range(states):
        rate += mean_rate(*sizes(_current(state, states, 1.0, masses[0], motion), q, q2), q2, *masses[2:])
    return rate * motion[5] * (1 - masses[2] ** 2 / q2), *axes


@routine
def draw_mesons(
    rng: Record, models: ModelTables, channel: Record, states: int, mass: float, products: Records,
    work: Record,
) -> Vector4:  # fmt: skip
    """Send the D along +z, and fill `work.currents`. Returns the leptons' four-momentum."""
    hadrons, leptons, cosine, _ = draw_point(rng, models, channel.start)
    masses = products[0].mass, products[1].mass, products[2].mass, products[3].mass
    motion = _momenta(mass, masses, hadrons, leptons, cosine)
    set_momentum(products[0], (motion[0], 0.0, 0.0, motion[1]))
    set_momentum(products[1], (motion[2], motion[3], 0.0, motion[4]))
    for state in range(states):
        j = work.currents[state, LEFT]
        j[0], j[1], j[2], j[3] = _current(state, states, float(channel.sign), masses[0], motion)
    return mass - motion[0] - motion[2], -motion[3], 0.0, -motion[1] - motion[4]
