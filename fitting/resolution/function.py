"""A resolution function, ours or Belle's (Tajima et al., hep-ex/0301026), as normalised densities."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from y4s.core.errors import InputError, did_you_mean
from y4s.core.records import Columns, Floats
from y4s.fitting.engine.events import Group, by_group, columns_of
from y4s.fitting.resolution.components import (
    WINDOW,
    Components,
    Mixture,
    PaperComponents,
    draw_residuals,
    vertex_density,
)
from y4s.fitting.resolution.convolution import Flight, Smearing, Terms, Window, convolve, ends_of, polar_nodes
from y4s.fitting.resolution.parameters import Kinematics, ParameterSet, load_set
from y4s.fitting.resolution.smooth import SmoothComponents
from y4s.fitting.resolution.special import SHORTEST_TAIL

Seed = int | np.random.Generator | None


class Resolution:
    """One parameter set's densities.

    `events` is a sample, or any table with the sample's flat column names (`sig_z_err`, `tag_xi` ...).
    Arguments broadcast against its columns: `dz[:, None]` gives a row for each point and a column for each
    event. Distances are in cm and times in ps, and each density is per unit of its first argument.
    """

    def __init__(
        self,
        parameters: ParameterSet | str | Path,
        values: Mapping[str, float] | None = None,
        *,
        kinematics: Kinematics | None = None,
        window: Window = WINDOW,
    ) -> None:
        """`values` and `kinematics` replace the set's own. `window` is the limit on |Δt|, or (low, high)."""
        self.set = parameters if isinstance(parameters, ParameterSet) else load_set(parameters)
        self.values = self.set.values
        for name, value in (values or {}).items():
            if name not in self.values:
                raise InputError(f"there is no parameter '{name}'.{did_you_mean(name, self.values)}")
            self.values[name] = float(value)
        self.ends = low, high = ends_of(window)
        if not low < high:
            raise InputError(f"the Δt window must be positive, or two rising ends, not {window}")
        self.kinematics, self.window = kinematics or self.set.kinematics, max(-low, high)
        self.components: Components = (
            SmoothComponents.of(self.set, self.kinematics, self.ends)
            if self.set.is_smooth
            else PaperComponents(self.set.form, self.kinematics, self.ends)
        )

    @property
    def vertices(self) -> PaperComponents:
        """The components of a form that describes each vertex on its own."""
        if not isinstance(self.components, PaperComponents):
            raise InputError(
                f"a set of the form '{self.set.form}' describes Δt as a whole, not each vertex. "
                "For that, take one of the paper's forms, such as the set 'belle-svd1'."
            )
        return self.components

    def columns(self, events: Any, *sides: str) -> Columns:
        """What the model reads of these vertices (by default, of the whole event)."""
        if sides:
            return columns_of(events, [name for side in sides for name in self.vertices.vertex_columns(side)])
        if self.set.form == "reduced":
            return columns_of(events, self.components.columns(), {"sig_charge": 0})
        return columns_of(events, [*self.components.columns(), "sig_charge"])

    def _vertex(self, dz: ArrayLike, columns: Columns, mixture: Callable[[Group], Mixture]) -> Floats:
        scale = self.kinematics.cm_per_ps
        columns = columns | {"x": np.asarray(dz) / scale}
        return by_group(columns, lambda group: vertex_density(group.columns["x"], mixture(group)))[0] / scale

    def _tag_columns(self, events: Any) -> Columns:
        return self.columns(events, "tag") | columns_of(events, ["sig_charge"])

    def r_ful(self, dz: ArrayLike, events: Any) -> Floats:
        """The density of δz_sig, Eqs. (8) and (10)."""
        columns = self.columns(events, "sig")
        return self._vertex(dz, columns, lambda group: self.vertices.detector(self.values, group, "sig"))

    def r_asc(self, dz: ArrayLike, events: Any) -> Floats:
        """The density of δz_tag without non-primary tracks, Eqs. (8) and (10)."""
        columns = self.columns(events, "tag")
        return self._vertex(dz, columns, lambda group: self.vertices.detector(self.values, group, "tag"))

    def r_tag(self, dz: ArrayLike, events: Any) -> Floats:
        """R_asc ⊗ R_np, the density of δz_tag, Eqs. (13)–(18)."""
        return self._vertex(dz, self._tag_columns(events), lambda g: self.vertices.tag(self.values, g))

    def r_np(self, dz: ArrayLike, events: Any) -> Floats:
        """R_np without its δ function, Eqs. (13)–(17): it integrates to 1 − f_δ."""

        def tails(group: Group) -> Floats:
            x, total = group.columns["x"], np.zeros(len(group.rows))
            for weight, part in self.vertices.tag(self.values, group):
                tau = SHORTEST_TAIL + np.where(x > 0, np.asarray(part.tau_p), np.asarray(part.tau_n))
                total += weight * np.where(x > 0, part.weight_p, part.weight_n) * np.exp(-abs(x) / tau) / tau
            return total

        scale = self.kinematics.cm_per_ps
        return by_group(self._tag_columns(events) | {"x": np.asarray(dz) / scale}, tails)[0] / scale

    def r_dz(self, dz: ArrayLike, events: Any, non_primary: bool = True) -> Floats:
        """The density of δz_sig − δz_tag: R_ful ⊗ R_asc, with R_np unless told otherwise."""

        def mixture(group: Group) -> Mixture:
            parts = self.components.both(self.values, group)
            return parts if non_primary else [(w, p._replace(weight_p=0.0, weight_n=0.0)) for w, p in parts]

        if self.set.is_smooth and non_primary:
            return self._vertex(-np.asarray(dz), self.columns(events), mixture)
        return self._vertex(-np.asarray(dz), self.columns(events, "sig") | self._tag_columns(events), mixture)

    def r_k(self, x: ArrayLike, dt_true: ArrayLike, events: Any, tau: float) -> Floats:
        """The density of Δt − Δt_true for perfect vertices, given Δt_true: Eq. (25).

        At cos θ = 0 it is a δ function, returned as 0.
        """
        from scipy.special import expn

        def density(group: Group) -> Floats:
            a, c_max = self.kinematics.boost_ratio(group.charged)
            c, span = c_max * group.columns["sig_cos_theta"], abs(group.columns["dt_true"])
            y = group.columns["x"] - (a - 1.0) * group.columns["dt_true"]
            with np.errstate(all="ignore"):
                beyond = (y / c - span) / tau
                result = np.where((beyond >= 0) & (c != 0), np.exp(-beyond) / (abs(c) * tau), 0.0)
                # Only |c| < |y|/span contributes to the average, which exponential integrals then give.
                unknown = np.isnan(c)
                top = np.fmin(c_max, abs(y) / span)[unknown]
                start = np.fmax(abs(y) / c_max, span)[unknown] / tau
                integral = expn(1, start) - (top / c_max) ** 2 * expn(3, start)
                result[unknown] = 0.75 / (c_max * tau) * np.exp(span[unknown] / tau) * integral
            return result

        columns = columns_of(events, ["sig_charge", "sig_cos_theta"])
        return by_group(columns | {"x": np.asarray(x), "dt_true": np.asarray(dt_true)}, density)[0]

    def r_sig(self, x: ArrayLike, dt_true: ArrayLike, events: Any, tau: float) -> Floats:
        """The density of Δt − Δt_true, given Δt_true: Eq. (6), without outliers."""

        def at_angle(true: Floats, x: Floats, part: Smearing, a: Floats, c: Floats) -> Any:
            one_sided = Flight(abs(c) / 2 + SHORTEST_TAIL, c / 2)  # R_k is a decay without its other side
            return convolve(x - (a - 1.0) * true - c * abs(true), part, tau, None, one_sided)[0].exp

        def density(group: Group) -> Any:
            true, x, parts = group.columns["dt_true"], group.columns["x"], self.components
            group = parts.prepared(group)
            return sum(
                weight * share * at_angle(true, x, part, flight.a, c)
                for (weight, part), flight in zip(
                    parts.both(self.values, group), parts.flights(group), strict=False
                )
                for c, share in _angles(flight)
            )

        columns = self.columns(events) | {"x": np.asarray(x), "dt_true": np.asarray(dt_true)}
        return by_group(columns, density)[0]

    def covers(self, dt: Floats) -> Any:
        return (dt >= self.ends[0]) & (dt <= self.ends[1])

    def outliers(self, dt: ArrayLike) -> Floats:
        """P_ol, Eq. (30)."""
        dt = np.asarray(dt, float)
        return self.components.outliers(self.values, dt) * self.covers(dt)

    def outlier_fraction(self, events: Any) -> Floats:
        smooth = self.set.is_smooth
        columns = self.columns(events) if smooth else columns_of(events, ["sig_n_tracks", "tag_n_tracks"])
        return by_group(columns, lambda group: self.components.outliers_in_window(self.values, group))[0]

    def lifetime_ratio(self, events: Any) -> Floats:
        """The mean |Δt_true| of events like these over that of all; `terms` and `pdf` multiply τ by it."""
        return by_group(self.columns(events), self.components.lifetime_ratio)[0]

    def dilution_ratio(self, events: Any) -> Floats:
        """Their 1 − 2w over that of all events with their stored w; the cosine and sine terms include it."""
        return by_group(self.columns(events), self.components.dilution_ratio)[0]

    def terms(self, dt: ArrayLike, events: Any, tau: float, delta_m: float) -> Terms:
        """exp(−|Δt|/τ)/2τ times 1, cos ΔmΔt and sin ΔmΔt, convolved with R_sig.

        All three are divided by the first one's integral over the window, and are zero outside it.
        """
        if not tau > 0:
            raise InputError(f"the lifetime must be positive, not {tau}")
        dt = np.asarray(dt, float)
        columns = self.columns(events) | {"dt": dt}
        terms = by_group(columns, lambda g: self.components.terms(self.values, g, tau, delta_m), outputs=3)
        return Terms(*(terms * self.covers(dt)))

    def pdf(
        self,
        dt: ArrayLike,
        events: Any,
        tau: float,
        delta_m: float = 0.0,
        sine: ArrayLike = 0.0,
        cosine: ArrayLike = 0.0,
    ) -> Floats:
        """exp(−|Δt|/τ)/2τ [1 + sine · sin ΔmΔt + cosine · cos ΔmΔt] ⊗ R_sig, with the outliers.

        For a tag q, sine = q(1 − 2w)S and cosine = q(1 − 2w)A; the mean over q = ±1 integrates to 1.
        """
        terms, f_ol = self.terms(dt, events, tau, delta_m), self.outlier_fraction(events)
        signal = terms.exp + np.asarray(sine) * terms.sin + np.asarray(cosine) * terms.cos
        return (1.0 - f_ol) * signal + f_ol * self.outliers(dt)

    def sample_vertices(self, events: Any, seed: Seed = None) -> tuple[Floats, Floats]:
        """Draw δz_sig and δz_tag for each event."""
        rng = np.random.default_rng(seed)

        def draw(group: Group) -> list[Floats]:
            sides = (
                self.vertices.detector(self.values, group, "sig"),
                self.vertices.tag(self.values, group),
            )
            return [draw_residuals(mixture, len(group.rows), rng) for mixture in sides]

        columns = self.columns(events, "sig") | self._tag_columns(events)
        sig, tag = by_group(columns, draw, outputs=2) * self.kinematics.cm_per_ps
        return sig, tag

    def smear(
        self,
        dt_true: ArrayLike,
        events: Any,
        tau: ArrayLike,
        seed: Seed = None,
        wrong: ArrayLike | None = None,
    ) -> Floats:
        """Draw a measured Δt from R_sig for each true one; no outliers, and no window.

        `wrong` flags the wrongly tagged events, if they are known. In our own model their shift is larger.
        """
        rng = np.random.default_rng(seed)

        def draw(group: Group) -> Floats:
            size, true, parts = len(group.rows), group.columns["dt_true"], self.components
            group = parts.prepared(group)
            cos_theta = draw_cos_theta(size, rng)
            total = abs(true) + group.columns["tau"] * rng.standard_exponential(size)  # t_sig + t_tag
            flown = (
                a * true + (np.where(np.isnan(c), c_max * cos_theta, c) + np.sign(cos_theta) * spread) * total
                for a, c, c_max, spread in parts.flights(group)
            )
            mixture = parts.both(self.values, group)
            return -draw_residuals(mixture, size, rng, (-centre for centre in flown))

        given = {"dt_true": dt_true, "tau": tau} | ({} if wrong is None else {"is_wrong_tag": wrong})
        return by_group(self.columns(events) | {n: np.asarray(v, float) for n, v in given.items()}, draw)[0]


def _angles(flight: Flight) -> list[tuple[Floats, float]]:
    """The values of c over which R_k is averaged, with their weights."""
    if np.any(flight.spread):
        return [(flight.c + flight.spread, 0.5), (flight.c - flight.spread, 0.5)]
    unknown = np.isnan(flight.c)
    nodes = polar_nodes(64 if unknown.any() else 1)
    return [(np.where(unknown, flight.c_max * node, flight.c), weight) for node, weight in nodes]


def draw_cos_theta(size: int, rng: np.random.Generator) -> Floats:
    """cos θ of a B in the cms, which follows sin²θ."""
    return 2.0 * rng.beta(2.0, 2.0, size) - 1.0
