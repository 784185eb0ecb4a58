"""Reading an input set, and laying a user's changes over it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from y4s.core.errors import InputError, did_you_mean
from y4s.core.settings import assign, read_toml
from y4s.fitting.ckm.inputs import ALTERNATIVES, DATA, SCAN, InputSet

DEFAULT_SET = "paper"


def read_set(name: str | Path) -> dict[str, Any]:
    shipped = sorted(path.stem for path in DATA.glob("*.toml"))
    if name in shipped:
        return read_toml(DATA / f"{name}.toml")
    if not (path := Path(name)).is_file():
        raise InputError(
            f"'{name}' is neither a file nor one of the input sets {', '.join(shipped)}."
            + did_you_mean(str(name), shipped)
        )
    own = read_toml(path)
    if isinstance(scan := own.get(SCAN), dict) and isinstance(scan.get("file"), str):
        scan["file"] = str(path.parent / scan["file"])
    if "base" not in own:
        if missing := [
            key for key, field in InputSet.model_fields.items() if field.is_required() and key not in own
        ]:
            raise InputError(
                f"{path} lacks {', '.join(missing)}. To take what it lacks from a shipped set, start it with "
                f'base = "{DEFAULT_SET}".'
            )
        return own
    if (base := own.pop("base")) not in shipped:
        raise InputError(f"{path}: base must be one of {', '.join(shipped)}, not {base!r}.")
    overlay(tables := read_set(base), own)
    return tables


def overlay(tables: dict[str, Any], entries: Mapping[str, Any]) -> None:
    """An entry replaces the whole of the one below, and any other form of the same measurement."""
    for pair in ALTERNATIVES:
        if entries.keys() & pair:
            for name in pair:
                tables.pop(name, None)
    tables.update(entries)


def apply_changes(tables: dict[str, Any], changes: Mapping[str, Any]) -> None:
    touched = dict.fromkeys(key.partition(".")[0] for key in changes)
    overlay(tables, {name: tables.get(name, {}) for name in touched})
    for name in touched:
        if isinstance(entry := tables[name], dict) and entry.get("source"):
            entry["source"] = f"changed from: {entry['source']}"
    for key, value in changes.items():
        assign(tables, key, value)
