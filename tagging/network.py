"""A small neural network on an event's tracks and their pairs: its evaluation, and its training.

Every track votes for a flavour of its own sign, and the votes add up to the event's log-odds. Charges enter
only as products of two, so an event and its charge conjugate get exactly opposite scores. With f = max(0, ·),

    pooled_s = Σ_j f(pair_sj · like or unlike, by the two charges)
    first_s  = f(track_s · own + pooled_s · pooled)
    second_s = f(first_s · hidden + q_s Σ_j q_j first_j · odd + Σ_j first_j · even)
    score    = Σ_s q_s second_s · vote
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from y4s.core.jit import inlined, kernel
from y4s.core.jit.lanes import new_batches
from y4s.core.records import Floats, Integers

Singles: TypeAlias = NDArray[np.float32]

_BLOCK = 32  # a layer's width is a multiple of this
_STEP = 16  # and a track's number of inputs of this; a pair has just so many
_WIDEST = 256
_ZERO = np.float32(0.0)


class Graphs(NamedTuple):
    """Events, as the network takes them. Each track's pairs follow those of the track before it."""

    offsets: Integers  # of each event's tracks
    charge: Singles
    tracks: Singles  # a row of inputs for each track
    like: Singles  # a row for each ordered pair of equal charges
    unlike: Singles
    n_like: NDArray[np.int32]  # of each track
    n_unlike: NDArray[np.int32]


class Network(NamedTuple):
    """Matrices with a row for each input. A network that reads no pairs has none in the first three."""

    like: Singles
    unlike: Singles
    pooled: Singles
    own: Singles
    hidden: Singles
    odd: Singles
    even: Singles
    biases: Singles  # of like, unlike, first and second
    vote: Singles


def shapes(n_track_inputs: int, n_pair_inputs: int, width: int) -> list[tuple[int, ...]]:
    """Of a Network's fields."""
    rows = n_pair_inputs, n_pair_inputs, width * (n_pair_inputs > 0), n_track_inputs, width, width, width, 4
    return [*((count, width) for count in rows), (width,)]


def checked_network(arrays: dict[str, NDArray[Any]], inputs: Sequence[tuple[int, int]]) -> Network:
    """The kernel checks no index, so a file's shapes are checked. `inputs` has the numbers allowed."""
    network = Network(*(np.ascontiguousarray(arrays[name], np.float32) for name in Network._fields))
    width, found = len(network.vote), [each.shape for each in network]
    if not (0 < width <= _WIDEST and width % _BLOCK == 0 and found in [shapes(*n, width) for n in inputs]):
        raise ValueError("its network has the wrong shape")
    if not all(np.isfinite(each).all() for each in network):
        raise ValueError("its network has weights without a value")
    return network


def _aligned(values: Singles) -> Singles:
    """A copy that starts on a cache line."""
    copy: Singles = new_batches(np.dtype(np.float32), values.size).reshape(values.shape)
    copy[...] = values
    return copy


def _tiled(matrix: Singles) -> Singles:
    """A row for each block of columns, holding that block row by row: its offsets are then constants."""
    n_blocks = matrix.shape[1] // _BLOCK
    blocks = matrix.reshape(len(matrix), n_blocks, _BLOCK).swapaxes(0, 1)
    return _aligned(blocks.reshape(n_blocks, len(matrix) * _BLOCK))


@inlined
def _four(x: Singles, tile: Singles, k: int, i: int) -> Any:
    at = k * _BLOCK + i
    first = x[k] * tile[at] + x[k + 1] * tile[at + _BLOCK]
    return first + (x[k + 2] * tile[at + 2 * _BLOCK] + x[k + 3] * tile[at + 3 * _BLOCK])


@inlined
def _sixteen(x: Singles, tile: Singles, i: int) -> Any:
    """Inputs times one column of a tile. The sum has one order everywhere, which no BLAS promises."""
    return (_four(x, tile, 0, i) + _four(x, tile, 4, i)) + (_four(x, tile, 8, i) + _four(x, tile, 12, i))


@inlined
def _add_product(inputs: Singles, tiles: Singles, total: Singles) -> None:
    """For one block of a layer."""
    for k in range(0, len(tiles) // _BLOCK, _STEP):
        x, tile = inputs[k:], tiles[k * _BLOCK :]
        for i in range(_BLOCK):
            total[i] += _sixteen(x, tile, i)


@inlined
def _pool(pairs: Singles, tile: Singles, bias: Singles, total: Singles) -> None:
    for pair in range(len(pairs)):
        x = pairs[pair]
        for i in range(_BLOCK):
            total[i] += _f(bias[i] + _sixteen(x, tile, i))


@inlined
def _f(value: Any) -> Any:
    return value if value > _ZERO else _ZERO


@inlined
def _set(values: Singles, block: Singles) -> None:
    for i in range(_BLOCK):
        block[i] = values[i]


class _Scratch(NamedTuple):
    first: Singles  # a row for each track of an event
    pooled: Singles
    odd_sum: Singles
    even_sum: Singles
    zeros: Singles  # these use one block
    total: Singles
    odd: Singles
    even: Singles
    votes: Singles


@inlined
def _first_layer(
    track: Singles, like: Singles, unlike: Singles, row: int, net: Network, work: _Scratch
) -> None:
    for block in range(len(net.own)):
        start = block * _BLOCK
        _set(work.zeros, work.total)
        _pool(like, net.like[block], net.biases[0, start:], work.total)
        _pool(unlike, net.unlike[block], net.biases[1, start:], work.total)
        _set(work.total, work.pooled[start:])
    for block in range(len(net.own)):
        first = work.first[row, block * _BLOCK :]
        _set(net.biases[2, block * _BLOCK :], work.total)
        _add_product(track, net.own[block], work.total)
        _add_product(work.pooled, net.pooled[block], work.total)
        for i in range(_BLOCK):
            first[i] = _f(work.total[i])


@inlined
def _sum_first_layers(charge: Singles, start: int, work: _Scratch) -> None:
    odd, even = work.odd_sum[start:], work.even_sum[start:]
    _set(work.zeros, odd)
    _set(work.zeros, even)
    for track in range(len(charge)):
        first, q = work.first[track, start:], charge[track]
        for i in range(_BLOCK):
            odd[i] += q * first[i]
            even[i] += first[i]


@inlined
def _add_votes(charge: Singles, block: int, net: Network, work: _Scratch) -> None:
    """Those of one block of the second layer."""
    vote = net.vote[block * _BLOCK :]
    _set(work.zeros, work.odd)
    _set(net.biases[3, block * _BLOCK :], work.even)
    _add_product(work.odd_sum, net.odd[block], work.odd)
    _add_product(work.even_sum, net.even[block], work.even)
    for track in range(len(charge)):
        q = charge[track]
        for i in range(_BLOCK):
            work.total[i] = work.even[i] + q * work.odd[i]
        _add_product(work.first[track], net.hidden[block], work.total)
        for i in range(_BLOCK):
            work.votes[i] += q * vote[i] * _f(work.total[i])


@kernel
def _evaluate(net: Network, graphs: Graphs, work: _Scratch, scores: Floats) -> None:
    """The network's matrices are tiled."""
    like = unlike = 0
    for event in range(len(scores)):
        start, end = graphs.offsets[event], graphs.offsets[event + 1]
        for track in range(start, end):
            likes = graphs.like[like : like + graphs.n_like[track]]
            unlikes = graphs.unlike[unlike : unlike + graphs.n_unlike[track]]
            _first_layer(graphs.tracks[track], likes, unlikes, track - start, net, work)
            like, unlike = like + len(likes), unlike + len(unlikes)
        for block in range(len(net.own)):
            _sum_first_layers(graphs.charge[start:end], block * _BLOCK, work)
        _set(work.zeros, work.votes)
        for block in range(len(net.own)):
            _add_votes(graphs.charge[start:end], block, net, work)
        score = 0.0
        for i in range(_BLOCK):
            score += np.float64(work.votes[i])
        scores[event] = score


def evaluate(network: Network, graphs: Graphs) -> Floats:
    """Each event's log-odds; 0 without tracks."""
    *matrices, biases, vote = network
    tiled = Network._make([*map(_tiled, matrices), _aligned(biases), _aligned(vote)])
    sizes, layer = np.diff(graphs.offsets), np.zeros_like(vote)
    first = np.tile(layer, (sizes.max(initial=0), 1))
    work = _Scratch._make(map(_aligned, [first, *[layer] * (len(_Scratch._fields) - 1)]))
    scores = np.empty(len(sizes))
    _evaluate(tiled, graphs, work, scores)
    return scores
