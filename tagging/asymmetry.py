"""DØ's binned fit of the mixing asymmetry (Abazov et al., hep-ex/0609034, sections VII and VIII).

It finds Δm together with the B0's and the B+'s dilution in each bin of tag quality, and a prompt fraction.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import least_squares

from y4s.core.columns import take
from y4s.core.errors import InputError
from y4s.core.records import Floats
from y4s.fitting.bfactory.decay_rate import WORLD_AVERAGES
from y4s.fitting.engine.result import FitResult
from y4s.fitting.resolution.function import Resolution
from y4s.tagging.calibration import BIN_EDGES, bin_of, signal_rows
from y4s.tagging.responses import Response, delta_t_shares, prompt_shares

DILUTIONS = {"b0": "D_d", "bplus": "D_u"}
SPECIES = (*DILUTIONS, "bs")  # a B_s mixes too fast to show an asymmetry
DT_EDGES = np.array([0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 5.0, 6.0, 7.5, 10.0])  # ps, of |Δt|

_FEWEST = 5  # events; a bin with fewer has no asymmetry to speak of
_ROUNDS = 3  # of fitting, and taking the errors from the fitted asymmetries
_STARTS = np.geomspace(0.05, 5.0, 60)  # of Δm in 1/ps, as χ² has a minimum for each alias


class Component(NamedTuple):
    """B decays of one species, or of one of its channels."""

    species: str  # "b0", "bplus" or "bs"
    fraction: ArrayLike  # of the sample's B decays: one for all bins of quality, or one each
    response: Response


@dataclass(frozen=True)
class BinnedSample:
    """Signal yields, with a row for each bin of tag quality and a column for each bin of time or length.

    `errors` are those of the two yields where mass fits gave them; by default they are counts.
    `prompt` has each bin's share of a background that has no lifetime and no asymmetry.
    """

    name: str
    edges: Floats
    unmixed: Floats
    mixed: Floats
    components: Sequence[Component]
    prompt: Floats | None = None
    errors: tuple[Floats, Floats] | None = None
    axis: str = "Visible decay length (cm)"

    def __post_init__(self) -> None:
        tables = [self.unmixed, self.mixed, *(self.errors or ())]
        shape = len(self.unmixed), len(self.edges) - 1
        if not all(np.shape(table) == shape and np.isfinite(table).all() for table in tables):
            raise InputError(
                f"{self.name}: the yields and errors must be finite, with {shape[1]} in each row"
            )
        for part in self.components:
            if part.species not in SPECIES:
                raise InputError(
                    f"{self.name}: a species is one of {', '.join(SPECIES)}, not '{part.species}'"
                )
        fractions = np.array(np.broadcast_arrays(*(part.fraction for part in self.components)), float)
        if (fractions < 0).any() or not np.allclose(fractions.sum(axis=0), 1.0, atol=1e-3):
            raise InputError(f"{self.name}: the components' fractions must not be negative, and add up to 1")

    @functools.cached_property
    def total(self) -> Floats:
        return np.add(self.unmixed, self.mixed)

    @functools.cached_property
    def used(self) -> Any:
        return self.total >= _FEWEST

    @functools.cached_property
    def asymmetry(self) -> Floats:
        """Eq. (9)."""
        return np.subtract(self.unmixed, self.mixed) / np.where(self.used, self.total, np.nan)

    def error(self, expected: Floats) -> Floats:
        """σ(A) where the asymmetry is `expected`. Taken at the observed one, it would favour the extremes."""
        total = np.where(self.used, self.total, np.nan)
        a = np.clip(expected, -total / (total + 1.0), total / (total + 1.0))
        variance = (1.0 - a * a) / total
        if self.errors is not None:  # what the background under the peak adds to each yield's variance
            unmixed = np.maximum(np.square(self.errors[0]) - self.unmixed, 0.0)
            mixed = np.maximum(np.square(self.errors[1]) - self.mixed, 0.0)
            variance += ((1.0 - a) ** 2 * unmixed + (1.0 + a) ** 2 * mixed) / total**2
        return np.sqrt(variance)

    @functools.cached_property
    def _decays(self) -> Any:
        return sum(np.reshape(f, (-1, 1)) * shares.sum(axis=-1) for _, f, (_, shares) in self.components)

    def waves(self, delta_m: float) -> dict[str, Floats]:
        """By species, each bin's unmixed minus mixed share of the decays, for a perfect tag."""
        waves: dict[str, Any] = dict.fromkeys(DILUTIONS, 0.0)
        for species, fraction, (times, shares) in self.components:
            if species in DILUTIONS:
                wave = np.cos((delta_m if species == "b0" else 0.0) * times)
                waves[species] = waves[species] + np.reshape(fraction, (-1, 1)) * (shares @ wave)
        return waves

    def expected(self, values: Mapping[str, float], waves: dict[str, Floats] | None = None) -> Floats:
        """Eqs. (15)–(23). A caller may have kept the `waves` of this Δm."""
        difference, total = np.zeros(np.shape(self.unmixed)), self._decays
        for species, wave in (waves or self.waves(values["delta_m"])).items():
            dilutions = [[values.get(f"{DILUTIONS[species]}_{k + 1}", 0.0)] for k in range(len(difference))]
            difference += np.array(dilutions) * wave
        if self.prompt is not None:
            total = total + values["f_prompt"] / (1.0 - values["f_prompt"]) * self.prompt
        return difference / np.where(total != 0, total, np.inf)


@dataclass
class AsymmetryResult(FitResult):
    """`nll` is χ²/2."""

    samples: Sequence[BinnedSample] = ()
    ndf: int = 0

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"chi2": 2.0 * self.nll, "ndf": self.ndf}

    def plot(self) -> Any:
        """A row for each sample and a column for each bin of tag quality, as Fig. 10 of hep-ex/0609034."""
        from y4s.fitting.engine.figure import Figure
        from y4s.fitting.engine.plots import COLOURS

        shape = len(self.samples), len(self.samples[0].total)
        figure = Figure(figsize=(1.0 + 2.3 * shape[1], 0.8 + 2.5 * shape[0]), layout="constrained")
        for row, sample in zip(
            figure.subplots(*shape, sharey=True, squeeze=False), self.samples, strict=True
        ):
            expected, centres = sample.expected(self.values), 0.5 * (sample.edges[1:] + sample.edges[:-1])
            for k, axes in enumerate(row):
                axes.axhline(0, color="grey", lw=0.6)
                axes.stairs(expected[k], sample.edges, baseline=None, color=COLOURS[0], lw=1.4)
                axes.errorbar(centres, sample.asymmetry[k], sample.error(expected)[k], fmt="ko", ms=3, lw=0.9)
                axes.set(xlabel=sample.axis, ylim=(-1.05, 1.05))
                axes.set_title(f"Quality bin {k + 1}", fontsize=10)
            row[0].set_ylabel(f"Asymmetry, {sample.name}", parse_math=False)
        delta_m = f"Δm = {self.quoted('delta_m')} /ps,   " if "delta_m" in self.errors else ""
        figure.suptitle(
            f"{'' if self.valid else 'INVALID FIT:  '}{delta_m}χ²/ndf = {2 * self.nll:.1f}/{self.ndf}"
        )
        return figure

    @property
    def _quality(self) -> str:
        return f", χ²/ndf = {2 * self.nll:.1f}/{self.ndf}"


def _parameters(samples: Sequence[BinnedSample]) -> dict[str, float]:
    """Those that some used bin depends on, with their starting values."""
    values = {"delta_m": WORLD_AVERAGES["delta_m"]}
    if any(sample.prompt is not None for sample in samples):
        values["f_prompt"] = 0.0
    early = [(s.unmixed[:, : len(s.edges) // 3 + 1], s.mixed[:, : len(s.edges) // 3 + 1]) for s in samples]
    unmixed, mixed = np.sum([np.sum(pair, axis=2) for pair in early], axis=0)
    start = (unmixed - mixed) / np.maximum(unmixed + mixed, 1.0)  # before much has mixed
    for species, stem in DILUTIONS.items():
        present = sum(
            np.asarray(part.fraction) * sample.used.any(axis=1)
            for sample in samples
            for part in sample.components
            if part.species == species
        )
        values |= {f"{stem}_{k + 1}": float(start[k]) for k in np.flatnonzero(present)}
    return values


def fit_asymmetry(samples: Sequence[BinnedSample], fix: Mapping[str, float] | None = None) -> AsymmetryResult:
    """Minimise Eq. (28). The parameters are delta_m, f_prompt, and D_d_k and D_u_k for quality bin k."""
    if len({len(sample.total) for sample in samples}) != 1:
        raise InputError("the fit needs samples that share their bins of tag quality")
    values, fix = _parameters(samples), dict(fix or {})
    if not any(name.startswith("D_") for name in values):
        raise InputError(f"no bin has {_FEWEST} tagged events, so there is no asymmetry to fit")
    for name, value in fix.items():
        if name not in values:
            raise InputError(f"this fit has no parameter '{name}'. It has {', '.join(values)}.")
        if value is None or not abs(value) < (1.0 if name == "f_prompt" else math.inf):
            raise InputError(f"to fix {name}, give a finite value (for a fraction, below 1), not {value}")
    if not any(name.startswith("D_d") for name in values):
        fix.setdefault("delta_m", values["delta_m"])
    values |= fix
    names = [name for name in values if name not in fix]
    if not names:
        raise InputError("every parameter is fixed, so there is nothing to fit")
    errors = [sample.error(np.zeros(sample.total.shape)) for sample in samples]

    @functools.lru_cache(2)
    def waves(delta_m: float) -> list[dict[str, Floats]]:
        return [sample.waves(delta_m) for sample in samples]

    def pulls(x: Floats) -> Floats:
        trial = values | dict(zip(names, x, strict=True))
        each = zip(samples, waves(trial["delta_m"]), errors, strict=True)
        return np.concatenate([((s.asymmetry - s.expected(trial, w)) / e)[s.used] for s, w, e in each])

    x = np.array([values[name] for name in names])
    if names[0] == "delta_m":
        x[0] = min(_STARTS, key=lambda start: np.square(pulls(np.append(start, x[1:]))).sum())
    for _ in range(_ROUNDS):
        found: Any = least_squares(pulls, x, x_scale="jac")
        x, values = found.x, values | dict(zip(names, found.x.tolist(), strict=True))
        errors = [sample.error(sample.expected(values)) for sample in samples]

    sound = found.success and np.linalg.matrix_rank(found.jac, 1e-4) == len(names)
    covariance = np.linalg.inv(found.jac.T @ found.jac) if sound else np.full((len(x), len(x)), math.nan)
    spread = np.sqrt(covariance.diagonal())
    return AsymmetryResult(
        reason="" if sound else "the bins do not determine all floating parameters",
        values=values,
        errors=dict(zip(names, spread.tolist(), strict=True)),
        correlation=covariance / np.outer(spread, spread),
        nll=float(found.cost),
        edm=float(0.5 * found.grad @ covariance @ found.grad),
        n_events=round(sum(sample.total[sample.used].sum() for sample in samples)),
        samples=samples,
        ndf=len(found.fun) - len(names),
    )


def bin_in_delta_t(
    name: str,
    events: Any,
    model: Resolution,
    lifetimes: Mapping[str, float],
    prompt_width: float | None = None,
) -> BinnedSample:
    """A sample of flavour-specific decays, of B0, B± or both, in Belle's bins of r and in DT_EDGES.

    `lifetimes` has "tau_b0" and "tau_bplus". `prompt_width`, in ps, adds a prompt background's Gaussian.
    """
    rows = signal_rows(events, "dt", "sig_flavour", *model.columns(events))
    rows = take(rows, (rows["q"] != 0) & (rows["sig_flavour"] != 0) & np.isfinite(rows["dt"]))
    if not len(rows["q"]):
        raise InputError(f"{name} has no selected, tagged events whose signal decay shows its flavour")
    quality, bins = bin_of(rows["r"]), np.arange(len(BIN_EDGES))
    unmixed, mixed = (
        np.histogram2d(
            quality, abs(rows["dt"]), (bins, DT_EDGES), weights=rows["q"] * rows["sig_flavour"] == sign
        )[0]
        for sign in (-1, 1)
    )
    components = []
    for species, chosen in ("b0", rows["sig_charge"] == 0), ("bplus", rows["sig_charge"] != 0):
        if chosen.any():
            # A lepton tag has a better vertex, so each bin of quality has its own response.
            cells, tau = [chosen & (quality == k) for k in bins[:-1]], lifetimes[f"tau_{species}"]
            each = [delta_t_shares(take(rows, cell), model, DT_EDGES, tau, k) for k, cell in enumerate(cells)]
            share = [
                cell.sum() / n if (n := np.sum(quality == k)) else chosen.mean()
                for k, cell in enumerate(cells)
            ]
            response = Response(each[0].times, np.array([one.shares for one in each]))
            components.append(Component(species, np.array(share), response))
    sample = BinnedSample(name, DT_EDGES, unmixed, mixed, components, axis="|Δt| (ps)")
    return (
        sample
        if prompt_width is None
        else replace(sample, prompt=prompt_shares(DT_EDGES, prompt_width, True))
    )
