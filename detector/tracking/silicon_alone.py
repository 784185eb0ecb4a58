"""Slow tracks that only the silicon finds. The usual fit measures them, from a rough start."""

import math

from y4s.core import random
from y4s.core.jit import routine
from y4s.core.jit.lanes import LANES, lane
from y4s.core.records import Record, Records
from y4s.detector.tracking.covariance import add_mode, clear_covariance, set_helix
from y4s.detector.tracking.cylinders import helix_change
from y4s.detector.tracking.flight import CHAMBER_STEP, LAUNCH_STEP, helix_now, start_stream

# The errors of a circle through a few hits: cm, rad, and relative in ω. That circle comes from the same hits
# as the fit, which therefore gives it almost no weight.
_OFFSET, _ANGLE, _CURVATURE = 0.01, 0.02, 0.04
_DISTRUST = 400.0


@routine
def _is_found(flight: Record, tracker: Record, n_hits: int) -> bool:
    start_stream(flight, random.SILICON_ALONE, LAUNCH_STEP)
    return bool(
        n_hits >= tracker.alone_min_hits
        and flight.p < tracker.alone_max_pt * flight.sec_lambda  # false for one that has stopped
        and not (flight.kinked or flight.wrong_match)
        and random.uniform(flight) < tracker.alone_efficiency
    )


@routine
def find_alone(flights: Record, tracker: Record, crossings: Records, tracks: Record) -> None:
    """Try the particles that the chamber did not find."""
    for i in range(LANES if tracker.alone_efficiency > 0.0 else 0):
        flight, track, n_hits = lane(flights, i), lane(tracks, i), 0
        if not track.found:
            for index in range(len(crossings)):
                n_hits += lane(crossings[index], i).has_rphi & lane(crossings[index], i).has_z
            track.found = track.alone = _is_found(flight, tracker, n_hits)


@routine
def _start(flight: Record, track: Record) -> None:
    helix, place = helix_now(flight)
    set_helix(track, helix)
    clear_covariance(track)
    start_stream(flight, random.SILICON_ALONE, CHAMBER_STEP)
    secant = flight.sec_lambda
    for local in (
        (_OFFSET, 0.0, 0.0, 0.0, 0.0),
        (0.0, _ANGLE * secant, 0.0, 0.0, 0.0),
        (0.0, 0.0, _CURVATURE * helix[2], 0.0, 0.0),
        (0.0, 0.0, 0.0, _OFFSET, 0.0),
        (0.0, 0.0, 0.0, 0.0, _ANGLE * secant**2),
    ):
        add_mode(track, helix_change(helix, place, local), 1.0, random.normal(flight), _DISTRUST)
    track.matched, track.first_radius = True, 0.0
    track.last_radius = math.hypot(flight.along, flight.across) * (1.0 + 1e-6)


@routine
def start_alone(flights: Record, tracks: Record) -> None:
    """Replace the chamber's measurement, where there is none, by a start at the last layer crossed."""
    for i in range(LANES):
        if lane(tracks, i).alone:
            _start(lane(flights, i), lane(tracks, i))
