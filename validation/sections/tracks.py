"""Impact-parameter resolutions (the paper's section 2), and whether tracks and vertices know their errors."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import ndtr

from y4s.core.columns import SIDES, take
from y4s.core.constants import MICRON, TRACKED_MASSES
from y4s.core.maths.helix import alpha_of
from y4s.core.records import Columns, Floats
from y4s.validation.estimates import CORE, UNKNOWN, Estimate, core_width, mean, profile, within
from y4s.validation.findings import Band, Curve, Panel, Plot, Points, Quantity, Section
from y4s.validation.panels import DZ, SIGMA, histogram_panel
from y4s.validation.samples import SIDE_NAMES, Mode, Setup
from y4s.validation.shapes import Comparison, histogram

_SYMBOLS = {"d0": "$d_0$", "z0": "$z_0$"}
_VARIANCES = {"d0": "cov00", "z0": "cov33"}
_SINE_POWERS = {"d0": 1.5, "z0": 2.5}
_MOMENTUM_EDGES = np.array([0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.65, 0.8, 1.0, 1.25, 1.5, 1.8, 2.2, 2.8])  # GeV
_SOFTEST_COMPARED = 0.25  # GeV
_PRECISE = 0.03
_TRACK_PULL = Band(0.85, 1.15, 1.0)
_VERTEX_PULL = Band(0.75, 1.25, 1.0)
_CENTRED = Band(-0.1, 0.1, 0.0)


def track_section(mode: Mode, setup: Setup, published: Mapping[str, Sequence[float]]) -> Section:
    """`published` has (a, b) of σ = a ⊕ b/(pβ sinᵏθ) in µm, under "d0" and "z0", if they are known."""
    section = Section(
        "Tracks and pulls",
        "A core width is the σ of a Gaussian with the same rms within ±2.5σ. The tails beyond it come from "
        "hard scatters and wrong hits, which the errors do not know about.",
    )
    tracks = mode.special.tracks or mode.nominal.tracks
    if tracks is None:
        section.text += " These samples keep no tracks, so the checks of tracks are left out."
    else:
        usable = take(tracks, (tracks["n_3d"] >= 1) & (tracks["n_z"] >= 2))
        section.text += (
            f" The checks of tracks use {len(usable['d0']):,} of the {len(tracks['d0']):,} that the first "
            "events have: those with the silicon hits for a vertex."
        )
        _add_tracks(section, usable, setup, published)
    # The signal vertex has no secondaries, so the nominal sample serves, and its own errors are tested.
    panels = []
    for side, sample in zip(SIDES, mode, strict=True):
        pulls = sample.selected[f"{side}_dz"] / sample.selected[f"{side}_z_err"]
        x_label = f"{DZ[side]} / {SIGMA[side]}"
        panels.append(_pulls(section, pulls, side, SIDE_NAMES[side], x_label, _VERTEX_PULL))
    caption = "The signal vertex in the nominal sample, and the tag vertex in the one without secondaries."
    section.plots.append(Plot("vertex-pulls", "Vertex pulls", caption, panels))
    return section


def _add_tracks(
    section: Section, tracks: Columns, setup: Setup, published: Mapping[str, Sequence[float]]
) -> None:
    sine = 1 / np.hypot(1, tracks["tan_lambda_true"])
    momentum = 1 / (alpha_of(setup.field) * abs(tracks["omega_true"]) * sine)
    mass = np.select([tracks["identity"] == code for code in TRACKED_MASSES], list(TRACKED_MASSES.values()))
    p_beta = momentum**2 / np.hypot(momentum, mass)
    resolutions, pulls = [], []
    for name, symbol in _SYMBOLS.items():
        residuals = tracks[name] - tracks[f"{name}_true"]
        stiffness = p_beta * sine ** _SINE_POWERS[name]
        resolutions.append(_resolution(section, name, stiffness, residuals / MICRON, published.get(name)))
        pull = residuals / np.sqrt(tracks[_VARIANCES[name]])
        pulls.append(_pulls(section, pull, name, f"track {name}", f"δ{symbol} / σ", _TRACK_PULL))
    caption = "Tracks with a three-dimensional silicon hit and two z hits."
    section.plots += [
        Plot(
            "impact-parameters",
            "Impact-parameter resolutions",
            f"{caption} Core widths, fitted with a ⊕ b/x.",
            resolutions,
        ),
        Plot("track-pulls", "Track pulls", caption, pulls),
    ]


def _resolution(
    section: Section, name: str, x: Floats, residuals: Floats, published: Sequence[float] | None
) -> Panel:
    widths = profile(x, residuals, _MOMENTUM_EDGES, core_width)
    # σ² is linear in a² and b².
    b2, a2 = np.polyfit(widths.x**-2, widths.y**2, 1, w=0.5 / (widths.y * widths.error))
    a, b = np.sqrt(np.maximum([a2, b2], 0))
    grid = np.linspace(widths.x[0], widths.x[-1], 100)
    curves = [Curve(grid, np.hypot(a, b / grid), f"Fit: {a:.0f} ⊕ {b:.0f}/x")]
    if published:
        curves.append(
            Curve(
                grid,
                np.hypot(published[0], published[1] / grid),
                "Published: {:g} ⊕ {:g}/x".format(*published),
            )
        )
        expected = np.hypot(published[0], published[1] / widths.x)
        ratios = [Estimate(y, error).times(1 / e) for _, y, error, e in zip(*widths, expected, strict=True)]
        compared = [ratio for x, ratio in zip(widths.x, ratios, strict=True) if x > _SOFTEST_COMPARED]
        precise = [ratio for ratio in compared if ratio.error < _PRECISE]  # or noise would pick the worst
        worst = max(precise or compared, key=lambda ratio: abs(ratio.value - 1), default=UNKNOWN)
        label = f"{name} resolution over the published one, worst point"
        uses = f"core widths above x = {_SOFTEST_COMPARED} GeV, if possible known to {_PRECISE:.0%}"
        section.quantities.append(Quantity(f"{name}_resolution_ratio", label, worst, uses=uses))
    return Panel(
        {"d0": "Transverse", "z0": "Along the beam"}[name],
        f"x = pβ sin$^{{{_SINE_POWERS[name]}}}$θ (GeV)",
        f"{_SYMBOLS[name]} resolution (µm)",
        [Points(*widths)],
        curves,
        (widths.y - np.hypot(a, b / widths.x)) / widths.error,
        y_range=(0, None),
    )


def _pulls(section: Section, pulls: Floats, name: str, label: str, x_label: str, band: Band) -> Panel:
    width = core_width(pulls)
    centre = mean(within(pulls, 3 * width.value))
    section.quantities += [
        Quantity(f"{name}_pull_width", f"Pull core width, {label}", width, band, uses=CORE),
        Quantity(
            f"{name}_pull_mean",
            f"Pull mean, {label}",
            centre,
            _CENTRED,
            uses="pulls within three core widths",
        ),
    ]
    edges = np.linspace(-8, 8, 81)
    counts, shape = histogram(pulls, edges), np.diff(ndtr((edges - centre.value) / width.value))
    core = abs(edges[:-1] + 0.1 - centre.value) < 2.5 * width.value
    gaussian = Comparison(edges, counts, np.maximum(shape * counts[core].sum() / shape[core].sum(), 1e-9))
    note = f"mean {centre.value:+.3f}\ncore width {width.value:.3f}".replace("-", "−")
    panel = histogram_panel(label.capitalize(), x_label, "", note, Gaussian_core=gaussian)
    panel.pulls = np.where(core, gaussian.pulls, np.nan)
    return panel
