"""From a batch's lanes to the records of tracks, hits and radiated photons."""

import math

from y4s.core.jit import inlined, routine
from y4s.core.jit.lanes import lane
from y4s.core.maths.helix import Helix, wrapped
from y4s.core.records import Floats, Record, Records
from y4s.detector.incoming import RADIATED, derive, set_motion, stream_of
from y4s.detector.species import CODES
from y4s.detector.tracking.covariance import covariance_rows


@inlined
def _fill(array: Floats, values: Helix) -> None:
    array[0], array[1], array[2], array[3], array[4] = values


@inlined
def store_track(estimate: Record, index: int, track: Record) -> None:
    e, rows = estimate, covariance_rows(estimate)
    _fill(track.helix, (e.d0, wrapped(e.phi0), e.omega, e.z0, e.tan_lambda))
    _fill(track.helix_true, (e.d0_true, e.phi0_true, e.omega_true, e.z0_true, e.tan_lambda_true))
    for row in range(5):
        _fill(track.cov[row], rows[row])
    _fill(track.pid, (e.pid_e, e.pid_mu, e.pid_pi, e.pid_k, e.pid_p))
    track.identity, track.mass, track.mc = CODES[estimate.species], estimate.mass, index
    track.charge = 1 if estimate.omega > 0.0 else -1


@inlined
def count_hits(track: Record, layers: Records, crossings: Records, i: int) -> None:
    n_rphi, n_z, n_3d, first_layer = 0, 0, 0, -1
    for index in range(len(layers) - 1, -1, -1):
        crossing = lane(crossings[index], i)
        n_rphi, n_z = n_rphi + crossing.has_rphi, n_z + crossing.has_z
        n_3d += crossing.has_rphi & crossing.has_z
        first_layer = layers[index].silicon if crossing.has_rphi | crossing.has_z else first_layer
    track.n_rphi, track.n_z, track.n_3d, track.first_layer = n_rphi, n_z, n_3d, first_layer


@routine
def store_hits(hits: Records, track: int, layers: Records, crossings: Records, i: int) -> int:
    """Returns their number."""
    count = 0
    for index in range(len(layers)):
        crossing, radius = lane(crossings[index], i), layers[index].radius
        if crossing.has_rphi or crossing.has_z:
            hit = hits[count]
            count += 1
            hit.x = radius * math.cos(crossing.azimuth) if crossing.has_rphi else math.nan
            hit.y = radius * math.sin(crossing.azimuth) if crossing.has_rphi else math.nan
            hit.z = crossing.z if crossing.has_z else math.nan
            hit.x_true = radius * math.cos(crossing.azimuth_true)
            hit.y_true = radius * math.sin(crossing.azimuth_true)
            hit.z_true = crossing.z_true
            hit.layer, hit.track = layers[index].silicon, track
            hit.wrong_rphi = crossing.wrong_rphi and crossing.has_rphi
            hit.wrong_z = crossing.wrong_z and crossing.has_z
    return count


@routine
def store_radiated(photons: Records, electron: Record, layers: Records, crossings: Records, i: int) -> int:
    """The photons that an electron radiated in the layers, as INCOMING. Returns their number."""
    count = 0
    for index in range(len(layers)):
        crossing, radius = lane(crossings[index], i), layers[index].radius
        if crossing.radiated > 0.0:
            photon, azimuth = photons[count], crossing.azimuth_true
            count += 1
            derive(photon, electron, RADIATED)
            photon.stream = stream_of(RADIATED, electron.stream, index)
            photon.pdg, photon.mass, photon.charge = 22, 0.0, 0
            pt = crossing.radiated / math.sqrt(1.0 + crossing.tan_lambda**2)
            set_motion(
                photon,
                (radius * math.cos(azimuth), radius * math.sin(azimuth), crossing.z_true),
                (pt * math.cos(crossing.phi), pt * math.sin(crossing.phi), pt * crossing.tan_lambda),
            )
    return count
