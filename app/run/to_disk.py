"""Generating events straight to disk, in constant memory: one file, or a folder of shards."""

import contextvars
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from y4s.core.errors import InputError
from y4s.core.output_files import PARTIAL_SUFFIX, behind_links, check_writable, keeping_inputs, remove
from y4s.core.threads import checked_threads
from y4s.run.chain import Chain, Progress
from y4s.run.job import MAX_EVENT, Job, make_job, whole_number
from y4s.samples.buffers import joined_tables
from y4s.samples.description import Description
from y4s.samples.events import EventTable
from y4s.samples.formats import SUFFIXES
from y4s.samples.manifest import MANIFEST, MAX_SHARDS, Manifest, differences, shard_files
from y4s.samples.reading import info
from y4s.samples.writing import Layout, write_tables

SHARD_SIZE = 1_000_000
_FEWEST_ROWS = 5_000


@dataclass(frozen=True)
class Production:
    """What `produce` did."""

    description: Description
    outcomes: dict[str, int]  # the whole sample's events by status
    new_events: int  # fewer than the sample's when shards were already there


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
    progress: Progress = lambda events: None,
    **options: Any,
) -> Production:
    """Generate events into `output`, with the options of `generate` and of `write`.

    A name without a suffix, or ending in "/", is a folder of shards of `shard_size` events; a second call
    makes only those that are missing. `client`, a Dask client or a scheduler's address, spreads them over
    its workers. `progress` is called with each number of events finished.
    """
    path, threads = Path(output), checked_threads(threads)
    if not _is_folder(output):
        if client is not None or shard_size is not None:
            raise InputError(f"Shards go in a folder, not in {path}: give a name such as '{path.stem}/'.")
        layout = Layout.for_file(path, format, names, selected_only)
        check_writable(path, force)
        chain = _checked_chain(make_job(decay, n_events, **options), layout)
        tables = _reported(chain.judged(chain.chunks(chain.job.events, threads)), progress)
        outcomes = write_tables(tables, path, chain.description, layout, force)
        return Production(chain.description, dict(outcomes), len(chain.job.events))

    earlier = Manifest.load(path) if (path / MANIFEST).exists() and not force else None
    if earlier and options.get("seed") is None:
        options["seed"] = earlier.description["seed"]
    layout = Layout(format or "root", names, selected_only)
    chain = _checked_chain(make_job(decay, n_events, **options), layout)
    manifest = Manifest(chain.description, layout, _shard_size(shard_size, len(chain.job.events)))
    with ExitStack() as connection:
        if client is not None:
            from y4s.run import dask_cluster

            client = connection.enter_context(dask_cluster.connected(client))
        manifest = _prepare_folder(path, manifest, earlier, force)
        missing = manifest.missing(path)
        new_events = sum(len(shard) for shard in missing)
        progress(len(chain.job.events) - new_events)
        if client is None:
            for shard in missing:
                _write_shard(_reported(chain.chunks(shard, threads), progress), path, manifest, shard)
        else:
            task = partial(_remote_shard, job=chain.job.with_absolute_paths(), folder=path.absolute())
            for shard, _ in dask_cluster.as_finished(client, task, missing, fetch=False):
                progress(len(shard))
    _remove_leftovers(path)
    counted = contextvars.Context().run(info, path).outcomes  # there, our own shards do not count as inputs
    chain.judge(counted)
    return Production(manifest.description, counted, new_events)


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


def _reported(tables: Iterable[EventTable], progress: Progress) -> Iterator[EventTable]:
    """Rare candidates are gathered from several chunks, or the file would be all tiny baskets."""
    waiting: list[EventTable] = []
    for table in tables:
        if table.outcomes is None:
            yield table
        else:
            waiting = [joined_tables([*waiting, table])]
            if waiting[0].n_rows >= _FEWEST_ROWS:
                yield waiting.pop()
        progress(table.n_events)
    yield from waiting


def _shard_size(wanted: float | None, n_events: int) -> int:
    size = SHARD_SIZE if wanted is None else whole_number("shard_size", wanted, 1, MAX_EVENT)
    if n_events > size * MAX_SHARDS:
        raise InputError(f"That would be more than {MAX_SHARDS:,} shards, the limit. Raise the shard size.")
    return size


def _prepare_folder(folder: Path, manifest: Manifest, earlier: Manifest | None, force: bool) -> Manifest:
    """Returns the manifest that is now in the folder, which every shard must match word for word."""
    if earlier is None:
        _clear_folder(folder, manifest, force)
        manifest.save(folder)
    elif differing := differences(earlier.terms, manifest.terms):
        raise InputError(
            f"{folder} holds a run with other settings: {'; '.join(differing[:5])}. "
            "Give another folder, or use --force (force=True in Python) to delete its shards."
        )
    return earlier or manifest


def _clear_folder(folder: Path, manifest: Manifest, force: bool) -> None:
    """Make the folder, or with `force` delete an earlier run's shards. The user's own files stay."""
    target, shards = behind_links(folder), shard_files(folder)
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {folder}: there is no folder {target.parent}.")
    is_used = folder.exists() and (not folder.is_dir() or any(folder.glob("[!.]*")))
    if is_used and not (force and _has_our_manifest(folder)):
        raise InputError(f"{folder} exists and is not a sharded sample. Give a new or empty folder.")
    target.mkdir(exist_ok=True)
    for file in folder / MANIFEST, *shards:  # all are checked before any is deleted
        check_writable(file, overwrite=True)
    to_come = {manifest.file(folder, shard) for shard in manifest.shards}
    for file in shards:  # a link that the new run needs stays, so that the new shard goes where it points
        remove(behind_links(file) if file in to_come else file)


def _has_our_manifest(folder: Path) -> bool:
    """It may be damaged. Another program's manifest.json has no shards beside it, and none of our keys."""
    path = folder / MANIFEST
    return path.is_file() and (bool(shard_files(folder)) or b'"shard_size"' in path.read_bytes())


def _write_shard(tables: Iterable[EventTable], folder: Path, manifest: Manifest, shard: range) -> None:
    def while_wanted() -> Iterator[EventTable]:
        """A worker outlives its client, and must not write into a run that has replaced its own."""
        yield from tables
        if Manifest.load(folder) != manifest:
            raise InputError(f"Another run has taken over {folder}.")

    # Replacing is safe: a shard that a lost worker finished after all holds these very events.
    file = manifest.file(folder, shard)
    try:
        write_tables(while_wanted(), file, manifest.description_of(shard), manifest.layout, True)
    except FileNotFoundError:  # the same command ran twice, and the one that finished first tidied up
        if not file.exists():
            raise


def _remote_shard(shard: range, job: Job, folder: Path) -> None:
    """Runs on a Dask worker, whose files and install may not be the client's."""
    if not (folder / MANIFEST).exists():
        raise InputError(f"A worker cannot see {folder}. The output must be on a file system that all share.")
    chain, manifest = Chain(job), Manifest.load(folder)
    here = Manifest(chain.description, manifest.layout, manifest.shard_size)
    if differing := differences(manifest.terms, here.terms):
        raise InputError(f"A worker would make other events than the client: {differing[0]}.")
    _write_shard(chain.chunks(shard, threads=1), folder, manifest, shard)


def _remove_leftovers(folder: Path) -> None:
    """The partial files of workers that were killed."""
    for leftover in folder.glob(f".events-*{PARTIAL_SUFFIX}"):
        leftover.unlink(missing_ok=True)
