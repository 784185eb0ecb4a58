"""Minimise a Likelihood: Fisher scoring to come close in a few evaluations, then one step with the Hessian.

Where scoring does not come close enough, Migrad and Hesse take over.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from iminuit import Minuit

from y4s.core.errors import InputError
from y4s.core.records import Floats, Integers
from y4s.fitting.engine.dual import Values
from y4s.fitting.engine.likelihood import Evaluation, Likelihood
from y4s.fitting.engine.result import FitResult

ALL_HELD = "no floating parameter has a minimum within its limits"
_CLOSE = 1e-4  # in −ln L, as Migrad asks
_SAME_CURVATURE = 0.05  # standard deviations, within which one Hessian holds
_TOUCHING = 0.01  # standard deviations from a limit
_FAR = 100.0  # in −ln L
_SCORING_STEPS, _ATTEMPTS = 50, 4
_NO_INFORMATION = 1e-10
_FLAT = 1e-5  # a curvature, in units of the parameters' own, that the differences cannot tell from zero


def _held(likelihood: Likelihood, x: Floats, at: Evaluation) -> dict[int, str]:
    """The parameters that have no parabolic minimum, with the reason."""
    held = {}
    for k, (low, high) in enumerate(likelihood.limits):
        if at.information[k, k] < _NO_INFORMATION:
            held[k] = "not determined by these events"
        elif (x[k] <= low and at.gradient[k] >= 0) or (x[k] >= high and at.gradient[k] <= 0):
            held[k] = "at its limit"
    return held


def _free(x: Floats, held: Collection[int]) -> Integers:
    return np.array([k for k in range(len(x)) if k not in held], np.int64)


def approach(
    likelihood: Likelihood, start: Floats, steps: int, close: float, still: Collection[int] = ()
) -> tuple[Floats, float]:
    """Damped Newton steps within the limits, with Fisher's matrix for the Hessian.

    Gives the point reached, and by how much the next step promised to lower −ln L. The parameters with
    the indices `still` do not move.
    """
    low, high = np.reshape(likelihood.limits, (-1, 2)).T
    x = np.clip(start, low, high)
    at, damping, promised = likelihood.evaluate(x), 1e-9, math.inf
    secants: list[tuple[Floats, Floats]] = []
    for _ in range(steps):
        free = _free(x, {*still, *_held(likelihood, x, at)})
        scale = np.sqrt(at.information.diagonal()[free])
        if not np.isfinite(scale).all():
            break
        matrix = _corrected(at.information, secants)[np.ix_(free, free)] / np.outer(scale, scale)
        matrix, slope = matrix + damping * np.eye(len(free)), at.gradient[free] / scale
        # A width or a lifetime may at most halve or double, lest it leap into another part's role.
        lowest, highest = np.where(low > 0, np.clip([x / 2, 2 * x], low, high), [low, high])
        # A fraction nears zero by stages: at zero, the few events that need it would have next to no density.
        lowest = np.where((low == 0) & (x > 1e-6), x / 10, lowest)
        step = _step_within(matrix, slope, (lowest - x)[free] * scale, (highest - x)[free] * scale)
        promised = -step @ (slope + 0.5 * matrix @ step)
        if 0.0 <= promised < close:
            break
        trial = x.copy()
        trial[free] += step / scale
        trial = np.where(trial < low + 1e-12, low, np.where(trial > high - 1e-12, high, trial))
        there = likelihood.evaluate(trial)
        # A long step can gain more than the wall costs, and behind the wall there is no slope to lead back.
        is_allowed = there.impossible <= at.impossible and np.isfinite(there.information).all()
        if there.value < at.value and is_allowed:
            short = at.value - there.value < 0.5
            secants = [*secants[-5:], (trial - x, there.gradient - at.gradient)] if short else []
            x, at, damping = trial, there, max(0.2 * damping, 1e-9)
        else:
            secants, damping = [], max(8.0 * damping, 0.01)
    return x, promised


def _corrected(information: Floats, secants: Sequence[tuple[Floats, Floats]]) -> Floats:
    """Fisher's matrix with BFGS updates from recent steps: it is the Hessian only where the model is true."""
    matrix = information
    for step, change in secants:
        expected = matrix @ step
        if step @ change > 0.05 * step @ expected > 0:
            matrix = matrix + np.outer(change, change) / (step @ change)
            matrix = matrix - np.outer(expected, expected) / (step @ expected)
    return matrix


def _step_within(matrix: Floats, slope: Floats, low: Floats, high: Floats) -> Floats:
    """Newton's step. What would cross a limit stops on it, and the rest is solved for again."""
    step, moving = np.zeros(len(slope)), np.ones(len(slope), bool)
    while moving.any():
        pull = slope + matrix[:, ~moving] @ step[~moving]
        target = step.copy()
        target[moving] = np.linalg.solve(matrix[np.ix_(moving, moving)], -pull[moving])
        crossing = np.flatnonzero(moving & ((target < low) | (target > high)))
        if not len(crossing):
            return target
        shares = (np.clip(target, low, high) - step)[crossing] / (target - step)[crossing]
        step += shares.min() * (target - step)
        moving[crossing[shares.argmin()]] = False
    return step


class Settled(NamedTuple):
    """An auxiliary fit at its best point. Its parameters need not each be determined."""

    likelihood: Likelihood
    point: Floats

    @property
    def values(self) -> dict[str, float]:
        return self.likelihood.values | dict(zip(self.likelihood.names, self.point.tolist(), strict=True))

    @property
    def duals(self) -> Values:
        return self.likelihood.duals(self.point)

    @property
    def covariance(self) -> Floats:
        """From Fisher's matrix. Where that says nothing, a parameter is taken to fill its limits evenly."""
        flat = 12.0 / np.ptp(self.likelihood.limits, axis=1) ** 2
        matrix = self.likelihood.evaluate(self.point).information + np.diag(flat)
        scale = np.outer(*[np.sqrt(matrix.diagonal())] * 2)
        return np.linalg.pinv(matrix / scale, hermitian=True) / scale


def auxiliary(
    density: Any, blocks: Any, fixed: Values, shape: Mapping[str, Any], **options: Any
) -> Likelihood:
    """The likelihood of a shape, {name: (start, low, high)}."""
    values, limits = {**fixed, **{n: shape[n][0] for n in shape}}, {n: shape[n][1:] for n in shape}
    return Likelihood(density, blocks, values, shape, limits=limits, **options)


def settle(likelihood: Likelihood, what: str) -> Settled:
    x, promised = approach(likelihood, likelihood.start, 200, 0.005)
    if not promised < 0.5:
        raise InputError(f"the fit to {what} did not converge; its shapes do not describe these events")
    return Settled(likelihood, x)


class _Reduced:
    """A likelihood as Minuit sees it: without the held parameters."""

    errordef = 0.5

    def __init__(self, likelihood: Likelihood, x: Floats, free: Integers) -> None:
        self.likelihood, self.x, self.free = likelihood, x, free
        self.steps = likelihood.evaluate(x).information.diagonal()[free] ** -0.5
        self.convex = False
        self._curvature: tuple[Floats, Floats] | None = None

    def full(self, y: Any) -> Floats:
        x = self.x.copy()
        x[self.free] = y
        return x

    def __call__(self, y: Floats) -> float:
        return self.likelihood(self.full(y))

    def gradient(self, y: Floats) -> Floats:
        return self.likelihood.gradient(self.full(y))[self.free]

    def hessian(self, y: Floats) -> Floats:
        """It costs an evaluation a parameter, so it is kept nearby.

        Minuit cannot take a negative curvature from us. It gets the size, and `convex` keeps the sign.
        """
        moved = y - self._curvature[0] if self._curvature else y
        if self._curvature is None or moved @ self._curvature[1] @ moved > _SAME_CURVATURE**2:
            scale = np.outer(self.steps, self.steps)
            scaled = self.likelihood.hessian(self.full(y), list(self.free)) * scale
            curvatures, axes = np.linalg.eigh(np.nan_to_num(scaled))
            self.convex = bool(curvatures[0] > _FLAT)
            self._curvature = np.array(y), (axes * np.maximum(abs(curvatures), _FLAT)) @ axes.T / scale
        return self._curvature[1]

    def minuit(self, exact_hessian: bool) -> Any:
        names = [self.likelihood.names[k] for k in self.free]
        hessian = self.hessian if exact_hessian else None
        minuit = Minuit(self, self.x[self.free], name=names, grad=self.gradient, hessian=hessian)
        minuit.errors, minuit.limits = self.steps, [self.likelihood.limits[k] for k in self.free]
        minuit.strategy = 0
        return minuit


class _Minimum(NamedTuple):
    x: Floats
    at: Evaluation  # there, or within _SAME_CURVATURE of it
    held: dict[int, str]
    covariance: Any  # of the others; None if there is none
    edm: float
    fault: str


def _last_step(reduced: _Reduced, held: dict[int, str]) -> _Minimum | None:
    """Newton's, if it is so short that its end needs no evaluation, and stays clear of the limits."""
    y, at = reduced.x[reduced.free], reduced.likelihood.evaluate(reduced.x)
    scale = np.outer(reduced.steps, reduced.steps)
    covariance = np.linalg.inv(reduced.hessian(y) * scale) * scale
    step = -covariance @ at.gradient[reduced.free]
    edm = -0.5 * float(step @ at.gradient[reduced.free])
    low, high = np.transpose(reduced.likelihood.limits)[:, reduced.free]
    is_clear = np.all(np.minimum(y + step - low, high - y - step) > _TOUCHING * reduced.steps)
    if not (reduced.convex and is_clear and 2.0 * edm < _SAME_CURVATURE**2):
        return None
    return _Minimum(reduced.full(y + step), at._replace(value=at.value - edm), held, covariance, edm, "")


def _finish(likelihood: Likelihood, x: Floats) -> _Minimum:
    """One step, or else Migrad and Hesse: again if they fail, or if a parameter reaches or leaves a limit."""
    low, high = np.reshape(likelihood.limits, (-1, 2)).T
    for attempt in range(_ATTEMPTS):
        held = _held(likelihood, x, at := likelihood.evaluate(x))
        if len(held) == len(x):
            return _Minimum(x, at, held, None, math.nan, ALL_HELD)
        reduced = _Reduced(likelihood, x, _free(x, held))
        if attempt:  # Migrad's own estimate of the Hessian is the safer one far from the minimum
            reduced.x = reduced.full(reduced.minuit(exact_hessian=False).migrad(1000, iterate=1).values)
        elif found := _last_step(reduced, held):
            return found
        minuit = reduced.minuit(exact_hessian=True).migrad(300, iterate=1).hesse()
        x = reduced.full(minuit.values)
        # Minuit only ever comes close to a limit.
        touching = np.zeros(len(x))
        touching[reduced.free] = _TOUCHING * reduced.steps
        snapped = np.where(x - low < touching, low, np.where(high - x < touching, high, x))
        x = snapped if likelihood(snapped) < likelihood(x) + 0.2 * _CLOSE else x
        fault = _fault(minuit, reduced.convex)
        if _held(likelihood, x, at := likelihood.evaluate(x)).keys() != held.keys():
            fault = fault or "parameters keep reaching and leaving their limits"
        if not fault:
            break
    return _Minimum(x, at, held, minuit.covariance, minuit.fmin.edm, fault)


def _fault(minuit: Any, convex: bool) -> str:
    if minuit.fmin.has_reached_call_limit:
        return "Migrad reached its limit of calls"
    if not (convex and minuit.fmin.has_posdef_covar):
        return "the Hessian is not positive definite, so the events do not determine all floating parameters"
    return "" if minuit.valid else f"Migrad did not converge: EDM = {minuit.fmin.edm:.2g}"


def minimise(likelihood: Likelihood, start: Floats | None = None) -> FitResult:
    """The minimum, with the errors that the Hessian gives."""
    names = likelihood.names
    if not names:
        raise InputError("every parameter is fixed, so there is nothing to fit")
    near = likelihood.start if start is None else start
    # A step in the linear parameters alone is cheap, and while S and A are 0 the events say nothing of Δm.
    if curved := [k for k, name in enumerate(names) if name not in likelihood.linear]:
        near, _ = approach(likelihood, near, 1, _FAR, still=curved)
    # The more events there are, the less the curvature changes over a share of the errors.
    likelihood.evaluate(near)
    close = _CLOSE * min(max(likelihood.effective_events / 10_000, 1.0), 5.0)
    near, _ = approach(likelihood, near, _SCORING_STEPS, close)
    x, at, held, of_free, edm, reason = _finish(likelihood, near)
    likelihood.at_minimum, free = at, _free(x, held)
    covariance = np.full((len(x), len(x)), np.nan)
    if of_free is not None:
        covariance[np.ix_(free, free)] = of_free
    errors = np.sqrt(covariance.diagonal())
    if at.impossible:
        reason = f"the density is not positive for {at.impossible} events"
    return FitResult(
        reason,
        likelihood.values | dict(zip(names, x.tolist(), strict=True)),
        dict(zip(names, errors.tolist(), strict=True)),
        covariance / np.outer(errors, errors),
        at.value,
        edm,
        {names[k]: why for k, why in held.items()},
        n_events=likelihood.n_events,
        likelihood=likelihood,
    )
