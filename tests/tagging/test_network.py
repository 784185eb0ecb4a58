import numpy as np
import pytest
from scipy.special import expit

from y4s.tagging.network import Graphs, Network, checked_network, evaluate, shapes
from y4s.tagging.network_training import gradient, train_network


def random_graphs(n_events, n_pair_inputs, seed=1):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(0, 5, n_events)
    n_tracks = sizes.sum()
    counts = rng.integers(0, 3, (2, n_tracks), np.int32) * np.int32(n_pair_inputs > 0)
    like, unlike = (rng.standard_normal((each.sum(), n_pair_inputs), np.float32) for each in counts)
    charge, tracks = (
        rng.choice(np.float32([-1, 1]), n_tracks),
        rng.standard_normal((n_tracks, 16), np.float32),
    )
    return Graphs(np.cumsum([0, *sizes]), charge, tracks, like, unlike, *counts)


def random_network(n_pair_inputs, width):
    rng = np.random.default_rng(2)
    return Network(
        *(0.1 * rng.standard_normal(shape, np.float32) for shape in shapes(16, n_pair_inputs, width))
    )


def by_the_formulas(net, graphs):
    def f(x):
        return np.maximum(x, 0.0)

    like = np.split(f(graphs.like @ net.like + net.biases[0]), np.cumsum(graphs.n_like))
    unlike = np.split(f(graphs.unlike @ net.unlike + net.biases[1]), np.cumsum(graphs.n_unlike))
    pooled = np.array([a.sum(axis=0) + b.sum(axis=0) for a, b in zip(like, unlike, strict=True)])[:-1]
    first = f(graphs.tracks @ net.own + pooled[:, : len(net.pooled)] @ net.pooled + net.biases[2])
    scores = []
    for own, q in zip(
        *(np.split(each, graphs.offsets[1:-1]) for each in (first, graphs.charge)), strict=True
    ):
        shared = np.outer(q, q @ own @ net.odd) + own.sum(axis=0) @ net.even + net.biases[3]
        scores.append(q @ f(own @ net.hidden + shared) @ net.vote)
    return np.array(scores)


LAYOUTS = pytest.mark.parametrize(("n_pair_inputs", "width"), [(0, 32), (16, 64)])


@LAYOUTS
def test_the_kernel_follows_the_formulas_and_turns_with_the_charges(n_pair_inputs, width):
    net, graphs = random_network(n_pair_inputs, width), random_graphs(50, n_pair_inputs)
    scores = evaluate(net, graphs)
    np.testing.assert_allclose(scores, by_the_formulas(net, graphs), atol=1e-5)
    assert np.array_equal(evaluate(net, graphs._replace(charge=-graphs.charge)), -scores)
    assert np.array_equal(scores == 0, np.diff(graphs.offsets) == 0)


@LAYOUTS
def test_the_gradient_is_the_numerical_one(n_pair_inputs, width):
    rng, graphs = np.random.default_rng(3), random_graphs(30, n_pair_inputs)
    net = Network(*(each.astype(float) for each in random_network(n_pair_inputs, width)))
    labels = rng.random(30) < 0.5

    def loss(**changed):
        return np.logaddexp(
            0, np.where(labels, -1, 1) * by_the_formulas(net._replace(**changed), graphs)
        ).mean()

    for name, slope in gradient(net, graphs, labels)._asdict().items():
        weights, step = getattr(net, name), 1e-7 * rng.normal(size=slope.shape)
        change = loss(**{name: weights + step}) - loss(**{name: weights - step})
        assert 2 * np.sum(slope * step) == pytest.approx(change, rel=1e-3, abs=1e-14)


def test_it_learns_known_odds_from_unscaled_inputs():
    def events(index):
        graphs = random_graphs(400, 16, index)
        owner = np.repeat(np.arange(400), np.diff(graphs.offsets))
        odds = np.bincount(owner, graphs.charge * abs(graphs.tracks[:, 0]), 400)
        return graphs._replace(tracks=5 + 10 * graphs.tracks, like=graphs.like - 3), odds

    def batch(index):
        graphs, odds = events(index)
        return graphs, np.random.default_rng([index, 1]).random(400) < expit(odds)

    graphs, odds = events(10**6)
    assert np.std(evaluate(train_network(batch, 700, 32, 1), graphs) - odds) < 0.15 * odds.std()


@pytest.mark.parametrize(
    "change", [{"own": np.zeros((32, 32))}, {"vote": np.zeros(31)}, {"odd": np.full((32, 32), np.nan)}]
)
def test_a_faulty_network_is_refused(change):
    arrays = random_network(0, 32)._asdict()
    assert len(checked_network(arrays, [(16, 0)]).vote) == 32
    with pytest.raises(ValueError, match="its network has"):
        checked_network(arrays | change, [(16, 0)])
