"""The hadron-collider fits: of S and C, and of the mass alone."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from y4s.core.columns import joined
from y4s.core.errors import InputError, blamed_on, option
from y4s.core.records import Columns
from y4s.fitting.engine.events import cancels, with_weights
from y4s.fitting.engine.kind import FitKind
from y4s.fitting.engine.parameters import matched
from y4s.fitting.engine.result import FitResult
from y4s.fitting.engine.samples import ENERGIES, TIMES, FitSample, refuse_duplicates
from y4s.fitting.engine.toy_ensemble import ToyFit
from y4s.fitting.hadron.likelihood import CONVENTION, HadronLikelihood, categorise
from y4s.fitting.hadron.model import DEFAULT_MARK, HadronModel, load_model
from y4s.fitting.hadron.plots import plot_hadron_fit
from y4s.fitting.hadron.toys import toy_maker, true_model

_UNITS = {"mass": ENERGIES, "t": TIMES, "t_err": TIMES}


class HadronFit(FitKind):
    name = "hadron"
    options: tuple[str, ...] = ("model", "write_sample", "write_model", "sweights", "background")
    mass_only = False

    def likelihood(
        self,
        samples: Sequence[FitSample],
        *,
        model: str | Path | None = None,
        background: str = "auto",
        **options: Any,
    ) -> HadronLikelihood:
        if background not in ("auto",) + ("none", "sweights") * (not self.mass_only):
            known = "auto" if self.mass_only else "auto, none or sweights"
            raise InputError(f"the background of '{self.name}' is {known}, not '{background}'")
        chosen, unused = (
            load_model(model),
            ("t", "t_err") if self.mass_only else ("mass",) * (background == "none"),
        )
        tables = [self._read(sample, chosen, unused, toys_only=model is None) for sample in samples]
        refuse_duplicates(samples, tables := with_weights(tables), "t" if background == "none" else "mass")
        if any(table.keys() != tables[0].keys() for table in tables):
            raise InputError("only some of the samples have t, t_err or the mass, which are cut on")
        return self._treating(background, joined(tables), chosen, **options)

    def _treating(
        self, background: str, events: Columns, model: HadronModel, **options: Any
    ) -> HadronLikelihood:
        if background == "sweights":
            return self._sweighted(events, model, **options)
        signal_only = not self.mass_only and (background == "none" or _is_subtracted(events, model))
        built = HadronLikelihood(self, events, model, signal_only, **options)
        built.notes += ["Background: none, so the fit is of the signal's t and tags alone."] * signal_only
        return built

    def _sweighted(self, events: Columns, model: HadronModel, **options: Any) -> HadronLikelihood:
        """Each parameter that the user names goes to the fit that has it."""
        known, of_mass = HadronLikelihood(HadronMassFit(), events, model).parameters, dict[str, Any]()
        for role in "fix", "free", "constrain":
            named = matched(options.get(role, ()), model.parameters)
            of_mass[role] = {name: value for name, value in named.items() if name in known}
            options[role] = {name: value for name, value in named.items() if name not in known}
        first = HadronLikelihood(HadronMassFit(), events, model, threads=options.get("threads"), **of_mass)
        sweights = first.subtraction(first.fit())
        weights = np.where(first.index < 0, 1.0, sweights.weights[0]) * events.get("weight", 1.0)
        built = HadronLikelihood(self, events | {"weight": weights}, model, True, **options)
        rows = np.concatenate([block.rows for block in built.blocks])
        built.subtractions.append((sweights, np.arange(len(rows)), rows))
        built.notes.append("Background: subtracted by sWeights from the mass.")
        return built

    def _read(self, sample: FitSample, model: HadronModel, unused: Sequence[str], toys_only: bool) -> Columns:
        tags = [f"{name}_{tagger}" for tagger in model.taggers for name in ("d", "eta")]
        known = [*_UNITS, *tags, *model.categories[0].selection]
        with blamed_on(sample.label):
            if sample.description:
                raise InputError("it is a sample of Υ(4S) decays, which the hadron-collider model cannot fit")
            if toys_only and not sample.table.find(DEFAULT_MARK):
                raise InputError(
                    f"events that are no toy of the default model need {option('model', 'FILE')}, since its "
                    "calibration and shapes are invented. `y4s toys hadron --write-model FILE` writes it "
                    f"out to be edited, and {option('model', 'default')} takes it as it is."
                )
            table = sample.read([n for n in known if n not in unused], [*known, "weight"], _UNITS)
            categorise(table, model)  # now, while a fault can be laid to its file
        return table

    def toys(self, n_events: int | None, simulate: Any, sweights: bool = False, **options: Any) -> ToyFit:
        true = true_model(n_events, **options)
        inputs = {
            "model": true.label,
            "settings": dict(options.get("settings") or {}),
            "convention": CONVENTION,
        }
        builder = partial(
            self.toy_likelihood, true, background="sweights" if sweights and not self.mass_only else "auto"
        )
        return ToyFit(partial(toy_maker, true), builder, true.values, round(true.n_signal), inputs)

    def toy_likelihood(
        self,
        model: HadronModel,
        truth: Mapping[str, float],
        events: Columns,
        background: str = "auto",
        **options: Any,
    ) -> HadronLikelihood:
        return self._treating(background, events, model.with_values(truth), **options)

    def plot(self, result: FitResult) -> Any:
        return plot_hadron_fit(result)

    def plot_blind(self, result: FitResult) -> Any:
        return plot_hadron_fit(result, blind=True)


def _is_subtracted(events: Columns, model: HadronModel) -> bool:
    """By the weights of the events far from the peak."""
    if "weight" not in events:
        return False
    distance = abs(events["mass"] - model.categories[0].view(model.values)["mass_mean"])
    return cancels(np.nan_to_num(events["weight"]), 1.0 * (distance > 0.2 * np.ptp(model.ranges["mass"])))


class HadronMassFit(HadronFit):
    name = "hadron-mass"
    mass_only = True
