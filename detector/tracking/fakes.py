"""Tracks that no particle of the event should give: second finds of a curler, and beam background."""

import math

import numpy as np

from y4s.core import random
from y4s.core.constants import M_ELECTRON, M_PROTON
from y4s.core.jit import inlined, routine
from y4s.core.maths.fourvector import scaled
from y4s.core.records import Record, Records
from y4s.detector.incoming import BEAM, DUPLICATE, derive, set_motion, stream_of

MAX_BEAM_TRACKS = 30  # in an event; the highest rate allowed, 5, exceeds it once in 10¹⁴ events
_KEPT_IN_A_TURN = 0.97  # the share of a curler's momentum that the gas leaves it, roughly


@inlined
def duplicate(particle: Record, setup: Record, rng: Record, twin: Record) -> bool:
    """Whether a curler is found again, and then the particle that its later arc looks like.

    After one turn it is back at the beam line, further along z. Its arc out from there looks like itself, and
    the arc that brought it back like its antiparticle going the other way.
    """
    pt2 = particle.px**2 + particle.py**2
    if 4.0 * setup.alpha**2 * pt2 > setup.outer_radius**2 or particle.range < math.inf:
        return False
    random.start_in(rng, particle.key, random.DUPLICATES, particle.stream)
    chance, which = random.uniform_pair(rng)
    z = particle.z + 2.0 * math.pi * setup.alpha * particle.pz
    if chance >= setup.duplicate_rate or not setup.z_min < z < setup.z_max:
        return False
    sign = 1 if which < 0.5 else -1
    derive(twin, particle, DUPLICATE)
    momentum = scaled((particle.px, particle.py, particle.pz), sign * _KEPT_IN_A_TURN)
    set_motion(twin, (particle.x, particle.y, z), momentum)
    twin.mass, twin.charge, twin.pdg = particle.mass, sign * particle.charge, sign * particle.pdg
    return True


@routine
def _beam_particle(setup: Record, rng: Record, particle: Record) -> None:
    """A proton or an electron that a lost beam particle's shower knocks out of the first layer."""
    if random.uniform(rng) < setup.beam_protons:
        particle.mass, particle.charge, particle.pdg = M_PROTON, 1, 2212
    else:
        particle.charge = 1 if random.uniform(rng) < 0.5 else -1
        particle.mass, particle.pdg = M_ELECTRON, -11 * particle.charge
    kinetic, (cosine, sine) = setup.beam_energy * random.exponential(rng), random.azimuth(rng)
    origin = setup.beam_radius * cosine, setup.beam_radius * sine, setup.beam_z_spread * random.normal(rng)
    p = math.sqrt(kinetic * (kinetic + 2.0 * particle.mass))
    set_motion(particle, origin, scaled(random.direction(rng), p))


@routine
def beam_background(key: np.uint64, event: int, setup: Record, rng: Record, particles: Records) -> int:
    """Put an event's beam background at the start of `particles`. Returns its number, which is Poisson's."""
    random.start_in(rng, key, random.BEAM_TRACKS, 0)
    count = random.poisson(rng, setup.beam_rate, setup.beam_none, MAX_BEAM_TRACKS)
    for i in range(count):
        particle = particles[i]
        particle.key, particle.event, particle.mc, particle.range = key, event, -1, math.inf
        particle.source, particle.stream = BEAM, stream_of(BEAM, i, 0)
        _beam_particle(setup, rng, particle)
    return count
