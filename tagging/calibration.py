"""How well a tagger works: its efficiency, w and Δw in bins of r, their lines in η, and εD².

w is the mean of the wrong-tag rates of a true B0 (or B+) and of its antiparticle, and Δw the first minus
the second. η = (1 − r)/2 is the tagger's own estimate of w.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import chdtrc

from y4s.core.columns import in_memory, joined, take
from y4s.core.errors import InputError
from y4s.core.records import Columns, Floats, Integers
from y4s.fitting.bfactory.kinds import MixingFit, fit_samples
from y4s.fitting.bfactory.selection import select
from y4s.fitting.bfactory.wrong_tags import R_BINS, R_EDGES
from y4s.fitting.engine.events import columns_of
from y4s.fitting.engine.result import FitResult, without_nan
from y4s.fitting.engine.shown import Shown
from y4s.fitting.resolution.function import Resolution

FORMAT = 1
BIN_EDGES = np.array([0.0, *R_EDGES, 1.0])
N_BINS = len(R_BINS)
_LEAST_P = 0.001  # of a line's χ²


class WithError(NamedTuple):
    value: Any
    error: Any


@dataclass(frozen=True)
class Line:
    """p0 + p1 (η − centre). The centre is the tagged events' mean η."""

    p0: WithError
    p1: WithError
    correlation: float
    centre: float
    chi2: float
    ndf: int

    def __call__(self, eta: ArrayLike) -> Floats:
        return self.p0.value + self.p1.value * (np.asarray(eta) - self.centre)

    @property
    def rejected(self) -> bool:
        """Whether the bins rule out a straight line, as those of B± do."""
        return self.ndf > 0 and bool(chdtrc(self.ndf, self.chi2) < _LEAST_P)

    @classmethod
    def fit(cls, eta: Floats, values: Floats, covariance: Floats, centre: float) -> "Line":
        """Through the bins' values at their mean η, which a linear relation passes exactly."""
        known = np.isfinite(values) & np.isfinite(covariance.diagonal())
        if known.sum() < 2:
            return cls(
                WithError(math.nan, math.nan), WithError(math.nan, math.nan), math.nan, centre, math.nan, 0
            )
        weight = np.linalg.inv(covariance[np.ix_(known, known)])
        design = np.array([np.ones(known.sum()), eta[known] - centre])
        spread = np.linalg.inv(design @ weight @ design.T)
        best, errors = spread @ design @ weight @ values[known], np.sqrt(spread.diagonal())
        residual = values[known] - best @ design
        p0, p1 = map(WithError, best.tolist(), errors.tolist())
        chi2 = float(residual @ weight @ residual)
        return cls(p0, p1, float(spread[0, 1] / errors.prod()), centre, chi2, int(known.sum()) - 2)

    def __str__(self) -> str:
        return (
            "({:.4f} ± {:.4f}) + ({:.3f} ± {:.3f})".format(*self.p0, *self.p1)
            + f" (η − {self.centre:.4f}), χ²/ndf = {self.chi2:.1f}/{self.ndf}"
            + (": not linear" if self.rejected else "")
        )


@dataclass(frozen=True)
class Calibration(Shown):
    """Arrays have a value for each bin of r: NaN where the events do not give one."""

    method: str
    n_events: int  # untagged ones too
    counts: Integers
    eta: Floats
    stored_w: Floats  # the mean of the events' own w
    efficiency: WithError
    efficiency_difference: WithError  # a B0's minus a B̄0's; it needs the flavour, so mixing leaves it NaN
    w: WithError
    dw: WithError
    power: WithError  # εD², summed over the bins
    w_line: Line
    dw_line: Line
    notes: list[str] = field(default_factory=list)
    edges = BIN_EDGES

    def apply(self, r: ArrayLike) -> tuple[Floats, Floats]:
        """Each event's w and Δw from the two lines. A rejected line is moved, in each bin, onto its value."""
        eta = 0.5 * (1.0 - np.asarray(r))
        w, dw = (
            line(eta) + line.rejected * np.nan_to_num(bins.value - line(self.eta))[bin_of(r)]
            for line, bins in ((self.w_line, self.w), (self.dw_line, self.dw))
        )
        w = np.clip(w, 0.0, 1.0)
        reach = 2.0 * np.minimum(w, 1.0 - w)
        return w, np.clip(dw, -reach, reach)

    def to_dict(self) -> dict[str, Any]:
        def plain(item: Any) -> Any:
            if isinstance(item, WithError | Line):
                fields = item._asdict() if isinstance(item, WithError) else vars(item)
                return {name: plain(value) for name, value in fields.items()}
            return item.tolist() if isinstance(item, np.ndarray) else item

        content = {"format": FORMAT, "edges": self.edges} | vars(self)
        return without_nan({name: plain(value) for name, value in content.items()})

    def plot(self) -> Any:
        """A matplotlib Figure."""
        from y4s.fitting.engine.figure import Figure

        self.draw(figure := Figure(figsize=(6.4, 6.4), layout="constrained"))
        return figure

    def draw(self, figure: Any) -> None:
        from y4s.fitting.engine.plots import COLOURS

        top, bottom = figure.subplots(2, sharex=True, height_ratios=[3, 1.3])
        eta = np.array([0.0, 0.5])
        for axes, points, line, label in (
            (top, self.w, self.w_line, "w"),
            (bottom, self.dw, self.dw_line, "Δw"),
        ):
            axes.plot(eta, eta * (axes is top), ":", color="grey", label="w = η")
            axes.plot(eta, line(eta), color=COLOURS[0], label="Linear fit")
            axes.errorbar(self.eta, *points, fmt="ko", ms=4, label="Measured")
            axes.set(ylabel=label, xlim=eta)
        if np.isfinite(self.stored_w).any():
            top.plot(self.eta, self.stored_w, "s", color=COLOURS[1], mfc="none", ms=8, label="Stored w")
        top.legend(frameon=False)
        top.set_title(
            f"Calibration {self.method}: εD² = ({100 * self.power.value:.1f} ± {100 * self.power.error:.1f})%"
        )
        bottom.set_xlabel("η = (1 − r)/2")

    def __str__(self) -> str:
        lines = [
            f"Calibration {self.method}, on {self.n_events:,} events",
            f"  {'r':<13}{'efficiency':>17}{'w':>19}{'stored w':>10}{'Δw':>19}",
        ]
        for k in np.flatnonzero(self.counts):
            efficiency, w, dw = (
                f"{part.value[k]:.4f} ± {part.error[k]:.4f}" for part in (self.efficiency, self.w, self.dw)
            )
            span = f"{self.edges[k]:g}–{self.edges[k + 1]:g}"
            lines.append(f"  {span:<13}{efficiency:>17}{w:>19}{self.stored_w[k]:>10.4f}{dw:>19}")
        lines += [f"   w(η) = {self.w_line}", f"  Δw(η) = {self.dw_line}"]
        power = f"εD² = ({100 * self.power.value:.2f} ± {100 * self.power.error:.2f})%"
        return "\n".join([*lines, f"  ε = {self.efficiency.value.sum():.2%}, {power}", *self.notes])


def bin_of(r: ArrayLike) -> Integers:
    return np.digitize(np.asarray(r), R_EDGES)


def mixed_fraction(tau: float, delta_m: float) -> float:
    """χ_d, the share of B0 pairs that decay with the same flavour."""
    x2 = (tau * delta_m) ** 2
    return 0.5 * x2 / (1.0 + x2)


def signal_rows(events: Any, *names: str) -> Columns:
    """The named columns and the tag's, for the selected events, without those flagged as background."""
    columns = columns_of(events, ["q", "r", *names], {"w": np.nan, "selected": True, "is_background": False})
    columns = take(columns, (columns["selected"] != 0) & (columns["is_background"] == 0))
    r = columns["r"][columns["q"] != 0]
    if not (np.isin(columns["q"], (-1, 0, 1)).all() and ((r >= 0) & (r <= 1)).all()):
        raise InputError("q must be −1, 0 or +1, and a tagged event's r must lie in [0, 1]")
    return columns


def _sums(columns: Columns, values: NDArray[Any] | float = 1.0) -> Floats:
    """Over the tagged events of each bin."""
    tagged = columns["q"] != 0
    weights = np.broadcast_to(values, tagged.shape)[tagged]
    return np.bincount(bin_of(columns["r"][tagged]), weights, N_BINS).astype(float)


@np.errstate(invalid="ignore", divide="ignore")  # an empty bin is NaN
def _summarise(
    method: str, columns: Columns, w: Floats, w_cov: Floats, dw: Floats, dw_cov: Floats
) -> Calibration:
    size, counts = len(columns["q"]), _sums(columns)
    if not counts.any():
        raise InputError(f"there are no tagged events for a calibration {method}")
    efficiency, eta = counts / size, 0.5 * (1.0 - _sums(columns, columns["r"]) / counts)
    # A measured D² is too large by D's variance. The bins' shares are multinomial.
    dilution, known_cov = np.nan_to_num(1.0 - 2.0 * w), np.nan_to_num(w_cov)
    square = dilution**2 - 4.0 * known_cov.diagonal()
    power, slope = efficiency @ square, 4.0 * efficiency * dilution
    variance = slope @ known_cov @ slope + (efficiency @ square**2 - power**2) / size
    variance += 2.0 * np.sum((4.0 * efficiency * known_cov.diagonal()) ** 2)  # all there is where D = 0
    centre = float(np.nansum(eta * counts) / counts.sum())
    return Calibration(
        method=method,
        n_events=size,
        counts=counts.astype(np.int64),
        eta=eta,
        stored_w=_sums(columns, columns.get("w", np.nan)) / counts,
        efficiency=WithError(efficiency, np.sqrt(efficiency * (1.0 - efficiency) / size)),
        efficiency_difference=WithError(*np.full((2, N_BINS), np.nan)),
        w=WithError(w, np.sqrt(w_cov.diagonal())),
        dw=WithError(dw, np.sqrt(dw_cov.diagonal())),
        power=WithError(float(power), math.sqrt(variance)),
        w_line=Line.fit(eta, w, w_cov, centre),
        dw_line=Line.fit(eta, dw, dw_cov, centre),
    )


@np.errstate(invalid="ignore", divide="ignore")
def against(
    flavour: NDArray[Any], columns: Columns, chi: float = 0.0, method: str = "by truth"
) -> Calibration:
    """Count the tags in `columns` that differ from `flavour`, which is itself wrong with probability `chi`.

    For flavour f they are a share χ + (1 − 2χ) w + f Δw/2.
    """
    rates, variances, shares, share_variances = np.zeros((4, 2, N_BINS))
    for row, chosen in enumerate([flavour > 0, flavour < 0]):
        seen, differing = _sums(columns, chosen), _sums(columns, chosen & (columns["q"] * flavour < 0))
        typical = (differing + 0.5) / (seen + 1.0)  # gives a bin without wrong tags an error too
        rates[row], variances[row] = (
            differing / seen,
            np.where(seen > 0, typical * (1 - typical) / seen, np.nan),
        )
        shares[row] = seen / chosen.sum()
        share_variances[row] = shares[row] * (1.0 - shares[row]) / chosen.sum()
    scale, covariance = 1.0 / (1.0 - 2.0 * chi), np.diag(variances.sum(axis=0))
    flavours = np.isfinite(rates).sum(axis=0)  # a sample may be of B+ alone
    w = (np.nansum(rates, axis=0) / flavours - chi) * scale
    w_covariance = np.diag(scale**2 * np.nansum(variances, axis=0) / flavours**2)
    found = _summarise(method, columns, w, w_covariance, rates[0] - rates[1], covariance)
    difference = WithError(scale * (shares[0] - shares[1]), scale * np.sqrt(share_variances.sum(axis=0)))
    notes = ["A bin with one flavour only has that flavour's w, and no Δw."] if 1 in flavours else []
    return replace(found, efficiency_difference=difference, notes=notes)


def by_truth(events: Any) -> Calibration:
    """`events` is a sample, or any table with its flat column names."""
    columns = signal_rows(events, "tag_pdg")
    return against(np.sign(columns["tag_pdg"]), columns)


def from_counting(events: Any, chi: float = 0.0) -> Calibration:
    """Without truth or Δt, from flavour-specific decays: of B±, or of B0 with their `mixed_fraction`."""
    columns = signal_rows(events, "sig_flavour")
    columns = take(columns, columns["sig_flavour"] != 0)
    method = "from the time-integrated mixing" if chi else "from B±"
    if not len(columns["q"]):
        raise InputError(f"a calibration {method} needs selected signal decays that show their flavour")
    return against(-columns["sig_flavour"], columns, chi, method)


def _covariance(result: FitResult) -> Floats:
    """A small w can end at its limit, 0. It is a measurement still, and Fisher's matrix gives its error."""
    errors = np.array(list(result.errors.values()))
    covariance = result.correlation * np.outer(errors, errors)
    information = result.likelihood.evaluate(np.array([result.values[n] for n in result.errors])).information
    for k, name in enumerate(result.errors):
        if result.held.get(name) == "at its limit":
            covariance[k, :] = covariance[:, k] = 0.0
            covariance[k, k] = 1.0 / information[k, k]
    return covariance


def from_mixing(
    samples: Sequence[tuple[Any, Resolution]],
    physics: Mapping[str, float] | None = None,
    threads: int | None = None,
    background: str = "auto",
) -> Calibration:
    """Without truth, from the unbinned Δt fit of flavour-specific B0 decays. Δm floats with w and Δw.

    Each sample comes with its resolution. `physics` gives τ(B0) and Δm's start; by default the world
    averages. `background` is the fit's.
    """
    if not all(in_memory(events).find("r") for events, _ in samples):
        raise InputError("a calibration needs the column 'r'")
    tables = [select(events, MixingFit(), resolution).rows() for events, resolution in samples]
    # Without these two, the fit has one w and one Δw for all events of a bin.
    blind = [{name: column for name, column in table.items() if name not in ("w", "dw")} for table in tables]
    options: dict[str, Any] = {"physics": physics, "background": background, "threads": threads}
    result = fit_samples("mixing", blind, [resolution for _, resolution in samples], free="dw_*", **options)
    if not result.valid:
        raise InputError(f"the mixing fit failed: {result.reason}")
    covariance = np.pad(_covariance(result), (0, 1), constant_values=np.nan)
    parts = []
    for stem in "w", "dw":
        names = [f"{stem}_{k}" for k in R_BINS]
        rows = [list(result.errors).index(name) if name in result.errors else -1 for name in names]
        parts += [
            np.array([result.values.get(name, np.nan) for name in names]),
            covariance[np.ix_(rows, rows)],
        ]
    # The bins' shares are the signal's.
    signal = [take(table, table.get("is_background", np.zeros(len(table["q"]))) == 0) for table in tables]
    columns = joined(
        [{name: table[name] for name in set.intersection(*map(set, tables))} for table in signal]
    )
    notes = [f"Δm = {result.quoted('delta_m')} /ps", *result.notes]
    return replace(_summarise("from mixing", columns, *parts), notes=notes)
