"""The drift chamber: it finds a track and measures its helix, with the errors of evenly spaced layers."""

import math

import numpy as np

from y4s.core import random
from y4s.core.jit import inlined, routine
from y4s.core.jit.lanes import LANES, lane
from y4s.core.maths.elementary import atan2, log
from y4s.core.random import normal_pair
from y4s.core.records import Floats, Record
from y4s.detector.curves import locate, value_at
from y4s.detector.cylinders import after_arc, helix_change, next_crossing
from y4s.detector.material.electromagnetic import highland_variance
from y4s.detector.tracking.covariance import add_mode, clear_covariance, set_helix, shifted
from y4s.detector.tracking.flight import (
    CHAMBER_STEP,
    KINK_STEP,
    decay_in_flight,
    helix_now,
    omega_of,
    start_stream,
)

_SLOWEST = 0.2  # βγ below which a particle loses too much energy in the gas to follow a helix


@inlined
def _span(flight: Record, tracker: Record) -> tuple[float, float]:
    """The arc to where the track leaves the chamber, turns back or decays, and the layers on the way."""
    along, across, omega = flight.along, flight.across, omega_of(flight)
    start = np.sqrt(along**2 + across**2)
    inside = (start < tracker.outer_radius) & (tracker.z_min < flight.z) & (flight.z < tracker.z_max)
    to_wall = next_crossing(along, across, omega, tracker.outer_radius)[2]
    to_turn = (math.pi - atan2(abs(omega) * along, 1.0 + omega * across)) / abs(omega)
    forward, backward = tracker.z_max - flight.z, flight.z - tracker.z_min
    to_end_plate = (forward if flight.tan_lambda > 0.0 else backward) / abs(flight.tan_lambda)
    arc = min(to_turn if to_wall < 0.0 else to_wall, to_end_plate, flight.range / flight.sec_lambda)
    along, across, _ = after_arc(along, across, omega, arc)
    layers = (np.sqrt(along**2 + across**2) - max(start, tracker.inner_radius)) * tracker.layers_per_cm
    return arc if inside else 0.0, layers if inside else 0.0


@inlined
def _note_span(flight: Record, tracker: Record) -> None:
    """A pion or kaon that decays in the inner half of the chamber gives way to its daughter."""
    arc, layers = _span(flight, tracker)
    flight.chamber_arc, flight.chamber_layers = arc, layers
    early = layers <= 0.5 * tracker.layers_per_cm * (tracker.outer_radius - tracker.inner_radius)
    kinks = flight.alive & flight.decays_here & early & (arc == flight.range / flight.sec_lambda)
    flight.arc_to_decay = arc if kinks else 0.0


@inlined
def _acceptance(tan_lambda: float, tracker: Record) -> float:
    """1 well inside the chamber's polar angles, and negative outside them."""
    forward = (tracker.tan_lambda_max - tan_lambda) / tracker.forward_edge
    return min(1.0, forward, (tan_lambda - tracker.tan_lambda_min) / tracker.backward_edge)


@inlined
def _is_found(flight: Record, tracker: Record, efficiency: Floats) -> bool:
    start_stream(flight, random.MATCHING, CHAMBER_STEP)
    chance = value_at(efficiency, 1, locate(efficiency, flight.p / flight.sec_lambda))
    return bool(
        flight.chamber_layers >= tracker.min_layers
        and flight.p > _SLOWEST * flight.mass
        and random.uniform(flight) < chance * _acceptance(flight.tan_lambda, tracker)
    )


@routine
def find_tracks(flights: Record, tracker: Record, efficiency: Floats, tracks: Record) -> None:
    """Which particles give a track, and over what stretch."""
    for i in range(LANES):
        start_stream(lane(flights, i), random.TRACKING, KINK_STEP)
    while True:  # twice at most: a daughter does not decay
        for i in range(LANES):
            _note_span(lane(flights, i), tracker)
        if not decay_in_flight(flights):
            break
    for i in range(LANES):
        flight, track = lane(flights, i), lane(tracks, i)
        track.found, track.alone = flight.alive and _is_found(flight, tracker, efficiency), False


@inlined
def _measure(flight: Record, tracker: Record, track: Record) -> None:
    """The error is a sum of independent modes. Those of the hits are the Legendre polynomials along the
    track, up to the parabola in r-φ and the line in z. Those of the gas are what a least-squares fit of the
    same polynomials makes of continuous scattering, without their correlations.
    """
    helix, place = helix_now(flight)
    arc, layers, mass = flight.chamber_arc, flight.chamber_layers, track.mass
    p, secant, per_arc = flight.p, flight.sec_lambda, 1.0 / arc
    thickness = arc * secant / tracker.gas_radiation_length
    logarithm = log(thickness * (flight.energy / p) ** 2)
    gas = np.sqrt(highland_variance(thickness, logarithm, p, flight.energy)) * secant
    assumed = (p * p + mass * mass) / flight.energy**2  # the gas's variance for that mass, over the true one
    rphi, z = tracker.resolution_rphi / np.sqrt(layers), tracker.resolution_z / np.sqrt(layers)
    # What a unit of each local error does to the helix; the slopes and the bend are per measured arc.
    offset = helix_change(helix, place, (1.0, 0.0, 0.0, 0.0, 0.0))
    slope = helix_change(helix, place, (0.0, per_arc, 0.0, 0.0, 0.0))
    bend = helix_change(helix, place, (0.0, 0.0, per_arc**2, 0.0, 0.0))
    height = helix_change(helix, place, (0.0, 0.0, 0.0, 1.0, 0.0))
    dip = helix_change(helix, place, (0.0, 0.0, 0.0, 0.0, per_arc))
    start_stream(flight, random.TRACKING, CHAMBER_STEP)
    normals = normal_pair(flight) + normal_pair(flight) + normal_pair(flight) + normal_pair(flight)
    set_helix(track, helix)
    clear_covariance(track)
    add_mode(track, offset, rphi, normals[0], 1.0)
    add_mode(track, shifted(offset, slope, -2.0), -rphi * np.sqrt(3.0), normals[1], 1.0)
    add_mode(track, shifted(shifted(offset, slope, -6.0), bend, -12.0), rphi * np.sqrt(5.0), normals[2], 1.0)
    add_mode(track, height, z, normals[3], 1.0)
    add_mode(track, shifted(height, dip, -2.0), -z * np.sqrt(3.0), normals[4], 1.0)
    add_mode(track, slope, gas * arc * np.sqrt(8 / 35), normals[5], assumed)
    add_mode(track, bend, gas * arc * np.sqrt(10 / 7), normals[6], assumed)
    add_mode(track, dip, gas * arc * secant * np.sqrt(13 / 35), normals[7], assumed)
    track.matched, track.last_radius = flight.matched, tracker.outer_radius
    # The chamber sees in which of its layers a track begins.
    missed = np.floor((flight.birth_radius - tracker.inner_radius) * tracker.layers_per_cm)
    track.first_radius = tracker.inner_radius + missed / tracker.layers_per_cm if missed > 0.0 else 0.0


@routine
def measure_tracks(flights: Record, tracker: Record, tracks: Record) -> None:
    """Give each track its measured helix, and the covariance that a fit with its mass would find."""
    for i in range(LANES):
        _measure(lane(flights, i), tracker, lane(tracks, i))
