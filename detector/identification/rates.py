"""Particle identification, drawn from a table of efficiencies and fake rates."""

import numpy as np

from y4s.core import random
from y4s.core.jit import inlined, routine
from y4s.core.jit.lanes import LANES, lane
from y4s.core.records import Floats, Record
from y4s.detector.curves import locate, value_at
from y4s.detector.identification.settings import Identification
from y4s.detector.species import CODES, MASSES, PION, SPECIES


def identification_table(identification: Identification) -> Floats:
    """Row 0 holds the momenta, and row 1 + 5 × true + seen the rate at each. Pions' rows stay empty."""
    table = np.zeros((1 + len(SPECIES) ** 2, len(identification.momenta)))
    table[0] = identification.momenta
    for true, species in enumerate(SPECIES):
        for key, rates in getattr(identification, species):
            table[1 + len(SPECIES) * true + SPECIES.index(key.removeprefix("as_"))] = rates or 0.0
    return table


@inlined
def _draw(rates: Floats, species: int, momentum: float, rng: Record) -> int:
    """The species that a track is taken for."""
    place = locate(rates, momentum)
    chance = random.uniform(rng)
    for seen in range(len(CODES)):
        chance -= value_at(rates, 1 + len(CODES) * species + seen, place)
        if chance < 0.0:
            return seen
    return PION


@routine
def identify(flights: Record, rates: Floats, tails: bool, tracks: Record) -> None:
    """Give each track that was found its species and mass."""
    for i in range(LANES):
        flight, track = lane(flights, i), lane(tracks, i)
        if track.found:
            random.start_in(flight, flight.key, random.IDENTIFICATION, flight.stream)
            track.species = _draw(rates, flight.species, flight.p, flight) if tails else flight.species
            track.mass = MASSES[track.species]
