"""Training the taggers for a detector, and trying them on new events."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from y4s.core.columns import joined, take
from y4s.core.errors import InputError
from y4s.core.output_files import check_writable, complete_or_absent
from y4s.core.parallel import ordered_map, split
from y4s.core.records import Columns, Jagged
from y4s.core.threads import checked_threads
from y4s.core.version import VERSION
from y4s.gen.settings import GenSettings
from y4s.run.chain import BLOCK, Chain
from y4s.run.job import Job, make_job, whole_number
from y4s.run.particle_source import source_of
from y4s.settings import DEFAULT_DETECTOR
from y4s.tagging.beauty.rest import rest_of_event, signal_photons
from y4s.tagging.beauty.tagger import Tagger
from y4s.tagging.beauty.trained import KINDS, N_CLASSES, Examples, TrainedTaggers, class_of, fit_curves
from y4s.tagging.calibration.wrong_tags import Calibration, by_truth
from y4s.tagging.settings import DATA
from y4s.tagging.trees import classifier_type

Result = TypeVar("Result")
Progress = Callable[[int], None]

NEUTRAL, CHARGED = DATA / "b0-invisible.dec", DATA / "bplus-munu.dec"
TRAINING_EVENTS = 800_000
FEWEST, MOST = 10_000, 10_000_000  # training events; each takes about 3 kB of memory
# Training takes its events from this number on, where no sample has any: none is ever tagged by trees
# that have learnt it, whatever its seed.
FIRST_EVENT = 10**12


class Block(NamedTuple):
    """The arguments of `Tagger.tag`."""

    particles: Jagged
    tracks: Jagged
    photons: Jagged
    columns: Columns
    seed: int
    first_event: int


def blocks(job: Job, threads: int, progress: Progress, use: Callable[[Block], Result]) -> Iterator[Result]:
    """What `use` makes of each block of a job's events, run as far as the vertices."""
    chain = Chain(job, tagged=False)

    def run(events: range) -> tuple[int, Result]:
        particles, truth = chain.generator.generate(job.seed, events.start, len(events))
        tracks, photons, _ = chain.detector.simulate(particles, job.seed, events.start)
        columns = chain.reconstruction.run(particles, tracks, photons)
        return len(events), use(Block(particles, tracks, photons, columns | truth, job.seed, events.start))

    for size, result in ordered_map(run, split(job.events, BLOCK), threads):
        progress(size)
        yield result


def training_job(decay: Path, size: int, **options: Any) -> Job:
    """A file states only its detector, so the other decays must be generic whatever the settings say."""
    job = make_job(decay, size, **options)
    return replace(job, settings=job.settings.model_copy(update={"gen": GenSettings()}))


def about_training(job: Job) -> dict[str, Any]:
    altered = any(key.partition(".")[0] in ("beams", "detector", "vertexing") for key in job.changed)
    return {
        "detector": Path(job.detector).name + (" (changed)" if altered else ""),
        "detector_id": job.settings.detector_id,
        "version": VERSION,
        "n_events": len(job.events),
        "seed": job.seed,
        "changed": job.changed,
    }


def train_tagger(
    output: str | Path,
    n_events: float = TRAINING_EVENTS,
    *,
    seed: int = 0,
    detector: str | Path = DEFAULT_DETECTOR,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    threads: int | None = None,
    force: bool = False,
    progress: Progress = lambda events: None,
) -> dict[str, Calibration]:
    """Train the trees and both likelihood ratios for a detector, and write them to one file.

    They learn from `n_events` of B0 → νν̄. Their w then comes from as many other events, half of them B±
    pairs. Gives each tagger's performance on those B0 that have a tag vertex.
    """
    size, threads = whole_number("The number of events", n_events, FEWEST, MOST), checked_threads(threads)
    job = training_job(NEUTRAL, size, seed=seed, detector=detector, config=config, settings=settings)
    check_writable(Path(output), force)
    classifier_type()  # without scikit-learn, fail before the work
    beams, field = job.settings.beams, job.settings.detector.field

    def part(number: int, decay: Path, use: Callable[[Jagged, Columns], Result]) -> Iterator[Result]:
        first = FIRST_EVENT + number * size
        events = range(first, first + (size // 2 if number else size))

        def run(block: Block) -> Result:
            taken = signal_photons(block.particles, block.photons)
            return use(rest_of_event(block.tracks, block.photons, taken, beams, field), block.columns)

        return blocks(replace(job, decay=str(decay), events=events), threads, progress, run)

    def score(rest: Jagged, columns: Columns) -> Columns:
        truth = {"class": class_of(columns), "tag_pdg": np.sign(columns["tag_pdg"])}
        return truth | {kind: taggers.score(kind, rest) for kind in KINDS}

    examples = part(0, NEUTRAL, lambda rest, columns: Examples.of(rest, np.sign(columns["tag_pdg"])))
    taggers = TrainedTaggers.train(Examples.joined(examples), about_training(job), threads)
    scores = joined([*part(1, NEUTRAL, score), *part(2, CHARGED, score)])
    classes = [take(scores, scores["class"] == number) for number in range(N_CLASSES)]
    curves = {kind: np.array([fit_curves(rows[kind], rows["tag_pdg"]) for rows in classes]) for kind in KINDS}
    taggers = replace(taggers, curves=curves)
    with complete_or_absent(output, force) as temporary:
        taggers.save(temporary)
    usual = classes[0]
    return {kind: by_truth(usual | taggers.tags_of(kind, usual[kind], usual["class"])) for kind in KINDS}


def evaluate_taggers(
    decay: str | Path,
    n_events: float,
    *,
    threads: int | None = None,
    progress: Progress = lambda events: None,
    **options: Any,
) -> dict[str, Calibration]:
    """Each trained tagger's calibration by truth, on the selected ones of the same new events.

    The options are those of `generate`. With B0 and B± pairs, each tagger has an entry for both.
    """
    job = make_job(decay, n_events, **options)
    if source_of(job).summary.get("continuum"):
        raise InputError(f"{decay} makes continuum events. Their tagger has `y4s tagger evaluate-charm`.")
    settings = job.settings
    # A wrong w harms nobody here: it is what is being measured.
    wanted = settings.tagging.model_copy(update={"allow_uncalibrated": True})
    kinds = KINDS if wanted.tagger == "auto" else [wanted.tagger]
    conditions = settings.beams, settings.detector.field, settings.detector_id
    taggers = [Tagger(wanted.model_copy(update={"tagger": kind}), *conditions) for kind in kinds]

    def tag(block: Block) -> list[Columns]:
        columns = block.columns
        shared = {name: columns[name] for name in ("tag_pdg", "sig_charge")}
        kept = columns["selected"] & (columns["gen_status"] == 0)
        return [take(shared | tagger.tag(*block), kept) for tagger in taggers]

    found = {}
    parts = zip(*blocks(job, checked_threads(threads), progress, tag), strict=True)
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
