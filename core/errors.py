"""Errors and warnings that are addressed to the user."""

import difflib
import inspect
import json
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

_OPTIONS = {"columns": "column", "settings": "set", "free": "float"}  # those not named as their arguments
_in_command = False  # no context variable, which a pool's threads would not inherit


class InputError(ValueError):
    """A mistake in what the user gave us. The command line prints it and exits with status 2."""


class GenerationError(RuntimeError):
    """No event of a run could be generated. The command line prints it and exits with status 1."""


class Y4SWarning(UserWarning):
    """Something that the user should know about a run that goes on."""


def warn(notice: str) -> None:
    """A Y4SWarning at the user's own line, however deep in y4s it arose."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_back and frame.f_globals.get("__name__", "").startswith(("y4s.", "contextlib")):
        frame, level = frame.f_back, level + 1
    warnings.warn(notice, Y4SWarning, stacklevel=level)


@contextmanager
def blamed_on(label: object) -> Iterator[None]:
    """Put a file's or a sample's name before the message of an InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{label}: {error}") from None


@contextmanager
def command_line_advice() -> Iterator[None]:
    """Within it, `option` gives the spelling of the command line."""
    global _in_command
    before, _in_command = _in_command, True
    try:
        yield
    finally:
        _in_command = before


def option(name: str, value: Any = None, /, **entry: Any) -> str:
    """For a message: an argument of a public call, as the user would write it in a command or in Python.

    option("force", True)       --force          force=True
    option("window", (0, 70))   --window=0,70    window=(0, 70)
    option("columns", w="")     --column w=      columns={"w": ""}
    """
    if not _in_command:
        if entry:
            return f"{name}={{{', '.join(f'{_literal(k)}: {_literal(v)}' for k, v in entry.items())}}}"
        return f"{name}={'' if value is None else _literal(value)}"
    flag = "--" + _OPTIONS.get(name, name).replace("_", "-")
    if entry:
        return " ".join(f"{flag} {key}={_word(each)}" for key, each in entry.items())
    if value is None or value is True:
        return flag
    return f"{flag}{'=' if isinstance(value, tuple) else ' '}{_word(value)}"


def _literal(value: Any) -> str:
    if isinstance(value, tuple | list):
        items = ", ".join(map(_literal, value))
        return f"({items})" if isinstance(value, tuple) else f"[{items}]"
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    return f"{value:g}" if isinstance(value, float) else str(value)


def _word(value: Any) -> str:
    if isinstance(value, tuple | list):
        return ",".join(map(_word, value))
    return value if isinstance(value, str) else _literal(value).lower()


def closest(name: str, known: Iterable[str]) -> str | None:
    """The known name that was probably meant, if any."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return by_lower_case[close[0]] if close else None


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or "" when no known name is close."""
    close = closest(name, known)
    return f" Did you mean '{close}'?" if close else ""
