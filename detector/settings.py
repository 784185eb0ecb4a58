"""The `[detector]` table of a detector file."""

import math
from itertools import pairwise
from typing import Annotated, Self

from pydantic import Field, model_validator

from y4s.core.beams import Beams
from y4s.core.errors import InputError
from y4s.core.settings import Section
from y4s.detector.calorimeter.settings import Calorimeter, Klongs
from y4s.detector.identification.settings import Identification
from y4s.detector.material.settings import Hadronic, Passive, Scattering, Sensors
from y4s.detector.tracking.settings import Chamber, FakeTracks, Matching, SiliconAlone

MAX_LAYERS = 40
_CARBON_X0 = 42.7  # g/cm²


class DetectorSettings(Section):
    field: float = Field(ge=0.1, le=10)  # T, along +z
    tails: bool = True  # false leaves only Gaussian errors and inefficiencies, so that pulls are standard
    conversions: bool = False  # of photons, in the layers
    misalignment_seed: int = Field(0, ge=0, lt=2**63)  # picks the shifts of `misalignment.sensor_rms`
    layers: tuple[Annotated[Passive | Sensors, Field(discriminator="kind")], ...] = Field(
        max_length=MAX_LAYERS
    )
    scattering: Scattering
    hadronic: Hadronic | None = None
    matching: Matching
    chamber: Chamber
    silicon_alone: SiliconAlone | None = None
    fake_tracks: FakeTracks | None = None
    calorimeter: Calorimeter
    klongs: Klongs | None = None
    identification: Identification

    @property
    def silicon(self) -> tuple[Sensors, ...]:
        """The layers that measure. `hits.layer` and `tracks.first_layer` count these, from 0."""
        return tuple(layer for layer in self.layers if isinstance(layer, Sensors))

    @property
    def cylinders(self) -> tuple[Passive | Sensors, ...]:
        """The layers, and then the drift chamber's inner wall."""
        radius, material = self.chamber.inner_radius, self.chamber.wall_material
        wall = Passive(kind="passive", radius=radius, material=material, radiation_length=_CARBON_X0)
        return *self.layers, wall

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
    def _every_part_can_work(self) -> Self:
        alone, timing = self.silicon_alone, self.identification.time_of_flight
        if alone and alone.min_hits > len(self.silicon):
            raise ValueError(
                f"silicon_alone.min_hits cannot exceed the {len(self.silicon)} layers of silicon"
            )
        if timing and timing.radius < self.chamber.outer_radius:
            raise ValueError("identification.time_of_flight.radius is in cm, and must be outside the chamber")
        return self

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
