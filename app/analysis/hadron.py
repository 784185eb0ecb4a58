"""The hadron-collider model: fits of other people's tables, sWeights, and toys."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from y4s.analysis.fit_inputs import Mapped, Source, column_map
from y4s.analysis.toy_studies import MOST_TOYS, SCAN, fitted_toys
from y4s.core.columns import joined
from y4s.core.errors import InputError, did_you_mean
from y4s.core.records import Columns
from y4s.core.threads import checked_threads
from y4s.fitting.bfactory.decay_fit import Names
from y4s.fitting.engine.result import FitResult
from y4s.fitting.engine.toy_ensemble import Ensemble, ToyStudy
from y4s.fitting.hadron import fit as hadron_fit
from y4s.fitting.hadron.fit import CONVENTION, HadronLikelihood, categorise, fit_likelihood
from y4s.fitting.hadron.model import DEFAULT_MARK, HadronModel, is_default, load_model
from y4s.fitting.hadron.toys import HadronToy, toy_sample
from y4s.run.job import MAX_SEED, whole_number

_MOST_EVENTS = 5 * 10**6  # in a toy; its fit keeps about 1 kB an event
_TIMES = ("t", "t_err")


def _read(
    samples: Sequence[Any],
    model: HadronModel,
    columns: Mapping[str, Any] | None,
    tree: str | None,
    mass_only: bool,
    toys_only: bool,
) -> tuple[list[str], Columns]:
    """The samples' labels, and their rows one after another, in our units."""
    if not samples:
        raise InputError("a fit needs at least one sample")
    mapping = column_map(columns, len(samples))
    tags = [f"{name}_{tagger}" for tagger in model.taggers for name in ("d", "eta")]
    known = ["mass", *_TIMES, *tags, *model.categories[0].selection]
    for name in mapping.keys() - set(known):
        hint = did_you_mean(name, known) or f" It reads {', '.join(known)}."
        raise InputError(f"the model reads no column '{name}'.{hint}")
    required = [name for name in known if not (mass_only and name in _TIMES)]
    landmark = mapping.get("mass", Mapped("mass")).column
    tables: list[tuple[str, Columns]] = []
    for index, given in enumerate(samples):
        source = Source.open(given, index + 1, tree, landmark)
        try:
            if source.description:
                raise InputError("it is a sample of Υ(4S) decays, which the hadron-collider model cannot fit")
            if toys_only and not source.find(DEFAULT_MARK):
                raise InputError(
                    "events that are no toy of the default model need --model FILE, since its calibration "
                    "and shapes are invented. `y4s toys hadron --write-model FILE` writes it out to be "
                    "edited, and --model default takes it as it is."
                )
            table = source.read(required, known, mapping, index)
            categorise(table, model)  # now, while a fault can be laid to its file
        except InputError as error:
            raise InputError(f"{source.label}: {error}") from None
        for label, other in tables:
            if np.array_equal(table["mass"], other["mass"], equal_nan=True):
                raise InputError(f"{label} and {source.label} hold the same events")
            if table.keys() != other.keys():
                raise InputError(f"only one of {label} and {source.label} has t or t_err, which are cut on")
        tables.append((source.label, table))
    return [label for label, _ in tables], joined([table for _, table in tables])


def hadron_likelihood(
    *samples: Any,
    model: str | Path | None = None,
    mass_only: bool = False,
    columns: Mapping[str, Any] | None = None,
    tree: str | None = None,
    **options: Any,
) -> HadronLikelihood:
    """The extended −ln L of the hadron-collider model, with the same interface as `likelihood`'s.

    model      a model's file, or "default" for the illustrative one; only its own toys can do without
    mass_only  fit the mass alone, as sWeights need

    A sample is a ROOT, Parquet or CSV file, or any table of named columns. `columns`, `tree`, `fix`, `free`,
    `constrain` and `threads` are those of `likelihood`.
    """
    chosen = load_model(model)
    labels, events = _read(samples, chosen, columns, tree, mass_only, toys_only=model is None)
    built = HadronLikelihood(events, chosen, mass_only=mass_only, **options)
    built.inputs["samples"] = labels
    return built


def fit_hadron(*samples: Any, minos: bool | Names = False, **options: Any) -> FitResult:
    """Fit S and C = −A. The samples and options are those of `hadron_likelihood`, and `minos` is `fit`'s."""
    return fit_likelihood(hadron_likelihood(*samples, **options), minos)


def sweights(result: FitResult) -> Columns:
    """From a fit with `mass_only=True`: one row for each row of its samples, in their order.

    It has the columns that the fit read, `category_index` (a place in the model's list), `sweight_sig` and
    `sweight_bkg`. A row that the fit left out has the index −1 and weights of 0.
    """
    weights = hadron_fit.sweights(result)
    return result.likelihood.events | weights


def _truth(
    model: str | Path | None, n_signal: float | None, values: Mapping[str, float] | None
) -> HadronModel:
    chosen = load_model(model).with_values(values or {})
    chosen.check(mass_only=False)
    yields = {name: value for name, value in chosen.values.items() if name.startswith("n_")}
    signal = sum(value for name, value in yields.items() if name.startswith("n_sig_"))
    if not signal:
        raise InputError("a toy needs some signal")
    scale = (
        1.0 if n_signal is None else whole_number("The number of events", n_signal, 1, _MOST_EVENTS) / signal
    )
    if scale * sum(yields.values()) > _MOST_EVENTS:
        raise InputError(f"a toy may hold at most {_MOST_EVENTS:,} events, signal and background together")
    return chosen.with_values({name: scale * value for name, value in yields.items()})


def checked_seed(seed: int | None) -> int:
    return secrets.randbits(53) if seed is None else whole_number("seed", seed, 0, MAX_SEED)


def hadron_sample(
    n_signal: float | None = None,
    *,
    seed: int,
    index: int = 0,
    model: str | Path | None = None,
    values: Mapping[str, float] | None = None,
) -> Columns:
    """Toy number `index` of `hadron_toys` with the same arguments, as a mapping of arrays.

    n_signal  the expected signal, to which all yields are scaled; by default the model's
    values    true values in place of the model's, such as {"S": 0.5}
    """
    number = whole_number("index", index, 0, MAX_SEED)
    truth = _truth(model, n_signal, values)
    events = toy_sample(truth, whole_number("seed", seed, 0, MAX_SEED), number)
    changed = [truth.parameters[name] for name in values or {}]
    if is_default(model) and all(parameter.floats and not parameter.error for parameter in changed):
        events[DEFAULT_MARK] = np.ones(len(events["mass"]), bool)
    return events


def hadron_toys(
    n_toys: float = 500,
    n_signal: float | None = None,
    *,
    seed: int | None = None,
    model: str | Path | None = None,
    values: Mapping[str, float] | None = None,
    mass_only: bool = False,
    fix: Names = (),
    free: Names = (),
    constrain: Names = (),
    linearity: bool = False,
    threads: int | None = None,
    client: Any = None,
    progress: Callable[[int], None] = lambda done: None,
) -> ToyStudy:
    """Make and fit `n_toys` samples. The options are those of `hadron_sample`, `fit_hadron` and `toys`."""
    count, seed = whole_number("The number of toys", n_toys, 2, MOST_TOYS), checked_seed(seed)
    truth, workers = _truth(model, n_signal, values), checked_threads(threads)
    options = {"mass_only": mass_only, "fix": fix, "free": free, "constrain": constrain}
    first = HadronToy(truth, options).likelihood(toy_sample(truth, seed))  # finds faulty options now
    if linearity and not ("S" in first.names and "C" in first.values):
        raise InputError("the linearity scan needs one S for all categories, which floats, and one C")

    def run(point: int, true: HadronModel) -> Ensemble:
        indices = range(point * count, (point + 1) * count)
        return Ensemble(list(fitted_toys(HadronToy(true, options), indices, seed, workers, client, progress)))

    signal = sum(value for name, value in truth.values.items() if name.startswith("n_sig_"))
    inputs = {"n_toys": count, "n_events": round(signal), "seed": seed, "settings": dict(values or {})}
    study = ToyStudy(run(0, truth), first.inputs | inputs | {"convention": CONVENTION})
    if linearity:
        scan = SCAN * np.sqrt(1.0 - truth.values["C"] ** 2)
        study.scan = [run(point, truth.with_values({"S": float(s)})) for point, s in enumerate(scan, 1)]
    return study
