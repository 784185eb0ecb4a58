"""The factors of the hadron-collider density. Each takes a category's parameters by role, as `p`.

Equation numbers are those of the thesis section that docs/hadron-collider.md follows.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from y4s.core.records import Columns, Floats
from y4s.fitting.engine.dual import Number, clip, exp, linear, log, value_of
from y4s.fitting.hadron.acceptance import Spline, accepted_decay
from y4s.fitting.hadron.model import SPECIES, HadronModel, tail_fall, wrong_tags
from y4s.fitting.resolution.convolution import Terms
from y4s.fitting.resolution.special import gauss, gauss_cdf

Roles: TypeAlias = Mapping[str, Any]
Range: TypeAlias = tuple[float, float]

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(48)
_ERROR_NODES = 40  # of an average over σ_t


def mixture(parts: Sequence[Number], fractions: Sequence[Number]) -> Number:
    """Each fraction is a share of what the earlier parts leave, so any values in [0, 1] are allowed."""
    total = parts[-1]
    for part, fraction in zip(parts[-2::-1], fractions[::-1], strict=True):
        total = fraction * part + (1.0 - fraction) * total
    return total


def _normalised(shape: Callable[[Floats], Number], x: Floats, cuts: Floats, peak: Range) -> Number:
    """By Gauss quadrature between the cuts, in asinh((x − centre) / width), which resolves any peak."""
    centre, width = peak
    ends = np.arcsinh((cuts - centre) / width)
    half = 0.5 * np.diff(ends)[:, None]
    v = (ends[:-1, None] + half * (_NODES + 1.0)).ravel()
    weights = (half * _WEIGHTS).ravel() * width * np.cosh(v)
    values = shape(np.concatenate([centre + width * np.sinh(v), x]))
    return linear(lambda y: y[len(v) :], values) / linear(lambda y: y[: len(v)] @ weights, values)


def hypatia_shape(p: Roles, mass: Floats) -> Number:
    """(1 + u²)^(λ − ½) exp(βσu) with u = (m − μ)/σ, which is ζ = 0; power laws go on from u = −a1 and a2."""
    u = (mass - p["mass_mean"]) / p["mass_sigma"]
    power, skew = p["mass_lambda"] - 0.5, p["mass_beta"] * p["mass_sigma"]
    core, tails = u, 0.0
    for side, a, n in (-1.0, p["mass_a1"], p["mass_n1"]), (1.0, p["mass_a2"], p["mass_n2"]):
        beyond = clip(side * u - a, 0.0, np.inf)
        core, tails = core - side * beyond, tails + n * log(1.0 + (tail_fall(p, side, a) / n) * beyond)
    return exp(power * log(1.0 + core * core) + skew * core - tails)


def hypatia(p: Roles, mass: Floats, edges: Range) -> Number:
    mean, sigma, power, a1, a2 = (value_of(p[f"mass_{n}"]) for n in ("mean", "sigma", "lambda", "a1", "a2"))
    cuts = np.clip([edges[0], mean - a1 * sigma, mean, mean + a2 * sigma, edges[1]], *edges)
    return _normalised(lambda m: hypatia_shape(p, m), mass, cuts, (mean, sigma / np.sqrt(1.0 - 2.0 * power)))


def exponential(p: Roles, mass: Floats, edges: Range) -> Number:
    low, high = edges
    return _normalised(lambda m: exp(p["bkg_slope"] * (m - low)), mass, np.array(edges), (low, high - low))


def lognormals(p: Roles, species: str, t_err: Floats, edges: Range) -> Number:
    """The density of the decay time's error. A width is the standard deviation of ln σ_t."""
    parts = []
    for median, width in zip(p[f"{species}_err_median"], p[f"{species}_err_width"], strict=True):
        inside = gauss_cdf(log(edges[1] / median), width) - gauss_cdf(log(edges[0] / median), width)
        parts.append(gauss(log(t_err / median), width) / (inside * t_err))
    return mixture(parts, p[f"{species}_err_fraction"])


def _resolved(p: Roles, events: Columns, rate: Number, acceptance: Spline) -> tuple[Number, Number]:
    """`accepted_decay`, summed over the resolution's Gaussians."""
    widths = [a + b * events["t_err"] for a, b in zip(p["res_offset"], p["res_scale"], strict=True)]
    parts = [accepted_decay(events["t"], rate, width, p["res_bias"], acceptance) for width in widths]
    value, area = (mixture(terms, p["res_fraction"]) for terms in zip(*parts, strict=True))
    # An offset and a scale that both float can pass zero width, where their Gaussian would just drop out.
    return (value if all(np.all(value_of(width) > 0) for width in widths) else value * np.nan), area


def signal_terms(p: Roles, events: Columns, knots: tuple[float, ...]) -> tuple[Terms, Terms]:
    """The smeared and accepted terms of Eq. (5.26), and their integrals; all over that of the first."""
    acceptance, gamma = Spline(knots, p["acceptance"]), 1.0 / p["tau_b0"]
    plain, area = _resolved(p, events, gamma, acceptance)
    wave, wave_area = _resolved(p, events, gamma - 1j * p["delta_m"], acceptance)
    scale = acceptance.at(events["t"]) / area
    values = Terms(plain * scale, linear(np.real, wave) * scale, linear(np.imag, wave) * scale)
    return values, Terms(1.0, linear(np.real, wave_area) / area, linear(np.imag, wave_area) / area)


def tag_weights(p: Roles, events: Columns, taggers: Sequence[str]) -> tuple[Number, Number]:
    """The sum and the difference, B0 − B̄0, of the probabilities to be produced so and to get these tags."""
    b0, b0bar = 0.5 - 0.5 * p["production_asymmetry"], 0.5 + 0.5 * p["production_asymmetry"]
    for tagger in taggers:  # Eq. (5.35)
        d, (w, w_bar) = events[f"d_{tagger}"], wrong_tags(p, tagger, events[f"eta_{tagger}"])
        b0, b0bar = b0 * (0.5 * (1.0 + d) - d * w), b0bar * (0.5 * (1.0 - d) + d * w_bar)
    return b0 + b0bar, b0 - b0bar


def signal_time(p: Roles, terms: tuple[Terms, Terms], tags: tuple[Number, Number]) -> Number:
    """The density of t and the tags, given σ_t and each η: a B0 decays as 1 − S sin + C cos, Eq. (5.27)."""
    (values, areas), (either, difference) = terms, tags
    norm = 1.0 - p["production_asymmetry"] * (p["C"] * areas.cos - p["S"] * areas.sin)
    return either * (values.exp / norm) + difference * ((p["C"] * values.cos - p["S"] * values.sin) / norm)


def background_time(p: Roles, events: Columns, edges: Range) -> Number:
    """Exponentials with the signal's resolution and no acceptance, each normalised within the range."""
    parts = [_resolved(p, events, 1.0 / tau, Spline(edges, [1.0] * 4)) for tau in p["bkg_tau"]]
    return mixture([value / area for value, area in parts], p["bkg_fraction"])


def marginals(p: Roles, model: HadronModel, name: str, x: Floats) -> list[Floats]:
    """The signal's and the background's density in one observable."""
    ranges = model.ranges
    if name == "mass":
        return [hypatia(p, x, ranges[name]), exponential(p, x, ranges[name])]
    if name == "t_err":
        return [lognormals(p, species, x, ranges[name]) for species in SPECIES]
    if name != "t":
        tagger = name.removeprefix("eta_")
        return [Spline(model.knots[tagger], p[f"{tagger}_{species}_eta"]).density(x) for species in SPECIES]
    errors = np.geomspace(*ranges["t_err"], 2 * _ERROR_NODES + 1)[1::2]
    grid = {"t": np.tile(x, len(errors)), "t_err": np.repeat(errors, len(x))}
    terms = signal_terms(p, grid, model.knots["acceptance"])
    given = (
        signal_time(p, terms, tag_weights(p, grid, ())),
        background_time(p, grid, ranges[name]),
    )
    return [
        np.average(density.reshape(len(errors), -1), 0, weights * errors)
        for density, weights in zip(given, marginals(p, model, "t_err", errors), strict=True)
    ]
