"""`y4s fit hadron` and `y4s toys hadron`: files, models, mistakes, and the examples in the docs."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import uproot
from distributed import Client, LocalCluster

import y4s
from y4s.fitting.hadron.model import load_model
from y4s.fitting.resolution.parameters import HADRON_MODEL
from y4s.tables import write_table

PAGE = (Path(__file__).parents[3] / "docs" / "hadron-collider.md").read_text(encoding="utf-8")
DEFAULT = HADRON_MODEL.read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def events():
    return y4s.hadron_sample(3000, seed=1)


@pytest.fixture(scope="module")
def reference(events):
    return y4s.fit_hadron(events, fix="bkg_*")


@pytest.fixture
def small_model(tmp_path):
    """The model that the page gives as an example."""
    (path := tmp_path / "small.toml").write_text(
        re.search(r"```toml\n(.*?)```", PAGE, re.S)[1], encoding="utf-8"
    )
    return path


@pytest.mark.parametrize("suffix", ["root", "parquet", "csv"])
def test_a_written_toy_gives_the_fit_of_the_one_in_memory(run_y4s, tmp_path, reference, suffix):
    toy, out = tmp_path / f"toy.{suffix}", tmp_path / "fit.json"
    assert run_y4s("toys", "hadron", "-n", 3000, "--seed", 1, "--write-sample", toy)[0] == 0
    status, text, _ = run_y4s("fit", "hadron", toy, "--fix", "bkg_*", "--json", out)
    content = json.loads(out.read_text())
    assert (
        status == 0 and content["valid"] and "C = −A" in text and "C = −A" in content["inputs"]["convention"]
    )
    for name in "S", "C":
        assert content["parameters"][name] == {
            "value": reference.values[name],
            "error": reference.errors[name],
        }


def test_other_names_units_and_files_give_the_same_fit(events, reference):
    theirs = {name: events[name] for name in ("t_err", "d_os", "eta_os", "d_ss", "eta_ss", "trigger")}
    theirs |= {"B_M": 1e3 * events["mass"], "B_TAU": 1e-3 * events["t"]}
    files = [{name: column[events["track"] == k] for name, column in theirs.items()} for k in (0, 1)]
    columns = {"mass": "B_M:MeV", "t": "B_TAU:ns", "track": "0,1"}
    result = y4s.fit_hadron(*files, model="default", columns=columns, fix="bkg_*")
    assert result.values["S"] == pytest.approx(reference.values["S"], abs=1e-6)
    with pytest.raises(y4s.InputError, match="need model="):
        y4s.fit_hadron(*files, columns=columns)


def test_a_toy_of_another_model_is_not_fitted_with_the_default(tmp_path):
    (path := tmp_path / "m.toml").write_text(DEFAULT.replace("0.375", "0.4"), encoding="utf-8")
    for other in {"model": path}, {"values": {"os_p0": 0.4}}, {"values": {"res_scale1_dd": 2}}:
        toy = y4s.hadron_sample(100, seed=1, **other)
        with pytest.raises(y4s.InputError, match="need model="):
            y4s.hadron_likelihood(toy)
        assert "S" in y4s.hadron_likelihood(toy, model="default").names
    toy = y4s.hadron_sample(100, seed=1, model="default", values={"S": np.float32(0.5), "C": np.int64(0)})
    assert "S" in y4s.hadron_likelihood(toy).names


def test_a_floating_resolution_stops_short_of_zero_width(small_model):
    toy = y4s.hadron_sample(2000, seed=4, model=small_model)
    usual, result = (y4s.fit_hadron(toy, model=small_model, free=free) for free in ((), "res_offset1"))
    assert result.valid and result.held == {"res_offset1": "at its limit"}
    assert result.values["res_offset1"] == pytest.approx(1e-4 - 1.1 * 0.01)
    assert result.values["S"] == pytest.approx(usual.values["S"], abs=0.005)
    assert y4s.fit_hadron(toy, model=small_model, free="res_scale1").valid


def test_sweights_need_two_masses_in_a_category(small_model):
    toy = y4s.hadron_sample(500, seed=1, model=small_model)
    toy["year"][:2], toy["year"][2:], toy["mass"][:2] = 2011, 2012, 5.28
    with pytest.raises(y4s.InputError, match="early_os has only one value"):
        y4s.sweights(y4s.fit_hadron(toy, model=small_model, mass_only=True))


def test_sweights_keep_the_rows_of_the_input(run_y4s, tmp_path, events):
    given = {name: column.copy() for name, column in events.items()}
    row = np.flatnonzero((given["d_os"] != 0) & (given["d_ss"] == 0))[0]
    given["mass"][-1], given["t"][-2], given["eta_os"][row] = 5.5, np.nan, 0.49
    write_table(given, data := tmp_path / "data.root")
    out, plot = tmp_path / "w.root", tmp_path / "mass.png"
    status, text, _ = run_y4s("fit", "hadron-mass", data, "--sweights", out, "--plot", plot)
    assert status == 0 and plot.exists() and "1 untagged" in text and "1 with mass outside" in text
    weights = uproot.open(out)["events"].arrays(library="np")
    assert np.array_equal(weights["mass"], given["mass"])
    assert list(np.flatnonzero(weights["sweight_sig"] == 0)) == [
        row,
        len(given["t"]) - 2,
        len(given["t"]) - 1,
    ]
    assert weights["sweight_sig"].sum() == pytest.approx((~given["is_background"]).sum(), rel=0.03)


def test_the_most_specific_table_gives_a_category_its_parameters():
    names = {category.name: category.names for category in load_model().categories}
    assert names["dd_eb_os"]["bkg_tau"] == ["bkg_tau1_dd_os", "bkg_tau2_dd_os", "bkg_tau3_dd_os"]
    assert names["dd_eb_ss"]["bkg_tau"] == names["dd_au_both"]["bkg_tau"] == ["bkg_tau1_dd", "bkg_tau2_dd"]
    assert names["ll_au_os"]["S"] == ["S"] and "ss_p0" not in names["ll_au_os"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1", "format = 2", "'format' = 2"),
        ("mass_lambda = -3.5", "mass_lamda = -3.5", "Did you mean 'mass_lambda'"),
        ("mass_lambda = -3.5", "mass_lambda = 3.5", "mass_lambda_dd = 3.5 is outside"),
        ("mass_lambda = -3.5", "mass_lambda = true", "cannot be true or false"),
        ("mass_lambda = -3.5", "mass_lambda = [-3, -4]", "not a list"),
        ("mass_lambda = -3.5", "", "missing: mass_lambda"),
        ("mass_lambda = -3.5", "mass_lambda = -3.5\nmass_beta = 900", "tail of the mass peak rises"),
        ("value = 0.7, free", "value = 0.7, float", "Unknown setting 'parameters.S.0.float'"),
        ("[5.23, 5.33]", "[5230, 5330]", "mass_mean_dd = 5.2812 is outside [5230"),
        ("[0.3, 1.0, 2.0,", "[0.3, 2.0, 1.0,", "rising"),
        ("t = [0.3,", "t = [0.2,", "must start and end"),
        ("[0.85, 0.93,", "[0.93,", "needs 7 coefficients"),
        ("res_fraction = [0.85]", "res_fraction = [0.85, 0.15]", "n − 1 fractions"),
        ("[0.006, 0.02]", "[-0.1, 0.02]", "must be positive"),
        ("value = 0.98,", "value = 1.5,", "calibration of os"),
        ("[where.au]", "[where.au]\nmass_a1 = 1", "both give mass_a1"),
        ("[where.dd_os]", "[where.dd_ll]", "applies to no category"),
        ("dd_au_ss =", "dd_ss =", "must be named as"),
        ("ll = 1 }", "ll = 0 }", "another value"),
    ],
)
def test_a_faulty_model_is_refused(run_y4s, tmp_path, old, new, message):
    assert old in DEFAULT
    (path := tmp_path / "m.toml").write_text(DEFAULT.replace(old, new), encoding="utf-8")
    status, _, error = run_y4s("toys", "hadron", "--model", path, "--write-sample", tmp_path / "toy.csv")
    assert status == 2 and message in error and not (tmp_path / "toy.csv").exists()


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("mass", lambda x: 1e3 * x, "with mass outside"),
        ("t", lambda x: 1e-3 * x, "with t outside"),
        ("d_os", lambda x: 511 * x, "0 for no tag, but is -?511"),
        ("d_os", abs, "one sign"),
        ("eta_ss", lambda x: 100 * x, "is a probability"),
        ("track", lambda x: x + 3, "in no category"),
    ],
)
def test_faulty_columns_are_refused(events, name, change, message):
    with pytest.raises(y4s.InputError, match=message):
        y4s.fit_hadron(events | {name: change(events[name])})


def test_mistakes_in_the_calls_are_refused(run_y4s, events, reference):
    with pytest.raises(y4s.InputError, match="same events"):
        y4s.fit_hadron(events, events)
    assert y4s.fit("hadron-mass", events).values == y4s.fit_hadron(events, mass_only=True).values
    with pytest.raises(y4s.InputError, match="mass alone"):
        y4s.sweights(reference)
    with pytest.raises(y4s.InputError, match="float freely"):
        y4s.sweights(y4s.fit_hadron(events, mass_only=True, fix={"n_bkg_ll_eb_ss": 15}))
    with pytest.raises(y4s.InputError, match="S² \\+ C²"):
        y4s.hadron_sample(100, seed=1, values={"C": 0.9})
    assert "--window does not apply" in run_y4s("fit", "hadron", "a.root", "--window", 70)[2]
    assert "--model does not apply" in run_y4s("toys", "cp", "--model", "m.toml")[2]


def test_a_sample_without_background_fits_as_with_none_allowed(small_model):
    pure = y4s.hadron_sample(
        2000, seed=1, model=small_model, values={"n_bkg_early_os": 0, "n_bkg_late_os": 0}
    )
    free, held = (y4s.fit_hadron(pure, model=small_model, fix=fix) for fix in ((), {"n_bkg_*": 0}))
    assert free.valid and held.valid and free.nll < held.nll + 1e-3
    assert free.values["S"] == pytest.approx(held.values["S"], abs=0.01)


def test_a_spreadsheet_error_in_the_first_column_is_no_comment(tmp_path, events):
    write_table(events, path := tmp_path / "a.csv")
    path.write_text(re.sub(r"\n[^,]*", "\n#DIV/0!", path.read_text(), count=1))
    with pytest.raises(y4s.InputError, match="line 2: '#DIV/0!' in the column 'mass'"):
        y4s.fit_hadron(path)


def test_toys_are_the_same_on_threads_and_on_a_cluster(small_model):
    options = {"seed": 2, "model": small_model, "values": {"S": -0.4}}
    study = y4s.hadron_toys(3, 2000, threads=2, **options)
    with (
        LocalCluster(n_workers=1, processes=False, dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        assert y4s.hadron_toys(3, 2000, client=client, **options).to_dict() == study.to_dict()
    assert (
        study.ensemble.summary()["S"]["true"] == pytest.approx(-0.4)
        and abs(study.ensemble.pulls("S")).max() < 3
    )


def test_the_example_on_the_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.S)[1], names)
    assert names["result"].valid and (tmp_path / "fit.pdf").exists()


def test_weighted_events_in_the_hadron_fits(small_model):
    toy = y4s.hadron_sample(4000, seed=3, model=small_model)
    weight = np.where(np.arange(len(toy["t"])) % 2, 3.0, 1.0)
    repeated = {name: np.repeat(column, weight.astype(int)) for name, column in toy.items()}
    result, plain = (
        y4s.fit_hadron(table, model=small_model) for table in (toy | {"weight": weight}, repeated)
    )
    for name in "S", "n_sig_late_os":
        assert result.values[name] == pytest.approx(plain.values[name], abs=0.02 * plain.errors[name])
        assert result.errors[name] == pytest.approx(2.5**0.5 * plain.errors[name], rel=0.07)
    assert result.plot()
    mass = y4s.fit_hadron(toy | {"weight": weight}, model=small_model, mass_only=True)
    signal = mass.values["n_sig_early_os"] + mass.values["n_sig_late_os"]
    assert y4s.sweights(mass)["sweight_sig"].sum() == pytest.approx(signal, rel=1e-3)
