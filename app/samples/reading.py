"""Reading a sample from a file or a folder of shards."""

import glob
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import awkward as ak

from y4s.core.columns import in_memory
from y4s.core.errors import InputError, did_you_mean, option
from y4s.core.output_files import as_input
from y4s.fitting.engine.shown import Shown
from y4s.samples.buffers import concatenate
from y4s.samples.cutflow import count_outcomes, cut_flow_text
from y4s.samples.description import LISTS, Description, check_format, for_rows, with_outcomes
from y4s.samples.events import EventTable, ListColumns
from y4s.samples.formats import Reader, format_of, is_hepmc, load_format
from y4s.samples.manifest import MANIFEST, Manifest, one_sample
from y4s.samples.vectors import VECTOR_COLUMNS


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Reader, Description]]:
    if not path.exists():
        raise InputError(f"There is no file {path}.")
    module = load_format("hepmc" if is_hepmc(path) else format_of(path))
    try:
        with closing(module.Reader(as_input(path))) as reader:
            header = reader.header()
            if header is None:
                raise InputError(f"{path} is not a complete y4s sample: it has no y4s header.")
            yield reader, check_format(json.loads(header), path)
    except (InputError, PermissionError, MemoryError):
        raise
    except Exception as error:  # each library has its own errors for bad bytes
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{path} is truncated, damaged or not in the format of its name: {cause}") from error


def _wanted(available: Iterable[str], columns: Iterable[str] | None, path: Path) -> list[str]:
    available = list(available)
    if columns is None:
        return available
    wanted = set()
    for column in columns:
        behind = VECTOR_COLUMNS.get(column, ())
        matches = [name for name in available if column in (name, name.partition(".")[0]) or name in behind]
        if not matches:
            raise InputError(f"{path} has no column '{column}'.{_hint(column, available)}")
        wanted.update(matches)
    if not wanted:
        raise InputError("columns is empty: name at least one, or leave it out to read all.")
    return [name for name in available if name in wanted]


def _hint(column: str, available: list[str]) -> str:
    group = column.partition(".")[0]
    if group in LISTS and not any(name.startswith(f"{group}.") for name in available):
        return f" It was written without {option('keep', [group])}."
    return did_you_mean(column, available)


def _read_file(path: Path, columns: Iterable[str] | None) -> EventTable:
    table = EventTable({}, {})
    with _opened(path) as (reader, description):
        stored = description["stored"]
        wanted = _wanted(stored["branches"], columns, path)
        branches = reader.branches(stored["branches"][column] for column in wanted)
        for column, values in zip(wanted, branches.values(), strict=True):
            if len(values) != stored["rows"]:
                raise InputError(
                    f"{path} has {len(values):,} rows but was written with {stored['rows']:,}. If it was "
                    "merged or skimmed by another program, read the original files instead."
                )
            group, _, field = column.partition(".")
            if group in stored["lists"]:
                if group not in table.lists:
                    table.lists[group] = ListColumns(ak.num(values).to_numpy(), {})
                table.lists[group].fields[field] = ak.flatten(values).to_numpy(allow_missing=False)
            else:
                is_awkward = isinstance(values, ak.Array)
                table.flat[column] = values.to_numpy(allow_missing=False) if is_awkward else values
    return table


def _header(path: Path) -> Description:
    with _opened(path) as (_, description):
        return description


def _files(path: Path) -> tuple[dict[Path, dict[str, Any]], Description]:
    """A sample's files in order, each with what it stores; and the description of the whole."""
    if not path.is_dir():
        description = _header(path)
        stored = description.pop("stored")
        return {path: stored}, for_rows(description, stored["rows"])
    manifest = Manifest.load(path := one_sample(path))
    as_input(path / MANIFEST)
    files = {}
    outcomes: Counter[str] = Counter()
    for file, shard in zip(map(as_input, manifest.complete_files(path)), manifest.shards, strict=True):
        try:
            header = _header(file)
            manifest.check_shard(file, shard, header)
        except InputError as error:
            remedy = "Delete that shard and run the same command again."
            raise InputError(f"{str(error).rstrip('.')}. {remedy}") from error
        outcomes.update(header.get("outcomes", {}))
        files[file] = header["stored"]
    rows = _rows_in(files)
    return files, with_outcomes(manifest.description, outcomes, rows) if outcomes else manifest.description


def _rows_in(files: dict[Path, dict[str, Any]]) -> int:
    return sum(stored["rows"] for stored in files.values())


def paths_of(given: str | Path | Iterable[str | Path]) -> list[Path]:
    """From a name, a pattern such as "run-*.root", or a list of those. Numbers in names sort by value."""
    paths: list[Path] = []
    for each in [given] if isinstance(given, str | os.PathLike) or not isinstance(given, Iterable) else given:
        if not isinstance(each, str | os.PathLike):
            raise InputError(f"Expected the name of a file, not a {type(each).__name__}.")
        name = os.fspath(each)
        is_pattern = re.search(r"[*?[]", name) and not Path(name).exists()
        if not (found := glob.glob(name, recursive=True) if is_pattern else [name]):  # noqa: PTH207
            raise InputError(f"No file matches {name}.")
        paths += map(Path, sorted(found, key=lambda text: re.sub(r"\d+", lambda n: n[0].zfill(20), text)))
    if not paths:
        raise InputError("The list of files is empty.")
    if (most := Counter(map(os.path.realpath, paths)).most_common(1)[0])[1] > 1:
        raise InputError(f"{most[0]} is given twice.")
    return paths


def read(path: str | Path | Iterable[str | Path], columns: Iterable[str] | None = None) -> ak.Array:
    """Read a sample from a file or a folder of shards; or join several, from a list or a pattern.

    `columns` reads only some: "dt", "sig.z", "tracks.p4", or a whole group such as "tag" or "mc".
    """
    columns = None if columns is None else [columns] if isinstance(columns, str) else list(columns)
    samples = {each: _read_sample(each, columns) for each in paths_of(path)}
    (first, one), *others = samples.items()
    for other, events in others:
        if differing := set(in_memory(one).names) ^ set(in_memory(events).names):
            raise InputError(
                f"Only one of {first} and {other} has '{min(differing)}'. Name the columns that all share."
            )
    return ak.concatenate(list(samples.values())) if others else one


def _read_sample(path: Path, columns: list[str] | None) -> ak.Array:
    files, description = _files(path)
    return concatenate((_read_file(file, columns) for file in files), _rows_in(files)).to_awkward(description)


@dataclass(frozen=True)
class SampleInfo(Shown):
    """What `y4s.info` found."""

    description: Description
    rows: int
    columns: list[str]
    outcomes: dict[str, int]  # events by status, dropped rows included

    def _brief(self) -> str:
        made = self.description
        origin = f"{made['decay']} in {made['detector']}, seed {made['seed']}"
        size = f"{self.rows:,} rows of {len(self.columns)} columns"
        return f"{origin}: {size}\n{cut_flow_text(self.outcomes, made['stage'])}".rstrip()


def info(path: str | Path) -> SampleInfo:
    """How a stored sample was made, its counts and its cut flow."""
    files, description = _files(Path(path))
    columns = list(next(iter(files.values()))["branches"])
    counted: Counter[str] = Counter()
    for file in files:  # reading a column also checks the rows against the header
        counted.update(
            count_outcomes(_read_file(file, ["status"] if "status" in columns else columns[:1]).flat)
        )
    outcomes = description.get("outcomes", dict(counted))
    return SampleInfo(description, _rows_in(files), columns, outcomes)
