"""From a resolved decay table to the plain arrays that the cascade reads."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from y4s.core.records import Floats, Record
from y4s.gen.decays import layout, lineshape
from y4s.gen.decays.curves import INTEGRAL, NODES, Store, X
from y4s.gen.table import Channel, DecayTable, Species

_SHORTEST_FLIGHT = 1e-6  # ps
_QUANTILES = (np.arange(24) + 0.5) / 24  # of a broad daughter's mass


def is_parton(species: Species) -> bool:
    """A quark, gluon, diquark or Pythia's placeholder for a random flavour."""
    code = abs(species.pdg)
    return code <= 8 or code in (21, 81, 82) or (1000 < code < 10000 and code // 10 % 10 == 0)


def _alias_table(fractions: list[float]) -> tuple[list[float], list[int]]:
    """Walker's tables, with which one random number picks a channel."""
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


class _Compiler:
    def __init__(self, table: DecayTable) -> None:
        self.table = table
        self.index = {name: i for i, name in enumerate(table)}
        self.species = np.zeros(len(table), layout.SPECIES)
        self.channels = np.zeros(sum(len(s.channels) for s in table.values()), layout.CHANNEL)
        self.store = Store()
        self.quark_lines: list[tuple[Species, Channel]] = []
        self._floors: dict[str, float] = {}
        self._main_shapes: dict[str, Floats] = {}
        self._filled = 0

    def add(self, name: str) -> float:
        """Compile a species after its descendants, and return its least mass."""
        if name in self._floors:
            return self._floors[name]
        species, row = self.table[name], self.species[self.index[name]]
        is_broad = species.width >= lineshape.NARROW and species.mass_max > species.mass_min
        self._floors[name] = floor = species.mass_min if is_broad else species.mass
        row.mass, row.width = species.mass, species.width * is_broad
        row.mass_max = species.mass_max if is_broad else species.mass
        row.pdg, row.charge, row.two_spin = species.pdg, int(species.three_charge / 3), species.two_spin
        if math.isfinite(species.lifetime) and any(line.fraction > 0 for line in species.channels):
            row.lifetime = species.lifetime if species.lifetime > _SHORTEST_FLIGHT else 0.0
            row.first_channel, row.n_channels = self._filled, len(species.channels)
            self._filled += len(species.channels)
            rows = self.channels[row.first_channel : row.first_channel + row.n_channels]
            rows["keep"], other = _alias_table([line.fraction for line in species.channels])
            rows["other"] = row.first_channel + np.array(other)
            for line, channel in zip(species.channels, rows, strict=True):
                self._add_channel(species, line, channel, is_broad)
            if is_broad:
                used = np.array([line.fraction > 0 for line in species.channels])
                floor = min(rows["threshold"][used].min(), species.mass_max)
                main = rows[np.argmax([line.fraction for line in species.channels])]
                if main.line_shape >= 0:
                    self._main_shapes[name] = self.store.curves[main.line_shape]
        self._floors[name] = row.mass_min = floor
        return floor

    def _add_channel(self, parent: Species, line: Channel, channel: Record, is_broad: bool) -> None:
        daughters = [self.table[name] for name in line.daughters]
        floors = [self.add(name) for name in line.daughters]
        channel.n_daughters = len(daughters)
        channel.daughters[: len(daughters)] = [self.index[name] for name in line.daughters]
        channel.radiates = line.radiates
        channel.line_shape = channel.curve = -1
        if any(map(is_parton, daughters)):
            channel.kind, channel.start = layout.HADRONISE, len(self.quark_lines)
            self.quark_lines.append((parent, line))
        elif len(daughters) > 1:
            channel.threshold = sum(floors)
        if len(daughters) == 2:
            channel.orbital = min(lineshape.lowest_orbital(*(s.two_spin for s in (parent, *daughters))), 2)
        if is_broad:
            channel.threshold = max(channel.threshold, parent.mass_min)
            if channel.threshold < parent.mass_max:
                channel.line_shape = self.store.add_curves(self._line_shape(parent, line, channel))

    def _line_shape(self, parent: Species, line: Channel, channel: Record) -> Floats:
        spins = [parent.two_spin, *(self.table[name].two_spin for name in line.daughters)]
        is_two_body = len(line.daughters) == 2 and channel.kind != layout.HADRONISE
        if not is_two_body or max(spins) > 4 or parent.line_shape != "relativistic":
            return lineshape.plain_shape(parent, channel.threshold)
        channel.feels_birth = parent.birth_factor
        first, second = line.daughters
        m1 = self._typical_masses(first, parent, second, channel.orbital)
        m2 = self._typical_masses(second, parent, first, channel.orbital)
        shuffled = m2[np.arange(len(m2)) * 7 % len(m2)]  # two broad daughters are independent
        return lineshape.two_body_shape(parent, channel.threshold, channel.orbital, m1, shuffled)

    def _typical_masses(self, name: str, parent: Species, sister: str, orbital: int) -> Floats:
        """Equally likely masses of a daughter of a parent at its pole."""
        if name not in self._main_shapes or self.table[name].width < 1e-3:
            return np.array([self.table[name].mass])
        nodes, integral = self._main_shapes[name][[X, INTEGRAL]]
        weights = np.diff(integral)
        if parent.mass > self.table[name].mass + self.table[sister].mass:
            p = lineshape.momentum(parent.mass, nodes[:-1], self.table[sister].mass)
            weights = weights * p * lineshape.barrier(p, orbital, lineshape.BIRTH_RADIUS)
        cumulative = np.concatenate([[0.0], np.cumsum(weights)])
        return np.interp(_QUANTILES * cumulative[-1], cumulative, nodes)


def compile_table(table: DecayTable, roots: list[str]) -> dict[str, NDArray[Any]]:
    """The arrays for `Cascade`. Species and channels keep the table's order."""
    compiler = _Compiler(table)
    for name in table:
        compiler.add(name)
    return {
        "species": compiler.species,
        "channels": compiler.channels,
        "curves": np.array(compiler.store.curves).reshape(-1, 3, NODES),
        "numbers": np.concatenate([[0.0], *compiler.store.numbers]),
    }
