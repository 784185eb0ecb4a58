"""A hadron-collider fit's projections, summed over its categories, and its CP asymmetry."""

from typing import Any

import numpy as np

from y4s.core.columns import take
from y4s.core.records import Floats
from y4s.fitting.engine.plots import COLOURS, Projection, new_figure
from y4s.fitting.engine.result import FitResult
from y4s.fitting.hadron import shapes
from y4s.fitting.hadron.likelihood import HadronLikelihood

_LABELS = {"mass": "Mass (GeV)", "t": "$t$ (ps)", "t_err": r"$\sigma_t$ (ps)"}
_LABELS |= {"eta_os": r"$\eta_\mathrm{OS}$", "eta_ss": r"$\eta_\mathrm{SS}$"}
_BINS, _STEPS = 60, 8  # steps of a curve in each bin


def project(result: FitResult, name: str) -> Projection:
    likelihood: HadronLikelihood = result.likelihood
    model, tagger = likelihood.model, name.removeprefix("eta_")
    span = model.ranges.get(name) or model.knots[tagger]
    edges = np.linspace(span[0], span[-1], _BINS + 1)
    found = Projection.empty(edges, 2, _STEPS, likelihood.weighted)
    for k, category in enumerate(model.categories):
        if k in likelihood.index and (name in model.ranges or tagger in category.taggers):
            p = likelihood.view(result.values, category)
            yields = likelihood.yields_of(result.values, k)[:, None] * (span[-1] - span[0]) / _BINS
            own = take(likelihood.events, likelihood.index == k)
            found.fill(own[name], own.get("weight"))
            found.curves[:] += yields * shapes.marginals(p, model, name, found.points)
    return found


def asymmetry(result: FitResult, edges: Floats) -> tuple[Floats, Floats, Floats]:
    """(B̄0 − B0) / (B̄0 + B0) of the signal in bins of t: measured, its error, and the fit's expectation.

    With x an event's signal probability times its dilution, signed by its tags, Σ x / Σ x² undoes both.
    Each event is weighed against itself with the opposite tags. That gives the expectation, and the offset
    that Δw and the background's tags would leave with no asymmetry, which is taken away.
    """
    likelihood: HadronLikelihood = result.likelihood
    sums = np.zeros((4, len(edges) - 1))
    for block in likelihood.blocks:
        p, taggers, sides = likelihood.view(result.values, block.category), block.category.taggers, []
        if not taggers:
            continue
        for sign in 1, -1:
            events = block.events | {f"d_{name}": sign * block.events[f"d_{name}"] for name in taggers}
            tags = shapes.tag_weights(p | {"production_asymmetry": 0.0}, events, taggers)
            sides.append([*tags, *likelihood.parts(result.values, block._replace(events=events, store={}))])
        either, _, signal, background = np.add(sides[0], sides[1])
        total = signal + background
        by_either, by_flavour, by_signal, by_background = np.subtract(sides[0], sides[1]) / total
        x, offset = -by_flavour * signal / either, by_either * signal / either + by_background
        wx = x * block.events.get("weight", 1.0)
        terms = wx * (1.0 - offset), wx * x, wx * wx, wx * (by_signal + by_background - offset)
        for row, weights in zip(sums, terms, strict=True):
            row += np.histogram(block.events["t"], edges, weights=weights)[0]
    measured, squares, variance, expected = sums
    squares = np.where(
        (squares > 0) & (squares**2 > variance), squares, np.nan
    )  # an error above 1 says nothing
    return measured / squares, np.sqrt(variance) / squares, expected / squares


def _draw(figure: Any, found: Projection, name: str) -> None:
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[4, 1])
    counts, (signal, background) = found.counts, found.curves
    found.draw_counts(top, COLOURS[0], _LABELS[name].partition(" (")[2].removesuffix(")"), color="k", ms=2.5)
    top.plot(found.points, signal, "--", color=COLOURS[0], lw=1.0, label="Signal")
    top.plot(found.points, background, ":", color=COLOURS[1], lw=1.4, label="Background")
    top.set(**{"yscale": "log", "ylim": (0.1, 3 * counts.max())} if name == "t" else {"ylim": (0, None)})
    if name == "mass":
        top.legend(frameon=False)
    found.draw_pulls(bottom, COLOURS[0], _LABELS[name])


def _draw_asymmetry(axes: Any, result: FitResult) -> None:
    low, high = result.likelihood.model.ranges["t"]
    edges = low + (high - low) * np.linspace(0.0, 1.0, 17) ** 2
    measured, error, expected = asymmetry(result, edges)
    axes.axhline(0, color="grey", lw=0.6)
    axes.stairs(expected, edges, baseline=None, color=COLOURS[0], lw=1.4)
    axes.errorbar(0.5 * (edges[1:] + edges[:-1]), measured, error, fmt="ko", ms=3.5, lw=0.9)
    axes.set(xlabel=_LABELS["t"], ylabel=r"Signal $(\bar B^0 - B^0) / (\bar B^0 + B^0)$", ylim=(-1.5, 1.5))


def plot_hadron_fit(result: FitResult, blind: bool = False) -> Any:
    likelihood: HadronLikelihood = result.likelihood
    if likelihood.mass_only:
        figure = new_figure(result, 6.4, 5)
        _draw(figure, project(result, "mass"), "mass")
    elif likelihood.signal_only:
        figure = new_figure(result, 6.4 * (2 - blind), 5)
        first, *others = figure.subfigures(1, 2 - blind, squeeze=False).flat
        _draw(first, project(result, "t"), "t")
        for panel in others:
            _draw_asymmetry(panel.subplots(), result)
    else:
        figure = new_figure(result, 15, 9)
        taggers = sorted({tagger for block in likelihood.blocks for tagger in block.category.taggers})
        panels = list(figure.subfigures(2, 3, squeeze=False).flat)
        if not blind:
            _draw_asymmetry(panels.pop(2).subplots(), result)
        for panel, name in zip(panels, ["mass", "t", "t_err", *(f"eta_{t}" for t in taggers)], strict=False):
            _draw(panel, project(result, name), name)
    return figure
