"""An amplitude fit's figure: where the events lie, and their Δt by tag."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from y4s.fitting.bfactory.amplitudes.acceptance import final_states
from y4s.fitting.bfactory.plots import Sign, draw_by_tag
from y4s.fitting.engine.plots import COLOURS, new_figure
from y4s.fitting.engine.result import FitResult


def _expected(result: FitResult) -> tuple[Any, Any]:
    """The signal and background events that each simulated one stands for."""
    kind, p = result.likelihood.kind, result.values
    rows, counts = kind.acceptance.rows, dict[str | None, Any]()
    for block in result.likelihood.blocks:
        if not block.control:
            columns = block.group.columns
            weights, states = columns.get("weight", np.ones(len(block.group.rows))), final_states(columns)
            purity = columns.get("f_sig", 1.0) if block.background else 1.0
            for prefix, share in (None, purity), (block.background or "", 1.0 - purity):
                counts[prefix] = counts.get(prefix, 0.0) + np.bincount(states, weights * share, 2)

    def spread(prefix: str | None) -> Any:
        shape = kind.signal_shape(p, rows) if prefix is None else kind.background_shape(prefix, p, rows)
        return counts[prefix][final_states(rows)] * sum(kind.acceptance.shares) * shape

    return spread(None), sum(spread(prefix) for prefix in counts if prefix and counts[prefix].any())


def _draw_places(figure: Any, result: FitResult) -> None:
    """The band is the noise of the simulation."""
    kind, (signal, background) = result.likelihood.kind, _expected(result)
    tables = [block.group.columns for block in result.likelihood.blocks if not block.control]
    weights = np.concatenate([table.get("weight", np.ones(len(table["dt"]))) for table in tables])
    for axes, name in zip(
        figure.subplots(1, len(kind.variables), squeeze=False)[0], kind.variables, strict=True
    ):
        x, simulated = np.concatenate([table[name] for table in tables]), kind.acceptance.rows[name]
        counts, edges = np.histogram(x, int(np.clip(len(x) ** 0.5 / 2, 10, 60)), weights=weights)
        errors = np.sqrt(np.histogram(x, edges, weights=weights**2)[0])
        axes.errorbar(0.5 * (edges[1:] + edges[:-1]), counts, errors, fmt="ko", ms=3, lw=0.9)
        total = np.histogram(simulated, edges, weights=signal + background)[0]
        axes.stairs(total, edges, color=COLOURS[0], lw=1.4, label="Fit")
        noise = np.sqrt(np.histogram(simulated, edges, weights=(signal + background) ** 2)[0])
        axes.stairs(total + noise, edges, baseline=total - noise, fill=True, color=COLOURS[0], alpha=0.25)
        if np.any(background):
            below = np.histogram(simulated, edges, weights=background)[0]
            axes.stairs(below, edges, color="k", ls=":", lw=1.2, label="Background")
            axes.legend(frameon=False, fontsize=9)
        axes.set(xlabel=name, ylabel="Events / bin", xlim=edges[[0, -1]], ylim=(0, None))


def plot_amplitudes(result: FitResult, signs: Mapping[str, Sign]) -> Any:
    has_places = result.likelihood.kind.acceptance is not None
    times = figure = new_figure(result, 13.0, 9.5 if has_places else 6.4)
    if has_places:
        places, times = figure.subfigures(2, height_ratios=[1, 2])
        _draw_places(places, result)
    for panel, title in zip(times.subfigures(1, len(signs), squeeze=False)[0], signs, strict=True):
        panel.suptitle(title)
        draw_by_tag(panel, result, signs[title], ("+1", "−1"))
    return figure
