"""Toys of more than a signal: among a sample's own background, and with a control sample."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from y4s.core.columns import joined, take
from y4s.core.records import Columns, Floats
from y4s.fitting.bfactory.combinatorial.settings import SIDEBAND_HIGH, SIGNAL_REGION
from y4s.fitting.bfactory.decay_rate import DecayRate
from y4s.fitting.bfactory.toys import PdfToys
from y4s.fitting.resolution.function import Resolution

_OF_PEAK = "sig_mbc", "sig_delta_e"


def in_signal_region(rows: Columns) -> int:
    return int(np.count_nonzero((rows["sig_mbc"] > SIGNAL_REGION[0]) & (rows["sig_mbc"] < SIGNAL_REGION[1])))


@dataclass(frozen=True)
class EmbeddedToys:
    """Rows drawn from a sample with background. Those of the signal get a new Δt and tag from the density.

    `signal` is each row's chance of being signal. Where that is not 0 or 1, a background row takes all but
    M_bc and ΔE from the sideband. `n_events` is the number expected in the signal region.
    """

    kind: DecayRate
    rows: Columns
    signal: Floats
    model: Resolution
    truth: Mapping[str, float]
    n_events: int

    def __call__(self, seed: int, index: int) -> Columns:
        rng, rows = np.random.default_rng([seed, index, 2]), self.rows
        picks = rng.integers(
            len(self.signal), size=round(self.n_events * len(self.signal) / in_signal_region(rows))
        )
        is_signal = rng.random(len(picks)) < self.signal[picks]
        template = take(rows | {f"own_{name}": rows[name] for name in _OF_PEAK}, picks[is_signal])
        signal = PdfToys(self.kind, template, self.model, self.truth, int(is_signal.sum()))(seed, index)
        signal |= {name: signal[f"own_{name}"] for name in _OF_PEAK}
        picks = picks[~is_signal]
        sideband = np.flatnonzero(rows["sig_mbc"] < SIDEBAND_HIGH)
        stand_ins = rng.choice(sideband, len(picks)) if len(sideband) else picks
        background = take(rows, np.where(self.signal[picks] == 0, picks, stand_ins))
        background |= {name: rows[name][picks] for name in _OF_PEAK}
        if (
            self.kind.tagged and not self.kind.background_asymmetry
        ):  # the sample's own chance asymmetry is no bias
            background["q"] = background["q"] * rng.choice([-1, 1], len(picks))
        return joined(
            [{name: part[name] for name in rows if name in signal} for part in (signal, background)]
        )


def with_control(
    signal: Callable[..., Any],
    control: Callable[..., Any],
    n_control: int,
    truth: Mapping[str, float],
    size: int,
) -> Callable[[int, int], list[Columns]]:
    """A maker of toys that are two tables."""
    first, second = signal(truth, size), control(truth, n_control)
    return lambda seed, index: [first(seed, index), second(seed + 1, index)]
