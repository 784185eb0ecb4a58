"""ROOT files: a TTree or an RNTuple called `events`, and the header as a string called `y4s`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import uproot

from y4s.samples.description import DESCRIPTION
from y4s.samples.events import EventTable, list_layout
from y4s.samples.formats import baskets

TREE = "events"
_COMPRESSION = uproot.LZ4(1)  # of a TTree: five times as fast as ZSTD, for a file up to a tenth larger
_PROBE = 2_000  # values of a branch that are compressed as a trial
_WORTHWHILE = 0.75  # a branch that does not shrink to this is left raw
_BASKETS = 128  # uproot rewrites the tree's header, slowly, whenever it has more baskets than it planned for
_LARGEST_RECYCLED = 31 * 2**20  # bytes; see _keep_freed_memory


def _keep_freed_memory() -> None:
    """uproot copies each chunk, and glibc would return that memory to the system, to fault it in again.

    But glibc holds on to twice the largest block that it has seen freed, up to 32 MiB (mallopt(3)).
    """
    np.empty(_LARGEST_RECYCLED, np.uint8)


def _open(path: Path) -> Any:
    return uproot.open(path.open("rb"), array_cache=None, use_threads=False)


class Writer:
    def __init__(self, path: Path, rntuple: bool = False, indexed: bool = False) -> None:
        _keep_freed_memory()
        self._stream = path.open("w+b")  # uproot would read a colon in a name as part of a URL
        self._file = uproot.recreate(self._stream, compression=uproot.ZSTD(1) if rntuple else _COMPRESSION)
        self._path, self._rntuple, self._indexed = path, rntuple, indexed
        self._events: Any = None

    def append(self, table: EventTable) -> None:
        if self._rntuple:
            branches = ak.Array(table.branches())
            if self._events is None:
                self._events = self._file.mkrntuple(TREE, branches.layout.form)
        else:
            # As records, so that a list's branches share one counter: mc_pdg[nmc].
            branches = table.flat | {
                name: ak.Array(list_layout(lists)) for name, lists in table.lists.items()
            }
            if self._events is None:
                types = {name: ak.type(values).content for name, values in branches.items()}
                self._events = self._file.mktree(TREE, types, initial_basket_capacity=_BASKETS)
                self._spare_noise(table)
        if table.n_rows:
            self._events.extend(branches)

    def _spare_noise(self, table: EventTable) -> None:
        """Measured values do not repeat, so trying to compress them only costs time. Leave those raw."""
        columns = table.flat | {
            f"{name}_{field}": values
            for name, lists in table.lists.items()
            for field, values in lists.fields.items()
        }
        for name, values in columns.items():
            trial = values[:_PROBE].tobytes()
            if len(trial) >= _PROBE and len(_COMPRESSION.compress(trial)) > _WORTHWHILE * len(trial):
                self._events[name].compression = None

    def finish(self, header: str) -> None:
        self._file[DESCRIPTION] = header
        if self._indexed:
            self._stream.flush()
            with _open(self._path) as written:
                if index := baskets.index_of(written, TREE):
                    self._file[baskets.INDEX] = index

    def close(self) -> None:
        with self._stream:
            self._file.close()


class Reader:
    def __init__(self, path: Path) -> None:
        self._file = _open(path)
        if self._file.file.fEND > path.stat().st_size:
            self.close()
            raise EOFError(f"it has {path.stat().st_size:,} of its {self._file.file.fEND:,} bytes")

    def header(self) -> str | None:
        return str(self._file[DESCRIPTION]) if DESCRIPTION in self._file else None

    def branches(self, names: Iterable[str]) -> dict[str, Any]:
        wanted = list(names)
        if self._file.classname_of(TREE) == "TTree":
            indexed = baskets.read_indexed(self._file, TREE, wanted)
            return indexed or baskets.read_branches(self._file[TREE], wanted)
        fields = self._file[TREE].arrays(filter_field=lambda field: field.name in wanted)
        return {name: fields[name] for name in wanted}

    def close(self) -> None:
        self._file.close()
