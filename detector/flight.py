"""A charged particle in flight: its state, and the steps that change it."""

import math

import numpy as np

from y4s.core import random
from y4s.core.constants import M_KAON, M_MUON, M_PI0, M_PION
from y4s.core.elementary import atan2, log
from y4s.core.fourvector import Vector3, breakup_momentum, moved, norm, position_of
from y4s.core.helix import Helix, wrapped
from y4s.core.jit import inlined, routine
from y4s.core.jit.lanes import LANES, batch_type, lane
from y4s.core.records import Record, Records
from y4s.detector.cylinders import Place, after_arc
from y4s.detector.identification import KAON, MUON, PION, species_of
from y4s.detector.material import stopping_power

# PDG values.
_C_TAU_PION, _C_TAU_KAON = 780.45, 371.1  # cm
_KAON_TO_MUON = 0.6356

FLIGHT = batch_type(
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
    ("birth_radius", "f8"),
    *((name, "f8") for name in ("x", "y", "px", "py", "pz")),  # as it was produced
    ("index", "i8"),  # in its event
    ("species", "i8"),
    ("key", "u8"),  # of its event's random streams
    ("state", "u8"),  # of its current stream, so that a flight serves as an `rng`
    ("alive", "i8"),  # false once it has stopped, curled up or ended
    ("matched", "i8"),  # its track will pick up silicon hits
    ("decays_here", "i8"),  # false if the generator made its decay, and so its daughters
    ("arc_to_decay", "f8"),  # positive if it decays within the step at hand
    # In the layer at hand:
    ("path", "f8"),  # over the layer's thickness
    ("width", "f8"),  # of the scattering's core
    ("side", "f8"),  # the deflections
    ("up", "f8"),
    ("hard", "i8"),  # it has a hard scatter
    ("radiates", "i8"),  # it may radiate a photon
    # In the drift chamber:
    ("chamber_arc", "f8"),  # the arc and the number of layers over which it is measured
    ("chamber_layers", "f8"),
    ("chance", "f8"),  # the flat number that decides whether it is found
)

# A particle's random streams: one for its launch, one for the chamber's errors, then three for each layer.
LAUNCH_STEP, CHAMBER_STEP, FIRST_LAYER_STEP = range(3)


@inlined
def start_stream(flight: Record, stage: int, step: int) -> None:
    """A particle has a stream for each step, so that what it draws in one never depends on the others."""
    random.start_in(flight, flight.key, stage, flight.index + (step << 16))


@inlined
def _set_mass(flight: Record, mass: float) -> None:
    flight.mass = mass
    flight.energy = np.sqrt(flight.p**2 + mass**2)
    flight.stopping = stopping_power(flight.energy, mass)
    flight.log_path = log(flight.sec_lambda * (flight.energy / flight.p) ** 2)


@inlined
def load(flight: Record, particles: Records, row: int, first: int, alpha: float) -> None:
    """Copy a particle with some transverse momentum. Its event starts at row `first`."""
    particle = particles[row]
    flight.x, flight.y, flight.z = position_of(particle)
    flight.px, flight.py, flight.pz, flight.mass = particle.px, particle.py, particle.pz, particle.mass
    flight.index, flight.species = row - first, species_of(particle.pdg)
    flight.bending, flight.alive, flight.range = particle.charge / alpha, True, math.inf
    if particle.n_daughters != 0:
        end = position_of(particles[first + particle.first_daughter])
        flight.range = norm(moved(end, position_of(particle), -1.0))


@inlined
def _launch(flight: Record) -> None:
    x, y, px, py = flight.x, flight.y, flight.px, flight.py
    pt = np.sqrt(px**2 + py**2)
    flight.along, flight.across = (x * px + y * py) / pt, (x * py - y * px) / pt
    flight.birth_radius = np.sqrt(x**2 + y**2)
    flight.phi, flight.tan_lambda = atan2(py, px), flight.pz / pt
    flight.p = np.sqrt(pt**2 + flight.pz**2)
    flight.sec_lambda = flight.p / pt
    _set_mass(flight, flight.mass)


@inlined
def _draw_fate(flight: Record, tracker: Record) -> None:
    start_stream(flight, random.TRACKING, LAUNCH_STEP)
    flight.matched = random.uniform(flight) < tracker.matching_efficiency
    is_pion, is_kaon, undecayed = flight.species == PION, flight.species == KAON, flight.range == math.inf
    c_tau, given = _C_TAU_PION if is_pion else _C_TAU_KAON, flight.range
    drawn = -c_tau * flight.p / flight.mass * log(random.uniform(flight))
    flight.decays_here = decays = tracker.tails & (is_pion | is_kaon) & undecayed
    flight.range = drawn if decays else given


@routine
def launch(flights: Record, tracker: Record, tracks: Record) -> None:
    """Set off the loaded particles, and give `tracks` their true helices."""
    for i in range(LANES):
        flight, track = lane(flights, i), lane(tracks, i)
        _launch(flight)
        _draw_fate(flight, tracker)
        helix, _ = helix_now(flight)
        track.d0_true, track.phi0_true, track.omega_true, track.z0_true, track.tan_lambda_true = helix


@inlined
def omega_of(flight: Record) -> float:
    return flight.bending * flight.sec_lambda / flight.p


@inlined
def helix_now(flight: Record) -> tuple[Helix, Place]:
    """The helix that the particle is on, and its place on it."""
    along, across, omega = flight.along, flight.across, omega_of(flight)
    cosine, sine = 1.0 + omega * across, omega * along
    d0 = (2.0 * across + omega * (along**2 + across**2)) / (1.0 + np.sqrt(cosine**2 + sine**2))
    turn = atan2(sine, cosine)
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
    scale = 1.0 / np.sqrt(x * x + y * y)
    along, across = flight.along, flight.across
    flight.along, flight.across = (along * x - across * y) * scale, (across * x + along * y) * scale
    flight.phi += atan2(y, x)
    flight.tan_lambda = (forward * flight.tan_lambda + up) * scale
    flight.sec_lambda *= np.sqrt(forward * forward + side * side + up * up) * scale


@inlined
def _decay(flight: Record) -> None:
    """Go on as the charged daughter of π → μ ν or K → μ ν, or of K → π π0 for the kaon's other channels."""
    parent = M_PION if flight.species == PION else M_KAON
    muonic = flight.species == PION or random.uniform(flight) < _KAON_TO_MUON
    mass = M_MUON if muonic else M_PION
    momentum = breakup_momentum(parent, mass, 0.0 if muonic else M_PI0)
    x, y, z = random.direction(flight)
    forward = (flight.energy * momentum * z + flight.p * np.sqrt(momentum**2 + mass**2)) / parent
    deflect(flight, (forward, momentum * x, momentum * y))
    flight.p = np.sqrt(forward**2 + momentum**2 * (x * x + y * y))
    flight.species = MUON if muonic else PION
    flight.range = math.inf
    _set_mass(flight, mass)


@routine
def decay_in_flight(flights: Record) -> bool:
    """Take those with an `arc_to_decay` through their decay. False if there are none."""
    any_decayed = False
    for i in range(LANES):
        flight = lane(flights, i)
        if flight.arc_to_decay > 0.0:
            move_to(flight, after_arc(flight.along, flight.across, omega_of(flight), flight.arc_to_decay))
            _decay(flight)
            flight.arc_to_decay, any_decayed = 0.0, True
    return any_decayed
