"""The beams and the settings, as kernels read them."""

import numpy as np

from y4s.core.beams import Beams
from y4s.core.jit import routine
from y4s.core.maths.fourvector import Vector3, Vector4, boost_to, momentum_of, moved, position_of, spatial
from y4s.core.maths.helix import alpha_of
from y4s.core.maths.matrices import Symmetric3, diagonal
from y4s.core.records import Record, Records, record_type
from y4s.vertexing.constraints import Constraint, profile, tube, unconstrained, widened
from y4s.vertexing.settings import VertexingSettings

IP_PROFILE, IP_TUBE, B_TUBE, NO_CONSTRAINT = range(4)
_CONSTRAINTS = {"ip-profile": IP_PROFILE, "ip-tube": IP_TUBE, "b-tube": B_TUBE, "none": NO_CONSTRAINT}

_COPIED = (
    "flight_smear",
    "tube_smear",
    "min_3d_hits",
    "min_rphi_hits",
    "min_z_hits",
    "leptons_only",
    "max_daughter_chi2",
    "reject_bad_charm",
    "mass_constraints",
    "photon_cone",
    "max_track_z_error",
    "max_track_distance",
    "kshort_window",
    "kshort_min_flight",
    "max_reduced_chi2",
    "lepton_momentum",
)

CONDITIONS = record_type(
    *((name, "f8") for name in ("e", "px", "py", "pz", "sqrt_s")),  # the nominal Υ(4S)
    *((name, "f8") for name in ("x", "y", "z")),  # the assumed IP
    ("ip_size", "f8", (3,)),
    ("axis", "f8", (3,)),  # of Δt
    ("alpha", "f8"),
    ("constraint", "i8"),
    ("max_first_layer", "i8"),  # −1 for no requirement
    *((name, VertexingSettings.model_fields[name].annotation) for name in _COPIED),
)


def new_conditions(beams: Beams, field: float, settings: VertexingSettings) -> Records:
    values = (
        *beams.momentum,
        beams.sqrt_s,
        *moved(beams.ip_position, settings.ip_offset, 1.0),
        beams.ip_size,
        settings.axis(beams),
        alpha_of(field),
        _CONSTRAINTS[settings.constraint],
        -1 if settings.max_first_layer is None else settings.max_first_layer,
        *(getattr(settings, name) for name in _COPIED),
    )
    return np.array([values], CONDITIONS)


@routine
def has_enough_hits(track: Record, conditions: Record, from_strange: bool) -> bool:
    """The daughter of a K_S or a hyperon may start outside the first layers, so it needs no hit in them."""
    needs_first = conditions.max_first_layer >= 0 and not from_strange
    return (
        track.n_3d >= conditions.min_3d_hits
        and track.n_rphi >= conditions.min_rphi_hits
        and track.n_z >= conditions.min_z_hits
        and (not needs_first or 0 <= track.first_layer <= conditions.max_first_layer)
    )


@routine
def in_cms(p: Vector4, conditions: Record) -> Vector4:
    return boost_to(p, momentum_of(conditions), conditions.sqrt_s)


@routine
def boost_direction(conditions: Record) -> Vector3:
    return spatial(momentum_of(conditions))


@routine
def ip_cov(conditions: Record) -> Symmetric3:
    return diagonal(conditions.ip_size[0] ** 2, conditions.ip_size[1] ** 2, conditions.ip_size[2] ** 2)


@routine
def beam_constraint(conditions: Record) -> Constraint:
    """For a B of which nothing is known but that it came from the IP."""
    direction = boost_direction(conditions) if conditions.constraint == B_TUBE else (0.0, 0.0, 1.0)
    cov = widened(ip_cov(conditions), conditions.flight_smear, direction)
    if conditions.constraint == NO_CONSTRAINT:
        return unconstrained()
    if conditions.constraint == IP_PROFILE:
        return profile(position_of(conditions), cov)
    return tube(position_of(conditions), cov, direction)
