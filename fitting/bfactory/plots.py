"""A fit's Δt distributions with its curves, as Figs. 16–18 of Tajima et al. (hep-ex/0301026)."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from y4s.core.columns import take
from y4s.core.records import Columns, Floats
from y4s.fitting.bfactory.decay_rate import DecayBlock
from y4s.fitting.bfactory.wrong_tags import quality
from y4s.fitting.engine.plots import COLOURS, Projection, new_figure
from y4s.fitting.engine.result import FitResult

Sign = Callable[[Columns], Any]  # q or −q for each event, and 0 for one to leave out

_LOWEST_SHOWN = 0.1  # events in a bin
_WIDEST_FAVOURED = 25.0  # ps²; a few events with endless tails would otherwise take all the picks
_GOOD_R = 0.5
_FLAVOURS = "$B^0$ tag", r"$\bar{B}^0$ tag"
_CURVE_EVENTS = 6000  # a curve is the weighted sum of about this many events' densities


def project(result: FitResult, edges: Floats, sign: Sign | None = None) -> dict[Any, Projection]:
    """Signal, background and outliers: by species, or in a tagged fit by `sign` or `tag_sign`."""
    kind, rng = result.likelihood.kind, np.random.default_rng(0)
    sign = sign or kind.tag_sign
    steps = 2 * int(np.ceil((edges[1] - edges[0]) / 0.5))  # in a bin; none is longer than 0.25 ps
    points = np.linspace(edges[0], edges[-1], steps * (len(edges) - 1) + 1)
    found: dict[Any, Projection] = {}
    for block in result.likelihood.blocks:
        if block.control or block.group.timeless:
            continue
        columns = block.group.columns
        signs = sign(columns) if kind.tagged else None
        rows, weights = _representatives(result, block, rng)
        if "weight" in columns:
            weights = weights * columns["weight"][rows]
            weights += (columns["weight"].sum() - weights.sum()) / len(rows)  # a subset misses the total
        if signs is not None:
            rows, weights = rows[signs[rows] != 0], weights[signs[rows] != 0] / 2
        if not len(rows):
            continue
        grid = take(columns, np.repeat(rows, len(points))) | {"dt": np.tile(points, len(rows))}
        store: dict[str, Any] = {}
        for key in [block.group.species] if signs is None else [1, -1]:
            projection = found.setdefault(key, Projection.empty(edges, 3, steps, result.likelihood.weighted))
            own = columns if signs is None else take(columns, signs == key)
            projection.fill(own["dt"], own.get("weight"))
            if signs is not None:
                grid = grid | {"q": grid["q"] * sign(grid) * key}
                store = {name: store[name] for name in store if "terms" in name}  # the rest depends on q
            spread = block._replace(group=block.group._replace(columns=grid), store=store)
            for curve, part in zip(projection.curves, kind.parts(result.values, spread), strict=True):
                densities = np.broadcast_to(part, grid["dt"].shape).reshape(len(rows), len(points))
                curve += (edges[1] - edges[0]) * weights @ densities
    return found


def _representatives(result: FitResult, block: DecayBlock, rng: np.random.Generator) -> tuple[Any, Floats]:
    """Rows of a block and how many events each stands for. Wide ones, which make the tails, are favoured."""
    size = len(block.group.rows)
    wanted = int(np.ceil(min(_CURVE_EVENTS * size / result.n_events, 1500)))
    if wanted >= size:
        return np.arange(size), np.ones(size)
    parts = block.resolution.both(result.values, block.group)
    variance: Any = sum(
        w * (p.sigma**2 + p.weight_p * p.tau_p**2 + p.weight_n * p.tau_n**2) for w, p in parts
    )
    # Evenly spaced picks along the sorted widths leave far less noise than random ones.
    order = np.argsort(variance)
    favour = 1.0 + np.minimum(variance[order], _WIDEST_FAVOURED)
    picks = np.searchsorted(np.cumsum(favour) / favour.sum(), (np.arange(wanted) + rng.random()) / wanted)
    return order[picks], favour.sum() / (wanted * favour[picks])


def _draw_spectrum(figure: Any, projection: Projection, colour: str, label: str) -> None:
    """On a log scale, with the components and the pulls."""
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[4, 1])
    projection.draw_counts(top, colour, "ps", label=label)
    _, background, outliers = projection.curves
    if background.any():
        top.plot(projection.points, background + outliers, "k:", lw=1.2, label="Background + outliers")
    if outliers.max() > _LOWEST_SHOWN:
        top.plot(projection.points, outliers, "--", color="grey", lw=1.2, label="Outliers")
    top.set(yscale="log", ylim=(_LOWEST_SHOWN, 20 * max(projection.counts.max(), 1.0)))
    top.legend(frameon=False, loc="upper left", fontsize=9)
    projection.draw_pulls(bottom, colour, r"$\Delta t$ (ps)")


def _draw_asymmetry(axes: Any, plus: Projection, minus: Projection, label: str) -> None:
    total, centres = plus.counts + minus.counts, plus.centres
    variance = plus.errors**2 + minus.errors**2
    seen = (total > 0) & (total**2 >= 5 * variance)
    asymmetry, count = (plus.counts - minus.counts)[seen] / total[seen], total[seen] ** 2 / variance[seen]
    error = np.sqrt((1.0 - (np.clip(asymmetry, -1, 1) * count / (count + 2)) ** 2) / count)
    axes.axhline(0, color="grey", lw=0.6)
    axes.errorbar(centres[seen], asymmetry, error, fmt="ko", ms=3.5, lw=0.9)
    up, down = plus.curves.sum(axis=0), minus.curves.sum(axis=0)
    axes.plot(plus.points, curve := (up - down) / (up + down), color=COLOURS[0], lw=1.4)
    reach = min(1.0, 0.05 + 1.6 * max(abs(curve).max(), np.median(error) if seen.any() else 1))
    axes.set(xlabel=r"$\Delta t$ (ps)", ylabel=label, xlim=plus.edges[[0, -1]], ylim=(-reach, reach))


def _edges(result: FitResult, reach: float) -> Floats:
    width = 0.5 if result.n_events >= 10_000 else 1.0
    low, high = result.likelihood.model.ends
    first, last = np.ceil(max(low, -reach) / width), np.floor(min(high, reach) / width)
    return width * np.arange(first, last + 1) if last - first >= 4 else np.linspace(low, high, 9)


def plot_lifetimes(result: FitResult) -> Any:
    found = project(result, _edges(result, 20.0))
    figure = new_figure(result, 5.8 * len(found), 5)
    panels = figure.subfigures(1, len(found), squeeze=False)[0]
    for panel, species, colour in zip(panels, sorted(found), COLOURS, strict=False):
        _draw_spectrum(panel, found[species], colour, "$B^0$" if species == "b0" else r"$B^\pm$")
    return figure


def plot_mixing(result: FitResult) -> Any:
    found, figure = project(result, _edges(result, 12.0)), new_figure(result, 15, 5)
    same, opposite, last = figure.subfigures(1, 3, squeeze=False)[0]
    _draw_spectrum(same, found[-1], COLOURS[1], "Same flavour")
    _draw_spectrum(opposite, found[1], COLOURS[0], "Opposite flavour")
    _draw_asymmetry(last.subplots(), found[1], found[-1], "(OF − SF) / (OF + SF)")
    return figure


def _draw_classes(figure: Any, found: Mapping[int, Projection], labels: tuple[str, str]) -> None:
    """The two spectra of Δt, their pulls, and their asymmetry."""
    top, middle, bottom = figure.subplots(3, sharex=True, height_ratios=[3, 1, 2])
    styles = {1: (COLOURS[0], "-", COLOURS[0]), -1: (COLOURS[1], "--", "white")}
    middle.axhspan(-2, 2, color="grey", alpha=0.15, lw=0)
    for (key, (colour, line, face)), label in zip(styles.items(), labels, strict=True):
        found[key].draw_counts(top, colour, "ps", line, label=label, mfc=face)
        middle.plot(found[key].centres, found[key].pulls, "o", color=colour, mfc=face, ms=3.5)
    if found[1].curves[1].any():
        top.plot(found[1].points, found[1].curves[1:].sum(axis=0), "k:", lw=1.2, label="Background")
    top.set_ylim(bottom=0)
    top.legend(frameon=False, loc="upper left")
    reach = max(4.0, *(1.1 * np.nan_to_num(abs(each.pulls)).max() for each in found.values()))
    middle.set(ylabel="Pull", ylim=(-reach, reach))
    _draw_asymmetry(bottom, found[1], found[-1], "Raw asymmetry")
    figure.align_ylabels()


def draw_by_tag(figure: Any, result: FitResult, sign: Sign, labels: tuple[str, str] = _FLAVOURS) -> None:
    if found := project(result, _edges(result, 8.0), sign):
        _draw_classes(figure, found, labels)


def plot_classes(result: FitResult, signs: Mapping[str, Sign]) -> Any:
    """A column for each class of events, by its title."""
    figure = new_figure(result, 5.0 * len(signs), 6.4)
    for panel, title in zip(figure.subfigures(1, len(signs), squeeze=False)[0], signs, strict=True):
        panel.suptitle(title)
        draw_by_tag(panel, result, signs[title])
    return figure


def _labels(result: FitResult) -> tuple[str, str]:
    """What the classes +1 and −1 of the fit's `tag_sign` hold."""
    tables = [block.group.columns for block in result.likelihood.blocks if not block.control]
    relative = np.concatenate([result.likelihood.kind.tag_sign(each) * each["q"] for each in tables])
    if (relative >= 0).all():
        return _FLAVOURS
    if (relative <= 0).all():
        return _FLAVOURS[::-1]
    if "cp_eigenvalue" in tables[0]:
        b0, anti_b0 = _FLAVOURS
        return f"{b0}, CP-odd\n{anti_b0}, CP-even", f"{anti_b0}, CP-odd\n{b0}, CP-even"
    return "tag_sign = +1", "tag_sign = −1"


def plot_by_tag(result: FitResult) -> Any:
    """All tags, and beside them the good ones, whose asymmetry is less diluted."""
    sign, edges = result.likelihood.kind.tag_sign, _edges(result, 8.0)
    good = project(result, edges, lambda columns: sign(columns) * _is_good(columns))
    poor = project(result, edges, lambda columns: sign(columns) * ~_is_good(columns))
    views = {"All tags": good or poor}
    if good and poor:
        views = {"All tags": {k: good[k].plus(poor[k]) for k in good}, f"Good tags, $r > {_GOOD_R}$": good}
    figure = new_figure(result, 1.4 + 5.0 * len(views), 7.0)
    for panel, title in zip(figure.subfigures(1, len(views), squeeze=False)[0], views, strict=True):
        panel.suptitle(title)
        if views[title]:
            _draw_classes(panel, views[title], _labels(result))
    if len(views) > 1:
        figure.subfigs[0].axes[-1].sharey(figure.subfigs[1].axes[-1])
    return figure


def _is_good(columns: Columns) -> Any:
    return quality(columns) > _GOOD_R


def plot_summed(result: FitResult) -> Any:
    """The tagged events without regard to their tags, which shows no asymmetry."""
    found, figure = project(result, _edges(result, 12.0)), new_figure(result, 6.4, 5)
    if found:
        _draw_spectrum(figure, found[1].plus(found[-1]), COLOURS[0], "Both tags")
    else:
        figure.text(0.5, 0.5, "No event has a Δt, and a blind plot shows no tags.", ha="center")
    return figure
