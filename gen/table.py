"""A resolved decay table: what the decay files mean, before it is compiled to arrays."""

from dataclasses import dataclass, field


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
    channels: list[Channel] = field(default_factory=list)  # none: the generator does not decay it


DecayTable = dict[str, Species]
