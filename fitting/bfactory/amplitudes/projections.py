"""Where the events of an amplitude fit lie, beside where the fit puts them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from y4s.core.records import Floats
from y4s.fitting.bfactory.amplitudes.acceptance import final_states
from y4s.fitting.engine.result import FitResult

_FAR_OFF, _SIGNIFICANT = 4.0, 6.0  # a bin that is wrong by this factor, and by these standard deviations


class Spectrum(NamedTuple):
    name: str
    edges: Floats
    counts: Floats
    errors: Floats
    expected: Floats
    noise: Floats  # of `expected`, from the simulation's size
    background: Floats


def _expected(result: FitResult) -> tuple[Any, Any]:
    """The signal and background events that each simulated one stands for."""
    kind, p = result.likelihood.kind, result.values
    rows, counts = kind.acceptance.rows, dict[str | None, Any]()
    for block in result.likelihood.blocks:
        if not block.control:
            columns = block.group.columns
            weights, states = columns.get("weight", np.ones(len(block.group.rows))), final_states(columns)
            purity = columns.get("f_sig", 1.0) if block.background else 1.0
            for prefix, share in (None, purity), (block.background or "", 1.0 - purity):
                counts[prefix] = counts.get(prefix, 0.0) + np.bincount(states, weights * share, 2)

    def spread(prefix: str | None) -> Any:
        shape = kind.signal_shape(p, rows) if prefix is None else kind.background_shape(prefix, p, rows)
        return counts[prefix][final_states(rows)] * sum(kind.acceptance.shares) * shape

    return spread(None), sum(spread(prefix) for prefix in counts if prefix and counts[prefix].any())


def spectra(result: FitResult) -> Iterator[Spectrum]:
    kind, (signal, background) = result.likelihood.kind, _expected(result)
    tables = [block.group.columns for block in result.likelihood.blocks if not block.control]
    weights = np.concatenate([table.get("weight", np.ones(len(table["dt"]))) for table in tables])
    for name in kind.variables:
        x, simulated = np.concatenate([table[name] for table in tables]), kind.acceptance.rows[name]
        edges = np.histogram_bin_edges(np.append(x, simulated), int(np.clip(len(x) ** 0.5 / 2, 10, 50)))
        counts, variances = (np.histogram(x, edges, weights=w)[0] for w in (weights, weights**2))
        parts = signal + background, (signal + background) ** 2, background + 0.0 * signal
        expected, noise, below = (np.histogram(simulated, edges, weights=w)[0] for w in parts)
        yield Spectrum(name, edges, counts, np.sqrt(variances), expected, np.sqrt(noise), below)


def unlike_cuts(result: FitResult) -> str:
    """A range that only the events have, or only the simulation, would bias the amplitudes."""
    for name, edges, counts, errors, expected, noise, _ in spectra(result):
        low, high = np.sort([counts, expected], axis=0)
        scatter = np.sqrt(np.maximum(errors**2, expected * (errors @ errors) / counts.sum()) + noise**2)
        for k in np.flatnonzero((high > _FAR_OFF * low) & (high - low > _SIGNIFICANT * scatter)):
            return (
                f"{name} has {counts[k]:,.0f} events from {edges[k]:.3g} to {edges[k + 1]:.3g}, where the "
                f"fit expects {expected[k]:,.0f}. The acceptance may have other cuts, or the model a fault"
            )
    return ""
