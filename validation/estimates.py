"""Summaries of a distribution, each with its statistical error."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from y4s.core.records import Floats

_CORE = 2.5  # the core reaches this many of its own σ
CORE = f"the core, within ±{_CORE} of its own σ"  # what `core_width` uses
_INSIDE = math.erf(_CORE / math.sqrt(2))
_TRUNCATED_RMS = math.sqrt(1 - math.sqrt(2 / math.pi) * _CORE * math.exp(-0.5 * _CORE**2) / _INSIDE)
_CORE_ERROR = 0.86  # √n times the relative error of `core_width` on a Gaussian
_FEWEST = 10


class Estimate(NamedTuple):
    value: float
    error: float

    def times(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.error * abs(factor))

    def minus(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, math.hypot(self.error, other.error))

    @property
    def significance(self) -> "Estimate":
        return Estimate(self.value / self.error if self.error > 0 else 0.0, 1.0)


UNKNOWN = Estimate(math.nan, math.nan)


def mean(x: NDArray[Any]) -> Estimate:
    return Estimate(float(x.mean()), float(x.std()) / math.sqrt(len(x))) if len(x) > 1 else UNKNOWN


def rms(x: Floats) -> Estimate:
    """The standard deviation. Its error allows for the tails."""
    if len(x) < 2:
        return UNKNOWN
    variance = mean((x - x.mean()) ** 2)
    return Estimate(math.sqrt(variance.value), 0.5 * variance.error / math.sqrt(variance.value))


def percentage(flags: NDArray[np.bool_]) -> Estimate:
    share = (np.count_nonzero(flags) + 1) / (len(flags) + 2)  # so that none seen still has an error
    return Estimate(100 * float(flags.mean()), 100 * math.sqrt(share * (1 - share) / len(flags)))


def within(x: Floats, reach: float) -> Floats:
    return x[abs(x) < reach]


def core_width(x: Floats) -> Estimate:
    """σ of the Gaussian that has the data's rms within ±2.5σ."""
    if len(x) < _FEWEST:
        return UNKNOWN
    centre = np.median(x)
    sigma = 1.4826 * np.median(abs(x - centre))
    for _ in range(12):
        core = x[abs(x - centre) <= _CORE * sigma]
        centre, sigma = core.mean(), core.std() / _TRUNCATED_RMS
    return Estimate(float(sigma), _CORE_ERROR * float(sigma) / math.sqrt(len(core)))


def mean_width(x: Floats) -> Estimate:
    """Σ fᵢσᵢ of a sum of Gaussians about one centre, which is √(π/2) times the mean distance from it."""
    return mean(abs(x - np.median(x))).times(math.sqrt(math.pi / 2)) if len(x) else UNKNOWN


class Profile(NamedTuple):
    x: Floats
    y: Floats
    error: Floats

    def line(self) -> Floats:
        """The best straight line's values at `x`."""
        if len(self.x) < 2:
            return self.y
        return np.polyval(np.polyfit(self.x, self.y, 1, w=1 / self.error), self.x).astype(float)


def profile(x: Floats, y: Floats, edges: Floats, summary: Callable[[Floats], Estimate] = mean) -> Profile:
    """A summary of y in each bin of x that has enough entries, placed at the bin's mean x."""
    index = np.digitize(x, edges)
    bins = (index == k for k in range(1, len(edges)))
    rows = [(x[rows].mean(), *summary(y[rows])) for rows in bins if np.count_nonzero(rows) >= _FEWEST]
    return Profile(*np.reshape([row for row in rows if row[2] > 0], (-1, 3)).T)


def equal_shares(x: Floats, bins: int) -> Floats:
    """Bin edges with the same number of entries in each."""
    return np.append(np.quantile(x, np.arange(bins) / bins), np.inf)


def deviance_pulls(counts: Floats, expected: Floats) -> Floats:
    """Signed roots of each bin's term in the Poisson likelihood-ratio χ², which holds for few entries too."""
    deviance = 2 * (expected - counts + counts * np.log(np.maximum(counts, 1) / expected))
    return np.sign(counts - expected) * np.sqrt(np.maximum(deviance, 0))
