"""From a decay file, a branching fraction and a luminosity to the yields and the expected errors."""

import json as json_format
import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from y4s.analysis import forecast_samples as samples
from y4s.analysis.fits import likelihood
from y4s.analysis.report_folder import PAGE, RESULTS, check_folder, write_folder
from y4s.analysis.suppression_training import train_suppression
from y4s.candidates.labels import Source
from y4s.core.columns import take
from y4s.core.errors import InputError, option, warn
from y4s.core.output_files import behind_links, check_writable, complete_or_absent, keeping_inputs
from y4s.core.records import Columns
from y4s.core.threads import checked_threads, one_blas_thread
from y4s.fitting.sensitivity.forecast import Candidates, forecast
from y4s.fitting.sensitivity.information import Scores
from y4s.fitting.sensitivity.result import Sensitivity, rounded
from y4s.fitting.sensitivity.spectra import Region
from y4s.fitting.sensitivity.yields import ScoreCut, is_compatible
from y4s.gen.files.opening import decay_source, master_source
from y4s.gen.generator import Generator
from y4s.gen.mixture import B_PAIRS, EVENTS_PER_NB, cross_sections as checked_cross_sections
from y4s.progress import step, with_progress
from y4s.run.chain import Chain
from y4s.run.job import MAX_EVENT, Job, decay_file, make_job, positive_number, whole_number
from y4s.run.selections import OpenSelection, is_selection_file, open_selection
from y4s.samples.description import Description
from y4s.samples.events import EventTable
from y4s.tagging.suppression import Suppression

BUDGET = 300.0  # s
TRAINING_EVENTS, LEAST_BUDGET_TO_TRAIN = 200_000, 60.0
SUPPRESSION = "suppression.npz"
# B pairs are simulated beyond their share: they are cheap, and what peaks cannot be taken from the sidebands.
_MORE_B_PAIRS = 10.0
_MOST_LUMINOSITY, _LONGEST_BUDGET, _FEWEST_EVENTS = 1e6, 1e7, 1_000  # /fb, s
_FITS = {"cp": "cp", "flavour": "mixing", "both": "mixing", "charged": "lifetime"}  # by the kind of signal
_OTHER_BRANCHING = 1.5  # the factor from the master table's at which we speak up


@with_progress("Preparing")
@one_blas_thread()
@keeping_inputs()
def sensitivity(
    decay: str | Path,
    luminosity: float,
    branching: float,
    output: str | Path | None = None,
    *,
    json: str | Path | None = None,
    selection: str | Path | OpenSelection | None = None,
    budget: float | None = None,
    background_events: float | None = None,
    background: str | Path | None = None,
    suppression: bool = True,
    cross_sections: Mapping[str, float] | None = None,
    seed: int | None = None,
    detector: str | Path = "belle-svd1",
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    models: Any = None,
    threads: int | None = None,
    force: bool = False,
    progress: Callable[[str], None] = step,
) -> Sensitivity:
    """The efficiency, the yields by source, and σ(S) and σ(A) for `luminosity` /fb.

    decay              a built-in name, a decay file, or a selection file that names its decay_file
    branching          the product of the branching fractions of the whole forced chain
    output, json       a folder for the page and its figures, and a file for the numbers
    selection          by default the decay's own
    budget             seconds for the whole study, 300 by default; the background gets at least half
    background_events  simulate this many instead, which makes the result repeatable
    background         or take them from this data set of `experiment`
    suppression        train one against the continuum, if the selection has none, and find the best cut

    The other options are those of `experiment`.
    """
    start, threads = time.monotonic(), checked_threads(threads)
    luminosity = positive_number("The luminosity in /fb", luminosity, _MOST_LUMINOSITY)
    branching = positive_number("The branching fraction", branching, 1.0)
    sections = checked_cross_sections(cross_sections)
    seconds, n_events = _size_of_background(budget, background_events, background)
    _check_outputs(output, json, force)
    apparatus = {"detector": detector, "config": config, "settings": settings, "models": models}
    with _signal_job(decay, selection, seed, apparatus) as job:
        chain, mixed = Chain(job), _background_job(job, sections, n_events)
        made, remarks = chain.description, list(chain.notices)
        kinds = _kinds_of_signal(job, made, decay)
        stored = None if background is None else samples.stored_background(Path(background), made, sections)
        generator = None if stored else Chain(mixed).generator  # without Pythia, this fails before the work

        progress("Simulating the signal")
        signal = samples.simulate_signal(chain, threads)
        scores = _scores(kinds, signal, made, threads, remarks)
        trained = None
        if suppression and len(sections) > 1 and not made["selection"]["suppression"]:
            trained = _trained(job, None if stored else seconds, apparatus, threads, progress, remarks)
        if trained:
            job, mixed = (_with_suppression(each, trained) for each in (job, mixed))
            signal = samples.simulate_signal(Chain(job, generator=chain.generator), threads)

    if not stored:
        left = max(start + seconds - time.monotonic(), seconds / 2)
        progress("Simulating the background" + (f" for {left:.0f} s" if math.isfinite(left) else ""))
    found = stored or samples.simulate_background(Chain(mixed, generator=generator), threads, left)

    inputs = {"decay": Path(decay).name, "luminosity": luminosity, "branching": branching}
    inputs |= {"cross_sections": sections, "background": background and str(background)}
    inputs |= {"background_events": found.n_events, "trained_suppression": bool(trained)} | _recorded(made)
    produced = 2 * luminosity * EVENTS_PER_NB * sections[B_PAIRS] * _share_of_pairs(mixed, kinds) * branching
    result = _scaled_up(job, signal, produced, found, scores, inputs, remarks)
    _save(result, trained, output, json, force)
    for note in result.notes:
        warn(note)
    return result


def _scaled_up(
    job: Job,
    signal: EventTable,
    produced: float,
    background: samples.Background,
    scores: Scores | None,
    inputs: dict[str, Any],
    remarks: list[str],
) -> Sensitivity:
    assert job.reconstruct is not None
    options, timeless = job.reconstruct.selection.options, not scores or scores.counts_timeless
    forced = samples.usable_rows(signal.where(~samples.is_other_b(signal)))
    rows, others = (take(each, samples.is_counted(each, timeless)) for each in (forced, background.rows))
    simulated = samples.simulated_luminosities(background, inputs["cross_sections"])
    weights = {name: inputs["luminosity"] / size for name, size in simulated.items()}
    weight = produced / samples.signal_steps(signal, None, timeless)[0].left
    found = samples.scaled(rows, weight, others, weights)
    remarks = remarks + _against_master_table(found, others, weights[B_PAIRS], inputs["branching"])
    if missing := samples.channels_without_signal(signal, job.reconstruct.selection):
        remarks.append(
            f"No forced event was found as {', '.join(missing)}. The selection would find such decays too, "
            "and they are in none of the yields."
        )
    if scores and timeless:
        share = np.isnan(found.signal.in_region().rows["dt"]).mean()
        remarks.append(f"{share:.0%} of the signal has no vertex. As in a fit, it counts by its tags, for A.")
    if left_out := checked_cross_sections().keys() - simulated.keys():
        remarks.append(f"The background lacks {' and '.join(sorted(left_out))}, as was asked.")
    window, region = (_of_measured(dict(each), rows) for each in (options.window, options.signal_region))
    expected = forecast(found, scores, window, region, job.settings.beams.sqrt_s / 2, _cuts(job))
    steps = samples.signal_steps(signal, expected.cut, timeless)
    return Sensitivity(expected, produced, steps, simulated, inputs, remarks)


def _size_of_background(budget: Any, n_events: Any, stored: Any) -> tuple[float, int]:
    """The limits on the time and on the events."""
    if sum(given is not None for given in (budget, n_events, stored)) > 1:
        raise InputError(
            f"Give only one of {option('budget')}, {option('background_events')} and {option('background')}."
        )
    if n_events is not None:
        return math.inf, whole_number("The number of background events", n_events, _FEWEST_EVENTS, MAX_EVENT)
    return positive_number(
        "The budget in s", BUDGET if budget is None else budget, _LONGEST_BUDGET
    ), MAX_EVENT


def _check_outputs(output: str | Path | None, json: str | Path | None, force: bool) -> None:
    figures = (f"{name}.{suffix}" for name in ("spectra", "errors") for suffix in ("png", "pdf"))
    names = PAGE, RESULTS, SUPPRESSION, *figures
    if output is not None:
        check_folder(Path(output), force, names)
    if json is None:
        return
    folder, file = output and behind_links(Path(output)), behind_links(Path(json))
    if folder and (file == folder or (file.parent == folder and file.name in names)):
        raise InputError(
            f"{json} is the report's own. Give {option('json')} another name; the report has {RESULTS}."
        )
    if file.parent != folder or file.parent.exists():  # or else the report makes that folder
        check_writable(Path(json), force)


@contextmanager
def _signal_job(
    decay: str | Path, selection: Any, seed: int | None, apparatus: dict[str, Any]
) -> Iterator[Job]:
    """Its selection has this decay as its signal, for the training and the resolution."""
    if is_selection_file(decay):
        if selection is not None:
            raise InputError(
                f"{decay} is a selection. With {option('selection')}, give a decay file as the decay."
            )
        selection = open_selection(decay, make_job(B_PAIRS, 1, **apparatus).settings.gen)
        if (source := selection.decay) is None:
            raise InputError(
                f"{decay} names no decay_file. Give a decay file, and this as {option('selection')}."
            )
    else:
        source = decay_source(decay)._replace(name=str(decay))
    if source.is_continuum:
        raise InputError(f"{decay} makes continuum events, and a sensitivity is for a B decay.")
    with decay_file(source.text) as copy:
        path = copy if is_selection_file(decay) else decay
        job = make_job(
            path, samples.MOST_SIGNAL_EVENTS, seed=seed, reconstruct=selection or decay, **apparatus
        )
        assert job.reconstruct is not None
        if not job.reconstruct.selection.is_b:
            raise InputError(f"The selection {job.reconstruct.selection.name} looks for no B meson.")
        yield replace(job, reconstruct=replace(job.reconstruct, decay=source))


def _background_job(signal: Job, sections: dict[str, float], n_events: int) -> Job:
    """gen.S and gen.A are the signal's."""
    job = signal.changing(gen=signal.settings.gen.model_copy(update={"S": None, "A": None}))
    sections = sections | {B_PAIRS: _MORE_B_PAIRS * sections[B_PAIRS]}
    return replace(job, decay=B_PAIRS, events=range(n_events), cross_sections=sections)


def _with_suppression(job: Job, suppression: Suppression) -> Job:
    assert job.reconstruct is not None
    return replace(job, reconstruct=replace(job.reconstruct, suppression=suppression))


def _kinds_of_signal(job: Job, made: Description, label: object) -> set[str]:
    """Refuses a file for which one branching fraction does not give the number of events."""
    generated, gen = made["generated"], job.settings.gen
    if not generated["has_signal"]:
        raise InputError(f"{label} forces no signal decay.")
    kinds = {group["kind"] for group in generated["time_dependence"]["signal"]}
    if "charged" in kinds and len(kinds) > 1:
        raise InputError(f"{label} has neutral and charged B pairs. Study one kind at a time.")
    if not generated["generic_tag"] or len(generated["time_dependence"]["signal"]) > 1:
        from y4s.gen.pair.plan import Plan  # slow to import

        plan = Plan(master_source(gen.master_table), decay_source(job.decay), gen)
        advice = "Force an alias such as B0sig in every pair, and leave the other B to the master table."
        if any(map(plan.reader.is_own, plan.tag_mesons)):
            raise InputError(f"{label} forces the decays of both Bs, which gives no efficiency. {advice}")
        if not all(plan.reader.is_own(pair.names[0]) for pair in plan.production.pairs):
            raise InputError(
                f"{label} also makes pairs without a signal, which gives no efficiency. {advice}"
            )
    return kinds


def _share_of_pairs(generic: Job, kinds: set[str]) -> float:
    """f00 or f+−, as the background has them."""
    summary = Generator(B_PAIRS, generic.settings.beams, generic.settings.gen).summary
    groups = summary["time_dependence"]["signal"]
    return sum(group["share"] for group in groups if (group["kind"] == "charged") == ("charged" in kinds))


def _scores(
    kinds: set[str], signal: EventTable, made: Description, threads: int, remarks: list[str]
) -> Scores | None:
    """By the fit that suits the decay; None, with a remark, if there is none."""
    kind, *others = {_FITS[each] for each in kinds}
    events = signal.where(samples.is_fitted_signal(signal)).to_awkward(made)
    try:
        if others:
            raise InputError("some of its channels are CP eigenstates, and some are not")
        built = likelihood(kind, events, background="none", threads=threads)
    except InputError as error:
        reason = str(error).partition(" A cut on")[0].partition(" To study")[0]  # advice for a fit's user
        remarks.append(f"There are only yields, as the {kind} fit does not take this signal: {reason}")
        return None
    if kind != "cp":
        remarks.append(f"The decay is no CP eigenstate, so the error is that of the {kind} fit.")
    return Scores.of(built, {name: made["generated"][name] or 0.0 for name in "SA"} if kind == "cp" else {})


def _trained(
    job: Job,
    seconds: float | None,
    apparatus: dict[str, Any],
    threads: int,
    progress: Callable[[str], None],
    remarks: list[str],
) -> Suppression | None:
    """`seconds` is the budget, or None with a stored background."""
    assert job.reconstruct is not None
    try:
        if seconds is None:
            raise InputError("A data set has scores only if its selection names a suppression.")
        if seconds < LEAST_BUDGET_TO_TRAIN:
            raise InputError(f"That needs a budget of {LEAST_BUDGET_TO_TRAIN:g} s.")
        progress("Training the continuum suppression")
        return train_suppression(
            job.reconstruct, None, TRAINING_EVENTS, threads=threads, **apparatus
        ).suppression
    except InputError as error:
        remarks.append(f"No continuum suppression was trained, so a rare decay could do better. {error}")
        return None


def _cuts(job: Job) -> list[ScoreCut]:
    """Those to choose from; none if the selection has its own."""
    assert job.reconstruct is not None
    suppression = job.reconstruct.suppression
    if suppression is None or job.reconstruct.selection.options.continuum.min_score > 0:
        return []
    judged = suppression.about["held_back"]
    passed = [(score, signal, 1 + judged * share) for score, signal, share in suppression.about["cuts"]]
    return [ScoreCut(score, signal, count / (1 + judged), count**-0.5) for score, signal, count in passed]


def _of_measured(region: Mapping[str, Any], rows: Columns) -> Region:
    """The windows of those quantities that all candidates have."""
    windows = {f"sig_{name}": window for name, window in region.items()}
    return {name: each for name, each in windows.items() if name in rows and np.isfinite(rows[name]).all()}


def _against_master_table(found: Candidates, generic: Columns, weight: float, branching: float) -> list[str]:
    """The generic events hold the signal too, which catches a branching fraction that lacks a factor."""
    seen = int(np.sum(generic["in_signal_region"] & (generic["source"] == Source.SIGNAL)))
    expected = found.signal.in_region().events / weight
    near = np.clip(seen, expected / _OTHER_BRANCHING, expected * _OTHER_BRANCHING)
    if is_compatible(seen, near, 1e-3):
        return []
    implied = f", which makes about {branching * seen / expected:.2g}" if seen else ""
    return [
        f"The branching fraction would give {rounded(expected)} signal candidates in the generic events, and "
        f"the master table gave {seen}{implied}. It must be the product for the whole forced chain."
    ]


def _recorded(made: Description) -> dict[str, Any]:
    names = "seed", "changed", "detector_id", "tagger", "version", "code", "decay_text"
    selection = {"selection": made["selection"]["name"], "selection_text": made["selection"]["text"]}
    return {"detector": Path(made["detector"]).name} | {name: made[name] for name in names} | selection


def _save(
    result: Sensitivity,
    trained: Suppression | None,
    output: str | Path | None,
    json: str | Path | None,
    force: bool,
) -> None:
    if output is not None:
        from y4s.validation.forecast_page import plots, render

        files = {SUPPRESSION: trained.save} if trained else {}
        write_folder(
            Path(output), force, result.to_dict(), plots(result), files, lambda images: render(result, images)
        )
    if json is not None:
        with complete_or_absent(json, force) as partial:
            partial.write_text(json_format.dumps(result.to_dict(), indent=1) + "\n", encoding="utf-8")
