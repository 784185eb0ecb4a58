"""The layers, as the array that kernels read."""

import math
from typing import Any

import numpy as np

from y4s.core.jit import inlined
from y4s.core.maths.helix import wrapped
from y4s.core.records import Record, Records, record_type
from y4s.detector.material.settings import Misalignment, Passive, Sensors
from y4s.detector.quantities import cotangent

LAYER = record_type(
    ("radius", "f8"),
    ("material", "f8"),  # radiation lengths
    ("log_material", "f8"),
    ("grams", "f8"),  # g/cm²
    ("azimuth", "f8"),  # of the middle of its ladders, and how far they reach on each side
    ("half_width", "f8"),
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


@inlined
def covers(layer: Record, azimuth: float) -> bool:
    return bool(abs(wrapped(azimuth - layer.azimuth)) <= layer.half_width)


def _sensor_fields(layer: Sensors, tails: bool) -> dict[str, Any]:
    first, last = np.radians(layer.azimuth_deg or (-360, 360))
    return {
        **{name: value for name, value in layer if name in (LAYER.names or ())},
        **{f"shift_{name}": value for name, value in layer.misalignment},
        "misaligned": layer.misalignment != Misalignment(),
        "pixels": layer.kind == "pixels",
        "azimuth": (first + last) / 2,
        "half_width": (last - first) / 2,
        "z_min": layer.radius * cotangent(layer.acceptance_deg[1]),
        "z_max": layer.radius * cotangent(layer.acceptance_deg[0]),
        "wrong_hit_rate": layer.wrong_hit_rate if tails else 0.0,
    }


def layer_table(layers: tuple[Passive | Sensors, ...], tails: bool) -> Records:
    table = np.zeros(len(layers), LAYER)
    silicon = [layer for layer in layers if isinstance(layer, Sensors)]
    for row, layer in zip(table, layers, strict=True):
        row.radius, row.material = layer.radius, layer.material
        row.grams = layer.material * layer.radiation_length
        row.log_material = math.log(max(layer.material, 1e-5))  # Highland's formula holds down to there
        row.silicon, row.half_width = -1, 2 * math.pi
        if isinstance(layer, Sensors):
            row.silicon = silicon.index(layer)
            for name, value in _sensor_fields(layer, tails).items():
                row[name] = value
    return table
