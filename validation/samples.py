"""What the study works on: samples as flat columns, and the facts about their detector that it needs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from y4s.core.columns import SIDES, take
from y4s.core.errors import InputError
from y4s.core.maths.fourvector import Vector3
from y4s.core.records import Columns, Floats
from y4s.fitting.engine.events import ALONG_AXIS
from y4s.fitting.resolution.function import Resolution
from y4s.fitting.resolution.parameters import Kinematics
from y4s.validation.findings import part_used

SIDE_NAMES = {"sig": "signal vertex", "tag": "tag vertex"}
FEWEST_SELECTED = 300  # below this the single-track fits have next to no events
FULL_SIZE = 50_000  # selected events: what each histogram holds, and what the bands were set for

_POSITIONS = ("x", "y", "z", "x_true", "y_true", "z_true")
_VERTEX = (*_POSITIONS, "t_true", "z_err", "chi2", "ndf", "n_tracks", "xi", "h", "pdg")
_EVENT_COLUMNS = (
    *("selected", "dt", "dt_err", "dt_true", "q", "r", "w", "dw"),
    *("sig_found", "sig_charge", "sig_flavour", "sig_cos_theta", "sig_delta_e", "tag_has_lepton"),
    *(f"{side}_{name}" for side in SIDES for name in _VERTEX),
)
TRACK_COLUMNS = (
    *("d0", "z0", "d0_true", "z0_true", "omega_true", "tan_lambda_true", "cov00", "cov33"),
    *("identity", "n_3d", "n_z"),
)


@dataclass(frozen=True)
class Setup:
    detector: str  # as the report names it
    detector_id: str
    kinematics: Kinematics
    field: float  # T
    axis: Vector3 = (0.0, 0.0, 1.0)  # the unit vector along which Δt is measured
    form: Literal["xi", "h"] = "xi"  # the model's measure of vertex quality
    judged_as: str | None = None  # the detector whose published figures apply, if any

    @property
    def quality(self) -> str:
        return "ξ" if self.form == "xi" else "h"

    @property
    def columns(self) -> list[str]:
        """What the study reads of each event."""
        tilted = self.axis != (0.0, 0.0, 1.0)
        return [*_EVENT_COLUMNS, *(ALONG_AXIS.values() if tilted else ())]


def with_residuals(events: Columns, setup: Setup) -> Columns:
    """The events with both vertices. Their positions give way to residuals along the axis, in cm."""
    columns = take(events, events["sig_found"] & (events["sig_n_tracks"] > 0) & (events["tag_n_tracks"] > 0))

    def along_axis(side: str, suffix: str) -> Floats:
        return np.dot(setup.axis, [columns[f"{side}_{coordinate}{suffix}"] for coordinate in "xyz"])

    true = {side: along_axis(side, "_true") for side in SIDES}
    derived = {f"{side}_dz": along_axis(side, "") - true[side] for side in SIDES}
    derived |= {name: columns.pop(along) for name, along in ALONG_AXIS.items() if along in columns}
    derived["dt_perfect"] = (true["sig"] - true["tag"]) / setup.kinematics.cm_per_ps
    derived["identity"] = columns["tag_z_true"]  # the same with and without secondaries, and no other event's
    dropped = {f"{side}_{name}" for side in SIDES for name in _POSITIONS}
    return {name: column for name, column in columns.items() if name not in dropped} | derived


@dataclass(frozen=True)
class Sample:
    name: str
    vertices: Columns  # from `with_residuals`: before the cuts on quality and Δt
    generated: Mapping[str, Any]  # tau_b0, tau_bplus, delta_m, S and A
    tracks: Columns | None = None
    has_rejected: bool = True  # false if only the selected rows were stored
    tagger: str = "table"
    find_own_model: Callable[[], Resolution] | None = None  # gives the resolution of a default fit

    def __post_init__(self) -> None:
        if self.size < FEWEST_SELECTED:
            raise InputError(
                f"{self.name} has {self.size:,} selected events, and the study needs {FEWEST_SELECTED} or "
                f"more in each sample ({FULL_SIZE:,} for a firm verdict). Use more events."
            )
        if len(np.unique(self.vertices["identity"])) < len(self.vertices["identity"]):
            raise InputError(f"{self.name} holds the same events twice. Give each sample once.")
        for name in ("sig_dz", "tag_dz", "sig_z_err", "tag_z_err", "dt", "dt_true"):
            column = self.selected[name]
            if not np.isfinite(column).all() or (name.endswith("_err") and column.min() <= 0):
                raise InputError(f"{self.name} has selected events with an impossible {name}.")

    @cached_property
    def selected(self) -> Columns:
        return take(self.vertices, self.vertices["selected"])

    @cached_property
    def own_model(self) -> Resolution:
        assert self.find_own_model is not None
        return self.find_own_model()

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self.vertices["selected"]))

    @property
    def charged(self) -> bool:
        """Whether most events are B⁺B⁻."""
        return 2 * int(np.count_nonzero(self.selected["sig_charge"])) > self.size

    @property
    def species(self) -> str:
        return "bplus" if self.charged else "b0"

    @property
    def lifetime(self) -> float:
        return self.generated[f"tau_{self.species}"]

    @property
    def physics(self) -> dict[str, float]:
        """What a fit takes as known, or starts from."""
        names = "tau_b0", "tau_bplus", "delta_m"
        return {name: self.generated[name] for name in names if self.generated.get(name) is not None}

    @property
    def mixes(self) -> bool:
        """Whether it is a B⁰ decay that shows its flavour."""
        events = self.selected
        return bool(
            self.generated.get("delta_m") and events["sig_flavour"].all() and not events["sig_charge"].any()
        )

    @cached_property
    def shown(self) -> Columns:
        """What the histograms hold: the first selected events of the main B species."""
        rows = np.flatnonzero((self.selected["sig_charge"] != 0) == self.charged)
        return take(self.selected, rows[:FULL_SIZE])

    @property
    def part_shown(self) -> str:
        return part_used("the first events", len(self.shown["dt"]), self.size)


class Mode(NamedTuple):
    """One signal decay, as it is and with all secondaries decaying at once (the paper's section 4.2)."""

    nominal: Sample
    special: Sample


def of_kind(columns: Columns, kind: str, *sides: str) -> Columns:
    """The events whose vertices on these sides are all "multi"-track, or all "single"-track."""
    wanted = [(columns[f"{side}_n_tracks"] == 1) == (kind == "single") for side in sides]
    return take(columns, np.logical_and.reduce(wanted))
