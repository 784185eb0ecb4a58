"""A sample as an awkward array: how it is built from columns."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import awkward as ak
import numpy as np
from numpy.typing import DTypeLike, NDArray

from y4s.core.errors import InputError
from y4s.core.records import Columns
from y4s.samples.description import Description, attributes
from y4s.samples.vectors import BEHAVIOR, RECORD_NAMES

MC_TYPES: dict[str, DTypeLike] = {"pdg": np.int32, "mother": np.int32}
MC_TYPES |= dict.fromkeys(("e", "px", "py", "pz", "x", "y", "z", "t"), np.float64)


class ListColumns(NamedTuple):
    """One list an event, field by field."""

    counts: NDArray[np.integer]
    fields: Columns


def _record(fields: Mapping[str, Any], name: str | None = None) -> Any:
    contents = [
        ak.contents.NumpyArray(field) if isinstance(field, np.ndarray) else field for field in fields.values()
    ]
    return ak.contents.RecordArray(contents, list(fields), parameters={"__record__": name} if name else None)


def list_layout(columns: ListColumns, name: str | None = None) -> Any:
    offsets = np.zeros(len(columns.counts) + 1, np.int64)
    np.cumsum(columns.counts, out=offsets[1:])
    return ak.contents.ListOffsetArray(ak.index.Index64(offsets), _record(columns.fields, name))


class EventTable(NamedTuple):
    """Events as plain NumPy arrays. A flat column's key is its path, such as "dt" or "sig.z"."""

    flat: Columns
    lists: dict[str, ListColumns]
    outcomes: Mapping[str, int] | None = (
        None  # where rows are candidates: of all events, those without one too
    )

    def to_awkward(self, description: Description | None) -> ak.Array:
        fields: dict[str, Any] = {}
        for path, values in self.flat.items():
            group, dot, name = path.partition(".")
            if dot:
                fields.setdefault(group, {})[name] = values
            else:
                fields[path] = values
        fields = {
            name: _record(field) if isinstance(field, dict) else field for name, field in fields.items()
        }
        for name, columns in self.lists.items():
            fields[name] = list_layout(columns, RECORD_NAMES.get(name))
        attrs = None if description is None else attributes(description, self.flat)
        return ak.Array(_record(fields), behavior=BEHAVIOR, attrs=attrs)

    @classmethod
    def from_awkward(cls, events: ak.Array) -> "EventTable":
        """Takes the user's own columns too: numbers, records of numbers, or lists of such records."""
        table = cls({}, {})
        for name in events.fields:
            field = events[name]
            if field.ndim == 2 and field.fields:
                fields = {inner: _numbers(ak.flatten(field[inner]), name) for inner in field.fields}
                table.lists[name] = ListColumns(_numbers(ak.num(field), name), fields)
            elif field.fields:
                table.flat.update({f"{name}.{inner}": _numbers(field[inner], name) for inner in field.fields})
            else:
                table.flat[name] = _numbers(field, name)
        return table

    @property
    def n_rows(self) -> int:
        return len(next(iter(self.flat.values())) if self.flat else next(iter(self.lists.values())).counts)

    @property
    def n_events(self) -> int:
        return self.n_rows if self.outcomes is None else sum(self.outcomes.values())

    @property
    def paths(self) -> list[str]:
        return [
            *self.flat,
            *(f"{name}.{field}" for name, columns in self.lists.items() for field in columns.fields),
        ]

    def branches(self) -> dict[str, Any]:
        """Every column on its own: field f of list l becomes the singly jagged `l_f`."""
        branches: dict[str, Any] = dict(self.flat)
        for name, columns in self.lists.items():
            records = ak.Array(list_layout(columns))
            branches.update({f"{name}_{field}": records[field] for field in columns.fields})
        return branches

    def where(self, kept: NDArray[np.bool_]) -> "EventTable":
        lists = {}
        for name, (counts, fields) in self.lists.items():
            kept_items = np.repeat(kept, counts)
            lists[name] = ListColumns(
                counts[kept], {key: values[kept_items] for key, values in fields.items()}
            )
        return EventTable({path: values[kept] for path, values in self.flat.items()}, lists)


def _numbers(values: ak.Array, name: str) -> NDArray[Any]:
    try:
        array = ak.to_numpy(values, allow_missing=False)
    except ValueError:
        array = None
    if array is None or array.ndim != 1 or array.dtype.kind not in "biuf" or array.itemsize > 8:
        raise InputError(
            f"Cannot store '{name}', of type {values.type.content}. A column holds numbers of up to 64 bits, "
            "records of those, or lists of such records, with no None."
        )
    return array.astype(np.float32) if array.dtype == np.float16 else array  # ROOT has no half precision
