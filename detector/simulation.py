"""The detector stage: particles in; tracks, photons and hits out."""

import math
from typing import NamedTuple

import numpy as np

from y4s.core import random
from y4s.core.errors import InputError
from y4s.core.fourvector import momentum_of, moved, norm, position_of, spatial
from y4s.core.helix import Helix
from y4s.core.jit import kernel, routine
from y4s.core.measured import HIT, PHOTON, TRACK
from y4s.core.records import NEITHER, PARTICLE, Floats, Integers, Jagged, Record, Records
from y4s.detector import tables
from y4s.detector.calorimeter import detect_photon
from y4s.detector.chamber import find_track, measure_track
from y4s.detector.covariance import Covariance
from y4s.detector.flight import FLIGHT, draw_decay_length, helix_now, launch
from y4s.detector.identification import CODES, MASSES, identify, species_of
from y4s.detector.settings import DetectorSettings
from y4s.detector.trackfit import fit_track
from y4s.detector.transport import CROSSING, start_stream, transport

MAX_PARTICLES = 2**15 - 1  # in one event: indices are 16 bits wide
_SMALLEST_PT = 1e-3  # GeV
_IGNORED, _TRACKED, _PHOTON, _FAULTY = range(4)


class Measured(NamedTuple):
    tracks: Jagged  # of TRACK
    photons: Jagged  # of PHOTON
    hits: Jagged | None  # of HIT


@routine
def _role(event: Records, index: int, chamber_radius: float) -> int:
    particle = event[index]
    if particle.n_daughters == 0 and particle.pdg == 22:
        role = _PHOTON
    elif abs(particle.charge) == 1 and not particle.px**2 + particle.py**2 < _SMALLEST_PT**2:
        role = _TRACKED
    else:
        return _IGNORED
    if particle.n_daughters != 0:  # such as a hyperon: it must reach the chamber to be seen
        if not 0 <= particle.first_daughter < len(event):
            return _FAULTY
        daughter = event[particle.first_daughter]
        if daughter.x**2 + daughter.y**2 < chamber_radius**2:
            return _IGNORED
    finite = math.isfinite(particle.px + particle.py + particle.pz + particle.x + particle.y + particle.z)
    return role if finite and (role == _PHOTON or 0.0 < particle.mass < math.inf) else _FAULTY


@kernel
def _assign_roles(particles: Records, offsets: Integers, chamber_radius: float, roles: Records) -> int:
    """Say what becomes of each particle, and count the electrons that can radiate."""
    electrons = 0
    for i in range(len(offsets) - 1):
        event = particles[offsets[i] : offsets[i + 1]]
        for index in range(len(event)):
            role = _role(event, index, chamber_radius)
            roles[offsets[i] + index] = role
            electrons += int(role == _TRACKED and abs(event[index].pdg) == 11)
    return electrons


@routine
def _store_fit(track: Record, helix: Helix, covariance: Covariance, species: int) -> None:
    for row in range(5):
        track.helix[row] = helix[row]
        for column in range(row + 1):
            track.cov[row, column] = track.cov[column, row] = covariance[row * (row + 1) // 2 + column]
    track.charge = 1 if helix[2] > 0.0 else -1
    track.identity, track.mass, track.vertex = CODES[species], MASSES[species], NEITHER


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


@kernel
def _simulate(
    particles: Records,
    offsets: Integers,
    roles: Records,
    seed: int,
    first_event: int,
    detector: tuple[Records, Records, Records, Floats, Floats],
    scratch: tuple[Records, Records, Records],
    outputs: tuple[Records, Records, Records],
    ends: Integers,
) -> None:
    """Fill the tracks, the photons and, if there is room for any, the hits; `ends` takes their offsets."""
    layers, trackers, calorimeters, efficiency, rates = detector
    tracker, calorimeter = trackers[0], calorimeters[0]
    rng, flight, crossings = scratch[0][0], scratch[1][0], scratch[2]
    tracks, photons, hits = outputs
    n_tracks, n_photons, n_hits = 0, 0, 0
    for i in range(len(offsets) - 1):
        for row in range(offsets[i], offsets[i + 1]):
            if roles[row] == _IGNORED:
                continue
            particle = particles[row]
            key = seed, first_event + i, row - offsets[i]
            if roles[row] == _PHOTON:
                start_stream(rng, key, random.CALORIMETER, 0)
                momentum = spatial(momentum_of(particle))
                photons[n_photons].mc = key[2]
                n_photons += detect_photon(
                    calorimeter, position_of(particle), momentum, rng, photons[n_photons]
                )
                continue

            track = tracks[n_tracks]
            launch(flight, particle, species_of(particle.pdg), tracker.alpha)
            true_helix = helix_now(flight)[0]
            start_stream(rng, key, random.TRACKING, 0)
            matched = random.uniform(rng) < tracker.matching_efficiency
            if particle.n_daughters != 0:
                daughter = particles[offsets[i] + particle.first_daughter]
                flight.range = norm(moved(position_of(daughter), position_of(particle), -1.0))
            elif tracker.tails:
                draw_decay_length(flight, rng)
            first = 0
            while first < len(layers) and layers[first].radius ** 2 <= particle.x**2 + particle.y**2:
                first += 1
            entered = transport(flight, layers, first, tracker, key, rng, crossings)

            for index in range(first, len(layers)):
                crossing = crossings[index]
                if not matched:
                    crossing.has_rphi, crossing.has_z = False, False
                if crossing.radiated > 0.0:
                    start_stream(rng, key, random.CALORIMETER, index + 1)
                    photon = photons[n_photons]
                    photon.mc = key[2]
                    n_photons += _detect_radiation(calorimeter, layers[index].radius, crossing, rng, photon)
            if not entered:
                continue

            start_stream(rng, key, random.TRACKING, len(layers) + 1)
            arc, chamber_layers = find_track(flight, tracker, efficiency, rng)
            if chamber_layers == 0.0:
                continue
            species = identify(rates, flight.species, flight.p, rng) if tracker.tails else flight.species
            helix, covariance = measure_track(flight, tracker, arc, chamber_layers, MASSES[species], rng)
            helix, covariance = fit_track(
                helix, covariance, MASSES[species], layers, first, crossings, tracker
            )
            _store_fit(track, helix, covariance, species)
            _count_hits(track, layers, crossings)
            track.mc = key[2]
            for parameter in range(5):
                track.helix_true[parameter] = true_helix[parameter]
            if len(hits) > 0:
                n_hits = _store_hits(hits, n_hits, n_tracks - ends[0, i], layers, crossings)
            n_tracks += 1
        ends[0, i + 1], ends[1, i + 1], ends[2, i + 1] = n_tracks, n_photons, n_hits


def _checked_offsets(particles: Jagged) -> Integers:
    if particles.rows.dtype != PARTICLE or particles.rows.ndim != 1:
        raise InputError("The detector takes particles as a flat array of y4s.core.records.PARTICLE.")
    offsets = np.ascontiguousarray(particles.offsets, np.int64)
    counts = np.diff(offsets)
    if len(offsets) == 0 or offsets[0] < 0 or offsets[-1] > len(particles.rows) or np.any(counts < 0):
        raise InputError("The particles' offsets must ascend, and lie within their rows.")
    if np.any(counts > MAX_PARTICLES):
        raise InputError(f"An event has {counts.max()} particles; the limit is {MAX_PARTICLES}.")
    return offsets


class Detector:
    """A detector, ready to measure events. Several threads can use one at a time."""

    def __init__(self, settings: DetectorSettings) -> None:
        self.settings = settings
        self._tables = (
            tables.layer_table(settings),
            tables.tracker_table(settings),
            tables.calorimeter_table(settings),
            np.array([settings.chamber.efficiency_pt, settings.chamber.efficiency]),
            tables.identification_table(settings.identification),
        )

    def simulate(self, particles: Jagged, seed: int, first_event: int, keep_hits: bool = False) -> Measured:
        """Measure each event. A particle's result depends only on itself, its index, its event and the seed."""
        offsets = _checked_offsets(particles)
        rows = np.ascontiguousarray(particles.rows).view(PARTICLE)
        roles = np.zeros(len(rows), np.int8)
        n_electrons = _assign_roles(rows, offsets, self.settings.chamber.inner_radius, roles)
        if np.any(roles == _FAULTY):
            row = int(np.argmax(roles == _FAULTY))
            event = int(np.searchsorted(offsets, row, "right")) - 1
            raise InputError(
                f"Particle {row - offsets[event]} of event {first_event + event} cannot be simulated: its momentum "
                "and position must be finite and, if it is charged, its mass positive and its daughters in its event."
            )
        n_layers, n_tracked = len(self._tables[0]), np.count_nonzero(roles == _TRACKED)
        outputs = (
            np.zeros(n_tracked, TRACK),
            np.zeros(np.count_nonzero(roles == _PHOTON) + n_electrons * n_layers, PHOTON),
            np.zeros(n_tracked * len(self.settings.silicon) if keep_hits else 0, HIT),
        )
        scratch = random.new_streams(), np.zeros(1, FLIGHT), np.zeros(n_layers, CROSSING)
        ends = np.zeros((len(outputs), len(offsets)), np.int64)
        with np.errstate(over="ignore"):  # the random streams wrap around, which plain Python would warn of
            _simulate(rows, offsets, roles, seed, first_event, self._tables, scratch, outputs, ends)
        tracks, photons, hits = (Jagged(out[: end[-1]], end) for out, end in zip(outputs, ends, strict=True))
        return Measured(tracks, photons, hits if keep_hits else None)
