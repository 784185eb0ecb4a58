"""dE/dx: the truncated mean of the charges in the chamber, or in the silicon for a track found there."""

import math

import numpy as np

from y4s.core.jit import inlined, routine
from y4s.core.jit.lanes import LANES, lane
from y4s.core.maths.elementary import log
from y4s.core.records import Record, Records
from y4s.detector.identification.probe import IONISATION_STEP, start_stream
from y4s.detector.identification.shapes import Peaked, draw_peaked, peaked_density
from y4s.detector.species import MASSES

# Landau's most probable loss is ∝ (L + ln β²γ²)/β² − 1, until the density effect stops the logarithm's rise.
_LOGARITHM = 11.0  # L = ln(2 m_e ξ/I²) for about a centimetre of light gas
_MINIMUM = 13.6  # of that expression, at βγ = 3.6
_TAIL_MEDIAN = 1.2  # δ rays and other tracks mostly add charge


def saturation(plateau: float) -> float:
    """The 1/(βγ)² at which the rise stops, for a plateau at this multiple of the minimum."""
    return math.exp(_LOGARITHM - 1.0 - plateau * _MINIMUM)


_SILICON_SATURATION = saturation(1.1)


@inlined
def _shape(probe: Record, mass: float, device: Record) -> Peaked:
    slowness = (mass / probe.p) ** 2
    loss = max((1.0 + slowness) * (_LOGARITHM - log(slowness + probe.scale)) - 1.0, 1.0)
    return loss, probe.width, device.tail, _TAIL_MEDIAN * loss


@routine
def _measure(flights: Record, tracks: Record, device: Record, probes: Record) -> None:
    for i in range(LANES):
        flight, probe, alone = lane(flights, i), lane(probes, i), lane(tracks, i).alone
        in_gas = device.resolution * np.sqrt(device.layers / (flight.chamber_layers * flight.sec_lambda))
        in_silicon, gas_saturation = device.silicon_resolution, device.saturation
        probe.width = in_silicon if alone else in_gas
        probe.scale = _SILICON_SATURATION if alone else gas_saturation
        start_stream(probe, IONISATION_STEP)
        probe.signal = draw_peaked(_shape(probe, flight.mass, device), probe)


@routine
def _weigh(probes: Record, device: Record, mass: float, hypotheses: Record) -> None:
    for i in range(LANES):
        probe = lane(probes, i)
        lane(hypotheses, i).inside = peaked_density(probe.signal, _shape(probe, mass, device))


@routine
def use_ionisation(
    flights: Record, tracks: Record, device: Record, probes: Record, hypotheses: Records
) -> None:
    _measure(flights, tracks, device, probes)
    for species in range(len(MASSES)):
        _weigh(probes, device, MASSES[species], hypotheses[species])
