"""The study's findings, judged against their bands."""

import math
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from importlib import resources
from typing import Any, Literal, NamedTuple

from y4s.fitting.engine.result import without_nan
from y4s.fitting.engine.shown import Shown, folded, heading, paragraphs, table
from y4s.fitting.resolution.parameters import ParameterSet
from y4s.validation.findings import Band, Quantity, Section, quoted

FORMAT = 1  # of results.json
BELLE = "belle-svd1"

Verdict = Literal["pass", "FAIL", "too few events", "not judged"]
_UNDECIDED_WITHIN = 3.0  # standard errors of its band, for a small sample
_CLOSE = 10, 25  # per cent; the headline counts the published figures that are met this closely


def published_for(detector: str | None) -> dict[str, Any]:
    """The detector's table in data/published.toml; empty if there is none."""
    text = (resources.files("y4s.validation") / "data" / "published.toml").read_text(encoding="utf-8")
    return tomllib.loads(text).get(detector or "", {})


class Check(NamedTuple):
    quantity: Quantity
    band: Band  # open on both sides if nothing judges the quantity
    verdict: Verdict
    is_published: bool = False  # the band comes from this detector's published figures

    @property
    def deviation(self) -> float:
        """Ours less the published figure, in per cent of that; NaN if there is none."""
        if not (self.is_published and self.band.reference):
            return math.nan
        return 100 * (float(self.quantity.estimate.value) / self.band.reference - 1)

    @property
    def origin(self) -> str:
        return "" if not self.is_published else "tuned" if self.band.tuned else "predicted"

    @property
    def cells(self) -> tuple[str, ...]:
        """A table's row, from the label to the verdict."""
        off = "" if math.isnan(self.deviation) else f"{self.deviation:+.1f}%".replace("-", "−")
        return self.quantity.label, self.ours, self.reference, off, self.origin, self.accepted, self.verdict

    @property
    def ours(self) -> str:
        return f"{quoted(self.quantity.estimate)} {self.quantity.unit}".strip()

    @property
    def reference(self) -> str:
        return self.band.published or ("" if self.band.reference is None else f"{self.band.reference:.5g}")

    @property
    def accepted(self) -> str:
        low, high = (None if end is None else f"{end:.4g}".replace("-", "−") for end in self.band[:2])
        return f"{low} to {high}" if low and high else f"≥ {low}" if low else f"≤ {high}" if high else ""

    def to_dict(self) -> dict[str, Any]:
        quantity, band = self.quantity, self.band
        entry = {
            "name": quantity.name,
            "value": float(quantity.estimate.value),
            "error": float(quantity.estimate.error),
            "reference": band.reference,
            "low": band.low,
            "high": band.high,
        }
        decided = self.verdict in ("pass", "FAIL")
        verdict = {"passed": self.verdict == "pass"} if decided else {"why": self.verdict}
        if self.is_published:
            entry |= {"deviation_percent": self.deviation, "tuned": band.tuned}
        return entry | verdict | {"label": quantity.label, "unit": quantity.unit, "uses": quantity.uses}


def judge(quantity: Quantity, published: Mapping[str, Any], belle: Mapping[str, Any], small: bool) -> Check:
    """A published band comes before the quantity's own. Without either, Belle's figure is only quoted."""
    is_published = quantity.name in published
    band = Band(**published[quantity.name]) if is_published else quantity.band
    if band is None:
        theirs = belle.get(quantity.name)
        text = f"Belle: {theirs.get('published', theirs['reference'])}" if theirs else ""
        return Check(quantity, Band(published=text), "not judged")
    if band.low is None and band.high is None:
        return Check(quantity, band, "not judged", is_published)
    value, error = quantity.estimate
    miss = band.miss(value)
    # An error that could not be found counts as large.
    unclear = (small or quantity.few_events) and (
        math.isnan(miss + error) or miss < _UNDECIDED_WITHIN * error
    )
    return Check(
        quantity, band, "pass" if miss == 0 else "too few events" if unclear else "FAIL", is_published
    )


@dataclass
class Report(Shown):
    """What `y4s.validate` found. `print` gives the table of checks."""

    detector: str
    sections: list[Section]
    judged: dict[str, Check]  # every quantity, by name
    resolution: ParameterSet
    notes: list[str] = field(default_factory=list)
    inputs: dict[str, Any] = field(default_factory=dict)  # how the samples were made

    def with_verdict(self, *verdicts: Verdict) -> list[Check]:
        return [check for check in self.judged.values() if check.verdict in verdicts]

    @property
    def failed(self) -> list[str]:
        """The names of the checks that failed."""
        return [check.quantity.name for check in self.with_verdict("FAIL")]

    @property
    def passed(self) -> bool:
        return not self.failed

    @property
    def published(self) -> list[Check]:
        """The quantities that have a published figure for this detector."""
        return [check for check in self.judged.values() if check.is_published]

    @property
    def agreement(self) -> dict[str, dict[str, int]]:
        """For "all" published figures and for the "predicted" ones: how many, and how many are close."""
        kinds = {"all": self.published, "predicted": [c for c in self.published if not c.band.tuned]}
        return {
            kind: {"figures": len(checks)}
            | {f"within_{most}": sum(abs(check.deviation) <= most for check in checks) for most in _CLOSE}
            for kind, checks in kinds.items()
        }

    @property
    def summary(self) -> str:
        """The headline. Bands can be wide, so the agreement with what was published comes first."""
        every, predicted = (tuple(counts.values()) for counts in self.agreement.values())
        agreement = (
            f"Of {every[0]} published figure{'s' * (every[0] > 1)}, y4s meets {every[1]} within {_CLOSE[0]}% "
            f"and {every[2]} within {_CLOSE[1]}%. "
        )
        agreement += (
            "Of the {} not tuned, {} and {}. ".format(*predicted) if predicted[0] else "All were tuned. "
        )
        decided, open_ = len(self.with_verdict("pass", "FAIL")), len(self.with_verdict("too few events"))
        text = (
            f"{len(self.failed)} of {decided} checks fail." if self.failed else f"All {decided} checks pass."
        )
        undecided = f" Too few events to decide {open_} more." if open_ else ""
        return (agreement if self.published else "") + text + undecided

    def to_dict(self) -> dict[str, Any]:
        """The content of results.json."""
        parameters = {name: entry.model_dump() for name, entry in self.resolution.parameters.items()}
        content = {
            "format": FORMAT,
            "passed": self.passed,
            "detector": self.detector,
            "agreement": self.agreement,
            "checks": [check.to_dict() for check in self.with_verdict("pass", "FAIL")],
            "not_judged": [check.to_dict() for check in self.with_verdict("too few events", "not judged")],
            "parameters": parameters,
            "notes": self.notes,
            "inputs": self.inputs,
        }
        return without_nan(content)

    def _brief(self) -> str:
        failed = [f"  {c.quantity.label}: {c.ours}, accepted {c.accepted}" for c in self.with_verdict("FAIL")]
        return "\n".join([f"Validation of {self.detector}. {self.summary}", *failed])

    def _html(self) -> Iterator[str]:
        header = "Quantity", "Ours", "Expected", "Off by", "", "Accepted", "Verdict"
        yield heading(f"Validation of {self.detector}. {self.summary}", is_bad=not self.passed)
        yield table(header, (check.cells for check in self.with_verdict("FAIL")))
        yield folded("All quantities", table(header, (check.cells for check in self.judged.values())))
        yield paragraphs(self.notes)

    def __str__(self) -> str:
        rows: list[tuple[str, ...]] = [("", "ours", "expected", "off by", "", "accept", "")]
        rows += [check.cells for check in self.judged.values()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        return "\n".join([*lines, "", *self.notes, self.summary])
