"""Toy studies: many samples, drawn from the fit's own density or made by the full chain, each fitted."""

import copy
import secrets
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from y4s.analysis.fits import open_samples, with_papers_model_if_named
from y4s.analysis.own_resolution import SampleSets
from y4s.core.columns import flat_name
from y4s.core.errors import InputError, option
from y4s.core.parallel import ordered_map, split
from y4s.core.records import Columns
from y4s.core.threads import checked_threads, one_blas_thread
from y4s.fitting.engine.parameters import Names
from y4s.fitting.engine.samples import FitSample
from y4s.fitting.engine.toy_ensemble import Ensemble, Toy, ToyFit, ToyStudy
from y4s.fitting.registry import fit_kind
from y4s.progress import advance, step, with_progress
from y4s.run.chain import Chain
from y4s.run.job import MAX_EVENT, MAX_SEED, Job, make_job, whole_number
from y4s.run.workers.processes import process_map, worker_count
from y4s.samples.buffers import concatenate
from y4s.samples.description import require_b_pairs

MOST_EVENTS, _MOST_TOYS = 10**7, 10**6
_TEMPLATE_EVENTS = 30_000  # of the full chain, whose vertex errors and tags the toys of a density borrow
TOYS_A_PROCESS = 25  # that pay for one. Threads take turns at Minuit, which holds Python's lock
_MOST_BATCHES = 500  # each carries the template to its worker


class Simulation:
    """The full chain, for a kind of fit that takes its truth, its template or its toys from there."""

    def __init__(self, decay: Any, n_events: int, *, seed: int, threads: int, **options: Any) -> None:
        self._start(make_job(decay, n_events, seed=seed, **options), threads)

    def _start(self, job: Job, threads: int) -> None:
        self._job = job
        self.background, self._threads = job.settings.background, threads
        pure = job.settings.model_copy(update={"background": type(self.background)()})
        self._chain = Chain(replace(job, settings=pure))
        self._chain.warn()
        self.description, self.inputs = self._chain.description, {"decay": job.decay, "settings": job.changed}
        require_b_pairs(self.description, job.decay)
        self.sets = SampleSets(self.description, threads)
        self.toys = partial(_chain_toys, job.with_absolute_paths(), self.description["generated"].get("S"))

    def beside(self, decay: str) -> "Simulation":
        """Of a built-in flavour-specific decay, with the same detector, and with its own background."""
        other, own = copy.copy(self), self._job.settings
        background = type(own.background)(mode=decay if own.background.mode else None)
        gen = own.gen.model_copy(update={"S": None, "A": None})
        settings = own.model_copy(update={"gen": gen, "background": background})
        other._start(
            replace(self._job, decay=decay, seed=self._job.seed ^ 1, settings=settings), self._threads
        )
        return other

    def template(self) -> FitSample:
        chunks = self._chain.chunks(range(MAX_EVENT - _TEMPLATE_EVENTS, MAX_EVENT), self._threads)
        return open_samples([concatenate(chunks, _TEMPLATE_EVENTS).to_awkward(self.description)])[0]


def _chain_toys(job: Job, own_s: Any, truth: Mapping[str, float], size: int) -> Callable[[int, int], Columns]:
    """Toy `index` is the job's events from index × size on, so `y4s generate` can remake any one."""
    if own_s is not None and truth.get("S", own_s) != own_s:  # a point of the linearity scan
        gen = job.settings.gen.model_copy(update={"S": truth["S"], "A": truth["A"]})
        job = replace(job, settings=job.settings.model_copy(update={"gen": gen}))
    chain = Chain(job)

    def events(seed: int, index: int) -> Columns:
        flat = chain.simulate(range(index * size, (index + 1) * size)).flat
        return {flat_name(path): column for path, column in flat.items()}

    return events


def checked_seed(seed: int | None) -> int:
    return secrets.randbits(53) if seed is None else whole_number("seed", seed, 0, MAX_SEED)


@with_progress("Preparing the toys")
@one_blas_thread()
def toys(
    kind: str,
    n_toys: float = 500,
    n_events: float | None = None,
    *,
    seed: int | None = None,
    columns: Mapping[str, Any] | None = None,
    tree: str | None = None,
    fix: Names = (),
    free: Names = (),
    constrain: Names = (),
    linearity: bool = False,
    systematics: bool = False,
    threads: int | None = None,
    client: Any = None,
    progress: Callable[[int], None] = advance,
    **options: Any,
) -> ToyStudy:
    """Make and fit `n_toys` samples for a fit such as "lifetime", "mixing" or "cp".

    n_events     a toy's events in the signal region, by default 3000; with `chain`, its generated events
    decay        what is generated; by default jpsi-ks for "cp", else d-pi
    chain        run the full chain for each toy, rather than draw from the fit's density
    like         a sample, file or table whose vertex errors and tags the toys take, and its background
    control      the events of a d-pi control sample, which each toy is fitted with
    sweights     subtract the background by sWeights
    linearity    also fit `n_toys` toys at each of seven values of S
    systematics  also vary each fixed resolution parameter by its error
    client       a Dask client, or a scheduler's address

    `resolution`, `fix`, `free` and `constrain` are those of `fit`, as are `columns`, `tree` and `beta_gamma`,
    which describe `like`. `seed`, `detector`, `config`, `settings` and `models` are those of `generate`; the
    settings give the true values and the background.
    """
    chosen, count = fit_kind(kind), whole_number("The number of toys", n_toys, 2, _MOST_TOYS)
    size = None if n_events is None else whole_number("The number of events", n_events, 1, MOST_EVENTS)
    seed, threads = checked_seed(seed), checked_threads(threads)
    if options.get("like") is not None:
        options["like"], *others = open_samples([options["like"]], columns, tree)
        if others:
            raise InputError(f"{option('like')} takes one sample")
    elif columns or tree or options.get("beta_gamma"):
        raise InputError(
            f"{option('columns')}, {option('tree')} and {option('beta_gamma')} describe the file of "
            f"{option('like')}, and there is none"
        )
    if options.get("control") is not None:
        options["control"] = whole_number("The control sample's events", options["control"], 1, MOST_EVENTS)
    options = with_papers_model_if_named(chosen, options, fix, free, constrain)
    toy = chosen.toys(size, partial(Simulation, seed=seed, threads=threads), **options)
    toy = replace(toy, seed=seed, options={"fix": fix, "free": free, "constrain": constrain})
    first = toy.likelihood(toy.events(seed, 0))  # finds faulty options now
    truths = [toy, *(toy.scan(first) if linearity else [])]
    step("Fitting", count * len(truths), "toys")
    ensembles = [
        Ensemble(list(_fitted(each, range(k * count, (k + 1) * count), threads, client, progress)))
        for k, each in enumerate(truths)
    ]
    inputs = {"fit": kind, "n_toys": count, "n_events": toy.n_events, "seed": seed, **toy.inputs}
    return ToyStudy(ensembles[0], inputs, ensembles[1:], toy.systematics() if systematics else {})


def _fit_batch(indices: range, toy: ToyFit) -> list[Toy]:
    return list(map(toy, indices))


def _fitted(
    toy: ToyFit, indices: range, threads: int, client: Any, progress: Callable[[int], None]
) -> Iterator[Toy]:
    """The toys in order, from this machine or from a cluster."""
    if client is None:
        if processes := worker_count(threads, len(indices) // TOYS_A_PROCESS):
            toy(indices[0])  # the workers inherit its kernels
        for fitted in (process_map if processes else ordered_map)(toy, indices, processes or threads):
            progress(1)
            yield fitted
        return
    from y4s.run.workers.dask_cluster import as_finished, connected

    done, batches = {}, list(split(indices, max(25, len(indices) // _MOST_BATCHES)))
    with connected(client) as cluster:
        for batch, results in as_finished(cluster, partial(_fit_batch, toy=toy), batches):
            done[batch.start] = results
            progress(len(batch))
    for start in sorted(done):
        yield from done[start]
