"""Other people's tables: ROOT, Parquet or CSV files, and tables in memory."""

import csv
import itertools
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

from y4s.core.columns import NamedColumns, in_memory
from y4s.core.errors import InputError, did_you_mean
from y4s.core.output_files import complete_or_absent
from y4s.core.records import Columns, Floats
from y4s.samples.formats import load_format

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
_WRITTEN = (".root", ".parquet", ".csv")
_DELIMITERS = ",;\t| "
_SHEET_ERROR = re.compile(r"#N/A|#[A-Z/0]+[!?]", re.IGNORECASE)  # a cell such as #DIV/0! starts no comment
_PREAMBLE = 100  # lines that may stand above the header
_WORDS = {"true": "1", "false": "0", "yes": "1", "no": "0"} | dict.fromkeys(
    ["", "na", "n/a", "#n/a", "<na>", "null", "none"], "nan"
)


def as_numbers(values: Any, name: str) -> Floats:
    """One number an event; a missing one becomes NaN."""
    try:
        if isinstance(values, ak.Array):
            values = np.ma.filled(ak.to_numpy(values).astype(float), np.nan)
        numbers = np.asarray(values, float)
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
    suffix = path.suffix.lower()
    if suffix in TEXT_SUFFIXES:
        return False
    if suffix not in (".root", ".parquet"):
        raise InputError(f"its name must end in .root, .parquet, {', '.join(TEXT_SUFFIXES)}")
    with _decoding(path), closing(load_format(suffix[1:]).Reader(path)) as reader:
        return reader.header() is not None


def open_table(path: Path, tree: str | None, landmark: str) -> NamedColumns:
    """`landmark` is a column that must be there, by which a text file's header is found."""
    with _decoding(path):
        if path.suffix.lower() in TEXT_SUFFIXES:
            names, read = _text(path, landmark)
        else:
            names, read = _root(path, tree) if path.suffix.lower() == ".root" else _parquet(path)
    return NamedColumns(names, _decoding(path)(read))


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
            raise InputError(f"its trees are {', '.join(trees) or 'none'}; name one with --tree.{hint}")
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


def _cells(lines: Any, delimiter: str) -> Any:
    return csv.reader((line.strip(" \r\n") for line in lines), delimiter=delimiter, skipinitialspace=True)


def _header(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(_cells([line.lstrip("#")], delimiter), [])]


def _text(path: Path, landmark: str) -> NamedColumns:
    with path.open(encoding="utf-8-sig") as file:
        top = list(itertools.islice(file, _PREAMBLE))
    if not any(line.strip() for line in top):
        raise InputError("it is empty")

    def merit(guess: tuple[int, str]) -> tuple[bool, int]:
        header = _header(top[guess[0]], guess[1])
        named = [cell for cell in header if any(letter.isalpha() for letter in cell)]
        return landmark.lower() in map(str.lower, header), len(named)

    row, delimiter = max(itertools.product(range(len(top)), _DELIMITERS), key=merit)
    header = _header(top[row], delimiter)
    return NamedColumns(header, lambda wanted: _read_text(path, row + 1, delimiter, header, wanted))


def _read_text(path: Path, skipped: int, delimiter: str, header: list[str], wanted: list[str]) -> list[Any]:
    for name in wanted:
        if header.count(name) > 1:
            raise InputError(f"it has {header.count(name)} columns called '{name}'")
    # One list for all the cells: Python's garbage collector would keep searching a list for each row.
    places, lines, taken = [header.index(name) for name in wanted], [], []
    width = max(k for k, name in enumerate(header) if name) + 1
    with path.open(encoding="utf-8-sig") as file:
        reader = _cells(itertools.islice(file, skipped, None), delimiter)
        for cells in reader:
            comment = bool(cells) and cells[0].startswith("#") and not _SHEET_ERROR.fullmatch(cells[0])
            if comment or cells == header or not "".join(cells).strip():
                continue
            lines.append(skipped + reader.line_num)
            if len(cells) < width or any(cells[len(header) :]):
                raise InputError(f"line {lines[-1]} has {len(cells)} values, but the header has {width}")
            taken += [cells[place] for place in places]
    # A comma is a decimal comma unless some number has a point, when it might mark thousands.
    mark = "." if any("." in cell for cell in taken) else ","
    return [_numbers(taken[k :: len(wanted)], name, mark, lines) for k, name in enumerate(wanted)]


def _numbers(cells: list[str], name: str, decimal_mark: str, lines: list[int]) -> Floats:
    def cleaned(cell: str, line: int) -> float:
        text = cell.strip().lower()
        try:
            return float(_WORDS.get(text, text).replace(decimal_mark, ".").replace("−", "-"))
        except ValueError:
            raise InputError(f"line {line}: {cell[:40]!r} in the column '{name}' is not a number") from None

    try:
        return np.fromiter(map(float, cells), float)
    except ValueError:
        return np.fromiter(map(cleaned, cells, lines), float)
