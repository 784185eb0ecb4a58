"""A block's records outgrow the processor's nearer caches, and a kernel that skips about in them waits."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable
from numpy.typing import NDArray

CACHE_LINE = 64  # bytes
_AHEAD = 6144  # bytes: an event or two


def prefetch_after(rows: NDArray[Any]) -> None:
    """Given the rows in hand, start to fetch as many from a little further on. Safe anywhere."""


@type_callable(prefetch_after)
def _type_prefetch(_context: Any) -> Any:
    return lambda rows: types.none


@lower_builtin(prefetch_after, types.Array)
def _prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    rows = context.make_array(signature.args[0])(context, builder, arguments[0])
    word, size = cgutils.int32_t, cgutils.intp_t
    hint_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
    hint = cgutils.get_or_insert_function(builder.module, hint_type, "llvm.prefetch.p0")
    start = builder.gep(builder.bitcast(rows.data, cgutils.voidptr_t), [size(_AHEAD)])
    n_bytes = builder.mul(rows.nitems, rows.itemsize)
    with cgutils.for_range_slice(builder, size(0), n_bytes, size(CACHE_LINE)) as (offset, _):
        builder.call(hint, [builder.gep(start, [offset]), word(0), word(3), word(1)])  # read, keep, data
    return context.get_dummy_value()
