"""The identification's settings, as the arrays that the tracker's kernel reads."""

import math
from typing import Any, NamedTuple

import numpy as np

from y4s.core.records import Floats, Records
from y4s.core.settings import Section
from y4s.detector.identification.ionisation import saturation
from y4s.detector.identification.rates import rates_table
from y4s.detector.identification.settings import (
    Cherenkov,
    Decays,
    Identification,
    Ionisation,
    MuonSystem,
    Priors,
    Showers,
    TimeOfFlight,
)
from y4s.detector.quantities import cotangent, single_record


class IdentificationTables(NamedTuple):
    """A record for each device of a kind, so none where the detector has none."""

    setup: Records  # one record
    ionisation: Records
    time_of_flight: Records
    cherenkov: Records
    showers: Records
    muon_system: Records
    rates: Floats


class Surroundings(NamedTuple):
    """What the identification needs of the other parts."""

    chamber_layers: int
    chamber_middle: float  # a radius
    radius: float  # the calorimeter's, as are the rest
    z_range: tuple[float, float]
    acceptance_deg: tuple[float, float]


def identification_tables(given: Identification, around: Surroundings, tails: bool) -> IdentificationTables:
    setup = single_record(
        tails=tails,
        chamber_middle=around.chamber_middle,
        radius=around.radius,
        z_min=around.z_range[0],
        z_max=around.z_range[1],
        **(given.decays or Decays(pion_match=1, kaon_match=1)).model_dump(),
        **(given.priors or Priors()).model_dump(),
    )
    counters = [_counter(counter) for counter in given.cherenkov or (None,)]
    return IdentificationTables(
        setup,
        _ionisation(given.ionisation, around.chamber_layers),
        _records(TimeOfFlight, given.time_of_flight),
        np.concatenate(counters).view(counters[0].dtype),
        _showers(given.showers, around.acceptance_deg),
        _records(MuonSystem, given.muon_system),
        rates_table(given),
    )


def _records(kind: type[Section], device: Section | None, **derived: float) -> Records:
    """The device's numbers. The record's type is the same without a device, so nothing is compiled again."""
    numbers: dict[str, Any] = {key: getattr(device, key, 0.0) for key in kind.model_fields}
    if "acceptance_deg" in numbers:
        numbers |= _dips(numbers.pop("acceptance_deg") or (90, 90))
    record = single_record(**{key: float(value or 0.0) for key, value in (numbers | derived).items()})
    return record if device else record[:0]


def _dips(acceptance_deg: tuple[float, float]) -> dict[str, float]:
    return {"tan_lambda_min": cotangent(acceptance_deg[1]), "tan_lambda_max": cotangent(acceptance_deg[0])}


def _ionisation(device: Ionisation | None, layers: int) -> Records:
    return _records(Ionisation, device, layers=layers, saturation=saturation(device.plateau) if device else 0)


def _counter(device: Cherenkov | None) -> Records:
    """`photons` is per unit of sin² θ, and `width` is the error of cos θ: 0 in a threshold counter."""
    index, photons, angle = (device.index, device.photons, device.angle_resolution) if device else (2, 0, 0)
    sine2 = 1 - 1 / index**2
    width = (angle or 0.0) * math.sqrt(sine2)
    per_width = 1 / width if width else 0.0
    return _records(
        Cherenkov, device, per_index=1 / index, photons=photons / sine2, width=width, per_width=per_width
    )


def _showers(device: Showers | None, acceptance_deg: tuple[float, float]) -> Records:
    interacting = 1 - math.exp(-device.depth) if device else 0.0
    return _records(Showers, device, interacting=interacting, **_dips(acceptance_deg))
