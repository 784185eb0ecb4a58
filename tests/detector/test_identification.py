"""The likelihoods: their published rates, their calibration, each device alone, and the table of rates."""

import functools

import numpy as np
import pytest
from detector.gun import MASS, detector, gun, rates, table
from scipy import integrate, stats

from y4s.core.errors import InputError
from y4s.core.maths.helix import alpha_of
from y4s.detector.identification.shapes import falling, peaked_density, pull_density
from y4s.detector.settings import DetectorSettings
from y4s.detector.simulation import Detector
from y4s.gen.generator import Generator
from y4s.settings import load_settings

CODES = [11, 13, 211, 321, 2212]
E, MU, PI, K, P = range(5)
DEVICES = "ionisation", "time_of_flight", "cherenkov", "showers", "muon_system"
# Efficiency and pion fake rate from 1 to 3 GeV. The detector files give the sources.
BELLE = {E: (0.924, 0.0025), MU: (0.89, 0.014), K: (0.88, 0.085)}
PUBLISHED = {"belle-svd1": BELLE, "belle-svd2": BELLE, "belle2": BELLE | {MU: (0.90, 0.041)}}


def shot(device, n, pdg, p, theta, seed=1, **options):
    """The tracks of a gun's particles, without beam background."""
    tracks = device.simulate(gun(n, pdg, p, theta, seed=seed, **options), seed, 0).tracks.rows
    return tracks[tracks["mc"] == 0]


def only(*devices, name="belle-svd1"):
    absent = {key: () if key == "cherenkov" else None for key in DEVICES if key not in devices}
    return detector(name, identification=absent)


def ratio(tracks, first, second):
    return tracks["pid"][:, first] / (tracks["pid"][:, first] + tracks["pid"][:, second])


@functools.cache
def fast_tracks(name):
    """Those from 1 to 3 GeV in generic events, by true species."""
    settings = load_settings(name)
    generator, device, parts = Generator("generic", settings.beams), Detector(settings.detector), []
    for first in range(0, 100_000, 10_000):
        particles, _ = generator.generate(1, first, 10_000)
        tracks, offsets = device.simulate(particles, 1, first).tracks
        own = np.repeat(particles.offsets[:-1], np.diff(offsets)) + tracks["mc"]
        p = np.hypot(1, tracks["helix"][:, 4]) / abs(tracks["helix"][:, 2] * alpha_of(1.5))
        kept = (tracks["mc"] >= 0) & (p > 1) & (p < 3)
        parts.append((tracks[kept], abs(particles.rows["pdg"][own[kept]])))
    tracks, true = map(np.concatenate, zip(*parts, strict=True))
    return [tracks[true == code] for code in CODES]


def by_identity(tracks, species, _name):
    return tracks["identity"] == CODES[species]


def by_the_usual_cut(tracks, species, name):
    if species == K:
        return ratio(tracks, K, PI) > (0.5 if name == "belle2" else 0.6)
    if species == E:
        return ratio(tracks, E, PI) > 0.95
    return tracks["pid"][:, species] > (0.8 if name == "belle2" else 0.9)


@pytest.mark.parametrize("passes", [by_identity, by_the_usual_cut])
@pytest.mark.parametrize("species", [E, MU, K])
@pytest.mark.parametrize("name", PUBLISHED)
def test_published_efficiencies_and_fake_rates(name, species, passes):
    efficiency, fakes = (passes(fast_tracks(name)[true], species, name).mean() for true in (species, PI))
    assert efficiency == pytest.approx(PUBLISHED[name][species][0], abs=0.03)
    assert 1 / 1.5 < fakes / PUBLISHED[name][species][1] < 1.5


def test_the_usual_cut_takes_electrons_and_positrons_alike():
    electrons = fast_tracks("belle-svd1")[E]
    plus, minus = (np.mean(ratio(electrons[electrons["charge"] == q], E, PI) > 0.95) for q in (1, -1))
    assert plus == pytest.approx(minus, abs=0.01)


def test_belle2s_kaons_with_a_probability_above_nine_tenths():
    kaons, pions = (np.mean(fast_tracks("belle2")[true]["pid"][:, K] > 0.9) for true in (K, PI))
    assert 0.6 < kaons < 0.8 and 0.01 < pions < 0.05


@pytest.mark.parametrize("name", ["belle-svd1", "belle2"])
def test_the_identity_follows_from_the_likelihoods(name):
    tracks = np.concatenate(fast_tracks(name))
    assert np.all(tracks["pid"] >= 0) and np.allclose(tracks["pid"].sum(axis=1), 1)
    best = np.argmax(tracks["pid"] * list(table(name)["identification"]["priors"].values()), axis=1)
    assert np.array_equal(tracks["identity"], np.take(CODES, best))
    assert tracks["mass"] == pytest.approx(np.take([MASS[code] for code in CODES], best))


def miscalibration(first, second):
    """The largest gap between a ratio and the first species' true share, in five bins of that ratio."""
    both = np.concatenate([first, second])
    weights = np.concatenate([np.full(len(each), 1 / len(each)) for each in (first, second)])
    bins, is_first = np.digitize(both, [0.1, 0.3, 0.7, 0.9]), np.arange(len(both)) < len(first)
    gaps = np.bincount(bins, weights * (is_first - both)) / np.maximum(np.bincount(bins, weights), 1e-300)
    return abs(gaps[np.bincount(bins) > 1000]).max()


@pytest.mark.parametrize("name", ["belle-svd1", "belle2"])
@pytest.mark.parametrize("p", [(0.4, 1.0), (1.0, 3.5)])
def test_the_likelihoods_are_calibrated(name, p):
    """Of equal numbers of two species, the share of the first among tracks with a ratio is that ratio."""
    tracks = [shot(detector(name), 40_000, code, p, (20, 145), seed=code) for code in CODES]
    # The spectra must be equal too. So leave out the daughters of early decays, and electrons that radiated.
    tracks = [each[abs(each["helix"][:, 2] / each["helix_true"][:, 2] - 1) < 0.05] for each in tracks]
    for pair in (E, PI), (MU, PI), (K, PI), (P, K):
        assert miscalibration(*(ratio(tracks[true], *pair) for true in pair)) < 0.06
    overconfident = (ratio(tracks[true], K, PI) for true in (K, PI))
    assert miscalibration(*(x**2 / (x**2 + (1 - x) ** 2) for x in overconfident)) > 0.06


@pytest.mark.parametrize(
    ("name", "device", "pair", "inside", "outside"),
    [
        ("belle-svd1", "time_of_flight", (P, E), (1.0, 90), [(1.0, 25), (1.0, 135), (0.25, 90)]),
        ("belle-svd1", "cherenkov", (P, E), (2.0, 50), [(2.0, 135), (0.22, 90)]),
        ("belle2", "cherenkov", (P, E), (2.0, 25), [(2.0, 135), (0.25, 90)]),
        ("belle-svd1", "showers", (E, MU), (1.0, 140), [(0.25, 90)]),
        ("belle-svd1", "muon_system", (MU, P), (1.5, 90), [(0.55, 90), (0.7, 45), (2.0, 18.5)]),
    ],
)
def test_each_device_keeps_to_its_angles_and_momenta(name, device, pair, inside, outside):
    alone = only(device, name=name)
    assert np.median(ratio(shot(alone, 500, CODES[pair[0]], *inside), *pair)) > 0.8
    for place in outside:
        assert np.median(shot(alone, 500, 13, *place)["pid"], axis=0) == pytest.approx([0.2] * 5)


def test_the_time_of_flight_separates_as_its_resolution_says():
    """For a separation of n σ, ln(L_μ/L_p) is n²/2 ± n."""
    p, bending_radius = 3.0, 3.0 * alpha_of(1.5)
    path = 2 * bending_radius * np.arcsin(60 / bending_radius)
    sigmas = path / 0.0299792458 * (np.hypot(1, MASS[2212] / p) - np.hypot(1, MASS[13] / p)) / 100
    timing = table()["identification"]["time_of_flight"] | {"efficiency": 1.0, "wrong_rate": 0.0}
    absent = dict.fromkeys(DEVICES) | {"cherenkov": ()}
    pid = shot(detector(identification=absent | {"time_of_flight": timing}), 5000, 13, p, 90)["pid"]
    logarithm = np.log(pid[:, MU] / pid[:, P])
    assert [logarithm.mean(), logarithm.std()] == pytest.approx([sigmas**2 / 2, sigmas], rel=0.05)


def test_the_aerogel_is_blind_beyond_the_kaons_threshold():
    threshold = MASS[321] / np.sqrt(1.015**2 - 1)
    below, above = (shot(only("cherenkov"), 2000, 321, share * threshold, 80) for share in (0.9, 1.5))
    assert np.median(ratio(below, K, PI)) > 0.8
    assert np.median(ratio(above, K, PI)) == pytest.approx(0.5, abs=0.03)


def test_de_dx_is_poorer_over_fewer_layers():
    whole, part = (shot(only("ionisation"), 4000, 11, 1.0, 90, radius=radius) for radius in (0, 68))
    assert np.mean(ratio(whole, E, MU) > 0.9) > 0.8 > 0.6 > np.mean(ratio(part, E, MU) > 0.9)


def test_decays_in_flight_fake_muons():
    ideal = table()["identification"]["muon_system"] | {"depth": 30.0, "efficiency": 1.0}
    absent = dict.fromkeys(DEVICES) | {"cherenkov": (), "decays": None}
    pions = shot(detector(identification=absent | {"muon_system": ideal}), 50_000, 211, 2.0, 90)
    assert np.mean(ratio(pions, MU, PI) > 0.9) == pytest.approx(125 * MASS[211] / (2.0 * 780.45), rel=0.15)


def test_without_tails_a_track_is_what_it_is():
    for species, code in enumerate(CODES):
        tracks = shot(detector(tails=False), 300, code, (0.4, 3), (20, 145))
        assert np.all(tracks["identity"] == code) and np.all(tracks["pid"][:, species] == 1)


def test_the_shapes():
    for x in np.linspace(0, 59, 200):
        assert falling(x) == pytest.approx(np.exp(-x), rel=1e-6, abs=0)
    expected = 0.7 * stats.norm.pdf(2.2, 2, 0.2) + 0.3 * stats.fisk.pdf(2.2, 4, scale=1.5)
    assert peaked_density(2.2, (2.0, 0.1, 0.3, 1.5)) == pytest.approx(expected)
    assert integrate.quad(pull_density, -np.inf, np.inf, args=(0.3,))[0] == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("true", [E, MU, P])
def test_a_table_of_rates(true):
    given, names = rates(), ["electron", "muon", "pion", "kaon", "proton"]
    chances = np.array(
        [
            [np.interp(0.7, given["momenta"], given[row].get(f"as_{seen}", [0] * 10)) for seen in names]
            for row in names
        ]
    )
    chances[:, PI] = 1 - chances.sum(axis=1)
    tracks = shot(detector(identification=given), 20_000, CODES[true], 0.7, 90, radius=9.0)
    for seen, code in enumerate(CODES):
        pid = tracks["pid"][tracks["identity"] == code]
        assert stats.binomtest(len(pid), len(tracks), chances[true, seen]).pvalue > 1e-4
        assert np.allclose(pid, chances[:, seen] / chances[:, seen].sum(), atol=1e-3)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("kaon.as_kaon", [0.5] * 10, r"mixes a table of rates \(kaon\) with devices"),
        ("cherenkov.0.acceptance_deg", [17, 40], "overlap"),
        ("cherenkov.0.index", 0.03, "greater than or equal to 1.0001"),
        ("ionisation.resolution", 6, "less than or equal to 0.5"),
        ("time_of_flight.resolution", 0.1, "greater than or equal to 1"),
    ],
)
def test_mistakes_in_the_devices(key, value, message):
    with pytest.raises(InputError, match=message):
        load_settings(overrides={f"detector.identification.{key}": value})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kaon": {"as_muon": [0.5] * 10, "as_kaon": [0.6] * 10}}, "add up to"),
        ({"kaon": {"as_muon": [0.0]}}, "one value for each"),
        ({"kaon": None}, "also needs kaon"),
    ],
)
def test_mistakes_in_a_table(change, message):
    with pytest.raises(ValueError, match=message):
        DetectorSettings.model_validate(table() | {"identification": rates() | change})


def test_detectors_of_one_experiment_identify_alike():
    for first, second in ("belle-svd1", "belle-svd2"), ("belle2", "belle2-run1"):
        assert table(first)["identification"] == table(second)["identification"]
