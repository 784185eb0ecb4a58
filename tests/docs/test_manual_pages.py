"""The tutorials run, and the references list what the code has."""

import json
import re
import runpy
import warnings
from pathlib import Path

import awkward as ak
import matplotlib.pyplot as plt
import pytest

import y4s
from y4s.analysis import forecast_samples

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
REFRESH = runpy.run_path(str(DOCS / "tutorials" / "refresh.py"))
TUTORIALS = sorted((DOCS / "tutorials").glob("*.md"))


@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
def test_a_notebook_is_its_page(page):
    stored = json.loads(page.with_suffix(".ipynb").read_text("utf-8"))
    assert stored == REFRESH["notebook_of"](page), "Run docs/tutorials/refresh.py"


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Run a tutorial in an empty folder, with other sizes than its first cell sets."""
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")

    def run(name, **sizes):
        page, names = (DOCS / "tutorials" / f"{name}.md").read_text("utf-8"), {}
        for cell in REFRESH["CELL"].finditer(page):
            with warnings.catch_warnings(action="ignore", category=y4s.Y4SWarning):
                exec(cell["code"], names)
            assert sizes.keys() <= names.keys()
            names |= sizes
        assert all(Path(figure).exists() for figure in REFRESH["FIGURE"].findall(page))
        return names

    yield run
    plt.close("all")


def finds_s(result):
    return result.valid and abs(result.values["S"] - 0.703) < 3.5 * result.errors["S"]


def test_from_a_decay_file_to_the_error_of_s(follow, monkeypatch):
    monkeypatch.setattr(forecast_samples, "ENOUGH_SIGNAL", 1000)
    names = follow("decay-file", SIGNAL_EVENTS=5000, BACKGROUND_EVENTS=5000)
    result, forecast = names["result"], names["forecast"]
    assert finds_s(result) and Path("forecast/index.html").exists()
    scaled = result.errors["S"] * (result.n_events / forecast.n_signal) ** 0.5
    assert forecast.errors["S"] == pytest.approx(scaled, rel=0.2)


def test_the_upgrade(follow):
    names = follow("upgrade", EVENTS=5000)
    assert all(map(finds_s, names["results"].values()))
    old, new = (ak.mean(each.sig.l_err[each.selected]) for each in names["samples"].values())
    assert new < 0.8 * old


def test_the_blind_ntuple(follow):
    names = follow("ntuple", SIGNAL_EVENTS=4000, CONTROL_EVENTS=8000)
    blind, final = names["result"], names["final"]
    assert finds_s(final) and names["with_lifetime"].valid and names["subtracted"].valid
    assert abs(blind.values["S"] - final.values["S"]) > 0.1 and blind.errors["S"] == final.errors["S"]


def documented_columns():
    """As regular expressions. A name without a prefix has that of the name before it."""
    found = set()
    for cell in re.findall(r"^\| (`.*?) \|", (DOCS / "columns.md").read_text("utf-8"), re.MULTILINE):
        prefix = ""
        for name in re.findall(r"`(.+?)`", cell):
            head, dot, field = name.rpartition(".")
            prefix = {"B": "(sig|tag)"}.get(head, head) + r"\." if dot else prefix
            found.add(prefix + field.replace("IJ", r"\d\d").replace("dN", r"d\d(_d\d)*"))
    return found


def written_columns(folder):
    weighted = y4s.generate("jpsi-ks", 50, seed=1, stage="gen")
    weighted["weight"] = 2.0
    y4s.write(weighted, folder / "weighted.hepmc")
    trees = (ROOT / "tests" / "candidates" / "suppression-format-1.npz").as_posix()
    text = y4s.selection_text("dstar-pi").replace("[continuum]", f'[continuum]\nsuppression = "{trees}"')
    (folder / "trained.toml").write_text(text, "utf-8")
    text = y4s.selection_text("jpsi-kstar0").replace("J/psi K*0", "J/psi K+ pi-").partition('["K*0"]')[0]
    (folder / "three.toml").write_text(text, "utf-8")
    runs = [
        ("jpsi-ks", {"detector": "belle2", "keep": "mc,tracks,hits,photons,klongs"}),
        ("jpsi-ks", {"settings": {"background.mode": "jpsi-ks"}, "daughters": True}),
        (folder / "weighted.hepmc", {}),
        ("dstar-pi", {"reconstruct": folder / "trained.toml"}),
        ("jpsi-kstar0", {"reconstruct": folder / "three.toml"}),
        *((name, {"reconstruct": name}) for name in ("jpsi-kstar0", "dstar-lnu", "ccbar-kpi")),
        ("ccbar-kpi", {}),
    ]
    for decay, options in runs:
        events = y4s.generate(decay, 50, seed=1, **options)
        for name in events.fields:
            yield from [f"{name}.{field}" for field in events[name].fields] or [name]


@pytest.mark.filterwarnings("ignore::y4s.Y4SWarning")
def test_the_column_reference_has_every_column_and_no_other(tmp_path):
    documented, written = documented_columns(), set(written_columns(tmp_path))
    assert {name for name in written if not any(re.fullmatch(each, name) for each in documented)} == set()
    assert {each for each in documented if not any(re.fullmatch(each, name) for name in written)} == set()


def test_the_column_reference_has_every_status():
    rows = re.findall(r"^\| (\d[\d, ]*) \| (.*?) \|", (DOCS / "columns.md").read_text("utf-8"), re.MULTILINE)
    listed = {
        name.strip("`"): int(value)
        for values, names in rows
        for value, name in zip(values.split(", "), names.split(", "), strict=True)
    }
    assert listed == {status.name: status.value for status in y4s.Status}


def test_the_api_reference_has_every_public_name():
    listed = re.findall(r"^\| `y4s\.(\w+)` \|", (DOCS / "api.md").read_text("utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted(name for name in y4s.__all__ if callable(getattr(y4s, name)))
    assert all(getattr(y4s, name).__doc__ for name in listed)


def test_the_citation_has_the_version():
    assert f"\nversion: {y4s.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
