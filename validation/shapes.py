"""Binned fits: how well can a shape describe a histogram of residuals?"""

import functools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.optimize import least_squares

from y4s.core.records import Columns, Floats
from y4s.fitting.engine.dual import Dual, Number, Values, value_of
from y4s.fitting.engine.events import Group
from y4s.fitting.resolution.components import Mixture
from y4s.fitting.resolution.parameters import limits
from y4s.fitting.resolution.special import gauss_cdf, tail_gauss_cdf
from y4s.validation.calibration import LIMITS
from y4s.validation.estimates import Estimate, deviance_pulls

Shape: TypeAlias = Callable[[Values], Number]  # parameters → each bin's content, in any normalisation

_CELL = 0.12  # relative width of a cell of vertices; merging them moves a density by about 0.1%
_FLOOR = 1e-9  # events expected in a bin, at least


@dataclass(frozen=True)
class Comparison:
    """A histogram and what a shape expects in it, normalised to the same count."""

    edges: Floats
    counts: Floats
    expected: Floats
    n_fitted: int = 0

    @classmethod
    def of(cls, edges: Floats, counts: Floats, shape: Floats, n_fitted: int = 0) -> "Comparison":
        return cls(edges, counts, np.maximum(shape * counts.sum() / shape.sum(), _FLOOR), n_fitted)

    @property
    def pulls(self) -> Floats:
        return deviance_pulls(self.counts, self.expected)

    @property
    def chi2(self) -> float:
        return float(self.pulls @ self.pulls)

    @property
    def ndf(self) -> int:
        """Bins that are empty and expected to be so do not count, as they would flatter the fit."""
        return max(1, int(np.count_nonzero((self.counts > 0) | (self.expected > 0.5))) - self.n_fitted - 1)

    @property
    def reduced_chi2(self) -> Estimate:
        value = self.chi2 / self.ndf
        return Estimate(value, math.sqrt(max(4 * value - 2, 2) / self.ndf))  # of a non-central χ²

    def __str__(self) -> str:
        return f"χ²/ndf = {self.chi2:.0f}/{self.ndf}"


def histogram(x: Floats, edges: Floats) -> Floats:
    return np.histogram(x, edges)[0].astype(float)


def fit_shape(
    edges: Floats, counts: Floats, shape: Shape, start: Mapping[str, float], floating: Iterable[str]
) -> tuple[Comparison, dict[str, float]]:
    """The parameters that give the smallest χ², and the comparison there."""
    names = list(floating)

    @functools.lru_cache(maxsize=2)
    def evaluate(x: tuple[float, ...]) -> tuple[Comparison, Floats]:
        content = shape({**start, **{n: Dual(v, {n: 1.0}) for n, v in zip(names, x, strict=True)}})
        comparison = Comparison.of(edges, counts, value_of(content), len(names))
        expected, pulls = comparison.expected, comparison.pulls
        slopes = np.array([content.partials.get(name, 0 * counts) for name in names])
        slopes = (slopes * counts.sum() - np.outer(slopes.sum(axis=1), expected)) / content.value.sum()
        by_expected = np.divide(1 - counts / expected, pulls, out=-(expected**-0.5), where=abs(pulls) > 1e-4)
        return comparison, (slopes * by_expected * (expected > _FLOOR)).T

    if not (names and counts.any()):
        return Comparison.of(edges, counts, shape(start)), dict(start)

    def pulls(x: Floats) -> Floats:
        return evaluate(tuple(x))[0].pulls

    def jacobian(x: Floats) -> Floats:
        return evaluate(tuple(x))[1].copy()

    low, high = np.transpose([LIMITS.get(name) or limits(name) for name in names])
    best = least_squares(
        pulls,
        np.clip([start[name] for name in names], low + 1e-3, high - 1e-3),
        jacobian,
        bounds=(low, high),
        ftol=1e-4,
        max_nfev=60,
    )
    return evaluate(tuple(best.x))[0], {**start, **dict(zip(names, best.x.tolist(), strict=True))}


def fit_two_gaussians(edges: Floats, counts: Floats) -> Comparison:
    """With constant widths, as the paper's Fig. 5, and each with a mean of its own."""
    x = edges / edges[-1] * 10

    def shape(p: Values) -> Number:
        core, wide = (gauss_cdf(x - p[f"mean_{part}"], p[f"sigma_{part}"]) for part in ("core", "wide"))
        return _linear(np.diff, (1.0 - p["f_wide"]) * core + p["f_wide"] * wide)

    start = {"mean_core": 0.0, "sigma_core": 0.6, "mean_wide": 0.0, "sigma_wide": 2.0, "f_wide": 0.2}
    return fit_shape(edges, counts, shape, start, start)[0]


def vertex_shape(
    events: Columns, names: Iterable[str], edges: Floats, mixture: Callable[[Values, Group], Mixture]
) -> Shape:
    """The sum of each vertex's own density. The vertices are of one kind, `names` is what the mixture reads
    of them, and `edges` are in ps."""
    group, weights = _condensed(events, list(names))

    def shape(p: Values) -> Number:
        below = _cumulative(edges, mixture(p, group))
        return _linear(lambda a: np.diff(weights @ np.broadcast_to(a, (len(weights), len(edges)))), below)

    return shape


def _condensed(events: Columns, names: list[str]) -> tuple[Group, Floats]:
    """Nearly equal vertices merged into a few hundred cells, as column vectors, with their counts."""
    names = [name for name in names if not name.endswith("n_tracks")]
    columns = {name: np.nan_to_num(events[name].astype(float)) for name in names}  # one track has no quality
    key = np.zeros(len(events["dt"]), np.int64)
    for name, column in columns.items():
        steps = (np.log(column if name.endswith("_err") else 1 + column) / _CELL).astype(np.int64)
        key = key * 512 + steps % 512
    _, cell, counts = np.unique(key, return_inverse=True, return_counts=True)
    means = {name: (np.bincount(cell, column) / counts)[:, None] for name, column in columns.items()}
    kind = events["sig_n_tracks"][0] == 1, events["tag_n_tracks"][0] == 1, events["sig_charge"][0] != 0
    return Group(means, np.arange(len(counts)), *kind), counts.astype(float)


def _cumulative(x: Floats, mixture: Mixture) -> Number:
    total = 0.0
    for weight, part in mixture:
        below = (1.0 - part.weight_p - part.weight_n) * gauss_cdf(x, part.sigma)
        if np.any(value_of(part.weight_p + part.weight_n)):
            below = below + part.weight_p * tail_gauss_cdf(x, part.tau_p, part.sigma)
            below = below + part.weight_n * (1.0 - tail_gauss_cdf(-x, part.tau_n, part.sigma))
        total = total + weight * below
    return total


def _linear(operation: Callable[[Floats], Floats], number: Number) -> Number:
    if not isinstance(number, Dual):
        return operation(number)
    return Dual(operation(number.value), {name: operation(slope) for name, slope in number.partials.items()})
