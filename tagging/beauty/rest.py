"""The rest of the event: the measured tracks and photons that are not the signal's, as the taggers see them.

But for `in_vertex`, which the trees do not read, nothing here depends on either fitted vertex, and z counts
only on the scale of centimetres. So their tag can learn neither Δt nor which way the tag vertex was pulled.
"""

import math

import numpy as np
from numpy.typing import NDArray

from y4s.core.beams import Beams
from y4s.core.constants import TRACKED_MASSES
from y4s.core.elementary import cos_sin
from y4s.core.fourvector import Vector3, Vector4, boost_to, momentum_of, norm, on_shell, set_momentum, spatial
from y4s.core.helix import D0, OMEGA, PHI0, TAN_LAMBDA, Z0, alpha_of
from y4s.core.jit import inlined, kernel
from y4s.core.jit.prefetch import prefetch_after
from y4s.core.records import SIGNAL, TAG, Integers, Jagged, Record, Records, record_type
from y4s.vertexing.status import Role

ELECTRON, MUON, PION, KAON, PROTON, PHOTON = range(6)

REST = record_type(
    *((name, "f8") for name in ("e", "px", "py", "pz", "p")),  # in the cms, with the identified mass
    ("lab", "f8", (3,)),  # a track's momentum in the laboratory
    ("miss", "f8"),  # a track's distance from the IP in r-φ, cm
    ("significance", "f8"),  # that distance over its spread for a B's own daughter; −1 without silicon hits
    ("charge", "i1"),
    ("kind", "i1"),
    ("near", "?"),  # a track from near the IP, as few K_S and Λ daughters are
    ("in_vertex", "?"),  # in the tag vertex
)

_CODES = np.array(list(TRACKED_MASSES))  # of the kinds
_TRANSVERSE, _LONGITUDINAL, _SIGMAS = (
    0.1,
    1.5,
    4.0,
)  # a far track misses the IP by these cm, and significantly
_SCATTERING = 0.08  # cm GeV; over p_T, how far a track from the drift chamber alone may miss
_B_FLIGHT = 0.003  # cm, rms in each transverse direction
_FASTEST = 3.5  # GeV in the cms. No B's daughter is so fast, so such a track is mismeasured


def signal_photons(particles: Jagged, photons: Jagged) -> NDArray[np.bool_]:
    """Which photons are the signal B's. As the vertexing does for tracks, this assigns them by the truth."""
    first = np.repeat(particles.offsets[:-1], np.diff(photons.offsets))
    return particles.rows["side"][first + photons.rows["mc"]] == SIGNAL


def rest_of_event(
    tracks: Jagged, photons: Jagged, taken: NDArray[np.bool_], beams: Beams, field: float
) -> Jagged:
    """Each event's REST records: its tracks, fastest in the cms first, and then its photons.

    The signal's are left out: the tracks by their `role`, and the photons that are `taken`.
    """
    rows, offsets = (
        np.zeros(len(tracks.rows) + len(photons.rows), REST),
        np.zeros(len(tracks.offsets), np.int64),
    )
    conditions = beams.momentum, beams.sqrt_s, beams.ip_position, beams.ip_size, alpha_of(field)
    _gather(tracks.rows, tracks.offsets, photons.rows, photons.offsets, taken, *conditions, rows, offsets)
    return Jagged(rows[: offsets[-1]], offsets)


@inlined
def _set_distance(row: Record, track: Record, direction: Vector3, ip: Vector3, ip_size: Vector3) -> None:
    """A track without silicon hits is judged without its errors, which know where it truly started."""
    cos_phi, sin_phi, pt = direction
    row.miss = abs(track.helix[D0] - (ip[0] * sin_phi - ip[1] * cos_phi))
    if track.n_rphi > 0:
        luminous = (ip_size[0] * sin_phi) ** 2 + (ip_size[1] * cos_phi) ** 2
        row.significance = row.miss / math.sqrt(track.cov[D0, D0] + luminous + _B_FLIGHT**2)
        compatible = row.significance < _SIGMAS
    else:
        row.significance, compatible = -1.0, row.miss < _SCATTERING / pt
    near_in_z = abs(track.helix[Z0] - ip[2]) < _LONGITUDINAL + 2.0 * _SCATTERING / pt
    row.near = near_in_z and (compatible or row.miss < _TRANSVERSE)


@kernel
def _gather(
    tracks: Records,
    track_offsets: Integers,
    photons: Records,
    photon_offsets: Integers,
    taken: NDArray[np.bool_],
    frame: Vector4,
    sqrt_s: float,
    ip: Vector3,
    ip_size: Vector3,
    alpha: float,
    rows: Records,
    offsets: Integers,
) -> None:
    end = 0
    for event in range(len(offsets) - 1):
        for i in range(track_offsets[event], track_offsets[event + 1]):
            track = tracks[i]
            prefetch_after(tracks[i : i + 1])
            if track.role < Role.TAG_VERTEX.value:
                continue
            cos_phi, sin_phi = cos_sin(track.helix[PHI0])
            pt = 1.0 / (alpha * abs(track.helix[OMEGA]))
            lab = pt * cos_phi, pt * sin_phi, pt * track.helix[TAN_LAMBDA]
            cms = boost_to(on_shell(lab, track.mass), frame, sqrt_s)
            p = norm(spatial(cms))
            if not 0.0 < p < _FASTEST:
                continue
            place = end
            while place > offsets[event] and rows[place - 1].p < p:
                rows[place] = rows[place - 1]
                place -= 1
            end += 1
            row = rows[place]
            set_momentum(row, cms)
            row.lab[0], row.lab[1], row.lab[2] = lab
            row.p, row.charge, row.in_vertex = p, track.charge, track.vertex == TAG
            row.kind = PION
            for kind in range(len(_CODES)):
                row.kind = kind if track.identity == _CODES[kind] else row.kind
            _set_distance(row, track, (cos_phi, sin_phi, pt), ip, ip_size)
        for i in range(photon_offsets[event], photon_offsets[event + 1]):
            if not taken[i] and photons[i].e > 0.0:
                row = rows[end]
                set_momentum(row, boost_to(momentum_of(photons[i]), frame, sqrt_s))
                row.p, row.kind = row.e, PHOTON
                end += 1
        offsets[event + 1] = end
