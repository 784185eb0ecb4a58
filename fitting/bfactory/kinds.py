"""The lifetime, mixing and CP fits, each a case of the general rate."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from y4s.core.columns import joined
from y4s.core.errors import InputError
from y4s.core.records import Columns
from y4s.fitting.bfactory import plots
from y4s.fitting.bfactory.decay_fit import DecayFit, TaggedFit
from y4s.fitting.bfactory.distributions import uneven_tags
from y4s.fitting.bfactory.general_rate import MIXING, Coefficients, is_usual
from y4s.fitting.bfactory.likelihood import DecayLikelihood
from y4s.fitting.bfactory.sample_checks import Mismatches, check_one_cp, fitted_modes
from y4s.fitting.engine.dual import Number, Values, choose, clip, sqrt, value_of
from y4s.fitting.engine.parameters import Parameter
from y4s.fitting.engine.result import FitResult
from y4s.fitting.engine.samples import FitSample
from y4s.fitting.resolution.function import Resolution

_MIXING_DEPARTURES = "dgamma", "z", "q_over_p"


def _coefficient(usual: float) -> Parameter:
    return Parameter(usual, measured=True, physical=(-1, 1), usual=usual)


class LifetimeFit(DecayFit):
    """`A_dgamma` is the coefficient of sinh for a CP eigenstate; other decays have none."""

    name = "lifetime"
    floating = ("tau_b0", "tau_bplus")
    floats_resolution = True
    optional = ("sig_flavour",)
    parameters = {"dgamma_over_gamma": MIXING["dgamma_over_gamma"], "A_dgamma": _coefficient(0.0)}  # noqa: RUF012
    departures = (*DecayFit.departures, "dgamma")

    def generated(self, group: Mapping[str, Any], event: Columns) -> dict[str, float | None]:
        has_sinh = "dgamma" in group["departures"] and group["kind"] != "flavour"
        return super().generated(group, event) | ({"A_dgamma": group.get("A_dgamma")} if has_sinh else {})

    def coefficients(self, p: Values, columns: Columns) -> Coefficients:
        if is_usual(p):
            return Coefficients()
        return Coefficients(sinh=p["A_dgamma"] * (columns.get("sig_flavour", 0) == 0))


class MixingFit(TaggedFit):
    """A final state that both flavours reach has an S, and an A other than ±1.

    As in Belle's papers, "plus" is D*⁺π⁻, which mostly comes from a B̄0 and has sig_flavour = −1.
    """

    name = "mixing"
    required = ("q", "sig_flavour")
    signals: tuple[str, ...] = ("flavour", "both")
    departures: tuple[str, ...] = (*_MIXING_DEPARTURES, "suppressed")
    parameters: Mapping[str, Parameter] = {
        **dict.fromkeys(["S_plus", "S_minus", "A_dgamma_plus", "A_dgamma_minus"], _coefficient(0.0)),
        "A_plus": _coefficient(1.0),
        "A_minus": _coefficient(-1.0),
    }
    floating: tuple[str, ...] = ("delta_m", "w_*")
    linear = ("*w_?",)
    background_asymmetry = True
    prefix = ""  # of the names in `parameters`

    def unusable(self, columns: Columns) -> dict[str, Any]:
        eigenstate = {"with a CP eigenstate, which shows no flavour": columns["sig_flavour"] == 0}
        return super().unusable(columns) | eigenstate

    def generated(self, group: Mapping[str, Any], event: Columns) -> dict[str, float | None]:
        names = [name for name in MixingFit.parameters if "dgamma" not in name or _shows_sinh(group)]
        own = {self.prefix + name: group.get(name) for name in names} if group["kind"] != "cp" else {}
        return super().generated(group, event) | own

    def coefficients(self, p: Values, columns: Columns) -> Coefficients:
        def by_state(name: str) -> Number:
            both = p[f"{self.prefix}{name}_minus"], p[f"{self.prefix}{name}_plus"]
            return 0.0 if both == (0, 0) else choose((columns["sig_flavour"] < 0).view(np.int8), both)

        return Coefficients(1.0, by_state("A_dgamma"), by_state("A"), by_state("S"))

    def tag_sign(self, columns: Columns) -> Any:
        """+1 for opposite flavours and −1 for the same."""
        return -columns["q"] * columns["sig_flavour"]

    def plot(self, result: FitResult) -> Any:
        return plots.plot_mixing(result)


class ControlFit(MixingFit):
    """A control sample is another decay, so it must not share S± and A± with a signal that has them."""

    name = "control"
    prefix = "control_"
    parameters = {f"control_{name}": entry for name, entry in MixingFit.parameters.items()}  # noqa: RUF012


class DstarPiFit(MixingFit):
    name = "dstar-pi"
    usual_decay = "dstar-pi"
    floating = ("S_plus", "S_minus", "w_*")

    def plot(self, result: FitResult) -> Any:
        signs: dict[str, plots.Sign] = {
            "sig_flavour = −1 ($D^{*+}\\pi^-$)": lambda columns: columns["q"] * (columns["sig_flavour"] < 0),
            "sig_flavour = +1 ($D^{*-}\\pi^+$)": lambda columns: columns["q"] * (columns["sig_flavour"] > 0),
            "Both": lambda columns: columns["q"],
        }
        return plots.plot_classes(result, signs)


class CPFit(TaggedFit):
    """The coefficient of sinh is `sinh_sign` × √(1 − S² − A²). Its sign is +1 for J/ψ K_S if cos 2φ1 > 0."""

    name = "cp"
    usual_decay = "jpsi-ks"
    counts_timeless = True
    signals = ("cp",)
    optional = (*TaggedFit.optional, "sig_flavour", "cp_eigenvalue")
    departures = _MIXING_DEPARTURES
    parameters = {  # noqa: RUF012
        **dict.fromkeys("SA", Parameter(0.0, floats=True, measured=True, start=0.0, physical=(-1, 1))),
        "sinh_sign": Parameter(1.0, (-1, 1), measured=True, usual=1.0),
    }
    linear = ("S", "A")

    def unusable(self, columns: Columns) -> dict[str, Any]:
        specific = {"with a flavour-specific decay (sig_flavour ≠ 0)": columns.get("sig_flavour", 0) != 0}
        return super().unusable(columns) | specific

    def generated(self, group: Mapping[str, Any], event: Columns) -> dict[str, float | None]:
        values = super().generated(group, event)
        if not _shows_sinh(group):
            return values
        s, a, sinh = (group.get(name) for name in ("S", "A", "A_dgamma"))
        # A sum over states, such as a photon's helicities, lies inside the unit sphere.
        if s is None or a is None or sinh is None or abs(s * s + a * a + sinh * sinh - 1) > 1e-6:
            return values | {"sinh_sign": None}
        return values | {"sinh_sign": float(np.copysign(1, -event.get("cp_eigenvalue", -1) * sinh))}

    def coefficients(self, p: Values, columns: Columns) -> Coefficients:
        sign, sinh = -columns.get("cp_eigenvalue", -1.0), 0.0
        if not is_usual(p):
            size = sqrt(clip(1.0 - p["S"] * p["S"] - p["A"] * p["A"], 1e-12, 1.0))
            sinh = sign * np.copysign(1.0, value_of(p["sinh_sign"])) * size
        return Coefficients(1.0, sinh, p["A"], sign * p["S"])

    def tag_sign(self, columns: Columns) -> Any:
        return -columns["q"] * columns.get("cp_eigenvalue", -1)

    def examine(
        self, samples: Sequence[FitSample], tables: Sequence[Columns], found: Mismatches
    ) -> dict[str, Any]:
        check_one_cp(samples, tables, found)
        shared = [name for name in ("q", "r", "w", "dw", "weight") if all(name in rows for rows in tables)]
        together = joined(
            [{name: rows[name] for name in shared} for rows in tables]
        )  # a file may hold one sign
        found.add(", ".join(sample.label for sample in samples), uneven_tags(together))
        return {"modes": fitted_modes(samples, tables)}

    def truth(self, generated: Mapping[str, Any]) -> dict[str, float]:
        if generated.get("S") is None or generated.get("A") is None:
            raise InputError("it has no single S and A, so it cannot make CP toys")
        return super().truth(generated)


def _shows_sinh(group: Mapping[str, Any]) -> bool:
    """Without ΔΓ and z, the coefficient of sinh has no effect."""
    return bool({"dgamma", "z"} & group["departures"].keys())


DECAY_FITS = {kind.name: kind for kind in (LifetimeFit(), MixingFit(), CPFit(), DstarPiFit())}
DecayFit.control_kind = ControlFit()


def fit_samples(
    kind: str, tables: Sequence[Any], model: Resolution | Sequence[Resolution], **options: Any
) -> FitResult:
    """Fit tables of events, as `y4s.fit` does once it has read them. The options are DecayLikelihood's."""
    asked = {name: options.pop(name) for name in ("minos", "systematics") if name in options}
    return DecayLikelihood(DECAY_FITS[kind], tables, model, **options).fit(**asked)
