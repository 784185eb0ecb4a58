"""The Wilson coefficients of b → s ℓ⁺ℓ⁻ and b → d ℓ⁺ℓ⁻, with the constants of data/rare.toml."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import NDArray

from y4s.core.records import Floats
from y4s.gen.decays.models.constants import constants

Complexes = NDArray[np.complex128]


class Wilson(NamedTuple):
    c7: Floats
    c9: Complexes
    c10: float
    c7_two_loops: Complexes  # to be added
    c9_two_loops: Complexes


def boundary() -> float:
    """The q² at which the coefficients jump."""
    given = constants("rare")["wilson"]
    return float(given["boundary"] * given["b_mass"] ** 2)


def _loop(x: Floats) -> Floats:
    """A quark loop below its threshold, with x = 4m²/q², less its logarithm of m."""
    root = np.sqrt(np.maximum(x - 1, 1e-12))
    return 8 / 27 + 4 / 9 * (x - (2 + x) * root * np.arctan(1 / root))


def wilson(q2: Floats, to_down: bool) -> Wilson:
    """As in EvtGen, the charm loop has m_c/m_b in place of its square, and so no threshold."""
    given = constants("rare")["wilson"]
    s, is_low = q2 / given["b_mass"] ** 2, q2 <= boundary()

    def either(name: str) -> Floats:
        return np.where(is_low, *given[name])

    def two_loops(name: str) -> Complexes:
        plain, log = (polyval(s, [*map(complex, given[name + key])]) for key in ("_series", "_log_series"))
        return np.where(is_low, plain + log * np.log(s), 0.0)

    charm = _loop(4 * given["charm"] / s) - 8 / 9 * math.log(given["charm"])
    light = 8 / 27 - 4 / 9 * complex(math.log(2), -math.pi)
    c9: Any = (
        either("charm_loop") * charm + either("bottom_loop") * _loop(4 / s) + either("light_loop") * light
    )
    if to_down:
        c9 += complex(given["ckm"]) * either("up_loop") * (charm - light)
    return Wilson(either("c7"), either("c9") + c9, given["c10"], two_loops("c7"), two_loops("c9"))
