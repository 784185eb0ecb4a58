"""Parquet files, with the same flat columns as the TTree and the header in the key-value metadata."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import awkward as ak
import pyarrow.parquet

from y4s.samples.description import DESCRIPTION
from y4s.samples.events import EventTable


class Writer:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: Any = None

    def append(self, table: EventTable) -> None:
        rows = ak.to_arrow_table(ak.Array(table.branches()), extensionarray=False)
        if self._file is None:
            # Measured values never repeat, so a dictionary or a minimum and maximum would only cost time.
            self._file = pyarrow.parquet.ParquetWriter(
                self._path, rows.schema, compression="zstd", use_dictionary=False, write_statistics=False
            )
        self._file.write_table(rows)

    def finish(self, header: str) -> None:
        self._file.add_key_value_metadata({DESCRIPTION: header})

    def close(self) -> None:
        if self._file is not None:
            self._file.close()


class Reader:
    def __init__(self, path: Path) -> None:
        self._file = pyarrow.parquet.ParquetFile(path)

    def header(self) -> str | None:
        header = (self._file.metadata.metadata or {}).get(DESCRIPTION.encode())
        return header and header.decode()

    def branches(self, names: Iterable[str]) -> dict[str, Any]:
        return {name: ak.from_arrow(self._file.read([name]))[name] for name in names}

    def close(self) -> None:
        self._file.close()
