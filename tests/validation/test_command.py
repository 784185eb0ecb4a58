"""`y4s validate` as users run it."""

import json
import pickle
import re
from html.parser import HTMLParser

import awkward as ak
import pytest

import y4s
from y4s.analysis.report_folder import write_report
from y4s.fitting.resolution.parameters import load_set
from y4s.settings import built_in_detectors, load_settings

pytestmark = pytest.mark.filterwarnings("ignore::y4s.core.errors.Y4SWarning")

QUICK = "--no-figures", "--closure", 0, "--threads", 1
NO_SECONDARIES = {"gen.secondary_lifetimes": False}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A nominal sample as shards, under a name with markup, and its twin as a file."""
    folder = tmp_path_factory.mktemp("samples")
    nominal, special = folder / "<b>&nominal", folder / "special.root"
    y4s.produce("jpsi-ks", 6000, nominal, seed=3, shard_size=4000, threads=1)
    y4s.produce("jpsi-ks", 6000, special, seed=3, settings=NO_SECONDARIES, threads=1)
    return nominal, special


@pytest.fixture(scope="module")
def report(stored):
    return y4s.validate(None, stored[0], special=stored[1], closure_events=0, threads=1)


def test_the_report_is_short_and_survives_a_pickle(report):
    copy = pickle.loads(pickle.dumps(report))
    assert copy.to_dict() == report.to_dict()
    assert repr(copy).count("\n") == len(report.failed) and report.summary in repr(copy)
    assert copy._repr_html_().count("<tr>") > len(report.judged)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.text, self.links = "", []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_data(self, data):
        self.text += data

    def handle_starttag(self, tag, attributes):
        self.links += [value for name, value in attributes if name in ("src", "href")]


def test_the_smallest_run_gives_a_whole_report(run_y4s, tmp_path):
    folder = tmp_path / "new" / "report"
    status, out, _ = run_y4s("validate", "-o", folder, "-n", "2e3", "--closure", 2000, "--threads", 1)
    results = json.loads((folder / "results.json").read_text())
    assert (status, results["passed"]) == (0, True), out
    for check in results["checks"]:
        assert {"name", "value", "error", "reference", "low", "high", "passed"} <= check.keys()
        assert check["low"] is None or check["low"] <= check["value"]
        assert check["high"] is None or check["value"] <= check["high"]
    names = {entry["name"] for entry in results["checks"] + results["not_judged"]}
    assert {"closure_tau_b0", "closure_tau_bplus", "closure_delta_m", "closure_S", "tagging_power"} <= names
    assert results["agreement"]["all"]["figures"] == 20
    assert "mean of 7 decays" in out
    assert "Uses the events within ±1 mm" in Page(folder / "index.html").text
    pictures = {path.stem for path in folder.glob("*.png")}
    assert pictures == {path.stem for path in folder.glob("*.pdf")}
    assert {int(name[3:5]) for name in pictures if re.match(r"fig\d\d", name)} == set(range(3, 19))
    links = Page(folder / "index.html").links
    assert sum(link.startswith("data:image/png") for link in links) == len(pictures)
    assert all(link.startswith(("#", "data:")) for link in links)
    assert load_set(folder / "resolution.toml").detector_id == load_settings().detector_id


def test_a_missing_twin_is_made_again(stored, report):
    alone = y4s.calibrate(stored[0], threads=1)
    assert alone.values == pytest.approx(report.resolution.values)


def test_no_secondaries_as_nominal_exits_with_1(run_y4s, stored, tmp_path):
    status, out, _ = run_y4s("validate", stored[1], "--special", stored[1], "-o", tmp_path, *QUICK)
    assert status == 1
    assert "was made without secondary lifetimes" in out
    assert not json.loads((tmp_path / "results.json").read_text())["passed"]


def test_a_sample_in_the_wrong_role_fails_however_small_and_whatever_its_place(stored, tmp_path):
    y4s.produce("jpsi-k", 3000, tmp_path / "prompt.root", seed=4, settings=NO_SECONDARIES, threads=1)
    samples = stored[0], tmp_path / "prompt.root"
    report = y4s.validate(None, samples, special=stored[1], closure_events=0, threads=1)
    assert "misplaced_samples" in report.failed
    assert report.judged["tagging_w_mode2"].band.high == 0.01  # the stored w of B± is judged too


def test_a_named_tagger_serves_the_study(tmp_path):
    """Its w does not hold without secondaries, which must not stop the special sample."""
    settings = {"tagging.tagger": "product", "tagging.file": "belle-svd1"}
    y4s.produce("jpsi-ks", 3000, tmp_path / "a.root", seed=3, settings=settings, threads=1)
    report = y4s.validate(None, tmp_path / "a.root", closure_events=0, threads=1)
    assert report.judged["tagging_power"].band.low == 20


def test_small_errors_in_a_stored_sample_fail(stored, tmp_path):
    events = y4s.read(stored[0])
    events["sig"] = ak.with_field(events.sig, 0.7 * events.sig.z_err, "z_err")
    y4s.write(events, tmp_path / "broken.root")
    report = y4s.validate(None, tmp_path / "broken.root", special=stored[1], closure_events=0, threads=1)
    assert "sig_pull_width" in report.failed


def test_another_detector_is_not_judged_by_belles_bands(tmp_path):
    y4s.produce(
        "jpsi-ks", 4000, tmp_path / "thin.root", seed=3, settings={"detector.layers.0.material": 0.002}
    )
    report = y4s.validate(None, tmp_path / "thin.root", closure_events=0, threads=1)
    assert report.detector == "belle-svd1 (changed)"
    assert report.judged["tag_dz_rms"].verdict == "not judged"
    assert report.judged["tag_dz_rms"].reference == "Belle: 140"
    assert report.judged["s0_sig"].verdict == "pass"


def test_a_folder_keeps_the_users_files_and_loses_the_old_report(report, stored, tmp_path):
    def write(force=True):
        write_report(report, tmp_path, force, figures=False, progress=print)

    (tmp_path / "notes.txt").write_text("mine")
    write(force=False)
    assert f"{stored[0]}" in Page(tmp_path / "index.html").text  # as text, not as markup
    results = json.loads((tmp_path / "results.json").read_text())
    results["y4s_report_files"] += ["old.png", "../outside"]
    (tmp_path / "results.json").write_text(json.dumps(results))
    for path in tmp_path / "old.png", tmp_path.parent / "outside":
        path.touch()
    with pytest.raises(y4s.InputError, match="earlier report"):
        write(force=False)
    write()
    assert {path.name for path in tmp_path.iterdir()} == {
        "notes.txt",
        "index.html",
        "results.json",
        "resolution.toml",
    }
    assert (tmp_path.parent / "outside").exists()

    (tmp_path / "results.json").write_text('{"mine": 1}')
    with pytest.raises(y4s.InputError, match="would be lost"):
        write()


def test_mistakes_exit_with_2_and_write_nothing(run_y4s, stored, tmp_path):
    nominal, special = stored
    y4s.produce("jpsi-ks", 10, tmp_path / "gen.root", seed=1, stage="gen")
    y4s.produce("jpsi-k", 10, tmp_path / "charged.root", seed=1)
    y4s.produce("jpsi-ks", 10, tmp_path / "other.root", seed=1, detector="belle2")
    for arguments, cause in [
        (["-n", 100], "between 2,000 and"),
        (["--form", "chi2"], "'xi' or 'h'"),
        ([tmp_path / "absent.root"], "no file"),
        ([tmp_path / "gen.root"], "no measured vertices"),
        ([tmp_path / "charged.root"], "Use more events"),
        ([nominal, nominal], "same events twice"),
        ([nominal, tmp_path / "other.root"], "different detectors"),
        ([nominal, "--special", tmp_path / "charged.root"], "another decay"),
        ([nominal, "--detector", "belle2"], "their own detector"),
        (["--special", special], "needs its nominal sample"),
        ([special, "--calibrate-only"], "without secondary lifetimes"),
    ]:
        status, _, error = run_y4s("validate", "-o", tmp_path / "report", *arguments)
        assert (status, cause in error) == (2, True), error
        assert not (tmp_path / "report").exists()


@pytest.mark.parametrize("detector", built_in_detectors())
def test_each_built_in_detector_has_a_current_set(detector):
    """If this fails after a change to a detector file, run `make calibrate`."""
    assert load_set(detector).detector_id == load_settings(detector).detector_id
