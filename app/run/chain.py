"""A job's generator and its stages in a row."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from y4s.core.errors import GenerationError, warn
from y4s.core.jit.installed import code_hash
from y4s.core.parallel import split
from y4s.core.version import VERSION
from y4s.gen.failures import failure_cause
from y4s.progress import step
from y4s.run.job import Job
from y4s.run.particle_source import GENERATOR_ONLY, plan_of
from y4s.run.stages.basic import Detection
from y4s.run.stages.block import BLOCK, EventBlock, Stage, run_block
from y4s.run.stages.selection import Combining
from y4s.run.stages.skim import Skim
from y4s.run.workers.processes import Progress as Progress
from y4s.run.workers.spreading import Spreading
from y4s.samples.buffers import joined_tables, summed_counts
from y4s.samples.columns import ChunkColumns
from y4s.samples.cutflow import count_outcomes, cut_flow, outcomes_of
from y4s.samples.description import FORMAT, Description
from y4s.samples.events import EventTable

Result = TypeVar("Result")

_TRIED = 100  # events that are made again, to name the cause of their failure
GEN_BLOCK = 1_000  # for the generator alone, whose calls cost less Python


class Chain:
    """Makes any range of a job's events. Several threads may share one."""

    def __init__(self, job: Job, without: tuple[type[Stage], ...] = (), generator: Any = None) -> None:
        self.generator, stages, lists = plan_of(job, generator)
        self.job = job = replace(job, keep=job.keep or lists)
        wanted = stages if job.stage == "full" else GENERATOR_ONLY
        self.stages = [
            stage(job, self.generator.summary) for stage in wanted if not issubclass(stage, without)
        ]
        self.notices = [notice for part in (self.generator, *self.stages) for notice in part.notices]
        self.spreading = Spreading(job, self.generator.summary)

    def warn(self) -> None:
        for notice in self.notices:
            warn(notice)

    @property
    def description(self) -> Description:
        job = self.job
        description = {
            "format": FORMAT,
            "version": VERSION,
            "code": code_hash(),
            "decay": job.decay,
            "seed": job.seed,
            "first_event": job.events.start,
            "n_events": len(job.events),
            "stage": job.stage,
            "keep": job.keep,
            "detector": job.detector,
            "detector_id": job.settings.detector_id,
            "changed": job.changed,
            "settings": job.settings.model_dump(mode="json"),
            "generated": self.generator.summary,
            "tagger": None,
            "notices": self.notices,
            "decay_text": self.generator.decay_text,
        }
        description |= {"cross_sections": job.cross_sections} if job.cross_sections else {}
        for stage in self.stages:
            description |= stage.described
        return json.loads(json.dumps(description))  # as it will come back from a file

    def chunks(self, events: range, threads: int, size: int | None = None) -> Iterator[EventTable]:
        return self.spreading.map(self.simulate, events, threads, size)

    def judged(self, tables: Iterable[EventTable]) -> Iterator[EventTable]:
        """The job's tables, and then `judge`."""
        outcomes: Counter[str] = Counter()
        for table in tables:
            outcomes.update(outcomes_of(table))
            yield table
        self.judge(outcomes)

    def judge(self, outcomes: Mapping[str, int]) -> None:
        """Say why, if the whole run generated or selected nothing."""
        events = self.job.events
        if outcomes["GENERATOR_FAILED"] == len(events):
            _, truth = self.generator.generate(self.job.seed, events.start, min(len(events), _TRIED))
            cause = failure_cause(int(np.bincount(truth["gen_status"]).argmax()))
            raise GenerationError(f"Generation failed in every event of {self.job.decay}: {cause}.")
        if not outcomes["SELECTED"]:
            steps = sorted(cut_flow(outcomes), key=lambda step: -step[1])
            losses = "; ".join(f"in {lost:,}, {reason}" for reason, lost, _ in steps[:3])
            by = f" by {self.job.reconstruct.selection.name}" if self.job.reconstruct else ""
            warn(f"No event of {len(events):,} is selected{by}: {losses}.")

    def run(self, events: range) -> EventBlock:
        return run_block(self.generator, self.stages, self.job.seed, events)

    def simulate(self, events: range) -> EventTable:
        return simulate_together([self], events)[0]

    def each_block(
        self, use: Callable[[EventBlock], Result], threads: int, progress: Progress
    ) -> Iterator[Result]:
        """What `use` makes of each block of the job's events, for work that needs more than the columns."""
        step("Simulating", len(self.job.events))
        results = self.spreading.map(lambda part: use(self.run(part)), self.job.events, threads, BLOCK)
        for part, result in zip(split(self.job.events, BLOCK), results, strict=True):
            progress(len(part))
            yield result


def chains_together(jobs: Sequence[Job]) -> list[Chain]:
    """For jobs that differ only in the selection. They share a generator."""
    first = Chain(jobs[0])
    return [first, *(Chain(job, generator=first.generator) for job in jobs[1:])]


def chunks_together(chains: Sequence[Chain], events: range, threads: int) -> Iterator[list[EventTable]]:
    """Like `Chain.chunks`, with a table for each of the chains."""
    if len(chains) == 1:
        return ([table] for table in chains[0].chunks(events, threads))
    return chains[0].spreading.map(partial(simulate_together, chains), events, threads)


def simulate_together(chains: Sequence[Chain], events: range) -> list[EventTable]:
    """Each chain's rows, from one pass of the first stage. Their jobs differ only in the selection."""
    job = chains[0].job
    rows = [
        _CandidateRows(job.keep) if job.reconstruct else _EventRows(len(events), job.keep) for _ in chains
    ]
    for blocks in _after_first_stage(chains, events):
        for chain, block, own in zip(chains, blocks, rows, strict=True):
            for stage in chain.stages[1:]:
                block = stage(block)
            own.add(block)
    return [own.table() for own in rows]


def _after_first_stage(chains: Sequence[Chain], events: range) -> Iterator[list[EventBlock]]:
    """The events in blocks, with one for each chain."""
    job, generator, stage = chains[0].job, chains[0].generator, chains[0].stages[0]
    combinings = [each for chain in chains for each in chain.stages if isinstance(each, Combining)]
    if combinings and isinstance(stage, Detection) and not generator.summary.get("has_signal"):
        return Skim(generator, stage, combinings).blocks(events)
    parts = split(events, BLOCK if job.stage == "full" else GEN_BLOCK)
    return ([run_block(generator, [stage], job.seed, part)] * len(chains) for part in parts)


class _EventRows(ChunkColumns):
    def add(self, block: EventBlock) -> None:
        self.add_flat(block.columns)
        self.add_particles(block.particles)
        if block.vertexed is not None:
            self.add_measured(block.measured, block.vertexed.roles)


class _CandidateRows:
    """Their number is not known in advance, and the events without a row count in the table's outcomes."""

    def __init__(self, keep: Iterable[str]) -> None:
        self._keep = keep
        self._tables: list[EventTable] = []

    def add(self, block: EventBlock) -> None:
        (rows := _EventRows(len(block.candidates.event), self._keep)).add(block)
        outcomes = summed_counts(block.lost, count_outcomes(block.columns))
        self._tables.append(rows.table()._replace(outcomes=outcomes))

    def table(self) -> EventTable:
        return joined_tables(self._tables)
