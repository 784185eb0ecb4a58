"""Training the charm flavour tagger for a detector, and trying it on new events."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from y4s.analysis.beauty_training import (
    FEWEST,
    MOST,
    about_training,
    training_job,
    untagged,
)
from y4s.core.columns import joined, take
from y4s.core.errors import InputError
from y4s.core.output_files import check_writable, complete_or_absent, keeping_inputs
from y4s.core.records import Columns
from y4s.core.threads import checked_threads
from y4s.progress import advance, step, with_progress
from y4s.run.chain import Chain, Progress
from y4s.run.job import FIRST_TRAINING_EVENT, Job, make_job, whole_number
from y4s.run.stages.block import EventBlock
from y4s.run.stages.tagging import CHARM_CONTROL, D0Tagging
from y4s.tagging.charm.inputs import KINDS, Ranked, ranked_inputs, tagging_kinds
from y4s.tagging.charm.performance import CharmPerformance
from y4s.tagging.charm.tagger import CharmTagger, curves_of, log_odds, measured_inputs
from y4s.tagging.settings import DATA
from y4s.tagging.trees import Trees, classifier_type

INVISIBLE = DATA / "d0-invisible.dec"
TRAINING_EVENTS = 2_800_000  # they give the paper's 1.35 million decays
CONTROL_SHARE = 4  # training events for each that gives w


def _examples(
    job: Job, threads: int, progress: Progress, use: Callable[[Ranked, Columns], Columns]
) -> Iterator[Columns]:
    """What `use` makes of the selected decays' inputs and truth, block by block.

    D0 → νν̄ leaves nothing to measure, so there the D0's momentum is the generated one.
    """
    apparatus = job.settings.apparatus

    def run(block: EventBlock) -> Columns:
        particles, columns = block.particles, block.columns
        if job.decay == str(INVISIBLE):
            d0 = particles.rows[particles.offsets[:-1] + columns["sig_mc"]]
            momentum = np.where(columns["sig_mc"] >= 0, [d0["px"], d0["py"], d0["pz"]], np.nan)
            ranked = ranked_inputs(block.vertexed, momentum, *apparatus)
        else:
            ranked = measured_inputs(block.vertexed, *apparatus)
        truth = tagging_kinds(particles, block.measured.tracks, ranked.tracks, columns["sig_mc"])
        found = use(ranked, truth | {"sig_pdg": columns["sig_pdg"]})
        return take(found, columns["selected"])

    return untagged(job).each_block(run, threads, progress)


def _scores(job: Job, trees: Trees, threads: int, progress: Progress) -> Columns:
    def score(ranked: Ranked, truth: Columns) -> Columns:
        return truth | {"score": log_odds(trees, ranked)}

    return joined(list(_examples(job, threads, progress, score)))


@with_progress("Preparing")
@keeping_inputs()
def train_charm_tagger(
    output: str | Path,
    n_events: float = TRAINING_EVENTS,
    *,
    seed: int = 0,
    detector: str | Path = "belle2",
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    threads: int | None = None,
    force: bool = False,
    progress: Progress = advance,
) -> CharmPerformance:
    """Train the charm tagger on the D0 → νν̄ of `n_events` c c̄ events, and write it to a file.

    Its w then comes from the D0 → K π of a quarter as many other events. Gives its performance on those.
    """
    size, threads = whole_number("The number of events", n_events, FEWEST, MOST), checked_threads(threads)
    job = training_job(INVISIBLE, size, seed=seed, detector=detector, config=config, settings=settings)
    check_writable(Path(output), force)
    classifier_type()  # without scikit-learn, fail before the work

    def example(ranked: Ranked, truth: Columns) -> Columns:
        shows_flavour = np.any([truth[kind] for kind in KINDS], axis=0)
        return {"inputs": ranked.inputs.T, "is_d0": truth["sig_pdg"] > 0, "used": shows_flavour}

    events = range(FIRST_TRAINING_EVENT, FIRST_TRAINING_EVENT + size + size // CONTROL_SHARE)
    parts = _examples(replace(job, events=events[:size]), threads, progress, example)
    examples = joined([take(part, part["used"]) for part in parts])
    if len(np.unique(examples["is_d0"])) < 2:
        raise InputError("This detector finds too few tracks to train a tagger.")
    step("Training the tagger")
    trees = Trees.train(examples["inputs"].T, examples["is_d0"], threads=threads)

    control = _scores(replace(job, decay=CHARM_CONTROL, events=events[size:]), trees, threads, progress)
    curves = curves_of(control["score"], np.sign(control["sig_pdg"]))
    tagger = CharmTagger(about_training(job) | {"n_decays": len(examples["is_d0"])}, trees, curves)
    performance = CharmPerformance.by_truth(control | tagger.tags_of(control["score"]), [])
    with complete_or_absent(output, force) as temporary:
        tagger.save(temporary)
    return performance


@with_progress("Preparing")
def evaluate_charm_tagger(
    decay: str | Path = CHARM_CONTROL,
    n_events: float = 300_000,
    *,
    detector: str | Path = "belle2",
    threads: int | None = None,
    progress: Progress = advance,
    **options: Any,
) -> CharmPerformance:
    """The charm tagger's performance by truth, on the selected signal D0 of new events.

    `decay` is a continuum decay file with a signal D0, or "invisible" for the D0 → νν̄ of the training.
    The options are those of `generate`.
    """
    job = make_job(INVISIBLE if decay == "invisible" else decay, n_events, detector=detector, **options)
    # A wrong w harms nobody here: it is what is being measured.
    wanted = job.settings.tagging.model_copy(update={"allow_uncalibrated": True})
    stages = Chain(job.changing(tagging=wanted)).stages
    stage = next((each.tagger for each in stages if isinstance(each, D0Tagging)), None)
    if stage is None or stage.trained is None:
        raise InputError(f"The charm tagger needs a signal D0 in continuum events, as {CHARM_CONTROL} has.")
    found = _scores(job, stage.trained.trees, checked_threads(threads), progress)
    return CharmPerformance.by_truth(found | stage.trained.tags_of(found["score"]), stage.notices)
