"""Errors name options as the command line spells them. A caller in Python gets them as arguments."""

import functools
import re
from collections.abc import Callable
from typing import Any

from y4s.core.errors import InputError

_FLAGS = {"force", "chain", "allow_mismatch", "without_vertex", "all_candidates", "systematics", "daughters"}
_RENAMED = {"column": "columns", "set": "settings", "float": "free"}
_WORDS = "none|auto|sideband|sweights|reduced|paper|default|gen|full|b0|bplus"
_OPTION = re.compile(
    r"(?P<command>`[^`]*`|(?<!\S)'[^']*'|pip install .*|y4s \w+ --\S+)"
    r"|(?<![^\s(])--(?P<name>[a-z][a-z-]*)"
    rf"(?:[ =](?P<value>[\w.]+=[^\s)]*?|[A-Z]{{2,}}|[-+]?\d[-\d.,]*?|{_WORDS}|(?<=keep )[a-z,]+?"
    r"|(?<=float )\w+)"
    r"(?=[.,;:]?(?:\s|\)|$)))?"
    r"(?: \((?P<python>\w+=\w+|[^()]* in Python)\))?"
)


def _literal(text: str) -> str:
    if re.fullmatch(r"[-+]?\d[-\d.,e+]*", text):
        return f"({text.replace(',', ', ')})" if "," in text else text
    return text.title() if text in ("true", "false") else f'"{text}"'


def _as_argument(found: re.Match[str]) -> str:
    if found["command"]:
        return found[0]
    name, value = found["name"].replace("-", "_"), found["value"]
    name = _RENAMED.get(name, name)
    if not value:
        return f"{name}={'True' * (name in _FLAGS)}"
    key, equals, entry = value.partition("=")
    if equals:
        return f'{name}={{"{key}": {_literal(entry)}}}'
    return f"{name}={value.split(',') if name == 'keep' else _literal(value)}"


def for_python(message: str) -> str:
    """Whole commands stay as they are."""
    return _OPTION.sub(_as_argument, message)


def with_python_advice(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def public(*arguments: Any, **options: Any) -> Any:
        try:
            return function(*arguments, **options)
        except InputError as error:
            error.args = (for_python(str(error)),)
            raise

    public.__module__ = "y4s"  # where pickle finds it
    return public
