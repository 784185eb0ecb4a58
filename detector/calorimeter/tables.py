"""The settings as the kernel reads them. An effect that is off has a rate or a size of zero."""

import math
from typing import NamedTuple

import numpy as np

from y4s.core.maths.helix import alpha_of
from y4s.core.records import Floats, Records
from y4s.detector.calorimeter.settings import BeamClusters, Calorimeter, HadronShowers, Klongs
from y4s.detector.quantities import single_record

_CONVERSIONS_PER_X0 = 7 / 9
_TAILS = "leakage", "front_material", "merge_distance"
_NO_HADRONS = dict.fromkeys(HadronShowers.model_fields, 0) | {"spread": 1}
_NO_KLONGS = dict.fromkeys(Klongs.model_fields, 0) | {
    "crystal_threshold": 1,
    "acceptance_deg": (4, 176),
    "energies": (0, 1),
    "efficiency": (0, 0),
    "resolution": 0.1,
}


class CalorimeterTables(NamedTuple):
    crystals: Records  # this and the next three have one record each
    hadrons: Records
    beam: Records
    klongs: Records
    gaps: Floats  # the least and the greatest cos θ of each
    klong_efficiency: Floats  # a table of curves.py


def calorimeter_tables(
    calorimeter: Calorimeter, given: Klongs | None, field: float, tails: bool
) -> CalorimeterTables:
    klongs = given or Klongs.model_validate(_NO_KLONGS)
    gaps = np.array(calorimeter.gaps_deg).reshape(-1, 2)
    return CalorimeterTables(
        _crystals(calorimeter, field, tails),
        _hadrons(calorimeter.hadrons, tails),
        _beam(calorimeter, tails),
        single_record(
            crystal_threshold=klongs.crystal_threshold if given else math.inf,
            **_cosines(klongs.acceptance_deg),
            resolution=klongs.resolution,
            split_off=klongs.split_off * tails,
            split_off_spread=klongs.split_off_spread,
            **_poisson(klongs.beam_rate * tails),
        ),
        np.ascontiguousarray(np.cos(np.radians(gaps))[:, ::-1]),
        np.array([klongs.energies, klongs.efficiency], float),
    )


def _crystals(calorimeter: Calorimeter, field: float, tails: bool) -> Records:
    numbers = {name: value for name, value in calorimeter if isinstance(value, float)}
    numbers |= {name: numbers[name] * tails for name in _TAILS}
    return single_record(
        **numbers,
        **_cosines(calorimeter.acceptance_deg),
        z_min=calorimeter.z_range[0],
        z_max=calorimeter.z_range[1],
        front_conversion=-math.expm1(-_CONVERSIONS_PER_X0 * numbers["front_material"]),
        alpha=alpha_of(field),
    )


def _hadrons(hadrons: HadronShowers | None, tails: bool) -> Records:
    """Without tails a K_L's shower still gives its direction, but is never taken for a photon."""
    numbers = (hadrons or HadronShowers.model_validate(_NO_HADRONS)).model_dump()
    return single_record(**numbers, fake_photons=tails and hadrons is not None)


def _beam(calorimeter: Calorimeter, tails: bool) -> Records:
    """Only the clusters above the threshold are drawn."""
    beam = (tails and calorimeter.beam_clusters) or BeamClusters(rate=0, energy=1)
    low, high = np.radians(calorimeter.acceptance_deg)
    rate = beam.rate * math.exp(-calorimeter.threshold / beam.energy)
    return single_record(**_poisson(rate), energy=beam.energy, theta_min=low, theta_max=high)


def _cosines(acceptance_deg: tuple[float, float]) -> dict[str, float]:
    greatest, least = np.cos(np.radians(acceptance_deg))
    return {"cos_theta_min": least, "cos_theta_max": greatest}


def _poisson(rate: float) -> dict[str, float]:
    """For `beam_clusters.how_many`. `most` is exceeded in fewer than one event in 10¹²."""
    return {"rate": rate, "none": math.exp(-rate), "most": math.ceil(rate + 8 * math.sqrt(rate) + 10)}
