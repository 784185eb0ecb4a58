"""Other people's tables: ROOT, Parquet or CSV files, and tables in memory."""

import array
import csv
import hashlib
import importlib
import itertools
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

from y4s.core.columns import NamedColumns, in_memory
from y4s.core.errors import InputError, blamed_on, did_you_mean, option
from y4s.core.output_files import as_input, complete_or_absent
from y4s.core.records import Columns, Floats
from y4s.samples.formats import COMPRESSIONS, is_hepmc, load_format

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
_WRITTEN = (".root", ".parquet", ".csv")
_WORDS = {"true": "1", "false": "0", "yes": "1", "no": "0"} | dict.fromkeys(
    ["", "na", "n/a", "#n/a", "<na>", "null", "none"], "nan"
)


def as_numbers(values: Any, name: str) -> Floats:
    """One number an event; a missing one becomes NaN."""
    numbers: Floats | None
    try:
        if isinstance(values, ak.Array):
            values = np.ma.filled(ak.to_numpy(values).astype(float), np.nan)
        elif hasattr(values, "isna"):  # of pandas, whose NA is no number
            values = values.astype("Float64").to_numpy(float, na_value=np.nan)
        numbers = np.ma.filled(np.ma.asarray(values, float), np.nan)
    except (ValueError, TypeError):
        numbers = None
    if numbers is None or numbers.ndim != 1:
        raise InputError(f"the column '{name}' does not hold one number an event")
    return numbers


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, PermissionError, MemoryError):
        raise
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text; save it as UTF-8") from None
    except Exception as error:  # each library has its own errors for bad bytes
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"it is truncated, damaged or not a {path.suffix} file: {cause}") from error


def is_our_sample(path: Path) -> bool:
    if path.is_dir():
        return True
    if not path.exists():
        raise InputError("there is no such file")
    if _is_text(path):
        return False
    suffix = ".hepmc" if is_hepmc(path) else path.suffix.lower()
    if suffix not in (".root", ".parquet", ".hepmc"):
        raise InputError(
            f"its name must end in .root, .parquet, .hepmc, {', '.join(TEXT_SUFFIXES)}; text may be "
            f"compressed as {', '.join(COMPRESSIONS)}"
        )
    with _decoding(path), closing(load_format(suffix[1:]).Reader(path)) as reader:
        is_ours = reader.header() is not None
    if suffix == ".hepmc" and not is_ours:
        raise InputError(
            "it has another generator's particles, and no vertices. `y4s generate` simulates those"
        )
    return is_ours


def _is_text(path: Path) -> bool:
    return (Path(path.stem) if path.suffix.lower() in COMPRESSIONS else path).suffix.lower() in TEXT_SUFFIXES


def open_table(path: Path, tree: str | None) -> NamedColumns:
    as_input(path)
    with _decoding(path):
        if _is_text(path):
            names, read = _text(path)
        else:
            names, read = _root(path, tree) if path.suffix.lower() == ".root" else _parquet(path)
    return NamedColumns(names, _decoding(path)(read))


def chained(tables: dict[str, NamedColumns]) -> NamedColumns:
    """Tables by their labels, one after the other, as numbers. Each must have the columns that are read."""

    def read(names: list[str]) -> list[Any]:
        parts, owners = [], dict[bytes, str]()
        for label, table in tables.items():
            with blamed_on(label) if len(tables) > 1 else nullcontext():
                if absent := [name for name in names if name not in table.names]:
                    raise InputError(f"it lacks the column '{absent[0]}', which other files have")
                parts.append(part := list(map(as_numbers, table.read(names), names)))
                if len(tables) > 1 and len(part) > 1 and len(part[0]):
                    first = owners.setdefault(hashlib.sha256(np.array(part).data).digest(), label)
                    if first != label:
                        raise InputError(f"it holds the same events as {first}")
        return parts[0] if len(parts) == 1 else list(map(np.concatenate, zip(*parts, strict=True)))

    return NamedColumns(list(dict.fromkeys(name for table in tables.values() for name in table.names)), read)


def written_suffix(path: Path) -> str:
    if path.suffix.lower() not in _WRITTEN:
        raise InputError(f"The name of the table, {path}, must end in {', '.join(_WRITTEN)}.")
    return path.suffix.lower()


def write_table(columns: Columns, path: str | Path, force: bool = False) -> None:
    """Flat columns as a TTree called `events`, as Parquet or as CSV, by the name's ending."""
    suffix = written_suffix(Path(path))
    with complete_or_absent(path, force) as temporary, temporary.open("w+b") as file:
        if suffix == ".root":
            import uproot

            with uproot.recreate(file, compression=uproot.ZSTD(1)) as root:
                root.mktree("events", {name: column.dtype for name, column in columns.items()}).extend(
                    columns
                )
        elif suffix == ".parquet":
            load_format("parquet")  # which says what to install
            import pyarrow.parquet

            pyarrow.parquet.write_table(pyarrow.table(columns), file)
        else:
            rows = np.column_stack(list(columns.values()))
            np.savetxt(file, rows, "%.17g", ",", header=",".join(columns), comments="", encoding="utf-8")


def _root(path: Path, tree: str | None) -> NamedColumns:
    import uproot

    with uproot.open(path.open("rb")) as file:
        trees = file.keys(filter_classname=["TTree", "TNtuple*", "*RNTuple"], cycle=False)
        if tree not in trees and (tree is not None or len(trees) != 1):
            hint = did_you_mean(tree or "", trees)
            listed = ", ".join(trees) or "none"
            raise InputError(f"its trees are {listed}; name one with {option('tree')}.{hint}")
        chosen = tree or trees[0]
        names = list(file[chosen].keys())

    def read(wanted: list[str]) -> list[Any]:
        with uproot.open(path.open("rb")) as file:
            return [file[chosen][name].array() for name in wanted]

    return NamedColumns(names, read)


def _parquet(path: Path) -> NamedColumns:
    import pyarrow.parquet

    def read(wanted: list[str]) -> list[Any]:
        with pyarrow.parquet.ParquetFile(path) as file:
            return [in_memory(ak.from_arrow(file.read([name]))).read([name])[0] for name in wanted]

    with pyarrow.parquet.ParquetFile(path) as file:
        return NamedColumns([file.schema.column(k).path for k in range(len(file.schema))], read)


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each row with its line number, the header first. NumPy writes a # before the header."""
    with importlib.import_module(COMPRESSIONS.get(path.suffix.lower(), "io")).open(
        path, "rt", encoding="utf-8-sig"
    ) as file:
        header = file.readline().lstrip("# ")
        try:
            delimiter = csv.Sniffer().sniff(header, ",;\t| ").delimiter
        except csv.Error:
            raise InputError(f"its first line must name the columns, but is {header[:40]!r}") from None
        lines = (line.strip(" \n") for line in itertools.chain([header], file))
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        yield from ((reader.line_num, cells) for cells in reader if any(cells))


def _text(path: Path) -> NamedColumns:
    (_, header), *first = itertools.islice(_rows(path), 2)
    header = [name.strip() for name in header]
    for line, cells in first:
        if not any(re.match(r"[-+−.]*\d|nan", cell, re.IGNORECASE) for cell in cells):
            raise InputError(f"line {line} has no numbers. Leave only one line, the names, above the values")

    def read(wanted: list[str]) -> list[Any]:
        if twice := [name for name in wanted if header.count(name) > 1]:
            raise InputError(f"it has several columns called '{twice[0]}'")
        places, values = [header.index(name) for name in wanted], array.array("d")
        for line, cells in itertools.islice(_rows(path), 1, None):
            if len(cells) < len(header) or any(cells[len(header) :]):
                raise InputError(f"line {line} has {len(cells)} values, but the header has {len(header)}")
            try:
                values.extend([float(cells[place]) for place in places])
            except ValueError:
                values.extend([_number(cells[place], header[place], line) for place in places])
        return list(np.reshape(values, (-1, len(wanted))).T.copy())

    return NamedColumns(header, read)


def _number(cell: str, name: str, line: int) -> float:
    text = cell.strip().lower().replace("−", "-")
    try:
        return float(_WORDS.get(text, text))
    except ValueError:
        hint = ". Save the file with decimal points" * ("," in cell)
        raise InputError(f"line {line}: {cell[:40]!r} in the column '{name}' is not a number{hint}") from None
