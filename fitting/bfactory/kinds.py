"""The lifetime, mixing and CP fits."""

from collections.abc import Mapping, Sequence
from typing import Any

from y4s.core.columns import joined
from y4s.core.errors import InputError
from y4s.core.records import Columns
from y4s.fitting.bfactory import plots
from y4s.fitting.bfactory.decay_fit import DecayFit, TaggedFit
from y4s.fitting.bfactory.distributions import uneven_tags
from y4s.fitting.bfactory.likelihood import DecayLikelihood
from y4s.fitting.bfactory.sample_checks import Mismatches, check_one_cp, fitted_modes
from y4s.fitting.engine.dual import Number, Values
from y4s.fitting.engine.parameters import Parameter
from y4s.fitting.engine.result import FitResult
from y4s.fitting.engine.samples import FitSample
from y4s.fitting.resolution.function import Resolution


class LifetimeFit(DecayFit):
    name = "lifetime"
    floating = ("tau_b0", "tau_bplus")
    floats_resolution = True


class MixingFit(TaggedFit):
    name = "mixing"
    required = ("q", "sig_flavour")
    signals: tuple[str, ...] = ("flavour",)
    floating = ("delta_m", "w_*")
    linear = ("*w_?",)
    background_asymmetry = True

    def unusable(self, columns: Columns) -> dict[str, Any]:
        eigenstate = {"with a CP eigenstate, which shows no flavour": columns["sig_flavour"] == 0}
        return super().unusable(columns) | eigenstate

    def amplitudes(self, p: Values, columns: Columns) -> tuple[Number, Number]:
        return 0.0, -1.0 * columns["sig_flavour"]

    def tag_sign(self, columns: Columns) -> Any:
        """+1 for opposite flavours and −1 for the same."""
        return -columns["q"] * columns["sig_flavour"]

    def plot(self, result: FitResult) -> Any:
        return plots.plot_mixing(result)


class CPFit(TaggedFit):
    name = "cp"
    usual_decay = "jpsi-ks"
    signals = ("cp",)
    optional = (*TaggedFit.optional, "sig_flavour", "cp_eigenvalue")
    parameters = dict.fromkeys("SA", Parameter(0.0, floats=True, measured=True, start=0.0, physical=(-1, 1)))
    linear = ("S", "A")

    def unusable(self, columns: Columns) -> dict[str, Any]:
        specific = {"with a flavour-specific decay (sig_flavour ≠ 0)": columns.get("sig_flavour", 0) != 0}
        return super().unusable(columns) | specific

    def amplitudes(self, p: Values, columns: Columns) -> tuple[Number, Number]:
        return -columns.get("cp_eigenvalue", -1.0) * p["S"], p["A"]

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


DECAY_FITS = {kind.name: kind for kind in (LifetimeFit(), MixingFit(), CPFit())}


def fit_samples(
    kind: str, tables: Sequence[Any], model: Resolution | Sequence[Resolution], **options: Any
) -> FitResult:
    """Fit tables of events, as `y4s.fit` does once it has read them. The options are DecayLikelihood's."""
    asked = {name: options.pop(name) for name in ("minos", "systematics") if name in options}
    return DecayLikelihood(DECAY_FITS[kind], tables, model, **options).fit(**asked)
