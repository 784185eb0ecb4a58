"""One event, as a picture and as a printed decay tree."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import awkward as ak
import numpy as np

from y4s.core.columns import SIDES
from y4s.core.errors import InputError, option
from y4s.core.output_files import (
    check_picture_path,
    complete_or_absent,
    inputs_so_far,
    keeping_inputs,
    picture,
)
from y4s.display.text import describe_event
from y4s.fitting.engine.shown import Shown
from y4s.gen.files.opening import built_in_names
from y4s.run.chain import Chain
from y4s.run.in_memory import iterate
from y4s.run.job import MAX_EVENT, stored_job, stored_settings, whole_number
from y4s.run.selections import stored_selection
from y4s.run.stages.tagging import Tagging
from y4s.samples.description import LISTS, Description, describe
from y4s.samples.events import EventTable
from y4s.samples.formats import SUFFIXES, is_hepmc
from y4s.samples.manifest import Manifest, one_sample
from y4s.samples.reading import info, read

if TYPE_CHECKING:
    from y4s.fitting.engine.figure import Figure

_TAGS = ("q", "r", "w", "dw")  # taken from the sample, whose tagger may not be at hand
_NEEDED = ("mc", "tracks", "hits")  # to show a stored event; its clusters are shown if it has them
_SEARCHED = 200  # events of a decay, for the first that is selected
# They tell whether a remade event is the stored one. The counts are those of continuum events.
_COMPARED = ("sig.z_true", "sig.z", "tag.z_true", "tag.z", "n_primaries", "n_tracks", "n_photons")
_KINEMATICS = ("sig.delta_e", "sig.mass")  # they tell an event's candidates apart


@dataclass(frozen=True)
class EventDisplay(Shown):
    """`print` gives the decay tree and the vertices, `figure` and `save` the picture."""

    event: ak.Record  # with its lists
    description: Description
    made_from: list[Path] = field(default_factory=inputs_so_far)

    @property
    def title(self) -> str:
        made = self.description
        decay, detector = Path(made["decay"]).name, Path(made["detector"]).name
        return f"{decay} in {detector}, seed {made['seed']}, event {self.event.event}"

    def __str__(self) -> str:
        return f"{self.title}\n\n{describe_event(self.event.tolist())}"

    def figure(self) -> "Figure":
        from y4s.display.figure import draw_event

        return draw_event(self.event.tolist(), stored_settings(self.description), self.title)

    def save(self, path: str | Path, force: bool = False) -> None:
        check_picture_path(Path(path), force)
        with keeping_inputs(self.made_from), complete_or_absent(path, force) as partial:
            partial.write_bytes(picture(self.figure(), Path(path).suffix))


@keeping_inputs()
def event_display(source: str | Path | ak.Array, event: float | None = None, **options: Any) -> EventDisplay:
    """One event of a sample (an array, a file or a folder of shards), or of anything that `generate` takes.

    `event` is a value of the `event` column; by default it is the first selected event. Of its candidates,
    the sample's first is shown. A decay takes the
    options seed, detector, config, settings and models, as in `generate`.
    """
    number = None if event is None else whole_number("event", event, 0, MAX_EVENT - 1)
    if isinstance(source, ak.Array) or _is_sample(source):
        if options:
            raise InputError(
                f"A sample brings its own seed, detector and settings; leave out '{min(options)}'."
            )
        return _from_sample(source, number)
    count = 1 if number is not None or is_hepmc(source) else _SEARCHED
    options |= {"first_event": number or 0, "keep": LISTS, "threads": 1, "chunk_size": count}
    events = next(iterate(source, count, **options))  # unlike `generate`, it does not mind a failed event
    return EventDisplay(events[_row_of(events, number)], describe(events))


def _is_sample(source: str | Path) -> bool:
    if Path(source).is_dir():
        return source not in built_in_names(continuum=True)  # as in `generate`, ./generic is the path
    return Path(source).suffix.lower() in SUFFIXES and not is_hepmc(source)


def _row_of(events: ak.Array, number: int | None) -> int:
    if "event" not in events.fields or len(events) == 0:
        raise InputError("The sample has no events, or no `event` column.")
    if number is None:
        return int(np.argmax(events.selected.to_numpy())) if "selected" in events.fields else 0
    numbers = events.event.to_numpy()
    if number not in numbers:
        raise InputError(
            f"The sample has no event {number}. Its {len(numbers):,} rows have numbers from {numbers.min()} "
            f"to {numbers.max()}."
        )
    return int(np.argmax(numbers == number))


def _from_sample(source: str | Path | ak.Array, number: int | None) -> EventDisplay:
    """An event is made again from its seed, which needs no stored lists and spares reading them."""
    if not isinstance(source, ak.Array) and Path(source).is_dir():
        source = _shard_with(one_sample(Path(source)), number)
    if isinstance(source, ak.Array):
        events, fields = source, set(source.fields)
    else:
        columns = info(source).columns
        wanted = {"event", "selected", *_TAGS, *_COMPARED, *_KINEMATICS}
        events = read(source, wanted.intersection(columns) or columns[:1])
        fields = {column.partition(".")[0] for column in columns}
    description, row = describe(events), _row_of(events, number)
    try:
        return EventDisplay(_remade(events[row], description), description)
    except InputError as error:
        if not (fields >= set(_NEEDED) and (fields >= set(SIDES) or fields & {"quark", "candidate"})):
            raise InputError(
                f"The sample was not written with {option('keep', list(_NEEDED))}, and event "
                f"{events[row].event} cannot be made again. {error}"
            ) from None
    return EventDisplay((source if isinstance(source, ak.Array) else read(source))[row], description)


def _shard_with(folder: Path, number: int | None) -> Path:
    manifest = Manifest.load(folder)
    shards = manifest.shards
    for shard, file in zip(shards, manifest.complete_files(folder), strict=True):
        if number is None or number in shard:
            return file
    raise InputError(f"{folder} has the events {shards[0].start} to {shards[-1].stop - 1}, not {number}.")


def _has(record: ak.Record, path: tuple[str, ...]) -> bool:
    return not path or (path[0] in record.fields and _has(record[path[0]], path[1:]))


def _agree(stored: ak.Record, remade: ak.Record, columns: tuple[str, ...]) -> bool:
    paths = (tuple(column.split(".")) for column in columns)
    shared = (path for path in paths if _has(stored, path) and _has(remade, path))
    return all(np.isclose(remade[path], stored[path], rtol=0, atol=1e-7, equal_nan=True) for path in shared)


def _remade(stored: ak.Record, made: Description) -> ak.Record:
    with stored_job(made, range(stored.event, stored.event + 1), LISTS) as job:
        if selection := made.get("selection"):
            job = replace(job, reconstruct=stored_selection(selection, job.settings.gen), all_candidates=True)
        table = Chain(job, without=(Tagging,)).simulate(job.events)
    tags = {name: np.full(table.n_rows, stored[name]) for name in _TAGS if name in stored.fields}
    for row in EventTable(table.flat | tags, table.lists).to_awkward(None):
        if _agree(stored, row, _COMPARED + _KINEMATICS if selection else _COMPARED):
            return row
    raise InputError(
        f"Its seed gives another event with this y4s; the sample is from version {made['version']}, "
        f"code {made['code']}."
    )
