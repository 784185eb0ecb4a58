"""What the public calls and the commands ask of a kind of fit."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from y4s.core.errors import InputError
from y4s.fitting.engine.parameters import FitLikelihood
from y4s.fitting.engine.result import FitResult
from y4s.fitting.engine.samples import FitSample
from y4s.fitting.engine.toy_ensemble import ToyFit


class FitKind(ABC):
    name: str
    options: tuple[str, ...] = ()  # those of the commands `fit` and `toys` that not every kind takes

    @abstractmethod
    def likelihood(self, samples: Sequence[FitSample], **options: Any) -> FitLikelihood: ...

    @abstractmethod
    def toys(self, n_events: int | None, simulate: Any, **options: Any) -> ToyFit:
        """`simulate(decay, n_events, **settings)` sets up the full chain, for a kind that needs it."""

    @abstractmethod
    def plot(self, result: FitResult) -> Any:
        """A matplotlib Figure."""

    def plot_blind(self, result: FitResult) -> Any:
        """One that shows no asymmetry."""
        raise InputError(f"the fit '{self.name}' has no blind plot")
