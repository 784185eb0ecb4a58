"""E/p: an electron leaves all of its energy in the calorimeter, a muon little, and a hadron anything."""

import numpy as np

from y4s.core import random
from y4s.core.jit import inlined, routine
from y4s.core.jit.lanes import LANES, lane
from y4s.core.records import Record, Records
from y4s.detector.identification.probe import (
    SHOWER_STEP,
    points_at,
    start_stream,
    true_energy,
    weigh_absence,
    weigh_outside,
)
from y4s.detector.identification.shapes import Peaked, draw_peaked, peaked_density
from y4s.detector.species import ELECTRON, MASSES, MUON, PROTON

_ELECTRON_TAIL_MEDIAN = 0.7  # of its energy
_STRAGGLING = 0.15  # the relative width of the ionisation loss, with the spread of path lengths
_MUON_TAIL, _MUON_TAIL_MEDIAN = 0.05, 1.4  # δ rays and overlaps; the median is in units of that loss


@inlined
def _shape(probe: Record, species: int, mass: float, energy: float, device: Record) -> Peaked:
    """Of the cluster's energy."""
    loss = min(device.ionisation_loss, energy - mass)
    annihilates = probe.negative != 0
    available = (energy + mass if annihilates else energy - mass) if species == PROTON else energy
    electron = energy, probe.width, device.electron_tail, _ELECTRON_TAIL_MEDIAN * energy
    muon = loss, _STRAGGLING, _MUON_TAIL, _MUON_TAIL_MEDIAN * loss
    hadron = loss, _STRAGGLING, device.interacting, 0.5 * loss + device.hadron_response * available
    return electron if species == ELECTRON else muon if species == MUON else hadron


@routine
def _measure(probes: Record, device: Record) -> None:
    for i in range(LANES):
        probe = lane(probes, i)
        probe.covered = points_at(probe, device) & (probe.leaves != 0)
        probe.width = device.resolution * np.sqrt(0.5 + 0.5 / probe.p)  # half of the variance is stochastic
        start_stream(probe, SHOWER_STEP)
        probe.fired = (random.uniform(probe) < device.efficiency) & (probe.arrives != 0)
        probe.signal = draw_peaked(
            _shape(probe, probe.species, probe.mass, true_energy(probe), device), probe
        )
        weigh_absence(probe, 0.0, 1.0)


@routine
def _weigh(probes: Record, device: Record, species: int, hypotheses: Record) -> None:
    mass, efficiency = MASSES[species], device.efficiency
    for i in range(LANES):
        probe, hypothesis = lane(probes, i), lane(hypotheses, i)
        density = peaked_density(probe.signal, _shape(probe, species, mass, hypothesis.energy, device))
        weigh_outside(probe, hypothesis, efficiency * density, 1.0 - efficiency)


@routine
def use_showers(device: Record, probes: Record, hypotheses: Records) -> None:
    _measure(probes, device)
    for species in range(len(hypotheses)):
        _weigh(probes, device, species, hypotheses[species])
