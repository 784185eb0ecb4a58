import json
from functools import cache

import awkward as ak
import numpy as np
import pytest
from typer.testing import CliRunner

import y4s
from y4s.cli.commands.tagger import command as tagger_command


@cache
def kpi():
    return y4s.generate("ccbar-kpi", 6000, seed=1, detector="belle2", keep="mc,tracks", threads=1)


def same(one, other):
    return ak.array_equal(one, other, equal_nan=True)


def test_threads_chunks_and_first_event_change_nothing():
    options = {"seed": 1, "detector": "belle2", "keep": "mc,tracks", "threads": 3}
    chunks = y4s.iterate("ccbar-kpi", 2500, first_event=1700, chunk_size=333, **options)
    assert same(ak.concatenate(list(chunks)), kpi()[1700:4200])


@pytest.mark.parametrize("name", ["a.root", "a.parquet", "a.hepmc", "shards"])
def test_a_sample_reads_back_and_is_displayed(tmp_path, capfd, name):
    options = {"seed": 2, "keep": "mc" if name == "a.hepmc" else None}
    y4s.produce("uds", 60, tmp_path / name, shard_size=25 if name == "shards" else None, **options)
    assert not capfd.readouterr().out  # nothing from Pythia
    events = y4s.read(tmp_path / name)
    assert ak.almost_equal(events, y4s.generate("uds", 60, **options))
    flat = {"event", "status", "selected", "quark", "n_primaries", "isr_energy", "n_tracks", "n_photons"}
    assert set(events.fields) - {"mc", "tracks"} == flat and ("tracks" in events.fields) == (
        name != "a.hepmc"
    )
    text = str(y4s.event_display(events if name == "a.hepmc" else tmp_path / name, 31))
    assert "vpho" in text and "continuum" in text and "Δt" not in text and "(tag)" not in text


def test_the_signal_is_measured_and_selected():
    events = kpi()
    assert not {"dt", "dt_true", "tag"} & set(events.fields) and "mbc" not in events.sig.fields
    assert ak.all((events.status == y4s.Status.NO_SIGNAL.value) == (events.sig.mc < 0))
    assert ak.all(events.q[~events.sig.found] == 0)
    good = events[events.selected]
    assert ak.min(good.sig.p_cms) >= 2.5 and np.median(good.sig.mass) == pytest.approx(1.8648, abs=0.001)
    vertex = good.sig[good.sig.n_tracks == 2]
    pulls = np.percentile((vertex.x - vertex.x_true) / vertex.x_err, [16, 50, 84])
    assert pulls == pytest.approx([-1, 0, 1], abs=0.2)
    shown = y4s.event_display(good)
    assert "D0 (signal)" in str(shown) and "tagged as" in str(shown) and shown.figure().axes


def test_the_shipped_tagger_is_right_as_often_as_it_says():
    good = kpi()[kpi().selected & (kpi().q != 0)]
    wrong, w = (good.q * good.sig.pdg < 0).to_numpy(), good.w.to_numpy()
    assert 0.78 < 1 - wrong.mean() < 0.88
    for rows in w < 0.1, w >= 0.1:
        assert abs(wrong[rows].sum() - w[rows].sum()) < 3.5 * np.sqrt(np.sum(w * (1 - w), where=rows))


def test_a_same_side_soft_pion_tags_best(tmp_path):
    arguments = ["evaluate-charm", "-n", "1e4", "--json", f"{tmp_path}/a.json", "--plot", f"{tmp_path}/a.png"]
    assert CliRunner().invoke(tagger_command, arguments).exit_code == 0
    groups = json.loads((tmp_path / "a.json").read_text())["groups"]
    assert max(groups, key=lambda name: groups[name]["dilution"]["value"]) == "same-side soft pion"


def test_the_shipped_charm_tagger_gets_a_true_w_in_another_detector():
    events = y4s.generate("ccbar-kpi", 15_000, seed=1, settings={"detector.field": 1.0})
    assert y4s.describe(events)["tagger"]["w_measured_for"] and not y4s.describe(events)["notices"]
    tagged = events[events.selected & (events.q != 0)]
    wrong, w = (tagged.q * tagged.sig.pdg < 0).to_numpy(), tagged.w.to_numpy()
    for rows in w < 0.1, w >= 0.1:
        assert abs(np.sum(wrong[rows] - w[rows])) < 3.5 * np.sqrt(np.sum(w[rows] * (1 - w[rows])))


def test_a_tagger_trained_for_another_detector_serves_it_alone(tmp_path):
    path = tmp_path / "my.npz"
    assert y4s.train_charm_tagger(path, 1e4, detector="belle-svd1", threads=1).w.value < 0.35
    settings = {"tagging.file": str(path)}
    assert ak.any(y4s.generate("ccbar-kpi", 50, seed=1, settings=settings).q != 0)
    with pytest.raises(y4s.InputError, match="made for belle-svd1"):
        y4s.generate("ccbar-kpi", 1, detector="belle2", settings=settings)
    with pytest.raises(y4s.InputError, match="train-charm"):
        y4s.generate("jpsi-ks", 1, settings=settings)


@pytest.mark.parametrize(
    "setting", [{"gen.S": 0.5}, {"background.mode": "d-pi"}, {"tagging.tagger": "table"}], ids=str
)
def test_settings_for_b_pairs_are_refused(setting):
    with pytest.raises(y4s.InputError, match="is for B"):
        y4s.generate("uds", 1, settings=setting)


def test_analyses_of_b_pairs_are_refused(tmp_path):
    path = tmp_path / "cc.root"
    y4s.produce("ccbar-kpi", 20, path, seed=1, detector="belle2")
    calls = (
        *(lambda kind=kind: y4s.fit(kind, path) for kind in ("cp", "mixing", "lifetime")),
        lambda: y4s.fit("cp", kpi()),
        lambda: y4s.fit_hadron(path),
        lambda: y4s.fit_binned(path),
        lambda: y4s.calibrate_tags(path),
        lambda: y4s.calibrate_tags(kpi()),
        lambda: y4s.evaluate_taggers("uds", 9),
        lambda: y4s.validate(samples=[path]),
        lambda: y4s.calibrate([path]),
        lambda: y4s.toys("cp", 2, like=path),
        lambda: y4s.toys("lifetime", 2, decay="uds"),
        lambda: y4s.toys("mixing", 2, decay="uds", chain=True),
    )
    for call in calls:
        with pytest.raises(y4s.InputError, match=r"has continuum events"):
            call()
