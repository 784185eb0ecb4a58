"""The base of a fit whose coefficients vary over the decay's angles or its Dalitz plot."""

import copy
import itertools
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from y4s.core.columns import joined, take
from y4s.core.errors import InputError, blamed_on, option
from y4s.core.records import Columns, Floats, Integers
from y4s.fitting.bfactory.amplitudes.acceptance import Acceptance, final_states
from y4s.fitting.bfactory.amplitudes.plots import plot_amplitudes
from y4s.fitting.bfactory.amplitudes.projections import unlike_cuts
from y4s.fitting.bfactory.backgrounds.treatment import Background
from y4s.fitting.bfactory.decay_fit import DecayFit, TaggedFit
from y4s.fitting.bfactory.decay_rate import DecayBlock
from y4s.fitting.bfactory.likelihood import DecayLikelihood
from y4s.fitting.bfactory.plots import Sign
from y4s.fitting.bfactory.selection import read_columns, select
from y4s.fitting.bfactory.toys import PdfToys
from y4s.fitting.engine.dual import Number, Values, exp
from y4s.fitting.engine.events import each_or_none
from y4s.fitting.engine.likelihood import once
from y4s.fitting.engine.minimise import auxiliary, settle
from y4s.fitting.engine.result import FitResult
from y4s.fitting.engine.samples import ENERGIES, FitSample
from y4s.fitting.engine.toy_ensemble import ToyFit
from y4s.fitting.resolution.function import Resolution

_UNITS = dict.fromkeys(["sig_mbc", "sig_delta_e"], ENERGIES)
_TYPICAL_SLOPE = 3.0  # of the logarithm of a background's shape in each term; it holds a small sideband's


class AmplitudeLikelihood(DecayLikelihood):
    """Once the backgrounds are known, the acceptance gets their cuts, and they get their shapes over it."""

    kind: "AmplitudeFit"
    few_signed = np.inf  # somewhere in the phase space, the asymmetry is near 1

    def __init__(self, kind: "AmplitudeFit", *arguments: Any, **options: Any) -> None:
        super().__init__(kind := copy.copy(kind), *arguments, **options)
        own = [each for each, control in zip(self.backgrounds, self.controls, strict=True) if not control]
        shaped = [each for each in own if each.parameters and not each.sweights]
        if any(kind.acceptance is None or each.sideband is None for each in shaped):
            raise InputError(
                f"a background has its own distribution of {', '.join(kind.variables)}. Give "
                f"{option('acceptance', 'SIMULATION')}, to find it from the sideband; or subtract it with "
                f"{option('background', 'sweights')}."
            )
        if kind.acceptance is None:
            self.notes.append(
                f"No acceptance: the distribution of {', '.join(kind.variables)} is not fitted."
            )
            return
        columns = [block.group.columns for block in self.blocks if not block.control]
        names = {"sig_mbc", "sig_delta_e", "sig_flavour"}.intersection(*columns)
        kind.acceptance = kind.acceptance.like(joined([{n: each[n] for n in names} for each in columns]))
        kind.starting_values = dict(self.values)
        self.notes.append(f"Acceptance: from {len(kind.acceptance.weights):,} simulated events.")
        for each in shaped:
            self._fit_background(each)

    def _fit_background(self, background: Background) -> None:
        assert background.sideband is not None
        rows = self.kind.prepared(background.sideband)
        names = [f"{background.prefix}place_{k}" for k in range(len(self.kind.background_terms(rows)))]
        options: dict[str, Any] = {"weights": each_or_none([rows], "weight"), "threads": 1}
        options["constraints"] = dict.fromkeys(names, (0.0, _TYPICAL_SLOPE))
        density = partial(self.kind.background_shape, background.prefix)
        shape = auxiliary(density, [rows], {}, dict.fromkeys(names, (0.0, -30.0, 30.0)), **options)
        background.shapes.append(found := settle(shape, f"the sideband's {', '.join(self.kind.variables)}"))
        self.values |= found.values

    def fault(self, result: FitResult) -> str:
        is_tested = self.tests_shape and self.kind.acceptance is not None
        return (unlike_cuts(result) if is_tested else "") or super().fault(result)

    def outside_scatter(self, result: FitResult) -> list[Floats]:
        found, acceptance = super().outside_scatter(result), self.kind.acceptance
        if acceptance is None:
            return found
        counts = np.zeros(2)
        for block, weights in zip(self.blocks, self.weights, strict=True):
            if not block.control:
                signal = self.kind.purity(result.values, block) * (1.0 if weights is None else weights)
                states = final_states(block.group.columns)
                counts += np.bincount(states, signal + 0.0 * states, 2)
        simulated = self.kind.intensity(self.duals(result.point), acceptance.rows)
        return [*found, acceptance.scatter(simulated, self.names, counts)]


class AmplitudeFit(TaggedFit):
    """A subclass gives `variables`, `parameters` and `coefficients`.

    With an acceptance, the likelihood is also that of where in `variables` each event lies. Without one,
    it is that of Δt and the tag at the given place.
    """

    variables: tuple[str, ...] = ()  # the columns that place an event in the decay's phase space
    options = (*DecayFit.options, "acceptance")
    optional = (*TaggedFit.optional, "sig_flavour")
    defaults = {**TaggedFit.defaults, "sig_flavour": 0}  # noqa: RUF012
    departures = ("angles", "dgamma", "z", "q_over_p")
    likelihood_type = AmplitudeLikelihood
    # Each fit works on a copy of its kind, which holds these.
    acceptance: Acceptance | None = None
    starting_values: Mapping[str, float]

    def __init__(self) -> None:
        if not self.variables:
            raise InputError(f"{type(self).__name__} must name the columns of its `variables`")
        self.required = (*self.required, *self.variables)

    def intensity(self, p: Values, columns: Columns) -> Number:
        """The rate at each event's place, summed over Δt and the tags."""
        return self.integrals(p, columns)[0]

    def simulated_intensity(self, generated: Mapping[str, Any], rows: Columns) -> Number:
        """That with which a y4s sample was generated."""
        if not generated.get("flat"):
            raise InputError("an acceptance for this fit must be generated uniformly, with the model PHSP")
        return 1.0

    def background_terms(self, columns: Columns) -> list[Floats]:
        """A background's shape, over the acceptance, is the exponential of a linear sum of these.

        They are a cubic in the variables, and the signal's own shape, since a background has its resonances.
        """
        assert self.acceptance is not None
        simulated = self.acceptance.rows
        scaled = [(columns[name] - simulated[name].mean()) / simulated[name].std() for name in self.variables]
        products = (itertools.combinations_with_replacement(scaled, degree) for degree in (1, 2, 3))
        return [np.prod(each, axis=0) for each in itertools.chain(*products)] + [self._likeness(columns)]

    def _likeness(self, columns: Columns) -> Floats:
        assert self.acceptance is not None
        shape = self.acceptance.normalised("start", self.intensity, self.starting_values, (), columns)
        return np.log(shape + 0.01)

    def background_shape(self, prefix: str, p: Values, columns: Columns) -> Number:
        def shape(p: Values, rows: Columns) -> Number:
            return exp(sum(p[f"{prefix}place_{k}"] * x for k, x in enumerate(self.background_terms(rows))))

        assert self.acceptance is not None
        reads = [name for name in p if name.startswith(f"{prefix}place_")]
        return self.acceptance.normalised(prefix, shape, p, reads, columns)

    def signal_shape(self, p: Values, columns: Columns) -> Number:
        assert self.acceptance is not None
        return self.acceptance.normalised("signal", self.intensity, p, self.physics(), columns)

    def _by_place(self, p: Values, block: DecayBlock) -> tuple[Number, Number]:
        """The density of the events' places: the signal's part of it, and all of it."""
        columns, prefix = block.group.columns, block.background
        signal = self.signal_shape(p, columns)
        if prefix is None or "f_sig" not in columns:
            return signal, signal
        background = once(block.store, "place", lambda: self.background_shape(prefix, p, columns))
        signal = columns["f_sig"] * signal
        return signal, signal + (1.0 - columns["f_sig"]) * background

    def purity(self, p: Values, block: DecayBlock) -> Number:
        if self.acceptance is None:
            return 1.0
        signal, whole = self._by_place(p, block)
        return signal / whole

    def density(self, p: Values, block: DecayBlock) -> Number:
        given_place = super().density(p, block)
        return given_place if self.acceptance is None else given_place * self._by_place(p, block)[1]

    def _weights_of(self, sample: FitSample, rows: Columns) -> Floats:
        """They make a simulation's prepared rows uniform in phase space."""
        weights = rows.get("weight", np.ones(len(rows["sig_flavour"])))
        if sample.description:
            weights = weights / self.simulated_intensity(sample.description["generated"], rows)
        if not (np.isfinite(weights).all() and weights.sum() > 0):
            raise InputError("it has no selected events, or weights that are not finite")
        return weights / weights.mean()

    def _read_acceptance(self, sample: FitSample) -> tuple[Columns, Floats]:
        with blamed_on(sample.label):
            optional = ["selected", "is_background", "weight", "sig_flavour", "sig_mbc", "sig_delta_e"]
            table = sample.read(self.variables, optional, _UNITS, ignored=sample.mapping)
            kept = np.all([np.isfinite(table[name]) for name in self.variables], axis=0)
            kept &= (table.pop("selected", 1) != 0) & (table.pop("is_background", 0) == 0)
            unknown = {"sig_flavour": 0.0, "sig_mbc": np.nan, "sig_delta_e": np.nan}
            table = {name: np.full(len(kept), value) for name, value in unknown.items()} | table
            weights = self._weights_of(sample, rows := self.prepared(take(table, kept)))
        return {name: column for name, column in rows.items() if name != "weight"}, weights

    def likelihood(
        self, samples: Sequence[FitSample], *, acceptance: Sequence[FitSample] = (), **options: Any
    ) -> DecayLikelihood:
        own = copy.copy(self)
        own.adapt([each.description["generated"] for each in (*samples, *acceptance) if each.description])
        if acceptance:
            _refuse_own_events(samples, acceptance)
            rows, weights = zip(*map(own._read_acceptance, acceptance), strict=True)
            own.acceptance = Acceptance(joined([*rows]), np.concatenate(weights))
        return TaggedFit.likelihood(own, samples, **options)

    def adapt(self, generated: Sequence[Mapping[str, Any]]) -> None:
        """Take from the descriptions of y4s samples and simulations what the coefficients need to know."""

    def toys(self, n_events: int | None, simulate: Any, **options: Any) -> ToyFit:
        return TaggedFit.toys(copy.copy(self), n_events, simulate, daughters=True, **options)

    def _toy_maker(
        self, run: Any, model: Resolution, chain: bool, like: FitSample | None = None
    ) -> tuple[Any, str]:
        """The events that toys imitate are also their acceptance."""
        sample = like or run.template()
        self.adapt([made["generated"] for made in (run.description, sample.description) if made])
        rows = self.prepared(select(read_columns(sample, self, model)[0], self, model).rows())
        with blamed_on(like.label if like else run.inputs["decay"]):
            self.acceptance = Acceptance(rows, self._weights_of(sample, rows), is_exact=not chain)
        template = {name: column for name, column in rows.items() if name != "weight"}
        maker = run.toys if chain else partial(PdfToys, self, template, model, background=run.background)
        return maker, "sideband" if run.background.mode else "none"

    def _embedding(self, like: FitSample, model: Resolution) -> None:
        if super()._embedding(like, model):
            raise InputError(f"{like.label} has a background, so it cannot be the acceptance of these toys")

    def draw_rows(self, p: Values, template: Columns, size: int, rng: np.random.Generator) -> Integers:
        assert self.acceptance is not None
        chances = self.acceptance.weights * self.intensity(p, template)
        return rng.choice(len(chances), size, p=chances / chances.sum())

    def classes(self, p: Values) -> dict[str, Sign]:
        """For the plot, by title: a sign for each event that keeps an asymmetry from averaging out."""

        def sign_of(term: str, columns: Columns) -> Any:
            return columns["q"] * np.sign(getattr(self.coefficients(p, columns), term))

        return {f"$q$ × the sign of the {term} term": partial(sign_of, term) for term in ("sin", "cos")}

    def plot(self, result: FitResult) -> Any:
        return plot_amplitudes(result, self.classes(result.values))


def _refuse_own_events(samples: Sequence[FitSample], acceptance: Sequence[FitSample]) -> None:
    """A simulation with the sample's own events would give back its generated values, whatever they show."""
    for sample, simulated in itertools.product(samples, acceptance):
        one, other = sample.description, simulated.description
        if not (one and other) or one["seed"] != other["seed"] or one["decay_text"] != other["decay_text"]:
            continue
        own, others = (each.read(["event"], [], {}, ignored=each.mapping) for each in (sample, simulated))
        if np.isin(own["event"], others["event"]).any():
            raise InputError(f"{simulated.label} holds events of {sample.label}. Make it with another seed.")
