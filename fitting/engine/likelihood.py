"""An unbinned negative log-likelihood with analytic derivatives, for any density written with Duals."""

import copy
import functools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from y4s.core.errors import InputError
from y4s.core.records import Floats, Integers
from y4s.core.threads import checked_threads
from y4s.fitting.engine.dual import Dual, Number, Values, value_of

Limits = tuple[float, float]
Result = TypeVar("Result")

UNLIMITED = -np.inf, np.inf
_SMALLEST = 1e-300  # a density below this counts as this, which walls off the parameters that give it
_THREADED_FROM = 30_000  # events; with fewer, starting threads costs more than it saves


class Evaluation(NamedTuple):
    """−ln L at one point, with what comes at no further cost."""

    value: float
    gradient: Floats
    information: Floats  # the summed outer products of the events' scores: Fisher's matrix, estimated
    impossible: int  # events whose density is not positive


def once(store: dict[str, Any], key: str, compute: Callable[[], Result], p: Values | None = None) -> Result:
    """Keep per-event terms that depend on no floating parameter, which shows as their holding no Dual.

    Given the parameters `p`, other terms are kept too, until one of those that they depend on moves.
    """
    if key in store and all(p and value_of(p[name]) == value for name, value in store[key][1].items()):
        return store[key][0]
    result = compute()
    parts = result if isinstance(result, tuple) else [result]
    floating = {name for part in parts if isinstance(part, Dual) for name in part.partials}
    if p or not floating:
        store[key] = result, {name: value_of(p[name]) for name in floating} if p else {}
    return result


class Likelihood:
    """−ln L as a function of the array of floating parameters, in the order of `names`.

    `density(values, block)` gives the density of each event in a block. `values` holds every parameter's
    fixed or starting value, and `constraints` a Gaussian's (mean, width) for some of the floating ones.

    `weights` and `families` have an array for each block. The weights are scaled by Σw / Σw², so that −ln L
    has about its usual meaning whatever their unit. Events of one family are not independent.
    """

    errordef = 0.5  # for iminuit
    at_minimum: Evaluation  # as `minimise` leaves it, within a small share of the errors
    linear: Collection[str] = ()  # parameters in which the density is jointly linear; it saves evaluations

    def __init__(
        self,
        density: Callable[[Values, Any], Number],
        blocks: Iterable[Any],
        values: Mapping[str, float],
        floating: Iterable[str],
        *,
        constraints: Mapping[str, tuple[float, float]] | None = None,
        limits: Mapping[str, Limits] | None = None,
        weights: Sequence[Floats] | None = None,
        families: Sequence[Integers] | None = None,
        threads: int | None = None,
    ) -> None:
        self.density, self.blocks = density, list(blocks)
        self.values = {name: float(value) for name, value in values.items()}
        self.names = list(dict.fromkeys(floating))
        self.constraints = dict(constraints or {})
        self.limits = [(limits or {}).get(name, UNLIMITED) for name in self.names]
        self.start = np.array([self.values[name] for name in self.names])
        self.threads = checked_threads(threads)
        self.families, self.weight_scale = families, 1.0
        self.weights: list[Any] = [None] * len(self.blocks)
        self.weighted = self.signed = False
        if weights is not None and np.any((joined := np.concatenate(weights)) != 1):
            self.weighted, self.signed = True, bool(joined.min() < 0)
            self.weight_scale = scale_of(joined)
            self.weights = [self.weight_scale * part for part in weights]
        # SWeights that are among the weights: with the places of their events here, and in their own table.
        self.subtractions: list[tuple[Any, Integers, Integers]] = []
        self.calls = 0
        self.n_events = 0  # known after the first evaluation
        self._recent: dict[bytes, Evaluation] = {}

    @property
    def effective_events(self) -> float:
        """(Σw)² / Σw²."""
        return float(sum(map(np.sum, self.weights))) if self.weighted else self.n_events

    def __call__(self, x: ArrayLike) -> float:
        return self.evaluate(x).value

    def gradient(self, x: ArrayLike) -> Floats:
        return self.evaluate(x).gradient.copy()

    def hessian(self, x: ArrayLike, among: Sequence[int] | None = None) -> Floats:
        """Second derivatives, from differences of the analytic gradient; `among` picks the parameters."""
        x, centre = np.asarray(x, float), self.evaluate(x)
        indices = np.array(range(len(x)) if among is None else among)
        curved = np.array([self.signed or self.names[k] not in self.linear for k in indices])
        matrix = centre.information[np.ix_(indices, indices)]  # exact among the linear parameters
        for row in np.flatnonzero(curved):
            k = indices[row]
            step = 1e-4 * min(1.0, max(centre.information[k, k], _SMALLEST) ** -0.5)
            step = max(step, np.spacing(abs(x[k])))  # a handful of events can give a huge curvature
            shifted = x.copy()
            shifted[k] += step if x[k] + step < self.limits[k][1] else -step
            unknown = ~curved | (np.arange(len(indices)) >= row)  # the matrix is symmetric
            change = self._gradient_nearby(shifted, indices[unknown]) - centre.gradient[indices[unknown]]
            matrix[row, unknown] = matrix[unknown, row] = change / (shifted[k] - x[k])
        return matrix

    def _gradient_nearby(self, x: Floats, among: Integers) -> Floats:
        """Some of its entries, at a point that differs from the last one evaluated in a single parameter."""
        return self._compute(x).gradient[among]

    def evaluate(self, x: ArrayLike) -> Evaluation:
        x = np.asarray(x, float)
        if x.shape != self.start.shape:
            raise InputError(f"the likelihood takes one array of {len(self.names)} values: {self.names}")
        key = x.tobytes()
        if key not in self._recent:  # minimisers ask for the value and the gradient in separate calls
            self._recent = dict(list(self._recent.items())[-3:]) | {key: self._compute(x)}
        return self._recent[key]

    def duals(self, x: Floats) -> Values:
        return self.values | {n: Dual(float(v), {n: 1.0}) for n, v in zip(self.names, x, strict=True)}

    def _compute(self, x: Floats) -> Evaluation:
        self.calls += 1
        sums_of = functools.partial(self._block, self.duals(x))
        if self.threads > 1 and self.n_events >= _THREADED_FROM:
            with ThreadPoolExecutor(self.threads) as pool:
                parts = list(pool.map(sums_of, self.blocks, self.weights))
        else:
            parts = list(map(sums_of, self.blocks, self.weights))
        # Summed in the blocks' order, so that the result does not depend on the threads.
        sums: list[Any] = [sum(column) for column in zip(*parts, strict=True)]
        value, gradient, information, impossible, self.n_events = sums
        for name, (mean, width) in self.constraints.items():
            k = self.names.index(name)
            value += 0.5 * ((x[k] - mean) / width) ** 2
            gradient[k] += (x[k] - mean) / width**2
            information[k, k] += 1.0 / width**2
        return Evaluation(float(value), gradient, information, impossible)

    @np.errstate(all="ignore")  # a wild trial point may leave events with no density, or with NaN
    def _per_event(self, values: Values, block: Any) -> tuple[Floats, Integers, Integers, Floats]:
        """−ln P, the events without a density, the parameters that P depends on, and ∂ ln P by those."""
        density = self.density(values, block)
        impossible = np.flatnonzero(~(value_of(density) > _SMALLEST))
        inverse = 1.0 / value_of(density)
        inverse[impossible] = 1.0 / _SMALLEST
        partials = density.partials if isinstance(density, Dual) else {}
        read = np.flatnonzero([name in partials for name in self.names])  # a block may need few of them
        scores = np.empty((len(read), len(inverse)))
        for row, k in zip(scores, read, strict=True):
            np.multiply(partials[self.names[k]], inverse, out=row)
        scores[:, impossible] = 0.0
        return np.log(inverse), impossible, read, scores

    @np.errstate(all="ignore")
    def _block(self, values: Values, block: Any, weights: Floats | None) -> tuple[Any, ...]:
        terms, impossible, read, scores = self._per_event(values, block)
        gradient, information = np.zeros(len(self.names)), np.zeros((len(self.names), len(self.names)))
        if weights is None:
            gradient[read], information[np.ix_(read, read)] = -scores.sum(axis=1), scores @ scores.T
            return terms.sum(), gradient, information, len(impossible), len(terms)
        terms[impossible] /= weights[impossible]  # a wall, whatever the weight's size and sign
        gradient[read], information[np.ix_(read, read)] = -scores @ weights, scores * abs(weights) @ scores.T
        return terms @ weights, gradient, information, len(impossible), len(terms)

    def _scores(self, x: Floats) -> Floats:
        """∂ ln P, with a row for each parameter and a column for each event."""
        parts = []
        for block in self.blocks:
            terms, _, read, scores = self._per_event(self.duals(x), block)
            parts.append(np.zeros((len(x), len(terms))))
            parts[-1][read] = scores
        return np.hstack(parts)

    def scores(self, x: Floats) -> Floats:
        """The independent terms of the gradient: a column for each event, or for each family."""
        bare = self._scores(x)
        terms = bare * np.concatenate(self.weights) if self.weighted else bare
        for sweights, events, rows in self.subtractions:
            by_row = np.zeros((len(x), sweights.weights.shape[1]))
            by_row[:, rows] = bare[:, events]
            terms[:, events] = self.weight_scale * sweights.influences(by_row)[:, rows]
        if self.families is None:
            return terms
        _, family = np.unique(np.concatenate(self.families), return_inverse=True)
        return np.array([np.bincount(family, row) for row in terms])

    def levers(self, x: Floats, others: Values, blocks: Iterable[tuple[Any, Floats | None]]) -> Floats:
        """The gradient's expected derivatives by the fixed `others`, in these blocks with their weights."""
        wider = copy.copy(self)
        wider.names = [*self.names, *others]
        values = wider.duals(np.array([*x, *others.values()]))
        return np.sum([wider._block(values, *each)[2] for each in blocks], axis=0)[: len(x), len(x) :]

    def forget(self) -> None:
        """Overwrite all that was kept of the points visited."""
        self._recent = {}
        self._compute(self.start)

    def events_bearing_on(self, x: Floats, k: int) -> float:
        """The effective number of events whose density depends on parameter k."""
        bearing = self._scores(x)[k] != 0
        weights = np.concatenate(self.weights)[bearing] if self.weighted else np.ones(bearing.sum())
        return float(weights.sum() ** 2 / (weights @ weights)) if bearing.any() else 0.0


def scale_of(weights: Floats) -> float:
    if not weights.sum() > 0:
        raise InputError("the weights must add up to a positive number")
    relative = weights / (largest := abs(weights).max())  # their squares might overflow
    return float(relative.sum() / (relative @ relative) / largest)
