"""The paper's procedure (its sections 4.2, 4.3 and 4.6), as unbinned fits that use the true positions."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from y4s.core.columns import SIDES, joined, take
from y4s.core.records import Columns
from y4s.fitting.bfactory.resolution_model import SEARCH_LIMITS
from y4s.fitting.engine.dual import Number, Values
from y4s.fitting.engine.events import Group, split
from y4s.fitting.engine.likelihood import Likelihood
from y4s.fitting.engine.minimise import ALL_HELD, minimise
from y4s.fitting.resolution.components import PaperComponents, vertex_density
from y4s.fitting.resolution.function import Resolution
from y4s.fitting.resolution.parameters import SPECIES, ParameterSet, limits, load_set, non_primary_names
from y4s.fitting.resolution.special import gauss
from y4s.validation.estimates import Estimate
from y4s.validation.samples import SIDE_NAMES, Mode, Setup, of_kind

KINDS = ("multi", "single")
SINGLE_TRACK = ("s_main", "s_tail", "f_tail")
OUTLIERS = ("sigma_ol", "f_ol_multi", "f_ol_single")
SPECIES_NAMES = {"b0": "B⁰", "bplus": "B⁺"}
LIMITS = SEARCH_LIMITS | dict.fromkeys(["f_far", "f_wide"], (0.0, 1.0))  # shares of the study's own fits
# A shift that fell with σ would pass through zero, where the model's |τ| has a kink that no minimiser likes.
LIMITS |= {f"tau1_{tail}_{b}_{kind}": (0.0, math.inf) for tail in "pn" for b in SPECIES for kind in KINDS}

_STARTING_SETS = {"xi": "belle-29fb-mc", "h": "belle-2010-svd1-mc"}
_FAR_WIDTH = 36.0  # ps, the paper's σ_ol: each vertex fit has this term, lest one wild vertex set the widths


def scale_factors(side: str) -> tuple[str, str]:
    return f"s0_{side}", f"s1_{side}"


@dataclass
class Calibration:
    setup: Setup
    values: dict[str, float]
    errors: dict[str, float] = field(default_factory=dict)  # of those fitted; NaN at a limit, or if invalid
    failures: list[str] = field(default_factory=list)  # the fits that did not converge, and why
    threads: int | None = None

    @property
    def components(self) -> PaperComponents:
        return PaperComponents(self.setup.form, self.setup.kinematics)

    def estimate(self, name: str) -> Estimate:
        return Estimate(self.values[name], self.errors[name])

    def parameter_set(self, source: str = "") -> ParameterSet:
        errors = {name: 0.0 if math.isnan(error) else error for name, error in self.errors.items()}
        kept = [name for name in self.values if name in errors or not _is_non_primary(name)]
        return ParameterSet.model_validate(
            {
                "form": self.setup.form,
                "source": source,
                "detector": self.setup.detector,
                "detector_id": self.setup.detector_id,
                "kinematics": self.setup.kinematics,
                "parameters": {n: {"value": self.values[n], "error": errors.get(n, 0.0)} for n in kept},
            }
        )

    def fit(
        self, what: str, density: Callable[[Values, Any], Number], blocks: list[Any], names: Iterable[str]
    ) -> None:
        """Fit the named parameters, with all others as they stand. `f_far` is the fit's own."""
        names = list(names)
        if not blocks:  # a detector may have no vertices of some kind; the starting values then do no harm
            self.errors |= {name: math.nan for name in names if name in self.values}
            return
        values = self.values | {"f_far": 1e-3}
        ranges = {name: LIMITS.get(name) or limits(name) for name in names}
        result = minimise(Likelihood(density, blocks, values, names, limits=ranges, threads=self.threads))
        for name in names:
            if name in self.values:
                self.values[name] = result.values[name]
                self.errors[name] = result.errors[name] if result.valid else math.nan
        shares = [result.values[name] for name in names if name.startswith("f_ol_")]
        # A small sample may have no outliers. That is a result, though it leaves nothing to minimise.
        without_outliers = shares and not any(shares) and result.reason == ALL_HELD
        if not (result.valid or without_outliers):
            self.failures.append(f"In the fit of {what}, {result.reason}.")

    def fit_vertices(
        self, what: str, events: dict[str, Columns], names: Iterable[str], non_primary: bool = False
    ) -> None:
        """Fit the residuals of the vertices that `events` has under "sig" and "tag"."""
        components = self.components

        def density(p: Values, block: tuple[str, Group]) -> Number:
            side, group = block
            mixture = components.tag(p, group) if non_primary else components.detector(p, group, side)
            x = group.columns[f"{side}_dz"] / self.setup.kinematics.cm_per_ps
            return (1.0 - p["f_far"]) * vertex_density(x, mixture) + p["f_far"] * gauss(x, _FAR_WIDTH)

        blocks = []
        for side, columns in events.items():
            needed = [*components.vertex_columns(side), f"{side}_dz", "sig_charge"]
            blocks += [(side, group) for group in split({name: columns[name] for name in needed})]
        self.fit(what, density, blocks, [*names, "f_far"])


def _is_non_primary(name: str) -> bool:
    return any(f"_{species}_" in name for species in SPECIES)


def fit_detector(modes: Sequence[Mode], setup: Setup, threads: int | None = None) -> Calibration:
    """R_ful and R_asc, from the samples without secondaries."""
    start = load_set(_STARTING_SETS[setup.form]).values | {"s_tail": 4.0, "f_tail": 0.05}
    if setup.form == "h":
        start["s_np"] = 1.0  # it scales all time constants, which float here
    calibration = Calibration(setup, start, threads=threads)
    special = joined([mode.special.selected for mode in modes])
    for side in SIDES:
        multi = {side: of_kind(special, "multi", side)}
        calibration.fit_vertices(f"multi-track {SIDE_NAMES[side]}", multi, scale_factors(side))
    singles = {side: of_kind(special, "single", side) for side in SIDES}
    calibration.fit_vertices("single-track vertices", singles, SINGLE_TRACK)
    return calibration


def fit_non_primary(calibration: Calibration, modes: Sequence[Mode]) -> None:
    """R_np of each B species that the nominal samples hold, with R_asc fixed."""
    nominal = joined([mode.nominal.selected for mode in modes])
    for species in SPECIES:
        events = take(nominal, (nominal["sig_charge"] != 0) == (species == "bplus"))
        for kind in KINDS if len(events["dt"]) else ():
            names = non_primary_names(calibration.setup.form, species, kind)
            what = f"R_np of {SPECIES_NAMES[species]}, {kind}-track"
            vertices = {"tag": of_kind(events, kind, "tag")}
            calibration.fit_vertices(what, vertices, names, non_primary=True)
            if _mirror_flat_tails(calibration.values, names):
                calibration.fit_vertices(what, vertices, names, non_primary=True)


def _mirror_flat_tails(values: dict[str, float], names: Iterable[str]) -> bool:
    """|τ⁰ + τ¹σ| has a false minimum with τ⁰ < 0 and τ¹ at its limit, 0. From −τ⁰, τ¹ is free to rise."""
    offsets = [name for name in names if name.startswith("tau0_") and name.replace("tau0", "tau1") in LIMITS]
    trapped = [name for name in offsets if values[name.replace("tau0", "tau1")] < -0.01 * values[name]]
    values |= {name: -values[name] for name in trapped}
    return bool(trapped)


def fit_outliers(calibration: Calibration, modes: Sequence[Mode]) -> None:
    """Eq. (30), from Δt as in the paper, but with the generated lifetimes and all else fixed."""
    resolution = Resolution(calibration.parameter_set())
    blocks = []
    for sample in (mode.nominal for mode in modes):
        for group in split(resolution.columns(sample.selected) | {"dt": sample.selected["dt"]}, most=30_000):
            tau = sample.generated[f"tau_{group.species}"]
            blocks.append((group, resolution.components.terms(resolution.values, group, tau, None).exp))

    def density(p: Values, block: tuple[Group, np.ndarray]) -> Number:
        group, signal = block
        share = p[f"f_ol_{group.kind}"]
        return (1.0 - share) * signal + share * resolution.components.outliers(p, group.columns["dt"])

    calibration.values |= {"sigma_ol": 15.0, "f_ol_multi": 1e-3, "f_ol_single": 1e-2}
    calibration.fit("outliers", density, blocks, OUTLIERS)


def calibrate(modes: Sequence[Mode], setup: Setup, threads: int | None = None) -> Calibration:
    """One set of parameters for all these decays."""
    calibration = fit_detector(modes, setup, threads)
    fit_non_primary(calibration, modes)
    fit_outliers(calibration, modes)
    return calibration
