"""The ρ̄–η̄ plane, as Figs. 9 and 18. A `result` is what `y4s.ckm` returns."""

from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from scipy import ndimage

from y4s.fitting.ckm.amplitude import AmplitudeScan
from y4s.fitting.ckm.posterior import polar
from y4s.fitting.ckm.scanning import CONTOUR, central, linearised
from y4s.fitting.ckm.theory import ETA_RANGE, RHO_RANGE
from y4s.fitting.engine.figure import Figure
from y4s.fitting.engine.result import digits

_BANDS = {  # colours that stay apart for colour-blind readers, as in the fits' plots
    "V_ub": (r"$|V_{ub}/V_{cb}|$", "#009E73"),
    "V_ub_over_V_cb": (r"$|V_{ub}/V_{cb}|$", "#009E73"),
    "delta_m_d": (r"$\Delta m_d$", "#E69F00"),
    "delta_m_s": (r"$\Delta m_s/\Delta m_d$", "#D55E00"),
    "epsilon_K": (r"$\varepsilon_K$", "#56B4E9"),
    "sin2beta": (r"$\sin 2\beta$", "#0072B2"),
    "gamma": (r"$\gamma$", "#CC79A7"),
    "alpha": (r"$\alpha$", "#999999"),
}


def _draw_bands(axes: Any, result: Any) -> list[Any]:
    """Where each constraint alone is met within 1 and 1.96 standard deviations of all that enters it."""
    knowledge = result.given
    handles: list[Any] = []
    rho, eta = np.meshgrid(np.linspace(RHO_RANGE[0], 0.9999, 301), np.linspace(1e-4, ETA_RANGE[1], 151))
    values = {name: each.value for name, each in central(knowledge).items()}
    widths = {name: each.width for name, each in central(knowledge).items()}
    residuals, covariance = linearised(knowledge, rho, eta, values, widths)
    names = list(knowledge.constraints)
    for k, (name, measured) in enumerate(knowledge.constraints.items()):
        (label, colour), residual, variance = _BANDS[name], residuals[k], covariance[k, k]
        if name == "delta_m_s" and "delta_m_d" in names:  # Δm_s alone says little: it needs Δm_d's scale
            d = names.index("delta_m_d")
            root_d = residuals[d] + np.sqrt(values["delta_m_d"])
            root_s = residual + np.sqrt(values.get(name, 0.0))
            ratio = root_s / root_d
            residual = residual - ratio * residuals[d]
            scale = np.sqrt(values["delta_m_d"]) / root_d
            theory = variance - 2 * ratio * covariance[k, d] + ratio**2 * covariance[d, d]
            variance = theory * scale**2
        label += "" if name in result.used.constraints else ", left out"
        if isinstance(measured, AmplitudeScan):
            axes.contour(
                rho, eta, residual**2, [measured.limit], colors=colour, linestyles=":", linewidths=1.8
            )
            label += ": 95% limit" + (" (stand-in scan)" if measured.is_stand_in else "")
            handles.append(Line2D([], [], color=colour, ls=":", lw=1.8, label=label))
            continue
        pull = residual / np.sqrt(variance)
        if name in result.used.constraints:
            for reach in 1.0, 1.96:
                axes.contourf(rho, eta, pull, [-reach, reach], colors=colour, alpha=0.22)
            handles.append(Patch(color=colour, alpha=0.45, lw=0, label=label))
        else:
            axes.contour(rho, eta, pull, [-1.96, 1.96], colors=colour, linestyles="-", linewidths=1)
            handles.append(Patch(edgecolor=colour, fill=False, label=label))
    return handles


def _draw_posterior(axes: Any, result: Any) -> Any:
    """The smallest regions that hold 68% and 95%. Each solution is binned by itself, in R_t and β."""
    grids, masses = [], []
    for share, part in result.posterior.solutions:
        points = polar(part.samples["rho_bar"], part.samples["eta_bar"])
        means = points @ part.weights
        reach = 6 * np.sqrt((points - means[:, None]) ** 2 @ part.weights) + 1e-9
        spans = np.array([np.maximum(means - reach, 0), np.minimum(means + reach, [5**0.5, np.pi / 2])]).T
        counts, *edges = np.histogram2d(points[0], points[1], 100, spans, weights=share * part.weights)
        side, beta = np.meshgrid(*((e[1:] + e[:-1]) / 2 for e in edges), indexing="ij")
        masses.append(ndimage.gaussian_filter(counts, 1.7))
        grids.append(
            (1 - side * np.cos(beta), side * np.sin(beta), masses[-1] / side / np.diff(spans).prod())
        )
    densities = np.ravel([grid[2] for grid in grids])
    falling = np.argsort(-densities)
    levels = np.unique(np.interp([0.95, 0.68], np.cumsum(np.ravel(masses)[falling]), densities[falling]))
    for grid in grids:
        axes.contour(*grid, levels, colors="k", linewidths=1.1)
    return Line2D([], [], color="k", lw=1.1, label="Posterior, 68% and 95%")


def plot_triangle(result: Any) -> Figure:
    figure = Figure(figsize=(9, 5.5 + 0.3 * len(result.posterior.solutions)), layout="constrained")
    axes = figure.subplots()
    handles = [*_draw_bands(axes, result), _draw_posterior(axes, result)]
    if (envelope := result.envelope) and envelope.n_accepted:
        axes.contour(
            envelope.rho, envelope.eta, envelope.excess, [CONTOUR], colors="k", linestyles="--", linewidths=1
        )
        handles.append(Line2D([], [], color="k", ls="--", lw=1, label="95% scanning"))
    titles = []
    for share, found in result.solutions:
        rho, eta = found["rho_bar"], found["eta_bar"]
        axes.plot([0, rho.value, 1], [0, eta.value, 0], color="0.25", lw=0.8)
        n = max(3, digits(min(rho.error, eta.error)) - 1)
        titles.append(
            rf"$\bar\rho$ = {rho.value:.{n}f} ± {rho.error:.{n}f},   "
            rf"$\bar\eta$ = {eta.value:.{n}f} ± {eta.error:.{n}f}"
            + (f"   ({share:.0%})" if share < 1 else "")
        )
    axes.set(xlim=RHO_RANGE, ylim=ETA_RANGE, xlabel=r"$\bar\rho$", ylabel=r"$\bar\eta$", aspect="equal")
    axes.set_title("\n".join(titles) + ("" if result.valid else "   INVALID"))
    figure.legend(handles=handles, loc="outside lower center", ncols=4, frameon=False, fontsize=9)
    return figure
