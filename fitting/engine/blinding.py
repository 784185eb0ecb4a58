"""Results whose asymmetries are hidden behind offsets that a phrase fixes."""

import hashlib
import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from y4s.core.errors import InputError, option
from y4s.fitting.engine.parameters import FitLikelihood
from y4s.fitting.engine.plots import title_of
from y4s.fitting.engine.result import FitResult

_NEVER_HIDDEN = "tau_b0", "tau_bplus", "delta_m"  # a plot of Δt would give them away
_SMALLEST_OFFSET, _LARGEST_OFFSET = 0.1, 1.0


@dataclass
class BlindResult(FitResult):
    """It holds neither the phrase, nor the true values, nor the likelihood."""

    # For the plot: the events, with the hidden parameters where the fit started. It is not pickled.
    _stand_in: FitResult | None = field(default=None, repr=False, compare=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_stand_in": None}

    def plot(self) -> Any:
        """The events summed over their tags."""
        if self._stand_in is None:
            raise InputError("a copy of a blind result has no events to plot")
        likelihood = self._stand_in.likelihood
        figure = likelihood.kind.plot_blind(self._stand_in)
        figure.suptitle(f"BLIND:  {title_of(self, likelihood.measured)}")
        figure.set_figwidth(max(figure.get_figwidth(), 2.3 * len(likelihood.measured)))  # for that title
        return figure


def hidden_names(likelihood: FitLikelihood, phrase: Any) -> list[str]:
    if not (isinstance(phrase, str) and phrase.strip()):
        raise InputError(f"{option('blind')} takes a phrase, which fixes the offsets")
    if not (names := [name for name in likelihood.measured if name not in _NEVER_HIDDEN]):
        raise InputError(f"{option('blind')} hides asymmetries such as S and A, and none floats in this fit")
    for name in likelihood.constraints.keys() & names:
        raise InputError(
            f"a constraint on {name} would reveal its offset. In a blind fit, fix it or leave it free"
        )
    return names


def _offset(phrase: str, name: str) -> float:
    """That of C is minus that of A."""
    if name == "C":
        return -_offset(phrase, "A")
    digest = hashlib.sha256(f"{name}:{phrase}".encode(errors="surrogatepass")).digest()
    x = int.from_bytes(digest[:8]) / 2**63 - 1.0
    return math.copysign(_SMALLEST_OFFSET + (_LARGEST_OFFSET - _SMALLEST_OFFSET) * abs(x), x)


def _without_limits(result: FitResult, names: list[str]) -> FitResult:
    """An interval that ends at a known limit gives the value away, and so does an error taken from it."""
    likelihood = result.likelihood
    limits = dict(zip(likelihood.names, likelihood.limits, strict=True))

    def ends(name: str) -> Any:
        return result.values[name] + np.array([*result.minos.get(name, ()), *result.profile.get(name, ())])

    if not (telling := [name for name in names if np.isclose(ends(name)[:, None], limits[name]).any()]):
        return result
    return replace(
        result,
        errors=result.errors | {name: 2.0 ** math.ceil(math.log2(result.errors[name])) for name in telling},
        minos={name: each for name, each in result.minos.items() if name not in telling},
        profile={name: each for name, each in result.profile.items() if name not in telling},
        notes=[*result.notes, f"To stay blind, the errors of {', '.join(telling)} are rounded up."],
    )


def blinded(result: FitResult, names: list[str], phrase: str) -> BlindResult:
    """Also hides what follows a hidden value: −ln L, its correlations, and its systematic shifts."""
    result, likelihood = _without_limits(result, names), result.likelihood
    likelihood.forget()
    # A fit with reversed tags is invalid, and with the corrected one it would give the offset away.
    shown = {n: result.values[n] + _offset(phrase, n) if result.valid else math.nan for n in names}
    shown |= {name: math.nan for name in names if name in result.held}
    is_hidden = np.isin(list(result.errors), names)
    correlation = np.where(is_hidden[:, None] != is_hidden, np.nan, result.correlation)
    totals = {name: {"all": result.systematic_error(name)} for name in names if name in result.systematics}
    started = {name: result.values[name] for name in likelihood.values} | {
        n: likelihood.values[n] for n in names
    }
    stand_in = replace(result, values=started, errors={}, correlation=np.zeros((0, 0)), nll=math.nan)
    changes: dict[str, Any] = {
        "values": result.values | shown,
        "correlation": correlation,
        "nll": math.nan,
        "systematics": result.systematics | totals,
        "notes": [*result.notes, f"BLIND: {', '.join(names)} are shifted by offsets that the phrase fixes."],
        "inputs": result.inputs | {"blind": names},
        "likelihood": None,
    }
    return BlindResult(**vars(result) | changes, _stand_in=replace(stand_in, systematics={}))
