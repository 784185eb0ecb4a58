"""Our own resolution model beside the paper's: the residuals of Δt in bins of r and of the errors."""

from collections.abc import Callable, Mapping
from itertools import pairwise

import numpy as np

from y4s.core.columns import take
from y4s.core.constants import MICRON
from y4s.core.records import Columns, Floats
from y4s.fitting.resolution.function import Resolution
from y4s.tagging.calibration import BIN_EDGES
from y4s.validation.estimates import Estimate, equal_shares, profile
from y4s.validation.findings import Curve, Panel, Plot, Points, Quantity, Section, part_used
from y4s.validation.panels import SIGMA, histogram_panel
from y4s.validation.samples import Sample
from y4s.validation.sections.proper_time import DT_REACH, RESIDUAL, drawn_residuals
from y4s.validation.shapes import Comparison, histogram

OURS, PAPERS = "Our model", "The paper's"
_MOST_EVENTS, _DRAWS = 600_000, 2_400_000
_ERROR_BINS = 8


def own_model_section(sample: Sample, papers: Resolution) -> Section:
    events = take(sample.selected, slice(_MOST_EVENTS))
    drawn = {
        name: drawn_residuals(events, model, sample.lifetime, _DRAWS)
        for name, model in ((OURS, sample.own_model), (PAPERS, papers))
    }
    section = Section(
        "Our model and the paper's",
        f"The residuals of Δt in {len(events['dt']):,} {sample.name} events, against those that each model "
        f"draws for the same events. Ours is the set that y4s fit takes by default "
        f"({sample.own_model.set.source}), and the paper's is resolution.toml. Nothing is fitted here. "
        "Pulls are against our model.",
    )
    uses = part_used("the first events", len(events["dt"]), sample.size)
    by_r, by_error = _by_tag_quality(events, drawn), _by_errors(events, drawn)
    for name, label, found in ("r", "r", by_r), ("errors", "the errors", by_error):
        for model, key in (OURS, "own"), (PAPERS, "paper"):
            pulls = np.concatenate([each[model] for _, each in found])
            chi2 = Estimate(float(np.mean(pulls**2)), float(np.sqrt(2 / len(pulls))))
            title = f"χ²/ndf in bins of {label}, {model.lower()}"
            section.quantities.append(Quantity(f"chi2_{key}_by_{name}", title, chi2, uses=uses))
    within = f"Residuals beyond ±{DT_REACH:g} ps count as that much."
    section.plots += [
        Plot(
            "models-by-r",
            "Residuals in bins of r",
            "Charm drags the tag vertex less for a good tag than for a poor or a wrong one. " + within,
            [panel for panel, _ in by_r],
        ),
        Plot("models-by-error", "Residuals in bins of the errors", within, [panel for panel, _ in by_error]),
        Plot(
            "models-shapes",
            "The whole residual, in thirds of the Δt error",
            "Wrong hits give tails whose size does not follow the error.",
            _shapes(events, drawn, papers),
        ),
    ]
    return section


_Compared = tuple[Panel, dict[str, Floats]]  # with the pulls against each model


def _mean(residuals: Floats) -> Floats:
    return np.clip(residuals, -DT_REACH, DT_REACH)


def _size(residuals: Floats) -> Floats:
    return abs(_mean(residuals))


_LABELS: dict[object, str] = {_mean: f"Mean {RESIDUAL} (ps)", _size: f"Mean |{RESIDUAL}| (ps)"}


def _compared(
    title: str,
    x_label: str,
    x: Floats,
    edges: Floats,
    moment: Callable[[Floats], Floats],
    events: Columns,
    drawn: Mapping[str, Floats],
) -> _Compared:
    seen = profile(x, moment(events["dt"] - events["dt_true"]), edges)
    models = {name: profile(x, moment(each).mean(axis=0), edges) for name, each in drawn.items()}
    pulls = {name: (seen.y - model.y) / np.hypot(seen.error, model.error) for name, model in models.items()}
    curves = [Curve(model.x, model.y, name) for name, model in models.items()]
    return Panel(title, x_label, _LABELS[moment], [Points(*seen)], curves, pulls[OURS]), pulls


def _by_tag_quality(events: Columns, drawn: Mapping[str, Floats]) -> list[_Compared]:
    agreement, edges = events["q"] * np.sign(events["tag_pdg"]), np.append(BIN_EDGES[:-1], np.inf)
    cases = (
        ("Right tags", agreement > 0, _mean),
        ("Wrong tags", agreement < 0, _mean),
        ("All", agreement != 0, _size),
    )
    return [
        _compared(title, "r", np.where(rows, events["r"], -1.0), edges, moment, events, drawn)
        for title, rows, moment in cases
    ]


def _by_errors(events: Columns, drawn: Mapping[str, Floats]) -> list[_Compared]:
    errors = {side: events[f"{side}_z_err"] / MICRON for side in SIGMA}
    return [
        _compared(
            title, f"{SIGMA[side]} (µm)", error, equal_shares(error, _ERROR_BINS), moment, events, drawn
        )
        for side, error in errors.items()
        for title, moment in (("Shift", _mean), ("Size", _size))
    ]


def _shapes(events: Columns, drawn: Mapping[str, Floats], model: Resolution) -> list[Panel]:
    error, edges = model.components.dt_error(events), np.linspace(-1.5, 1.5, 76) * DT_REACH
    limits, panels = equal_shares(error, 3), []
    for low, high in pairwise(limits):
        rows = (error >= low) & (error < high)
        counts = histogram((events["dt"] - events["dt_true"])[rows], edges)
        curves = {
            name: Comparison.of(edges, counts, np.maximum(histogram(each[:, rows], edges), 0.5))
            for name, each in drawn.items()
        }
        title = f"Δt error from {low:.2f}" + (f" to {high:.2f} ps" if high < np.inf else " ps")
        panels.append(histogram_panel(title, RESIDUAL, "ps", "", **curves))
    return panels
