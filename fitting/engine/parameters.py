"""A fit's parameters, and the likelihood in which the user chooses those that float."""

import fnmatch
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from y4s.core.errors import InputError, did_you_mean
from y4s.core.records import Columns, Floats
from y4s.fitting.engine.dual import Number, Values
from y4s.fitting.engine.likelihood import UNLIMITED, Likelihood, Limits
from y4s.fitting.engine.minimise import minimise
from y4s.fitting.engine.result import FitResult
from y4s.fitting.engine.uncertainties import Profile, settle_error, widen_errors

Names = str | Iterable[str] | Mapping[str, Any]  # names or patterns such as "w_*", with or without values


class Parameter(NamedTuple):
    """One parameter of a kind of fit. A fit is invalid if a `measured` one ends without an error."""

    value: float
    limits: Limits = UNLIMITED  # within which it has a meaning
    floats: bool = False  # unless the user says otherwise
    measured: bool = False  # it is what the fit is for, so the fit is invalid if it has no error
    start: float | None = None  # when it floats; by default its value
    search: Limits | None = None  # narrower limits for the minimiser
    error: float = 0.0  # of its value, for a constraint
    constrained: bool = False  # it floats within that error
    physical: Limits = UNLIMITED  # a fit may pass these by chance, but not by far
    usual: float | None = None  # fixed at this value, it goes without saying


class FitLikelihood(Likelihood):
    """The likelihood of one kind of fit. `fix`, `free` and `constrain` are those of `y4s.likelihood`."""

    def __init__(
        self,
        kind: Any,
        density: Callable[[Values, Any], Number],
        blocks: Iterable[Any],
        parameters: Mapping[str, Parameter],
        *,
        fix: Names = (),
        free: Names = (),
        constrain: Names = (),
        **options: Any,
    ) -> None:
        self.kind, self.parameters = kind, parameters
        self.left_out: Counter[str] = Counter()
        self.notes: list[str] = []
        self.inputs: dict[str, Any] = {"fit": kind.name}
        fixed, freed, bound = (matched(names, parameters) for names in (fix, free, constrain))
        if both := sorted(fixed.keys() & {*freed, *bound}):
            raise InputError(f"{both[0]} cannot be both fixed and floating")
        usual = [name for name, parameter in parameters.items() if parameter.floats]
        floating = {name: parameters[name] for name in (*usual, *freed, *bound) if name not in fixed}
        bound = {name: None for name, p in floating.items() if p.constrained and name not in freed} | bound
        constraints = {name: _constraint(name, parameters[name], given) for name, given in bound.items()}
        self.stated = {name: mean for name, (mean, _) in constraints.items()}
        self.stated |= {name: value for name, value in (fixed | freed).items() if value is not None}
        for name, value in self.stated.items():
            low, high = parameters[name].limits
            if not (isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high):
                raise InputError(f"{name} = {value} is outside [{low}, {high}]")
        values = {name: parameter.value for name, parameter in parameters.items()}
        values |= {name: p.start for name, p in floating.items() if p.start is not None} | self.stated
        limits = {
            name: (min(p.search[0], values[name]), max(p.search[1], values[name])) if p.search else p.limits
            for name, p in floating.items()
        }
        options |= {"constraints": constraints, "limits": limits}
        super().__init__(density, blocks, values, floating, **options)
        self.measured = [name for name, parameter in floating.items() if parameter.measured]

    def __repr__(self) -> str:
        return f"<−ln L of the fit '{self.kind.name}', a function of [{', '.join(self.names)}]>"

    def systematics(self, result: FitResult) -> dict[str, dict[str, float]]:
        """By measured parameter, the shifts from the errors of fixed ones."""
        return {}

    def outside_scatter(self, result: FitResult) -> list[Floats]:
        """Covariances of the gradient from fixed inputs that other events gave, as a sideband's shape."""
        return []

    def sweights(self, result: FitResult) -> Columns:
        raise InputError("this fit gives no sWeights")

    def fault(self, result: FitResult) -> str:
        """Why a fit that converged is invalid all the same, if it is."""
        for name in self.measured:
            value, error, (low, high) = (
                result.values[name],
                result.errors[name],
                self.parameters[name].physical,
            )
            if not low - 3.5 * error < value < high + 3.5 * error:
                return f"{name} is far outside its physical range, [{low:g}, {high:g}]"
            if error > high - low:
                return f"{name} is not determined: its error is larger than its physical range"
        return ""

    def _settle_errors(self, result: FitResult, minos: Iterable[str]) -> None:
        self.inverse_hessian = inverse = result.covariance
        widen_errors(result, self.outside_scatter(result))
        for name in minos:
            if name not in result.held and (found := Profile(result, inverse, name).intervals(1)):
                result.minos[name] = found[0]
            elif name not in result.held:
                result.notes.append(f"Minos found no interval for {name}.")
        for name in self.measured:
            result.reason = result.reason or settle_error(result, inverse, name)
        result.reason = result.reason or self.fault(result)

    def fit(self, minos: bool | Names = False, systematics: bool = False) -> FitResult:
        """Minimise. `minos=True` asks for the intervals of the measured parameters."""
        wanted = (self.measured if minos else []) if isinstance(minos, bool) else matched(minos, self.names)
        result = minimise(self)
        if result.valid and (lost := [name for name in self.measured if name in result.held]):
            result.reason = f"{lost[0]} is {result.held[lost[0]]}"
        if systematics and result.valid:  # while the covariance is still the Hessian's inverse
            result.systematics = self.systematics(result)
            if not result.systematics:
                result.notes.append("No systematic error: no fixed resolution parameter has an error.")
        if result.valid:
            self._settle_errors(result, wanted)
        fixed = [name for name, p in self.parameters.items() if p.measured and name not in self.names]
        if fixed := [name for name in fixed if self.values[name] != self.parameters[name].usual]:
            result.notes.append(f"Fixed: {', '.join(f'{n} = {self.values[n]:.5g}' for n in fixed)}.")
        result.notes += self.notes
        result.left_out, result.inputs = dict(self.left_out), self.inputs | {"constraints": self.constraints}
        if self.weighted:
            result.inputs["effective_events"] = self.effective_events
            result.notes.append(
                f"Weighted: the events are worth {self.effective_events:,.0f} unweighted ones."
            )
        if result.profile:
            result.notes.append(
                "The likelihood is no parabola, so quote the profile intervals. The error after ± is half "
                "the longer side of the 2σ interval."
            )
        return result


def matched(names: Names, known: Iterable[str]) -> dict[str, Any]:
    """Each parameter that a name or pattern matches, with the value given, or None."""
    if not isinstance(names, Mapping):
        names = dict.fromkeys([names] if isinstance(names, str) else names)
    found: dict[str, Any] = {}
    for pattern, value in names.items():
        matches = [name for name in known if fnmatch.fnmatchcase(name, pattern)]
        if not matches:
            hint = did_you_mean(pattern, known) or f" It has {', '.join(known)}."
            raise InputError(f"this fit has no parameter '{pattern}'.{hint}")
        found |= dict.fromkeys(matches, value)
    return found


def _constraint(name: str, parameter: Parameter, given: Any) -> tuple[float, float]:
    if given is None and not parameter.error:
        raise InputError(f"the fit has no error for {name}; give the constraint's mean and width")
    if given is not None and np.shape(given) != (2,):
        raise InputError(f"the constraint on {name} is a pair, (mean, width), not {given!r}")
    mean, width = (parameter.value, parameter.error) if given is None else given
    if not 0 < width < math.inf:
        raise InputError(f"the constraint on {name} needs a positive width, not {width}")
    return float(mean), float(width)
