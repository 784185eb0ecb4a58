"""How many events of a kind lie in the signal region, from as few simulated ones as there may be."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from y4s.core.columns import take
from y4s.core.records import Columns, Floats
from y4s.fitting.sensitivity.spectra import Region, Spectrum

CONFIDENCE = 0.9  # of the upper limits
_SIDEBAND_ERROR, _TRAINING_ERROR = 0.1, 0.2  # relative; allowances for what each extrapolation assumes
_UNLIKELY = 0.005  # a count with this chance, on either side, overrules an extrapolation


class ScoreCut(NamedTuple):
    """A cut on `continuum_score`, with the shares that it kept of the training's held-back candidates."""

    min_score: float
    signal: float
    continuum: float
    continuum_error: float  # relative


@dataclass(frozen=True)
class Yield:
    """Simulated candidates, each of which stands for `rows["weight"]` events."""

    rows: Columns
    unit: float  # what one more would stand for
    method: str = "counted"
    model_error: float = 0.0  # relative, of an extrapolation
    spectra: Mapping[str, Spectrum] = field(default_factory=dict)  # where they are smooth

    @property
    def simulated(self) -> int:
        return len(self.rows["weight"])

    @property
    def events(self) -> float:
        return float(self.rows["weight"].sum())

    @property
    def error(self) -> float:
        """With one event more than was seen, so that it is not zero for none."""
        weights = self.rows["weight"]
        return math.sqrt(
            weights @ weights + self.unit**2 + (self.model_error * (self.events + self.unit)) ** 2
        )

    def error_if(self, count: float) -> float:
        """The error with a count that it expects. A choice by its own count would favour a low one."""
        return self.unit * math.sqrt(count + 1 + (self.model_error * (count + 1)) ** 2)

    def where(self, kept: ArrayLike) -> "Yield":
        return replace(self, rows=take(self.rows, np.flatnonzero(kept)))

    def in_region(self) -> "Yield":
        return self.where(self.rows["in_signal_region"])

    def passing(self, cut: ScoreCut | None) -> "Yield":
        return self.where(self.rows["continuum_score"] >= cut.min_score) if cut else self

    def times(self, factor: float, error: float = 0.0) -> "Yield":
        rows = self.rows | {"weight": self.rows["weight"] * factor}
        return replace(
            self, rows=rows, unit=self.unit * factor, model_error=math.hypot(self.model_error, error)
        )

    def draw(self, rng: np.random.Generator) -> tuple[float, Floats]:
        """A yield that the simulation allows, and the factors on the rows' weights: a Bayesian bootstrap."""
        factors = rng.exponential(size=self.simulated)
        events = float(self.rows["weight"] @ factors) + self.unit * rng.exponential()
        return events * rng.lognormal(-0.5 * self.model_error**2, self.model_error), factors


def upper_limit(yields: Iterable[Yield]) -> float:
    """Of their sum. For one counted yield it is Poisson's limit: 2.3 events' weight if none was seen."""
    mean, variance = np.sum([(each.events + each.unit, each.error**2) for each in yields], axis=0)
    return float(special.gammaincinv(mean**2 / variance, CONFIDENCE) * variance / mean) if mean else 0.0


def is_compatible(count: int, expected: float, chance: float = _UNLIKELY) -> bool:
    """Whether Poisson's law leaves at least this chance on both sides of the count."""
    at_least = special.pdtrc(count - 1, expected) if count else 1.0
    return bool(min(special.pdtr(count, expected), at_least) >= chance)


def continuum_yield(window: Yield, region: Region, cut: ScoreCut | None = None) -> Yield:
    """Of up to three estimates the most precise, unless the count of a more direct one refutes it.

    `window` has the candidates of the sidebands too, before any cut on the score.
    """
    best = window.passing(cut).in_region()
    if not window.unit:  # the continuum was left out
        return best
    wider = [_from_sidebands(window.passing(cut), region)] if window.spectra else []
    if cut:
        uncut = continuum_yield(window, region)
        scaled = uncut.times(cut.continuum, math.hypot(cut.continuum_error, _TRAINING_ERROR))
        wider.append(replace(scaled, method=f"{uncut.method}, before the cut on the score"))
    for estimate in wider:
        expected = (estimate.events + estimate.unit) / best.unit
        if estimate.error < best.error_if(expected) and is_compatible(best.simulated, expected):
            best = estimate
    return best


def _from_sidebands(window: Yield, region: Region) -> Yield:
    for name, spectrum in window.spectra.items():
        window = window.times(spectrum.shares(region[name])[0], spectrum.relative_error(*region[name]))
    return replace(window.times(1.0, _SIDEBAND_ERROR), method="from the sidebands")
