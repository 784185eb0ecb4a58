"""Cubic splines, and a smeared one-sided decay with its integral over a spline acceptance, in closed form.

Let M_j(x) = ∫ₓ^∞ (t − x)^j / j! F(t) dt, with F = exp(−rate t) ⊗ G, and H_j the same for the Gaussian G.
As F′ = G − rate F, they obey rate M_j = M_(j−1) + H_j, from M_(−1) = F. A piecewise cubic ε is a sum of such
truncated powers, so ∫ ε F = Σ_knots Σ_j (the jump of ε's jth derivative) M_j(knot).
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from y4s.core.jit import inlined, kernel
from y4s.core.records import Floats
from y4s.fitting.engine.dual import Dual, Number, chain, value_of
from y4s.fitting.resolution.special import SQRT_2PI, SQRT_HALF, Scalar, flattened, reciprocal, smeared

_FAR = 7.0  # standard deviations; the Gaussian's tail beyond is 1e-12, and is left out


@functools.lru_cache(maxsize=64)
def _basis(knots: tuple[float, ...]) -> tuple[Any, Floats, Floats]:
    """The n + 2 cubic B-splines, their areas, and their jumps by (knot, derivative, spline)."""
    from scipy.interpolate import BSpline

    splines = BSpline(np.pad(knots, 3, "edge"), np.eye(len(knots) + 2), 3)
    x = np.array(knots)
    jumps = np.zeros((len(x), 4, len(x) + 2))
    for order in range(3):  # continuous, except where the range starts and ends
        jumps[0, order], jumps[-1, order] = splines(x[0], order), -splines(x[-1], order)
    jumps[:, 3] = np.diff(splines(0.5 * (x[1:] + x[:-1]), 3), axis=0, prepend=0.0, append=0.0)
    return splines, np.asarray(splines.integrate(x[0], x[-1])), jumps


class Spline(NamedTuple):
    """A sum of cubic B-splines between the first and last knot: n knots take n + 2 coefficients."""

    knots: tuple[float, ...]
    coefficients: Sequence[Number]

    def _combine(self, by_spline: Floats) -> Number:
        value = by_spline @ np.array([value_of(c) for c in self.coefficients])
        return chain(value, *zip(self.coefficients, np.moveaxis(by_spline, -1, 0), strict=True))

    def at(self, x: Floats) -> Number:
        return self._combine(_basis(self.knots)[0](x))

    def density(self, x: Floats) -> Number:
        return self.at(x) / self._combine(_basis(self.knots)[1])


@inlined
def _is_far(rate: Scalar, x: float, sigma: float) -> bool:
    return bool(x > sigma * (_FAR + rate.real * sigma))


@kernel
def _fill_values(rate: Scalar, t: Floats, sigma: Floats, out: NDArray[Any]) -> None:
    """F and its derivatives by the rate, σ and the resolution's bias."""
    for i in range(len(t)):
        bell = 0.0 if _is_far(rate, t[i], sigma[i]) else math.exp(-0.5 * (t[i] / sigma[i]) ** 2)
        out[0, i], out[1, i], out[2, i] = smeared(rate, t[i], sigma[i], bell)
        out[3, i] = rate * out[0, i] - bell / (SQRT_2PI * sigma[i])


@kernel
def _fill_areas(
    rate: Scalar, knots: Floats, jumps: Floats, rest: NDArray[Any], sigmas: Floats, out: NDArray[Any]
) -> None:
    """Add ∫ ε F and the same derivatives. Far from t = 0, the knots from k on give F(knot k) rest[0, k]."""
    inverse = reciprocal(rate)
    for i in range(len(sigmas)):
        sigma = sigmas[i]
        area = by_rate = by_sigma = by_bias = 0.0 * rate
        for k in range(len(knots)):
            x = knots[k]
            far = _is_far(rate, x, sigma)
            bell = 0.0 if far else math.exp(-0.5 * (x / sigma) ** 2)
            moment, slope, widening = smeared(rate, x, sigma, bell)
            if far:
                area += moment * rest[0, k]
                by_rate += slope * rest[0, k] + moment * rest[1, k]
                by_sigma += widening * rest[0, k]
                by_bias += rate * moment * rest[0, k]
                break
            h_before, h = bell / (SQRT_2PI * sigma), 0.5 * math.erfc(x / sigma * SQRT_HALF)
            before = rate * moment - h_before
            for j in range(4):
                by_sigma += jumps[k, j] * sigma * before  # ∂M_j/∂σ = σ M_(j−2)
                by_bias += jumps[k, j] * moment
                before, moment = moment, (moment + h) * inverse
                slope = (slope - moment) * inverse
                area += jumps[k, j] * moment
                by_rate += jumps[k, j] * slope
                h_before, h = h, (sigma * sigma * h_before - x * h) / (j + 1)
        out[0, i], out[1, i], out[2, i], out[3, i] = area, by_rate, by_sigma, by_bias


def _areas(rate: Scalar, knots: Floats, jumps: Floats, sigma: Floats) -> NDArray[Any]:
    powers = np.arange(1, 5)
    ahead = np.maximum(knots - knots[:, None], 0.0)
    decayed = np.triu(np.exp(-rate * ahead))
    own, own_slope = jumps @ rate**-powers, jumps @ (-powers * rate ** -(powers + 1))
    rest = np.array([decayed @ own, decayed @ own_slope - (ahead * decayed) @ own])
    out = np.empty((4, len(sigma)), rest.dtype)
    _fill_areas(rate, knots, np.ascontiguousarray(jumps), rest, sigma, out)
    return out


def accepted_decay(
    t: Floats, rate: Number, sigma: Number, bias: Number, acceptance: Spline
) -> tuple[Number, Number]:
    """F = exp(−rate t) ⊗ G(bias, σ) at each event's t and σ, and ∫ ε F dt over the acceptance's range.

    A complex rate, Γ − iΔm, gives cosine + i sine.
    """
    _, (times, sigmas) = flattened(t - value_of(bias), sigma)
    number, knots = np.asarray(value_of(rate)).item(), np.array(acceptance.knots) - value_of(bias)
    values = np.empty((4, len(times)), type(number))
    _fill_values(number, times, sigmas, values)
    jumps, coefficients = _basis(acceptance.knots)[2], acceptance.coefficients
    areas = _areas(number, knots, jumps @ np.array([value_of(c) for c in coefficients]), sigmas)
    floating = [
        (coefficient, _areas(number, knots, jumps[..., k], sigmas)[0])
        for k, coefficient in enumerate(coefficients)
        if isinstance(coefficient, Dual)
    ]
    value = chain(values[0], *zip((rate, sigma, bias), values[1:], strict=True))
    return value, chain(areas[0], *zip((rate, sigma, bias), areas[1:], strict=True), *floating)
