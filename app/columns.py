"""From the stages' records to the columns that users see."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from y4s.core.helix import HELIX_NAMES
from y4s.core.records import Columns, Jagged
from y4s.events import SIDES, ListColumns

_FIRST = ("event", "status", "selected", "dt", "dt_err", "dt_true", "q", "r", "w", "dw")
MC_FIELDS = ("pdg", "mother", "e", "px", "py", "pz", "x", "y", "z", "t")
_TRACK_FIELDS = ("charge", "identity", "mc", "n_rphi", "n_z", "n_3d", "first_layer", "vertex", "role")


def _plain(values: NDArray[Any]) -> NDArray[Any]:
    """Contiguous, and no integer under 32 bits: ROOT would show those as characters, and sums overflow."""
    narrow = values.dtype.kind in "iu" and values.itemsize < 4
    return np.ascontiguousarray(values, np.int32 if narrow else None)


def event_columns(columns: Columns) -> Columns:
    """In a fixed order, with "sig_z" renamed to its path "sig.z"."""
    loose = [name for name in columns if name.partition("_")[0] not in SIDES]
    ordered = {name: name for name in (*_FIRST, *loose) if name in columns}
    for side in SIDES:
        ordered |= {name: name.replace("_", ".", 1) for name in columns if name.startswith(f"{side}_")}
    return {path: _plain(columns[name]) for name, path in ordered.items()}


def _list_columns(lists: Jagged, fields: Columns) -> ListColumns:
    used = slice(lists.offsets[0], lists.offsets[-1])
    return ListColumns(
        np.diff(lists.offsets), {name: _plain(values[used]) for name, values in fields.items()}
    )


def mc_columns(particles: Jagged) -> ListColumns:
    return _list_columns(particles, {name: particles.rows[name] for name in MC_FIELDS})


def track_columns(tracks: Jagged) -> ListColumns:
    rows = tracks.rows
    fields = {name: rows["helix"][:, i] for i, name in enumerate(HELIX_NAMES)}
    fields |= {f"{name}_true": rows["helix_true"][:, i] for i, name in enumerate(HELIX_NAMES)}
    fields |= {f"cov{i}{j}": rows["cov"][:, i, j] for i in range(5) for j in range(i + 1)}
    return _list_columns(tracks, fields | {name: rows[name] for name in _TRACK_FIELDS})


def hit_columns(hits: Jagged) -> ListColumns:
    return _list_columns(hits, {name: hits.rows[name] for name in hits.rows.dtype.names or ()})
