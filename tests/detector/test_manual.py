"""The examples of docs/detector.md, and the detector within the whole chain."""

import re
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
from detector.gun import core_width

import y4s
from y4s.core.helix import HELIX_NAMES, wrapped

PAGE = (Path(__file__).parents[2] / "docs" / "detector.md").read_text(encoding="utf-8")
HALF_PIPE, OWN_PARTICLES = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def test_half_the_beam_pipe():
    names = {}
    exec(HALF_PIPE, names)
    full, half = names["widths"].values()
    shown = [float(width) for width in re.findall(r"lie within (\d\.\d+) ps", PAGE)]
    assert [full, half] == pytest.approx(shown, rel=0.03)
    assert 0.93 < half / full < 0.98


def test_own_particles():
    names = {}
    exec(OWN_PARTICLES, names)
    assert core_width(names["d0"]) == pytest.approx(np.hypot(10e-4, 15e-4), rel=0.25)


def test_pulls_of_the_tracks_in_vertices():
    settings = {"detector.tails": False, "gen.secondary_lifetimes": False}
    tracks = ak.flatten(y4s.generate("jpsi-ks", 10_000, seed=1, keep=["tracks"], settings=settings).tracks)
    tracks = tracks[tracks.vertex > 0]
    for index, name in enumerate(HELIX_NAMES):
        residuals = (tracks[name] - tracks[f"{name}_true"]).to_numpy()
        pulls = np.vectorize(wrapped)(residuals) / np.sqrt(tracks[f"cov{index}{index}"].to_numpy())
        assert pulls.std() == pytest.approx(1, abs=0.05)
        assert abs(pulls.mean()) < 0.03
