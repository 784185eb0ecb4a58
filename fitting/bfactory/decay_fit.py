"""The lifetime, mixing and CP fits: their parameters, which of them float, and the result."""

import fnmatch
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from y4s.core.errors import InputError, did_you_mean
from y4s.core.records import Columns
from y4s.fitting.bfactory.decay_rate import DecayRate, blocks_of, fresh, tag_sign, with_tag_bins
from y4s.fitting.bfactory.selection import select
from y4s.fitting.bfactory.sideband import describe_background, treatment
from y4s.fitting.engine.likelihood import Likelihood
from y4s.fitting.engine.minimise import minimise
from y4s.fitting.engine.result import FitResult
from y4s.fitting.resolution.function import Resolution
from y4s.fitting.resolution.parameters import SCALE_FACTORS, SPECIES, limits

WORLD_AVERAGES = {"tau_b0": 1.5113, "tau_bplus": 1.637, "delta_m": 0.5068}  # ps and /ps, PDG 2026
PHYSICS = (*WORLD_AVERAGES, "S", "A")
_FLOATING = {
    "lifetime": ("tau_b0", "tau_bplus", *SCALE_FACTORS),
    "mixing": ("delta_m", "w_*"),
    "cp": ("S", "A"),
}
# These keep a tail from changing places with its core, and outliers from standing in for the lifetime.
_RANGES = {"s_tail": (1.5, 30.0), "f_tail": (0.0, 0.5), "sigma_ol": (10.0, 200.0)}
ENOUGH_TAGS = 100  # for all of one sign to be no chance

Names = str | Iterable[str] | Mapping[str, Any]  # names or patterns such as "w_*", with or without values


class DecayLikelihood(Likelihood):
    """The likelihood of one or more samples, each with its own background.

    fix         parameters to hold, at their usual values or at the given ones
    free        parameters to float beside the fit's usual ones, with or without starting values
    constrain   {name: (mean, width)}; a name alone takes the resolution set's value and error
    physics     τ and Δm, where they are fixed or start; by default the world averages
    background  "auto", "none", "sideband" or a mode of Table 4; one for all samples, or one each
    """

    def __init__(
        self,
        kind: str,
        samples: Sequence[Any],
        model: Resolution,
        *,
        fix: Names = (),
        free: Names = (),
        constrain: Names = (),
        physics: Mapping[str, float] | None = None,
        background: str | Sequence[str] = "auto",
        threads: int | None = None,
    ) -> None:
        self.kind, self.model = kind, model
        self.left_out: Counter[str] = Counter()
        self.notes: list[str] = []
        self.inputs: dict[str, Any] = {"fit": kind, "window": model.window}
        values = WORLD_AVERAGES | {"S": 0.0, "A": 0.0} | dict(physics or {}) | model.values
        choices = [background] * len(samples) if isinstance(background, str) else list(background)
        if len(choices) != len(samples):
            raise InputError(f"there are {len(samples)} samples, but {len(choices)} choices of background")
        tables, prefixes = [], []
        for number, (events, choice) in enumerate(zip(samples, choices, strict=True), 1):
            columns, prefix = self._prepare(
                events, choice, "" if len(samples) == 1 else str(number), values, threads
            )
            tables.append(columns)
            prefixes.append(prefix)
        uncalibrated = kind != "lifetime" and any("w" not in columns for columns in tables)
        if kind != "lifetime":
            _require_both_tags(kind, tables)
            tables, means = with_tag_bins(tables)
            values |= means
        blocks = [block for pair in zip(tables, prefixes, strict=True) for block in blocks_of(*pair)]
        values = _relevant(values, kind, {block.group.species for block in blocks})

        self.usual = dict(values)  # before the caller's own values
        floating, constraints, self.stated = self._roles(
            *(matched(n, values) for n in (fix, free, constrain))
        )
        unknown = [name for name in fnmatch.filter(values, "w_*") if name not in {*self.stated, *floating}]
        if uncalibrated and unknown:
            raise InputError(f"the events have no column 'w'; give one, or values for {', '.join(unknown)}")
        # From exactly zero, one outlier would make the first steps tiny.
        values |= {name: max(values[name], 1e-4) for name in fnmatch.filter(floating, "f_ol_*")} | self.stated
        self.linear = ("S", "A") if kind == "cp" else fnmatch.filter(values, "*w_?")
        self.rate = DecayRate(kind, model.components)
        ranges = {n: (min(low, values[n]), max(high, values[n])) for n, (low, high) in _RANGES.items()}
        super().__init__(
            self.rate, blocks, values, floating, constraints=constraints, limits=ranges, threads=threads
        )

    def _prepare(
        self, events: Any, choice: str, number: str, values: dict[str, float], threads: int | None
    ) -> tuple[Columns, str | None]:
        """One sample's rows and the prefix of its background's parameters, which are added to `values`."""
        selection, prefix, how = select(events, self.kind, self.model), None, "none assumed"
        if self.kind != "lifetime" and not {"w", "r"} & selection.columns.keys():
            raise InputError("the events have neither the column 'w' nor 'r', so their tags mean nothing")
        choice = treatment(choice, selection.rows())
        if choice != "none":
            shape, how = describe_background(selection, choice, self.kind, self.model, values, threads)
            prefix = f"bkg{number}_"
            values |= {prefix + name: value for name, value in shape.items()}
        self.notes.append(f"Background{f' of sample {number}' if number else ''}: {how}.")
        self.left_out += selection.left_out
        return selection.rows(), prefix

    def _roles(
        self, fixed: dict[str, Any], freed: dict[str, Any], bound: dict[str, Any]
    ) -> tuple[list[str], dict[str, tuple[float, float]], dict[str, float]]:
        """The floating parameters, their constraints, and the values that the caller stated."""
        if both := sorted(fixed.keys() & {*freed, *bound}):
            raise InputError(f"{both[0]} cannot be both fixed and floating")
        constraints = {name: self._constraint(name, given) for name, given in bound.items()}
        stated = {name: mean for name, (mean, _) in constraints.items()}
        stated |= {name: value for name, value in (fixed | freed).items() if value is not None}
        usual = [name for pattern in _FLOATING[self.kind] for name in fnmatch.filter(self.usual, pattern)]
        floating = [name for name in (*usual, *freed, *bound) if name not in fixed]
        return floating, constraints, {name: _checked(name, value) for name, value in stated.items()}

    def _constraint(self, name: str, given: Any) -> tuple[float, float]:
        if given is None and not self.model.set.errors.get(name):
            raise InputError(
                f"the resolution set has no error for {name}; give the constraint's mean and width"
            )
        return checked_constraint(
            name, (self.model.values[name], self.model.set.errors[name]) if given is None else given
        )

    def varied(self, changes: Mapping[str, float]) -> Likelihood:
        """The same likelihood with other values of fixed parameters."""
        options: dict[str, Any] = {"constraints": self.constraints, "threads": self.threads}
        return Likelihood(self.density, fresh(self.blocks), {**self.values, **changes}, self.names, **options)


def checked_constraint(name: str, given: Any) -> tuple[float, float]:
    if np.shape(given) != (2,):
        raise InputError(f"the constraint on {name} is a pair, (mean, width), not {given!r}")
    mean, width = given
    if not 0 < width < math.inf:
        raise InputError(f"the constraint on {name} needs a positive width, not {width}")
    return float(mean), float(width)


def _require_both_tags(kind: str, tables: Sequence[Columns]) -> None:
    """The likelihood is also of how the tags divide, so a sample of one side would pass for an asymmetry."""
    signs = np.concatenate(
        [tag_sign(kind, columns) if kind == "mixing" else columns["q"] for columns in tables]
    )
    if np.count_nonzero(signs) >= ENOUGH_TAGS and signs.min() * signs.max() >= 0:
        same = "q × sig_flavour" if kind == "mixing" else "q"
        raise InputError(
            f"every tagged event has the same {same}, and the fit needs both signs. "
            "The column 'q' is +1 for a B0 tag, −1 for a B̄0 tag and 0 for none."
        )


def _relevant(values: Mapping[str, float], kind: str, species: set[str]) -> dict[str, float]:
    """Without the parameters that these events and this fit never read."""
    unused = {"lifetime": ["delta_m", "S", "A", "*_asymmetry"], "mixing": ["S", "A"], "cp": []}[kind]
    unused += [f"*_{name}*" for name in SPECIES if name not in species]
    return {name: v for name, v in values.items() if not any(fnmatch.fnmatchcase(name, p) for p in unused)}


def matched(names: Names, known: Iterable[str]) -> dict[str, Any]:
    """Each parameter that a name or pattern matches, with the value given, or None."""
    given = (
        names if isinstance(names, Mapping) else dict.fromkeys([names] if isinstance(names, str) else names)
    )
    found: dict[str, Any] = {}
    for pattern, value in given.items():
        matches = [name for name in known if fnmatch.fnmatchcase(name, pattern)]
        if not matches:
            hint = did_you_mean(pattern, known) or f" It has {', '.join(known)}."
            raise InputError(f"this fit has no parameter '{pattern}'.{hint}")
        found |= dict.fromkeys(matches, value)
    return found


def _checked(name: str, value: float) -> float:
    low, high = limits(name)
    if not (math.isfinite(value) and low <= value <= high):
        raise InputError(f"{name} = {value} is outside [{low}, {high}]")
    return float(value)


def resolution_shifts(result: FitResult) -> dict[str, dict[str, float]]:
    """How far each fitted physics parameter moves when a fixed resolution parameter moves by its error.

    Of the two directions, the larger shift counts. It is Newton's step from the minimum: one evaluation each.
    """
    likelihood: DecayLikelihood = result.likelihood
    x = np.array([result.values[name] for name in likelihood.names])
    errors = np.array(list(result.errors.values()))
    covariance, gradient = (
        np.nan_to_num(result.correlation * np.outer(errors, errors)),
        likelihood.gradient(x),
    )
    shifts: dict[str, dict[str, float]] = {name: {} for name in likelihood.names if name in PHYSICS}
    for source, error in likelihood.model.set.errors.items():
        if error and source in likelihood.values and source not in likelihood.names:
            points = np.clip(likelihood.values[source] + np.array([error, -error]), *limits(source))
            up, down = (covariance @ (gradient - likelihood.varied({source: v}).gradient(x)) for v in points)
            for name in shifts:
                k = likelihood.names.index(name)
                shifts[name][source] = float(max(up[k], -down[k], key=abs))
    return {name: sources for name, sources in shifts.items() if sources}


def fit_likelihood(
    likelihood: DecayLikelihood, minos: bool | Names = False, systematics: bool = False
) -> FitResult:
    """Minimise. `minos=True` asks for the floating physics parameters' intervals."""
    physics = [name for name in likelihood.names if name in PHYSICS]
    wanted = (physics if minos else []) if isinstance(minos, bool) else matched(minos, likelihood.names)
    result = minimise(likelihood, list(wanted))
    if result.valid and (lost := [name for name in physics if name in result.held]):
        result.reason = f"{lost[0]} is {result.held[lost[0]]}"
    fixed = [f"{n} = {result.values[n]:.5g}" for n in PHYSICS if n in result.values and n not in physics]
    result.notes += ([f"Fixed: {', '.join(fixed)}."] if fixed else []) + likelihood.notes
    result.left_out = dict(likelihood.left_out)
    result.inputs = likelihood.inputs | {"constraints": likelihood.constraints}
    if systematics and result.valid:
        result.systematics = resolution_shifts(result)
        if not result.systematics:
            result.notes.append("No systematic error: none of the fixed resolution parameters has an error.")
    return result


def fit_samples(
    kind: str,
    samples: Sequence[Any],
    model: Resolution,
    *,
    minos: bool | Names = False,
    systematics: bool = False,
    **options: Any,
) -> FitResult:
    """Fit tables of events, as `y4s.fit` does once it has read them. The options are DecayLikelihood's."""
    return fit_likelihood(DecayLikelihood(kind, samples, model, **options), minos, systematics)
