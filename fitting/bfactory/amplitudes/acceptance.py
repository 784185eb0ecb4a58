"""Integrals over a decay's angles or Dalitz plot, as sums over simulated events that passed the selection."""

from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np

from y4s.core.columns import take
from y4s.core.errors import InputError
from y4s.core.records import Columns, Floats, Integers
from y4s.fitting.engine.dual import Dual, Number, Values, choose, linear, value_of

Shape = Callable[[Values, Columns], Number]  # a rate at each event's place, up to a factor

_FEWEST = 100  # simulated events


def final_states(columns: Columns) -> Integers:
    """0 for a CP eigenstate and 1 for a state with a flavour. Each has its own acceptance."""
    return (columns["sig_flavour"] != 0).astype(np.intp)


class Acceptance:
    """`weights` make the rows uniform in phase space, but for their chance of being selected.

    A density is then relative to theirs, and so the efficiency itself is never needed.
    """

    def __init__(self, rows: Columns, weights: Floats, is_exact: bool = False) -> None:
        """`is_exact` says that the fitted events were drawn from these very rows, as toys are."""
        self.rows, self.weights, self.is_exact = rows, weights, is_exact
        states = final_states(rows)
        self.shares = [weights * (states == k) / (weights[states == k].sum() or 1.0) for k in (0, 1)]
        self._recent: dict[str, tuple[Any, list[Number]]] = {}

    def like(self, events: Columns) -> Self:
        """Cut to the range of M_bc and ΔE that these events have."""
        kept = np.ones(len(self.weights), bool)
        for name in {"sig_mbc", "sig_delta_e"} & events.keys() & self.rows.keys():
            if not self.is_exact and len(known := events[name][np.isfinite(events[name])]):
                kept &= ~((self.rows[name] < known.min()) | (self.rows[name] > known.max()))
        for state in np.unique(final_states(events)):
            if (count := np.sum(kept & (final_states(self.rows) == state))) < _FEWEST:
                what = "with a flavour" if state else "to a CP eigenstate"
                raise InputError(f"the acceptance has {count} selected decays {what}; it needs {_FEWEST}")
        return type(self)(take(self.rows, kept), self.weights[kept], self.is_exact)

    def normalised(self, name: str, shape: Shape, p: Values, reads: Iterable[str], events: Columns) -> Number:
        """`shape` over its integral, which is kept under `name` until a parameter that it `reads` moves."""
        point = [(value_of(p[each]), isinstance(p[each], Dual)) for each in reads if each in p]
        known, integrals = self._recent.get(name, (None, []))
        if known != point:
            simulated = shape(p, self.rows) + np.zeros(len(self.weights))
            integrals = [linear(lambda y, w=w: np.sum(w * y), simulated) for w in self.shares]  # type: ignore[misc]
            self._recent[name] = point, integrals
        return shape(p, events) / choose(final_states(events), integrals)

    def scatter(self, simulated: Number, names: list[str], counts: Floats) -> Floats:
        """The covariance that the simulation's finite size gives to the gradient of −ln L.

        `simulated` is the signal's shape at the rows, and `counts` the fitted signal in each final state.
        """
        if self.is_exact or not isinstance(simulated, Dual):
            return np.zeros((len(names), len(names)))
        slopes = np.array([simulated.partials.get(name, 0.0) + 0.0 * self.weights for name in names])
        pulls = np.zeros(slopes.shape)
        for count, shares in zip(counts, self.shares, strict=True):
            if count and (integral := shares @ simulated.value):
                mean = slopes @ shares / integral
                pulls += count * shares / integral * (slopes - np.outer(mean, simulated.value))
        return pulls @ pulls.T
