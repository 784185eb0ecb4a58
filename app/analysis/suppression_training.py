"""Training the continuum suppression for one selection."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from y4s.candidates.loosening import loosened
from y4s.candidates.shapes import event_shapes
from y4s.core.errors import InputError
from y4s.core.output_files import check_writable, complete_or_absent, keeping_inputs
from y4s.core.threads import checked_threads
from y4s.core.version import VERSION
from y4s.fitting.engine.shown import Shown
from y4s.gen.continuum.generator import for_continuum
from y4s.progress import advance, step, with_progress
from y4s.run.chain import Chain, Progress
from y4s.run.job import FIRST_TRAINING_EVENT, Job, decay_file, make_job
from y4s.run.selections import OpenSelection
from y4s.run.stages.block import EventBlock
from y4s.run.stages.selection import objects_of
from y4s.run.stages.tagging import Tagging
from y4s.settings import detector_label
from y4s.tagging.suppression import Suppression, inputs_of
from y4s.tagging.trees import Inputs, classifier_type
from y4s.vertexing.conditions import new_conditions

_CONTINUUM = {"ccbar": 0.4, "uds": 0.6}  # the shares of their squared charges
_PILOT, _LOOSEST = 10_000, 5  # events for each step of loosening, and the last step
_LEAST_RATE = 0.01  # of continuum events with a candidate, at which the loosening stops
_FEWEST = 200  # candidates of either kind
_EFFICIENCIES = 0.99, 0.95, 0.9, 0.8, 0.7, 0.5


@dataclass(frozen=True)
class TrainedSuppression(Shown):
    """`cuts` has values of min_score, with the shares of unseen signal and continuum that each keeps."""

    suppression: Suppression
    cuts: list[tuple[float, float, float]]

    def __str__(self) -> str:
        about = self.suppression.about
        counts = f"Trained on {about['signal']:,} signal and {about['continuum']:,} continuum candidates"
        counts += ", the latter with wider cuts." if about["loosened"] else "."
        rows = (f"{score:9.3f}{signal:9.1%}{continuum:11.1%}" for score, signal, continuum in self.cuts)
        return "\n".join([counts, "min_score   signal  continuum", *rows])


@with_progress("Preparing")
@keeping_inputs()
def train_suppression(
    selection: str | Path | OpenSelection,
    output: str | Path | None = None,
    n_events: float = 300_000,
    *,
    seed: int = 0,
    threads: int | None = None,
    force: bool = False,
    progress: Progress = advance,
    **options: Any,
) -> TrainedSuppression:
    """Train on `n_events` continuum events and a fifth as many of the selection's signal.

    `options` are `detector`, `config`, `settings` and `models`. It needs scikit-learn and Pythia.
    """
    classifier_type()
    job, threads = (
        make_job("uds", n_events, seed=seed, reconstruct=selection, **options),
        checked_threads(threads),
    )
    assert job.reconstruct is not None
    opened, count = replace(job.reconstruct, suppression=None), len(job.events)
    if not opened.selection.is_b or opened.decay is None:
        raise InputError(
            f"{opened.selection.name} needs a B as its signal, and a decay_file that generates it."
        )
    if output is not None:
        check_writable(Path(output), force)
    with decay_file(opened.decay.text) as path:
        signal = _inputs(
            replace(job, decay=str(path), reconstruct=opened), count // 5 + 1, True, threads, progress
        )
    job = job.changing(gen=for_continuum(job.settings.gen))
    for loosening in range(_LOOSEST + 1):
        job = replace(job, reconstruct=replace(opened, selection=loosened(opened.selection, loosening)))
        if _inputs(job, min(_PILOT, count), False, threads).shape[1] >= _LEAST_RATE * min(_PILOT, count):
            break
    parts = [
        _inputs(replace(job, decay=name), int(share * count) + 1, False, threads, progress)
        for name, share in _CONTINUUM.items()
    ]
    continuum = np.concatenate(parts, axis=1)
    if min(signal.shape[1], continuum.shape[1]) < _FEWEST:
        raise InputError(
            f"These events gave {signal.shape[1]:,} signal and {continuum.shape[1]:,} continuum candidates. "
            f"Training needs {_FEWEST} of each: ask for more events."
        )
    about = {"detector": detector_label(job.detector, job.changed), "detector_id": job.settings.detector_id}
    step("Training the suppression")
    trained = _train(
        signal, continuum, about | {"selection": opened.selection.name, "loosened": loosening}, threads
    )
    if output is not None:
        with complete_or_absent(output, force) as partial:
            trained.suppression.save(partial)
    return trained


def _inputs(job: Job, count: int, is_signal: bool, threads: int, progress: Progress = advance) -> Inputs:
    """Of the best candidates of events that no sample has."""
    conditions = new_conditions(*job.settings.apparatus, job.settings.vertexing)

    def of_block(block: EventBlock) -> Inputs:
        inputs = inputs_of(event_shapes(block.candidates, objects_of(block), conditions), block.columns)
        return inputs[:, block.columns["is_signal"] == is_signal]

    job = replace(job, events=range(FIRST_TRAINING_EVENT, FIRST_TRAINING_EVENT + count))
    return np.concatenate([*Chain(job, without=(Tagging,)).each_block(of_block, threads, progress)], axis=1)


def _train(signal: Inputs, continuum: Inputs, about: dict[str, Any], threads: int) -> TrainedSuppression:
    """Every fourth candidate is held back, to judge the cuts."""
    learnt = [np.delete(each, np.s_[::4], axis=1) for each in (signal, continuum)]
    about = about | {"signal": learnt[0].shape[1], "continuum": learnt[1].shape[1], "version": VERSION}
    suppression = Suppression.train(learnt[0], learnt[1], about, threads)
    kept, passed = (suppression.score(each[:, ::4]) for each in (signal, continuum))
    cuts = np.quantile(kept, 1.0 - np.array(_EFFICIENCIES)).round(3).tolist()
    table = [(c, float(np.mean(kept >= c)), float(np.mean(passed >= c))) for c in cuts]
    judged = {"cuts": table, "held_back": len(passed)}  # from these, a sensitivity study chooses its cut
    return TrainedSuppression(replace(suppression, about=about | judged), table)
