"""log, atan2, sine and cosine as short series, good to a few units in the last place.

Unlike the library's, they have no calls or tables, so that a loop over lanes can be vectorised.
"""

import math

import numpy as np

from y4s.core.jit import inlined

_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_LN_2 = math.log(2.0)
_TAN_PI_16, _TAN_PI_8, _TAN_3_PI_16 = (math.tan(k * math.pi / 16) for k in (1, 2, 3))
_QUARTER_TURN = 1.5707963267341256  # its first 33 bits, whose multiples are exact,
_QUARTER_TURN_REST = 6.077100506506192e-11  # and the remainder


@inlined
def _odd_series(t: float, x: float) -> float:
    """t (1 + x/3 + x²/5 + …) for |x| < 0.04: artanh t at x = t², arctan t at x = −t²."""
    x2 = x * x
    x4 = x2 * x2
    low = 1 / 3 + x * (1 / 5) + x2 * (1 / 7 + x * (1 / 9))
    high = 1 / 11 + x * (1 / 13) + x2 * (1 / 15 + x * (1 / 17)) + x4 * (1 / 19 + x * (1 / 21))
    return t + t * x * (low + x4 * high)


@inlined
def log(x: float) -> float:
    """For a positive, finite x."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)  # in [√½, √2)
    t = (mantissa - 1.0) / (mantissa + 1.0)
    return float(exponent * _LN_2 + 2.0 * _odd_series(t, t * t))


@inlined
def atan2(y: float, x: float) -> float:
    """For a finite point."""
    steep = abs(y) > abs(x)
    low, high = (abs(x), abs(y)) if steep else (abs(y), abs(x))
    # Turn back by the nearest multiple of π/8.
    past_first, past_second = low > _TAN_PI_16 * high, low > _TAN_3_PI_16 * high
    slope = 1.0 if past_second else _TAN_PI_8 * past_first
    t = (low - slope * high) / (high + slope * low + 1e-300)
    angle = math.pi / 8 * (1.0 * past_first + 1.0 * past_second) + _odd_series(t, -t * t)
    angle = math.pi / 2 - angle if steep else angle
    return math.copysign(math.pi - angle if x < 0.0 else angle, y)


@inlined
def cos_sin(angle: float) -> tuple[float, float]:
    """For angles up to 10⁶."""
    quarters = np.rint(angle * (2 / math.pi))
    t = angle - quarters * _QUARTER_TURN - quarters * _QUARTER_TURN_REST
    x = t * t
    x2 = x * x
    x4 = x2 * x2
    sine = -1 / 6 + x * (1 / 120) + x2 * (-1 / 5040 + x * (1 / 362880))
    sine = t + t * x * (sine + x4 * (-1 / 39916800 + x * (1 / 6227020800) - x2 * (1 / 1307674368000)))
    cosine = -1 / 2 + x * (1 / 24) + x2 * (-1 / 720 + x * (1 / 40320))
    rest = -1 / 3628800 + x * (1 / 479001600) + x2 * (-1 / 87178291200 + x * (1 / 20922789888000))
    cosine = 1.0 + x * (cosine + x4 * rest)
    # The cosine and sine of so many quarter turns, each of which is 0 or ±1.
    turns = quarters - 4.0 * np.rint(0.25 * quarters)
    even, odd = 1.0 - abs(turns), turns * (2.0 - abs(turns))
    return cosine * even - sine * odd, sine * even + cosine * odd
