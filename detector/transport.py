"""The true path of a charged particle through the layers, and the hits that it leaves there."""

import math

import numpy as np

from y4s.core import random
from y4s.core.elementary import atan2
from y4s.core.jit import inlined, routine
from y4s.core.jit.lanes import LANES, batch_type, lane
from y4s.core.records import Record, Records
from y4s.detector.cylinders import next_crossing
from y4s.detector.flight import (
    FIRST_LAYER_STEP,
    decay_in_flight,
    deflect,
    move_to,
    omega_of,
    start_stream,
)
from y4s.detector.identification import ELECTRON
from y4s.detector.material import energy_after, hard_scatter, highland_variance, radiated_share

# What a particle left in one layer.
CROSSING = batch_type(
    ("azimuth", "f8"),  # as measured
    ("z", "f8"),
    ("azimuth_true", "f8"),
    ("z_true", "f8"),
    ("radiated", "f8"),  # the energy of a bremsstrahlung photon, if any, and its direction
    ("phi", "f8"),
    ("tan_lambda", "f8"),
    ("reached", "i8"),
    ("has_rphi", "i8"),
    ("has_z", "i8"),
    ("wrong_rphi", "i8"),
    ("wrong_z", "i8"),
)


@inlined
def hit_variances(layer: Record, along: float, across: float, tan_lambda: float) -> tuple[float, float]:
    """Of r φ and z. An inclined track spreads its charge over more strips."""
    blur = (layer.incidence_blur * (1.0 / along)) ** 2
    return (
        layer.resolution_rphi**2 + blur * across**2,
        layer.resolution_z**2 + blur * (layer.radius * tan_lambda) ** 2,
    )


@inlined
def _leave_hit(flight: Record, layer: Record, step: int, crossing: Record) -> None:
    start_stream(flight, random.TRACKING, step)
    normals = random.normal_pair(flight)
    variance_rphi, variance_z = hit_variances(layer, flight.along, flight.across, flight.tan_lambda)
    error_rphi, error_z = np.sqrt(variance_rphi) * normals[0], np.sqrt(variance_z) * normals[1]
    # One number decides a side's fate: a wrong hit at the low end of its range, none at the high end.
    fate_rphi, second = random.uniform(flight), random.uniform(flight)
    fate_z, wrong = fate_rphi if layer.pixels else second, layer.efficiency * layer.wrong_hit_rate
    stray_rphi = layer.wrong_hit_window * (2.0 * random.uniform(flight) - 1.0)
    stray_z = layer.wrong_hit_window * (2.0 * random.uniform(flight) - 1.0)
    crossing.azimuth = (
        crossing.azimuth_true + (stray_rphi if fate_rphi < wrong else error_rphi) / layer.radius
    )
    crossing.z = flight.z + (stray_z if fate_z < wrong else error_z)
    crossing.wrong_rphi, crossing.wrong_z = fate_rphi < wrong, fate_z < wrong
    seen = crossing.reached & flight.matched & (layer.z_min < flight.z) & (flight.z < layer.z_max)
    crossing.has_rphi, crossing.has_z = (
        seen & (fate_rphi < layer.efficiency),
        seen & (fate_z < layer.efficiency),
    )


@routine
def _misplace_hit(flight: Record, layer: Record, seed: int, crossing: Record) -> None:
    """Shift a hit, to first order, by what the fit does not know about its sensor's position."""
    azimuth = crossing.azimuth_true
    ladder = int(azimuth / (2.0 * math.pi) % 1.0 * layer.ladders)
    sensor = int((flight.z - layer.z_min) / (layer.z_max - layer.z_min) * layer.sensors_per_ladder)
    random.start(
        flight, seed, ladder * layer.sensors_per_ladder + max(sensor, 0), random.TRACKING, layer.silicon
    )
    cosine, sine, rms = math.cos(azimuth), math.sin(azimuth), layer.shift_sensor_rms
    outwards = (
        layer.shift_x * cosine + layer.shift_y * sine + layer.shift_radius + rms * random.normal(flight)
    )
    around = layer.shift_y * cosine - layer.shift_x * sine + layer.shift_rotation * layer.radius
    around += rms * random.normal(flight)
    lengthwise = layer.shift_z + layer.shift_z_scale * flight.z + rms * random.normal(flight)
    crossing.azimuth += (outwards * flight.across / flight.along - around) / layer.radius
    crossing.z += outwards * flight.tan_lambda * layer.radius / flight.along - lengthwise


@routine
def _leave_hits(flights: Record, layer: Record, tracker: Record, step: int, crossings: Record) -> None:
    for i in range(LANES):
        _leave_hit(lane(flights, i), layer, step, lane(crossings, i))
    for i in range(LANES if layer.misaligned else 0):
        if lane(crossings, i).reached:
            _misplace_hit(lane(flights, i), layer, tracker.misalignment_seed, lane(crossings, i))


@inlined
def _scatter(flight: Record, layer: Record, tracker: Record, step: int, reached: int) -> None:
    start_stream(flight, random.TRACKING, step)
    normals = random.normal_pair(flight)
    path = flight.sec_lambda * layer.radius / flight.along
    flight.path = path if reached else 0.0
    logarithm = layer.log_material + flight.log_path
    width = np.sqrt(highland_variance(layer.material * flight.path, logarithm, flight.p, flight.energy))
    flight.width, flight.side, flight.up = width, width * normals[0], width * normals[1]
    flight.hard = (random.uniform(flight) < tracker.hard_probability) & (width > 0.0)
    flight.radiates = reached & tracker.tails & (flight.species == ELECTRON)


@inlined
def _add_rare_processes(flight: Record, layer: Record, tracker: Record, crossing: Record) -> None:
    if flight.hard:
        side, up = hard_scatter(flight.width, flight.p, tracker, flight)
        flight.side, flight.up = flight.side + side, flight.up + up
    if flight.radiates:
        crossing.radiated = flight.energy * radiated_share(layer.material * flight.path, flight)


@inlined
def _leave_layer(flight: Record, layer: Record, crossing: Record) -> None:
    deflect(flight, (1.0, flight.side, flight.up))
    crossing.phi, crossing.tan_lambda = flight.phi, flight.tan_lambda
    energy = flight.energy - crossing.radiated
    flight.energy = energy_after(layer.grams * flight.path, energy, flight.mass, flight.stopping)
    flight.alive &= flight.energy > flight.mass
    flight.p = np.sqrt(flight.energy**2 - flight.mass**2)


@routine
def _pass_through(flights: Record, layer: Record, tracker: Record, step: int, crossings: Record) -> None:
    """Scatter and lose energy in a layer, perhaps stopping in it."""
    for i in range(LANES):
        _scatter(lane(flights, i), layer, tracker, step, lane(crossings, i).reached)
    for i in range(LANES):
        _add_rare_processes(lane(flights, i), layer, tracker, lane(crossings, i))
    for i in range(LANES):
        _leave_layer(lane(flights, i), layer, lane(crossings, i))


@inlined
def _fly_to(flight: Record, radius: float, crossing: Record) -> None:
    along, across = flight.along, flight.across
    new_along, new_across, arc = next_crossing(along, across, omega_of(flight), radius)
    on_its_way = flight.alive & (flight.birth_radius < radius) & (crossing.reached == 0)
    arc_left = flight.range / flight.sec_lambda
    arrives, ends = on_its_way & (arc >= 0.0) & (arc < arc_left), on_its_way & (arc >= arc_left)
    decays = ends & flight.decays_here
    move_to(flight, (new_along if arrives else along, new_across if arrives else across, arc * arrives))
    flight.arc_to_decay = arc_left if decays else 0.0
    flight.alive &= (on_its_way == 0) | arrives | decays
    crossing.reached |= arrives
    crossing.azimuth_true, crossing.z_true = flight.phi - atan2(flight.across, flight.along), flight.z


@routine
def _arrive(flights: Record, radius: float, step: int, crossings: Record) -> None:
    """Fly out to a cylinder. A particle that decays on the way leaves the rest of it to its daughter."""
    for i in range(LANES):
        crossing = lane(crossings, i)
        crossing.reached, crossing.has_rphi, crossing.has_z, crossing.radiated = False, False, False, 0.0
        start_stream(lane(flights, i), random.TRACKING, step)
    while True:  # twice at most: a daughter does not decay
        for i in range(LANES):
            _fly_to(lane(flights, i), radius, lane(crossings, i))
        if not decay_in_flight(flights):
            break


@routine
def transport(flights: Record, layers: Records, tracker: Record, crossings: Records) -> None:
    """Take a batch through the layers outside each particle's origin, and fill each layer's crossings."""
    for index in range(len(layers)):
        layer, step = layers[index], FIRST_LAYER_STEP + 3 * index
        _arrive(flights, layer.radius, step, crossings[index])
        if layer.silicon >= 0:
            _leave_hits(flights, layer, tracker, step + 1, crossings[index])
        _pass_through(flights, layer, tracker, step + 2, crossings[index])
