"""The five species that leave tracks, in the order of a track's likelihoods."""

from typing import TypeAlias

import numpy as np

from y4s.core.constants import TRACKED_MASSES
from y4s.core.jit import inlined

SPECIES = ("electron", "muon", "pion", "kaon", "proton")
ELECTRON, MUON, PION, KAON, PROTON = range(5)
CODES = np.array(list(TRACKED_MASSES))
MASSES = np.array(list(TRACKED_MASSES.values()))
C_TAU_PION, C_TAU_KAON = 780.45, 371.1  # cm, from the PDG
PerSpecies: TypeAlias = tuple[float, float, float, float, float]


@inlined
def species_of(pdg: int) -> int:
    """Anything else that leaves a track is a hyperon or a nucleus, and looks most like a proton."""
    species = PROTON
    for known in range(PROTON):
        species = known if abs(pdg) == CODES[known] else species
    return species
