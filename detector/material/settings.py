"""The layers of a detector file, and what happens in them. Lengths are in cm; `_deg` marks degrees."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from y4s.core.settings import Section
from y4s.detector.quantities import Acceptance, Blur, HitError, Material, Probability, Radius, Shift

SILICON_X0 = 21.82  # g/cm²


def _an_arc(ends: tuple[float, float]) -> tuple[float, float]:
    if not 0 < ends[1] - ends[0] <= 360:
        raise ValueError("the azimuths must ascend, by 360 at most; across φ = 0, write [-30, 30]")
    return ends


Azimuth = Annotated[float, Field(ge=-360, le=360)]
Arc = Annotated[tuple[Azimuth, Azimuth], AfterValidator(_an_arc)]


class Passive(Section):
    """A thin cylinder of material about the z axis."""

    kind: Literal["passive"]
    radius: Radius
    material: Material
    radiation_length: float = Field(SILICON_X0, ge=1, le=100)  # g/cm²; gives the mass, for the energy loss


class Misalignment(Section):
    """Where a layer really is, relative to where the track fit takes it to be."""

    x: Shift = 0.0
    y: Shift = 0.0
    z: Shift = 0.0
    radius: Shift = 0.0
    rotation: float = Field(default=0.0, ge=-0.01, le=0.01)  # rad, about z
    z_scale: float = Field(default=0.0, ge=-0.01, le=0.01)  # the relative stretch along z
    sensor_rms: Blur = 0.0  # of each sensor's own shift in r, r-φ and z


class Sensors(Section):
    """A cylinder of silicon. The two sides of strips lose or mistake hits separately, pixels together."""

    kind: Literal["strips", "pixels"]
    radius: Radius
    material: Material
    radiation_length: float = Field(SILICON_X0, ge=1, le=100)
    acceptance_deg: Acceptance  # polar angles of the sensors' ends, seen from the origin
    azimuth_deg: Arc | None = None  # where its ladders are, if not all around
    resolution_rphi: HitError  # at normal incidence
    resolution_z: HitError
    incidence_blur: Blur = 0.0  # times the tangent of the angle of incidence, added in quadrature
    efficiency: Probability
    wrong_hit_rate: Probability = 0.0
    wrong_hit_window: float = Field(0.04, gt=0, le=0.5)  # a wrong hit is flat within ± this of the track
    ladders: int = Field(1, ge=1, le=1000)  # the tiling matters only to `misalignment.sensor_rms`
    sensors_per_ladder: int = Field(1, ge=1, le=1000)
    misalignment: Misalignment = Misalignment()


class Scattering(Section):
    """Single scatters beyond the Gaussian core, with Rutherford's 1/θ³ spectrum."""

    hard_probability: float = Field(ge=0, le=0.5)  # in each layer crossed
    hard_threshold: float = Field(ge=1, le=20)  # the smallest such angle, in widths of the core


class Hadronic(Section):
    """Collisions of hadrons with the layers' nuclei."""

    interaction_length: float = Field(ge=10, le=1e4)  # g/cm², for inelastic collisions of fast protons
    elastic_ratio: float = Field(ge=0, le=2)  # elastic collisions for each inelastic one
    survival: Probability  # that a charged hadron goes on from an inelastic one
