"""sWeights and each event's influence through them, against refits with that event's weight changed."""

import numpy as np
import pytest

from y4s.fitting.engine.minimise import Settled, approach, auxiliary
from y4s.fitting.engine.sweights import SWeights
from y4s.fitting.resolution.special import gauss

SIZE, RNG = 3000, np.random.default_rng(1)
IS_SIGNAL = RNG.random(SIZE) < 0.3
MASS = np.where(IS_SIGNAL, RNG.normal(0, 1, SIZE), RNG.uniform(-6, 6, SIZE))
SCORES = RNG.normal(np.where(IS_SIGNAL, 0.0, 3.0))[None]  # the background's pull hard on the second fit


def shapes(p, mass):
    return [gauss(mass - p["mean"], p["sigma"]), np.full(len(mass), 1 / 12)]


def density(p, mass):
    signal, background = shapes(p, mass)
    return p["share"] * signal + (1 - p["share"]) * background


def sweights(own=None):
    shape = {"share": (0.5, 0, 1), "mean": (0.1, -2, 2), "sigma": (1.2, 0.1, 5)}
    likelihood = auxiliary(density, [MASS], {}, shape, weights=None if own is None else [own], threads=1)
    fit = Settled(likelihood, approach(likelihood, likelihood.start, 100, 1e-12)[0])
    return SWeights(fit, lambda p, m: (shapes(p, m), SIZE * density(p, m)), [np.arange(SIZE)], SIZE)


def test_the_weights_add_up_to_the_yields_and_cancel_the_background():
    weights = sweights().weights
    np.testing.assert_allclose(weights.sum(axis=0), 1, atol=1e-5)
    assert weights[0].sum() == pytest.approx(IS_SIGNAL.sum(), rel=0.1)
    assert abs(weights[0] @ SCORES[0]) < 0.1 * SCORES.sum()


def test_an_events_influence_is_how_a_refit_moves():
    found = sweights()
    influences, total = found.influences(SCORES)[0], found.weights[0] @ SCORES[0]
    moves = []
    for event in range(40):
        own = 1.0 + 0.1 * (np.arange(SIZE) == event)
        moves.append((sweights(own).weights[0] * own @ SCORES[0] - total) / 0.1)
    assert np.std(moves - influences[:40]) < 0.015 * np.std(moves)
    assert np.std(moves - (found.weights[0] * SCORES[0])[:40]) > 0.04 * np.std(moves)  # with exact weights
