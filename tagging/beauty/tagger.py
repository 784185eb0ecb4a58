"""The tagging stage: it chooses a tagger whose w is true for the sample, and runs it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from y4s.core.columns import take
from y4s.core.errors import InputError
from y4s.core.records import Columns
from y4s.tagging.beauty.rest import rest_of_event
from y4s.tagging.beauty.table import TableTagger
from y4s.tagging.beauty.trained import TrainedTaggers, class_of
from y4s.tagging.conditions import Conditions
from y4s.tagging.settings import TaggingSettings, shipped_taggers
from y4s.vertexing.reconstruction import Vertexed

_OWN_W = "Without tagging.file, w is measured for this detector; `y4s tagger train` makes new taggers for it."
_TRAINED_ANYWAY = "For trained tags, set tagging.tagger=network and tagging.allow_uncalibrated=true."
_NOT_GENERIC = "the tag B does not decay as in the generic events on which the taggers' w is calibrated"


class Tagger:
    """Several threads may share one. `summary` identifies it, and `notices` has what the user should know.

    `remeasure` gives shipped taggers with their w measured for this detector, if none was made for it.
    """

    def __init__(
        self, settings: TaggingSettings, conditions: Conditions, remeasure: Callable[[], TrainedTaggers]
    ) -> None:
        self._conditions = conditions
        self.notices: list[str] = []
        self._trained: TrainedTaggers | None = None
        asked = settings.tagger != "auto" or settings.file is not None
        if not (asked or conditions.generic):
            self.notices.append(f"Flavour tags are drawn from a table, as {_NOT_GENERIC}. {_TRAINED_ANYWAY}")
        if settings.tagger == "table" or self.notices:
            self._table, self.kind = TableTagger(), "table"
            self.summary: dict[str, Any] = {"kind": self.kind}
            return
        stored = self._stored(settings)
        self._trained = trained = stored or remeasure()
        self.kind = trained.kinds[0] if settings.tagger == "auto" else settings.tagger
        if self.kind not in trained.kinds:
            raise InputError(
                f"The tagger {settings.file} has no {self.kind}, only {', '.join(trained.kinds)}."
            )
        self.summary = conditions.summary(self.kind, trained.sha256, trained.about, stored is None)

    @property
    def kinds(self) -> tuple[str, ...]:
        """All those of its file."""
        return self._trained.kinds if self._trained else (self.kind,)

    def _stored(self, settings: TaggingSettings) -> TrainedTaggers | None:
        """The user's file, or else the shipped one for this detector, if there is one."""
        here = self._conditions
        faults = [] if here.generic else [_NOT_GENERIC]
        if settings.file is None:
            shipped = map(TrainedTaggers.load, shipped_taggers())
            trained = next((each for each in shipped if here.is_made_for(each.about)), None)
        elif not here.is_made_for(about := (trained := TrainedTaggers.load(settings.file)).about):
            ids = f"{about['detector']} ({about['detector_id']}), not for this detector ({here.detector_id})"
            faults.append(f"the tagger {settings.file} was made for {ids}")
        if faults:
            notice = settings.admit_uncalibrated(" and ".join(faults), _OWN_W * here.generic)
            self.notices.append(f"{notice} `y4s tagger calibrate` measures it.")
        return trained

    def tag(self, vertexed: Vertexed, true_tags: NDArray[np.int32], seed: int, first_event: int) -> Columns:
        """q, r, w and dw of each candidate. Only the table reads the seed and each event's true tag code."""
        if self._trained is None:
            return take(self._table.tag(true_tags, seed, first_event), vertexed.candidates.event)
        rest = rest_of_event(vertexed, self._conditions.beams, self._conditions.field)
        score = self._trained.score(self.kind, rest)
        return self._trained.tags_of(self.kind, score, class_of(vertexed))
