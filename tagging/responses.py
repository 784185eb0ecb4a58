"""How true decay times spread over an asymmetry fit's bins: Eq. (21) of hep-ex/0609034 as a matrix.

Δm enters only through cos Δm t on the matrix's grid of true times, so a fit integrates nothing again.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from y4s.core.columns import take
from y4s.core.constants import C_LIGHT
from y4s.core.errors import InputError
from y4s.core.records import Columns, Floats
from y4s.fitting.resolution.function import Resolution

_LIFETIMES, _STEPS = 15.0, 1500  # of the grid of true times
# Draws from the Δt resolution: their noise adds under 1% to the asymmetries' variance.
_DRAWS_AN_EVENT, _FEWEST_DRAWS, _MOST_DRAWS = 20, 50_000, 4_000_000


class Response(NamedTuple):
    """`shares[..., i, j]` of the decays have true time `times[j]` and are found in bin i.

    A leading axis, if there is one, runs over the bins of tag quality.
    """

    times: Floats
    shares: Floats


def _grid(tau: float) -> Floats:
    return np.linspace(0.0, _LIFETIMES * tau, _STEPS + 1)


@dataclass(frozen=True)
class DecayLength:
    """The measurement of a visible proper decay length, L = c t / K, in cm.

    k_factors   rows of (K, weight): the distribution of the visible over the true momentum
    resolution  rows of (σ, weight): Gaussians
    efficiency  rows of (L, efficiency), interpolated; by default flat
    """

    k_factors: Sequence[tuple[float, float]]
    resolution: Sequence[tuple[float, float]]
    efficiency: Sequence[tuple[float, float]] = ((0.0, 1.0),)

    def __post_init__(self) -> None:
        for name in "k_factors", "resolution", "efficiency":
            rows = np.array(getattr(self, name), float)
            if not (rows.ndim == 2 and rows.shape[1] == 2 and np.isfinite(rows).all() and rows[:, 1].any()):
                raise InputError(f"{name} must be pairs of finite numbers, with a weight that is not zero")
            if (rows[:, 1] < 0).any() or (name != "efficiency" and (rows[:, 0] <= 0).any()):
                raise InputError(f"{name} has a negative weight, or a K or σ that is not positive")
        if (np.diff(np.array(self.efficiency)[:, 0]) <= 0).any():
            raise InputError("the efficiency's lengths must rise")

    def response(self, edges: Floats, tau: float) -> Response:
        """The shares are those of the decays that the efficiency lets through."""
        grid = _grid(tau)
        times, decays = 0.5 * (grid[1:] + grid[:-1]), -np.diff(np.exp(-grid / tau))
        shares, total = np.zeros((len(edges) - 1, _STEPS)), 0.0
        for k, k_weight in self.k_factors:
            length = C_LIGHT * times / k
            kept = k_weight * decays * np.interp(length, *np.transpose(self.efficiency))
            for sigma, weight in self.resolution:
                shares += weight * kept * np.diff(ndtr((edges[:, None] - length) / sigma), axis=0)
                total += weight * kept.sum()
        return Response(times, shares / total)


def prompt_shares(edges: Floats, sigma: float, folded: bool = False) -> Floats:
    """Of a Gaussian about zero; `folded` is for bins of its absolute value."""
    return np.diff(ndtr(edges / sigma)) * (2.0 if folded else 1.0)


def delta_t_shares(events: Columns, model: Resolution, edges: Floats, tau: float, seed: int) -> Response:
    """For bins of |Δt|, by drawing from the resolution function with these events' vertex errors."""
    grid, size = _grid(tau), len(events["dt"])
    times = 0.5 * (grid[1:] + grid[:-1])
    if not size:
        return Response(times, np.zeros((len(edges) - 1, _STEPS)))
    rng, draws = np.random.default_rng(seed), int(np.clip(_DRAWS_AN_EVENT * size, _FEWEST_DRAWS, _MOST_DRAWS))
    counts = np.zeros((len(edges) - 1, _STEPS))
    for _ in range(rounds := -(-draws // _FEWEST_DRAWS)):
        rows = take(model.columns(events), rng.integers(size, size=_FEWEST_DRAWS))
        true = rng.laplace(0.0, tau, _FEWEST_DRAWS)
        measured = model.smear(true, rows, tau, rng)
        lost = rng.random(_FEWEST_DRAWS) < model.outlier_fraction(rows)
        measured[lost] = rng.normal(0.0, model.values["sigma_ol"], lost.sum())
        counts += np.histogram2d(abs(measured), abs(true), (edges, grid))[0]
    return Response(times, counts / (rounds * _FEWEST_DRAWS))
