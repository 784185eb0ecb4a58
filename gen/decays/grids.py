"""Distributions in up to three variables, tabulated when a decay table is compiled.

The density is linear in each variable between the nodes. That is a sum of tents, one on each node, so a
draw picks a node and then a point under its tent. Two equal nodes in a row make a step.
"""

import math

import numpy as np

from y4s.core.jit import routine
from y4s.core.random import uniform
from y4s.core.records import Floats, Record
from y4s.gen.decays.curves import Store
from y4s.gen.decays.layout import ModelTables

_FULL = 2.0**32 - 1  # the last running sum of a grid's weights


def tent_areas(nodes: Floats) -> Floats:
    """The weights of the trapezoidal rule; 1 for a lone node."""
    padded = np.pad(nodes, 1, "edge")
    return (padded[2:] - padded[:-2]) / 2 if len(nodes) > 1 else np.ones(1)


def crowded(count: int) -> Floats:
    """Nodes from 0 to 1 that crowd at both ends, where a rate goes as a square root."""
    u = np.linspace(0.0, 1.0, count)
    return u * u * (3 - 2 * u)


def add_grid(store: Store, density: Floats, *axes: Floats) -> int:
    """Its row of `grids`. A negative density counts as zero."""
    axes += (np.zeros(1),) * (3 - len(axes))
    volumes = np.einsum("i,j,k", *map(tent_areas, axes))
    sums = np.cumsum(np.maximum(density, 0.0).reshape(volumes.shape) * volumes)
    first = store.extend("grid_sums", np.rint(sums / sums[-1] * _FULL))
    starts = [store.extend("numbers", np.pad(axis, 1, "edge")) for axis in axes]
    return store.add("grids", (first, volumes.shape, starts))


@routine
def _under_tent(rng: Record, numbers: Floats, before: int) -> float:
    low, peak, high = numbers[before], numbers[before + 1], numbers[before + 2]
    foot = low if uniform(rng) * (high - low) < peak - low else high
    return foot + (peak - foot) * math.sqrt(uniform(rng))


@routine
def draw_point(rng: Record, models: ModelTables, index: int) -> tuple[float, float, float, int]:
    """The three variables, and the number of the node that was picked."""
    grid, target = models.grids[index], uniform(rng) * _FULL
    node, end = 0, grid.sizes[0] * grid.sizes[1] * grid.sizes[2] - 1
    while node < end:
        middle = (node + end) // 2
        node, end = (node, middle) if models.grid_sums[grid.first + middle] > target else (middle + 1, end)
    row = node // grid.sizes[2]
    x = _under_tent(rng, models.numbers, grid.axes[0] + row // grid.sizes[1])
    y = _under_tent(rng, models.numbers, grid.axes[1] + row % grid.sizes[1])
    return x, y, _under_tent(rng, models.numbers, grid.axes[2] + node % grid.sizes[2]), node
