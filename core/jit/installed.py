"""Hashes of the installed code and data, by which stored results are known to be current."""

import functools
import hashlib
import importlib.util
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

# Parsing the sources would slow every start. A pattern that begins with plain text is found at once.
_IMPORT = re.compile(rb"y4s\.(?<=(?:from|port) y4s\.)(\w+)")


class _Sources(NamedTuple):
    digest: str
    imports: set[str]


def _folder_of(package: str) -> Path | None:
    spec = importlib.util.find_spec(package)
    return Path(spec.origin).parent if spec and spec.origin else None


def _place(part: str) -> Path | None:
    """A part is a folder, a module or a file directly below `y4s`, such as "gen" or "settings"."""
    top = _folder_of("y4s")
    assert top is not None
    present = (path for path in (top / f"{part}.py", top / part) if path.exists())
    return next(present, None) or _folder_of(f"y4s.{part}")  # an editable install may keep it elsewhere


def _counts(name: str) -> bool:
    """Python's and editors' leavings do not."""
    return not (name == "__pycache__" or name.startswith((".", "#")) or name.endswith("~"))


@functools.cache
def _files(part: str) -> dict[str, str]:
    """Each file's path by its name within the part."""
    if (place := _place(part)) is None:
        return {}
    found = {place.name: str(place)} if place.is_file() else {}
    for folder, below, names in os.walk(place, followlinks=True):
        below[:] = filter(_counts, below)
        paths = (f"{folder}{os.sep}{name}" for name in filter(_counts, names))
        found |= {path.removeprefix(str(place)).replace(os.sep, "/"): path for path in paths}
    return dict(sorted(found.items()))


def _contents(part: str, python: bool) -> Iterator[bytes]:
    for name, path in _files(part).items():
        if name.endswith(".py") == python:
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path for each file slows the start)
                yield name.encode() + b"\0" + file.read() + b"\0"


@functools.cache
def _sources(part: str) -> _Sources:
    text = b"".join(_contents(part, python=True))
    return _Sources(hashlib.sha256(text).hexdigest(), {name.decode() for name in _IMPORT.findall(text)})


@functools.cache
def data_hash(part: str) -> str:
    """Of all but the Python files of one part."""
    return hashlib.sha256(b"".join(_contents(part, python=False))).hexdigest()


def reached_from(parts: Iterable[str]) -> list[str]:
    """These parts, and all that they import, directly or not."""
    reached, waiting = set[str](), set(parts)
    while waiting:
        reached.add(part := waiting.pop())
        waiting |= _sources(part).imports - reached
    return sorted(reached)


def sources_hash(part: str) -> str:
    """Of all Python code that a kernel in this part can call."""
    return hashlib.sha256(
        "".join(_sources(name).digest for name in reached_from([part])).encode()
    ).hexdigest()


@functools.cache
def code_hash() -> str:
    """Of all code and data. It tells apart two installs with one version number."""
    here = [name.removesuffix(".py") for name in os.listdir(_folder_of("y4s")) if _counts(name)]  # noqa: PTH208
    digests = [_sources(part).digest + data_hash(part) for part in reached_from(here)]
    return hashlib.sha256("".join(digests).encode()).hexdigest()[:12]
