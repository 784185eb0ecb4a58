"""The simplest identification: a species drawn from a table of efficiencies and fake rates."""

import numpy as np

from y4s.core import random
from y4s.core.jit import inlined, routine
from y4s.core.records import Floats, Record
from y4s.detector.curves import locate, value_at
from y4s.detector.identification.settings import Identification
from y4s.detector.species import PION, SPECIES, PerSpecies

_COUNT = len(SPECIES)


def rates_table(identification: Identification) -> Floats:
    """Row 0 holds the momenta, and row 1 + 5 × true + seen the rate at each. It is empty without a table."""
    if identification.momenta is None:
        return np.zeros((0, 0))
    rates = np.zeros((_COUNT, _COUNT, len(identification.momenta)))
    for true, species in enumerate(SPECIES):
        for key, given in getattr(identification, species):
            rates[true, SPECIES.index(key.removeprefix("as_"))] = given or 0.0
    rates[:, PION] = np.maximum(1.0 - rates.sum(axis=1), 0.0)
    return np.vstack([identification.momenta, *rates])


@inlined
def _rate(rates: Floats, true: int, seen: int, place: tuple[int, float]) -> float:
    return value_at(rates, 1 + _COUNT * true + seen, place)


@routine
def draw_from_rates(flight: Record, rates: Floats) -> tuple[int, PerSpecies]:
    """The species that a track is taken for, and how often each species is taken for that."""
    random.start_in(flight, flight.key, random.IDENTIFICATION, flight.stream)
    place, chance, seen = locate(rates, flight.p), random.uniform(flight), PION
    for other in range(_COUNT):
        chance -= 0.0 if other == PION else _rate(rates, flight.species, other, place)
        if chance < 0.0:
            seen = other
            break
    return seen, (
        _rate(rates, 0, seen, place),
        _rate(rates, 1, seen, place),
        _rate(rates, 2, seen, place),
        _rate(rates, 3, seen, place),
        _rate(rates, 4, seen, place),
    )
