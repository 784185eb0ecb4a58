"""The `[detector.calorimeter]` and `[detector.klongs]` tables. Lengths are in cm and energies in GeV."""

from typing import Self

from pydantic import Field, model_validator

from y4s.core.settings import Section
from y4s.detector.quantities import Acceptance, Blur, Ends, Momenta, Probability, Radius


class HadronShowers(Section):
    """What hadrons, and particles without a track, leave in the crystals."""

    interaction: Probability  # that a hadron showers in them
    share: float = Field(ge=0, le=0.5)  # of its energy that they then see, on average
    spread: float = Field(gt=0, le=20)  # of the cluster about the impact point, in each direction
    split_off: Probability  # that a shower makes a second cluster
    split_off_spread: float = Field(ge=0, le=100)
    split_off_energy: float = Field(ge=0, le=1)  # the mean


class BeamClusters(Section):
    """Photons from lost beam particles, with an exponential spectrum."""

    rate: float = Field(ge=0, le=200)  # in an event, of any energy
    energy: float = Field(gt=0, le=1)  # the mean


class Calorimeter(Section):
    """A barrel with two end caps. σ_E/E = noise/E ⊕ stochastic/E^¼ ⊕ constant, before any leakage."""

    radius: Radius
    z_range: Ends
    acceptance_deg: Acceptance
    gaps_deg: tuple[Acceptance, ...] = Field((), max_length=20)
    threshold: float = Field(gt=0, le=1)  # on the measured energy
    efficiency: Probability
    noise: Blur
    stochastic: float = Field(ge=0, le=0.3)
    constant: Blur
    position_resolution: float = Field(ge=0, le=10)  # at 1 GeV; it falls as 1/√E
    leakage: Blur = 0.0  # the mean share of a 1 GeV shower that escapes; it falls as 1/E^¼
    front_material: float = Field(0.0, ge=0, le=3)  # X0 between the drift chamber's gas and the crystals
    front_loss: Blur = 0.0  # the mean energy that a pair from a conversion there leaves in it
    merge_distance: float = Field(0.0, ge=0, le=50)  # nearer showers make one cluster
    hadrons: HadronShowers | None = None
    beam_clusters: BeamClusters | None = None


class Klongs(Section):
    """Clusters of neutral hadrons: showers in the crystals, or else in the iron of the muon system."""

    crystal_threshold: float = Field(gt=0, le=10)  # the least energy of a shower in the crystals
    acceptance_deg: Acceptance  # of the muon system, as are the next three
    energies: Momenta  # that a hadron can release
    efficiency: tuple[Probability, ...]
    resolution: float = Field(gt=0, le=0.2)  # rad in each direction
    split_off: Probability  # that a hadron with a track leaves a cluster away from it
    split_off_spread: float = Field(ge=0, le=1)  # rad in each direction
    beam_rate: float = Field(ge=0, le=20)  # clusters from beam background in an event

    @model_validator(mode="after")
    def _one_for_each(self) -> Self:
        if len(self.efficiency) != len(self.energies):
            raise ValueError(f"efficiency needs one value for each of the {len(self.energies)} energies")
        return self
