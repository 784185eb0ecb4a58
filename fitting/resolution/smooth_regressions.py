"""Our own model's quantities that describe the decay and its tag, not the residual: plain regressions."""

import numpy as np

from y4s.core.records import Columns, Floats
from y4s.fitting.resolution.smooth import room_to_vary, tag_quality

_DILUTION_BINS = 20


def regressed(events: Columns, terms: Floats) -> Columns:
    """A row of coefficients for each. `terms` has a row for each feature, the first of them constant."""
    span = relative(events, abs(events["sig_t_true"] - events["tag_t_true"]))
    (right, dilution), r = tags_of(events), tag_quality(events)
    return {
        "longer_lived": _ridge(terms, 1.0, span, 0.01),
        "right_tags": _ridge(terms, r * room_to_vary(r), right - r, 0.3),
        "clearer_tags": _ridge(terms, dilution * room_to_vary(r), right - dilution, 0.03),
    }


def relative(events: Columns, times: Floats) -> Floats:
    """Over the mean of the B's species, less 1."""
    species = 1 * (events["sig_charge"] != 0)
    return times / (np.bincount(species, times) / np.maximum(np.bincount(species), 1))[species] - 1.0


def tags_of(events: Columns) -> tuple[Floats, Floats]:
    """±1 for a right or a wrong tag, less what Δw adds; and the mean of that, given the stored w.

    The mean is measured, so a fault of the stored w never becomes part of a resolution set.
    """
    flavour, tagged = np.sign(events["tag_pdg"]), events["q"] != 0
    right = np.where(tagged, flavour * (events["q"] + events["dw"]), 0.0)
    stored = np.where(tagged, 1.0 - 2.0 * events["w"], 0.0)
    bins = np.unique(np.ceil(_DILUTION_BINS * stored), return_inverse=True)[1]
    shifts = np.bincount(bins, right - stored) / np.bincount(bins)
    return right, np.clip(stored + shifts[bins], -1.0, 1.0)


def _ridge(terms: Floats, factor: Floats | float, target: Floats, prior: float) -> Floats:
    """Least squares of a target with a variance near 1 on factor × terms, with a Gaussian prior about 0."""
    scaled = factor * terms
    return np.linalg.solve(scaled @ scaled.T + np.eye(len(terms)) / prior**2, scaled @ target).astype(float)
