"""Compiled tables on disk, so that a second run of a decay file reads no particle data and parses nothing."""

import contextlib
import hashlib
import importlib.metadata
import io
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from y4s.core.jit.cache import cache_folder, in_turn
from y4s.core.jit.installed import data_hash
from y4s.core.jit.sealed import read_sealed, write_sealed

Arrays: TypeAlias = dict[str, NDArray[Any]]
KEPT_FILES = 200  # a scan of S makes one a point; the oldest go


def as_text(**values: Any) -> NDArray[np.uint8]:
    """JSON, as an array that can be stored with the tables."""
    return np.frombuffer(json.dumps(values).encode(), np.uint8)


def data_library_versions() -> list[str]:
    """Of the libraries that give the particles and the master table."""
    return [importlib.metadata.version(library) for library in ("particle", "decaylanguage")]


def _digest(inputs: object) -> str:
    """The cache folder's name stands for our code; this stands for everything else."""
    digest = hashlib.sha256(repr((inputs, data_hash("gen"))).encode())
    digest.update("".join(data_library_versions()).encode())
    return digest.hexdigest()[:32]


def _save(arrays: Arrays, path: Path) -> None:
    np.savez(content := io.BytesIO(), allow_pickle=False, **arrays)
    write_sealed(path, content.getvalue())
    for old in sorted(path.parent.glob("tables-*.npz"), key=os.path.getmtime)[:-KEPT_FILES]:
        old.unlink()
        old.with_suffix(".lock").unlink(missing_ok=True)


def _load(path: Path) -> Arrays | None:
    if (content := read_sealed(path)) is None:
        return None
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        return dict(archive)


def stored(inputs: object, build: Callable[[], Arrays]) -> Arrays:
    """What `build` returns, which must depend on `inputs` alone."""
    folder = cache_folder("gen")
    if folder is None:
        return build()
    path = folder / f"tables-{_digest(inputs)}.npz"
    if (arrays := _load(path)) is not None:
        return arrays
    with in_turn(path.with_suffix(".lock")):
        if (arrays := _load(path)) is None:
            arrays = build()
            with contextlib.suppress(OSError):  # a full disk only costs the next run some time
                _save(arrays, path)
    return arrays
