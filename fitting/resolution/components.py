"""From parameters and a group's vertices to the widths, weights and densities of the model, all in ps.

Parameters may be Duals, so these formulas serve the public densities and the fits alike.
"""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from y4s.core.errors import InputError
from y4s.core.records import Columns, Floats
from y4s.fitting.engine.dual import Number, Values, choose, clip, hypot
from y4s.fitting.engine.events import Group
from y4s.fitting.resolution.convolution import (
    Flight,
    Part,
    Smearing,
    Terms,
    Window,
    convolve_mixture,
    ends_of,
)
from y4s.fitting.resolution.parameters import Kinematics
from y4s.fitting.resolution.special import gauss, gauss_cdf, tail_gauss

Mixture: TypeAlias = list[tuple[Number, Smearing]]  # weights that sum to 1, each with its shape

WINDOW = 70.0  # ps; the paper keeps |Δt| below this
_TYPICAL_WIDTH = 1.8  # ps, the mean |Δt| of smeared B decays


def two_gaussians(f_tail: Number, main: Number, tail: Number) -> list[tuple[Number, Number]]:
    """(weight, σ) of a core and a tail. A tail that is fixed at zero is not computed."""
    if isinstance(f_tail, float) and f_tail == 0.0:
        return [(1.0, main)]
    return [(1.0 - f_tail, main), (f_tail, tail)]


class Components(ABC):
    """The parts of one form of the resolution function at one collider."""

    def __init__(self, form: str, kinematics: Kinematics, window: Window = WINDOW) -> None:
        self.form, self.kinematics, self.window = form, kinematics, ends_of(window)

    @abstractmethod
    def columns(self) -> list[str]:
        """What the form reads of an event, beside the B's charge."""

    @abstractmethod
    def flights(self, group: Group) -> Iterable[Flight]:
        """R_k for each part of `both`, in turn."""

    @abstractmethod
    def both(self, p: Values, group: Group) -> Mixture:
        """The density of δz_tag − δz_sig. It knows the group's column `is_wrong_tag`, if there is one."""

    def dt_error(self, columns: Columns) -> Floats:
        if "dt_err" in self.columns():
            return columns["dt_err"]
        return np.hypot(columns["sig_z_err"], columns["tag_z_err"]) / self.kinematics.cm_per_ps

    def lifetime_ratio(self, group: Group) -> Number:
        return 1.0

    def dilution_ratio(self, group: Group) -> Number:
        return 1.0

    def outlier_fraction(self, p: Values, group: Group) -> Number:
        return p[f"f_ol_{group.kind}"]

    def outliers_in_window(self, p: Values, group: Group) -> Number:
        """A set's fraction is for the usual window. A narrower one loses more outliers than decays."""
        share, (low, high) = self.outlier_fraction(p, group), np.clip(self.window, -WINDOW, WINDOW).tolist()
        if not 0 < high - low < 2 * WINDOW:
            return share
        sigma = p["sigma_ol"]
        kept = (gauss_cdf(high, sigma) - gauss_cdf(low, sigma)) / (2.0 * gauss_cdf(WINDOW, sigma) - 1.0)
        decays = np.diff([0.5 * np.sign(end) * -np.expm1(-abs(end) / _TYPICAL_WIDTH) for end in (low, high)])
        return share * kept / (share * kept + (1.0 - share) * float(decays[0]))

    def waving(self, p: Values, group: Group, mixture: Mixture) -> Mixture:
        """`both`, which is given, for the cosine and sine terms: a wrong tag counts against a right one."""
        return mixture

    def prepared(self, group: Group) -> Group:
        """The group with whatever the other methods would compute anew in each call."""
        return group

    def convolved(
        self,
        p: Values,
        group: Group,
        tau: Number,
        delta_m: Number | None,
        omega: Number = 0.0,
        follows_tag: bool = False,
    ) -> tuple[Terms, Number]:
        """What `convolve_mixture` gives at the group's `dt`: the terms, and the first one's integral.

        With `follows_tag`, the first term changes sign with the tag, as the cosine and the sine do.
        """
        group = self.prepared(group)
        tau = tau * self.lifetime_ratio(group)
        mixture = self.both(p, group)
        waves = self.waving(p, group, mixture) if follows_tag or delta_m is not None else mixture
        each = zip(self.flights(group), waves if follows_tag else mixture, waves, strict=False)
        parts = [Part(flight, *plain, *waving) for flight, plain, waving in each]
        return convolve_mixture(group.columns["dt"], parts, tau, delta_m, self.window, omega)

    def terms(self, p: Values, group: Group, tau: Number, delta_m: Number | None) -> Terms:
        """The convolved terms at the group's `dt`, over the integral of the first within the window."""
        terms, inside = self.convolved(p, group, tau, delta_m)
        scale = 1.0 / inside
        return Terms(*(term * scale for term in terms))

    def outliers(self, p: Values, dt: Floats) -> Number:
        """P_ol of Eq. (30), normalised within the window."""
        (low, high), sigma = self.window, p["sigma_ol"]
        return gauss(dt, sigma) / (gauss_cdf(high, sigma) - gauss_cdf(low, sigma))


class PaperComponents(Components):
    """The paper's form in "xi", or Belle's of 2010 in "h"."""

    def columns(self) -> list[str]:
        return [*self.vertex_columns("sig"), *self.vertex_columns("tag"), "sig_cos_theta"]

    def flights(self, group: Group) -> Iterable[Flight]:
        a, c_max = self.kinematics.boost_ratio(group.charged)
        return itertools.repeat(Flight(a, c_max * group.columns["sig_cos_theta"], c_max))

    def vertex_columns(self, side: str) -> list[str]:
        lepton = ["tag_has_lepton"] if (side, self.form) == ("tag", "h") else []
        return [f"{side}_z_err", f"{side}_{self.form}", f"{side}_n_tracks", *lepton]

    def error(self, group: Group, side: str) -> Floats:
        return group.columns[f"{side}_z_err"] / self.kinematics.cm_per_ps

    def detector(self, p: Values, group: Group, side: str) -> Mixture:
        """R_ful or R_asc: Eq. (8) for several tracks, Eq. (10) for one."""
        error = self.error(group, side)
        if group.sig_single if side == "sig" else group.tag_single:
            parts = two_gaussians(p["f_tail"], p["s_main"] * error, p["s_tail"] * error)
            return [(weight, Smearing(sigma)) for weight, sigma in parts]
        quality = group.columns[f"{side}_{self.form}"]
        return [(1.0, Smearing((p[f"s0_{side}"] + p[f"s1_{side}"] * quality) * error))]

    def tag(self, p: Values, group: Group) -> Mixture:
        """R_asc ⊗ R_np, Eqs. (13)–(18)."""
        suffix = f"_{group.species}_{'single' if group.tag_single else 'multi'}"
        shape = {name.removesuffix(suffix): p[name] for name in p if name.endswith(suffix)}
        if not shape:
            raise InputError(f"the resolution set has no R_np for {'B+' if group.charged else 'B0'} events")
        gaussians = self.detector(p, group, "tag")
        if self.form == "xi":
            return [(weight, _tails_in_xi(shape, part.sigma)) for weight, part in gaussians]
        tails = _tails_in_h(shape, p["s_np"], group, self.error(group, "tag"))
        return [(weight, Smearing(part.sigma, *tails)) for weight, part in gaussians]

    def both(self, p: Values, group: Group) -> Mixture:
        """R_ful ⊗ R_asc ⊗ R_np."""
        tag = self.tag(p, group)
        return [
            (sig_weight * tag_weight, tag_part._replace(sigma=hypot(sig_part.sigma, tag_part.sigma)))
            for sig_weight, sig_part in self.detector(p, group, "sig")
            for tag_weight, tag_part in tag
        ]


def _tails_in_xi(shape: Values, sigma: Number) -> Smearing:
    """Eqs. (13)–(17). A negative time constant counts by its size, as in Belle's own fits."""
    late = 1.0 - shape["f_delta"]
    tau_p, tau_n = (abs(shape[f"tau0_{tail}"] + shape[f"tau1_{tail}"] * sigma) for tail in "pn")
    return Smearing(sigma, late * shape["f_p"], late * (1.0 - shape["f_p"]), tau_p, tau_n)


def _tails_in_h(shape: Values, scale: Number, group: Group, error: Floats) -> tuple[Number, ...]:
    """The weights and time constants of the two tails in Belle's form of 2010."""
    lepton = (group.columns["tag_has_lepton"] != 0).astype(np.intp)
    if group.tag_single:
        late = (1.0 - shape["f_delta"]) * (1.0 - lepton)
        return (
            late * shape["f_p"],
            late * (1.0 - shape["f_p"]),
            scale * shape["tau_p"],
            scale * shape["tau_n"],
        )
    h = group.columns["tag_h"]
    capped_error, capped_h = np.minimum(error, 0.75), np.minimum(h, 3.5)
    prompt = choose(lepton, [shape["prompt0"], shape["prompt0_lepton"]]) + shape["prompt_h"] * capped_h
    prompt = clip(prompt + (shape["prompt_sigma"] + shape["prompt_sigma_h"] * capped_h) * capped_error, 0, 1)

    def time_constant(tail: str) -> Number:
        t0, t1, t2, t3 = (shape[f"tau{term}_{tail}"] for term in range(4))
        return abs(scale * (t0 + t2 * h + (t1 + t3 * h) * error))

    return (1.0 - shape["f_n"]) * (1.0 - prompt), shape["f_n"], time_constant("p"), time_constant("n")


def vertex_density(x: Floats, mixture: Mixture) -> Number:
    """The density of a vertex's own residual, with R_np's tails as they are, not mirrored."""
    total = 0.0
    for weight, part in mixture:
        density = (1.0 - part.weight_p - part.weight_n) * gauss(x, part.sigma)
        for sign, share, tau in (1.0, part.weight_p, part.tau_p), (-1.0, part.weight_n, part.tau_n):
            if not (isinstance(share, float) and share == 0.0):
                density = density + share * tail_gauss(sign * x, tau, part.sigma)
        total = total + weight * density
    return total


def draw_residuals(
    mixture: Mixture, size: int, rng: np.random.Generator, centres: Iterable[Number] = itertools.repeat(0.0)
) -> Floats:
    """Draw from `vertex_density`, each part about its centre."""
    pick, tail = rng.random((2, size))
    normal, length = rng.standard_normal(size), rng.standard_exponential(size)
    residuals, below = np.zeros(size), 0.0
    for (weight, part), centre in zip(mixture, centres, strict=False):
        shift = np.select([tail < part.weight_p, tail > 1.0 - part.weight_n], [part.tau_p, -part.tau_n])
        residuals = np.where(pick >= below, centre + part.sigma * normal + shift * length, residuals)
        below += weight
    return residuals
