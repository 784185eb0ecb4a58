"""Slow tracks that only the silicon finds. The usual fit measures them, from a rough start."""

import math

from y4s.core import random
from y4s.core.jit import routine
from y4s.core.jit.lanes import LANES, lane
from y4s.core.records import Record, Records
from y4s.detector.cylinders import helix_change
from y4s.detector.tracking.covariance import add_mode, clear_covariance, set_helix
from y4s.detector.tracking.flight import CHAMBER_STEP, LAUNCH_STEP, go_back, helix_now, start_stream

# The errors of the finder's estimate at its last hit: cm, rad, and relative in ω. With larger ones the fit
# would not be linear. It takes them for a measurement, which flatters the momentum by up to a factor of two.
_OFFSET, _ANGLE, _CURVATURE = 0.02, 0.02, 0.04
# The finder follows a particle until it is this slow, scatters this widely, or grazes a layer.
_SLOWEST = 0.35  # βγ
_WIDEST = 0.1  # rad, in φ
_STEEPEST = 0.4  # the cosine of the angle of incidence in r-φ


@routine
def _count_hits(crossings: Records, i: int, stop: int) -> int:
    count = 0
    for index in range(stop):
        count += lane(crossings[index], i).has_rphi & lane(crossings[index], i).has_z
    return count


@routine
def _last_hit(flight: Record, crossings: Records, i: int) -> int:
    """The last layer with a hit that the finder can reach, or −1."""
    last = -1
    for index in range(len(crossings)):
        crossing = lane(crossings[index], i)
        if crossing.reached:
            grazes = math.cos(crossing.phi - crossing.azimuth_true) < _STEEPEST
            if grazes or crossing.p < _SLOWEST * flight.mass or crossing.phi_spread > _WIDEST:
                break
            last = index if crossing.has_rphi and crossing.has_z else last
    return last


@routine
def find_alone(flights: Record, layers: Records, tracker: Record, crossings: Records, tracks: Record) -> None:
    """Try the particles that the chamber did not find. Each that is found goes back to its last hit."""
    for i in range(LANES if tracker.alone_efficiency > 0.0 else 0):
        flight, track = lane(flights, i), lane(tracks, i)
        if track.found or flight.kinked or flight.wrong_match:
            continue
        last = _last_hit(flight, crossings, i)
        n_hits = _count_hits(crossings, i, last + 1)
        start_stream(flight, random.SILICON_ALONE, LAUNCH_STEP)
        if n_hits >= tracker.alone_min_hits and random.uniform(flight) < tracker.alone_efficiency:
            crossing = lane(crossings[last], i)
            if crossing.p**2 < tracker.alone_max_pt**2 * (1.0 + crossing.tan_lambda**2):
                go_back(flight, layers[last].radius, crossing)
                track.found = track.alone = True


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
        add_mode(track, helix_change(helix, place, local), 1.0, random.normal(flight), 1.0)
    track.matched, track.first_radius = True, 0.0
    track.last_radius = math.hypot(flight.along, flight.across) * (1.0 + 1e-6)


@routine
def start_alone(flights: Record, tracks: Record) -> None:
    """Replace the chamber's measurement, where there is none, by a start at the last hit."""
    for i in range(LANES):
        if lane(tracks, i).alone:
            _start(lane(flights, i), lane(tracks, i))


@routine
def confirm_alone(tracker: Record, crossings: Records, tracks: Record) -> None:
    """After the fit: drop a track that has gone astray, or left too many of its hits off its road."""
    for i in range(LANES):
        track = lane(tracks, i)
        if track.alone:
            is_helix = 1.0 + track.d0 * track.omega > 0.0
            track.found = is_helix and _count_hits(crossings, i, len(crossings)) >= tracker.alone_min_hits
