"""What hadrons and muons leave in the crystals."""

import math

from y4s.core import random
from y4s.core.jit import inlined
from y4s.core.maths.fourvector import Vector3, unit
from y4s.core.records import Record
from y4s.detector.calorimeter.geometry import blurred

_IONISATION = 0.2  # GeV, of a fast particle in 30 cm of CsI


@inlined
def free_energy(particle: Record) -> float:
    """What it can release: a meson's mass too, a baryon's not, and an antibaryon's twice."""
    energy = math.sqrt(particle.px**2 + particle.py**2 + particle.pz**2 + particle.mass**2)
    if abs(particle.pdg) == 13 or particle.pdg > 1000:
        return float(energy - particle.mass)
    return float(energy + particle.mass) if particle.pdg < -1000 else energy


@inlined
def interacts(hadrons: Record, particle: Record, rng: Record) -> bool:
    """Starts the particle's stream, from which the functions below draw."""
    random.start_in(rng, particle.key, random.HADRON_SHOWERS, particle.stream)
    return bool(random.uniform(rng) < hadrons.interaction and abs(particle.pdg) != 13)


@inlined
def deposit(
    hadrons: Record, particle: Record, showers: bool, impact: Vector3, rng: Record
) -> tuple[float, Vector3]:
    """The energy and the place of its own cluster. A shower's share is flat from 0 to twice the mean."""
    if showers:
        energy = 2.0 * hadrons.share * random.uniform(rng) * free_energy(particle)
    elif particle.charge != 0:
        energy = min(_IONISATION * (1.0 + 0.1 * random.normal(rng)), free_energy(particle))
    else:
        return 0.0, impact
    return energy, blurred(impact, unit(impact), hadrons.spread, rng)


@inlined
def split_off(hadrons: Record, particle: Record, impact: Vector3, rng: Record) -> tuple[float, Vector3]:
    """The same for a fragment of its shower that lands some way off. Most often it has no energy."""
    chance, share = random.uniform_pair(rng)
    if chance >= hadrons.split_off:
        return 0.0, impact
    energy = min(-hadrons.split_off_energy * math.log(share), hadrons.share * free_energy(particle))
    return energy, blurred(impact, unit(impact), hadrons.split_off_spread, rng)
