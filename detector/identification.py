"""Particle identification, drawn from a table of efficiencies and fake rates."""

import numpy as np

from y4s.core import random
from y4s.core.constants import M_ELECTRON, M_KAON, M_MUON, M_PION, M_PROTON
from y4s.core.jit import inlined, routine
from y4s.core.records import Floats, Record
from y4s.detector.curves import locate, value_at

ELECTRON, MUON, PION, KAON, PROTON = range(5)
CODES = np.array([11, 13, 211, 321, 2212])
MASSES = np.array([M_ELECTRON, M_MUON, M_PION, M_KAON, M_PROTON])


@routine
def species_of(pdg: int) -> int:
    """Anything else that leaves a track is a hyperon or a nucleus, and looks most like a proton."""
    for species in range(PROTON):
        if abs(pdg) == CODES[species]:
            return species
    return PROTON


@inlined
def identify(rates: Floats, species: int, momentum: float, rng: Record) -> int:
    """The species that a track is taken for."""
    place = locate(rates, momentum)
    chance = random.uniform(rng)
    for seen in range(len(CODES)):
        chance -= value_at(rates, 1 + len(CODES) * species + seen, place)
        if chance < 0.0:
            return seen
    return PION
