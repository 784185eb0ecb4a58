"""The building blocks of every density: a Gaussian, and a one-sided exponential convolved with it.

The public functions take floats, arrays or Duals, and broadcast.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from y4s.core.jit import inlined, kernel, routine
from y4s.core.records import Floats
from y4s.fitting.engine.dual import Number, chain, exp, value_of

Scalar: TypeAlias = Any  # a float or a complex; a routine is compiled once for each
SQRT_2PI = math.sqrt(2 * math.pi)
SQRT_HALF = math.sqrt(0.5)
SHORTEST_TAIL = 1e-10  # ps; stands in for a time constant of zero

_ORDER = 36  # a multiple of 4; gives a relative error near 1e-14
_FAR_OUT = 9.0  # σ; beyond this a Gaussian has less area than a float's rounding
_SCALE = math.sqrt(_ORDER / math.sqrt(2))


class Smeared(NamedTuple):
    value: Scalar
    by_rate: Scalar
    by_sigma: Scalar


def _series_coefficients() -> Floats:
    """Fourier coefficients of (L² + t²) exp(−t²) in θ, with t = L tan(θ/2): Weideman's rational series."""
    theta = np.pi * np.arange(1 - 2 * _ORDER, 2 * _ORDER) / (2 * _ORDER)
    t = _SCALE * np.tan(theta / 2)
    harmonics = np.cos(np.outer(np.arange(1, _ORDER + 1), theta))
    return (harmonics * np.exp(-t * t) * (_SCALE**2 + t * t)).sum(axis=1) / (4 * _ORDER)


_COEFFICIENTS = _series_coefficients()


@routine
def reciprocal(z: Scalar) -> Scalar:
    """1/z without the branches of a complex division."""
    return z.conjugate() * (1.0 / (z.real * z.real + z.imag * z.imag))


@inlined
def erfcx(z: Scalar) -> Scalar:
    """exp(z²) erfc(z) for Re z ≥ 0, which is the Faddeeva function w(iz)."""
    inverse = reciprocal(_SCALE + z)
    u = (_SCALE - z) * inverse
    u2 = u * u
    u4 = u2 * u2
    a = b = c = d = 0.0 * u  # four Horner chains, which the processor runs side by side
    for k in range(_ORDER - 4, -1, -4):
        a = a * u4 + _COEFFICIENTS[k]
        b = b * u4 + _COEFFICIENTS[k + 1]
        c = c * u4 + _COEFFICIENTS[k + 2]
        d = d * u4 + _COEFFICIENTS[k + 3]
    series = a + b * u + (c + d * u) * u2
    return ((series + series) * inverse + 1.0 / math.sqrt(math.pi)) * inverse


@inlined
def smeared(rate: Scalar, x: float, sigma: float, bell: float) -> Smeared:
    """F = ∫₀^∞ exp(−rate t) G(x − t; σ) dt, ∂F/∂rate and ∂F/∂σ. `bell` is exp(−x²/2σ²)."""
    pull = x / sigma
    width = rate * sigma
    z = (width - pull) * SQRT_HALF
    ahead = z.real < 0.0
    value = (0.5 * bell) * erfcx(-z if ahead else z) if bell > 0.0 else 0.0 * z
    if ahead:  # erfc(z) = 2 − erfc(−z); neither exponent can overflow on its own side
        value = np.exp(width * (0.5 * width - pull)) - value
    gauss = bell / SQRT_2PI
    by_rate = ((width - pull) * value - gauss) * sigma
    by_sigma = (width * width * value - (width + pull) * gauss) * (1.0 / sigma)
    return Smeared(value, by_rate, by_sigma)


@routine
def smeared_integral(rate: Scalar, low: float, high: float, sigma: float) -> Smeared:
    """The integral of `smeared` over low < x < high, with the same derivatives."""
    first, last = low / sigma, high / sigma
    bell_low, bell_high, gaussian = 0.0, 0.0, 1.0
    if first > -_FAR_OUT or last < _FAR_OUT:
        bell_low, bell_high = math.exp(-0.5 * first * first), math.exp(-0.5 * last * last)
        gaussian = 0.5 * (math.erf(last * SQRT_HALF) - math.erf(first * SQRT_HALF))
    below, above = smeared(rate, low, sigma, bell_low), smeared(rate, high, sigma, bell_high)
    value = (gaussian - above.value + below.value) / rate
    by_sigma = below.by_sigma - above.by_sigma - (bell_high * last - bell_low * first) / (SQRT_2PI * sigma)
    return Smeared(value, (below.by_rate - above.by_rate - value) / rate, by_sigma / rate)


@kernel
def _fill_smeared(rate: NDArray[Any], x: Floats, sigma: Floats, out: NDArray[Any]) -> None:
    for i in range(len(x)):
        bell = math.exp(-0.5 * (x[i] / sigma[i]) ** 2)
        out[0, i], out[1, i], out[2, i] = smeared(rate[i], x[i], sigma[i], bell)


@kernel
def _fill_erf(x: Floats, out: Floats) -> None:
    for i in range(len(x)):
        out[i] = math.erf(x[i])


def flattened(*numbers: Number) -> tuple[tuple[int, ...], list[NDArray[Any]]]:
    """The common shape, and each value as a flat array of the one type that the kernels are compiled for."""
    arrays = [np.asarray(value_of(number)) for number in numbers]
    shape = np.broadcast(*arrays).shape
    return shape, [np.full(shape, array, np.result_type(array, np.float64)).ravel() for array in arrays]


def gauss(x: Number, sigma: Number) -> Number:
    """G(x; σ), Eq. (9)."""
    pull = x / sigma
    return exp(-0.5 * pull * pull) / (SQRT_2PI * sigma)


def gauss_cdf(x: Number, sigma: Number) -> Number:
    """The integral of G up to x."""
    pull = x / sigma
    shape, (flat,) = flattened(pull)
    erf = np.empty_like(flat)
    _fill_erf(flat * SQRT_HALF, erf)
    return chain(0.5 + 0.5 * erf.reshape(shape), (pull, gauss(value_of(pull), 1.0)))


def exp_gauss(x: Number, rate: Number, sigma: Number) -> Number:
    """exp(−rate t) for t > 0, convolved with G(σ). A complex rate, Γ − iΔm, gives cosine + i sine."""
    shape, (rates, xs, sigmas) = flattened(rate, x, sigma)
    out = np.empty((3, len(xs)), rates.dtype)
    _fill_smeared(rates, xs, sigmas, out)
    value, by_rate, by_sigma = out.reshape(3, *shape)
    by_x = gauss(value_of(x), value_of(sigma)) - value_of(rate) * value
    return chain(value, (rate, by_rate), (sigma, by_sigma), (x, by_x))


def tail_gauss(x: Number, tau: Number, sigma: Number) -> Number:
    """E_p(τ) ⊗ G(σ), a density in x. For E_n, pass −x."""
    rate = 1.0 / (tau + SHORTEST_TAIL)
    return rate * exp_gauss(x, rate, sigma)


def tail_gauss_cdf(x: Number, tau: Number, sigma: Number) -> Number:
    """The integral of `tail_gauss` up to x."""
    return gauss_cdf(x, sigma) - exp_gauss(x, 1.0 / (tau + SHORTEST_TAIL), sigma)
