"""Toy studies: many samples, drawn from the fit's own density or made by the full chain, each fitted."""

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from y4s.analysis.fit_inputs import choose_model
from y4s.analysis.fits import load_tables
from y4s.core.errors import InputError
from y4s.core.parallel import ordered_map, split
from y4s.core.records import Columns
from y4s.core.threads import checked_threads
from y4s.fitting.bfactory.decay_fit import PHYSICS, WORLD_AVERAGES, Names, fit_likelihood
from y4s.fitting.bfactory.selection import select
from y4s.fitting.bfactory.toys import PdfToys
from y4s.fitting.engine.toy_ensemble import Ensemble, Toy, ToyFit, ToyStudy
from y4s.fitting.resolution.components import WINDOW
from y4s.fitting.resolution.parameters import ParameterSet
from y4s.run.chain import Chain
from y4s.run.job import MAX_EVENT, Job, make_job, whole_number
from y4s.samples.buffers import concatenate

USUAL_DECAYS = {"lifetime": "d-pi", "mixing": "d-pi", "cp": "jpsi-ks"}
_TEMPLATE_EVENTS = 30_000  # of the full chain, whose vertex errors and tags the PDF toys borrow
_SYSTEMATICS_EVENTS = 100_000
SCAN = np.linspace(-0.9, 0.9, 7)  # true S, as a share of the largest that A allows
_MOST_EVENTS, MOST_TOYS = 10**7, 10**6
_MOST_BATCHES = 500  # each carries the template to its worker


@dataclass(frozen=True)
class ChainToys:
    """Toy `index` is the job's events from index × n on, so `y4s generate` can remake any one."""

    job: Job

    @functools.cached_property
    def _chain(self) -> Chain:
        return Chain(self.job)

    def __getstate__(self) -> dict[str, Job]:
        return {"job": self.job.with_absolute_paths()}

    def __call__(self, seed: int, index: int) -> Columns:
        assert seed == self.job.seed
        size = len(self.job.events)
        flat = self._chain.simulate(range(index * size, (index + 1) * size)).flat
        return {path.replace(".", "_"): column for path, column in flat.items()}


def toys(
    kind: str,
    n_toys: float = 500,
    n_events: float = 3000,
    *,
    decay: str | Path | None = None,
    chain: bool = False,
    like: Any = None,
    columns: Mapping[str, Any] | None = None,
    tree: str | None = None,
    beta_gamma: float | None = None,
    resolution: str | Path | ParameterSet | None = None,
    fix: Names = (),
    free: Names = (),
    constrain: Names = (),
    linearity: bool = False,
    systematics: bool = False,
    threads: int | None = None,
    client: Any = None,
    progress: Callable[[int], None] = lambda done: None,
    **options: Any,
) -> ToyStudy:
    """Make and fit `n_toys` samples for a "lifetime", "mixing" or "cp" fit.

    n_events     a toy's events in the signal region; with `chain`, its generated events
    decay        what is generated; by default jpsi-ks for "cp", else d-pi
    chain        run the full chain for each toy, rather than draw from the fit's density
    like         a sample, file or table whose vertex errors and tags the toys take
    linearity    also fit `n_toys` toys at each of seven values of S
    systematics  also vary each fixed resolution parameter by its error
    client       a Dask client, or a scheduler's address

    `resolution`, `fix`, `free` and `constrain` are those of `fit`, as are `columns`, `tree` and `beta_gamma`,
    which describe `like`. `seed`, `detector`, `config` and `settings` are those of `generate`; the settings
    give the true values and the background.
    """
    if kind not in USUAL_DECAYS:
        raise InputError(
            f"the fit must be one of {', '.join(USUAL_DECAYS)}, not '{kind}'; see also hadron_toys"
        )
    if linearity and kind != "cp":
        raise InputError("the linearity scan is in S, so it needs toys of the kind cp")
    if chain and like is not None:
        raise InputError("full-chain toys make their own vertices, so they take no sample to be like")
    reading = {"columns": columns, "tree": tree, "beta_gamma": beta_gamma}
    if like is None and any(reading.values()):
        raise InputError("--column, --tree and --beta-gamma describe the file of --like, and there is none")
    count = whole_number("The number of toys", n_toys, 2, MOST_TOYS)
    size = whole_number("The number of events", n_events, 1, _MOST_EVENTS)
    job = make_job(decay or USUAL_DECAYS[kind], size, **options)
    fit_options = {"fix": fix, "free": free, "constrain": constrain}
    fit_options["background"] = "sideband" if job.settings.background.mode else "none"
    threads = checked_threads(threads)
    toy = _toy_fit(kind, job, chain, like, reading, resolution, fit_options, threads)
    if "S" not in toy.likelihood(toy.events(job.seed, 0)).names and linearity:  # also finds faulty options
        raise InputError("the linearity scan needs S to float")

    def run(toy: ToyFit, point: int) -> Ensemble:
        indices = range(point * count, (point + 1) * count)
        return Ensemble(list(fitted_toys(toy, indices, job.seed, threads, client, progress)))

    inputs = {"fit": kind, "n_toys": count, "n_events": size, "seed": job.seed, "decay": job.decay}
    inputs |= {"chain": chain, "settings": job.changed, "resolution": toy.model.set.detector}
    study = ToyStudy(run(toy, 0), inputs)
    if linearity:
        scan = SCAN * np.sqrt(max(1.0 - toy.truth["A"] ** 2, 0.0))
        study.scan = [run(_with_s(toy, float(s)), point) for point, s in enumerate(scan, 1)]
    if systematics:
        study.systematics = _systematics(toy, job.seed)
    return study


def _toy_fit(
    kind: str,
    job: Job,
    chain: bool,
    like: Any,
    reading: Mapping[str, Any],
    resolution: str | Path | ParameterSet | None,
    fit_options: Mapping[str, Any],
    threads: int,
) -> ToyFit:
    background = job.settings.background
    maker = Chain(replace(job, settings=job.settings.model_copy(update={"background": type(background)()})))
    maker.warn()
    generated = maker.description["generated"]
    if generated.get("continuum"):
        raise InputError(f"{job.decay} makes continuum events, which have no B pair")
    truth = WORLD_AVERAGES | {name: generated[name] for name in PHYSICS if generated.get(name) is not None}
    if kind == "cp" and not {"S", "A"} <= truth.keys():
        raise InputError(f"the decay {job.decay} has no single S and A, so it cannot make CP toys")
    if background.mode:
        truth |= {f"bkg_{name}": value for name, value in (background.values | {"asymmetry": 0.0}).items()}
    if chain:
        return ToyFit(
            kind, ChainToys(job), choose_model([maker.description], resolution, WINDOW), truth, fit_options
        )
    if like is None:
        chunks = maker.chunks(range(MAX_EVENT - _TEMPLATE_EVENTS, MAX_EVENT), threads)
        like = concatenate(chunks, _TEMPLATE_EVENTS).to_awkward(maker.description)
    _, (table,), model = load_tables(kind, [like], resolution, **reading)
    events = PdfToys(kind, select(table, kind, model).rows(), model, truth, len(job.events), background)
    return ToyFit(kind, events, model, truth, fit_options)


def _with_s(toy: ToyFit, s: float) -> ToyFit:
    truth, events = {**toy.truth, "S": s}, toy.events
    if isinstance(events, PdfToys):
        return replace(toy, events=replace(events, truth=truth), truth=truth)
    assert isinstance(events, ChainToys)
    gen = events.job.settings.gen.model_copy(update={"S": s, "A": truth["A"]})
    job = replace(events.job, settings=events.job.settings.model_copy(update={"gen": gen}))
    return replace(toy, events=ChainToys(job), truth=truth)


def _systematics(toy: ToyFit, seed: int) -> dict[str, dict[str, float]]:
    """From one large toy, so that the shifts are those expected rather than one sample's own."""
    events = toy.events
    if isinstance(events, PdfToys):
        events = replace(events, n_events=_SYSTEMATICS_EVENTS)
    else:
        assert isinstance(events, ChainToys)
        events = ChainToys(replace(events.job, events=range(_SYSTEMATICS_EVENTS)))
    result = fit_likelihood(toy.likelihood(events(seed, 0)), systematics=True)
    if not result.systematics:
        raise InputError(
            f"no systematic error: {result.reason or 'no fixed resolution parameter has an error'}"
        )
    return result.systematics


def _fit_batch(indices: range, toy: Callable[[int, int], Toy], seed: int) -> list[Toy]:
    return [toy(index, seed) for index in indices]


def fitted_toys(
    toy: Callable[[int, int], Toy],
    indices: range,
    seed: int,
    threads: int,
    client: Any,
    progress: Callable[[int], None],
) -> Iterator[Toy]:
    """The toys in order, from this process's threads or from a cluster."""
    if client is None:
        for fitted in ordered_map(lambda index: toy(index, seed), indices, threads):
            progress(1)
            yield fitted
        return
    from y4s.run.dask_cluster import as_finished, connected

    done, batches = {}, list(split(indices, max(25, len(indices) // _MOST_BATCHES)))
    with connected(client) as cluster:
        task = functools.partial(_fit_batch, toy=toy, seed=seed)
        for batch, results in as_finished(cluster, task, batches):
            done[batch.start] = results
            progress(len(batch))
    for start in sorted(done):
        yield from done[start]
