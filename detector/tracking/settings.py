"""The tables of a detector file that say how tracks are found. Lengths are in cm and momenta in GeV."""

from typing import Self

from pydantic import Field, model_validator

from y4s.core.settings import Section
from y4s.detector.quantities import Acceptance, Ends, HitError, Material, Momenta, Probability, Radius


class Matching(Section):
    """How a drift-chamber track picks up its silicon hits."""

    efficiency: Probability  # that a fast track gets any
    slow_pt: float = Field(0.0, ge=0, le=1)  # at this p_T β, that efficiency is halved
    wrong_rate: Probability = 0.0  # that all its z hits belong to something else ...
    wrong_window: float = Field(0.5, gt=0, le=5)  # ... which lies within ± this of the track in z
    road: float = Field(gt=0, le=10)  # a hit is taken within this of the prediction ...
    road_sigmas: float = Field(ge=3, le=100)  # ... plus, in quadrature, this many of its errors


class Chamber(Section):
    """The drift chamber: evenly spaced measurements in a uniform gas."""

    inner_radius: Radius
    outer_radius: Radius
    z_range: Ends
    acceptance_deg: Acceptance
    edge_deg: float = Field(0.0, ge=0, le=30)  # the efficiency falls to 0 over so much, inside each end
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
        if 2 * self.edge_deg > self.acceptance_deg[1] - self.acceptance_deg[0]:
            raise ValueError("edge_deg cannot exceed half of the acceptance")
        if self.stereo_layers > self.layers or self.min_layers >= self.layers:
            raise ValueError("stereo_layers cannot exceed layers, and min_layers must be below it")
        if len(self.efficiency) != len(self.efficiency_pt):
            raise ValueError("efficiency needs one value for each of efficiency_pt")
        return self


class SiliconAlone(Section):
    """A finder for the slow tracks that the drift chamber misses."""

    efficiency: Probability
    min_hits: int = Field(ge=3, le=100)  # layers with both an r-φ and a z hit
    max_pt: float = Field(gt=0, le=100)


class FakeTracks(Section):
    duplicate_rate: Probability  # that a track which curls up in the chamber is found a second time
    beam_rate: float = Field(ge=0, le=5)  # electrons and protons from beam background, in an event
    beam_protons: Probability  # the protons' share of them
    beam_energy: float = Field(gt=0, le=1)  # their mean kinetic energy
    beam_z_spread: float = Field(gt=0, le=100)  # the rms of their origins on the first layer
