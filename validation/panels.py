"""The kinds of panel that several sections use, and the fit of a δz histogram behind most of them."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from y4s.core.constants import MICRON
from y4s.core.records import Columns, Floats
from y4s.fitting.engine.dual import Values
from y4s.fitting.engine.events import Group
from y4s.fitting.resolution.components import Mixture
from y4s.validation.calibration import Calibration
from y4s.validation.estimates import Profile
from y4s.validation.findings import Band, Curve, Panel, Points, Quantity, part_used
from y4s.validation.samples import Sample, of_kind
from y4s.validation.shapes import Comparison, fit_shape, fit_two_gaussians, histogram, vertex_shape

GOOD_FIT = Band(high=3.0, reference=1.0)
DZ = {"sig": "δ$z_{sig}$", "tag": "δ$z_{tag}$"}
SIGMA = {"sig": "$σ_{sig}$", "tag": "$σ_{tag}$"}


def residual_edges(sample: Sample) -> Floats:
    """100 bins in cm: over ±1 mm, unless the vertices are far finer or coarser than Belle's."""
    reaches = np.array([0.01, 0.02, 0.05, 0.1, 0.5, 1.0, 5.0])
    enough = reaches >= 15 * np.median(sample.selected["sig_z_err"])
    return np.linspace(-1, 1, 101) * reaches[np.argmax(enough) if enough.any() else -1]


def counted(edges: Floats, counts: Floats, label: str = "") -> Points:
    return Points(0.5 * (edges[1:] + edges[:-1]), counts, np.sqrt(counts), label)


def per_bin(edges: Floats, unit: str = "") -> str:
    return f"Events / {edges[1] - edges[0]:.3g} {unit}".strip()


def histogram_panel(title: str, x_label: str, unit: str, note: str = "", **curves: Comparison) -> Panel:
    """The first comparison's histogram, with every comparison's curve under its keyword."""
    first = next(iter(curves.values()))
    edges = first.edges / (MICRON if unit == "µm" else 1.0)
    points = counted(edges, first.counts)
    return Panel(
        title,
        f"{x_label} ({unit})" if unit else x_label,
        per_bin(edges, unit),
        [points],
        [Curve(points.x, curve.expected, name.replace("_", " ")) for name, curve in curves.items()],
        first.pulls,
        log=True,
        note=note or str(first),
    )


def trend_panel(title: str, x_label: str, y_label: str, profile: Profile, line: Curve | None = None) -> Panel:
    """A profile with a line through the same x; by default the best straight one."""
    line = line or Curve(profile.x, profile.line(), "Straight-line fit")
    pulls = (profile.y - line.y) / profile.error
    return Panel(title, x_label, y_label, [Points(*profile)], [line], pulls, y_range=(0, None))


class VertexFit(NamedTuple):
    """The model and two Gaussians, each fitted to one histogram of δz."""

    side: str
    model: Comparison
    calibrated: Comparison  # with the parameters of the unbinned fit
    two_gaussians: Comparison | None  # for multi-track vertices
    values: dict[str, float]
    uses: str

    def panel(self, title: str) -> Panel:
        return histogram_panel(title, DZ[self.side], "µm", Binned_fit=self.model, Calibration=self.calibrated)

    def quantities(self, name: str, label: str) -> list[Quantity]:
        if not self.model.counts.any():
            return []
        ours = self.model.reduced_chi2
        found = [Quantity(f"chi2_{name}", f"χ²/ndf, {label}", ours, GOOD_FIT, uses=self.uses)]
        if self.two_gaussians:
            ratio = ours.times(1 / self.two_gaussians.reduced_chi2.value)
            found += [Quantity(f"chi2_ratio_{name}", "… over that of two Gaussians", ratio, Band(high=1.0))]
        return found


def fit_vertex(
    calibration: Calibration,
    sample: Sample,
    edges: Floats,
    side: str,
    kind: str,
    floating: Iterable[str],
    non_primary: bool = False,
) -> VertexFit:
    components, events = calibration.components, of_kind(sample.shown, kind, side)

    def mixture(p: Values, group: Group) -> Mixture:
        return components.tag(p, group) if non_primary else components.detector(p, group, side)

    counts = histogram(events[f"{side}_dz"], edges)
    model, values = fit_residuals(calibration, events, edges, counts, [side], mixture, floating)
    calibrated, _ = fit_residuals(calibration, events, edges, counts, [side], mixture)
    two_gaussians = fit_two_gaussians(edges, counts) if kind == "multi" else None
    which = (
        f"such vertices within ±{edges[-1] / MICRON:g} µm, in the first {len(sample.shown['dt']):,} events"
    )
    uses = part_used(which, int(counts.sum()), sample.size)
    return VertexFit(side, model, calibrated, two_gaussians, values, uses)


def fit_residuals(
    calibration: Calibration,
    events: Columns,
    edges: Floats,
    counts: Floats,
    sides: Iterable[str],
    mixture: Callable[[Values, Group], Mixture],
    floating: Iterable[str] = (),
) -> tuple[Comparison, dict[str, float]]:
    """Fit the sum of the events' own densities to `counts`; with nothing floating, only compare."""
    if not counts.any():
        return Comparison.of(edges, counts, np.ones(len(counts))), calibration.values
    names = [name for side in sides for name in calibration.components.vertex_columns(side)]
    shape = vertex_shape(events, names, edges / calibration.setup.kinematics.cm_per_ps, mixture)
    return fit_shape(edges, counts, shape, calibration.values, floating)
