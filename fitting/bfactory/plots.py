"""A fit's Δt distributions with its curves, as Figs. 16–18 of the paper."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from y4s.core.columns import take
from y4s.core.records import Floats
from y4s.fitting.bfactory.decay_fit import DecayLikelihood
from y4s.fitting.bfactory.decay_rate import Block, tag_sign
from y4s.fitting.engine.result import FitResult

_CURVE_EVENTS = 6000  # a curve is the weighted sum of about this many events' densities
COLOURS = "#0072B2", "#D55E00"
SYMBOLS = {
    "tau_b0": (r"$\tau(B^0)$", " ps"),
    "tau_bplus": (r"$\tau(B^+)$", " ps"),
    "delta_m": (r"$\Delta m$", " /ps"),
    "S": ("$S$", ""),
    "A": ("$A$", ""),
    "C": ("$C$", ""),
}


class Projection(NamedTuple):
    """One class of events in bins of Δt. The curves are in events a bin, at `points`."""

    edges: Floats
    counts: Floats
    curves: Floats  # signal, background and outliers

    @property
    def points(self) -> Floats:
        return _curve_points(self.edges)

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
        deviance = 2.0 * (mean - n + n * np.log(np.maximum(n, 1.0) / mean))
        return np.sign(n - mean) * np.sqrt(abs(deviance))


def _curve_points(edges: Floats) -> Floats:
    """An even number of steps in each of the equal bins, none longer than 0.25 ps."""
    steps = 2 * int(np.ceil((edges[1] - edges[0]) / 0.5))
    return np.linspace(edges[0], edges[-1], steps * (len(edges) - 1) + 1)


def project(result: FitResult, edges: Floats) -> dict[Any, Projection]:
    """By species for a lifetime fit; otherwise by `tag_sign`, +1 and −1, without the untagged events."""
    likelihood: DecayLikelihood = result.likelihood
    points = _curve_points(edges)
    rng = np.random.default_rng(0)
    found: dict[Any, Projection] = {}
    for block in likelihood.blocks:
        columns = block.group.columns
        signs = None if likelihood.kind == "lifetime" else tag_sign(likelihood.kind, columns)
        rows, weights = _representatives(result, block, rng)
        rows, weights = (
            (rows, weights) if signs is None else (rows[signs[rows] != 0], weights[signs[rows] != 0] / 2)
        )
        grid = take(columns, np.repeat(rows, len(points))) | {"dt": np.tile(points, len(rows))}
        store: dict[str, Any] = {}
        for key in [block.group.species] if signs is None else [1, -1]:
            empty = Projection(edges, np.zeros(len(edges) - 1), np.zeros((3, len(points))))
            _, counts, curves = found.setdefault(key, empty)
            counts += np.histogram(columns["dt"] if signs is None else columns["dt"][signs == key], edges)[0]
            if signs is not None:
                grid = grid | {"q": grid["q"] * tag_sign(likelihood.kind, grid) * key}
                store = {name: store[name] for name in store if name == "terms"}  # the rest depends on q
            spread = Block(block.group._replace(columns=grid), block.background, store)
            for curve, part in zip(curves, likelihood.rate.parts(result.values, spread), strict=True):
                densities = np.broadcast_to(part, grid["dt"].shape).reshape(len(rows), len(points))
                curve += (edges[1] - edges[0]) * weights @ densities
    return found


def _representatives(result: FitResult, block: Block, rng: np.random.Generator) -> tuple[Any, Floats]:
    """Rows of a block and how many events each stands for. Wide ones, which make the tails, are favoured."""
    size, components = len(block.group.rows), result.likelihood.model.components
    wanted = int(np.ceil(min(_CURVE_EVENTS * size / result.n_events, 1500)))
    if wanted >= size:
        return np.arange(size), np.ones(size)
    parts = components.both(result.values, block.group)
    variance: Any = sum(
        w * (p.sigma**2 + p.weight_p * p.tau_p**2 + p.weight_n * p.tau_n**2) for w, p in parts
    )
    # Evenly spaced picks along the sorted widths leave far less noise than random ones.
    order = np.argsort(variance)
    favour = 1.0 + variance[order]
    picks = np.searchsorted(np.cumsum(favour) / favour.sum(), (np.arange(wanted) + rng.random()) / wanted)
    return order[picks], favour.sum() / (wanted * favour[picks])


def _draw_counts(axes: Any, projection: Projection, colour: str, label: str, **style: Any) -> None:
    edges, counts, curves = projection
    centres, seen = 0.5 * (edges[1:] + edges[:-1]), counts > 0
    marks = {"fmt": "o", "ms": 3.5, "lw": 0.9, "color": colour, "mfc": style.get("fill", colour)}
    axes.errorbar(centres[seen], counts[seen], np.sqrt(counts[seen]), label=label, **marks)
    axes.plot(projection.points, curves.sum(axis=0), color=colour, ls=style.get("line", "-"), lw=1.4)
    axes.set(ylabel=f"Events / {edges[1] - edges[0]:g} ps", xlim=edges[[0, -1]])


def _draw_spectrum(figure: Any, projection: Projection, colour: str, label: str) -> None:
    """On a log scale, with the components and the pulls."""
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[4, 1])
    _draw_counts(top, projection, colour, label)
    _, background, outliers = projection.curves
    if background.any():
        top.plot(projection.points, background + outliers, "k:", lw=1.2, label="Background + outliers")
    top.plot(projection.points, outliers, "--", color="grey", lw=1.2, label="Outliers")
    top.set(yscale="log", ylim=(0.1, 20 * max(projection.counts.max(), 1.0)))
    top.legend(frameon=False, loc="upper left", fontsize=9)
    bottom.stairs(projection.pulls, projection.edges, fill=True, color=colour, alpha=0.6)
    reach = max(4.0, 1.1 * abs(projection.pulls).max())
    bottom.set(xlabel=r"$\Delta t$ (ps)", ylabel="Pull", ylim=(-reach, reach))


def _draw_asymmetry(axes: Any, plus: Projection, minus: Projection, label: str) -> None:
    total, centres = plus.counts + minus.counts, 0.5 * (plus.edges[1:] + plus.edges[:-1])
    seen = total >= 5
    asymmetry = (plus.counts - minus.counts)[seen] / total[seen]
    error = np.sqrt((1.0 - (asymmetry * total[seen] / (total[seen] + 2)) ** 2) / total[seen])
    axes.axhline(0, color="grey", lw=0.6)
    axes.errorbar(centres[seen], asymmetry, error, fmt="ko", ms=3.5, lw=0.9)
    up, down = plus.curves.sum(axis=0), minus.curves.sum(axis=0)
    axes.plot(plus.points, (up - down) / (up + down), color=COLOURS[0], lw=1.4)
    reach = min(
        1.0, 0.05 + 1.6 * max(abs((up - down) / (up + down)).max(), np.median(error) if seen.any() else 1)
    )
    axes.set(xlabel=r"$\Delta t$ (ps)", ylabel=label, xlim=plus.edges[[0, -1]], ylim=(-reach, reach))


def _edges(result: FitResult, reach: float) -> Floats:
    width = 0.5 if result.n_events >= 10_000 else 1.0
    reach = max(width, min(reach, result.likelihood.model.window // width * width))
    return np.arange(-reach, reach + width / 2, width)


def title_of(result: FitResult) -> str:
    quoted = [
        f"{symbol} = {result.quoted(name)}{unit}"
        for name, (symbol, unit) in SYMBOLS.items()
        if name in result.errors
    ]
    return ("" if result.valid else "INVALID FIT:  ") + ",   ".join(quoted)


def plot_fit(result: FitResult) -> Figure:
    """The figure of a lifetime, mixing or CP fit. It needs no display; save it with `.savefig`."""
    kind = result.likelihood.kind
    found = project(result, _edges(result, {"lifetime": 20.0, "mixing": 12.0, "cp": 8.0}[kind]))
    figure = Figure(
        figsize=({"lifetime": 5.8 * len(found), "mixing": 15, "cp": 6.4}[kind], 5), layout="constrained"
    )
    if kind == "lifetime":
        panels = figure.subfigures(1, len(found), squeeze=False)[0]
        for panel, species, colour in zip(panels, sorted(found), COLOURS, strict=False):
            _draw_spectrum(panel, found[species], colour, "$B^0$" if species == "b0" else r"$B^\pm$")
    elif kind == "mixing":
        same, opposite, last = figure.subfigures(1, 3, squeeze=False)[0]
        _draw_spectrum(same, found[-1], COLOURS[1], "Same flavour")
        _draw_spectrum(opposite, found[1], COLOURS[0], "Opposite flavour")
        _draw_asymmetry(last.subplots(), found[1], found[-1], "(OF − SF) / (OF + SF)")
    else:
        figure.set_figheight(6.4)
        top, bottom = figure.subplots(2, sharex=True, height_ratios=[3, 2])
        by_eigenvalue = "cp_eigenvalue" in result.likelihood.blocks[0].group.columns
        labels = (r"$q\xi_f = -1$", r"$q\xi_f = +1$") if by_eigenvalue else ("$q = +1$", "$q = -1$")
        _draw_counts(top, found[1], COLOURS[0], labels[0])
        _draw_counts(top, found[-1], COLOURS[1], labels[1], fill="white", line="--")
        if found[1].curves[1].any():
            top.plot(found[1].points, found[1].curves[1:].sum(axis=0), "k:", lw=1.2, label="Background")
        top.set_ylim(bottom=0)
        top.legend(frameon=False)
        _draw_asymmetry(bottom, found[1], found[-1], "Raw asymmetry")
    figure.suptitle(title_of(result))
    return figure
