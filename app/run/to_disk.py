"""Generating events straight to disk, in constant memory: one file, or a folder of shards."""

from pathlib import Path
from typing import Any

from y4s.core.errors import InputError
from y4s.core.output_files import check_writable, keeping_inputs
from y4s.core.threads import checked_threads
from y4s.progress import advance, step, with_progress
from y4s.run.chain import Chain, Progress
from y4s.run.job import Job, make_job
from y4s.run.shards import Production, checked_shard_size, earlier_manifest, fill_folders, require_parent
from y4s.samples.formats import SUFFIXES
from y4s.samples.writing import Layout, table_writer


@with_progress("Generating")
@keeping_inputs()
def produce(
    decay: str | Path,
    n_events: float,
    output: str | Path,
    *,
    threads: int | None = None,
    force: bool = False,
    format: str | None = None,
    names: str = "y4s",
    selected_only: bool = False,
    shard_size: float | None = None,
    client: Any = None,
    progress: Progress = advance,
    **options: Any,
) -> Production:
    """Generate events into `output`, with the options of `generate` and of `write`.

    A name without a suffix, or ending in "/", is a folder of shards of `shard_size` events; a second call
    makes only those that are missing. `client`, a Dask client or a scheduler's address, spreads them over
    its workers. `progress` replaces the progress bar: it is called with each number of events finished.
    """
    path, threads = Path(output), checked_threads(threads)
    if not _is_folder(output):
        if client is not None or shard_size is not None:
            raise InputError(f"Shards go in a folder, not in {path}: give a name such as '{path.stem}/'.")
        layout = Layout.for_file(path, format, names, selected_only)
        check_writable(path, force)
        chain = _checked_chain(make_job(decay, n_events, **options), layout)
        step("Generating", len(chain.job.events))
        with table_writer(path, chain.description, layout, force) as writer:
            for table in chain.judged(chain.chunks(chain.job.events, threads)):
                writer.append(table)
                progress(table.n_events)
        return Production(chain.description, dict(writer.outcomes), len(chain.job.events))

    require_parent(path)
    if (earlier := earlier_manifest(path, force)) and options.get("seed") is None:
        options["seed"] = earlier.description["seed"]
    layout = Layout(format or "root", names, selected_only)
    chain = _checked_chain(make_job(decay, n_events, **options), layout)
    size = checked_shard_size(shard_size, len(chain.job.events))
    (made,) = fill_folders(
        {path: chain}, layout, size, force=force, threads=threads, client=client, progress=progress
    )
    return made


def _is_folder(output: str | Path) -> bool:
    path = Path(output)
    return path.suffix.lower() not in SUFFIXES and (
        str(output).endswith("/") or not path.suffix or path.is_dir()
    )


def _checked_chain(job: Job, layout: Layout) -> Chain:
    if layout.selected_only and job.stage == "gen":
        raise InputError("Stage 'gen' selects nothing, so its events cannot be written selected-only.")
    layout.check_lists(job.keep)
    chain = Chain(job)
    chain.warn()
    return chain
