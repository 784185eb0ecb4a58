"""Clusters, likelihoods and `vector` arrays, in memory and from every kind of file."""

import pickle
import re
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
from samples import assert_same_events

import y4s

OPTIONS = {"seed": 1, "keep": "mc,tracks,photons,klongs", "settings": {"tagging.tagger": "table"}}


@pytest.fixture(scope="module")
def events():
    return y4s.generate("jpsi-kl", 300, **OPTIONS)


def median(values):
    return np.median(ak.flatten(values).to_numpy())


@pytest.mark.parametrize("field", [1.5, 1.0])
def test_vectors_are_close_to_the_true_ones(field):
    events = y4s.generate(
        "jpsi-kl", 300, **OPTIONS | {"settings": OPTIONS["settings"] | {"detector.field": field}}
    )
    for name, codes, angle in (
        ("tracks", (13, 211, 321), 0.01),
        ("photons", (22,), 0.02),
        ("klongs", (130,), 0.04),
    ):
        items = events[name][events[name].mc >= 0]
        true = events.mc[items.mc]
        wanted = sum(abs(true.pdg) == code for code in codes) > 0
        items, true = items[wanted], true[wanted].p4
        seen = items.direction if name == "klongs" else items.p4
        assert median(seen.deltaangle(true)) < angle
        assert median(seen.mag if name == "klongs" else seen.E / true.E) == pytest.approx(1, abs=0.005)


def test_likelihoods_sum_to_one_and_favour_the_true_species(events):
    tracks = events.tracks[(events.tracks.mc >= 0) & (events.tracks.p4.mag > 0.8)]
    names = {11: "pid_e", 13: "pid_mu", 211: "pid_pi", 321: "pid_k", 2212: "pid_p"}
    assert ak.all(abs(sum(tracks[name] for name in names.values()) - 1) < 1e-12)
    for code, name in names.items():
        assert median(tracks[name][abs(events.mc.pdg[tracks.mc]) == code]) > 0.7


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.root", {}), ("a.root", {"format": "rntuple"}), ("a.parquet", {}), ("shards", {"shard_size": 100})],
)
def test_every_format_gives_them_back(events, tmp_path, name, options):
    y4s.produce("jpsi-kl", 300, tmp_path / name, **OPTIONS, **options)
    assert_same_events(y4s.read(tmp_path / name), events)
    some = y4s.read(tmp_path / name, columns=["tracks.p4", "photons.p4", "klongs.direction", "tracks.pid_k"])
    assert some.tracks.fields == ["e", "px", "py", "pz", "pid_k"] and some.klongs.fields == ["theta", "phi"]
    assert some.photons.p4.pt.tolist() == events.photons.p4.pt.tolist()
    assert pickle.loads(pickle.dumps(some))[7].tracks[0].p4.eta == pytest.approx(events.tracks.p4.eta[7, 0])
    with pytest.raises(y4s.InputError, match=r"without keep=\[.hits"):
        y4s.read(tmp_path / name, columns=["hits.x"])


def test_the_example_of_the_manual():
    page, names = (
        (Path(__file__).parents[3] / "docs" / "samples.md").read_text(encoding="utf-8"),
        {"y4s": y4s},
    )
    exec(re.findall(r"### Vectors.*?```python\n(.*?)```", page, re.DOTALL)[0], names)
    assert median(names["psi_masses"]) == pytest.approx(3.097, abs=0.01)
    assert median(names["muons"].p4.to_Vector3D().to_Vector4D(mass=0.4937).mass) == 0.4937


def test_a_vector_without_its_fields_says_so(events):
    with pytest.raises(y4s.InputError, match="has no 'pz'"):
        ak.without_field(events.tracks, "pz").p4  # noqa: B018
