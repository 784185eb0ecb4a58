"""The detector stage: particles in; tracks, photons and hits out."""

import math
from typing import NamedTuple

import numpy as np

from y4s.core import random
from y4s.core.fourvector import moved, norm, position_of
from y4s.core.jit import kernel, routine
from y4s.core.measured import HIT, PHOTON, TRACK
from y4s.core.records import Floats, Integers, Jagged, Record, Records
from y4s.detector import tables
from y4s.detector.calorimeter import detect_photon
from y4s.detector.chamber import find_track, measure_track
from y4s.detector.covariance import set_helix
from y4s.detector.flight import FLIGHT, Event, draw_decay_length, helix_now, launch, start_stream
from y4s.detector.identification import CODES, MASSES, identify, species_of
from y4s.detector.intake import CHARGED, GAMMA, RADIATING, Intake, take_in
from y4s.detector.settings import DetectorSettings
from y4s.detector.trackfit import FILTER, fit_tracks
from y4s.detector.transport import CHAMBER_STEP, CROSSING, LAUNCH_STEP, transport


class Measured(NamedTuple):
    tracks: Jagged  # of TRACK
    photons: Jagged  # of PHOTON
    hits: Jagged | None  # of HIT


@routine
def _launch_all(
    particles: Records, roles: Records, tracker: Record, event: Event, rng: Record, flights: Records
) -> int:
    count = 0
    for index in range(len(particles)):
        if roles[index] >= CHARGED:
            particle, flight = particles[index], flights[count]
            count += 1
            launch(flight, particle, species_of(particle.pdg), tracker.alpha)
            start_stream(rng, event, random.TRACKING, index, LAUNCH_STEP)
            flight.index, flight.matched = index, random.uniform(rng) < tracker.matching_efficiency
            if particle.n_daughters != 0:
                end = position_of(particles[particle.first_daughter])
                flight.range = norm(moved(end, position_of(particle), -1.0))
            elif tracker.tails:
                draw_decay_length(flight, rng)
    for i in range(count):
        set_helix(flights[i], helix_now(flights[i])[0])
    return count


@routine
def _find_tracks(
    flights: Records,
    tracker: Record,
    curves: tuple[Floats, Floats],
    event: Event,
    rng: Record,
    tracks: Records,
    states: Records,
) -> int:
    """Start a track for each particle that the drift chamber finds, and identify it."""
    efficiency, rates = curves
    count = 0
    for i in range(len(flights)):
        flight = flights[i]
        start_stream(rng, event, random.IDENTIFICATION, flight.index, 0)  # whether it is seen, and as what
        if flight.alive and find_track(flight, tracker, efficiency, rng):
            track, state = tracks[count], states[count]
            count += 1
            species = identify(rates, flight.species, flight.p, rng) if tracker.tails else flight.species
            track.identity, track.mass, track.mc = CODES[species], MASSES[species], flight.index
            for parameter in range(5):
                track.helix_true[parameter] = flight.helix[parameter]
            state.flight, state.first_radius = i, flight.birth_radius
    for i in range(count):
        flight = flights[states[i].flight]
        start_stream(rng, event, random.TRACKING, flight.index, CHAMBER_STEP)
        measure_track(flight, tracker, rng, tracks[i])
    return count


@routine
def _count_hits(track: Record, layers: Records, crossings: Records) -> None:
    n_rphi, n_z, n_3d, first_layer = 0, 0, 0, -1
    for index in range(len(layers) - 1, -1, -1):
        crossing = crossings[index]
        n_rphi += int(crossing.has_rphi)
        n_z += int(crossing.has_z)
        n_3d += int(crossing.has_rphi and crossing.has_z)
        if crossing.has_rphi or crossing.has_z:
            first_layer = layers[index].silicon
    track.n_rphi, track.n_z, track.n_3d, track.first_layer = n_rphi, n_z, n_3d, first_layer


@routine
def _store_hits(hits: Records, count: int, track: int, layers: Records, crossings: Records) -> int:
    for index in range(len(layers)):
        crossing, radius = crossings[index], layers[index].radius
        if crossing.has_rphi or crossing.has_z:
            hit = hits[count]
            count += 1
            hit.x = radius * math.cos(crossing.azimuth) if crossing.has_rphi else math.nan
            hit.y = radius * math.sin(crossing.azimuth) if crossing.has_rphi else math.nan
            hit.z = crossing.z if crossing.has_z else math.nan
            hit.x_true = radius * math.cos(crossing.azimuth_true)
            hit.y_true = radius * math.sin(crossing.azimuth_true)
            hit.z_true = crossing.z_true
            hit.layer, hit.track = layers[index].silicon, track
            hit.wrong_rphi = crossing.wrong_rphi and crossing.has_rphi
            hit.wrong_z = crossing.wrong_z and crossing.has_z
    return count


@routine
def _detect_radiation(
    calorimeter: Record, radius: float, crossing: Record, rng: Record, photon: Record
) -> bool:
    origin = (
        radius * math.cos(crossing.azimuth_true),
        radius * math.sin(crossing.azimuth_true),
        crossing.z_true,
    )
    pt = crossing.radiated / math.sqrt(1.0 + crossing.tan_lambda**2)
    momentum = pt * math.cos(crossing.phi), pt * math.sin(crossing.phi), pt * crossing.tan_lambda
    return detect_photon(calorimeter, origin, momentum, rng, photon)


@routine
def _detect_photons(
    particles: Records,
    roles: Records,
    layers: Records,
    crossings: Records,
    calorimeter: Record,
    event: Event,
    rng: Record,
    photons: Records,
) -> int:
    """Measure the event's photons, and those that its electrons radiated in the layers."""
    count, flight = 0, -1
    for index in range(len(particles)):
        flight += roles[index] >= CHARGED
        if roles[index] == GAMMA:
            particle, photon = particles[index], photons[count]
            start_stream(rng, event, random.CALORIMETER, index, 0)
            photon.mc = index
            momentum = particle.px, particle.py, particle.pz
            count += detect_photon(calorimeter, position_of(particle), momentum, rng, photon)
        for layer in range(len(layers) if roles[index] == RADIATING else 0):
            crossing = crossings[flight, layer]
            if crossing.radiated > 0.0:
                start_stream(rng, event, random.CALORIMETER, index, layer)
                photons[count].mc = index
                count += _detect_radiation(calorimeter, layers[layer].radius, crossing, rng, photons[count])
    return count


@kernel
def _simulate(
    intake: Intake,
    seed: int,
    first_event: int,
    detector: tuple[Records, Records, Records, tuple[Floats, Floats]],
    scratch: tuple[Records, Records, Records, Records],
    outputs: tuple[Records, Records, Records],
    ends: Integers,
) -> None:
    """Fill the tracks, the photons and, if there is room for any, the hits; `ends` takes their offsets."""
    layers, trackers, calorimeters, curves = detector
    streams, all_flights, states, crossings = scratch
    tracker, calorimeter, rng = trackers[0], calorimeters[0], streams[0]
    all_tracks, photons, hits = outputs
    n_tracks, n_photons, n_hits = ends[0, 0], ends[1, 0], ends[2, 0]
    for i in range(len(intake.offsets) - 1):
        event, start, stop = (seed, first_event + i), intake.offsets[i], intake.offsets[i + 1]
        particles, roles = intake.rows[start:stop], intake.roles[start:stop]
        flights = all_flights[: _launch_all(particles, roles, tracker, event, rng, all_flights)]
        transport(flights, layers, tracker, event, rng, crossings)
        found = _find_tracks(flights, tracker, curves, event, rng, all_tracks[n_tracks:], states)
        tracks = all_tracks[n_tracks : n_tracks + found]
        fit_tracks(tracks, states, layers, crossings, tracker)
        for track in range(found):
            _count_hits(tracks[track], layers, crossings[states[track].flight])
            if len(hits) > 0:
                n_hits = _store_hits(hits, n_hits, track, layers, crossings[states[track].flight])
        n_tracks += found
        n_photons += _detect_photons(
            particles, roles, layers, crossings, calorimeter, event, rng, photons[n_photons:]
        )
        ends[0, i + 1], ends[1, i + 1], ends[2, i + 1] = n_tracks, n_photons, n_hits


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
        most = np.diff(intake.offsets).max(initial=0)
        scratch = (
            random.new_streams(),
            np.zeros(most, FLIGHT),
            np.zeros(most, FILTER),
            np.zeros((most, n_layers), CROSSING),
        )
        ends = np.zeros((len(outputs), len(intake.offsets)), np.int64)
        with np.errstate(over="ignore"):  # the random streams wrap around, which plain Python would warn of
            _simulate(intake, seed, first_event, self._tables, scratch, outputs, ends)
        tracks, photons, hits = (Jagged(out[: end[-1]], end) for out, end in zip(outputs, ends, strict=True))
        return Measured(tracks, photons, hits if keep_hits else None)
