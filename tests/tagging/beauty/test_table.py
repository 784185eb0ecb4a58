import numpy as np
import pytest

from y4s.tagging.beauty.table import TableTagger


def test_wrong_tags_occur_as_often_as_w_says():
    pdg = np.resize(np.array([511, -511, 521, -521], np.int32), 400_000)
    tags = TableTagger().tag(pdg, seed=1, first_event=0)
    wrong = tags["q"] != np.sign(pdg)
    for w in np.unique(tags["w"]):
        in_bin = wrong[tags["w"] == w]
        assert in_bin.mean() == pytest.approx(w, abs=4 * np.sqrt(w * (1 - w) / len(in_bin)))
    assert np.mean((1 - 2 * tags["w"]) ** 2) == pytest.approx(0.288, abs=0.004)  # Belle's εD²
    assert set(tags["w"][tags["r"] > 0.875]) == {0.023}
