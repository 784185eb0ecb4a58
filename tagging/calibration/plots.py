"""Figures of a calibration and of a binned asymmetry fit. They need no display; save them with `.savefig`."""

import numpy as np
from matplotlib.figure import Figure, SubFigure

from y4s.fitting.bfactory.plots import COLOURS
from y4s.tagging.asymmetry import AsymmetryResult
from y4s.tagging.calibration.wrong_tags import Calibration
from y4s.tagging.charm.inputs import KINDS
from y4s.tagging.charm.performance import CharmPerformance


def plot_calibration(found: Calibration) -> Figure:
    figure = Figure(figsize=(6.4, 6.4), layout="constrained")
    _draw_calibration(figure, found)
    return figure


def plot_charm(found: CharmPerformance) -> Figure:
    figure = Figure(figsize=(12.0, 6.0), layout="constrained")
    left, right = np.ravel(figure.subfigures(1, 2, squeeze=False))
    axes = left.subplots()
    shown = KINDS[0], "kaon, no same-side pion", "proton, no kaon or same-side pion", "only other pions"
    for name, colour in zip(shown, (*COLOURS, "#009E73", "grey"), strict=True):
        counts = np.array(found.groups[name].spectrum)
        label = f"{name}: ⟨r⟩ = {found.groups[name].mean_r.value:.2f}"
        axes.stairs(
            counts / max(counts.sum(), 1), np.linspace(-1, 1, len(counts) + 1), color=colour, label=label
        )
    axes.set(xlabel="q r × true flavour", ylabel="Share of the group", yscale="log", xlim=(-1, 1))
    axes.set_title("By the tracks that show the flavour")
    axes.legend(frameon=False, loc="upper left")
    _draw_calibration(right, found.calibration)
    return figure


def _draw_calibration(figure: Figure | SubFigure, found: Calibration) -> None:
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[3, 1.3])
    eta = np.array([0.0, 0.5])
    for axes, points, line, label in (
        (top, found.w, found.w_line, "w"),
        (bottom, found.dw, found.dw_line, "Δw"),
    ):
        axes.plot(eta, eta * (axes is top), ":", color="grey", label="w = η")
        axes.plot(eta, line(eta), color=COLOURS[0], label="Linear fit")
        axes.errorbar(found.eta, *points, fmt="ko", ms=4, label="Measured")
        axes.set(ylabel=label, xlim=eta)
    if np.isfinite(found.stored_w).any():
        top.plot(found.eta, found.stored_w, "s", color=COLOURS[1], mfc="none", ms=8, label="Stored w")
    top.legend(frameon=False)
    top.set_title(
        f"Calibration {found.method}: εD² = ({100 * found.power.value:.1f} ± {100 * found.power.error:.1f})%"
    )
    bottom.set_xlabel("η = (1 − r)/2")


def plot_asymmetries(result: AsymmetryResult) -> Figure:
    """A row for each sample and a column for each bin of tag quality, as Fig. 10 of hep-ex/0609034."""
    shape = len(result.samples), len(result.samples[0].total)
    figure = Figure(figsize=(1.0 + 2.3 * shape[1], 0.8 + 2.5 * shape[0]), layout="constrained")
    for row, sample in zip(figure.subplots(*shape, sharey=True, squeeze=False), result.samples, strict=True):
        expected, centres = sample.expected(result.values), 0.5 * (sample.edges[1:] + sample.edges[:-1])
        for k, axes in enumerate(row):
            axes.axhline(0, color="grey", lw=0.6)
            axes.stairs(expected[k], sample.edges, baseline=None, color=COLOURS[0], lw=1.4)
            axes.errorbar(centres, sample.asymmetry[k], sample.error(expected)[k], fmt="ko", ms=3, lw=0.9)
            axes.set(xlabel=sample.axis, ylim=(-1.05, 1.05))
            axes.set_title(f"Quality bin {k + 1}", fontsize=10)
        row[0].set_ylabel(f"Asymmetry, {sample.name}", parse_math=False)
    delta_m = f"Δm = {result.quoted('delta_m')} /ps,   " if "delta_m" in result.errors else ""
    figure.suptitle(
        f"{'' if result.valid else 'INVALID FIT:  '}{delta_m}χ²/ndf = {2 * result.nll:.1f}/{result.ndf}"
    )
    return figure
