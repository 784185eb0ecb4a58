import json
import subprocess
import sys

import awkward as ak
import numpy as np
import pytest
import uproot
from hypothesis import HealthCheck, given, settings, strategies as st
from samples import assert_same_events

import y4s

FORMATS = [("a.root", None), ("a.root", "rntuple"), ("a.parquet", None)]


@pytest.fixture(scope="module")
def events():
    return y4s.generate("jpsi-ks", 500, seed=1, keep="mc,tracks,hits", settings={"gen.tau_b0": 1.4})


@pytest.mark.parametrize("names", ["y4s", "basf2"])
@pytest.mark.parametrize(("name", "format"), FORMATS)
def test_round_trip(events, tmp_path, name, format, names):
    y4s.write(events, tmp_path / name, format=format, names=names)
    again = y4s.read(tmp_path / name)
    assert_same_events(again, events)
    assert y4s.describe(again) == y4s.describe(events)
    assert y4s.describe(again)["settings"]["gen"]["tau_b0"] == 1.4
    assert again.type == events.type


@pytest.mark.parametrize(("name", "format"), FORMATS)
@pytest.mark.parametrize("rows", [slice(0, 0), slice(7, 300, 3)])
def test_round_trip_of_a_slice_with_a_column_added(events, tmp_path, name, format, rows):
    mine = ak.with_field(events, events.sig.z - events.sig.z_true, "sig_residual")[rows]
    y4s.write(mine, tmp_path / name, format=format)
    again = y4s.read(tmp_path / name)
    assert_same_events(again[mine.fields], mine)
    assert y4s.info(tmp_path / name).rows == len(mine)


def test_tree_is_plain_root(events, tmp_path):
    y4s.write(events, tmp_path / "a.root")
    y4s.write(events, tmp_path / "b.root", names="basf2")
    with uproot.open(tmp_path / "a.root") as ours, uproot.open(tmp_path / "b.root") as basf2:
        tree = ours["events"]
        assert tree.classname == "TTree"
        assert [tree[name].typename for name in ("sig_z", "mc_pdg", "selected")] == [
            "double",
            "int32_t[]",
            "bool",
        ]
        assert ak.all(tree["mc_pdg"].array() == events.mc.pdg)
        for branch, column in {"DeltaT": events.dt, "TagVz": events.tag.z, "Mbc": events.sig.mbc}.items():
            np.testing.assert_array_equal(basf2["events"][branch].array(library="np"), column.to_numpy())


def test_only_branches_that_shrink_are_compressed(events, tmp_path):
    y4s.write(events, tmp_path / "a.root")
    with uproot.open(tmp_path / "a.root") as file:
        assert file["events/mc_px"].compression_ratio == 1
        assert min(file["events"][name].compression_ratio for name in ("mc_z", "mc_pdg", "tracks_n_z")) > 2


@pytest.mark.parametrize(("name", "format"), FORMATS)
def test_round_trip_in_several_baskets(events, tmp_path, monkeypatch, name, format):
    monkeypatch.setattr("y4s.samples.writing.ROWS_PER_BASKET_WITH_LISTS", 170)
    y4s.write(events[["event", "mc"]], tmp_path / name, format=format)
    assert_same_events(y4s.read(tmp_path / name), events[["event", "mc"]])


def test_reading_some_columns(events, tmp_path):
    y4s.write(events, tmp_path / "a.root")
    some = y4s.read(tmp_path / "a.root", ["dt", "sig.z", "tag", "mc.pdg"])
    assert (some.fields, some.sig.fields, some.mc.fields) == (["dt", "sig", "tag", "mc"], ["z"], ["pdg"])
    assert_same_events(some.tag, events.tag)
    with pytest.raises(y4s.InputError, match=r"Did you mean 'sig\.z'"):
        y4s.read(tmp_path / "a.root", ["sig_z"])


def test_selected_only_keeps_the_cut_flow(events, tmp_path):
    y4s.write(events, tmp_path / "all.root")
    y4s.write(events, tmp_path / "selected.root", selected_only=True)
    y4s.write(y4s.read(tmp_path / "selected.root"), tmp_path / "copy.parquet", selected_only=True)
    assert_same_events(y4s.read(tmp_path / "selected.root"), events[events.selected])
    everything = y4s.info(tmp_path / "all.root")
    assert sum(everything.outcomes.values()) == 500
    for name in ("selected.root", "copy.parquet"):
        assert y4s.info(tmp_path / name).outcomes == everything.outcomes
        assert y4s.info(tmp_path / name).rows == ak.sum(events.selected) < 500


def test_an_existing_file_is_replaced_only_with_force(events, tmp_path):
    path = tmp_path / "a.root"
    path.write_text("precious")
    with pytest.raises(y4s.InputError, match="force=True"):
        y4s.write(events, path)
    with pytest.raises(y4s.InputError, match="Cannot store 'note'"):
        y4s.write(ak.with_field(events, ["text"] * len(events), "note"), path, force=True)
    assert path.read_text() == "precious"
    assert list(tmp_path.iterdir()) == [path]
    y4s.write(events, path, force=True)
    assert len(y4s.read(path)) == len(events)


def test_what_would_not_read_back_is_refused(events, tmp_path):
    for odd, cause in (events.dt, "one column"), (ak.with_field(events, events.dt, "dt.2"), "a dot"):
        with pytest.raises(y4s.InputError, match=cause):
            y4s.write(odd, tmp_path / "a.root")


def with_own_columns(events, name):
    values = np.arange(len(events))
    mine = ak.with_field(events[["event"]], values, name)
    mine["group"] = ak.zip({name: values / 2})
    mine[f"{name}s"] = ak.unflatten(ak.zip({name: values}), 1)
    return mine


@pytest.mark.parametrize(("file", "format"), FORMATS)
@given(
    st.sampled_from(["dt/err", "/a", "a\\b", "", "a.b", "_0"]) | st.text(max_size=4) | st.text("/:;[]*_ aΔ")
)
@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_whatever_write_accepts_read_returns(events, tmp_path, file, format, name):
    mine = with_own_columns(events[:3], name)
    try:
        y4s.write(mine, tmp_path / file, format=format, force=True)
    except y4s.InputError:
        assert not name or "." in name or not name.isprintable()
    else:
        assert y4s.read(tmp_path / file).to_list() == mine.to_list()


def test_a_type_that_no_format_has_is_refused(events, tmp_path):
    with pytest.raises(y4s.InputError, match="up to 64 bits"):
        y4s.write(ak.with_field(events, np.ones(len(events), complex), "a"), tmp_path / "a.root")


def test_basf2_names(tmp_path):
    events = y4s.generate("jpsi-ks", 50, seed=1, detector="belle2")
    y4s.write(events, tmp_path / "a.root", names="basf2")
    with uproot.open(tmp_path / "a.root") as file:
        stored = file["events"].arrays(library="np")
    assert "mcTagBFlavor" not in stored
    for branch, column in {
        "LBoost": events.sig.l,
        "LBoostErr": events.sig.l_err,
        "mcLBoost": events.sig.l_true,
        "FBDT_qrCombined": events.q * events.r,
        "mcFlavorOfOtherB": events.tag.pdg / 511,
    }.items():
        np.testing.assert_array_equal(stored[branch], column.to_numpy())


def test_the_documented_modules_need_no_import_of_their_own():
    code = "import y4s; print(y4s.names.BASF2['dt'], y4s.settings.load_settings, y4s.tables.write_table)"
    assert subprocess.check_output([sys.executable, "-c", code]).startswith(b"DeltaT ")


def test_merged_selections_do_not_keep_the_first_ones_cut_flow(events, tmp_path):
    y4s.write(events, tmp_path / "a.root", selected_only=True)
    selected = y4s.read(tmp_path / "a.root")
    with pytest.warns(y4s.Y4SWarning, match="more than one run"):
        y4s.write(ak.concatenate([selected, selected]), tmp_path / "twice.root")
    assert y4s.info(tmp_path / "twice.root").outcomes["SELECTED"] == 2 * len(selected)

    with uproot.open(tmp_path / "a.root") as first, uproot.update(tmp_path / "twice.root") as merged:
        merged["y4s"] = str(first["y4s"])  # as hadd leaves it
    with pytest.raises(y4s.InputError, match="merged or skimmed"):
        y4s.info(tmp_path / "twice.root")


@pytest.mark.parametrize("name", ["nmc", "sig_z"])
def test_a_column_that_would_overwrite_a_branch_is_refused(events, tmp_path, name):
    with pytest.raises(y4s.InputError, match=f"both be stored as '{name}'"):
        y4s.write(ak.with_field(events, events.dt, name), tmp_path / "a.root")


def test_odd_file_names(events, tmp_path):
    path = tmp_path / "run:1 [Υ*].root"
    y4s.write(events, path)
    assert list(tmp_path.iterdir()) == [path]
    assert len(y4s.read(path)) == len(events)


def test_rows_of_two_runs_are_not_given_one_seed(events, tmp_path):
    with pytest.warns(y4s.Y4SWarning, match="more than one run"):
        y4s.write(ak.concatenate([events, events]), tmp_path / "a.root")
    assert y4s.info(tmp_path / "a.root").description["seed"] is None


@pytest.mark.parametrize(("name", "format"), FORMATS)
@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.9999])
def test_a_truncated_file_is_a_clear_error(events, tmp_path, name, format, share):
    path = tmp_path / name
    y4s.write(events, path, format=format)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    for reader in (y4s.read, y4s.info):
        with pytest.raises(y4s.InputError, match="truncated"):
            reader(path)


def test_foreign_and_future_files_are_refused(events, tmp_path):
    with uproot.recreate(tmp_path / "other.root") as file:
        file.mktree("events", {"dt": "float64"})
    with pytest.raises(y4s.InputError, match="no y4s header"):
        y4s.read(tmp_path / "other.root")
    y4s.write(events, tmp_path / "a.root")
    with uproot.update(tmp_path / "a.root") as file:
        file["y4s"] = json.dumps(json.loads(file["y4s"]) | {"format": 99})
    with pytest.raises(y4s.InputError, match="format 99"):
        y4s.read(tmp_path / "a.root")
