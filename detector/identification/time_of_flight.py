"""A barrel of counters that time a track. The collision's time is taken as known."""

from y4s.core import random
from y4s.core.constants import C_LIGHT
from y4s.core.jit import routine
from y4s.core.jit.lanes import LANES, lane
from y4s.core.records import Record, Records
from y4s.detector.identification.probe import (
    TIME_STEP,
    arc_to,
    points_at,
    start_stream,
    true_energy,
    weigh_absence,
    weigh_outside,
)
from y4s.detector.identification.shapes import gaussian

_EARLIEST, _WINDOW = 1000.0, 5000.0  # ps: a wrong time is flat, from so long before that of light


@routine
def _measure(probes: Record, device: Record) -> None:
    for i in range(LANES):
        probe = lane(probes, i)
        probe.covered = points_at(probe, device) & (2.0 * probe.bending_radius > device.radius)
        probe.scale = of_light = arc_to(probe, device.radius) * probe.sec_lambda * (1.0 / C_LIGHT)
        start_stream(probe, TIME_STEP)
        chance, u = random.uniform_pair(probe)
        own = of_light * true_energy(probe) / probe.p + device.resolution * random.normal_pair(probe)[0]
        wrong = device.efficiency * device.wrong_rate
        probe.fired = (chance < wrong) | ((chance < device.efficiency) & (probe.arrives != 0))
        probe.signal = of_light - _EARLIEST + u * _WINDOW if chance < wrong else own
        weigh_absence(probe, wrong * (1.0 / _WINDOW), 1.0 - wrong)


@routine
def _weigh(probes: Record, device: Record, hypotheses: Record) -> None:
    efficiency, per_sigma = device.efficiency, 1.0 / device.resolution
    right, wrong = efficiency * (1.0 - device.wrong_rate), efficiency * device.wrong_rate
    for i in range(LANES):
        probe, hypothesis = lane(probes, i), lane(hypotheses, i)
        own = gaussian((probe.signal - probe.scale * hypothesis.per_beta) * per_sigma) * per_sigma
        weigh_outside(probe, hypothesis, right * own + wrong * (1.0 / _WINDOW), 1.0 - efficiency)


@routine
def use_time_of_flight(device: Record, probes: Record, hypotheses: Records) -> None:
    _measure(probes, device)
    for species in range(len(hypotheses)):
        _weigh(probes, device, hypotheses[species])
