"""The description that a sample carries: how it was made, kept true when its rows or columns change."""

import json
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from y4s.core.errors import InputError
from y4s.core.records import Columns
from y4s.samples.fingerprints import WATCHED, Fingerprints, owners_of_rows, replaced_columns

FORMAT = 2  # of stored samples; a change needs a migration in formats/
DESCRIPTION = "y4s"  # its key in `events.attrs` and in files
LISTS = ("mc", "tracks", "hits", "photons", "klongs")
Description = dict[str, Any]
_COUNTS = "outcomes", "n_candidates"

# Awkward keeps the attributes of all arrays that it joins, and neither stores nor pickles one with an @.
_PART = "@y4s part "


class _Part(NamedTuple):
    """What y4s handed out as one array."""

    description: Description
    fingerprints: Fingerprints
    inputs: list[Path]  # the HepMC file that its events come from, wherever the process goes later


def attributes(description: Description, flat: Columns) -> dict[str, Any]:
    """The `attrs` of a new array with these columns."""
    inputs = [Path(description["decay"]).absolute()] if "input" in description["generated"] else []
    part = _Part(description, Fingerprints.of(flat), inputs)
    return {DESCRIPTION: description, _PART + secrets.token_hex(8): part}


def _parts(events: ak.Array) -> list[_Part]:
    return [part for key, part in events.attrs.items() if key.startswith(_PART)]


def input_files(events: ak.Array) -> list[Path]:
    return [path for part in _parts(events) for path in part.inputs]


def describe(events: ak.Array) -> Description:
    """How a sample was made: its settings, decay text, seed and version.

    It follows the array. Rows from several runs have no `seed`, and `other_runs` describes all but the first.
    `replaced` lists those of dt, dt_err, q, r, w and dw that no longer hold y4s's values.
    """
    if not isinstance(events, ak.Array) or DESCRIPTION not in events.attrs:
        raise InputError(
            "These events carry no y4s description; they must come from generate, iterate or read."
        )
    if not events.fields or events.ndim != 1:
        return dict(events.attrs[DESCRIPTION])
    columns = {
        name: _column(events, name)
        for name in ("event", "candidate", "selected", *WATCHED)
        if name in events.fields
    }
    flat = {name: values for name, values in columns.items() if values is not None}
    runs = _runs_in(events, flat)
    found = {*replaced_columns(flat, [prints for _, own in runs for prints in own])}
    first, *others = (each for made, _ in runs for each in (made, *made.get("other_runs", ())))
    found.update(*(made.get("replaced", ()) for made, _ in runs))

    edits: Description = {"replaced": [name for name in WATCHED if name in found]} if found else {}
    edits |= {"tagger": {"kind": "user"}} if found & {"q", "r"} else {}
    description = for_rows(first, len(events)) | edits
    if others or _repeats_or_strays(flat, first):
        description = for_rows(description, None) | {"seed": None}
    return description | ({"other_runs": [made | edits for made in others]} if others else {})


def _runs_in(events: ak.Array, flat: Columns) -> list[tuple[Description, list[Fingerprints]]]:
    """Those that have rows here. The attributes also name runs that gave only a column, or were cut away."""
    first = events.attrs[DESCRIPTION]
    by_run: dict[str, tuple[Description, list[Fingerprints]]] = {_name_of(first): (first, [])}
    for part in _parts(events):
        by_run.setdefault(_name_of(part.description), (part.description, []))[1].append(part.fingerprints)
    runs = list(by_run.values())
    if len(runs) == 1 or not runs[0][1]:
        return runs[:1]
    if owners := owners_of_rows(flat, [prints for _, prints in runs]):
        return [runs[number] for number in owners]
    return runs if "event" not in flat or _repeats_or_strays(flat, first) else runs[:1]


def _name_of(description: Description) -> str:
    return json.dumps(for_rows(description, None), sort_keys=True, default=str)


def for_rows(description: Description, n_rows: int | None) -> Description:
    """A sample keeps the counts of the events that have no row, but only while it has all its rows."""
    is_whole = description.get("n_candidates", description.get("outcomes", {}).get("SELECTED", -1)) == n_rows
    return {key: value for key, value in description.items() if is_whole or key not in _COUNTS}


def with_outcomes(description: Description, outcomes: Mapping[str, int], n_rows: int) -> Description:
    """For a sample that has no row for some events. The counts of an earlier selection stand."""
    rows = {"n_candidates": n_rows} if "selection" in description else {}
    return {"outcomes": dict(outcomes)} | description | rows


def _column(events: ak.Array, name: str) -> NDArray[Any] | None:
    """None unless it holds one number an event."""
    if events[name].ndim != 1 or events[name].fields:
        return None
    values = np.ma.filled(ak.to_numpy(events[name]), 0)
    return values if values.dtype.kind in "biuf" else None


def _repeats_or_strays(flat: Columns, description: Description) -> bool:
    """Whether an event comes twice, or is none of this run's."""
    numbers = np.asarray(flat.get("event", []))
    numbers = numbers[flat["candidate"] == 0] if {"event", "candidate"} <= flat.keys() else numbers
    numbers = np.sort(numbers, kind="stable").astype(np.int64) - description["first_event"]
    inside = (numbers >= 0) & (numbers < description["n_events"])
    return not (inside.all() and np.all(np.diff(numbers) > 0))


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
