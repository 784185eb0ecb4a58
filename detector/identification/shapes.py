"""The distributions of the devices' signals. Each is drawn from, and gives the density for a likelihood."""

import math
from typing import TypeAlias

import numpy as np

from y4s.core import random
from y4s.core.jit import inlined
from y4s.core.records import Record

# A positive signal: a Gaussian's mean and relative width, and the share and median of a broad part.
Peaked: TypeAlias = tuple[float, float, float, float]

_ROUNDER = 1.5 * 2.0**52  # adding it rounds a number to an integer, and leaves that in the low bits
_LN_2 = math.log(2.0)
_GAUSSIAN_NORM = 1.0 / math.sqrt(2.0 * math.pi)
_TAIL_SCALE = 3.0  # in widths of the core


@inlined
def falling(x: float) -> float:
    """exp(−x) to 7 digits, in a form that can be vectorised. It stops at e⁻⁶⁰, so no product underflows."""
    exponent = -min(x, 60.0) * (1.0 / _LN_2)
    rounded = np.float64(exponent + _ROUNDER)
    t = (exponent - (rounded - _ROUNDER)) * _LN_2
    t2 = t * t
    series = 1.0 + t + t2 * (1 / 2 + t * (1 / 6) + t2 * (1 / 24 + t * (1 / 120) + t2 * (1 / 720)))
    return float(series * np.int64((rounded.view(np.int64) + 1023) << 52).view(np.float64))


@inlined
def gaussian(pull: float) -> float:
    return _GAUSSIAN_NORM * falling(0.5 * pull * pull)


@inlined
def draw_peaked(shape: Peaked, rng: Record) -> float:
    """The broad part is log-logistic: its logarithm has an rms of 0.45."""
    mean, width, share, median = shape
    choice, u = random.uniform_pair(rng)
    core = mean * max(1.0 + width * random.normal_pair(rng)[0], 0.01)
    broad = median * np.sqrt(np.sqrt(u / (1.0 - u)))
    return float(broad if choice < share else core)


@inlined
def peaked_density(signal: float, shape: Peaked) -> float:
    mean, width, share, median = shape
    per_sigma, signal2, median4 = 1.0 / (mean * width), signal * signal, (median * median) ** 2
    broad = 4.0 * signal * signal2 * median4 / (median4 + signal2 * signal2) ** 2
    return (1.0 - share) * gaussian((signal - mean) * per_sigma) * per_sigma + share * broad


@inlined
def draw_pull(tail: float, rng: Record) -> float:
    """A standard Gaussian, but for a share that follows a wider Student's t with two degrees of freedom."""
    choice, u = random.uniform_pair(rng)
    core, wide = random.normal_pair(rng)[0], _TAIL_SCALE * (2.0 * u - 1.0) / np.sqrt(2.0 * u * (1.0 - u))
    return float(wide if choice < tail else core)


@inlined
def pull_density(pull: float, tail: float) -> float:
    base = 2.0 + (pull * (1.0 / _TAIL_SCALE)) ** 2
    return float((1.0 - tail) * gaussian(pull) + tail / (_TAIL_SCALE * base * np.sqrt(base)))
