"""Hashes of the values that y4s handed out, by which it knows them again after any cut, shuffle or join."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from y4s.core.columns import take
from y4s.core.records import Columns, Integers

# A description vouches for these: it names their tagger, and picks their resolution function.
WATCHED = ("dt", "dt_err", "q", "r", "w", "dw")
_BITS = np.uint64(24)  # of a hash; with an event's number below 2⁴⁰, the pair fits in one integer
_MIXER = np.uint32(0x9E3779B1)


class Fingerprints(NamedTuple):
    columns: Columns  # `event`, and a hash of each watched value

    @classmethod
    def of(cls, flat: Columns) -> "Fingerprints":
        numbers = {"event": np.nan_to_num(flat["event"]).astype(np.int64)} if "event" in flat else {}
        return cls(numbers | {name: _hashed(flat[name]) for name in WATCHED if name in flat})

    def keys(self, name: str, beside: str | None) -> NDArray[np.uint64]:
        """A column's hashes, each joined with what its row has in another column."""
        hashes = self.columns[name].astype(np.uint64)
        return hashes if beside is None else self.columns[beside].astype(np.uint64) << _BITS | hashes


def _hashed(values: NDArray[Any]) -> NDArray[np.uint32]:
    """Single precision is enough, and a user who saves space so has replaced nothing."""
    with np.errstate(over="ignore"):
        single = values.astype(np.float32) + np.float32(0)  # −0 becomes 0
    single[np.isnan(single)] = np.nan  # NaN has many bit patterns
    return single.view(np.uint32) * _MIXER >> np.uint32(32 - _BITS)


def _places(now: Fingerprints, parts: Sequence[Fingerprints], name: str, beside: str | None) -> Integers:
    """For each row, the first of all the parts' rows with its value; −1 for none."""
    known, keys = np.concatenate([part.keys(name, beside) for part in parts]), now.keys(name, beside)
    if np.array_equal(known, keys):
        return np.arange(len(keys))
    order = np.argsort(known, kind="stable")
    if not len(order):
        return np.full(len(keys), -1)
    places = order[np.minimum(np.searchsorted(known[order], keys), len(order) - 1)]
    return np.where(known[places] == keys, places, -1)


def _shared(*prints: Fingerprints) -> set[str]:
    return set.intersection(*(set(each.columns) for each in prints))


def _anchors(name: str, shared: set[str]) -> list[str | None]:
    """What tells the rows apart: their numbers, or if those are gone or new, their Δt."""
    anchors = [anchor for anchor in ("event", "dt") if anchor in shared and anchor != name]
    return [*anchors, None] if name == "dt" or not anchors else [*anchors]


def replaced_columns(flat: Columns, parts: Sequence[Fingerprints]) -> list[str]:
    """The watched columns in which a selected row holds a value that none of the parts gave it."""
    now = Fingerprints.of(flat)
    shared = _shared(now, *parts) if parts else set()
    selected = np.asarray(flat.get("selected", True), bool)
    tagged = selected & (flat.get("q", 1) != 0)  # taking poor tags away leaves the others ours

    # Most columns stand as they were beside their Δt, and one search shows that for all of them.
    usual = _places(now, parts, "dt", "event") if {"dt", "event"} <= shared else np.array([-1])

    def is_ours(name: str, beside: str | None) -> bool:
        if usual.min(initial=0) >= 0:
            known = np.concatenate([part.columns[name] for part in parts])
            if np.array_equal(known[usual], now.columns[name]):
                return True
        rows = selected if name.startswith("dt") else tagged
        return not np.any(rows & (_places(now, parts, name, beside) < 0))

    present = [name for name in WATCHED if name in shared]
    return [name for name in present if not any(is_ours(name, each) for each in _anchors(name, shared))]


def owners_of_rows(flat: Columns, runs: Sequence[Sequence[Fingerprints]]) -> list[int]:
    """The runs whose Δt some rows hold; none if that cannot be told."""
    parts, now = [part for run in runs for part in run], Fingerprints.of(flat)
    if "dt" not in (shared := _shared(now, *parts)):
        return []
    now = Fingerprints(take(now.columns, np.isfinite(flat["dt"])))
    ends = np.cumsum([sum(len(part.columns["dt"]) for part in run) for run in runs])
    for beside in _anchors("dt", shared):
        if np.all((places := _places(now, parts, "dt", beside)) >= 0):
            return np.unique(np.searchsorted(ends, places, side="right")).tolist()
    return []
