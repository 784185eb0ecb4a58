"""The examples of docs/detector.md, and the detector within the whole chain."""

import re
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
from detector.gun import core_width
from scipy import optimize, stats

import y4s
from y4s.core.maths.helix import HELIX_NAMES, wrapped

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


def three_gaussian_width(values, limit):
    """The weighted mean σ of three Gaussians fitted within ± limit."""
    values = values.to_numpy()
    (counts, edges), scale = np.histogram(values, 200, (-limit, limit)), core_width(values)

    def unpack(p):
        shares = np.exp([0, *p[:2]])
        return shares / shares.sum(), scale * p[2:5], scale * np.exp(p[5:])

    def cost(p):
        shares, means, widths = unpack(p)
        bins = np.diff(stats.norm.cdf(edges[:, None], means, widths), axis=0)
        return -counts @ np.log(bins / bins.sum(axis=0) @ shares + 1e-300)

    shares, _, widths = unpack(
        optimize.minimize(cost, [-1, -2.5, 0, 0, 0, -0.3, 0.5, 1.5], method="L-BFGS-B").x
    )
    return shares @ widths


def test_belle2_by_its_own_definition():
    events = y4s.generate("jpsi-ks", 100_000, seed=1, detector="belle2")
    events = events[events.selected]
    ours = [three_gaussian_width(1e4 * (b.z - b.z_true), 300) for b in (events.sig, events.tag)]
    ours.append(three_gaussian_width(events.dt - events.dt_true, 5))
    table = np.array(re.findall(r"\| ([\d.]+) (?:µm|ps) \| ([\d.]+) (?:µm|ps) \|\n", PAGE), float)
    assert ours == pytest.approx(table[:, 0], rel=0.05)
    assert ours == pytest.approx(table[:, 1], rel=0.3)
