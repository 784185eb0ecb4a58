"""Which resolution a sample gets by default, and what is calibrated for it on first use."""

import warnings

import awkward as ak
import numpy as np
import pytest

import y4s
from y4s.analysis import own_resolution
from y4s.analysis.own_resolution import SampleSets
from y4s.fitting.bfactory.plots import project
from y4s.fitting.resolution.vertex_kinds import VERTEX_KINDS
from y4s.gen.files.opening import decay_source
from y4s.run.calibration_cache import calibrated
from y4s.settings import built_in_detectors, detector_file, load_settings

pytestmark = pytest.mark.filterwarnings("ignore:No event of 1")

WORSE = {"detector.layers.1.resolution_z": 0.012, "detector.layers.1.wrong_hit_rate": 0.1}
KAON_PION = """
Alias B0sig B0
Alias anti-B0sig anti-B0
ChargeConj B0sig anti-B0sig
Decay Upsilon(4S)
1.0 B0sig anti-B0sig B0 anti-B0 VSS_BMIX dm;
Enddecay
Decay B0sig
1.0 K+ pi- PHSP;
Enddecay
CDecay anti-B0sig
End
"""


class Calibrates(Exception):
    pass


@pytest.fixture
def set_for(monkeypatch):
    """The name of a sample's shipped set, or else the terms under which its calibration is kept."""

    def stop(what, terms, make, quick=False):
        if quick:
            return calibrated(what, terms, make, quick)
        raise Calibrates(terms)

    def find(decay, form="full", **options):
        try:
            found = SampleSets(y4s.describe(y4s.generate(decay, 1, seed=1, **options))).ours(form)
        except Calibrates as stopped:
            return stopped.args[0]
        return f"{found.detector}-{found.decay if form == 'full' else found.form}"

    monkeypatch.setattr(own_resolution, "calibrated", stop)
    return find


def written(path, text):
    path.write_text(text)
    return path


@pytest.mark.parametrize("detector", built_in_detectors())
def test_each_built_in_detector_has_current_sets(detector):
    """If this fails after a change to a detector file, run `make calibrate`."""
    kinds = VERTEX_KINDS if detector == "belle-svd1" else ("jpsi-ks", "jpsi-k", "d-pi", "dstar-pi")
    for name in *kinds, "reduced":
        assert y4s.load_set(f"{detector}-{name}").detector_id == load_settings(detector).detector_id


def test_what_does_not_change_the_resolution_needs_no_calibration(set_for, tmp_path):
    settings = {"vertexing.max_dt": 20, "gen.S": 0.2, "gen.tau_b0": 2.0, "background.mode": "jpsi-ks"}
    copy = written(tmp_path / "mine.toml", detector_file("belle-svd1").read_text())
    assert set_for("jpsi-ks", settings=settings, detector=copy) == "belle-svd1-jpsi-ks"
    assert set_for("jpsi-kstar0") == "belle-svd1-jpsi-ks"
    assert set_for("d-pi", "reduced") == "belle-svd1-reduced"


@pytest.mark.parametrize("decay", ["jpsi-k", "jpsi-kl", "dstar-pi"])
def test_a_users_file_is_known_by_its_vertex(set_for, tmp_path, decay):
    text = decay_source(decay).text.replace("B0sig", "Mine") + "# edited"
    assert set_for(written(tmp_path / "x.dec", text)) == f"belle-svd1-{decay}"


def test_some_of_the_d_modes_are_another_kind_of_vertex(set_for, tmp_path):
    lines = [line for line in decay_source("dstar-pi").text.splitlines() if "D_DALITZ" not in line]
    assert isinstance(set_for(written(tmp_path / "x.dec", "\n".join(lines))), dict)


@pytest.mark.filterwarnings("ignore:Flavour tags are drawn")
def test_a_calibration_is_kept_by_what_it_depends_on(set_for, tmp_path):
    first, second = written(tmp_path / "a.dec", KAON_PION), written(tmp_path / "b.dec", f"# b\n{KAON_PION}")
    assert set_for(first) == set_for(second, settings={"vertexing.max_dt": 20, "gen.tau_b0": 1.0})
    others = [
        set_for(first),
        set_for(first, "reduced"),
        set_for(first, detector="belle-svd2"),
        set_for(written(tmp_path / "a.dec", KAON_PION.replace("K+ pi-", "K+ pi- pi0"))),
        set_for("jpsi-ks", settings={"tagging.tagger": "table"}),
        set_for("jpsi-ks", settings={"gen.secondary_lifetimes": False}),
        set_for("jpsi-ks", settings={"vertexing.max_xi": 30}),
    ]
    assert len({str(terms) for terms in others if isinstance(terms, dict)}) == len(others)


def test_an_edited_detector_just_works_and_the_nominal_set_is_a_choice():
    events = y4s.generate("jpsi-ks", 40_000, seed=2, settings=WORSE | {"tagging.tagger": "table"})
    tau, result = y4s.describe(events)["generated"]["tau_b0"], y4s.fit("lifetime", events)
    assert result.valid
    assert result.values["tau_b0"] == pytest.approx(tau, abs=3 * result.errors["tau_b0"])
    with pytest.warns(y4s.Y4SWarning, match="may be biased"):
        nominal = y4s.fit("lifetime", events, resolution="belle-svd1-jpsi-ks", allow_mismatch=True)
    assert nominal.values["tau_b0"] > result.values["tau_b0"] + 2 * result.errors["tau_b0"]


@pytest.fixture(scope="module")
def d_pi():
    return y4s.generate("d-pi", 6000, seed=3)


def test_each_sample_of_a_joint_fit_has_its_own_set(d_pi):
    charged = y4s.generate("jpsi-k", 6000, seed=4)
    joint = y4s.fit("lifetime", d_pi, charged)
    assert joint.inputs["resolution"] == "belle-svd1-d-pi, belle-svd1-jpsi-k"
    for name, alone in ("tau_b0", d_pi), ("tau_bplus", charged):
        assert joint.values[name] == pytest.approx(y4s.fit("lifetime", alone).values[name], abs=2e-4)


def test_the_papers_fit_is_a_choice(d_pi):
    assert len(y4s.likelihood("lifetime", d_pi, resolution="paper").names) == 11
    with pytest.warns(y4s.Y4SWarning, match="takes the paper's"):
        assert y4s.likelihood("mixing", d_pi, free="s0_*").inputs["resolution"] == "belle-svd1"


def test_the_reduced_set_needs_only_three_columns(d_pi):
    rows = d_pi[d_pi.selected]
    table = {name: ak.to_numpy(rows[name]) for name in ("dt", "dt_err", "r")}
    result = y4s.fit("lifetime", table, resolution="belle-svd1-reduced", columns={"sig_charge": 0})
    assert result.values["tau_b0"] == pytest.approx(y4s.fit("lifetime", d_pi).values["tau_b0"], abs=0.02)
    with pytest.raises(y4s.InputError, match="dt_err"):
        y4s.fit(
            "lifetime",
            table | {"dt_err": 1e3 * table["dt_err"], "sig_charge": 0 * table["r"]},
            resolution="belle-svd1-reduced",
        )


def test_a_lifetime_beyond_the_model_is_invalid():
    result = y4s.fit("lifetime", y4s.generate("d-pi", 3000, seed=5, settings={"gen.tau_b0": 20.0}))
    assert not result.valid
    assert "how far a B flies" in result.reason


def test_our_model_is_calibrated_on_a_sample(run_y4s, d_pi, tmp_path):
    y4s.write(d_pi, tmp_path / "a.root")
    options = "--calibrate-only", "--form", "reduced", "-o", tmp_path / "mine.toml"
    assert run_y4s("validate", tmp_path / "a.root", *options)[0] == 0
    assert y4s.fit("mixing", d_pi, resolution=tmp_path / "mine.toml").valid
    status, _, error = run_y4s("validate", "--form", "full", "-o", tmp_path / "report")
    assert (status, "calibration alone" in error) == (2, True)


def test_the_set_follows_what_a_users_r_knows():
    events = y4s.generate("jpsi-ks", 3000, seed=1)
    perfect = {"q": np.sign(events.tag.pdg), "r": np.ones(len(events)), "w": np.zeros(len(events))}
    recalibrated = {"r": 0.9 * events.r, "w": 0.5 - 0.45 * events.r}
    sources = []
    for columns in perfect, recalibrated:
        mine = ak.copy(events)
        for name, values in columns.items():
            mine[name] = values
        sources.append(y4s.likelihood("cp", mine).model.set.source)
    table = y4s.generate("jpsi-ks", 3000, seed=1, settings={"tagging.tagger": "table"})
    assert sources == [y4s.likelihood("cp", each).model.set.source for each in (table, events)]
    assert sources[0] != sources[1]


def test_without_r_the_model_takes_it_from_w_and_other_columns_are_asked_for():
    events = y4s.generate("jpsi-ks", 3000, seed=1)
    usual = y4s.fit("cp", events).values["S"]
    for result in y4s.fit("cp", events, columns={"r": ""}), y4s.fit("cp", ak.without_field(events, "r")):
        assert result.values["S"] == pytest.approx(usual, abs=0.002)
    with pytest.raises(y4s.InputError, match=r"'sig_delta_e'.*resolution=.reduced., or paper"):
        y4s.fit("cp", ak.without_field(events, ("sig", "delta_e")))


def test_hepmc_samples_get_the_sets_of_their_own_signals(tmp_path):
    def through_hepmc(decay, seed, **settings):
        y4s.produce(decay, 600, file := tmp_path / f"{seed}.hepmc", seed=seed, stage="gen", settings=settings)
        return y4s.generate(file, 600, seed=seed)

    with warnings.catch_warnings(action="ignore"):
        joint = y4s.likelihood("lifetime", through_hepmc("jpsi-ks", 1), through_hepmc("jpsi-k", 2))
        prompt = through_hepmc("jpsi-ks", 3, **{"gen.secondary_lifetimes": False})
    assert joint.inputs["resolution"] == ", ".join(
        f"calibrated for belle-svd1 ({d})" for d in ("jpsi-ks", "jpsi-k")
    )
    assert len({id(block.resolution) for block in joint.blocks}) == 2
    with pytest.raises(y4s.InputError, match="tag B is not a generic one"):
        y4s.fit("cp", prompt)


def test_the_order_of_samples_does_not_choose_their_sets():
    a, b = y4s.generate("d-pi", 8000, seed=1), y4s.generate("dstar-pi", 16_000, seed=2)
    one, other = (y4s.calibrate_tags(*pair, method="mixing").w.value for pair in ((a, b), (b, a)))
    np.testing.assert_allclose(one, other, atol=2e-4)
    assert "belle-svd1-d-pi, belle-svd1-dstar-pi" in y4s.fit_binned(a, b).notes[-1]


def test_a_named_set_of_another_vertex_and_a_lifetime_beyond_the_model_are_noted():
    events = y4s.generate("jpsi-ks", 3000, seed=1, settings={"gen.tau_b0": 5})
    with pytest.warns(y4s.Y4SWarning, match="signal vertex of dstar-pi"):
        result = y4s.fit("lifetime", events, resolution="belle-svd1-dstar-pi", allow_mismatch=True)
    assert "is outside" in result.inputs["mismatches"][0] and "MISMATCH" in str(result)


def test_a_belle2_sample_with_the_former_cut_still_takes_the_papers_model():
    events = y4s.generate("jpsi-ks", 2000, seed=1, detector="belle2", settings={"vertexing.max_xi": 100})
    with pytest.warns(y4s.Y4SWarning):
        result = y4s.fit("cp", events, free="s0_tag", minos=["s0_tag"])
    assert result.inputs["resolution"] == "belle2"


@pytest.mark.parametrize(("kind", "decay"), [("cp", "jpsi-ks"), ("mixing", "d-pi"), ("lifetime", "jpsi-k")])
def test_the_curves_of_a_plot_follow_its_points(kind, decay):
    result = y4s.fit(kind, y4s.generate(decay, 100_000, seed=1))
    for projection in project(result, np.arange(-8, 8.1, 0.5)).values():
        assert projection.expected.sum() == pytest.approx(projection.counts.sum(), rel=0.02)
        assert np.mean(projection.pulls**2) < 2
