"""A track on its way through the identification devices, and what each species would have given there."""

import numpy as np

from y4s.core import random
from y4s.core.constants import M_MUON
from y4s.core.jit import inlined, routine
from y4s.core.jit.lanes import LANES, batch_type, lane
from y4s.core.maths.elementary import atan2
from y4s.core.records import Record
from y4s.detector.incoming import GENERATED, stream_of
from y4s.detector.species import MUON, PION

PROBE = batch_type(
    ("p", "f8"),  # in the chamber
    ("tan_lambda", "f8"),
    ("sec_lambda", "f8"),
    ("bending_radius", "f8"),
    ("negative", "i8"),
    ("path", "f8"),  # from the origin to the calorimeter
    ("leaves", "i8"),  # its helix gets there
    # What comes out of the chamber: the particle, its daughter, or nothing that lies on the track.
    ("arrives", "i8"),
    ("species", "i8"),
    ("mass", "f8"),
    ("if_absent", "f8"),  # the likelihood of the signals outside the chamber, had nothing come out
    ("key", "u8"),  # as in FLIGHT
    ("stream", "i8"),
    ("state", "u8"),
    # In the device at hand:
    ("covered", "i8"),
    ("fired", "i8"),
    ("signal", "f8"),
    ("width", "f8"),
    ("scale", "f8"),  # what else the device needs for every hypothesis
    # Of the Cherenkov counter that it crosses:
    *((name, "f8") for name in ("per_index", "photons", "efficiency", "false_light", "tail")),
)

# One species. The two likelihoods are of the dE/dx, and of all signals outside the chamber if it gets there.
HYPOTHESIS = batch_type(("energy", "f8"), ("per_beta", "f8"), ("inside", "f8"), ("outside", "f8"))

# A track's random streams.
_DECAY_STEP, IONISATION_STEP, TIME_STEP, CHERENKOV_STEP, SHOWER_STEP, MUON_STEP = range(6)


@inlined
def start_stream(probe: Record, step: int) -> None:
    random.start_in(probe, probe.key, random.IDENTIFICATION, stream_of(GENERATED, probe.stream, step))


@inlined
def points_at(probe: Record, device: Record) -> bool:
    return bool((device.tan_lambda_min < probe.tan_lambda) & (probe.tan_lambda <= device.tan_lambda_max))


@inlined
def arc_to(probe: Record, radius: float) -> float:
    """The transverse arc from the origin to a cylinder, or half a turn if the track curls up inside it."""
    sine = min(0.5 * radius / probe.bending_radius, 1.0)
    return float(2.0 * probe.bending_radius * atan2(sine, np.sqrt(1.0 - sine * sine)))


@inlined
def _extrapolate(flight: Record, setup: Record, probe: Record) -> None:
    probe.p, probe.tan_lambda, probe.sec_lambda = flight.p, flight.tan_lambda, flight.sec_lambda
    probe.bending_radius = flight.p / abs(flight.bending * flight.sec_lambda)
    probe.negative, probe.key, probe.stream = flight.bending < 0.0, flight.key, flight.stream
    forward, backward = setup.z_max, -setup.z_min
    to_end_cap = (forward if flight.tan_lambda > 0.0 else backward) / abs(flight.tan_lambda)
    to_barrel = arc_to(probe, setup.radius)
    probe.leaves = (2.0 * probe.bending_radius > setup.radius) | (to_end_cap < to_barrel)
    probe.path = min(to_barrel, to_end_cap) * flight.sec_lambda


@inlined
def _come_out(flight: Record, setup: Record, probe: Record) -> None:
    """The daughter of a decay on the way either passes for a muon with the track's momentum, or is missed."""
    flown = np.sqrt(flight.along**2 + flight.across**2) * flight.sec_lambda
    decays = flight.range < probe.path - flown
    pion_match, kaon_match, species, mass = setup.pion_match, setup.kaon_match, flight.species, flight.mass
    start_stream(probe, _DECAY_STEP)
    follows = random.uniform(probe) < (pion_match if species == PION else kaon_match)
    probe.arrives = (not decays) | (follows & (flight.decays_here != 0))
    probe.species, probe.mass = MUON if decays else species, M_MUON if decays else mass
    probe.if_absent = 1.0


@routine
def start_probes(flights: Record, setup: Record, probes: Record) -> None:
    for i in range(LANES):
        _extrapolate(lane(flights, i), setup, lane(probes, i))
        _come_out(lane(flights, i), setup, lane(probes, i))


@routine
def start_hypothesis(probes: Record, mass: float, hypotheses: Record) -> None:
    for i in range(LANES):
        p, hypothesis = lane(probes, i).p, lane(hypotheses, i)
        hypothesis.energy = energy = np.sqrt(p * p + mass * mass)
        hypothesis.per_beta, hypothesis.inside, hypothesis.outside = energy / p, 1.0, 1.0


@inlined
def true_energy(probe: Record) -> float:
    return float(np.sqrt(probe.p**2 + probe.mass**2))


@inlined
def weigh_outside(probe: Record, hypothesis: Record, if_fired: float, if_silent: float) -> None:
    """Take in a device's likelihood for one hypothesis."""
    likelihood = if_fired if probe.fired else if_silent
    hypothesis.outside *= likelihood if probe.covered else 1.0


@inlined
def weigh_absence(probe: Record, if_fired: float, if_silent: float) -> None:
    """The same, had nothing come out of the chamber."""
    likelihood = if_fired if probe.fired else if_silent
    probe.if_absent *= likelihood if probe.covered else 1.0
