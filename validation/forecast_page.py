"""A sensitivity study as a page, and its figures."""

import json
from collections.abc import Mapping
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from y4s.fitting.sensitivity.forecast import Projection
from y4s.fitting.sensitivity.result import LIMIT, SOURCES, Sensitivity, error_text, rounded, sigma
from y4s.validation.findings import Plot, ReportTable
from y4s.validation.page import details, document, element, figure_of, table_of

# A variable's name in text and in a figure, and its unit.
_VARIABLES = {
    "sig_mbc": ("M_bc", "$M_{bc}$", "GeV"),
    "sig_delta_e": ("ΔE", r"$\Delta E$", "GeV"),
    "sig_cos_theta_by": ("cos θ_BY", r"$\cos\theta_{BY}$", ""),
}
# Okabe and Ito's colours, in the order of SOURCES.
_COLOURS = dict(zip(SOURCES, ("#0072B2", "#56B4E9", "#009E73", "#F0E442", "#D55E00", "#E69F00"), strict=True))
_PANEL = 5.9, 4.7  # inches


def plots(result: Sensitivity) -> list[Plot]:
    spectra = Plot(
        "spectra",
        "Expected candidates",
        "Each variable is shown in the signal region of the other, and the dashed lines are its own. The "
        "hatching is the simulation's uncertainty, where it has events: each may stand for many. A continuum "
        "that is extrapolated is drawn smooth.",
        partial(_spectra, result),
    )
    errors = Plot(
        "errors",
        "Statistical errors against luminosity",
        f"The band reaches from the error with no background to its upper limit {LIMIT}.",
        partial(_errors, result),
    )
    return [spectra, errors] if result.forecast.errors else [spectra]


def _panels(count: int) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(count * _PANEL[0], _PANEL[1]), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def _spectra(result: Sensitivity) -> Figure:
    projections = result.forecast.projections
    figure, panels = _panels(len(projections))
    for axes, (name, projection) in zip(panels, projections.items(), strict=True):
        _stack(axes, projection)
        for edge in result.forecast.region[name]:
            axes.axvline(edge, ymax=0.62, color="0.25", linestyle="--", linewidth=1)
        _, symbol, unit = _VARIABLES[name]
        width = projection.edges[1] - projection.edges[0]
        axes.set_xlabel(f"{symbol} ({unit})" if unit else symbol)
        axes.set_ylabel(f"Events / {1000 * width:.2g} MeV" if unit else f"Events / {width:.2g}")
    handles, labels = panels[0].get_legend_handles_labels()
    panels[0].legend(handles[::-1], labels[::-1], loc="upper left", labelspacing=0.25)
    return figure


def _stack(axes: Axes, projection: Projection) -> None:
    edges, below = projection.edges, np.zeros(len(projection.error))
    for source in (source for source in reversed(SOURCES) if source in projection.events):
        above, label = below + projection.events[source], SOURCES[source][1]
        axes.stairs(above, edges, baseline=below, fill=True, color=_COLOURS[source], label=label)
        below = above
    low, high = np.maximum(below - projection.error, 0.0), below + projection.error
    axes.stairs(high, edges, baseline=low, fill=True, facecolor="none", edgecolor="0.3", hatch="////", lw=0)
    axes.set(xlim=edges[[0, -1]], ylim=(0, 1.55 * high.max()))


def _errors(result: Sensitivity) -> Figure:
    figure, panels = _panels(len(result.forecast.errors))
    luminosities = np.array([row["luminosity"] for row in result.by_luminosity()])
    fall = np.sqrt(result.luminosity / luminosities)
    for axes, (name, error) in zip(panels, result.forecast.errors.items(), strict=True):
        low, high = error.without_background * fall, error.limit * fall
        axes.fill_between(luminosities, low, high, color=_COLOURS["signal"], alpha=0.2, linewidth=0)
        axes.plot(luminosities, error.value * fall, color=_COLOURS["signal"], linewidth=1.9)
        label = f"{result.luminosity:,g} /fb: {error_text(error)}"
        axes.plot(result.luminosity, error.value, "ko", label=label)
        axes.set(xscale="log", yscale="log", xlim=luminosities[[0, -1]])
        axes.set(xlabel="Luminosity (/fb)", ylabel=sigma(name))
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
            axis.set_minor_formatter(NullFormatter())
        axes.grid(color="0.9")
        axes.legend(loc="upper right")
    return figure


def render(result: Sensitivity, images: Mapping[str, bytes]) -> str:
    """`images` has each figure's PNG under its name."""
    spectra, *errors = (figure_of(plot, images[plot.name]) for plot in plots(result))
    inputs = dict(result.inputs)
    texts = {"Decay file": inputs.pop("decay_text"), "Selection": inputs.pop("selection_text")}
    body = [
        element(
            "p", f"For a branching fraction of {inputs['branching']:.3g}: {rounded(result.produced)} decays."
        ),
        table_of(ReportTable("", ["Quantity", "Expected"], result.headline())),
        *(element("p", note, "summary fail" if note == result.shortage else "note") for note in result.notes),
        *_yields(result),
        spectra,
        *(_precision(result) if errors else ()),
        *errors,
        *_efficiency(result),
        element("h2", "Inputs"),
        *(details(title, text) for title, text in texts.items()),
        details("Version and settings", json.dumps(inputs, indent=2, ensure_ascii=False)),
    ]
    return document(f"Sensitivity of {result.title}", body)


def _yields(result: Sensitivity) -> list[str]:
    region = " and ".join(
        f"{low:g} < {_VARIABLES[name][0]} < {high:g} {_VARIABLES[name][2]}".strip().replace("-", "−")
        for name, (low, high) in result.forecast.region.items()
    )
    sizes = ", ".join(f"{rounded(size)} /fb of {source}" for source, size in result.simulated.items())
    text = (
        f"The signal region is {region}. The background is scaled from {sizes}, without the signal's decay."
    )
    parts = [element("h2", "Yields"), element("p", text)]
    if cut := result.forecast.cut:
        text = (
            f"The cut continuum_score ≥ {cut.min_score:g} gives the least error. In the training it kept "
            f"{cut.signal:.0%} of the signal and {cut.continuum:.1%} of the continuum."
        )
        parts.append(element("p", text))
    header = "Source", "Events", "Simulated candidates", "Method"
    return [*parts, table_of(ReportTable("", header, result.yield_rows()))]


def _precision(result: Sensitivity) -> list[str]:
    errors = result.forecast.errors
    rows = [
        [f"{row['luminosity']:,g}", rounded(row["n_signal"])]
        + [error_text(error, row["luminosity"] / result.luminosity) for error in errors.values()]
        for row in result.by_luminosity()
    ]
    text = (
        "These are the statistical errors of an unbinned fit in the signal region, with known resolution and "
        "background. The uncertainty on each comes from the size of the simulation; where it is large, the "
        f"upper limit {LIMIT} is given."
    )
    header = ["Luminosity, /fb", "Signal", *map(sigma, errors)]
    return [element("h2", "Expected errors"), element("p", text), table_of(ReportTable("", header, rows))]


def _efficiency(result: Sensitivity) -> list[str]:
    generated = result.steps[0].left
    rows = [[step.reason, f"{step.left:,}", f"{step.left / generated:.1%}"] for step in result.steps]
    table = ReportTable("", ["Lost because", "Signal events left", "Share"], rows)
    return [element("h2", "Efficiency"), table_of(table)]
