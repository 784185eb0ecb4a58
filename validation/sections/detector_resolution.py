"""The paper's section 4.2: R_ful and R_asc, on samples whose secondaries decay at once."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from y4s.core.columns import SIDES
from y4s.core.records import Floats
from y4s.fitting.engine.dual import Values
from y4s.fitting.engine.events import Group
from y4s.fitting.resolution.components import Mixture
from y4s.fitting.resolution.convolution import Smearing
from y4s.validation.calibration import SINGLE_TRACK, Calibration, scale_factors
from y4s.validation.estimates import profile, rms
from y4s.validation.findings import Band, Curve, Panel, Plot, Quantity, Section
from y4s.validation.panels import DZ, VertexFit, fit_residuals, fit_vertex, histogram_panel, trend_panel
from y4s.validation.samples import SIDE_NAMES, Sample, of_kind
from y4s.validation.shapes import fit_two_gaussians, histogram

_RIGHT_ERRORS = Band(0.75, 1.25, 1.0)
_RISES = Band(low=3.0)
_QUALITY_EDGES = np.array([0, 0.5, 1, 2, 3, 5, 7.5, 10, 15, 20, 27, 35, 45, 60, 80, 100])


def detector_section(
    specials: Sequence[Sample], calibrations: Sequence[Calibration], edges: Floats
) -> Section:
    """The first sample is the one studied; of the others, only the signal vertex's shape."""
    sample, calibration = specials[0], calibrations[0]
    section = Section(
        "Detector resolution",
        f"{sample.name} events in which every short-lived secondary decays at its B's vertex. The binned "
        f"fits and their χ² use the first {len(sample.shown['dt']):,} selected events. The dashed curves "
        "have the parameters of the unbinned fit to the whole sample.",
    )
    multi = {
        side: fit_vertex(calibration, sample, edges, side, "multi", scale_factors(side)) for side in SIDES
    }
    single = {side: fit_vertex(calibration, sample, edges, side, "single", SINGLE_TRACK) for side in SIDES}
    for side in SIDES:
        section.quantities += _scale_quantities(calibration, side)
    for kind, fits in ("multi", multi), ("single", single):
        for side, fit in fits.items():
            section.quantities += fit.quantities(f"{side}_{kind}", f"{kind}-track {SIDE_NAMES[side]}")

    def panels(fits: dict[str, VertexFit]) -> list[Panel]:
        return [fit.panel(SIDE_NAMES[side].capitalize()) for side, fit in fits.items()]

    section.plots += [
        Plot(
            "fig05-two-gaussians",
            "Fig. 5. Two Gaussians do not describe δz",
            "All vertices, fitted with two Gaussians of constant widths.",
            [_two_gaussians_panel(sample, side, edges) for side in SIDES],
        ),
        Plot(
            "fig07-pull-width",
            f"Fig. 7. The pull's width rises with {calibration.setup.quality}",
            "Multi-track vertices, without those beyond five times the line. The line is Eq. (8) with the "
            "s⁰ and s¹ of the unbinned fit.",
            [_pull_width_panel(sample, calibration, side) for side in SIDES],
        ),
        Plot(
            "fig08-multi-track",
            "Fig. 8. Multi-track vertices",
            "Eq. (8), summed over the vertices. The third curve is the convolution of the first two fits.",
            [*panels(multi), _separation_panel(sample, calibration, multi, edges)],
        ),
        Plot(
            "fig09-single-track",
            "Fig. 9. Single-track vertices",
            "Eq. (10), summed over the vertices.",
            panels(single),
        ),
    ]
    others = []
    for number, (other, own) in enumerate(zip(specials[1:], calibrations[1:], strict=True), 2):
        fit = fit_vertex(own, other, edges, "sig", "multi", scale_factors("sig"))
        section.quantities += fit.quantities(
            f"sig_multi_mode{number}", f"multi-track signal vertex of {other.name}"
        )
        others.append(fit.panel(other.name))
    if others:
        caption = "Eq. (8) for the multi-track signal vertices of the other decays."
        section.plots.append(Plot("fig08-other-decays", "Fig. 8, for the other decays", caption, others))
    return section


def _scale_quantities(calibration: Calibration, side: str) -> list[Quantity]:
    """The names differ with h, so that the figures published for ξ do not judge it."""
    (s0, s1), form, vertex = scale_factors(side), calibration.setup.form, SIDE_NAMES[side]
    suffix, band = ("", _RIGHT_ERRORS) if form == "xi" else ("_h", None)
    rise = calibration.estimate(s1).significance
    return [
        Quantity(s0 + suffix, f"s⁰, {vertex}", calibration.estimate(s0), band),
        Quantity(s1 + suffix, f"s¹, {vertex}", calibration.estimate(s1)),
        Quantity(
            f"{side}_pull_rise",
            f"… over its error: the pull widens with {calibration.setup.quality}",
            rise,
            _RISES,
        ),
    ]


def _two_gaussians_panel(sample: Sample, side: str, edges: Floats) -> Panel:
    fit = fit_two_gaussians(edges, histogram(sample.shown[f"{side}_dz"], edges))
    return histogram_panel(SIDE_NAMES[side].capitalize(), DZ[side], "µm", Two_Gaussians=fit)


def _pull_width_panel(sample: Sample, calibration: Calibration, side: str) -> Panel:
    events, setup = of_kind(sample.selected, "multi", side), calibration.setup
    pulls = events[f"{side}_dz"] / events[f"{side}_z_err"]
    quality = events[f"{side}_{setup.form}"]
    s0, s1 = (calibration.values[name] for name in scale_factors(side))
    near = abs(pulls) < 5 * (s0 + s1 * quality)
    widths = profile(quality[near], pulls[near], _QUALITY_EDGES, rms)
    line = Curve(widths.x, s0 + s1 * widths.x, f"{s0:.2f} + {s1:.3f} {setup.quality}")
    return trend_panel(SIDE_NAMES[side].capitalize(), setup.quality, "Rms of δz/σ", widths, line)


def _separation_panel(
    sample: Sample, calibration: Calibration, fits: dict[str, VertexFit], edges: Floats
) -> Panel:
    events = of_kind(sample.shown, "multi", *SIDES)
    fitted = {name: fit.values[name] for side, fit in fits.items() for name in scale_factors(side)}
    binned = replace(calibration, values=calibration.values | fitted)

    def mixture(p: Values, group: Group) -> Mixture:
        return [(weight, Smearing(part.sigma)) for weight, part in calibration.components.both(p, group)]

    counts = histogram(events["sig_dz"] - events["tag_dz"], edges)
    convolution, _ = fit_residuals(binned, events, edges, counts, SIDES, mixture)
    return histogram_panel("Their separation", "δ(Δz)", "µm", Convolution=convolution)
