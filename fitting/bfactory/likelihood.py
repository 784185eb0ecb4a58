"""The likelihood of a B-factory fit: its samples' rows, backgrounds, tag bins and parameters."""

import copy
import fnmatch
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from y4s.core.columns import joined
from y4s.core.errors import InputError, option
from y4s.core.records import Columns, Floats, Integers
from y4s.fitting.bfactory.backgrounds.peak import PeakFit
from y4s.fitting.bfactory.backgrounds.treatment import Background
from y4s.fitting.bfactory.decay_rate import WORLD_AVERAGES, DecayBlock, DecayRate, blocks_of
from y4s.fitting.bfactory.general_rate import is_usual
from y4s.fitting.bfactory.resolution_model import beyond_lifetimes, resolution_parameters
from y4s.fitting.bfactory.selection import select
from y4s.fitting.bfactory.wrong_tags import R_EDGES, checked_edges, with_tag_bins
from y4s.fitting.engine.dual import Number, Values, exp, log
from y4s.fitting.engine.events import ENOUGH_TAGS, each_or_none, with_weights
from y4s.fitting.engine.parameters import FitLikelihood, Names, Parameter
from y4s.fitting.engine.result import FitResult
from y4s.fitting.resolution.function import Resolution
from y4s.fitting.resolution.parameters import SCALE_FACTORS, SMOOTH_SCALES, SPECIES

_SHAPE_TOLERANCE = 0.07  # for an imperfect resolution function
_FLIPPED_STORE = "flipped"
_FLIPPED = 0.1  # see _with_blurred_tags
_REVERSED = 3.0  # standard deviations by which the floating w lie above a half
_FROM_CONTROL = "w_*", "dw_*", "mu_*"  # what a control sample measures, beside the resolution's scales


class DecayLikelihood(FitLikelihood):
    """The likelihood of one or more tables, each with its own background and, if given, resolution.

    physics      τ and Δm, where they are fixed or start; by default the world averages
    background   "auto", "none", "sideband", "sweights" or a mode of Table 4; one for all tables, or one each
    controls     for each table, None, or the kind of fit that describes it as a control sample
    simulations  for each table, None, or a simulated one that gives its peaking background
    labels       the tables' names, for the result's notes
    """

    tests_shape = False  # whether a Δt distribution of the wrong shape makes the fit invalid
    few_signed = 1000.0  # effective events; with more, signed weights need no blurred tags

    def __init__(
        self,
        kind: DecayRate,
        tables: Sequence[Any],
        model: Resolution | Sequence[Resolution],
        *,
        physics: Mapping[str, float] | None = None,
        background: str | Sequence[str] = "auto",
        controls: Sequence[DecayRate | None] | None = None,
        simulations: Sequence[Any] | None = None,
        labels: Sequence[str] = (),
        r_edges: Any = None,
        threads: int | None = None,
        **options: Any,
    ) -> None:
        models = [model] * len(tables) if isinstance(model, Resolution) else model
        self.model = model = models[0]  # all have the same parameters, which float together
        self.controls = controls = controls or [None] * len(tables)
        edges = R_EDGES if r_edges is None else checked_edges(r_edges)
        physical = {n: p for each in (*filter(None, controls), kind) for n, p in each.physics().items()}
        parameters = {n: p._replace(value=(physics or {}).get(n, p.value)) for n, p in physical.items()}
        parameters |= resolution_parameters(model, kind.floats_resolution)
        signal = {name: parameter.value for name, parameter in parameters.items()}
        choices = [background] * len(tables) if isinstance(background, str) else background
        self.backgrounds: list[Background] = []
        for k, simulation in enumerate(simulations or [None] * len(tables)):
            own = controls[k] or kind, models[k]
            prefix = f"bkg{k + 1 if len(tables) > 1 else ''}_"
            self.backgrounds.append(found := Background(select(tables[k], *own), *own, prefix, threads))
            found.treat(choices[k], signal, None if simulation is None else select(simulation, *own))
            parameters |= found.parameters
        rows, wrong_tags = (
            with_weights([each.kind.prepared(each.selection.rows()) for each in self.backgrounds]),
            dict[str, Parameter](),
        )
        if kind.tagged:
            for each in {kind, *filter(None, controls)}:
                _require_both_tags(
                    each, [t for t, own in zip(rows, controls, strict=True) if (own or kind) is each]
                )
            rows, wrong_tags = with_tag_bins(rows, edges)
        self._blocks_by_table = [
            [
                b._replace(control=control)
                for b in blocks_of(own, each.model, each.prefix if each.parameters else None)
            ]
            for own, each, control in zip(rows, self.backgrounds, controls, strict=True)
        ]
        blocks = [block for own in self._blocks_by_table for block in own]
        absent = [f"*_{species}*" for species in set(SPECIES) - {block.group.species for block in blocks}]
        scales = SMOOTH_SCALES if model.set.is_smooth else SCALE_FACTORS
        floating = [*kind.floating, *((*_FROM_CONTROL, *scales) if any(controls) else ())]
        parameters = {
            name: p._replace(floats=p.floats or _matches(name, floating))
            for name, p in (parameters | wrong_tags).items()
            if not _matches(name, absent)
        }
        columns = [block.group.columns for block in blocks]
        options |= {"weights": each_or_none(columns, "weight"), "families": each_or_none(columns, "family")}
        super().__init__(kind, partial(_density, kind), blocks, parameters, threads=threads, **options)
        self._require_w(fnmatch.filter(wrong_tags, "w_*"))
        is_tagger_free = any(name in wrong_tags for name in self.names)
        if kind.tagged and self.signed and (is_tagger_free or self.effective_events < self.few_signed):
            self.density = partial(_with_blurred_tags, kind)
        self._describe_events(edges, labels)
        started = self.duals(self.start)
        if is_usual(started) and not any(started[name] for name in fnmatch.filter(wrong_tags, "mu_*")):
            self.linear = [name for name in self.names if _matches(name, kind.linear)]
        self.subtractions = [
            (each.sweights, places, np.concatenate([block.group.rows for block in own]))
            for each, own, places in self._tables()
            if each.sweights
        ]

    def _tables(self) -> Iterator[tuple[Background, list[DecayBlock], Any]]:
        """Each one's background and blocks, and the places of its events among all."""
        start = 0
        for background, blocks in zip(self.backgrounds, self._blocks_by_table, strict=True):
            yield background, blocks, np.arange(start, start := start + int(background.selection.kept.sum()))

    def _require_w(self, bins: Sequence[str]) -> None:
        unknown = [name for name in bins if name not in {*self.stated, *self.names}]
        if unknown and any("w" not in each.selection.columns for each in self.backgrounds):
            raise InputError(
                "the events have no column 'w', and a tagger's r need not be 1 − 2w. Measure w on "
                f"flavour-specific decays with {option('control', 'SAMPLE')}, or give that column, or "
                f"values for {', '.join(unknown)}"
            )

    def _describe_events(self, edges: Sequence[float], labels: Sequence[str]) -> None:
        for number, (each, control) in enumerate(zip(self.backgrounds, self.controls, strict=True), 1):
            which = f" of {'control ' * bool(control)}sample {number}" if len(self.backgrounds) > 1 else ""
            if which and labels and not labels[number - 1].startswith(("sample ", "control ")):
                which += f" ({labels[number - 1]})"
            self.notes.append(f"Background{which}: {each.how}.")
        self.left_out = sum((each.selection.left_out for each in self.backgrounds), Counter[str]())
        self.inputs["window"] = self.model.window if sum(self.model.ends) == 0 else list(self.model.ends)
        self.inputs |= {"r_edges": list(edges)} if self.kind.tagged else {}
        if count := sum(len(block.group.rows) for block in self.blocks if block.control):
            self.inputs["control_events"] = count
            self.notes.append(f"Control: {count:,} of the events are flavour-specific decays.")
        if count := sum(len(block.group.rows) for block in self.blocks if block.group.timeless):
            self.inputs["events_without_vertex"] = count
            self.notes.append(f"{count:,} of the events have no Δt, and count by their tags alone.")

    def _gradient_nearby(self, x: Floats, among: Integers) -> Floats:
        """No other derivative is computed, and the stores go on holding the terms of the centre."""
        unwanted = {name: float(x[k]) for k, name in enumerate(self.names) if k not in among}
        varied = copy.copy(self)
        varied.density = lambda p, block: self.density({**p, **unwanted}, _with_terms_lent(block))
        self.calls += 1
        return varied._compute(x).gradient[among]

    def outside_scatter(self, result: FitResult) -> list[Floats]:
        """From each background's fits to its peak and its sideband, which are independent of this one."""
        found, weights = super().outside_scatter(result), iter(self.weights)
        for each, blocks, _ in self._tables():
            own = [next(weights) for _ in blocks]
            peak = None if each.sweights else each.peak  # the scores hold what it does to sWeights
            if fits := [*each.shapes, *([peak.fit] if peak else [])]:
                values = {name: fit.values[name] for fit in fits for name in fit.likelihood.names}
                used = np.array([name not in {*self.names, *self.stated} for name in values])
                others = {
                    name: value
                    for (name, value), is_used in zip(values.items(), used, strict=True)
                    if is_used
                }
                varied = zip(map(partial(_with_floating_peak, peak), blocks), own, strict=True)
                levers = self.levers(result.point, others, varied)
                found.append(
                    levers @ block_diag(*(fit.covariance for fit in fits))[np.ix_(used, used)] @ levers.T
                )
        return found

    def sweights(self, result: FitResult) -> Columns:
        """A row for each row of the samples, in order. One that was left out has weights of 0."""
        own = [each for each, control in zip(self.backgrounds, self.controls, strict=True) if not control]
        if not all(each.sweights for each in own):
            raise InputError(f"sWeights come from a fit with {option('background', 'sweights')}")
        tables = [each.selection.columns for each in own]
        shared = [name for name in tables[0] if all(name in table for table in tables)]
        return joined(
            [{name: table[name] for name in shared if name not in ("weight", "family")} for table in tables]
        )

    def fit(self, minos: bool | Names = False, systematics: bool = False) -> FitResult:
        result = super().fit(minos, systematics)
        if result.valid and (beyond := beyond_lifetimes(self.model, result.values, result.errors)):
            result.notes.append(f"MISMATCH, so the result is biased: {beyond}.")
            result.inputs["mismatches"] = [*result.inputs.get("mismatches", ()), beyond]
        return result

    def fault(self, result: FitResult) -> str:
        beyond = beyond_lifetimes(self.model, result.values, result.errors)
        mismatch = self.tests_shape and (beyond or self._wrong_shape(result) or self._reversed_tags(result))
        return mismatch or super().fault(result)

    def _reversed_tags(self, result: FitResult) -> str:
        """A floating w can make up for a reversed flavour by becoming 1 − w, which turns every asymmetry."""
        names = [name for name in fnmatch.filter(self.names, "w_*") if name not in result.held]
        excess = [(result.values[name] - 0.5) / result.errors[name] for name in names]
        if {*self.measured} <= WORLD_AVERAGES.keys() or sum(excess) <= _REVERSED * len(names) ** 0.5:
            return ""
        return "most tags come out wrong, so the sign of the tag or of the flavour is reversed; +1 is a B0"

    def _wrong_shape(self, result: FitResult) -> str:
        """If the model is true, the curvature in τ equals the summed squares of the events' scores.

        A cut that shapes the decay times, without a sharp edge in Δt, breaks that equality.
        """
        if self.weighted:
            return ""
        free = [k for k, name in enumerate(self.names) if name not in result.held]
        curvatures = np.linalg.pinv(self.inverse_hessian[np.ix_(free, free)]).diagonal()
        squares = self.at_minimum.information.diagonal()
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


def _density(kind: DecayRate, p: Values, block: DecayBlock) -> Number:
    return (block.control or kind).density(p, block)


def _with_blurred_tags(kind: DecayRate, p: Values, block: DecayBlock) -> Number:
    """For signed weights: −w ln P falls without end where an event of negative weight loses its density.

    So take the ln P that is expected if a share of the tags were flipped at random. That has no bias, and its
    poles lie beyond the physical range. The errors follow from its gradient as for any weighted fit.
    """
    columns, given = block.group.columns, _density(kind, p, block)
    store = block.store.setdefault(_FLIPPED_STORE, {})
    store |= {name: kept for name, kept in block.store.items() if "terms" in name}
    flipped = block._replace(group=block.group._replace(columns=columns | {"q": -columns["q"]}), store=store)
    other = _density(kind, p, flipped)
    moved = _FLIPPED * (other - given)
    return exp((1.0 - _FLIPPED) * log(given + moved) + _FLIPPED * log(other - moved))


def _with_terms_lent(block: DecayBlock) -> DecayBlock:
    """What is added to this one's store does not reach the block's own."""
    return block._replace(store={name: kept for name, kept in block.store.items() if name != _FLIPPED_STORE})


def _with_floating_peak(peak: PeakFit | None, block: DecayBlock) -> DecayBlock:
    """With fractions that carry their derivatives, and a store of only what those leave as it is."""
    columns = block.group.columns
    columns = columns | peak.fractions(columns, peak.fit.duals) if peak else columns
    store = {name: kept for name, kept in block.store.items() if "terms" in name}
    return block._replace(group=block.group._replace(columns=columns), store=store)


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
