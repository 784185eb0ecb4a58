import numpy as np
import pytest
from scipy.special import expit

from y4s.tagging.trees import Trees, Votes, classifier_type


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(1)
    inputs = rng.normal(size=(4, 5000)).astype(np.float32)
    inputs[3] = np.round(inputs[3])
    missing = rng.random(inputs.shape) < 0.2
    labels = rng.random(5000) < expit(inputs[0] * inputs[1] + inputs[3] + 2.0 * missing[2] - missing[0])
    inputs[missing] = np.nan
    return inputs, classifier_type()(max_iter=15, early_stopping=False).fit(inputs.T, labels)


def test_the_kernel_gives_scikit_learns_scores_even_on_a_cut(fitted):
    inputs, classifier = fitted
    trees = Trees.from_arrays(Trees.from_classifier(classifier).arrays(), 4)
    cuts = trees.nodes["value"][trees.nodes["left"] != 0]
    cuts = cuts[np.isfinite(cuts)]
    edges = np.random.default_rng(2).choice([*cuts, *np.nextafter(cuts, np.float32(9))], (4, 3000))
    for columns in inputs, edges:
        np.testing.assert_allclose(trees.score(columns), classifier.decision_function(columns.T), atol=1e-6)


@pytest.mark.parametrize("field, value", [("variable", 4), ("variable", -1), ("right", 900), ("missing", 0)])
def test_a_node_that_points_outside_is_refused(fitted, field, value):
    arrays = Trees.from_classifier(fitted[1]).arrays()
    arrays[field][1] = value
    with pytest.raises(ValueError, match="points outside"):
        Trees.from_arrays(arrays, 4)


def test_votes_learn_each_columns_share_of_the_odds():
    rng, size = np.random.default_rng(3), 30_000
    votes = Votes(np.repeat(np.arange(size), 3), rng.choice([-1, 1], 3 * size), size)
    kind = rng.integers(3, size=3 * size)
    shares = np.array([1.5, 0.0, -0.7])
    labels = rng.random(size) < expit(votes.total(shares[kind]))
    trees = Trees.train(kind[None].astype(np.float32), labels, votes, max_iter=40)
    assert trees.score(np.array([[0, 1, 2]], np.float32)) == pytest.approx(shares, abs=0.05)
