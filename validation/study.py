"""The whole study: calibrate, compare, fit and judge."""

import math
from collections.abc import Mapping, Sequence

from y4s.core.records import Columns
from y4s.fitting.resolution.function import Resolution
from y4s.fitting.resolution.parameters import load_set
from y4s.validation.blurred import for_time_fits
from y4s.validation.calibration import Calibration, calibrate
from y4s.validation.estimates import Estimate
from y4s.validation.findings import Band, Quantity, ReportTable, Section, quoted
from y4s.validation.panels import residual_edges
from y4s.validation.report import BELLE, Report, judge, published_for
from y4s.validation.samples import FULL_SIZE, Mode, Sample, Setup
from y4s.validation.sections.closure import closure_section
from y4s.validation.sections.detector_resolution import detector_section
from y4s.validation.sections.non_primary import non_primary_section
from y4s.validation.sections.own_model import own_model_section
from y4s.validation.sections.proper_time import proper_time_section
from y4s.validation.sections.tagging import tagging_section
from y4s.validation.sections.tracks import track_section
from y4s.validation.sections.vertices import vertex_section

_BELLE_SETS = {"xi": ("belle-29fb-mc", "belle-78fb-mc"), "h": ("belle-2010-svd1-mc", "belle-2010-svd2-mc")}


def run_study(
    modes: Sequence[Mode],
    setup: Setup,
    closure: Sequence[Sample] = (),
    *,
    seven_modes: Mapping[str, Columns] | None = None,
    is_jpsi_ks: bool = True,
    source: str = "",
    mistakes: Sequence[str] = (),
    threads: int | None = None,
) -> Report:
    """Study the first mode in full and calibrate on all. The closure fits run on the samples in `closure`.

    `seven_modes` has the selected events of the paper's decays, to which its single-track shares belong.
    `is_jpsi_ks` says that the first mode is the one that the published vertex figures are for.
    `mistakes` names the samples that are in the wrong role; any of them fails the report.
    """
    main, published = modes[0], published_for(setup.judged_as)
    alone = [calibrate([mode], setup, threads) for mode in modes]
    together = for_time_fits(calibrate(modes, setup, threads) if len(modes) > 1 else alone[0], modes)
    resolution, edges = Resolution(together.parameter_set(source)), residual_edges(main.nominal)
    sections = [
        vertex_section(main.nominal, setup, seven_modes),
        detector_section([mode.special for mode in modes], alone, edges),
        non_primary_section(modes, alone, edges),
        proper_time_section(main.nominal, resolution),
        _outlier_section(together, modes),
        track_section(main, setup, published.get("impact_parameters", {})),
    ]
    if closure:
        independent = all(sample is not mode.nominal for sample in closure for mode in modes)
        sections.append(own_model_section(closure[0], resolution))
        sections.append(closure_section(closure, resolution, independent, threads))
    tagged = closure or [mode.nominal for mode in modes]
    sections.append(tagging_section(tagged, resolution, setup, threads))
    small = main.nominal.size < FULL_SIZE
    failures = list(together.failures)
    if len(modes) > 1:  # the first mode's own fits give the parameters that are judged
        failures += [f"{main.nominal.name} alone: {failure}" for failure in alone[0].failures]
    parameters = _parameter_section(together, alone, modes)
    none = Band(high=0, reference=0)
    invalid, misplaced = Estimate(len(failures), math.nan if small else 0.0), Estimate(len(mistakes), 0.0)
    parameters.quantities += [
        Quantity("invalid_fits", "Calibration fits that are invalid", invalid, none),
        Quantity("misplaced_samples", "Samples in the wrong role, nominal or special", misplaced, none),
    ]
    sections.append(parameters)

    has_network = tagged[0].tagger == "network" and not tagged[0].selected["sig_charge"].any()
    applies = {"bands": True, "jpsi_ks": is_jpsi_ks, "seven_modes": bool(seven_modes), "network": has_network}
    bands = {name: band for t in applies if applies[t] for name, band in published.get(t, {}).items()}
    belle = {name: band for table in applies for name, band in published_for(BELLE)[table].items()}
    judged = {q.name: judge(q, bands, belle, small) for section in sections for q in section.quantities}
    notes = [*mistakes, *failures]
    if not published:
        notes.append("Nothing is published for this detector, so only the checks that hold for any judge it.")
    else:
        notes.append(f"Published figures: {published['source']}.")
        if not is_jpsi_ks and "jpsi_ks" in published:
            notes.append(f"Those of the vertices are for J/ψ K_S, so they do not judge {main.nominal.name}.")
        if not seven_modes and "seven_modes" in published:
            notes.append(
                "The single-track shares are for the paper's seven decays, so they do not judge one."
            )
    if small:
        notes.append(
            f"The bands are meant for {FULL_SIZE:,} selected events or more, and {main.nominal.name} has "
            f"{main.nominal.size:,}. A value outside its band by less than three errors is left undecided."
        )
    return Report(setup.detector, sections, judged, resolution.set, notes)


def _outlier_section(together: Calibration, modes: Sequence[Mode]) -> Section:
    names = ", ".join(mode.nominal.name for mode in modes)
    rows = (
        ("f_ol_single", "Outliers, with a single-track vertex", 100, "%"),
        ("f_ol_multi", "Outliers, with two multi-track vertices", 100, "%"),
        ("sigma_ol", "Width of the outliers", 1, "ps"),
    )
    return Section(
        "Outliers",
        f"Eq. (30), fitted to the Δt of all selected {names} events, with the generated lifetimes and the "
        "rest of the paper's model fixed.",
        [Quantity(name, label, together.estimate(name).times(k), unit=unit) for name, label, k, unit in rows],
    )


def _parameter_section(together: Calibration, alone: Sequence[Calibration], modes: Sequence[Mode]) -> Section:
    own = {"resolution.toml": together}
    if together is not alone[0]:
        own |= {mode.nominal.name: calibration for mode, calibration in zip(modes, alone, strict=True)}
    belle = {name: load_set(name).values for name in _BELLE_SETS[together.setup.form]}
    rows = [
        [
            name,
            *(quoted(fit.estimate(name)) if name in fit.errors else "" for fit in own.values()),
            *(f"{values[name]:.3g}".replace("-", "−") if name in values else "" for values in belle.values()),
        ]
        for name in together.errors
    ]
    return Section(
        "Fitted parameters",
        "resolution.toml is fitted to all the decays together; give it to y4s fit --resolution. Each decay's "
        "own column follows the paper's procedure. In ξ, and with enough events, resolution.toml has one "
        "step more: R_np and the scale factors are fitted again to the residuals, blurred as in a Δt fit. "
        "The last columns are Belle's fits to its own simulation. Times are in ps. A value without an error "
        "is at a limit or not determined.",
        tables=[ReportTable("", ["Parameter", *own, *belle], rows)],
    )
