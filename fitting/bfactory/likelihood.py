"""The likelihood of a B-factory fit: its samples' rows, backgrounds, tag bins and parameters."""

import copy
import fnmatch
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from y4s.core.errors import InputError
from y4s.core.records import Columns
from y4s.fitting.bfactory.background import SHAPE_LIMITS
from y4s.fitting.bfactory.decay_rate import DecayRate, blocks_of
from y4s.fitting.bfactory.resolution_model import beyond_lifetimes, resolution_parameters
from y4s.fitting.bfactory.selection import select
from y4s.fitting.bfactory.sideband import describe_background, treatment
from y4s.fitting.bfactory.wrong_tags import with_tag_bins
from y4s.fitting.engine.events import ENOUGH_TAGS, each_or_none
from y4s.fitting.engine.parameters import FitLikelihood, Names, Parameter
from y4s.fitting.engine.result import FitResult
from y4s.fitting.resolution.function import Resolution
from y4s.fitting.resolution.parameters import SPECIES

_SHAPE_TOLERANCE = 0.07  # for an imperfect resolution function


class DecayLikelihood(FitLikelihood):
    """The likelihood of one or more tables, each with its own background and, if given, resolution.

    physics     τ and Δm, where they are fixed or start; by default the world averages
    background  "auto", "none", "sideband" or a mode of Table 4; one for all tables, or one each
    """

    tests_shape = False  # whether a Δt distribution of the wrong shape makes the fit invalid

    def __init__(
        self,
        kind: DecayRate,
        tables: Sequence[Any],
        model: Resolution | Sequence[Resolution],
        *,
        physics: Mapping[str, float] | None = None,
        background: str | Sequence[str] = "auto",
        threads: int | None = None,
        **options: Any,
    ) -> None:
        models = [model] * len(tables) if isinstance(model, Resolution) else model
        model = models[0]  # all have the same parameters, which float together
        parameters = {n: p._replace(value=(physics or {}).get(n, p.value)) for n, p in kind.physics().items()}
        parameters |= resolution_parameters(model, kind.floats_resolution)
        signal = {name: parameter.value for name, parameter in parameters.items()}
        selections = [select(table, kind, model) for table in tables]
        choices = [background] * len(tables) if isinstance(background, str) else background
        prefixes, notes = [], []
        for number, (selection, choice) in enumerate(zip(selections, choices, strict=True), 1):
            label, how = str(number) if len(tables) > 1 else "", "none assumed"
            choice = treatment(choice, selection)
            prefixes.append(None if choice == "none" else f"bkg{label}_")
            if choice != "none":
                shape, how = describe_background(selection, choice, kind, models[number - 1], signal, threads)
                parameters |= {f"bkg{label}_{n}": Parameter(v, SHAPE_LIMITS[n]) for n, v in shape.items()}
            notes.append(f"Background{label and f' of sample {label}'}: {how}.")
        rows, wrong_tags = [selection.rows() for selection in selections], dict[str, Parameter]()
        if kind.tagged:
            _require_both_tags(kind, rows)
            rows, wrong_tags = with_tag_bins(rows)
        blocks = [b for k, prefix in enumerate(prefixes) for b in blocks_of(rows[k], models[k], prefix)]
        absent = [f"*_{species}*" for species in set(SPECIES) - {block.group.species for block in blocks}]
        parameters = {
            name: p._replace(floats=p.floats or _matches(name, kind.floating))
            for name, p in (parameters | wrong_tags).items()
            if not _matches(name, absent)
        }
        columns = [block.group.columns for block in blocks]
        options |= {"weights": each_or_none(columns, "weight"), "families": each_or_none(columns, "family")}
        super().__init__(kind, kind.density, blocks, parameters, threads=threads, **options)
        unknown = [n for n in fnmatch.filter(wrong_tags, "w_*") if n not in {*self.stated, *self.names}]
        if unknown and any("w" not in selection.columns for selection in selections):
            raise InputError(f"the events have no column 'w'; give one, or values for {', '.join(unknown)}")
        self.model, self.notes = model, notes
        self.inputs["window"] = model.window if sum(model.ends) == 0 else list(model.ends)
        self.left_out = sum((selection.left_out for selection in selections), Counter[str]())
        self.linear = [name for name in self.names if _matches(name, kind.linear)]

    def fit(self, minos: bool | Names = False, systematics: bool = False) -> FitResult:
        result = super().fit(minos, systematics)
        if result.valid and (beyond := beyond_lifetimes(self.model, result.values, result.errors)):
            result.notes.append(f"MISMATCH, so the result is biased: {beyond}.")
            result.inputs["mismatches"] = [*result.inputs.get("mismatches", ()), beyond]
        return result

    def fault(self, result: FitResult) -> str:
        beyond = beyond_lifetimes(self.model, result.values, result.errors)
        return ((beyond or self._wrong_shape(result)) if self.tests_shape else "") or super().fault(result)

    def _wrong_shape(self, result: FitResult) -> str:
        """If the model is true, the curvature in τ equals the summed squares of the events' scores.

        A cut that shapes the decay times, without a sharp edge in Δt, breaks that equality.
        """
        if self.weighted or self.families is not None:
            return ""  # their covariance is no longer the Hessian's inverse
        free = [k for k, name in enumerate(self.names) if name not in result.held]
        curvatures = np.linalg.pinv(result.covariance[np.ix_(free, free)]).diagonal()
        squares = self.evaluate(result.point).information.diagonal()
        for k, curvature in zip(free, curvatures, strict=True):
            if (name := self.names[k]) not in ("tau_b0", "tau_bplus") or name in result.profile:
                continue
            noise = 2 / (result.values[name] * np.sqrt(curvature))  # twice the relative error of τ alone
            if abs(excess := np.log(squares[k] / curvature)) > _SHAPE_TOLERANCE + 5 * noise:
                tails = "long" if excess > 0 else "short"
                return (
                    f"Δt is no smeared exponential: its tails are too {tails} for {name}. A cut may have "
                    "shaped the decay times, or the resolution or the background is wrong"
                )
        return ""

    def systematics(self, result: FitResult) -> dict[str, dict[str, float]]:
        """Of the two directions, the larger shift counts. It is Newton's step from the minimum."""
        x, covariance, gradient = result.point, result.covariance, self.gradient(result.point)

        def shift(source: str, value: float) -> Any:
            varied = copy.copy(self)
            varied.blocks = [block._replace(store={}) for block in self.blocks]
            varied.values = self.values | {source: value}
            return covariance @ (gradient - varied._compute(x).gradient)

        shifts: dict[str, dict[str, float]] = {}
        for source, p in self.parameters.items():
            if p.error and source not in self.names:
                points = np.clip(self.values[source] + np.array([p.error, -p.error]), *p.limits)
                for name, up, down in zip(self.names, *(shift(source, v) for v in points), strict=True):
                    if name in self.measured:
                        shifts.setdefault(name, {})[source] = float(max(up, -down, key=abs))
        return shifts


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)


def _require_both_tags(kind: DecayRate, tables: Sequence[Columns]) -> None:
    """The likelihood is also of how the tags divide, so a sample of one side would pass for an asymmetry."""
    signs = np.concatenate([kind.tag_sign(columns) for columns in tables])
    if np.count_nonzero(signs) >= ENOUGH_TAGS and signs.min() * signs.max() >= 0:
        raise InputError(
            "every tagged event has the same q (in a mixing fit, q × sig_flavour), and the fit needs both "
            "signs. The column 'q' is +1 for a B0 tag, −1 for a B̄0 tag and 0 for none."
        )
