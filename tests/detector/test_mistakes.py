"""The tracker's mistakes: nuclear collisions, conversions, matching, fakes, and the silicon on its own."""

import numpy as np
import pytest
from detector.gun import PERFECT, detector, events_of, gun, is_binomial, perfect, pulls, residuals, table

from y4s.core.maths.helix import alpha_of

NO_FAKES = {"duplicate_rate": 0, "beam_rate": 0}


def tracks_of(device, particles):
    return device.simulate(particles, 1, 0).tracks.rows


def momentum(helices):
    return np.hypot(1, helices[:, 4]) / np.abs(helices[:, 2]) / alpha_of(1.5)


def charged(particles, charge):
    particles.rows["charge"] = charge
    return particles


def test_hadrons_are_lost_at_the_rate_of_their_interaction_length():
    n = 50_000
    device = perfect(hadronic={"interaction_length": 20, "elastic_ratio": 0, "survival": 0})
    grams = sum(layer.material * layer.radiation_length for layer in device.settings.cylinders)
    lost = n - len(tracks_of(device, charged(gun(n, 2212, 4.0), 1)))
    assert is_binomial(lost, n, -np.expm1(-grams / 20))
    assert not is_binomial(lost, n, -np.expm1(-grams / 23))
    assert len(tracks_of(device, gun(n, 13, 4.0))) == n


def test_more_negative_kaons_are_lost_than_positive():
    """Belle's and Belle II's charge asymmetry for kaons is of the order of 1%."""
    device, n = detector(chamber=PERFECT), 100_000
    good = []
    for charge in (1, -1):
        tracks = tracks_of(device, charged(gun(n, 321, 0.7, (40, 120)), charge))
        good.append(np.sum(np.abs(momentum(tracks["helix"]) - 0.7) < 0.02))
    assert 0.003 < 1 - good[1] / good[0] < 0.02


def test_an_elastic_collision_kinks_a_track_and_keeps_its_momentum():
    device = perfect(hadronic={"interaction_length": 20, "elastic_ratio": 2, "survival": 0})
    tracks = tracks_of(device, charged(gun(20_000, 2212, 2.0), 1))
    kinked = tracks[np.abs(residuals(tracks)[:, 4]) > 0.02]
    assert 0.04 < len(kinked) / len(tracks) < 0.09  # 10% collide, and two in three of them turn so far in θ
    assert np.median(momentum(kinked["helix"])) == pytest.approx(2.0, abs=0.01)


@pytest.mark.parametrize("theta", [90, 40])
def test_photons_convert_at_seven_ninths_of_the_radiation_lengths(theta):
    n, device = 100_000, perfect()
    measured = device.simulate(gun(n, 22, 2.0, theta), 1, 0)
    tracks, events = measured.tracks.rows, events_of(measured.tracks)
    thickness = sum(layer.material for layer in device.settings.cylinders) / np.sin(np.radians(theta))
    assert is_binomial(len(set(events)), n, -np.expm1(-7 / 9 * thickness))
    assert not is_binomial(len(set(events)), n, -np.expm1(-thickness))
    pairs = tracks[np.diff(measured.tracks.offsets)[events] == 2]
    assert np.all(pairs["mc"] == 0) and np.all(pairs["charge"][::2] == -pairs["charge"][1::2])
    assert momentum(pairs["helix_true"]).reshape(-1, 2).sum(axis=1) == pytest.approx(2.0)
    assert len(tracks_of(perfect(conversions=False), gun(2000, 22, 2.0, theta))) == 0


@pytest.mark.parametrize(("p", "share"), [(0.2, 0.5), (0.6, 0.9)])
def test_slow_tracks_lose_their_silicon_hits(p, share):
    device = perfect(tails=False, matching={"efficiency": 1.0, "slow_pt": 0.2})
    tracks = tracks_of(device, gun(20_000, 11, p))
    assert is_binomial(np.sum(tracks["n_3d"] > 0), len(tracks), share)


def test_a_wrong_match_is_precise_and_wrong():
    n, matching = 20_000, {"efficiency": 1.0, "slow_pt": 0, "wrong_rate": 0.1, "wrong_window": 0.4}
    measured = perfect({"wrong_hit_rate": 0}, matching=matching).simulate(gun(n, p=2.0), 1, 0, True)
    wrong = measured.tracks.rows[np.unique(events_of(measured.hits)[measured.hits.rows["wrong_z"]])]
    assert is_binomial(len(wrong), n, 0.1)
    assert residuals(wrong)[:, 3].std() == pytest.approx(0.4 / np.sqrt(3), rel=0.1)
    assert np.median(np.abs(pulls(wrong)[:, 3])) > 20 and np.median(np.abs(pulls(wrong)[:, 0])) < 1


def test_the_efficiency_falls_towards_the_ends():
    device = perfect(tails=False, chamber=PERFECT | {"edge_deg": 6})
    found = [len(tracks_of(device, gun(4000, p=2.0, theta=theta))) / 4000 for theta in (20, 24, 143, 147)]
    assert found == pytest.approx([0.57, 1, 1, 0.54], abs=0.03)  # halfway in θ; it is linear in tan λ


def test_only_curlers_are_found_twice():
    device, n = perfect(fake_tracks=NO_FAKES | {"duplicate_rate": 0.5}), 10_000
    measured = device.simulate(gun(n, 13, 0.15, 85), 1, 0)
    twins = measured.tracks.rows[np.diff(measured.tracks.offsets)[events_of(measured.tracks)] == 2]
    first, second = twins[::2], twins[1::2]
    assert is_binomial(len(second), n, 0.5)
    assert is_binomial(np.sum(first["charge"] == second["charge"]), len(second), 0.5)
    assert np.all(second["mc"] == 0) and np.all(second["n_rphi"] + second["n_z"] == 0)
    one_turn = 2 * np.pi * alpha_of(1.5) * 0.15 * np.cos(np.radians(85))
    assert np.median(second["helix"][:, 3]) == pytest.approx(one_turn, rel=0.01)
    assert len(tracks_of(device, gun(n, 13, 0.25, 85))) == n


def test_beam_background_starts_on_the_pipe():
    counts = []
    for rate in (1, 2):
        tracks = tracks_of(perfect(fake_tracks={"beam_rate": rate}), gun(10_000, p=2.0))
        background = tracks[tracks["mc"] < 0]
        counts.append(len(background))
    assert counts[0] > 2000 and counts[1] / counts[0] == pytest.approx(2, rel=0.08)
    assert np.abs(background["helix_true"][:, 0]).max() < 2.001
    assert background["helix_true"][:, 3].std() == pytest.approx(8, rel=0.1)
    assert np.all(tracks_of(detector(tails=False, fake_tracks={}), gun(2000))["mc"] == 0)


def test_the_silicon_finds_slow_pions_alone():
    pions = gun(10_000, 211, (0.065, 0.085), (60, 120))
    with_it, without = (
        tracks_of(detector("belle2", tails=False, silicon_alone=alone), pions) for alone in ({}, None)
    )
    assert len(without) < 2000 and len(with_it) > 8000
    assert np.all(np.abs(pulls(with_it).std(axis=0) - 1) < [0.05, 0.05, 0.25, 0.05, 0.05])


def test_run_1_has_two_ladders_in_its_second_layer():
    muons = gun(20_000, p=1.0)
    hits = detector("belle2-run1", tails=False).simulate(muons, 1, 0, True).hits.rows
    second = hits[hits["layer"] == 1]
    assert is_binomial(len(second), np.sum(hits["layer"] == 0), 2 / 12)
    azimuth = np.degrees(np.arctan2(second["y_true"], second["x_true"]))
    assert [azimuth.min(), azimuth.max()] == pytest.approx([75, 135], abs=0.2)


def test_run_1_differs_from_belle2_in_nothing_else():
    run1 = table("belle2-run1")
    del run1["layers"][2]["azimuth_deg"]
    assert run1 == table("belle2")
