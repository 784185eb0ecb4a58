import json
import pickle
import re
import sys
import warnings
from pathlib import Path

import awkward as ak
import numpy as np
import pytest

import y4s
from y4s.analysis import forecast_samples, sensitivity as study
from y4s.gen.files.opening import decay_source

pytestmark = pytest.mark.filterwarnings("ignore::y4s.Y4SWarning")

JPSI_KS = 3.6e-5
PAIRS_ONLY = {"ccbar": 0, "uds": 0}


@pytest.fixture(autouse=True)
def little_signal(monkeypatch):
    monkeypatch.setattr(forecast_samples, "ENOUGH_SIGNAL", 1000)


def test_the_command_gives_a_page_the_numbers_and_an_honest_bound(run_y4s, tmp_path):
    warnings.simplefilter("always", y4s.Y4SWarning)
    (decay := tmp_path / "<b>&.dec").write_text(decay_source("jpsi-ks").text + "# </pre><script>")
    outputs = "-o", tmp_path / "report", "--json", tmp_path / "report" / "out.json"
    arguments = "sensitivity", decay, "--luminosity", 100, "--branching", JPSI_KS, "--seed", 1, *outputs
    status, out, err = run_y4s(*arguments, "--budget", 0.01)
    assert status == 0 and "σ(S)" in out and "Too little background" in err
    assert re.search(r"σ\(S\) +[\d.]+, or up to [\d.]+ at 90%", out)  # and not 0.06 ± 0.5
    found = json.loads((tmp_path / "report" / "out.json").read_text())

    signal = y4s.generate(decay, 10_000, reconstruct=decay, seed=1)
    signal = signal[signal.is_signal & signal.selected & signal.in_signal_region]
    assert found["efficiency"] == pytest.approx(len(signal) / 10_000)
    assert found["n_signal"] == pytest.approx(110e6 * 2 * 0.484 * JPSI_KS * found["efficiency"], rel=1e-3)
    fitted, scale = y4s.fit("cp", signal).errors, np.sqrt(len(signal) / found["n_signal"])
    assert found["errors"] == pytest.approx({name: fitted[name] * scale for name in "SA"}, rel=0.03)

    # No B pair survives, and each would stand for thousands.
    pairs = found["yields"]["b0_pair"]
    assert pairs["simulated"] == 0 and not found["enough_background"]
    assert pairs["limit"] == pytest.approx(2.3026 * 100 / found["simulated_luminosity"]["generic"], rel=1e-4)
    assert found["n_background_limit"] >= pairs["limit"]
    assert found["errors_limit"]["S"] > 2 * found["errors"]["S"]

    page = (tmp_path / "report" / "index.html").read_text(encoding="utf-8")
    assert page.count('src="data:image/png') == page.count("src=") == 2
    assert "Too little background" in page and "&lt;b&gt;&amp;.dec" in page and "<script" not in page
    assert run_y4s(*arguments)[0] == 2  # it would replace the report
    manual = (Path(__file__).parents[3] / "docs" / "sensitivity.md").read_text(encoding="utf-8")
    assert found.keys() <= set(re.findall(r"`(\w+)`", manual))


def test_candidates_without_a_vertex_count_as_they_do_in_a_fit():
    decay = Path(__file__).parents[3] / "benchmarks" / "belle2" / "ks-pi0.dec"
    found = y4s.sensitivity(decay, 100, 1e-4, background_events=1000, cross_sections=PAIRS_ONLY, seed=1)
    signal = y4s.generate(decay, found.steps[0].left, reconstruct=decay, seed=1)
    signal = signal[signal.is_signal & signal.in_signal_region]
    assert found.steps[-1].left == found.yields["signal"].simulated > 1.3 * ak.sum(signal.selected)
    scale = np.sqrt(found.steps[-1].left / found.n_signal)
    assert found.errors["A"] == pytest.approx(y4s.fit("cp", signal).errors["A"] * scale, rel=0.03)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    return y4s.experiment("dstar-lnu", 0.06, folder, seed=1, cross_sections=PAIRS_ONLY).folder


def test_the_signal_in_generic_events_is_not_counted_again(data):
    rows = y4s.read(data)
    rows = rows[rows.selected & rows.in_signal_region]
    assert ak.sum(rows.source <= 1) > 10 and ak.sum(rows.source > 1) > 0
    found = y4s.sensitivity("dstar-lnu", 6, 0.1, background=data, cross_sections=PAIRS_ONLY, seed=1)
    assert dict(found.headline())["Signal"] in pickle.loads(pickle.dumps(found))._repr_html_()
    generic = found.yields["b0_pair"].events + found.yields["bplus_pair"].events
    assert generic == pytest.approx(100 * ak.sum(rows.source > 1))
    assert found.n_background == pytest.approx(generic + found.yields["cross_feed"].events)
    assert found.errors["S"] is None and found.errors["delta_m"] > 0
    # 0.1 leaves out the D* and the D0.
    assert any("product for the whole forced chain" in note for note in found.notes)


def test_only_the_forced_b_and_its_channels_count(tmp_path):
    text = re.sub(
        r"(?s)Decay B0sig.*?Enddecay",
        "Decay B0sig\n1 D*- mu+ nu_mu ISGW2;\nEnddecay",
        decay_source("dstar-lnu").text,
    )
    (decay := tmp_path / "muons.dec").write_text(text)
    options = {"selection": "dstar-lnu", "background_events": 2000, "cross_sections": PAIRS_ONLY, "seed": 1}
    found = y4s.sensitivity(decay, 1, 0.05, **options)
    n_events = found.steps[0].left
    rows = y4s.generate(decay, n_events, reconstruct="dstar-lnu", seed=1)
    right = rows[rows.is_signal & rows.selected & rows.in_signal_region].sig.mc
    assert ak.sum(right == 2) > 0.03 * len(right)
    assert found.efficiency == pytest.approx(ak.sum(right == 1) / n_events)
    assert found.steps[-1].left == ak.sum(right == 1)
    assert any(re.search(r"found as B0 -> D\*- e\+ nu_e\. ", note) for note in found.notes)
    assert len(found.yield_rows()) == 4  # none for the continuum


def test_a_stored_background_must_be_of_this_study(data):
    with pytest.raises(y4s.InputError, match="selected by dstar-lnu"):
        y4s.sensitivity("jpsi-ks", 1, JPSI_KS, background=data)
    with pytest.raises(y4s.InputError, match="no ccbar events"):
        y4s.sensitivity("dstar-lnu", 1, 1e-3, background=data)
    with pytest.raises(y4s.InputError, match="another detector"):
        y4s.sensitivity("dstar-lnu", 1, 1e-3, background=data, detector="belle2")


def test_a_charged_decay_is_repeatable_and_gets_its_suppression(tmp_path, monkeypatch):
    monkeypatch.setattr(study, "TRAINING_EVENTS", 20_000)
    options = {"seed": 1, "background_events": 20_000}
    first = y4s.sensitivity("d0-pi", 1, 1.2e-3, threads=1, **options)
    assert first.produced == pytest.approx(1.1e6 * 2 * 0.516 * 1.2e-3, rel=1e-3)
    assert first.inputs["trained_suppression"] and first.errors["tau_bplus"] > 0
    second = y4s.sensitivity("d0-pi", 1, 1.2e-3, threads=2, **options)
    assert first.forecast.cut == second.forecast.cut
    assert first.to_dict()["yields"] == second.to_dict()["yields"]


BOTH_FORCED = "Decay Upsilon(4S)\n1 B+ B- VSS;\nEnddecay\nDecay B+\n1 K+ pi0 PHSP;\nEnddecay\nCDecay B-\nEnd"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("jpsi-ks --luminosity -1 --branching 1e-5", "luminosity"),
        ("jpsi-ks --luminosity inf --branching 1e-5", "luminosity"),
        ("jpsi-ks --luminosity 1 --branching 0", "branching fraction"),
        ("jpsi-ks --luminosity 1 --branching 3.6", "at most 1"),
        ("jpsi-ks --luminosity 1 --branching 1e-5 --budget 0", "budget"),
        ("jpsi-ks --luminosity 1 --branching 1e-5 --budget 9 --background-events 1e5", "only one"),
        ("jpsi-ks --luminosity 1 --branching 1e-5 --background nowhere", "data set"),
        ("jpsi-ks --luminosity 1 --branching 1e-5 --json nowhere/a.json", "no folder"),
        ("jpsi-ks --luminosity 1 --branching 1e-5 --json report/index.html", "report's own"),
        ("jpsi-ks --luminosity 1 --branching 1e-5 --selection jpsi-k", "selection fit the decay"),
        ("jpsiks --luminosity 1 --branching 1e-5", "Did you mean"),
        ("generic --luminosity 1 --branching 1e-5 --selection jpsi-ks", "no signal"),
        ("ccbar-kpi --luminosity 1 --branching 1e-5", "continuum events"),
        ("both.dec --luminosity 1 --branching 1e-5", "both Bs"),
    ],
)
def test_a_mistake_is_found_before_the_background(run_y4s, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr(forecast_samples, "simulate_background")
    Path("both.dec").write_text(BOTH_FORCED)
    status, _, err = run_y4s("sensitivity", *arguments.split(), "-o", "report")
    assert status == 2 and message in err
    assert not Path("report").exists()


def test_without_pythia_nothing_is_simulated(monkeypatch):
    monkeypatch.setitem(sys.modules, "pythia8mc", None)
    monkeypatch.delattr(forecast_samples, "simulate_signal")
    with pytest.raises(y4s.InputError, match="pip install"):
        y4s.sensitivity("jpsi-ks", 1, JPSI_KS)


def test_a_decay_without_a_vertex_has_a_yield_and_an_error_of_a_alone(tmp_path):
    text = decay_source("jpsi-ks").text.replace("J/psisig K_S0sig", "pi0 pi0")
    (decay := tmp_path / "pi0pi0.dec").write_text(text)
    options = {"background_events": 1000, "cross_sections": PAIRS_ONLY, "seed": 1}
    found = y4s.sensitivity(decay, 362, 1.5e-6, tmp_path / "report", **options)
    assert 0.1 < found.efficiency < 0.7 and found.errors["S"] is None
    # A tagging power of 30%, and mixing's dilution of 1 / (1 + x²).
    expected = (1 + 0.77**2) / np.sqrt(0.3 * found.n_signal)
    assert found.forecast.errors["A"].without_background == pytest.approx(expected, rel=0.15)
