"""Compiled tables on disk, so that a second run of a decay file reads no particle data and parses nothing."""

import contextlib
import functools
import hashlib
import importlib.metadata
import json
import os
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from y4s.core.jit.cache import cache_folder, in_turn
from y4s.core.jit.installed import data_hash
from y4s.core.jit.sealed import read_sealed, write_sealed

Arrays: TypeAlias = dict[str, NDArray[Any]]
Result = TypeVar("Result")
KEPT_FILES = 200  # a scan of S makes one a point; those that were not used for longest go
KEPT_IN_MEMORY = 12
_shared: dict[str, Any] = {}


def as_text(**values: Any) -> NDArray[np.uint8]:
    """JSON, as an array that can be stored with the tables."""
    return np.frombuffer(json.dumps(values).encode(), np.uint8)


@functools.cache
def data_library_versions() -> list[str]:
    """Of the libraries that give the particles and the master table."""
    return [importlib.metadata.version(library) for library in ("particle", "decaylanguage")]


def _digest(inputs: object) -> str:
    """The cache folder's name stands for our code; this stands for everything else."""
    digest = hashlib.sha256(repr((inputs, data_hash("gen"))).encode())
    digest.update("".join(data_library_versions()).encode())
    return digest.hexdigest()[:32]


def _save(result: object, path: Path) -> None:
    write_sealed(path, pickle.dumps(result, pickle.HIGHEST_PROTOCOL))
    for old in sorted(path.parent.glob("tables-*.pickle"), key=os.path.getmtime)[:-KEPT_FILES]:
        old.unlink()
        old.with_suffix(".lock").unlink(missing_ok=True)


def _load(path: Path) -> Any:
    if (content := read_sealed(path)) is None:
        return None
    with contextlib.suppress(OSError):  # the cache may be read-only
        os.utime(path)
    return pickle.loads(content)


def stored(inputs: object, build: Callable[[], Result]) -> Result:
    """What `build` returns, which must depend on `inputs` alone."""
    folder = cache_folder("gen")
    if folder is None:
        return build()
    path = folder / f"tables-{_digest(inputs)}.pickle"
    if (result := _load(path)) is not None:
        return result
    with in_turn(path.with_suffix(".lock")):
        if (result := _load(path)) is None:
            result = build()
            with contextlib.suppress(OSError):  # a full disk only costs the next run some time
                _save(result, path)
    return result


def shared(inputs: object, build: Callable[[], Result]) -> Result:
    """As `stored`, for what many decay files use. It stays in memory, so leave it unchanged."""
    key = _digest(inputs)
    if (result := _shared.pop(key, None)) is None:
        result = stored(inputs, build)
    _shared[key] = result
    for old in list(_shared)[:-KEPT_IN_MEMORY]:
        _shared.pop(old, None)
    return result
