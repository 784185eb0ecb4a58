"""Events that a fit does not describe are refused with the cause, and the remedy gives the right value."""

import json
from functools import partial

import awkward as ak
import numpy as np
import pytest

import y4s
from y4s.fitting.engine.events import columns_of

PAPER = {"resolution": "belle-svd1"}
LIFETIME = PAPER | {"fix": ["s*", "f_*"]}
MIXES = "1 B0sig anti-B0sig B0 anti-B0 VSS_BMIX dm;"
FLAVOUR = "1 K+ pi- PHSP;"


def cp(dm="dm", dgamma=0, q_over_p=1, phase="minusTwoBeta", more="", share="1 pi+ pi-"):
    return f"{share} SSD_CP {dm} {dgamma} {q_over_p} {phase} 1 0 -1 0 {more};"


def decay_file(folder, signal, pair=MIXES):
    (path := folder / "my.dec").write_text(
        f"Decay Upsilon(4S)\n{pair}\nEnddecay\nDecay B0sig\n{signal}\nEnddecay\nCDecay anti-B0sig\nEnd\n"
    )
    return path


def near(result, name, true):
    return result.valid and abs(result.values[name] - true) < 3 * result.errors[name]


@pytest.fixture(scope="module")
def events():
    return y4s.generate("jpsi-ks", 30_000, seed=21)


@pytest.fixture(scope="module")
def table(events):
    vertices = [f"{side}_{name}" for side in ("sig", "tag") for name in ("z_err", "xi", "n_tracks")]
    return columns_of(
        events[events.selected], ["dt", *vertices, "sig_cos_theta", "sig_charge", "q", "r", "w"]
    )


@pytest.mark.parametrize(
    ("signal", "pair", "refused", "fitted"),
    [
        (FLAVOUR, "0.5 B0sig anti-B0 VSS_MIX dm;\n0.5 anti-B0sig B0 VSS_MIX dm;", "lifetime mixing", ""),
        (FLAVOUR, "1 B0sig anti-B0 VSS;", "mixing", "lifetime"),
        (cp(dgamma=0.8), MIXES, "", "lifetime"),
        (cp(q_over_p=0.8), MIXES, "lifetime", ""),
        (cp(more="1 0 -1 0 0.1 0.05"), MIXES, "lifetime", ""),
        (cp() + cp(dm=0.8e12, share="\n1 K+ K-"), MIXES, "cp", "lifetime"),
        (cp() + cp(phase=0.3, share="\n1 K+ K-"), MIXES, "cp", "lifetime"),
    ],
    ids=["unmixed", "no mixing", "ΔΓ", "|q/p|", "z", "two Δm", "two S"],
)
def test_a_time_dependence_is_modelled_or_refused(tmp_path, signal, pair, refused, fitted):
    sample = y4s.generate(decay_file(tmp_path, signal, pair), 2500, seed=1)
    for kind in refused.split():
        with pytest.raises(
            y4s.InputError, match=r"(does not describe|cannot describe both).*allow_mismatch="
        ):
            y4s.fit(kind, sample, **PAPER)
        assert y4s.likelihood(kind, sample, allow_mismatch=True, **PAPER).inputs["mismatches"]
    for kind in fitted.split():
        assert near(y4s.fit(kind, sample, **LIFETIME), "tau_b0", 1.511)


@pytest.mark.parametrize(
    ("kind", "signal", "truth"),
    [
        ("cp", cp(dgamma=1.5, phase=3.0), {"dgamma_over_gamma": 1.5, "S": -np.sin(3.0), "A": 0}),
        ("cp", cp(more="1 0 -1 0 0.4 0.3"), {"re_z": -0.4, "im_z": -0.3, "S": 0.703, "A": 0}),
    ],
    ids=["ΔΓ", "z"],
)
def test_the_mixing_is_taken_from_the_sample_or_floats(tmp_path, kind, signal, truth):
    sample = y4s.generate(decay_file(tmp_path, signal), 6000, seed=1)
    for free in [], list(truth):
        result = y4s.fit(kind, sample, free=free, **PAPER)
        assert all(near(result, name, truth[name]) for name in result.errors)
    assert y4s.likelihood(kind, sample, **PAPER).values[name := next(iter(truth))] == pytest.approx(
        truth[name]
    )


def test_s_plus_and_s_minus_follow_their_formula(tmp_path):
    ratio, weak, strong = 0.3, 2.167, 0.6
    lines = f"1 K- pi+ SSD_CP dm 0 1 {-weak} 1 0 {ratio} {strong} {ratio} {strong} 1 0;"
    (path := decay_file(tmp_path, lines)).write_text(
        path.read_text().replace("CDecay anti-B0sig", f"Decay anti-B0sig\n{lines}\nEnddecay")
    )
    sample = y4s.generate(path, 15_000, seed=1)
    result = y4s.fit("dstar-pi", sample, **PAPER)
    for name, sign in ("S_plus", 1), ("S_minus", -1):
        assert near(result, name, -2 * ratio * np.sin(weak + sign * strong) / (1 + ratio**2))
    assert result.errors["S_plus"] < 0.06 and near(y4s.fit("mixing", sample, **PAPER), "delta_m", 0.507)


def test_a_cp_models_own_delta_m_is_the_one_fixed(tmp_path):
    sample = y4s.generate(decay_file(tmp_path, cp() + cp(dm=0.8e12, share="\n1 K+ K-")), 6000, seed=1)
    result = y4s.fit("cp", sample[sample.sig.mode == 1], **PAPER)
    assert result.values["delta_m"] == pytest.approx(0.8) and near(result, "S", 0.703)


def test_the_wrong_kind_of_fit_cannot_be_forced_by_a_column(events):
    with pytest.raises(y4s.InputError, match="to a CP eigenstate"):
        y4s.fit("mixing", events[:1000], columns={"sig_flavour": 1})


def test_a_mismatch_can_be_studied(run_y4s, tmp_path):
    decay = decay_file(tmp_path, cp(dgamma=0.8, q_over_p=0.99))
    y4s.write(y4s.generate(decay, 3000, seed=1), path := tmp_path / "a.root")
    fit = (
        "fit",
        "lifetime",
        path,
        "--resolution",
        "belle-svd1",
        "--fix",
        "s*,f_*",
        "--json",
        tmp_path / "r.json",
    )
    status, _, error = run_y4s(*fit)
    assert (
        status == 2 and "|q/p|" in error and "--float tau_b0" in error and not (tmp_path / "r.json").exists()
    )
    status, out, _ = run_y4s(*fit, "--allow-mismatch", "--fix", "dgamma_over_gamma=0")
    assert status == 0 and "MISMATCH" in out
    assert json.loads((tmp_path / "r.json").read_text())["parameters"]["tau_b0"]["value"] > 1.8
    with pytest.raises(y4s.InputError, match="allow_mismatch="):
        y4s.ckm(tmp_path / "r.json")
    with pytest.raises(y4s.InputError, match=r"q/p.*chain=True"):
        y4s.toys("lifetime", 2, 500, decay=decay, allow_mismatch=True, **LIFETIME)
    options = LIFETIME | {"fix": dict.fromkeys(LIFETIME["fix"]) | {"dgamma_over_gamma": 0}}
    study = y4s.toys("lifetime", 3, 1000, seed=1, decay=decay, chain=True, allow_mismatch=True, **options)
    assert study.ensemble.summary()["tau_b0"]["bias"] > 0.3


@pytest.mark.parametrize(
    ("low", "high", "named"),
    [
        (-5, 5, r"window=4\.9"),
        (-3, 70, r"window=\(-2\.9\d, 70"),
        (0, 70, r"window=\(0\.01, 70"),
        (-70, 2, r"window=\(-70, 1\.99"),
    ],
)
def test_an_edge_stops_the_fit_and_its_window_gives_the_right_value(events, low, high, named):
    cut = events[(events.dt > low) & (events.dt < high)]
    for kind in "lifetime", "cp":
        with pytest.raises(y4s.InputError, match=named):
            y4s.fit(kind, cut)
    assert near(y4s.fit("lifetime", cut, window=(low, high), **LIFETIME), "tau_b0", 1.511)
    assert near(y4s.fit("cp", cut, window=(low, high)), "S", 0.703)
    assert not near(y4s.fit("lifetime", cut, allow_mismatch=True, **LIFETIME), "tau_b0", 1.511) or low == 0


def test_other_cuts_on_the_decay_time_are_found(events):
    with pytest.raises(y4s.InputError, match=r"no events from Δt = -0\.50 to 0\.50"):
        y4s.fit("lifetime", events[abs(events.dt) > 0.5])
    assert "tails are too short" in y4s.fit("lifetime", events[abs(events.dt_true) < 5], **LIFETIME).reason


def test_honest_small_samples_and_rounded_times_pass(events, table):
    for start in range(0, 6000, 100):
        y4s.likelihood("cp", events[start : start + 100])
    assert y4s.fit("cp", table | {"dt": table["dt"].round(1)}, **PAPER).valid


def test_a_new_tagger_needs_its_own_w(events, table):
    flips = np.where(np.random.default_rng(1).random(len(events)) < 0.15, -1, 1)
    mine = ak.with_field(ak.with_field(events, events.q * flips, "q"), 0.7 * events.r, "r")
    with pytest.raises(y4s.InputError, match="q was replaced, but its w"):
        y4s.fit("cp", mine)
    with pytest.raises(y4s.InputError, match="q was replaced, but its w"):
        y4s.fit("cp", ak.with_field(events, mine.q, "my_q"), columns={"q": "my_q"})
    assert near(y4s.fit("cp", ak.with_field(mine, 0.5 - 0.7 * (0.5 - events.w), "w"), **PAPER), "S", 0.703)
    with pytest.raises(y4s.InputError, match=r"1 − 2w is 1\.4\d times r"):
        y4s.fit("cp", table | {"r": 0.7 * table["r"]}, **PAPER)
    with pytest.raises(y4s.InputError, match="w scatters by"):
        y4s.fit("cp", table | {"r": np.roll(table["r"], 1)}, **PAPER)


def test_a_cut_on_the_sign_of_the_tag_is_refused(events):
    selected = events[events.selected]
    with pytest.raises(y4s.InputError, match=r"same q|sign of q"):
        y4s.fit("cp", selected[selected.q > 0][:90])
    with pytest.raises(y4s.InputError, match="sign of q"):
        y4s.fit("cp", selected[(selected.q > 0) | (selected.event % 3 > 0)])


def test_a_cut_on_the_flavours_is_refused_and_other_cuts_are_not(events):
    """The unmixed pairs alone gave τ = 1.05 ps and Δm = 0.06 /ps."""
    d = y4s.generate("d-pi", 12_000, seed=4)
    unmixed = d.q * d.sig.flavour < 0
    for cut in d.sig.pdg != d.tag.pdg, unmixed, ~unmixed, unmixed | (d.event % 3 == 0):
        for kind in "lifetime", "mixing":
            with pytest.raises(y4s.InputError, match="between its unmixed and mixed pairs"):
                y4s.fit(kind, d[cut])
        with pytest.raises(y4s.InputError, match="between its unmixed and mixed pairs"):
            y4s.calibrate_tags(d[cut], method="integrated")
    with pytest.raises(y4s.InputError, match="between its B0 and B̄0 tags"):
        y4s.fit("cp", events[events.tag.pdg > 0])
    for cut in d.q > 0, d.sig.flavour > 0, d.r > 0.5, d.dt_err < 0.6, d.tag.has_lepton, d.sig.mbc > 5.277:
        assert near(y4s.fit("lifetime", d[cut]), "tau_b0", 1.511)
        assert near(y4s.fit("mixing", d[cut]), "delta_m", 0.507)


def test_another_dt_needs_its_own_resolution(events):
    """With the true Δt, the default function gave S = 0.81 for 0.70."""
    true = ak.with_field(events, events.dt_true, "dt")
    for sample, columns in (true, {}), (events, {"dt": "dt_true"}):
        with pytest.raises(y4s.InputError, match=r"dt was replaced.*resolution="):
            y4s.fit("cp", sample, columns=columns)
        assert y4s.likelihood("cp", sample, columns=columns, **PAPER).names == ["S", "A"]
    assert near(y4s.fit("cp", events, columns={"dt": "dt:ps"}), "S", 0.703)


def test_a_bootstraps_repeats_are_no_edge(table):
    rows = np.append(np.arange(2000), [table["dt"][:2000].argmax()] * 5)
    assert near(y4s.fit("cp", {name: column[rows] for name, column in table.items()}, **PAPER), "S", 0.703)


def test_a_hole_between_sideband_and_signal_region_is_refused():
    settings = {"background.mode": "jpsi-ks", "background.purity": 0.7}
    events = y4s.generate("jpsi-ks", 5000, seed=2, settings=settings)
    with pytest.raises(y4s.InputError, match=r"no events from M_bc = 5\.2(59|60)\d to 5\.27"):
        y4s.fit("cp", events[(events.sig.mbc < 5.26) | (events.sig.mbc > 5.27)])
    assert near(y4s.fit("cp", events[(events.sig.mbc > 5.23) & (abs(events.sig.delta_e) < 0.04)]), "S", 0.703)


def test_five_events_are_invalid_and_thirty_have_profile_errors(events, run_y4s, tmp_path):
    tagged = events[events.selected & (events.q != 0)]
    for start in range(0, 50, 5):
        assert not y4s.fit("cp", tagged[start : start + 5]).valid
    y4s.write(tagged[:30], tmp_path / "a.root")
    status, out, _ = run_y4s("fit", "cp", tmp_path / "a.root", "--json", tmp_path / "r.json")
    s = json.loads((tmp_path / "r.json").read_text())["parameters"]["S"]
    assert status == 0 and "(2σ)" in out
    assert s["profile_2sigma"][0] < s["minos"][0] < 0 < s["minos"][1] < s["profile_2sigma"][1]
    assert 2 * s["error"] == pytest.approx(max(map(abs, s["profile_2sigma"])))


def test_a_result_far_from_physical_is_invalid(table):
    assert "physical range" in y4s.fit("cp", table, columns={"w": 0.42}, **PAPER).reason


def test_weights_are_used_by_default_and_by_name(events, run_y4s, tmp_path):
    """These weights turn τ = 1.511 ps into 1.2 ps."""
    weight = np.exp(-(events.sig.t_true + events.tag.t_true) * (1 / 1.2 - 1 / 1.5114))
    result = y4s.fit("lifetime", ak.with_field(events, weight, "weight"), **LIFETIME)
    assert near(result, "tau_b0", 1.2) and result.errors["tau_b0"] < 0.02 and result.plot()
    ignored = y4s.fit("lifetime", ak.with_field(events, weight, "weight"), weights="", **LIFETIME)
    assert ignored.values == y4s.fit("lifetime", events, **LIFETIME).values
    y4s.write(ak.with_field(events, 1e-9 * weight, "pb"), path := tmp_path / "a.root")
    arguments = "fit", "lifetime", path, "--resolution", "belle-svd1", "--fix", "s*,f_*", "--weights"
    assert result.quoted("tau_b0") in run_y4s(*arguments, "pb")[1]
    assert "no column 'pbb'" in run_y4s(*arguments, "pbb")[2]
    with pytest.raises(y4s.InputError, match="add up to a positive"):
        y4s.fit("cp", events, columns={"weight": -1})


def test_decays_with_one_seed_are_not_taken_as_independent(events, tmp_path):
    """A comment makes it another decay file, but the events are the same, and add nothing."""
    (path := tmp_path / "copy.dec").write_text(y4s.describe(events)["decay_text"] + "\n# a copy\n")
    alone = y4s.fit("cp", events[:5000], **PAPER)
    both = y4s.fit("cp", events[:5000], y4s.generate(path, 4999, seed=21)[:4900], **PAPER)
    assert both.errors["S"] == pytest.approx(alone.errors["S"], rel=0.05)


def test_a_small_background_in_other_data_is_not_taken_for_signal():
    events = y4s.generate(
        "jpsi-ks", 8000, seed=4, settings={"background.mode": "d-pi", "background.purity": 0.993}
    )
    plain = {
        name: np.asarray(events[tuple(name.split("."))])
        for name in [
            "dt",
            "q",
            "w",
            "selected",
            "sig.mbc",
            "sig.delta_e",
            "sig.cos_theta",
            *(f"{side}.{name}" for side in ("sig", "tag") for name in ("z_err", "xi", "n_tracks")),
        ]
    }
    assert "sideband events" in str(y4s.fit("cp", plain, **PAPER))


@pytest.mark.parametrize(
    ("name", "keep"), [("t", lambda t: t < 5), ("t", lambda t: t > 0.8), ("mass", lambda m: m < 5.3)]
)
def test_a_hadron_fit_of_events_cut_within_its_ranges_is_invalid(name, keep):
    toy = y4s.hadron_sample(3000, seed=1)
    result = y4s.fit_hadron(
        {n: column[keep(toy[name])] for n, column in toy.items()}, fix=["bkg_*", "mass_*"]
    )
    assert f"ranges.{name}" in result.reason


def test_calibrations_refuse_what_the_fits_refuse(tmp_path):
    good, unmixed = (
        y4s.generate(decay_file(tmp_path, FLAVOUR, pair), 2500, seed=1)
        for pair in (MIXES, "1 B0sig anti-B0 VSS;")
    )
    calls = [
        partial(y4s.calibrate_tags, method="integrated"),
        partial(y4s.calibrate_tags, method="mixing", **PAPER),
    ]
    for call in *calls, partial(y4s.fit_binned, **PAPER):
        for sample, cause in (
            (unmixed, "do not mix"),
            (good[abs(good.dt) < 4], "end sharply"),
            (ak.concatenate([good, unmixed]), "joins runs with different decays"),
            (ak.with_field(good, good.r, "weight"), "have weights"),
        ):
            with pytest.raises(y4s.InputError, match=cause):
                call(sample)
    assert (
        y4s.calibrate_tags(ak.with_field(unmixed, 2.0, "weight")).power == y4s.calibrate_tags(unmixed).power
    )
