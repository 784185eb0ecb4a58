"""Another generator's events as a file gives them, and as rows of PARTICLE."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from y4s.core.records import PARTICLE, Columns, Records

MOMENTUM, POINT = ("e", "px", "py", "pz"), ("x", "y", "z")
_MASSLESS = 12, 14, 16, 22
# How far the energy may miss the file's mass, as a share, for the file's rounding to be the cause.
_FULL_PRECISION, _FOUR_DIGITS = 1e-12, 1e-3


class ForeignEvents(NamedTuple):
    counts: NDArray[np.integer]  # of particles
    fields: Columns  # those of `mc`, and the stated "mass"
    columns: Columns  # "weight", NaN for none; in a file of ours, also "sig_mode" and "sig_flavour"


class ForeignFile(NamedTuple):
    name: str
    n_events: int
    read: Callable[[range], ForeignEvents]
    momentum_unit: str  # as the file labels them; `read` gives GeV and cm
    length_unit: str
    generated: dict[str, Any]  # the summary of a file of ours; empty for any other


@functools.cache
def charge_of(code: int) -> int:
    """0 for a quark."""
    from particle.pdgid import three_charge

    return int((three_charge(code) or 0) / 3)


def as_particles(fields: Columns) -> Records:
    """Six digits of E and p cannot give an electron's mass, so a rounded E is made again from the mass."""
    rows = np.zeros(len(fields["pdg"]), PARTICLE)
    for name, values in fields.items():
        rows[name] = values
    e, px, py, pz = (fields[name] for name in MOMENTUM)
    p_squared, stated = px**2 + py**2 + pz**2, np.maximum(fields["mass"], 0)
    on_shell = np.sqrt(p_squared + stated**2)
    miss = abs(on_shell - e)
    is_stated = (stated > 0) | np.isin(abs(fields["pdg"]), _MASSLESS)  # some writers leave every mass at 0
    rounded = is_stated & (_FULL_PRECISION * e < miss) & (miss < _FOUR_DIGITS * e)
    rows["e"] = np.where(rounded, on_shell, e)
    rows["mass"] = np.where(rounded, stated, np.sqrt(np.maximum(e**2 - p_squared, 0)))
    codes, which = np.unique(fields["pdg"], return_inverse=True)
    rows["charge"] = np.array([charge_of(code) for code in codes.tolist()])[which]
    return rows
