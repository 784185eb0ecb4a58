"""Each process, against its textbook formula."""

import numpy as np
import pytest
from detector.gun import MASS, core_width, detector, events_of, gun, is_binomial, perfect, residuals

from y4s.core.maths.helix import alpha_of, helix_through
from y4s.core.records import Jagged
from y4s.detector.material.electromagnetic import stopping_power


def first_hits(measured):
    return measured.hits.rows[measured.hits.rows["layer"] == 0]


def test_scattering_has_highlands_core_and_rutherfords_tail():
    pipe, layer = perfect().settings.layers[:2]
    beta = 1 / np.hypot(1, MASS[13])
    width = 0.0136 / beta * np.sqrt(pipe.material) * (1 + 0.038 * np.log(pipe.material / beta**2))
    muons = gun(200_000)
    gaussian, with_tail = (
        first_hits(perfect(tails=tails).simulate(muons, 1, 0, True))["z_true"] / (layer.radius - pipe.radius)
        for tails in (False, True)
    )
    assert gaussian.std() == pytest.approx(width, rel=0.01)
    assert np.abs(gaussian).max() < 5.5 * width
    # One plane of Rutherford's χ_c²/θ², with χ_c = 5.1 MeV √(x/X0) / pβ in silicon.
    expected = 0.5 * (0.0051**2 * pipe.material) / (8 * width) ** 2
    assert np.mean(np.abs(with_tail) > 8 * width) == pytest.approx(expected, rel=0.3)


def test_stopping_power_matches_tables():
    """Protons of 20 MeV in silicon lose 20.3 MeV cm²/g. At the minimum, 1.66 in all, less the hard δ rays."""
    assert stopping_power(MASS[2212] + 0.020, MASS[2212]) == pytest.approx(20.3e-3, rel=0.05)
    assert 1.45e-3 < stopping_power(3.6 * MASS[13], MASS[13]) < 1.66e-3


def test_slow_particles_stop():
    found = [len(perfect(tails=False).simulate(gun(200, 2212, p), 1, 0).tracks.rows) for p in (0.15, 0.3)]
    assert found == [0, 200]


def test_hits_are_smeared_lost_and_mistaken():
    silicon = {"efficiency": 0.9, "wrong_hit_rate": 0.05, "wrong_hit_window": 0.03, "incidence_blur": 0.002}
    device, n = perfect(silicon), 50_000
    layer = device.settings.silicon[0]
    hits = first_hits(device.simulate(gun(n, p=2.0, theta=45), 1, 0, True))
    assert is_binomial(np.isfinite(hits["x"]).sum(), n, 0.9)
    assert is_binomial(np.isfinite(hits["x"] + hits["z"]).sum(), n, 0.81)
    assert is_binomial(hits["wrong_z"].sum(), n, 0.9 * 0.05)
    assert not is_binomial(hits["wrong_z"].sum(), n, 0.9 * 0.06)
    rphi, z = np.hypot(hits["x"] - hits["x_true"], hits["y"] - hits["y_true"]), hits["z"] - hits["z_true"]
    assert np.sqrt(np.nanmean(rphi[~hits["wrong_rphi"]] ** 2)) == pytest.approx(
        layer.resolution_rphi, rel=0.02
    )
    assert np.nanstd(z[~hits["wrong_z"]]) == pytest.approx(np.hypot(layer.resolution_z, 0.002), rel=0.02)
    assert z[hits["wrong_z"]].std() == pytest.approx(0.03 / np.sqrt(3), rel=0.05)


def test_pixels_measure_both_coordinates_or_neither():
    measured = perfect(
        {"kind": "pixels", "efficiency": 0.7, "wrong_hit_rate": 0.1, "wrong_hit_window": 0.04}
    ).simulate(gun(2000), 1, 0, True)
    hits = measured.hits.rows
    assert np.mean(np.isnan(hits["x"]) != np.isnan(hits["z"])) < 0.002  # but for one that falls off the road
    assert np.mean(hits["wrong_rphi"] != hits["wrong_z"]) < 0.002
    assert measured.tracks.rows["n_3d"].mean() == pytest.approx(2.1, abs=0.07)


@pytest.mark.parametrize(
    ("theta", "tracks", "hits"),
    [(16, 0, 0), (21, 100, 0), (25, 100, 3), (137, 100, 3), (142, 100, 0), (152, 0, 0)],
)
def test_acceptance(theta, tracks, hits):
    found = perfect(tails=False).simulate(gun(100, p=2.0, theta=theta), 1, 0).tracks.rows
    assert len(found) == tracks
    assert np.all(found["n_z"] == hits)


def test_efficiency_follows_its_table():
    chamber = detector().settings.chamber
    for pt in (0.12, 0.25, 2.0):
        found = len(detector(tails=False).simulate(gun(20_000, 11, pt), 1, 0).tracks.rows)
        assert found / 20_000 == pytest.approx(
            np.interp(pt, chamber.efficiency_pt, chamber.efficiency), abs=0.015
        )


def test_momentum_resolution_is_belles():
    for pt in (0.5, 1.0, 3.0):
        tracks = detector().simulate(gun(5000, p=pt), 1, 0).tracks.rows
        relative = core_width(residuals(tracks)[:, 2] / tracks["helix_true"][:, 2])
        assert relative == pytest.approx(np.hypot(0.0019 * pt, 0.0030), rel=0.25)


@pytest.mark.parametrize(("radius", "layers"), [(0.5, 3), (2.5, 3), (4.0, 2), (5.0, 1), (7.0, 0), (40.0, 0)])
def test_a_displaced_track_hits_only_what_lies_outside(radius, layers):
    particles = gun(200, 211, 0.8, radius=radius, opening=0.5)
    tracks = perfect(tails=False).simulate(particles, 1, 0).tracks.rows
    assert np.all(tracks["n_3d"] == layers)
    assert np.all(tracks["first_layer"] == (3 - layers if layers else -1))
    for track, row in zip(tracks, particles.rows, strict=True):
        expected = helix_through((row.x, row.y, row.z), (row.px, row.py, row.pz), row.charge, alpha_of(1.5))
        assert track.helix_true == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(("pdg", "c_tau", "to_muon"), [(211, 780.45, 1.0), (321, 371.1, 0.6356)])
def test_decays_in_flight(pdg, c_tau, to_muon):
    """Tracks that are muons: their parents decayed before the middle of the chamber."""
    n, p = 100_000, 4.0
    ideal = {species: {} for species in ("electron", "pion", "kaon", "proton")}
    device = perfect(identification={"momenta": [0, 1], "muon": {"as_muon": [1, 1]}, **ideal})
    chamber = device.settings.chamber
    tracks = device.simulate(gun(n, pdg, p), 1, 0).tracks.rows
    path = 0.5 * (chamber.inner_radius + chamber.outer_radius)
    expected = to_muon * -np.expm1(-path * MASS[pdg] / (p * c_tau))
    muons = tracks[tracks["identity"] == 13]
    assert is_binomial(len(muons), n, expected)
    assert not is_binomial(len(muons), n, 1.5 * expected)
    # A two-body decay shares the energy evenly between (m_μ/m)² and 1.
    share = np.hypot(1, muons["helix"][:, 4]) / np.abs(muons["helix"][:, 2]) / alpha_of(1.5) / p
    assert share.mean() == pytest.approx(0.5 * (1 + (MASS[13] / MASS[pdg]) ** 2), abs=0.04)


def test_bremsstrahlung_follows_bethe_heitler_and_conserves_energy():
    n = 100_000
    device = perfect(calorimeter={"efficiency": 1.0, "hadrons": None, "beam_clusters": None})
    thickness = (
        sum(layer.material for layer in device.settings.layers) + device.settings.chamber.wall_material
    )
    tracks, photons, _ = device.simulate(gun(n, 11, 2.0), 1, 0)
    per_x0 = 4 / 3 * np.log(10) - 4 / 3 * 0.9 + 0.5 * 0.99  # photons with over a tenth of the energy
    assert np.sum(photons.rows["e"] > 0.2) / n == pytest.approx(thickness * per_x0, rel=0.06)
    radiated = np.bincount(events_of(photons), photons.rows["e"], n)[events_of(tracks)]
    p = np.hypot(1, tracks.rows["helix"][:, 4]) / np.abs(tracks.rows["helix"][:, 2]) / alpha_of(1.5)
    assert np.median((p + radiated)[radiated > 0.2]) == pytest.approx(2.0, abs=0.02)


def test_without_tails_nothing_radiates_decays_or_is_mistaken():
    for pdg in (11, 211, 321):
        tracks, photons, hits = detector(tails=False).simulate(gun(5000, pdg, 0.5), 1, 0, True)
        assert np.all(tracks.rows["identity"] == pdg)
        assert len(photons.rows) == 0
        assert not np.any(hits.rows["wrong_rphi"] | hits.rows["wrong_z"])


@pytest.mark.parametrize(("flight", "seen"), [(3.0, [1]), (10.0, [1]), (40.0, [0, 1]), (120.0, [0])])
def test_a_charged_hyperon_is_seen_if_it_flies_far(flight, seen):
    rows = np.concatenate([gun(1, 2212, 1.5).rows, gun(1, 211, 1.0, radius=flight).rows])
    rows[0]["pdg"], rows[0]["mass"], rows[0]["n_daughters"], rows[0]["first_daughter"] = 3112, 1.197, 1, 1
    tracks = perfect(tails=False).simulate(Jagged(rows, np.array([0, 2])), 1, 0).tracks.rows
    assert list(tracks["mc"]) == seen


def impact_shifts(misalignment, **changes):
    """How d0 and z0 of stiff tracks at 45° move, track by track; and their φ."""
    muons = gun(2000, p=4.0, theta=45)
    aligned, moved = (
        perfect({"misalignment": shifts}, tails=False, **changes).simulate(muons, 1, 0).tracks.rows["helix"]
        for shifts in ({}, misalignment)
    )
    return (moved - aligned)[:, 0], (moved - aligned)[:, 3], aligned[:, 1]


def test_shifted_silicon_sees_the_tracks_shifted_the_other_way():
    """Not quite all the way, as the drift chamber stays in place."""
    d0, z0, phi = impact_shifts({"x": 0.005})
    assert 0.8 < np.polyfit(-0.005 * np.sin(phi), d0, 1)[0] < 1.4
    assert 0.8 < np.polyfit(0.005 * np.cos(phi), z0, 1)[0] < 1.1
    assert impact_shifts({"z": 0.005})[1] == pytest.approx(-0.005, rel=0.05)
    assert impact_shifts({"radius": 0.005})[1] == pytest.approx(0.005, rel=0.05)


def test_each_sensor_keeps_its_own_shift():
    layer = perfect().settings.silicon[0]
    muons = gun(4000, p=4.0)
    aligned, first, again, other = (
        first_hits(
            perfect({"misalignment": {"sensor_rms": rms}}, tails=False, misalignment_seed=alignment).simulate(
                muons, seed, 0, True
            )
        )
        for rms, alignment, seed in [(0.0, 0, 1), (0.002, 0, 1), (0.002, 0, 2), (0.002, 1, 1)]
    )
    ladder = (
        np.arctan2(aligned["y_true"], aligned["x_true"]) % (2 * np.pi) / (2 * np.pi) * layer.ladders
    ).astype(int)
    means = [
        np.array([np.nanmean((hits["z"] - hits["z_true"])[ladder == k]) for k in range(layer.ladders)])
        for hits in (first, again, other)
    ]
    assert 0.0008 < means[0].std() < 0.004
    assert means[1] == pytest.approx(means[0], abs=4e-4)
    assert means[2] != pytest.approx(means[0], abs=4e-4)
