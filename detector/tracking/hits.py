"""The hits that a charged particle leaves in a layer of silicon."""

import math

import numpy as np

from y4s.core import random
from y4s.core.jit import inlined, routine
from y4s.core.jit.lanes import LANES, batch_type, lane
from y4s.core.records import Record
from y4s.detector.tracking.flight import start_stream

# What a particle left in one layer.
CROSSING = batch_type(
    ("azimuth", "f8"),  # as measured
    ("z", "f8"),
    ("azimuth_true", "f8"),
    ("z_true", "f8"),
    ("phi", "f8"),  # as it left the layer
    ("tan_lambda", "f8"),
    ("p", "f8"),
    ("phi_spread", "f8"),  # the width of its scattering there
    ("radiated", "f8"),  # the energy of a bremsstrahlung photon in that direction, if any
    ("reached", "i8"),  # the layer's radius
    ("inside", "i8"),  # and a ladder there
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
    wrong_rphi = (fate_rphi < wrong) | (flight.wrong_match & layer.pixels)
    crossing.azimuth = crossing.azimuth_true + (stray_rphi if wrong_rphi else error_rphi) / layer.radius
    line = flight.z + flight.wrong_shift * flight.wrong_match
    crossing.z = line + (stray_z if fate_z < wrong else error_z)
    crossing.wrong_rphi, crossing.wrong_z = wrong_rphi, (fate_z < wrong) | flight.wrong_match
    seen = crossing.inside & flight.leaves_hits & (layer.z_min < flight.z) & (flight.z < layer.z_max)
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
def leave_hits(flights: Record, layer: Record, tracker: Record, step: int, crossings: Record) -> None:
    for i in range(LANES):
        _leave_hit(lane(flights, i), layer, step, lane(crossings, i))
    for i in range(LANES if layer.misaligned else 0):
        if lane(crossings, i).reached:
            _misplace_hit(lane(flights, i), layer, tracker.misalignment_seed, lane(crossings, i))
