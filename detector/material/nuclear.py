"""Collisions of charged hadrons with nuclei.

A hadron gets chances to collide at the highest rate that any has, and takes each with its own share of that.
So only the few with a chance need their cross-section.
"""

import math

import numpy as np

from y4s.core import random
from y4s.core.jit import routine
from y4s.core.records import Record
from y4s.detector.curves import locate, value_at
from y4s.detector.material.settings import Hadronic
from y4s.detector.species import KAON, PION

# Inelastic cross-sections on a light nucleus, over that of a fast proton. They are recalled, to about 20%.
# The pions' peak is the Δ. A K⁺ has an s̄ quark and forms no hyperon, so it collides less than a K⁻.
_CROSS_SECTIONS = np.array(
    [
        [0.10, 0.20, 0.30, 0.50, 0.80, 1.00, 2.00, 4.00],  # p, GeV
        [0.70, 1.45, 1.65, 1.10, 1.00, 1.05, 0.90, 0.80],  # π±
        [0.35, 0.40, 0.45, 0.50, 0.62, 0.70, 0.70, 0.68],  # K⁺
        [2.50, 2.00, 1.60, 1.25, 1.15, 1.25, 0.90, 0.78],  # K⁻
        [0.50, 1.60, 1.30, 0.95, 0.92, 1.00, 1.05, 1.00],  # p
        [3.50, 3.20, 2.60, 2.00, 1.80, 1.65, 1.40, 1.25],  # p̄
    ]
)
_LARGEST = float(_CROSS_SECTIONS[1:].max())
_ELASTIC_KICK, _INELASTIC_KICK = 0.12, 0.35  # GeV, rms: ħ over the size of a nucleus, and of a nucleon


def collision_length(hadronic: Hadronic) -> float:
    """The mean g/cm² between two chances to collide."""
    return hadronic.interaction_length / ((1 + hadronic.elastic_ratio) * _LARGEST)


@routine
def collides(species: int, positive: bool, p: float, rng: Record) -> bool:
    """Whether a hadron takes its chance."""
    row = 1 if species == PION else (2 if species == KAON else 4) + (0 if positive else 1)
    return _LARGEST * random.uniform(rng) < value_at(_CROSS_SECTIONS, row, locate(_CROSS_SECTIONS, p))


@routine
def collision(p: float, tracker: Record, rng: Record) -> tuple[float, float]:
    """The momentum of the charged hadron that goes on, 0 if none does, and the tangent of its kink."""
    spread = math.sqrt(random.exponential(rng))
    if random.uniform(rng) < tracker.elastic_share:
        return p, _ELASTIC_KICK * spread / p
    if random.uniform(rng) >= tracker.survival:
        return 0.0, 0.0
    p *= 0.2 + 0.7 * random.uniform(rng)
    return p, _INELASTIC_KICK * spread / p
