"""A charged particle in flight: its state, and the steps that change it."""

import math
from typing import TypeAlias

from y4s.core import random
from y4s.core.constants import M_KAON, M_MUON, M_PION
from y4s.core.fourvector import Vector3, breakup_momentum
from y4s.core.helix import Helix, wrapped
from y4s.core.jit import inlined, routine
from y4s.core.records import Record, record_type
from y4s.detector.cylinders import Place, angle_of
from y4s.detector.identification import KAON, MUON, PION
from y4s.detector.material import stopping_power

Event: TypeAlias = tuple[int, int]  # the seed and the event's number

# PDG values.
_C_TAU_PION, _C_TAU_KAON = 780.45, 371.1  # cm
_KAON_TO_MUON = 0.6356
_M_PI0 = 0.1349768

FLIGHT = record_type(
    ("along", "f8"),  # the transverse position, as in cylinders.py
    ("across", "f8"),
    ("z", "f8"),
    ("phi", "f8"),  # of the direction of flight
    ("tan_lambda", "f8"),
    ("sec_lambda", "f8"),
    ("p", "f8"),
    ("energy", "f8"),
    ("mass", "f8"),
    ("bending", "f8"),  # q/α, so that ω = bending/p_T
    ("range", "f8"),  # the path left before it decays
    ("stopping", "f8"),  # stopping power and ln(1/(β² cos λ)): both change too slowly to redo in each layer
    ("log_path", "f8"),
    ("helix", "f8", (5,)),  # as it was produced
    ("birth_radius", "f8"),
    ("chamber_arc", "f8"),  # the arc and the number of layers over which the drift chamber measures it
    ("chamber_layers", "f8"),
    ("index", "i8"),  # in its event
    ("species", "i8"),
    ("alive", "?"),  # false once it has stopped, curled up or ended
    ("matched", "?"),  # its track will pick up silicon hits
    ("decays_here", "?"),  # false if the generator made its decay, whose daughters are particles of their own
)


@routine
def start_stream(rng: Record, event: Event, stage: int, particle: int, step: int) -> None:
    """A particle has a stream for each step, so that what it draws in one never depends on the others."""
    random.start(rng, event[0], event[1], stage, particle + (step << 16))


@inlined
def _set_mass(flight: Record, mass: float) -> None:
    flight.mass = mass
    flight.energy = math.sqrt(flight.p**2 + mass**2)
    flight.stopping = stopping_power(flight.energy, mass)
    flight.log_path = math.log(flight.sec_lambda * (flight.energy / flight.p) ** 2)


@inlined
def launch(flight: Record, particle: Record, species: int, alpha: float) -> None:
    """Start from where a particle with some transverse momentum was produced."""
    pt = math.sqrt(particle.px**2 + particle.py**2)
    flight.along = (particle.x * particle.px + particle.y * particle.py) / pt
    flight.across = (particle.x * particle.py - particle.y * particle.px) / pt
    flight.z = particle.z
    flight.birth_radius = math.sqrt(particle.x**2 + particle.y**2)
    flight.phi = math.atan2(particle.py, particle.px)
    flight.tan_lambda = particle.pz / pt
    flight.p = math.sqrt(pt**2 + particle.pz**2)
    flight.sec_lambda = flight.p / pt
    flight.bending = particle.charge / alpha
    flight.species = species
    flight.range = math.inf
    flight.alive, flight.decays_here = True, False
    _set_mass(flight, particle.mass)


@routine
def draw_decay_length(flight: Record, rng: Record) -> None:
    if flight.species == PION or flight.species == KAON:
        c_tau = _C_TAU_PION if flight.species == PION else _C_TAU_KAON
        flight.range = c_tau * flight.p / flight.mass * random.exponential(rng)
        flight.decays_here = True


@routine
def omega_of(flight: Record) -> float:
    return flight.bending * flight.sec_lambda / flight.p


@inlined
def helix_now(flight: Record) -> tuple[Helix, Place]:
    """The helix that the particle is on, and its place on it."""
    along, across, omega = flight.along, flight.across, omega_of(flight)
    cosine, sine = 1.0 + omega * across, omega * along
    d0 = (2.0 * across + omega * (along**2 + across**2)) / (1.0 + math.sqrt(cosine**2 + sine**2))
    turn = angle_of(sine, cosine)
    arc = turn / omega
    helix = d0, wrapped(flight.phi + turn), omega, flight.z - arc * flight.tan_lambda, flight.tan_lambda
    return helix, (along, across, arc)


@inlined
def move_to(flight: Record, step: Place) -> None:
    flight.along, flight.across, arc = step
    flight.phi -= omega_of(flight) * arc
    flight.z += flight.tan_lambda * arc
    flight.range -= flight.sec_lambda * arc


@inlined
def deflect(flight: Record, heading: Vector3) -> None:
    """Turn to a direction given, at any length, as (forward, to the left, towards larger λ)."""
    forward, side, up = heading
    x, y = forward - up * flight.tan_lambda, side * flight.sec_lambda
    scale = 1.0 / math.sqrt(x * x + y * y)
    along, across = flight.along, flight.across
    flight.along, flight.across = (along * x - across * y) * scale, (across * x + along * y) * scale
    flight.phi += angle_of(y, x)
    flight.tan_lambda = (forward * flight.tan_lambda + up) * scale
    flight.sec_lambda *= math.sqrt(forward * forward + side * side + up * up) * scale


@routine
def decay(flight: Record, rng: Record) -> None:
    """Go on as the charged daughter of π → μ ν or K → μ ν, or of K → π π0 for the kaon's other channels."""
    parent = M_PION if flight.species == PION else M_KAON
    muonic = flight.species == PION or random.uniform(rng) < _KAON_TO_MUON
    mass = M_MUON if muonic else M_PION
    momentum = breakup_momentum(parent, mass, 0.0 if muonic else _M_PI0)
    x, y, z = random.direction(rng)
    forward = (flight.energy * momentum * z + flight.p * math.sqrt(momentum**2 + mass**2)) / parent
    deflect(flight, (forward, momentum * x, momentum * y))
    flight.p = math.sqrt(forward**2 + momentum**2 * (x * x + y * y))
    flight.species = MUON if muonic else PION
    flight.range = math.inf
    _set_mass(flight, mass)
