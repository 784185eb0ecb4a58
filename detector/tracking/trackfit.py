"""The track fit: an extended Kalman filter from the drift chamber inwards.

Its state is the helix about the origin, so nothing changes between layers. Each hit and each scattering
angle is a rank-one change of the full 5×5 covariance, linearised about the estimate so far.
"""

import numpy as np

from y4s.core.jit import inlined, routine
from y4s.core.jit.lanes import LANES, batch_type, lane
from y4s.core.maths.elementary import atan2, log
from y4s.core.maths.helix import HELIX_NAMES, OMEGA, Helix, wrapped
from y4s.core.records import Record, Records
from y4s.detector.cylinders import helix_change, hit_derivatives, next_crossing
from y4s.detector.material.electromagnetic import energy_after, highland_variance, stopping_power
from y4s.detector.material.layers import covers
from y4s.detector.tracking.covariance import (
    covariance_rows,
    covariance_times,
    get_helix,
    inner,
    set_helix,
    shifted,
    widen,
)
from y4s.detector.tracking.hits import hit_variances

# What the filter keeps beside a track.
FILTER = batch_type(
    ("p", "f8"),  # for the material's effects; it starts from the chamber's measurement and ignores the hits
    ("energy", "f8"),
    ("stopping", "f8"),  # as in FLIGHT
    ("log_path", "f8"),
    *((name, "f8") for name in HELIX_NAMES),  # the prediction at the current layer, and its place there
    ("along", "f8"),
    ("across", "f8"),
    ("arc", "f8"),
    ("azimuth", "f8"),
    ("crosses", "i8"),  # false if its hits are skipped
    ("path", "f8"),  # through the layer in r-φ, over its thickness
    ("secant", "f8"),  # 1/cos λ
    ("scattering", "f8"),  # θ0² in the layer
    ("slowing", "f8"),  # p behind the layer over p in front of it
    ("stretch", "f8"),  # dω in front over dω behind
    ("prompt", "i8"),  # it could come from the beams
    ("unborn", "i8"),  # it could not, and has no hit inside `first_radius`
)

# A track that misses the beam line by more than this, plus so many errors, comes from a K_S or the like.
_DISPLACED, _DISPLACED_SIGMAS = 0.1, 4.0  # cm: beyond a D meson's daughters


@inlined
def _begin(state: Record, track: Record, tracker: Record) -> None:
    d0, _, omega, _, tan_lambda = get_helix(track)
    secant = np.sqrt(1.0 + tan_lambda**2)
    state.p = secant / (tracker.alpha * abs(omega))
    state.energy = np.sqrt(state.p**2 + track.mass**2)
    state.stopping = stopping_power(state.energy, track.mass)
    state.log_path = log(secant * (state.energy / state.p) ** 2)
    scattered = highland_variance(tracker.scattering_moment * secant**3, 0.0, state.p, state.energy)
    state.prompt = d0**2 < _DISPLACED**2 + _DISPLACED_SIGMAS**2 * (track.c00 + scattered)
    state.unborn = state.prompt == 0


@inlined
def _look_for_hit(state: Record, track: Record, layer: Record, hit: Record) -> None:
    """Going outwards: a displaced track began behind the last silicon that has no hit of it."""
    hit.has_rphi, hit.has_z = hit.has_rphi & track.matched, hit.has_z & track.matched
    state.unborn &= (hit.has_rphi | hit.has_z) == 0
    track.first_radius = max(track.first_radius, layer.radius * state.unborn)


@routine
def _find_start(tracks: Record, states: Record, layer: Record, hits: Record) -> None:
    for i in range(LANES):
        _look_for_hit(lane(states, i), lane(tracks, i), layer, lane(hits, i))


@inlined
def _cross(state: Record, track: Record, layer: Record, hit: Record) -> None:
    """Find where the estimate crosses a layer."""
    d0, phi0, omega, _, _ = get_helix(track)
    along, across, arc = next_crossing(0.0, d0, omega, layer.radius)
    state.azimuth = phi0 - omega * arc - atan2(across, along)
    within = (track.first_radius < layer.radius) & (layer.radius < track.last_radius)
    state.crosses = within & (arc >= 0.0)
    # A slow track's estimate may graze or miss an inner layer, though a particle from the beams cannot.
    astray = state.prompt & (4.0 * d0**2 > layer.radius**2)
    misses = arc < 0.0  # its place is then the perigee, or so near it that nothing divides by 0
    state.along, state.across = 1e-9 if misses else along, d0 if misses else across
    state.arc = max(arc, 0.0)
    path = 1.0 if astray else layer.radius / along * (arc >= 0.0)
    state.path = path * (within & (covers(layer, state.azimuth) | hit.has_rphi))


@inlined
def _predict(state: Record, track: Record, layer: Record, alpha: float) -> None:
    """What the material of a layer does to the estimate."""
    _, _, omega, _, tan_lambda = get_helix(track)
    set_helix(state, get_helix(track))
    state.secant = np.sqrt(1.0 + tan_lambda**2)
    # Without the chamber, the hits so far have changed the momentum much.
    state.p = state.secant / (alpha * abs(omega)) if track.alone else state.p
    state.energy = np.sqrt(state.p**2 + track.mass**2)
    path = state.secant * state.path
    energy, state.stopping = energy_after(-layer.grams * path, state.energy, track.mass, state.stopping)
    p = np.sqrt(energy**2 - track.mass**2)
    state.slowing = state.p / p
    state.stretch = state.slowing**5 * (energy / state.energy) ** 3  # for a stopping power that goes as 1/β²
    state.p, state.energy = p, energy
    state.scattering = highland_variance(
        layer.material * path, layer.log_material + state.log_path, p, energy
    )


@inlined
def _filter(
    track: Record, derivatives: Helix, residual: float, variance: float, exists: int, tracker: Record
) -> int:
    """Add one measurement, if it exists and lies on the road. Returns whether it did."""
    gain = covariance_times(track, derivatives)
    variance += inner(derivatives, gain)
    used = exists & (residual**2 <= tracker.road**2 + tracker.road_sigmas**2 * variance)
    weight = 1.0 / variance if used else 0.0
    set_helix(track, shifted(get_helix(track), gain, residual * weight if used else 0.0))
    widen(track, gain, -weight)
    return used


@inlined
def _add_hits(state: Record, track: Record, layer: Record, hit: Record, tracker: Record) -> None:
    prediction = get_helix(state)
    _, _, _, z0, tan_lambda = prediction
    along, across, arc = state.along, state.across, state.arc
    by_rphi, by_z = hit_derivatives(prediction, (along, across, arc), layer.radius)
    variance_rphi, variance_z = hit_variances(layer, along, across, tan_lambda)
    has_rphi, has_z, z = hit.has_rphi & state.crosses, hit.has_z & state.crosses, hit.z
    residual = layer.radius * wrapped(hit.azimuth - state.azimuth)
    has_rphi = _filter(track, by_rphi, residual, variance_rphi, has_rphi, tracker)
    residual = z - z0 - arc * tan_lambda - inner(by_z, shifted(get_helix(track), prediction, -1.0))
    hit.has_rphi, hit.has_z = has_rphi, _filter(track, by_z, residual, variance_z, has_z, tracker)


@inlined
def _add_material(state: Record, track: Record) -> None:
    """Give back the energy lost in a layer, and allow for the scattering in it."""
    prediction, place, secant = get_helix(state), (state.along, state.across, state.arc), state.secant
    _, _, omega, _, tan_lambda = prediction
    bend = helix_change(prediction, place, (0.0, 0.0, 1.0, 0.0, 0.0))
    set_helix(track, shifted(get_helix(track), bend, track.omega * (state.slowing - 1.0)))
    # C → J C Jᵀ, where J adds (stretch − 1) × bend for each unit of error in ω.
    column = covariance_rows(track)[OMEGA]
    weight = (state.stretch < 0.995) / column[OMEGA]
    widen(track, column, -weight)
    widen(track, shifted(column, bend, (state.stretch - 1.0) * column[OMEGA]), weight)
    sideways = helix_change(prediction, place, (0.0, secant, 0.0, 0.0, 0.0))
    upwards = shifted((0.0, 0.0, 0.0, -state.arc * secant**2, secant**2), bend, omega * tan_lambda)
    widen(track, sideways, state.scattering)
    widen(track, upwards, state.scattering)


@routine
def _fit_layer(tracks: Record, states: Record, layer: Record, hits: Record, tracker: Record) -> None:
    for i in range(LANES):
        _cross(lane(states, i), lane(tracks, i), layer, lane(hits, i))
    for i in range(LANES):
        _predict(lane(states, i), lane(tracks, i), layer, tracker.alpha)
    if layer.silicon >= 0:
        for i in range(LANES):
            _add_hits(lane(states, i), lane(tracks, i), layer, lane(hits, i), tracker)
    for i in range(LANES):
        _add_material(lane(states, i), lane(tracks, i))


@routine
def fit_tracks(tracks: Record, states: Record, layers: Records, hits: Records, tracker: Record) -> None:
    """Take the chamber's measurements in through the layers. Hits that are not used are struck out."""
    for i in range(LANES):
        _begin(lane(states, i), lane(tracks, i), tracker)
    for index in range(len(layers)):
        if layers[index].silicon >= 0:
            _find_start(tracks, states, layers[index], hits[index])
    for index in range(len(layers) - 1, -1, -1):
        _fit_layer(tracks, states, layers[index], hits[index], tracker)
