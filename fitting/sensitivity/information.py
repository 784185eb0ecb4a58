"""A fit's expected errors, from Fisher's information in the signal region.

For the densities s and b of signal and background, and parameters on which only s depends,

    I = ∫ ∂s ∂s / (s + b) = Σ weight × (∂ ln s) (∂ ln s) / (1 + b/s),

summed over simulated signal. So the background enters only through b/s at each signal event. That is taken
as a product of one ratio for each variable that tells them apart.
"""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from y4s.core.records import Columns, Floats, Integers
from y4s.fitting.engine.dual import value_of
from y4s.fitting.sensitivity.spectra import Region
from y4s.fitting.sensitivity.yields import Yield

_MOST_BINS, _ROWS_PER_SQUARED_BIN = 24, 3.0  # 3 bins for 27 simulated events, and 10 for 300


class Scores(NamedTuple):
    """What the fit's signal density makes of each true signal candidate, with its own tag and the other.

    To count both, each by its chance, spares the noise of a few unlikely tags with huge scores.
    """

    names: list[str]  # the floating parameters
    measured: list[str]  # those that are physics
    keys: Floats  # rising; they name the candidates
    scores: Floats  # ∂ ln s, by parameter, tag and candidate
    chances: Floats  # by tag and candidate
    counts_timeless: bool  # whether the fit takes candidates without Δt

    @classmethod
    def of(cls, likelihood: Any, truth: Mapping[str, float]) -> "Scores":
        """`likelihood` is that of the true signal alone."""
        values, both = likelihood.values | dict(truth), (likelihood, _with_other_tags(likelihood))
        point = np.array([values[name] for name in likelihood.names])
        scores = np.stack([each.scores(point) for each in both], axis=1)
        densities = np.array(
            [np.concatenate([value_of(each.density(values, b)) for b in each.blocks]) for each in both]
        )
        chances = np.maximum(densities, 0.0) / np.maximum(densities, 0.0).sum(axis=0)
        keys = np.concatenate([_keys(block.group.columns) for block in likelihood.blocks])
        order = np.argsort(keys)
        known = (name for name, own in zip(likelihood.names, scores, strict=True) if own.any())  # S needs Δt
        measured = [name for name in known if name in likelihood.measured]
        by_key = keys[order], scores[..., order], chances[:, order]
        return cls(likelihood.names, measured, *by_key, any(b.group.timeless for b in likelihood.blocks))

    def at(self, rows: Columns) -> tuple[Floats, Floats]:
        """The scores and chances of these candidates. One that the fit leaves out has no score."""
        keys = _keys(rows)
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return self.scores[..., places] * (self.keys[places] == keys), self.chances[:, places]


def _with_other_tags(likelihood: Any) -> Any:
    if not likelihood.kind.tagged:
        return likelihood
    other = copy.copy(likelihood)
    groups = (b.group._replace(columns=b.group.columns | {"q": -b.group.columns["q"]}) for b in other.blocks)
    other.blocks = [block._replace(group=g, store={}) for block, g in zip(other.blocks, groups, strict=True)]
    return other


def _keys(rows: Columns) -> Floats:
    """A fit reorders its rows, but no two have the same Δt, or without one the same ΔE."""
    return np.where(np.isnan(rows["dt"]), rows.get("sig_delta_e", np.nan), rows["dt"])


def _variables(rows: Columns, region: Region) -> Columns:
    """Prompt background stays at a small Δt over its error, and the information lies at a large one."""
    significance = np.nan_to_num(np.abs(rows["dt"]) / rows["dt_err"], nan=-1.0)
    return {"dt": significance, "r": rows["r"]} | {name: rows[name] for name in region}


class _Ratio(NamedTuple):
    """b/s in one variable, both normalised, in bins that hold equal parts of the signal."""

    signal_bins: Integers
    signal_shares: Floats
    own_bins: Integers
    smooth_shares: Floats | None

    @classmethod
    def of(cls, name: str, signal: Floats, own: Floats, background: Yield, region: Region) -> "_Ratio":
        spectrum = background.spectra.get(name)
        n_bins = _MOST_BINS if spectrum else min(int(math.sqrt(len(own) / _ROWS_PER_SQUARED_BIN)), _MOST_BINS)
        inner = np.unique(np.quantile(signal, np.linspace(0, 1, n_bins + 1)[1:-1], method="lower"))
        inner = inner[inner > signal.min()]  # so that no bin is without signal
        bins = np.digitize(signal, inner)
        smooth = spectrum.shares([region[name][0], *inner, region[name][1]]) if spectrum else None
        return cls(bins, np.bincount(bins) / len(bins), np.digitize(own, inner), smooth)

    def at_signal(self, factors: Floats, rng: np.random.Generator | None) -> Floats:
        """Each bin gets one event more. Without it, an empty bin would pass for free of background."""
        size = len(self.signal_shares)
        counts = np.bincount(self.own_bins, factors, size) + (rng.exponential(size=size) if rng else 1.0)
        shares = counts if self.smooth_shares is None else self.smooth_shares
        return (shares / shares.sum() / self.signal_shares)[self.signal_bins]


class Information:
    def __init__(self, scores: Scores, signal: Yield, backgrounds: Sequence[Yield], region: Region) -> None:
        self._signal, self._backgrounds = signal, backgrounds
        by_tag, self._chances = scores.at(signal.rows)
        self._scores = by_tag.reshape(len(scores.names), -1)
        self._measured = [scores.names.index(name) for name in scores.measured]
        variables = _variables(signal.rows, region)
        self._ratios = [
            [
                _Ratio.of(name, variables[name], own, each, region)
                for name, own in _variables(each.rows, region).items()
            ]
            for each in backgrounds
        ]

    def errors(self, background_events: Sequence[float] | None = None) -> Floats:
        """Those of the measured parameters; by default for the backgrounds' own yields."""
        events = (
            [each.events for each in self._backgrounds] if background_events is None else background_events
        )
        drawn = [
            (count, np.ones(each.simulated)) for count, each in zip(events, self._backgrounds, strict=True)
        ]
        return self._errors(self._signal.rows["weight"], drawn, None)

    def drawn_errors(self, rng: np.random.Generator) -> Floats:
        """The same for yields and shapes that the simulation allows."""
        weights = self._signal.rows["weight"] * self._signal.draw(rng)[1]
        return self._errors(weights, [each.draw(rng) for each in self._backgrounds], rng)

    def _errors(
        self, weights: Floats, backgrounds: Sequence[tuple[float, Floats]], rng: np.random.Generator | None
    ) -> Floats:
        density = np.zeros(len(weights))
        for (events, factors), ratios in zip(backgrounds, self._ratios, strict=True):
            density += events * math.prod(ratio.at_signal(factors, rng) for ratio in ratios)
        signal = weights.sum() * self._chances + 1e-300
        purity = signal / (signal + 0.5 * density)  # a background favours no tag
        matrix = self._scores * (weights * self._chances * purity).ravel() @ self._scores.T
        return np.sqrt(np.linalg.pinv(matrix, hermitian=True).diagonal()[self._measured])
