"""What a part of the study hands to the report: numbers with their bands, figures and tables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from y4s.core.records import Floats
from y4s.validation.estimates import Estimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Band(NamedTuple):
    """The accepted range; None leaves a side open."""

    low: float | None = None
    high: float | None = None
    reference: float | None = None  # the published or expected value
    published: str = ""  # how the page quotes it, where one number does not say it all
    tuned: bool = False  # the detector was tuned to the published figure, which is then no prediction

    def miss(self, value: float) -> float:
        """How far outside a value lies: 0 inside, and NaN for NaN."""
        below = 0.0 if self.low is None else self.low - value
        above = 0.0 if self.high is None else value - self.high
        return max(below, above, 0.0) if value == value else value


class Quantity(NamedTuple):
    name: str  # in results.json, and in data/published.toml
    label: str
    estimate: Estimate
    band: Band | None = None  # one that holds for any detector
    unit: str = ""
    few_events: bool = False  # too few for its band, even if the study as a whole has enough
    uses: str = ""  # which of the selected events, if not all


class Points(NamedTuple):
    x: Floats
    y: Floats
    error: Floats
    label: str = ""


class Curve(NamedTuple):
    x: Floats
    y: Floats
    label: str = ""


@dataclass
class Panel:
    title: str
    x_label: str
    y_label: str
    points: Sequence[Points]
    curves: Sequence[Curve] = ()
    pulls: Floats | None = None  # of the first points about the first curve, drawn underneath
    log: bool = False
    filled: bool = False  # the points are a histogram, drawn as an area
    y_range: tuple[float | None, float | None] = (None, None)
    shaded: tuple[float, float] | None = None  # an accepted range of y
    note: str = ""


class Plot(NamedTuple):
    name: str  # of its files
    title: str
    caption: str
    content: "Sequence[Panel] | Callable[[], Figure]"


class ReportTable(NamedTuple):
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass
class Section:
    title: str
    text: str
    quantities: list[Quantity] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)
    tables: list[ReportTable] = field(default_factory=list)


def part_used(which: str, kept: int, of: int) -> str:
    """For `Quantity.uses`; empty if that part is the whole."""
    return f"{which}: {kept:,} of {of:,}" if kept < of else ""


def quoted(estimate: Estimate) -> str:
    """Value ± error, to two digits of the error."""
    value, error = estimate
    if not 0 < error < float("inf"):
        return f"{value:.4g}" if value == value else "–"
    digits = max(0, 1 - int(f"{error:e}".partition("e")[2]))
    return f"{value:.{digits}f} ± {error:.{digits}f}".replace("-", "−")
