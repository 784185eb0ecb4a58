"""Lifetime, mixing and CP fits of samples, files and tables."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from y4s.analysis.fit_checks import (
    generated_physics,
    refuse_duplicates,
    refuse_hidden_background,
    refuse_mixed_cp,
    warn_of_joined_runs,
)
from y4s.analysis.fit_inputs import OUR_COLUMNS, Mapped, Source, choose_model, column_map
from y4s.analysis.fit_modes import fitted_modes
from y4s.core.columns import joined
from y4s.core.errors import InputError, did_you_mean
from y4s.core.records import Columns
from y4s.fitting.bfactory.decay_fit import DecayLikelihood, Names, fit_likelihood
from y4s.fitting.bfactory.selection import KINDS, check_kind, select, wanted_columns
from y4s.fitting.engine.result import FitResult
from y4s.fitting.resolution.components import WINDOW
from y4s.fitting.resolution.function import Resolution
from y4s.fitting.resolution.parameters import ParameterSet


def load_tables(
    kind: str,
    samples: Sequence[Any],
    resolution: str | Path | ParameterSet | None = None,
    columns: Mapping[str, Any] | None = None,
    tree: str | None = None,
    window: float = WINDOW,
    beta_gamma: float | None = None,
) -> tuple[list[Source], list[Columns], Resolution]:
    """Each sample's columns in our units, checked, and the resolution function that goes with them."""
    check_kind(kind)
    if not samples:
        raise InputError("a fit needs at least one sample")
    mapping = column_map(columns, len(samples))
    landmark = mapping.get("dt", Mapped("dt")).column
    sources = [Source.open(given, number, tree, landmark) for number, given in enumerate(samples, 1)]
    model = choose_model([source.description for source in sources], resolution, window, beta_gamma)
    known = sorted({name for each in KINDS for names in wanted_columns(each, model) for name in names})
    for name in mapping.keys() - {*known, *OUR_COLUMNS}:
        raise InputError(
            f"the fits read no column '{name}'."
            + (did_you_mean(name, known) or f" They read {', '.join(known)}.")
        )
    tables = []
    for index, source in enumerate(sources):
        try:
            tables.append(source.columns(kind, model, mapping, index))
            # Now, while a fault can be laid to its file.
            select(tables[-1], kind, model, check_units=not source.description or bool(mapping)).rows()
        except InputError as error:
            raise InputError(f"{source.label}: {error}") from None
    refuse_duplicates(sources, tables)
    return sources, tables, model


def likelihood(
    kind: str,
    *samples: Any,
    resolution: str | Path | ParameterSet | None = None,
    columns: Mapping[str, Any] | None = None,
    tree: str | None = None,
    window: float = WINDOW,
    beta_gamma: float | None = None,
    background: str | Sequence[str] = "auto",
    fix: Names = (),
    free: Names = (),
    constrain: Names = (),
    threads: int | None = None,
) -> DecayLikelihood:
    """−ln L of a "lifetime", "mixing" or "cp" fit, as a function of one array of the floating parameters.

    It has `names`, `start`, `limits`, `gradient(x)` and `hessian(x)`. A sample is a file, a folder of
    shards, an awkward array or any table of named columns.

    resolution  a set's name or file; by default the one calibrated for the samples' detector
    columns     for other people's data, such as {"dt": "DeltaT:ns", "sig_charge": 0}
    tree        the tree in a ROOT file that has several
    window      the limit on |Δt|, in ps
    beta_gamma  the boost of other people's data, if it is not the resolution set's
    background  "auto", "none", "sideband" or a mode of the paper's Table 4; one for all, or one a sample
    fix         names, or {name: value}; a name may be a pattern such as "w_*"
    free        names to float beside the usual ones, or {name: starting value}
    constrain   {name: (mean, width)}, or names, which take the resolution set's value and error
    """
    sources, tables, model = load_tables(kind, samples, resolution, columns, tree, window, beta_gamma)
    choices = [background] if isinstance(background, str) else list(background)
    if len(choices) not in (1, len(sources)):
        raise InputError(f"there are {len(sources)} samples, but {len(choices)} choices of background")
    if kind == "cp":
        refuse_mixed_cp(sources, tables)
    warn_of_joined_runs(sources, tables)
    runs: dict[Any, list[Columns]] = {}  # files of one decay and one set of settings share a background
    for index, (source, table) in enumerate(zip(sources, tables, strict=True)):
        choice, made = choices[index % len(choices)], source.description
        if made and choice == "auto" and not {"is_background", "f_sig"} & table.keys():
            choice = "sideband" if made["settings"]["background"]["mode"] else "none"
        if not made and choice == "auto":
            refuse_hidden_background(source, table)
        alike = json.dumps([made["decay_text"], made["settings"], sorted(table)]) if made else index
        runs.setdefault((alike, choice), []).append(table)
    built = DecayLikelihood(
        kind,
        [joined(parts) for parts in runs.values()],
        model,
        physics=generated_physics(kind, sources, tables),
        background=[choice for _, choice in runs],
        fix=fix,
        free=free,
        constrain=constrain,
        threads=threads,
    )
    named = str(resolution) if isinstance(resolution, str | Path) else model.set.detector
    built.inputs |= {"samples": [source.label for source in sources], "resolution": named}
    if kind == "cp":
        built.inputs["modes"] = fitted_modes(sources, tables)
    built.notes.append(f"Resolution: {named}, with βγ = {model.kinematics.beta_gamma:.4f}.")
    return built


def fit(
    kind: str, *samples: Any, minos: bool | Names = False, systematics: bool = False, **options: Any
) -> FitResult:
    """Fit "lifetime", "mixing" or "cp". The samples and options are those of `likelihood`, and:

    minos        True for the physics parameters' Minos intervals, or the names to have them
    systematics  also vary each fixed resolution parameter by its error
    """
    return fit_likelihood(likelihood(kind, *samples, **options), minos, systematics)
