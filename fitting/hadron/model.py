"""The hadron-collider model's file: ranges, knots, categories, and the parameters that they share."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field

from y4s.core.errors import InputError, blamed_on, did_you_mean
from y4s.core.settings import Section, read_toml, validated
from y4s.fitting.resolution.parameters import HADRON_MODEL

TAGGERS = ("os", "ss")
TAG_LABELS = {"untagged": (), "os": ("os",), "ss": ("ss",), "both": TAGGERS}  # the taggers that gave a tag
OBSERVABLES = ("mass", "t", "t_err", "d_os", "eta_os", "d_ss", "eta_ss")
SPECIES = ("sig", "bkg")
DEFAULT_MARK = "from_default_model"  # a column of the toys whose fit needs no other model
_WRITTEN = ("is_background", "flavour_true", DEFAULT_MARK, "category_index", "sweight_sig", "sweight_bkg")
_MOST_KNOTS = 100
_NARROWEST = 1e-4  # ps, for a floating width of the resolution
_STEEPEST = 30.0  # e-foldings of the background across the mass range
_ANY, _POSITIVE, _SHARE, _ASYMMETRY = (-math.inf, math.inf), (0.0, math.inf), (0.0, 1.0), (-1.0, 1.0)


class DensityRole(NamedTuple):
    """A place in the density, which each category fills with a parameter or a list of them."""

    limits: tuple[float, float]
    is_list: bool = False
    optional: bool = False  # if it is not given, it is 0 or empty


MASS_ROLES = {
    "mass_mean": DensityRole(_ANY),
    "mass_sigma": DensityRole((1e-5, math.inf)),
    "mass_lambda": DensityRole((-100.0, -0.01)),
    "mass_beta": DensityRole(_ANY, optional=True),
    **{f"mass_{name}": DensityRole((0.01, math.inf)) for name in ("a1", "n1", "a2", "n2")},
    "bkg_slope": DensityRole(_ANY),
}
RESOLUTION_ROLES = {
    "res_scale": DensityRole(_POSITIVE, True),
    "res_offset": DensityRole(_ANY, True),
    "res_fraction": DensityRole(_SHARE, True, True),
    "res_bias": DensityRole(_ANY, optional=True),
}
ERROR_ROLES = {
    f"{species}_err_{name}": DensityRole(limits, True, name == "fraction")
    for species in SPECIES
    for name, limits in {"median": (1e-4, 100.0), "width": (0.01, 10.0), "fraction": _SHARE}.items()
}
CALIBRATION = {"p0": DensityRole(_SHARE), "p1": DensityRole(_ANY), "mean_eta": DensityRole(_SHARE)}
CALIBRATION |= {"dp0": DensityRole(_ASYMMETRY, optional=True), "dp1": DensityRole(_ANY, optional=True)}
_TAGGER_ROLES = CALIBRATION | {f"{species}_eta": DensityRole(_POSITIVE, True) for species in SPECIES}
_TAGGER_ROLES |= {"bkg_asymmetry": DensityRole(_ASYMMETRY, optional=True)}
ROLES = {
    "S": DensityRole(_ANY),
    "C": DensityRole(_ANY),
    "tau_b0": DensityRole((0.01, 100.0)),
    "delta_m": DensityRole((0.0, 100.0)),
    "production_asymmetry": DensityRole(_ASYMMETRY, optional=True),
    **{f"{tagger}_{name}": role for tagger in TAGGERS for name, role in _TAGGER_ROLES.items()},
    **MASS_ROLES,
    "acceptance": DensityRole(_POSITIVE, True),
    **RESOLUTION_ROLES,
    "bkg_tau": DensityRole((0.01, 100.0), True),
    "bkg_fraction": DensityRole(_SHARE, True, True),
    **ERROR_ROLES,
}
# Sums of components: the list that counts them, the lists as long, and the fractions, which are one fewer.
_MIXTURES = [("res_scale", "res_offset", "res_fraction"), ("bkg_tau", "bkg_tau", "bkg_fraction")]
_MIXTURES += [(f"{s}_err_median", f"{s}_err_width", f"{s}_err_fraction") for s in SPECIES]


class Entry(Section):
    value: float
    free: bool | None = None
    error: float | None = Field(default=None, gt=0)  # of a Gaussian constraint, within which it floats

    @property
    def floats(self) -> bool:
        return self.error is not None if self.free is None else self.free


def _as_tables(given: Any) -> list[Any]:
    items = given if isinstance(given, list) else [given]
    return [item if isinstance(item, dict) else {"value": item} for item in items]


ParameterTable = dict[str, Annotated[list[Entry], BeforeValidator(_as_tables)]]


class _Yields(Section):
    sig: float = Field(gt=0)
    bkg: float = Field(ge=0)


class _File(Section):
    format: Literal[1]
    source: str = ""
    ranges: dict[Literal["mass", "t", "t_err"], tuple[float, float]]
    knots: dict[Literal["acceptance", "os", "ss"], tuple[float, ...]] = Field(default_factory=dict)
    splits: dict[str, dict[str, int]] = Field(default_factory=dict)
    categories: dict[str, _Yields] = Field(min_length=1, max_length=1000)
    parameters: ParameterTable
    where: dict[str, ParameterTable] = Field(default_factory=dict)


class Category(NamedTuple):
    name: str
    selection: dict[str, int]  # the value of each column that splits the sample
    taggers: tuple[str, ...]
    names: dict[str, list[str]]  # the parameters in each role; "n_sig" and "n_bkg" are the yields

    def view(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The value, or list of values, in each role."""
        found = {role: [values[name] for name in names] for role, names in self.names.items()}
        return {
            role: items if role in ROLES and ROLES[role].is_list else items[0]
            for role, items in found.items()
        }


@dataclass(frozen=True)
class HadronModel:
    label: str
    ranges: dict[str, tuple[float, float]]
    knots: dict[str, tuple[float, ...]]
    categories: list[Category]
    parameters: dict[str, Entry]
    limits: dict[str, tuple[float, float]]

    @property
    def values(self) -> dict[str, float]:
        return {name: parameter.value for name, parameter in self.parameters.items()}

    @property
    def n_signal(self) -> float:
        return sum(self.parameters[category.names["n_sig"][0]].value for category in self.categories)

    @property
    def taggers(self) -> list[str]:
        return [tagger for tagger in TAGGERS if tagger in self.knots]

    def with_values(self, values: Mapping[str, float]) -> "HadronModel":
        """A checked copy with other values."""
        for name, value in values.items():
            if name not in self.parameters:
                raise InputError(f"the model has no parameter '{name}'.{did_you_mean(name, self.parameters)}")
            if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
                raise InputError(f"{name} must be a finite number, not {value!r}")
        changed = {n: self.parameters[n].model_copy(update={"value": float(v)}) for n, v in values.items()}
        model = replace(self, parameters=self.parameters | changed)
        model.check(mass_only=True)
        return model

    def fit_limits(self) -> dict[str, tuple[float, float]]:
        """`limits`, narrowed so that a resolution's offset or scale cannot take its width to zero."""
        limits, values, least = dict(self.limits), self.values, self.ranges["t_err"][0]
        for names in (category.names for category in self.categories):
            for offset, scale in zip(names["res_offset"], names["res_scale"], strict=True):
                room = max(values[offset] + values[scale] * least - _NARROWEST, 0.0)
                for name, fall in (offset, room), (scale, room / least):
                    limits[name] = max(limits[name][0], values[name] - fall), math.inf
        return limits

    def check(self, mass_only: bool) -> None:
        """Refuse values that give no density, and a model that lacks what the fit needs."""
        values = self.values
        for name, (low, high) in self.limits.items():
            if not low <= values[name] <= high:
                raise InputError(f"{self.label}: {name} = {values[name]} is outside [{low}, {high}]")
        for category in self.categories:
            for fault in self._faults(category, category.view(values), mass_only):
                raise InputError(f"{self.label}: in the category {category.name}, {fault}")

    def _faults(self, category: Category, p: Mapping[str, Any], mass_only: bool) -> Iterator[str]:
        idle = tuple(f"{tagger}_" for tagger in TAGGERS if tagger not in category.taggers)
        needed = [role for role in (MASS_ROLES if mass_only else ROLES) if not role.startswith(idle)]
        missing = [role for role in needed if role not in p]
        missing += [f"ranges.{n}" for n in OBSERVABLES[: 1 if mass_only else 3] if n not in self.ranges]
        if missing := missing + ["knots.acceptance"] * (not mass_only and "acceptance" not in self.knots):
            yield f"these are missing: {', '.join(missing)}"
        if min(tail_fall(p, -1.0, p["mass_a1"]), tail_fall(p, 1.0, p["mass_a2"])) <= 0:
            yield "mass_beta is so large that a tail of the mass peak rises"
        if mass_only:
            return
        for first, second, fractions in _MIXTURES:
            if not len(p[first]) == len(p[second]) == len(p[fractions]) + 1:
                lengths = ", ".join(f"{n} has {len(p[n])}" for n in dict.fromkeys((first, second, fractions)))
                yield f"{lengths} entries; n components take n of each parameter and n − 1 fractions"
        splines = {f"{tagger}_{s}_eta": tagger for tagger in category.taggers for s in SPECIES}
        for role, knots in (splines | {"acceptance": "acceptance"}).items():
            if len(p[role]) != len(self.knots[knots]) + 2 or not any(p[role]):
                yield f"{role} needs {len(self.knots[knots]) + 2} coefficients (its knots + 2), not all zero"
        widths = zip(p["res_offset"], p["res_scale"], strict=True)
        if any(offset + scale * self.ranges["t_err"][0] <= 0 for offset, scale in widths):
            yield "res_offset + res_scale × t_err must be positive throughout ranges.t_err"
        for tagger in category.taggers:
            if not all(0 <= w <= 1 for eta in self.knots[tagger] for w in wrong_tags(p, tagger, eta)):
                yield f"the calibration of {tagger} gives a wrong-tag probability outside [0, 1]"


def tail_fall(p: Mapping[str, Any], side: float, a: Any) -> Any:
    """How fast the logarithm of the Hypatia's core falls outwards at u = side × a, where a tail joins it."""
    return (1.0 - 2.0 * p["mass_lambda"]) * a / (1.0 + a * a) - side * p["mass_beta"] * p["mass_sigma"]


def wrong_tags(p: Mapping[str, Any], tagger: str, eta: Any) -> tuple[Any, Any]:
    """The calibrated wrong-tag probabilities of a B0 and of a B̄0: w ± Δw/2."""
    offset = eta - p[f"{tagger}_mean_eta"]
    w = p[f"{tagger}_p0"] + p[f"{tagger}_p1"] * offset
    half = 0.5 * p[f"{tagger}_dp0"] + 0.5 * p[f"{tagger}_dp1"] * offset
    return w + half, w - half


def _check_axes(file: _File) -> None:
    for name, points in (*file.ranges.items(), *file.knots.items()):
        if not 2 <= len(points) <= _MOST_KNOTS or list(points) != sorted(set(points)):
            raise InputError(f"the range or knots of {name} must be 2 to {_MOST_KNOTS} rising numbers")
        if name in TAGGERS and not 0 <= points[0] < points[-1] <= 0.5:
            raise InputError(f"knots.{name} must lie between 0 and 0.5")
    if "t_err" in file.ranges and file.ranges["t_err"][0] <= 0:
        raise InputError("ranges.t_err must start above 0")
    if (knots := file.knots.get("acceptance")) and (knots[0], knots[-1]) != file.ranges.get("t"):
        raise InputError("knots.acceptance must start and end where ranges.t does")
    labels = [*TAG_LABELS, *(label for split in file.splits.values() for label in split)]
    for column, split in file.splits.items():
        if column in (*OBSERVABLES, *_WRITTEN) or not column.isidentifier():
            raise InputError(f"the split '{column}' needs a name of its own, in letters, digits and _")
        if len(set(split.values())) < len(split):
            raise InputError(f"splits.{column} needs another value for each label")
        for label in split:
            if labels.count(label) > 1 or not re.fullmatch("[A-Za-z0-9]+", label):
                raise InputError(f"the label '{label}' must be letters and digits, and have one meaning")


def _meaning(name: str, file: _File) -> tuple[dict[str, int], tuple[str, ...]]:
    """The column values and the taggers of the category with this name."""
    choices: list[Mapping[str, Any]] = [*file.splits.values(), TAG_LABELS]
    labels = name.split("_")
    if len(labels) != len(choices) or any(a not in b for a, b in zip(labels, choices, strict=False)):
        pattern = "_".join(f"({'|'.join(choice)})" for choice in choices)
        raise InputError(f"the category '{name}' must be named as {pattern}")
    if lacking := [tagger for tagger in TAG_LABELS[labels[-1]] if tagger not in file.knots]:
        raise InputError(f"the category '{name}' needs knots.{lacking[0]}")
    pairs = zip(file.splits.items(), labels, strict=False)
    return {column: split[label] for (column, split), label in pairs}, TAG_LABELS[labels[-1]]


def _scope(category: str, role: str, tables: Mapping[str, ParameterTable]) -> str | None:
    """The table that gives a category this role: of those that apply, the one with all the others' labels."""
    labels = {scope: set(filter(None, scope.split("_"))) for scope in tables if role in tables[scope]}
    apply = [scope for scope in labels if labels[scope] <= set(category.split("_"))]
    best = max(apply, key=lambda scope: len(labels[scope]), default="")
    if rivals := [scope for scope in apply if scope != best and not labels[scope] < labels[best]]:
        raise InputError(f"where.{best} and where.{rivals[0]} both give {role} to the category {category}")
    return best if apply else None


def _mass_limits(file: _File) -> dict[str, tuple[float, float]]:
    """The slope has limits since a background that is not there would hide at the edge, beyond all events."""
    if "mass" not in file.ranges:
        raise InputError("ranges.mass is missing")
    low, high = file.ranges["mass"]
    return {"mass_mean": (low, high), "bkg_slope": (-_STEEPEST / (high - low), _STEEPEST / (high - low))}


def _resolved(file: _File, label: str) -> HadronModel:
    _check_axes(file)
    tables = {**file.where, "": file.parameters}
    for scope in file.where:
        if not any(set(scope.split("_")) <= set(name.split("_")) for name in file.categories):
            raise InputError(f"where.{scope} applies to no category")
    for role, given in (item for table in tables.values() for item in table.items()):
        if role not in ROLES:
            raise InputError(f"there is no parameter '{role}'.{did_you_mean(role, ROLES)}")
        if len(given) != 1 and not ROLES[role].is_list:
            raise InputError(f"{role} is one parameter, not a list")
    meanings = {name: _meaning(name, file) for name in file.categories}
    names: dict[str, dict[str, list[str]]] = {name: {} for name in meanings}
    parameters: dict[str, Entry] = {}
    limits: dict[str, tuple[float, float]] = {}
    for role, (bounds, is_list, optional) in ROLES.items():
        for name, (_, taggers) in meanings.items():
            where, stem = _scope(name, role, tables), role.partition("_")[0]
            if (stem in TAGGERS and stem not in taggers) or (where is None and not optional):
                continue
            given = [Entry(value=0.0)] * (not is_list) if where is None else tables[where][role]
            own = [f"{role}{k + 1 if is_list else ''}_{where or ''}".rstrip("_") for k in range(len(given))]
            names[name][role] = own
            parameters |= dict(zip(own, given, strict=True))
            limits |= dict.fromkeys(own, _mass_limits(file).get(role, bounds))
    for species in SPECIES:
        for name, yields in file.categories.items():
            names[name][f"n_{species}"] = [count := f"n_{species}_{name}"]
            parameters[count], limits[count] = Entry(value=getattr(yields, species), free=True), _POSITIVE
    categories = [Category(name, *meanings[name], names[name]) for name in meanings]
    ranges, knots = ({str(key): v for key, v in table.items()} for table in (file.ranges, file.knots))
    return HadronModel(label, ranges, knots, categories, parameters, limits)  # type: ignore[arg-type]


def is_default(path: str | Path | None) -> bool:
    return path is None or str(path) == "default"


def load_model(path: str | Path | None = None) -> HadronModel:
    """The model in a file; for None or "default", the shipped one."""
    shipped = is_default(path)
    label = "the default (illustrative) model" if shipped else str(path)
    content = read_toml(HADRON_MODEL if shipped else Path(label))
    with blamed_on(label):
        model = _resolved(validated(_File, content), label)
    model.check(mass_only=True)
    return model
