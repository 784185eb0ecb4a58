"""Tables that are filled piece by piece, so that no value is copied twice and no piece has to be kept."""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from y4s.core.records import Columns
from y4s.samples.events import EventTable, ListColumns

_HEADROOM = 1.05  # over the expected number of items; memory that is never touched costs nothing


class GrowingList:
    """One list of a known number of events, whose number of items is not known.

    Neighbouring fields of one type are the rows of one matrix, which is large enough to get huge pages.
    """

    def __init__(self, types: Mapping[str, DTypeLike], n_events: int) -> None:
        self._names = list(types)
        self._counts = np.empty(n_events, np.int64)
        self._n_events = self._n_items = 0
        self._matrices: list[NDArray[Any]] = [
            np.empty((len(list(run)), 0), kind) for kind, run in itertools.groupby(types.values())
        ]

    def reserve(self, counts: NDArray[np.integer]) -> int:
        """Make room for the next events' items, and return the place of the first."""
        first_event, start = self._n_events, self._n_items
        self._n_events += len(counts)
        self._n_items += int(counts.sum())
        self._counts[first_event : self._n_events] = counts
        if self._n_items > self._matrices[0].shape[1]:
            to_come = self._n_items / self._n_events * (len(self._counts) - self._n_events)
            room = int(_HEADROOM * (self._n_items + to_come))
            for i, full in enumerate(self._matrices):
                self._matrices[i] = np.empty((len(full), room), full.dtype)
                self._matrices[i][:, :start] = full[:, :start]
        return start

    def append(self, items: ListColumns) -> None:
        start = self.reserve(items.counts)
        for name, column in self.columns.fields.items():
            column[start:] = items.fields[name]

    @property
    def fields(self) -> Columns:
        """Each with its spare room."""
        return dict(zip(self._names, (row for matrix in self._matrices for row in matrix), strict=True))

    def matrix_of(self, names: Sequence[str]) -> NDArray[Any]:
        """Neighbouring fields of the first type, a row for each."""
        first = self._names.index(names[0])
        return self._matrices[0][first : first + len(names)]

    @property
    def columns(self) -> ListColumns:
        fields = {name: row[: self._n_items] for name, row in self.fields.items()}
        return ListColumns(self._counts[: self._n_events], fields)


def _types(columns: Columns) -> dict[str, DTypeLike]:
    return {name: values.dtype for name, values in columns.items()}


def concatenate(parts: Iterable[EventTable], n_rows: int) -> EventTable:
    """One table of `n_rows` from one or more parts, which need not be in memory together."""
    flat: Columns = {}
    lists: dict[str, GrowingList] = {}
    start = 0
    for part in parts:
        if part.n_rows == n_rows:
            return part
        if not start:
            flat = {path: np.empty(n_rows, kind) for path, kind in _types(part.flat).items()}
            lists = {name: GrowingList(_types(items.fields), n_rows) for name, items in part.lists.items()}
        for path, column in flat.items():
            column[start : start + part.n_rows] = part.flat[path]
        for name, buffer in lists.items():
            buffer.append(part.lists[name])
        start += part.n_rows
    if start != n_rows:
        raise RuntimeError(f"Expected {n_rows:,} rows, but got {start:,}.")
    return EventTable(flat, {name: buffer.columns for name, buffer in lists.items()})


def summed_counts(*parts: Mapping[str, int] | None) -> Counter[str]:
    """Unlike Counter's +, it keeps the zeros, and so the order of a cut flow's steps."""
    total: Counter[str] = Counter()
    for part in parts:
        total.update(part)
    return total


def joined_tables(parts: Iterable[EventTable]) -> EventTable:
    """One table of candidates from several, with their outcomes summed."""
    tables = list(parts)
    outcomes = summed_counts(*(table.outcomes for table in tables))
    return concatenate(tables, sum(table.n_rows for table in tables))._replace(outcomes=outcomes)
