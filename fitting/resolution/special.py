"""The building blocks of every density: a Gaussian, and a one-sided exponential convolved with it.

The public functions take floats, arrays or Duals, and broadcast.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from y4s.core.jit import inlined, kernel
from y4s.core.maths.elementary import cos_sin
from y4s.core.records import Floats
from y4s.fitting.engine.dual import Number, chain, exp, value_of

Scalar: TypeAlias = Any  # a float or a complex; a routine is compiled once for each
SQRT_2PI = math.sqrt(2 * math.pi)
SQRT_HALF = math.sqrt(0.5)
SHORTEST_TAIL = 1e-10  # ps; stands in for a time constant of zero

# erfcx as a ratio of polynomials, from z⁰ upward. They minimise the largest relative error on the imaginary
# axis (by Lawson's method), with the limits at 0 and ∞ exact. It is then below 5e-14 for all Re z ≥ 0.
_NUMERATOR = np.array([
    1.0, 2.8186171628409658, 3.968267939085279, 3.649434402224729,
    2.430358189671004, 1.2340562678769116, 0.4913903088024435, 0.1556864769023643,
    0.03943532537679469, 0.007954588239341745, 0.001260242039331587, 0.0001525390709842461,
    1.3396193642842941e-05, 7.693274062554554e-07, 2.203822553166649e-08,
])  # fmt: skip
_DENOMINATOR = np.array([
    1.0, 3.9469963299365913, 7.421976370387436, 8.82949436537517,
    7.440538271353366, 4.7109155694974945, 2.3185634190506828, 0.9048279310837286,
    0.28286318608507793, 0.07100233151188119, 0.014233642990495586, 0.0022455733923187966,
    0.0002710502624416112, 2.376366587858534e-05, 1.3635973238246807e-06, 3.9061737710726534e-08,
])  # fmt: skip
_LN_2 = math.log(2.0)
_LN_2_HEAD, _LN_2_REST = 0.6931471803691238, 1.9082149292705877e-10  # multiples of the first are exact
_LEAST_EXPONENT = -708.0  # below this, an exponential is no normal float


class Smeared(NamedTuple):
    value: Scalar
    by_rate: Scalar
    by_sigma: Scalar


@inlined
def scaled(z: Scalar, factor: float) -> Scalar:
    """z × a real factor. Numba would make the factor complex, and take three times as long."""
    if isinstance(z, complex):
        return complex(z.real * factor, z.imag * factor)
    return z * factor


@inlined
def reciprocal(z: Scalar) -> Scalar:
    """1/z without the branches of a complex division."""
    if isinstance(z, complex):
        return scaled(z.conjugate(), 1.0 / (z.real * z.real + z.imag * z.imag))
    return 1.0 / z


@inlined
def _real_exp(x: float) -> float:
    twos = np.rint(x * (1.0 / _LN_2))
    t = x - twos * _LN_2_HEAD - twos * _LN_2_REST
    t2 = t * t
    t4 = t2 * t2
    low = 1 / 2 + t * (1 / 6) + t2 * (1 / 24 + t * (1 / 120))
    middle = 1 / 720 + t * (1 / 5040) + t2 * (1 / 40320 + t * (1 / 362880))
    high = 1 / 3628800 + t * (1 / 39916800) + t2 * (1 / 479001600)
    # Adding 2⁵² moves a whole number into the lowest bits, from where it is shifted into the exponent.
    power = np.int64(np.float64(twos + (2.0**52 + 1023.0)).view(np.int64) << 52).view(np.float64)
    return 0.0 if x < _LEAST_EXPONENT else float((1.0 + (t + t2 * (low + t4 * (middle + t4 * high)))) * power)


@inlined
def exponential(z: Scalar) -> Scalar:
    """exp z for Re z < 700. Like the series of core/maths/elementary.py, it lets a loop be vectorised."""
    if isinstance(z, complex):
        cosine, sine = cos_sin(z.imag)
        return scaled(complex(cosine, sine), _real_exp(z.real))
    return _real_exp(z)


@inlined
def _polynomial(coefficients: Floats, z: Scalar) -> Scalar:
    """Horner's rule, for a + b z. Real arithmetic is enough for that, as z² = 2 Re z · z − |z|²."""
    a, b = coefficients[-2], coefficients[-1]
    if isinstance(z, complex):
        trace, norm = 2.0 * z.real, z.real * z.real + z.imag * z.imag
        for k in range(len(coefficients) - 3, -1, -1):
            a, b = coefficients[k] - norm * b, a + trace * b
    else:
        for k in range(len(coefficients) - 3, -1, -1):
            a, b = coefficients[k], a + z * b
    return a + scaled(z, b)


@inlined
def erfcx(z: Scalar) -> Scalar:
    """exp(z²) erfc(z) for Re z ≥ 0, which is the Faddeeva function w(iz). A complex z must be below 1e10."""
    return _polynomial(_NUMERATOR, z) * reciprocal(_polynomial(_DENOMINATOR, z))


@inlined
def _far_ahead(rate: Scalar, x: float, sigma: float) -> Scalar:
    """What `smeared` tends to for large x."""
    width = scaled(rate, sigma)
    return exponential(width * (scaled(width, 0.5) - x * (1.0 / sigma)))


@inlined
def _smeared(rate: Scalar, x: float, sigma: float, bell: float, far_ahead: Scalar) -> Smeared:
    pull, width = x * (1.0 / sigma), scaled(rate, sigma)
    lag = width - pull
    sign = -1.0 if lag.real < 0.0 else 1.0  # erfc(z) = 2 − erfc(−z); neither exponent overflows on its side
    value = scaled(erfcx(scaled(lag, sign * SQRT_HALF)), 0.5 * sign * bell) if bell > 0.0 else 0.0
    value = value + far_ahead if lag.real < 0.0 else value
    gauss = bell * (1.0 / SQRT_2PI)
    falling = width * value - gauss  # −σ ∂F/∂x
    by_rate, by_sigma = falling - scaled(value, pull), width * falling - pull * gauss
    return Smeared(value, scaled(by_rate, sigma), scaled(by_sigma, 1.0 / sigma))


@inlined
def smeared(rate: Scalar, x: float, sigma: float, bell: float) -> Smeared:
    """F = ∫₀^∞ exp(−rate t) G(x − t; σ) dt, ∂F/∂rate and ∂F/∂σ. `bell` is exp(−x²/2σ²)."""
    return _smeared(rate, x, sigma, bell, _far_ahead(rate, x, sigma))


@inlined
def both_sides(
    later: Scalar, earlier: Scalar, x: float, sigma: float, bell: float
) -> tuple[Smeared, Smeared]:
    """`smeared` with one rate at x, and with the other at −x. Only one of them can need the exponential."""
    far_ahead = _far_ahead(later if x > 0.0 else earlier, abs(x), sigma)
    return _smeared(later, x, sigma, bell, far_ahead), _smeared(earlier, -x, sigma, bell, far_ahead)


@kernel
def _fill_smeared(rate: NDArray[Any], x: Floats, sigma: Floats, out: NDArray[Any]) -> None:
    for i in range(len(x)):
        bell = exponential(-0.5 * (x[i] / sigma[i]) ** 2)
        out[0, i], out[1, i], out[2, i] = smeared(rate[i], x[i], sigma[i], bell)


@kernel
def _fill_erf(x: Floats, out: Floats) -> None:
    for i in range(len(x)):
        out[i] = math.erf(x[i])


def flat(values: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    """Broadcast, and of the one type that the kernels are compiled for. It is copied only if need be."""
    array = np.asarray(values)
    if array.shape != shape or array.dtype.char not in "dD" or not array.flags.carray:
        array = np.full(shape, array, np.result_type(array, np.float64))
    return array.ravel()


def flattened(*numbers: Number) -> tuple[tuple[int, ...], list[NDArray[Any]]]:
    """The common shape, and each value as a `flat` array."""
    arrays = [np.asarray(value_of(number)) for number in numbers]
    shape = np.broadcast(*arrays).shape
    return shape, [flat(array, shape) for array in arrays]


def gauss(x: Number, sigma: Number) -> Number:
    """G(x; σ), Eq. (9)."""
    pull = x / sigma
    return exp(-0.5 * pull * pull) / (SQRT_2PI * sigma)


def gauss_cdf(x: Number, sigma: Number) -> Number:
    """The integral of G up to x."""
    pull = x / sigma
    shape, (pulls,) = flattened(pull)
    erf = np.empty_like(pulls)
    _fill_erf(pulls * SQRT_HALF, erf)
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
