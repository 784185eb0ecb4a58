"""Fits of many toys: their pulls, their spread beside Fisher's bound, and a linearity scan."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from y4s.core.errors import InputError
from y4s.core.records import Floats
from y4s.fitting.engine.parameters import FitLikelihood
from y4s.fitting.engine.plots import COLOURS, SYMBOLS
from y4s.fitting.engine.result import FORMAT, FitResult, without_nan
from y4s.fitting.engine.shown import Shown

SCAN = np.linspace(-0.9, 0.9, 7)  # true S, as a share of the largest that A allows
_SYSTEMATICS_EVENTS = 100_000
_HEADER = (
    f"{'true':>30}{'bias':>12}{'spread':>20}{'error':>9}{'Fisher':>9}{'pull mean':>17}{'pull width':>16}"
    f"{'in 1σ':>8}{'in 2σ':>7}"
)
_ROW = (
    "{name:21}{true:9.{n}f}{bias:+12.{n}f} ± {bias_error:<8.{n}f}{spread:9.{n}f}{mean_error:9.{n}f}"
    "{fisher_error:9.{n}f}"
    "{pull_mean:+9.3f} ± {pull_mean_error:5.3f}{pull_width:8.3f} ± {pull_width_error:5.3f}"
    "{coverage_1sigma:8.1%}{coverage_2sigma:7.1%}"
)
_LINE = "Linearity in S: slope {slope:.4f} ± {slope_error:.4f}, offset {offset:+.4f} ± {offset_error:.4f}"
_PULLS = "mean {pull_mean:+.2f} ± {pull_mean_error:.2f}, width {pull_width:.2f} ± {pull_width_error:.2f}"


class Toy(NamedTuple):
    """One toy's fit. Each mapping is by floating parameter."""

    reason: str  # why it is invalid; empty if it is valid
    values: dict[str, float]
    errors: dict[str, float]
    truth: dict[str, float]
    pulls: dict[str, float]
    information: Floats  # Fisher's matrix at the truth, in the order of `values`


@dataclass(frozen=True)
class ToyFit:
    """Called with an index, it makes and fits that toy. The result depends on nothing else."""

    maker: Callable[..., Callable[[int, int], Any]]  # maker(truth, n_events)(seed, index)
    builder: Callable[..., FitLikelihood]  # builder(truth, events, **options)
    truth: Mapping[str, float]
    n_events: int
    inputs: Mapping[str, Any] = field(default_factory=dict)  # for the study's record
    seed: int = 0
    options: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def events(self) -> Callable[[int, int], Any]:
        return self.maker(self.truth, self.n_events)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "events"}

    def likelihood(self, events: Any) -> FitLikelihood:
        return self.builder(self.truth, events, threads=1, **self.options)

    def __call__(self, index: int) -> Toy:
        events = self.events(self.seed, index)
        try:
            likelihood = self.likelihood(events)
        except InputError as error:  # such as a sideband that came out too small
            return Toy(str(error), {}, {}, {}, {}, np.zeros((0, 0)))
        # A constraint stands for another measurement, which each toy must repeat too.
        rng = np.random.default_rng([self.seed, index, 1])
        likelihood.constraints = {n: (rng.normal(*c), c[1]) for n, c in likelihood.constraints.items()}
        result = likelihood.fit()
        true = {name: self.truth.get(name, likelihood.parameters[name].value) for name in likelihood.names}
        information = likelihood.evaluate(list(true.values())).information
        if likelihood.signed:  # signed weights make no likelihood, and so have no bound
            information = np.zeros_like(information)
        values, pulls = {n: result.values[n] for n in true}, {n: _pull(result, n, true[n]) for n in true}
        return Toy(result.reason, values, result.errors, true, pulls, information)

    def scan(self, example: FitLikelihood) -> list["ToyFit"]:
        """The same toys at other values of S."""
        cosine = self.truth.get("A", self.truth.get("C"))
        if "S" not in example.names or cosine is None:
            raise InputError("the linearity scan needs one S, which floats, and one A or C")
        reach = np.sqrt(max(1.0 - cosine**2, 0.0))
        return [replace(self, truth={**self.truth, "S": float(s)}) for s in SCAN * reach]

    def systematics(self) -> dict[str, dict[str, float]]:
        """From one large toy, so that the shifts are those expected rather than one sample's own."""
        result = self.likelihood(self.maker(self.truth, _SYSTEMATICS_EVENTS)(self.seed, 0)).fit(
            systematics=True
        )
        if not result.systematics:
            raise InputError(
                f"the large toy is invalid: {result.reason}"
                if result.reason
                else "no fixed resolution parameter has an error"
            )
        return result.systematics


def _pull(result: FitResult, name: str, true: float) -> float:
    """With profile errors, it is 1 and 2 where the truth lies at the end of those intervals."""
    residual = result.values[name] - true
    if name not in result.profile:
        return residual / result.errors[name]
    one, two = (max(abs(ends[name][residual < 0]), 1e-12) for ends in (result.minos, result.profile))
    size = (
        abs(residual) / one if abs(residual) <= one else 1 + (abs(residual) - one) / max(two - one, 0.1 * one)
    )
    return float(np.copysign(size, residual))


def _mean_and_width(numbers: Floats) -> tuple[float, float]:
    numbers = numbers[np.isfinite(numbers)]
    return (float(numbers.mean()), float(numbers.std(ddof=1))) if len(numbers) > 1 else (np.nan, np.nan)


class Ensemble:
    """Toys with one truth. The arrays and the summary hold the valid ones."""

    def __init__(self, toys: Sequence[Toy]) -> None:
        self.toys = list(toys)
        self.failures = Counter(toy.reason.partition(": ")[0] for toy in toys if toy.reason)
        self.valid = [toy for toy in toys if not toy.reason]
        if len(self.valid) < 2:
            raise InputError(f"fewer than two toys gave a valid fit: {self.failures.most_common(1)[0][0]}")
        # A small toy may have an empty r bin, and so lack a parameter.
        self.names = list(max(self.valid, key=lambda toy: len(toy.values)).values)

    def _column(self, part: str, name: str) -> Floats:
        return np.array([getattr(toy, part).get(name, np.nan) for toy in self.valid])

    def values(self, name: str) -> Floats:
        return self._column("values", name)

    def residuals(self, name: str) -> Floats:
        return self.values(name) - self._column("truth", name)

    def pulls(self, name: str) -> Floats:
        return self._column("pulls", name)

    def fisher_errors(self) -> dict[str, float]:
        """The spread that the mean information at the truth allows: the Cramér–Rao bound."""
        matrix = np.mean([toy.information for toy in self.valid if list(toy.values) == self.names], axis=0)
        scale = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), np.inf))
        variances = np.linalg.pinv(matrix / np.outer(scale, scale), hermitian=True).diagonal() / scale**2
        return dict(
            zip(self.names, np.sqrt(np.where(variances > 0, variances, np.nan)).tolist(), strict=True)
        )

    def summary(self) -> dict[str, dict[str, float]]:
        rows, fisher = {}, self.fisher_errors()
        for name in self.names:
            (bias, spread), (mean, width) = map(_mean_and_width, (self.residuals(name), self.pulls(name)))
            count = max(2, int(np.isfinite(self.pulls(name)).sum()))
            rows[name] = {
                "true": float(np.nanmean(self._column("truth", name))),
                "bias": bias,
                "bias_error": spread / len(self.valid) ** 0.5,
                "spread": spread,
                "mean_error": _mean_and_width(self._column("errors", name))[0],
                "fisher_error": fisher[name],
                "pull_mean": mean,
                "pull_mean_error": width / count**0.5,
                "pull_width": width,
                "pull_width_error": width / (2 * (count - 1)) ** 0.5,
                **{f"coverage_{k}sigma": float(np.sum(abs(self.pulls(name)) < k) / count) for k in (1, 2)},
            }
        return rows


@dataclass
class ToyStudy(Shown):
    """What `y4s.toys` returns."""

    ensemble: Ensemble
    inputs: dict[str, Any]
    scan: list[Ensemble] = field(default_factory=list)  # one for each true S
    systematics: dict[str, dict[str, float]] = field(default_factory=dict)  # by parameter, then by source

    def linearity(self) -> dict[str, Any]:
        """The mean fitted S at each true S, and the straight line through them."""
        rows = [ensemble.summary()["S"] for ensemble in self.scan]
        true, bias, error = (np.array([row[key] for row in rows]) for key in ("true", "bias", "bias_error"))
        (slope, offset), covariance = np.polyfit(true, true + bias, 1, w=1 / error, cov="unscaled")
        line = {"slope": slope, "slope_error": covariance[0, 0] ** 0.5}
        line |= {"offset": offset, "offset_error": covariance[1, 1] ** 0.5}
        points = {"true": true.tolist(), "fitted": (true + bias).tolist(), "error": error.tolist()}
        return points | {key: float(value) for key, value in line.items()}

    def to_dict(self) -> dict[str, Any]:
        """The content of `--json`."""
        content = {
            "format": FORMAT,
            "inputs": self.inputs,
            "n_valid": len(self.ensemble.valid),
            "failures": dict(self.ensemble.failures),
            "parameters": self.ensemble.summary(),
            "linearity": self.linearity() if self.scan else None,
            "systematics": {
                name: {"total": float(np.hypot.reduce([0.0, *shifts.values()])), "shifts": shifts}
                for name, shifts in self.systematics.items()
            },
            "toys": [
                {"valid": not t.reason, "values": t.values, "errors": t.errors, "pulls": t.pulls}
                for t in self.ensemble.toys
            ],
        }
        return without_nan(content)

    def __str__(self) -> str:
        ensemble = self.ensemble
        valid, made = len(ensemble.valid), len(ensemble.toys)
        lines = [f"{valid:,} of {made:,} toys gave a valid fit (seed {self.inputs['seed']})."]
        lines += [f"  {count:,} did not: {reason}" for reason, count in ensemble.failures.items()]
        lines.append(_HEADER)
        for name, row in ensemble.summary().items():
            digits = 1 if abs(row["true"]) >= 100 else 6 if row["spread"] < 1e-3 else 4
            lines.append(_ROW.format(name=name, n=digits, **row))
        if self.scan:
            lines.append(_LINE.format(**self.linearity()))
        for name, entry in self.to_dict()["systematics"].items():
            largest = sorted(entry["shifts"].items(), key=lambda item: -abs(item[1]))[:3]
            sources = ", ".join(f"{source} {shift:+.4f}" for source, shift in largest)
            lines.append(f"Resolution systematic on {name}: {entry['total']:.4f} (largest: {sources})")
        return "\n".join(lines)

    def plot(self) -> Any:
        """A matplotlib Figure: the physics parameters' pulls, and the linearity scan if there is one."""
        from y4s.fitting.engine.figure import Figure

        summary = self.ensemble.summary()
        names = [name for name in summary if name in SYMBOLS] or list(summary)[:4]
        count = len(names) + bool(self.scan)
        figure = Figure(figsize=(4.4 * count, 3.8), layout="constrained")
        panels = figure.subplots(1, count, squeeze=False)[0]
        for axes, name in zip(panels, names, strict=False):
            pulls, x = self.ensemble.pulls(name), np.linspace(-5, 5, 201)
            axes.hist(np.clip(pulls, -5, 5), 25, range=(-5, 5), color=COLOURS[0], alpha=0.6)
            axes.plot(x, 0.4 * len(pulls) * np.exp(-0.5 * x * x) / np.sqrt(2 * np.pi), "k", lw=1.2)
            axes.set_title(_PULLS.format(**summary[name]), fontsize=10)
            axes.set(xlabel=f"Pull of {SYMBOLS.get(name, [name])[0]}", ylabel="Toys / 0.4", xlim=(-5, 5))
        if self.scan:
            line, axes = self.linearity(), panels[-1]
            true = np.array(line["true"])
            axes.axhline(0, color="grey", lw=0.6)
            axes.errorbar(true, line["fitted"] - true, line["error"], fmt="ko", ms=4, lw=1)
            axes.plot(true, line["offset"] + (line["slope"] - 1) * true, color=COLOURS[1])
            axes.set_title("slope {slope:.3f} ± {slope_error:.3f}".format(**line), fontsize=10)
            axes.set(xticks=[-1, -0.5, 0, 0.5, 1], xlabel="True $S$", ylabel="Mean fitted $S$ − true $S$")
        return figure
