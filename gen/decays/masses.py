"""The channels and masses of a decay's daughters."""

from typing import NamedTuple

import numpy as np

from y4s.core.jit import inlined, routine
from y4s.core.maths.fourvector import breakup_momentum
from y4s.core.random import uniform
from y4s.core.records import Record, Records
from y4s.gen.decays.curves import draw, share_below
from y4s.gen.decays.hadronisation.strings import HadronTables
from y4s.gen.decays.layout import ModelTables
from y4s.gen.decays.lineshape import BIRTH_RADIUS, barrier

STABLE, CLOSED = -1, -2  # in place of a channel


class Tables(NamedTuple):
    """A compiled decay table."""

    species: Records
    tickets: Records
    channels: Records
    models: ModelTables
    hadrons: HadronTables


@inlined
def pick_channel(rng: Record, tables: Tables, species: Record, mass: float) -> int:
    """One of the channels that are open at that mass. A stable particle draws too, which spares a branch."""
    is_stable = species.n_channels == 0
    for _ in range(10_000):
        place = uniform(rng) * species.n_channels
        ticket = tables.tickets[species.first_channel + int(place)]
        chosen = int(np.int64(ticket.choices[int(place - int(place) >= ticket.keep)]))
        if is_stable | (tables.channels[chosen].threshold < mass):
            return chosen | (STABLE * is_stable)
    return CLOSED


@routine
def _birth_factor(mass: float, m1: float, m2: float, orbital: int) -> float:
    return barrier(breakup_momentum(mass, m1, m2), orbital, BIRTH_RADIUS)


@routine
def pick_resonances(
    rng: Record, tables: Tables, channel: Record, mass: float, products: Records, work: Record
) -> bool:
    """Give the products, which have their least masses, channels and then masses. False if none fit."""
    channels, curves = tables.channels, tables.models.curves
    n, room, orbital = channel.n_daughters, mass, channel.orbital
    for i in range(n):
        work.floors[i] = products[i].mass
        room -= products[i].mass

    for _ in range(100):
        spare, feels_birth = mass, False  # spare: the energy left with every daughter at its threshold
        for i in range(n):
            daughter = tables.species[products[i].species]
            is_broad = daughter.width > 0.0 and not (channel.sets_mass and i == 0)
            own = pick_channel(
                rng, tables, daughter, daughter.mass_min + room if is_broad else work.floors[i]
            )
            if own == CLOSED:
                return False
            work.next_channels[i], work.shapes[i] = own, daughter.line_shape if is_broad else -1
            if is_broad and own != STABLE:
                work.floors[i], work.shapes[i] = channels[own].threshold, channels[own].line_shape
                feels_birth |= channels[own].feels_birth
            spare -= work.floors[i]
        if spare <= 0.0:
            continue

        for i in range(n):
            if work.shapes[i] >= 0:
                work.shares[i] = share_below(curves[work.shapes[i]], work.floors[i] + spare)
        is_weighted = n == 2 and feels_birth
        largest = _birth_factor(mass, work.floors[0], work.floors[1], orbital) if is_weighted else 0.0
        for _ in range(1000):
            left = mass
            for i in range(n):
                if work.shapes[i] >= 0:
                    products[i].mass = draw(rng, curves[work.shapes[i]], work.shares[i])
                left -= products[i].mass
            if left > 0.0 and (
                largest == 0.0
                or uniform(rng) * largest < _birth_factor(mass, products[0].mass, products[1].mass, orbital)
            ):
                return True
    return False
