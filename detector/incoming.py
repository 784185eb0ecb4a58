"""A particle that the detector has to follow: the generator's, or one that arises in the detector."""

import math

from y4s.core.jit import inlined
from y4s.core.maths.fourvector import Vector3
from y4s.core.records import Record, record_type

INCOMING = record_type(
    *((name, "f8") for name in ("x", "y", "z", "px", "py", "pz", "mass")),  # as it was produced
    ("range", "f8"),  # the path to the decay that the generator gave it; infinite without one
    ("key", "u8"),  # of its event's random streams
    ("stream", "i8"),  # its own number among them: see `stream_of`
    ("event", "i4"),  # its event's place in the block
    ("pdg", "i4"),
    ("mc", "i2"),  # the index of the generated particle behind it; −1 for beam background
    ("charge", "i1"),
    ("source", "i1"),
)

# The sources. A conversion makes two particles, so it takes two numbers. Any of these can radiate a photon.
GENERATED, CONVERTED, _, DUPLICATE, BEAM, RADIATED = range(6)

# What became of a charged particle: it ended before the drift chamber, or got there without a track; or it
# has a track, and may have ended or not.
ENDED, UNSEEN, TRACKED = range(3)


@inlined
def stream_of(source: int, index: int, step: int) -> int:
    """A particle has a random stream for each step, so that its draws in one never depend on the others."""
    return index + (step << 16) + (source << 24)


@inlined
def set_motion(particle: Record, position: Vector3, momentum: Vector3) -> None:
    particle.x, particle.y, particle.z = position
    particle.px, particle.py, particle.pz = momentum


@inlined
def derive(particle: Record, parent: Record, source: int) -> None:
    """Make it a stable product of `parent`, with streams of its own."""
    particle.key, particle.event, particle.mc = parent.key, parent.event, parent.mc
    particle.source, particle.stream = source, stream_of(source, int(parent.mc), 0)
    particle.range = math.inf
