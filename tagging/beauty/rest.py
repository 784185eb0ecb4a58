"""The rest of the event: the measured tracks and photons that are not the signal's, as the taggers see them.

But for `in_vertex`, which only the likelihood ratios read, nothing here depends on either fitted vertex, and
z counts only on the scale of centimetres. So the network and the trees can learn neither Δt nor which way the
tag vertex was pulled.
"""

import math

import numpy as np

from y4s.core.beams import Beams
from y4s.core.candidates import Candidates, rows_of
from y4s.core.constants import TRACKED_MASSES
from y4s.core.jit import inlined, kernel
from y4s.core.jit.prefetch import prefetch_after
from y4s.core.maths.elementary import cos_sin
from y4s.core.maths.fourvector import (
    Vector3,
    Vector4,
    boost_to,
    dot,
    momentum_of,
    moved,
    norm,
    on_shell,
    set_momentum,
    spatial,
)
from y4s.core.maths.helix import D0, OMEGA, PHI0, TAN_LAMBDA, Z0, alpha_of
from y4s.core.records import Integers, Jagged, Record, Records, record_type
from y4s.vertexing.reconstruction import Vertexed
from y4s.vertexing.status import Role

ELECTRON, MUON, PION, KAON, PROTON, PHOTON = range(6)

REST = record_type(
    *((name, "f8") for name in ("e", "px", "py", "pz", "p")),  # in the cms, with the identified mass
    ("lab", "f8", (3,)),  # a track's momentum in the laboratory
    ("miss", "f8"),  # a track's distance from the IP in r-φ, cm
    ("significance", "f8"),  # that distance over its spread for a B's own daughter; −1 without silicon hits
    ("chances", "f4", (5,)),  # of a track being each of the five kinds
    ("charge", "i1"),
    ("kind", "i1"),
    ("near", "?"),  # a track from near the IP, as few K_S and Λ daughters are
    ("stray", "?"),  # one from far along the beam: mostly beam background, or a curler's later turn
    ("side", "i1"),  # ±1: on which side it passes the IP
    ("in_first_layer", "?"),  # it has a hit there
    ("in_vertex", "?"),  # in the tag vertex
)

_CODES = np.array(list(TRACKED_MASSES))  # of the kinds
_PRIORS = np.array([0.1, 0.1, 0.65, 0.13, 0.02])  # roughly their shares of a B's tracks
B_ENERGY = 5.29  # GeV in the cms
_TRANSVERSE, _LONGITUDINAL = 0.1, 1.5  # cm by which a far track misses the IP,
_SIGMAS = 4.0  # and how significantly
_STRAY = 8.0  # cm in z
_SCATTERING = 0.08  # cm GeV; over p_T, how far a track from the drift chamber alone may miss
_B_FLIGHT = 0.003  # cm, rms in each transverse direction
_FASTEST = 3.5  # GeV in the cms. No B's daughter is so fast, so such a track is mismeasured


def rest_of_event(vertexed: Vertexed, beams: Beams, field: float) -> Jagged:
    """Each candidate's REST records: the tracks, fastest in the cms first, and then the photons."""
    candidates, tracks, photons, roles, _ = vertexed
    most = len(candidates.owns_track.rows) + len(candidates.owns_photon.rows)
    rest = Jagged(np.zeros(most, REST), np.zeros(len(candidates.event) + 1, np.int64))
    conditions = beams.momentum, beams.sqrt_s, beams.ip_position, beams.ip_size, alpha_of(field)
    _gather(candidates, tracks, photons, roles, *conditions, *rest)
    return Jagged(rest.rows[: rest.offsets[-1]], rest.offsets)


@inlined
def _set_distance(row: Record, track: Record, direction: Vector3, ip: Vector3, ip_size: Vector3) -> None:
    """A track without silicon hits is judged by its p_T alone."""
    cos_phi, sin_phi, pt = direction
    offset, off_in_z = track.helix[D0] - (ip[0] * sin_phi - ip[1] * cos_phi), abs(track.helix[Z0] - ip[2])
    row.miss, row.side, row.stray = abs(offset), 1 if offset > 0.0 else -1, off_in_z > _STRAY
    row.in_first_layer = track.first_layer == 0
    if track.n_rphi > 0:
        luminous = (ip_size[0] * sin_phi) ** 2 + (ip_size[1] * cos_phi) ** 2
        row.significance = row.miss / math.sqrt(track.cov[D0, D0] + luminous + _B_FLIGHT**2)
        compatible = row.significance < _SIGMAS
    else:
        row.significance, compatible = -1.0, row.miss < _SCATTERING / pt
    near_in_z = off_in_z < _LONGITUDINAL + 2.0 * _SCATTERING / pt
    row.near = near_in_z and (compatible or row.miss < _TRANSVERSE)


@inlined
def _set_species(row: Record, track: Record) -> None:
    row.kind, total = PION, 0.0
    for kind in range(len(_CODES)):
        row.kind = kind if track.identity == _CODES[kind] else row.kind
        total += _PRIORS[kind] * track.pid[kind]
    for kind in range(len(_CODES)):
        row.chances[kind] = _PRIORS[kind] * track.pid[kind] * (1.0 / total)


@inlined
def thrust_axis(rows: Records) -> Vector3:
    """Two steps from the fastest track towards the axis of the largest Σ |p_L|, with that for its length."""
    axis = spatial(momentum_of(rows[0]))
    for _ in range(2):
        total = 0.0, 0.0, 0.0
        for i in range(len(rows)):
            p = spatial(momentum_of(rows[i]))
            total = moved(total, p, math.copysign(1.0, dot(p, axis)))
        axis = total
    return axis


@kernel
def _gather(
    candidates: Candidates,
    all_tracks: Jagged,
    all_photons: Jagged,
    all_roles: Jagged,
    frame: Vector4,
    sqrt_s: float,
    ip: Vector3,
    ip_size: Vector3,
    alpha: float,
    rows: Records,
    offsets: Integers,
) -> None:
    end = 0
    for candidate, event in enumerate(candidates.event):
        tracks, roles = rows_of(all_tracks, event), rows_of(all_roles, candidate)
        for i in range(len(tracks)):
            track = tracks[i]
            prefetch_after(tracks[i : i + 1])
            if roles[i] < Role.TAG_VERTEX.value:
                continue
            cos_phi, sin_phi = cos_sin(track.helix[PHI0])
            pt = 1.0 / (alpha * abs(track.helix[OMEGA]))
            lab = pt * cos_phi, pt * sin_phi, pt * track.helix[TAN_LAMBDA]
            cms = boost_to(on_shell(lab, track.mass), frame, sqrt_s)
            p = norm(spatial(cms))
            if not 0.0 < p < _FASTEST:
                continue
            place = end
            while place > offsets[candidate] and rows[place - 1].p < p:
                rows[place] = rows[place - 1]
                place -= 1
            end += 1
            row = rows[place]
            set_momentum(row, cms)
            row.lab[0], row.lab[1], row.lab[2] = lab
            row.p, row.charge, row.in_vertex = p, track.charge, roles[i] == Role.TAG_VERTEX.value
            _set_species(row, track)
            _set_distance(row, track, (cos_phi, sin_phi, pt), ip, ip_size)
        photons, owned = rows_of(all_photons, event), rows_of(candidates.owns_photon, candidate)
        for i in range(len(photons)):
            if not owned[i] and photons[i].e > 0.0:
                row = rows[end]
                set_momentum(row, boost_to(momentum_of(photons[i]), frame, sqrt_s))
                row.p, row.kind = row.e, PHOTON
                end += 1
        offsets[candidate + 1] = end
