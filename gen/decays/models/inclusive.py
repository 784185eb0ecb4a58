"""The mass of the hadrons X in inclusive b → u and b → s decays.

It is m² = P₊P₋, with the light-cone momenta P± = E ∓ |p| of X. P₊ comes from the b quark's Fermi motion, with
the exponential shape function, and from gluon radiation, with the exponentiated first order of b → sγ.
"""

import math
from collections.abc import Sequence

import numpy as np

from y4s.core.records import Floats
from y4s.gen.decays.curves import make_curve
from y4s.gen.decays.layout import NODES

USUAL = 4.8, 1.29, 0.22  # m_b in GeV, the shape function's power a, and α_s: the master table's, for VUB
LIGHTEST_STRANGE = 1.1  # GeV; below it lie the K and K*, which have lines of their own


def _radiated(alpha_s: float) -> tuple[Floats, Floats]:
    """The part of the b's mass that gluons add to P₊, and the probability of each value."""
    edges = np.geomspace(1e-4, 1.0, 120)
    log = np.log(edges)
    exponent = 2 * log**2 + 7 * log + 31 / 3 - edges * (10 + edges - 2 * edges**2 / 3 + (edges - 4) * log)
    below = np.exp(-alpha_s / (3 * math.pi) * exponent)
    return edges * 0.96, np.diff(below, prepend=0.0)  # the middle of each step


def mass_curve(
    parent: float, low: float, high: float, parameters: Sequence[float], with_photon: bool,
    weights: Sequence[float],
) -> Floats:  # fmt: skip
    """`weights` alternates a mass and the factor from that mass on, as VUB's arguments do."""
    m_b, power, alpha_s = parameters
    binding = parent - m_b
    masses = np.linspace(low, high, NODES)
    z = np.ones(1) if with_photon else (np.arange(40) + 0.5) / 40  # the quark's energy over m_b/2
    minus = (z * m_b + binding)[:, None]
    plus = masses**2 / minus
    gluon, chances = _radiated(alpha_s)
    fermi = np.maximum(plus[..., None] - (z * m_b)[:, None, None] * gluon, 0.0) / binding
    shape = (fermi**power * np.exp(-(1 + power) * fermi)) @ chances
    density = (z**2 * (3 - 2 * z)) @ (shape * masses / minus * (plus <= minus))
    if weights:
        density *= np.array(weights[1::2])[np.maximum(np.searchsorted(weights[::2], masses) - 1, 0)]
    return make_curve(masses, density)
