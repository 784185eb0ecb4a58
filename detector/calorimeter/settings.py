"""The `[detector.calorimeter]` table of a detector file. Lengths are in cm and energies in GeV."""

from pydantic import Field

from y4s.core.settings import Section
from y4s.detector.quantities import Acceptance, Blur, Ends, Probability, Radius


class Calorimeter(Section):
    """A barrel with two end caps. σ_E/E = noise/E ⊕ stochastic/E^¼ ⊕ constant."""

    radius: Radius
    z_range: Ends
    acceptance_deg: Acceptance
    threshold: float = Field(gt=0, le=1)  # on the measured energy
    efficiency: Probability
    noise: Blur
    stochastic: float = Field(ge=0, le=0.3)
    constant: Blur
    position_resolution: float = Field(ge=0, le=10)  # at 1 GeV; it falls as 1/√E
