"""All that reaches the calorimeter in; clusters without a track out, as photons and as K_L."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from y4s.core import random
from y4s.core.candidates import rows_of
from y4s.core.jit import inlined, kernel, routine
from y4s.core.jit.lanes import LANES, batch_type, lane, new_batches
from y4s.core.maths.fourvector import Vector3, moved, norm, position_of, scaled, unit
from y4s.core.measured import KLONG, PHOTON
from y4s.core.records import Integers, Jagged, Record, Records, record_type
from y4s.detector.calorimeter import hadrons, klongs
from y4s.detector.calorimeter.beam_clusters import beam_photon, how_many
from y4s.detector.calorimeter.geometry import helix_to_crystals, is_sensitive, line_to_crystals
from y4s.detector.calorimeter.merging import CLUSTER, add_shower, give_to_track
from y4s.detector.calorimeter.photons import resolutions, shower
from y4s.detector.calorimeter.tables import CalorimeterTables
from y4s.detector.incoming import BEAM, DUPLICATE, ENDED, TRACKED, stream_of

_HELIX = batch_type(*((name, "f8") for name in ("x", "y", "z", "px", "py", "pz", "charge", "path")))
_IMPACT = record_type(("x", "f8"), ("y", "f8"), ("z", "f8"), ("arrives", "?"), ("tracked", "?"))
# The clusters of the event at hand, the K_L clusters of the block so far, and a random stream.
_TALLY = record_type(("n_clusters", "i8"), ("n_klongs", "i8"), ("state", "u8"))


class Arrivals(NamedTuple):
    """Lists of INCOMING."""

    neutral: Jagged
    radiated: Jagged
    charged: Jagged
    fates: NDArray[np.int8]  # of the charged ones


class _Found(NamedTuple):
    tally: Records
    clusters: Records  # of CLUSTER
    klongs: Records


@kernel
def _extrapolate(
    arrivals: Arrivals, rows: Integers, tables: CalorimeterTables, batches: Records, impacts: Records
) -> None:
    """Follow the first helix of these charged particles. What the tracker's layers did is left out."""
    crystals, helices = tables.crystals[0], batches[0]
    for start in range(0, len(rows), LANES):
        batch = rows[start : start + LANES]
        for i in range(len(batch)):
            helix, particle = lane(helices, i), arrivals.charged.rows[batch[i]]
            helix.x, helix.y, helix.z = position_of(particle)
            helix.px, helix.py, helix.pz = particle.px, particle.py, particle.pz
            helix.charge = particle.charge
        for i in range(LANES):
            helix = lane(helices, i)
            origin, (px, py, pz) = (helix.x, helix.y, helix.z), (helix.px, helix.py, helix.pz)
            arc, (helix.x, helix.y, helix.z) = helix_to_crystals(crystals, origin, (px, py, pz), helix.charge)
            helix.path = arc * np.sqrt(1.0 + pz * pz / (px * px + py * py))
        for i in range(len(batch)):
            helix, particle = lane(helices, i), arrivals.charged.rows[batch[i]]
            impact, fate = impacts[batch[i]], arrivals.fates[batch[i]]
            impact.x, impact.y, impact.z, impact.tracked = helix.x, helix.y, helix.z, fate == TRACKED
            goes_on = (fate != ENDED) & (particle.source != DUPLICATE)
            impact.arrives = goes_on & (helix.path > 0.0) & (helix.path < particle.range)


@inlined
def _is_seen(tables: CalorimeterTables, energy: float, point: Vector3) -> bool:
    crystals = tables.crystals[0]
    return energy >= crystals.threshold and is_sensitive(crystals, tables.gaps, point[2] / norm(point))


@inlined
def _add(tables: CalorimeterTables, found: _Found, deposit: tuple[float, Vector3], mc: int) -> None:
    (energy, point), tally = deposit, found.tally[0]
    if _is_seen(tables, energy, point):
        distance = tables.crystals[0].merge_distance
        tally.n_clusters = add_shower(found.clusters, tally.n_clusters, energy, point, mc, distance)


@routine
def _take_hadron(tables: CalorimeterTables, found: _Found, particle: Record, impact: Vector3) -> None:
    """A hadron or a muon that has no track."""
    response, iron, tally = tables.hadrons[0], tables.klongs[0], found.tally[0]
    showers = hadrons.interacts(response, particle, tally)
    energy, point = hadrons.deposit(response, particle, showers, impact, tally)
    if response.fake_photons:
        _add(tables, found, (energy, point), particle.mc)
        if showers:
            _add(tables, found, hadrons.split_off(response, particle, impact, tally), particle.mc)
    cluster = found.klongs[tally.n_klongs]
    if showers and energy > iron.crystal_threshold and _is_seen(tables, energy, point):
        klongs.store(cluster, point, response.spread / norm(point), particle.mc)
        tally.n_klongs += 1
    else:
        tally.n_klongs += klongs.from_hadron(iron, tables.klong_efficiency, particle, impact, tally, cluster)


@inlined
def _take_neutral(tables: CalorimeterTables, found: _Found, particle: Record) -> None:
    crystals, momentum = tables.crystals[0], (particle.px, particle.py, particle.pz)
    p = norm(momentum)
    if p == 0.0:
        return
    heading = scaled(momentum, 1.0 / p)
    path = line_to_crystals(crystals, position_of(particle), heading)
    if not 0.0 < path < particle.range:
        return
    impact = moved(position_of(particle), heading, path)
    if particle.pdg == 22:
        _add(tables, found, shower(crystals, particle, p, impact, heading, found.tally[0]), particle.mc)
    else:
        _take_hadron(tables, found, particle, impact)


@inlined
def _take_charged(tables: CalorimeterTables, found: _Found, particle: Record, impact: Record) -> None:
    """The cluster at the end of a track is the track's, so only fragments of its shower count."""
    response, tally, point = tables.hadrons[0], found.tally[0], position_of(impact)
    if not impact.tracked and abs(particle.pdg) == 11:
        energy = norm((particle.px, particle.py, particle.pz))
        deposit = shower(tables.crystals[0], particle, energy, point, unit(point), tally)
        _add(tables, found, deposit, particle.mc)
    elif not impact.tracked:
        _take_hadron(tables, found, particle, point)
    elif abs(particle.pdg) > 13:
        if hadrons.interacts(response, particle, tally):
            _add(tables, found, hadrons.split_off(response, particle, point, tally), particle.mc)
        cluster = found.klongs[tally.n_klongs]
        tally.n_klongs += klongs.from_track(tables.klongs[0], particle, point, tally, cluster)


@inlined
def _take_beams(tables: CalorimeterTables, found: _Found, key: np.uint64) -> None:
    beam, tally = tables.beam[0], found.tally[0]
    random.start_in(tally, key, random.BEAM_CLUSTERS, stream_of(BEAM, 0, 0))
    for _ in range(how_many(beam, tally)):
        _add(tables, found, beam_photon(beam, tables.crystals[0], tally), -1)
    tally.n_klongs += klongs.from_beams(tables.klongs[0], key, tally, found.klongs[tally.n_klongs :])


@inlined
def _store_photon(crystals: Record, cluster: Record, photon: Record) -> None:
    """The reconstruction takes every cluster for a photon from the origin."""
    gaussian, leakage, blur = resolutions(crystals, cluster.energy)
    per_distance = 1.0 / norm(position_of(cluster))
    photon.e, photon.mc = cluster.energy, cluster.mc
    photon.e_err, photon.angle_err = math.sqrt(gaussian + leakage), blur * per_distance
    photon.px, photon.py, photon.pz = scaled(position_of(cluster), cluster.energy * per_distance)


@kernel
def _cluster(
    arrivals: Arrivals,
    impacts: Records,
    events: Integers,
    seed: int,
    first_event: int,
    tables: CalorimeterTables,
    found: _Found,
    photons: Jagged,
    klong_offsets: NDArray[np.int64],
) -> None:
    crystals, tally, charged, n_photons = tables.crystals[0], found.tally[0], arrivals.charged, 0
    for event in events:
        tally.n_clusters, its_charged = 0, range(charged.offsets[event], charged.offsets[event + 1])
        for neutral in (arrivals.neutral, arrivals.radiated):
            for particle in rows_of(neutral, event):
                _take_neutral(tables, found, particle)
        for row in its_charged:
            if impacts[row].arrives and tables.hadrons[0].fake_photons:
                _take_charged(tables, found, charged.rows[row], impacts[row])
        _take_beams(tables, found, random.event_key(seed, first_event + event))
        for row in its_charged:
            if impacts[row].arrives & impacts[row].tracked:
                give_to_track(
                    found.clusters, tally.n_clusters, position_of(impacts[row]), crystals.merge_distance
                )
        for cluster in found.clusters[: tally.n_clusters]:
            if cluster.energy > 0.0:
                _store_photon(crystals, cluster, photons.rows[n_photons])
                n_photons += 1
        photons.offsets[event + 1], klong_offsets[event + 1] = n_photons, tally.n_klongs


def find_clusters(
    arrivals: Arrivals, events: Integers, seed: int, first_event: int, tables: CalorimeterTables
) -> tuple[Jagged, Jagged]:
    """Lists of PHOTON and of KLONG, which are empty but for the events at these rising places."""
    impacts, wanted = np.empty(len(arrivals.fates), _IMPACT), np.zeros(arrivals.charged.n_events, np.bool_)
    wanted[events] = True
    rows = np.flatnonzero(np.repeat(wanted, np.diff(arrivals.charged.offsets)))
    _extrapolate(arrivals, rows, tables, new_batches(_HELIX), impacts)

    sizes = np.diff(arrivals.neutral.offsets + arrivals.radiated.offsets + arrivals.charged.offsets)
    most_photons, most_klongs = 2 * sizes + tables.beam["most"], sizes + tables.klongs["most"]
    clusters = np.empty(most_photons.max(initial=0), CLUSTER)
    found = _Found(np.zeros(1, _TALLY), clusters, np.empty(most_klongs.sum(), KLONG))
    photons = Jagged(np.empty(most_photons.sum(), PHOTON), np.zeros_like(arrivals.neutral.offsets))
    offsets = np.zeros_like(photons.offsets)
    _cluster(arrivals, impacts, events, seed, first_event, tables, found, photons, offsets)
    for ends in photons.offsets, offsets:
        np.maximum.accumulate(ends, out=ends)
    klong_list = Jagged(found.klongs[: offsets[-1]], offsets)
    return Jagged(photons.rows[: photons.offsets[-1]], photons.offsets), klong_list
