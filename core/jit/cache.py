"""Where compiled kernels and tables are kept between runs.

Numba's own cache looks only at the file that defines a kernel, so it serves stale code after a callee
changes. Ours is named by a hash of every source that the kernel can reach, and of the compiler's flags.
It would also run damaged machine code, so our files carry a checksum.
"""

import contextlib
import functools
import hashlib
import io
import logging
import os
import pickle
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import llvmlite.binding
import locket
import numba
import numpy as np
import platformdirs
from numba.core import caching
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys

from y4s.core.jit.installed import sources_hash
from y4s.core.jit.sealed import read_sealed, write_sealed

# Far longer than a kernel takes to compile: a dead process loses its lock, but a suspended one keeps it.
PATIENCE_SECONDS = 180


@functools.cache
def cache_folder(folder: str) -> Path | None:
    """The cache for this version of one folder's code, such as "gen"; None if there can be none.

    It may be read-only, as when it was filled while a container image was built.
    """
    flags = [numba.__version__, np.__version__, numba.config.BOUNDSCHECK, int(numba.config.OPT)]
    # Numba tells processors apart too, but two kinds that fill one folder at once can mix up their files.
    processor = llvmlite.binding.get_host_cpu_name(), llvmlite.binding.get_host_cpu_features().flatten()
    digest = hashlib.sha256(repr((sources_hash(folder), flags, processor)).encode()).hexdigest()[:16]
    try:
        path = Path(os.environ.get("Y4S_CACHE") or platformdirs.user_cache_dir("y4s"), f"{folder}-{digest}")
        path.mkdir(parents=True, exist_ok=True)
    except (OSError, RuntimeError):  # the second: a batch job's user may have no home at all
        return None
    return path.absolute()


def can_be_written(folder: str) -> bool:
    path = cache_folder(folder)
    return path is not None and os.access(path, os.W_OK)


@functools.cache
def say_once(notice: str) -> None:
    logging.getLogger("y4s").warning(notice)


@contextlib.contextmanager
def in_turn(lock: Path) -> Iterator[None]:
    """Let one process make a cache entry while the others wait for it. Where locks fail, each makes it."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError, locket.LockError):
            try:
                held.enter_context(locket.lock_file(lock, timeout=1))
            except locket.LockError:
                say_once("Waiting for another process that is compiling into the same cache.")
                held.enter_context(locket.lock_file(lock, timeout=PATIENCE_SECONDS))
        yield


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


class _SealedFiles(caching.IndexDataCacheFile):
    """A kernel's index of signatures, and its machine code for each."""

    def save(self, key: Any, code: Any) -> None:
        super().save(key, (key, code))

    def load(self, key: Any) -> Any:
        """An index that was made anew may name a file that still holds the code of another signature."""
        stored_key, code = super().load(key) or (None, None)
        return code if stored_key == key else None

    def _load_index(self) -> Any:
        return super()._load_index() if read_sealed(Path(self._index_path)) else {}

    def _load_data(self, name: str) -> Any:
        content = read_sealed(Path(self._data_path(name)))
        return content and pickle.loads(content)

    @contextlib.contextmanager
    def _open_for_write(self, path: str) -> Iterator[io.BytesIO]:
        yield (content := io.BytesIO())
        write_sealed(Path(path), content.getvalue())


class _KernelCache(caching.FunctionCache):
    _impl_class = _Implementation

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _SealedFiles(self.cache_path, self._impl.filename_base, 0)
        self.turn = contextlib.ExitStack()  # holds the kernel's lock, from a miss until it is compiled

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all that its compiler knows, SciPy included: a third of a short run.
        rtsys.initialize(context)
        if (compiled := self._stored(signature, context)) is not None:
            return compiled
        self.turn.enter_context(in_turn(Path(self.cache_path, f"{self._impl.filename_base}.lock")))
        return self._stored(signature, context)

    def _stored(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(OSError):
            return self._load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full quota costs the next run a compilation, not this run
            super().save_overload(signature, compiled)


def enable_cache(dispatcher: Any) -> None:
    """Keep a kernel's machine code between runs, if there is somewhere to keep it."""
    if _folder_of(dispatcher.py_func) is None:
        return
    cache = dispatcher._cache = _KernelCache(dispatcher.py_func)
    load_or_compile = dispatcher.compile

    def compile_in_turn(signature: Any) -> Any:
        with global_compiler_lock, cache.turn:
            return load_or_compile(signature)

    dispatcher.compile = compile_in_turn
