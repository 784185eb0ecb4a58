"""The `[detector]` table of a detector file. Lengths are in cm and momenta in GeV; `_deg` marks degrees."""

import math
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from y4s.core.beams import Beams
from y4s.core.errors import InputError
from y4s.core.settings import Section

MAX_LAYERS = 40
SPECIES = ("electron", "muon", "pion", "kaon", "proton")
SILICON_X0 = 21.82  # g/cm²


def _ascending(values: tuple[float, ...]) -> tuple[float, ...]:
    if any(low >= high for low, high in pairwise(values)):
        raise ValueError(f"the values must be in ascending order, not {list(values)}")
    return values


# The upper limits catch a number given in the wrong unit, such as µm for cm or per cent for a fraction.
Probability = Annotated[float, Field(ge=0, le=1)]
Radius = Annotated[float, Field(gt=0, le=500)]
Material = Annotated[float, Field(ge=0, le=0.1)]  # radiation lengths at normal incidence
HitError = Annotated[float, Field(ge=1e-5, le=0.1)]
Blur = Annotated[float, Field(ge=0, le=0.1)]
Shift = Annotated[float, Field(ge=-0.1, le=0.1)]
PolarAngle = Annotated[float, Field(ge=4, le=176)]
Acceptance = Annotated[tuple[PolarAngle, PolarAngle], AfterValidator(_ascending)]
Ends = tuple[Annotated[float, Field(lt=0)], Annotated[float, Field(gt=0)]]
Momenta = Annotated[
    tuple[Annotated[float, Field(ge=0, le=100)], ...],
    Field(min_length=2, max_length=100),
    AfterValidator(_ascending),
]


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


class Matching(Section):
    """How a drift-chamber track picks up its silicon hits."""

    efficiency: Probability  # that it gets any
    road: float = Field(gt=0, le=10)  # a hit is taken within this of the prediction ...
    road_sigmas: float = Field(ge=3, le=100)  # ... plus, in quadrature, this many of its errors


class Chamber(Section):
    """The drift chamber: evenly spaced measurements in a uniform gas."""

    inner_radius: Radius
    outer_radius: Radius
    z_range: Ends
    acceptance_deg: Acceptance
    wall_material: Material  # of the inner cylinder
    gas_radiation_length: float = Field(ge=100)  # cm, wires included
    layers: int = Field(ge=5, le=1000)
    stereo_layers: int = Field(ge=2, le=1000)  # those of them that also measure z
    min_layers: int = Field(ge=3)  # a track must cross so many
    resolution_rphi: HitError  # of one layer
    resolution_z: float = Field(ge=1e-5, le=5)
    efficiency_pt: Momenta
    efficiency: tuple[Probability, ...]  # at each of `efficiency_pt`

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.outer_radius <= self.inner_radius:
            raise ValueError("outer_radius must be larger than inner_radius")
        if self.stereo_layers > self.layers or self.min_layers >= self.layers:
            raise ValueError("stereo_layers cannot exceed layers, and min_layers must be below it")
        if len(self.efficiency) != len(self.efficiency_pt):
            raise ValueError("efficiency needs one value for each of efficiency_pt")
        return self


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


class DetectorSettings(Section):
    field: float = Field(ge=0.1, le=10)  # T, along +z
    tails: bool = True  # false: no hard scatters, wrong hits, decays in flight, radiation or wrong identities
    misalignment_seed: int = Field(0, ge=0, lt=2**63)  # picks the shifts of `misalignment.sensor_rms`
    layers: tuple[Annotated[Passive | Sensors, Field(discriminator="kind")], ...] = Field(
        max_length=MAX_LAYERS
    )
    scattering: Scattering
    matching: Matching
    chamber: Chamber
    calorimeter: Calorimeter
    identification: Identification

    @property
    def silicon(self) -> tuple[Sensors, ...]:
        """The layers that measure. `hits.layer` and `tracks.first_layer` count these, from 0."""
        return tuple(layer for layer in self.layers if isinstance(layer, Sensors))

    def is_no_finer_than(self, other: "DetectorSettings") -> bool:
        """It has the other's layers at the same radii, none of them thinner or with finer hits."""
        coarseness = "material", "resolution_rphi", "resolution_z", "incidence_blur"
        places = [[(layer.kind, layer.radius) for layer in each.layers] for each in (self, other)]
        return places[0] == places[1] and all(
            getattr(ours, key, 0) >= getattr(theirs, key, 0)
            for ours, theirs in zip(self.layers, other.layers, strict=True)
            for key in coarseness
        )

    def check_beams(self, beams: Beams) -> None:
        """Refuse collisions outside the innermost layer, as when their size is given in µm."""
        (x, y, z), (size_x, size_y, size_z) = beams.ip_position, beams.ip_size
        radius, (z_min, z_max) = self.layers[0].radius, self.chamber.z_range
        if math.hypot(x, y) + 5 * max(size_x, size_y) > radius or 5 * size_z > min(z - z_min, z_max - z):
            raise InputError(
                "beams.ip_position and 5 × beams.ip_size, which are in cm, must lie within "
                f"r = {radius:g} cm (the first layer) and z = {z_min:g} to {z_max:g} cm (the drift chamber)."
            )

    @model_validator(mode="after")
    def _nested(self) -> Self:
        if not self.silicon:
            raise ValueError("layers needs at least one layer of strips or pixels")
        radii = {f"layers.{index}.radius": layer.radius for index, layer in enumerate(self.layers)}
        radii["chamber.inner_radius"] = self.chamber.inner_radius
        radii["chamber.outer_radius"] = self.chamber.outer_radius
        radii["calorimeter.radius"] = self.calorimeter.radius
        for inner, outer in pairwise(radii):
            if radii[outer] <= radii[inner]:
                raise ValueError(
                    f"the parts must be in order from the beam outwards, but {outer} = {radii[outer]:g} cm "
                    f"is not outside {inner} = {radii[inner]:g} cm"
                )
        return self
