"""The continuum's smooth spectra in M_bc and ΔE, which carry its count from the sidebands to the peak."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from y4s.core.records import Columns, Floats

Region = Mapping[str, tuple[float, float]]  # by column
MBC, DELTA_E = "sig_mbc", "sig_delta_e"

# (mean, width) of a Gaussian prior on each slope. It matters only with a few dozen events or fewer.
_ARGUS_SLOPE, _DELTA_E_SLOPE = (-20.0, 20.0), (-0.5, 1.5)  # the second per GeV
_POINTS, _SLOPES = 400, np.linspace(-5.0, 5.0, 201)


class Spectrum(NamedTuple):
    """A distribution over the window, for each of many slopes."""

    edges: Floats
    below: Floats  # by slope and edge, the share below that edge
    chances: Floats  # of each slope, given the events

    def shares(self, edges: Any) -> Floats:
        """Of the bins between these edges."""
        return np.diff(np.interp(edges, self.edges, self.chances @ self.below))

    def relative_error(self, low: float, high: float) -> float:
        """That of the share between two values."""
        each = np.array([np.ptp(np.interp([low, high], self.edges, row)) for row in self.below])
        mean = self.chances @ each
        return float(np.sqrt(self.chances @ (each - mean) ** 2) / mean)


def fitted_spectra(rows: Columns, window: Region, beam_energy: float) -> dict[str, Spectrum]:
    """An ARGUS function in M_bc and an exponential in ΔE; none for candidates that lack either."""
    if not {MBC, DELTA_E} <= window.keys():
        return {}
    low, high = window[MBC]
    edges = np.linspace(max(low, 0.0), min(high, beam_energy), _POINTS + 1)
    momentum = np.sqrt(1.0 - (edges / beam_energy) ** 2)  # over the beam energy
    squares = (0.5 * (momentum[1:] + momentum[:-1])) ** 2
    seen = 1.0 - (rows[MBC] / beam_energy) ** 2
    argus = _tilted(edges, -np.diff(momentum**3), squares, seen, _ARGUS_SLOPE)
    edges = np.linspace(*window[DELTA_E], _POINTS + 1)
    line = _tilted(edges, np.diff(edges), 0.5 * (edges[1:] + edges[:-1]), rows[DELTA_E], _DELTA_E_SLOPE)
    return {MBC: argus, DELTA_E: line}


def _tilted(edges: Floats, volume: Floats, x: Floats, seen: Floats, prior: tuple[float, float]) -> Spectrum:
    """Each bin holds volume × exp(slope × x), and the events have the values `seen` of x."""
    slopes = prior[0] + prior[1] * _SLOPES
    contents = volume * np.exp(np.outer(slopes, x))
    totals = contents.sum(axis=1)
    log_chances = slopes * seen.sum() - len(seen) * np.log(totals) - 0.5 * _SLOPES**2
    chances = np.exp(log_chances - log_chances.max())
    below = np.cumsum(np.pad(contents, ((0, 0), (1, 0))), axis=1) / totals[:, None]
    return Spectrum(edges, below, chances / chances.sum())
