"""The channels and masses of a decay's daughters."""

from y4s.core.fourvector import breakup_momentum
from y4s.core.jit import routine
from y4s.core.random import uniform
from y4s.core.records import Floats, Record, Records
from y4s.gen.decays.curves import draw, share_below
from y4s.gen.decays.lineshape import BIRTH_RADIUS, barrier

STABLE, CLOSED = -1, -2  # in place of a channel


@routine
def pick_channel(rng: Record, species: Record, channels: Records, mass: float) -> int:
    """One of the channels that are open at that mass."""
    if species.n_channels == 0:
        return STABLE
    for _ in range(10_000):
        place = uniform(rng) * species.n_channels
        chosen = species.first_channel + int(place)
        if place - int(place) >= channels[chosen].keep:
            chosen = int(channels[chosen].other)
        if channels[chosen].threshold < mass:
            return chosen
    return CLOSED


@routine
def pick_daughters(
    rng: Record,
    species: Records,
    channels: Records,
    curves: Floats,
    channel: Record,
    mass: float,
    products: Records,
    work: Record,
) -> bool:
    """Set the products' species and masses, and their own channels in `work.next_channels`."""
    n, room, any_broad = channel.n_daughters, mass, False
    for i in range(n):
        daughter = species[channel.daughters[i]]
        products[i].species, products[i].mass = channel.daughters[i], daughter.mass_min
        if n == 1:  # a change of name, such as K0 → K_S
            products[i].mass = mass
        elif channel.sets_mass and i == channel.roles[0]:
            products[i].mass = draw(rng, curves, int(channel.curve), 1.0)
        elif daughter.width > 0.0:
            any_broad = True
        room -= products[i].mass
    if room <= 0.0 and n > 1:
        return False

    for _ in range(100):
        spare, feels_birth = mass, False  # spare: the energy left with every daughter at its lightest
        for i in range(n):
            daughter = species[channel.daughters[i]]
            is_broad = any_broad and daughter.width > 0.0
            own = pick_channel(rng, daughter, channels, daughter.mass_min + room if is_broad else products[i].mass)
            if own == CLOSED:
                return False
            work.next_channels[i], work.floors[i], work.shapes[i] = own, products[i].mass, -1
            if is_broad:
                work.floors[i] = daughter.mass_min
                if own != STABLE:
                    work.floors[i], work.shapes[i] = channels[own].threshold, channels[own].line_shape
                    feels_birth |= channels[own].feels_birth
            spare -= work.floors[i]
        if not any_broad:
            return True
        if spare <= 0.0:
            continue

        for i in range(n):
            if work.shapes[i] >= 0:
                work.shares[i] = share_below(curves, work.shapes[i], work.floors[i] + spare)
        largest = 0.0
        if n == 2 and feels_birth:
            p = breakup_momentum(mass, work.floors[0], work.floors[1])
            largest = p * barrier(p, int(channel.orbital), BIRTH_RADIUS)
        for _ in range(1000):
            left = mass
            for i in range(n):
                if work.shapes[i] >= 0:
                    products[i].mass = draw(rng, curves, work.shapes[i], work.shares[i])
                left -= products[i].mass
            if left <= 0.0:
                continue
            if largest == 0.0:
                return True
            p = breakup_momentum(mass, products[0].mass, products[1].mass)
            if uniform(rng) * largest < p * barrier(p, int(channel.orbital), BIRTH_RADIUS):
                return True
    return False
