"""The three trained taggers of one detector, the curves that give their w, and the file that holds them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from y4s.core.columns import joined, take
from y4s.core.records import Columns, Floats, Integers, Jagged
from y4s.tagging import archive
from y4s.tagging.beauty.likelihood_ratio import FORMS, LikelihoodRatio, charges
from y4s.tagging.beauty.ranking import VARIABLES, Seeds, find_seeds
from y4s.tagging.curves import as_probabilities, checked_curves, fit_curves, tags_from
from y4s.tagging.settings import shipped_taggers
from y4s.tagging.trees import Trees, Votes
from y4s.vertexing.reconstruction import Vertexed

FORMAT = 2  # a change to any tagger's inputs or histograms needs a new one
KINDS = ("trees", *FORMS)

_BY_TRACKS = 6  # classes of each species: 0 to 4 tracks in the tag vertex, and more
N_CLASSES = 2 * _BY_TRACKS

# What the trees take beside the charm tagger's hyperparameters. Smaller leaves only learn the noise.
TREE_OPTIONS = {"max_iter": 170, "min_samples_leaf": 500, "max_features": 0.4}


def class_of(vertexed: Vertexed) -> Integers:
    """At one r, w depends on the species, and on the number of tracks in the tag vertex."""
    tracks = np.minimum(vertexed.columns["tag_n_tracks"], _BY_TRACKS - 1)
    return _BY_TRACKS * (vertexed.candidates.charge != 0) + tracks


def is_b0_with_vertex(classes: Integers) -> NDArray[np.bool_]:
    return (classes > 0) & (classes < _BY_TRACKS)


def _from_format_1(curves: Floats) -> Floats:
    """It had one curve for all tag vertices of a species, and then one for events without."""
    return curves[[2 * species + (tracks == 0) for species in range(2) for tracks in range(_BY_TRACKS)]]


def curves_of(scores: Columns) -> dict[str, Floats]:
    """Each tagger's, from `TrainedTaggers.scores`."""
    classes = [take(scores, scores["class"] == number) for number in range(N_CLASSES)]
    return {kind: np.array([fit_curves(own[kind], own["tag_pdg"]) for own in classes]) for kind in KINDS}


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
        inputs = np.concatenate([part.inputs for part in seeds], axis=1)
        return cls(Seeds(inputs, votes), joined(list(found)), np.concatenate(flavour))


@dataclass(frozen=True)
class TrainedTaggers:
    about: dict[str, Any]  # "detector", "detector_id", and how they were trained
    trees: Trees
    ratios: dict[str, LikelihoodRatio]
    curves: dict[str, Floats] = field(default_factory=dict)  # by kind: [class, w or Δw, knot]
    sha256: str = ""  # of the file that they came from
    # The curves of the few events on which w is measured again for another detector.
    reference: dict[str, Floats] = field(default_factory=dict)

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

    def scores(self, rest: Jagged, classes: Integers, flavour: Integers) -> Columns:
        """What `curves_of` needs of some candidates. `flavour` is the tag B's true one."""
        truth = {"class": classes, "tag_pdg": flavour}
        return truth | {kind: self.score(kind, rest) for kind in KINDS}

    def calibrated(self, scores: Columns, reference: Columns) -> Self:
        return replace(self, curves=curves_of(scores), reference=curves_of(reference))

    def moved_to(self, curves: dict[str, Floats]) -> Self:
        """For another detector, in which the reference events give these curves.

        Only the change is taken from them. The decays are the same, so most of their noise cancels.
        """
        moved = {kind: self.curves[kind] + curves[kind] - self.reference[kind] for kind in KINDS}
        return replace(self, curves={kind: as_probabilities(each) for kind, each in moved.items()})

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {}
        for kind, tagger in ({"trees": self.trees} | self.ratios).items():
            own = tagger.arrays() | {"curves": self.curves[kind]}
            arrays |= {f"{kind}.{name}": values for name, values in own.items()}
        arrays |= {f"reference.{kind}": curves for kind, curves in self.reference.items()}
        archive.save(path, self.about | {"format": FORMAT}, arrays)

    @classmethod
    def load(cls, name: str | Path) -> "TrainedTaggers":
        """A shipped file by its detector's name, or one that `save` wrote."""

        def parse(about: dict[str, Any], stored: archive.Arrays, sha256: str) -> TrainedTaggers:
            def part(kind: str) -> archive.Arrays:
                return {n.removeprefix(f"{kind}."): stored[n] for n in stored if n.startswith(f"{kind}.")}

            migrated = _from_format_1 if about["format"] == 1 else np.asarray
            curves = {kind: checked_curves(migrated(stored[f"{kind}.curves"]), N_CLASSES) for kind in KINDS}
            ratios = {form: LikelihoodRatio.from_arrays(form, part(form)) for form in FORMS}
            trees = Trees.from_arrays(part("trees"), len(VARIABLES))
            return cls(about, trees, ratios, curves, sha256, part("reference"))

        return archive.load(name, shipped_taggers(), FORMAT, "train", parse)
