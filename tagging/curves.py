"""The curves that turn a trained tagger's score into w and Δw."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from y4s.core.records import Columns, Floats, Integers
from y4s.fitting.bfactory.wrong_tags import R_EDGES

# The curves' knots in r. A curve may jump at the edges of Belle's bins, so that each bin's mean w is right
# even where w is far from smooth, as a likelihood ratio's is for B±.
KNOTS = np.sort([0.0, 0.375, 0.95, 1.0, *R_EDGES, *(edge - 1e-9 for edge in R_EDGES)])
_PRIOR = 10.0  # events' worth of belief in w = (1 − r)/2, for a knot that has none of its own
_LEAST_W = 0.001  # no tag is certain: a single wrong one would make a likelihood vanish
_SIGNIFICANT = 18.8  # χ² of two degrees of freedom; any of twelve curves passes it by chance once in 1,000


def fit_curves(score: Floats, flavour: Integers) -> Floats:
    """w and Δw at KNOTS, by least squares on the wrong tags.

    The taggers are symmetric in charge, so only a detector that is not can give a Δw. It is linear in r,
    and kept if significant: noise in a stored Δw would bias every sample's A alike.
    """
    tagged = score != 0
    r, flavour = np.tanh(0.5 * abs(score[tagged])), flavour[tagged]
    excess = (np.sign(score[tagged]) != flavour) - 0.5 * (1.0 - r)
    hats = np.array([np.interp(r, KNOTS, unit) for unit in np.eye(len(KNOTS))])
    shift = np.linalg.solve(hats @ hats.T + _PRIOR * np.eye(len(KNOTS)), hats @ excess)
    w = 0.5 * (1.0 - KNOTS) + shift

    odd, residual = 0.5 * flavour * np.array([1.0 - r, r]), excess - shift @ hats
    pull, spread = odd @ residual, (odd * residual**2) @ odd.T + np.eye(2)
    if pull @ np.linalg.solve(spread, pull) < _SIGNIFICANT:
        return as_probabilities(np.array([w, np.zeros(len(w))]))
    return as_probabilities(np.array([w, np.interp(KNOTS, [0.0, 1.0], np.linalg.solve(odd @ odd.T, pull))]))


def as_probabilities(curves: Floats) -> Floats:
    """Keep w and w ± Δw/2 between 0 and 1. The last two axes are [w or Δw, knot]."""
    w = np.clip(curves[..., 0, :], _LEAST_W, 1.0 - _LEAST_W)
    reach = 2.0 * np.minimum(w, 1.0 - w)
    return np.stack([w, np.clip(curves[..., 1, :], -reach, reach)], axis=-2)


def tags_from(curves: Floats, score: Floats, classes: Integers) -> Columns:
    """q, r, w and dw, from the log-odds and each class's curves."""
    r, w, dw = np.tanh(0.5 * abs(score)), np.full(len(score), 0.5), np.zeros(len(score))
    for number, own in enumerate(curves):
        rows = np.flatnonzero((classes == number) & (score != 0))
        w[rows], dw[rows] = (np.interp(r[rows], KNOTS, curve) for curve in own)
    return {"q": np.sign(score).astype(np.int32), "r": r, "w": w, "dw": dw}


def checked_curves(stored: NDArray[Any], n_classes: int) -> Floats:
    values = stored.astype(float)
    w, dw = values.reshape(n_classes, 2, len(KNOTS)).swapaxes(0, 1)
    if values.ndim != 3 or not (abs(w - 0.5) + 0.5 * abs(dw) <= 0.5 + 1e-9).all():
        raise ValueError("its w and Δw are no probabilities")
    return values
