"""The paper's section 3: the vertices as an analysis sees them."""

from collections.abc import Mapping

import numpy as np

from y4s.core.columns import SIDES
from y4s.core.constants import MICRON
from y4s.core.records import Columns, Floats
from y4s.validation.estimates import (
    CORE,
    UNKNOWN,
    Estimate,
    Profile,
    core_width,
    equal_shares,
    mean,
    mean_width,
    percentage,
    profile,
    rms,
    within,
)
from y4s.validation.findings import (
    Band,
    Panel,
    Plot,
    Points,
    Quantity,
    ReportTable,
    Section,
    part_used,
    quoted,
)
from y4s.validation.panels import SIGMA, counted, per_bin
from y4s.validation.samples import SIDE_NAMES, Sample, Setup, of_kind
from y4s.validation.shapes import histogram

DZ_REACH = 0.1  # cm; rms and mean are taken within this
_WIDTH_REACH = 300.0  # µm, as Belle II takes it
XI_CUT = 100.0
_H_CUT = 50.0  # Belle's; without one, a few vertices would make the mean
_FLAT = 0.15
_LARGEST_CHI2 = 20.0  # χ²/ndf; the signal vertex has no such cut, and a few would make its mean


def vertex_section(sample: Sample, setup: Setup, seven_modes: Mapping[str, Columns] | None = None) -> Section:
    """`seven_modes` has the selected events of each of the paper's decays, for the single-track shares."""
    section = Section(
        "Vertices",
        f"Selected {sample.name} events, as simulated. δz is the fitted minus the true position along the "
        "axis of Δt; its rms and mean are taken within ±1 mm. Its mean width is Belle II's measure: "
        "the weighted mean σ of a sum of Gaussians, within ±300 µm. ξ is the vertex quality of Eq. (1).",
    )
    events = sample.selected
    for side in SIDES:
        dz = within(events[f"{side}_dz"], DZ_REACH) / MICRON
        near = within(dz, _WIDTH_REACH)
        in_reach = part_used("the events within ±1 mm", len(dz), sample.size)
        in_width = part_used("the events within ±300 µm", len(near), sample.size)
        section.quantities += [
            Quantity(f"{side}_dz_{name}", f"δz {what}, {SIDE_NAMES[side]}", found, unit="µm", uses=uses)
            for name, what, found, uses in (
                ("rms", "rms", rms(dz), in_reach),
                ("core", "core width", core_width(dz), CORE),
                ("width", "mean width", mean_width(near), in_width),
                ("mean", "mean", mean(dz), in_reach),
            )
        ]
    _add_single_tracks(section, seven_modes or {sample.name: events})
    for side in SIDES if sample.has_rejected else ():
        share = percentage(sample.vertices[f"{side}_xi"] > XI_CUT)
        section.quantities += [
            Quantity(f"{side}_xi_above_100", f"ξ > 100 before the cut, {SIDE_NAMES[side]}", share, unit="%")
        ]

    trends = []
    for side in SIDES:
        quantity, panel = _against_flight(sample, side, setup)
        section.quantities.append(quantity)
        trends.append(panel)
    section.plots += [
        Plot(
            "fig03-xi",
            "Fig. 3. Vertex quality",
            "ξ of multi-track vertices before the cut at 100. Tracks are pruned from the tag vertex only.",
            [_quality_panel(sample.vertices, side) for side in SIDES],
        ),
        Plot(
            "fig04-xi-vs-decay-length",
            "Fig. 4. Vertex quality against the B's decay length",
            f"Means in quintiles, over the mean of all. χ²/ndf is taken below {_LARGEST_CHI2:g}. "
            "A B that flies out of the beam spot strains the IP constraint. "
            f"{setup.quality} must stay within the band of ±{_FLAT:.0%}.",
            trends,
        ),
        Plot(
            "fig06-vertex-errors",
            "Fig. 6. Vertex errors",
            "The fit's own error along the axis of Δt. The paper shows Belle's data here.",
            [_error_panel(events, side, kind) for kind in ("multi", "single") for side in SIDES],
        ),
    ]
    return section


def _add_single_tracks(section: Section, decays: Mapping[str, Columns]) -> None:
    """The paper gives no yields, so each decay counts equally."""
    shares = {
        side: [percentage(events[f"{side}_n_tracks"] == 1) for events in decays.values()] for side in SIDES
    }
    which = f"mean of {len(decays)} decays" if len(decays) > 1 else next(iter(decays))
    for side, each in shares.items():
        values, errors = np.transpose(each)
        share = Estimate(float(values.mean()), float(np.linalg.norm(errors)) / len(each))
        label = f"Single-track share, {SIDE_NAMES[side]}, {which}"
        section.quantities.append(Quantity(f"{side}_single_track", label, share, unit="%"))
    if len(decays) > 1:
        rows = [
            [name, f"{len(events['sig_n_tracks']):,}", *map(quoted, both)]
            for (name, events), *both in zip(decays.items(), *shares.values(), strict=True)
        ]
        header = "Decay", "Selected events", "Signal vertex (%)", "Tag vertex (%)"
        caption = (
            "Single-track shares; each decay counts equally. Those of the D modes depend on a choice of "
            "selection, vertexing.reject_bad_charm: without it, a bad D vertex leaves the B with one track."
        )
        section.tables.append(ReportTable(caption, header, rows))


def _quality_panel(vertices: Columns, side: str) -> Panel:
    edges = np.linspace(0, 2 * XI_CUT, 101)
    xi = of_kind(vertices, "multi", side)[f"{side}_xi"]
    points = counted(edges, histogram(xi, edges))
    note = f"median {np.median(xi):.2f}" if len(xi) else ""
    return Panel(
        SIDE_NAMES[side].capitalize(), "ξ", per_bin(edges), [points], log=True, filled=True, note=note
    )


def _error_panel(events: Columns, side: str, kind: str) -> Panel:
    errors = of_kind(events, kind, side)[f"{side}_z_err"] / MICRON
    step = float(f"{np.median(events['sig_z_err']) / MICRON / 8:.0e}")
    edges = step * np.arange(61, dtype=float)
    note = f"median {np.median(errors):.0f} µm" if len(errors) else ""
    title, points = f"{SIDE_NAMES[side].capitalize()}, {kind}-track", counted(edges, histogram(errors, edges))
    return Panel(
        title,
        f"{SIGMA[side]} (µm)",
        per_bin(edges, "µm"),
        [points],
        filled=True,
        y_range=(0, None),
        note=note,
    )


def _decay_length(events: Columns, side: str, setup: Setup) -> Floats:
    """Along the axis, in µm, by Eqs. (20) and (21)."""
    a, c = setup.kinematics.boost_ratio(charged=False)
    ratio = a + (c if side == "sig" else -c) * np.nan_to_num(events["sig_cos_theta"])
    return events[f"{side}_t_true"] * ratio * setup.kinematics.cm_per_ps / MICRON


def _against_flight(sample: Sample, side: str, setup: Setup) -> tuple[Quantity, Panel]:
    events = of_kind(sample.selected, "multi", side)
    length = _decay_length(events, side, setup)

    def relative(y: Floats, largest: float) -> Profile:
        kept = y < largest
        return profile(length[kept], y[kept] / mean(y[kept]).value, equal_shares(length, 5))

    cut = XI_CUT if setup.form == "xi" else _H_CUT
    quality = relative(events[f"{side}_{setup.form}"], cut)
    chi2 = relative(events[f"{side}_chi2"] / events[f"{side}_ndf"], _LARGEST_CHI2)
    deviations = [Estimate(100 * abs(y - 1), 100 * error) for _, y, error in zip(*quality, strict=True)]
    quantity = Quantity(
        f"{side}_quality_flatness",
        f"Mean {setup.quality}: largest change with decay length, {SIDE_NAMES[side]}",
        max(deviations, default=UNKNOWN),
        Band(high=100 * _FLAT, reference=0.0),
        "%",
        uses=f"multi-track vertices with {setup.quality} < {cut:g}",
    )
    panel = Panel(
        SIDE_NAMES[side].capitalize(),
        "B decay length (µm)",
        "Mean / overall mean",
        [Points(*quality, setup.quality), Points(*chi2, "χ²/ndf")],
        shaded=(1 - _FLAT, 1 + _FLAT),
    )
    return quantity, panel
