"""The base of every B-factory fit: from samples to a likelihood, and from the full chain to toys."""

import fnmatch
import json
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np

from y4s.core.columns import NamedColumns, joined
from y4s.core.errors import InputError, blamed_on, option
from y4s.core.records import Columns
from y4s.fitting.bfactory import plots, sample_checks
from y4s.fitting.bfactory.backgrounds.treatment import KNOWN_TO_EXIST, Embedding, embedding_of
from y4s.fitting.bfactory.decay_rate import DecayRate
from y4s.fitting.bfactory.distributions import stale_wrong_tags
from y4s.fitting.bfactory.general_rate import Coefficients
from y4s.fitting.bfactory.likelihood import DecayLikelihood
from y4s.fitting.bfactory.resolution_model import (
    PAPER,
    ResolutionChoice,
    choose_models,
    label_of,
    with_reduced_if_needed,
)
from y4s.fitting.bfactory.sample_checks import Mismatches
from y4s.fitting.bfactory.selection import has_background, has_signed_tag, read_columns, select
from y4s.fitting.bfactory.toy_samples import EmbeddedToys, in_signal_region, with_control
from y4s.fitting.bfactory.toys import PdfToys
from y4s.fitting.engine.dual import Values
from y4s.fitting.engine.events import with_weights
from y4s.fitting.engine.kind import FitKind
from y4s.fitting.engine.likelihood import scale_of
from y4s.fitting.engine.result import FitResult
from y4s.fitting.engine.samples import ENERGIES, FitSample, refuse_duplicates, with_families
from y4s.fitting.engine.toy_ensemble import ToyFit
from y4s.fitting.resolution.components import WINDOW
from y4s.fitting.resolution.convolution import Window
from y4s.fitting.resolution.function import Resolution
from y4s.fitting.resolution.parameters import SMOOTH_FORMS


class DecayFit(DecayRate, FitKind):
    """A fit of Δt without the tag. DecayRate has its columns, parameters and density."""

    options: tuple[str, ...] = ("resolution", "window", "beta_gamma", "background", "systematics")
    options += ("decay", "chain", "like", "detector", "config", "models", "allow_mismatch")
    options += ("control", "simulation", "r_edges", "without_vertex", "sweights")
    usual_decay = "d-pi"  # for toys
    likelihood_type: type[DecayLikelihood] = DecayLikelihood
    control_kind: ClassVar["DecayFit"]  # what describes a control sample

    def examine(
        self, samples: Sequence[FitSample], tables: Sequence[Columns], found: Mismatches
    ) -> dict[str, Any]:
        """Further checks of each sample's fitted rows. Gives entries for the result's `inputs`."""
        return {}

    def truth(self, generated: Mapping[str, Any]) -> dict[str, float]:
        """The values that toys are made with."""
        usual = {name: parameter.value for name, parameter in self.physics().items()}
        return usual | {name: generated[name] for name in usual if generated.get(name) is not None}

    def plot(self, result: FitResult) -> Any:
        return plots.plot_lifetimes(result)

    def plot_blind(self, result: FitResult) -> Any:
        return plots.plot_summed(result)

    def likelihood(
        self,
        samples: Sequence[FitSample],
        *,
        resolution: ResolutionChoice = None,
        window: Window = WINDOW,
        beta_gamma: float | None = None,
        background: str | Sequence[str] = "auto",
        allow_mismatch: bool = False,
        control: Sequence[FitSample] = (),
        simulation: Sequence[FitSample] = (),
        without_vertex: bool | None = None,
        **options: Any,
    ) -> DecayLikelihood:
        if not self.tagged and (control or without_vertex or options.get("r_edges") is not None):
            raise InputError(
                f"{option('control')}, {option('r_edges')} and {option('without_vertex')} are for "
                f"fits of tags, not '{self.name}'"
            )
        given = [sample.label for sample in (*samples, *control)]
        needs_peak = background != "none"
        samples, control = (
            self._suitable(samples, needs_peak),
            self.control_kind._suitable(control, needs_peak),
        )
        simulation = simulation if control else self._suitable(simulation, needs_peak)
        everything = [*samples, *control]
        kinds = [self] * len(samples) + [self.control_kind] * len(control)
        resolution = with_reduced_if_needed(everything, resolution, bool(control))
        model = choose_models(everything, resolution, window, beta_gamma, stand_in=True)[0]
        found = Mismatches(allow_mismatch)
        tables, rows = self._read_and_check(everything, kinds, model, without_vertex, found)
        inputs = self.examine(samples, rows[: len(samples)], found)
        for sample, own in zip(everything, rows, strict=True):
            sample_checks.check_flavour_shares(sample, own, model.ends, found)
            if resolution in (None, *SMOOTH_FORMS, PAPER):
                sample_checks.check_default_resolution(sample, model.set.form, found)
        tables = with_families(everything, _with_control_weighted(with_weights(tables), len(samples)))
        has_times = any(np.isfinite(table["dt"]).any() for table in tables)  # B0 → π0 π0 has none
        models = choose_models(everything, resolution, window, beta_gamma, stand_in=not has_times)
        runs = _by_background(everything, kinds, tables, models, background)
        firsts, simulated = [run[0] for run in runs.values()], _simulated(simulation, samples, kinds, model)
        options["physics"] = found.values
        options["background"] = [choice for _, choice in runs]
        options["controls"] = [kinds[k] if k >= len(samples) else None for k in firsts]
        options["labels"] = [everything[k].label for k in firsts]
        options["simulations"] = [simulated.get(k) for k in firsts]
        parts = [joined([tables[k] for k in run]) for run in runs.values()]
        built = self.likelihood_type(self, parts, [models[k] for k in firsts], **options)
        fixed_w = any(name not in built.names for name in fnmatch.filter(built.values, "w_?"))
        for sample, own in zip(everything, rows, strict=True) if self.tagged else ():
            # A signed tag's r is a tagger's raw output, and its w the calibration of that.
            is_trusted = has_signed_tag(sample) or (sample.description and not {"r", "w"} & sample.changed)
            found.add(
                sample.label,
                stale_wrong_tags(own, fixed_w and not is_trusted),
                sample_checks.new_w_advice(or_no_r=True),
            )
        built.notes += [f"MISMATCH, so the result is biased: {fault}" for fault in found.found]
        built.inputs |= {"mismatches": found.found} if found.found else {}
        if skipped := sorted({*given} - {sample.label for sample in everything}):
            built.notes.append(f"Not fitted, as their decays do not suit this fit: {', '.join(skipped)}.")
        built.tests_shape = not allow_mismatch
        named = label_of(models, resolution) if has_times else "none needed"
        built.inputs |= {"resolution": named} | inputs
        built.notes.append(f"Resolution: {named}, with βγ = {model.kinematics.beta_gamma:.4f}.")
        return built

    def _read_and_check(
        self,
        samples: Sequence[FitSample],
        kinds: Sequence["DecayFit"],
        model: Resolution,
        without_vertex: bool | None,
        found: Mismatches,
    ) -> tuple[list[Columns], list[Columns]]:
        """Each sample's two tables of `read_columns`."""
        timeless = without_vertex if self.counts_timeless else bool(without_vertex)
        read = [
            read_columns(s, k, model, k is self and timeless) for s, k in zip(samples, kinds, strict=True)
        ]
        tables, rows = map(list, zip(*read, strict=True))
        refuse_duplicates(samples, tables, "dt")
        for k, sample in enumerate(samples):
            sample_checks.check_joined_runs(sample, tables[k], found)
            sample_checks.check_time_dependence(kinds[k], sample, rows[k], found)
            if self.tagged:
                tables[k] = sample_checks.without_stale_tags(sample, tables[k], found)
        sample_checks.check_edges(samples, rows, model.ends, found)
        return tables, rows

    def _suitable(self, samples: Sequence[FitSample], needs_peak: bool) -> Sequence[FitSample]:
        """Of an experiment's selections, a mixing fit passes over those of a charged B, for example."""
        own = [sample for sample in samples if not self._is_of_other_decays(sample)] or samples
        return [sample for sample in own if not (needs_peak and _has_no_peak(sample))] or own

    def _is_of_other_decays(self, sample: FitSample) -> bool:
        if not (self.tagged and sample.is_generic and sample.has("sig_charge") and sample.has("sig_flavour")):
            return False
        rows = sample.read(["dt"], ["sig_charge", "sig_flavour", "q"], {}, ignored=sample.mapping)
        return any(np.all(unusable) for unusable in self.unusable(rows).values())

    def toys(
        self,
        n_events: int | None,
        simulate: Any,
        *,
        decay: Any = None,
        chain: bool = False,
        like: FitSample | None = None,
        beta_gamma: float | None = None,
        resolution: ResolutionChoice = None,
        allow_mismatch: bool = False,
        control: int | None = None,
        sweights: bool = False,
        **settings: Any,
    ) -> ToyFit:
        if chain and like:
            raise InputError("full-chain toys make their own vertices, so they take no sample to be like")
        size = n_events or 3000
        run = simulate(decay or self.usual_decay, size, **settings)
        # Toys from the density cannot have what it lacks.
        found = Mismatches(
            allow_mismatch and chain,
            f"To study the bias, give {option('chain', True)} and {option('allow_mismatch', True)}.",
        )
        made = FitSample(run.inputs["decay"], NamedColumns([], list), run.description, sets=run.sets)
        sample_checks.check_time_dependence(self, made, None, found)
        with blamed_on(made.label):
            truth, background = self.truth(run.description["generated"] | found.values), run.background
        if background.mode:
            truth |= {f"bkg_{name}": v for name, v in (background.values | {"asymmetry": 0.0}).items()}
        resolution = with_reduced_if_needed([like], resolution, bool(control)) if like else resolution
        (model,) = choose_models([like or made], resolution, WINDOW, beta_gamma)
        maker: Any
        if like and not background.mode and (embedding := self._embedding(like, model)):
            maker = partial(EmbeddedToys, self, embedding.rows, embedding.signal, model)
            size, treatment = n_events or in_signal_region(embedding.rows), embedding.treatment
        else:
            maker, treatment = self._toy_maker(run, model, chain, like)
        models, treatments = [model], [treatment]
        if control:
            if not self.tagged:
                raise InputError(f"{option('control')} is for fits of tags, not '{self.name}'")
            beside = run.beside(self.control_kind.usual_decay)
            made = FitSample("", NamedColumns([], list), beside.description, sets=beside.sets)
            models += choose_models([made], resolution, WINDOW)
            second, treatment = self.control_kind._toy_maker(beside, models[1], chain)
            maker, treatments = partial(with_control, maker, second, control), [*treatments, treatment]
        if sweights and {*treatments} == {"none"}:
            raise InputError(
                f"{option('sweights', True)} needs a background: give "
                f"{option('settings', **{'background.mode': 'MODE'})}, or a sample with one as "
                f"{option('like')}"
            )
        treatments = ["sweights" if sweights and each != "none" else each for each in treatments]
        # A toy whose sideband comes out too small takes sWeights, as a fit by default does.
        choices = [KNOWN_TO_EXIST if each == "sideband" else each for each in treatments]
        builder = partial(self.toy_likelihood, models, background=choices)
        inputs = run.inputs | {
            "chain": chain,
            "resolution": label_of(models, resolution),
            "background": treatments,
        }
        inputs |= {"mismatches": found.found} if found.found else {}
        return ToyFit(maker, builder, truth, size, inputs | ({"control": control} if control else {}))

    def _toy_maker(
        self, run: Any, model: Resolution, chain: bool, like: FitSample | None = None
    ) -> tuple[Any, str]:
        """With how the fit of such a toy treats its background."""
        treatment = "sideband" if run.background.mode else "none"
        if chain:
            return run.toys, treatment
        template = select(read_columns(like or run.template(), self, model)[0], self, model).rows()
        return partial(PdfToys, self, template, model, background=run.background), treatment

    def _embedding(self, like: FitSample, model: Resolution) -> Embedding | None:
        if like.has("f_sig") or (like.description and not has_background(like)):
            return None
        table = read_columns(like, self, model)[0]
        table |= like.read(["source"], [], {}, ignored=like.mapping) if like.has("source") else {}
        return embedding_of(select(table, self, model), model)

    def toy_likelihood(
        self,
        model: Resolution | Sequence[Resolution],
        truth: Mapping[str, float],
        events: Any,
        **options: Any,
    ) -> DecayLikelihood:
        """`events` is a table, or a list of that and its control sample."""
        tables = events if isinstance(events, list) else [events]
        controls = [None, self.control_kind][: len(tables)]
        return self.likelihood_type(self, tables, model, physics=truth, controls=controls, **options)


class TaggedFit(DecayFit):
    """A fit of Δt and the tag of neutral B pairs. A subclass gives `coefficients`."""

    tagged = True
    signals: tuple[str, ...] = ("flavour", "cp")
    departures: tuple[str, ...] = ()
    required: tuple[str, ...] = ("q",)
    optional: tuple[str, ...] = ("sig_charge", "r", "w", "dw")
    defaults: Mapping[str, float] = {"sig_charge": 0}

    @abstractmethod
    def coefficients(self, p: Values, columns: Columns) -> Coefficients: ...

    def unusable(self, columns: Columns) -> dict[str, Any]:
        return {"with a charged B, which does not mix": columns["sig_charge"] != 0}

    def plot(self, result: FitResult) -> Any:
        return plots.plot_by_tag(result)


def _has_no_peak(sample: FitSample) -> bool:
    """Candidates with a K_L or a neutrino have no M_bc, from which their background would follow."""
    if not sample.is_generic or sample.has("f_sig") or not sample.has("sig_mbc"):
        return False
    mbc = sample.read(["dt"], ["sig_mbc"], {"sig_mbc": ENERGIES}, ignored=sample.mapping)["sig_mbc"]
    return bool(len(mbc) and np.isnan(mbc).all())


def _with_control_weighted(tables: list[Columns], n_samples: int) -> list[Columns]:
    """The unit of the signal's weights must not decide how much a control sample counts, nor the reverse."""
    own, control = tables[:n_samples], tables[n_samples:]
    if not control or "weight" not in own[0]:
        return tables
    weights = (np.concatenate([table["weight"] for table in each]) for each in (control, own))
    scales = [scale_of(each[np.isfinite(each)]) for each in weights]
    return own + [table | {"weight": table["weight"] * (scales[0] / scales[1])} for table in control]


def _simulated(
    simulation: Sequence[FitSample],
    samples: Sequence[FitSample],
    kinds: Sequence[DecayFit],
    model: Resolution,
) -> dict[int, Columns]:
    """By the place of the sample, or of the control sample, that each one simulates."""
    if len(simulation) not in (0, len(samples), len(kinds)):
        raise InputError(
            f"there are {len(samples)} samples, but {len(simulation)} simulations; give one each"
        )
    tables = {}
    for k, sample in enumerate(simulation):
        tables[k] = read_columns(sample, kinds[k], model)[0]
        with blamed_on(sample.label):
            if sample.description and not sample.is_generic:
                raise InputError("a simulation of backgrounds holds candidates among generic events")
            tables[k] |= sample.read(["source"], [], {}, ignored=sample.mapping)
    return tables


def _by_background(
    samples: Sequence[FitSample],
    kinds: Sequence[DecayFit],
    tables: Sequence[Columns],
    models: Sequence[Resolution],
    background: str | Sequence[str],
) -> dict[tuple[Any, str], list[int]]:
    """Which tables share a background and a resolution: those of one decay and one set of settings."""
    choices = background.split(",") if isinstance(background, str) else list(background)
    if len(choices) not in (1, len(samples)):
        raise InputError(f"there are {len(samples)} samples, but {len(choices)} choices of background")
    runs: dict[tuple[Any, str], list[int]] = {}
    for index, (sample, table) in enumerate(zip(samples, tables, strict=True)):
        choice, made = choices[index % len(choices)], sample.description
        if choice == "auto" and (not made or sample.is_generic):
            sample_checks.refuse_hidden_background(sample, table)
        if made and choice == "auto" and not {"is_background", "f_sig"} & table.keys():
            choice = KNOWN_TO_EXIST if has_background(sample) else "none"
        shared = kinds[index].name, sorted(table), models[index].set.coefficients
        alike = (
            json.dumps([made["decay_text"], made["settings"], made.get("selection"), *shared])
            if made
            else index
        )
        runs.setdefault((alike, choice), []).append(index)
    return runs
