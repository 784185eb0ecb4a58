"""The `[vertexing]` table of a detector file. The defaults are those of Tajima et al., hep-ex/0301026."""

from collections.abc import Callable
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat

from y4s.core.beams import Beams
from y4s.core.constants import MAX_H, MAX_XI
from y4s.core.errors import InputError
from y4s.core.maths.fourvector import Vector3, spatial, unit
from y4s.core.settings import Section

MIN_BETA_GAMMA = 0.1  # the B's own motion, βγ = 0.06, is ignored in Δt
SELECTION_CUTS = ("max_xi", "max_h", "max_multi_track_error", "max_single_track_error", "max_dt")

Offset = Annotated[float, Field(ge=-1, le=1)]


class VertexingSettings(Section):
    """Lengths are in cm."""

    constraint: Literal["ip-profile", "ip-tube", "b-tube", "none"] = "ip-profile"
    flight_smear: float = Field(default=0.0021, ge=0, le=1)  # stands for a B's unknown transverse flight
    tube_smear: float = Field(default=0.0002, ge=0, le=1)  # the same, where "b-tube" knows the direction
    ip_offset: tuple[Offset, Offset, Offset] = (0.0, 0.0, 0.0)  # the fits' IP minus the true one
    dt_axis: Literal["z", "boost"] = "z"

    # The silicon hits that a track needs to enter a B vertex.
    min_3d_hits: int = Field(default=1, ge=0, le=100)  # layers with both an r-φ and a z hit
    min_rphi_hits: int = Field(default=1, ge=0, le=100)
    min_z_hits: int = Field(default=2, ge=0, le=100)
    max_first_layer: int | None = Field(default=None, ge=0, le=100)  # a hit in this layer or inside it

    # The signal side.
    leptons_only: bool = True  # with J/ψ or ψ(2S) → ℓℓ, no other track enters the vertex
    max_daughter_chi2: PositiveFloat = 20.0  # χ²/ndf of a D or K_S vertex, for its pseudo-track to be used
    reject_bad_charm: bool = False  # a D above that χ² loses the candidate, not just its pseudo-track
    mass_constraints: bool = True
    photon_cone: float = Field(default=0.05, ge=0, le=1)  # rad; photons this near an electron are added back

    # The tag side.
    max_track_z_error: PositiveFloat = 0.05
    max_track_distance: PositiveFloat = 0.05  # from the signal vertex, in r-φ
    kshort_window: float = Field(default=0.015, ge=0, le=0.2)  # ± GeV about the K_S mass; 0 for no veto
    kshort_min_flight: NonNegativeFloat = 0.05  # in r-φ
    max_reduced_chi2: PositiveFloat = 20.0
    lepton_momentum: NonNegativeFloat = 1.1  # GeV in the cms; the fastest lepton above it is never pruned

    # The selection. Belle's later analyses cut on h and on the errors along the Δt axis.
    max_xi: PositiveFloat | None = MAX_XI
    max_h: PositiveFloat | None = None
    max_multi_track_error: PositiveFloat | None = None
    max_single_track_error: PositiveFloat | None = None
    max_dt: PositiveFloat = 70.0  # ps

    def with_quality_cut(self, is_like_belle: Callable[[], bool]) -> Self:
        """Unless `max_xi` is given: the paper's cut on ξ where ξ has Belle's scale, and else one on h.

        ξ grows with less material or finer hits, so its cut would throw away a better detector's good
        vertices. h has the scale of a χ²/ndf in any detector.
        """
        if "max_xi" in self.model_fields_set or (self.constraint != "b-tube" and is_like_belle()):
            return self
        max_h = self.max_h if "max_h" in self.model_fields_set else MAX_H
        return self.model_copy(update={"max_xi": None, "max_h": max_h})

    def axis(self, beams: Beams) -> Vector3:
        """The unit vector along which Δt is measured."""
        along_boost = self.dt_axis == "boost"
        beta_gamma = beams.beta_gamma if along_boost else beams.momentum[3] / beams.sqrt_s
        if beta_gamma < MIN_BETA_GAMMA:
            raise InputError(
                f"The beams give βγ = {beta_gamma:.3f} along vertexing.dt_axis = '{self.dt_axis}', and Δt "
                f"needs at least {MIN_BETA_GAMMA}. The electrons go along +z, so give them the higher energy."
            )
        return unit(spatial(beams.momentum)) if along_boost else (0.0, 0.0, 1.0)

    def check_layers(self, n_layers: int) -> None:
        """Refuse a hit requirement that no track can meet with so many layers of silicon."""
        for name in ("min_3d_hits", "min_rphi_hits", "min_z_hits"):
            if getattr(self, name) > n_layers:
                raise InputError(
                    f"No track can have vertexing.{name} = {getattr(self, name)} hits in {n_layers} "
                    f"layer{'s' * (n_layers > 1)} of silicon. Lower it, or add layers."
                )
