"""A sensitivity study's result: its numbers, whether the background was enough, and how it prints."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from y4s.core.errors import option
from y4s.fitting.engine.shown import Shown, heading, paragraphs, table
from y4s.fitting.sensitivity.forecast import ExpectedError, Forecast
from y4s.fitting.sensitivity.yields import CONFIDENCE, Yield, upper_limit

# By the names in the `source` column: the kind of candidate, and a label.
SOURCES = {
    "signal": ("signal", "Signal"),
    "cross_feed": ("cross_feed", "Cross-feed"),
    "b0_pair": ("b_pairs", "Neutral B pairs"),
    "bplus_pair": ("b_pairs", "Charged B pairs"),
    "ccbar": ("continuum", "Charm continuum"),
    "uds": ("continuum", "Light-quark continuum"),
}
SYMBOLS = {"delta_m": "Δm, /ps", "tau_b0": "τ, ps", "tau_bplus": "τ, ps"}
LIMIT = f"at {CONFIDENCE:.0%} confidence"
_FACTORS = 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100  # on the luminosity
_GOOD_YIELD, _GOOD_ERROR = 0.25, 0.05  # the relative uncertainties for which the background was enough
_FEW_SIGNAL, _LARGE_ERROR = 50, 0.5  # beyond these, a fit's error is far from Fisher's


class Step(NamedTuple):
    reason: str
    left: int  # of the generated signal events


def rounded(value: float, error: float | None = None) -> str:
    """To two digits of the error, or to three of the value."""
    size = error or value / 10
    digits = 1 - math.floor(math.log10(size)) if size > 0 else 0
    return " ± ".join(f"{round(x, digits):,.{max(digits, 0)}f}" for x in (value, error) if x is not None)


def error_text(error: ExpectedError, factor: float = 1.0) -> str:
    """At this factor on the luminosity. A large uncertainty reaches only upward, so a limit stands for it."""
    value, uncertainty, limit, _ = (each / math.sqrt(factor) for each in error)
    if uncertainty <= _GOOD_ERROR * value:
        return rounded(value, uncertainty)
    return f"{rounded(value)}, or up to {rounded(limit)}"


def sigma(name: str) -> str:
    symbol, _, unit = SYMBOLS.get(name, name).partition(", ")
    return f"σ({symbol})" + (f" in {unit}" if unit else "")


@dataclass(frozen=True)
class Sensitivity(Shown):
    """What `y4s.sensitivity` found. The yields are those of the signal region; `to_dict` has everything."""

    forecast: Forecast
    produced: float  # signal decays in the luminosity
    steps: list[Step]
    simulated: dict[str, float]  # /fb, by source
    inputs: dict[str, Any]
    remarks: list[str]

    @property
    def luminosity(self) -> float:
        return self.inputs["luminosity"]

    @property
    def n_signal(self) -> float:
        return self.forecast.yields.signal.events

    @property
    def efficiency(self) -> float:
        return self.n_signal / self.produced

    @property
    def efficiency_error(self) -> float:
        return self.forecast.yields.signal.error / self.produced

    @property
    def n_background(self) -> float:
        return sum(each.events for each in self.forecast.backgrounds)

    @property
    def n_background_error(self) -> float:
        return math.hypot(*(each.error for each in self.forecast.backgrounds))

    @property
    def n_background_limit(self) -> float:
        return upper_limit(self.forecast.backgrounds)

    @property
    def errors(self) -> dict[str, float | None]:
        """S and A are None for a decay that has none."""
        return self._by_parameter("value")

    def _by_parameter(self, field: str) -> dict[str, float | None]:
        found = {name: getattr(error, field) for name, error in self.forecast.errors.items()}
        return {"S": None, "A": None} | found

    @property
    def yields(self) -> dict[str, Yield]:
        kinds = {source: getattr(self.forecast.yields, kind) for source, (kind, _) in SOURCES.items()}
        return {source: each.where(each.rows["source"] == source) for source, each in kinds.items()}

    @property
    def _knows_errors(self) -> bool:
        return all(each.uncertainty <= _GOOD_ERROR * each.value for each in self.forecast.errors.values())

    @property
    def enough_background(self) -> bool:
        return self._knows_errors and self.n_background_error <= _GOOD_YIELD * self.n_background

    @property
    def shortage(self) -> str:
        """What too little background leaves open; empty if it was enough."""
        if self.enough_background:
            return ""
        kinds = {"B pairs": self.forecast.yields.b_pairs, "the continuum": self.forecast.yields.continuum}
        counts = " and ".join(f"{each.simulated:,} from {kind}" for kind, each in kinds.items())
        text = f"Too little background was simulated. The estimate rests on few candidates: {counts}. "
        text += f"The background is below {rounded(self.n_background_limit)} events {LIMIT}"
        for name, error in list(self.forecast.errors.items())[:1]:
            text += f", and {sigma(name)} between {rounded(error.without_background)} (with no background) "
            text += f"and {rounded(error.limit)}" + ", which is well enough known" * self._knows_errors
        budget, events, background = map(option, ("budget", "background_events", "background"))
        return f"{text}. Raise {budget} or {events}, or give a data set of `y4s experiment` as {background}."

    @property
    def notes(self) -> list[str]:
        is_large = any((self.errors[name] or 0.0) > _LARGE_ERROR for name in "SA")
        few = "With so little signal, a fit's error will scatter widely about the expected one."
        is_few = bool(self.forecast.errors) and (self.n_signal < _FEW_SIGNAL or is_large)
        return [*filter(None, [self.shortage, few * is_few]), *self.remarks]

    def by_luminosity(self) -> list[dict[str, Any]]:
        """Statistical errors fall with the root of the luminosity."""

        def scaled(field: str, factor: float) -> dict[str, float | None]:
            return {name: x and x / math.sqrt(factor) for name, x in self._by_parameter(field).items()}

        return [
            {"luminosity": self.luminosity * factor, "n_signal": self.n_signal * factor}
            | {"errors": scaled("value", factor), "errors_uncertainty": scaled("uncertainty", factor)}
            for factor in _FACTORS
        ]

    def to_dict(self) -> dict[str, Any]:
        """The content of `--json`."""
        numbers = "efficiency efficiency_error n_signal n_background n_background_error n_background_limit"
        yields = {
            source: {"events": each.events, "error": each.error, "limit": upper_limit([each])}
            | {"simulated": each.simulated, "method": each.method}
            for source, each in self.yields.items()
        }
        return {name: getattr(self, name) for name in numbers.split()} | {
            "errors": self.errors,
            **{f"errors_{x}": self._by_parameter(x) for x in ("uncertainty", "limit", "without_background")},
            "enough_background": self.enough_background,
            "yields": yields,
            "signal_region": {name.removeprefix("sig_"): list(x) for name, x in self.forecast.region.items()},
            "min_score": self.forecast.cut and self.forecast.cut.min_score,
            "cut_flow": [list(step) for step in self.steps],
            "simulated_luminosity": self.simulated,
            "by_luminosity": self.by_luminosity(),
            "notes": self.notes,
            "inputs": self.inputs,
        }

    @property
    def title(self) -> str:
        return f"{self.inputs['decay']} in {self.inputs['detector']}, {self.luminosity:,g} /fb"

    def headline(self) -> list[tuple[str, str]]:
        limit, counted = self.n_background_limit, self.n_background
        is_seen = self.forecast.yields.b_pairs.simulated or self.forecast.yields.continuum.simulated
        error = self.n_background_error if is_seen else None
        background = (
            f"{rounded(counted, error)}{'' if is_seen else ' of cross-feed'}; " if counted else "none seen; "
        )
        rows = [
            ("Efficiency", f"{rounded(100 * self.efficiency, 100 * self.efficiency_error)} %"),
            ("Signal", rounded(self.n_signal, self.forecast.yields.signal.error)),
            ("Background", f"{background}below {rounded(limit)} {LIMIT}"),
        ]
        for name, each in self.forecast.errors.items():
            is_open = each.uncertainty > _GOOD_ERROR * each.value
            rows.append((sigma(name), error_text(each) + f" {LIMIT}" * is_open))
        return rows

    def yield_rows(self) -> list[tuple[str, str, str, str]]:
        """Each source's label, its events, the candidates behind them, and the method."""
        return [
            (
                SOURCES[source][1],
                rounded(each.events, each.error) if each.simulated else f"< {rounded(upper_limit([each]))}",
                f"{each.simulated:,}",
                each.method,
            )
            for source, each in self.yields.items()
            if SOURCES[source][0] != "continuum" or source in self.simulated
        ]

    def _html(self) -> Iterator[str]:
        yield heading(self.title)
        cut = self.forecast.cut
        suppression = [("Continuum suppression", f"continuum_score ≥ {cut.min_score:g}")] if cut else []
        yield table(("", ""), self.headline() + suppression)
        yield table(("In the signal region", "Events", "Simulated", "Method"), self.yield_rows())
        yield paragraphs(self.notes)

    def __str__(self) -> str:
        lines = [self.title, *(f"  {label:24}{text}" for label, text in self.headline())]
        if cut := self.forecast.cut:
            lines.append(f"  {'Continuum suppression':24}continuum_score ≥ {cut.min_score:g}")
        lines += ["", f"  {'In the signal region':24}{'events':>18}{'simulated':>11}"]
        lines += [f"  {label:24}{events:>18}{n:>11}  {how}" for label, events, n, how in self.yield_rows()]
        return "\n".join(lines)
