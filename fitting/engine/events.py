"""Events as flat columns, the cuts on them, and their split into groups that share one formula."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from y4s.core.columns import in_memory, take
from y4s.core.errors import InputError
from y4s.core.records import Columns, Floats, Integers

# Where Δt is not measured along z, a sample has the errors along its axis too, and those are the ones meant.
ALONG_AXIS = {"sig_z_err": "sig_l_err", "tag_z_err": "tag_l_err"}
ENOUGH_TAGS = 20  # for all of one sign to be no chance


def columns_of(events: Any, required: Iterable[str], defaults: Mapping[str, Any] | None = None) -> Columns:
    """The named columns of any kind of table; a scalar stands for all events."""
    table = in_memory(events)
    columns: dict[str, Any] = {**dict.fromkeys(required), **(defaults or {})}
    for name in columns:
        if own := table.find(ALONG_AXIS.get(name, name)) or table.find(name):
            columns[name] = np.asarray(table.read([own])[0])
        elif columns[name] is None:
            raise InputError(f"the events have no column '{name}'")
    return dict(zip(columns, np.broadcast_arrays(*columns.values()), strict=True))


class Selection:
    """Rows of one sample, which cuts remove one after another."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        self.kept = np.ones(len(next(iter(columns.values()))), bool)
        self.left_out: Counter[str] = Counter()

    def drop(self, rows: NDArray[np.bool_], why: str) -> None:
        if count := int((rows & self.kept).sum()):
            self.left_out[why] += count
            self.kept &= ~rows

    def refuse(self, name: str, wrong: NDArray[np.bool_], rule: str) -> None:
        rows = np.flatnonzero(wrong & self.kept)
        if len(rows):
            raise InputError(
                f"the column '{name}' {rule}, but is {self.columns[name][rows[0]]:g} in event {rows[0] + 1:,}"
                + (f" and wrong in {len(rows) - 1:,} more" if len(rows) > 1 else "")
            )

    def drop_weightless(self) -> None:
        if "weight" in self.columns:
            self.drop(~np.isfinite(self.columns["weight"]), "with no finite value of weight")
            self.drop(self.columns["weight"] == 0, "with a weight of 0")

    def require_rows(self, hint: str = "") -> None:
        """Having none left is an error that says where they went."""
        if not self.kept.any():
            reasons = "; ".join(f"{count:,} {why}" for why, count in self.left_out.items())
            raise InputError("no events are left to fit" + (f": {reasons}" if reasons else "") + hint)

    def rows(self) -> Columns:
        self.require_rows()
        return take(self.columns, slice(None) if self.kept.all() else np.flatnonzero(self.kept))


def each_or_none(tables: Sequence[Columns], name: str) -> list[Any] | None:
    """A column such as `weight` of every table, if they have it."""
    return [table[name] for table in tables] if name in tables[0] else None


def with_weights(tables: list[Columns]) -> list[Columns]:
    """Beside weighted events, the others have a weight of 1."""
    if not any("weight" in table for table in tables):
        return tables
    return [
        table | {"weight": table.get("weight", np.ones(len(next(iter(table.values())))))} for table in tables
    ]


class Group(NamedTuple):
    """Events of one B species, with the same kinds of vertices."""

    columns: Columns
    rows: Integers  # where they stand in the table that was split
    sig_single: bool
    tag_single: bool
    charged: bool

    @property
    def species(self) -> str:
        return "bplus" if self.charged else "b0"

    @property
    def kind(self) -> str:
        """Which outlier and background parameters apply."""
        return "single" if self.sig_single or self.tag_single else "multi"

    @property
    def timeless(self) -> bool:
        """Whether they have no Δt, and count by their tags alone."""
        return "timeless" in self.columns and bool(self.columns["timeless"][0])


def split(columns: Columns, most: int = 6000) -> Iterator[Group]:
    """Groups of at most `most` events, few enough that a formula's arrays stay in the processor's cache."""
    code = np.zeros(len(next(iter(columns.values()))), np.int8)
    code += columns.get("sig_n_tracks", 2) == 1
    code += 2 * (columns.get("tag_n_tracks", 2) == 1)
    code += 4 * (columns.get("sig_charge", 0) != 0)
    code += 8 * (columns.get("timeless", 0) != 0)
    for kind in np.flatnonzero(np.bincount(code)).tolist():
        rows = np.flatnonzero(code == kind)
        for start in range(0, len(rows), most):
            part = rows[start : start + most]
            yield Group(take(columns, part), part, bool(kind & 1), bool(kind & 2), bool(kind & 4))


def by_group(columns: Columns, formula: Callable[[Group], Any], outputs: int = 1) -> Floats:
    """`formula` for every event, in the columns' broadcast shape, behind an axis of length `outputs`."""
    arrays = np.broadcast_arrays(*columns.values())
    result = np.empty((outputs, arrays[0].size))
    for group in split({name: array.ravel() for name, array in zip(columns, arrays, strict=True)}):
        result[:, group.rows] = formula(group)
    return result.reshape(outputs, *arrays[0].shape)


def cancels(weights: Floats | None, background: Floats) -> bool:
    """Whether signed weights subtract the events that `background` marks, as sWeights do."""
    if weights is None or weights.min() >= 0:
        return False
    return bool(weights @ background < 0.2 * abs(weights) @ background)
