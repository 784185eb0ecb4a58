"""What a fit is given: samples or tables, a map of their columns and units, and a resolution set."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import awkward as ak
import numpy as np

from y4s.core.beams import Beams
from y4s.core.columns import NamedColumns, in_memory
from y4s.core.errors import InputError, Y4SWarning, did_you_mean
from y4s.core.records import Columns
from y4s.fitting.bfactory.selection import wanted_columns
from y4s.fitting.engine.events import ALONG_AXIS
from y4s.fitting.resolution.function import Resolution
from y4s.fitting.resolution.parameters import Kinematics, ParameterSet, load_set, shipped_sets
from y4s.samples.events import DESCRIPTION, Description
from y4s.samples.reading import info, read
from y4s.tables import as_numbers, is_our_sample, open_table

_LENGTHS = {"cm": 1.0, "mm": 0.1, "um": 1e-4, "µm": 1e-4, "μm": 1e-4, "m": 100.0}
_TIMES = {"ps": 1.0, "fs": 1e-3, "ns": 1e3, "s": 1e12}
_ENERGIES = {"GeV": 1.0, "MeV": 1e-3}
_WIDEST_WINDOW = 1e4  # ps
OUR_COLUMNS = ("event", "sig_mode")  # read from y4s samples, to check that they belong in one fit
_IF_ABSENT = {
    "sig_cos_theta": " If the B's angle was not measured, give sig_cos_theta=nan.",
    "sig_charge": " For a file of B0 give sig_charge=0, and for one of B± give sig_charge=1.",
}


class Mapped(NamedTuple):
    """Where one of our columns comes from: another column with its unit, or a constant for each table."""

    column: str = ""  # with no constants either, the column is to be ignored
    unit: str | None = None
    constants: tuple[float, ...] = ()

    @classmethod
    def parse(cls, given: Any) -> "Mapped":
        """From "DeltaT", "DeltaT:ns", ("DeltaT", "ns"), a number, or numbers as a list or as "0,1"."""
        if isinstance(given, tuple | list) and given and isinstance(given[0], str):
            return cls(*given)
        try:
            parts = given.split(",") if isinstance(given, str) else np.atleast_1d(given)
            return cls(constants=tuple(float(part) for part in parts))
        except (ValueError, TypeError):
            column, colon, unit = str(given or "").rpartition(":")
            return cls(column.strip(), unit.strip()) if colon else cls(unit.strip())


@dataclass
class Source:
    label: str
    table: NamedColumns
    description: Description | None  # for one of our own samples

    def __post_init__(self) -> None:
        if self.description and self.description["generated"].get("continuum"):
            raise InputError(
                f"{self.label} holds continuum events, which have no B pair. "
                "For their charm tags, see `y4s tagger evaluate-charm`."
            )

    @classmethod
    def open(cls, given: Any, number: int, tree: str | None, landmark: str) -> "Source":
        if not isinstance(given, str | Path):
            description = given.attrs.get(DESCRIPTION) if isinstance(given, ak.Array) else None
            return cls(f"sample {number}", in_memory(given), description)
        path = Path(given)
        try:
            if not is_our_sample(path):
                return cls(str(path), open_table(path, tree), None)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        stored = info(path)
        table = NamedColumns(stored.columns, lambda names: in_memory(read(path, names)).read(names))
        return cls(str(path), table, stored.description)

    def find(self, name: str) -> str | None:
        """The table's own spelling of a name: sig_z_err may be sig.z_err, or in capitals."""
        spelled = [
            own for own in self.table.names if own.lower().replace(".", "_") == name.lower().replace(".", "_")
        ]
        return name if name in self.table.names else spelled[0] if len(spelled) == 1 else None

    def columns(self, kind: str, model: Resolution, mapping: Mapping[str, Mapped], index: int) -> Columns:
        """The fit's columns in our units. `index` picks this table's constants."""
        if self.description and self.description["stage"] != "full":
            raise InputError("it was made with --stage gen, so it has no measured vertices")
        required, optional = wanted_columns(kind, model)
        ours = OUR_COLUMNS if self.description else ()
        return self.read(required, [*optional, *ours], mapping, index, model.kinematics)

    def read(
        self,
        required: Sequence[str],
        optional: Sequence[str],
        mapping: Mapping[str, Mapped],
        index: int,
        kinematics: Kinematics | None = None,
    ) -> Columns:
        """These columns in our units. The first is the fit's main one."""
        found, constants, main = {}, {}, required[0]
        for name in dict.fromkeys([*required, *optional]):
            along_axis = name in ALONG_AXIS and self.find(ALONG_AXIS[name])
            mapped = mapping.get(name, Mapped(along_axis or name))
            if mapped.constants:
                constants[name] = mapped.constants[index % len(mapped.constants)]
            elif mapped.column and (own := self.find(mapped.column)):
                found[name] = own
            elif name in required or (name in mapping and mapped.column):
                hint = did_you_mean(mapped.column, self.table.names)
                raise InputError(
                    f"there is no column '{mapped.column or name}'.{hint}"
                    f" Say where it is with --column {name}=COLUMN[:UNIT].{_IF_ABSENT.get(name, '')}"
                )
        if main not in found:
            raise InputError(f"{main} must be a column, not a constant")
        distinct = list(dict.fromkeys(found.values()))
        values = {
            own: as_numbers(raw, own) for own, raw in zip(distinct, self.table.read(distinct), strict=True)
        }
        columns = {name: values[own] for name, own in found.items()}
        if len({len(column) for column in columns.values()}) > 1:
            raise InputError("its columns differ in length")
        for name in columns.keys() & mapping.keys():
            columns[name] = columns[name] * _unit_factor(name, mapping[name].unit, kinematics)
        return columns | {name: np.full(len(columns[main]), value) for name, value in constants.items()}


def _unit_factor(name: str, unit: str | None, kinematics: Kinematics | None) -> float:
    """Δt may be given as a distance, and a vertex error as a time; βγc converts them."""
    scale, factors = kinematics.cm_per_ps if kinematics else np.nan, {}
    if name == "dt":
        factors = _TIMES | {length: size / scale for length, size in _LENGTHS.items()}
    elif name.endswith("_z_err"):
        factors = _LENGTHS | {time: size * scale for time, size in _TIMES.items()}
    elif name in ("t", "t_err"):
        factors = _TIMES
    elif name in ("sig_mbc", "sig_delta_e", "mass"):
        factors = _ENERGIES
    if unit is not None and unit not in factors:
        raise InputError(f"'{unit}' is no unit for {name}, which takes {', '.join(factors) or 'none'}")
    return 1.0 if unit is None else factors[unit]


def column_map(columns: Mapping[str, Any] | None, n_sources: int) -> dict[str, Mapped]:
    mapping = {name.replace(".", "_"): Mapped.parse(given) for name, given in (columns or {}).items()}
    for name, mapped in mapping.items():
        if len(mapped.constants) not in (0, 1, n_sources):
            raise InputError(f"{name} has {len(mapped.constants)} constants, for {n_sources} files")
    return mapping


def sample_kinematics(description: Description) -> Kinematics:
    settings = description["settings"]
    return Kinematics.from_beams(Beams(**settings["beams"]), settings["vertexing"]["dt_axis"] == "boost")


def choose_model(
    descriptions: Sequence[Description | None],
    resolution: str | Path | ParameterSet | None,
    window: float,
    beta_gamma: float | None = None,
) -> Resolution:
    """The named set, or else the one calibrated for the samples' detector; with the samples' own beams."""
    if not 0 < window <= _WIDEST_WINDOW:
        raise InputError(f"the Δt window must be above 0 and at most {_WIDEST_WINDOW:g} ps, not {window}")
    ours = [description for description in descriptions if description]
    if len({(d["detector_id"], d["settings"]["gen"].get("secondary_lifetimes")) for d in ours}) > 1:
        raise InputError(
            "the samples were made with different detectors, or only some with secondary lifetimes"
        )
    if resolution is None:
        resolution = _calibrated_set(ours[0] if len(ours) == len(descriptions) else None)
    chosen = resolution if isinstance(resolution, ParameterSet) else load_set(resolution)
    if not ours:
        if beta_gamma is not None:
            chosen = chosen.updated(kinematics=chosen.kinematics.model_dump() | {"beta_gamma": beta_gamma})
        return Resolution(chosen, window=window)
    if beta_gamma is not None:
        raise InputError("a y4s sample carries its own beams; --beta-gamma is for other data")
    if chosen.detector_id != ours[0]["detector_id"]:
        other = " with other settings" if chosen.detector == ours[0]["detector"] else ""
        warnings.warn(
            f"The resolution set was made for {chosen.detector}{other}, not for this sample's detector "
            f"({_detector_text(ours[0])}). The result may be biased.",
            Y4SWarning,
            stacklevel=4,
        )
    values = {} if ours[0]["settings"]["gen"].get("secondary_lifetimes", True) else _without_r_np(chosen)
    if not values and any(d["generated"].get("generic_tag") is False for d in ours):
        warnings.warn(
            "The tag B does not decay as in the default table, on which R_np is calibrated. The result may "
            "be biased; float the parameters of R_np, such as 'f_delta_*'.",
            Y4SWarning,
            stacklevel=4,
        )
    window = min(window, ours[0]["settings"]["vertexing"]["max_dt"])  # the sample has no events beyond
    return Resolution(chosen, values, kinematics=sample_kinematics(ours[0]), window=window)


def _without_r_np(chosen: ParameterSet) -> dict[str, float]:
    """The values that make R_np a δ function, as it is when no secondary particle flies."""
    ones = {name: 1.0 for name in chosen.parameters if name.startswith(("f_delta", "prompt0"))}
    return ones | {name: 0.0 for name in chosen.parameters if name.startswith(("f_n_", "prompt_"))}


def _detector_text(description: Description) -> str:
    changed = [key for key in description["changed"] if key.startswith(("beams", "detector", "vertexing"))]
    return description["detector"] + (f" with {', '.join(changed)} changed" if changed else "")


def _calibrated_set(description: Description | None) -> ParameterSet:
    if description is None:
        raise InputError(
            "data that y4s did not make need --resolution: a file, or one of " + ", ".join(shipped_sets())
        )
    for candidate in map(load_set, shipped_sets()):
        if candidate.detector_id == description["detector_id"]:
            return candidate
    raise InputError(
        f"no shipped resolution set is calibrated for this detector ({_detector_text(description)}). Run "
        "`y4s validate` with the same detector and settings, and give the set that it writes as --resolution."
    )
