"""Batches: records stored field by field, so that one instruction works on several of them.

`lane(batch, i)` is the i-th record, with attributes like any other. Each lane gets the very numbers that it
would get alone. The compiler vectorises a loop over `range(LANES)` that keeps to these rules:

- It is nested in no other `for` of its routine. All that it calls is inlined, as elementary.py is.
- It reads and writes no field under an `if`, `and` or `or`. It works on idle lanes too, and chooses between
  results: `a if chosen else b`. A rare and costly step has a loop of its own.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import lower_builtin, type_callable

from y4s.core.jit.prefetch import CACHE_LINE
from y4s.core.records import Record, Records, record_type

LANES = 64  # a few batches fit in the fastest cache


def batch_type(*fields: tuple[str, str]) -> np.dtype[Any]:
    """As `record_type`, but every field is one word of 8 bytes, a flag too."""
    assert all(np.dtype(kind).itemsize == 8 for _, kind in fields)
    return record_type(*((name, kind, (LANES,)) for name, kind in fields))


def new_batches(kind: np.dtype[Any], count: int = 1) -> Records:
    """Zeroed, and starting on a cache line."""
    memory = np.zeros(count * kind.itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(count, kind, memory, -memory.ctypes.data % CACHE_LINE)


class _Lane:
    def __init__(self, batch: Record, index: int) -> None:
        vars(self).update(_batch=batch, _index=index)

    def __getattr__(self, name: str) -> Any:
        return self._batch[name][self._index]

    def __setattr__(self, name: str, value: Any) -> None:
        self._batch[name][self._index] = value


def lane(batch: Record, index: int) -> Record:
    return _Lane(batch, index)


@type_callable(lane)
def _type_lane(_context: Any) -> Any:
    """In a kernel, a lane is a record whose fields lie a batch apart, starting `index` words in."""

    def typer(batch: Any, index: Any) -> Any:
        fields = [(name, {"type": f.type.dtype, "offset": f.offset}) for name, f in batch.fields.items()]
        return types.Record(fields, batch.size, True)

    return typer


@lower_builtin(lane, types.Record, types.Integer)
def _point_at_lane(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
    batch, index = arguments
    words = builder.bitcast(batch, context.get_value_type(types.float64).as_pointer())
    return builder.bitcast(builder.gep(words, [index], inbounds=True), batch.type)
