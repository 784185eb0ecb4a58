"""The charm flavour tagger: its trees, its file, and the stage that tags a continuum sample's signal D0."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from y4s.core.beams import Beams
from y4s.core.errors import InputError
from y4s.core.records import Columns, Floats, Integers
from y4s.tagging import archive
from y4s.tagging.charm.inputs import CONJUGATE, VARIABLES, Ranked, ranked_inputs
from y4s.tagging.conditions import Conditions
from y4s.tagging.curves import checked_curves, fit_curves, tags_from
from y4s.tagging.settings import TaggingSettings, shipped_taggers
from y4s.tagging.trees import Trees
from y4s.vertexing.reconstruction import Vertexed

FORMAT = 2  # a change to the inputs needs a new one
COMMAND = "train-charm"
D0_CODE = 421


def log_odds(trees: Trees, ranked: Ranked) -> Floats:
    """For a D0 rather than a D̄0. An event without tracks is its own conjugate, and gets 0 for no tag.

    Trees learn the two charges apart, and alone would give a Δw of up to 0.03 in a bin of r.
    """
    return 0.5 * (trees.score(ranked.inputs) - trees.score(ranked.inputs[CONJUGATE]))


def curves_of(score: Floats, flavour: Integers) -> Floats:
    """All D0 are of one class."""
    return fit_curves(score, flavour, np.zeros(len(score), np.int64), 1)


def measured_inputs(vertexed: Vertexed, beams: Beams, field: float) -> Ranked:
    return ranked_inputs(
        vertexed, np.array([vertexed.columns[f"sig_p{axis}"] for axis in "xyz"]), beams, field
    )


@dataclass(frozen=True)
class CharmTagger:
    about: dict[str, Any]  # "detector", "detector_id", and how it was trained
    trees: Trees
    curves: Floats  # [1, w or Δw, knot]
    sha256: str = ""  # of the file that it came from

    def tags_of(self, score: Floats) -> Columns:
        """q, r, w and dw. q is +1 for a D0."""
        return tags_from(self.curves, score, np.zeros(len(score), np.int64))

    def save(self, path: Path) -> None:
        about = {"format": FORMAT, "command": COMMAND} | self.about
        archive.save(path, about, self.trees.arrays() | {"curves": self.curves})

    @classmethod
    def load(cls, name: str | Path) -> "CharmTagger":
        def parse(about: dict[str, Any], stored: archive.Arrays, sha256: str) -> CharmTagger:
            trees = Trees.from_arrays(stored, len(VARIABLES))
            return cls(about, trees, checked_curves(stored["curves"], 1), sha256)

        return archive.load(name, shipped_taggers(charm=True), FORMAT, COMMAND, parse)


class CharmTagging:
    """The tagging stage of continuum events, like `Tagger`. Where w would not be true it gives no columns.

    `nearest` names the shipped tagger to use. `signal` is the signal hadron's PDG code, if there is one.
    """

    def __init__(
        self,
        settings: TaggingSettings,
        conditions: Conditions,
        nearest: Callable[[], str],
        remeasure: Callable[[CharmTagger], CharmTagger],
        signal: int | None,
    ) -> None:
        self._beams, self._field = conditions.beams, conditions.field
        self.notices: list[str] = []
        self.trained: CharmTagger | None = None
        self.summary: dict[str, Any] | None = None
        if settings.tagger not in ("auto", "trees"):
            raise InputError(f"The tagger '{settings.tagger}' is for B pairs, not for continuum events.")
        asked = settings.tagger == "trees" or settings.file is not None
        if signal != D0_CODE:
            if asked:
                raise InputError("The charm tagger needs a signal D0, as ccbar-kpi has.")
            return
        faults = (
            [] if conditions.generic else ["the rest of the event is not that of generic c anti-c events"]
        )
        if faults and not (asked or settings.allow_uncalibrated):
            remedy = "For tags all the same, set tagging.allow_uncalibrated=true."
            self.notices.append(f"The D0's flavour is not tagged, as {faults[0]}. {remedy}")
            return
        stored = CharmTagger.load(settings.file or nearest())
        is_foreign = not conditions.is_made_for(stored.about)
        if is_foreign and settings.file:
            faults.append(f"the charm tagger was made for {stored.about['detector']}, not for this detector")
        if faults:
            self.notices.append(settings.admit_uncalibrated(" and ".join(faults)))
        remeasured = is_foreign and not settings.file
        self.trained = remeasure(stored) if remeasured else stored
        self.summary = conditions.summary("charm", stored.sha256, stored.about, remeasured)

    def tag(self, vertexed: Vertexed) -> Columns:
        """It reads the tracks and the signal's measured momentum alone."""
        if self.trained is None:
            return {}
        ranked = measured_inputs(vertexed, self._beams, self._field)
        return self.trained.tags_of(log_odds(self.trained.trees, ranked))
