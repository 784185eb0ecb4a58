"""The tagging stage: it chooses a tagger whose w is true for the sample, and runs it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from y4s.core.beams import Beams
from y4s.core.columns import take
from y4s.core.errors import InputError
from y4s.core.records import Columns
from y4s.tagging.beauty.rest import rest_of_event
from y4s.tagging.beauty.table import TableTagger
from y4s.tagging.beauty.trained import TrainedTaggers, class_of
from y4s.tagging.settings import TaggingSettings, shipped_taggers
from y4s.vertexing.reconstruction import Vertexed

_TRAIN = (
    "To make one, run `y4s tagger train -o my.npz` with the same --detector, --config and --set, "
    "then add --set tagging.file=my.npz."
)
_TREES_ANYWAY = "For the trees all the same, set tagging.tagger=trees and tagging.allow_uncalibrated=true."
_NOT_GENERIC = "the tag B does not decay as in the generic events on which the taggers' w is calibrated"


class Tagger:
    """Several threads may share one. `summary` identifies it, and `notices` has what the user should know.

    `generic_tag` says that the tag B decays as in training: by the master table, with secondary lifetimes.
    """

    def __init__(
        self,
        settings: TaggingSettings,
        beams: Beams,
        field: float,
        detector_id: str,
        generic_tag: bool = True,
    ) -> None:
        self._beams, self._field = beams, field
        self.notices: list[str] = []
        self._trained = (
            None if settings.tagger == "table" else self._choose(settings, detector_id, generic_tag)
        )
        if self._trained is None:
            self._table, self.kind = TableTagger(), "table"
            self.summary: dict[str, Any] = {"kind": self.kind}
        else:
            self.kind = "trees" if settings.tagger == "auto" else settings.tagger
            made_for = {name: self._trained.about[name] for name in ("detector", "detector_id")}
            self.summary = {"kind": self.kind, "sha256": self._trained.sha256} | made_for

    def _choose(
        self, settings: TaggingSettings, detector_id: str, generic_tag: bool
    ) -> TrainedTaggers | None:
        """None for the table, which only a user who asked for nothing in particular gets."""
        asked = settings.tagger != "auto" or settings.file is not None
        names = shipped_taggers() if settings.file is None else [settings.file]
        fitting = (
            found
            for found in map(TrainedTaggers.load, names)
            if settings.file is not None or found.about["detector_id"] == detector_id
        )
        trained = next(fitting, None)
        if trained is None and asked:
            raise InputError(f"No shipped tagger was trained for this detector. {_TRAIN}")
        if not asked and (trained is None or not generic_tag):
            reason = "no shipped tagger was trained for this detector" if generic_tag else _NOT_GENERIC
            remedy = _TRAIN if generic_tag else _TREES_ANYWAY
            self.notices.append(f"Flavour tags are drawn from a table, as {reason}. {remedy}")
            return None
        assert trained is not None
        faults = [] if generic_tag else [_NOT_GENERIC]
        if (own := trained.about["detector_id"]) != detector_id:
            made_for = f"{trained.about['detector']} ({own}), not for this detector ({detector_id})"
            faults.append(f"the tagger {settings.file} was made for {made_for}")
        if faults:
            remedy = _TRAIN.replace("one", "a tagger for it") if generic_tag else ""
            notice = settings.admit_uncalibrated(" and ".join(faults), remedy)
            self.notices.append(f"{notice} `y4s tagger calibrate` measures it.")
        return trained

    def tag(self, vertexed: Vertexed, true_tags: NDArray[np.int32], seed: int, first_event: int) -> Columns:
        """q, r, w and dw of each candidate. Only the table reads the seed and each event's true tag code."""
        if self._trained is None:
            return take(self._table.tag(true_tags, seed, first_event), vertexed.candidates.event)
        score = self._trained.score(self.kind, rest_of_event(vertexed, self._beams, self._field))
        return self._trained.tags_of(self.kind, score, class_of(vertexed))
