"""Where compiled kernels and tables are kept between runs.

Numba's own cache looks only at the file that defines a kernel, so it serves stale code after a callee
changes. Ours is named by a hash of every source that the kernel can reach, and of the compiler's flags.
"""

import contextlib
import functools
import hashlib
import importlib.util
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import numpy as np
import platformdirs
from numba.core import caching
from numba.core.runtime import rtsys

# The folders, besides its own and core, whose routines a folder's kernels may call.
_ALSO_CALLS = {"tagging": ("vertexing", "fitting"), "validation": ("fitting", "tagging")}


@functools.cache
def _source_hash(folder: str) -> str:
    spec = importlib.util.find_spec(f"y4s.{folder}")
    assert spec is not None and spec.origin is not None
    digest = hashlib.sha256()
    for source in sorted(Path(spec.origin).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()


@functools.cache
def cache_folder(folder: str) -> Path | None:
    """The cache for this version of one folder's code, such as "gen"; None if it cannot be written."""
    sources = [_source_hash(name) for name in ("core", folder, *_ALSO_CALLS.get(folder, ()))]
    flags = [numba.__version__, np.__version__, numba.config.BOUNDSCHECK, int(numba.config.OPT)]
    # Numba tells processors apart too, but two kinds that fill one folder at once can mix up their files.
    processor = llvmlite.binding.get_host_cpu_name(), llvmlite.binding.get_host_cpu_features().flatten()
    digest = hashlib.sha256(repr((sources, flags, processor)).encode()).hexdigest()[:16]
    root = Path(os.environ.get("Y4S_CACHE") or platformdirs.user_cache_dir("y4s"))
    path = root / f"{folder}-{digest}"
    try:
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError:
        return None
    return path


def _folder_of(function: Callable[..., Any]) -> Path | None:
    package, _, rest = function.__module__.partition(".")
    return cache_folder(rest.partition(".")[0]) if package == "y4s" else None


class _Locator(caching._CacheLocator):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @classmethod
    def from_function(cls, function: Callable[..., Any], _source: str) -> "_Locator":
        return cls(function)

    def get_cache_path(self) -> str:
        return str(_folder_of(self._function))

    def get_source_stamp(self) -> int:
        return 0  # the folder's name already says which sources these are

    def get_disambiguator(self) -> str:
        return self._function.__module__


class _Implementation(caching.CompileResultCacheImpl):
    _locator_classes = (_Locator,)


class _KernelCache(caching.FunctionCache):
    _impl_class = _Implementation

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all that its compiler knows, SciPy included: a third of a short run.
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full quota costs the next run a compilation, not this run
            super().save_overload(signature, compiled)


def enable_cache(dispatcher: Any) -> None:
    """Keep a kernel's machine code between runs, if there is somewhere to keep it."""
    if _folder_of(dispatcher.py_func) is not None:
        dispatcher._cache = _KernelCache(dispatcher.py_func)
