import contextlib

import pytest
from hypothesis import given, strategies as st
from pydantic import create_model

import y4s
from y4s import InputError
from y4s.settings import Settings, _dotted, detector_file, load_settings, parse_assignments
from y4s.vertexing.settings import VertexingSettings

CONFIG = "# café\n[gen]\nfsr = false\ntau_b0 = 1.4\n\n[detector]\ntails = false\n"


def test_none_empties_any_optional_key_and_stays_a_word_elsewhere(tmp_path):
    (tmp_path / "c.toml").write_text("[gen]\nS = 0.5\n[vertexing]\nmax_first_layer = 1\n", encoding="utf-8")
    changes = dict.fromkeys(["gen.S", "vertexing.max_first_layer", "vertexing.constraint"], "none")
    settings = load_settings(config=tmp_path / "c.toml", overrides=changes)
    assert (settings.gen.S, settings.vertexing.max_first_layer) == (None, None)
    assert settings.vertexing.constraint == "none"
    with pytest.raises(InputError, match=r"'detector\.field' = 'none'"):
        load_settings(overrides={"detector.field": "none"})


def test_overrides_lie_on_the_config_which_lies_on_the_detector(tmp_path):
    (tmp_path / "c.toml").write_text(CONFIG, encoding="utf-8")
    changes = parse_assignments(["gen.tau_b0=1.6", "detector.layers.1.radius = 2.9", "beams.ip_size.2=0.1"])
    settings = load_settings(config=tmp_path / "c.toml", overrides=changes)
    assert (settings.gen.fsr, settings.gen.tau_b0, settings.detector.tails) == (False, 1.6, False)
    assert settings.detector.layers[1].radius == 2.9
    assert settings.beams.ip_size == (*load_settings().beams.ip_size[:2], 0.1)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-8", "\r")])
def test_a_file_from_another_system_reads_the_same(tmp_path, encoding, newline):
    (tmp_path / "clean.toml").write_text(CONFIG, encoding="utf-8")
    (tmp_path / "other.toml").write_text(CONFIG, encoding=encoding, newline=newline)
    assert load_settings(config=tmp_path / "other.toml") == load_settings(config=tmp_path / "clean.toml")


def test_numbers_may_be_typed_as_physicists_type_them():
    gen = load_settings(overrides=parse_assignments(["gen.S=.5", "gen.tau_b0=2.", "gen.fsr=False"])).gen
    assert (gen.S, gen.tau_b0, gen.fsr) == (0.5, 2.0, False)


def test_detector_id_follows_the_contents_not_the_name(tmp_path):
    (tmp_path / "mine.toml").write_bytes(detector_file("belle-svd1").read_bytes())
    default = load_settings().detector_id
    assert load_settings(tmp_path / "mine.toml", overrides={"gen.fsr": False}).detector_id == default
    assert load_settings(overrides={"detector.layers.1.radius": 2.9}).detector_id != default


@pytest.mark.parametrize(
    ("assignments", "cause"),
    [
        (["gen.fsrr=false"], "Did you mean 'gen.fsr'"),
        (["fsr=false"], "Did you mean 'gen.fsr'"),
        (["generator.fsr=false"], "Unknown setting 'generator'"),
        (["detector.layers.0.radios=1"], "Did you mean 'detector.layers.0.radius'"),
        (["detector.layers.99.radius=1"], "position in a list"),
        (["beams.electron_energy.x=1"], "single value"),
        (["gen.S=0.9", "gen.A=0.9"], "S"),
        (["gen.tau_b0=-1"], "gen.tau_b0"),
        (["gen.tau_b0=nan"], "gen.tau_b0"),
        (["gen.tau_b0=true"], "tau_b0 is not a switch"),
        (["gen.tau_b0=1,5"], "gen.tau_b0"),
        (["beams.electron_energy=7"], "threshold"),
        (["detector.layers.1.radius=7"], "order|outward|inside"),
        (["beams.ip_size=[100,5,3000]"], "in cm"),
        (["vertexing.min_z_hits=4"], "3 layers"),
        (["gen.fsr"], "KEY=VALUE"),
    ],
)
def test_mistakes_are_named(assignments, cause):
    with pytest.raises(InputError, match=cause):
        load_settings(overrides=parse_assignments(assignments))


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"[gen\n", "line 1"), (CONFIG.encode("utf-16"), "UTF-8"), (b"#" * 2_000_000, "limit")],
    ids=["syntax", "encoding", "size"],
)
def test_bad_files_are_named(tmp_path, content, cause):
    (tmp_path / "c.toml").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        load_settings(config=tmp_path / "c.toml")


KEYS = [key for key, _ in _dotted(load_settings().model_dump())]
scalars = st.one_of(st.floats(), st.integers(), st.booleans(), st.text(max_size=5), st.none())
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner)
)
keys = st.tuples(st.sampled_from(KEYS), st.sampled_from(["", "", ".0", ".x", ".0.radius", "."])).map("".join)


@given(st.dictionaries(keys, values, max_size=3), st.lists(st.text(max_size=20), max_size=1))
def test_any_settings_load_or_give_an_input_error(overrides, assignments):
    with contextlib.suppress(InputError):
        settings = load_settings(overrides=overrides | parse_assignments(assignments))
        assert load_settings(overrides=settings.model_dump(mode="json")) == settings


def test_a_changed_default_changes_the_id():
    """As it would be in a release with another default, which no file states."""
    settings = load_settings()
    stricter = create_model("Stricter", __base__=VertexingSettings, max_reduced_chi2=(float, 10.0))
    later = create_model("Later", __base__=Settings, vertexing=(stricter, stricter()))
    assert later(beams=settings.beams, detector=settings.detector).detector_id != settings.detector_id


def test_ids_follow_what_each_calibration_depends_on():
    def ids(**cuts):
        settings = load_settings(overrides={"vertexing": cuts})
        return settings.detector_id, settings.tagging_id

    assert ids(max_dt=20) == ids()
    assert [a == b for a, b in zip(ids(max_xi=50), ids(), strict=True)] == [False, True]
    assert not set(ids(max_reduced_chi2=10)) & set(ids())


@pytest.mark.parametrize(
    ("detector", "changes", "cuts"),
    [
        ("belle-svd1", {}, (100, None)),
        ("belle-svd2", {"detector.tails": False}, (100, None)),
        ("belle2", {}, (None, 50)),
        ("belle-svd1", {"detector.layers.0.material": 0.001}, (None, 50)),
        ("belle-svd1", {"detector.layers.1.resolution_z": 0.0005}, (None, 50)),
        ("belle-svd1", {"detector.layers.3.material": 0.001}, (None, 50)),
        ("belle-svd1", {"detector.layers.0.radius": 1.0}, (None, 50)),
        ("belle-svd1", {"detector.layers.0.material": 0.02}, (100, None)),
        ("belle2", {"vertexing.max_xi": 100}, (100, None)),
        ("belle2", {"vertexing.max_h": "none"}, (None, None)),
    ],
)
def test_the_default_quality_cut(detector, changes, cuts):
    vertexing = load_settings(detector, overrides=changes).vertexing
    assert (vertexing.max_xi, vertexing.max_h) == cuts


def test_a_thinner_pipe_loses_no_events():
    table = {"tagging.tagger": "table"}
    nominal, thin = (
        sum(y4s.generate("jpsi-ks", 5000, seed=1, settings=table | changes).selected.to_list())
        for changes in ({}, {"detector.layers.0.material": 1e-4})
    )
    assert thin >= nominal
