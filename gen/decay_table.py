"""A resolved decay table: what the decay files mean, before it is compiled to arrays."""

import math
from dataclasses import dataclass, field
from typing import Any

from y4s.gen.settings import ModelDescription

UPSILON, VIRTUAL_PHOTON = "Upsilon(4S)", "vpho"
B0, B_PLUS = B_MESONS = 511, 521  # PDG codes


@dataclass(frozen=True)
class Isobar:
    """One term of PTO3P, in the pair of daughters that leaves out the bachelor."""

    shape: str  # EvtGen's word
    bachelor: int  # its place on the line
    value: complex = 1
    spin: int = 0
    mass: float = 0.0  # GeV
    width: float = 0.0
    numbers: tuple[float, ...] = ()  # what else the shape takes
    radii: tuple[float, ...] = (0.0, 0.0)  # 1/GeV, of the barriers at its decay and at its birth
    limits: tuple[float, ...] = (0.0, math.inf)  # of the pair's mass


@dataclass(frozen=True)
class IsobarModel:
    """With `conjugate` terms, those are a B̄⁰'s and the others a B⁰'s, and the decay depends on time."""

    terms: tuple[Isobar, ...]
    conjugate: tuple[Isobar, ...] = ()
    delta_m: float = 0.0  # 1/s
    q_over_p: complex = 1


@dataclass(frozen=True)
class Channel:
    """One line of a Decay block, with its symbols and model aliases replaced."""

    fraction: float  # normalised within its block
    daughters: tuple[str, ...]  # keys of the table
    model: str
    arguments: tuple[float, ...]
    radiates: bool  # after the PHOTOS switches
    where: str  # "file:line", for messages
    isobars: IsobarModel | None = None  # PTO3P's arguments
    own: ModelDescription | None = None  # if the model is the user's
    is_mirrored: bool = False  # CDecay made the line, so the user's model describes its CP conjugate
    has_flag: bool = False  # the line itself says PHOTOS or FSR


@dataclass
class Species:
    """A particle, an alias of one, or a parton of a quark-level line."""

    name: str
    pdg: int
    conjugate: str  # the antiparticle's key in the table
    three_charge: int
    two_spin: int
    mass: float  # GeV
    width: float  # GeV
    lifetime: float  # ps; infinite for a stable particle
    mass_min: float  # the line shape's range
    mass_max: float
    is_alias: bool = False
    line_shape: str = "relativistic"  # or "nonrelativistic", "flat"
    birth_factor: bool = True  # whether the line shape has the momentum factor of the decay that makes it
    decay_factor: bool = True  # and that of its own decay
    barrier_radius: float = 3.0  # 1/GeV, of the Blatt–Weisskopf factors
    partial_waves: dict[tuple[str, ...], int] = field(default_factory=dict)  # sorted daughters → forced L
    channels: list[Channel] = field(default_factory=list)  # none: the generator does not decay it

    def copy(self) -> "Species":
        own: dict[str, Any] = {"partial_waves": dict(self.partial_waves), "channels": [*self.channels]}
        return Species(**vars(self) | own)


DecayTable = dict[str, Species]
