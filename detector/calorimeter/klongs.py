"""Clusters of K_L, and of whatever looks like one. Each gives a direction and nothing else."""

import math

import numpy as np

from y4s.core import random
from y4s.core.jit import inlined, routine
from y4s.core.maths.fourvector import Vector3, norm, unit
from y4s.core.records import Floats, Record, Records
from y4s.detector.calorimeter.beam_clusters import how_many
from y4s.detector.calorimeter.geometry import blurred, is_within
from y4s.detector.calorimeter.hadrons import free_energy
from y4s.detector.curves import locate, value_at
from y4s.detector.incoming import BEAM, stream_of


@routine
def store(cluster: Record, towards: Vector3, error: float, mc: int) -> None:
    cluster.theta, cluster.phi = math.acos(towards[2] / norm(towards)), math.atan2(towards[1], towards[0])
    cluster.angle_err, cluster.mc = error, mc


@routine
def _in_iron(klongs: Record, impact: Vector3, spread: float, mc: int, rng: Record, cluster: Record) -> bool:
    heading = unit(impact)
    seen = unit(blurred(heading, heading, spread, rng))
    store(cluster, seen, klongs.resolution, mc)
    return is_within(klongs, seen[2])


@inlined
def from_hadron(
    klongs: Record, efficiency: Floats, hadron: Record, impact: Vector3, rng: Record, cluster: Record
) -> bool:
    """Whether the muon system sees a hadron that has no track, and that the crystals missed."""
    random.start_in(rng, hadron.key, random.KLONGS, hadron.stream)
    found = random.uniform(rng) < value_at(efficiency, 1, locate(efficiency, free_energy(hadron)))
    return found and _in_iron(klongs, impact, klongs.resolution, hadron.mc, rng, cluster)


@inlined
def from_track(klongs: Record, hadron: Record, impact: Vector3, rng: Record, cluster: Record) -> bool:
    """Whether it sees a fragment of a tracked hadron's shower, too far off to be matched with the track."""
    random.start_in(rng, hadron.key, random.KLONGS, hadron.stream)
    found = random.uniform(rng) < klongs.split_off
    return found and _in_iron(klongs, impact, klongs.split_off_spread, hadron.mc, rng, cluster)


@inlined
def from_beams(klongs: Record, key: np.uint64, rng: Record, clusters: Records) -> int:
    """Put an event's beam background at the start of `clusters`. Returns its number."""
    random.start_in(rng, key, random.BEAM_CLUSTERS, stream_of(BEAM, 0, 1))
    count = how_many(klongs, rng)
    for i in range(count):
        polar, around = random.uniform_pair(rng)
        cluster = clusters[i]
        cluster.theta = math.acos(
            klongs.cos_theta_min + polar * (klongs.cos_theta_max - klongs.cos_theta_min)
        )
        cluster.phi, cluster.angle_err, cluster.mc = math.pi * (2.0 * around - 1.0), klongs.resolution, -1
    return count
