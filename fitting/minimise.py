"""Minimise a Likelihood: Fisher scoring to come close in a few evaluations, then Migrad and Hesse."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from iminuit import Minuit

from y4s.core.errors import InputError
from y4s.core.records import Floats, Integers
from y4s.fitting.likelihood import Evaluation, Likelihood
from y4s.fitting.result import FitResult

_CLOSE = 2e-5  # in −ln L; a tenth of what Migrad asks
_SCORING_STEPS = 25
_NO_INFORMATION = 1e-10


def _held(likelihood: Likelihood, x: Floats, at: Evaluation) -> dict[int, str]:
    """The parameters that have no parabolic minimum, with the reason."""
    held = {}
    for k, (low, high) in enumerate(likelihood.limits):
        if at.information[k, k] < _NO_INFORMATION:
            held[k] = "not determined by these events"
        elif (x[k] <= low and at.gradient[k] >= 0) or (x[k] >= high and at.gradient[k] <= 0):
            held[k] = "at its limit"
    return held


def _free(x: Floats, held: dict[int, str]) -> Integers:
    return np.array([k for k in range(len(x)) if k not in held], np.int64)


def approach(likelihood: Likelihood, start: Floats | None = None, steps: int = _SCORING_STEPS) -> Floats:
    """Damped Newton steps within the limits, with Fisher's matrix for the Hessian."""
    low, high = np.reshape(likelihood.limits, (-1, 2)).T
    x = np.clip(likelihood.start if start is None else start, low, high)
    at, damping = likelihood.evaluate(x), 1e-9
    for _ in range(steps):
        free = _free(x, _held(likelihood, x, at))
        scale = np.sqrt(at.information.diagonal()[free])
        if not np.isfinite(scale).all():
            break
        matrix, slope = at.information[np.ix_(free, free)] / np.outer(scale, scale), at.gradient[free] / scale
        step = np.linalg.solve(matrix + damping * np.eye(len(free)), -slope)
        if -0.5 * step @ slope < _CLOSE:
            break
        trial = x.copy()
        trial[free] += step / scale
        trial = np.clip(trial, low, high)
        there = likelihood.evaluate(trial)
        if there.value < at.value:
            x, at, damping = trial, there, max(0.2 * damping, 1e-9)
        else:
            damping = max(8.0 * damping, 0.01)
    return x


class _Reduced:
    """A likelihood as Minuit sees it: without the held parameters."""

    errordef = 0.5

    def __init__(self, likelihood: Likelihood, x: Floats, free: Integers) -> None:
        self.likelihood, self.x, self.free = likelihood, x, free
        self.steps = likelihood.evaluate(x).information.diagonal()[free] ** -0.5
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
        """It costs an evaluation for each parameter, so it is kept while none moves by 2% of its error."""
        if self._curvature is None or (abs(y - self._curvature[0]) > 0.02 * self.steps).any():
            self._curvature = np.array(y), self.likelihood.hessian(self.full(y), list(self.free))
        return self._curvature[1]

    def minuit(self, exact_hessian: bool) -> Any:
        names = [self.likelihood.names[k] for k in self.free]
        hessian = self.hessian if exact_hessian else None
        minuit = Minuit(self, self.x[self.free], name=names, grad=self.gradient, hessian=hessian)
        minuit.errors, minuit.limits = self.steps, [self.likelihood.limits[k] for k in self.free]
        minuit.strategy = 0
        return minuit


def _migrad(likelihood: Likelihood, x: Floats) -> tuple[Floats, dict[int, str], Any]:
    """Migrad and Hesse, again if a parameter reaches or leaves a limit meanwhile."""
    low, high = np.reshape(likelihood.limits, (-1, 2)).T
    held, minuit = _held(likelihood, x, likelihood.evaluate(x)), None
    for attempt in range(4):
        if len(held) == len(x):
            return x, held, None
        reduced = _Reduced(likelihood, x, _free(x, held))
        if attempt:  # Migrad's own estimate of the Hessian is the safer one far from the minimum
            reduced.x = reduced.full(reduced.minuit(exact_hessian=False).migrad(2000, iterate=1).values)
        minuit = reduced.minuit(exact_hessian=True).migrad(500, iterate=1).hesse()
        x = reduced.full(minuit.values)
        # Minuit only ever comes close to a limit.
        touching = np.zeros(len(x))
        touching[reduced.free] = 0.01 * reduced.steps
        snapped = np.where(x - low < touching, low, np.where(high - x < touching, high, x))
        x = snapped if likelihood(snapped) < likelihood(x) + _CLOSE else x
        now = _held(likelihood, x, likelihood.evaluate(x))
        if attempt == 3 or (now.keys() == held.keys() and not _fault(minuit)):
            break
        held = now
    return x, held, minuit


def _fault(minuit: Any) -> str:
    state = minuit.fmin
    if state.has_reached_call_limit:
        return "Migrad reached its limit of calls"
    if state.hesse_failed or state.has_made_posdef_covar or not state.has_posdef_covar:
        return "the Hessian is not positive definite: the events do not determine all floating parameters"
    return "" if minuit.valid else f"Migrad did not converge: EDM = {state.edm:.2g}"


def minimise(likelihood: Likelihood, minos: Sequence[str] = (), start: Floats | None = None) -> FitResult:
    """Fit, with Minos errors for the parameters named in `minos`."""
    names = likelihood.names
    if not names:
        raise InputError("every parameter is fixed, so there is nothing to fit")
    x, held, minuit = _migrad(likelihood, approach(likelihood, start))
    at, free = likelihood.evaluate(x), _free(x, held)
    covariance = np.full((len(x), len(x)), np.nan)
    if minuit is not None and minuit.covariance is not None:
        covariance[np.ix_(free, free)] = minuit.covariance
    errors = np.sqrt(covariance.diagonal())
    reason = "no floating parameter has a minimum within its limits" if minuit is None else _fault(minuit)
    if at.impossible:
        reason = f"the density is not positive for {at.impossible} events"
    result = FitResult(
        reason,
        likelihood.values | dict(zip(names, x.tolist(), strict=True)),
        dict(zip(names, errors.tolist(), strict=True)),
        covariance / np.outer(errors, errors),
        at.value,
        math.nan if minuit is None else minuit.fmin.edm,
        {names[k]: why for k, why in held.items()},
        n_events=likelihood.n_events,
        likelihood=likelihood,
    )
    for name in minos:
        if result.valid and name not in result.held:
            interval = minuit.minos(name).merrors[name]
            if interval.is_valid:
                result.minos[name] = interval.lower, interval.upper
            else:
                result.notes.append(f"Minos found no interval for {name}.")
    return result
