"""Settings files: reading TOML, the base of every table, and messages that explain a mistake."""

import reprlib
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import NoneType
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from y4s.core.errors import InputError, closest
from y4s.core.output_files import as_input

MAX_FILE_BYTES = 1_000_000
_LAYER_KINDS = ("passive", "strips", "pixels")
Model = TypeVar("Model", bound="Section")


class Section(BaseModel):
    """A table of a settings file. It is immutable, and refuses unknown keys, NaN and infinity."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _none_is_nothing(cls, table: Any) -> Any:
        """TOML has no null, so "none" stands for it in any key that may be empty."""
        if not isinstance(table, dict):
            return table
        optional = (key for key, field in cls.model_fields.items() if NoneType in get_args(field.annotation))
        return table | {key: None for key in optional if table.get(key) == "none"}

    @model_validator(mode="before")
    @classmethod
    def _true_is_not_a_number(cls, table: Any) -> Any:
        for name, field in cls.model_fields.items() if isinstance(table, dict) else ():
            is_switch = bool in (field.annotation, *get_args(field.annotation))
            if isinstance(table.get(name), bool) and not is_switch:
                raise ValueError(f"{name} is not a switch, so it cannot be true or false")
        return table


def read_toml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"There is no settings file {path}.")
    if as_input(path).stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than the limit for a settings file, {MAX_FILE_BYTES:,} bytes.")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text ({error}). Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def validated(model: type[Model], tables: Mapping[str, Any]) -> Model:
    """The tables as a model, or an InputError that explains each mistake."""
    try:
        return model.model_validate(tables)
    except ValidationError as error:
        raise InputError("\n".join(_explain(problem, model) for problem in error.errors())) from None


def _explain(problem: Any, model: type[Section]) -> str:
    location = problem["loc"]
    # After a list position, pydantic names the kind of layer that it took the entry for.
    location = [part for i, part in enumerate(location) if part not in _LAYER_KINDS or i == len(location) - 1]
    key = ".".join(str(part) for part in location)
    if problem["type"] == "extra_forbidden":
        return f"Unknown setting '{key}'.{_suggestion(location, model)}"
    if problem["type"] == "missing":
        return f"The setting '{key}' is missing."
    if problem["type"] == "value_error":
        return f"Setting '{key}': " * bool(key) + str(problem["ctx"]["error"])
    return f"Setting '{key}' = {reprlib.repr(problem['input'])}: {problem['msg'].lower()}."


def _suggestion(location: list[str | int], model: type[Section]) -> str:
    """The known key that ends most like this one, preferring those of the same table."""
    *parents, name = (str(part) for part in location)
    keys = list(_known_keys(model))
    table = [part for part in parents if not part.isdecimal()]
    siblings = [key[-1] for key in keys if key[:-1] == table]
    if close := closest(name, siblings):
        return f" Did you mean '{'.'.join([*parents, close])}'?"
    elsewhere = {key[-1]: ".".join(key) for key in keys}
    if close := closest(name, elsewhere):
        return f" Did you mean '{elsewhere[close]}'?"
    return f" The keys here are {', '.join(siblings)}."


def _known_keys(annotation: Any) -> Iterator[list[str]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield [name]
            yield from ([name, *rest] for rest in _known_keys(field.annotation))
    for inner in get_args(annotation):
        yield from _known_keys(inner)


def assign(tables: dict[str, Any], key: str, value: Any) -> None:
    *parents, last = key.split(".")
    node: Any = tables
    for part in parents:
        index = _index(node, part, key)
        node = node.setdefault(index, {}) if isinstance(node, dict) else node[index]
    node[_index(node, last, key)] = value


def _index(node: Any, part: str, key: str) -> str | int:
    if isinstance(node, dict):
        return part
    if not isinstance(node, list):
        raise InputError(f"Unknown setting '{key}': what stands before '{part}' is a single value.")
    if not (part.isdecimal() and int(part) < len(node)):
        raise InputError(f"In '{key}', '{part}' must be a position in a list, from 0 to {len(node) - 1}.")
    return int(part)
