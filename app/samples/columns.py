"""From the stages' records to the columns that users see."""

import math
from collections import namedtuple
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from y4s.core.columns import SIDES, path_of
from y4s.core.jit import kernel
from y4s.core.jit.prefetch import prefetch_after
from y4s.core.maths.elementary import cos_sin
from y4s.core.maths.helix import HELIX_NAMES, OMEGA, PHI0, TAN_LAMBDA, alpha_of
from y4s.core.measured import HIT, KLONG, PHOTON
from y4s.core.records import NEITHER, Columns, Jagged, Records
from y4s.detector.simulation import Measured
from y4s.samples.buffers import GrowingList
from y4s.samples.events import MC_TYPES, EventTable, ListColumns
from y4s.samples.vectors import MOMENTUM
from y4s.vertexing.status import Role

_FIRST = ("event", "status", "selected", "dt", "dt_err", "dt_true", "q", "r", "w", "dw")
_TRUE_HELIX = tuple(f"{name}_true" for name in HELIX_NAMES)
_COVARIANCE = tuple(f"cov{i}{j}" for i in range(5) for j in range(i + 1))
PID = ("pid_e", "pid_mu", "pid_pi", "pid_k", "pid_p")
_TRACK_MATRICES = HELIX_NAMES, _TRUE_HELIX, _COVARIANCE, MOMENTUM, PID
_COPIED = {"hits": HIT, "photons": PHOTON, "klongs": KLONG}  # lists that have their records' own fields
_TRACK_INTEGERS = ("charge", "identity", "mc", "n_rphi", "n_z", "n_3d", "first_layer", "vertex", "role")


def _widened(kind: np.dtype[Any]) -> DTypeLike:
    """No integer under 32 bits: ROOT would show those as characters, and sums overflow."""
    return np.int32 if kind.kind in "iu" and kind.itemsize < 4 else kind


_LIST_TYPES: dict[str, Mapping[str, DTypeLike]] = {
    "mc": MC_TYPES,
    "tracks": {name: np.float64 for names in _TRACK_MATRICES for name in names}
    | dict.fromkeys(_TRACK_INTEGERS, np.int32),
    **{name: {field: _widened(kind[field]) for field in kind.names or ()} for name, kind in _COPIED.items()},
}


# A list's fields, as the kernels below take them. A helix or a covariance is a row for each element.
_McFields = namedtuple("_McFields", "pdg mother e px py pz x y z t")
_TrackFields = namedtuple(
    "_TrackFields", "helix helix_true cov p4 pid charge identity mc n_rphi n_z n_3d first_layer vertex role"
)


# NumPy would pass over the records once for each field. These read each record once.
@kernel
def _copy_particles(particles: Records, start: int, to: _McFields) -> None:
    for i in range(len(particles)):
        prefetch_after(particles[i : i + 1])
        particle, at = particles[i], np.uint64(start + i)
        to.pdg[at], to.mother[at] = particle.pdg, particle.mother
        to.e[at], to.px[at], to.py[at], to.pz[at] = particle.e, particle.px, particle.py, particle.pz
        to.x[at], to.y[at], to.z[at], to.t[at] = particle.x, particle.y, particle.z, particle.t


@kernel
def _copy_tracks(
    tracks: Records, roles: NDArray[np.int8], alpha: float, start: int, to: _TrackFields
) -> None:
    for i in range(len(tracks)):
        prefetch_after(tracks[i : i + 1])
        track, at = tracks[i], np.uint64(start + i)
        for row in range(5):
            to.helix[row, at], to.helix_true[row, at] = track.helix[row], track.helix_true[row]
            to.pid[row, at] = track.pid[row]
            for column in range(row + 1):
                to.cov[row * (row + 1) // 2 + column, at] = track.cov[row, column]
        pt, (cosine, sine) = 1.0 / (alpha * abs(track.helix[OMEGA])), cos_sin(track.helix[PHI0])
        pz = pt * track.helix[TAN_LAMBDA]
        to.p4[0, at] = math.sqrt(pt**2 + pz**2 + track.mass**2)
        to.p4[1, at], to.p4[2, at], to.p4[3, at] = pt * cosine, pt * sine, pz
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

    def add_measured(self, measured: Measured, roles: Jagged) -> None:
        """`roles` are those that each event's candidate gives its tracks."""
        if buffer := self._lists.get("tracks"):
            start = buffer.reserve(np.diff(measured.tracks.offsets))
            matrices = (buffer.matrix_of(names) for names in _TRACK_MATRICES)
            fields = _TrackFields(*matrices, **{name: buffer.fields[name] for name in _TRACK_INTEGERS})
            _copy_tracks(measured.tracks.rows, roles.rows, alpha_of(measured.field), start, fields)
        for name in _COPIED.keys() & self._lists.keys():
            rows, offsets = getattr(measured, name)
            columns = {field: rows[field] for field in _LIST_TYPES[name]}
            self._lists[name].append(ListColumns(np.diff(offsets), columns))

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
