"""Parameter sets of the resolution function: what they hold, what they are for, and their files."""

import math
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import BeforeValidator, Field, PlainSerializer, model_validator

from y4s.core.beams import B_PAIR_THRESHOLD, Beams
from y4s.core.constants import C_LIGHT, M_B0, M_BPLUS
from y4s.core.errors import InputError, blamed_on, did_you_mean
from y4s.core.output_files import behind_links, complete_or_absent, keeping_inputs
from y4s.core.settings import Section, read_toml, validated

FORMAT = 3  # 2 added our own model's forms and coefficients, so a set of format 1 reads as it is
_SINCE_FORMAT_3 = ("right_tags", "clearer_tags")  # quantities of our own model; an older set has them at 0
DATA = Path(__file__).parents[1] / "data"
BACKGROUNDS = DATA / "backgrounds.toml"
HADRON_MODEL = DATA / "hadron-collider.toml"
SPECIES = ("b0", "bplus")

_DETECTOR = ("s0_sig", "s1_sig", "s0_tag", "s1_tag", "s_main", "s_tail", "f_tail")
_OUTLIERS = ("sigma_ol", "f_ol_multi", "f_ol_single")
SCALE_FACTORS = _DETECTOR + _OUTLIERS  # what the paper's lifetime fit floats beside the two lifetimes
SMOOTH_FORMS = ("full", "reduced")  # of our own model
SMOOTH_SCALES = ("scale_core", "scale_shift", "scale_tail", "scale_outliers")
_NP_XI = ("f_delta", "f_p", "tau0_p", "tau1_p", "tau0_n", "tau1_n")
_NP_H_MULTI = (
    *("prompt0", "prompt0_lepton", "prompt_sigma", "prompt_h", "prompt_sigma_h", "f_n"),
    *(f"tau{term}_{tail}" for tail in "pn" for term in range(4)),
)
_NP_H_SINGLE = ("f_delta", "f_p", "tau_p", "tau_n")
_LIMITS = {  # by name, without the ending that says which vertices it is for
    **dict.fromkeys(["f_tail", "f_ol", "f_delta", "f_p", "f_n"], (0.0, 1.0)),
    **dict.fromkeys(["s1_sig", "s1_tag"], (0.0, 100.0)),
    **dict.fromkeys(["s0_sig", "s0_tag", "s_main", "s_tail", "s_np", "tau_p", "tau_n"], (0.01, 100.0)),
    **dict.fromkeys(["scale_core", "scale_shift", "scale_tail"], (0.01, 100.0)),
    "scale_outliers": (0.0, 1000.0),
    "sigma_ol": (1.0, 200.0),  # wider is flat within the window
}


def non_primary_names(form: str, species: str, kind: str) -> list[str]:
    """The parameters of R_np for "b0" or "bplus", and "multi" or "single"."""
    stems = _NP_XI if form == "xi" else _NP_H_MULTI if kind == "multi" else _NP_H_SINGLE
    return [f"{stem}_{species}_{kind}" for stem in stems]


def papers_names(form: str) -> list[str]:
    """All parameters of the form "xi" or "h"."""
    shapes = [n for b in SPECIES for kind in ("multi", "single") for n in non_primary_names(form, b, kind)]
    return [*SCALE_FACTORS, *(["s_np"] if form == "h" else []), *shapes]


def limits(name: str) -> tuple[float, float]:
    """The range in which a set's parameter has a meaning."""
    return _LIMITS.get(re.sub(r"(_b0|_bplus)?_(multi|single)$", "", name), (-math.inf, math.inf))


class Kinematics(Section):
    """What turns a distance into Δt, and what R_k needs."""

    beta_gamma: float = Field(ge=0.1, le=10)  # Δt = Δz / βγc
    sqrt_s: float = Field(gt=B_PAIR_THRESHOLD, lt=10.7)  # GeV
    axis_cosine: float = Field(default=1.0, gt=0.9, le=1)  # of the angle from the boost to Δz's axis

    @classmethod
    def from_beams(cls, beams: Beams, along_boost: bool = False) -> Self:
        cosine = 1.0 if along_boost else abs(beams.momentum[3]) / (beams.beta_gamma * beams.sqrt_s)
        return cls(beta_gamma=beams.beta_gamma, sqrt_s=beams.sqrt_s, axis_cosine=min(cosine, 1.0))

    @model_validator(mode="after")
    def _both_fly_forward(self) -> Self:
        a, c_max = self.boost_ratio(charged=True)
        if c_max > 0.6 * a:
            raise ValueError("the boost is too small, beside the B's own motion, for Δz to measure Δt")
        return self

    @property
    def cm_per_ps(self) -> float:
        return self.beta_gamma * C_LIGHT

    def boost_ratio(self, charged: bool) -> tuple[float, float]:
        """(a, c) with (βγ)_B / (βγ)_Υ = a + c cos θ, Eq. (20)."""
        mass, energy = M_BPLUS if charged else M_B0, self.sqrt_s / 2
        beta = self.beta_gamma / math.hypot(1.0, self.beta_gamma)
        return self.axis_cosine * energy / mass, math.sqrt(energy**2 - mass**2) / (beta * mass)


# Numbers that a file holds as one line of text, where a TOML list would take a line for each.
Row = Annotated[
    list[float],
    BeforeValidator(lambda row: row.split() if isinstance(row, str) else row),
    PlainSerializer(lambda row: " ".join(map(repr, row))),
]


class Measurement(Section):
    value: float
    error: float = Field(default=0.0, ge=0)


class ParameterSet(Section):
    """The numbers of one resolution function. It may leave out the R_np of B0 or of B+."""

    format: Literal[3] = 3
    form: Literal["xi", "h", "full", "reduced"] = "xi"  # the paper's, Belle's of 2010, or one of our own
    source: str
    detector: str  # what the set describes
    detector_id: str | None = None  # of the sample that it was calibrated on; none for a published set
    decay: str | None = None  # whose signal vertex our own model was calibrated on
    kinematics: Kinematics
    parameters: dict[str, Measurement]
    features: dict[str, Row] | None = None  # of our own model, each with the two ends of the range seen
    coefficients: dict[str, Row] | None = None  # for each of its quantities, one for each feature

    def __repr__(self) -> str:
        decay = f" and {self.decay}" if self.decay else ""
        return f"<Resolution set in the form '{self.form}' for {self.detector}{decay}: {self.source}>"

    @property
    def is_smooth(self) -> bool:
        return self.form in SMOOTH_FORMS

    @model_validator(mode="after")
    def _complete_and_in_range(self) -> Self:
        if not self.is_smooth and (self.features or self.coefficients):
            raise ValueError(f"the form '{self.form}' has no features or coefficients")
        known = required = [*SMOOTH_SCALES, "sigma_ol"] if self.is_smooth else papers_names(self.form)
        for species in SPECIES:
            if not any(f"_{species}_" in name for name in self.parameters):
                required = [name for name in required if f"_{species}_" not in name]
        for name, measurement in self.parameters.items():
            if name not in known:
                raise ValueError(f"there is no parameter '{name}'.{did_you_mean(name, known)}")
            low, high = limits(name)
            if not low <= measurement.value <= high:
                raise ValueError(f"{name} = {measurement.value} is outside [{low}, {high}]")
        if missing := [name for name in required if name not in self.parameters]:
            raise ValueError(f"parameters are missing: {', '.join(missing)}")
        return self

    @property
    def values(self) -> dict[str, float]:
        return {name: measurement.value for name, measurement in self.parameters.items()}

    @property
    def errors(self) -> dict[str, float]:
        return {name: measurement.error for name, measurement in self.parameters.items()}

    def updated(
        self,
        values: Mapping[str, float] | None = None,
        errors: Mapping[str, float] | None = None,
        **fields: Any,
    ) -> "ParameterSet":
        """A checked copy with other values, errors or fields, such as `detector=`."""
        content = self.model_dump() | fields
        for key, changes in ("value", values), ("error", errors):
            for name, number in (changes or {}).items():
                content["parameters"].setdefault(name, {})[key] = float(number)
        return validated(ParameterSet, content)

    @cached_property
    def made_from(self) -> list[Path]:
        """The files that its calibration read, which `save` never replaces."""
        return []

    def save(self, path: str | Path, force: bool = False) -> None:
        if (suffix := behind_links(Path(path)).suffix.lower()) in (".root", ".parquet", ".hepmc"):
            raise InputError(f"{path} is the name of a {suffix} sample, and a resolution set is a TOML file.")
        with keeping_inputs(self.made_from), complete_or_absent(path, force) as partial:
            partial.write_text(tomli_w.dumps(self.model_dump(exclude_none=True)), encoding="utf-8")


def shipped_sets() -> list[str]:
    return sorted(path.stem for path in DATA.glob("*.toml") if path not in (BACKGROUNDS, HADRON_MODEL))


def load_set(name: str | Path) -> ParameterSet:
    """A shipped set by its name, or a file that `ParameterSet.save` or `y4s validate` wrote."""
    path = DATA / f"{name}.toml" if name in shipped_sets() else Path(name)
    if not path.is_file():
        raise InputError(
            f"'{name}' is neither a file nor one of the resolution sets {', '.join(shipped_sets())}."
            + did_you_mean(str(name), shipped_sets())
        )
    content = read_toml(path)
    if content.get("format") not in (1, 2, FORMAT):
        raise InputError(
            f"{path} has format = {content.get('format')!r}; a resolution set has format = 1, 2 or {FORMAT}"
        )
    with blamed_on(path):
        found = validated(ParameterSet, content | {"format": FORMAT})
    if content["format"] < 3 and found.features and found.coefficients:
        zeros = dict.fromkeys(_SINCE_FORMAT_3, [0.0] * len(found.features))
        return found.updated(coefficients=found.coefficients | zeros)
    return found
