"""The trained taggers of one detector, the curves that give their w, and the file that holds them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from y4s.core.columns import joined, take
from y4s.core.records import Columns, Floats, Integers, Jagged
from y4s.tagging import archive
from y4s.tagging.beauty.graphs import ALL_INPUTS, BELLE_INPUTS, graphs_of
from y4s.tagging.beauty.likelihood_ratio import FORMS, LikelihoodRatio, charges
from y4s.tagging.beauty.ranking import VARIABLES, find_seeds
from y4s.tagging.curves import as_probabilities, checked_curves, fit_curves, tags_from
from y4s.tagging.network import Network, checked_network, evaluate
from y4s.tagging.settings import shipped_taggers
from y4s.tagging.trees import Trees, Votes
from y4s.vertexing.reconstruction import Vertexed

FORMAT = 3  # a change to any tagger's inputs or histograms needs a new one
KINDS = ("network", "trees", *FORMS)

_BY_TRACKS = 6  # classes of each species: 0 to 4 tracks in the tag vertex, and more
N_CLASSES = 2 * _BY_TRACKS

# What the trees take beside the charm tagger's hyperparameters. Smaller leaves only learn the noise.
TREE_OPTIONS = {"max_iter": 120, "min_samples_leaf": 500, "max_features": 0.3}
_MOST_FOR_TREES = 300_000  # events; the trees take far longer to learn than the others
# The network's inputs, its width, and its passes through the events, which it takes so many at a time.
_FULL_NETWORK, _BELLE_NETWORK, _BATCH = (ALL_INPUTS, 64, 4), (BELLE_INPUTS, 32, 3), 400
_FEWEST_STEPS = 200  # batches; few events get more passes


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
    species = [take(scores, scores["class"] // _BY_TRACKS == charged) for charged in range(2)]
    return {
        kind: np.concatenate(
            [fit_curves(own[kind], own["tag_pdg"], own["class"] % _BY_TRACKS, _BY_TRACKS) for own in species]
        )
        for kind in KINDS
        if kind in scores
    }


class Examples(NamedTuple):
    """Some of the events that the taggers learn from."""

    rest: Jagged
    flavour: Integers

    def batches(self) -> Iterator["Examples"]:
        for start in range(0, len(self.flavour), _BATCH):
            offsets = self.rest.offsets[start : start + _BATCH + 1]
            rest = Jagged(self.rest.rows[offsets[0] : offsets[-1]], offsets - offsets[0])
            yield Examples(rest, self.flavour[start : start + _BATCH])


def _train_network(examples: Sequence[Examples], belle_inputs: bool) -> Network:
    from y4s.tagging.network_training import Batch, train_network

    inputs, width, passes = _BELLE_NETWORK if belle_inputs else _FULL_NETWORK
    batches = [batch for part in examples for batch in part.batches()]

    def batch(index: int) -> Batch:
        return graphs_of(batches[index].rest, inputs), batches[index].flavour > 0

    return train_network(batch, len(batches), width, max(passes, _FEWEST_STEPS // len(batches)))


def _train_trees(examples: Sequence[Examples], threads: int) -> Trees:
    starts = np.cumsum([0, *(len(part.flavour) for part in examples)])
    examples = examples[: int(np.searchsorted(starts, _MOST_FOR_TREES))]
    seeds = [find_seeds(part.rest) for part in examples]
    event = np.concatenate([part.votes.event + start for part, start in zip(seeds, starts, strict=False)])
    votes = Votes(event, np.concatenate([part.votes.sign for part in seeds]), int(starts[len(seeds)]))
    inputs = np.concatenate([part.inputs for part in seeds], axis=1)
    labels = np.concatenate([part.flavour for part in examples]) > 0
    return Trees.train(inputs, labels, votes, threads, **TREE_OPTIONS)


@dataclass(frozen=True)
class TrainedTaggers:
    about: dict[str, Any]  # "detector", "detector_id", and how they were trained
    network: Network | None  # formats 1 and 2 have none
    trees: Trees
    ratios: dict[str, LikelihoodRatio]
    curves: dict[str, Floats] = field(default_factory=dict)  # by kind: [class, w or Δw, knot]
    sha256: str = ""  # of the file that they came from
    # The curves of the few events on which w is measured again for another detector.
    reference: dict[str, Floats] = field(default_factory=dict)

    @property
    def kinds(self) -> tuple[str, ...]:
        """The default comes first."""
        return KINDS if self.network else KINDS[1:]

    @classmethod
    def train(
        cls, examples: Sequence[Examples], about: dict[str, Any], belle_inputs: bool, threads: int
    ) -> Self:
        """They have no curves yet."""
        found = joined([charges(part.rest) for part in examples])
        flavour = np.concatenate([part.flavour for part in examples])
        ratios = {form: LikelihoodRatio.train(form, found, flavour) for form in FORMS}
        return cls(about, _train_network(examples, belle_inputs), _train_trees(examples, threads), ratios)

    def score(self, kind: str, rest: Jagged) -> Floats:
        """The tagger's log-odds for a B0 or B+; 0 for no tag."""
        if kind == "network" and self.network:
            return evaluate(self.network, graphs_of(rest, (len(self.network.own), len(self.network.like))))
        if kind == "trees":
            inputs, votes = find_seeds(rest)
            return votes.total(self.trees.score(inputs))
        return self.ratios[kind].score(charges(rest))

    def tags_of(self, kind: str, score: Floats, classes: Integers) -> Columns:
        return tags_from(self.curves[kind], score, classes)

    def scores(self, rest: Jagged, classes: Integers, flavour: Integers) -> Columns:
        """What `curves_of` needs of some candidates. `flavour` is the tag B's true one."""
        truth = {"class": classes, "tag_pdg": flavour}
        found = charges(rest)
        ratios = {form: ratio.score(found) for form, ratio in self.ratios.items()}
        return truth | ratios | {kind: self.score(kind, rest) for kind in self.kinds if kind not in ratios}

    def calibrated(self, scores: Columns, reference: Columns) -> Self:
        return replace(self, curves=curves_of(scores), reference=curves_of(reference))

    def moved_to(self, curves: dict[str, Floats]) -> Self:
        """For another detector, in which the reference events give these curves.

        Only the change is taken from them. The decays are the same, so most of their noise cancels.
        """
        moved = {kind: self.curves[kind] + curves[kind] - self.reference[kind] for kind in self.kinds}
        return replace(self, curves={kind: as_probabilities(each) for kind, each in moved.items()})

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {}
        parts = {"trees": self.trees.arrays()} | {form: ratio.arrays() for form, ratio in self.ratios.items()}
        for kind, own in (parts | ({"network": self.network._asdict()} if self.network else {})).items():
            own |= {"curves": self.curves[kind]}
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
            network = (
                checked_network(part("network"), [ALL_INPUTS, BELLE_INPUTS]) if part("network") else None
            )
            kinds = KINDS if network else KINDS[1:]
            curves = {kind: checked_curves(migrated(stored[f"{kind}.curves"]), N_CLASSES) for kind in kinds}
            ratios = {
                form: LikelihoodRatio.from_arrays(form, part(form), about["format"] > 2) for form in FORMS
            }
            trees = Trees.from_arrays(part("trees"), len(VARIABLES))
            return cls(about, network, trees, ratios, curves, sha256, part("reference"))

        return archive.load(name, shipped_taggers(), FORMAT, "train", parse)
