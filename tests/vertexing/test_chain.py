"""The vertexing on simulated events."""

import functools
from importlib import resources

import numpy as np
import pytest
from vertexing.billoir import minimise
from vertexing.toy import vertexed

from y4s.core.errors import InputError
from y4s.core.records import PARTICLE, SIGNAL, Jagged
from y4s.detector.simulation import Detector
from y4s.gen.generator import Generator
from y4s.settings import load_settings
from y4s.vertexing.reconstruction import Reconstruction
from y4s.vertexing.status import Role

NO_SECONDARIES = (("gen.secondary_lifetimes", False),)
GAUSSIAN = (("detector.tails", False),)


@functools.cache
def simulated(decay, n, detector="belle-svd1", changes=()):
    settings = load_settings(detector, overrides=dict(changes))
    particles, truth = Generator(decay, settings.beams, settings.gen).generate(1, 0, n)
    tracks, photons, _ = Detector(settings.detector).simulate(particles, 1, 0)
    return settings, truth, (particles, tracks, photons)


def run(settings, sample, **changes):
    return vertexed(
        Reconstruction(*settings.apparatus, settings.vertexing.model_copy(update=changes)), sample
    )


def reconstruct(settings, sample):
    return run(settings, sample).columns


def copied(lists):
    return Jagged(lists.rows.copy(), lists.offsets)


def event_of(lists):
    return np.repeat(np.arange(lists.n_events), np.diff(lists.offsets))


def pulls_are_right(settings, truth, columns, side):
    axis, chosen = settings.vertexing.axis(settings.beams), columns["selected"]
    miss = sum(
        a * (columns[f"{side}_{x}"] - truth[f"{side}_{x}_true"]) for a, x in zip(axis, "xyz", strict=True)
    )
    pulls = (miss / columns.get(f"{side}_l_err", columns[f"{side}_z_err"]))[chosen]
    wild = abs(pulls) > 20  # a K_L still flies, and once in 10⁵ events its daughter alone makes the vertex
    return wild.sum() <= 1 and abs(pulls[~wild].std() - 1) < 0.05 and abs(pulls[~wild].mean()) < 0.03


@pytest.mark.parametrize(
    ("decay", "detector"),
    [("jpsi-ks", "belle-svd1"), ("jpsi-ks", "belle-svd2"), ("jpsi-ks", "belle2"), ("jpsi-kl", "belle2")],
)
def test_vertex_pulls(decay, detector):
    settings, truth, (particles, tracks, photons) = simulated(
        decay, 20_000, detector, GAUSSIAN + NO_SECONDARIES
    )
    columns = reconstruct(settings, (particles, tracks, photons))
    inflated = copied(tracks)
    inflated.rows["cov"] *= 1.1**2
    wrong = reconstruct(settings, (particles, inflated, photons))
    for side in ("sig", "tag"):
        assert pulls_are_right(settings, truth, columns, side)
        assert not pulls_are_right(settings, truth, wrong, side)


def test_pulls_with_a_flying_d():
    settings, truth, sample = simulated("d0-pi", 80_000, changes=GAUSSIAN)
    assert pulls_are_right(settings, truth, reconstruct(settings, sample), "sig")


def test_both_vertices_agree_with_scipy():
    settings, _, sample = simulated("jpsi-ks", 4000)
    _, tracks, _, roles, columns = run(settings, sample)
    size = np.hypot(settings.beams.ip_size, [0.0021, 0.0021, 0])
    for event in np.flatnonzero(columns["selected"])[:15]:
        for side, mark in ("sig", Role.SIGNAL_VERTEX), ("tag", Role.TAG_VERTEX):
            used = tracks.rows[(event_of(tracks) == event) & (roles.rows == mark)]
            best, cov, _, _ = minimise(
                used, np.array([0, 0, used["helix"][0, 3]]), ip=np.zeros(3), ip_size=size
            )
            ours = [columns[f"{side}_{name}"][event] for name in "xyz"]
            assert np.abs((ours - best.x[:3]) / np.sqrt(np.diag(cov))).max() < 0.01
            assert columns[f"{side}_z_err"][event] == pytest.approx(np.sqrt(cov[2, 2]), rel=0.01)


@pytest.mark.parametrize(("decay", "detector"), [("generic", "belle-svd1"), ("jpsi-ks", "belle2")])
def test_no_truth_is_read_but_the_signal_tree(decay, detector):
    settings, _, sample = simulated(decay, 4000, detector)
    expected = reconstruct(settings, sample)
    (particles, tracks, photons), rng = map(copied, sample), np.random.default_rng(1)
    others = np.flatnonzero(particles.rows["side"] != SIGNAL)
    for name in PARTICLE.names:
        if PARTICLE[name].kind == "f" or name in ("species", "first_daughter"):
            particles.rows[name] = rng.permutation(particles.rows[name])
        elif name != "side":
            particles.rows[name][others] = rng.permutation(particles.rows[name][others])
    tracks.rows["helix_true"] = np.nan
    tracks.rows["mc"][np.isin(particles.offsets[event_of(tracks)] + tracks.rows["mc"], others)] = -1
    for name, values in reconstruct(settings, (particles, tracks, photons)).items():
        np.testing.assert_array_equal(values, expected[name], err_msg=name)


def test_the_tag_vertex_moves_only_through_displaced_tracks():
    used, z = [], []
    for changes in (), NO_SECONDARIES:
        settings, _, sample = simulated("jpsi-ks", 4000, changes=changes)
        _, tracks, _, roles, columns = run(settings, sample)
        z.append(columns["tag_z"])
        helices = np.where((roles.rows == Role.TAG_VERTEX)[:, None], tracks.rows["helix"], np.nan)
        used.append([part[np.isfinite(part)].tobytes() for part in np.split(helices, tracks.offsets[1:-1])])
    same_tracks, fitted = np.array([a == b for a, b in zip(*used, strict=True)]), np.isfinite(z[0] + z[1])
    assert (same_tracks & fitted).sum() > 50
    np.testing.assert_array_equal((z[0] == z[1])[fitted], same_tracks[fitted])


def test_a_bad_d_vertex_loses_the_event_or_only_its_pseudo_track():
    settings, _, sample = simulated("d0-pi", 3000)
    lost, kept = (run(settings, sample, reject_bad_charm=reject).columns for reject in (True, False))
    bad = kept["sig_found"] & ~lost["sig_found"]
    assert 0.08 < bad.sum() / kept["sig_found"].sum() < 0.22
    assert np.all(kept["sig_n_tracks"][bad] <= 1)
    mismeasured = np.abs(kept["sig_delta_e"]) > 0.05
    assert mismeasured[bad].mean() > 2 * mismeasured[lost["sig_found"]].mean()


def test_the_veto_takes_kshort_daughters_and_few_others():
    settings, _, sample = simulated("generic", 4000)
    particles, tracks, _ = sample
    roles = run(settings, sample, max_track_distance=100.0).roles
    starts = particles.offsets[event_of(tracks)]
    mothers = starts + particles.rows["mother"][starts + tracks.rows["mc"]]
    from_kshort = (particles.rows["pdg"][mothers] == 310) & (tracks.rows["mc"] >= 0)
    has_partner = np.bincount(mothers[from_kshort], minlength=len(particles.rows))[mothers] == 2
    offered = np.isin(roles.rows, [Role.TAG_VERTEX, Role.PRUNED, Role.KSHORT, Role.NO_VERTEX])
    vetoed = roles.rows == Role.KSHORT
    assert vetoed[offered & from_kshort & has_partner].mean() > 0.75
    assert vetoed[offered & ~from_kshort].mean() < 0.005


def test_a_flying_kshort_to_neutral_pions_leaves_delta_e_centred(tmp_path):
    """Its photons are seen from the origin. Constraining the π0 masses would move ΔE up by 18 MeV."""
    text = (resources.files("y4s.gen") / "data" / "jpsi-ks.dec").read_text("utf-8")
    assert text.count("pi+ pi-") == 1
    (tmp_path / "neutral.dec").write_text(text.replace("pi+ pi-", "pi0 pi0"), "utf-8")
    settings, _, sample = simulated(tmp_path / "neutral.dec", 3000, changes=(*GAUSSIAN, ("gen.fsr", False)))
    columns = reconstruct(settings, sample)
    assert abs(np.nanmedian(columns["sig_delta_e"])) < 0.002
    assert np.nanmedian(columns["sig_mbc"]) == pytest.approx(5.2797, abs=0.0004)


@pytest.mark.parametrize(
    ("electron", "positron", "axis"), [(3.5, 8.0, "z"), (5.29, 5.29, "z"), (5.29, 5.29, "boost")]
)
def test_beams_without_a_forward_boost_are_refused(electron, positron, axis):
    """Reversed beams would reverse Δt, and with it S."""
    changes = {"beams.electron_energy": electron, "beams.positron_energy": positron, "beams.electron_tilt": 0}
    with pytest.raises(InputError, match="needs at least"):
        settings = load_settings(overrides=changes | {"vertexing.dt_axis": axis})
        Reconstruction(settings.beams, 1.5, settings.vertexing)


def test_impossible_vertexing_settings_are_refused():
    vertexing = load_settings().vertexing
    vertexing.check_layers(2)
    with pytest.raises(InputError, match="min_z_hits = 2 hits in 1 layer of"):
        vertexing.check_layers(1)
    with pytest.raises(InputError, match="ip_offset"):
        load_settings(overrides={"vertexing.ip_offset": [10, 0, 0]})
