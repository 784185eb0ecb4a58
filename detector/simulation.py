"""The detector stage: particles in; tracks, photons and hits out."""

from collections import namedtuple
from typing import NamedTuple

import numpy as np

from y4s.core import random
from y4s.core.fourvector import position_of
from y4s.core.jit import inlined, kernel
from y4s.core.jit.lanes import LANES, lane, new_batches
from y4s.core.jit.prefetch import prefetch_after
from y4s.core.measured import HIT, PHOTON, TRACK
from y4s.core.records import Floats, Integers, Jagged, Record, Records
from y4s.detector import tables
from y4s.detector.calorimeter import detect_photon
from y4s.detector.chamber import find_tracks, measure_tracks
from y4s.detector.covariance import ESTIMATE
from y4s.detector.flight import FLIGHT, launch, load
from y4s.detector.intake import CHARGED, GAMMA, RADIATING, Intake, take_in
from y4s.detector.readout import count_hits, detect_radiated, store_hits, store_track
from y4s.detector.settings import DetectorSettings
from y4s.detector.trackfit import FILTER, fit_tracks
from y4s.detector.transport import CROSSING, transport


class Measured(NamedTuple):
    tracks: Jagged  # of TRACK
    photons: Jagged  # of PHOTON
    hits: Jagged | None  # of HIT


_Scratch = namedtuple("_Scratch", "rng flights estimates states crossings")


@inlined
def _load_batch(
    intake: Intake, start: int, seed: int, first_event: int, alpha: float, flights: Record
) -> int:
    """Fill the lanes with the next charged particles. Returns where the following batch starts."""
    count, stop = 0, start
    while stop < len(intake.followed) and count < LANES:
        entry = intake.followed[stop]
        stop += 1
        prefetch_after(intake.rows[entry.row : entry.row + 3])  # about one in three is followed
        if entry.role != GAMMA:
            flight = lane(flights, count)
            load(flight, intake.rows, entry.row, intake.offsets[entry.event], alpha)
            flight.key = random.event_key(seed, first_event + entry.event)
            count += 1
    for i in range(count, LANES):
        lane(flights, i).alive = False
    return stop


@kernel
def _simulate(
    intake: Intake,
    seed: int,
    first_event: int,
    detector: tuple[Records, Records, Records, tuple[Floats, Floats]],
    scratch: _Scratch,
    outputs: tuple[Records, Records, Records],
    counts: tuple[Integers, ...],  # of each output, by event
) -> None:
    """Fill the tracks, the photons and, if there is room for any, the hits; and count them by event.

    Charged particles go through in batches, which pay no heed to where events end.
    """
    layers, trackers, calorimeters, curves = detector
    tracker, calorimeter = trackers[0], calorimeters[0]
    rng, flights, estimates, states = (
        scratch.rng[0],
        scratch.flights[0],
        scratch.estimates[0],
        scratch.states[0],
    )
    crossings = scratch.crossings
    (tracks, photons, hits), (tracks_in, photons_in, hits_in) = outputs, counts
    n_tracks = n_photons = n_hits = stop = 0
    while stop < len(intake.followed):
        start, stop = stop, _load_batch(intake, stop, seed, first_event, tracker.alpha, flights)
        launch(flights, tracker, estimates)
        transport(flights, layers, tracker, crossings)
        find_tracks(flights, tracker, curves, estimates)
        measure_tracks(flights, tracker, estimates)
        fit_tracks(estimates, states, layers, crossings, tracker)

        i = 0
        for entry in intake.followed[start:stop]:
            event, index, seen = entry.event, entry.row - intake.offsets[entry.event], 0
            if entry.role == GAMMA:
                particle, photon = intake.rows[entry.row], photons[n_photons]
                random.start(rng, seed, first_event + event, random.CALORIMETER, index)
                photon.mc, momentum = index, (particle.px, particle.py, particle.pz)
                seen += detect_photon(calorimeter, position_of(particle), momentum, rng, photon)
            elif entry.role == RADIATING:
                flight = lane(flights, i)
                seen += detect_radiated(flight, layers, crossings, i, calorimeter, rng, photons[n_photons:])
            n_photons, photons_in[event] = n_photons + seen, photons_in[event] + seen
            if entry.role != GAMMA and lane(estimates, i).found:
                prefetch_after(tracks[n_tracks : n_tracks + 1])
                store_track(lane(estimates, i), index, tracks[n_tracks])
                count_hits(tracks[n_tracks], layers, crossings, i)
                if len(hits) > 0:
                    left = store_hits(hits[n_hits:], tracks_in[event], layers, crossings, i)
                    n_hits, hits_in[event] = n_hits + left, hits_in[event] + left
                n_tracks, tracks_in[event] = n_tracks + 1, tracks_in[event] + 1
            i += entry.role != GAMMA


class Detector:
    """A detector, ready to measure events. Several threads can use one at a time."""

    def __init__(self, settings: DetectorSettings) -> None:
        self.settings = settings
        self._tables = (
            tables.layer_table(settings),
            tables.tracker_table(settings),
            tables.calorimeter_table(settings),
            (
                np.array([settings.chamber.efficiency_pt, settings.chamber.efficiency]),
                tables.identification_table(settings.identification),
            ),
        )

    def simulate(self, particles: Jagged, seed: int, first_event: int, keep_hits: bool = False) -> Measured:
        """Measure each event. A particle's result depends on itself, its index, its event and the seed."""
        intake = take_in(particles, first_event, self.settings.chamber.inner_radius)
        n_layers, n_charged = len(self._tables[0]), intake.counts[CHARGED] + intake.counts[RADIATING]
        outputs = (
            np.zeros(n_charged, TRACK),
            np.zeros(intake.counts[GAMMA] + intake.counts[RADIATING] * n_layers, PHOTON),
            np.zeros(n_charged * len(self.settings.silicon) if keep_hits else 0, HIT),
        )
        batches = new_batches(FLIGHT), new_batches(ESTIMATE), new_batches(FILTER)
        scratch = _Scratch(random.new_streams(), *batches, new_batches(CROSSING, n_layers))
        counts = np.zeros((len(outputs), len(intake.offsets) - 1), np.int64)
        _simulate(intake, seed, first_event, self._tables, scratch, outputs, tuple(counts))
        ends = np.hstack([np.zeros((len(outputs), 1), np.int64), counts.cumsum(axis=1)])
        tracks, photons, hits = (Jagged(out[: end[-1]], end) for out, end in zip(outputs, ends, strict=True))
        return Measured(tracks, photons, hits if keep_hits else None)
