"""The detector, truth assignment, vertexing, truth labels and pasted background, as stages."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from y4s.candidates.truth import true_candidates
from y4s.core.columns import SIDES
from y4s.core.records import Integers, Jagged
from y4s.detector.simulation import Detector
from y4s.fitting.bfactory.combinatorial.pasting import mix_background
from y4s.run.stages.block import EventBlock, Stage
from y4s.settings import BELLE_DETECTORS
from y4s.vertexing.reconstruction import ContinuumReconstruction, Reconstruction
from y4s.vertexing.status import Status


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
