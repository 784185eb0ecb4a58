from pathlib import Path

import awkward as ak
import numpy as np
import pytest

import y4s
from y4s.tagging.suppression import Suppression

pytest.importorskip("pythia8mc")
pytest.importorskip("sklearn")
pytestmark = pytest.mark.filterwarnings("ignore::y4s.Y4SWarning")
# No cuts but the B's, so that the continuum gives many candidates.
SELECTION = """signal = "B0"
decay_file = "d-pi"
B0.decays = ["D- pi+"]
"D-" = {decays = ["K+ pi- pi-"], mass = [1.5, 2.2]}
best = "random"
"""


def test_the_score_rejects_the_continuum_and_leaves_the_fitted_quantities_alone(tmp_path, run_y4s):
    (path := tmp_path / "my.toml").write_text(SELECTION)
    status, printed, _ = run_y4s("tagger", "train-continuum", path, "-o", tmp_path / "a.npz", "-n", 30_000)
    assert status == 0 and "min_score" in printed
    path.write_text(SELECTION + 'continuum.suppression = "a.npz"\n')
    signal, continuum = (
        y4s.generate(decay, n, seed=1, reconstruct=path) for decay, n in (("d-pi", 6000), ("ccbar", 20_000))
    )
    signal = signal[signal.is_signal & signal.selected]
    assert ak.mean(signal.continuum_score > 0.5) > 0.7 and ak.mean(continuum.continuum_score > 0.5) < 0.3

    def significance(events, values):
        return abs(np.corrcoef(events.continuum_score, values)[0, 1]) * np.sqrt(len(events))

    assert significance(signal, abs(signal.dt_true)) < 3.5 and significance(signal, signal.sig.mbc) < 3.5
    assert significance(continuum, continuum.sig.mbc) < 3.5 < significance(continuum, continuum.r2)

    path.write_text(SELECTION + 'continuum = {suppression = "a.npz", min_score = 0.5}\n')
    cut = y4s.generate("ccbar", 5000, seed=1, reconstruct=path)
    assert ak.all(cut.continuum_score >= 0.5) and y4s.describe(cut)["outcomes"][
        "the continuum score is too low"
    ] > len(cut)


def test_a_stored_file_of_format_1():
    stored = Suppression.load(Path(__file__).with_name("suppression-format-1.npz"))
    round_and_jetty = np.array([[0.1, 0.3, 0.7, 0.1, -0.1, 0.02, 0.2], [0.98, 0.7, 0.95, 0.7, 0.8, 0.8, 0.8]])
    np.testing.assert_allclose(stored.score(round_and_jetty.T), [0.96805, 0.00739], atol=1e-5)
