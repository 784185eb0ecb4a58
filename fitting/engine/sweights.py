"""sWeights, and what their own uncertainty does to a fit that uses them."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from y4s.core.records import Floats, Integers
from y4s.fitting.engine.dual import Number, Values, value_of
from y4s.fitting.engine.minimise import Settled


class SWeights:
    """From a fit that tells species apart, of which the first is the signal.

    `densities(values, block)` gives each species' density P, and the sum N · P with the yields. For each of
    the fit's blocks, `rows` has the places of its events in a table of `size` rows.

    With a = P / (N · P), the weights are W⁻¹ a, where W = Σ a aᵀ within a category. So each species' weights
    cancel over every other species. An event's own weight counts in W, and is no factor of `weights`.
    """

    def __init__(
        self,
        fit: Settled,
        densities: Callable[[Values, Any], tuple[Sequence[Number], Number]],
        rows: Sequence[Integers],
        size: int,
        categories: Sequence[Hashable] | None = None,
    ) -> None:
        self._fit, self._densities, self._rows = fit, densities, rows
        self._categories = categories or [0] * len(rows)
        blocks = list(self._blocks(fit.values))
        matrices: dict[Hashable, Any] = {}
        for category, _, own, a, _ in blocks:
            matrices[category] = matrices.get(category, 0.0) + own * a @ a.T
        self._inverses = {category: np.linalg.inv(matrix) for category, matrix in matrices.items()}
        self.weights = np.zeros((len(blocks[0][3]), size))
        for category, places, _, a, _ in blocks:
            self.weights[:, places] = self._inverses[category] @ a

    def _blocks(self, values: Values, slopes: bool = False) -> Iterator[tuple[Any, ...]]:
        """Each one's category, rows, own weights and a; with `slopes`, also those of a and of ln(N · P)."""
        fit = self._fit.likelihood
        for block, weights, category, rows in zip(
            fit.blocks, fit.weights, self._categories, self._rows, strict=True
        ):
            parts, total = self._densities(values, block)
            ratios = [part / total for part in parts]
            own = np.ones(len(rows)) if weights is None else weights / fit.weight_scale
            numbers = [*ratios, total / value_of(total)] if slopes else []
            by_parameter = [[x.partials.get(name, 0.0) + 0.0 * own for name in fit.names] for x in numbers]
            yield category, rows, own, np.array(list(map(value_of, ratios))), np.array(by_parameter)

    def influences(self, scores: Floats) -> Floats:
        """How much each event moves the sum of the weighted scores s, which have a column for each row.

        It does so through its own term, through W, and through the shapes and yields of the first fit. The
        scatter of these sums gives the asymptotically correct covariance.
        """
        levers: dict[Hashable, Any] = {}  # Σ s aᵀ W⁻¹
        for category, rows, own, a, _ in self._blocks(self._fit.values):
            lever = scores[:, rows] * own @ a.T @ self._inverses[category]
            levers[category] = levers.get(category, 0.0) + lever
        found, by_parameter, first_scores = np.zeros_like(scores), 0.0, []
        for category, rows, own, a, slopes in self._blocks(self._fit.duals, slopes=True):
            weights, lever = own * self.weights[0, rows], levers[category]
            residuals = scores[:, rows] - lever @ a
            found[:, rows] = weights * residuals
            weight_slopes = np.tensordot(self._inverses[category][0], slopes[:-1], 1)
            by_parameter += own * residuals @ weight_slopes.T - lever @ (slopes[:-1] @ weights)
            first_scores.append(own * slopes[-1])
        response = self._fit.likelihood.weight_scale * by_parameter @ self._fit.covariance
        for rows, first in zip(self._rows, first_scores, strict=True):
            found[:, rows] += response @ first
        return found
