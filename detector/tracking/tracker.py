"""Charged particles in; tracks, hits and radiated photons out."""

from collections import namedtuple
from itertools import starmap
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from y4s.core.errors import InputError
from y4s.core.jit import inlined, kernel
from y4s.core.jit.lanes import LANES, lane, new_batches
from y4s.core.jit.prefetch import prefetch_after
from y4s.core.measured import HIT, TRACK
from y4s.core.records import Floats, Jagged, Record, Records
from y4s.detector.identification.likelihoods import identify
from y4s.detector.identification.probe import HYPOTHESIS, PROBE
from y4s.detector.identification.tables import IdentificationTables
from y4s.detector.incoming import DUPLICATE, ENDED, INCOMING, TRACKED, UNSEEN
from y4s.detector.species import SPECIES
from y4s.detector.tracking.chamber import find_tracks, measure_tracks
from y4s.detector.tracking.covariance import ESTIMATE
from y4s.detector.tracking.flight import FLIGHT, launch, load
from y4s.detector.tracking.hits import CROSSING
from y4s.detector.tracking.matching import draw_matches
from y4s.detector.tracking.readout import count_hits, store_hits, store_radiated, store_track
from y4s.detector.tracking.silicon_alone import confirm_alone, find_alone, start_alone
from y4s.detector.tracking.trackfit import FILTER, fit_tracks
from y4s.detector.tracking.transport import transport


class TrackerTables(NamedTuple):
    layers: Records  # every cylinder from the beam outwards; the last is the drift chamber's inner wall
    tracker: Records  # one record
    efficiency: Floats  # the chamber's, against p_T


class Tracked(NamedTuple):
    tracks: Jagged  # of TRACK
    hits: Jagged  # of HIT
    radiated: Jagged  # of INCOMING: the photons from bremsstrahlung
    fates: NDArray[np.int8]  # of each charged particle: ENDED, UNSEEN or TRACKED


_Scratch = namedtuple("_Scratch", "flights estimates states probes crossings hypotheses")


@inlined
def _load_batch(particles: Records, alpha: float, flights: Record) -> None:
    for i in range(len(particles)):
        prefetch_after(particles[i : i + 1])
        load(lane(flights, i), particles[i], alpha)
    for i in range(len(particles), LANES):
        lane(flights, i).alive = False


@kernel
def _track(
    particles: Records,
    tables: TrackerTables,
    identification: IdentificationTables,
    scratch: _Scratch,
    out: Tracked,
) -> None:
    """Particles go through in batches, which pay no heed to where events end.

    The lists' offsets get each event's count. Hits are stored if there is room for any.
    """
    layers, tracker, crossings = tables.layers, tables.tracker[0], scratch.crossings
    flights, estimates, states = scratch.flights[0], scratch.estimates[0], scratch.states[0]
    tracks, hits, radiated, fates = out
    n_tracks = n_hits = n_radiated = 0
    for start in range(0, len(particles), LANES):
        batch = particles[start : start + LANES]
        _load_batch(batch, tracker.alpha, flights)
        launch(flights, tracker, estimates)
        draw_matches(flights, tracker)
        transport(flights, layers, tracker, crossings)
        find_tracks(flights, tracker, tables.efficiency, estimates)
        find_alone(flights, layers, tracker, crossings, estimates)
        identify(flights, identification, scratch.probes[0], scratch.hypotheses, estimates)
        measure_tracks(flights, tracker, estimates)
        start_alone(flights, estimates)
        fit_tracks(estimates, states, layers, crossings, tracker)
        confirm_alone(tracker, crossings, estimates)

        for i in range(len(batch)):
            particle, row, end = batch[i], start + i, batch[i].event + 1
            if particle.source == DUPLICATE and fates[row - 1] != TRACKED:
                continue
            fates[row] = TRACKED if lane(estimates, i).found else UNSEEN if lane(flights, i).alive else ENDED
            if abs(particle.pdg) == 11:
                count = store_radiated(radiated.rows[n_radiated:], particle, layers, crossings, i)
                n_radiated, radiated.offsets[end] = n_radiated + count, radiated.offsets[end] + count
            if fates[row] == TRACKED:
                prefetch_after(tracks.rows[n_tracks : n_tracks + 1])
                store_track(lane(estimates, i), particle.mc, tracks.rows[n_tracks])
                count_hits(tracks.rows[n_tracks], layers, crossings, i)
                if len(hits.rows) > 0:
                    count = store_hits(hits.rows[n_hits:], tracks.offsets[end], layers, crossings, i)
                    n_hits, hits.offsets[end] = n_hits + count, hits.offsets[end] + count
                n_tracks, tracks.offsets[end] = n_tracks + 1, tracks.offsets[end] + 1


def track(
    charged: Jagged, tables: TrackerTables, identification: IdentificationTables, keep_hits: bool
) -> Tracked:
    """`charged` are INCOMING."""
    count, n_layers = len(charged.rows), len(tables.layers)
    room = (
        np.empty(count, TRACK),
        np.empty(count * n_layers * keep_hits, HIT),
        np.empty(count * n_layers, INCOMING),
    )
    tracks, hits, radiated = (Jagged(rows, np.zeros_like(charged.offsets)) for rows in room)
    fates = np.full(count, ENDED, np.int8)
    kinds = (
        (FLIGHT, 1),
        (ESTIMATE, 1),
        (FILTER, 1),
        (PROBE, 1),
        (CROSSING, n_layers),
        (HYPOTHESIS, len(SPECIES)),
    )
    scratch = _Scratch(*starmap(new_batches, kinds))
    _track(charged.rows, tables, identification, scratch, Tracked(tracks, hits, radiated, fates))
    if keep_hits and (most := tracks.offsets.max()) > np.iinfo(HIT["track"]).max:
        raise InputError(f"An event has {most:,} tracks, which is more than its hits can name.")
    return Tracked(_from_counts(tracks), _from_counts(hits), _from_counts(radiated), fates)


def _from_counts(lists: Jagged) -> Jagged:
    offsets = lists.offsets.cumsum()
    return Jagged(lists.rows[: offsets[-1]], offsets)
