import importlib
import re
from pathlib import Path

import awkward as ak
import numpy as np
import pyhepmc
import pytest
from samples import assert_same_events

import y4s
from y4s.samples.formats import COMPRESSIONS, hepmc_listing

TRUTH = ["pdg", "t_true", "x_true", "z_true"]


@pytest.fixture(scope="module")
def events():
    return y4s.generate("jpsi-kstar0", 400, seed=1, keep="mc")


@pytest.fixture(scope="module")
def stored(events, tmp_path_factory):
    path = tmp_path_factory.mktemp("hepmc") / "a.hepmc"
    y4s.write(events, path)
    return path


def test_events_are_found_across_the_pieces_of_the_search(events, tmp_path, monkeypatch):
    y4s.write(events[:3], tmp_path / "a.hepmc")
    for size in 1, 2, 3, 7:
        monkeypatch.setattr(hepmc_listing, "_SCANNED", size)
        found = hepmc_listing.Listing(tmp_path / "a.hepmc").parse(range(3)).particles
        assert found.counts.tolist() == (2 + ak.num(events.mc[:3])).tolist()  # with the beams


@pytest.mark.skipif(not Path("/proc/self/smaps").exists(), reason="it asks Linux")
def test_the_file_does_not_stay_in_memory(stored):
    listing = hepmc_listing.Listing(stored)
    listing.parse(range(len(listing)))
    maps = Path("/proc/self/smaps").read_text()
    kilobytes = int(re.search(rf"{re.escape(str(stored))}.*?Rss: +(\d+)", maps, re.DOTALL)[1])
    assert 1024 * kilobytes < stored.stat().st_size / 2


def test_round_trip(events, stored):
    again = y4s.read(stored)
    assert_same_events(again, events, rtol=1e-15)
    assert y4s.describe(again) == y4s.describe(events)
    assert y4s.info(stored).outcomes["SELECTED"] == ak.sum(events.selected)


def test_pyhepmc_sees_the_decay_tree(events, stored):
    with pyhepmc.open(stored) as listing:
        event = listing.read()
    b = event.particles[3]
    assert [p.pid for p in b.children] == events.mc.pdg[0][events.mc.mother[0] == 1].to_list()
    assert b.end_vertex.position.z == pytest.approx(events.sig.z_true[0], rel=1e-12)
    assert all((p.status == 1) == (p.end_vertex is None) for p in event.particles)


def test_vertices_need_not_come_in_the_order_of_their_ids(events, stored):
    first_event = stored.read_text().split("\nE ")[1]
    ids = [-int(line.split()[1]) for line in first_event.splitlines() if line.startswith("V")]
    assert ids != sorted(ids)
    np.testing.assert_allclose(y4s.read(stored).mc.z[0], events.mc.z[0], rtol=1e-15)


def test_a_header_longer_than_hepmcs_lines(events, tmp_path):
    long = events[:3]
    long.attrs = {"y4s": y4s.describe(events) | {"decay_text": "# a \\ comment\n" * 30_000}}
    y4s.write(long, tmp_path / "a.hepmc")
    assert y4s.describe(y4s.read(tmp_path / "a.hepmc")) == y4s.describe(long)
    with pyhepmc.open(tmp_path / "a.hepmc") as listing:
        assert len(list(listing)) == 3


def test_other_lists_are_refused_not_dropped(tmp_path):
    for keep in ("", "mc,tracks"):
        with pytest.raises(y4s.InputError, match=r"keep=\[.mc"):
            y4s.produce("jpsi-ks", 5, tmp_path / "a.hepmc", keep=keep)
    assert not list(tmp_path.iterdir())


def test_what_hepmc_cannot_hold_is_refused(events, tmp_path):
    extended = ak.with_field(events, 2 * events.mc.px, ("mc", "mine"))
    filtered = ak.with_field(events, events.mc[events.mc.pdg > 0], "mc")
    for changed, cause in (extended, r"mc\.mine"), (filtered, "whole decay trees"):
        with pytest.raises(y4s.InputError, match=cause):
            y4s.write(changed, tmp_path / "a.hepmc")
    assert not list(tmp_path.iterdir())


def test_round_trip_without_rows_or_event_columns(events, tmp_path):
    for part in events[:0], events[["mc"]][:5]:
        y4s.write(part, tmp_path / "a.hepmc", force=True)
        assert_same_events(y4s.read(tmp_path / "a.hepmc"), part, rtol=1e-15)


def test_our_own_events_come_back_through_the_detector(events, stored):
    with pytest.warns(y4s.Y4SWarning, match="taken to be B -> 443 -?313"):
        again = y4s.generate(stored, 400, seed=2)
        part = y4s.generate(stored, 100, seed=2, first_event=300, threads=2)
    assert_same_events(
        again.sig[[*TRUTH, "charge", "flavour"]], events.sig[[*TRUTH, "charge", "flavour"]], 1e-8
    )
    assert_same_events(again.tag[TRUTH], events.tag[TRUTH], rtol=1e-8)
    assert_same_events(part, again[300:])
    assert ak.mean(again.selected) == pytest.approx(ak.mean(events.selected), abs=0.12)
    assert np.median(abs(again.dt - again.dt_true)[again.selected].to_numpy()) < 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"n_events": 401}, "has 400 events"),
        ({"settings": {"gen.tau_b0": 1.0}}, "gen.tau_b0 cannot change"),
        ({"settings": {"input.signal": [13, -13]}}, "has the daughters"),
    ],
)
def test_mistakes_are_named(stored, options, cause):
    with pytest.raises(y4s.InputError, match=cause):
        y4s.generate(stored, **{"n_events": 10} | options)


@pytest.mark.parametrize("share", [0, 0.5, 0.9999])
def test_a_truncated_file_is_a_clear_error(stored, tmp_path, share):
    text = stored.read_bytes()
    (tmp_path / "cut.hepmc").write_bytes(text[: int(share * len(text))])
    for use in (y4s.read, lambda path: y4s.generate(path, 1)):
        with pytest.raises(y4s.InputError, match="truncated"):
            use(tmp_path / "cut.hepmc")


def test_crlf_is_read_and_cr_alone_is_named(events, stored, tmp_path):
    path = tmp_path / "saved.hepmc"
    path.write_bytes(stored.read_bytes().replace(b"\n", b"\r\n"))
    assert_same_events(y4s.read(path), events, rtol=1e-15)
    (tmp_path / "cr.hepmc").write_bytes(stored.read_bytes().replace(b"\n", b"\r"))
    with pytest.raises(y4s.InputError, match="CR-only line ends"):
        y4s.read(tmp_path / "cr.hepmc")


def test_reading_in_blocks_changes_nothing(events, stored, monkeypatch):
    monkeypatch.setattr("y4s.samples.formats.hepmc._BLOCK", 150)
    assert_same_events(y4s.read(stored), events, rtol=1e-15)


def test_every_event_starts_with_the_same_beams(stored):
    with pyhepmc.open(stored) as listing:
        records = list(listing)
    for event in records:
        electron, positron, upsilon = event.particles[:3]
        assert [(p.pid, p.status) for p in event.beams] == [(11, 4), (-11, 4)]
        assert (electron.momentum, positron.momentum) == tuple(p.momentum for p in records[0].beams)
        assert [p.id for p in upsilon.parents] == [1, 2]
        np.testing.assert_allclose(electron.momentum + positron.momentum, upsilon.momentum, atol=0.04)
    assert (electron.momentum.e, positron.momentum.e) == pytest.approx((7.998, 3.499), abs=1e-3)


def test_the_header_suits_the_reader_of_delphes(events, tmp_path):
    """It has a buffer of 16 kB, and looks for these words anywhere in an attribute's line."""
    words = "mpi", "signal_process_id", "event_scale", "alphaQCD", "alphaQED", "GenCrossSection", "GenPdfInfo"
    odd = ak.with_field(events[:3], events.dt[:3], "mpipi")
    text = f"# compiled, \\mpi mmpimpi {' '.join(words)}\n" + "\\" * 20_000
    odd.attrs = {"y4s": y4s.describe(events) | {"decay_text": text}}
    y4s.write(odd, tmp_path / "a.hepmc")
    for line in (tmp_path / "a.hepmc").read_text().splitlines():
        assert len(line) < 16_383 and not any(word in line for word in words)
    again = y4s.read(tmp_path / "a.hepmc")
    assert y4s.describe(again)["decay_text"] == text
    assert_same_events(again[odd.fields], odd, rtol=1e-15)


def test_a_released_sample_is_written_in_the_new_format(tmp_path):
    """The release would take the beams for rows of `mc`, so it must be told to refuse the file."""
    old = y4s.read(Path(__file__).parents[2] / "released" / "0.1.0" / "sample.hepmc")
    y4s.write(old, tmp_path / "a.hepmc")
    again = y4s.read(tmp_path / "a.hepmc")
    assert y4s.describe(again)["format"] > y4s.describe(old)["format"] == 1
    assert_same_events(again, old, rtol=1e-15)


@pytest.mark.filterwarnings("ignore::y4s.Y4SWarning")
@pytest.mark.parametrize("suffix", COMPRESSIONS)
def test_compressed_files_read_like_plain_ones(events, tmp_path, suffix):
    plain, packed = tmp_path / "a.hepmc", tmp_path / f"a.hepmc{suffix}"
    y4s.write(events[:20], plain)
    with importlib.import_module(COMPRESSIONS[suffix]).open(packed, "wb") as file:
        file.write(plain.read_bytes())
    with pyhepmc.open(packed) as listing:
        assert len(list(listing)) == 20
    assert_same_events(y4s.read(packed), y4s.read(plain))
    assert_same_events(y4s.generate(packed, 20, seed=1), y4s.generate(plain, 20, seed=1))
    plain.write_bytes(packed.read_bytes())
    packed.write_bytes(packed.read_bytes()[:-100])
    for path, cause in (plain, "If it is compressed"), (packed, "Cannot unpack"):
        with pytest.raises(y4s.InputError, match=cause):
            y4s.generate(path, 1)
    with pytest.raises(y4s.InputError, match="must end in"):
        y4s.produce("jpsi-ks", 1, tmp_path / f"b.hepmc{suffix}", stage="gen")


@pytest.mark.parametrize("name", ["a.hepmc", "a.hepevt", "a.lhe", "a.lhe.gz"])
def test_the_other_formats_of_pyhepmc_are_named(stored, tmp_path, name):
    with pyhepmc.open(stored) as listing, pyhepmc.open(tmp_path / name, "w", format="hepevt") as other:
        other.write(listing.read())
    with pytest.raises(y4s.InputError, match="HEPEVT and Les Houches"):
        y4s.generate(tmp_path / name, 1)


def test_a_change_anywhere_in_the_input_stops_a_resumed_run(stored, tmp_path):
    text, path = stored.read_bytes(), tmp_path / "in.hepmc"
    middle = text.index(b"5e-0", len(text) // 2)
    assert 10**6 < middle < len(text) - 10**6
    path.write_bytes(text)
    with pytest.warns(y4s.Y4SWarning):
        y4s.produce(path, 4, f"{tmp_path}/shards/", seed=1, stage="gen", shard_size=2)
        path.write_bytes(text[:middle] + b"6" + text[middle + 1 :])
        with pytest.raises(y4s.InputError, match=r"input\.hash"):
            y4s.produce(path, 4, f"{tmp_path}/shards/", seed=1, stage="gen", shard_size=2)


def test_odd_columns_come_back(events, tmp_path):
    odd = events[:3]
    columns = {"weight": [1.0, np.nan, -np.inf], "a b\\|/π": np.array([0, 1, 2**64 - 1], np.uint64)}
    for name, values in (columns | {"event": [0.0, 1.0, 2.0], "flag": [True, False, True]}).items():
        odd = ak.with_field(odd, values, name)
    y4s.write(odd, tmp_path / "a.hepmc")
    assert_same_events(y4s.read(tmp_path / "a.hepmc")[odd.fields], odd, rtol=1e-15)


def test_a_stored_file_of_format_2():
    events = y4s.read(Path(__file__).with_name("format-2.hepmc"))
    assert y4s.describe(events)["format"] == 2
    assert (events.weight.to_list(), ak.num(events.mc).to_list()) == ([0.5, -2.0], [24, 22])
    assert events.mc.pdg[:, :3].to_list() == [[300553, -511, -511], [300553, -511, -511]]
    assert events.mc.mother[0, :4].to_list() == [-1, 0, 0, 1]
    assert events.dt_true.to_list() == [-4.28646512480125, -0.5599129118796579]
