"""The tagging stages. For a detector without a shipped tagger, they measure w on first use."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from y4s.core.columns import joined, take
from y4s.core.parallel import split
from y4s.core.records import Columns
from y4s.gen.files.opening import decay_source
from y4s.gen.generator import Generator
from y4s.gen.settings import GenSettings
from y4s.progress import advance
from y4s.run.calibration_cache import calibrated
from y4s.run.job import FIRST_W_EVENT, Job
from y4s.run.stages.basic import CharmVertexing, Detection, TruthAssignment, Vertexing
from y4s.run.stages.block import BLOCK, EventBlock, Stage, run_block
from y4s.settings import Settings, load_settings
from y4s.tagging.beauty.rest import rest_of_event
from y4s.tagging.beauty.tagger import Tagger
from y4s.tagging.beauty.trained import TrainedTaggers, class_of, curves_of
from y4s.tagging.charm.tagger import (
    CharmTagger,
    CharmTagging,
    curves_of as charm_curves_of,
    log_odds,
    measured_inputs,
)
from y4s.tagging.conditions import Conditions
from y4s.tagging.settings import DATA, shipped_taggers

# The decays that give w. They have a real signal, whose debris lowers the dilution by 0.6%.
NEUTRAL, CHARGED, CHARM_CONTROL = str(DATA / "b0-jpsi-ks.dec"), str(DATA / "bplus-munu.dec"), "ccbar-kpi"
W_SEED = 0  # of the events that give w
REFERENCE_EVENTS = {NEUTRAL: 250_000, CHARGED: 50_000}  # the first of them, which are made again on first use
_CHARM_EVENTS = 100_000
_DIGITS = 6  # of w. The last bits of a matrix product depend on the number of threads


def conditions_of(settings: Settings, generic: bool = True) -> Conditions:
    def is_made_for(about: Mapping[str, Any]) -> bool:
        own = about.get("tagging_id", about["detector_id"])
        return own == settings.tagging_id or settings.is_detector(about["detector_id"])

    return Conditions(
        *settings.apparatus, settings.detector.silicon[0].radius, settings.detector_id, is_made_for, generic
    )


class Tagging(Stage):
    """Either flavour tagger."""

    @property
    def conditions(self) -> Conditions:
        generic = self.generated.get("generic_tag", False) and self.settings.gen.secondary_lifetimes
        return conditions_of(self.settings, generic)


class BTagging(Tagging):
    def set_up(self) -> None:
        self.tagger = Tagger(self.settings.tagging, self.conditions, lambda: remeasured(self.job))
        self.notices, self.described = self.tagger.notices, {"tagger": self.tagger.summary}

    def __call__(self, block: EventBlock) -> EventBlock:
        tags = self.tagger.tag(block.vertexed, block.truth["tag_pdg"], block.seed, block.events.start)
        return block.with_columns(tags)


class D0Tagging(Tagging):
    def set_up(self) -> None:
        wanted, signal = self.settings.tagging, self.generated["signal"]
        nearest = partial(nearest_shipped, shipped_taggers(charm=True), self.settings)
        self.tagger = CharmTagging(wanted, self.conditions, nearest, self._remeasured, signal)
        self.notices, self.described = self.tagger.notices, {"tagger": self.tagger.summary}

    def __call__(self, block: EventBlock) -> EventBlock:
        return block.with_columns(self.tagger.tag(block.vertexed))

    def _remeasured(self, tagger: CharmTagger) -> CharmTagger:
        from y4s.gen.continuum.generator import Continuum

        def scores(block: EventBlock) -> Columns:
            score = log_odds(tagger.trees, measured_inputs(block.vertexed, *self.settings.apparatus))
            return take(
                {"score": score, "flavour": np.sign(block.truth["sig_pdg"])}, block.columns["selected"]
            )

        def measure() -> dict[str, Any]:
            generator = Continuum(decay_source(CHARM_CONTROL), self.settings.beams, GenSettings())
            found = joined([*map(scores, _w_events(self.job, generator, CharmVertexing, _CHARM_EVENTS))])
            return {"curves": charm_curves_of(found["score"], found["flavour"]).round(_DIGITS).tolist()}

        terms = {"detector": self.settings.tagging_id, "pythia": self.generated["pythia"]}
        found = calibrated("the charm tagger for this detector", terms, measure)
        return replace(tagger, curves=np.array(found["curves"]))


def remeasured(job: Job) -> TrainedTaggers:
    """The nearest shipped taggers, with their w for the job's detector."""
    settings = job.settings
    taggers = TrainedTaggers.load(nearest_shipped(shipped_taggers(), settings))

    def measure() -> dict[str, Any]:
        scores = [
            scores_of(taggers, block, settings)
            for decay, count in REFERENCE_EVENTS.items()
            for block in _w_events(job, Generator(decay, settings.beams, GenSettings()), Vertexing, count)
        ]
        return {kind: curves.round(_DIGITS).tolist() for kind, curves in curves_of(joined(scores)).items()}

    found = calibrated("the flavour tagger for this detector", {"detector": settings.tagging_id}, measure)
    return taggers.moved_to({kind: np.array(curves) for kind, curves in found.items()})


def scores_of(taggers: TrainedTaggers, block: EventBlock, settings: Settings) -> Columns:
    """An event whose signal is not found has the class −1, and so gives no w."""
    rest = rest_of_event(block.vertexed, *settings.apparatus)
    classes = np.where(block.columns["sig_found"], class_of(block.vertexed), -1)
    return taggers.scores(rest, classes, np.sign(block.truth["tag_pdg"]))


def _w_events(job: Job, generator: Any, vertexing: type[Stage], count: int) -> Iterator[EventBlock]:
    job = replace(job, keep=())
    stages = [stage(job, generator.summary) for stage in (Detection, TruthAssignment, vertexing)]
    for events in split(range(FIRST_W_EVENT, FIRST_W_EVENT + count), BLOCK):
        yield run_block(generator, stages, W_SEED, events)
        advance(len(events))


def nearest_shipped(names: Iterable[str], settings: Settings) -> str:
    """Of shipped taggers or sets, each called after its detector."""
    here = conditions_of(settings)
    return min(
        names, key=lambda name: here.distance(conditions_of(load_settings(name.removeprefix("charm-"))))
    )
