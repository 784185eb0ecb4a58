"""The kinds of fit, by name."""

from y4s.core.errors import InputError, did_you_mean
from y4s.fitting.bfactory.amplitudes.angular import AngularFit
from y4s.fitting.bfactory.kinds import DECAY_FITS
from y4s.fitting.engine.kind import FitKind
from y4s.fitting.hadron.kinds import HadronFit, HadronMassFit

KINDS: dict[str, FitKind] = {
    k.name: k for k in (*DECAY_FITS.values(), AngularFit(), HadronFit(), HadronMassFit())
}


def register_fit(kind: type[FitKind]) -> type[FitKind]:
    """A class decorator that gives a new kind of fit to `y4s.fit`, `y4s.likelihood` and `y4s.toys`."""
    KINDS[kind.name] = kind()
    return kind


def fit_kind(name: str) -> FitKind:
    if name not in KINDS:
        hint = did_you_mean(str(name), KINDS)
        raise InputError(f"the fit must be one of {', '.join(KINDS)}, not '{name}'.{hint}")
    return KINDS[name]
