"""Errors and warnings that are addressed to the user."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A mistake in what the user gave us. The command line prints it and exits with status 2."""


class GenerationError(RuntimeError):
    """No event of a run could be generated. The command line prints it and exits with status 1."""


class Y4SWarning(UserWarning):
    """Something that the user should know about a run that goes on."""


@contextmanager
def blamed_on(label: object) -> Iterator[None]:
    """Put a file's or a sample's name before the message of an InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{label}: {error}") from None


def closest(name: str, known: Iterable[str]) -> str | None:
    """The known name that was probably meant, if any."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return by_lower_case[close[0]] if close else None


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or "" when no known name is close."""
    close = closest(name, known)
    return f" Did you mean '{close}'?" if close else ""
