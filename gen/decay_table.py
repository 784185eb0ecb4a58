"""A resolved decay table: what the decay files mean, before it is compiled to arrays."""

from dataclasses import dataclass, field

UPSILON, VIRTUAL_PHOTON = "Upsilon(4S)", "vpho"
B0, B_PLUS = B_MESONS = 511, 521  # PDG codes


@dataclass(frozen=True)
class Channel:
    """One line of a Decay block, with its symbols and model aliases replaced."""

    fraction: float  # normalised within its block
    daughters: tuple[str, ...]  # keys of the table
    model: str
    arguments: tuple[float, ...]
    radiates: bool  # after the PHOTOS switches
    where: str  # "file:line", for messages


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


DecayTable = dict[str, Species]
