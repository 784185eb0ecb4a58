"""The true path of a charged particle through the layers, and the hits that it leaves there."""

import math

from y4s.core import random
from y4s.core.jit import inlined, routine
from y4s.core.records import Record, Records, record_type
from y4s.detector.cylinders import after_arc, angle_of, next_crossing
from y4s.detector.flight import Event, decay, deflect, move_to, omega_of, start_stream
from y4s.detector.identification import ELECTRON
from y4s.detector.material import energy_after, highland_variance, radiated_share, scattering_angles

# A particle's random streams: one for its launch, one for the chamber's errors, then three for each layer.
LAUNCH_STEP, CHAMBER_STEP, _FIRST_LAYER_STEP = range(3)

# What one particle left in one layer.
CROSSING = record_type(
    ("azimuth", "f8"),  # as measured
    ("z", "f8"),
    ("azimuth_true", "f8"),
    ("z_true", "f8"),
    ("radiated", "f8"),  # the energy of a bremsstrahlung photon, if any, and its direction
    ("phi", "f8"),
    ("tan_lambda", "f8"),
    ("reached", "?"),
    ("has_rphi", "?"),
    ("has_z", "?"),
    ("wrong_rphi", "?"),
    ("wrong_z", "?"),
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
def _leave_hit(flight: Record, layer: Record, rng: Record, crossing: Record) -> None:
    variance_rphi, variance_z = hit_variances(layer, flight.along, flight.across, flight.tan_lambda)
    error_rphi = math.sqrt(variance_rphi) * random.normal(rng)
    error_z = math.sqrt(variance_z) * random.normal(rng)
    # One number decides a side's fate: a wrong hit at the low end of its range, none at the high end.
    fate_rphi = random.uniform(rng)
    fate_z = fate_rphi if layer.pixels else random.uniform(rng)
    wrong = layer.efficiency * layer.wrong_hit_rate
    crossing.wrong_rphi, crossing.wrong_z = fate_rphi < wrong, fate_z < wrong
    if crossing.wrong_rphi:
        error_rphi = layer.wrong_hit_window * (2.0 * random.uniform(rng) - 1.0)
    if crossing.wrong_z:
        error_z = layer.wrong_hit_window * (2.0 * random.uniform(rng) - 1.0)
    if flight.matched and layer.z_min < flight.z < layer.z_max:
        crossing.has_rphi, crossing.has_z = fate_rphi < layer.efficiency, fate_z < layer.efficiency
    crossing.azimuth = crossing.azimuth_true + error_rphi / layer.radius
    crossing.z = flight.z + error_z


@routine
def _misplace_hit(flight: Record, layer: Record, seed: int, rng: Record, crossing: Record) -> None:
    """Shift a hit, to first order, by what the fit does not know about its sensor's position."""
    azimuth = crossing.azimuth_true
    ladder = int(azimuth / (2.0 * math.pi) % 1.0 * layer.ladders)
    sensor = int((flight.z - layer.z_min) / (layer.z_max - layer.z_min) * layer.sensors_per_ladder)
    random.start(
        rng, seed, ladder * layer.sensors_per_ladder + max(sensor, 0), random.TRACKING, layer.silicon
    )
    cosine, sine, rms = math.cos(azimuth), math.sin(azimuth), layer.shift_sensor_rms
    outwards = layer.shift_x * cosine + layer.shift_y * sine + layer.shift_radius + rms * random.normal(rng)
    around = layer.shift_y * cosine - layer.shift_x * sine + layer.shift_rotation * layer.radius
    around += rms * random.normal(rng)
    lengthwise = layer.shift_z + layer.shift_z_scale * flight.z + rms * random.normal(rng)
    crossing.azimuth += (outwards * flight.across / flight.along - around) / layer.radius
    crossing.z += outwards * flight.tan_lambda * layer.radius / flight.along - lengthwise


@inlined
def _pass_through(flight: Record, layer: Record, tracker: Record, rng: Record, crossing: Record) -> bool:
    """Scatter and lose energy in a layer. False if the particle stops in it."""
    path = flight.sec_lambda * layer.radius / flight.along  # over the layer's thickness
    thickness = layer.material * path
    variance = highland_variance(thickness, layer.log_material + flight.log_path, flight.p, flight.energy)
    side, up = scattering_angles(math.sqrt(variance), flight.p, tracker, rng)
    deflect(flight, (1.0, side, up))
    if flight.species == ELECTRON and tracker.tails:
        crossing.radiated = flight.energy * radiated_share(thickness, rng)
        crossing.phi, crossing.tan_lambda = flight.phi, flight.tan_lambda
        flight.energy -= crossing.radiated
    flight.energy = energy_after(layer.grams * path, flight.energy, flight.mass, flight.stopping)
    if flight.energy <= flight.mass:
        return False
    flight.p = math.sqrt(flight.energy**2 - flight.mass**2)
    return True


@inlined
def _fly_to(flight: Record, radius: float, rng: Record) -> bool:
    """Fly out to a cylinder, perhaps decaying on the way. False if no particle gets there."""
    for _ in range(2):
        omega = omega_of(flight)
        step = next_crossing(flight.along, flight.across, omega, radius)
        if step[2] * flight.sec_lambda < flight.range:
            move_to(flight, step)
            return step[2] >= 0.0
        if not flight.decays_here:
            break
        move_to(flight, after_arc(flight.along, flight.across, omega, flight.range / flight.sec_lambda))
        decay(flight, rng)
    return False


@inlined
def _arrive(flight: Record, radius: float, rng: Record, crossing: Record) -> None:
    crossing.reached, crossing.has_rphi, crossing.has_z, crossing.radiated = False, False, False, 0.0
    if flight.alive and flight.birth_radius < radius:
        flight.alive = crossing.reached = _fly_to(flight, radius, rng)
        crossing.azimuth_true = flight.phi - angle_of(flight.across, flight.along)
        crossing.z_true = flight.z


@routine
def transport(
    flights: Records, layers: Records, tracker: Record, event: Event, rng: Record, crossings: Records
) -> None:
    """Take an event's particles through the layers outside their origins, and fill crossings[flight, layer].

    Each step of one particle waits for its last, so short loops over all of them keep the processor busier.
    """
    for index in range(len(layers)):
        layer, step = layers[index], _FIRST_LAYER_STEP + 3 * index
        for i in range(len(flights)):
            start_stream(rng, event, random.TRACKING, flights[i].index, step)
            _arrive(flights[i], layer.radius, rng, crossings[i, index])
        for i in range(len(flights) if layer.silicon >= 0 else 0):
            flight, crossing = flights[i], crossings[i, index]
            if crossing.reached:
                start_stream(rng, event, random.TRACKING, flight.index, step + 1)
                _leave_hit(flight, layer, rng, crossing)
                if layer.misaligned:
                    _misplace_hit(flight, layer, tracker.misalignment_seed, rng, crossing)
        for i in range(len(flights)):
            flight, crossing = flights[i], crossings[i, index]
            if crossing.reached:
                start_stream(rng, event, random.TRACKING, flight.index, step + 2)
                flight.alive = _pass_through(flight, layer, tracker, rng, crossing)
