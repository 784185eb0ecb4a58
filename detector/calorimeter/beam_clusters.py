"""Clusters from beam background, which belong to no particle of the event."""

from y4s.core import random
from y4s.core.jit import inlined
from y4s.core.maths.elementary import cos_sin, log
from y4s.core.maths.fourvector import Vector3, scaled
from y4s.core.records import Record
from y4s.detector.calorimeter.geometry import line_to_crystals


@inlined
def how_many(background: Record, rng: Record) -> int:
    return random.poisson(rng, background.rate, background.none, background.most)


@inlined
def beam_photon(beam: Record, crystals: Record, rng: Record) -> tuple[float, Vector3]:
    """An energy above the threshold, and a point. Flat in θ, it favours the end caps, as real ones do."""
    polar, share = random.uniform_pair(rng)
    cos_theta, sin_theta = cos_sin(beam.theta_min + polar * (beam.theta_max - beam.theta_min))
    cos_phi, sin_phi = random.azimuth(rng)
    heading = sin_theta * cos_phi, sin_theta * sin_phi, cos_theta
    point = scaled(heading, line_to_crystals(crystals, (0.0, 0.0, 0.0), heading))
    return crystals.threshold - beam.energy * log(share), point
