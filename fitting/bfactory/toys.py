"""Pseudo-experiments drawn from the likelihood's own density."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from y4s.core.columns import take
from y4s.core.constants import M_B0
from y4s.core.errors import InputError
from y4s.core.records import Columns, Floats
from y4s.fitting.bfactory.combinatorial.pasting import mix_background
from y4s.fitting.bfactory.combinatorial.settings import BackgroundSettings
from y4s.fitting.bfactory.decay_rate import DecayRate
from y4s.fitting.bfactory.general_rate import Coefficients, at_true_time
from y4s.fitting.resolution.function import Resolution

_MBC_WIDTH, _DELTA_E_WIDTH = 0.0027, 0.012  # GeV; typical of a fully charged mode, unverified
_TRIES = 1000  # to draw a Δt inside the window


@dataclass(frozen=True)
class PdfToys:
    """Called with (seed, index), it gives that toy's events, wherever and whenever it runs.

    Each event takes its vertex errors, angle and tag quality from a random row of `template`, which holds
    selected events. `n_events` is the number in the signal region: exact without background, else expected.
    """

    kind: DecayRate
    template: Columns
    model: Resolution
    truth: Mapping[str, float]  # those of the fit's parameters that differ from its own values
    n_events: int
    background: BackgroundSettings = field(default_factory=BackgroundSettings)

    def __post_init__(self) -> None:
        if np.hypot(self.truth.get("S", 0.0), self.truth.get("A", 0.0)) > 1.0 + 1e-9:
            raise InputError(f"S = {self.truth['S']:g} and A = {self.truth['A']:g} break S² + A² ≤ 1")
        if self.kind.tagged and "w" not in self.template:
            raise InputError(
                "toys need the column 'w' in the events that they imitate. Fill it with the w_k of each "
                "event's r bin, from a fit with a control sample"
            )

    @cached_property
    def _values(self) -> dict[str, float]:
        return {name: parameter.value for name, parameter in self.kind.physics().items()} | {**self.truth}

    @cached_property
    def _template(self) -> Columns:
        unused = "f_sig", "is_background", "selected", "sig_mbc"
        return self.kind.prepared({name: row for name, row in self.template.items() if name not in unused})

    def __call__(self, seed: int, index: int) -> Columns:
        rng, model = np.random.default_rng([seed, index]), self.model
        background = self.background.model_copy(update={"signal_in_region": 1.0})  # its peak has no tails
        size = round(self.n_events / background.shares(model.kinematics)[1])
        events = take(self._template, self.kind.draw_rows(self._values, self._template, size, rng))
        if self.background.mode is not None:
            events["sig_delta_e"] = np.zeros(size)  # the peak drawn below has no badly measured events
        self._draw_signal(events, rng)
        if self.background.mode is not None:
            mbc = rng.normal(M_B0, _MBC_WIDTH, size)
            events["sig_mbc"] = np.where(mbc < model.kinematics.sqrt_s / 2, mbc, 2 * M_B0 - mbc)
            events["sig_delta_e"] = rng.normal(0.0, _DELTA_E_WIDTH, size)
            events = mix_background(
                events, background, model.kinematics, int(rng.integers(2**63)), 0, model.window
            )
        outliers = np.flatnonzero(rng.random(size) < model.outlier_fraction(events))
        events["dt"][outliers] = self._draw_outliers(len(outliers), rng)
        if self.kind.tagged:
            events["q"][outliers] *= rng.choice([-1, 1], len(outliers))
        return events

    def _draw_signal(self, events: Columns, rng: np.random.Generator) -> None:
        tau = np.where(events["sig_charge"] != 0, self.truth["tau_bplus"], self.truth["tau_b0"])
        tau = tau * self.model.lifetime_ratio(events)
        tag_first = (
            self.kind.tagged and self.model.set.is_smooth
        )  # its Δt depends on whether the tag is wrong
        events["dt"], events["dt_true"], flavour = np.zeros((3, len(tau)))
        rows = np.arange(len(tau))
        for _ in range(_TRIES):
            events["dt_true"][rows] = true = self._draw_true_times(take(events, rows), tau[rows], rng)
            drawn, wrong = take(events, rows), None
            if tag_first:
                flavour[rows], wrong = self._draw_tag(drawn, rng)
            events["dt"][rows] = self.model.smear(true, drawn, tau[rows], rng, wrong)
            rows = rows[abs(events["dt"][rows]) >= self.model.window]
            if not len(rows):
                break
        else:
            raise InputError(f"the resolution is too wide for |Δt| < {self.model.window:g} ps")
        if self.kind.tagged:
            flavour = flavour if tag_first else self._draw_tag(events, rng)[0]
            events["q"] = flavour.astype(int) * (events["q"] != 0)

    def _draw_true_times(self, events: Columns, tau: Floats, rng: np.random.Generator) -> Floats:
        """From the rate summed over the tags, by rejection from its slowest exponential."""
        p, (even, _) = self._values, self.kind.even_and_odd(self._values, events)
        growth = abs(p["dgamma_over_gamma"]) / (2.0 * p["tau_b0"]) * (events["sig_charge"] == 0)
        if not (growth.any() or np.any(even.cos) or np.any(even.sin)):
            return rng.laplace(0.0, tau)
        table = np.array(np.broadcast_arrays(*even, tau)[:4])
        bound = table[0] + abs(table[1]) + np.hypot(table[2], table[3])
        true, rows = rng.laplace(0.0, tau), np.flatnonzero(events["sig_charge"] == 0)
        for _ in range(_TRIES):
            true[rows] = rng.laplace(0.0, 1.0 / np.maximum(1.0 / tau - growth, 0.01 / tau)[rows])
            rate = at_true_time(p, Coefficients(*table[:, rows]), true[rows])
            if not len(rows := rows[rate <= bound[rows] * rng.random(len(rows))]):
                return true
        raise InputError("the true values give some events no positive rate")

    def _draw_tag(self, events: Columns, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """The flavour that the tagger gives, and whether that is wrong."""
        parts = self.kind.even_and_odd(self._values, events)
        even, odd = (at_true_time(self._values, part, events["dt_true"]) for part in parts)
        if np.any(abs(odd) > even * (1.0 + 1e-6)):
            raise InputError("the true values give a negative rate: the asymmetry between the tags exceeds 1")
        is_b0 = rng.uniform(-1, 1, len(even)) * even < odd
        flavour = np.where(is_b0, 1.0, -1.0)
        w = events["w"] + (0.5 - events["w"]) * (1.0 - self.model.dilution_ratio(events))
        wrong = rng.random(len(even)) < w + 0.5 * flavour * events.get("dw", 0.0)
        return np.where(wrong, -flavour, flavour), wrong.astype(float)

    def _draw_outliers(self, size: int, rng: np.random.Generator) -> Floats:
        dt = np.full(size, np.inf)
        while (outside := abs(dt) >= self.model.window).any():
            dt[outside] = rng.normal(0.0, self.model.values["sigma_ol"], outside.sum())
        return dt
