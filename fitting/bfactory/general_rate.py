"""The decay rate of a coherent B pair, of which every fit of Δt is a case.

With q = +1 where the tag B is truly a B0, and −1 for a B̄0, the rate is exp(−|Δt|/τ)/2τ times

    cosh · cosh(ΔΓΔt/2) + sinh · sinh(ΔΓΔt/2) + q (cos · cos ΔmΔt + sin · sin ΔmΔt).

A kind of fit gives the four coefficients of each event. CPT violation and |q/p| ≠ 1 then mix them, so that
all four functions stand both in the part that is even in q and in the part that is odd.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from y4s.core.records import Floats
from y4s.fitting.engine.dual import Number, Values, sqrt
from y4s.fitting.engine.events import Group
from y4s.fitting.engine.likelihood import once
from y4s.fitting.engine.parameters import Parameter
from y4s.fitting.resolution.components import Components

# ΔΓ = Γ_light − Γ_heavy. At ΔΓ = 0 a flavour-specific decay has no slope, so a fit starts beside it.
MIXING = {
    "dgamma_over_gamma": Parameter(0.0, (-1.9, 1.9), measured=True, start=0.05, usual=0.0),
    **dict.fromkeys(["re_z", "im_z"], Parameter(0.0, (-0.95, 0.95), measured=True, start=0.0, usual=0.0)),
    "q_over_p": Parameter(1.0, (0.1, 10.0), measured=True, start=1.0, usual=1.0),
}


class Coefficients(NamedTuple):
    """Each is a number, or an array over the events. For a CP eigenstate, cos = A and sin = S."""

    cosh: Number = 1.0
    sinh: Number = 0.0
    cos: Number = 0.0
    sin: Number = 0.0

    @classmethod
    def of_amplitudes(cls, from_b0: Number, from_anti_b0: Number) -> Self:
        """From a final state's complex amplitudes A and (q/p) Ā."""
        direct, mixed = ((each * each.conjugate()).real for each in (from_b0, from_anti_b0))
        both = from_b0.conjugate() * from_anti_b0
        return cls(direct + mixed, -2.0 * both.real, mixed - direct, 2.0 * both.imag)


def _is(number: Number, constant: float) -> bool:
    """Whether it is this constant in every event, whatever the floating parameters are."""
    return isinstance(number, float | int) and number == constant


def is_usual(p: Values, names: Iterable[str] = MIXING) -> bool:
    """Whether these parameters of the mixing are fixed at ΔΓ = 0, z = 0 and |q/p| = 1."""
    return all(name not in p or _is(p[name], MIXING[name].value) for name in names)


def _sum_of_products(*pairs: tuple[Number, Number]) -> Number:
    """Factors of 0 and 1 cost nothing, so that a simple rate is as fast as a formula of its own."""
    products = [
        b if _is(a, 1) else a if _is(b, 1) else a * b for a, b in pairs if not (_is(a, 0) or _is(b, 0))
    ]
    return sum(products[1:], products[0]) if products else 0.0


def _beside_tag(p: Values, given: Coefficients, q: float) -> Coefficients:
    """The rate is |g₊ u + g₋ v|². u is the amplitude of the flavour that the signal B has at Δt = 0, and
    v = √(1 − z²) × the other flavour's + q z u. The light state is p √(1 − z) B0 + q √(1 + z) B̄0.
    """
    z = q * (p["re_z"] + 1j * p["im_z"])
    root = sqrt(1.0 - z * z)
    own, other = 0.5 * (given.cosh + q * given.cos), 0.5 * (given.cosh - q * given.cos)
    both = root * (-0.5 * given.sinh - 0.5j * q * given.sin)
    u_v = both + z * own
    v_v = abs(root) ** 2 * other + (z * z.conjugate()).real * own + 2.0 * (z.conjugate() * both).real
    scale = p["q_over_p"] ** -q
    return Coefficients(*(scale * c for c in (own + v_v, -2.0 * u_v.real, own - v_v, -2.0 * u_v.imag)))


def even_and_odd(p: Values, given: Coefficients) -> tuple[Coefficients, Coefficients]:
    """The coefficients of the four functions are even + q · odd."""
    if is_usual(p, ("re_z", "im_z", "q_over_p")):
        return Coefficients(given.cosh, given.sinh), Coefficients(0.0, 0.0, given.cos, given.sin)
    pairs = list(zip(_beside_tag(p, given, 1.0), _beside_tag(p, given, -1.0), strict=True))
    return Coefficients(*(0.5 * (a + b) for a, b in pairs)), Coefficients(*(0.5 * (a - b) for a, b in pairs))


def over_all_times(p: Values, part: Coefficients) -> Number:
    """The integral of the even or the odd part of neutral Bs' rate."""
    x, y = p["delta_m"] * p["tau_b0"], 0.5 * p.get("dgamma_over_gamma", 0.0)
    return _sum_of_products((part.cosh, 1.0 / (1.0 - y * y)), (part.cos, 1.0 / (1.0 + x * x)))


def at_true_time(p: Values, part: Coefficients, dt: Floats) -> Floats:
    """The even or the odd part of neutral Bs' rate, over its slowest exponential. It stays finite."""
    growth, phase = p["dgamma_over_gamma"] * dt / (2.0 * p["tau_b0"]), p.get("delta_m", 0.0) * dt
    damping = np.exp(-abs(growth))
    hyperbolic = part.cosh * (1.0 + damping**2) + part.sinh * np.sign(growth) * (1.0 - damping**2)
    return 0.5 * hyperbolic + damping * (part.cos * np.cos(phase) + part.sin * np.sin(phase))


class SmearedRate:
    """The four functions, convolved with the resolution of a group of events.

    Only those with a coefficient are computed. `store` keeps those that no floating parameter changes.
    """

    def __init__(
        self, p: Values, group: Group, resolution: Components, store: dict[str, Any], oscillates: bool
    ) -> None:
        self._p, self._group, self._resolution, self._store = p, group, resolution, store
        self._tau, self._delta_m = p[f"tau_{group.species}"], p["delta_m"] if oscillates else None
        self._has_width_difference = not (group.charged or is_usual(p, ["dgamma_over_gamma"]))
        self._exp, self._cos, self._sin, self._scale = once(store, "terms", self._usual_terms, p)

    def _usual_terms(self) -> tuple[Number, ...]:
        """The even exponential, which integrates to 1 within the window, and the odd cosine and sine."""
        terms, inside = self._resolution.convolved(self._p, self._group, self._tau, self._delta_m)
        scale = 1.0 / inside
        return *(_sum_of_products((term, scale)) for term in terms), scale

    def _exponential(self, name: str, omega: Number, is_odd: bool) -> tuple[Number, Number]:
        """The term with exp(ω Δt_true), and its integral within the window."""

        def compute() -> tuple[Number, Number]:
            terms, inside = self._resolution.convolved(self._p, self._group, self._tau, None, omega, is_odd)
            return terms.exp * self._scale, inside * self._scale

        return once(self._store, f"terms, {name}, {'odd' if is_odd else 'even'}", compute, self._p)

    def _part(self, part: Coefficients, is_odd: bool) -> list[tuple[Number, Number, Number]]:
        """Rows of a coefficient, its convolved function and its integral; 0 for that of an odd wave."""
        rows = []
        if self._has_width_difference and not (_is(part.cosh, 0) and _is(part.sinh, 0)):
            omega = self._p["dgamma_over_gamma"] / (2.0 * self._tau)
            rows.append((0.5 * (part.cosh + part.sinh), *self._exponential("rising", omega, is_odd)))
            rows.append((0.5 * (part.cosh - part.sinh), *self._exponential("falling", -omega, is_odd)))
        elif not _is(part.cosh, 0):
            rows.append((part.cosh, *(self._exponential("flat", 0.0, True) if is_odd else (self._exp, 1.0))))
        if is_odd:
            rows += [(part.sin, self._sin, 0.0), (part.cos, self._cos, 0.0)]
        elif not (_is(part.cos, 0) and _is(part.sin, 0)):
            wave, area = self._exponential("waving", 1j * self._delta_m, False)  # type: ignore[operator]
            rows += [(part.sin, wave.imag, area.imag), (part.cos, wave.real, area.real)]
        return rows

    def densities(self, even: Coefficients, odd: Coefficients) -> tuple[Number, Number]:
        """Both parts at the events' Δt, over the integral of the even one within the window."""
        parts = self._part(even, False), self._part(odd, True)
        scale = 1.0 / _sum_of_products(*((factor, area) for factor, _, area in parts[0]))
        even, odd = (_sum_of_products(*(row[:2] for row in rows)) for rows in parts)
        return _sum_of_products((even, scale)), _sum_of_products((odd, scale))

    def integrals(self, even: Coefficients, odd: Coefficients) -> tuple[Number, Number]:
        """Those of both parts within the window, up to a common factor."""
        _, wave = self._exponential("waving", 1j * self._delta_m, True)  # type: ignore[operator]
        of_even, of_odd = (
            [(factor, area) for factor, _, area in self._part(*each)] for each in ((even, False), (odd, True))
        )
        of_odd += [(odd.sin, wave.imag), (odd.cos, wave.real)]
        return _sum_of_products(*of_even), _sum_of_products(*of_odd)
