"""A block of events, and what every stage that works on one has in common."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from y4s.candidates.combining import Combinations
from y4s.core.candidates import Candidates
from y4s.core.records import Columns, Integers, Jagged
from y4s.detector.simulation import Measured
from y4s.run.job import Job
from y4s.vertexing.reconstruction import Vertexed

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
