"""The colliding beams and their luminous region, as the generator and the reconstruction both know them."""

import math
from typing import Self

from pydantic import Field, PositiveFloat, model_validator

from y4s.core.constants import M_B0, M_BPLUS
from y4s.core.jit import routine
from y4s.core.maths.fourvector import Vector3, Vector4, add, invariant_mass, norm, spatial
from y4s.core.settings import Section

B_PAIR_THRESHOLD = 2 * M_B0  # GeV
B_STAR_THRESHOLD = M_BPLUS + 5.32475  # GeV; above it B B̄* opens, which we do not generate


@routine
def collision_momentum(e_electron: float, e_positron: float, tilts: tuple[float, float]) -> Vector4:
    """The summed four-momentum. Electrons go along +z, positrons along −z, each tilted towards +x."""
    electron = e_electron, e_electron * math.sin(tilts[0]), 0.0, e_electron * math.cos(tilts[0])
    positron = e_positron, e_positron * math.sin(tilts[1]), 0.0, -e_positron * math.cos(tilts[1])
    return add(electron, positron)


class Beams(Section):
    """The `[beams]` table of a detector file."""

    electron_energy: PositiveFloat  # GeV
    positron_energy: PositiveFloat
    electron_spread: float = Field(ge=0, le=0.05)  # GeV, rms
    positron_spread: float = Field(ge=0, le=0.05)
    electron_tilt: float = Field(ge=-0.2, le=0.2)  # rad, towards +x
    positron_tilt: float = Field(ge=-0.2, le=0.2)
    ip_size: tuple[PositiveFloat, PositiveFloat, PositiveFloat]  # cm, rms of the luminous region
    ip_position: Vector3 = (0.0, 0.0, 0.0)  # cm

    @property
    def momentum(self) -> Vector4:
        """The nominal four-momentum of the Υ(4S)."""
        tilts = self.electron_tilt, self.positron_tilt
        return collision_momentum(self.electron_energy, self.positron_energy, tilts)

    @property
    def sqrt_s(self) -> float:
        return invariant_mass(self.momentum)

    @property
    def beta_gamma(self) -> float:
        return norm(spatial(self.momentum)) / self.sqrt_s

    @model_validator(mode="after")
    def _on_resonance(self) -> Self:
        if not B_PAIR_THRESHOLD < self.sqrt_s < B_STAR_THRESHOLD:
            raise ValueError(
                f"the beams give √s = {self.sqrt_s:.4f} GeV; it must lie between the B B̄ threshold, "
                f"{B_PAIR_THRESHOLD:.4f} GeV, and the B B̄* threshold, {B_STAR_THRESHOLD:.4f} GeV"
            )
        return self
