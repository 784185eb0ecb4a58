import numpy as np
import pytest
from scipy import stats

from y4s.core import random
from y4s.core.jit import kernel


@kernel
def _draw(streams, seed, out):
    rng = streams[0]
    for event in range(len(out)):
        random.start(rng, seed, event, random.DECAYS, 0)
        out[event, 0] = random.uniform(rng)
        out[event, 1] = random.normal(rng)
        out[event, 2] = random.exponential(rng)
        out[event, 3], out[event, 4], out[event, 5] = random.direction(rng)
        out[event, 6], out[event, 7] = random.azimuth(rng)
        out[event, 8], out[event, 9] = random.normal_pair(rng)


def draw(n, seed=1):
    out = np.empty((n, 10))
    _draw(random.new_streams(), seed, out)
    return out.T


@pytest.fixture(scope="module")
def draws():
    return draw(2_000_000)


def test_distributions(draws):
    flat, gauss, expo, x, y, z, cos, sin, first, second = draws
    angle = stats.uniform(-np.pi, 2 * np.pi)
    for values, law in [
        (flat, stats.uniform),
        (gauss, stats.norm),
        (first, stats.norm),
        (second, stats.norm),
        (first**2 + second**2, stats.chi2(2)),
        (expo, stats.expon),
        (z, stats.uniform(-1, 2)),
        (np.arctan2(y, x), angle),
        (np.arctan2(sin, cos), angle),
    ]:
        assert stats.kstest(values, law.cdf).pvalue > 1e-3
        assert stats.kstest(1.01 * values, law.cdf).pvalue < 1e-3
    np.testing.assert_allclose([x**2 + y**2 + z**2, cos**2 + sin**2], 1, rtol=1e-12)


@pytest.mark.parametrize("column", [1, 8, 9])
@pytest.mark.parametrize("cut", [3, 3.7, 4.2])
def test_normal_tails(draws, cut, column):
    expected = 2 * stats.norm.sf(cut) * draws.shape[1]
    assert abs(np.sum(abs(draws[column]) > cut) - expected) < 4 * np.sqrt(expected)


def test_neighbouring_events_and_seeds_are_independent(draws):
    flat = draws[0]
    pairs = [(flat[1:], flat[:-1]), (flat, draws[1]), (draws[8], draws[9])]
    pairs += [(flat, draw(len(flat), seed)[0]) for seed in (2, 1 + 2**32)]
    for a, b in pairs:
        assert abs(np.corrcoef(a, b)[0, 1]) < 4 / np.sqrt(len(a))


def test_the_phase_has_every_digit():
    turns = np.append(np.linspace(0, 1, 1024, endpoint=False), 1 - 2.0**-53)
    assert np.abs([*map(random.phase, turns)] - np.exp(2j * np.pi * turns)).max() < 2e-15


def test_directions_and_rotations_are_flat_on_their_spheres():
    rng, n = random.new_streams()[0], 4000
    with np.errstate(over="ignore"):
        spheres = (
            np.array([random.direction(rng) for _ in range(n)]),
            np.array([random.rotation(rng) for _ in range(n)]),
        )
    for points in (sphere.view(float) for sphere in spheres):
        size = points.shape[1]
        assert np.abs((points**2).sum(axis=1) - 1).max() < 1e-14
        assert np.abs(points.mean(axis=0)).max() < 0.035
        assert np.abs(points.T @ points / n - np.eye(size) / size).max() < 0.02
        assert np.abs((points**4).mean(axis=0) - 3 / (size * (size + 2))).max() < 0.017
