"""DØ's likelihood-ratio taggers (Abazov et al., hep-ex/0609034, sections V and VI), adapted to the Υ(4S).

An event falls into one category, which has a few histograms of charges. Each gives a ratio r_i of the B0's
density to the B̄0's, and Eq. (4) multiplies them. The product form has one histogram for each charge. The
multidimensional form has a single one, which also knows their correlations.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from y4s.core.records import Columns, Floats, Integers, Jagged
from y4s.tagging.beauty.rest import ELECTRON, KAON, MUON, PION

MUON_TAG, ELECTRON_TAG, KAON_TAG, OTHER_TAG = range(4)

_JET_COSINE = 0.5  # a jet is the tracks within 60° of its seed, in the cms
_K = 0.6  # the exponent in Q_SV
_EVENT_MOMENTUM = 0.3  # GeV; slower tracks stay out of Q_EV
_SLOW = 0.22  # GeV in the cms; a D*'s pion is slower
_PRIOR = 2.0  # events of each flavour that every cell starts with, so that a sparse one says little

# The edges of |x|, for a histogram of one charge and for one of several. Zero is a bin of its own.
_FINE = {
    "lepton": (0.3, 0.45, 0.6, 0.7, 0.8, 0.9, 1.0, 1.1, 1.2, 1.3, 1.45, 1.6, 1.8, 2.1, 2.4),
    "kaon": (0.2, 0.35, 0.5, 0.7, 0.9, 1.1, 1.4, 1.7, 2.0, 2.3),
    "slow_pion": (0.3, 0.6, 1.0, 1.3, 1.5, 1.7, 1.85, 1.95),
    "jet": (0.2, 0.4, 0.6, 0.8, 1.0, 1.2, 1.4, 1.6, 1.8, 2.0, 2.2),
    "vertex": (0.1, 0.2, 0.35, 0.5, 0.7, 0.99),
    "event": (0.1, 0.2, 0.35, 0.5, 0.7, 0.99),
}
_COARSE = {
    "lepton": (0.5, 0.8, 1.0, 1.2, 1.5),
    "kaon": (0.9, 1.6),
    "slow_pion": (1.2, 1.7),
    "jet": (0.7, 1.2, 1.8),
    "vertex": (0.3,),
    "event": (0.3,),
}

_ALONE = {
    MUON_TAG: ("lepton", "kaon", "slow_pion"),
    ELECTRON_TAG: ("lepton", "kaon", "slow_pion"),
    KAON_TAG: ("kaon", "slow_pion", "jet", "vertex"),
    OTHER_TAG: ("slow_pion", "jet", "vertex", "event"),
}
_TOGETHER = {
    MUON_TAG: ("lepton", "kaon", "slow_pion", "vertex"),
    ELECTRON_TAG: ("lepton", "kaon", "slow_pion", "vertex"),
    KAON_TAG: ("kaon", "slow_pion", "jet", "event"),
    OTHER_TAG: ("slow_pion", "jet", "vertex", "event"),
}
Histogram = tuple[int, dict[str, tuple[float, ...]]]  # its category, and each charge's edges

# A histogram's leading charge is also binned by how sure its identification is, along the last axis.
_CERTAINTY: dict[str, dict[str, tuple[float, ...]]] = {
    "lepton": {"lepton_certainty": (0.7, 0.95)},
    "kaon": {"kaon_certainty": (0.5, 0.85)},
}


def _histogram(category: int, names: Sequence[str], edges: dict[str, tuple[float, ...]]) -> Histogram:
    return category, {name: edges[name] for name in names} | _CERTAINTY.get(names[0], {})


FORMS: dict[str, list[Histogram]] = {
    "product": [_histogram(category, [name], _FINE) for category, names in _ALONE.items() for name in names],
    "multidimensional": [_histogram(category, names, _COARSE) for category, names in _TOGETHER.items()],
}


def charges(rest: Jagged) -> Columns:
    """Each event's category and its six charges, which change sign with the B's flavour; 0 if undefined.

    lepton     the fastest lepton's charge times its cms momentum
    kaon       the sign of the kaons' summed charge, times the fastest kaon's momentum
    slow_pion  the slowest pion's charge times 1 − cos of its angle to the seed, which a D* recoils against
    jet        Σ q p over the seed's jet. The seed is the fastest track
    vertex     Q_SV = Σ q p_L^k / Σ p_L^k over the tag vertex, with p_L along its laboratory momentum
    event      Q_EV = Σ q p / Σ p

    With them come lepton_certainty, that lepton's charge times its chance of being one, and kaon_certainty,
    the sum of all charges times their chances of being kaons.
    """
    size, near = rest.n_events, rest.rows["near"]
    event = np.repeat(np.arange(size), np.diff(rest.offsets))[near]
    q, p, kind, in_vertex = (rest.rows[name][near] for name in ("charge", "p", "kind", "in_vertex"))

    chances = rest.rows["chances"][near].T

    def total(values: NDArray[Any]) -> Floats:
        return np.bincount(event, values, size).astype(float)

    def first(chosen: NDArray[np.bool_], order: int = 1) -> NDArray[np.bool_]:
        """Marks each event's fastest chosen track, or with order −1 its slowest."""
        rows, marked = np.flatnonzero(chosen)[::order], np.zeros(len(event), bool)
        marked[rows[np.diff(event[rows], prepend=-1) != 0]] = True
        return marked

    def mean_charge(weights: Floats) -> Floats:
        return total(q * weights) / np.maximum(total(weights), 1e-30)

    seed, lepton = first(p > 0), first(kind <= MUON)
    directions = [rest.rows[axis][near] / p for axis in ("px", "py", "pz")]
    cos_seed = sum(u * total(u * seed)[event] for u in directions)
    along = abs(sum(u * total(u * in_vertex)[event] for u in rest.rows["lab"][near].T))
    found = {
        "lepton": total(q * p * lepton),
        "kaon": np.sign(total(q * (kind == KAON))) * total(p * first(kind == KAON)),
        "slow_pion": total(q * (1.0 - cos_seed) * first((kind == PION) & (p < _SLOW) & ~seed, -1)),
        "jet": total(q * p * (cos_seed > _JET_COSINE)),
        "vertex": mean_charge(in_vertex * along**_K),
        "event": mean_charge(p * (p > _EVENT_MOMENTUM)),
        "lepton_certainty": total(q * lepton * (chances[ELECTRON] + chances[MUON])),
        "kaon_certainty": total(q * chances[KAON]),
    }
    kinds = [total(lepton & (kind == MUON)) > 0, found["lepton"] != 0, found["kaon"] != 0]
    return found | {"category": np.select(kinds, [MUON_TAG, ELECTRON_TAG, KAON_TAG], OTHER_TAG)}


def _size(histogram: Histogram) -> int:
    return int(np.prod([2 * len(edges) + 3 for edges in histogram[1].values()]))


def _cells(histogram: Histogram, found: Columns) -> tuple[Integers, Integers]:
    """The events of a histogram's category, and their cells. Conjugation turns cell i into size − 1 − i."""
    rows = np.flatnonzero(found["category"] == histogram[0])
    cells = np.zeros(len(rows), np.int64)
    for name, edges in histogram[1].items():
        x, half = found[name][rows], len(edges) + 1
        cells = cells * (2 * half + 1) + half + np.sign(x).astype(np.int64) * (1 + np.digitize(abs(x), edges))
    return rows, cells


@dataclass(frozen=True)
class LikelihoodRatio:
    form: str
    log_ratios: list[NDArray[np.float32]]  # ln r_i in each cell of the form's histograms

    def score(self, found: Columns) -> Floats:
        """ln r of Eq. (4). Then tanh(ln r / 2) is −d of Eqs. (5) and (8)."""
        score = np.zeros(len(found["category"]))
        for histogram, log_ratio in zip(FORMS[self.form], self.log_ratios, strict=True):
            rows, cells = _cells(histogram, found)
            score[rows] += log_ratio[cells]
        return score

    @classmethod
    def train(cls, form: str, found: Columns, flavour: Integers) -> Self:
        """Each event also counts as its charge conjugate, so the B̄0's histogram is the B0's mirrored."""
        log_ratios = []
        for histogram in FORMS[form]:
            (rows, cells), size = _cells(histogram, found), _size(histogram)
            as_b0 = np.where(flavour[rows] > 0, cells, size - 1 - cells)
            density = np.log(np.bincount(as_b0, minlength=size) + _PRIOR)
            log_ratios.append((density - density[::-1]).astype(np.float32))
        return cls(form, log_ratios)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {"log_ratios": np.concatenate(self.log_ratios)}

    @classmethod
    def from_arrays(cls, form: str, arrays: dict[str, NDArray[Any]], has_certainty: bool = True) -> Self:
        """Histograms that were stored without the axis of certainty are the same all along it."""
        sizes, flat = np.array([_size(histogram) for histogram in FORMS[form]]), arrays["log_ratios"]
        repeats = [
            1 if has_certainty else _size((0, _CERTAINTY.get(next(iter(axes)), {})))
            for _, axes in FORMS[form]
        ]
        ends = np.cumsum(sizes // repeats)
        if flat.shape != (ends[-1],) or not np.isfinite(flat).all():
            raise ValueError(f"the {form} form's histograms have the wrong size, or no values")
        return cls(form, list(map(np.repeat, np.split(flat.astype(np.float32), ends[:-1]), repeats)))
