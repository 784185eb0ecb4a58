"""The tagger in a likelihood: w, Δw and the asymmetry μ of its efficiency, in bins of r."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from y4s.core.errors import InputError
from y4s.core.records import Columns, Floats
from y4s.fitting.engine.dual import Number, Values, choose
from y4s.fitting.engine.parameters import Parameter

R_EDGES = 0.1, 0.25, 0.5, 0.625, 0.75, 0.875  # between Belle's seven bins of tag quality
R_BINS = range(1, len(R_EDGES) + 2)
_MOST_BINS = 30


def checked_edges(given: Any) -> tuple[float, ...]:
    """From numbers or their text. The outer edges, 0 and 1, may be given too."""
    try:
        edges = np.array(given.split(",") if isinstance(given, str) else given, float, ndmin=1)
    except (ValueError, TypeError):
        edges = np.array([np.nan])
    if edges.ndim > 1 or not (np.all(np.diff(edges) > 0) and np.all((edges >= 0) & (edges <= 1))):
        raise InputError(f"the edges of the r bins must be rising numbers between 0 and 1, not {given}")
    if len(inner := edges[(edges > 0) & (edges < 1)]) >= _MOST_BINS:
        raise InputError(f"a fit takes at most {_MOST_BINS} bins of r, not {len(inner) + 1}")
    return tuple(inner.tolist())


def quality(columns: Columns) -> Floats:
    """r, or |1 − 2w| in its absence; 0 without a tag."""
    r = columns["r"] if "r" in columns else abs(1.0 - 2.0 * columns["w"])
    return np.where(columns.get("q", 1) != 0, np.nan_to_num(r), 0.0)


def with_tag_bins(
    samples: list[Columns], edges: Sequence[float] = R_EDGES
) -> tuple[list[Columns], dict[str, Parameter]]:
    """Split each event's w and Δw into its r bin's mean, which is a parameter, and its own offset.

    Gives the samples with `r_bin`, `w_offset` and `dw_offset`, and the parameters of bins that have events.
    Without a column `w`, the mean of (1 − r)/2 is only where a parameter starts, and there is no offset.
    """
    prepared = []
    for columns in samples:
        w = columns["w"] if "w" in columns else 0.5 * (1.0 - columns["r"])
        r_bin = np.digitize(quality(columns), edges)
        prepared.append(columns | {"r_bin": r_bin, "w": w, "dw": columns.get("dw", np.zeros(len(w)))})
    size, means = len(edges) + 1, dict[str, Parameter]()
    filled = np.flatnonzero(np.isfinite(_means_by_bin(prepared, "w", size)))
    for name, limits in ("w", (0.0, 1.0)), ("dw", (-1.0, 1.0)):
        # The offsets must average to zero, so a stand-in counts only where no sample has the column.
        own = [columns for columns, given in zip(prepared, samples, strict=True) if name in given]
        mean, with_stand_ins = (_means_by_bin(each, name, size) for each in (own, prepared))
        mean = np.where(np.isnan(mean), with_stand_ins, mean)
        means |= {f"{name}_{k + 1}": Parameter(float(mean[k]), limits) for k in filled}
        for columns, given in zip(prepared, samples, strict=True):
            known = (columns["q"] != 0) & (name in given)
            columns[f"{name}_offset"] = np.where(known, columns[name] - mean[columns["r_bin"]], 0.0)
    return prepared, means | {f"mu_{k + 1}": Parameter(0.0, (-1.0, 1.0)) for k in filled}


@np.errstate(invalid="ignore")
def _means_by_bin(samples: list[Columns], name: str, size: int) -> Floats:
    """Over the tagged events; NaN where there are none."""
    sums, counts = np.zeros((2, size))
    for columns in samples:
        tagged = columns["q"] != 0
        sums += np.bincount(columns["r_bin"][tagged], columns[name][tagged], size)
        counts += np.bincount(columns["r_bin"][tagged], minlength=size)
    return sums / counts


def _by_bin(p: Values, columns: Columns, name: str) -> Number:
    return choose(
        columns["r_bin"], [p.get(f"{name}_{k + 1}", 0.0) for k in range(columns["r_bin"].max() + 1)]
    )


def tag_factors(p: Values, columns: Columns) -> tuple[Number, Number, Number]:
    """The factors of a rate's parts that are even and odd in the true flavour; and μ, or None if it is 0.

    A B0 and a B̄0 get into an r bin as 1 + μ and 1 − μ, and are wrongly tagged with w + Δw/2 and w − Δw/2.
    """
    q = columns["q"]
    w, dw = (_by_bin(p, columns, name) + columns[f"{name}_offset"] for name in ("w", "dw"))
    even, odd, mu = 1.0 - q * dw, q * (1.0 - 2.0 * w), _by_bin(p, columns, "mu")
    if isinstance(mu, np.ndarray) and not mu.any():
        return even, odd, None
    mu = mu * abs(q)
    return even + mu * odd, odd + mu * even, mu
