"""Users' functions, compiled apart from the kernels, which call them by address and so stay in the cache."""

import ctypes
import functools
import inspect
import types as python_types
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.errors import NumbaError
from numba.extending import intrinsic, overload
from numpy.typing import NDArray

from y4s.core.records import Floats

RAISED = -1  # in place of a count of values
_REALS, _COMPLEX = types.CPointer(types.float64), types.CPointer(types.complex128)
_SIGNATURE = types.int64(_REALS, types.int64, _REALS, types.int64, _COMPLEX, types.int64)
_PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p, ctypes.c_int64] * 3)


class CompileError(Exception):
    """Holds the compiler's own account."""


def call(address: int, vectors: Floats, arguments: Floats, values: NDArray[np.complex128]) -> int:
    """Call a compiled function with rows of four numbers, and its arguments. All arrays are contiguous.

    Returns how many values it gave, or RAISED. `values` takes as many as it has room for.
    """
    arrays = vectors, arguments, values
    return int(_PROTOTYPE(int(address))(*(part for a in arrays for part in (a.ctypes.data, len(a)))))


@intrinsic
def _call_address(_: Any, address: Any, vectors: Any, arguments: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, inputs: Any) -> Any:
        passed = []
        for kind, value in zip(signature.args[1:], inputs[1:], strict=True):
            array = context.make_array(kind)(context, builder, value)
            passed += [array.data, builder.extract_value(array.shape, 0)]
        prototype = ir.FunctionType(ir.IntType(64), [each.type for each in passed])
        return builder.call(builder.inttoptr(inputs[0], prototype.as_pointer()), passed)

    return types.int64(address, vectors, arguments, values), generate


@overload(call, jit_options={"_nrt": False})
def _compiled_call(address, vectors, arguments, values):  # type: ignore[no-untyped-def]
    return lambda address, vectors, arguments, values: _call_address(address, vectors, arguments, values)


def _store(result: Any, values: Any, at: int) -> int:
    """Write a number, or all those in arrays, lists and tuples, from place `at` on. Returns their end."""
    raise NotImplementedError


@overload(_store)
def _compiled_store(result, values, at):  # type: ignore[no-untyped-def]
    def number(result, values, at):  # type: ignore[no-untyped-def]
        if at < len(values):
            values[at] = result
        return at + 1

    def several(result, values, at):  # type: ignore[no-untyped-def]
        for part in result:
            at = _store(part, values, at)
        return at

    if isinstance(result, types.Number | types.Boolean):
        return number
    if isinstance(result, types.Array | types.List | types.UniTuple):
        return several
    if isinstance(result, types.BaseTuple):  # of mixed types, such as (1.0, 2j)
        return lambda result, values, at: _store(result[1:], values, _store(result[0], values, at))
    return None


def unwrapped(helper: Any) -> Any:
    """The Python function behind a decorator's object, such as those of numba.njit and numba.vectorize."""
    return helper if inspect.isfunction(helper) else getattr(helper, "__wrapped__", helper)


def _with_helpers(given: Any, done: dict[Any, Any]) -> Any:
    """A compiled copy, in whose scope the functions that it names are compiled too.

    So are those that the user has compiled, since their machine code holds the globals of that time.
    """
    function = unwrapped(given)
    if not inspect.isfunction(function) or function.__module__.partition(".")[0] in ("numpy", "numba", "y4s"):
        return given
    if function not in done:
        scope = dict(function.__globals__)
        cells = tuple(python_types.CellType(cell.cell_contents) for cell in function.__closure__ or ())
        copy = python_types.FunctionType(function.__code__, scope, None, function.__defaults__, cells)
        as_scalar = functools.partial(numba.njit, error_model="numpy", boundscheck=True)
        done[function] = (numba.vectorize if hasattr(given, "ufunc") else as_scalar)(copy)
        for name in scope.keys() & names_in(function.__code__):
            scope[name] = _with_helpers(scope[name], done)
        for cell in cells:
            cell.cell_contents = _with_helpers(cell.cell_contents, done)
    return done[function]


def names_in(code: python_types.CodeType) -> set[str]:
    """The global names and attributes that some code uses, inner functions included."""
    return set(code.co_names).union(*map(names_in, filter(inspect.iscode, code.co_consts)))


@functools.cache  # which also keeps the machine code alive
def compiled(function: Callable[[Floats, Floats], Any]) -> Any:
    """Its `address` is for `call`. Indices are checked, and the function may allocate arrays."""
    inner = _with_helpers(function, {})

    def entry(vectors: Any, n: int, arguments: Any, n_arguments: int, values: Any, room: int) -> int:
        try:
            result = inner(numba.carray(vectors, (n, 4)), numba.carray(arguments, n_arguments))
        except Exception:
            return RAISED
        return _store(result, numba.carray(values, room), 0)

    try:
        inner.compile((types.float64[:, ::1], types.float64[::1]))
        if isinstance(inner.nopython_signatures[0].return_type, types.Optional | types.NoneType):
            raise CompileError("It can reach its end, or a bare `return`, without returning a number.")
        return numba.cfunc(_SIGNATURE)(entry)
    except (NumbaError, numba.core.errors.UnsupportedBytecodeError) as error:
        raise CompileError(str(error)) from None
