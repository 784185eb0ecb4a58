"""Training the network of network.py: gradient descent on the log loss, by Kingma and Ba's Adam."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit

from y4s.tagging.network import Graphs, Network, Singles, shapes

Batch: TypeAlias = tuple[Graphs, NDArray[np.bool_]]  # events, and whether each one's flavour is positive
_Scaling: TypeAlias = tuple[Singles, Singles]  # each input's mean, and 1 over its spread

_RATE, _WARM_UP = 5e-3, 200  # the step rises over so many batches, and then falls in a line to 0
_MEMORY, _SQUARE_MEMORY = 0.9, 0.995  # of Adam's running means
_DECAY = 0.02  # of the weights, for each unit of step
_FIRST_SIZES = 0.5, 0.5, 0.5, 1.0, 1.4, 0.1, 0.1, 0.0, 0.3  # of the random weights, for inputs of size 1
_SCALING_BATCHES = 20


def _summing(counts: NDArray[Any], weights: Singles | None = None) -> Any:
    """The matrix that adds up consecutive rows, so many at a time."""
    ends = np.concatenate([[0], np.cumsum(counts)])
    weights = np.ones(ends[-1], np.float32) if weights is None else weights
    return sparse.csr_array((weights, np.arange(ends[-1]), ends), (len(counts), ends[-1]))


def _active(layer: Singles) -> Singles:
    return np.maximum(layer, 0, out=layer)


def _column_sums(matrix: Singles) -> Singles:
    return np.ones(len(matrix), np.float32) @ matrix


def gradient(net: Network, graphs: Graphs, labels: NDArray[np.bool_]) -> Network:
    """Of the events' mean log loss. The names are those of network.py; `by_x` is the derivative by x."""
    sizes, q = np.diff(graphs.offsets), graphs.charge[:, np.newaxis]
    plain, signed = _summing(sizes), _summing(sizes, graphs.charge)
    like = _active(graphs.like @ net.like + net.biases[0])
    unlike = _active(graphs.unlike @ net.unlike + net.biases[1])
    pooled = (_summing(graphs.n_like) @ like + _summing(graphs.n_unlike) @ unlike)[:, : len(net.pooled)]
    first = _active(graphs.tracks @ net.own + pooled @ net.pooled + net.biases[2])
    odd_sum, even_sum = signed @ first, plain @ first
    shared = signed.T @ (odd_sum @ net.odd) + plain.T @ (even_sum @ net.even + net.biases[3])
    second = _active(first @ net.hidden + shared)
    votes = signed @ second

    by_score = ((expit(votes @ net.vote) - labels) / len(labels)).astype(np.float32)
    by_second = (second > 0) * net.vote * (q * np.repeat(by_score, sizes)[:, np.newaxis])
    by_odd, by_even = signed @ by_second, plain @ by_second
    by_first = by_second @ net.hidden.T + signed.T @ (by_odd @ net.odd.T) + plain.T @ (by_even @ net.even.T)
    by_first *= first > 0
    by_pooled = by_first @ net.pooled.T if len(net.pooled) else by_first
    by_like = np.repeat(by_pooled, graphs.n_like, axis=0) * (like > 0)
    by_unlike = np.repeat(by_pooled, graphs.n_unlike, axis=0) * (unlike > 0)
    return Network(
        like=graphs.like.T @ by_like,
        unlike=graphs.unlike.T @ by_unlike,
        pooled=pooled.T @ by_first,
        own=graphs.tracks.T @ by_first,
        hidden=first.T @ by_second,
        odd=odd_sum.T @ by_odd,
        even=even_sum.T @ by_even,
        biases=np.array([_column_sums(each) for each in (by_like, by_unlike, by_first, by_even)]),
        vote=by_score @ votes,
    )


def _scaling(rows: Sequence[Singles]) -> _Scaling:
    """An input that hardly varies in this detector is not blown up."""
    inputs = np.concatenate([*rows, np.zeros((1, rows[0].shape[1]), np.float32)], dtype=np.float64)
    spread = np.maximum(inputs.std(axis=0), 0.1)
    return inputs.mean(axis=0).astype(np.float32), (1.0 / spread).astype(np.float32)


def _scaled(graphs: Graphs, tracks: _Scaling, pairs: _Scaling) -> Graphs:
    like, unlike = ((each - pairs[0]) * pairs[1] for each in (graphs.like, graphs.unlike))
    return graphs._replace(tracks=(graphs.tracks - tracks[0]) * tracks[1], like=like, unlike=unlike)


def _for_raw_inputs(net: Network, tracks: _Scaling, pairs: _Scaling) -> Network:
    """The same network with the inputs' scaling built in."""
    like, unlike, own = (
        net.like * pairs[1][:, None],
        net.unlike * pairs[1][:, None],
        net.own * tracks[1][:, None],
    )
    biases = net.biases - [pairs[0] @ like, pairs[0] @ unlike, tracks[0] @ own, np.zeros_like(net.vote)]
    return net._replace(like=like, unlike=unlike, own=own, biases=biases)


def train_network(batch: Callable[[int], Batch], n_batches: int, width: int, passes: int) -> Network:
    """It runs on one thread, so that the result depends on the events alone."""
    from threadpoolctl import threadpool_limits  # comes with scikit-learn

    some = [batch(index)[0] for index in range(min(n_batches, _SCALING_BATCHES))]
    scalings = _scaling([each.tracks for each in some]), _scaling([each.unlike for each in some])
    rng, layout = np.random.default_rng(0), shapes(len(scalings[0][0]), len(scalings[1][0]), width)
    parts = [
        size * rng.normal(size=shape).ravel() / np.sqrt(max(shape[0], 1))
        for size, shape in zip(_FIRST_SIZES, layout, strict=True)
    ]
    weights = np.concatenate(parts, dtype=np.float32)
    views = np.split(weights, np.cumsum([len(part) for part in parts])[:-1])
    net = Network(*(view.reshape(shape) for view, shape in zip(views, layout, strict=True)))
    mean, square = np.zeros((2, len(weights)))
    order = np.concatenate([rng.permutation(n_batches) for _ in range(passes)])
    with threadpool_limits(1):
        for step, index in enumerate(order.tolist(), 1):
            graphs, labels = batch(index)
            slope = np.concatenate(
                [each.ravel() for each in gradient(net, _scaled(graphs, *scalings), labels)]
            )
            mean += (1 - _MEMORY) * (slope - mean)
            square += (1 - _SQUARE_MEMORY) * (slope**2 - square)
            rate = _RATE * min(step / min(_WARM_UP, 0.2 * len(order)), 1 - step / len(order))
            weights -= rate * (
                mean / (np.sqrt(square / (1 - _SQUARE_MEMORY**step)) + 1e-8) + _DECAY * weights
            )
        return _for_raw_inputs(net, *scalings)
