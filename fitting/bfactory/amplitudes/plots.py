"""An amplitude fit's figure: where the events lie, and their Δt by tag."""

from collections.abc import Mapping
from typing import Any

from y4s.fitting.bfactory.amplitudes.projections import Spectrum, spectra
from y4s.fitting.bfactory.plots import Sign, draw_by_tag
from y4s.fitting.engine.plots import COLOURS, new_figure
from y4s.fitting.engine.result import FitResult


def _draw_spectrum(axes: Any, spectrum: Spectrum) -> None:
    name, edges, counts, errors, expected, noise, background = spectrum
    axes.errorbar(0.5 * (edges[1:] + edges[:-1]), counts, errors, fmt="ko", ms=3, lw=0.9)
    axes.stairs(expected, edges, color=COLOURS[0], lw=1.4, label="Fit")
    axes.stairs(expected + noise, edges, baseline=expected - noise, fill=True, color=COLOURS[0], alpha=0.25)
    if background.any():
        axes.stairs(background, edges, color="k", ls=":", lw=1.2, label="Background")
        axes.legend(frameon=False, fontsize=9)
    axes.set(xlabel=name, ylabel="Events / bin", xlim=edges[[0, -1]], ylim=(0, None))


def plot_amplitudes(result: FitResult, signs: Mapping[str, Sign]) -> Any:
    has_places = result.likelihood.kind.acceptance is not None
    times = figure = new_figure(result, 13.0, 9.5 if has_places else 6.4)
    if has_places:
        places, times = figure.subfigures(2, height_ratios=[1, 2])
        found = list(spectra(result))
        for axes, spectrum in zip(places.subplots(1, len(found), squeeze=False)[0], found, strict=True):
            _draw_spectrum(axes, spectrum)
    for panel, title in zip(times.subfigures(1, len(signs), squeeze=False)[0], signs, strict=True):
        panel.suptitle(title)
        draw_by_tag(panel, result, signs[title], ("+1", "−1"))
    return figure
