"""The density of an event's Δt and tag: Eqs. (3), (31), (33) and (34), which are one formula."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from y4s.core.records import Columns, Integers
from y4s.fitting.bfactory.combinatorial.density import background_density, background_tags
from y4s.fitting.bfactory.general_rate import MIXING, Coefficients, SmearedRate, even_and_odd, over_all_times
from y4s.fitting.bfactory.wrong_tags import tag_factors
from y4s.fitting.engine.dual import Number, Values, value_of
from y4s.fitting.engine.events import Group, split
from y4s.fitting.engine.likelihood import once
from y4s.fitting.engine.parameters import Parameter
from y4s.fitting.resolution.components import Components
from y4s.fitting.resolution.function import Resolution

WORLD_AVERAGES = {"tau_b0": 1.5113, "tau_bplus": 1.637, "delta_m": 0.5068}  # ps and /ps, PDG 2026
_BLOCK = 12_000  # events; with fewer Python's own time counts, and with more the processor's cache
_ALL_TIMES = 20.0  # lifetimes; a window this wide on both sides loses nothing of the asymmetry


class DecayBlock(NamedTuple):
    group: Group
    resolution: Components
    background: str | None  # the prefix of its sample's background parameters
    store: dict[str, Any]  # terms that no floating parameter changes
    control: "DecayRate | None" = None  # the kind of fit, if these are events of a control sample


def blocks_of(columns: Columns, model: Resolution, background: str | None) -> list[DecayBlock]:
    parts = model.components
    groups = (group if group.timeless else parts.prepared(group) for group in split(columns, _BLOCK))
    return [DecayBlock(group, parts, background, {}) for group in groups]


class DecayRate:
    """A fit's columns, parameters and density in Δt; with a tag q, the mean over q = ±1 integrates to 1."""

    tagged = False
    required: tuple[str, ...] = ("sig_charge",)  # columns, beside Δt and those of the resolution function
    optional: tuple[str, ...] = ()
    defaults: Mapping[str, float] = {}  # for optional columns that the events lack
    parameters: Mapping[str, Parameter] = {}  # beside τ, Δm and those of resolution, background and tags
    floating: tuple[str, ...] = ()  # patterns for those of the others that float by default
    floats_resolution = False
    linear: tuple[str, ...] = ()  # patterns for parameters in which the density is jointly linear
    # Of a sample's generated time dependence: the kinds of signal that the density describes, and the
    # departures from the usual law that leave it true. Summed over the tags, these leave an exponential.
    signals: tuple[str, ...] = ("charged", "flavour", "cp", "both")
    departures: tuple[str, ...] = ("no_mixing", "incoherent", "suppressed", "angles", "several")
    background_asymmetry = False  # whether a background may favour one `tag_sign`
    counts_timeless = False  # whether events without Δt count by default, where they are many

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
        if block.group.timeless:
            whole, odd = self.integrals(p, columns)
            even, odd = 1.0, odd / whole
        else:
            even, odd = self.rates(p, block)
        if not self.tagged:
            return even
        of_even, of_odd, mu = once(block.store, "tags", lambda: tag_factors(p, columns))
        density = of_even * even + of_odd * odd
        if mu is None:
            return density
        even, odd = self._integrals_in_window(p, block)
        return density / (1.0 + mu * (odd / even))

    def _integrals_in_window(self, p: Values, block: DecayBlock) -> tuple[Number, Number]:
        columns, (low, high) = block.group.columns, block.resolution.window
        if block.group.timeless or min(-low, high) > _ALL_TIMES * value_of(p["tau_b0"]):
            return self.integrals(p, columns)  # which spares a convolution
        smeared = SmearedRate(p, block.group, block.resolution, block.store, self.tagged)
        return smeared.integrals(*self.even_and_odd(p, columns))

    def purity(self, p: Values, block: DecayBlock) -> Number:
        """The share of each event that is no combinatorial background."""
        return block.group.columns.get("f_sig", 1.0)

    def background(self, p: Values, block: DecayBlock) -> Number:
        """The combinatorial one."""
        group, columns, prefix = block.group, block.group.columns, block.background or ""
        shape = {name.removeprefix(prefix): p[name] for name in p if name.startswith(prefix)}
        tags = background_tags(shape, columns, self.tag_sign(columns)) if self.tagged else 1.0
        if group.timeless:
            return tags
        error = block.resolution.dt_error(columns)
        return tags * background_density(shape, columns["dt"], error, group.kind, block.resolution.window)

    def peaking(self, p: Values, block: DecayBlock) -> Number:
        """A decay of the other B species, without CP violation."""
        group, columns = block.group, block.group.columns
        tau = WORLD_AVERAGES["tau_b0" if group.charged else "tau_bplus"]

        def in_time() -> Number:
            return block.resolution.terms(p, group, tau, None).exp

        time = 1.0 if group.timeless else once(block.store, "terms of peaking", in_time, p)
        if not self.background_asymmetry:
            return time
        return time * (1.0 + self.tag_sign(columns) * np.nan_to_num(1.0 - 2.0 * columns["w"]))

    def parts(self, p: Values, block: DecayBlock) -> tuple[Number, Number, Number]:
        """The signal's, the background's and the outliers' contributions to Eq. (3)."""
        columns, store, signal, rest, outliers = (
            block.group.columns,
            block.store,
            self.signal(p, block),
            1.0,
            0.0,
        )
        if not block.group.timeless:
            f_ol = once(store, "f_ol", lambda: block.resolution.outliers_in_window(p, block.group))
            outliers = f_ol * once(store, "outliers", lambda: block.resolution.outliers(p, columns["dt"]))
            rest = 1.0 - f_ol
        if block.background is None:
            return rest * signal, 0.0, outliers
        purity, background = self.purity(p, block), 0.0
        if "f_sig" in columns:  # else sWeights have taken it away
            background = (1.0 - purity) * once(store, "background", lambda: self.background(p, block))
        share, broad_share = (p.get(f"{block.background}peaking{name}", 0.0) for name in ("", "_broad"))
        if share or broad_share:  # a floating one counts as true
            peaking = share * purity + (broad_share - share) * columns.get("f_broad", 0.0)
            purity, background = purity - peaking, background + peaking * self.peaking(p, block)
        return rest * purity * signal, rest * background, outliers

    def density(self, p: Values, block: DecayBlock) -> Number:
        signal, background, outliers = self.parts(p, block)
        return signal + (background + outliers)
