"""`to_pandas`, and the fits of its frames."""

import awkward as ak
import numpy as np
import pandas
import pytest

import y4s
from y4s.samples.frames import describe_frame

TABLE = {"tagging.tagger": "table"}


@pytest.fixture(scope="module")
def events():
    return y4s.generate("jpsi-ks", 2000, seed=1, keep="photons", settings=TABLE)


def test_the_frame_is_the_flat_part_of_a_file(events, tmp_path):
    y4s.write(events, tmp_path / "a.parquet")
    stored = pandas.read_parquet(tmp_path / "a.parquet")
    pandas.testing.assert_frame_equal(y4s.to_pandas(events), stored.filter(regex="^(?!photons_)"))
    with pytest.raises(y4s.InputError, match="takes events"):
        y4s.to_pandas(events.dt)


def test_a_cut_frame_fits_like_the_cut_array(events):
    frame = y4s.to_pandas(events).assign(note="text").query("dt_err < 1")
    assert y4s.fit("cp", frame).values == y4s.fit("cp", events[events.dt_err < 1]).values


def test_the_description_follows_the_frame(events, tmp_path):
    frame = y4s.to_pandas(events)
    assert describe_frame(frame[frame.selected].sort_values("dt")) == y4s.describe(events)
    assert describe_frame(frame.assign(q=-frame.q))["replaced"] == ["q"]
    frame.to_parquet(tmp_path / "a.parquet")
    assert describe_frame(pandas.read_parquet(tmp_path / "a.parquet")) == y4s.describe(events)

    other = y4s.generate("jpsi-ks", 100, seed=2, keep="photons", settings=TABLE)
    assert describe_frame(pandas.concat([frame, y4s.to_pandas(other)])) is None
    assert describe_frame(y4s.to_pandas(ak.concatenate([events, other])))["other_runs"][0]["seed"] == 2
    assert describe_frame({"dt": np.zeros(3)}) is None
