"""`y4s fit` and `y4s toys`: samples, other people's files, mistakes, and the examples in the docs."""

import json
import re
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
import uproot
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_info, threadpool_limits

import y4s
from y4s.fitting.engine.events import columns_of

DOCS = Path(__file__).parents[3] / "docs"
VERTICES = [f"{side}_{name}" for side in ("sig", "tag") for name in ("z_err", "xi", "n_tracks")]
MAP = {"dt": "DeltaT:ns", "tag_z_err": "TagVzErr:um"}


@pytest.fixture(scope="module")
def events():
    return y4s.generate("jpsi-ks", 12_000, seed=1)


@pytest.fixture(scope="module")
def sample(events, tmp_path_factory):
    path = tmp_path_factory.mktemp("fit") / "ks.root"
    y4s.write(events, path)
    return path


@pytest.fixture(scope="module")
def theirs(events):
    """The first events as another experiment might have them."""
    table = columns_of(events[:1500], ["dt", *VERTICES, "sig_cos_theta", "q", "r", "w", "dw", "selected"])
    return {"DeltaT": table.pop("dt") / 1e3, "TagVzErr": table.pop("tag_z_err") * 1e4} | table


def csv_text(table, delimiter=","):
    rows = zip(*(column.tolist() for column in table.values()), strict=True)
    return "".join(delimiter.join(map(str, row)).replace("nan", "") + "\n" for row in [list(table), *rows])


def fit_theirs(source, **options):
    known = {"fix": {"tau_b0": 1.5, "delta_m": 0.5}, "resolution": "belle-svd1", "columns": MAP}
    return y4s.fit("cp", source, **known | options)


def test_cp_command(run_y4s, sample, events, tmp_path):
    status, out, err = run_y4s(
        "fit", "cp", sample, "--json", tmp_path / "r.json", "--plot", tmp_path / "r.png", "--minos"
    )
    result, dropped = json.loads((tmp_path / "r.json").read_text()), int(ak.sum(~events.selected))
    assert (status, result["valid"], list(result["parameters"])) == (0, True, ["S", "A", "C"]), err
    s = result["parameters"]["S"]
    assert s["value"] == pytest.approx(y4s.describe(events)["generated"]["S"], abs=3 * s["error"])
    assert s["minos"][1] == pytest.approx(s["error"], rel=0.05)
    assert f"Left out: {dropped:,} not selected" in out
    assert (tmp_path / "r.png").read_bytes().startswith(b"\x89PNG")
    assert y4s.fit("cp", events).values["S"] == s["value"]


def test_lifetimes_and_mixing_follow_the_settings():
    settings = {"gen.tau_b0": 1.2, "gen.tau_bplus": 2.0, "gen.delta_m": 0.7}
    neutral = y4s.generate("jpsi-kstar0", 15_000, seed=2, settings=settings)
    charged = y4s.generate("jpsi-k", 8000, seed=3, settings=settings)
    lifetimes, mixing = (
        y4s.fit("lifetime", neutral, charged),
        y4s.fit("mixing", neutral, free={"delta_m": 0.5}),
    )
    assert len(lifetimes.errors) == 2
    for result, name in (lifetimes, "tau_b0"), (lifetimes, "tau_bplus"), (mixing, "delta_m"):
        assert result.valid, result.reason
        assert result.values[name] == pytest.approx(settings[f"gen.{name}"], abs=3.5 * result.errors[name])
    with pytest.raises(y4s.InputError, match=r"no events are left .* flavour-specific"):
        y4s.fit("cp", neutral)


def test_generated_background_is_found_and_fitted():
    events = y4s.generate("jpsi-ks", 25_000, seed=4, settings={"background.mode": "d-pi"})
    result = y4s.fit("cp", events)
    region = events[
        events.selected & (abs(events.sig.mbc - 5.27972) < 0.009) & (abs(events.sig.delta_e) <= 0.1)
    ]
    purity = float(re.search(r"purity (\S+)", str(result))[1])
    assert purity == pytest.approx(1 - ak.mean(region.is_background), abs=0.01)
    assert purity == pytest.approx(0.861, abs=0.015)
    assert result.n_events == len(region)
    assert result.values["S"] == pytest.approx(0.703, abs=3 * result.errors["S"])


def test_opposite_eigenvalues_need_to_be_named(events):
    k_long = y4s.generate("jpsi-kl", 4000, seed=5)
    with pytest.raises(y4s.InputError, match="cp_eigenvalue"):
        y4s.fit("cp", events[:4000], k_long)
    with pytest.raises(y4s.InputError, match="−cp_eigenvalue × S"):
        y4s.fit("cp", events[:4000], k_long, columns={"cp_eigenvalue": -1})
    result = y4s.fit("cp", events[:4000], k_long, columns={"cp_eigenvalue": [-1, 1]})
    assert result.values["S"] == pytest.approx(0.703, abs=3 * result.errors["S"])


def test_events_given_twice_are_refused(events, sample):
    with pytest.raises(y4s.InputError, match="the same events"):
        y4s.fit("cp", sample, events)
    with pytest.raises(y4s.InputError, match="share 100 events"):
        y4s.fit("cp", events[:1000], events[900:2000])
    halves = y4s.fit("cp", events[:1000], events[1000:2000])
    assert halves.values == y4s.fit("cp", events[:2000]).values


def test_runs_joined_into_one_array(events):
    with pytest.raises(y4s.InputError, match=r"repeats \d+ of its events"):
        y4s.fit("cp", ak.concatenate([events[:1000], events[900:2000]]))
    assert y4s.fit("cp", events[np.arange(2000) // 2], columns={"event": ""}).valid
    with pytest.raises(y4s.InputError, match=r"S = -0\.7|joins runs with different decays"):
        y4s.fit("cp", ak.concatenate([events[:1000], y4s.generate("jpsi-kl", 500, seed=5)]))
    other = y4s.generate("jpsi-ks", 500, seed=5, settings={"gen.S": 0.1})
    with pytest.raises(y4s.InputError, match="joins runs with different settings"):
        y4s.fit("cp", ak.concatenate([events[:1000], other]))
    same = y4s.generate("jpsi-ks", 500, seed=5)
    assert (
        y4s.fit("cp", ak.concatenate([events[:1000], same])).values
        == y4s.fit("cp", events[:1000], same).values
    )


def test_a_lifetime_setting_concerns_its_own_species():
    neutral = y4s.generate("jpsi-ks", 1000, seed=2, settings={"gen.tau_b0": 1.0})
    result = y4s.fit("lifetime", neutral, y4s.generate("jpsi-k", 1000, seed=3), fix=["s*", "f_*"])
    assert result.values["tau_b0"] == pytest.approx(1.0, abs=3 * result.errors["tau_b0"])
    with pytest.raises(y4s.InputError, match="generated with tau_b0"):
        y4s.fit("lifetime", neutral, y4s.generate("jpsi-ks", 100, seed=3))


def test_tags_of_one_sign_are_refused(theirs):
    with pytest.raises(y4s.InputError, match="the same q"):
        fit_theirs(theirs | {"q": theirs["q"] > 0})


def test_background_is_not_forgotten_with_its_flag():
    events = y4s.generate("jpsi-ks", 3000, seed=4, settings={"background.mode": "d-pi"})
    assert y4s.fit("cp", ak.without_field(events, "is_background")).values == y4s.fit("cp", events).values


def test_data_cut_to_the_peak_must_say_whether_they_are_pure(theirs):
    peak = theirs | {"sig_mbc": np.full(1500, 5.279)}
    with pytest.raises(y4s.InputError, match="no sideband"):
        fit_theirs(peak)
    assert fit_theirs(peak, background="none").values == fit_theirs(theirs).values


def with_generated(events, generated):
    return ak.Array(events, attrs={"y4s": y4s.describe(events) | {"generated": generated}})


def test_hepmc_input_has_no_generated_values(events):
    assert (
        y4s.fit("cp", with_generated(events[:1000], {"modes": ["B -> 443 310"]})).values["delta_m"] == 0.5068
    )


def test_another_tag_side_gives_a_notice(events):
    with pytest.warns(y4s.Y4SWarning, match="R_np"):
        y4s.fit("cp", with_generated(events[:1000], {"generic_tag": False}), resolution="paper")


@pytest.mark.parametrize("detector", ["belle-svd2", "belle2"])
def test_each_built_in_detector_has_its_set(detector):
    result = y4s.fit("cp", y4s.generate("jpsi-ks", 2000, seed=7, detector=detector))
    assert result.values["S"] == pytest.approx(0.703, abs=3 * result.errors["S"])


def test_a_failed_plot_leaves_no_output(run_y4s, sample, tmp_path, monkeypatch):
    def refuse(result):
        raise y4s.InputError("no plot")

    monkeypatch.setattr("y4s.fitting.bfactory.plots.plot_by_tag", refuse)
    status, _, _ = run_y4s("fit", "cp", sample, "--json", tmp_path / "r.json", "--plot", tmp_path / "r.png")
    assert (status, list(tmp_path.glob("*r.*"))) == (2, [])


def test_toys_know_their_backgrounds_true_shape(events):
    options = {"settings": {"background.mode": "d-pi"}, "free": ["bkg_mu_delta"]}
    study = y4s.toys("cp", 3, 1000, seed=1, like=events, **options)
    assert study.ensemble.summary()["bkg_mu_delta"]["true"] == pytest.approx(-0.03)  # Table 4


def test_toys_like_one_tree_of_several(theirs, tmp_path):
    with uproot.recreate(tmp_path / "a.root") as file:
        file.mktree("mine", theirs)
        file.mktree("other", {"x": np.zeros(1)})
    options = {"columns": MAP, "resolution": "belle-svd1", "tree": "mine", "beta_gamma": 0.4}
    assert len(y4s.toys("cp", 2, 500, seed=1, like=tmp_path / "a.root", **options).ensemble.valid) == 2
    with pytest.raises(y4s.InputError, match="like="):
        y4s.toys("cp", 2, 500, chain=True, **options)


def test_another_detectors_set_is_never_used_silently(events):
    changed = y4s.generate(
        "jpsi-ks", 500, seed=6, settings={"detector.tails": False, "tagging.tagger": "table"}
    )
    with pytest.raises(y4s.InputError, match=r"detector\.tails changed"):
        y4s.fit("cp", changed, resolution="paper")
    with pytest.warns(y4s.Y4SWarning, match="not for this sample's detector"):
        y4s.fit("cp", changed, resolution="belle-svd1")
    with pytest.raises(y4s.InputError, match="different detectors"):
        y4s.fit("cp", events, changed)


@pytest.mark.parametrize("form", ["ttree", "rntuple", "parquet", "csv", "spreadsheet", "memory"])
def test_other_peoples_data_give_the_same_fit(events, theirs, tmp_path, form):
    source = tmp_path / {"ttree": "a.root", "rntuple": "a.root", "parquet": "a.parquet"}.get(form, "a.csv")
    if source.suffix == ".root":
        with uproot.recreate(source) as file:
            (file.mktree if form == "ttree" else file.mkrntuple)("ntuple", theirs)
    elif form == "parquet":
        arrays = {name: pyarrow.array(column, from_pandas=True) for name, column in theirs.items()}
        pyarrow.parquet.write_table(pyarrow.table(arrays), source)
    elif form == "csv":
        source.write_text(csv_text(theirs))
    elif form == "spreadsheet":
        text = csv_text(theirs, ";") + ";;;\n"
        source.write_text(text, encoding="utf-8-sig", newline="\r\n")
    result = fit_theirs(theirs if form == "memory" else source)
    expected = y4s.fit("cp", events[:1500], resolution="paper", fix={"tau_b0": 1.5, "delta_m": 0.5})
    assert (result.n_events, result.left_out) == (expected.n_events, expected.left_out)
    assert result.values["S"] == pytest.approx(expected.values["S"], abs=1e-8)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"dt": "DeltaT"}, r"'dt' has a typical size of 0\.001"),
        ({"dt": "DeltaT:GeV"}, "'GeV' is no unit for dt"),
        ({"dt": "Delta_T:ns"}, "no column 'Delta_T'. Did you mean 'DeltaT'"),
        ({"tag_z_err": "TagVzErr"}, "'tag_z_err' has a typical size"),
        ({"sig_z_err": "sig_z_err:um"}, "'sig_z_err' has a typical size"),
        ({"w": "sig_z_err:mm"}, "no unit for w"),
        ({"w": 1}, "no wrong-tag probability"),
        ({"q": "w"}, "'q' must be one of"),
        ({"sig_cos_theta": "tag_n_tracks"}, r"'sig_cos_theta' must lie in \[-1, 1\]"),
        ({"w": "", "r": 0.8}, "values for w_6"),
        ({"tagz_err": "TagVzErr"}, "Did you mean 'tag_z_err'"),
        ({"sig_charge": [0, 1]}, "2 constants, for 1 files"),
    ],
)
def test_a_wrong_column_or_unit_is_named(theirs, columns, message):
    with pytest.raises(y4s.InputError, match=message):
        fit_theirs(theirs, columns=MAP | columns)


def test_rows_left_out_are_counted(theirs):
    table = {name: column[theirs["selected"]].astype(float) for name, column in theirs.items()}
    table["DeltaT"][:3], table["DeltaT"][3:5], table["tag_n_tracks"][5] = np.nan, 0.08, 0
    table["sig_xi"][6], table["sig_n_tracks"][6] = 150.0, 2
    table["tag_xi"][table["tag_n_tracks"] == 1] = -999
    assert fit_theirs(table).left_out == {
        "without both vertices": 1,
        "with no finite value of dt": 3,
        "with xi ≥ 100": 1,
        "with |Δt| ≥ 70 ps": 2,
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lifetimes", "SAMPLE"], "lifetime, mixing, cp"),
        (["mixing", "SAMPLE"], "CP eigenstate"),
        (["cp", "SAMPLE", "--fix", "tau_b0=long"], "NAME=VALUE"),
        (["cp", "SAMPLE", "--resolution", "belle-29"], "Did you mean 'belle-29fb'"),
        (["cp", "SAMPLE", "--plot", "a.bmp"], ".png"),
        (["cp", "absent.root"], "absent.root: there is no such file"),
        (["cp", "broken.root"], "broken.root: it is truncated, damaged"),
        (["cp", "theirs.csv"], "need --resolution"),
        (["cp", "theirs.csv", "--resolution", "belle-29fb"], "theirs.csv: the column 'dt' has a typical"),
    ],
)
def test_mistakes_exit_with_2(run_y4s, sample, theirs, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    Path("broken.root").write_text("no ROOT file")
    Path("theirs.csv").write_text(csv_text(theirs))
    status, _, err = run_y4s(
        "fit", *(sample if a == "SAMPLE" else a for a in arguments), "--json", "out.json"
    )
    assert (status, Path("out.json").exists()) == (2, False)
    assert message in err


def test_an_invalid_fit_exits_with_1(run_y4s, sample):
    status, out, _ = run_y4s("fit", "cp", sample, "--column", "w=0.5", "--float", "tau_b0")
    assert status == 1
    assert "INVALID fit (S is not determined" in out


@pytest.mark.parametrize("page", ["resolution.md", "fitting.md", "real-data.md", "toys.md"])
def test_examples_in_the_docs(page, sample, monkeypatch):
    monkeypatch.chdir(sample.parent)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL):
        exec(example, names)
    if page == "resolution.md":
        assert np.trapezoid(names["curve"], names["dz"]) == pytest.approx(1, abs=0.01)
    elif page == "fitting.md":
        assert names["minuit"].valid
        assert names["minuit"].values["S"] == pytest.approx(names["result"].values["S"], abs=0.002)
        assert names["minuit"].errors["S"] == pytest.approx(names["result"].errors["S"], rel=0.02)
    elif page == "toys.md":
        assert abs(names["pulls"].mean()) < 0.6


def test_toys_command(run_y4s, sample, tmp_path):
    outputs = "--json", tmp_path / "t.json", "--plot", tmp_path / "t.pdf"
    options = "--toys", 10, "-n", "2e3", "--seed", 1, "--like", sample, "--set", "gen.S=0.3", "--threads", 1
    status, out, err = run_y4s("toys", "cp", *options, "--linearity", "--systematics", *outputs)
    assert status == 0, err
    study = json.loads((tmp_path / "t.json").read_text())
    s, line = study["parameters"]["S"], study["linearity"]
    assert s["true"] == pytest.approx(0.3) and abs(s["bias"]) < 3.5 * s["bias_error"]
    assert line["slope"] == pytest.approx(1, abs=0.06)
    assert 0 < study["systematics"]["S"]["total"] < 0.02
    assert "10 of 10 toys" in out


def test_a_chain_toy_is_a_range_of_generated_events(events):
    study = y4s.toys("cp", 3, 1000, seed=1, chain=True)
    assert study.ensemble.values("S")[2] == y4s.fit("cp", events[2000:3000]).values["S"]


@pytest.mark.parametrize("chain", [False, True])
def test_toys_are_the_same_on_a_cluster(events, chain):
    options = {"seed": 2, "chain": chain, "like": None if chain else events}
    local = {
        "n_workers": 1,
        "processes": False,
        "host": "127.0.0.1",
        "protocol": "tcp://",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(**local) as cluster, Client(cluster) as client:
        spread = y4s.toys("cp", 27, 200, client=client, **options)
    assert spread.to_dict() == y4s.toys("cp", 27, 200, threads=2, **options).to_dict()


def test_a_lifetime_fit_floats_no_lifetime_of_the_resolution_function():
    events = y4s.generate("d-pi", 500, seed=1, detector="belle2")
    names = y4s.likelihood("lifetime", events, resolution="belle-2010-svd2").names
    assert [name for name in names if name.startswith("tau")] == ["tau_b0"]


def test_a_fit_does_not_depend_on_numpys_threads_and_leaves_them_as_they_were():
    events, found = y4s.generate("jpsi-ks", 60_000, seed=1), []
    for threads in 1, 2:
        with threadpool_limits(threads, user_api="blas"):
            before = threadpool_info()
            result = y4s.fit("cp", events, free=["tau_b0", "delta_m"])
            assert threadpool_info() == before
        found.append((result.values, result.errors, result.nll))
    assert found[0] == found[1]
