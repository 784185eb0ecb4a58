"""Cherenkov counters: whether a track gives light, and in one that images the ring, at what angle.

The signal is cos θ = 1/(nβ). The number of photons goes as sin² θ, so its error is the same at every β.
"""

from y4s.core import random
from y4s.core.jit import inlined, routine
from y4s.core.jit.lanes import LANES, lane
from y4s.core.records import Record, Records
from y4s.detector.identification.probe import (
    CHERENKOV_STEP,
    points_at,
    start_stream,
    true_energy,
    weigh_absence,
    weigh_outside,
)
from y4s.detector.identification.shapes import draw_pull, falling, pull_density


@routine
def _enter(probes: Record, counter: Record, is_first: bool) -> None:
    """Give the counter's properties to the tracks that cross it. The first one fills every lane."""
    for i in range(LANES):
        probe = lane(probes, i)
        crosses = points_at(probe, counter) & (probe.p > counter.min_pt * probe.sec_lambda)
        probe.covered = crosses | ((probe.covered != 0) & (not is_first))
        if crosses | is_first:
            probe.per_index, probe.photons, probe.width = counter.per_index, counter.photons, counter.width
            probe.efficiency, probe.false_light = counter.efficiency, counter.false_light
            probe.tail, probe.scale = counter.tail, counter.per_width


@inlined
def _chance_of_light(probe: Record, cosine: float) -> float:
    """That at least one of the particle's own photons is detected."""
    return float(probe.efficiency * (1.0 - falling(probe.photons * max(1.0 - cosine * cosine, 0.0))))


@routine
def _measure(probes: Record) -> None:
    """False light gives a ring of any size."""
    for i in range(LANES):
        probe = lane(probes, i)
        cosine = probe.per_index * true_energy(probe) / probe.p
        start_stream(probe, CHERENKOV_STEP)
        chance, false_chance = random.uniform_pair(probe)
        shines = (chance < _chance_of_light(probe, cosine)) & (probe.arrives != 0)
        own = cosine + probe.width * draw_pull(probe.tail, probe)
        false = 1.0 - random.uniform(probe) * (1.0 - probe.per_index)
        probe.fired, probe.signal = shines | (false_chance < probe.false_light), own if shines else false
        weigh_absence(probe, probe.false_light, 1.0 - probe.false_light)


@routine
def _weigh(probes: Record, hypotheses: Record) -> None:
    for i in range(LANES):
        probe, hypothesis = lane(probes, i), lane(hypotheses, i)
        cosine, per_width = probe.per_index * hypothesis.per_beta, probe.scale
        light = _chance_of_light(probe, cosine)
        # The density of its own ring, over that of a false one.
        ring = pull_density((probe.signal - cosine) * per_width, probe.tail) * per_width
        ring *= 1.0 - probe.per_index
        if_fired = light * (ring if per_width > 0.0 else 1.0) + (1.0 - light) * probe.false_light
        weigh_outside(probe, hypothesis, if_fired, (1.0 - light) * (1.0 - probe.false_light))


@routine
def use_cherenkov(counters: Records, probes: Record, hypotheses: Records) -> None:
    for index in range(len(counters)):
        _enter(probes, counters[index], index == 0)
    _measure(probes)
    for species in range(len(hypotheses)):
        _weigh(probes, hypotheses[species])
