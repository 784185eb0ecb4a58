"""The track fit against SciPy, its pulls, and the published impact-parameter resolutions."""

import numpy as np
import pytest
from detector.gun import MASS, chi2, core_width, detector, gun, perfect, pulls, rates, residuals
from scipy.optimize import brentq, least_squares

from y4s.core.jit.lanes import lane, new_batches
from y4s.core.maths.helix import alpha_of, helix_through, momentum_at, point_at
from y4s.detector.cylinders import helix_change, hit_derivatives, next_crossing
from y4s.detector.tracker_tables import tracker_tables
from y4s.detector.tracking.covariance import ESTIMATE, covariance_rows, get_helix, set_helix, widen
from y4s.detector.tracking.hits import CROSSING
from y4s.detector.tracking.trackfit import FILTER, fit_tracks

ALPHA = alpha_of(1.5)
HELICES = [(0.01, 0.3, 0.004, -0.2, 0.6), (-1.2, -2.0, -0.05, 0.5, -0.9), (2.0, 1.0, 0.03, 0.0, 1.5)]


def arc_to(helix, radius):
    return brentq(lambda arc: np.hypot(*point_at(helix, arc)[:2]) - radius, 0, 2 * radius, xtol=1e-14)


def hit_on(helix, radius):
    x, y, z = point_at(helix, arc_to(helix, radius))
    return np.array([radius * np.arctan2(y, x), z])


def jacobian(function, at, step=1e-6):
    return np.transpose([(function(at + d) - function(at - d)) / (2 * step) for d in step * np.eye(len(at))])


def kinked(helix, radius, offset=0.0, d_phi=0.0, d_omega=0.0, d_z=0.0, d_tan_lambda=0.0):
    arc = arc_to(helix, radius)
    x, y, z = point_at(helix, arc)
    phi, omega = helix[1] - helix[2] * arc, helix[2] + d_omega
    point = x - offset * np.sin(phi), y + offset * np.cos(phi), z + d_z
    heading = np.array([np.cos(phi + d_phi), np.sin(phi + d_phi), helix[4] + d_tan_lambda])
    return np.array(helix_through(point, heading / abs(ALPHA * omega), np.sign(omega), ALPHA))


@pytest.mark.parametrize("helix", HELICES)
def test_derivatives_match_differences(helix):
    place = next_crossing(0.0, helix[0], helix[2], 6.0)
    assert place[2] == pytest.approx(arc_to(helix, 6.0), abs=1e-8)
    expected = jacobian(lambda h: hit_on(h, 6.0), np.array(helix))
    assert np.array(hit_derivatives(helix, place, 6.0)) == pytest.approx(expected, abs=1e-5)
    expected = jacobian(lambda local: kinked(helix, 6.0, *local), np.zeros(5))
    assert np.transpose([helix_change(helix, place, unit) for unit in np.eye(5)]) == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize("omega", [0.003, -0.012])
def test_filter_equals_least_squares_with_a_kink_in_each_layer(omega):
    settings = detector(silicon={"incidence_blur": 0.0}).settings
    layers, tracker, _ = tracker_tables(settings)
    layers["grams"] = 0.0
    true, mass = np.array([0.01, 0.3, omega, -0.2, 0.8]), MASS[211]
    p = np.linalg.norm(momentum_at(true, 0.0, ALPHA))
    beta, secant = p / np.hypot(p, mass), np.hypot(1, true[4])
    chamber_errors = np.array([0.02, 1e-3, 2e-5, 0.1, 3e-3])
    hit_errors = np.array([[layer.resolution_rphi, layer.resolution_z] for layer in settings.silicon]).ravel()

    def measurements(parameters):
        helix, hits = parameters[:5], []
        for layer, (side, up) in zip(layers, parameters[5:].reshape(-1, 2), strict=True):
            if layer.silicon >= 0:
                hits.extend(hit_on(helix, layer.radius))
            thickness = layer.material * secant / np.sqrt(1 - (omega * layer.radius / 2) ** 2)
            width = 0.0136 / (p * beta) * np.sqrt(thickness) * (1 + 0.038 * np.log(thickness / beta**2))
            d_omega, d_tan_lambda = helix[2] * helix[4] * up * width, up * width * secant**2
            helix = kinked(helix, layer.radius, 0.0, side * width * secant, d_omega, 0.0, d_tan_lambda)
        return np.concatenate([helix, hits, parameters[5:]])

    start = np.append(true, np.zeros(2 * len(layers)))
    errors = np.concatenate([chamber_errors, hit_errors, np.ones(2 * len(layers))])
    rng = np.random.default_rng(1)
    data = measurements(np.append(true, rng.normal(size=2 * len(layers)))) + errors * rng.normal(
        size=len(errors)
    )
    data[-2 * len(layers) :] = 0.0
    best = least_squares(lambda x: (measurements(x) - data) / errors, start, jac="3-point", x_scale="jac")
    covariance = np.linalg.inv(best.jac.T @ best.jac)[:5, :5]

    tracks, hits = new_batches(ESTIMATE)[0], new_batches(CROSSING, len(layers))
    track = lane(tracks, 5)
    track.mass, track.matched, track.last_radius = mass, True, np.inf
    set_helix(track, data[:5])
    for error in np.diag(chamber_errors):
        widen(track, error, 1.0)
    for index, (rphi, z) in zip(
        np.flatnonzero(layers["silicon"] >= 0), data[5:11].reshape(-1, 2), strict=True
    ):
        hit = lane(hits[index], 5)
        hit.azimuth, hit.z, hit.has_rphi, hit.has_z = rphi / layers[index].radius, z, True, True
    with np.errstate(all="ignore"):  # the other lanes are empty
        fit_tracks(tracks, new_batches(FILTER)[0], layers, hits, tracker[0])
    sigma = np.sqrt(np.diag(covariance))
    assert np.abs((np.array(get_helix(track)) - best.x[:5]) / sigma).max() < 0.03
    assert np.abs((np.array(covariance_rows(track)) - covariance) / np.outer(sigma, sigma)).max() < 0.03


def is_standard(values):
    return np.all(np.abs(values.mean(axis=0)) < 0.03) and np.all(np.abs(values.std(axis=0) - 1) < 0.05)


@pytest.mark.parametrize("name", ["belle-svd1", "belle2", "belle2-run1"])
@pytest.mark.parametrize(
    "particles",
    [
        {"pdg": 13, "p": (0.3, 2.5), "theta": (18, 149)},
        {"pdg": 211, "p": (0.08, 0.2), "theta": (30, 140)},
        {"pdg": 321, "p": (0.15, 0.4), "theta": (30, 140)},
        {"pdg": 2212, "p": (0.25, 0.5), "theta": (30, 140)},
        {"pdg": 11, "p": (0.06, 1.0), "theta": (30, 140)},
        {"pdg": 211, "p": (0.2, 1.0), "theta": (40, 130), "radius": 30.0, "opening": 0.8},
    ],
)
def test_pulls_without_tails(name, particles):
    tracks = detector(name, tails=False).simulate(gun(30_000, **particles), 1, 0).tracks.rows
    assert is_standard(pulls(tracks))
    # The slowest tracks lose several σ of momentum; a linear filter gives back all but a second-order rest.
    assert abs(np.mean(pulls(tracks)[:, 2] * tracks["charge"])) < 0.1
    assert np.median(chi2(tracks)) == pytest.approx(4.35, abs=0.3)
    # With one pixel hit, a slow track's place is known far better than its angles, and χ² gets a tail.
    assert name == "belle2-run1" or chi2(tracks).mean() == pytest.approx(5, abs=0.25)
    assert not is_standard(pulls(tracks) * 1.1)


def test_a_displaced_track_gets_the_material_outside_its_missing_hits():
    particles = gun(30_000, 211, (0.2, 1.0), (40, 130), radius=3.5, opening=0.8)
    tracks = perfect(tails=False).simulate(particles, 1, 0).tracks.rows
    clear = tracks[np.abs(tracks["helix_true"][:, 0]) > 1]
    assert is_standard(pulls(clear))
    assert chi2(clear).mean() == pytest.approx(5, abs=0.25)


def test_the_covariance_does_not_know_the_true_origin():
    """Without hits, a stiff track that points to the beams looks the same wherever it began."""
    device = perfect(tails=False, matching={"efficiency": 0.0})
    errors = [
        np.median(device.simulate(gun(2000, p=8.0, radius=radius), 1, 0).tracks.rows["cov"][:, 1, 1])
        for radius in (0.0, 7.0, 30.0)
    ]
    assert errors[1] == pytest.approx(errors[0], rel=0.002)
    assert errors[2] > 2 * errors[0]  # the chamber itself sees a late start


def test_the_fit_uses_the_identified_mass():
    """Slow kaons that are taken for pions get errors that are too small."""
    kaons = gun(5000, 321, 0.35)
    settings = {"scattering": {"hard_probability": 0.0}, "silicon": {"wrong_hit_rate": 0.0}}
    tracks = detector(identification=rates() | {"kaon": {}}, **settings).simulate(kaons, 1, 0).tracks.rows
    assert np.all(tracks["mass"][tracks["identity"] == 211] == MASS[211])
    assert core_width(pulls(tracks)[:, 0]) > 1.3
    assert core_width(pulls(detector(**settings).simulate(kaons, 1, 0).tracks.rows)[:, 0]) < 1.1


def impact_ratios(device, a_rphi, b_rphi, a_z, b_z):
    """The core resolutions of d0 and z0 over a ⊕ b/(pβ sin^n θ) µm."""
    for seed, (p, theta) in enumerate((p, theta) for p in (0.3, 0.5, 1.0, 2.5) for theta in (40, 90, 130)):
        tracks = device.simulate(gun(20_000, 211, p, theta), seed, 0).tracks.rows
        difference = 1e4 * residuals(tracks[(tracks["n_3d"] >= 1) & (tracks["n_z"] >= 2)])
        p_beta, sine = p * p / np.hypot(p, MASS[211]), np.sin(np.radians(theta))
        yield core_width(difference[:, 0]) / np.hypot(a_rphi, b_rphi / (p_beta * sine**1.5))
        yield core_width(difference[:, 3]) / np.hypot(a_z, b_z / (p_beta * sine**2.5))


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("belle-svd1", (19, 50, 36, 42)),
        ("belle-svd2", (21.9, 35.5, 27.8, 31.9)),
        ("belle2", (10, 15, 10, 15)),
    ],
)
def test_impact_parameter_resolutions(name, formula):
    assert list(impact_ratios(detector(name), *formula)) == pytest.approx([1] * 24, abs=0.2)
    assert any(ratio > 1.2 for ratio in impact_ratios(detector(name, {"resolution_z": 0.004}), *formula))
