"""What a tagger must know of the sample that it is to tag."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from y4s.core.beams import Beams


class Conditions(NamedTuple):
    beams: Beams
    field: float  # T
    first_radius: float  # of the silicon, cm
    detector_id: str
    is_made_for: Callable[[Mapping[str, Any]], bool]  # whether a file with this `about` is for this detector
    generic: bool = True  # the rest of the event decays as in training: by the master table, and with flight

    def distance(self, other: "Conditions") -> float:
        """The boost shapes what a tagger sees, and the first radius how well it sees displaced tracks."""
        ratios = self.beams.beta_gamma / other.beams.beta_gamma, self.first_radius / other.first_radius
        return sum(abs(math.log(ratio)) for ratio in ratios)

    def summary(self, kind: str, sha256: str, about: Mapping[str, Any], remeasured: bool) -> dict[str, Any]:
        """Names a trained tagger in a sample's description."""
        named = {"kind": kind, "sha256": sha256} | {key: about[key] for key in ("detector", "detector_id")}
        return named | ({"w_measured_for": self.detector_id} if remeasured else {})
