"""Random streams that depend on (seed, event, stage, particle) alone, never on threads or chunks.

A stream is a SplitMix64 generator whose starting point is a hash of those four numbers.
"""

import math

import numpy as np

from y4s.core.jit import inlined, routine
from y4s.core.maths.elementary import cos_sin, log
from y4s.core.maths.fourvector import Vector3
from y4s.core.records import Floats, Record, Records, record_type

STREAM = record_type(("state", "u8"))

# The stages that draw numbers. A new stage takes a new number, so that the others keep their events.
BEAMS, PAIR, DECAYS, FLIGHT, RADIATION, TRACKING, CALORIMETER, IDENTIFICATION, TAGGING, BACKGROUND = range(10)
INTERACTIONS, MATCHING, CONVERSIONS, BEAM_TRACKS, DUPLICATES, SILICON_ALONE = range(10, 16)
HADRON_SHOWERS, BEAM_CLUSTERS, KLONGS, INITIAL_RADIATION = range(16, 20)

_STEP = np.uint64(0x9E3779B97F4A7C15)
_MIX_1, _MIX_2 = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def new_streams(count: int = 1) -> Records:
    """Scratch space for a kernel, which takes an element and calls `start` on it."""
    return np.zeros(count, STREAM)


@routine
def _mix(z: np.uint64) -> np.uint64:
    z = (z ^ (z >> np.uint64(30))) * _MIX_1
    z = (z ^ (z >> np.uint64(27))) * _MIX_2
    return z ^ (z >> np.uint64(31))


@routine
def event_key(seed: int, event: int) -> np.uint64:
    return _mix(_mix(np.uint64(seed) + _STEP) + np.uint64(event) * _STEP)


@routine
def start_in(rng: Record, key: np.uint64, stage: int, particle: int) -> None:
    """Point `rng` at the stream of one particle (or any other counter) in one stage of one event."""
    rng.state = _mix(key + ((np.uint64(stage) << np.uint64(32)) + np.uint64(particle)) * _STEP)


@routine
def start(rng: Record, seed: int, event: int, stage: int, particle: int) -> None:
    start_in(rng, event_key(seed, event), stage, particle)


@routine
def _next_bits(rng: Record) -> np.uint64:
    rng.state += _STEP
    return _mix(rng.state)


@routine
def _to_unit_interval(bits: np.uint64) -> float:
    return (float(np.int64(bits >> np.uint64(12))) + 0.5) * 2.0**-52


@routine
def uniform(rng: Record) -> float:
    """Flat in the open interval (0, 1)."""
    return _to_unit_interval(_next_bits(rng))


@routine
def uniform_pair(rng: Record) -> tuple[float, float]:
    """A point that is flat in the open unit square, for the price of one number: 32 bits a coordinate."""
    bits = _next_bits(rng)
    high, low = np.int64(bits >> np.uint64(32)), np.int64(bits & np.uint64(2**32 - 1))
    return (float(high) + 0.5) * 2.0**-32, (float(low) + 0.5) * 2.0**-32


@routine
def exponential(rng: Record) -> float:
    """Exponential with mean 1."""
    return -math.log(uniform(rng))


@inlined
def poisson(rng: Record, mean: float, chance_of_none: float, most: int) -> int:
    """From one random number, for a small mean. `chance_of_none` is exp(−mean), worked out once."""
    count, term = 0, chance_of_none
    left = uniform(rng) - term
    while left > 0.0 and count < most:
        count += 1
        term *= mean / count
        left -= term
    return count


def _ziggurat_edges() -> Floats:
    """Half-widths of 256 equal-area slices of exp(−x²/2), base first (Marsaglia and Tsang's method)."""
    tail = 3.6541528853610088
    height = math.exp(-0.5 * tail**2)
    area = tail * height + math.sqrt(math.pi / 2) * math.erfc(tail / math.sqrt(2))
    edges = [area / height, tail]
    for _ in range(254):
        edges.append(math.sqrt(-2 * math.log(area / edges[-1] + math.exp(-0.5 * edges[-1] ** 2))))
    return np.array([*edges, 0.0])


_EDGES = _ziggurat_edges()
_HEIGHTS = np.exp(-0.5 * _EDGES**2)


@routine
def _normal_tail(rng: Record) -> float:
    excess = 0.0
    for _ in range(100):  # each try succeeds 94% of the time
        excess = exponential(rng) / _EDGES[1]
        if 2.0 * exponential(rng) > excess * excess:
            break
    return _EDGES[1] + excess


@routine
def _ziggurat_point(rng: Record) -> tuple[int, float]:
    bits = _next_bits(rng)
    level = int(np.int64(bits & np.uint64(255)))
    return level, (2.0 * _to_unit_interval(bits) - 1.0) * _EDGES[level]


@routine
def _normal_at_edge(rng: Record, level: int, x: float) -> float:
    for _ in range(100):
        if level == 0:
            return math.copysign(_normal_tail(rng), x)
        if _HEIGHTS[level] + uniform(rng) * (_HEIGHTS[level + 1] - _HEIGHTS[level]) < math.exp(-0.5 * x * x):
            break
        level, x = _ziggurat_point(rng)
        if abs(x) < _EDGES[level + 1]:
            break
    return x


@inlined
def normal(rng: Record) -> float:
    """Gaussian with mean 0 and width 1."""
    level, x = _ziggurat_point(rng)
    return x if abs(x) < _EDGES[level + 1] else _normal_at_edge(rng, level, x)  # the second, 1.5% of the time


@inlined
def normal_pair(rng: Record) -> tuple[float, float]:
    """Two independent Gaussian numbers, by Box and Muller. With no branch, it suits a loop over lanes."""
    radius = math.sqrt(-2.0 * log(uniform(rng)))
    cosine, sine = cos_sin(2.0 * math.pi * uniform(rng))
    return radius * cosine, radius * sine


_SECTORS = 128
_MIDDLES = np.exp(2j * math.pi * (np.arange(_SECTORS) + 0.5) / _SECTORS)


@inlined
def phase(turns: float) -> complex:
    """exp(2πi turns), for 0 ≤ turns < 1: the middle of a sector, times a short series for the rest.

    Rejection in a disc has a branch that the processor mispredicts, and an event needs forty angles in a row.
    """
    sector = int(turns * _SECTORS)
    angle = (turns * _SECTORS - sector - 0.5) * (2.0 * math.pi / _SECTORS)
    x = angle * angle
    cosine = 1.0 - 0.5 * x + x * x * (1 / 24 - x * (1 / 720))
    sine = angle + angle * x * (-1 / 6 + x * (1 / 120 - x * (1 / 5040)))
    return complex(_MIDDLES[np.uint64(sector)]) * complex(cosine, sine)


@inlined
def azimuth(rng: Record) -> tuple[float, float]:
    """(cos φ, sin φ) for a flat φ."""
    around = phase(uniform(rng))
    return around.real, around.imag


@inlined
def direction(rng: Record) -> Vector3:
    """An isotropic unit vector."""
    height, turns = uniform_pair(rng)
    sine, around = 2.0 * math.sqrt(height * (1.0 - height)), phase(turns)
    return sine * around.real, sine * around.imag, 2.0 * height - 1.0


@inlined
def rotation(rng: Record) -> tuple[complex, complex]:
    """The first column of a random rotation's spin-½ matrix: a point on the sphere in four dimensions."""
    share, (first, second) = uniform(rng), uniform_pair(rng)
    a, b, size_a, size_b = phase(first), phase(second), math.sqrt(share), math.sqrt(1.0 - share)
    return complex(size_a * a.real, size_a * a.imag), complex(size_b * b.real, size_b * b.imag)
