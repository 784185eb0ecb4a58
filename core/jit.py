"""The project's two ways to compile: `kernel` for a loop over a chunk, `routine` for what it calls.

Both run without Numba's runtime (`_nrt=False`). Compiled code therefore counts no references, and cannot
allocate or return arrays: Python hands in every output and scratch array.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from y4s.core.cache import enable_cache

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "_nrt": False, "nogil": True, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile an entry point for Python to call. It is cached on disk and releases the GIL."""
    if numba.config.DISABLE_JIT:
        return function
    dispatcher = numba.njit(**_OPTIONS)(function)
    enable_cache(dispatcher)
    return cast(Function, dispatcher)


def routine(function: Function) -> Function:
    """Let kernels call a function. Called from Python, it stays plain Python."""
    return cast(Function, register_jitable(**_OPTIONS)(function))
