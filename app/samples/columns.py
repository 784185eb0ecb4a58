"""From the stages' records to the columns that users see."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from y4s.core.columns import SIDES
from y4s.core.helix import HELIX_NAMES
from y4s.core.jit import kernel
from y4s.core.measured import HIT
from y4s.core.records import Columns, Floats, Jagged, Records
from y4s.samples.buffers import GrowingList
from y4s.samples.events import MC_TYPES, ListColumns, Table

_FIRST = ("event", "status", "selected", "dt", "dt_err", "dt_true", "q", "r", "w", "dw")
_TRACK_FLOATS = (
    *HELIX_NAMES,
    *(f"{name}_true" for name in HELIX_NAMES),
    *(f"cov{i}{j}" for i in range(5) for j in range(i + 1)),
)
_TRACK_INTEGERS = ("charge", "identity", "mc", "n_rphi", "n_z", "n_3d", "first_layer", "vertex", "role")


def _widened(kind: np.dtype[Any]) -> DTypeLike:
    """No integer under 32 bits: ROOT would show those as characters, and sums overflow."""
    return np.int32 if kind.kind in "iu" and kind.itemsize < 4 else kind


_LIST_TYPES: dict[str, Mapping[str, DTypeLike]] = {
    "mc": MC_TYPES,
    "tracks": dict.fromkeys(_TRACK_FLOATS, np.float64) | dict.fromkeys(_TRACK_INTEGERS, np.int32),
    "hits": {name: _widened(HIT[name]) for name in HIT.names or ()},
}


# NumPy would pass over the records once for each field. These read each record once.
@kernel
def _copy_particles(particles: Records, start: int, integers: NDArray[np.int32], floats: Floats) -> None:
    """In the order of MC_TYPES."""
    for i in range(len(particles)):
        particle, at = particles[i], np.uint64(start + i)
        integers[0, at], integers[1, at] = particle.pdg, particle.mother
        floats[0, at], floats[1, at] = particle.e, particle.px
        floats[2, at], floats[3, at] = particle.py, particle.pz
        floats[4, at], floats[5, at] = particle.x, particle.y
        floats[6, at], floats[7, at] = particle.z, particle.t


@kernel
def _copy_tracks(tracks: Records, start: int, floats: Floats, integers: NDArray[np.int32]) -> None:
    """In the order of _TRACK_FLOATS and _TRACK_INTEGERS."""
    for i in range(len(tracks)):
        track, at = tracks[i], np.uint64(start + i)
        for row in range(5):
            floats[row, at], floats[5 + row, at] = track.helix[row], track.helix_true[row]
            for column in range(row + 1):
                floats[10 + row * (row + 1) // 2 + column, at] = track.cov[row, column]
        integers[0, at], integers[1, at], integers[2, at] = track.charge, track.identity, track.mc
        integers[3, at], integers[4, at], integers[5, at] = track.n_rphi, track.n_z, track.n_3d
        integers[6, at], integers[7, at], integers[8, at] = track.first_layer, track.vertex, track.role


_COPIERS: dict[str, Any] = {"mc": _copy_particles, "tracks": _copy_tracks}


class ChunkColumns:
    """The columns of a chunk of events, filled block by block while the records are still in the cache."""

    def __init__(self, n_events: int, keep: Iterable[str]) -> None:
        self._n_events, self._filled = n_events, 0
        self._flat: Columns = {}
        self._lists = {name: GrowingList(_LIST_TYPES[name], n_events) for name in keep}

    def add_list(self, name: str, items: Jagged) -> None:
        """Does nothing for a list that is not kept."""
        if (growing := self._lists.get(name)) is None:
            return
        rows, counts = items.rows[items.offsets[0] : items.offsets[-1]], np.diff(items.offsets)
        if name in _COPIERS:
            start = growing.reserve(counts)
            _COPIERS[name](rows, start, *growing.matrices)
        else:
            growing.append(ListColumns(counts, {field: rows[field] for field in _LIST_TYPES[name]}))

    def add_flat(self, columns: Columns) -> None:
        if not self._flat:
            self._flat = {name: np.empty(self._n_events, _widened(c.dtype)) for name, c in columns.items()}
        block = slice(self._filled, self._filled + len(columns["event"]))
        for name, column in self._flat.items():
            np.copyto(column[block], columns[name], casting="safe")
        self._filled = block.stop

    def table(self) -> Table:
        """The flat columns come in a fixed order, with "sig_z" renamed to its path "sig.z"."""
        flat = self._flat
        loose = [name for name in flat if name.partition("_")[0] not in SIDES]
        paths = {name: name for name in (*_FIRST, *loose) if name in flat}
        for side in SIDES:
            paths |= {name: name.replace("_", ".", 1) for name in flat if name.startswith(f"{side}_")}
        lists = {name: growing.columns for name, growing in self._lists.items()}
        return Table({path: flat[name] for name, path in paths.items()}, lists)
