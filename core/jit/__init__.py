"""How the project compiles: `kernel` for a loop over a chunk, `routine` for what it calls.

Both run without Numba's runtime. Compiled code therefore counts no references, and cannot allocate or return
arrays: Python hands in every output and scratch array. An array that a kernel writes to must not overlap
another of its arguments; the compiler relies on that.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from y4s.core.jit.cache import can_be_written, enable_cache, say_once
from y4s.core.jit.compiler import KernelCompiler, register_routine

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile an entry point for Python to call. It is cached on disk and releases the GIL."""
    if numba.config.DISABLE_JIT:
        # As when compiled, random streams wrap around and idle lanes hold NaN without a warning.
        return np.errstate(all="ignore")(function)
    dispatcher = numba.njit(
        function,
        pipeline_class=KernelCompiler,
        error_model="numpy",
        _nrt=False,
        nogil=True,
        no_cfunc_wrapper=True,
    )
    # Other packages' Numba extensions are of no use here. Loading them is slow, and unsafe on two threads.
    dispatcher._compilation_chain_init_hook = lambda: None
    enable_cache(dispatcher)
    return cast(Function, dispatcher)


def routine(function: Function) -> Function:
    """Let kernels call a function, with every argument by position. For Python, it stays plain Python."""
    register_routine(function, inline=False)
    return function


def inlined(function: Function) -> Function:
    """A `routine` that is copied into its callers: for hot code that LLVM would otherwise call."""
    register_routine(function, inline=True)
    return function


def pasted(function: Function) -> Function:
    """A function whose text is put into its callers, and which may therefore return a view of an array."""
    return cast(Function, numba.njit(function, inline="always"))


class _CompileNotice(event.Listener):
    """Says once why nothing seems to happen."""

    def on_start(self, compilation: Any) -> None:
        package, *inside = compilation.data["dispatcher"].py_func.__module__.split(".")
        if package != "y4s" or inside[-1] == "callbacks":  # a user's function is compiled in every run
            return
        if can_be_written(inside[0]):
            say_once("Compiling for this machine. Later runs reuse the result.")
        else:
            say_once("Compiling, as every run will until Y4S_CACHE names a folder that can be written.")

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
