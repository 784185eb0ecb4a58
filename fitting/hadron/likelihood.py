"""The hadron-collider fit: its selection, its extended likelihood over categories, and sWeights."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from y4s.core.columns import take
from y4s.core.errors import InputError, option
from y4s.core.records import Columns, Floats, Integers
from y4s.fitting.engine.dual import Dual, Number, Values, value_of
from y4s.fitting.engine.events import ENOUGH_TAGS, Selection, each_or_none
from y4s.fitting.engine.likelihood import UNLIMITED, Evaluation
from y4s.fitting.engine.minimise import Settled
from y4s.fitting.engine.parameters import FitLikelihood, Parameter, matched
from y4s.fitting.engine.result import FitResult
from y4s.fitting.engine.sweights import SWeights
from y4s.fitting.hadron import shapes
from y4s.fitting.hadron.acceptance import Spline
from y4s.fitting.hadron.model import (
    CALIBRATION,
    ERROR_ROLES,
    MASS_ROLES,
    RESOLUTION_ROLES,
    SPECIES,
    Category,
    HadronModel,
)

CONVENTION = "a B0 at t = 0 decays as 1 − S sin Δmt + C cos Δmt; C = −A, with the A of the B-factory fits"
_BLOCK = 12_000
_DECAY = "tau_b0", "delta_m", "acceptance", *RESOLUTION_ROLES


def categorise(events: Columns, model: HadronModel) -> tuple[Integers, Counter[str]]:
    """Each row's place in `model.categories`, or −1; and the count of those left out, by reason."""
    rows, fired = Selection(events), {}
    rows.drop_weightless()
    for name, (low, high) in model.ranges.items():
        if name in events:
            rows.drop(np.isnan(events[name]), f"with no {name}")
            span = f"{low:g}–{high:g} {'GeV' if name == 'mass' else 'ps'}"
            rows.drop((events[name] < low) | (events[name] > high), f"with {name} outside {span}")
    for tagger in model.taggers:
        d, eta, knots = events[f"d_{tagger}"], events[f"eta_{tagger}"], model.knots[tagger]
        coding = "is +1 for a meson produced as B0, −1 for B̄0 and 0 for no tag"
        rows.refuse(f"d_{tagger}", ~np.isnan(d) & ~np.isin(d, (-1, 0, 1)), coding)
        if np.count_nonzero(abs(d) == 1) >= ENOUGH_TAGS and not ((d == 1).any() and (d == -1).any()):
            raise InputError(f"d_{tagger} {coding}, but all its tags have one sign")
        rows.refuse(f"eta_{tagger}", (abs(d) == 1) & ((eta < 0) | (eta > 1)), "is a probability")
        rows.drop((d != 0) & np.isnan(d + eta), f"with no d_{tagger} or eta_{tagger}")
        rows.drop((d != 0) & (eta < knots[0]), f"with eta_{tagger} below its first knot, {knots[0]:g}")
        fired[tagger] = (d != 0) & (eta <= knots[-1])
    index = np.full(len(rows.kept), -1)
    for k, category in enumerate(model.categories):
        tests = [events[column] == value for column, value in category.selection.items()]
        tests += [tagged == (tagger in category.taggers) for tagger, tagged in fired.items()]
        index[np.all([rows.kept, *tests], axis=0)] = k
    rows.drop((index < 0) & ~np.any(list(fired.values()), axis=0), "untagged, and in no category")
    rows.drop(index < 0, "in no category of the model")
    rows.require_rows(f". Give other units as {option('columns', NAME='COLUMN:UNIT')}.")
    return index, rows.left_out


def _rough_yields(model: HadronModel, category: Category, events: Columns) -> tuple[float, float]:
    """Where the yields start: a few steps of expectation–maximisation, with the model's mass shapes."""
    p, edges, share = category.view(model.values), model.ranges["mass"], 0.5
    mass, weights = events["mass"], events.get("weight", np.ones(len(events["mass"])))
    total = max(weights.sum(), 0.01 * abs(weights).sum())
    ratio = shapes.exponential(p, mass, edges) / np.maximum(shapes.hypatia(p, mass, edges), 1e-100)
    for _ in range(10):
        share = float(np.clip(np.sum(weights * share / (share + (1.0 - share) * ratio)) / total, 0.01, 0.99))
    return share * total, (1.0 - share) * total


def _tagging(category: Category) -> list[str]:
    return [
        "production_asymmetry",
        *(f"{tagger}_{name}" for tagger in category.taggers for name in CALIBRATION),
    ]


def _is_s_or_c(name: str) -> bool:
    """Of all categories or of some."""
    return name.partition("_")[0] in ("S", "C")


class CategoryBlock(NamedTuple):
    category: Category
    rows: Integers
    events: Columns
    store: dict[str, Any]  # each factor's last result, with the parameters that gave it


class HadronLikelihood(FitLikelihood):
    """Σ yields − Σ ln(N_sig P_sig + N_bkg P_bkg), with the constraints; in the mass alone if `mass_only`.

    With `signal_only` it is −Σ w ln P_sig of t and the tags, for events whose weights cancel the background.
    `fix`, `free` and `constrain` are as in the other fits, and overrule the model's file.
    """

    def __init__(
        self, kind: Any, events: Columns, model: HadronModel, signal_only: bool = False, **options: Any
    ) -> None:
        model.check(mass_only := kind.mass_only)
        self.signal_only = signal_only
        self.events, self.model, self.mass_only, self._storing = events, model, mass_only, True
        self.index, left_out = categorise(events, model)
        starts, empty = {"S": 0.0, "C": 0.0}, []
        blocks, used, self.yields = [], set(), []
        for k, category in enumerate(model.categories):
            if not len(rows := np.flatnonzero(self.index == k)):
                empty.append(category.name)
                continue
            if not mass_only:  # neighbours then take the same branches in the kernels
                rows = rows[np.argsort(events["t_err"][rows], kind="stable")]
            for part in np.array_split(rows, math.ceil(len(rows) / _BLOCK)):
                blocks.append(CategoryBlock(category, part, take(events, part), {}))
            roles = [*MASS_ROLES, "n_sig", "n_bkg"] if mass_only else category.names
            roles = ["S", "C", *_DECAY, *_tagging(category)] if signal_only else roles
            used |= {name for role in roles for name in category.names[role]}
            if signal_only:
                continue
            self.yields += (pair := [category.names[f"n_{species}"][0] for species in SPECIES])
            starts |= dict(zip(pair, _rough_yields(model, category, take(events, rows)), strict=True))
        known = {name: entry for name, entry in model.parameters.items() if name in used}
        # What the user floats keeps its place in the model's order.
        asked = matched(options.get("free", ()), known) | matched(options.get("constrain", ()), known)
        parameters = {
            name: Parameter(
                entry.value,
                model.limits[name],
                entry.floats or name in asked,
                measured=_is_s_or_c(name),
                physical=(-1, 1) if _is_s_or_c(name) else UNLIMITED,
                start=starts.get(name),
                error=entry.error or 0.0,
                constrained=bool(entry.error),
            )
            for name, entry in known.items()
        }
        options["weights"] = each_or_none([block.events for block in blocks], "weight")
        super().__init__(kind, self._intensity, blocks, parameters, **options)
        (started := model.with_values(self.values)).check(mass_only)
        self._all_values, self.linear, self.left_out = started.values, set(self.yields), left_out
        self.inputs["model"], self.notes = model.label, [f"Model: {model.label}."]
        self.notes += [f"Categories without events: {', '.join(empty)}."] if empty else []
        if not mass_only:
            narrowed = started.fit_limits()
            self.limits = [narrowed[name] for name in self.names]
            # `modes` is as for other people's data in a CP fit: S is that of a decay which we cannot name.
            self.inputs |= {"convention": CONVENTION, "modes": [{"final_state": None, "cp_eigenvalue": -1}]}
            self.notes.append(f"Convention: {CONVENTION}.")

    def view(self, values: Values, category: Category) -> dict[str, Any]:
        return category.view({**self._all_values, **values})

    def yields_of(self, values: Values, k: int) -> Floats:
        """The signal's and the background's in category k."""
        if self.signal_only:
            return np.array([self.events.get("weight", np.ones(len(self.index)))[self.index == k].sum(), 0.0])
        p = self.view(values, self.model.categories[k])
        return np.array([p["n_sig"], p["n_bkg"]])

    def _kept(
        self, values: Values, block: CategoryBlock, key: str, roles: Iterable[str], make: Callable[[], Any]
    ) -> Any:
        """A factor is computed again only if one of its own parameters has moved."""
        numbers = (values.get(name) for role in roles for name in block.category.names[role])
        state = [(value_of(number), isinstance(number, Dual)) for number in numbers]
        if key in block.store and block.store[key][0] == state:
            return block.store[key][1]
        result = make()
        if self._storing:
            block.store[key] = state, result
        return result

    def parts(self, values: Values, block: CategoryBlock) -> tuple[Number, Number]:
        """N_sig P_sig and N_bkg P_bkg of each event, Eqs. (5.22)–(5.25)."""
        p, events, taggers = self.view(values, block.category), block.events, block.category.taggers
        ranges, knots = self.model.ranges, self.model.knots

        def kept(roles: Iterable[str], factor: Callable[..., Any], *arguments: Any) -> Any:
            return self._kept(values, block, factor.__name__, roles, lambda: factor(p, *arguments))

        def signal_time() -> Number:
            terms = kept(_DECAY, shapes.signal_terms, events, knots["acceptance"])
            tags = kept(tagging := _tagging(block.category), shapes.tag_weights, events, taggers)
            return kept(["S", "C", *_DECAY, *tagging], shapes.signal_time, terms, tags)

        if self.signal_only:
            return signal_time(), np.zeros(len(block.rows))
        mass = events["mass"], ranges["mass"]
        signal = p["n_sig"] * kept(MASS_ROLES.keys() - {"bkg_slope"}, shapes.hypatia, *mass)
        background = p["n_bkg"] * kept(["bkg_slope"], shapes.exponential, *mass)
        if self.mass_only:
            return signal, background
        bkg_time = kept(
            ["bkg_tau", "bkg_fraction", *RESOLUTION_ROLES], shapes.background_time, events, ranges["t"]
        )
        others = [f"{tagger}_{n}" for tagger in taggers for n in ("sig_eta", "bkg_eta", "bkg_asymmetry")]
        sig_rest, bkg_rest = kept([*ERROR_ROLES, *others], self._estimates, events, taggers)
        return signal * sig_rest * signal_time(), background * bkg_rest * bkg_time

    def _estimates(self, p: shapes.Roles, events: Columns, taggers: Sequence[str]) -> list[Number]:
        """The signal's and the background's densities of σ_t and η; the latter with that of its tags."""
        both = [shapes.lognormals(p, s, events["t_err"], self.model.ranges["t_err"]) for s in SPECIES]
        for tagger in taggers:
            for k, species in enumerate(SPECIES):
                spline = Spline(self.model.knots[tagger], p[f"{tagger}_{species}_eta"])
                both[k] = both[k] * spline.density(events[f"eta_{tagger}"])
            both[1] = both[1] * (0.5 + 0.5 * p[f"{tagger}_bkg_asymmetry"] * events[f"d_{tagger}"])
        return both

    def _intensity(self, values: Values, block: CategoryBlock) -> Number:
        signal, background = self.parts(values, block)
        return signal + background

    def _block(self, values: Values, block: CategoryBlock, weights: Floats | None) -> tuple[Any, ...]:
        sums = super()._block
        return self._kept(values, block, "sums", block.category.names, lambda: sums(values, block, weights))

    def _compute(self, x: Floats) -> Evaluation:
        at, values = super()._compute(x), self.values | dict(zip(self.names, x, strict=True))
        is_yield = np.array([name in self.linear for name in self.names], bool)
        # A yield that no event needs still costs its own value, so it must not pass for undetermined.
        np.fill_diagonal(at.information, np.maximum(at.information.diagonal(), 1e-9 * is_yield))
        expected = self.weight_scale * sum(values[name] for name in self.yields)
        return at._replace(
            value=float(at.value + expected), gradient=at.gradient + self.weight_scale * is_yield
        )

    def fault(self, result: FitResult) -> str:
        return (
            ("" if self.signal_only else self._empty_range(result, "mass"))
            or ("" if self.mass_only else self._empty_range(result, "t"))
            or super().fault(result)
        )

    def _empty_range(self, result: FitResult, name: str) -> str:
        """Events that were cut more tightly than the model's range leave a stretch where it expects many."""
        x, (low, high) = self.events[name][self.index >= 0], self.model.ranges[name]
        points = np.concatenate(
            [np.linspace(low, x.min(), 9), x.max() + (high - x.max()) * np.linspace(0, 1, 25) ** 2]
        )
        yields = {k: self.yields_of(result.values, k) for k in np.unique(self.index) if k >= 0}
        views = {k: self.view(result.values, self.model.categories[k]) for k in yields}
        density: Any = sum(
            yields[k] @ np.array(shapes.marginals(views[k], self.model, name, points)) for k in yields
        )
        share = np.trapezoid(density[:9], points[:9]) + np.trapezoid(density[9:], points[9:])
        share /= np.sum(list(yields.values()))
        if share * self.effective_events < 15 or share < 0.001:
            return ""
        return (
            f"the events fill only a part of the window in {name}: {x.min():.5g} to {x.max():.5g}, where the "
            f"model has {low:g} to {high:g}. If you cut on {name}, give the cut as the model's ranges.{name}"
        )

    def hessian(self, x: ArrayLike, among: Sequence[int] | None = None) -> Floats:
        """Each step moves one parameter, so all that it does not touch is kept from the centre."""
        self._compute(np.asarray(x, float))
        self._storing = False
        try:
            return super().hessian(x, among)
        finally:
            self._storing = True

    def _unit_parts(self, values: Values, block: CategoryBlock) -> tuple[Sequence[Number], Number]:
        return self.parts({**values, **dict.fromkeys(self.yields, 1.0)}, block), self._intensity(
            values, block
        )

    def subtraction(self, result: FitResult) -> SWeights:
        """From a fit of the mass alone, within each category."""
        if not self.mass_only:
            raise InputError("sWeights come from the fit to the mass alone: hadron-mass, or mass_only=True")
        if not result.valid:
            raise InputError(f"the mass fit is invalid, so it gives no sWeights: {result.reason}")
        if bound := [n for n in self.yields if n not in result.errors or n in self.constraints]:
            raise InputError(f"sWeights need every yield to float freely, and {bound[0]} does not")
        for k in np.unique(self.index[self.index >= 0]):
            if not np.ptp(self.events["mass"][self.index == k]):
                name = self.model.categories[k].name
                raise InputError(f"the category {name} has only one value of the mass, too few for sWeights")
        rows, categories = zip(*((block.rows, block.category.name) for block in self.blocks), strict=True)
        return SWeights(Settled(self, result.point), self._unit_parts, rows, len(self.index), categories)

    def sweights(self, result: FitResult) -> Columns:
        """Each input row's columns, with `sweight_sig`, `sweight_bkg` and `category_index`, a place in the
        model's list. A row that was left out has weights of 0 and the index −1. Its own weight is a factor.
        """
        signal, background = self.subtraction(result).weights * self.events.get("weight", 1.0)
        return self.events | {"category_index": self.index, "sweight_sig": signal, "sweight_bkg": background}
