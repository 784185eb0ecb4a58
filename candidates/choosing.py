"""The cuts on vertexed candidates, and their ranks. Nothing here reads a vertex, so Δt is not biased."""

import numpy as np
from numpy.typing import NDArray

from y4s.candidates.combining import Combinations
from y4s.candidates.cuts import Region
from y4s.core.candidates import Candidates
from y4s.core.records import Columns, Integers, Jagged, Records


def in_region(region: Region, columns: Columns, n_rows: int) -> NDArray[np.bool_]:
    """A window does not hold for a candidate that lacks its quantity, as one with a K_L lacks M_bc."""
    inside = np.ones(n_rows, np.bool_)
    for name, (low, high) in region:
        if (values := columns.get(f"sig_{name}")) is not None:
            inside &= ~((values <= low) | (values >= high))
    return inside


def ranked(rows: Records, kept: Integers, best: str, columns: Columns) -> tuple[Integers, Columns]:
    """The kept COMBINATIONs in order, by event and the best first; and their `candidate` and `n_candidates`.

    A hash of the measured momenta decides between equals. The order of the tracks would know the truth.
    """
    merit = np.zeros(len(rows)) if best == "random" else rows["mass_chi2"].round(9)
    merit = np.abs(columns["sig_delta_e"]) if best == "delta_e" else merit
    order = kept[np.lexsort((rows["key"][kept], merit[kept], rows["event"][kept]))]
    event = rows["event"][order]
    first, end = np.searchsorted(event, event), np.searchsorted(event, event, side="right")
    ranks = {"candidate": np.arange(len(order)) - first, "n_candidates": end - first}
    return order, {name: values.astype(np.int32) for name, values in ranks.items()}


def take_lists(lists: Jagged, indices: Integers) -> Jagged:
    starts = lists.offsets[indices]
    counts = lists.offsets[indices + 1] - starts
    offsets = np.append(0, np.cumsum(counts))
    return Jagged(lists.rows.take(np.repeat(starts - offsets[:-1], counts) + np.arange(offsets[-1])), offsets)


def take_combinations(found: Combinations, indices: Integers) -> Combinations:
    event, *lists = found.candidates
    candidates = Candidates(event[indices], *(take_lists(each, indices) for each in lists))
    return Combinations(candidates, found.rows[indices], take_lists(found.choices, indices))
