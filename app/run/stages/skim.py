"""Background through selections: few events have a candidate, and the rest get no more work than needed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from y4s.candidates.choosing import take_lists
from y4s.candidates.screening import OPEN, Screen
from y4s.core.columns import joined
from y4s.core.parallel import split
from y4s.core.records import Integers, Jagged
from y4s.run.stages.basic import Detection
from y4s.run.stages.block import BLOCK, EventBlock, run_block
from y4s.run.stages.selection import Combining, objects_of

_ENOUGH = 500  # events with a candidate, beside whose work a call of the later stages costs little


class _Skimmed(NamedTuple):
    block: EventBlock  # an event in which no selection finds anything has empty lists
    outcomes: list[Integers]  # by selection
    n_kept: int


class Skim:
    """The generator and the detector. The later stages give the same rows as they would without it."""

    def __init__(self, generator: Any, detection: Detection, combinings: Sequence[Combining]) -> None:
        self._generator, self._detection = generator, detection
        self._combiners = [stage.combiner for stage in combinings]
        self._screen = Screen([each.tables for each in self._combiners], combinings[0].vertexing_conditions)

    def blocks(self, events: range) -> Iterator[list[EventBlock]]:
        """Long blocks of consecutive events, one for each selection."""
        waiting: list[_Skimmed] = []
        for part in split(events, BLOCK):
            waiting.append(self._skimmed(part))
            if part.stop == events.stop or sum(each.n_kept for each in waiting) >= _ENOUGH:
                blocks, outcomes, _ = zip(*waiting, strict=True)
                whole, waiting = _joined(blocks), []
                yield [replace(whole, outcomes=np.concatenate(own)) for own in zip(*outcomes, strict=True)]

    def _skimmed(self, events: range) -> _Skimmed:
        screened: list[Integers] = []

        def need_clusters(tracks: Jagged) -> Integers:
            screened.extend(self._screen.run(tracks))
            return _open_in_any(screened)

        generated = run_block(self._generator, (), self._detection.job.seed, events)
        block = self._detection(generated, need_clusters)
        objects = objects_of(block)
        outcomes = [each.judge(objects, own) for each, own in zip(self._combiners, screened, strict=True)]
        kept = _open_in_any(outcomes)
        block = block.with_lists({name: _only(lists, kept) for name, lists in block.lists.items()})
        return _Skimmed(block, outcomes, len(kept))


def _open_in_any(outcomes: Sequence[Integers]) -> Integers:
    return np.flatnonzero((np.array(outcomes) == OPEN).any(axis=0))


def _only(lists: Jagged, kept: Integers) -> Jagged:
    rows, offsets = take_lists(lists, kept)
    return Jagged(rows, np.repeat(offsets, np.diff(kept, prepend=-1, append=lists.n_events)))


def _joined(blocks: Sequence[EventBlock]) -> EventBlock:
    def one_list(parts: list[Jagged]) -> Jagged:
        counts = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)])
        as_bytes = np.dtype((np.void, parts[0].rows.itemsize))  # NumPy would copy records field by field
        rows = np.concatenate([part.rows.view(as_bytes) for part in parts])
        return Jagged(rows.view(parts[0].rows.dtype), np.cumsum(counts))

    first, every = blocks[0], [block.lists for block in blocks]
    events, truth = range(first.events.start, blocks[-1].events.stop), joined([each.truth for each in blocks])
    lists = {name: one_list([each[name] for each in every]) for name in every[0]}
    return replace(first, events=events, truth=truth).with_lists(lists)
