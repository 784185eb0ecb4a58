"""Calibrations that are made on first use, from fixed seeds, and kept beside the compiled code."""

import contextlib
import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from y4s.core.jit.cache import cache_folder, in_turn, say_once
from y4s.core.jit.installed import code_hash
from y4s.core.jit.sealed import read_sealed, write_sealed
from y4s.gen.table_cache import data_library_versions
from y4s.progress import task

_IN_MEMORY: dict[str, bytes] = {}  # for a process that has nowhere to write


def calibrated(
    what: str, terms: Mapping[str, Any], make: Callable[[], dict[str, Any]], quick: bool = False
) -> dict[str, Any]:
    """What `make` gives, as JSON returns it. It must depend on `terms` and the installed y4s alone.

    Of processes that start together, one makes it and the others wait. A `quick` one is not announced.
    """

    def made() -> bytes:
        if not quick:
            say_once(f"Calibrating {what}. Later runs reuse the result.")
        with task("Calibrating"):
            return json.dumps(make()).encode()

    depends_on = json.dumps([what, terms, code_hash(), data_library_versions()], sort_keys=True)
    key = hashlib.sha256(depends_on.encode()).hexdigest()[:20]
    if key not in _IN_MEMORY:
        folder = cache_folder("core")
        _IN_MEMORY[key] = _kept(folder / f"calibration-{key}", made) if folder else made()
    return json.loads(_IN_MEMORY[key])


def _kept(path: Path, make: Callable[[], bytes]) -> bytes:
    if content := read_sealed(path):
        return content
    with in_turn(path.with_suffix(".lock")):
        if not (content := read_sealed(path)):
            content = make()
            with contextlib.suppress(OSError):  # a full cache only costs the next run this work
                write_sealed(path, content)
    return content
