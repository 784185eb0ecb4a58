"""The stages of the chain. Each is set up once for a job, and adds its results to a block of events."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from y4s.candidates.combining import Combinations
from y4s.candidates.truth import true_candidates
from y4s.core.candidates import Candidates
from y4s.core.columns import SIDES
from y4s.core.records import Columns, Integers, Jagged
from y4s.detector.simulation import Detector, Measured
from y4s.fitting.bfactory.background import mix_background
from y4s.run.job import Job
from y4s.settings import BELLE_DETECTORS
from y4s.vertexing.reconstruction import ContinuumReconstruction, Reconstruction, Vertexed
from y4s.vertexing.status import Status

BLOCK = 2_000  # events a kernel call: their records stay in the processor's cache from stage to stage
_NOT_YET: Any = None


@dataclass(frozen=True)
class EventBlock:
    """What the stages so far have made of some consecutive events."""

    seed: int
    events: range
    particles: Jagged
    truth: Columns  # the generator's
    measured: Measured = _NOT_YET
    outcomes: Integers | None = None  # of each event in a selection, where a skim has found them already
    candidates: Candidates = _NOT_YET
    combinations: Combinations = _NOT_YET  # where a selection made the candidates
    vertexed: Vertexed = _NOT_YET
    columns: Columns = field(default_factory=dict)  # those of the sample
    lost: dict[str, int] = field(default_factory=dict)  # events that get no row, by the step that lost them

    def with_columns(self, columns: Columns) -> "EventBlock":
        return replace(self, columns=self.columns | columns)

    @property
    def lists(self) -> dict[str, Jagged]:
        """The particles, and all that was measured."""
        measured = {name: each for name, each in vars(self.measured).items() if isinstance(each, Jagged)}
        return {"particles": self.particles} | measured

    def with_lists(self, lists: Mapping[str, Jagged]) -> "EventBlock":
        measured: dict[str, Any] = dict(lists)
        return replace(self, particles=measured.pop("particles"), measured=replace(self.measured, **measured))


class Stage:
    """Several threads may share one. `generated` is the summary of the job's source of particles."""

    def __init__(self, job: Job, generated: dict[str, Any]) -> None:
        self.job, self.settings, self.generated = job, job.settings, generated
        self.notices: list[str] = []
        self.described: dict[str, Any] = {}  # its entries in the sample's description
        self.set_up()

    def set_up(self) -> None:
        pass

    def __call__(self, block: EventBlock) -> EventBlock:
        raise NotImplementedError


def run_block(generator: Any, stages: Iterable[Stage], seed: int, events: range) -> EventBlock:
    block = EventBlock(seed, events, *generator.generate(seed, events.start, len(events)))
    for stage in stages:
        block = stage(block)
    return block


class Detection(Stage):
    def set_up(self) -> None:
        self.detector = Detector(self.settings.detector)

    def __call__(
        self, block: EventBlock, need_clusters: Callable[[Jagged], Integers] | None = None
    ) -> EventBlock:
        first, keep_hits = block.events.start, "hits" in self.job.keep
        measured = self.detector.simulate(block.particles, block.seed, first, keep_hits, need_clusters)
        return replace(block, measured=measured)


class TruthAssignment(Stage):
    def __call__(self, block: EventBlock) -> EventBlock:
        tracks, photons, _ = block.measured
        klongs = block.measured.klongs if self.settings.detector.klongs else None
        return replace(block, candidates=true_candidates(block.particles, tracks, photons, klongs))


class Vertexing(Stage):
    def set_up(self) -> None:
        self.reconstruction = Reconstruction(*self.settings.apparatus, self.settings.vertexing)
        job, cuts = self.job, self.settings.vertexing
        if job.detector in BELLE_DETECTORS and cuts.max_xi is None and "vertexing.max_xi" not in job.changed:
            self.notices.append(
                "These changes move the scale of ξ, so the quality cut is on h. To compare with "
                f"{job.detector}, give it vertexing.max_xi=none and vertexing.max_h={cuts.max_h or 'none'}."
            )

    def __call__(self, block: EventBlock) -> EventBlock:
        tracks, photons, _ = block.measured
        vertexed = self.reconstruction.run(block.candidates, tracks, photons, block.measured.klongs)
        return replace(block, vertexed=vertexed, columns=vertexed.columns)


class CharmVertexing(Vertexing):
    def set_up(self) -> None:
        settings, has_signal = self.settings, bool(self.generated["signal"])
        self.reconstruction = ContinuumReconstruction(*settings.apparatus, settings.vertexing, has_signal)


class TruthLabels(Stage):
    """Gives the finished rows their event's number and true values, and fails those of a failed event."""

    def __call__(self, block: EventBlock) -> EventBlock:
        truth, events = dict(block.truth), block.events
        failed, status = truth.pop("gen_status") != 0, block.columns.get("status", np.int32(0))
        status = np.where(failed, np.int32(Status.GENERATOR_FAILED), status)
        labels = {"event": np.arange(events.start, events.stop), "status": status}
        if "selected" in block.columns:
            labels["selected"] = block.columns["selected"] & ~failed
        return block.with_columns(labels | truth)


class TruthAlongBoost(Stage):
    """The true twins of the vertexing's `l` columns."""

    def __call__(self, block: EventBlock) -> EventBlock:
        if self.settings.vertexing.dt_axis != "boost":
            return block
        (x, y, z), true = self.settings.vertexing.axis(self.settings.beams), block.columns
        return block.with_columns(
            {
                f"{b}_l_true": x * true[f"{b}_x_true"] + y * true[f"{b}_y_true"] + z * true[f"{b}_z_true"]
                for b in SIDES
            }
        )


class Background(Stage):
    def __call__(self, block: EventBlock) -> EventBlock:
        if (wanted := self.settings.background).mode is None:
            return block
        mixed = mix_background(
            block.columns, wanted, self.settings.kinematics, block.seed, block.events.start
        )
        return replace(block, columns=mixed)
