"""The track fit: an extended Kalman filter from the drift chamber inwards.

Its state is the helix about the origin, so nothing changes between layers. Each hit and each scattering
angle is a rank-one change of the full 5×5 covariance, linearised about the estimate so far.
"""

import math

from y4s.core.helix import OMEGA, PHI0, Helix, wrapped
from y4s.core.jit import inlined, routine
from y4s.core.measured import helix_of
from y4s.core.records import Record, Records, record_type
from y4s.detector.covariance import covariance_times, inner, mirror, set_helix, shifted, widen
from y4s.detector.cylinders import angle_of, helix_change, hit_derivatives, next_crossing
from y4s.detector.material import energy_after, highland_variance, stopping_power
from y4s.detector.transport import hit_variances

# What the filter keeps beside a track.
FILTER = record_type(
    ("flight", "i8"),  # the row of its crossings
    ("first_radius", "f8"),  # material inside this radius is left out
    ("p", "f8"),  # for the material's effects; it starts from the chamber's measurement and ignores the hits
    ("energy", "f8"),
    ("stopping", "f8"),  # as in FLIGHT
    ("log_path", "f8"),
    ("helix", "f8", (5,)),  # the prediction at the current layer, and its place there
    ("along", "f8"),
    ("across", "f8"),
    ("arc", "f8"),  # negative if the layer is skipped
    ("secant", "f8"),  # 1/cos λ
    ("scattering", "f8"),  # θ0² in the layer
    ("slowing", "f8"),  # p behind the layer over p in front of it
    ("stretch", "f8"),  # dω in front over dω behind
)


@routine
def _begin(state: Record, track: Record, alpha: float) -> None:
    _, _, omega, _, tan_lambda = helix_of(track)
    secant = math.sqrt(1.0 + tan_lambda**2)
    state.p = secant / (alpha * abs(omega))
    state.energy = math.sqrt(state.p**2 + track.mass**2)
    state.stopping = stopping_power(state.energy, track.mass)
    state.log_path = math.log(secant * (state.energy / state.p) ** 2)


@inlined
def _predict(state: Record, track: Record, layer: Record) -> None:
    """Find the estimate's crossing of a layer, and what the material does there."""
    d0, _, omega, _, tan_lambda = helix_of(track)
    set_helix(state, helix_of(track))
    state.along, state.across, state.arc = next_crossing(0.0, d0, omega, layer.radius)
    if state.arc < 0.0 or layer.radius <= state.first_radius:
        state.arc = -1.0
        return
    state.secant = math.sqrt(1.0 + tan_lambda**2)
    path = state.secant * layer.radius / state.along
    energy = energy_after(-layer.grams * path, state.energy, track.mass, state.stopping)
    p = math.sqrt(energy**2 - track.mass**2)
    state.slowing = state.p / p
    state.stretch = state.slowing**5 * (energy / state.energy) ** 3  # for a stopping power that goes as 1/β²
    state.p, state.energy = p, energy
    state.scattering = highland_variance(
        layer.material * path, layer.log_material + state.log_path, p, energy
    )


@inlined
def _filter(track: Record, derivatives: Helix, residual: float, variance: float, tracker: Record) -> bool:
    """Add one measurement, unless it lies off the road."""
    gain = covariance_times(track, derivatives)
    variance += inner(derivatives, gain)
    if residual**2 > tracker.road**2 + tracker.road_sigmas**2 * variance:
        return False
    weight = 1.0 / variance
    set_helix(track, shifted(helix_of(track), gain, residual * weight))
    widen(track, gain, -weight)
    return True


@inlined
def _add_hits(state: Record, track: Record, layer: Record, hit: Record, tracker: Record) -> None:
    prediction = helix_of(state)
    _, phi0, omega, z0, tan_lambda = prediction
    along, across, arc = state.along, state.across, state.arc
    by_rphi, by_z = hit_derivatives(prediction, (along, across, arc), layer.radius)
    variance_rphi, variance_z = hit_variances(layer, along, across, tan_lambda)
    if hit.has_rphi:
        residual = layer.radius * wrapped(hit.azimuth - phi0 + omega * arc + angle_of(across, along))
        hit.has_rphi = _filter(track, by_rphi, residual, variance_rphi, tracker)
    if hit.has_z:
        residual = hit.z - z0 - arc * tan_lambda - inner(by_z, shifted(helix_of(track), prediction, -1.0))
        hit.has_z = _filter(track, by_z, residual, variance_z, tracker)


@inlined
def _add_material(state: Record, track: Record) -> None:
    """Give back the energy lost in a layer, and allow for the scattering in it."""
    prediction, place, secant = helix_of(state), (state.along, state.across, state.arc), state.secant
    _, _, omega, _, tan_lambda = prediction
    bend = helix_change(prediction, place, (0.0, 0.0, 1.0, 0.0, 0.0))
    set_helix(track, shifted(helix_of(track), bend, track.helix[OMEGA] * (state.slowing - 1.0)))
    if state.stretch < 0.995:  # C → J C Jᵀ, where J adds (stretch − 1) × bend for each unit of error in ω
        column = covariance_times(track, (0.0, 0.0, 1.0, 0.0, 0.0))
        variance = column[OMEGA]
        widen(track, column, -1.0 / variance)
        widen(track, shifted(column, bend, (state.stretch - 1.0) * variance), 1.0 / variance)
    sideways = helix_change(prediction, place, (0.0, secant, 0.0, 0.0, 0.0))
    upwards = shifted((0.0, 0.0, 0.0, -state.arc * secant**2, secant**2), bend, omega * tan_lambda)
    widen(track, sideways, state.scattering)
    widen(track, upwards, state.scattering)


@routine
def fit_tracks(tracks: Records, states: Records, layers: Records, hits: Records, tracker: Record) -> None:
    """Take the chamber's measurements in through the layers. Hits that are not used are struck out."""
    for i in range(len(tracks)):
        _begin(states[i], tracks[i], tracker.alpha)
    for index in range(len(layers) - 1, -1, -1):
        layer = layers[index]
        for i in range(len(tracks)):
            _predict(states[i], tracks[i], layer)
        for i in range(len(tracks) if layer.silicon >= 0 else 0):
            hit = hits[states[i].flight, index]
            if states[i].arc < 0.0:
                hit.has_rphi, hit.has_z = False, False
            else:
                _add_hits(states[i], tracks[i], layer, hit, tracker)
        for i in range(len(tracks)):
            if states[i].arc >= 0.0:
                _add_material(states[i], tracks[i])
    for i in range(len(tracks)):
        track = tracks[i]
        track.helix[PHI0] = wrapped(track.helix[PHI0])
        track.charge = 1 if track.helix[OMEGA] > 0.0 else -1
        mirror(track)
