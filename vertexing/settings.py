"""The `[vertexing]` table of a detector file. The defaults are those of Tajima et al., hep-ex/0301026."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from y4s.core.beams import Beams
from y4s.core.fourvector import Vector3, spatial, unit
from y4s.core.settings import Section


class VertexingSettings(Section):
    """Lengths are in cm."""

    constraint: Literal["ip-profile", "ip-tube", "b-tube", "none"] = "ip-profile"
    flight_smear: float = Field(default=0.0021, ge=0, le=1)  # stands for a B's unknown transverse flight
    tube_smear: float = Field(
        default=0.0002, ge=0, le=1
    )  # the same for "b-tube", where the direction is measured
    ip_offset: Vector3 = (0.0, 0.0, 0.0)  # the IP that the fits assume, minus the true one
    dt_axis: Literal["z", "boost"] = "z"

    # The silicon hits that a track needs to enter a B vertex.
    min_3d_hits: int = Field(default=1, ge=0, le=100)  # layers with both an r-φ and a z hit
    min_rphi_hits: int = Field(default=1, ge=0, le=100)
    min_z_hits: int = Field(default=2, ge=0, le=100)
    max_first_layer: int | None = Field(
        default=None, ge=0, le=100
    )  # a hit in this layer or inside it, from 0

    # The signal side.
    leptons_only: bool = True  # with J/ψ or ψ(2S) → ℓℓ, no other track enters the vertex
    max_daughter_chi2: PositiveFloat = 20.0  # χ²/ndf of a D or K_S vertex, for its pseudo-track to be used
    mass_constraints: bool = True
    photon_cone: float = Field(default=0.05, ge=0, le=1)  # rad; photons this near an electron are added back

    # The tag side.
    max_track_z_error: PositiveFloat = 0.05
    max_track_distance: PositiveFloat = 0.05  # from the signal vertex, in r-φ
    kshort_window: float = Field(
        default=0.015, ge=0, le=0.2
    )  # GeV either side of the K_S mass; 0 for no veto
    kshort_min_flight: NonNegativeFloat = 0.05  # in r-φ
    max_reduced_chi2: PositiveFloat = 20.0
    lepton_momentum: NonNegativeFloat = 1.1  # GeV in the cms; the fastest lepton above it is never pruned

    # The selection. Belle's later analyses cut on h and on the errors along the Δt axis.
    max_xi: PositiveFloat = 100.0
    max_h: PositiveFloat | None = None
    max_multi_track_error: PositiveFloat | None = None
    max_single_track_error: PositiveFloat | None = None
    max_dt: PositiveFloat = 70.0  # ps

    def axis(self, beams: Beams) -> Vector3:
        """The unit vector along which Δt is measured."""
        return unit(spatial(beams.momentum)) if self.dt_axis == "boost" else (0.0, 0.0, 1.0)
