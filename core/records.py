"""The arrays that pass from stage to stage."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Record: TypeAlias = Any  # one element of a structured array; a kernel holds it by reference
Records: TypeAlias = NDArray[Any]  # a structured array
Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Columns: TypeAlias = dict[str, NDArray[Any]]  # one value an event, under names such as "sig_z"


def record_type(*fields: tuple[Any, ...]) -> np.dtype[Any]:
    """A structured type whose fields are attributes, in kernels and in plain Python alike."""
    return np.dtype((np.record, np.dtype(list(fields), align=True)))


class Jagged(NamedTuple):
    """A list for each event: event i owns `rows[offsets[i]:offsets[i + 1]]`."""

    rows: Records
    offsets: Integers

    @property
    def n_events(self) -> int:
        return len(self.offsets) - 1


# Which B a particle descends from. The values are also the two Bs' indices in their event.
NEITHER, SIGNAL, TAG = 0, 1, 2

# The Υ(4S) comes first, then the signal B and the tag B. A mother comes before her daughters,
# which are contiguous. Indices count within the event.
PARTICLE = record_type(
    ("e", "f8"),  # laboratory four-momentum, GeV
    ("px", "f8"),
    ("py", "f8"),
    ("pz", "f8"),
    ("mass", "f8"),
    ("x", "f8"),  # production point, cm, and laboratory time, ps
    ("y", "f8"),
    ("z", "f8"),
    ("t", "f8"),
    ("pdg", "i4"),
    ("mother", "i2"),  # −1 for none
    ("first_daughter", "i2"),
    ("n_daughters", "i2"),  # 0 for a particle that the generator leaves to the detector
    ("species", "i2"),  # the generator's own index into its tables; no other stage reads it
    ("charge", "i1"),
    ("side", "i1"),  # NEITHER, SIGNAL or TAG
    ("radiated", "?"),  # a photon from final-state radiation, no part of the decay's channel
)
