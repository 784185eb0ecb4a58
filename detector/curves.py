"""Functions of momentum given as tables: row 0 holds the momenta, each other row one function."""

from y4s.core.jit import inlined
from y4s.core.records import Floats


@inlined
def locate(table: Floats, momentum: float) -> tuple[int, float]:
    """The interval that holds this momentum, and how far along it. Beyond its ends a table is flat."""
    left = 0
    for node in range(1, table.shape[1] - 1):
        left += int(momentum > table[0, node])
    fraction = (momentum - table[0, left]) / (table[0, left + 1] - table[0, left])
    return left, min(max(fraction, 0.0), 1.0)


@inlined
def value_at(table: Floats, row: int, place: tuple[int, float]) -> float:
    left, fraction = place
    return table[row, left] + fraction * (table[row, left + 1] - table[row, left])
