"""Boosted trees as plain arrays: trained by scikit-learn, evaluated without it."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from y4s.core.errors import InputError
from y4s.core.jit import kernel
from y4s.core.records import Floats, Integers, Records, record_type

Inputs = NDArray[np.float32]  # a row for each variable and a column for each event; NaN where one is missing

# Indices count within a tree, whose root is 0. A node comes before its children, and a leaf has left = 0.
NODE = record_type(
    ("value", "f4"),  # a leaf's share of the score, or the largest input that goes left
    ("variable", "i2"),
    ("left", "i2"),
    ("right", "i2"),
    ("missing", "i2"),  # the child that takes NaN
)

# Those of Belle II's charm tagger, arXiv:2304.02042.
HYPERPARAMETERS = {
    "max_depth": 10,
    "max_leaf_nodes": 31,
    "min_samples_leaf": 20,
    "max_bins": 255,
    "learning_rate": 0.2,
}
MAX_NODES = 1_000_000
_TILE = 512  # events, whose inputs stay in the processor's cache from tree to tree


@kernel
def _add_trees(
    nodes: Records, offsets: Integers, inputs: Inputs, at: NDArray[np.int32], score: Floats
) -> None:
    """Each node in turn moves on the events that have reached it.

    That is more comparisons than a walk down the tree, but they have no branches and run many at a time.
    """
    for tree in range(len(offsets) - 1):
        first = offsets[tree]
        for event in range(len(at)):
            at[event] = 0
        for index in range(offsets[tree + 1] - first):
            node = nodes[first + index]
            if node.left == 0:
                continue
            here, left, right = np.int32(index), np.int32(node.left), np.int32(node.right)
            missing, cut, x = np.int32(node.missing), node.value, inputs[node.variable]
            for event in range(len(at)):
                child = left if x[event] <= cut else right if x[event] > cut else missing
                at[event] = child if at[event] == here else at[event]
        for event in range(len(at)):
            score[event] += nodes[first + at[event]].value


class Votes(NamedTuple):
    """Several columns of inputs may describe one event. Its log-odds are their scores, signed and summed."""

    event: Integers  # of each column
    sign: Integers
    n_events: int

    def total(self, scores: Floats) -> Floats:
        return np.bincount(self.event, self.sign * scores, self.n_events).astype(float)


def _loss_of_totals(votes: Votes, labels: NDArray[np.bool_]) -> Any:
    """The events' log loss, with its derivatives by each column's score, as scikit-learn takes a loss."""
    from scipy.special import expit
    from sklearn._loss import HalfBinomialLoss

    class Loss(HalfBinomialLoss):
        def gradient_hessian(self, raw_prediction: Any, gradient_out: Any, hessian_out: Any, **_: Any) -> Any:
            p = expit(votes.total(raw_prediction.ravel()))
            gradient_out.ravel()[:] = votes.sign * (p - labels)[votes.event]
            hessian_out.ravel()[:] = (p * (1.0 - p))[votes.event]
            return gradient_out, hessian_out

        def fit_intercept_only(self, **_: Any) -> Floats:
            return np.zeros(1)

    return Loss()


@dataclass(frozen=True)
class Trees:
    """Tree i is `nodes[offsets[i]:offsets[i + 1]]`. The first is a single leaf, the constant term."""

    nodes: Records
    offsets: Integers

    def score(self, inputs: Inputs) -> Floats:
        """Each column's log-odds that its label is true, or its vote."""
        score = np.zeros(inputs.shape[1])
        for start in range(0, len(score), _TILE):
            tile = np.ascontiguousarray(inputs[:, start : start + _TILE], np.float32)
            at = np.empty(tile.shape[1], np.int32)
            _add_trees(self.nodes, self.offsets, tile, at, score[start : start + _TILE])
        return score

    @classmethod
    def train(
        cls,
        inputs: Inputs,
        labels: NDArray[np.bool_],
        votes: Votes | None = None,
        threads: int = 1,
        **options: Any,
    ) -> Self:
        """`labels` has one for each event. `options` are scikit-learn's, laid over HYPERPARAMETERS."""
        classifier = classifier_type()(
            **HYPERPARAMETERS | {"early_stopping": False, "random_state": 0} | options
        )
        from threadpoolctl import threadpool_limits  # comes with scikit-learn

        if votes is not None:
            classifier.loss, labels = _loss_of_totals(votes, labels), labels[votes.event]
        with threadpool_limits(threads):
            return cls.from_classifier(classifier.fit(inputs.T, labels))

    @classmethod
    def from_classifier(cls, classifier: Any) -> Self:
        """From a fitted two-class HistGradientBoostingClassifier without categorical inputs."""
        trees = [np.zeros(1, NODE)]
        trees[0]["value"] = classifier._baseline_prediction.item()
        for (predictor,) in classifier._predictors:
            theirs, ours = predictor.nodes, np.zeros(len(predictor.nodes), NODE)
            # Rounded down, a cut divides single-precision inputs exactly as the double-precision one did.
            cut = theirs["num_threshold"].astype(np.float32)
            cut = np.where(cut > theirs["num_threshold"], np.nextafter(cut, np.float32(-np.inf)), cut)
            ours["value"] = np.where(theirs["is_leaf"], theirs["value"], cut)
            ours["variable"], ours["left"], ours["right"] = (
                theirs[n] for n in ("feature_idx", "left", "right")
            )
            ours["missing"] = np.where(theirs["missing_go_to_left"], theirs["left"], theirs["right"])
            trees.append(ours)
        return cls(np.concatenate(trees).view(NODE), np.cumsum([0, *map(len, trees)]))

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {"offsets": self.offsets} | {name: self.nodes[name] for name in NODE.names or ()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray[Any]], n_variables: int) -> Self:
        """The kernel checks no index, so a file's are checked here. A fault is a ValueError or a KeyError."""
        offsets, nodes = arrays["offsets"].astype(np.int64), np.zeros(len(arrays["value"]), NODE)
        for name in NODE.names or ():
            nodes[name] = arrays[name]
        sizes = np.diff(offsets)
        if not (
            len(sizes) and offsets[0] == 0 and offsets[-1] == len(nodes) <= MAX_NODES and sizes.min() > 0
        ):
            raise ValueError("its trees' sizes do not add up")
        index, size = np.arange(len(nodes)) - np.repeat(offsets[:-1], sizes), np.repeat(sizes, sizes)
        sound = (nodes["variable"] >= 0) & (nodes["variable"] < n_variables) & ~np.isnan(nodes["value"])
        for child in "left", "right", "missing":
            sound &= (nodes[child] > index) & (nodes[child] < size)
        if not np.where(nodes["left"] == 0, np.isfinite(nodes["value"]), sound).all():
            raise ValueError("a node points outside its tree or its inputs, or has no value")
        return cls(nodes, offsets)


def classifier_type() -> Any:
    try:
        from sklearn.ensemble import HistGradientBoostingClassifier
    except ModuleNotFoundError:
        raise InputError("Training needs scikit-learn: pip install scikit-learn") from None
    return HistGradientBoostingClassifier
