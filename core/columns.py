"""Tables of named columns, and the two spellings of a name: the path "sig.z" and the flat "sig_z"."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from y4s.core.errors import InputError
from y4s.core.records import Columns

SIDES = ("sig", "tag")


def flat_name(path: str) -> str:
    return path.replace(".", "_")


def path_of(name: str) -> str:
    return name.replace("_", ".", 1) if name.partition("_")[0] in SIDES else name


class NamedColumns(NamedTuple):
    """The names of a table's columns, and a function that reads some of them."""

    names: list[str]
    read: Callable[[list[str]], list[Any]]

    def find(self, name: str) -> str | None:
        """The table's own spelling of a name: sig_z_err may be sig.z_err, or in capitals."""
        spelled = [own for own in self.names if flat_name(own).lower() == flat_name(name).lower()]
        return name if name in self.names else spelled[0] if len(spelled) == 1 else None


def in_memory(table: Any) -> NamedColumns:
    """An awkward array or record, a mapping of arrays, a data frame, an Arrow table or a structured array."""
    if hasattr(type(table), "fields"):
        paths = {
            ".".join(path): path
            for field in table.fields
            for path in [(field, inner) for inner in getattr(table[field], "fields", ())] or [(field,)]
        }
        return NamedColumns(list(paths), lambda names: [table[paths[name]] for name in names])
    if hasattr(table, "reset_index") and hasattr(table, "columns"):  # an index may hold the event numbers
        table = table.reset_index([name for name in table.index.names if name and name not in table])
    if isinstance(table, np.ndarray):
        fields = table.dtype.names
    else:
        fields = table.keys() if hasattr(table, "keys") else getattr(table, "column_names", None)
    if fields is None or not len(fields):
        raise InputError(f"expected a file name or a table with named columns, not a {type(table).__name__}")
    return NamedColumns([str(field) for field in fields], lambda names: [table[name] for name in names])


def take(columns: Columns, rows: Any) -> Columns:
    return {name: column[rows] for name, column in columns.items()}


def joined(parts: list[Columns]) -> Columns:
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
