"""Chambers in the magnet's iron: whether a track goes as deep as a muon of its momentum would."""

from y4s.core import random
from y4s.core.jit import inlined, routine
from y4s.core.jit.lanes import LANES, lane
from y4s.core.records import Record, Records
from y4s.detector.identification.probe import MUON_STEP, points_at, start_stream, weigh_absence, weigh_outside
from y4s.detector.identification.shapes import falling
from y4s.detector.species import ELECTRON, MUON

_ACCIDENTAL = 1e-4  # how often another particle's hits lie along a track


@inlined
def _chance(species: int, punch_through: float, efficiency: float) -> float:
    own = 0.0 if species == ELECTRON else 1.0 if species == MUON else punch_through
    return _ACCIDENTAL + (1.0 - _ACCIDENTAL) * efficiency * own


@routine
def _measure(probes: Record, device: Record) -> None:
    """A hadron punches through if it meets no nucleus within a muon's range."""
    for i in range(LANES):
        probe = lane(probes, i)
        slant = probe.sec_lambda / max(abs(probe.tan_lambda), 1.0)  # in the barrel, or in an end cap
        probe.covered = points_at(probe, device) & (probe.leaves != 0) & (probe.p > device.threshold * slant)
        iron = min(max(probe.p - device.front_loss * slant, 0.0) / device.iron_loss, slant)
        probe.scale = falling(device.depth * iron)
        chance = _chance(probe.species, probe.scale, device.efficiency)
        start_stream(probe, MUON_STEP)
        probe.fired = random.uniform(probe) < (chance if probe.arrives else _ACCIDENTAL)
        weigh_absence(probe, _ACCIDENTAL, 1.0 - _ACCIDENTAL)


@routine
def _weigh(probes: Record, efficiency: float, species: int, hypotheses: Record) -> None:
    for i in range(LANES):
        probe = lane(probes, i)
        chance = _chance(species, probe.scale, efficiency)
        weigh_outside(probe, lane(hypotheses, i), chance, 1.0 - chance)


@routine
def use_muon_system(device: Record, probes: Record, hypotheses: Records) -> None:
    _measure(probes, device)
    for species in range(len(hypotheses)):
        _weigh(probes, device.efficiency, species, hypotheses[species])
