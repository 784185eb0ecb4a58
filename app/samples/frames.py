"""A sample's flat columns as a pandas data frame, which keeps its description for the fits."""

import json
import secrets
from typing import TYPE_CHECKING, Any, Self

import awkward as ak
import numpy as np

from y4s.core.columns import in_memory
from y4s.core.errors import InputError
from y4s.names import branch_names
from y4s.samples.description import DESCRIPTION, Description, describe

if TYPE_CHECKING:
    import pandas


class _Origin(str):
    """The description as JSON, since pandas stores a frame's `attrs` that way. It brings the array's along.

    `pandas.concat` keeps only attributes that are equal. The token makes those of two arrays differ.
    """

    attrs: dict[str, Any]

    @classmethod
    def of(cls, events: ak.Array) -> Self:
        origin = cls(json.dumps({DESCRIPTION: describe(events), "token": secrets.token_hex(8)}))
        origin.attrs = dict(events.attrs)
        return origin

    def __deepcopy__(self, _: Any) -> Self:
        """pandas would copy the rows' fingerprints in every operation."""
        return self


def to_pandas(events: ak.Array) -> "pandas.DataFrame":
    """The columns with one value in each row, under their names in a file: `sig.z` becomes `sig_z`.

    Lists are left out; `awkward.to_dataframe(events.tracks)` converts one. `y4s.fit` takes the frame.
    """
    try:
        import pandas
    except ModuleNotFoundError:
        raise InputError("to_pandas needs a library: pip install pandas") from None
    if not (isinstance(events, ak.Array) and events.fields and events.ndim == 1):
        raise InputError("to_pandas takes events, as y4s.generate and y4s.read give them.")
    table = in_memory(events)
    flat = {path: c for path, c in zip(table.names, table.read(table.names), strict=True) if c.ndim == 1}
    names = branch_names(list(flat), (), "y4s")
    frame = pandas.DataFrame({names[path]: ak.to_numpy(column) for path, column in flat.items()})
    if DESCRIPTION in events.attrs:
        frame.attrs[DESCRIPTION] = _Origin.of(events)
    return frame


def describe_frame(table: Any) -> Description | None:
    """As `describe`, for a frame from `to_pandas`. None for any other table."""
    origin = getattr(table, "attrs", {}).get(DESCRIPTION)
    if not isinstance(origin, str):
        return None
    attrs = origin.attrs if isinstance(origin, _Origin) else {DESCRIPTION: json.loads(origin)[DESCRIPTION]}
    numbers = table.select_dtypes(["number", "bool"])
    columns = {str(name): np.ascontiguousarray(values, float) for name, values in numbers.items()}
    return describe(ak.Array(columns, attrs=attrs))
