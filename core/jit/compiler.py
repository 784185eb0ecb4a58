"""A kernel and all the routines that it calls are optimised and made machine code once, as one program.

Numba would do both for every function, and again in each caller above it. It would also leave each routine
callable from outside, and so unable to drop an unused argument or an error check that cannot fail.
"""

import contextlib
import functools
import gc
from collections.abc import Callable, Iterator
from typing import Any

from llvmlite.binding import Linkage, set_option
from numba import types
from numba.core import codegen, compiler, config, errors, registry
from numba.core.typing import templates
from numba.extending import lower_builtin


class _Library(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.codegen._data_layout


class _RoutineLibrary(_Library):
    """Holds a routine's LLVM code as it was written, for kernels to link."""

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        return self._final_module


class _KernelLibrary(_Library):
    def finalize(self) -> None:
        self._public = {each.name for each in self._final_module.functions if not each.is_declaration}
        super().finalize()  # links the routines, and optimises

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if not (function.is_declaration or function.name in self._public):
                function.linkage = Linkage.internal
        passes, builder = self.codegen._module_pass_manager()
        with _two_vectors_at_once():
            passes.run(self._final_module, builder)


@contextlib.contextmanager
def _two_vectors_at_once() -> Iterator[None]:
    """A loop over lanes is one long chain of steps. With two chains in flight, the tracker is 10% faster."""
    set_option("", "-force-vector-interleave=2")
    try:
        yield
    finally:
        set_option("", "-force-vector-interleave=0")  # LLVM's own choice, for other packages' code


@contextlib.contextmanager
def _rare_collections() -> Iterator[None]:
    """The compiler makes millions of lasting objects, which Python would search again and again."""
    usual = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


class KernelCompiler(compiler.Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _KernelLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        # A checked build assumes nothing, so that a test can compare the two.
        self.state.flags.noalias = not config.BOUNDSCHECK
        with _rare_collections():
            return super().compile_extra(function)


@functools.cache
def _compiled(function: Callable[..., Any], arguments: tuple[Any, ...], inline: bool) -> Any:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.error_model, flags.nrt, flags.forceinline = "numpy", False, inline
    typing, target = registry.cpu_target.typing_context, registry.cpu_target.target_context
    library = _RoutineLibrary(target.codegen(), function.__qualname__)
    return compiler.compile_extra(typing, target, function, arguments, None, flags, {}, library)


def register_routine(function: Callable[..., Any], inline: bool) -> None:
    """Let compiled code call `function`, which is compiled once for each set of argument types."""

    class Call(templates.AbstractTemplate):
        key = staticmethod(function)

        def generic(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            if keywords or len(arguments) != function.__code__.co_argcount:
                raise errors.TypingError(f"{function.__name__} needs all its arguments, by position")
            return _compiled(function, arguments, inline).signature

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        routine = _compiled(function, signature.args, inline)
        context.add_linking_libs([routine.library, *dict.fromkeys(routine.library._linking_libraries)])
        return context.call_internal(builder, routine.fndesc, signature, values)

    templates.infer_global(function, types.Function(Call))
