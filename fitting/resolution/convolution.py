"""The decay's exponential, cosine and sine terms convolved with R_k, R_np and a Gaussian, in closed form.

With a = E/m and c = p cos θ / βm of the B in the cms, Eqs. (19)–(21) say that a perfect detector measures
(a + c) t_sig − (a − c) t_tag. The rate's factor exp(−(t_sig + t_tag)/τ + ω (t_sig − t_tag)), with ω = 0, iΔm
or ±ΔΓ/2, splits into one exponential for each B. R_k makes it a two-sided exponential, Eq. (26) for ω = 0:

    N exp(−λp x) for x > 0,  N exp(λn x) for x < 0;
    λp = (1/τ − ω)/(a + c),  λn = (1/τ + ω)/(a − c),  N = 1 / 2τ(a + cτω).

Partial fractions then reduce the convolution with each tail of R_np to sums of `smeared` exponentials.
"""

import functools
import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from y4s.core.jit import inlined, kernel
from y4s.core.records import Floats
from y4s.fitting.engine.dual import Number, chain, value_of
from y4s.fitting.resolution import special
from y4s.fitting.resolution.special import SHORTEST_TAIL, Scalar, Smeared, reciprocal, smeared

Window: TypeAlias = float | tuple[float, float]  # the limit on |Δt|, or the two ends; in ps
Shape: TypeAlias = tuple[float, float, float, float]  # R_np's weight_p, weight_n, tau_p, tau_n

_VALUE, _BY_TAU, _BY_OMEGA, _BY_SIGMA, _BY_WEIGHT_P, _BY_WEIGHT_N, _BY_TAU_P, _BY_TAU_N = range(8)
_DEGENERATE = 1e-6  # time constants closer than this, relatively, cancel in the partial fractions
_FEW_NODES, _MANY_NODES = 6, 16  # for the average over cos θ, near the peak and in the tails
_NEGLIGIBLE_LEAK = 21.0  # exp(−21) = 8e-10 of a density may lie outside the window unaccounted for


class Smearing(NamedTuple):
    """One Gaussian with its R_np (Eq. 13), in ps. The tails are those of δz_tag, so Δt sees them mirrored."""

    sigma: Number
    weight_p: Number = 0.0  # (1 − f_δ) f_p
    weight_n: Number = 0.0  # (1 − f_δ) (1 − f_p)
    tau_p: Number = 0.0
    tau_n: Number = 0.0


class Flight(NamedTuple):
    """The module's a and c for each event. The defaults switch R_k off."""

    a: Number = 1.0
    c: Number = 0.0  # NaN if unknown: the terms are then averaged over sin²θ
    c_max: float = 0.0  # c at cos θ = 1
    spread: Number = 0.0  # the terms are the mean of those at c + spread and c − spread


NO_FLIGHT = Flight()


class Terms(NamedTuple):
    """exp(−|Δt|/τ)/2τ times 1, cos ΔmΔt and sin ΔmΔt, each convolved with the resolution."""

    exp: Number
    cos: Number
    sin: Number


class _Tailed(NamedTuple):
    value: Scalar
    by_away: Scalar
    by_along: Scalar
    by_sigma: Scalar
    by_tau: Scalar


def ends_of(window: Window) -> tuple[float, float]:
    low, high = np.ravel(window) if np.size(window) == 2 else np.array([-1, 1]) * window
    return float(low), float(high)


@functools.cache
def polar_nodes(count: int) -> Floats:
    """Rows of (cos θ, weight): Gauss quadrature for the B's sin²θ distribution (Golub and Welsch)."""
    k = np.arange(1, count)
    nodes, vectors = np.linalg.eigh(np.diag(np.sqrt(k * (k + 2) / ((2 * k + 1) * (2 * k + 3))), -1))
    return np.column_stack([nodes, vectors[0] ** 2])


@inlined
def _with_tail(
    away: Smeared, along: Smeared, tail: Smeared, rate_away: Scalar, rate_along: Scalar, tau: float
) -> _Tailed:
    """Both sides of the decay ⊗ one tail of R_np, and its derivatives by the two rates, σ and τ_np.

    The side `along` falls off in the tail's direction, and `away` in the other.
    """
    u, v = reciprocal(1.0 + rate_away * tau), reciprocal(1.0 - rate_along * tau)
    first, second = (away.value + tail.value) * u, (along.value - tail.value) * v
    return _Tailed(
        first + second,
        (away.by_rate - first * tau) * u,
        (along.by_rate + second * tau) * v,
        (away.by_sigma + tail.by_sigma) * u + (along.by_sigma - tail.by_sigma) * v,
        (v - u) * (tail.by_rate / (tau * tau)) - first * u * rate_away + second * v * rate_along,
    )


@inlined
def _add_term(
    out: NDArray[Any],
    i: int,
    weight: float,
    decay: tuple[float, Scalar, float, float],
    pieces: tuple[Smeared, Smeared, Smeared, Smeared],
    shape: Shape,
) -> None:
    """Add one term and its derivatives by τ, ω and the fields of Smearing to out[:, i]."""
    tau, omega, a, c = decay
    later, earlier, tail_p, tail_n = pieces
    weight_p, weight_n, tau_p, tau_n = shape
    prompt = 1.0 - weight_p - weight_n
    rate_p, rate_n = _rates(decay)
    bare = later.value + earlier.value
    p = _with_tail(later, earlier, tail_p, rate_p, rate_n, tau_p)
    n = _with_tail(earlier, later, tail_n, rate_n, rate_p, tau_n)

    inverse = reciprocal(a + c * tau * omega)
    norm = inverse * (0.5 * weight / tau)
    value = norm * (prompt * bare + weight_p * p.value + weight_n * n.value)
    by_later = (
        norm * (prompt * later.by_rate + weight_p * p.by_away + weight_n * n.by_along) * (1.0 / (a + c))
    )
    by_earlier = (
        norm * (prompt * earlier.by_rate + weight_p * p.by_along + weight_n * n.by_away) * (1.0 / (a - c))
    )
    out[_VALUE, i] += value
    by_rates = (by_later + by_earlier) * (1.0 / (tau * tau))
    out[_BY_TAU, i] -= value * (1.0 / tau + c * omega * inverse) + by_rates
    out[_BY_OMEGA, i] += by_earlier - by_later - value * inverse * (c * tau)
    bare_by_sigma = later.by_sigma + earlier.by_sigma
    out[_BY_SIGMA, i] += norm * (prompt * bare_by_sigma + weight_p * p.by_sigma + weight_n * n.by_sigma)
    out[_BY_WEIGHT_P, i] += norm * (p.value - bare)
    out[_BY_WEIGHT_N, i] += norm * (n.value - bare)
    out[_BY_TAU_P, i] += norm * p.by_tau * weight_p
    out[_BY_TAU_N, i] += norm * n.by_tau * weight_n


@inlined
def _rates(decay: tuple[float, Scalar, float, float]) -> tuple[Scalar, Scalar]:
    tau, omega, a, c = decay
    return (1.0 / tau - omega) * (1.0 / (a + c)), (1.0 / tau + omega) * (1.0 / (a - c))


@inlined
def _leaks(longest: float, sigma: float, window: float) -> bool:
    """Whether a density with these widths may reach past the window (a Chernoff bound)."""
    slope = min(1.0 / longest, window / (sigma * sigma))
    return slope * (window - 0.5 * slope * sigma * sigma) < _NEGLIGIBLE_LEAK


@kernel
def _fill_terms(
    inputs: tuple[Floats, ...],
    taus: Floats,
    omega: Scalar,
    delta_m: float,
    c_max: float,
    low: float,
    high: float,
    nodes: Floats,
    plain: NDArray[Any],
    wave: NDArray[np.complex128],
    inside: NDArray[Any],
) -> None:
    """Add the ω term to `plain`, its integral to `inside` and, if it has room, the iΔm term to `wave`."""
    xs, a_values, c_values, spreads, sigmas, weights_p, weights_n, taus_p, taus_n, waves_p, waves_n = inputs
    for i in range(len(xs)):
        x, tau, a, spread, sigma = xs[i], taus[i], a_values[i], spreads[i], sigmas[i]
        tau_p, tau_n = max(taus_p[i], SHORTEST_TAIL), max(taus_n[i], SHORTEST_TAIL)
        shape = weights_p[i], weights_n[i], tau_p, tau_n
        wave_shape = waves_p[i], waves_n[i], tau_p, tau_n
        bell = math.exp(-0.5 * (x / sigma) ** 2)
        tail_p, tail_n = smeared(1.0 / tau_p, -x, sigma, bell), smeared(1.0 / tau_n, x, sigma, bell)
        longest = max(tau * (a + c_max + spread) / (1.0 - abs(omega.real) * tau), tau_p, tau_n)
        leaks = _leaks(longest, sigma, max(min(-low, high), 0.0))
        if not leaks:
            inside[_VALUE, i] = whole = reciprocal(1.0 - (omega * tau) * (omega * tau))
            slope = 2.0 * omega * tau * whole * whole
            inside[_BY_TAU, i], inside[_BY_OMEGA, i] = slope * omega, slope * tau

        averaged = math.isnan(c_values[i])
        first, count = (0, _FEW_NODES) if abs(x) * c_max < 1.5 else (_FEW_NODES, _MANY_NODES)
        if not averaged:
            first, count = 0, 2 if spread > 0.0 else 1
        for node in range(first, first + count):
            c, weight = c_values[i] + spread * (2 * node - 1), 1.0 / count
            if averaged:
                c, weight = c_max * nodes[node, 0], nodes[node, 1]
            # At equal time constants, the mean of two points on either side gives the limit.
            rate_p, rate_n = _rates((tau, omega.real, a, c))
            gap = min(abs(tau_p * rate_n - 1.0), abs(tau_n * rate_p - 1.0))
            points = 2 if gap < _DEGENERATE else 1
            for point in range(points):
                shifted = tau * (1.0 + 2.0 * _DEGENERATE * (2 * point + 1 - points))
                decay = shifted, omega, a, c
                later, earlier = _rates(decay)
                pieces = smeared(later, x, sigma, bell), smeared(earlier, -x, sigma, bell), tail_p, tail_n
                _add_term(plain, i, weight / points, decay, pieces, shape)
                if leaks:
                    areas = (
                        special.smeared_integral(later, low, high, sigma),
                        special.smeared_integral(earlier, -high, -low, sigma),
                        special.smeared_integral(1.0 / tau_p, -high, -low, sigma),
                        special.smeared_integral(1.0 / tau_n, low, high, sigma),
                    )
                    _add_term(inside, i, weight / points, decay, areas, shape)
                if wave.shape[1]:
                    mixing = shifted, 1j * delta_m, a, c
                    wave_p, wave_n = _rates(mixing)
                    waves = smeared(wave_p, x, sigma, bell), smeared(wave_n, -x, sigma, bell), tail_p, tail_n
                    _add_term(wave, i, weight / points, mixing, waves, wave_shape)


def convolve(
    dt: Floats,
    smearing: Smearing,
    tau: Number,
    delta_m: Number | None,
    flight: Flight = NO_FLIGHT,
    window: Window = math.inf,
    waving: Smearing | None = None,
    omega: Number = 0.0,
) -> tuple[Terms, Number]:
    """The three terms at `dt`, and the integral of the first over the window.

    With `delta_m=None`, cos and sin are left at 0. Their tails have the weights of `waving`, if given.
    The first term has a further factor exp(ω Δt_true); it is complex if `omega` is.
    """
    waving = waving or smearing
    shape, (taus, *inputs) = special.flattened(
        tau, dt, flight.a, flight.c, flight.spread, *smearing, waving.weight_p, waving.weight_n
    )
    size = len(inputs[0])
    exponent = complex(value_of(omega)) if np.iscomplexobj(value_of(omega)) else float(value_of(omega))
    plain, inside = np.zeros((2, 8, size), type(exponent))
    wave = np.zeros((8, 0 if delta_m is None else size), complex)
    nodes = np.concatenate([polar_nodes(_FEW_NODES), polar_nodes(_MANY_NODES)])
    frequency = 0.0 if delta_m is None else value_of(delta_m)
    scalars = map(float, (frequency, flight.c_max, *ends_of(window)))
    _fill_terms(tuple(inputs), taus, exponent, *scalars, nodes, plain, wave, inside)  # type: ignore[call-arg, arg-type]

    def linked(rows: Floats, frequency: Number = omega, fields: Smearing = smearing) -> Number:
        value, *slopes = rows.reshape(8, *shape)
        return chain(value, *zip((tau, frequency, *fields), slopes, strict=True))

    if delta_m is None:
        return Terms(linked(plain), 0.0, 0.0), linked(inside)
    wave[_BY_OMEGA] *= 1j  # from ∂/∂ω to ∂/∂Δm
    cosine, sine = (linked(rows, delta_m, waving) for rows in (wave.real, wave.imag))
    return Terms(linked(plain), cosine, sine), linked(inside)
