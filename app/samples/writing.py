"""Writing a sample to one file."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

from y4s.core.beams import Beams
from y4s.core.errors import InputError, option, warn
from y4s.core.output_files import complete_or_absent, keeping_inputs
from y4s.names import branch_names, derived_branches
from y4s.samples.buffers import joined_tables
from y4s.samples.cutflow import outcomes_of
from y4s.samples.description import DESCRIPTION, FORMAT, Description, describe, input_files, with_outcomes
from y4s.samples.events import EventTable
from y4s.samples.formats import Writer, format_of, load_format

_LONGEST_NAME = 1000
_FEWEST_CANDIDATES = 5_000  # in a basket
ROWS_PER_BASKET = 100_000
ROWS_PER_BASKET_WITH_LISTS = 10_000  # a row is then 15 times as large, and the libraries copy it often


@dataclass(frozen=True)
class Layout:
    """How a sample is laid out in its files."""

    format: str  # "root", "rntuple", "parquet" or "hepmc"
    names: str = "y4s"
    selected_only: bool = False

    @classmethod
    def for_file(cls, path: Path, format: str | None, names: str, selected_only: bool) -> "Layout":
        layout = cls(format or format_of(path), names, selected_only)
        if layout.module != format_of(path):
            raise InputError(f"A file in the {format} format must end in {layout.suffix}, unlike {path}.")
        return layout

    def __post_init__(self) -> None:
        if self.format not in ("root", "rntuple", "parquet", "hepmc"):
            raise InputError(f"format must be root, rntuple, parquet or hepmc, not '{self.format}'.")
        if self.names not in ("y4s", "basf2"):
            raise InputError(f"names must be y4s or basf2, not '{self.names}'.")

    @property
    def module(self) -> str:
        return "root" if self.format == "rntuple" else self.format

    @property
    def suffix(self) -> str:
        return f".{self.module}"

    def check_lists(self, lists: Iterable[str]) -> None:
        if self.format == "hepmc" and list(lists) != ["mc"]:
            raise InputError(
                "HepMC holds the particles and no other list: "
                f"use {option('keep', ['mc'])}, or {option('stage', 'gen')}."
            )

    def open(self, path: Path, description: Description, is_shard: bool) -> Writer:
        if self.format == "hepmc":
            return load_format("hepmc").Writer(path, Beams(**description["settings"]["beams"]))
        options = {"root": {"indexed": is_shard}, "rntuple": {"rntuple": True}}.get(self.format, {})
        return load_format(self.module).Writer(path, **options)


class TableWriter:
    """Takes tables one by one. `outcomes` counts the events of all their rows."""

    def __init__(self, writer: Writer, layout: Layout) -> None:
        self._writer, self._layout = writer, layout
        self._waiting: list[EventTable] = []
        self._stored: dict[str, Any] = {"rows": 0}
        self.outcomes: Counter[str] = Counter()

    def append(self, table: EventTable) -> None:
        """Rare candidates are gathered from several tables, or the file would be all tiny baskets."""
        self._layout.check_lists(table.lists)
        self.outcomes.update(outcomes_of(table))
        self._waiting = [joined_tables([*self._waiting, table]) if self._waiting else table]
        if table.outcomes is None or self._waiting[0].n_rows >= _FEWEST_CANDIDATES:
            self._write(self._waiting.pop())

    def _write(self, table: EventTable) -> None:
        table, names = (
            table.where(_selected(table)) if self._layout.selected_only else table,
            self._layout.names,
        )
        branches = branch_names(table.paths, table.lists, names)
        flat = {branches[key]: values for key, values in table.flat.items()}
        self._writer.append(EventTable(flat | derived_branches(table.flat, flat, names), table.lists))
        rows = self._stored["rows"] + table.n_rows
        self._stored = {"rows": rows, "branches": branches, "lists": list(table.lists)}

    def finish(self, description: Description) -> None:
        if self._waiting:
            self._write(self._waiting.pop())
        if self._layout.selected_only or "selection" in description:
            description = with_outcomes(description, self.outcomes, self._stored["rows"])
        self._writer.finish(json.dumps(description | {"format": FORMAT, "stored": self._stored}))


@contextmanager
def table_writer(
    path: Path, description: Description, layout: Layout, force: bool, is_shard: bool = False
) -> Iterator[TableWriter]:
    """For one or more tables. The file appears if the block ends well."""
    with (
        complete_or_absent(path, force) as partial,
        closing(layout.open(partial, description, is_shard)) as opened,
    ):
        yield (writer := TableWriter(opened, layout))
        writer.finish(description)


def _selected(table: EventTable) -> np.ndarray:
    if "selected" not in table.flat:
        raise InputError("These events have no `selected` column, so they cannot be written selected-only.")
    return table.flat["selected"]


def write(
    events: ak.Array,
    path: str | Path,
    *,
    force: bool = False,
    format: str | None = None,
    names: str = "y4s",
    selected_only: bool = False,
) -> None:
    """Write events, with their description, to a .root, .parquet or .hepmc file.

    `format="rntuple"` gives an RNTuple instead of a TTree, and `names="basf2"` Belle II's branch names.
    An existing file is replaced only with `force`.
    """
    path = Path(path)
    layout = Layout.for_file(path, format, names, selected_only)
    description = describe(events)
    _check_names(events)
    description["keep"] = [name for name in description["keep"] if name in events.fields]
    if description["seed"] != events.attrs[DESCRIPTION]["seed"]:
        notice = (
            "These rows come from more than one run. The file gets the first run's settings, and no seed."
        )
        warn(notice)
    has_lists = any(events[name].ndim > 1 for name in events.fields)
    size = ROWS_PER_BASKET_WITH_LISTS if has_lists else ROWS_PER_BASKET
    starts = range(0, max(len(events), 1), size)
    with keeping_inputs(input_files(events)), table_writer(path, description, layout, force) as writer:
        for start in starts:
            writer.append(EventTable.from_awkward(events[start : start + size]))


def _check_names(events: ak.Array) -> None:
    if not events.fields:
        raise InputError("These are one column's values, not events. Select columns as in events[['dt']].")
    for name in events.fields:
        for each in name, *events[name].fields:
            if "." in each:
                raise InputError(f"Cannot store '{each}': a dot marks a group, as in sig.z. Rename it.")
            if not (0 < len(each) <= _LONGEST_NAME and each.isprintable()):
                raise InputError(
                    f"Cannot store {each[:40]!r}: a name has 1 to {_LONGEST_NAME} printable characters."
                )
