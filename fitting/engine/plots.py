"""What the figures of all fits share."""

from typing import Any, NamedTuple

import numpy as np

from y4s.core.records import Floats
from y4s.fitting.engine.result import FitResult

COLOURS = "#0072B2", "#D55E00"
SYMBOLS = {
    "tau_b0": (r"$\tau(B^0)$", " ps"),
    "tau_bplus": (r"$\tau(B^+)$", " ps"),
    "delta_m": (r"$\Delta m$", " /ps"),
    **{name: (f"${name}$", "") for name in "SAC"},
    "dgamma_over_gamma": (r"$\Delta\Gamma/\Gamma$", ""),
    "re_z": ("Re $z$", ""),
    "im_z": ("Im $z$", ""),
    "q_over_p": ("$|q/p|$", ""),
    "S_plus": ("$S^+$", ""),
    "S_minus": ("$S^-$", ""),
    "sin_2phi1": (r"$\sin 2\phi_1$", ""),
    "cos_2phi1": (r"$\cos 2\phi_1$", ""),
    "f_0": ("$f_0$", ""),
    "f_perp": (r"$f_\perp$", ""),
    "delta_par": (r"$\delta_\parallel$", ""),
    "delta_perp": (r"$\delta_\perp$", ""),
}


class Projection(NamedTuple):
    """Events in equal bins. Each curve is a part of the density, in events a bin, at `points`."""

    edges: Floats
    counts: Floats
    curves: Floats  # with an even number of steps in each bin
    variances: Floats | None = None  # Σw² in each bin, for weighted events

    @classmethod
    def empty(cls, edges: Floats, parts: int, steps: int, weighted: bool) -> "Projection":
        bins = len(edges) - 1
        return cls(
            edges, np.zeros(bins), np.zeros((parts, steps * bins + 1)), np.zeros(bins) if weighted else None
        )

    def fill(self, x: Floats, weights: Floats | None) -> None:
        self.counts[:] += np.histogram(x, self.edges, weights=weights)[0]
        if self.variances is not None and weights is not None:
            self.variances[:] += np.histogram(x, self.edges, weights=weights**2)[0]

    def plus(self, other: "Projection") -> "Projection":
        """The events and curves of both."""
        variances = None if self.variances is None else np.add(self.variances, other.errors**2)
        return Projection(self.edges, self.counts + other.counts, self.curves + other.curves, variances)

    @property
    def centres(self) -> Floats:
        return 0.5 * (self.edges[1:] + self.edges[:-1])

    @property
    def errors(self) -> Floats:
        return np.sqrt(self.counts if self.variances is None else self.variances)

    @property
    def points(self) -> Floats:
        return np.linspace(self.edges[0], self.edges[-1], self.curves.shape[1])

    @property
    def expected(self) -> Floats:
        """Each bin's content, by Simpson's rule."""
        total = self.curves.sum(axis=0)
        panels = (total[:-1:2] + 4.0 * total[1::2] + total[2::2]) / 6.0
        return panels.reshape(len(self.counts), -1).mean(axis=1)

    @property
    def pulls(self) -> Floats:
        """The signed root of the Poisson deviance, which is near a unit Gaussian even for few events."""
        n, mean = self.counts, self.expected + 1e-300
        if self.variances is not None:  # a bin with few events takes the variance that it expects
            return (n - mean) / np.sqrt(np.maximum(self.variances, mean * self.variances.sum() / n.sum()))
        deviance = 2.0 * (mean - n + n * np.log(np.maximum(n, 1.0) / mean))
        return np.sign(n - mean) * np.sqrt(abs(deviance))

    def draw_counts(self, axes: Any, colour: str, unit: str, line: str = "-", **marks: Any) -> None:
        edges, counts, seen = self.edges, self.counts, self.errors > 0
        centres, marks = self.centres, {"color": colour, "ms": 3.5} | marks
        axes.errorbar(centres[seen], counts[seen], self.errors[seen], fmt="o", lw=0.9, **marks)
        axes.plot(self.points, self.curves.sum(axis=0), color=colour, ls=line, lw=1.4)
        axes.set(ylabel=f"Events / {edges[1] - edges[0]:.2g} {unit}", xlim=edges[[0, -1]])

    def draw_pulls(self, axes: Any, colour: str, label: str) -> None:
        axes.stairs(self.pulls, self.edges, fill=True, color=colour, alpha=0.6)
        reach = max(4.0, 1.1 * abs(self.pulls).max())
        axes.set(xlabel=label, ylabel="Pull", ylim=(-reach, reach))


def new_figure(result: FitResult, width: float, height: float) -> Any:
    """With the result as its title. It needs no display."""
    from y4s.fitting.engine.figure import Figure

    figure = Figure(figsize=(width, height), layout="constrained")
    figure.suptitle(title_of(result, result.likelihood.measured))
    return figure


def title_of(result: FitResult, measured: list[str]) -> str:
    shown = {name: SYMBOLS.get(name, (name, "")) for name in (*SYMBOLS, *measured)}
    quoted = [
        f"{s} = {result.quoted(name)}{unit}" for name, (s, unit) in shown.items() if name in result.errors
    ]
    return ("" if result.valid else "INVALID FIT:  ") + ",   ".join(quoted)
