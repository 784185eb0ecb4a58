"""The `[detector.identification]` table of a detector file. Momenta are in GeV."""

from typing import Self

from pydantic import model_validator

from y4s.core.settings import Section
from y4s.detector.quantities import Momenta, Probability
from y4s.detector.species import SPECIES


class Rates(Section):
    """How often one species is taken for each other, at each momentum. The rest is taken for pions."""

    as_electron: tuple[Probability, ...] | None = None
    as_muon: tuple[Probability, ...] | None = None
    as_kaon: tuple[Probability, ...] | None = None
    as_proton: tuple[Probability, ...] | None = None


class Identification(Section):
    momenta: Momenta  # in the laboratory
    electron: Rates
    muon: Rates
    pion: Rates
    kaon: Rates
    proton: Rates

    @model_validator(mode="after")
    def _are_probabilities(self) -> Self:
        for species in SPECIES:
            given = {key: rates for key, rates in getattr(self, species) if rates is not None}
            for key, rates in given.items():
                if len(rates) != len(self.momenta):
                    raise ValueError(f"{species}.{key} needs one value for each of the momenta")
            for momentum, *rates in zip(self.momenta, *given.values(), strict=True):
                if sum(rates) > 1 + 1e-9:
                    raise ValueError(f"the rates of {species} add up to {sum(rates):g} at {momentum:g} GeV")
        return self
