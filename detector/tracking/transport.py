"""The true path of a charged particle through the layers."""

import numpy as np

from y4s.core import random
from y4s.core.jit import inlined, routine
from y4s.core.jit.lanes import LANES, lane
from y4s.core.maths.elementary import atan2
from y4s.core.records import Record, Records
from y4s.detector.cylinders import next_crossing
from y4s.detector.material.electromagnetic import (
    energy_after,
    hard_scatter,
    highland_variance,
    radiated_share,
)
from y4s.detector.material.layers import covers
from y4s.detector.species import ELECTRON
from y4s.detector.tracking.flight import (
    FIRST_LAYER_STEP,
    decay_in_flight,
    deflect,
    meet_nuclei,
    move_to,
    omega_of,
    start_stream,
)
from y4s.detector.tracking.hits import leave_hits


@inlined
def _scatter(flight: Record, layer: Record, tracker: Record, step: int, inside: int) -> None:
    start_stream(flight, random.TRACKING, step)
    normals = random.normal_pair(flight)
    path = flight.sec_lambda * layer.radius / flight.along
    flight.path = path if inside else 0.0
    logarithm = layer.log_material + flight.log_path
    width = np.sqrt(highland_variance(layer.material * flight.path, logarithm, flight.p, flight.energy))
    flight.width, flight.side, flight.up = width, width * normals[0], width * normals[1]
    flight.hard = (random.uniform(flight) < tracker.hard_probability) & (width > 0.0)
    flight.radiates = inside & tracker.tails & (flight.species == ELECTRON)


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
    flight.energy, flight.stopping = energy_after(
        layer.grams * flight.path, energy, flight.mass, flight.stopping
    )
    flight.alive &= flight.energy > flight.mass
    flight.p = np.sqrt(flight.energy**2 - flight.mass**2)
    crossing.p, crossing.phi_spread = flight.p if flight.alive else 0.0, flight.width * flight.sec_lambda
    flight.nuclear_range -= layer.grams * flight.path


@routine
def _pass_through(flights: Record, layer: Record, tracker: Record, step: int, crossings: Record) -> None:
    """Scatter and lose energy in a layer, perhaps stopping or colliding in it."""
    for i in range(LANES):
        _scatter(lane(flights, i), layer, tracker, step, lane(crossings, i).inside)
    for i in range(LANES):
        _add_rare_processes(lane(flights, i), layer, tracker, lane(crossings, i))
    for i in range(LANES):
        _leave_layer(lane(flights, i), layer, lane(crossings, i))
    for i in range(LANES):
        if lane(flights, i).nuclear_range < 0.0:
            meet_nuclei(lane(flights, i), tracker, step)


@inlined
def _fly_to(flight: Record, layer: Record, crossing: Record) -> None:
    along, across, radius = flight.along, flight.across, layer.radius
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
    crossing.inside = crossing.reached & covers(layer, crossing.azimuth_true)


@routine
def _arrive(flights: Record, layer: Record, step: int, crossings: Record) -> None:
    """Fly out to a cylinder. A particle that decays on the way leaves the rest of it to its daughter."""
    for i in range(LANES):
        crossing = lane(crossings, i)
        crossing.reached, crossing.has_rphi, crossing.has_z, crossing.radiated = False, False, False, 0.0
        start_stream(lane(flights, i), random.TRACKING, step)
    while True:  # twice at most: a daughter does not decay
        for i in range(LANES):
            _fly_to(lane(flights, i), layer, lane(crossings, i))
        if not decay_in_flight(flights):
            break


@routine
def transport(flights: Record, layers: Records, tracker: Record, crossings: Records) -> None:
    """Take a batch through the layers outside each particle's origin, and fill each layer's crossings."""
    for index in range(len(layers)):
        layer, step = layers[index], FIRST_LAYER_STEP + 3 * index
        _arrive(flights, layer, step, crossings[index])
        if layer.silicon >= 0:
            leave_hits(flights, layer, tracker, step + 1, crossings[index])
        _pass_through(flights, layer, tracker, step + 2, crossings[index])
