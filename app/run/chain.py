"""The stages in a row: generator, detector, vertexing, tagger."""

import functools
import hashlib
import json
import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from y4s.core.columns import SIDES
from y4s.core.errors import Y4SWarning
from y4s.core.jit.cache import files_hash
from y4s.core.parallel import ordered_map, split, tapered
from y4s.core.records import Columns
from y4s.core.version import VERSION
from y4s.detector.simulation import Detector
from y4s.fitting.bfactory.background import mix_background
from y4s.fitting.resolution.parameters import Kinematics
from y4s.run.job import Job
from y4s.run.particle_source import source_of
from y4s.samples.columns import ChunkColumns
from y4s.samples.events import FORMAT, Description, Table
from y4s.tagging.beauty.tagger import Tagger
from y4s.tagging.charm.tagger import CharmTagging
from y4s.vertexing.reconstruction import ContinuumReconstruction, Reconstruction
from y4s.vertexing.status import Status

BLOCK = 2_000  # events a kernel call: their records stay in the processor's cache from stage to stage
GEN_BLOCK = 1_000  # for the generator alone, whose calls cost less Python
CHUNK = 20_000  # events a task, and a basket in the file: about half a second
LIST_CHUNK = 8_000  # with lists, so that malloc reuses a chunk's memory instead of asking the system anew


class Chain:
    """Makes any range of a job's events. Several threads may share one."""

    def __init__(self, job: Job, tagged: bool = True) -> None:
        """Without `tagged` it has no tagger, and only lends its other stages to the training of one."""
        self.job, settings = job, job.settings
        self.generator = source_of(job)
        self.notices = list(self.generator.notices)
        if job.stage != "full":
            return
        made, apparatus = self.generator.summary, (settings.beams, settings.detector.field)
        self.detector = Detector(settings.detector)
        self.reconstruction = Reconstruction(*apparatus, settings.vertexing)
        if made.get("continuum"):
            self.reconstruction = ContinuumReconstruction(
                *apparatus, settings.vertexing, bool(made["signal"])
            )
            if not (job.keep or made["signal"]):  # the flat columns would only count what is not kept
                self.job = replace(job, keep=("mc", "tracks"))
        if tagged:
            generic_tag = made.get("generic_tag", False) and settings.gen.secondary_lifetimes
            terms = settings.tagging, *apparatus, settings.detector_id, generic_tag
            self.tagger = CharmTagging(*terms, made["signal"]) if made.get("continuum") else Tagger(*terms)
            self.notices += self.tagger.notices

    def warn(self) -> None:
        for notice in self.notices:
            warnings.warn(notice, Y4SWarning, stacklevel=3)

    @property
    def description(self) -> Description:
        job = self.job
        description = {
            "format": FORMAT,
            "version": VERSION,
            "code": _code_hash(),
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
            "tagger": self.tagger.summary if job.stage == "full" else None,
            "notices": self.notices,
            "decay_text": self.generator.decay_text,
        }
        return json.loads(json.dumps(description))  # as it will come back from a file

    def chunks(self, events: range, threads: int, size: int | None = None) -> Iterator[Table]:
        if size is not None:
            return ordered_map(self.simulate, split(events, size), threads)
        most = LIST_CHUNK if self.job.keep else CHUNK
        return ordered_map(self.simulate, tapered(events, threads, BLOCK, most), threads)

    def simulate(self, events: range) -> Table:
        chunk = ChunkColumns(len(events), self.job.keep)
        for block in split(events, BLOCK if self.job.stage == "full" else GEN_BLOCK):
            self._simulate_block(block, chunk)
        return chunk.table()

    def _simulate_block(self, events: range, chunk: ChunkColumns) -> None:
        seed, keep = self.job.seed, self.job.keep
        particles, truth = self.generator.generate(seed, events.start, len(events))
        failed = truth.pop("gen_status") != 0
        columns: Columns = {
            "event": np.arange(events.start, events.stop),
            "status": np.zeros(len(events), np.int32),
        }
        chunk.add_list("mc", particles)
        if self.job.stage == "full":
            tracks, photons, hits = self.detector.simulate(particles, seed, events.start, "hits" in keep)
            columns |= self.reconstruction.run(particles, tracks, photons)
            columns |= self.tagger.tag(particles, tracks, photons, columns | truth, seed, events.start)
            columns["selected"][failed] = False
            truth |= self._along_boost(truth)
            chunk.add_list("tracks", tracks)
            if hits is not None:
                chunk.add_list("hits", hits)
        columns["status"][failed] = Status.GENERATOR_FAILED
        chunk.add_flat(self._with_background(columns | truth, events))

    def _along_boost(self, truth: Columns) -> Columns:
        """The true twins of the vertexing's `l` columns."""
        if self.reconstruction.settings.dt_axis != "boost":
            return {}
        x, y, z = self.reconstruction.axis
        return {
            f"{b}_l_true": x * truth[f"{b}_x_true"] + y * truth[f"{b}_y_true"] + z * truth[f"{b}_z_true"]
            for b in SIDES
        }

    def _with_background(self, columns: Columns, events: range) -> Columns:
        settings = self.job.settings
        if settings.background.mode is None:
            return columns
        kinematics = Kinematics.from_beams(settings.beams, along_boost=settings.vertexing.dt_axis == "boost")
        return mix_background(columns, settings.background, kinematics, self.job.seed, events.start)


@functools.cache
def _code_hash() -> str:
    """Tells apart two installs with one version number, so that their shards are never mixed."""
    folders = "core", "gen", "detector", "vertexing", "tagging", "fitting"
    hashes = [files_hash(folder) + files_hash(folder, "data/*") for folder in folders]
    return hashlib.sha256("".join(hashes).encode()).hexdigest()[:12]
