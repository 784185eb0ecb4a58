"""How well the charm tagger does: overall, in bins of r, and by the kind of track that shows the flavour."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from y4s.core.errors import InputError
from y4s.core.records import Columns
from y4s.fitting.engine.result import without_nan
from y4s.fitting.engine.shown import Shown
from y4s.tagging.calibration import Calibration, WithError, against
from y4s.tagging.charm.inputs import KINDS

FORMAT = 1
ANY_KIND = "any of these"


def _share(passed: NDArray[np.bool_]) -> WithError:
    if not len(passed):
        return WithError(math.nan, math.nan)
    typical = (passed.sum() + 0.5) / (len(passed) + 1)  # gives a share of 0 or 1 an error too
    return WithError(float(passed.mean()), math.sqrt(typical * (1.0 - typical) / len(passed)))


def _mean_and_difference(d0: WithError, anti_d0: WithError) -> tuple[WithError, WithError]:
    error = math.hypot(d0.error, anti_d0.error)
    return WithError(0.5 * (d0.value + anti_d0.value), 0.5 * error), WithError(
        d0.value - anti_d0.value, error
    )


def _percent(measured: WithError) -> str:
    return f"({100 * measured.value:.2f} ± {100 * measured.error:.2f})%"


@dataclass(frozen=True)
class Group:
    """The tagged decays with one kind of ranked track."""

    share: WithError
    mean_r: WithError  # the dilution that the tagger expects, which the paper quotes
    dilution: WithError  # 1 − 2w, by truth
    spectrum: list[int]  # of q r times the true flavour, in equal bins from −1 to 1

    @classmethod
    def of(cls, members: NDArray[np.bool_], signed_r: NDArray[Any]) -> Self:
        own = signed_r[members]
        right, r = _share(own > 0), abs(own) if len(own) > 1 else np.array([math.nan])
        mean_r = WithError(float(r.mean()), float(r.std() / math.sqrt(len(r))))
        spectrum = np.histogram(own, 40, (-1.0, 1.0))[0].tolist()
        return cls(_share(members), mean_r, WithError(2.0 * right.value - 1.0, 2.0 * right.error), spectrum)


@dataclass(frozen=True)
class CharmPerformance(Shown):
    """ε and w are means of the D0's and the D̄0's, and a difference is the D0's minus the D̄0's."""

    efficiency: WithError
    efficiency_difference: WithError
    w: WithError
    dw: WithError
    power: WithError  # εD², summed over the bins of r
    groups: dict[str, Group]  # they overlap
    calibration: Calibration

    @classmethod
    def by_truth(cls, columns: Columns, notes: list[str]) -> Self:
        """From q, r, w, `sig_pdg` and KINDS."""
        flavour, tagged = np.sign(columns["sig_pdg"]), columns["q"] != 0
        if not tagged.any():
            raise InputError("No signal D0 is selected and tagged, so there are no tags to judge.")
        sides = flavour > 0, flavour < 0
        efficiency = _mean_and_difference(*(_share(tagged[side]) for side in sides))
        w = _mean_and_difference(*(_share((columns["q"] != flavour)[side & tagged]) for side in sides))
        members = {kind: columns[kind][tagged] for kind in KINDS}
        soft, kaon, any_kind = members[KINDS[0]], members["kaon"], np.any(list(members.values()), axis=0)
        members |= {
            ANY_KIND: any_kind,
            "none of these": ~any_kind,
            "only other pions": any_kind & ~np.any([members[kind] for kind in KINDS[:-1]], axis=0),
            "kaon, no same-side pion": kaon & ~soft,
            "proton, no kaon or same-side pion": members["proton"] & ~kaon & ~soft,
        }
        signed_r = (columns["q"] * columns["r"] * flavour)[tagged]
        groups = {name: Group.of(rows, signed_r) for name, rows in members.items()}
        calibration = against(flavour, columns)
        calibration.notes.extend(notes)
        return cls(*efficiency, *w, calibration.power, groups, calibration)

    def to_dict(self) -> dict[str, Any]:
        def plain(fields: dict[str, Any]) -> dict[str, Any]:
            return {name: v._asdict() if isinstance(v, WithError) else v for name, v in fields.items()}

        groups = {name: plain(asdict(group)) for name, group in self.groups.items()}
        nested = {"groups": groups, "calibration": self.calibration.to_dict()}
        return without_nan({"format": FORMAT} | plain(vars(self)) | nested)

    def plot(self) -> Any:
        """A matplotlib Figure."""
        from y4s.fitting.engine.figure import Figure
        from y4s.fitting.engine.plots import COLOURS

        figure = Figure(figsize=(12.0, 6.0), layout="constrained")
        left, right = np.ravel(figure.subfigures(1, 2, squeeze=False))
        axes = left.subplots()
        shown = KINDS[0], "kaon, no same-side pion", "proton, no kaon or same-side pion", "only other pions"
        for name, colour in zip(shown, (*COLOURS, "#009E73", "grey"), strict=True):
            counts = np.array(self.groups[name].spectrum)
            label = f"{name}: ⟨r⟩ = {self.groups[name].mean_r.value:.2f}"
            axes.stairs(
                counts / max(counts.sum(), 1), np.linspace(-1, 1, len(counts) + 1), color=colour, label=label
            )
        axes.set(xlabel="q r × true flavour", ylabel="Share of the group", yscale="log", xlim=(-1, 1))
        axes.set_title("By the tracks that show the flavour")
        axes.legend(frameon=False, loc="upper left")
        self.calibration.draw(right)
        return figure

    def __str__(self) -> str:
        lines = [
            f"{self.calibration}\n",
            f"ε = {_percent(self.efficiency)}, Δε = {_percent(self.efficiency_difference)}",
            f"w = {_percent(self.w)}, Δw = {_percent(self.dw)}",
            f"The flavour is right in {_percent(WithError(1.0 - self.w.value, self.w.error))} of the tags.\n",
            f"{'Among the ranked tracks':<34}{'share':>7}{'mean r':>16}{'1 − 2w':>16}",
        ]
        for name, group in self.groups.items():
            dilutions = "".join("{:>8.3f} ± {:.3f}".format(*each) for each in (group.mean_r, group.dilution))
            lines.append(f"{name:<34}{group.share.value:>7.1%}{dilutions}")
        return "\n".join(lines)
