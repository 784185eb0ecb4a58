"""A charged particle in flight: its state, and the steps that change it."""

import math

import numpy as np

from y4s.core import random
from y4s.core.constants import M_KAON, M_MUON, M_PI0, M_PION
from y4s.core.jit import inlined, routine
from y4s.core.jit.lanes import LANES, batch_type, lane
from y4s.core.maths.elementary import atan2, cos_sin, log
from y4s.core.maths.fourvector import Vector3, breakup_momentum, position_of
from y4s.core.maths.helix import Helix, wrapped
from y4s.core.records import Record
from y4s.detector.cylinders import Place, after_arc
from y4s.detector.incoming import DUPLICATE, GENERATED, stream_of
from y4s.detector.material.electromagnetic import stopping_power
from y4s.detector.material.nuclear import collides, collision
from y4s.detector.species import C_TAU_KAON, C_TAU_PION, KAON, MUON, PION, species_of

_KAON_TO_MUON = 0.6356  # PDG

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
    ("stopping", "f8"),  # the stopping power in the last layer
    ("log_path", "f8"),  # ln(1/(β² cos λ)); it changes too slowly to redo in each layer
    ("birth_radius", "f8"),
    *((name, "f8") for name in ("x", "y", "px", "py", "pz")),  # as it was produced
    ("stream", "i8"),  # as in INCOMING
    ("species", "i8"),
    ("key", "u8"),  # of its event's random streams
    ("state", "u8"),  # of its current stream, so that a flight serves as an `rng`
    ("alive", "i8"),  # false once it has stopped, curled up or ended
    ("leaves_hits", "i8"),  # false for a duplicate, whose hits go to the first track
    ("kinked", "i8"),  # it has decayed, or hit a nucleus
    ("nuclear_range", "f8"),  # the g/cm² left before its next chance to hit one
    ("matched", "i8"),  # a chamber track picks up silicon hits: see matching.py
    ("wrong_match", "i8"),
    ("wrong_shift", "f8"),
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
)

# A particle's random streams: for its launch, the chamber and a decay in that; then three for each layer.
LAUNCH_STEP, CHAMBER_STEP, KINK_STEP, FIRST_LAYER_STEP = range(4)


@inlined
def start_stream(flight: Record, stage: int, step: int) -> None:
    random.start_in(flight, flight.key, stage, stream_of(GENERATED, flight.stream, step))


@inlined
def _set_mass(flight: Record, mass: float) -> None:
    flight.mass = mass
    flight.energy = np.sqrt(flight.p**2 + mass**2)
    flight.stopping = stopping_power(flight.energy, mass)
    flight.log_path = log(flight.sec_lambda * (flight.energy / flight.p) ** 2)


@inlined
def load(flight: Record, particle: Record, alpha: float) -> None:
    """Copy an INCOMING with some transverse momentum."""
    flight.x, flight.y, flight.z = position_of(particle)
    flight.px, flight.py, flight.pz, flight.mass = particle.px, particle.py, particle.pz, particle.mass
    flight.key, flight.stream, flight.species = particle.key, particle.stream, species_of(particle.pdg)
    flight.bending, flight.range = particle.charge / alpha, particle.range
    flight.alive, flight.kinked, flight.leaves_hits = True, False, particle.source != DUPLICATE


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
    is_pion, is_kaon, undecayed = flight.species == PION, flight.species == KAON, flight.range == math.inf
    c_tau, given = C_TAU_PION if is_pion else C_TAU_KAON, flight.range
    drawn = -c_tau * flight.p / flight.mass * log(random.uniform(flight))
    flight.decays_here = decays = tracker.tails & (is_pion | is_kaon) & undecayed
    flight.range = drawn if decays else given
    start_stream(flight, random.INTERACTIONS, LAUNCH_STEP)
    flight.nuclear_range = -tracker.collision_length * log(random.uniform(flight))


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
    flight.range, flight.kinked = math.inf, True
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


@routine
def meet_nuclei(flight: Record, tracker: Record, step: int) -> None:
    """Take the chances to collide that a particle has had in a layer. What goes on keeps its species."""
    start_stream(flight, random.INTERACTIONS, step)
    while flight.nuclear_range < 0.0 and flight.alive:
        flight.nuclear_range += tracker.collision_length * random.exponential(flight)
        if flight.species >= PION and collides(flight.species, flight.bending > 0.0, flight.p, flight):
            p, kink = collision(flight.p, tracker, flight)
            flight.alive, flight.kinked = p > 0.0, True
            if flight.alive:
                cosine, sine = random.azimuth(flight)
                deflect(flight, (1.0, kink * cosine, kink * sine))
                flight.p = p
                _set_mass(flight, flight.mass)


@routine
def go_back(flight: Record, radius: float, crossing: Record) -> None:
    """Put a particle where it left an earlier layer."""
    cosine, sine = cos_sin(crossing.phi - crossing.azimuth_true)
    flight.along, flight.across, flight.z = radius * cosine, radius * sine, crossing.z_true
    flight.phi, flight.tan_lambda, flight.p = crossing.phi, crossing.tan_lambda, crossing.p
    flight.sec_lambda = np.sqrt(1.0 + crossing.tan_lambda**2)
    _set_mass(flight, flight.mass)
