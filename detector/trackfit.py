"""The track fit: an extended Kalman filter from the drift chamber inwards (Frühwirth's formalism).

Its state is the helix about the origin, so nothing changes between layers. Each hit and each scattering
angle is a rank-one change of the full 5×5 covariance, linearised about the estimate so far.
"""

import math

from y4s.core.helix import Helix, wrapped
from y4s.core.jit import routine
from y4s.core.records import Record, Records
from y4s.detector.covariance import Covariance, inner, shifted, times, widened
from y4s.detector.cylinders import Place, angle_of, helix_change, hit_derivatives, next_crossing
from y4s.detector.material import energy_after, highland_variance, stopping_power
from y4s.detector.transport import hit_variances


@routine
def _filter(
    helix: Helix,
    covariance: Covariance,
    derivatives: Helix,
    residual: float,
    variance: float,
    tracker: Record,
) -> tuple[Helix, Covariance, bool]:
    """Add one measurement, unless it lies off the road."""
    gain = times(covariance, derivatives)
    variance += inner(derivatives, gain)
    if residual**2 > tracker.road**2 + tracker.road_sigmas**2 * variance:
        return helix, covariance, False
    weight = 1.0 / variance
    return shifted(helix, gain, residual * weight), widened(covariance, gain, -weight), True


@routine
def _add_hits(
    prediction: Helix, covariance: Covariance, place: Place, layer: Record, hit: Record, tracker: Record
) -> tuple[Helix, Covariance]:
    _, phi0, omega, z0, tan_lambda = prediction
    along, across, arc = place
    by_rphi, by_z = hit_derivatives(prediction, place, layer.radius)
    variance_rphi, variance_z = hit_variances(layer, along, across, tan_lambda)
    helix = prediction
    if hit.has_rphi:
        residual = layer.radius * wrapped(hit.azimuth - phi0 + omega * arc + angle_of(across, along))
        helix, covariance, hit.has_rphi = _filter(
            helix, covariance, by_rphi, residual, variance_rphi, tracker
        )
    if hit.has_z:
        residual = hit.z - z0 - arc * tan_lambda - inner(by_z, shifted(helix, prediction, -1.0))
        helix, covariance, hit.has_z = _filter(helix, covariance, by_z, residual, variance_z, tracker)
    return helix, covariance


@routine
def _stretch_curvature(covariance: Covariance, bend: Helix, stretch: float) -> Covariance:
    """J C Jᵀ, where J adds `stretch` × `bend` for each unit of error in ω."""
    column = times(covariance, (0.0, 0.0, 1.0, 0.0, 0.0))
    variance = column[2]
    without = widened(covariance, column, -1.0 / variance)
    return widened(without, shifted(column, bend, stretch * variance), 1.0 / variance)


@routine
def fit_track(
    helix: Helix,
    covariance: Covariance,
    mass: float,
    layers: Records,
    first: int,
    hits: Records,
    tracker: Record,
) -> tuple[Helix, Covariance]:
    """Take the chamber's measurement in through the layers down to `first`. Unused hits are struck out."""
    secant = math.sqrt(1.0 + helix[4] ** 2)
    p = secant / (tracker.alpha * abs(helix[2]))
    energy = math.sqrt(p * p + mass * mass)
    stopping, log_path = stopping_power(energy, mass), math.log(secant * (energy / p) ** 2)
    for index in range(len(layers) - 1, first - 1, -1):
        layer, hit, prediction = layers[index], hits[index], helix
        d0, _, omega, _, tan_lambda = prediction
        place = next_crossing(0.0, d0, omega, layer.radius)
        if place[2] < 0.0:
            hit.has_rphi, hit.has_z = False, False
            continue
        if hit.has_rphi or hit.has_z:
            helix, covariance = _add_hits(prediction, covariance, place, layer, hit, tracker)

        # Give back the energy lost in the layer. The material's effects need p only roughly, so p follows
        # the chamber's measurement and not each hit.
        secant = math.sqrt(1.0 + tan_lambda**2)
        path = secant * layer.radius * (1.0 / place[0])
        energy_before = energy_after(-layer.grams * path, energy, mass, stopping)
        p_before = math.sqrt(energy_before**2 - mass * mass)
        ratio = p / p_before
        bend = helix_change(prediction, place, (0.0, 0.0, 1.0, 0.0, 0.0))
        helix = shifted(helix, bend, helix[2] * (ratio - 1.0))
        if ratio < 0.999:  # dω_before/dω, for a stopping power that goes as 1/β²
            jacobian = ratio**5 * (energy_before / energy) ** 3
            covariance = _stretch_curvature(covariance, bend, jacobian - 1.0)
        p, energy = p_before, energy_before

        variance = highland_variance(layer.material * path, layer.log_material + log_path, p, energy)
        sideways = helix_change(prediction, place, (0.0, secant, 0.0, 0.0, 0.0))
        upwards = helix_change(prediction, place, (0.0, 0.0, omega * tan_lambda, 0.0, secant * secant))
        covariance = widened(widened(covariance, sideways, variance), upwards, variance)
    return (helix[0], wrapped(helix[1]), helix[2], helix[3], helix[4]), covariance
