"""Form factors of P → X ℓ ν, with the arguments that EvtGen and Belle II's version of it give each model.

They are evaluated only when a table is compiled. Every model returns √q² (H₊, H₀, H₋, H_t) for the decay to
ℓ⁻, in any normalisation.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from y4s.core.records import Floats
from y4s.gen.decay_table import Species
from y4s.gen.decays.lineshape import momentum

Arguments = Sequence[float]
Factor = Floats | float


@dataclass(frozen=True)
class Transition:
    """A parent turning into a meson of mass m, on a grid of q²."""

    parent: Species
    meson: Species
    m: float
    q2: Floats

    @property
    def r(self) -> float:
        return self.m / self.parent.mass

    @property
    def w(self) -> Floats:
        """The product of the two four-velocities."""
        return np.maximum((self.parent.mass**2 + self.m**2 - self.q2) / (2 * self.parent.mass * self.m), 1.0)

    @property
    def z(self) -> Floats:
        return (np.sqrt(self.w + 1) - np.sqrt(2)) / (np.sqrt(self.w + 1) + np.sqrt(2))

    @property
    def p(self) -> Floats:
        return momentum(self.parent.mass, self.m, np.sqrt(self.q2))

    def scalar(self, f_plus: Factor, f_zero: Factor) -> Floats:
        mass, none = self.parent.mass, np.zeros_like(self.q2)
        return np.array([none, 2 * mass * self.p * f_plus, none, (mass**2 - self.m**2) * f_zero + none])

    def vector(self, a1: Factor, a2: Factor, v: Factor, a0: Factor) -> Floats:
        mass, total, root, p = self.parent.mass, self.parent.mass + self.m, np.sqrt(self.q2), self.p
        odd = 2 * mass * p * v / total
        zero = ((mass**2 - self.m**2 - self.q2) * total * a1 - 4 * (mass * p) ** 2 * a2 / total) / (
            2 * self.m
        )
        return np.array([root * (total * a1 - odd), zero, root * (total * a1 + odd), 2 * mass * p * a0])

    def velocity_basis(self, f1: Factor, f2: Factor, f3: Factor, odd: Factor) -> Floats:
        """From the current f₁ ε* + (f₂ v + f₃ v′) ε*·v, and `odd` times ε × v × v′; for spin 2, ε is ε·v."""
        w, r, root = self.w, self.r, np.sqrt(self.q2) / self.parent.mass
        speed = np.sqrt(w**2 - 1)
        zero = (w - r) * f1 + speed**2 * (f3 + r * f2)
        timelike = speed * (f1 + (1 - r * w) * f2 + (w - r) * f3)
        amplitudes = np.array([root * (f1 - speed * odd), zero, root * (f1 + speed * odd), timelike])
        if self.meson.two_spin == 4:
            amplitudes *= speed * np.sqrt([[1 / 2], [2 / 3], [1 / 2], [2 / 3]])
        return amplitudes

    def ratios(self, h_a1: Factor, r1: Factor, r2: Factor, r0: Factor) -> Floats:
        """From h_A1 and the ratios of heavy-quark theory."""
        return self.vector(
            (self.w + 1) * 2 * self.r / (1 + self.r) ** 2 * h_a1, r2 * h_a1, r1 * h_a1, r0 * h_a1
        )


def _series(x: Floats, coefficients: Sequence[float]) -> Floats:
    return np.asarray(np.polyval(list(coefficients)[::-1], x), float)


def _padded(arguments: Arguments, count: int, missing: float | None) -> tuple[Any, ...]:
    return (*arguments, *[missing] * count)[:count]


def hqet(t: Transition, arguments: Arguments) -> Floats:
    """ρ² [c] for a scalar; ρ² R₁ R₂ [c] for a vector, where EvtGen does not use c."""
    if t.meson.two_spin == 0:
        rho2, *curvature = arguments
        return t.scalar(_series(t.w - 1, [1, -rho2, *curvature]), 0.0)
    rho2, r1, r2, *_ = arguments
    return t.ratios(1 - rho2 * (t.w - 1), r1, r2, 0.0)


def hqet2(t: Transition, arguments: Arguments) -> Floats:
    """Caprini, Lellouch and Neubert's form: ρ² V₁(1) [Δ], or ρ² h_A1(1) R₁(1) R₂(1) [R₀(1)].

    Without the last argument the timelike amplitude is zero, as in EvtGen.
    """
    past = t.w - 1
    if t.meson.two_spin == 0:
        rho2, _, delta = _padded(arguments, 3, None)
        v1 = _series(t.z, [1, -8 * rho2, 51 * rho2 - 10, 84 - 252 * rho2])
        s1 = v1 * (1 + delta * _series(past, [-0.019, 0.041, -0.015])) if delta is not None else 0.0
        return t.scalar(v1, s1 * (t.w + 1) * 2 * t.r / (1 + t.r) ** 2)
    rho2, _, r1, r2, r0 = _padded(arguments, 5, None)
    h_a1 = _series(t.z, [1, -8 * rho2, 53 * rho2 - 15, 91 - 231 * rho2])
    timelike = _series(past, [r0, -0.11, 0.01]) if r0 is not None else 0.0
    return t.ratios(h_a1, _series(past, [r1, -0.12, 0.05]), _series(past, [r2, 0.11, -0.06]), timelike)


def hqet3(t: Transition, arguments: Arguments) -> Floats:
    """HQET2 in another order: V₁(1) ρ² Δ, or h_A1(1) ρ² R₀(1) R₁(1) R₂(1)."""
    norm, rho2, timelike, *ratios = arguments
    return hqet2(t, [rho2, norm, *ratios, timelike])


def bgl(t: Transition, arguments: Arguments) -> Floats:
    """Boyd, Grinstein and Lebed's series: a₊₀…a₊₃ a₀₀…a₀₃, or a₀ a₁ b₀ b₁ c₁ c₂ with H_t = 0."""
    z, r, mass = t.z, t.r, t.parent.mass
    base = (1 + r) * (1 - z) + 2 * np.sqrt(r) * (1 + z)
    if t.meson.two_spin == 0:
        a_plus, a_zero = np.reshape(arguments, (2, 4)).tolist()
        return t.scalar(
            _series(z, a_plus) * base**5 / (1.1213 * (1 + z) ** 2 * (1 - z) ** 0.5),
            _series(z, a_zero) * base**4 / (0.5299 * (1 + z) * (1 - z) ** 1.5),
        )

    def blaschke(poles: list[float]) -> Floats:
        above = np.sqrt(np.abs((mass + t.m) ** 2 - np.square(poles)))[:, None]
        z_pole = (above - 2 * np.sqrt(mass * t.m)) / (above + 2 * np.sqrt(mass * t.m))
        return np.prod((z - z_pole) / (1 - z * z_pole), axis=0)

    # The B_c poles and the susceptibilities χ are those of Belle II's model. The outer functions' common
    # factor is left out.
    vector = blaschke([6.337, 6.899, 7.012, 7.280]) / np.sqrt(5.28e-4) * r * (1 + z) / base**4
    axial = blaschke([6.730, 6.736, 7.135, 7.142]) / np.sqrt(3.07e-4) * r * (1 + z) / base**4
    a0, a1, b0, b1, c1, c2 = arguments
    c0 = b0 * (1 - r) / (np.sqrt(2) * (1 + np.sqrt(r)) ** 2)
    g = _series(z, [a0, a1]) / (16 * vector * r * (1 + z) / np.sqrt(1 - z))
    f = _series(z, [b0, b1]) * mass**2 / (4 * axial * (1 - z) ** 1.5)
    f1 = _series(z, [c0, c1, c2]) * mass**3 * base / (np.sqrt(8) * axial * (1 - z) ** 2.5)
    root, odd = np.sqrt(t.q2), mass * t.p * g
    return np.array([root * (f - odd), f1, root * (f + odd), np.zeros_like(z)])


def bcl(t: Transition, arguments: Arguments) -> Floats:
    """The z series for b → u: b₊₀…b₊₃ b₀₀…b₀₃, or A₀'s last two, then three each for A₁, A₁₂ and V."""
    mass, m = t.parent.mass, t.meson.mass  # the series is defined at the pole mass
    total = mass + m
    centre = np.sqrt(2 * total * np.sqrt(mass * m))  # √(t₊ − t₀)
    z = (np.sqrt(total**2 - t.q2) - centre) / (np.sqrt(total**2 - t.q2) + centre)
    pseudoscalar, vector, axial = (1 / (1 - t.q2 / pole**2) for pole in (5.279, 5.325, 5.724))
    if t.meson.two_spin == 0:
        b_plus, b_zero = np.reshape(arguments, (2, 4)).tolist()
        last = -sum((-1) ** n * n / 4 * b for n, b in enumerate(b_plus))  # for f₊'s behaviour at threshold
        return t.scalar(vector * _series(z, [*b_plus, last]), _series(z, b_zero))
    past = z - (total - centre) / (total + centre)
    a0, a1, a12, v = np.reshape([0.0, *arguments], (4, 3)).tolist()  # each one's series
    a0[0] = 8 * mass * m / (mass**2 - m**2) * a12[0]  # which ties them at q² = 0
    plus, _, minus, timelike = t.vector(
        axial * _series(past, a1), 0.0, vector * _series(past, v), pseudoscalar * _series(past, a0)
    )
    return np.array([plus, 8 * mass * m * axial * _series(past, a12), minus, timelike])  # A₁₂ is H₀ itself


def pole(t: Transition, arguments: Arguments) -> Floats:
    """f(0) / (1 + ax + bx²)^n with x = q²/M², four arguments each: for f₊ f₀, or for A₁ A₂ V A₀."""
    x = t.q2 / t.parent.mass**2
    factors = [f0 / _series(x, [1, a, b]) ** n for f0, a, b, n in np.reshape(arguments, (-1, 4)).tolist()]
    return t.scalar(*factors) if t.meson.two_spin == 0 else t.vector(*factors)


def modified_pole(t: Transition, arguments: Arguments) -> Floats:
    """Bećirević and Kaidalov's form: f(0) α β m*."""
    _, alpha, beta, pole_mass = arguments
    x = t.q2 / pole_mass**2
    return t.scalar(1 / ((1 - x) * (1 - alpha * x)), 1 / (1 - x / beta))


# Leibovich, Ligeti, Stewart and Wise's P-wave charm mesons, to first order in 1/m, with Belle II's constants:
# 1/2m_c, 1/2m_b, and the light cloud's energy in the ground state and the j = 3/2 and 1/2 doublets, GeV.
_E_C, _E_B, _GROUND, _NARROW, _BROAD = 1 / 2.8, 1 / 8.4, 0.40, 0.80, 0.76


def _broad_doublet(t: Transition, zeta1: float) -> Floats:
    w = t.w
    charm = _E_C * (w * _BROAD - _GROUND) / (w + 1)
    bottom = _E_B * ((_BROAD * (2 * w + 1) - _GROUND * (w + 2)) / (w + 1) - 2 * (w - 1) * zeta1)
    if t.meson.two_spin == 0:
        plus = 2 * _E_C * (w - 1) * zeta1 - 3 * charm - bottom  # g₊, with g₋ = 1
        r = t.r
        return t.scalar((1 + r) * plus - (1 - r), 2 * r * (plus * (w + 1) / (1 + r) - (w - 1) / (1 - r)))
    odd, f2 = 1 + charm - bottom, 2 * _E_C * zeta1
    return t.velocity_basis(w - 1 + (w + 1) * (charm - bottom), f2, bottom - charm - 1 - f2, odd)


def _narrow_doublet(t: Transition, tau1: float, tau2: float) -> Floats:
    w = t.w
    bottom = _E_B * (_NARROW + _GROUND - (2 * w + 1) * tau1 - tau2)
    split = _E_C * (tau1 - tau2)
    if t.meson.two_spin == 4:
        f1 = 1 + w + (w - 1) * (bottom + split)
        return t.velocity_basis(f1, 2 * _E_C * tau1, _E_C * (tau1 + tau2) - 1 - bottom, 1 + bottom + split)
    charm = 4 * _E_C * (w * _NARROW - _GROUND)
    odd = w + 1 + (w - 1) * (bottom - 3 * split) + charm
    f1 = (w**2 - 1) * (1 + bottom - 3 * split) + (w + 1) * charm
    f2 = 3 + 3 * bottom + _E_C * ((4 * w - 1) * tau1 + 5 * tau2)
    f3 = 2 - w - (2 + w) * (bottom + _E_C * tau1) - charm - _E_C * (2 + 3 * w) * tau2
    return t.velocity_basis(f1, f2, f3, odd)


def llsw_arguments(meson: Species, arguments: Arguments) -> tuple[float, ...]:
    """As in Belle II's model, the meson decides the doublet, and so their number. Missing ones are 0."""
    is_broad = meson.two_spin == 0 or abs(meson.pdg) in (20413, 20423, 10433)
    return _padded(arguments, 3 if is_broad else 4, 0.0)


def llsw(t: Transition, arguments: Arguments) -> Floats:
    """ζ(1) ζ′ ζ₁ for the broad doublet, τ(1) τ′ τ₁ τ₂ for the narrow one."""
    _, slope, *corrections = arguments
    doublet = _broad_doublet(t, *corrections) if len(corrections) == 1 else _narrow_doublet(t, *corrections)
    return (1 + slope * (t.w - 1)) * doublet


FormFactors = Callable[[Transition, Arguments], Floats]
