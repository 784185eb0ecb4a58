"""Generating events into memory."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import awkward as ak

from y4s.core.threads import checked_threads
from y4s.progress import counted, step, with_progress
from y4s.run.chain import Chain
from y4s.run.job import MAX_EVENT, make_job, whole_number
from y4s.samples.buffers import concatenate, joined_tables
from y4s.samples.cutflow import outcomes_of
from y4s.samples.description import with_outcomes

_GEN_CHUNK = 4_000  # malloc reuses the memory of so many events' particles, which saves 7% of the time


@with_progress("Generating")
def generate(decay: str | Path, n_events: float, *, threads: int | None = None, **options: Any) -> ak.Array:
    """Generate events as an awkward array, one row for each event, failures included.

    `decay` is a built-in name such as "jpsi-ks", an EvtGen file, or a HepMC3 file. The options are:

    seed         drawn if not given; `describe(events)["seed"]` has it
    first_event  the first event's number. An event depends on the seed and its number alone
    threads      by default, the cores that the job was given
    stage        "full", or "gen" to stop after the generator
    keep         any of "mc", "tracks", "hits", "photons" and "klongs"
    reconstruct  a selection: a built-in decay's name, a .dec file or a .toml file. A row is then a candidate,
                 found without the truth: each event's best, or with `all_candidates` every one
    daughters    True gives a truth-assigned sample the columns of a selection's daughters and event shapes
    detector     a built-in name or a detector file
    config       a TOML file of settings
    settings     single settings on top, such as {"gen.fsr": False}
    models       decay models of your own: functions with `@y4s.decay_model`, or Python files of them
    """
    chain = Chain(make_job(decay, n_events, **options))
    chain.warn()
    step("Generating", len(chain.job.events))
    chunks = counted(chain.chunks(chain.job.events, checked_threads(threads)))
    table = joined_tables(chunks) if chain.job.reconstruct else concatenate(chunks, len(chain.job.events))
    chain.judge(outcomes_of(table))
    if table.outcomes is None:
        return table.to_awkward(chain.description)
    return table.to_awkward(with_outcomes(chain.description, table.outcomes, table.n_rows))


def iterate(
    decay: str | Path,
    n_events: float,
    *,
    threads: int | None = None,
    chunk_size: int | None = None,
    **options: Any,
) -> Iterator[ak.Array]:
    """The events of `generate`, in chunks and in constant memory. Each has the whole run's description."""
    size = None if chunk_size is None else whole_number("chunk_size", chunk_size, 1, MAX_EVENT)
    chain = Chain(make_job(decay, n_events, **options))
    chain.warn()
    description, size = chain.description, size or (_GEN_CHUNK if chain.job.stage == "gen" else None)
    chunks = chain.chunks(chain.job.events, checked_threads(threads), size)
    return (chunk.to_awkward(description) for chunk in chain.judged(chunks))
