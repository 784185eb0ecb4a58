"""How a run's events are cut into chunks, and whether threads or processes make them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from y4s.core.parallel import ordered_map, split, tapered
from y4s.run.job import Job
from y4s.run.stages.block import BLOCK
from y4s.run.workers.processes import process_map, worker_count

Result = TypeVar("Result")

CHUNK = 40_000  # events a task, and a basket in the file: uproot takes 4 ms for any row of baskets
LIST_CHUNK = 8_000  # with lists, so that malloc reuses a chunk's memory instead of asking the system anew
_MIXED_CHUNK = 200_000  # two processes both make the runs of Pythia that straddle their chunks of a data set
# A process costs 0.1 s. Where threads run side by side, only a long run wins that back.
LONG_RUN, EVENTS_A_PROCESS = 500_000, 20_000
EVENTS_A_PROCESS_IF_LOCKED = 4_000
_WARM_UP = 100  # events


@dataclass(frozen=True)
class Spreading:
    """`generated` is the summary of the job's source of particles."""

    job: Job
    generated: dict[str, Any]

    @property
    def _is_locked(self) -> bool:
        """Pythia and HepMC's parser hold Python's lock while they work."""
        return "pythia" in self.generated or "input" in self.generated

    def processes(self, n_events: int, threads: int) -> int:
        """How many to start; 0 to stay with threads."""
        if self._is_locked:
            return worker_count(threads, n_events // EVENTS_A_PROCESS_IF_LOCKED)
        return worker_count(threads, n_events // EVENTS_A_PROCESS) if n_events >= LONG_RUN else 0

    def map(
        self, make: Callable[[range], Result], events: range, threads: int, size: int | None = None
    ) -> Iterator[Result]:
        """What `make` gives for consecutive chunks of the events. It must change nothing outside itself."""
        # Every event's lists cost more to fetch from another process than Python's lock does.
        is_bulky = self.job.keep and not (self.job.reconstruct or self._is_locked)
        processes = 0 if is_bulky else self.processes(len(events), threads)
        most = LIST_CHUNK if self.job.keep else CHUNK
        most = _MIXED_CHUNK if processes and self.job.cross_sections else most
        chunks = split(events, size) if size else _in_whole_blocks(events, processes or threads, most)
        if processes:
            warm_up(make, events)
            yield from process_map(make, chunks, processes)
        else:
            yield from ordered_map(make, chunks, threads)


def warm_up(make: Callable[[range], Any], events: range) -> None:
    """Load or compile the kernels here, once, so that the workers inherit them."""
    next(ordered_map(make, [events[:_WARM_UP]], threads=1))


def _in_whole_blocks(events: range, workers: int, most: int) -> Iterator[range]:
    """A block holds whole runs of Pythia, so that no two chunks share one."""
    for starts in tapered(events[::BLOCK], workers, 1, most // BLOCK):
        yield range(starts[0], min(starts[-1] + BLOCK, events.stop))
