"""Decays everything below the two B mesons."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from y4s.core import random
from y4s.core.constants import C_LIGHT
from y4s.core.fourvector import boost_from, momentum_of, set_momentum
from y4s.core.jit import kernel
from y4s.core.records import PARTICLE, Floats, Integers, Jagged, Records, record_type
from y4s.gen.decays.layout import B_DECAY, HADRONISE, MAX_PARTICLES, MAX_PRODUCTS
from y4s.gen.decays.masses import pick_daughters
from y4s.gen.decays.phase_space import phase_space

__all__ = ["B_DECAY", "Cascade"]

_WORK = record_type(
    ("next_channels", "i8", (MAX_PRODUCTS,)),
    ("shapes", "i8", (MAX_PRODUCTS,)),
    ("floors", "f8", (MAX_PRODUCTS,)),
    ("shares", "f8", (MAX_PRODUCTS,)),
    ("channels", "i8", (MAX_PARTICLES,)),
)


@kernel
def _decay_events(
    species: Records, channels: Records, curves: Floats, heads: Records, b_decays: Records, seed: int,
    first_event: int, shortest: float, streams: Records, works: Records, products: Records, rows: Records,
    offsets: Integers, status: NDArray[np.int8], done: int,
) -> int:  # fmt: skip
    rng, flight, work = streams[0], streams[1], works[0]
    for event in range(done, len(heads)):
        base = offsets[event]
        if base + MAX_PARTICLES > len(rows):
            return event
        random.start(rng, seed, first_event + event, random.DECAYS, 0)
        random.start(flight, seed, first_event + event, random.FLIGHT, 0)
        for i in range(3):
            rows[base + i] = heads[event, i]
        for i in range(2):
            work.channels[i + 1] = species[heads[event, i + 1].species].first_channel + b_decays[event, i].channel
        count, index = 3, 0
        while index + 1 < count:
            index += 1
            parent = rows[base + index]
            if work.channels[index] < 0:
                continue
            channel, own = channels[work.channels[index]], species[parent.species]
            for _ in range(1000):  # quark lines wait for hadronisation
                if channel.kind != HADRONISE and pick_daughters(
                    rng, species, channels, curves, channel, parent.mass, products, work
                ):
                    break
                channel = channels[own.first_channel + int(random.uniform(rng) * own.n_channels)]
            else:
                continue
            n = int(channel.n_daughters)
            if n == 1:
                set_momentum(products[0], (parent.mass, 0.0, 0.0, 0.0))
            else:
                phase_space(rng, parent.mass, products, n)
            time = own.lifetime * random.exponential(flight) * (own.lifetime >= shortest)
            if index < 3:
                time = b_decays[event, index - 1].proper_time
            step = time / parent.mass
            parent.first_daughter, parent.n_daughters = count, n
            for i in range(n):
                rows[base + count] = products[i]
                row = rows[base + count]
                set_momentum(row, boost_from(momentum_of(row), momentum_of(parent), parent.mass))
                row.x, row.y = parent.x + C_LIGHT * step * parent.px, parent.y + C_LIGHT * step * parent.py
                row.z, row.t = parent.z + C_LIGHT * step * parent.pz, parent.t + step * parent.e
                row.pdg, row.charge = species[row.species].pdg, species[row.species].charge
                row.mother, row.side = index, parent.side
                work.channels[count] = work.next_channels[i]
                count += 1
        offsets[event + 1] = base + count
    return len(heads)


class Cascade:
    """Decays B pairs by a compiled table. One object serves any number of threads."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]], secondary_lifetimes: bool, fsr: bool) -> None:
        from y4s.gen.decays.layout import CHANNEL, SPECIES

        self._tables = (arrays["species"].view(SPECIES), arrays["channels"].view(CHANNEL), arrays["curves"])
        self._shortest = 0.0 if secondary_lifetimes else 1000.0

    def run(self, heads: Records, b_decays: Records, seed: int, first_event: int) -> tuple[Jagged, NDArray[np.int8]]:
        n = len(heads)
        rows = np.empty(90 * n + MAX_PARTICLES, PARTICLE)
        offsets, status = np.zeros(n + 1, np.int64), np.zeros(n, np.int8)
        scratch = random.new_streams(3), np.zeros(1, _WORK), np.zeros(MAX_PRODUCTS, PARTICLE)
        done = 0
        while (done := _decay_events(*self._tables, heads, b_decays, seed, first_event, self._shortest, *scratch, rows, offsets, status, done)) < n:
            rows = np.concatenate([rows, np.empty_like(rows)]).view(PARTICLE)
        return Jagged(rows[: offsets[-1]], offsets), status
