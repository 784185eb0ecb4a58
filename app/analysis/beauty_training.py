"""Training the taggers for a detector, and trying them on new events."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from y4s.core.columns import joined, take
from y4s.core.errors import InputError
from y4s.core.output_files import check_writable, complete_or_absent, keeping_inputs
from y4s.core.records import Columns
from y4s.core.threads import checked_threads
from y4s.core.version import VERSION
from y4s.fitting.engine.shown import Shown
from y4s.gen.settings import GenSettings
from y4s.progress import advance, step, with_progress
from y4s.run.chain import Chain, Progress
from y4s.run.job import FIRST_TRAINING_EVENT, FIRST_W_EVENT, Job, make_job, whole_number
from y4s.run.stages.basic import Background
from y4s.run.stages.block import EventBlock
from y4s.run.stages.tagging import (
    CHARGED,
    NEUTRAL,
    REFERENCE_EVENTS,
    W_SEED,
    Tagging,
    conditions_of,
    remeasured,
    scores_of,
)
from y4s.samples.description import require_b_pairs
from y4s.settings import DEFAULT_DETECTOR, detector_label
from y4s.tagging.beauty.rest import rest_of_event
from y4s.tagging.beauty.tagger import Tagger
from y4s.tagging.beauty.trained import KINDS, Examples, TrainedTaggers, is_b0_with_vertex
from y4s.tagging.calibration import Calibration, by_truth
from y4s.tagging.settings import DATA
from y4s.tagging.trees import classifier_type

INVISIBLE = DATA / "b0-invisible.dec"
TRAINING_EVENTS = 800_000
FEWEST, MOST = 10_000, 10_000_000  # training events; each takes about 2 kB of memory
W_EVENTS = {NEUTRAL: 3.0, CHARGED: 0.5}  # for each training event. 10⁶ found B0 leave a noise of 0.0007 in S


def untagged(job: Job) -> Chain:
    return Chain(job, without=(Tagging, Background))


def training_job(decay: Path, size: int, **options: Any) -> Job:
    """A file states only its detector, so the other decays must be generic whatever the settings say."""
    return make_job(decay, size, **options).changing(gen=GenSettings())


def about_training(job: Job) -> dict[str, Any]:
    return {
        "detector": detector_label(job.detector, job.changed),
        "detector_id": job.settings.detector_id,
        "tagging_id": job.settings.tagging_id,
        "version": VERSION,
        "n_events": len(job.events),
        "seed": job.seed,
        "changed": job.changed,
    }


@with_progress("Preparing")
@keeping_inputs()
def train_tagger(
    output: str | Path,
    n_events: float = TRAINING_EVENTS,
    *,
    belle_inputs: bool = False,
    seed: int = 0,
    detector: str | Path = DEFAULT_DETECTOR,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    threads: int | None = None,
    force: bool = False,
    progress: Progress = advance,
) -> dict[str, Calibration]:
    """Train the network, the trees and both likelihood ratios for a detector, and write them to one file.

    They learn from `n_events` of B0 → νν̄. Their w then comes from three times as many B0 → J/ψ K_S, and
    half as many B± pairs. Gives each tagger's performance on those B0 that are found and have a tag vertex.
    With `belle_inputs`, the network sees only what Belle's tagger did.
    """
    size, threads = whole_number("The number of events", n_events, FEWEST, MOST), checked_threads(threads)
    job = training_job(INVISIBLE, size, seed=seed, detector=detector, config=config, settings=settings)
    check_writable(Path(output), force)
    classifier_type()  # without scikit-learn, fail before the work

    def examples(block: EventBlock) -> Examples:
        rest = rest_of_event(block.vertexed, *job.settings.apparatus)
        return Examples(rest._replace(rows=rest.rows.copy()), np.sign(block.truth["tag_pdg"]))

    chain = untagged(replace(job, events=range(FIRST_TRAINING_EVENT, FIRST_TRAINING_EVENT + size)))
    learnt = list(chain.each_block(examples, threads, progress))
    step("Training the taggers")
    taggers = TrainedTaggers.train(
        learnt, about_training(job) | {"belle_inputs": belle_inputs}, belle_inputs, threads
    )
    del learnt
    taggers, scores = with_w(taggers, job, threads, progress)
    with complete_or_absent(output, force) as temporary:
        taggers.save(temporary)
    usual = take(scores, is_b0_with_vertex(scores["class"]))
    return {kind: by_truth(usual | taggers.tags_of(kind, usual[kind], usual["class"])) for kind in KINDS}


def with_w(
    taggers: TrainedTaggers, job: Job, threads: int, progress: Progress
) -> tuple[TrainedTaggers, Columns]:
    """The taggers of this training job with their curves, and the scores that those were fitted to."""
    found = {}
    for decay, share in W_EVENTS.items():
        events = range(FIRST_W_EVENT, FIRST_W_EVENT + int(share * len(job.events)))
        chain = untagged(replace(job, decay=decay, seed=W_SEED, events=events))
        parts = chain.each_block(lambda block: scores_of(taggers, block, job.settings), threads, progress)
        found[decay] = joined(list(parts))
    reference = [take(found[decay], slice(count)) for decay, count in REFERENCE_EVENTS.items()]
    scores = joined(list(found.values()))
    step("Fitting the wrong-tag probabilities")
    return taggers.calibrated(scores, joined(reference)), scores


class Calibrations(Shown, dict[str, Calibration]):
    """By tagger, as one result."""

    def to_dict(self) -> dict[str, Any]:
        return {name: found.to_dict() for name, found in self.items()}

    def __str__(self) -> str:
        return "\n\n".join(f"{name}: {found}" for name, found in self.items())


@with_progress("Preparing")
def evaluate_taggers(
    decay: str | Path,
    n_events: float,
    *,
    threads: int | None = None,
    progress: Progress = advance,
    **options: Any,
) -> Calibrations:
    """Each trained tagger's calibration by truth, on the selected ones of the same new events.

    The options are those of `generate`. With B0 and B± pairs, each tagger has an entry for both.
    """
    job = make_job(decay, n_events, **options)
    chain = untagged(job)
    require_b_pairs(chain.description, decay)
    settings = job.settings
    # A wrong w harms nobody here: it is what is being measured.
    wanted = settings.tagging.model_copy(update={"allow_uncalibrated": True})
    conditions = conditions_of(settings), lambda: remeasured(job)
    kinds = Tagger(wanted, *conditions).kinds if wanted.tagger == "auto" else [wanted.tagger]
    taggers = [Tagger(wanted.model_copy(update={"tagger": kind}), *conditions) for kind in kinds]

    def tag(block: EventBlock) -> list[Columns]:
        if np.ptp(block.columns.get("weight", 1.0)):
            raise InputError(f"The events of {decay} have weights, and this counts each event once.")
        truth = {name: block.columns[name] for name in ("tag_pdg", "sig_charge")}
        arguments = block.vertexed, truth["tag_pdg"], block.seed, block.events.start
        return [take(truth | tagger.tag(*arguments), block.columns["selected"]) for tagger in taggers]

    found = Calibrations()
    parts = zip(*chain.each_block(tag, checked_threads(threads), progress), strict=True)
    for tagger, own in zip(taggers, parts, strict=True):
        columns = joined(list(own))
        for species, rows in ("B0", columns["sig_charge"] == 0), ("B±", columns["sig_charge"] != 0):
            if rows.any():
                each = by_truth(take(columns, rows))
                found[f"{tagger.kind}, {species}"] = replace(each, notes=each.notes + tagger.notices)
    if not found:
        raise InputError(
            f"None of the {len(job.events):,} events is selected, so there are no tags to judge."
        )
    return found
