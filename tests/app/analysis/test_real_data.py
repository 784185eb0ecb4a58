"""Fits of a collaboration's ntuples: basf2's names, control samples, sWeights, blinding, and many files."""

import bz2
import gzip
import json
import lzma
import pickle
import re

import numpy as np
import pandas
import pyarrow
import pytest
import uproot

import y4s
from y4s.core.columns import take
from y4s.core.errors import command_line_advice, option
from y4s.fitting.engine.events import columns_of
from y4s.tables import write_table

BELLE2 = {"resolution": "belle2"}


def ntuple(decay, size, seed):
    made = y4s.generate(decay, size, seed=seed, detector="belle2", settings={"background.mode": decay})
    names = ["event", "dt", "dt_err", "q", "r", "w", "sig_mbc", "sig_delta_e", "sig_flavour", "is_background"]
    own = columns_of(made[made.selected], names)
    theirs = {"DeltaT": own["dt"], "DeltaTErr": own["dt_err"], "FBDT_qrCombined": own["q"] * own["r"]}
    theirs |= {"Mbc": own["sig_mbc"], "deltaE": own["sig_delta_e"], "Q": own["sig_mbc"] - 3.6}
    return own, theirs | {"PDG": np.where(own["sig_flavour"] < 0, -511, 511)}


@pytest.fixture(scope="module")
def signal():
    return ntuple("jpsi-ks", 10_000, 1)


@pytest.fixture(scope="module")
def pure(signal):
    own = take(signal[0], np.flatnonzero(~signal[0]["is_background"])[:1500])
    return {"DeltaT": own["dt"], "DeltaTErr": own["dt_err"], "qr": own["q"] * own["r"], "w": own["w"]}


@pytest.fixture(scope="module")
def plain(pure):
    return y4s.fit("cp", pure, **BELLE2)


def same_fit(table, plain, **options):
    result = y4s.fit("cp", table, **BELLE2, **options)
    return result.n_events == plain.n_events and result.point == pytest.approx(plain.point, abs=1e-6)


def test_four_columns_are_enough(pure, plain):
    ours = {"dt": pure["DeltaT"], "dt_err": pure["DeltaTErr"], "q": np.sign(pure["qr"]), "r": abs(pure["qr"])}
    assert plain.values == y4s.fit("cp", ours | {"w": pure["w"]}, resolution="belle2-reduced").values
    assert plain.values["S"] == pytest.approx(0.703, abs=3 * plain.errors["S"])
    assert same_fit({"w" if name == "w" else f"B0_{name}": column for name, column in pure.items()}, plain)


def test_only_a_shared_prefix_counts(pure, plain):
    truth = {"mc_DeltaT": 0.5 * pure["DeltaT"]}
    assert same_fit(pure | truth, plain)
    assert same_fit({"w": pure["w"]} | {f"B0_{n}": column for n, column in (pure | truth).items()}, plain)
    with pytest.raises(y4s.InputError, match="no column 'dt'"):
        same_fit({name: pure[name] for name in pure if name != "DeltaT"} | truth, plain)
    with_mass = pure | {"B0_Mbc": np.full(1500, 5.279)}
    with pytest.raises(y4s.InputError, match="it has B0_Mbc, but no Mbc"):
        same_fit(with_mass, plain)
    assert same_fit(with_mass, plain, columns={"sig_mbc": ""})


def test_one_command_fits_an_ntuple_with_its_control_sample(signal, run_y4s, tmp_path):
    for name, table in ("ks", signal[1]), ("dpi", ntuple("d-pi", 25_000, 2)[1]):
        with uproot.recreate(tmp_path / f"{name}.root") as file:
            file.mktree("ntuple", table)
    command = "fit", "cp", tmp_path / "ks.root", "--resolution", "belle2", "--r-edges", "0.3,0.7"
    status, _, error = run_y4s(*command)
    assert status == 2 and "need not be 1 − 2w" in error and "--control" in error
    outputs = "--json", tmp_path / "r.json", "--plot", tmp_path / "r.png"
    status, _, error = run_y4s(*command, "--control", tmp_path / "dpi.root", *outputs)
    assert status == 0, error
    fitted = json.loads((tmp_path / "r.json").read_text())["parameters"]
    assert {"w_3", "dw_3", "mu_3", "scale_core"} <= fitted.keys() and "w_4" not in fitted
    assert fitted["S"]["value"] == pytest.approx(0.703, abs=3 * fitted["S"]["error"])
    assert fitted["C"]["value"] == -fitted["A"]["value"]


def test_basf2s_marks_of_failure_and_its_several_tags(pure, plain):
    extra = {"DeltaT": [-1111, 1, 1], "DeltaTErr": [-1111, 1, 1], "qr": [0.5, -2, np.nan], "w": [0.3] * 3}
    result = y4s.fit("cp", {name: np.append(pure[name], extra[name]) for name in pure}, **BELLE2)
    assert result.left_out == {"with no finite value of dt": 1}
    assert result.point == pytest.approx(plain.point, abs=1e-6)
    two = {name: pure[name] for name in pure if name != "qr"} | {
        "qrGNN": pure["qr"],
        "FBDT_qrCombined": -pure["qr"],
    }
    with pytest.raises(y4s.InputError, match=r'qrGNN. Choose one, as in columns=\{"qr": "FBDT_qrCombined"\}'):
        y4s.fit("cp", two, **BELLE2)
    assert same_fit(two, plain, columns={"qr": "qrGNN"})
    with pytest.raises(y4s.InputError, match=r"'qr' must lie in \[-1, 1\]"):
        y4s.fit("cp", pure | {"qr": 100 * pure["qr"]}, **BELLE2)


def test_several_candidates_count_once(pure, plain):
    event = np.repeat(np.arange(1500), 1 + (np.arange(1500) % 3 == 0))
    rank = np.append(0, np.diff(event) == 0)
    table = take(pure, event) | {"DeltaT": pure["DeltaT"][event] + 0.1 * rank}
    shuffled = np.random.default_rng(0).permutation(len(event))
    for each in (
        table | {"__event__": event},
        table | {"__candidate__": rank},
        table | {"__event__": event % 100, "__candidate__": rank},  # merged simulations
        take(table | {"__event__": event % 100, "__run__": event // 100, "__candidate__": rank}, shuffled),
    ):
        with pytest.warns(y4s.Y4SWarning) as notices:
            assert same_fit(each, plain)
        assert "several candidates" in str(notices[-1].message) and "500 rows" in str(notices[-1].message)
    with pytest.warns(y4s.Y4SWarning, match="event number of a row elsewhere"):
        assert same_fit(pure | {"__event__": np.arange(1500) % 100}, plain)


@pytest.mark.filterwarnings("error::y4s.Y4SWarning")
@pytest.mark.parametrize("choice", ["selected", "weight"])
def test_the_users_own_best_candidate_is_the_one_fitted(pure, plain, choice):
    event, rank = np.divmod(np.arange(3000), 2)
    is_best = rank == event % 2
    table = take(pure, event) | {"DeltaT": pure["DeltaT"][event] + 0.1 * ~is_best, choice: 1.0 * is_best}
    assert same_fit(table | {"__event__": event, "__candidate__": rank}, plain)


def test_event_numbers_in_an_index_or_in_single_precision(pure, plain):
    event, rank = np.divmod(np.arange(3000), 2)
    frame = pandas.DataFrame(take(pure, event) | {"__event__": event, "__candidate__": rank})
    with pytest.warns(y4s.Y4SWarning, match="several candidates"):
        assert same_fit(frame.set_index(["__event__", "__candidate__"]), plain)
    rounded = {"__event__": np.float32(1e8 + np.arange(1500)), "__candidate__": np.zeros(1500)}
    with pytest.warns(y4s.Y4SWarning, match="event number of a row elsewhere"):
        assert same_fit(pure | rounded, plain)


def test_samples_that_overlap_are_refused_and_rounded_ones_are_not(pure):
    shuffled = np.random.default_rng(0).permutation(np.arange(900, 1500))
    with pytest.raises(y4s.InputError, match="sample 1 and sample 2 share about 100 events"):
        y4s.likelihood("cp", take(pure, slice(1000)), take(pure, shuffled), **BELLE2)
    rounded = pure | {name: np.ceil(10 * pure[name]) / 10 for name in ("DeltaT", "DeltaTErr")}
    halves = take(rounded, slice(750)), take(rounded, slice(750, None))
    assert y4s.fit("cp", *halves, **BELLE2).n_events == 1500


def test_a_file_that_stands_twice_in_the_data(pure, plain, tmp_path):
    twice = take(pure | {"__event__": np.arange(1500)}, np.r_[0:1500, 200:700])
    for weights in {}, {"__weight__": np.ones(2000)}, {"weight": twice["w"] - 0.1}:
        with pytest.raises(y4s.InputError, match="repeats about 500 rows"):
            y4s.fit("cp", twice | weights, **BELLE2)
    with pytest.warns(y4s.Y4SWarning, match="repeats about 500 rows"):
        y4s.likelihood("cp", twice, columns={"event": ""}, **BELLE2)
    for name in "a.csv", "a (copy).csv":
        write_table(pure, tmp_path / name)
    with pytest.raises(y4s.InputError, match="holds the same events as"):
        y4s.fit("cp", tmp_path / "a*.csv", **BELLE2)


@pytest.mark.filterwarnings("error::y4s.Y4SWarning")
def test_rounded_or_sorted_rows_are_no_repeats(pure):
    rounded = take(
        pure | {"DeltaT": pure["DeltaT"].round(1)}, np.random.default_rng(0).integers(1500, size=50_000)
    )
    for table in rounded, take(rounded, np.argsort(rounded["DeltaT"])):
        y4s.likelihood("cp", table, allow_mismatch=True, **BELLE2)


@pytest.fixture(scope="module")
def control():
    own, theirs = ntuple("d-pi", 8000, 2)
    return take(
        {name: theirs[name] for name in ("DeltaT", "DeltaTErr", "FBDT_qrCombined", "PDG")},
        ~own["is_background"],
    )


def with_control(signal, control, **options):
    return y4s.fit("cp", signal, control=control, r_edges=[0.5], fix=["scale_*", "mu_*", "dw_*"], **options)


def test_a_control_sample_with_the_wrong_flavours(pure, control):
    right = with_control(pure, control)
    assert right.valid and right.values["S"] > 0.4
    assert "is reversed" in with_control(pure, control | {"PDG": -control["PDG"]}).reason
    charged = take(control, np.r_[0 : len(control["PDG"]), 0:300])
    charged["PDG"][-300:], charged["DeltaT"][-300:] = 521, charged["DeltaT"][-300:] + 0.01
    result = with_control(pure, charged)
    assert result.left_out == {"with a charged B, which does not mix": 300} and result.values == right.values
    lifetime = y4s.likelihood("lifetime", charged, **BELLE2)
    assert lifetime.names == ["tau_b0", "tau_bplus"]
    with pytest.raises(y4s.InputError, match="basf2 stores it as PDG"):
        with_control(pure, {name: control[name] for name in control if name != "PDG"})


def test_a_control_sample_needs_the_signals_tagger(pure, control):
    other = {"qrGNN" if name == "qr" else name: column for name, column in pure.items()}
    with pytest.raises(y4s.InputError, match="tagged by qrGNN, and control 1 by FBDT_qrCombined"):
        with_control(other, control)


def test_an_uncalibrated_r_does_not_enter_the_w_of_another_sample(pure, control):
    raw = np.sign(tag := control["FBDT_qrCombined"]) * abs(tag) ** 0.5
    signal = pure | {"qr": np.sign(pure["qr"]) * abs(pure["qr"]) ** 0.5, "dw": np.full(1500, 0.05)}
    built = y4s.likelihood("cp", signal, control=control | {"FBDT_qrCombined": raw}, r_edges=[])
    assert built.values["w_1"] == pytest.approx(pure["w"][pure["qr"] != 0].mean())
    assert built.values["dw_1"] == pytest.approx(0.05)


def test_two_trees_of_one_file(pure, control, run_y4s, tmp_path):
    with uproot.recreate(path := tmp_path / "both.root") as file:
        file.mktree("ks", pure)
        file.mktree("dpi", control)
    result = with_control(f"{path}:ks", f"{tmp_path}/*.root:dpi")
    assert result.values == with_control(pure, control).values
    status, _, error = run_y4s("toys", "cp", "--like", f"{path}:ks", "--resolution", "belle2", "--toys", 2)
    assert status == 0, error


def test_the_unit_of_the_weights_does_not_outweigh_a_control_sample(pure, control):
    plain, heavy = (with_control(pure | extra, control) for extra in ({}, {"weight": np.full(1500, 1e3)}))
    assert heavy.point == pytest.approx(plain.point, abs=1e-3)
    assert heavy.errors["S"] == pytest.approx(plain.errors["S"], rel=0.03)


def test_a_control_sample_does_not_share_the_signals_s_plus(control):
    """Shared, they would be drawn toward the control sample's 0, with too small errors."""
    signal, rest = take(control, slice(800)), take(control, slice(800, None))
    result = y4s.fit("dstar-pi", signal, control=rest, r_edges=[0.5], fix=["scale_*", "mu_*", "dw_*"])
    known = {name: result.values[name] for name in ("w_1", "w_2")}
    alone = y4s.fit("dstar-pi", signal, r_edges=[0.5], fix=known, **BELLE2)
    for name in "S_plus", "S_minus":
        assert result.values[name] == pytest.approx(alone.values[name], abs=0.003)
        assert result.errors[name] == pytest.approx(alone.errors[name], rel=0.03)


def test_our_own_sample_as_the_control_of_an_ntuple(pure):
    result = with_control(pure, y4s.generate("d-pi", 3000, seed=2, detector="belle2"))
    assert result.valid and result.inputs["resolution"] == "belle2-reduced"


def test_many_events_without_a_vertex_count_and_a_few_do_not(pure):
    lost = pure | {n: np.where(np.arange(1500) % 2, np.nan, pure[n]) for n in ("DeltaT", "DeltaTErr")}
    both, timed = (y4s.fit("cp", lost, without_vertex=choice, **BELLE2) for choice in (None, False))
    assert (both.n_events, timed.n_events) == (pytest.approx(1500, abs=5), 750)
    assert both.errors["A"] < 0.85 * timed.errors["A"]
    assert both.errors["S"] == pytest.approx(timed.errors["S"], rel=0.03) and both.plot()


def test_sweights_are_used_and_written(signal, run_y4s, tmp_path):
    own, theirs = signal
    write_table(theirs | {"w": own["w"]}, tmp_path / "a.parquet")
    command = "fit", "cp", "--resolution", "belle2"
    status, out, error = run_y4s(*command, tmp_path / "a.parquet", "--sweights", tmp_path / "w.csv")
    assert status == 0 and "sWeights" in out, error
    weights = pandas.read_csv(tmp_path / "w.csv")
    assert np.allclose(weights.dt, own["dt"])
    in_range = ~own["is_background"] & (abs(own["sig_delta_e"]) < 0.1)
    assert weights.sweight_sig.sum() == pytest.approx(in_range.sum(), rel=0.03)
    again = y4s.fit("cp", weights, weights="sweight_sig", **BELLE2)
    assert again.quoted("S").partition(" ")[0] in out and "none assumed" in str(again)
    assert again.values["S"] == pytest.approx(0.703, abs=3 * again.errors["S"])


def test_the_hadron_fit_takes_sweights(run_y4s, tmp_path):
    toy = y4s.hadron_sample(5000, seed=1)
    result = y4s.fit_hadron(toy, background="sweights", fix=["mass_*"])
    write_table(toy, tmp_path / "a.root")
    command = "fit", "hadron", tmp_path / "a.root", "--background", "sweights", "--fix", "mass_*"
    assert result.quoted("S") in run_y4s(*command)[1]
    weights = y4s.sweights(y4s.fit_hadron(toy, mass_only=True, fix=["mass_*"]))
    given = y4s.fit_hadron(toy | {"weight": weights["sweight_sig"]})
    assert result.valid and given.valid and "bkg_slope" not in given.values and result.plot()
    assert result.values["S"] == pytest.approx(given.values["S"], abs=1e-3)
    assert result.values["S"] == pytest.approx(
        result.likelihood.parameters["S"].value, abs=3 * result.errors["S"]
    )


def numbers_in(text):
    return np.array(re.findall(r"\d+\.\d+", text), float)


def test_a_blind_fit_reveals_nothing(pure, plain, run_y4s, tmp_path):
    blind = y4s.fit("cp", pure, blind="two owls", minos=True, systematics=True, **BELLE2)
    offsets = blind.point - plain.point
    assert abs(offsets).min() > 0.09 and blind.errors == plain.errors
    assert blind.values["C"] == -blind.values["A"] and blind.likelihood is None
    half = take(pure, slice(700))
    shifted = y4s.fit("cp", half, blind="two owls", **BELLE2).point - y4s.fit("cp", half, **BELLE2).point
    assert shifted == pytest.approx(offsets)
    assert abs(y4s.fit("cp", pure, blind="Two owls", **BELLE2).point - blind.point).min() > 0.01
    stored = pickle.dumps(blind)
    assert len(stored) < 5000 and b"owls" not in stored and pickle.loads(stored).values == blind.values
    for value in *plain.point, -plain.values["A"], plain.nll:
        assert np.array(value, ">f8").tobytes()[:4] not in stored
    text = str(blind) + repr(blind) + json.dumps(blind.to_dict())
    assert "owls" not in text and abs(numbers_in(text) - plain.values["S"]).min() > 0.002
    flipped = y4s.fit("cp", pure | {"qr": -pure["qr"]}, blind="two owls", **BELLE2)
    for one, other in zip(*(each.plot().axes[0].lines for each in (blind, flipped)), strict=True):
        np.testing.assert_allclose(one.get_ydata(), other.get_ydata())
    write_table(pure, tmp_path / "a.csv")
    command = "fit", "cp", tmp_path / "a.csv", "--resolution", "belle2", "--json", tmp_path / "r.json"
    assert blind.quoted("S") in run_y4s(*command, "--blind", "two owls")[1]
    with pytest.raises(y4s.InputError, match="the fit is blind"):
        y4s.ckm(tmp_path / "r.json", s_sign=1)
    for call, phrase in (y4s.likelihood, "owls"), (y4s.fit, ""), (y4s.fit, True):
        with pytest.raises(y4s.InputError, match="blind="):
            call("cp", pure, blind=phrase, **BELLE2)


def test_a_blind_fit_hides_what_follows_s(pure):
    """The sign of its correlation with w is that of S."""
    blind = y4s.fit("cp", pure, blind="owls", constrain={"w_7": (0.02, 0.02)}, **BELLE2)
    assert np.isnan(blind.correlation[:2, 2]).all() and np.isfinite(blind.correlation[:2, :2]).all()
    toy = y4s.hadron_sample(1000, seed=1)
    hadron, true = (y4s.fit_hadron(toy, background="none", blind=phrase) for phrase in ("owls", None))
    assert min(abs(hadron.values[name] - true.values[name]) for name in "SC") > 0.09
    assert len(hadron.plot().axes) == len(true.plot().axes) - 1


def test_neither_a_reversed_fit_nor_a_constraint_reveals_the_offset(pure, control):
    reversed_fit = with_control(pure, control | {"PDG": -control["PDG"]}, blind="owls")
    assert not reversed_fit.valid and np.isnan([reversed_fit.values[name] for name in "SAC"]).all()
    assert "is reversed" in str(reversed_fit) and json.dumps(reversed_fit.to_dict(), allow_nan=False)
    with pytest.raises(y4s.InputError, match="constraint on A would reveal"):
        y4s.fit("cp", pure, blind="owls", constrain={"A": (0, 0.005)}, **BELLE2)


def test_an_interval_that_ends_at_a_limit_does_not_give_the_value_away(pure):
    options = {"free": "re_z", "minos": True} | BELLE2
    true, blind = (y4s.fit("cp", take(pure, slice(400)), blind=each, **options) for each in (None, "owls"))
    assert np.isclose(np.abs(true.values["re_z"] + np.array(true.profile["re_z"])), 0.95).any()
    assert "re_z" not in blind.minos | blind.profile and blind.errors["re_z"] in (0.5, 1.0)
    assert true.errors["re_z"] <= blind.errors["re_z"] and blind.minos["A"] == true.minos["A"]


def test_a_peaking_background_follows_the_fitted_resolution(pure):
    options = {"background": "jpsi-ks", "fix": {"bkg_peaking": 0.1}, "free": "scale_core"} | BELLE2
    used, new = (y4s.likelihood("cp", pure | {"f_sig": np.ones(1500)}, **options) for _ in range(2))
    used(used.start)
    assert used(used.start + 0.3) == new(new.start + 0.3)


def test_frames_compressed_text_lists_and_patterns(pure, plain, tmp_path):
    frame = pandas.DataFrame(pure, index=np.arange(1500)[::-1])
    assert same_fit(pandas.concat([frame, frame[:1].assign(DeltaT=None)]).convert_dtypes(), plain)
    assert same_fit(pyarrow.table(pure), plain)
    for k, (suffix, module) in enumerate({"gz": gzip, "bz2": bz2, "xz": lzma}.items()):
        text = frame[500 * k : 500 * k + 500].to_csv(index=False)
        (tmp_path / f"part{k}.csv.{suffix}").write_bytes(module.compress(text.encode()))
    (tmp_path / "part3.csv").write_text(",".join(pure))
    assert same_fit(str(tmp_path / "part*"), plain) and same_fit(sorted(tmp_path.iterdir()), plain)
    (tmp_path / "part4.csv.gz").write_bytes((tmp_path / "part0.csv.gz").read_bytes()[:9000])
    with pytest.raises(y4s.InputError, match=r"part4.csv.gz: it is truncated"):
        same_fit(tmp_path / "part*", plain)


def test_a_frame_of_ours_that_was_renamed_is_an_ntuple():
    frame = y4s.to_pandas(y4s.generate("jpsi-ks", 2000, seed=1, detector="belle2"))
    renamed = frame[["dt", "dt_err", "q", "r", "w", "dw", "selected"]].rename(columns={"dt": "DeltaT"})
    assert y4s.fit("cp", renamed, **BELLE2).point == pytest.approx(
        y4s.fit("cp", frame, resolution="reduced").point,
        abs=1e-3,  # which takes the generated τ and Δm
    )


def test_our_samples_by_pattern_and_as_hepmc(tmp_path):
    events = y4s.generate("jpsi-ks", 900, seed=3, keep="mc")
    for number, rows in (2, slice(400)), (10, slice(400, None)):
        y4s.write(events[rows], tmp_path / f"ks{number}.root")
    y4s.write(events, tmp_path / "ks.hepmc")
    both, expected = y4s.read(tmp_path / "ks*.root"), y4s.fit("cp", events).values
    assert both.event.tolist() == events.event.tolist() and both.mc.pdg.tolist() == events.mc.pdg.tolist()
    assert y4s.read([tmp_path / "ks10.root", tmp_path / "ks2.root"], "event").event[0] == 400
    for sample in both, tmp_path / "ks*.root", tmp_path / "ks.hepmc":
        assert y4s.fit("cp", sample).values == pytest.approx(expected)
    for given, message in (
        ("no*.root", "No file matches"),
        ([], "empty"),
        ([tmp_path / "ks2.root"] * 2, "twice"),
    ):
        with pytest.raises(y4s.InputError, match=message):
            y4s.read(given)


@pytest.mark.parametrize(
    ("arguments", "entry", "command_line", "python"),
    [
        (["columns"], {"w": ""}, "--column w=", 'columns={"w": ""}'),
        (["columns"], {"q": (-1, 1)}, "--column q=-1,1", 'columns={"q": (-1, 1)}'),
        (["settings"], {"gen.fsr": False}, "--set gen.fsr=false", 'settings={"gen.fsr": False}'),
        (["allow_mismatch", True], {}, "--allow-mismatch", "allow_mismatch=True"),
        (["window", (-2.9, 70.0)], {}, "--window=-2.9,70", "window=(-2.9, 70)"),
        (["s_sign", 1], {}, "--s-sign 1", "s_sign=1"),
        (["keep", ["mc", "hits"]], {}, "--keep mc,hits", 'keep=["mc", "hits"]'),
        (["resolution"], {}, "--resolution", "resolution="),
    ],
)
def test_an_option_is_spelled_for_its_user(arguments, entry, command_line, python):
    with command_line_advice():
        assert option(*arguments, **entry) == command_line
    assert option(*arguments, **entry) == python


def test_advice_leaves_the_users_text_and_the_place_of_a_warning(pure):
    with pytest.raises(y4s.InputError, match="no column 'a --force b'"):
        y4s.fit("cp", pure, resolution="belle2", weights="a --force b")
    with pytest.warns(y4s.Y4SWarning, match="paper's resolution") as caught, pytest.raises(y4s.InputError):
        y4s.likelihood("cp", pure, fix="s_tail*")
    assert caught[0].filename == __file__


def test_each_caller_gets_its_own_advice(pure, run_y4s, tmp_path):
    write_table({name: pure[name] for name in ("DeltaT", "qr", "w")}, path := tmp_path / "a.csv")
    with pytest.raises(y4s.InputError, match=r'columns=\{"dt_err": ') as caught:
        y4s.fit("cp", path, resolution="belle2-reduced")
    assert "--" not in str(caught.value)
    assert "--column dt_err=" in run_y4s("fit", "cp", path, "--resolution", "belle2-reduced")[2]
    assert pickle.loads(pickle.dumps(y4s.fit)) is y4s.fit
