"""A detector's settings, as the arrays that its kernels read."""

import math
from typing import Any

import numpy as np

from y4s.core.helix import alpha_of
from y4s.core.records import Floats, Records, record_type
from y4s.detector.settings import SPECIES, DetectorSettings, Identification, Misalignment, Passive, Sensors

_CARBON_X0 = 42.7  # g/cm², for the chamber's inner wall

LAYER = record_type(
    ("radius", "f8"),
    ("material", "f8"),  # radiation lengths
    ("log_material", "f8"),
    ("grams", "f8"),  # g/cm²
    ("silicon", "i8"),  # its number among the layers that measure; −1 for a passive one
    ("pixels", "?"),
    ("misaligned", "?"),
    ("z_min", "f8"),
    ("z_max", "f8"),
    ("resolution_rphi", "f8"),
    ("resolution_z", "f8"),
    ("incidence_blur", "f8"),
    ("efficiency", "f8"),
    ("wrong_hit_rate", "f8"),
    ("wrong_hit_window", "f8"),
    ("ladders", "i8"),
    ("sensors_per_ladder", "i8"),
    *((f"shift_{name}", "f8") for name in Misalignment.model_fields),
)


def _cotangent(degrees: float) -> float:
    return 1 / math.tan(math.radians(degrees))


def _single_record(**values: Any) -> Records:
    fields = [(name, np.asarray(value).dtype) for name, value in values.items()]
    return np.array([tuple(values.values())], record_type(*fields))


def _sensor_fields(layer: Sensors, tails: bool) -> dict[str, Any]:
    return {
        **{name: value for name, value in layer if name in (LAYER.names or ())},
        **{f"shift_{name}": value for name, value in layer.misalignment},
        "misaligned": layer.misalignment != Misalignment(),
        "pixels": layer.kind == "pixels",
        "z_min": layer.radius * _cotangent(layer.acceptance_deg[1]),
        "z_max": layer.radius * _cotangent(layer.acceptance_deg[0]),
        "wrong_hit_rate": layer.wrong_hit_rate if tails else 0.0,
    }


def layer_table(settings: DetectorSettings) -> Records:
    """Every cylinder from the beam outwards; the last is the drift chamber's inner wall."""
    chamber = settings.chamber
    wall = Passive(
        kind="passive",
        radius=chamber.inner_radius,
        material=chamber.wall_material,
        radiation_length=_CARBON_X0,
    )
    table = np.zeros(len(settings.layers) + 1, LAYER)
    for row, layer in zip(table, (*settings.layers, wall), strict=True):
        row.radius, row.material, row.grams = (
            layer.radius,
            layer.material,
            layer.material * layer.radiation_length,
        )
        row.log_material = math.log(max(layer.material, 1e-5))  # Highland's formula holds down to there
        row.silicon = -1
        if isinstance(layer, Sensors):
            row.silicon = settings.silicon.index(layer)
            for name, value in _sensor_fields(layer, settings.tails).items():
                row[name] = value
    return table


def tracker_table(settings: DetectorSettings) -> Records:
    """What holds for the tracker as a whole, and the drift chamber."""
    chamber = settings.chamber
    return _single_record(
        alpha=alpha_of(settings.field),
        tails=settings.tails,
        misalignment_seed=settings.misalignment_seed,
        hard_probability=settings.scattering.hard_probability if settings.tails else 0.0,
        hard_threshold=settings.scattering.hard_threshold,
        matching_efficiency=settings.matching.efficiency,
        road=settings.matching.road,
        road_sigmas=settings.matching.road_sigmas,
        inner_radius=chamber.inner_radius,
        outer_radius=chamber.outer_radius,
        z_min=chamber.z_range[0],
        z_max=chamber.z_range[1],
        tan_lambda_min=_cotangent(chamber.acceptance_deg[1]),
        tan_lambda_max=_cotangent(chamber.acceptance_deg[0]),
        gas_radiation_length=chamber.gas_radiation_length,
        layers_per_cm=chamber.layers / (chamber.outer_radius - chamber.inner_radius),
        min_layers=float(chamber.min_layers),
        resolution_rphi=chamber.resolution_rphi,
        resolution_z=chamber.resolution_z
        * math.sqrt(chamber.layers / chamber.stereo_layers),  # as if all did
    )


def calorimeter_table(settings: DetectorSettings) -> Records:
    calorimeter = settings.calorimeter
    return _single_record(
        **calorimeter.model_dump(exclude={"z_range", "acceptance_deg"}),
        z_min=calorimeter.z_range[0],
        z_max=calorimeter.z_range[1],
        cos_theta_min=math.cos(math.radians(calorimeter.acceptance_deg[1])),
        cos_theta_max=math.cos(math.radians(calorimeter.acceptance_deg[0])),
    )


def identification_table(identification: Identification) -> Floats:
    """Row 0 holds the momenta, and row 1 + 5 × true + seen the rate at each. Pions' rows stay empty."""
    table = np.zeros((1 + len(SPECIES) ** 2, len(identification.momenta)))
    table[0] = identification.momenta
    for true, species in enumerate(SPECIES):
        for key, rates in getattr(identification, species):
            table[1 + len(SPECIES) * true + SPECIES.index(key.removeprefix("as_"))] = rates or 0.0
    return table
