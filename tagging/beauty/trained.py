"""The three trained taggers of one detector, the curves that give their w, and the file that holds them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from y4s.core.records import Columns, Floats, Integers, Jagged
from y4s.fitting.bfactory.decay_rate import R_EDGES
from y4s.tagging import archive
from y4s.tagging.beauty.likelihood_ratio import FORMS, LikelihoodRatio, charges
from y4s.tagging.beauty.ranking import VARIABLES, Seeds, find_seeds
from y4s.tagging.settings import shipped_taggers
from y4s.tagging.trees import Trees, Votes

FORMAT = 1  # a change to any tagger's inputs or histograms needs a new one
KINDS = ("trees", *FORMS)

# The curves' knots in r. A curve may jump at the edges of Belle's bins, so that each bin's mean w is right
# even where w is far from smooth, as a likelihood ratio's is for B±.
KNOTS = np.sort([0.0, 0.375, 0.95, 1.0, *R_EDGES, *(edge - 1e-9 for edge in R_EDGES)])
N_CLASSES = 4
_PRIOR = 10.0  # events' worth of belief in w = (1 − r)/2, for a knot that has none of its own
_LEAST_W = 0.001  # no tag is certain: a single wrong one would make a likelihood vanish
_SIGNIFICANT = 13.8  # χ² for two degrees of freedom, passed once in a thousand by chance

# What the trees take beside the charm tagger's hyperparameters. Smaller leaves only learn the noise.
TREE_OPTIONS = {"max_iter": 170, "min_samples_leaf": 500, "max_features": 0.4}


def class_of(columns: Columns) -> Integers:
    """At one r, a B± is tagged unlike a B0, and an event without a tag vertex unlike one that has it."""
    return 2 * (columns["sig_charge"] != 0) + (columns["tag_n_tracks"] == 0)


class Examples(NamedTuple):
    """What the taggers learn from."""

    seeds: Seeds
    charges: Columns
    flavour: Integers

    @classmethod
    def of(cls, rest: Jagged, flavour: Integers) -> "Examples":
        inputs, votes = find_seeds(rest)
        return cls(Seeds(inputs.copy(), votes), charges(rest), flavour)  # the copy is without spare columns

    @classmethod
    def joined(cls, parts: Iterable["Examples"]) -> "Examples":
        seeds, found, flavour = zip(*parts, strict=True)
        starts = np.cumsum([0, *map(len, flavour)])
        event = np.concatenate([part.votes.event + start for part, start in zip(seeds, starts, strict=False)])
        votes = Votes(event, np.concatenate([part.votes.sign for part in seeds]), int(starts[-1]))
        columns = {name: np.concatenate([part[name] for part in found]) for name in found[0]}
        inputs = np.concatenate([part.inputs for part in seeds], axis=1)
        return cls(Seeds(inputs, votes), columns, np.concatenate(flavour))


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
    w = np.clip(0.5 * (1.0 - KNOTS) + shift, _LEAST_W, 1.0 - _LEAST_W)

    odd, residual = 0.5 * flavour * np.array([1.0 - r, r]), excess - shift @ hats
    pull, spread = odd @ residual, (odd * residual**2) @ odd.T + np.eye(2)
    if pull @ np.linalg.solve(spread, pull) < _SIGNIFICANT:
        return np.array([w, np.zeros(len(w))])
    dw, reach = np.interp(KNOTS, [0.0, 1.0], np.linalg.solve(odd @ odd.T, pull)), 2.0 * np.minimum(w, 1.0 - w)
    return np.array([w, np.clip(dw, -reach, reach)])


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


@dataclass(frozen=True)
class TrainedTaggers:
    about: dict[str, Any]  # "detector", "detector_id", and how they were trained
    trees: Trees
    ratios: dict[str, LikelihoodRatio]
    curves: dict[str, Floats] = field(default_factory=dict)  # by kind: [class, w or Δw, knot]
    sha256: str = ""  # of the file that they came from

    @classmethod
    def train(cls, examples: Examples, about: dict[str, Any], threads: int) -> Self:
        """They have no curves yet."""
        inputs, votes = examples.seeds
        trees = Trees.train(inputs, examples.flavour > 0, votes, threads, **TREE_OPTIONS)
        ratios = {form: LikelihoodRatio.train(form, examples.charges, examples.flavour) for form in FORMS}
        return cls(about, trees, ratios)

    def score(self, kind: str, rest: Jagged) -> Floats:
        """The tagger's log-odds for a B0 or B+; 0 for no tag."""
        if kind != "trees":
            return self.ratios[kind].score(charges(rest))
        inputs, votes = find_seeds(rest)
        return votes.total(self.trees.score(inputs))

    def tags_of(self, kind: str, score: Floats, classes: Integers) -> Columns:
        return tags_from(self.curves[kind], score, classes)

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {}
        for kind, tagger in ({"trees": self.trees} | self.ratios).items():
            own = tagger.arrays() | {"curves": self.curves[kind]}
            arrays |= {f"{kind}.{name}": values for name, values in own.items()}
        archive.save(path, {"format": FORMAT} | self.about, arrays)

    @classmethod
    def load(cls, name: str | Path) -> "TrainedTaggers":
        """A shipped file by its detector's name, or one that `save` wrote."""

        def parse(about: dict[str, Any], stored: archive.Arrays, sha256: str) -> TrainedTaggers:
            def part(kind: str) -> archive.Arrays:
                return {n.removeprefix(f"{kind}."): stored[n] for n in stored if n.startswith(f"{kind}.")}

            curves = {kind: checked_curves(stored[f"{kind}.curves"], N_CLASSES) for kind in KINDS}
            ratios = {form: LikelihoodRatio.from_arrays(form, part(form)) for form in FORMS}
            return cls(about, Trees.from_arrays(part("trees"), len(VARIABLES)), ratios, curves, sha256)

        return archive.load(name, shipped_taggers(), FORMAT, "train", parse)
