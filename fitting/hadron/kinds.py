"""The hadron-collider fits: of S and C, and of the mass alone."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from y4s.core.columns import joined
from y4s.core.errors import InputError, blamed_on
from y4s.core.records import Columns
from y4s.fitting.engine.events import with_weights
from y4s.fitting.engine.kind import FitKind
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
    options: tuple[str, ...] = ("model", "write_sample", "write_model")
    mass_only = False

    def likelihood(
        self, samples: Sequence[FitSample], *, model: str | Path | None = None, **options: Any
    ) -> HadronLikelihood:
        chosen = load_model(model)
        tables = [self._read(sample, chosen, toys_only=model is None) for sample in samples]
        refuse_duplicates(samples, tables := with_weights(tables), "mass")
        if any(table.keys() != tables[0].keys() for table in tables):
            raise InputError("only some of the samples have t or t_err, which are cut on")
        return HadronLikelihood(self, joined(tables), chosen, **options)

    def _read(self, sample: FitSample, model: HadronModel, toys_only: bool) -> Columns:
        tags = [f"{name}_{tagger}" for tagger in model.taggers for name in ("d", "eta")]
        known = [*_UNITS, *tags, *model.categories[0].selection]
        with blamed_on(sample.label):
            if sample.description:
                raise InputError("it is a sample of Υ(4S) decays, which the hadron-collider model cannot fit")
            if toys_only and not sample.table.find(DEFAULT_MARK):
                raise InputError(
                    "events that are no toy of the default model need --model FILE, since its calibration "
                    "and shapes are invented. `y4s toys hadron --write-model FILE` writes it out to be "
                    "edited, and --model default takes it as it is."
                )
            table = sample.read(
                [n for n in known if not (self.mass_only and n in ("t", "t_err"))], [*known, "weight"], _UNITS
            )
            categorise(table, model)  # now, while a fault can be laid to its file
        return table

    def toys(self, n_events: int | None, simulate: Any, **options: Any) -> ToyFit:
        true = true_model(n_events, **options)
        inputs = {
            "model": true.label,
            "settings": dict(options.get("settings") or {}),
            "convention": CONVENTION,
        }
        builder = partial(self.toy_likelihood, true)
        return ToyFit(partial(toy_maker, true), builder, true.values, round(true.n_signal), inputs)

    def toy_likelihood(
        self, model: HadronModel, truth: Mapping[str, float], events: Columns, **options: Any
    ) -> HadronLikelihood:
        return HadronLikelihood(self, events, model.with_values(truth), **options)

    def plot(self, result: FitResult) -> Any:
        return plot_hadron_fit(result)


class HadronMassFit(HadronFit):
    name = "hadron-mass"
    options = (*HadronFit.options, "sweights")
    mass_only = True
