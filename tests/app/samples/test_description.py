"""A description stays true when the user changes rows or columns."""

import pickle

import awkward as ak
import numpy as np
import pytest

import y4s


@pytest.fixture(scope="module")
def events():
    return y4s.generate("jpsi-ks", 600, seed=1, keep="mc")


def stored(events, folder, **options):
    y4s.write(events, folder / "a.root", force=True, **options)
    return y4s.read(folder / "a.root")


def test_cuts_shuffles_and_new_columns_replace_nothing(events):
    order = np.random.default_rng(1).permutation(len(events))
    for changed in (
        events[events.selected],
        events[order][:50],
        events[:0],
        events[order][["q", "r", "w", "dt", "mc"]],
        ak.with_field(events, events.dt, "mine"),
        ak.with_field(events, ak.where(events.r < 0.1, 0, events.q), "q"),
        ak.with_field(events, ak.values_astype(events.r, np.float32), "r"),
        ak.concatenate([events[300:], events[:300]]),
        ak.concatenate(list(y4s.iterate("jpsi-ks", 600, seed=1, keep="mc", chunk_size=250))),
        ak.to_packed(events[::2]),
        ak.nan_to_num(events),
        ak.with_field(events, y4s.generate("d-pi", 600, seed=1).dt, "theirs"),
        pickle.loads(pickle.dumps(events)),
    ):
        assert y4s.describe(changed) == y4s.describe(events)


@pytest.mark.parametrize("columns", [None, ["q", "r", "w"]])
def test_a_users_tags_are_not_called_ours(events, tmp_path, columns):
    mine = events[events.selected]
    mine["q"], mine["r"] = np.sign(mine.tag.pdg), np.full(len(mine), 0.6)
    mine = mine[columns or mine.fields]
    for each in mine, stored(mine, tmp_path), stored(stored(mine, tmp_path)[::2], tmp_path):
        assert y4s.describe(each)["tagger"] == {"kind": "user"}
        assert "r" in y4s.describe(each)["replaced"] and "w" not in y4s.describe(each)["replaced"]
    assert y4s.describe(events)["tagger"]["kind"] == "network"


def test_a_new_w_or_dt_keeps_the_tagger(events, tmp_path, run_y4s):
    mine = stored(events, tmp_path)
    mine["w"], mine["dt"] = (1 - mine.r) / 2, mine.dt_true
    made = y4s.describe(stored(mine, tmp_path))
    assert (made["replaced"], made["tagger"]) == (["dt", "w"], y4s.describe(events)["tagger"])
    assert "dt, w, by the user" in run_y4s("info", tmp_path / "a.root")[1]


def test_one_flipped_tag_shows(events):
    flipped = events.q.to_numpy().copy()
    flipped[np.flatnonzero(flipped)[7]] *= -1
    assert y4s.describe(ak.with_field(events, flipped, "q"))["replaced"] == ["q"]


@pytest.mark.parametrize("selected_only", [False, True])
def test_a_slice_loses_the_counts_of_the_whole(events, tmp_path, selected_only):
    whole = stored(events, tmp_path, selected_only=True)
    assert sum(y4s.describe(whole)["outcomes"].values()) == len(events)
    assert "outcomes" not in y4s.describe(whole[:10])
    stored(whole[:10], tmp_path, selected_only=selected_only)
    outcomes = y4s.info(tmp_path / "a.root").outcomes
    assert outcomes["SELECTED"] == sum(outcomes.values()) == 10


def test_a_file_does_not_claim_a_dropped_list(events, tmp_path):
    assert [y4s.describe(stored(each, tmp_path))["keep"] for each in (events, events[["dt"]])] == [["mc"], []]


def test_joined_runs_are_all_described(events, tmp_path):
    other = y4s.generate("jpsi-kl", 600, seed=2, keep="mc")
    with pytest.warns(y4s.Y4SWarning, match="more than one run"):
        made = y4s.describe(stored(ak.concatenate([events, other]), tmp_path))
    assert (made["seed"], made["decay"]) == (None, "jpsi-ks")
    assert made["other_runs"] == [y4s.describe(other)]


@pytest.mark.parametrize("columns", [None, ["dt", "q", "r", "w"]])
@pytest.mark.filterwarnings("ignore:These rows come from more than one run")
def test_a_join_is_seen_with_or_without_event_numbers(events, tmp_path, columns):
    other = y4s.generate("jpsi-ks", 600, seed=2, keep="mc")
    a, b = (each[columns or each.fields] for each in (events, other))
    for joined in ak.concatenate([a, b]), ak.concatenate([a[:300], b[300:]]):
        for each in joined, (again := stored(joined, tmp_path)), again[::3]:
            made = y4s.describe(each)
            assert (made["seed"], len(made["other_runs"]), made.get("replaced")) == (None, 1, None)
            flipped = y4s.describe(ak.with_field(each, -each.q, "q"))
            assert (flipped["replaced"], flipped["tagger"]) == (["q"], {"kind": "user"})
    assert y4s.describe(ak.concatenate([a, b])[len(a) :]) == y4s.describe(b)


def test_new_event_numbers_replace_no_column(events):
    made = y4s.describe(ak.with_field(events, events.event + 1000, "event"))
    assert (made["seed"], made.get("replaced")) == (None, None)
