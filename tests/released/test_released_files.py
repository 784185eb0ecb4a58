"""Files that a release wrote must open, whole, in every later one.

Each release has a folder of its own files, with what it read in them as `expected.*`. Never remake those.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from samples import columns_of

import y4s
from y4s.settings import Settings, load_settings
from y4s.tagging.beauty.trained import TrainedTaggers
from y4s.tagging.charm.tagger import CharmTagger

FOLDER = Path(__file__).with_name("0.1.0")
ARRAYS = dict(np.load(FOLDER / "expected.npz"))
EXPECTED = json.loads((FOLDER / "expected.json").read_text("utf-8"))
SCORES = np.linspace(-4, 4, 12)


def stored(prefix):
    return {name.removeprefix(prefix): values for name, values in ARRAYS.items() if name.startswith(prefix)}


def assert_holds(found, expected, where=""):
    """A later release may add keys, but must keep each old one with its value."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value, f"{where}.{key}")
    elif isinstance(expected, list):
        for own, value in zip(found, expected, strict=True):
            assert_holds(own, value, where)
    else:
        assert found == expected, where


def assert_columns(events, expected, rtol=0.0):
    found = columns_of(events)
    assert list(found) == list(expected)
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=rtol, err_msg=name, strict=True)


@pytest.mark.parametrize("name", ["ttree.root", "rntuple.root", "sample.parquet", "basf2.parquet"])
def test_a_sample(name):
    events = y4s.read(FOLDER / name)
    assert_columns(events, stored("sample"))
    assert_holds(y4s.describe(events), EXPECTED["description"])


def test_a_hepmc_sample():
    expected = {k: v for k, v in stored("sample").items() if ".tracks." not in k and ".hits." not in k}
    assert_columns(y4s.read(FOLDER / "sample.hepmc"), expected, rtol=1e-15)  # times are stored as c t


def test_a_hepmc_sample_as_input():
    events = y4s.generate(FOLDER / "sample.hepmc", 6, seed=1, stage="gen")
    np.testing.assert_array_equal(events.tag.pdg, ARRAYS["sample.tag.pdg"])
    np.testing.assert_allclose(events.dt_true, ARRAYS["sample.dt_true"], atol=1e-6)


def test_a_folder_of_shards():
    flat = {
        k: v for k, v in stored("sample").items() if not any(f".{n}." in k for n in ("mc", "tracks", "hits"))
    }
    assert_columns(y4s.read(FOLDER / "shards"), {k: v[flat[".selected"]] for k, v in flat.items()})
    assert_holds(y4s.info(FOLDER / "shards").outcomes, EXPECTED["shard_outcomes"])


@pytest.mark.parametrize("form", ["xi", "h"])
def test_a_resolution_set(form):
    events = y4s.read(FOLDER / "cp-fit.parquet")[:40]
    density = y4s.Resolution(FOLDER / f"resolution-{form}.toml").pdf(events.dt, events, 1.5, 0.5, 0.3, 0.1)
    np.testing.assert_allclose(density, ARRAYS[f"pdf.{form}"], rtol=1e-9)


@pytest.mark.filterwarnings("error")
def test_a_sample_and_its_set_give_the_same_fit():
    result = y4s.fit("cp", FOLDER / "cp-fit.parquet", resolution=FOLDER / "resolution-xi.toml")
    for name, value in EXPECTED["cp_fit"]["values"].items():
        assert result.values[name] == pytest.approx(value, abs=1e-3)
        assert result.errors[name] == pytest.approx(EXPECTED["cp_fit"]["errors"][name], rel=1e-3)


def test_a_sample_fits_by_default():
    result, expected = y4s.fit("cp", FOLDER / "cp-fit.parquet"), EXPECTED["cp_fit"]
    assert result.valid
    assert result.values["S"] == pytest.approx(expected["values"]["S"], abs=0.5 * expected["errors"]["S"])


def test_the_b_taggers():
    taggers = TrainedTaggers.load(FOLDER / "beauty-tagger.npz")
    np.testing.assert_allclose(taggers.trees.score(ARRAYS["beauty.inputs"]), ARRAYS["beauty.trees"])
    found = stored("charges.")
    for name in "lepton_certainty", "kaon_certainty":  # which these histograms do not read
        found[name] = np.random.default_rng(1).uniform(-1, 1, len(found["category"]))
    for form in "product", "multidimensional":
        np.testing.assert_allclose(taggers.ratios[form].score(found), ARRAYS[f"beauty.{form}"])
    for kind, w in stored("beauty.w.").items():
        for n_tracks in range(1, 6):  # the release's four classes: B0 and B±, with and without a tag vertex
            classes = np.tile([n_tracks, 0, 6 + n_tracks, 6], 3)
            np.testing.assert_allclose(taggers.tags_of(kind, SCORES, classes)["w"], w)


def test_the_charm_tagger():
    tagger = CharmTagger.load(FOLDER / "charm-tagger.npz")
    np.testing.assert_allclose(tagger.trees.score(ARRAYS["charm.inputs"]), ARRAYS["charm.trees"])
    np.testing.assert_allclose(tagger.tags_of(SCORES)["w"], ARRAYS["charm.w"])


@pytest.mark.parametrize(
    ("file", "decay", "detector"),
    [
        ("beauty-tagger.npz", "jpsi-ks", FOLDER / "belle-svd1.toml"),
        ("charm-tagger.npz", "ccbar-kpi", FOLDER / "detector.toml"),
    ],
)
def test_a_tagger_still_serves_its_detector(file, decay, detector):
    events = y4s.generate(decay, 50, seed=1, detector=detector, settings={"tagging.file": str(FOLDER / file)})
    assert set(events.q.to_list()) >= {-1, 1}


def test_a_detector_keeps_its_id():
    """Stored sets and taggers name their detector by it."""
    description = EXPECTED["description"]
    assert Settings.model_validate(description["settings"]).detector_id == description["detector_id"]


def test_a_detector_file():
    """It has a B tube, so it keeps its cut on ξ by the changelog's upgrade step."""
    settings = load_settings(FOLDER / "detector.toml", overrides={"vertexing.max_xi": 100})
    assert_holds(settings.model_dump(mode="json"), EXPECTED["detector"])
