"""The momentum of a K_L, of which the detector gives only the direction."""

import math

import numpy as np
from numpy.typing import NDArray

from y4s.core.candidates import KLONG
from y4s.core.constants import M_B0, M_BPLUS, M_KSHORT
from y4s.core.jit import routine
from y4s.core.maths.fourvector import Vector3, Vector4, dot, minkowski, momentum_of, on_shell, scaled, spatial
from y4s.core.records import Record, Records

_SHOWER_COSINE = math.cos(0.15)  # a cone that holds its shower, with the errors of both directions


@routine
def lone_klong(tree: Records) -> int:
    """The node whose momentum the B's mass can give: the only K_L, if it is from the B vertex. Else −1."""
    count, found = 0, -1
    for i in range(len(tree)):
        if tree[i].kind == KLONG:
            count, found = count + 1, i
    return found if count == 1 and tree[found].origin == 0 else -1


@routine
def b_mass(charge: float) -> float:
    return M_B0 if charge == 0 else M_BPLUS


@routine
def _heading(cluster: Record) -> Vector3:
    sin_theta = math.sin(cluster.theta)
    return sin_theta * math.cos(cluster.phi), sin_theta * math.sin(cluster.phi), math.cos(cluster.theta)


@routine
def take_shower(cluster: Record, photons: Records, taken: NDArray[np.bool_]) -> None:
    """A K_L's shower in the crystals is among the photons too. A tagger must not count it as the tag B's."""
    heading = _heading(cluster)
    for k in range(len(photons)):
        taken[k] |= dot(heading, spatial(momentum_of(photons[k]))) > _SHOWER_COSINE * photons[k].e


@routine
def klong_momentum(cluster: Record, others: Vector4, b_charge: float) -> Vector4:
    """The K_L towards a KLONG that makes a B's mass with the `others`; NaN if there is none.

    (others + K)² = m_B² is a quadratic in the K_L's momentum. A second, slower solution exists only where
    the K_L is slow in the others' frame and they fly its way.
    """
    heading, mass = _heading(cluster), b_mass(b_charge)
    product = 0.5 * (mass**2 - minkowski(others, others) - M_KSHORT**2)  # others · K
    along = dot(spatial(others), heading)
    transverse2 = others[0] ** 2 - along**2
    discriminant = product**2 - M_KSHORT**2 * transverse2
    if not (product > 0.0 and discriminant >= 0.0 and transverse2 > 0.0):
        return math.nan, math.nan, math.nan, math.nan
    p = (product * along + others[0] * math.sqrt(discriminant)) / transverse2
    return on_shell(scaled(heading, p if p > 0.0 else math.nan), M_KSHORT)
