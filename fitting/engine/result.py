"""What a fit found, as data, JSON and text."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from y4s.core.records import Floats

Interval = tuple[float, float]  # its ends, less the best value

FORMAT = 1


class Errors(dict[str, float]):
    """Those of the floating parameters. That of A is also found under C."""

    def __missing__(self, name: str) -> float:
        if name != "C" or "A" not in self:
            raise KeyError(name)
        return self["A"]


@dataclass
class FitResult:
    """`values` has every parameter. `errors` has the floating ones, in the order of `correlation`.

    A parameter that ended at a limit, or that the events do not determine, is in `held` with the reason.
    Its error is NaN, and the others' errors take it as fixed.

    Where the likelihood is no parabola, `minos` and `profile` have the 1σ and 2σ intervals of its profile,
    and the error is half the longer side of the second. A result with A also has C = −A.
    """

    reason: str  # why the fit is invalid; empty if it is valid
    values: dict[str, float]
    errors: dict[str, float]
    correlation: Floats
    nll: float
    edm: float  # the estimated distance to the minimum, in −ln L
    held: dict[str, str] = field(default_factory=dict)
    minos: dict[str, Interval] = field(default_factory=dict)
    profile: dict[str, Interval] = field(default_factory=dict)
    systematics: dict[str, dict[str, float]] = field(default_factory=dict)  # by parameter, then by source
    n_events: int = 0
    left_out: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    inputs: dict[str, Any] = field(default_factory=dict)  # what was fitted, and with which resolution
    likelihood: Any = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        self.errors = Errors(self.errors)
        if "A" in self.values and "C" not in self.errors:
            self.values["C"] = 0.0 - self.values["A"]

    @property
    def _has_c(self) -> bool:
        return "A" in self.errors and "A" not in self.held and "C" not in self.errors

    @property
    def valid(self) -> bool:
        return not self.reason

    @property
    def point(self) -> Floats:
        """The floating parameters' values."""
        return np.array([self.values[name] for name in self.errors])

    @property
    def covariance(self) -> Floats:
        """With zeros for the held parameters."""
        errors = np.array(list(self.errors.values()))
        return np.nan_to_num(self.correlation * np.outer(errors, errors))

    def systematic_error(self, name: str) -> float:
        return math.hypot(*self.systematics[name].values())

    def _entry(self, name: str) -> dict[str, Any]:
        entry: dict[str, Any] = {"value": self.values[name], "error": self.errors[name]}
        if name in self.held:
            entry["held"] = self.held[name]
        if name in self.minos:
            entry["minos"] = self.minos[name]
        if name in self.profile:
            entry["profile_2sigma"] = self.profile[name]
        if name in self.systematics:
            entry |= {"systematic": self.systematic_error(name), "shifts": self.systematics[name]}
        return entry

    def to_dict(self) -> dict[str, Any]:
        """The content of `--json`."""
        c = (
            {"C": {"value": self.values["C"], "error": self.errors["C"], "derived": "-A"}}
            if self._has_c
            else {}
        )
        content = {
            "format": FORMAT,
            "valid": self.valid,
            "reason": self.reason or None,
            "parameters": {name: self._entry(name) for name in self.errors} | c,
            "correlation": {"names": list(self.errors), "matrix": self.correlation.tolist()},
            "fixed": {name: value for name, value in self.values.items() if name not in {*self.errors, *c}},
        }
        extras = "nll", "edm", "n_events", "left_out", "notes", "inputs"
        return without_nan(content | {name: getattr(self, name) for name in extras})

    def plot(self) -> Any:
        """A matplotlib Figure of the events with the fitted curves."""
        return self.likelihood.kind.plot(self)

    def quoted(self, name: str) -> str:
        """Such as "0.703 ± 0.012"."""
        return "{:.{n}f} ± {:.{n}f}".format(self.values[name], self.errors[name], n=digits(self.errors[name]))

    def _line(self, name: str) -> str:
        if name in self.held:
            return f"  {name:<22}{self.values[name]:>11.5g}   {self.held[name]}"
        value, error = self.quoted(name).split(" ± ")
        line, n = f"  {name:<22}{value:>11} ± {error}", digits(self.errors[name])
        if name in self.profile:
            ends = *self.minos[name], *self.profile[name]
            line += "   profile {:+.{n}f} {:+.{n}f} (1σ), {:+.{n}f} {:+.{n}f} (2σ)".format(*ends, n=n)
        elif name in self.minos:
            line += "   Minos {:+.{n}f} {:+.{n}f}".format(*self.minos[name], n=n)
        if name in self.systematics:
            line += f"   ± {self.systematic_error(name):.{n + 1}f} (resolution)"
        return line

    def __str__(self) -> str:
        verdict = "Valid fit" if self.valid else f"INVALID fit ({self.reason})"
        names = list(self.errors)
        lines = [
            f"{verdict} of {self.n_events:,} events" + f", −ln L = {self.nll:.2f}" * math.isfinite(self.nll)
        ]
        for name in names:
            lines += (
                [self._line(name), f"{self._line('C')}   = −A"]
                if name == "A" and self._has_c
                else [self._line(name)]
            )
        strong = [
            f"{names[j]}–{names[i]} {self.correlation[i, j]:+.2f}"
            for i in range(len(names))
            for j in range(i)
            if abs(self.correlation[i, j]) >= 0.5
        ]
        lines += [f"Correlations beyond 0.5: {', '.join(strong)}"] if strong else []
        lines += [f"Left out: {count:,} {why}" for why, count in self.left_out.items()]
        return "\n".join(lines + self.notes)


def digits(error: float) -> int:
    """The decimal places that show two figures of an error."""
    return min(9, max(0, 1 - math.floor(math.log10(error)))) if 0 < error < math.inf else 4


def without_nan(content: Any) -> Any:
    """JSON has no NaN, so it becomes null."""
    if isinstance(content, dict):
        return {key: without_nan(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [without_nan(value) for value in content]
    return None if isinstance(content, float) and not math.isfinite(content) else content
