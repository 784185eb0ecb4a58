"""The `[detector.identification]` table of a detector file. Units: cm, ps, GeV and radians."""

from itertools import pairwise
from typing import Annotated, Self

from pydantic import Field, model_validator

from y4s.core.settings import Section
from y4s.detector.quantities import Acceptance, Momenta, Probability, Radius
from y4s.detector.species import SPECIES

Relative = Annotated[float, Field(ge=1e-3, le=0.5)]  # a resolution, as a fraction
Energy = Annotated[float, Field(ge=0.01, le=10)]
Depth = Annotated[float, Field(ge=0, le=30)]  # nuclear interaction lengths at normal incidence
Prior = Annotated[float, Field(ge=0, le=1e6)]


class Ionisation(Section):
    resolution: Relative  # of dE/dx, for a track that crosses the whole chamber at 90°
    silicon_resolution: Relative  # for a track found in the silicon alone
    plateau: float = Field(ge=1.1, le=2)  # an electron's dE/dx in the gas, over the minimum
    tail: Probability  # the share of tracks whose dE/dx is spoilt by δ rays or by another track's hits


class TimeOfFlight(Section):
    radius: Radius
    acceptance_deg: Acceptance
    resolution: float = Field(ge=1, le=2000)
    efficiency: Probability
    wrong_rate: Probability  # the share of hits whose time is another particle's


class Cherenkov(Section):
    """A threshold counter, or with an `angle_resolution` one that images the ring."""

    acceptance_deg: Acceptance
    min_pt: float = Field(0.0, ge=0, le=10)
    index: float = Field(ge=1.0001, le=2)  # of refraction
    photons: float = Field(gt=0, le=1000)  # the mean number detected at β = 1
    efficiency: Probability  # the share of tracks that cross a live part
    false_light: Probability  # how often δ rays or background give a signal to a track without one
    angle_resolution: float | None = Field(None, ge=1e-5, le=0.1)  # of a whole ring at β = 1
    tail: Probability = 0.0  # the share of rings that are measured far worse

    @model_validator(mode="after")
    def _tail_has_a_ring(self) -> Self:
        if self.tail > 0 and self.angle_resolution is None:
            raise ValueError("tail is for a counter with an angle_resolution")
        return self


class Showers(Section):
    """E/p. The calorimeter's size and acceptance are those of `[detector.calorimeter]`."""

    efficiency: Probability  # of finding a track's cluster
    resolution: Relative  # of an electron's E/p at 1 GeV
    electron_tail: Probability  # the share of electrons that leak, radiate or overlap with another cluster
    ionisation_loss: Energy  # of a particle that goes through
    depth: Depth
    hadron_response: float = Field(
        ge=0.01, le=1
    )  # the median share of its energy that a hadron shower leaves


class MuonSystem(Section):
    acceptance_deg: Acceptance
    threshold: Energy  # the p_T that reaches the barrel, and the p_z that reaches an end cap
    front_loss: Energy  # a muon's energy loss in front of the iron, at normal incidence
    iron_loss: Energy  # and in all of the iron
    depth: Depth  # of the iron
    efficiency: Probability  # how often a muon is followed to the end of its range


class Decays(Section):
    """How often the daughter of a decay in flight is taken for its parent outside the chamber."""

    pion_match: Probability
    kaon_match: Probability


class Priors(Section):
    """A track's `identity` is the species with the largest prior × likelihood."""

    electron: Prior = 1.0
    muon: Prior = 1.0
    pion: Prior = 1.0
    kaon: Prior = 1.0
    proton: Prior = 1.0


class Rates(Section):
    """How often one species is taken for each other, at each momentum. The rest is taken for pions."""

    as_electron: tuple[Probability, ...] | None = None
    as_muon: tuple[Probability, ...] | None = None
    as_kaon: tuple[Probability, ...] | None = None
    as_proton: tuple[Probability, ...] | None = None


_TABLE_KEYS = ("momenta", *SPECIES)


class Identification(Section):
    """Either devices, each of which is optional, or a table of rates."""

    ionisation: Ionisation | None = None
    time_of_flight: TimeOfFlight | None = None
    cherenkov: tuple[Cherenkov, ...] = Field((), max_length=20)
    showers: Showers | None = None
    muon_system: MuonSystem | None = None
    decays: Decays | None = None
    priors: Priors | None = None

    momenta: Momenta | None = None  # in the laboratory
    electron: Rates | None = None
    muon: Rates | None = None
    pion: Rates | None = None
    kaon: Rates | None = None
    proton: Rates | None = None

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        table = [key for key, value in self if value and key in _TABLE_KEYS]
        devices = [key for key, value in self if value and key not in _TABLE_KEYS]
        if table and devices:
            raise ValueError(
                f"it mixes a table of rates ({', '.join(table)}) with devices ({', '.join(devices)}). "
                "Change the devices' settings, or use a detector file that has the table alone"
            )
        if table and (missing := [key for key in _TABLE_KEYS if key not in table]):
            raise ValueError(f"a table of rates also needs {', '.join(missing)}")
        return self

    @model_validator(mode="after")
    def _counters_do_not_overlap(self) -> Self:
        for first, second in pairwise(sorted(counter.acceptance_deg for counter in self.cherenkov)):
            if second[0] < first[1]:
                raise ValueError(f"the cherenkov counters at {list(first)}° and {list(second)}° overlap")
        return self

    @model_validator(mode="after")
    def _rates_are_probabilities(self) -> Self:
        if self.momenta is None:
            return self
        for species in SPECIES:
            given = {key: rates for key, rates in getattr(self, species) if rates is not None}
            for key, rates in given.items():
                if len(rates) != len(self.momenta):
                    raise ValueError(f"{species}.{key} needs one value for each of the momenta")
            for momentum, *rates in zip(self.momenta, *given.values(), strict=True):
                if sum(rates) > 1 + 1e-9:
                    raise ValueError(f"the rates of {species} add up to {sum(rates):g} at {momentum:g} GeV")
        return self
