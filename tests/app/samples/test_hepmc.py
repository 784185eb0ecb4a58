import re
from pathlib import Path

import awkward as ak
import numpy as np
import pyhepmc
import pytest
from samples import assert_same_events

import y4s
from y4s.samples.formats import hepmc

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
        monkeypatch.setattr(hepmc, "_SCANNED", size)
        found = hepmc.Listing(tmp_path / "a.hepmc").particles(range(3))
        assert found.counts.tolist() == ak.num(events.mc[:3]).tolist()


@pytest.mark.skipif(not Path("/proc/self/smaps").exists(), reason="it asks Linux")
def test_the_file_does_not_stay_in_memory(stored):
    listing = hepmc.Listing(stored)
    listing.particles(range(len(listing)))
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
    b = event.particles[1]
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
        with pytest.raises(y4s.InputError, match="--keep mc"):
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


def foreign_event(number, tag_flight_mm):
    """At rest at the origin, in MeV and mm, with beams, an oscillation, a string, and the signal second."""

    def decay(mother, daughters, z=0.0):
        vertex = pyhepmc.GenVertex((0, 0, z, 0))
        for particle in mother:
            vertex.add_particle_in(particle)
        made = [pyhepmc.GenParticle(momentum, code, 1) for code, momentum in daughters]
        for particle in made:
            vertex.add_particle_out(particle)
        event.add_vertex(vertex)
        return made

    def along(mass, px, pz):
        return px, 0, pz, np.sqrt(mass**2 + px**2 + pz**2)

    event = pyhepmc.GenEvent(pyhepmc.Units.MEV, pyhepmc.Units.MM)
    event.event_number = number
    beams = [pyhepmc.GenParticle(along(0, 0, sign * 5290), sign * 11, 4) for sign in (1, -1)]
    upsilon = decay(beams, [(300553, along(10580, 0, 0))])
    tag, signal = decay(upsilon, [(511, along(5280, 0, 325)), (-511, along(5280, 0, -325))])
    mixed = decay([tag], [(-511, along(5280, 0, 325))], z=tag_flight_mm)
    quarks = decay(mixed, [(2, along(0, 2000, 0)), (-2, along(0, -2000, 0))])
    string = decay(quarks, [(92, along(4000, 0, 0))])
    decay(string, [(321, along(494, 900, 0)), (-211, along(140, -900, 0))] + [(22, along(0, 5, 0))] * number)
    decay([signal], [(211, along(140, 2600, -160)), (-211, along(140, -2600, -160))], z=-0.01)
    return event


@pytest.mark.filterwarnings("ignore::y4s.Y4SWarning")
@pytest.mark.parametrize("format", ["hepmc3", "hepmc2"])
def test_a_foreign_record_is_rebuilt(tmp_path, format):
    with pyhepmc.open(tmp_path / "f.hepmc", "w", format=format) as listing:
        for number in range(3):
            listing.write(foreign_event(number, tag_flight_mm=0.03))
    events = y4s.generate(tmp_path / "f.hepmc", 3, seed=1, keep="mc", settings={"input.signal": [211, -211]})
    assert events.mc.pdg[0].to_list() == [300553, -511, -511, 211, -211, 321, -211]
    assert events.mc.mother[0].to_list() == [-1, 0, 0, 1, 1, 2, 2]
    assert events.sig.flavour.to_list() == [0, 0, 0]
    c_beta_gamma = 0.299792458 * 325 / 5280  # mm/ps
    np.testing.assert_allclose(events.dt_true, (0.01 - 0.03) / c_beta_gamma, rtol=1e-6)
    radiative = y4s.generate(tmp_path / "f.hepmc", 3, stage="gen", settings={"input.signal": [321, -211, 22]})
    assert radiative.mc.pdg[1, 3:6].to_list() == [321, -211, 22]
    upsilon = events.mc.p4[:, 0]
    np.testing.assert_allclose(upsilon.p / upsilon.mass, 0.425, atol=1e-3)
    assert ak.all(events.mc.z[:, 0] != 0)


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
