"""Hadron-collider toys, made as the events are: produced, mixed, smeared, accepted and tagged.

None of the fit's convolutions, integrals or tag algebra is used, so the pulls test them.
"""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from y4s.core.columns import joined, take
from y4s.core.errors import InputError
from y4s.core.records import Columns, Floats, Integers
from y4s.fitting.hadron.acceptance import Spline
from y4s.fitting.hadron.model import SPECIES, Category, HadronModel, load_model, wrong_tags
from y4s.fitting.hadron.shapes import Range, Roles, hypatia_shape

_MOST_ROUNDS, _FEWEST_TRIES = 20_000, 500
_MOST_EVENTS = 5 * 10**6  # in a toy; its fit keeps about 1 kB an event


def _until_kept(size: int, what: str, attempt: Callable[[Integers], tuple[Any, Any]]) -> Floats:
    """Accept-reject. `attempt(rows)` gives trial values for these events, and which of them to keep."""
    rows = np.arange(size)
    values, kept = attempt(rows)
    rows, fruitless = rows[~kept], 0
    for _ in range(_MOST_ROUNDS):
        if not len(rows):
            return values
        if fruitless > 10**6:
            break
        tried = np.repeat(rows, max(1, _FEWEST_TRIES // len(rows)))
        trial, kept = attempt(tried)
        done, first = np.unique(tried[kept], return_index=True)
        values[..., done] = trial[..., kept][..., first]
        rows = np.setdiff1d(rows, done, assume_unique=True)
        fruitless = 0 if len(done) else fruitless + len(tried)
    raise InputError(f"the model puts almost none of the {what} within its range, so no toy can be made")


def _within(x: Floats, edges: Range) -> Any:
    return (x >= edges[0]) & (x <= edges[1])


def _under(rng: Generator, size: int, shape: Callable[[Floats], Floats], edges: Range, top: float) -> Floats:
    def attempt(rows: Integers) -> tuple[Floats, Any]:
        x = rng.uniform(*edges, len(rows))
        return x, rng.uniform(0.0, top, len(rows)) < shape(x)

    return _until_kept(size, "mass or η", attempt)


def _components(rng: Generator, size: int, fractions: list[float]) -> Integers:
    """Each event's first component whose fraction wins a draw."""
    return (rng.random((size, len(fractions) + 1)) < [*fractions, 1.0]).argmax(axis=1)


def _masses(rng: Generator, size: int, p: Roles, species: str, edges: Range) -> Floats:
    def shape(m: Floats) -> Floats:
        return hypatia_shape(p, m) if species == "sig" else np.exp(p["bkg_slope"] * (m - edges[0]))

    peak = p["mass_mean"] + p["mass_sigma"] * np.linspace(-p["mass_a1"], p["mass_a2"], 2001)
    grid = np.clip([*edges, p["mass_mean"], *peak], *edges)
    return _under(rng, size, shape, edges, 1.02 * shape(grid).max())


def _errors(rng: Generator, size: int, p: Roles, species: str, edges: Range) -> Floats:
    part = _components(rng, size, p[f"{species}_err_fraction"])
    median, width = (np.array(p[f"{species}_err_{name}"])[part] for name in ("median", "width"))

    def attempt(rows: Integers) -> tuple[Floats, Any]:
        x = median[rows] * rng.lognormal(0.0, width[rows])
        return x, _within(x, edges)

    return _until_kept(size, "σ_t", attempt)


def _measured(rng: Generator, p: Roles, t_true: Floats, t_err: Floats) -> Floats:
    part = _components(rng, len(t_true), p["res_fraction"])
    width = np.array(p["res_offset"])[part] + np.array(p["res_scale"])[part] * t_err
    return rng.normal(t_true + p["res_bias"], width)


def _signal_times(rng: Generator, p: Roles, t_err: Floats, model: HadronModel) -> Floats:
    """Rows of t and the flavour at production. An event keeps its σ_t, whose density is that after cuts."""
    if p["S"] ** 2 + p["C"] ** 2 > 1.0 + 1e-12:
        raise InputError(f"toys need S² + C² ≤ 1, but S = {p['S']} and C = {p['C']}")
    # A, and (q/p) Ā = λ A, with |A|² + |Ā|² = 1.
    phase = np.arctan2(p["S"], np.sqrt(max(1.0 - p["S"] ** 2 - p["C"] ** 2, 0.0)))
    direct, conjugate = np.sqrt(0.5 + 0.5 * p["C"]), np.sqrt(0.5 - 0.5 * p["C"]) * np.exp(1j * phase)
    acceptance = Spline(model.knots["acceptance"], p["acceptance"])

    def attempt(rows: Integers) -> tuple[Floats, Any]:
        is_b0 = rng.random(len(rows)) < 0.5 * (1.0 - p["production_asymmetry"])
        t_true = rng.exponential(p["tau_b0"], len(rows))
        stays, mixes = np.cos(0.5 * p["delta_m"] * t_true), 1j * np.sin(0.5 * p["delta_m"] * t_true)
        amplitude = np.where(is_b0, stays * direct + mixes * conjugate, stays * conjugate + mixes * direct)
        t = _measured(rng, p, t_true, t_err[rows])
        kept = (rng.random(len(rows)) < abs(amplitude) ** 2) & _within(t, model.ranges["t"])
        kept[kept] = rng.uniform(0.0, max(p["acceptance"]), kept.sum()) < acceptance.at(t[kept])
        return np.array([t, np.where(is_b0, 1.0, -1.0)]), kept

    return _until_kept(len(t_err), "signal's decay times", attempt)


def _background_times(rng: Generator, p: Roles, t_err: Floats, edges: Range) -> Floats:
    tau = np.array(p["bkg_tau"])[_components(rng, len(t_err), p["bkg_fraction"])]

    def attempt(rows: Integers) -> tuple[Floats, Any]:
        t = _measured(rng, p, rng.exponential(tau[rows]), t_err[rows])
        return t, _within(t, edges)

    return _until_kept(len(t_err), "background's decay times", attempt)


def _draw(rng: Generator, model: HadronModel, category: Category, species: str) -> Columns:
    p, is_signal = category.view(model.values), species == "sig"
    size = int(rng.poisson(p[f"n_{species}"]))
    mass = _masses(rng, size, p, species, model.ranges["mass"])
    t_err = _errors(rng, size, p, species, model.ranges["t_err"])
    if is_signal:
        t, flavour = _signal_times(rng, p, t_err, model)
    else:
        t, flavour = _background_times(rng, p, t_err, model.ranges["t"]), np.zeros(size)
    events: Columns = {"mass": mass, "t": t, "t_err": t_err}
    for tagger in model.taggers:
        d, eta = np.zeros(size), np.full(size, 0.5)
        if tagger in category.taggers:
            knots, heights = model.knots[tagger], p[f"{tagger}_{species}_eta"]
            eta = _under(rng, size, Spline(knots, heights).at, (knots[0], knots[-1]), max(heights))
            if is_signal:
                wrong = rng.random(size) < np.where(flavour > 0, *wrong_tags(p, tagger, eta))
                d = np.where(wrong, -flavour, flavour)
            else:
                d = np.where(rng.random(size) < 0.5 + 0.5 * p[f"{tagger}_bkg_asymmetry"], 1, -1)
        events |= {f"d_{tagger}": d.astype(np.int32), f"eta_{tagger}": eta}
    events |= {column: np.full(size, value) for column, value in category.selection.items()}
    return events | {"is_background": np.full(size, not is_signal), "flavour_true": flavour.astype(np.int32)}


def toy_sample(model: HadronModel, seed: int, index: int = 0) -> Columns:
    """One sample in random order, with Poisson numbers of events about the model's yields."""
    model.check(mass_only=False)
    rng = np.random.default_rng([seed, index])
    events = joined([_draw(rng, model, category, s) for category in model.categories for s in SPECIES])
    return take(events, rng.permutation(len(events["mass"])))


def toy_maker(model: HadronModel, truth: Mapping[str, float], n_signal: int) -> Callable[[int, int], Columns]:
    """The yields are among the true values, so `n_signal` adds nothing."""
    return partial(toy_sample, model.with_values(truth))


def true_model(n_signal: int | None, model: str | Path | None = None, settings: Any = None) -> HadronModel:
    """A model with other values, and with all yields scaled to give `n_signal`."""
    true = load_model(model).with_values(settings or {})
    true.check(mass_only=False)
    if not true.n_signal:
        raise InputError("a toy needs some signal")
    scale = n_signal / true.n_signal if n_signal else 1.0
    yields = {name: scale * value for name, value in true.values.items() if name.startswith("n_")}
    if sum(yields.values()) > _MOST_EVENTS:
        raise InputError(f"a toy may hold at most {_MOST_EVENTS:,} events, signal and background together")
    return true.with_values(yields)
