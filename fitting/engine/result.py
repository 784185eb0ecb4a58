"""What a fit found, as data, JSON, text and HTML."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from y4s.core.records import Floats
from y4s.fitting.engine.shown import Shown, folded, heading, paragraphs, table

Interval = tuple[float, float]  # its ends, less the best value

FORMAT = 1


class Errors(dict[str, float]):
    """Those of the floating parameters. That of A is also found under C."""

    def __missing__(self, name: str) -> float:
        if name != "C" or "A" not in self:
            raise KeyError(name)
        return self["A"]


@dataclass
class FitResult(Shown):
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

    def _cells(self, name: str) -> tuple[str, str, str]:
        """A parameter's value, its error, and what else there is to say of it."""
        if name in self.held:
            return f"{self.values[name]:.5g}", "", self.held[name]
        value, error = self.quoted(name).split(" ± ")
        remarks, n = [], digits(self.errors[name])
        if name in self.profile:
            ends = *self.minos[name], *self.profile[name]
            remarks.append("profile {:+.{n}f} {:+.{n}f} (1σ), {:+.{n}f} {:+.{n}f} (2σ)".format(*ends, n=n))
        elif name in self.minos:
            remarks.append("Minos {:+.{n}f} {:+.{n}f}".format(*self.minos[name], n=n))
        if name in self.systematics:
            remarks.append(f"± {self.systematic_error(name):.{n + 1}f} (resolution)")
        return value, error, "   ".join(remarks)

    def _rows(self) -> Iterator[tuple[str, str, str, str]]:
        for name in self.errors:
            yield name, *self._cells(name)
            if name == "A" and self._has_c:
                yield "C", *self._cells("C")[:2], "= −A"

    @property
    def _quality(self) -> str:
        return f", −ln L = {self.nll:.2f}" if math.isfinite(self.nll) else ""

    @property
    def _headline(self) -> str:
        verdict = "Valid fit" if self.valid else f"INVALID fit ({self.reason})"
        return f"{verdict} of {self.n_events:,} events{self._quality}"

    @property
    def _remarks(self) -> list[str]:
        names = list(self.errors)
        strong = [
            f"{names[j]}–{names[i]} {self.correlation[i, j]:+.2f}"
            for i in range(len(names))
            for j in range(i)
            if abs(self.correlation[i, j]) >= 0.5
        ]
        lines = [f"Correlations beyond 0.5: {', '.join(strong)}"] if strong else []
        return lines + [f"Left out: {count:,} {why}" for why, count in self.left_out.items()] + self.notes

    def __str__(self) -> str:
        rows = [
            f"  {name:<22}{value:>11}" + f" ± {error}" * bool(error) + f"   {remark}" * bool(remark)
            for name, value, error, remark in self._rows()
        ]
        return "\n".join([self._headline, *rows, *self._remarks])

    def _html(self) -> Iterator[str]:
        yield heading(self._headline, is_bad=not self.valid)
        yield table(("Parameter", "Value", "Error", ""), self._rows())
        yield paragraphs(self._remarks)
        if len(names := list(self.errors)) > 1:
            rows = (
                [name, *(f"{x:+.2f}" if math.isfinite(x) else "–" for x in row)]
                for name, row in zip(names, self.correlation, strict=True)
            )
            yield folded("Correlations", table(["", *names], rows))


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
