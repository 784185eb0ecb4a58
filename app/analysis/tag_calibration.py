"""Calibrations of the tags in samples and files, and the binned asymmetry fit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from y4s.analysis.fits import open_samples
from y4s.core.columns import joined, take
from y4s.core.errors import InputError, blamed_on, did_you_mean, option
from y4s.core.records import Columns
from y4s.core.threads import one_blas_thread
from y4s.fitting.bfactory.decay_rate import WORLD_AVERAGES
from y4s.fitting.bfactory.kinds import MixingFit
from y4s.fitting.bfactory.resolution_model import ResolutionChoice, choose_models, label_of
from y4s.fitting.bfactory.sample_checks import (
    Mismatches,
    check_default_resolution,
    check_edges,
    check_flavour_shares,
    check_joined_runs,
    check_time_dependence,
)
from y4s.fitting.bfactory.selection import wanted_columns
from y4s.fitting.engine.samples import FitSample, refuse_duplicates
from y4s.fitting.resolution.components import WINDOW
from y4s.fitting.resolution.function import Resolution
from y4s.fitting.resolution.parameters import SMOOTH_FORMS
from y4s.progress import with_progress
from y4s.tagging.asymmetry import DT_EDGES, AsymmetryResult, bin_in_delta_t, fit_asymmetry
from y4s.tagging.calibration import Calibration, by_truth, from_counting, from_mixing, mixed_fraction

METHODS = ("truth", "mixing", "integrated", "charged")
_OPTIONAL = ("w", "selected", "is_background", "event", "dt", "sig_charge", "sig_mode", "weight")


def _open(samples: Sequence[Any]) -> list[FitSample]:
    sources = open_samples(samples)
    for source in sources:
        if source.description and source.description["stage"] != "full":
            raise InputError(f"{source.label} was made with {option('stage', 'gen')}, so it has no tags.")
    if len({str(run.get("tagger")) for source in sources for run in source.runs}) > 1:
        raise InputError(
            "The samples were tagged by different taggers, so one calibration cannot describe them."
        )
    return sources


def _tables(sources: list[FitSample], required: Sequence[str], optional: Sequence[str] = ()) -> list[Columns]:
    tables = []
    for source in sources:
        for name in "q", "r", *required:
            if not source.table.find(name):
                raise InputError(f"{source.label} has no column '{name}'.")
        with blamed_on(source.label):
            tables.append(source.read(["q", "r", *required], [*optional, *_OPTIONAL], {}))
    weights = [table.pop("weight", np.ones(1)) for table in tables]
    if len(np.unique(np.concatenate(weights))) > 1:
        raise InputError(
            "The events have weights, and this method counts each event once. To ignore them, remove the "
            "column 'weight'; to use them, take w from `y4s fit mixing`."
        )
    if all("dt" in table for table in tables):
        refuse_duplicates(sources, tables, "dt")
    return tables


def _with_models(
    sources: list[FitSample], resolution: ResolutionChoice
) -> tuple[list[Columns], list[Resolution]]:
    models = choose_models(sources, resolution, WINDOW)
    for source, model in zip(sources, models, strict=True) if resolution in (None, *SMOOTH_FORMS) else ():
        check_default_resolution(source, model.set.form, _Refusals())
    required, optional = wanted_columns(MixingFit(), models[0])
    return _tables(sources, [*required, "sig_charge"], optional), models


class _MixingLaw(MixingFit):
    signals = ("flavour", "charged")
    departures = ()


class _Refusals(Mismatches):
    """These methods have none of the fits' options, so their remedies do not apply."""

    def add(self, label: str, fault: str, remedy: str = "") -> None:
        if fault:
            raise InputError(f"{label}: {fault}")


def _physics(
    sources: list[FitSample], tables: list[Columns], window: tuple[float, float]
) -> dict[str, float]:
    """τ and Δm, for a method that relies on the law of mixing within this window of Δt."""
    found, timed = _Refusals(), []
    for source, table in zip(sources, tables, strict=True):
        rows = take(table, (table["sig_flavour"] != 0) & (table.get("selected", 1) == 1))
        check_joined_runs(source, table, found)
        if len(rows["q"]):
            check_time_dependence(_MixingLaw(), source, rows, found)
        timed.append({"dt": np.zeros(0)} | rows)
    check_edges(sources, timed, window, found)
    for source, rows in zip(sources, timed, strict=True):
        if len(rows["q"]):
            check_flavour_shares(source, rows, window, found)
    return WORLD_AVERAGES | found.values


def _one_species(tables: list[Columns], charged: bool | None) -> Columns:
    """The rows of B± or of B0 pairs; with None, whichever the samples hold."""
    shared = set.intersection(*map(set, tables))
    for name in {"selected", "is_background"} & set.union(*map(set, tables)) - shared:
        tables = [{name: np.full(len(table["q"]), float(name == "selected"))} | table for table in tables]
        shared.add(name)
    columns = joined([{name: table[name] for name in shared} for table in tables])
    is_charged = columns.get("sig_charge", np.zeros(len(columns["q"]))) != 0
    if charged is None and is_charged.any() and not is_charged.all():
        raise InputError(
            "The samples hold B0 and B± pairs, whose w differ. "
            f"Choose with {option('species', 'b0')} or bplus."
        )
    kept = np.ones(len(is_charged), bool) if charged is None else is_charged == charged
    if not kept.any():
        raise InputError(f"The samples hold no {'B±' if charged else 'B0'} pairs.")
    return take(columns, kept)


@with_progress("Calibrating the tags")
@one_blas_thread()
def calibrate_tags(
    *samples: Any,
    method: str = "truth",
    species: str | None = None,
    resolution: ResolutionChoice = None,
    threads: int | None = None,
) -> Calibration:
    """Measure the efficiency, w and Δw of the samples' tags. A sample is what `y4s.fit` takes.

    method      "truth"; "mixing", the Δt fit of flavour-specific B0 decays; "integrated", the same decays
                counted without Δt; or "charged", from B± decays
    species     "b0" or "bplus", for a calibration by truth of samples that hold both
    resolution  for "mixing"; by default the set calibrated for the samples' detector
    """
    if method not in METHODS:
        raise InputError(
            f"The method is one of {', '.join(METHODS)}, not '{method}'.{did_you_mean(method, METHODS)}"
        )
    if species not in (None, "b0", "bplus") or (species and method != "truth"):
        raise InputError("The species is b0 or bplus, and goes with the method 'truth' alone.")
    if resolution is not None and method != "mixing":
        raise InputError(f"The method '{method}' takes no resolution set.")
    sources = _open(samples)
    if method == "truth":
        return by_truth(_one_species(_tables(sources, ["tag_pdg"]), species == "bplus" if species else None))
    if method == "charged":
        return from_counting(_one_species(_tables(sources, ["sig_flavour", "sig_charge"]), charged=True))
    if method == "mixing":
        tables, models = _with_models(sources, resolution)
        by_set: dict[str, tuple[list[Columns], Resolution]] = {}
        for table, model in zip(tables, models, strict=True):
            if np.any(table["sig_charge"] == 0):
                by_set.setdefault(model.set.model_dump_json(), ([], model))[0].append(table)
        if not by_set:
            raise InputError("The samples hold no B0 pairs.")
        parts = [(_one_species(own, charged=False), model) for own, model in by_set.values()]
        # Our own samples say if they have background. Their signal's tails in M_bc are none.
        mixed = any(name in table for table in tables for name in ("is_background", "f_sig"))
        pure = all(source.description for source in sources) and not mixed
        return from_mixing(
            parts, _physics(sources, tables, models[0].ends), threads, "none" if pure else "auto"
        )
    tables = _tables(sources, ["sig_flavour", "sig_charge"])
    physics = _physics(sources, tables, (-WINDOW, WINDOW))
    for source in sources:
        if source.description and source.description["generated"].get("delta_m") is None:
            raise InputError(f"{source.label} was not generated with one known Δm, which this method needs.")
    chi = mixed_fraction(physics["tau_b0"], physics["delta_m"])
    found = from_counting(_one_species(tables, charged=False), chi)
    notes = [*found.notes, f"Fixed: χ_d = {chi:.4f}."]
    return replace(found, method="from the time-integrated mixing", notes=notes)


@with_progress("Fitting")
@one_blas_thread()
def fit_binned(
    *samples: Any,
    resolution: ResolutionChoice = None,
    prompt_width: float | None = None,
    fix: Mapping[str, float] | None = None,
) -> AsymmetryResult:
    """DØ's binned fit on Δt: Δm, and the B0's and B±'s dilutions in each bin of r.

    The samples hold flavour-specific decays. `prompt_width`, in ps, adds a Gaussian background without
    asymmetry, whose fraction floats. `fix` holds parameters at values.
    """
    if prompt_width is not None and not 0 < prompt_width < np.inf:
        raise InputError(f"The prompt background's width must be positive, not {prompt_width}.")
    sources = _open(samples)
    tables, models = _with_models(sources, resolution)
    lifetimes = _physics(sources, tables, (-DT_EDGES[-1], DT_EDGES[-1]))
    binned = [
        bin_in_delta_t(Path(source.label).name, table, model, lifetimes, prompt_width)
        for source, table, model in zip(sources, tables, models, strict=True)
    ]
    result = fit_asymmetry(binned, fix)
    result.inputs = {"fit": "asymmetry", "samples": [source.label for source in sources]}
    result.notes.append(
        f"Resolution: {label_of(models, resolution)}. D_d is the B0's dilution, 1 − 2w, and D_u the B±'s."
    )
    return result
