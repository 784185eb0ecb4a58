"""Fits of samples, files and tables."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import awkward as ak

from y4s.analysis.own_resolution import SampleSets
from y4s.core.columns import NamedColumns, flat_name, in_memory
from y4s.core.errors import InputError, Y4SWarning, blamed_on
from y4s.fitting.bfactory.resolution_model import PAPER, names_papers_parameter
from y4s.fitting.engine.kind import FitKind
from y4s.fitting.engine.parameters import FitLikelihood, Names
from y4s.fitting.engine.result import FitResult
from y4s.fitting.engine.samples import FitSample, Mapped
from y4s.fitting.registry import fit_kind
from y4s.fitting.resolution.parameters import SMOOTH_SCALES
from y4s.samples.description import DESCRIPTION, describe, require_b_pairs
from y4s.samples.frames import describe_frame
from y4s.samples.manifest import sample_folders
from y4s.samples.reading import info, read
from y4s.tables import as_numbers, is_our_sample, open_table


def _with_time_dependence(made: dict[str, Any]) -> dict[str, Any]:
    """Version 0.1.0 did not store it."""
    others = (
        {"other_runs": list(map(_with_time_dependence, made["other_runs"]))} if "other_runs" in made else {}
    )
    if "time_dependence" in made["generated"] or made["stage"] != "full":
        return made | others
    from y4s.gen.generator import time_dependence

    return made | others | {"generated": made["generated"] | {"time_dependence": time_dependence(made)}}


def _open(given: Any, label: str, tree: str | None, threads: int | None) -> FitSample:
    if not isinstance(given, str | Path):
        is_ours = isinstance(given, ak.Array) and DESCRIPTION in given.attrs
        table, made = in_memory(given), describe(given) if is_ours else describe_frame(given)
    elif is_our_sample(path := Path(given)):
        stored = info(path)
        table = NamedColumns(stored.columns, lambda names: in_memory(read(path, names)).read(names))
        made = stored.description
    else:
        table, made = open_table(path, tree), None
    made = made and _with_time_dependence(made)
    numbers = NamedColumns(table.names, lambda names: list(map(as_numbers, table.read(names), names)))
    return FitSample(label, numbers, made, sets=SampleSets(made, threads) if made else None)


def _samples_in(given: Any) -> Sequence[Any]:
    """A data set stands for all its selections."""
    return sample_folders(Path(given)) if isinstance(given, str | os.PathLike) else [given]


def open_samples(
    samples: Sequence[Any],
    columns: Mapping[str, Any] | None = None,
    tree: str | None = None,
    threads: int | None = None,
) -> list[FitSample]:
    if not samples:
        raise InputError("give at least one sample")
    opened, samples = [], [each for given in samples for each in _samples_in(given)]
    for index, given in enumerate(samples):
        label = str(given) if isinstance(given, str | Path) else f"sample {index + 1}"
        with blamed_on(label):
            opened.append(sample := _open(given, label, tree, threads))
        if sample.description:
            require_b_pairs(sample.description, label)
        for name, where in (columns or {}).items():
            sample.mapping[flat_name(name)] = Mapped.parse(name, where, index, len(samples))
    return opened


def with_papers_model_if_named(kind: FitKind, options: dict[str, Any], *roles: Names) -> dict[str, Any]:
    """To fix, float or constrain one of its parameters is a way to choose the paper's resolution function."""
    if "resolution" in kind.options and not options.get("resolution") and names_papers_parameter(*roles):
        warnings.warn(
            "The fit takes the paper's resolution function, as one of its parameters is named. It is less "
            f"exact than our own, whose parameters are {', '.join(SMOOTH_SCALES)}.",
            Y4SWarning,
            stacklevel=3,
        )
        return options | {"resolution": PAPER}
    return options


def likelihood(
    kind: str,
    *samples: Any,
    columns: Mapping[str, Any] | None = None,
    tree: str | None = None,
    weights: str | None = None,
    **options: Any,
) -> FitLikelihood:
    """−ln L of a fit such as "lifetime", "mixing" or "cp", as a function of one array of floating parameters.

    It has `names`, `start`, `limits`, `gradient(x)` and `hessian(x)`. A sample is a file, a folder of
    shards, an awkward array or any table of named columns.

    columns     for other people's data, such as {"dt": "DeltaT:ps", "sig_charge": 0}
    tree        the tree in a ROOT file that has several
    weights     the column of signed weights; by default `weight`, if it is there, and "" for none
    fix         names, or {name: value}; a name may be a pattern such as "w_*"
    free        names to float beside the usual ones, or {name: starting value}
    constrain   {name: (mean, width)}, or names, which take the resolution set's value and error
    threads     by default, the cores that the job was given

    The B-factory fits also take:

    resolution  a set's name or file; by default our own model for each sample's detector and
                signal vertex, "reduced" for that on dt_err and r alone, and "paper" for the paper's model
    window      the limit on |Δt| in ps, or its range as (low, high)
    beta_gamma  the boost of other people's data, if it is not the resolution set's
    background  "auto", "none", "sideband" or a mode of the paper's Table 4; one for all, or one a sample
    allow_mismatch  fit events that the likelihood does not describe, to study the bias
    """
    if weights is not None:
        if not isinstance(weights, str):
            raise InputError('weights is the name of a column, or "" for none')
        columns = {**(columns or {}), "weight": (weights,) if weights else ""}
    chosen, opened = fit_kind(kind), open_samples(samples, columns, tree, options.get("threads"))
    roles = (options.get(role, ()) for role in ("fix", "free", "constrain"))
    built = chosen.likelihood(opened, **with_papers_model_if_named(chosen, options, *roles))
    built.inputs["samples"] = [sample.label for sample in opened]
    return built


def fit(
    kind: str, *samples: Any, minos: bool | Names = False, systematics: bool = False, **options: Any
) -> FitResult:
    """Fit the samples. The arguments are those of `likelihood`, and:

    minos        True for the physics parameters' Minos intervals, or the names to have them
    systematics  also vary each fixed resolution parameter by its error
    """
    if not isinstance(minos, bool):
        options = with_papers_model_if_named(fit_kind(kind), options, minos)
    return likelihood(kind, *samples, **options).fit(minos, systematics)
