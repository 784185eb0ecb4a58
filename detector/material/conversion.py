"""Photons that convert into e⁺e⁻ in the layers."""

import math

from y4s.core import random
from y4s.core.constants import M_ELECTRON
from y4s.core.jit import inlined, routine
from y4s.core.maths.fourvector import Vector3, moved, norm, position_of, scaled
from y4s.core.records import Record, Records
from y4s.detector.incoming import CONVERTED, derive, set_motion
from y4s.detector.material.layers import covers

# The rate is 7/9 for each X0 at high energy. 1/(1 + E½/E) follows its fall in light materials to about 10%.
_RATE, _HALF_ENERGY = 7 / 9, 0.016  # GeV
_SOFTEST = 0.005  # GeV; a softer pair is never seen
_LONGEST_PATH = 20.0  # through a layer, over its thickness
_LONGEST_LAYER = 10.0  # |z|/r; the photons beyond go down the beam pipe


@routine
def _share(rng: Record) -> float:
    """The electron's share x of the energy follows 1 − (4/3) x (1 − x)."""
    while True:  # each try succeeds 78% of the time
        x, height = random.uniform_pair(rng)
        if height < 1.0 - 4.0 / 3.0 * x * (1.0 - x):
            return x


@routine
def _make_pair(photon: Record, point: Vector3, rng: Record, pair: Records) -> None:
    """Both go along the photon: their opening angle, about m/E, is lost in their scattering."""
    share = _share(rng)
    for i in range(2):
        lepton = pair[i]
        derive(lepton, photon, CONVERTED + i)
        set_motion(lepton, point, scaled((photon.px, photon.py, photon.pz), 1.0 - share if i else share))
        lepton.mass, lepton.charge, lepton.pdg = M_ELECTRON, 2 * i - 1, -11 if i else 11


@routine
def _place(photon: Record, layers: Records, depth: float) -> tuple[bool, Vector3]:
    """Whether the photon's line passes so many X0, and just behind which layer."""
    origin, momentum = position_of(photon), (photon.px, photon.py, photon.pz)
    pt2, radius2 = photon.px**2 + photon.py**2, photon.x**2 + photon.y**2
    along = photon.x * photon.px + photon.y * photon.py
    for index in range(len(layers)):
        layer = layers[index]
        radius = layer.radius * (1.0 + 1e-9)
        if radius2 < radius**2:
            outwards = math.sqrt(along**2 + pt2 * (radius**2 - radius2))  # r p_r, in the layer
            point = moved(origin, momentum, (outwards - along) / pt2)
            if abs(point[2]) < _LONGEST_LAYER * radius and covers(layer, math.atan2(point[1], point[0])):
                depth -= layer.material * min(norm(momentum) * radius / outwards, _LONGEST_PATH)
                if depth < 0.0:
                    return True, point
    return False, origin


@inlined
def convert(photon: Record, layers: Records, material: float, rng: Record, pair: Records) -> bool:
    """Whether the photon converts; if so, `pair` starts with its leptons. `material` sums the layers'."""
    random.start_in(rng, photon.key, random.CONVERSIONS, photon.stream)
    chance, pt2 = random.uniform(rng), photon.px**2 + photon.py**2
    energy2 = pt2 + photon.pz**2
    # Most are too far from converting to need their line. The bound holds within 60° of heading outwards.
    if chance**2 * pt2 > (2.0 * _RATE * material) ** 2 * energy2 or energy2 < _SOFTEST**2 or pt2 == 0.0:
        return False
    depth = -math.log1p(-chance) * (1.0 + _HALF_ENERGY / math.sqrt(energy2)) / _RATE
    converts, point = _place(photon, layers, depth)
    if converts:
        _make_pair(photon, point, rng, pair)
    return converts
