"""The tracker's settings, as the arrays that its kernel reads."""

import math

import numpy as np

from y4s.core.maths.helix import alpha_of
from y4s.detector.material.layers import layer_table
from y4s.detector.material.nuclear import collision_length
from y4s.detector.quantities import cotangent, single_record
from y4s.detector.settings import DetectorSettings
from y4s.detector.tracking.tracker import TrackerTables


def tracker_tables(settings: DetectorSettings) -> TrackerTables:
    chamber = settings.chamber
    tracker = single_record(**_material(settings), **_silicon(settings), **_chamber(settings))
    efficiency = np.array([chamber.efficiency_pt, chamber.efficiency])
    return TrackerTables(layer_table(settings.cylinders, settings.tails), tracker, efficiency)


def _material(settings: DetectorSettings) -> dict[str, float]:
    hadronic = settings.hadronic if settings.tails else None
    return {
        "alpha": alpha_of(settings.field),
        "tails": settings.tails,
        "hard_probability": settings.scattering.hard_probability if settings.tails else 0.0,
        "hard_threshold": settings.scattering.hard_threshold,
        "collision_length": collision_length(hadronic) if hadronic else math.inf,
        "elastic_share": hadronic.elastic_ratio / (1 + hadronic.elastic_ratio) if hadronic else 0.0,
        "survival": hadronic.survival if hadronic else 0.0,
        # Σ x r² over the cylinders: their scattering moves a track's perigee by √(this × θ0² for each X0).
        "scattering_moment": sum(layer.material * layer.radius**2 for layer in settings.cylinders),
    }


def _silicon(settings: DetectorSettings) -> dict[str, float]:
    matching, alone = settings.matching, settings.silicon_alone
    return {
        "misalignment_seed": settings.misalignment_seed,
        "matching_efficiency": matching.efficiency,
        "slow_pt": matching.slow_pt,
        "wrong_rate": matching.wrong_rate if settings.tails else 0.0,
        "wrong_window": matching.wrong_window,
        "road": matching.road,
        "road_sigmas": matching.road_sigmas,
        "alone_efficiency": alone.efficiency if alone else 0.0,
        "alone_min_hits": alone.min_hits if alone else 0,
        "alone_max_pt": alone.max_pt if alone else 0.0,
    }


def _chamber(settings: DetectorSettings) -> dict[str, float]:
    chamber = settings.chamber
    forward, backward = chamber.acceptance_deg
    return {
        "inner_radius": chamber.inner_radius,
        "outer_radius": chamber.outer_radius,
        "z_min": chamber.z_range[0],
        "z_max": chamber.z_range[1],
        "tan_lambda_min": cotangent(backward),
        "tan_lambda_max": cotangent(forward),
        "backward_edge": cotangent(backward - chamber.edge_deg) - cotangent(backward),  # widths in tan λ
        "forward_edge": cotangent(forward) - cotangent(forward + chamber.edge_deg),
        "gas_radiation_length": chamber.gas_radiation_length,
        "layers_per_cm": chamber.layers / (chamber.outer_radius - chamber.inner_radius),
        "min_layers": float(chamber.min_layers),
        "resolution_rphi": chamber.resolution_rphi,
        # As if every layer measured z.
        "resolution_z": chamber.resolution_z * math.sqrt(chamber.layers / chamber.stereo_layers),
    }
