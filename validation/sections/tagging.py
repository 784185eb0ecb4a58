"""The flavour tag: its power, whether its w is right, and the vertex bias that goes with it (section 5.2)."""

from collections.abc import Iterator, Sequence

import numpy as np

from y4s.core.columns import take
from y4s.core.constants import MICRON
from y4s.core.errors import InputError
from y4s.core.records import Floats
from y4s.fitting.resolution.function import Resolution
from y4s.tagging.calibration import BIN_EDGES, N_BINS, Calibration, bin_of, by_truth, from_mixing
from y4s.validation.estimates import UNKNOWN, Estimate, mean, within
from y4s.validation.findings import (
    Band,
    Curve,
    Panel,
    Plot,
    Points,
    Quantity,
    ReportTable,
    Section,
    part_used,
    quoted,
)
from y4s.validation.panels import DZ, GOOD_FIT
from y4s.validation.samples import Sample, Setup
from y4s.validation.sections.vertices import DZ_REACH

_LEAST_POWER = 20.0  # %; for the network, a built-in detector has a published band instead
_LEAKING_POWER = 48.0  # %; no tagger of Belle or Belle II comes near this without the truth
_W_TOLERANCE = 0.01
_FIRM_SIZE = 250_000  # selected events that give each bin's w to a third of the tolerance


def tagging_section(
    samples: Sequence[Sample], resolution: Resolution, setup: Setup, threads: int | None
) -> Section:
    """The first sample is studied in full; of the others, only the stored w and Δw."""
    main, truths = samples[0], [by_truth(sample.selected) for sample in samples]
    section = Section(
        "Flavour tagging",
        f"The '{main.tagger}' tagger, against the true flavour. r is the tag's quality, w its chance of "
        "being wrong, and εD² the share of perfectly tagged events that the sample is worth.",
    )
    judged = setup.judged_as and not main.selected["sig_charge"].any()  # B± are tagged far better
    band = (
        Band(None if main.tagger in ("table", "user") else _LEAST_POWER, _LEAKING_POWER) if judged else None
    )
    power = Estimate(*truths[0].power).times(100)
    section.quantities.append(Quantity("tagging_power", "εD²", power, band, "%", main.size < _FIRM_SIZE))
    panels = []
    for number, (sample, truth) in enumerate(zip(samples, truths, strict=True), 1):
        section.quantities += _stored_rates(sample, truth, number)
        panels.append(_w_panel(sample.name, "Stored w", truth.stored_w, "True w", truth))
    for sample in [sample for sample in samples if sample.mixes][:1]:
        quantity, panel = _from_mixing(sample, resolution, threads)
        section.quantities.append(quantity)
        panels += panel

    ours, model = _vertex_bias(main, resolution)
    section.tables.append(_table(main, truths[0], ours, model))
    section.plots += [
        Plot("tagging-calibration", "Wrong-tag rates", "One point for each bin of r.", panels),
        Plot(
            "tagging-vertex-bias",
            "The tag vertex in each bin of r",
            "A good tag often has a lepton straight from the B, so charm drags its vertex less. The model "
            f"follows that only through σ and {setup.quality}. Means are within ±1 mm.",
            [_bias_panel(main.name, truths[0], ours, model)],
        ),
    ]
    return section


def _stored_rates(sample: Sample, truth: Calibration, number: int) -> Iterator[Quantity]:
    tagged = take(sample.selected, sample.selected["q"] != 0)
    stored_dw = np.bincount(bin_of(tagged["r"]), tagged["dw"], N_BINS) / np.maximum(truth.counts, 1)
    for name, symbol, true, stored, firm in (
        ("w", "w", truth.w, truth.stored_w, _FIRM_SIZE),
        ("dw", "Δw", truth.dw, stored_dw, 4 * _FIRM_SIZE),  # its error is twice that of w
    ):
        gaps = [Estimate(*pair) for pair in zip(abs(true.value - stored), true.error, strict=True)]
        yield Quantity(
            f"tagging_{name}_mode{number}",
            f"Stored {symbol} against the truth, worst r bin, {sample.name}",
            max((gap for gap in gaps if np.isfinite(gap.value)), default=UNKNOWN),
            Band(high=_W_TOLERANCE, reference=0.0),
            few_events=sample.size < firm,
        )


def _w_panel(title: str, x_label: str, x: Floats, y_label: str, found: Calibration) -> Panel:
    seen = np.isfinite(x + found.w.value + found.w.error)
    x, w, error = x[seen], found.w.value[seen], found.w.error[seen]
    diagonal = Curve(np.array([0, 0.5]), np.array([0, 0.5]), "Equal")
    return Panel(
        title, x_label, y_label, [Points(x, w, error)], [diagonal], (w - x) / error, y_range=(0, 0.6)
    )


def _from_mixing(sample: Sample, resolution: Resolution, threads: int | None) -> tuple[Quantity, list[Panel]]:
    """The calibration that data allow, against the truth of the same events."""
    events = take(sample.selected, slice(_FIRM_SIZE))
    name, label = "tagging_w_from_mixing", "χ²/ndf, w from B⁰ mixing against the truth"
    try:
        found = from_mixing([(events, resolution)], sample.physics, threads)
    except InputError:  # the fit failed, and so does the check
        return Quantity(name, label, UNKNOWN, GOOD_FIT), []
    panel = _w_panel(
        f"{sample.name}, without truth", "True w", by_truth(events).w.value, "w from mixing", found
    )
    pulls = np.asarray(panel.pulls)
    chi2 = Estimate(np.mean(pulls**2), np.sqrt(2 / len(pulls)))
    uses = part_used("the first events", len(events["dt"]), sample.size)
    return Quantity(name, label, chi2, GOOD_FIT, uses=uses), [panel]


def _vertex_bias(sample: Sample, resolution: Resolution) -> tuple[list[Estimate], list[Estimate]]:
    """The mean δz_tag of each bin of r in µm, as simulated and as the model draws it."""
    events = take(sample.selected, sample.selected["q"] != 0)
    bins, drawn = bin_of(events["r"]), resolution.sample_vertices(events, seed=0)[1]
    ours, model = (
        [mean(within(dz[bins == k], DZ_REACH) / MICRON) for k in range(N_BINS)]
        for dz in (events["tag_dz"], drawn)
    )
    return ours, model


def _bias_panel(title: str, truth: Calibration, ours: list[Estimate], model: list[Estimate]) -> Panel:
    r, (value, error), (expected, noise) = 1 - 2 * truth.eta, np.transpose(ours), np.transpose(model)
    pulls = (value - expected) / np.hypot(error, noise)
    curve = Curve(r, expected, "Calibration")
    return Panel(
        title, "r", f"Mean {DZ['tag']} (µm)", [Points(r, value, error)], [curve], pulls, y_range=(0, None)
    )


def _table(sample: Sample, truth: Calibration, ours: list[Estimate], model: list[Estimate]) -> ReportTable:
    rows = [
        [
            f"{BIN_EDGES[k]:g}–{BIN_EDGES[k + 1]:g}",
            f"{100 * truth.efficiency.value[k]:.1f}",
            f"{truth.stored_w[k]:.4f}",
            *(quoted(Estimate(part.value[k], part.error[k])) for part in (truth.w, truth.dw)),
            quoted(ours[k]),
            quoted(model[k]),
        ]
        for k in np.flatnonzero(truth.counts)
    ]
    header = "r", "Share (%)", "Stored w", "True w", "True Δw", "Mean δz_tag (µm)", "In the model (µm)"
    return ReportTable(f"{sample.name}, {sample.size:,} events", header, rows)
