"""The paper's section 4.4, R_k, and the resolution of Δt with all its parts together."""

import numpy as np

from y4s.core.columns import take
from y4s.core.records import Columns, Floats
from y4s.fitting.resolution.function import Resolution
from y4s.validation.estimates import Estimate, mean, profile, rms, within
from y4s.validation.findings import Band, Curve, Panel, Plot, Points, Quantity, Section, part_used
from y4s.validation.panels import GOOD_FIT, histogram_panel
from y4s.validation.samples import Sample
from y4s.validation.shapes import Comparison, histogram

DT_REACH = 10.0  # ps; the rms is taken within this
RESIDUAL = "Δt − Δ$t_{true}$"
_DRAWS = 1_000_000  # from the model, for a curve whose own noise is small beside the histogram's


def proper_time_section(sample: Sample, resolution: Resolution) -> Section:
    section = Section(
        "Proper time",
        "Δt = Δz/βγc takes the B mesons to be at rest in the cms. R_k describes what that leaves, and has "
        "no free parameter.",
    )
    residuals = within(sample.selected["dt"] - sample.selected["dt_true"], DT_REACH)
    in_reach = part_used(f"the events within ±{DT_REACH:g} ps", len(residuals), sample.size)
    kinematic = _kinematic_shape(sample, resolution)
    section.quantities += [
        Quantity("dt_rms", "Δt − Δt_true rms", rms(residuals), unit="ps", uses=in_reach),
        Quantity(
            "chi2_kinematic",
            "χ²/ndf, Eq. (25) against the true kinematic residual",
            kinematic.reduced_chi2,
            GOOD_FIT,
            uses=sample.part_shown,
        ),
    ]
    panels = [histogram_panel("Perfect vertices", f"x = {RESIDUAL}", "ps", "", **{"Eq. (25)": kinematic})]
    # A lost photon spoils the measured cos θ, and shows in ΔE. With a neutrino there is neither.
    miss = np.where(np.isfinite(sample.shown["sig_cos_theta"]), abs(sample.shown["sig_delta_e"]), np.nan)
    if np.isfinite(miss).mean() > 0.5:
        better = take(sample.shown, miss <= np.nanmedian(miss))
        slope, panel = _against_angle(better, sample, resolution)
        uses = part_used("the half of those with the smaller |ΔE|", len(better["dt"]), sample.size)
        label = "… its mean at each cos θ, simulated over predicted"
        section.quantities.append(Quantity("kinematic_slope", label, slope, Band(0.95, 1.05, 1.0), uses=uses))
        panels.append(panel)
    whole = histogram_panel(sample.name, RESIDUAL, "ps", Calibration=_whole_shape(sample, resolution))
    section.plots += [
        Plot(
            "fig15-kinematic",
            "Fig. 15. The kinematic approximation",
            "Δt from the true vertices, less the true difference of proper times. The first curve is "
            "Eq. (25), averaged over the B's direction and Δt_true. cos θ is the measured one, in the half "
            "of the events with the smaller |ΔE|.",
            panels,
        ),
        Plot(
            "dt-resolution",
            "The whole resolution function",
            "Eq. (6) and the outliers, with the parameters of resolution.toml. Nothing is fitted here.",
            [whole],
        ),
    ]
    return section


def _kinematic_shape(sample: Sample, resolution: Resolution) -> Comparison:
    events = sample.shown
    c_max = resolution.kinematics.boost_ratio(sample.charged)[1]
    edges = np.linspace(-1, 1, 81) * float(f"{12 * c_max:.0e}")
    fine = edges[:-1, None] + np.diff(edges)[:, None] * (np.arange(8) + 0.5) / 8
    # Δt_true in narrow bins, since a few long-lived pairs make the tails.
    _, cell, weights = np.unique(np.round(np.arcsinh(5 * events["dt_true"]) * 15), False, True, True)
    dt_true = np.bincount(cell, events["dt_true"]) / weights
    unknown_angle = {"sig_charge": int(sample.charged), "sig_cos_theta": np.nan}
    density = resolution.r_k(fine[..., None], dt_true, unknown_angle, sample.lifetime) @ weights
    return Comparison.of(
        edges, histogram(events["dt_perfect"] - events["dt_true"], edges), density.sum(axis=1)
    )


def _against_angle(events: Columns, sample: Sample, resolution: Resolution) -> tuple[Estimate, Panel]:
    a, c_max = resolution.kinematics.boost_ratio(sample.charged)
    cos_theta, true = events["sig_cos_theta"], events["dt_true"]
    x = events["dt_perfect"] - true
    predicted = (a - 1) * true + c_max * cos_theta * (abs(true) + sample.lifetime)  # the mean of Eq. (25)
    excess = mean((x - predicted) * predicted).times(1 / np.mean(predicted**2))
    edges = np.linspace(-1, 1, 13)
    ours, model = profile(cos_theta, x, edges), profile(cos_theta, predicted, edges)
    panel = Panel(
        "Against the B's direction",
        "cos θ in the cms",
        "Mean x (ps)",
        [Points(*ours)],
        [Curve(model.x, model.y, "Eq. (25)")],
        (ours.y - model.y) / ours.error,
    )
    return Estimate(1 + excess.value, excess.error), panel


def drawn_residuals(events: Columns, resolution: Resolution, lifetime: float, count: int) -> Floats:
    """About `count` draws of Δt − Δt_true from the model, in rows as long as the events."""
    rng, wrong = np.random.default_rng(0), events["q"] * events["tag_pdg"] < 0
    true = np.tile(events["dt_true"], (max(1, count // len(wrong)), 1))
    drawn = resolution.smear(true, events, lifetime, rng, wrong)
    is_outlier = rng.random(true.shape) < resolution.outlier_fraction(events)
    drawn[is_outlier] = rng.normal(0, resolution.values["sigma_ol"], np.count_nonzero(is_outlier))
    return drawn - true


def _whole_shape(sample: Sample, resolution: Resolution) -> Comparison:
    events, edges = sample.shown, np.linspace(-DT_REACH, DT_REACH, 101)
    expected = np.maximum(histogram(drawn_residuals(events, resolution, sample.lifetime, _DRAWS), edges), 0.5)
    return Comparison.of(edges, histogram(events["dt"] - events["dt_true"], edges), expected)
