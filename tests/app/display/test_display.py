"""`y4s display` and `event_display`."""

from pathlib import Path

import awkward as ak
import numpy as np
import pytest

import y4s
from y4s.core.errors import InputError
from y4s.display.event import event_display
from y4s.vertexing.status import Role

LISTS = "mc,tracks,hits"


@pytest.fixture(scope="module")
def events():
    return y4s.generate("jpsi-ks", 1000, seed=4, first_event=100, keep=LISTS, threads=1)


def test_every_source_gives_the_same_event(events, tmp_path):
    number = int(events.event[events.selected][20])
    expected = str(event_display("jpsi-ks", number, seed=4))
    y4s.produce("jpsi-ks", 200, tmp_path / "flat.root", seed=4, first_event=100, selected_only=True)
    y4s.produce("jpsi-ks", 300, tmp_path / "shards", seed=4, shard_size=100)
    for source in events, events[::-1], tmp_path / "flat.root", tmp_path / "shards":
        assert str(event_display(source, number)) == expected
    assert event_display(events).event.event == events.event[events.selected][0]


def test_a_sample_needs_neither_its_decay_file_nor_its_lists(tmp_path):
    decay = tmp_path / "$mine$.dec"
    decay.write_text(y4s.describe(y4s.generate("d-pi", 1, seed=1))["decay_text"])
    sample = y4s.generate(decay, 5, seed=2, detector="belle2", settings={"vertexing.max_xi": 50})
    decay.unlink()
    shown = event_display(sample, 3)
    assert shown.event.sig.l_true == sample.sig.l_true[3] and shown.title.startswith("$mine$.dec in belle2")
    shown.save(tmp_path / "event.pdf")
    assert (tmp_path / "event.pdf").read_bytes().startswith(b"%PDF")


def test_a_sample_from_other_code_is_shown_as_stored_or_refused(events):
    changed = ak.with_field(events, events.sig.z_true + 0.01, ("sig", "z_true"))
    assert event_display(changed, 105).event.sig.z_true == changed.sig.z_true[5]
    with pytest.raises(InputError, match="another event with this y4s"):
        event_display(ak.without_field(changed, "hits"), 105)


def test_the_text_and_the_picture_show_what_happened(events):
    event = events[events.selected & (events.tag.n_pruned > 0)][0]
    shown = event_display(events, event.event)
    text = str(shown)
    assert text.count("─ ") == len(event.mc) - 1 and "J/psi" in text
    assert text.count(Role.PRUNED.description) == event.tag.n_pruned
    assert text.count(Role.TAG_VERTEX.description) == event.tag.n_tracks

    _, silicon, _, _, zoom = shown.figure().axes
    labels = [line.get_label() for line in silicon.lines]
    assert labels.count(Role.PRUNED.description) == event.tag.n_pruned
    marks = np.array([line.get_xydata()[0] for line in zoom.lines if line.get_marker() == "o"])
    origin = event.mc[0]
    expected = [[b.z - origin.z, b.y - origin.y] for b in (event.sig, event.tag)]
    np.testing.assert_allclose(marks, 1e4 * np.array(expected))
    curves = np.concatenate([line.get_xydata() for line in silicon.lines if line.get_marker() == "None"])
    hits = event.hits[np.isfinite(event.hits.x)]
    assert all(np.hypot(*(curves - [hit.x, hit.y]).T).min() < 0.5 for hit in hits)


def test_clusters_likelihoods_and_fake_tracks_are_shown():
    noisy = {
        "detector.fake_tracks.beam_rate": 2,
        "detector.fake_tracks.duplicate_rate": 1,
        "tagging.tagger": "table",
    }
    events = y4s.generate("jpsi-kl", 500, seed=1, keep="mc,tracks,klongs", settings=noisy)
    mc = events.tracks.mc
    converted = (mc >= 0) & (events.mc.pdg[mc] == 22)
    second = (mc[:, 1:] == mc[:, :-1]) & (mc[:, 1:] >= 0) & ~converted[:, 1:]
    has_all = ak.any(converted, axis=1) & ak.any(mc < 0, axis=1) & ak.any(second, axis=1)
    number = events.event[has_all & events.selected][0]
    shown = event_display(events, number)
    event, text, (outer, *_) = shown.event, str(shown), shown.figure().axes
    assert text.count("conversion track (") == ak.sum(converted[number])
    assert text.count("duplicate track (") == ak.sum(second[number])
    assert text.partition("beam background")[2].count("track (") == ak.sum(mc[number] < 0)
    assert text.count("K_L cluster") == len(event.klongs) > 0
    assert all(f"{energy:.3f}" in text for energy in event.photons.e)
    assert all(f"π {value:.2f}" in text for value in event.tracks.pid_pi if value > 0.01)

    ends = {
        kind: [line.get_xydata()[-1] for line in outer.lines if kind in line.get_label()]
        for kind in ("photon", "K_L")
    }
    for kind, azimuths in ("photon", event.photons.p4.phi), ("K_L", event.klongs.phi):
        np.testing.assert_allclose([np.arctan2(y, x) for x, y in ends[kind]], azimuths.to_numpy())
    starts = np.array([np.hypot(*line.get_xydata()[0]) for line in outer.lines[: len(event.tracks)]])
    layers = [layer["radius"] for layer in y4s.describe(events)["settings"]["detector"]["layers"]] + [8.3]
    assert abs(starts[converted[number].to_numpy(), None] - layers).min(axis=1).max() < 0.3


def test_a_released_sample_has_no_clusters_or_likelihoods_to_show(tmp_path):
    stored = y4s.read(Path(__file__).parents[2] / "released" / "0.1.0" / "ttree.root")
    shown = event_display(ak.with_field(stored, stored.sig.z_true + 0.01, ("sig", "z_true")))
    assert "track (π): " in str(shown) and "photon" not in str(shown)
    shown.save(tmp_path / "event.png")


def test_a_selections_sample_shows_its_own_candidate(tmp_path):
    options = {"seed": 1, "all_candidates": True}
    rows = y4s.generate("dstar-rho", 300, reconstruct="dstar-rho", **options)
    second = rows[rows.candidate == 1]
    shown = event_display(second, second.event[0])
    assert (shown.event.candidate, shown.event.sig.delta_e) == (1, second.sig.delta_e[0])
    assert f"a candidate from {y4s.Source(second.source[0]).name}" in str(shown)

    for selection, expected in ("d0-pi", "tag vertex: "), ("ccbar-kpi", "M = 1.8"):
        shown = event_display(y4s.generate("ccbar", 5000, reconstruct=selection, **options))
        assert expected in str(shown) and "true" not in str(shown)
        shown.save(tmp_path / f"{selection}.png")


def test_an_event_without_vertices(events, tmp_path):
    shown = event_display(events, events.event[(events.sig.n_tracks == 0) & (events.tag.n_tracks == 0)][0])
    assert "no signal vertex\nno tag vertex\nno Δt" in str(shown)
    shown.save(tmp_path / "event.svg")


def test_the_command(run_y4s, tmp_path):
    picture = tmp_path / "event.png"
    status, out, _ = run_y4s("display", "jpsi-k", "--seed", 1, "--event", 7, "-o", picture)
    assert status == 0 and "seed 1, event 7" in out and picture.read_bytes().startswith(b"\x89PNG")
    y4s.produce("jpsi-k", 5, tmp_path / "a.root", seed=1)
    for arguments, message in [
        (["jpsi-k", "-o", picture], "--force"),
        (["jpsi-k", "-o", tmp_path / "event.gif"], ".png"),
        (["jpsi-k", "--event", -1], "between 0"),
        (["jpsi-kss"], "Did you mean"),
        ([tmp_path / "a.root", "--event", 5], "no event 5"),
        ([tmp_path / "a.root", "--seed", 5], "its own seed"),
        ([tmp_path / "b.root"], "no file"),
    ]:
        status, _, error = run_y4s("display", *arguments)
        assert status == 2 and message in error
