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
_DW_PRIOR = 0.02  # the size of Δw that a detector may have; few events give less than they seem to show


def fit_curves(score: Floats, flavour: Integers, classes: Integers, n_classes: int) -> Floats:
    """Each class's w and Δw at KNOTS. The classes share their Δw, as its noise biases every sample's A."""
    dw = _fit_dw(score, flavour)
    members = ((classes == number) & (score != 0) for number in range(n_classes))
    return as_probabilities(np.array([[_fit_w(score[rows], flavour[rows]), dw] for rows in members]))


def _fit_w(score: Floats, flavour: Integers) -> Floats:
    """By least squares on the wrong tags."""
    r = np.tanh(0.5 * abs(score))
    excess = (np.sign(score) != flavour) - 0.5 * (1.0 - r)
    hats = np.array([np.interp(r, KNOTS, unit) for unit in np.eye(len(KNOTS))])
    shift: Floats = np.linalg.solve(hats @ hats.T + _PRIOR * np.eye(len(KNOTS)), hats @ excess)
    return 0.5 * (1.0 - KNOTS) + shift


def _fit_dw(score: Floats, flavour: Integers) -> Floats:
    """−⟨q⟩ for equal numbers of the two flavours, as a line in r. It is what the fits' rates need.

    The taggers are symmetric in charge, so only a detector that is not can give one. It is Δw − μD, where μ
    is the flavours' asymmetry in efficiency at that r.
    """
    q, r = np.sign(score), np.tanh(0.5 * abs(score))
    counts = np.array([np.count_nonzero(flavour < 0), np.count_nonzero(flavour > 0)])
    weights = abs(q) * (0.5 * len(q) / np.maximum(counts, 1))[(flavour > 0).astype(int)]
    ends = np.array([1.0 - r, r])
    line = np.linalg.solve((ends * weights) @ ends.T + np.eye(2) / _DW_PRIOR**2, ends @ (-q * weights))
    return np.interp(KNOTS, [0.0, 1.0], line)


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
