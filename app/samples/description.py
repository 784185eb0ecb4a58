"""The description that a sample carries: how it was made, kept true when its rows or columns change."""

import hashlib
import json
from pathlib import Path
from typing import Any, NamedTuple

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from y4s.core.errors import InputError
from y4s.core.records import Columns

FORMAT = 2  # of stored samples; a change needs a migration in formats/
DESCRIPTION = "y4s"  # its key in `events.attrs` and in files
LISTS = ("mc", "tracks", "hits")
Description = dict[str, Any]

# The description vouches for these: it names their tagger, and picks their resolution function.
_WATCHED = ("dt", "dt_err", "q", "r", "w", "dw")
# Awkward keeps the attributes of all arrays that it joins, and neither stores nor pickles one with an @.
_PART = "@y4s part "
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class _Part(NamedTuple):
    """What y4s handed out as one array."""

    description: Description
    events: NDArray[np.int64]  # in ascending order
    digests: dict[str, NDArray[np.uint8]]  # of each watched value


def _digest(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Single precision is enough, and a user who saves space so has replaced nothing."""
    with np.errstate(over="ignore"):
        single = np.where(np.isnan(values), np.nan, values).astype(np.float32) + np.float32(0)  # −0 is 0
    return ((single.view(np.uint32) * _MIXER) >> np.uint64(56)).astype(np.uint8)


def attributes(description: Description, flat: Columns) -> dict[str, Any]:
    """The `attrs` of a new array with these columns."""
    numbers = flat.get("event", np.zeros(0, np.int64))
    order = slice(None) if np.all(np.diff(numbers) > 0) else np.argsort(numbers)
    digests = {name: _digest(flat[name][order]) for name in _WATCHED if name in flat}
    name = hashlib.sha256(f"{_run_of(description)} {numbers[:1]} {len(numbers)}".encode()).hexdigest()[:12]
    return {DESCRIPTION: description, _PART + name: _Part(description, np.array(numbers[order]), digests)}


def _run_of(description: Description) -> str:
    return json.dumps({key: value for key, value in description.items() if key != "outcomes"}, sort_keys=True)


def describe(events: ak.Array) -> Description:
    """How a sample was made: its settings, decay text, seed and version.

    It follows the array. Rows from several runs have no `seed`, and `other_runs` describes all but the first.
    `replaced` lists those of dt, dt_err, q, r, w and dw that no longer hold y4s's values.
    """
    if not isinstance(events, ak.Array) or DESCRIPTION not in events.attrs:
        raise InputError(
            "These events carry no y4s description; they must come from generate, iterate or read."
        )
    description = dict(events.attrs[DESCRIPTION])
    if not events.fields or events.ndim != 1:
        return description
    description = for_rows(description, len(events))
    description["keep"] = [name for name in description["keep"] if name in events.fields]
    parts = [part for key, part in events.attrs.items() if key.startswith(_PART)]
    numbers = _column(events, "event")
    if numbers is not None and description["seed"] is not None and _are_joined(numbers, description):
        runs = {_run_of(part.description): part.description for part in parts}
        runs.pop(_run_of(events.attrs[DESCRIPTION]), None)
        description.pop("outcomes", None)
        return description | {"seed": None} | ({"other_runs": list(runs.values())} if runs else {})
    own = [part for part in parts if part.description == events.attrs[DESCRIPTION]]
    if replaced := {*description.get("replaced", ()), *_replaced(events, numbers, own)}:
        description["replaced"] = [name for name in _WATCHED if name in replaced]
    if replaced & {"q", "r"}:
        description["tagger"] = {"kind": "user"}
    return description


def for_rows(description: Description, n_rows: int) -> Description:
    """A selected-only sample keeps the counts of its failed events, but only while it has all its rows."""
    is_whole = description.get("outcomes", {}).get("SELECTED") == n_rows
    return {key: value for key, value in description.items() if is_whole or key != "outcomes"}


def _column(events: ak.Array, name: str) -> NDArray[Any] | None:
    """None unless it is there and holds one number an event."""
    if name not in events.fields or events[name].ndim != 1 or events[name].fields:
        return None
    values = np.ma.filled(ak.to_numpy(events[name]), 0)
    return values if values.dtype.kind in "biuf" else None


def _are_joined(numbers: NDArray[Any], description: Description) -> bool:
    """Whether an event comes twice, or is none of this run's."""
    positions = np.sort(numbers, kind="stable").astype(np.int64) - description["first_event"]
    inside = (positions >= 0) & (positions < description["n_events"])
    return not (inside.all() and np.all(np.diff(positions) > 0))


def _replaced(events: ak.Array, numbers: NDArray[Any] | None, parts: list[_Part]) -> list[str]:
    if not parts or not len(known := np.concatenate([part.events for part in parts])):
        return []
    order = np.argsort(known, kind="stable")
    if numbers is not None:
        places = order[np.minimum(np.searchsorted(known[order], numbers), len(known) - 1)]
        rows = known[places] == numbers
    tags, found = _column(events, "q"), []
    for name in parts[0].digests:
        if (values := _column(events, name)) is None or any(name not in part.digests for part in parts):
            continue
        then, now = np.concatenate([part.digests[name] for part in parts]), _digest(values)
        # Taking poor tags away, with q = 0, leaves the others ours.
        counts = np.ones(len(now), bool) if tags is None or name.startswith("dt") else tags != 0
        if numbers is not None:
            differs = np.any((then[places] != now) & rows & counts)
        else:  # the rows cannot be matched, but no cut or shuffle makes a value more frequent
            differs = np.any(np.bincount(now[counts], minlength=256) > np.bincount(then, minlength=256))
        if differs:
            found.append(name)
    return found


def require_b_pairs(description: Description, label: object) -> None:
    """For all that needs two B mesons. `label` names the sample or the decay."""
    if description["generated"].get("continuum"):
        raise InputError(
            f"{label} has continuum events, which have no B pair. "
            "For their charm tags, see `y4s tagger evaluate-charm`."
        )


def check_format(description: Description, path: Path) -> Description:
    """Refuse a sample from a later release, which we might misread."""
    if description["format"] > FORMAT:
        raise InputError(
            f"{path} has sample format {description['format']}, from y4s {description['version']}. "
            f"This y4s reads formats up to {FORMAT}; upgrade it."
        )
    return description
