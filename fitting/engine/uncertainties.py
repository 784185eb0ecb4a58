"""Errors where the Hessian's do not hold, and the verdict where none do."""

import copy
import math
from collections.abc import Sequence

import numpy as np

from y4s.core.records import Floats
from y4s.fitting.engine.likelihood import Likelihood, Limits
from y4s.fitting.engine.minimise import approach
from y4s.fitting.engine.result import FitResult, Interval

# The events that must bear on a parameter for the likelihood ratio to be near a χ²: for each free parameter,
# and the least and the most that are asked for.
_EVENTS_EACH, _EVENTS_ASKED = 10, (20, 200)
_PARABOLIC = 0.15  # how far the ends of a 2σ interval may lie from the parabola's, relatively
_MANY_EVENTS, _SMALL_ERROR = 2000, 0.03  # with both, a fit is taken as parabolic if it lies
_CLEAR = 5  # so many errors within the physical range. At its edge, √(1 − S²) in a fit of ΔΓ is steep
_STEPS = 30  # along a profile, to one end


def widen_errors(result: FitResult, outside: Sequence[Floats]) -> None:
    """The covariance H⁻¹ V H⁻¹, with V the scatter of the gradient.

    For independent events without weights V is H. `outside` has what other samples add to it.
    """
    likelihood: Likelihood = result.likelihood
    covariance = inverse = result.covariance
    if likelihood.weighted or likelihood.families is not None:
        scores = likelihood.scores(result.point)
        scatter = scores @ scores.T
        for name, (_, width) in likelihood.constraints.items():
            scatter[(likelihood.names.index(name),) * 2] += width**-2
        covariance = inverse @ scatter @ inverse
    elif not outside:
        return
    covariance = covariance + sum(inverse @ scatter @ inverse for scatter in outside)
    errors = np.sqrt(np.where(inverse.diagonal() > 0, covariance.diagonal(), np.nan))
    result.errors.update(zip(likelihood.names, errors.tolist(), strict=True))
    result.correlation = covariance / np.outer(errors, errors)


class Profile:
    """−ln L along one parameter, minimised over the others.

    `inverse` is the inverse of the Hessian. The profile is scaled to have the result's error at its minimum,
    which makes it hold for weighted events too.
    """

    def __init__(self, result: FitResult, inverse: Floats, name: str) -> None:
        self.likelihood: Likelihood = result.likelihood
        self.k, self.best = self.likelihood.names.index(name), result.point
        self.lowest = self.base = result.nll
        self.error = result.errors[name]
        self.direction = inverse[self.k] / inverse[self.k, self.k]  # how the others follow, at first
        self.scale = inverse[self.k, self.k] / self.error**2

    def _sigmas(self, x: Floats) -> float:
        return math.sqrt(2.0 * self.scale * max(self.likelihood(x) - self.base, 0.0))

    def _within_limits(self, x: Floats) -> Floats:
        return np.clip(x, *np.transpose(self.likelihood.limits))

    def looks_parabolic(self) -> bool:
        """From two evaluations, with the other parameters on a straight line."""
        ends = (self._within_limits(self.best + step * self.error * self.direction) for step in (-2, 2))
        return all(abs(self._sigmas(x) / 2 - 1) < 0.8 * _PARABOLIC for x in ends)

    def rise_from_physical(self, physical: Sequence[Limits]) -> None:
        """Count the rise from the best physical point.

        Beyond that range a density is no probability, and a few events can raise the likelihood without end.
        """
        bounded = copy.copy(self.likelihood)
        bounded.limits = [
            (max(a[0], b[0]), min(a[1], b[1])) for a, b in zip(bounded.limits, physical, strict=True)
        ]
        if any(not low <= x <= high for x, (low, high) in zip(self.best, bounded.limits, strict=True)):
            self.base = max(self.lowest, bounded(approach(bounded, bounded.start, 30, 1e-3)[0]))

    def _minimum_near(self, known: Floats, value: float) -> Floats | None:
        """None if the parameter moved too far from the `known` point for every event to keep a density."""
        moved = known.copy()
        moved[self.k] = value
        followed = self._within_limits(known + (value - known[self.k]) * self.direction)
        start = min(followed, moved, key=self.likelihood)
        if self.likelihood.evaluate(start).impossible:
            return None
        pinned = copy.copy(self.likelihood)
        pinned.limits = [(value, value) if k == self.k else each for k, each in enumerate(pinned.limits)]
        return approach(pinned, start, 30, 1e-3)[0]

    def _end(self, side: int, sigmas: float, inner: Floats) -> Floats | None:
        """The point beyond `inner` where the profile has risen by `sigmas`, or meets a limit."""
        centre, limit = self.best[self.k], self.likelihood.limits[self.k][side > 0]
        near, reached = abs(inner[self.k] - centre), self._sigmas(inner)
        distance, outer = near + (sigmas - reached) * self.error, None
        for _ in range(_STEPS):
            distance = min(distance, abs(limit - centre))
            x = self._minimum_near(inner, centre + side * distance)
            if x is None:
                distance = 0.5 * (near + distance)
                continue
            if self.likelihood(x) < self.lowest - 0.1:  # a second, deeper minimum
                return None
            found = self._sigmas(x)
            if abs(found - sigmas) < 0.01 or (found < sigmas and distance == abs(limit - centre)):
                return x
            if found > sigmas:
                outer = distance, found
            else:
                inner, near, reached = x, distance, found
            if outer is None:
                distance *= min(sigmas / max(found, 1e-9), 1.5)
            elif outer[0] - near < 0.005 * self.error:
                return x
            else:
                share = (sigmas - reached) / (outer[1] - reached)
                distance = near + min(max(share, 0.1), 0.9) * (outer[0] - near)
        return None

    def intervals(self, count: int) -> list[Interval] | None:
        """At 1σ, 2σ …, from the best value. None if one does not close."""
        ends = np.zeros((count, 2))
        for column, side in enumerate((-1, 1)):
            x: Floats | None = self.best
            for row in range(count):
                if x is None or (x := self._end(side, row + 1.0, x)) is None:
                    return None
                ends[row, column] = x[self.k] - self.best[self.k]
        return [(low, high) for low, high in ends.tolist()]


def settle_error(result: FitResult, inverse: Floats, name: str) -> str:
    """Give a parameter profile errors if it needs them. Returns why it has no error at all, if so."""
    error, likelihood = result.errors[name], result.likelihood
    value, edges = result.values[name], likelihood.parameters[name].physical
    is_precise = likelihood.effective_events >= _MANY_EVENTS and error < _SMALL_ERROR * max(1.0, value)
    if is_precise and edges[0] + _CLEAR * error < value < edges[1] - _CLEAR * error:
        return ""
    profile = Profile(result, inverse, name)
    count = likelihood.events_bearing_on(result.point, profile.k)
    needed = np.clip(_EVENTS_EACH * (len(likelihood.names) - len(likelihood.constraints)), *_EVENTS_ASKED)
    if count < needed and name not in likelihood.constraints:
        return f"too few events bear on {name}: {count:.0f}, where this fit needs {needed}"
    if profile.looks_parabolic():
        return ""
    profile.rise_from_physical([likelihood.parameters[each].physical for each in likelihood.names])
    if (found := profile.intervals(2)) is None:
        return f"the likelihood has no closed 2σ interval around {name}, so the events do not determine it"
    if max(abs(abs(end) / (2 * error) - 1) for end in found[1]) > _PARABOLIC:
        result.minos[name], result.profile[name] = found
        result.errors[name] = max(map(abs, found[1])) / 2
    return ""
