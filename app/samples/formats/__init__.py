"""File formats. Each module has a `Writer` and a `Reader`, which know branches but not what they mean."""

import importlib
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Protocol

from y4s.core.errors import InputError
from y4s.samples.events import EventTable

SUFFIXES = {".root": "root", ".parquet": "parquet", ".hepmc": "hepmc", ".hepmc3": "hepmc"}
_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"  # pyhepmc brings the second
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": _ZSTD, ".zstd": _ZSTD}  # of HepMC input
_OPTIONAL_LIBRARIES = ("pyarrow", "pyhepmc")


class Writer(Protocol):
    def append(self, table: EventTable) -> None:
        """Flat columns come under their branch names; field f of list l is stored as `l_f`."""

    def finish(self, header: str) -> None:
        """Store the JSON header. A file without one is incomplete."""

    def close(self) -> None: ...


class Reader(Protocol):
    def header(self) -> str | None: ...

    def branches(self, names: Iterable[str]) -> dict[str, Any]:
        """Whole branches, as awkward arrays; a flat one may be NumPy's."""

    def close(self) -> None: ...


def format_of(path: Path) -> str:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"Cannot tell the format of {path}: its name must end in {', '.join(SUFFIXES)}.")
    return SUFFIXES[path.suffix.lower()]


def is_hepmc(path: str | Path) -> bool:
    """By its name. More is read than is written: HepMC2, and compressed files."""
    path = Path(path)
    inner = Path(path.stem) if path.suffix.lower() in COMPRESSIONS else path
    return inner.suffix.lower() in (".hepmc", ".hepmc2", ".hepmc3")


def load_format(name: str) -> Any:
    try:
        return importlib.import_module(f"y4s.samples.formats.{name}")
    except ModuleNotFoundError as error:
        if error.name not in _OPTIONAL_LIBRARIES:
            raise
        raise InputError(f"The {name} format needs a library: pip install {error.name}") from None
