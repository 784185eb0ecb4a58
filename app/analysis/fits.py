"""Fits of samples, files and tables."""

import itertools
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

from y4s.analysis.own_resolution import SampleSets
from y4s.core.columns import NamedColumns, flat_name, in_memory
from y4s.core.errors import InputError, blamed_on, option, warn
from y4s.core.records import Columns
from y4s.core.threads import one_blas_thread
from y4s.fitting.bfactory.resolution_model import PAPER, names_papers_parameter
from y4s.fitting.bfactory.selection import has_signed_tag
from y4s.fitting.engine.blinding import blinded, hidden_names
from y4s.fitting.engine.kind import FitKind
from y4s.fitting.engine.parameters import FitLikelihood, Names
from y4s.fitting.engine.result import FitResult
from y4s.fitting.engine.samples import FitSample, Mapped
from y4s.fitting.registry import fit_kind
from y4s.fitting.resolution.parameters import SMOOTH_SCALES
from y4s.names import taggers_in, with_basf2_names
from y4s.progress import step, with_progress
from y4s.samples.description import DESCRIPTION, describe, require_b_pairs
from y4s.samples.frames import describe_frame
from y4s.samples.manifest import sample_folders
from y4s.samples.reading import info, paths_of, read
from y4s.tables import chained, is_our_sample, open_table
from y4s.vertexing.status import Status

_NO_VERTEX = "no_signal_vertex"

_BESIDE = "control", "simulation", "acceptance"  # options that are samples too


def _with_time_dependence(made: dict[str, Any]) -> dict[str, Any]:
    """Version 0.1.0 did not store it."""
    others = (
        {"other_runs": list(map(_with_time_dependence, made["other_runs"]))} if "other_runs" in made else {}
    )
    if "time_dependence" in made["generated"] or made["stage"] != "full":
        return made | others
    from y4s.gen.generator import time_dependence

    return made | others | {"generated": made["generated"] | {"time_dependence": time_dependence(made)}}


def _final_states(made: dict[str, Any]) -> list[str]:
    """Those of the B in a sample's selection, each with its particles in alphabetical order."""
    from y4s.candidates.selection import particle_of
    from y4s.run.job import stored_settings
    from y4s.run.selections import stored_selection

    selection = stored_selection(made["selection"], stored_settings(made).gen).selection
    channels = (channel for name in selection.signals for channel in selection.lists[name].channels)
    return sorted({" ".join(sorted(map(particle_of, channel.daughters))) for channel in channels})


def _open(given: Any, tree: str | None) -> tuple[NamedColumns, dict[str, Any] | None]:
    """Its columns, and its description if y4s made it."""
    if not isinstance(given, Path):
        if (table := in_memory(given)).find("DeltaT") and not table.find("dt"):  # renamed, to be an ntuple
            return table, None
        is_ours = isinstance(given, ak.Array) and DESCRIPTION in given.attrs
        return table, describe(given) if is_ours else describe_frame(given)
    if not is_our_sample(given):
        return open_table(given, tree), None
    stored = info(given)
    table = NamedColumns(stored.columns, lambda names: in_memory(read(given, names)).read(names))
    return table, stored.description


def _with_vertex_flag(table: NamedColumns) -> NamedColumns:
    """The fits know no status codes."""
    if "status" not in table.names:
        return table

    def read(names: list[str]) -> list[Any]:
        stored = ["status" if name == _NO_VERTEX else name for name in names]
        own = zip(names, table.read(stored), strict=True)
        codes = Status.NO_SIGNAL_TRACK.value, Status.SIGNAL_FIT_FAILED.value
        return [1.0 * np.isin(column, codes) if name == _NO_VERTEX else column for name, column in own]

    return NamedColumns([*table.names, _NO_VERTEX], read)


def _files(names: Sequence[Any], tree: str | None) -> dict[str, tuple[Any, str | None]]:
    """Each file and its tree, by its label. An experiment's folder stands for all its selections."""
    by_tree: dict[str | None, list[str]] = {} if names else {None: []}
    for name in map(os.fspath, names):
        with_tree = None if Path(name).exists() else re.fullmatch(r"(.+\.root):(.+)", name, re.IGNORECASE)
        file, own = with_tree.groups() if with_tree else (name, None)
        by_tree.setdefault(own, []).append(file)
    return {
        f"{path}:{own}" if own else str(path): (path, own or tree)
        for own, files in by_tree.items()
        for named in paths_of(files)
        for path in sample_folders(named)
    }


def _samples_in(given: Any, label: str, tree: str | None, threads: int | None) -> list[FitSample]:
    """One argument's. Other people's files in one list or pattern make one sample."""
    is_list = isinstance(given, list | tuple)
    if is_list and not all(isinstance(each, str | os.PathLike) for each in given):
        return [
            s for k, each in enumerate(given, 1) for s in _samples_in(each, f"{label}.{k}", tree, threads)
        ]
    is_named = is_list or isinstance(given, str | os.PathLike)
    sources = _files(given if is_list else [given], tree) if is_named else {label: (given, None)}
    samples, others = [], {}
    for name, source in sources.items():
        with blamed_on(name):
            table, made = _open(*source)
        if not made:
            others[name] = table
            continue
        require_b_pairs(made := _with_time_dependence(made), name)
        table = _with_vertex_flag(chained({name: table}))
        samples.append(sample := FitSample(name, table, made, sets=SampleSets(made, threads)))
        sample.final_states = _final_states(made) if sample.is_generic else ()
    if others:
        first, more = next(iter(others)), len(others) - 1
        samples.append(FitSample(first + f" and {more} more" * bool(more), with_basf2_names(chained(others))))
    return samples


def open_samples(
    samples: Sequence[Any],
    columns: Mapping[str, Any] | None = None,
    tree: str | None = None,
    threads: int | None = None,
    called: str = "sample",
) -> list[FitSample]:
    if not samples:
        raise InputError("give at least one sample")
    opened = [
        s for k, each in enumerate(samples, 1) for s in _samples_in(each, f"{called} {k}", tree, threads)
    ]
    for index, sample in enumerate(opened):
        for name, where in (columns or {}).items():
            sample.mapping[flat_name(name)] = Mapped.parse(name, where, index, len(opened))
    return opened


def _open_beside(
    role: str, given: Any, samples: list[FitSample], tree: str | None, threads: int | None
) -> Any:
    """Control samples or simulations. Of the column map, they take what holds for all samples alike."""
    opened = open_samples(given if isinstance(given, list | tuple) else [given], None, tree, threads, role)
    shared = {n: m for n, m in samples[0].mapping.items() if all(each.mapping[n] == m for each in samples)}
    for sample in opened:
        # One of our own samples needs no map that was written for other people's data.
        sample.mapping = dict(shared) if samples[0].description or not sample.description else {}
    return opened


def _require_one_tagger(samples: Sequence[FitSample]) -> None:
    """The samples share the wrong-tag probabilities, which belong to a tagger."""
    named = [each for each in samples if has_signed_tag(each) and "qr" not in each.mapping]
    for one, other in itertools.pairwise(each for each in named if taggers_in(each.table)):
        if (first := taggers_in(one.table)).isdisjoint(second := taggers_in(other.table)):
            raise InputError(
                f"{one.label} is tagged by {min(first)}, and {other.label} by {min(second)}. The samples of "
                "a fit share their wrong-tag probabilities, so they need the same tagger"
            )


def with_papers_model_if_named(kind: FitKind, options: dict[str, Any], *roles: Names) -> dict[str, Any]:
    """To fix, float or constrain one of its parameters is a way to choose the paper's resolution function."""
    if "resolution" in kind.options and not options.get("resolution") and names_papers_parameter(*roles):
        warn(
            "The fit takes the paper's resolution function, as one of its parameters is named. It is less "
            f"exact than our own, whose parameters are {', '.join(SMOOTH_SCALES)}."
        )
        return options | {"resolution": PAPER}
    return options


@with_progress("Preparing the fit")
@one_blas_thread()
def likelihood(
    kind: str,
    *samples: Any,
    columns: Mapping[str, Any] | None = None,
    tree: str | None = None,
    weights: str | None = None,
    **options: Any,
) -> FitLikelihood:
    """−ln L of a fit, as a function of one array of floating parameters, for your own minimiser.

    It has `names`, `start`, `limits`, `gradient(x)` and `hessian(x)`. The arguments are those of `y4s.fit`,
    without `minos`, `systematics` and `blind`.
    """
    if weights is not None:
        if not isinstance(weights, str):
            raise InputError('weights is the name of a column, or "" for none')
        columns = {**(columns or {}), "weight": (weights,) if weights else ""}
    chosen, opened = fit_kind(kind), open_samples(samples, columns, tree, options.get("threads"))
    if options.pop("blind", None) is not None:
        raise InputError("a likelihood would give the values away, so only y4s.fit takes blind=")
    for role in _BESIDE:
        given = options.pop(role, None)
        if given is not None and not (isinstance(given, list | tuple) and not given):
            if role not in chosen.options:
                raise InputError(f"{option(role)} does not apply to the fit '{kind}'")
            options[role] = _open_beside(role, given, opened, tree, options.get("threads"))
    if "control" in options and "sig_flavour" not in getattr(chosen, "required", ()):
        for sample in [*opened, *options.get("simulation", ())[: len(opened)]]:
            sample.mapping.pop("sig_flavour", None)  # it is the control sample's
    for sample in options.get("control", ()):  # it has no angles, nor whatever else only the signal needs
        for name in {*getattr(chosen, "required", ())} - {"q", "sig_flavour"}:
            sample.mapping.pop(name, None)
    if getattr(chosen, "tagged", False):
        _require_one_tagger([*opened, *options.get("control", ())])
    roles = (options.get(role, ()) for role in ("fix", "free", "constrain"))
    built = chosen.likelihood(opened, **with_papers_model_if_named(chosen, options, *roles))
    built.inputs["samples"] = [sample.label for sample in opened]
    built.inputs |= {r: [each.label for each in options[r]] for r in _BESIDE if r in options}
    return built


@with_progress("Preparing the fit")
@one_blas_thread()
def fit(
    kind: str,
    *samples: Any,
    minos: bool | Names = False,
    systematics: bool = False,
    blind: str | None = None,
    **options: Any,
) -> FitResult:
    """Make an unbinned fit, such as `fit("cp", "sample.root")`, and return a `FitResult`.

    kind         "lifetime", "mixing", "cp", "dstar-pi", "angular", "hadron", "hadron-mass", or your own
    samples      each is a file, a folder of shards, an awkward array, a data frame, any table of named
                 columns, or a list or pattern of files

    Options of every fit:

    fix          parameters to hold: names, or {name: value}. A name may be a pattern such as "w_*"
    free         further parameters to float: names, or {name: starting value}
    constrain    {name: (mean, width)}, or names, which take the resolution set's value and error
    minos        True for the Minos intervals of the physics parameters, or the names that get them
    systematics  also vary each fixed resolution parameter by its error
    blind        a phrase. S, A, C and the like are shifted by offsets that the phrase fixes
    columns      where the columns of your own data are, such as {"dt": "time:ps", "sig_charge": 0}
    tree         the tree to read in a ROOT file that has several; or name it as in "file.root:tree"
    weights      the column of signed weights; by default `weight` if it is there. "" means none
    threads      by default, the cores that the job was given

    Options of the B-factory fits:

    resolution      a set's name or file. By default it is the y4s model for each sample's detector and
                    signal vertex. "reduced" reads only dt_err and r; "paper" is Belle's function of 2003
    window          the limit on |Δt| in ps, or its range as (low, high). Give it if you cut on Δt
    beta_gamma      the boost of your own data, if it is not that of the resolution set
    background      "auto", "none", "sideband", "sweights", or a decay such as "jpsi-ks" for Belle's shape;
                    one for all samples, or one for each
    control         a sample of flavour-specific decays, or a list. It measures the resolution and wrong tags
    simulation      simulated candidates with the column `source`, one for each sample: its peaking background
    acceptance      for a fit of angles or a Dalitz plot: simulated signal with the same cuts, or a list
    r_edges         the inner edges of the bins of the tag quality r
    without_vertex  whether events without Δt count by their tags; by default in "cp", if over 10% lack it
    allow_mismatch  fit events that the likelihood does not describe, to study the bias

    The hadron-collider fits take `model` and `background`: see `y4s.hadron_likelihood`.

    Bad input raises `InputError`. A fit that fails raises nothing: check `valid` and `reason` of the result.
    """
    if not isinstance(minos, bool):
        options = with_papers_model_if_named(fit_kind(kind), options, minos)
    built = likelihood(kind, *samples, **options)
    step("Fitting", unit="evaluations", count=lambda: built.calls)
    if blind is None:
        return built.fit(minos, systematics)
    hidden = hidden_names(built, blind)
    return blinded(built.fit(minos, systematics), hidden, blind)


def sweights(result: FitResult) -> Columns:
    """The rows of a fit's samples, with `sweight_sig` and `sweight_bkg`.

    The fit is one with background="sweights", or the hadron-collider fit of the mass alone.
    """
    if getattr(result, "likelihood", None) is None:
        raise InputError("sWeights come from the result of a fit that is not blind")
    return result.likelihood.sweights(result)
