"""From the stages' records to the columns that users see."""

from collections import namedtuple
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from y4s.core.columns import SIDES, path_of
from y4s.core.helix import HELIX_NAMES
from y4s.core.jit import kernel
from y4s.core.measured import HIT
from y4s.core.records import NEITHER, Columns, Jagged, Records
from y4s.samples.buffers import GrowingList
from y4s.samples.events import MC_TYPES, EventTable, ListColumns
from y4s.vertexing.status import Role

_FIRST = ("event", "status", "selected", "dt", "dt_err", "dt_true", "q", "r", "w", "dw")
_TRUE_HELIX = tuple(f"{name}_true" for name in HELIX_NAMES)
_COVARIANCE = tuple(f"cov{i}{j}" for i in range(5) for j in range(i + 1))
_TRACK_INTEGERS = ("charge", "identity", "mc", "n_rphi", "n_z", "n_3d", "first_layer", "vertex", "role")


def _widened(kind: np.dtype[Any]) -> DTypeLike:
    """No integer under 32 bits: ROOT would show those as characters, and sums overflow."""
    return np.int32 if kind.kind in "iu" and kind.itemsize < 4 else kind


_LIST_TYPES: dict[str, Mapping[str, DTypeLike]] = {
    "mc": MC_TYPES,
    "tracks": dict.fromkeys(HELIX_NAMES + _TRUE_HELIX + _COVARIANCE, np.float64)
    | dict.fromkeys(_TRACK_INTEGERS, np.int32),
    "hits": {name: _widened(HIT[name]) for name in HIT.names or ()},
}


# A list's fields, as the kernels below take them. A helix or a covariance is a row for each element.
_McFields = namedtuple("_McFields", "pdg mother e px py pz x y z t")
_TrackFields = namedtuple(
    "_TrackFields", "helix helix_true cov charge identity mc n_rphi n_z n_3d first_layer vertex role"
)


# NumPy would pass over the records once for each field. These read each record once.
@kernel
def _copy_particles(particles: Records, start: int, to: _McFields) -> None:
    for i in range(len(particles)):
        particle, at = particles[i], np.uint64(start + i)
        to.pdg[at], to.mother[at] = particle.pdg, particle.mother
        to.e[at], to.px[at], to.py[at], to.pz[at] = particle.e, particle.px, particle.py, particle.pz
        to.x[at], to.y[at], to.z[at], to.t[at] = particle.x, particle.y, particle.z, particle.t


@kernel
def _copy_tracks(tracks: Records, roles: NDArray[np.int8], start: int, to: _TrackFields) -> None:
    for i in range(len(tracks)):
        track, at = tracks[i], np.uint64(start + i)
        for row in range(5):
            to.helix[row, at], to.helix_true[row, at] = track.helix[row], track.helix_true[row]
            for column in range(row + 1):
                to.cov[row * (row + 1) // 2 + column, at] = track.cov[row, column]
        to.charge[at], to.identity[at], to.mc[at] = track.charge, track.identity, track.mc
        to.n_rphi[at], to.n_z[at], to.n_3d[at] = track.n_rphi, track.n_z, track.n_3d
        to.first_layer[at], to.role[at] = track.first_layer, roles[i]
        to.vertex[at] = roles[i] if roles[i] <= Role.TAG_VERTEX.value else NEITHER


class ChunkColumns:
    """The columns of a chunk of events, filled block by block while the records are still in the cache."""

    def __init__(self, n_events: int, keep: Iterable[str]) -> None:
        self._n_events, self._filled = n_events, 0
        self._flat: Columns = {}
        self._lists = {name: GrowingList(_LIST_TYPES[name], n_events) for name in keep}

    def add_particles(self, particles: Jagged) -> None:
        if buffer := self._lists.get("mc"):
            start = buffer.reserve(np.diff(particles.offsets))
            _copy_particles(particles.rows[: particles.offsets[-1]], start, _McFields(**buffer.fields))

    def add_measured(self, tracks: Jagged, roles: Jagged, hits: Jagged | None) -> None:
        """`roles` are those that each event's candidate gives its tracks."""
        if buffer := self._lists.get("tracks"):
            start = buffer.reserve(np.diff(tracks.offsets))
            matrices = (buffer.matrix_of(names) for names in (HELIX_NAMES, _TRUE_HELIX, _COVARIANCE))
            integers = {name: buffer.fields[name] for name in _TRACK_INTEGERS}
            _copy_tracks(tracks.rows, roles.rows, start, _TrackFields(*matrices, **integers))
        if hits is not None:
            fields = {name: hits.rows[name] for name in _LIST_TYPES["hits"]}
            self._lists["hits"].append(ListColumns(np.diff(hits.offsets), fields))

    def add_flat(self, columns: Columns) -> None:
        if not self._flat:
            self._flat = {name: np.empty(self._n_events, _widened(c.dtype)) for name, c in columns.items()}
        block = slice(self._filled, self._filled + len(columns["event"]))
        for name, column in self._flat.items():
            np.copyto(column[block], columns[name], casting="safe")
        self._filled = block.stop

    def table(self) -> EventTable:
        """The flat columns come in a fixed order, with "sig_z" renamed to its path "sig.z"."""
        names = [*(name for name in _FIRST if name in self._flat), *self._flat]
        paths = {path_of(name): self._flat[name] for name in names}
        in_order = sorted(paths, key=lambda path: [path.startswith(f"{side}.") for side in reversed(SIDES)])
        lists = {name: buffer.columns for name, buffer in self._lists.items()}
        return EventTable({path: paths[path] for path in in_order}, lists)
