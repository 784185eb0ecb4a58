"""The density of an event's Δt and tag: Eqs. (3), (31), (33) and (34), which are one formula."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from y4s.core.records import Columns, Integers
from y4s.fitting.bfactory.background import background_density
from y4s.fitting.bfactory.general_rate import MIXING, Coefficients, SmearedRate, even_and_odd, over_all_times
from y4s.fitting.bfactory.wrong_tags import tag_factors
from y4s.fitting.engine.dual import Number, Values
from y4s.fitting.engine.events import Group, split
from y4s.fitting.engine.likelihood import once
from y4s.fitting.engine.parameters import Parameter
from y4s.fitting.resolution.components import Components
from y4s.fitting.resolution.function import Resolution

WORLD_AVERAGES = {"tau_b0": 1.5113, "tau_bplus": 1.637, "delta_m": 0.5068}  # ps and /ps, PDG 2026


class DecayBlock(NamedTuple):
    group: Group
    resolution: Components
    background: str | None  # the prefix of its sample's background parameters
    store: dict[str, Any]  # terms that no floating parameter changes


def blocks_of(columns: Columns, model: Resolution, background: str | None) -> list[DecayBlock]:
    parts = model.components
    return [DecayBlock(parts.prepared(group), parts, background, {}) for group in split(columns)]


class DecayRate:
    """A fit's columns, parameters and density in Δt; with a tag q, the mean over q = ±1 integrates to 1."""

    tagged = False
    required: tuple[str, ...] = ("sig_charge",)  # columns, beside Δt and those of the resolution function
    optional: tuple[str, ...] = ()
    parameters: Mapping[str, Parameter] = {}  # beside τ, Δm and those of resolution, background and tags
    floating: tuple[str, ...] = ()  # patterns for those of the others that float by default
    floats_resolution = False
    linear: tuple[str, ...] = ()  # patterns for parameters in which the density is jointly linear
    # Of a sample's generated time dependence: the kinds of signal that the density describes, and the
    # departures from the usual law that leave it true. Summed over the tags, these leave an exponential.
    signals: tuple[str, ...] = ("charged", "flavour", "cp", "both")
    departures: tuple[str, ...] = ("no_mixing", "incoherent", "suppressed", "angles", "several")
    background_asymmetry = False  # whether a background may favour one `tag_sign`

    def physics(self) -> dict[str, Parameter]:
        limits = {"tau_b0": (0.01, 100.0), "tau_bplus": (0.01, 100.0)}
        limits |= {"delta_m": (0.0, 100.0)} if self.tagged else {}
        shared = {name: Parameter(WORLD_AVERAGES[name], limits[name], measured=True) for name in limits}
        return {**shared, **self.parameters, **(MIXING if self.tagged else {})}

    def unusable(self, columns: Columns) -> dict[str, Any]:
        """The rows that the fit leaves out, by reason."""
        return {}

    def generated(self, group: Mapping[str, Any], event: Columns) -> dict[str, float | None]:
        """The values that one group of a sample's neutral modes sets. `event` is one of the group's rows."""
        return {name: group.get(name) for name in self.physics() if name in MIXING}

    def prepared(self, columns: Columns) -> Columns:
        """The columns, with whatever `coefficients` would compute anew in each call."""
        return columns

    def coefficients(self, p: Values, columns: Columns) -> Coefficients:
        """Those of the general rate. Their common factor does not matter, as each event is normalised."""
        return Coefficients()

    def even_and_odd(self, p: Values, columns: Columns) -> tuple[Coefficients, Coefficients]:
        return even_and_odd(p, self.coefficients(p, columns))

    def draw_rows(self, p: Values, template: Columns, size: int, rng: np.random.Generator) -> Integers:
        """The rows from which a toy takes all but Δt and the tag."""
        return rng.integers(len(template["dt"]), size=size)

    def tag_sign(self, columns: Columns) -> Any:
        """±1 for the two classes between which the asymmetry lies; 0 without a tag."""
        return columns["q"]

    def rates(self, p: Values, block: DecayBlock) -> tuple[Number, Number]:
        """(even, odd), convolved and normalised: a true tag flavour q has the density even + q · odd."""
        smeared = SmearedRate(p, block.group, block.resolution, block.store, self.tagged)
        return smeared.densities(*self.even_and_odd(p, block.group.columns))

    def integrals(self, p: Values, columns: Columns) -> tuple[Number, Number]:
        """Those of the even and the odd part over all Δt, for a tagged fit. They are not normalised."""
        even, odd = self.even_and_odd(p, columns)
        return over_all_times(p, even), over_all_times(p, odd)

    def signal(self, p: Values, block: DecayBlock) -> Number:
        columns = block.group.columns
        even, odd = self.rates(p, block)
        if not self.tagged:
            return even
        of_even, of_odd, mu = once(block.store, "tags", lambda: tag_factors(p, columns))
        density = of_even * even + of_odd * odd
        if mu is None:
            return density
        even, odd = self.integrals(p, columns)
        return density / (1.0 + mu * (odd / even))

    def background(self, p: Values, block: DecayBlock) -> Number:
        group, columns, prefix = block.group, block.group.columns, block.background or ""
        shape = {name.removeprefix(prefix): p[name] for name in p if name.startswith(prefix)}
        error = block.resolution.dt_error(columns)
        density = background_density(shape, columns["dt"], error, group.kind, block.resolution.window)
        if not self.tagged:
            return density
        return density * (1.0 + shape["asymmetry"] * self.tag_sign(columns))

    def parts(self, p: Values, block: DecayBlock) -> tuple[Number, Number, Number]:
        """The signal's, the background's and the outliers' contributions to Eq. (3)."""
        columns, f_ol = block.group.columns, block.resolution.outliers_in_window(p, block.group)
        outliers = once(block.store, "outliers", lambda: f_ol * block.resolution.outliers(p, columns["dt"]))
        if block.background is None:
            return (1.0 - f_ol) * self.signal(p, block), 0.0, outliers
        background = once(
            block.store, "background", lambda: (1.0 - columns["f_sig"]) * self.background(p, block)
        )
        return (1.0 - f_ol) * columns["f_sig"] * self.signal(p, block), (1.0 - f_ol) * background, outliers

    def density(self, p: Values, block: DecayBlock) -> Number:
        signal, background, outliers = self.parts(p, block)
        return signal + (background + outliers)
