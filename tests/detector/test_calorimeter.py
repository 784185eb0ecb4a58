"""Clusters of photons, hadrons and beam background, against what their settings imply."""

import re
from pathlib import Path

import numpy as np
import pytest
from detector.gun import core_width, detector, gun
from pydantic import ValidationError
from scipy import optimize, stats

import y4s
from y4s.core.maths.helix import alpha_of, helix_through, point_at
from y4s.core.records import Jagged
from y4s.detector.calorimeter.geometry import helix_to_crystals
from y4s.detector.quantities import single_record

BUILT_IN = detector().settings
CRYSTALS, HADRONS, KLONGS = BUILT_IN.calorimeter, BUILT_IN.calorimeter.hadrons, BUILT_IN.klongs


def quiet(klongs=None, **calorimeter):
    """Without beam background, and without conversions in the layers."""
    changes = {
        "calorimeter": {"beam_clusters": None} | calorimeter,
        "klongs": {"beam_rate": 0} | (klongs or {}),
    }
    return detector(conversions=False, fake_tracks=None, **changes)


def is_about(count, mean):
    return abs(count - mean) < 4 * np.sqrt(mean)


def polar_deg(photons):
    return np.degrees(np.arccos(photons["pz"] / photons["e"]))


def together(*guns):
    rows = np.stack([each.rows for each in guns], axis=1).ravel()
    return Jagged(rows, len(guns) * guns[0].offsets)


@pytest.mark.parametrize("energy", [0.1, 1.0])
def test_without_tails_photons_are_gaussian_and_alone(energy):
    photons = detector(tails=False).simulate(gun(20_000, 22, energy), 1, 0).photons.rows
    assert is_about(20_000 - len(photons), 20_000 * (1 - CRYSTALS.efficiency))
    expected = energy * np.linalg.norm([0.066 / energy, 0.81 / energy**0.25, 1.34]) / 100
    assert photons["e_err"].mean() == pytest.approx(expected, rel=0.02)
    assert stats.kstest(photons["e"], stats.norm(energy, expected).cdf).pvalue > 1e-3
    angles = [np.std(photons["pz"] / photons["e"]), photons["angle_err"].mean()]
    assert angles == pytest.approx([0.5 / np.sqrt(energy) / 125] * 2, rel=0.02)


def test_a_displaced_photon_is_taken_to_come_from_the_origin():
    particles = gun(1000, 22, 1.0)
    particles.rows["z"] = 25.0
    photons = quiet().simulate(particles, 1, 0).photons.rows
    assert np.mean(1 / np.tan(np.radians(polar_deg(photons)))) == pytest.approx(25 / 125, abs=1e-3)
    for unseen in (gun(100, 22, 1.0, 8), gun(100, 22, 0.01), gun(100, 22, 1.0, radius=130)):
        assert len(quiet().simulate(unseen, 1, 0).photons.rows) == 0


def test_leakage_is_an_exponential_tail_about_the_true_mean():
    energies = quiet(front_material=0).simulate(gun(20_000, 22, 0.5), 1, 0).photons.rows["e"]
    sigma = 0.5 * np.linalg.norm([0.066 / 0.5, 0.81 / 0.5**0.25, 1.34]) / 100
    tau = 0.5 * CRYSTALS.leakage / 0.5**0.25
    assert stats.kstest(0.5 + tau - energies, stats.exponnorm(tau / sigma, scale=sigma).cdf).pvalue > 1e-3
    assert stats.kstest(energies + tau - 0.5, stats.exponnorm(tau / sigma, scale=sigma).cdf).pvalue < 1e-9


def test_conversions_in_front_of_the_crystals_take_energy():
    photons = gun(20_000, 22, 0.5)
    bare, covered = (quiet(front_material=x).simulate(photons, 1, 0).photons.rows["e"] for x in (0, 0.5))
    lost = (bare - covered)[bare != covered]
    assert is_about(len(lost), len(bare) * (1 - np.exp(-7 / 9 * 0.5)))
    assert lost.mean() == pytest.approx(CRYSTALS.front_loss, rel=0.05)


def test_gaps():
    photons = gun(50_000, 22, 1.0, (20, 140))
    whole, real = (polar_deg(d.simulate(photons, 1, 0).photons.rows) for d in (quiet(gaps_deg=[]), quiet()))
    in_gap = ((whole > 31.4) & (whole < 32.2)) | ((whole > 128.7) & (whole < 130.7))
    assert in_gap.sum() > 1000 and np.array_equal(whole[~in_gap], real)


@pytest.mark.parametrize(("degrees", "merged"), [(2, True), (8, False)])
def test_near_photons_merge_and_belong_to_the_harder(degrees, merged):
    pairs = together(gun(2000, 22, 1.0), gun(2000, 22, 3.0, 90 + degrees))
    photons = quiet(efficiency=1).simulate(pairs, 1, 0).photons.rows
    assert len(photons) == (2000 if merged else 4000)
    if merged:
        assert (photons["mc"] == 1).all()
        assert [photons["e"].mean(), polar_deg(photons).mean()] == pytest.approx([4.0, 91.5], rel=2e-3)


def test_helices_end_on_the_crystals():
    rng, alpha = np.random.default_rng(1), alpha_of(1.5)
    crystals = single_record(radius=125.0, z_min=-102.0, z_max=196.0, alpha=alpha)[0]
    ends = []
    for _ in range(200):
        origin, momentum, charge = rng.normal(0, 8, 3), rng.normal(0, 0.4, 3), rng.choice([-1.0, 1.0])
        helix = helix_through(origin, momentum, charge, alpha)
        start = (origin[2] - helix[3]) / helix[4]

        def outside(arc, helix=helix, start=start):
            x, y, z = point_at(helix, start + arc)
            return max(np.hypot(x, y) - 125, z - 196, -102 - z)

        arcs = np.linspace(0, np.pi / abs(helix[2]), 100)
        beyond = [each for each in arcs if outside(each) > 0]
        arc, point = helix_to_crystals(crystals, origin, momentum, charge)
        if beyond and arc > 0:
            assert point == pytest.approx(point_at(helix, start + optimize.brentq(outside, 0, beyond[0])))
        ends.append((bool(beyond), arc > 0))
    assert np.mean([a == b for a, b in ends]) > 0.98  # one that grazes the barrel misses it
    assert 0.5 < np.mean(ends) < 0.95


def test_a_photon_under_a_track_is_lost():
    muons = gun(2000, 13, 4.0)
    muons.rows["charge"] = 1
    along, beside = gun(2000, 22, 1.0), gun(2000, 22, 1.0, 100)
    turn = np.exp(-1j * np.arcsin(125 / (2 * alpha_of(1.5) * 4.0)))  # to where the muons arrive
    transverse = (along.rows["px"] + 1j * along.rows["py"]) * turn
    along.rows["px"], along.rows["py"] = transverse.real, transverse.imag
    tracks, photons, _ = quiet(efficiency=1, hadrons=None).simulate(together(muons, along, beside), 1, 0)
    assert list(np.bincount(photons.rows["mc"])) == [0, 2000 - len(tracks.rows), 2000]


def test_beam_background():
    measured = detector("belle2").simulate(Jagged(gun(0).rows, np.zeros(20_001, int)), 1, 0)
    photons, counts = measured.photons.rows, np.diff(measured.photons.offsets)
    beam, klongs = detector("belle2").settings.calorimeter.beam_clusters, detector("belle2").settings.klongs
    assert (photons["mc"] == -1).all() and (measured.klongs.rows["mc"] == -1).all()
    assert [counts.mean(), counts.var()] == pytest.approx(
        [beam.rate * np.exp(-0.02 / beam.energy)] * 2, rel=0.06
    )
    assert photons["e"].mean() == pytest.approx(0.02 + beam.energy, rel=0.02)
    assert is_about(len(measured.klongs.rows), 20_000 * klongs.beam_rate)


@pytest.mark.parametrize(("pdg", "free"), [(130, 1.117), (2112, 0.4326), (-2112, 2.3117)])
def test_neutral_hadrons_shower_with_a_share_of_their_free_energy(pdg, free):
    device = quiet(threshold=1e-6, hadrons=HADRONS.model_dump() | {"split_off": 0})
    energies = device.simulate(gun(10_000, pdg, 1.0), 1, 0).photons.rows["e"]
    assert is_about(len(energies), 10_000 * HADRONS.interaction)
    assert energies.mean() == pytest.approx(HADRONS.share * free, rel=0.03)


def test_a_tracked_hadron_gives_only_split_offs_and_an_untracked_one_its_cluster():
    device = quiet(threshold=1e-6, merge_distance=0)
    tracks, photons, _ = device.simulate(gun(10_000, 211, 2.0), 1, 0)
    of_tracks = photons.rows[np.repeat(np.diff(tracks.offsets), np.diff(photons.offsets)) > 0]
    assert is_about(len(of_tracks), len(tracks.rows) * HADRONS.interaction * HADRONS.split_off)
    assert of_tracks["e"].mean() == pytest.approx(HADRONS.split_off_energy, rel=0.07)
    for pdg, energy in (13, 0.2), (11, 5.0):  # at 14°, they pass outside the drift chamber's acceptance
        tracks, photons, _ = device.simulate(gun(2000, pdg, 5.0, 14), 1, 0)
        assert len(tracks.rows) < 20
        largest = np.maximum.reduceat(photons.rows["e"], photons.offsets[:-1][np.diff(photons.offsets) > 0])
        assert len(largest) > 1700 and np.quantile(largest, 0.7) == pytest.approx(energy, rel=0.1)


@pytest.mark.parametrize("tails", [True, False])
def test_klongs_have_their_efficiency_and_unit_pulls(tails):
    particles = gun(20_000, 130, 1.5, 60)
    measured = detector(tails=tails).simulate(particles, 1, 0)
    own = measured.klongs.rows["mc"] == 0
    true = np.repeat(particles.rows, np.diff(measured.klongs.offsets))[own]
    clusters, energy = measured.klongs.rows[own], particles.rows["e"][0]
    in_crystals = HADRONS.interaction * (1 - KLONGS.crystal_threshold / (2 * HADRONS.share * energy))
    in_iron = np.interp(energy, KLONGS.energies, KLONGS.efficiency)
    assert is_about(len(clusters), 20_000 * (in_crystals + (1 - in_crystals) * in_iron))
    turn = np.angle(np.exp(1j * clusters["phi"]) / (true["px"] + 1j * true["py"]))
    for miss in clusters["theta"] - np.radians(60), turn * np.sin(np.radians(60)):
        assert np.std(miss / clusters["angle_err"]) == pytest.approx(1, abs=0.03)
    assert (own.all(), len(measured.photons.rows) == 0) == (not tails, not tails)


def test_a_klong_that_decays_on_the_way_leaves_no_cluster():
    for radius, seen in (100, False), (140, True):
        pairs = together(gun(500, 130, 1.5), gun(500, 2112, 0.0, radius=radius))
        pairs.rows["n_daughters"][::2] = pairs.rows["first_daughter"][::2] = 1
        assert (len(quiet().simulate(pairs, 1, 0).klongs.rows) > 0) == seen


def test_the_pi0_of_the_manual():
    page, names = (Path(__file__).parents[2] / "docs" / "calorimeter.md").read_text(encoding="utf-8"), {}
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], names)
    offsets = 1e3 * names["masses"] - 134.98
    width = core_width(offsets)
    assert 4 < width < 7 and abs(np.median(offsets)) < 2
    assert np.mean(offsets < -3 * width) > 3 * np.mean(offsets > 3 * width)


def test_a_pi0_gives_delta_e_a_low_tail(tmp_path):
    aliases = "Alias B0sig B0\nAlias anti-B0sig anti-B0\nChargeConj B0sig anti-B0sig\n"
    pair = "Decay Upsilon(4S)\n1 B0sig anti-B0sig B0 anti-B0 VSS_BMIX dm;\nEnddecay\n"
    signal = "Decay B0sig\n1 pi0 pi0 PHSP;\nEnddecay\nCDecay anti-B0sig\n"
    (tmp_path / "a.dec").write_text(aliases + pair + signal)
    ratios = []
    for tails in True, False:
        settings = {"detector.tails": tails, "tagging.tagger": "table"}
        events = next(y4s.iterate(tmp_path / "a.dec", 6000, seed=1, chunk_size=6000, settings=settings))
        low, middle, high = np.nanquantile(events.sig.delta_e.to_numpy(), [0.025, 0.5, 0.975])
        ratios.append((middle - low) / (high - middle))
    assert ratios[0] > 1.2 and ratios[1] == pytest.approx(1, abs=0.1)


def test_every_effect_is_off_without_its_setting():
    optional = (
        "gaps_deg",
        "leakage",
        "front_material",
        "front_loss",
        "merge_distance",
        "hadrons",
        "beam_clusters",
    )
    plain = type(CRYSTALS).model_validate(CRYSTALS.model_dump(exclude=set(optional)))
    particles = together(*(gun(2000, pdg, (0.1, 2), (10, 160)) for pdg in (22, 22, 130, 211)))
    without = detector(conversions=False, fake_tracks=None, calorimeter=plain, klongs=None)
    gaussian = detector(tails=False, calorimeter={"gaps_deg": []})
    measured = without.simulate(particles, 1, 0)
    assert measured.photons.rows.tolist() == gaussian.simulate(particles, 1, 0).photons.rows.tolist()
    assert len(measured.klongs.rows) == 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"calorimeter": {"gaps_deg": [[32.2, 31.4]]}}, "ascending"),
        ({"calorimeter": {"leakage": 2.2}}, "leakage"),
        ({"klongs": {"efficiency": [0.5]}}, "each of the 5 energies"),
    ],
)
def test_bad_settings(changes, message):
    with pytest.raises(ValidationError, match=message):
        detector(**changes)
