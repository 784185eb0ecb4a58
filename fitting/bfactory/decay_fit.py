"""The base of every B-factory fit: from samples to a likelihood, and from the full chain to toys."""

import fnmatch
import json
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from y4s.core.columns import NamedColumns, joined
from y4s.core.errors import InputError, blamed_on
from y4s.core.records import Columns
from y4s.fitting.bfactory import plots, sample_checks
from y4s.fitting.bfactory.decay_rate import DecayRate
from y4s.fitting.bfactory.distributions import stale_wrong_tags
from y4s.fitting.bfactory.likelihood import DecayLikelihood
from y4s.fitting.bfactory.resolution_model import PAPER, ResolutionChoice, choose_models, label_of
from y4s.fitting.bfactory.sample_checks import Mismatches
from y4s.fitting.bfactory.selection import read_columns, select
from y4s.fitting.bfactory.toys import PdfToys
from y4s.fitting.engine.events import with_weights
from y4s.fitting.engine.kind import FitKind
from y4s.fitting.engine.result import FitResult
from y4s.fitting.engine.samples import FitSample, refuse_duplicates, with_families
from y4s.fitting.engine.toy_ensemble import ToyFit
from y4s.fitting.resolution.components import WINDOW
from y4s.fitting.resolution.convolution import Window
from y4s.fitting.resolution.function import Resolution
from y4s.fitting.resolution.parameters import SMOOTH_FORMS


class DecayFit(DecayRate, FitKind):
    """A fit of Δt without the tag. DecayRate has its columns, parameters and density."""

    options: tuple[str, ...] = ("resolution", "window", "beta_gamma", "background", "systematics")
    options += ("decay", "chain", "like", "detector", "config", "allow_mismatch")
    usual_decay = "d-pi"  # for toys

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

    def likelihood(
        self,
        samples: Sequence[FitSample],
        *,
        resolution: ResolutionChoice = None,
        window: Window = WINDOW,
        beta_gamma: float | None = None,
        background: str | Sequence[str] = "auto",
        allow_mismatch: bool = False,
        **options: Any,
    ) -> DecayLikelihood:
        model = choose_models(samples, resolution, window, beta_gamma, stand_in=True)[0]
        tables, rows = map(list, zip(*(read_columns(sample, self, model) for sample in samples), strict=True))
        refuse_duplicates(samples, tables, "dt")
        found = Mismatches(allow_mismatch)
        for k, sample in enumerate(samples):
            sample_checks.check_joined_runs(sample, tables[k], found)
            sample_checks.check_time_dependence(self, sample, rows[k], found)
            tables[k] = (
                sample_checks.without_stale_tags(sample, tables[k], found) if self.tagged else tables[k]
            )
        sample_checks.check_edges(samples, rows, model.ends, found)
        inputs = self.examine(samples, rows, found)
        for sample, own in zip(samples, rows, strict=True):
            sample_checks.check_flavour_shares(sample, own, model.ends, found)
            if resolution in (None, *SMOOTH_FORMS, PAPER):
                sample_checks.check_default_resolution(sample, model.set.form, found)
        tables = with_families(samples, with_weights(tables))
        models = choose_models(samples, resolution, window, beta_gamma)
        runs = _by_background(samples, tables, models, background)
        options["physics"] = found.values
        options["background"] = [choice for _, choice in runs]
        parts = [joined([tables[k] for k in run]) for run in runs.values()]
        built = DecayLikelihood(self, parts, [models[run[0]] for run in runs.values()], **options)
        fixed_w = any(name not in built.names for name in fnmatch.filter(built.values, "w_?"))
        for sample, own in zip(samples, rows, strict=True) if self.tagged else ():
            ours = sample.description and not {"r", "w"} & sample.changed
            found.add(sample.label, stale_wrong_tags(own, fixed_w and not ours), sample_checks.NEW_W_OR_NO_R)
        built.notes += [f"MISMATCH, so the result is biased: {fault}" for fault in found.found]
        built.inputs |= {"mismatches": found.found} if found.found else {}
        built.tests_shape = not allow_mismatch
        named = label_of(models, resolution)
        built.inputs |= {"resolution": named} | inputs
        built.notes.append(f"Resolution: {named}, with βγ = {model.kinematics.beta_gamma:.4f}.")
        return built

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
        **settings: Any,
    ) -> ToyFit:
        if chain and like:
            raise InputError("full-chain toys make their own vertices, so they take no sample to be like")
        size = n_events or 3000
        run = simulate(decay or self.usual_decay, size, **settings)
        # Toys from the density cannot have what it lacks.
        found = Mismatches(allow_mismatch and chain, "To study the bias, give --chain and --allow-mismatch.")
        made = FitSample(run.inputs["decay"], NamedColumns([], list), run.description, sets=run.sets)
        sample_checks.check_time_dependence(self, made, None, found)
        with blamed_on(made.label):
            truth, background = self.truth(run.description["generated"] | found.values), run.background
        if background.mode:
            truth |= {f"bkg_{name}": v for name, v in (background.values | {"asymmetry": 0.0}).items()}
        (model,) = choose_models([like or made], resolution, WINDOW, beta_gamma)
        maker = run.toys
        if not chain:
            template = select(read_columns(like or run.template(), self, model)[0], self, model).rows()
            maker = partial(PdfToys, self, template, model, background=background)
        builder = partial(self.toy_likelihood, model, background="sideband" if background.mode else "none")
        inputs = run.inputs | {"chain": chain, "resolution": label_of([model], resolution)}
        inputs |= {"mismatches": found.found} if found.found else {}
        return ToyFit(maker, builder, truth, size, inputs)

    def toy_likelihood(
        self, model: Resolution, truth: Mapping[str, float], events: Columns, **options: Any
    ) -> DecayLikelihood:
        return DecayLikelihood(self, [events], model, physics=truth, **options)


class TaggedFit(DecayFit):
    """A fit of Δt and the tag of neutral B pairs. A subclass gives `coefficients`."""

    tagged = True
    signals: tuple[str, ...] = ("flavour", "cp")
    departures: tuple[str, ...] = ()
    required: tuple[str, ...] = ("q",)
    optional: tuple[str, ...] = ("sig_charge", "r", "w", "dw")

    def unusable(self, columns: Columns) -> dict[str, Any]:
        return {"with a charged B, which does not mix": columns["sig_charge"] != 0}

    def plot(self, result: FitResult) -> Any:
        return plots.plot_by_tag(result)


def _by_background(
    samples: Sequence[FitSample],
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
        if made and choice == "auto" and not {"is_background", "f_sig"} & table.keys():
            mixed = "auto" if np.any(table.get("weight", 0) < 0) else "sideband"  # sWeights may subtract it
            is_generic = "selection" in made and not made["generated"].get("has_signal", True)
            choice = mixed if made["settings"]["background"]["mode"] or is_generic else "none"
        if not made and choice == "auto":
            sample_checks.refuse_hidden_background(sample, table)
        shared = sorted(table), models[index].set.coefficients
        alike = json.dumps([made["decay_text"], made["settings"], *shared]) if made else index
        runs.setdefault((alike, choice), []).append(index)
    return runs
