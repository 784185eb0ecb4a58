"""Filling folders of shards, here or on a Dask cluster: one folder, or one for each of several selections."""

import contextvars
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from y4s.core.errors import InputError, option
from y4s.core.output_files import PARTIAL_SUFFIX, behind_links, check_writable, remove
from y4s.fitting.engine.shown import Shown
from y4s.progress import step
from y4s.run.chain import Chain, Progress, chains_together, chunks_together, simulate_together
from y4s.run.job import MAX_EVENT, Job, whole_number
from y4s.run.workers.processes import for_each
from y4s.run.workers.spreading import warm_up
from y4s.samples.cutflow import cut_flow_text
from y4s.samples.description import Description
from y4s.samples.formats import load_format
from y4s.samples.manifest import MANIFEST, MAX_SHARDS, Manifest, differences, shard_files
from y4s.samples.reading import info
from y4s.samples.writing import Layout, table_writer

SHARD_SIZE = 1_000_000


@dataclass(frozen=True)
class Production(Shown):
    """What `produce` did."""

    description: Description
    outcomes: dict[str, int]  # the whole sample's events by status
    new_events: int  # fewer than the sample's when shards were already there

    def _brief(self) -> str:
        made = f"Made {self.new_events:,} events with seed {self.description['seed']}."
        return f"{made}\n{cut_flow_text(self.outcomes, self.description['stage'])}".rstrip()


def checked_shard_size(wanted: float | None, n_events: int) -> int:
    size = SHARD_SIZE if wanted is None else whole_number("shard_size", wanted, 1, MAX_EVENT)
    if n_events > size * MAX_SHARDS:
        raise InputError(f"That would be more than {MAX_SHARDS:,} shards, the limit. Raise the shard size.")
    return size


def earlier_manifest(folder: Path, force: bool) -> Manifest | None:
    """That of a run which is to be continued."""
    return Manifest.load(folder) if (folder / MANIFEST).exists() and not force else None


def fill_folders(
    chains: Mapping[Path, Chain],
    layout: Layout,
    shard_size: int,
    *,
    force: bool,
    threads: int,
    client: Any,
    progress: Progress,
) -> list[Production]:
    """Make the shards that each folder lacks. The chains' jobs differ only in the selection."""
    wanted = {folder: Manifest(chain.description, layout, shard_size) for folder, chain in chains.items()}
    with ExitStack() as connection:
        if client is not None:
            from y4s.run.workers import dask_cluster

            client = connection.enter_context(dask_cluster.connected(client))
        manifests = _prepare_folders(wanted, force)
        lacking = {folder: set(manifest.missing(folder)) for folder, manifest in manifests.items()}
        missing = sorted(set().union(*lacking.values()), key=lambda shard: shard.start)
        step("Generating", total := len(next(iter(chains.values())).job.events))
        progress(total - sum(map(len, missing)))

        def write(shard: range, progress: Progress, threads: int) -> None:
            own = {folder: chain for folder, chain in chains.items() if shard in lacking[folder]}
            _write_shard(shard, own, manifests, threads, progress)

        if client is None:
            load_format(layout.module)  # once, and not in each worker
            _write_here(missing, write, [*chains.values()], threads, progress)
        else:
            jobs = {folder.absolute(): chain.job.with_absolute_paths() for folder, chain in chains.items()}
            task = partial(_remote_shard, jobs=jobs)
            for shard, _ in dask_cluster.as_finished(client, task, missing, fetch=False):
                progress(len(shard))
    made = []
    for folder, chain in chains.items():
        _remove_leftovers(folder)
        counted = contextvars.Context().run(info, folder).outcomes  # there, our shards do not count as inputs
        chain.judge(counted)
        made.append(Production(manifests[folder].description, counted, sum(map(len, lacking[folder]))))
    return made


def _prepare_folders(wanted: Mapping[Path, Manifest], force: bool) -> dict[Path, Manifest]:
    """Returns the manifests that are now in the folders, which every shard must match word for word.

    All folders are checked before any is changed.
    """
    earlier = {folder: earlier_manifest(folder, force) for folder in wanted}
    for folder, found in earlier.items():
        if found is None:
            _check_replaceable(folder, force)
        elif differing := differences(found.terms, wanted[folder].terms):
            raise InputError(
                f"{folder} holds a run with other settings: {'; '.join(differing[:5])}. "
                f"Give another folder, or use {option('force', True)} to delete its shards."
            )
    for folder in (folder for folder, found in earlier.items() if found is None):
        _start_anew(folder, wanted[folder])
    return {folder: found or wanted[folder] for folder, found in earlier.items()}


def _check_replaceable(folder: Path, force: bool) -> None:
    is_used = folder.exists() and (not folder.is_dir() or any(folder.glob("[!.]*")))
    if is_used and not (force and _has_our_manifest(folder)):
        raise InputError(f"{folder} exists and is not a sharded sample. Give a new or empty folder.")
    for file in (folder / MANIFEST, *shard_files(folder)) if folder.exists() else ():
        check_writable(file, overwrite=True)


def require_parent(folder: Path) -> None:
    if not (parent := behind_links(folder).parent).is_dir():
        raise InputError(f"Cannot write {folder}: there is no folder {parent}.")


def _start_anew(folder: Path, manifest: Manifest) -> None:
    """Make the folder, or delete an earlier run's shards. The user's own files stay."""
    behind_links(folder).mkdir(parents=True, exist_ok=True)
    to_come = {manifest.file(folder, shard) for shard in manifest.shards}
    # A link that the new run needs stays, so that the new shard goes where it points.
    for file in shard_files(folder):
        remove(behind_links(file) if file in to_come else file)
    manifest.save(folder)


def _has_our_manifest(folder: Path) -> bool:
    """It may be damaged. Another program's manifest.json has no shards beside it, and none of our keys."""
    path = folder / MANIFEST
    return path.is_file() and (bool(shard_files(folder)) or b'"shard_size"' in path.read_bytes())


def _write_here(
    shards: list[range],
    write: Callable[..., None],
    chains: list[Chain],
    threads: int,
    progress: Progress,
) -> None:
    """Each process writes shards of its own, since one writer cannot keep up with many cores.

    The shards of a last, incomplete round share all cores among them.
    """
    processes = chains[0].spreading.processes(sum(map(len, shards)), threads)
    if not processes:
        for shard in shards:
            write(shard, progress, threads)
        return
    warm_up(partial(simulate_together, chains) if chains[1:] else chains[0].simulate, shards[0])
    n_in_full_rounds = len(shards) - len(shards) % processes
    for group in filter(None, (shards[:n_in_full_rounds], shards[n_in_full_rounds:])):
        writers = min(processes, len(group))
        if writers == 1:
            write(group[0], progress, threads)
        else:
            for_each(partial(write, threads=threads // writers), group, writers, progress)


def _write_shard(
    shard: range,
    chains: Mapping[Path, Chain],
    manifests: Mapping[Path, Manifest],
    threads: int,
    progress: Progress,
) -> None:
    files = {folder: manifests[folder].file(folder, shard) for folder in chains}
    try:
        with ExitStack() as stack:
            writers = []
            for folder, file in files.items():
                # Replacing is safe: a shard that a lost worker finished after all holds these very events.
                description, layout = manifests[folder].description_of(shard), manifests[folder].layout
                writer = table_writer(file, description, layout, force=True, is_shard=True)
                writers.append(stack.enter_context(writer))
            for tables in chunks_together([*chains.values()], shard, threads):
                for each, table in zip(writers, tables, strict=True):
                    each.append(table)
                progress(tables[0].n_events)
            # A worker outlives its client, and must not write into a run that has replaced its own.
            for folder in chains:
                if Manifest.load(folder) != manifests[folder]:
                    raise InputError(f"Another run has taken over {folder}.")
    except FileNotFoundError:  # the same command ran twice, and the one that finished first tidied up
        if not all(file.exists() for file in files.values()):
            raise


def _remote_shard(shard: range, jobs: Mapping[Path, Job]) -> None:
    """Runs on a Dask worker, whose files and install may not be the client's."""
    for folder in jobs:
        if not (folder / MANIFEST).exists():
            raise InputError(
                f"A worker cannot see {folder}. The output must be on a file system that all share."
            )
    manifests, lacking = {folder: Manifest.load(folder) for folder in jobs}, {}
    for (folder, manifest), chain in zip(manifests.items(), chains_together([*jobs.values()]), strict=True):
        here = Manifest(chain.description, manifest.layout, manifest.shard_size)
        if differing := differences(manifest.terms, here.terms):
            raise InputError(f"A worker would make other events than the client: {differing[0]}.")
        if not manifest.file(folder, shard).exists():
            lacking[folder] = chain
    if lacking:
        _write_shard(shard, lacking, manifests, 1, lambda events: None)


def _remove_leftovers(folder: Path) -> None:
    """The partial files of workers that were killed."""
    for leftover in folder.glob(f".events-*{PARTIAL_SUFFIX}"):
        leftover.unlink(missing_ok=True)
