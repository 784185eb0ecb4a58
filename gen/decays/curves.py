"""One-dimensional distributions, tabulated when a decay table is compiled and drawn from in the kernel.

A curve is three rows: nodes, the density at them (linear in between), and its integral, which ends at 1.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from y4s.core.jit import inlined, routine
from y4s.core.random import uniform
from y4s.core.records import Floats, Record, Records
from y4s.gen.decays.layout import GUIDES, MODEL_TYPES, NODES

X, DENSITY, INTEGRAL = range(3)


def make_curve(nodes: Floats, density: Floats) -> Floats:
    density = density if density.any() else np.ones(NODES)  # a channel that is closed here, and never drawn
    integral = np.concatenate([[0.0], np.cumsum(0.5 * (density[1:] + density[:-1]) * np.diff(nodes))])
    return np.array([nodes, density / integral[-1], integral / integral[-1]])


def alias_table(fractions: list[float]) -> tuple[list[float], list[int]]:
    """Walker's tables, with which one random number picks an outcome: place i stays with probability
    keep[i], and else gives other[i].
    """
    scale = len(fractions) / sum(fractions)
    keep, other = [fraction * scale for fraction in fractions], list(range(len(fractions)))
    small = [i for i, share in enumerate(keep) if share < 1]
    large = [i for i, share in enumerate(keep) if share >= 1]
    while small and large:
        i = small.pop()
        other[i] = large[-1]
        keep[large[-1]] -= 1 - keep[i]
        if keep[large[-1]] < 1:
            small.append(large.pop())
    return keep, other


class Store:
    """Collects the rows of `ModelTables` that follow the `earlier` ones. Equal entries are kept once."""

    def __init__(self, earlier: Mapping[str, Records]) -> None:
        self._earlier = earlier
        self.known: dict[object, tuple[int, int]] = {}  # a model's inputs → its first curve and row
        self._contents = {name: bytearray() for name in MODEL_TYPES}
        self._places: dict[tuple[str, bytes], int] = {}

    def extend(self, table: str, rows: Any) -> int:
        """The index of the first; the others follow it."""
        records = np.zeros(len(rows), MODEL_TYPES[table])  # zeroed, since the padding is part of the key
        records[:] = rows
        if (key := (table, records.tobytes())) not in self._places:
            self._places[key] = len(self._earlier[table]) + len(self._contents[table]) // records.itemsize
            self._contents[table] += key[1]
        return self._places[key]

    def add(self, table: str, *rows: Any) -> int:
        return self.extend(table, list(rows))

    def curve(self, index: int) -> Floats:
        curves = self._earlier["curves"]
        if index >= len(curves):
            curves, index = self.arrays()["curves"], index - len(curves)
        return curves["nodes"][index].T.copy()

    def add_curves(self, *curves: Floats) -> int:
        guides = (c[INTEGRAL, :-1].searchsorted(np.arange(GUIDES) / GUIDES, "right") - 1 for c in curves)
        return self.add("curves", *zip(guides, map(np.transpose, curves), strict=True))

    def arrays(self) -> dict[str, Records]:
        return {name: np.frombuffer(content, MODEL_TYPES[name]) for name, content in self._contents.items()}


@inlined
def _slope(nodes: Floats, i: int) -> float:
    return (nodes[i + 1, DENSITY] - nodes[i, DENSITY]) / (nodes[i + 1, X] - nodes[i, X])


@routine
def share_below(curve: Record, x: float) -> float:
    nodes = curve.nodes
    if x <= nodes[0, X]:
        return 0.0
    if x >= nodes[NODES - 1, X]:
        return 1.0
    i, step = 0, NODES // 2
    while step > 0:
        i += step * (nodes[i + step, X] <= x)
        step //= 2
    past = x - nodes[i, X]
    return nodes[i, INTEGRAL] + past * (nodes[i, DENSITY] + 0.5 * _slope(nodes, i) * past)


@routine
def draw(rng: Record, curve: Record, share: float) -> float:
    """A value from the lowest `share` of a curve."""
    nodes, target = curve.nodes, uniform(rng) * share
    i = int(np.int64(curve.guide[min(int(target * GUIDES), GUIDES - 1)]))
    while i < NODES - 2 and nodes[i + 1, INTEGRAL] <= target:
        i += 1
    area, low = target - nodes[i, INTEGRAL], nodes[i, DENSITY]
    root = math.sqrt(abs(low * low + 2.0 * _slope(nodes, i) * area))
    return nodes[i, X] + 2.0 * area / (low + root + 1e-300)


@routine
def draw_cosine(rng: Record, constant: float, linear: float, quadratic: float) -> float:
    """From a parabola on (−1, 1). The loop ends on NaN too; a counted one would be vectorised, and slow."""
    largest, cosine = constant + abs(linear) + max(quadratic, 0.0), 2.0 * uniform(rng) - 1.0
    while uniform(rng) * largest > constant + cosine * (linear + cosine * quadratic):
        cosine = 2.0 * uniform(rng) - 1.0
    return cosine
