"""A data set: the events of a luminosity through one or several selections, as a folder of shards each."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from y4s.core.errors import InputError, option
from y4s.core.output_files import keeping_inputs
from y4s.core.threads import checked_threads
from y4s.fitting.engine.shown import Shown
from y4s.gen.mixture import B_PAIRS, EVENTS_PER_NB, cross_sections as checked_cross_sections, events_before
from y4s.progress import advance, with_progress
from y4s.run.chain import Chain, Progress, chains_together
from y4s.run.job import MAX_EVENT, make_job, positive_number
from y4s.run.selections import OpenSelection, open_selection
from y4s.run.shards import Production, checked_shard_size, earlier_manifest, fill_folders, require_parent
from y4s.samples.formats import SUFFIXES
from y4s.samples.manifest import MANIFEST, Manifest, differences, sample_folders
from y4s.samples.writing import Layout

Selections = str | Path | OpenSelection | Iterable[str | Path | OpenSelection]
_SAME_EVENTS = "seed", "n_events", "cross_sections", "detector_id"  # in all samples of a data set


@dataclass(frozen=True)
class Experiment(Shown):
    """What `experiment` made. The sample of the selection NAME is in `folder / NAME`."""

    folder: Path
    luminosity: float  # /fb
    seed: int
    events: dict[str, int]  # by source
    samples: dict[str, Production]  # by selection

    def __fspath__(self) -> str:
        return str(self.folder)

    def __str__(self) -> str:
        sources = ", ".join(f"{count:,} {name}" for name, count in self.events.items())
        lines = [f"{self.folder}: {self.luminosity:g} /fb with seed {self.seed}: {sources} events."]
        width = max(map(len, self.samples))
        for name, sample in self.samples.items():
            lines.append(
                f"  {name:{width}} {sample.outcomes.get('SELECTED', 0):11,} selected, with sidebands"
            )
        return "\n".join(lines)


def events_in(luminosity: float, sections: Mapping[str, float]) -> int:
    per_inverse_fb = EVENTS_PER_NB * sum(sections.values())
    wanted = positive_number("The luminosity in /fb", luminosity, MAX_EVENT / per_inverse_fb) * per_inverse_fb
    if wanted < 1:
        raise InputError(f"A luminosity of {luminosity:g} /fb holds no event.")
    return round(wanted)


@with_progress("Generating")
@keeping_inputs()
def experiment(
    selections: Selections,
    luminosity: float,
    output: str | Path,
    *,
    seed: int | None = None,
    cross_sections: Mapping[str, float] | None = None,
    threads: int | None = None,
    force: bool = False,
    format: str | None = None,
    names: str = "y4s",
    shard_size: float | None = None,
    client: Any = None,
    progress: Progress = advance,
    **options: Any,
) -> Experiment:
    """Simulate `luminosity` /fb of B pairs and continuum, and keep the candidates of each selection.

    A selection is a built-in decay's name, a .dec file or a .toml file. Each gets a folder of shards in
    `output`. A second call makes only what is missing, and may add selections. `cross_sections` changes those
    of "generic", "ccbar" and "uds", in nb. The other options are those of `produce`: `detector`, `config`,
    `settings`, `models`, `keep` and `all_candidates`.
    """
    folder, threads, given = Path(output), checked_threads(threads), _by_name(selections)
    sections, layout = checked_cross_sections(cross_sections), Layout(format or "root", names)
    n_events = events_in(luminosity, sections)
    size, others = checked_shard_size(shard_size, n_events), _other_samples(folder, given)
    earlier = [*filter(None, (earlier_manifest(folder / name, force) for name in given)), *others.values()]
    if seed is None and earlier:
        seed = earlier[0].description["seed"]
    job = make_job(B_PAIRS, n_events, seed=seed, reconstruct=next(iter(given.values())), **options)
    layout.check_lists(job.keep)
    opened = [open_selection(each, job.settings.gen) for each in given.values()]
    chains = chains_together([replace(job, reconstruct=each, cross_sections=sections) for each in opened])
    _require_same_events(others, Manifest(chains[0].description, layout, size))
    for chain in chains:
        chain.warn()
    by_folder: dict[Path, Chain] = {folder / name: chain for name, chain in zip(given, chains, strict=True)}
    made = fill_folders(
        by_folder, layout, size, force=force, threads=threads, client=client, progress=progress
    )
    events = events_before(n_events, job.seed, sections)
    return Experiment(folder, float(luminosity), job.seed, events, dict(zip(given, made, strict=True)))


def _by_name(selections: Selections) -> dict[str, str | Path | OpenSelection]:
    """Under the names of their folders."""
    is_several = isinstance(selections, Iterable) and not isinstance(selections, str)
    found: dict[str, Any] = {}
    for given in selections if is_several else [selections]:  # type: ignore[union-attr]
        path = Path(given.selection.name if isinstance(given, OpenSelection) else str(given))
        name = path.stem.lstrip(".") or "selection"
        if name.lower() in map(str.lower, found):
            raise InputError(f"Two selections are called '{name}', and would share a folder. Rename one.")
        found[name] = given
    if not found:
        raise InputError("Give at least one selection.")
    return found


def _other_samples(folder: Path, names: Iterable[str]) -> dict[Path, Manifest]:
    """Those of the data set that this call leaves alone. Refuses a folder that cannot hold a data set."""
    require_parent(folder)
    if folder.suffix.lower() in SUFFIXES or (folder.exists() and not folder.is_dir()):
        raise InputError(f"A data set is a folder, and {folder} is a file's name. Give one such as 'data'.")
    if (folder / MANIFEST).exists():
        raise InputError(f"{folder} is one sample's folder. Give a new folder, or a whole data set's.")
    own = {folder, *(folder / name for name in names)}
    return {each: Manifest.load(each) for each in sample_folders(folder) if each not in own}


def _require_same_events(others: Mapping[Path, Manifest], wanted: Manifest) -> None:
    def events_of(manifest: Manifest) -> dict[str, Any]:
        terms = manifest.terms
        return {key: terms.get(key) for key in _SAME_EVENTS} | {"gen": terms["settings"]["gen"]}

    for folder, manifest in others.items():
        if differing := differences(events_of(manifest), events_of(wanted)):
            raise InputError(
                f"{folder} holds other events than this run would make: {'; '.join(differing[:5])}. "
                f"Give another folder, or name that selection too and use {option('force', True)}."
            )
