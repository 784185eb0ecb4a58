"""`y4s ckm`: input files, scans, fit results, and the way back into the generator."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import y4s
from y4s.fitting.ckm.amplitude import stand_in

DOCS = Path(__file__).parents[3] / "docs" / "ckm.md"
K_S, K_L = ({"final_state": f"J/psi {kaon}", "cp_eigenvalue": -1} for kaon in ("K_S0", "K_L0"))


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def quick(*inputs, **options):
    return y4s.ckm(*inputs, samples=5000, **options)


def fit_file(name="fit.json", modes=(K_S,), valid=True, constraints=(), **parameters):
    inputs = {"modes": modes, "constraints": constraints}
    Path(name).write_text(json.dumps({"valid": valid, "parameters": parameters, "inputs": inputs}))
    return name


def test_command_writes_json_and_plot_and_calls_the_stand_in_one(run_y4s):
    arguments = "ckm", "--json", "out.json", "--plot", "out.svg", "--samples", "5e3", "--scanning"
    status, out, _ = run_y4s(*arguments)
    result = json.loads(Path("out.json").read_text())
    assert status == 0 and result["valid"]
    assert {"rho_bar", "eta_bar", "sin2beta", "sin2alpha", "gamma"} <= result["parameters"].keys()
    assert result["parameters"]["gamma"]["value"] == pytest.approx(54.8, abs=3.1)
    assert result["scanning"]["ranges"]["rho_bar"][0] < 0.1
    for text in out, str(result["notes"]), Path("out.svg").read_text(encoding="utf-8"):
        assert "stand-in" in text
    assert run_y4s(*arguments)[0] == 2


def test_a_users_scan_gives_what_the_same_curve_gives_as_a_stand_in():
    scan = stand_in(15.0, 17.5, 2.2, 18.0)
    Path("inputs").mkdir()
    rows = np.array([scan.delta_m_s, scan.amplitude, scan.error]).T[::-1]
    np.savetxt("inputs/scan.csv", rows, delimiter=";", header="Delta_m_s;Amplitude;Error")
    Path("inputs/my.toml").write_text('base = "paper"\ndelta_m_s_scan = { file = "scan.csv" }')
    own = quick("inputs/my.toml")
    assert own.parameters == quick().parameters and "stand-in" not in str(own) + str(own.to_dict())
    assert quick("current", scan="inputs/scan.csv").parameters["delta_m_s"].error > 0.3


def test_a_measured_delta_m_s_replaces_the_scan():
    result = quick(settings={"delta_m_s": {"value": 17.77, "error": 0.12}}, without="epsilon_K")
    found = result.parameters["delta_m_s"]
    assert (found.value, found.error) == pytest.approx((17.77, 0.12), abs=0.01)
    assert result.predictions["epsilon_K"] == result.parameters["epsilon_K"]
    assert result.plot().legends[0].get_texts()[3].get_text().endswith("left out")


def test_the_input_file_of_the_docs():
    Path("my.toml").write_text(
        re.search(r"```toml\n(.*?)```", DOCS.read_text("utf-8"), re.DOTALL)[1], "utf-8"
    )
    result = quick("my.toml")
    assert result.valid and 0.0407 < result.to_dict()["inputs"]["V_cb"]["value"] < 0.0422


@pytest.mark.parametrize(("decay", "sign"), [("jpsi-ks", 1), ("jpsi-kl", -1)])
def test_an_apex_returns_through_the_generator_the_detector_and_the_fit(decay, sign):
    rho, eta = 0.15, 0.25
    sin2beta = 2 * eta * (1 - rho) / ((1 - rho) ** 2 + eta**2)
    events = y4s.generate(decay, 20_000, seed=3, settings={"gen.rho_bar": rho, "gen.eta_bar": eta})
    assert y4s.describe(events)["generated"]["S"] == pytest.approx(sign * sin2beta)
    fit = y4s.fit("cp", events)
    Path("fit.json").write_text(json.dumps(fit.to_dict()))
    result = quick("fit.json")
    found = result.inputs.sin2beta
    assert (found.value, found.error) == (sign * fit.values["S"], fit.errors["S"])
    assert abs(found.value - sin2beta) < 3 * found.error < abs(found.value - 0.703)
    assert result.parameters["sin2beta"].error < found.error
    if decay == "jpsi-kl":
        turned = y4s.fit("cp", events, columns={"cp_eigenvalue": 1})
        assert quick(turned).inputs.sin2beta.value == pytest.approx(found.value, abs=1e-3)


def test_fits_are_averaged_and_replace_the_sets_values():
    first = fit_file("a.json", S={"value": 0.70, "error": 0.03, "systematic": 0.04})
    second = fit_file(
        "b.json", [K_L], S={"value": -0.74, "error": 0.05}, delta_m={"value": 0.5, "error": 0.01}
    )
    used = quick("current", first, second).used.constraints
    assert (used["sin2beta"].value, used["sin2beta"].width) == pytest.approx((0.72, 0.05 / 2**0.5), rel=1e-3)
    assert (used["delta_m_d"].value, used["delta_m_d"].width) == (0.5, 0.01)
    unnamed = fit_file(modes=[], S={"value": -0.7, "error": 0.05})
    assert quick(unnamed, s_sign=-1).inputs.sin2beta.value == 0.7


S = {"value": 0.7, "error": 0.05}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ({"valid": False, "S": S}, [], "fit is invalid"),
        ({"tau_b0": S}, [], "neither S nor delta_m"),
        ({"delta_m": S, "constraints": ["delta_m"]}, [], "neither S nor delta_m"),
        ({"S": {"value": 1, "error": None, "held": "at a limit"}}, [], "at a limit"),
        ({"S": S, "modes": [K_S | {"final_state": "pi+ pi-"}]}, [], "pi+ pi- need not be"),
        ({"S": S, "modes": [K_S | {"final_state": None}]}, [], "does not say which decay"),
        ({"S": S, "modes": [K_S, K_L]}, [], "opposite CP"),
        ({"S": S}, ["--s-sign", "-1"], "contradicts"),
        ({"S": S}, ["fit.json"], "the same fit"),
        ({"S": 0.7}, [], "no result of"),
    ],
)
def test_fits_that_measure_no_constraint_are_refused(run_y4s, content, options, message):
    status, _, error = run_y4s("ckm", fit_file(**content), *options, "--json", "out.json")
    assert status == 2 and message in error and not Path("out.json").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("curent", "Did you mean 'current'"),
        ("paper current", "both input sets"),
        ("part.toml", 'base = "paper"'),
        ("--set BK.value=1", "Did you mean 'B_K'"),
        ("--set B_K.eror=1", "Did you mean 'B_K.error'"),
        ("--set B_K=0.8", "B_K"),
        ("--set f_B_sqrt_B.value=230", "GeV"),
        ("--set V_cb.error=1.6", "one unit"),
        ("--set gamma.value=1.15 --set gamma.error=0.1", "degrees"),
        ("--set sin2beta.value=0.7", "needs an error"),
        ("--set delta_m_s_scan.stand_in.limit=20", "limit below"),
        ("--without eps_K", "Did you mean 'epsilon_K'"),
        ("--without B_K,epsilon_K", "Only epsilon_K"),
        ("--scan late.csv", "does not exclude"),
        ("--scan gap.csv", "point 2 lacks"),
        ("--samples 10", "from 5,000"),
    ],
)
def test_mistakes_are_named(run_y4s, arguments, message):
    Path("part.toml").write_text("B_K = { value = 0.8 }")
    Path("late.csv").write_text("delta_m_s,amplitude,error\n17,1,0.5\n18,1,0.6\n")
    Path("gap.csv").write_text("delta_m_s,amplitude,error\n1,0,0.1\n18,,0.6\n")
    status, _, error = run_y4s("ckm", *arguments.split())
    assert status == 2 and message in error
