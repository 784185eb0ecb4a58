"""The drift chamber: it finds a track and measures its helix, with the errors of evenly spaced layers."""

import math

from y4s.core import random
from y4s.core.jit import routine
from y4s.core.records import Floats, Record
from y4s.detector.covariance import set_helix, shifted, widen
from y4s.detector.curves import locate, value_at
from y4s.detector.cylinders import after_arc, helix_change, next_crossing
from y4s.detector.flight import decay, helix_now, move_to, omega_of
from y4s.detector.material import highland_variance

_SLOWEST = 0.2  # βγ below which a particle loses too much energy in the gas to follow a helix


@routine
def _span(flight: Record, tracker: Record) -> tuple[float, float]:
    """The arc to where the track leaves the chamber, turns back or decays, and the layers on the way."""
    along, across, omega = flight.along, flight.across, omega_of(flight)
    start = math.sqrt(along**2 + across**2)
    if start >= tracker.outer_radius or not tracker.z_min < flight.z < tracker.z_max:
        return 0.0, 0.0
    to_wall = next_crossing(along, across, omega, tracker.outer_radius)[2]
    arc = to_wall
    if to_wall < 0.0:
        arc = (math.pi - math.atan2(abs(omega) * along, 1.0 + omega * across)) / abs(omega)
    to_end_plate = (tracker.z_max if flight.tan_lambda > 0.0 else tracker.z_min) - flight.z
    if arc * abs(flight.tan_lambda) > abs(to_end_plate):
        arc = to_end_plate / flight.tan_lambda
    arc = min(arc, flight.range / flight.sec_lambda)
    end = tracker.outer_radius
    if arc != to_wall:
        along, across, _ = after_arc(along, across, omega, arc)
        end = math.sqrt(along**2 + across**2)
    return arc, (end - max(start, tracker.inner_radius)) * tracker.layers_per_cm


@routine
def find_track(flight: Record, tracker: Record, efficiency: Floats, rng: Record) -> bool:
    """Whether a particle gives a track. Notes the stretch over which it is measured.

    A pion or kaon that decays in the inner half of the chamber gives way to its daughter.
    """
    chance = random.uniform(rng)
    arc, layers = 0.0, 0.0
    for _ in range(2):
        arc, layers = _span(flight, tracker)
        kinks = flight.decays_here and arc == flight.range / flight.sec_lambda
        if not kinks or layers > 0.5 * tracker.layers_per_cm * (tracker.outer_radius - tracker.inner_radius):
            break
        move_to(flight, after_arc(flight.along, flight.across, omega_of(flight), arc))
        decay(flight, rng)
    flight.chamber_arc, flight.chamber_layers = arc, layers
    return (
        layers >= tracker.min_layers
        and flight.p > _SLOWEST * flight.mass
        and tracker.tan_lambda_min < flight.tan_lambda < tracker.tan_lambda_max
        and chance < value_at(efficiency, 1, locate(efficiency, flight.p / flight.sec_lambda))
    )


@routine
def measure_track(flight: Record, tracker: Record, rng: Record, track: Record) -> None:
    """Give a blank track the measured helix, and the covariance that a fit with its mass would find.

    The error is a sum of independent modes. Those of the hits are the Legendre polynomials along the track,
    up to the parabola in r-φ and the line in z. Those of the gas are what a least-squares fit of the same
    polynomials makes of continuous scattering, without their correlations.
    """
    helix, place = helix_now(flight)
    arc, layers, mass = flight.chamber_arc, flight.chamber_layers, track.mass
    p, secant, per_arc = flight.p, flight.sec_lambda, 1.0 / arc
    thickness = arc * secant / tracker.gas_radiation_length
    logarithm = math.log(thickness * (flight.energy / p) ** 2)
    gas = math.sqrt(highland_variance(thickness, logarithm, p, flight.energy)) * secant
    assumed = (p * p + mass * mass) / flight.energy**2  # the gas's variance for that mass, over the true one
    rphi, z = tracker.resolution_rphi / math.sqrt(layers), tracker.resolution_z / math.sqrt(layers)
    root3, root5 = math.sqrt(3.0), math.sqrt(5.0)
    modes = (
        (rphi, 1.0, (1.0, 0.0, 0.0, 0.0, 0.0)),
        (rphi * root3, 1.0, (-1.0, 2.0 * per_arc, 0.0, 0.0, 0.0)),
        (rphi * root5, 1.0, (1.0, -6.0 * per_arc, -12.0 * per_arc**2, 0.0, 0.0)),
        (z, 1.0, (0.0, 0.0, 0.0, 1.0, 0.0)),
        (z * root3, 1.0, (0.0, 0.0, 0.0, -1.0, 2.0 * per_arc)),
        (gas * math.sqrt(8 / 35), assumed, (0.0, 1.0, 0.0, 0.0, 0.0)),
        (gas * math.sqrt(10 / 7), assumed, (0.0, 0.0, per_arc, 0.0, 0.0)),
        (gas * math.sqrt(13 / 35), assumed, (0.0, 0.0, 0.0, 0.0, secant)),
    )
    measured = helix
    for size, scale, shape in modes:
        change = helix_change(helix, place, shape)
        measured = shifted(measured, change, size * random.normal(rng))
        widen(track, change, scale * size * size)
    set_helix(track, measured)
