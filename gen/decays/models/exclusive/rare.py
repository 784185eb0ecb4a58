"""The currents of the rare exclusive decays of a b quark, for `dilepton.py`. See data/rare.toml."""

import functools
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyval

from y4s.core.records import Floats
from y4s.gen.decays.models.constants import constants
from y4s.gen.decays.models.exclusive.form_factors import Arguments, Transition
from y4s.gen.decays.models.wilson import Complexes, wilson
from y4s.gen.particles import codes_of

_B_QUARK = 4.4  # GeV, in the photon's vertex
_FROM_DOWN_QUARK = "pi+", "pi0", "eta", "eta'", "rho+", "rho0", "omega"
_KSTAR_SERIES = 5.280, 0.892  # the masses that define z in the form "series"


@functools.cache
def form_factor_sets(meson: int) -> dict[int, dict[str, Any]]:
    """Those of BTOSLLBALL, by its argument."""
    sets = constants("rare")["set"]
    return {each["number"]: each for each in sets if abs(meson) in codes_of(each["mesons"].split())}


def _z(mass: float, m: float, q2: Floats | float) -> Floats:
    above, centre = np.sqrt((mass + m) ** 2 - q2), np.sqrt(2 * (mass + m) * np.sqrt(mass * m))
    return (above - centre) / (above + centre)


def _form_factor(form: str, row: list[Any], t: Transition) -> Any:
    start, *rest = row
    match form:
        case "exponential":
            return start * np.exp(polyval(t.q2 / t.parent.mass**2, [0, *rest]))
        case "rational":
            return start / polyval(t.q2 / t.parent.mass**2, [1, *rest])
        case "poles":
            return np.sum([r / (1 - t.q2 / m2) ** n for r, m2, n in np.reshape(row, (-1, 3))], axis=0)
        case "series":
            z, z0 = _z(*_KSTAR_SERIES, t.q2), _z(*_KSTAR_SERIES, 0.0)
            return start / (1 - t.q2 / rest[0] ** 2) * (1 + rest[1] * (z - z0 + (z**2 - z0**2) / 2))
    return start * polyval(t.q2, [1, *rest[:-1]]) ** rest[-1]


def _form_factors(t: Transition, chosen: dict[str, Any]) -> list[Floats]:
    """f₊ f₀ f_T, or A₁ A₂ V A₀ T₁ T₂ T₃."""
    m = t.meson.mass
    factors = [_form_factor(chosen["form"], row, t) for row in chosen["rows"]]
    total, squares = t.parent.mass + m, t.parent.mass**2 - m**2
    if chosen["form"] == "poles" and t.meson.two_spin:
        factors[-1] = squares * (factors[-1] - factors[-2]) / t.q2
    if chosen["form"] != "quark":
        return factors
    if t.meson.two_spin == 0:
        plus, minus, s = factors
        return [plus, plus + minus * t.q2 / squares, -total * s]
    f, a_plus, g, a_minus, g_plus, g_minus, h = factors
    a0, t2 = (f + squares * a_plus + t.q2 * a_minus) / (2 * m), -g_plus - t.q2 * g_minus / squares
    return [f / total, -total * a_plus, total * g, a0, -g_plus, t2, total**2 * (g_minus / squares - h / 2)]


def _charged_leptons(t: Transition, chosen: dict[str, Any]) -> Complexes:
    factors, c = _form_factors(t, chosen), wilson(t.q2, abs(t.meson.pdg) in codes_of(_FROM_DOWN_QUARK))
    r, x = t.r, t.q2 / t.parent.mass**2
    photon: Any = 2 * _B_QUARK / t.parent.mass * (c.c7 + c.c7_two_loops)
    c9: Any = c.c9 + c.c9_two_loops
    if t.meson.two_spin == 0:
        plus, zero, tensor = factors
        zero = 2 * zero - plus * (1 - x / (1 - r * r))  # EvtGen's current has p_B in place of p_B + p_X
        vector, axial = t.scalar(c9 * plus + photon * tensor / (1 + r), 0.0), t.scalar(plus, zero)
    else:
        a1, a2, v, a0, t1, t2, t3 = factors
        with_a1, with_a2 = (1 - r) * t2 / x, t3 / (1 - r) + (1 + r) * t2 / x
        vector = t.vector(
            c9 * a1 + photon * with_a1, c9 * a2 + photon * with_a2, c9 * v + photon * (1 + r) * t1 / x, 0.0
        )
        axial = t.vector(a1, a2, v, a0)
    return np.array([vector - c.c10 * axial, vector + c.c10 * axial])


def ball(t: Transition, arguments: Arguments) -> Complexes:
    """BTOSLLBALL. Its argument numbers the form factors."""
    return _charged_leptons(t, form_factor_sets(t.meson.pdg)[int(arguments[0]) if arguments else 1])


def ali(t: Transition, _: Arguments) -> Complexes:
    """BTOSLLALI: the first form factors of the K or the K*, whatever the meson."""
    return _charged_leptons(t, form_factor_sets(323 if t.meson.two_spin else 321)[1])


def _left_handed(amplitudes: Any) -> Complexes:
    return np.array([amplitudes, np.zeros_like(amplitudes)], complex)


def neutrinos(t: Transition, _: Arguments) -> Complexes:
    """KNUNU and KSTARNUNU_REV."""
    mass, z = t.parent.mass, _z(t.parent.mass, t.m, t.q2)
    if t.meson.two_spin == 0:
        given = constants("rare")["kaon_neutrinos"]
        _, a1, a2 = series = given["series"]
        pole = 1 - t.q2 / (mass + given["pole_gap"]) ** 2
        return _left_handed(t.scalar(polyval(z, [*series, (2 * a2 - a1) / 3]) / pole, 0.0))
    rows, past = constants("rare")["kstar_neutrinos"], z - _z(mass, t.m, 0.0)
    v, a1, a12 = (polyval(past, rows[f][1:]) / (1 - t.q2 / rows[f][0] ** 2) for f in ("v", "a1", "a12"))
    plus, _, minus, none = t.vector(a1, 0.0, v, 0.0)
    return _left_handed([plus, 8 * mass * t.m * a12, minus, none])


def photon_and_leptons(t: Transition, arguments: Arguments) -> Complexes:
    """LNUGAMMA: form factors ∝ 1/E above a least energy E of the photon. A fourth argument makes F_A zero."""
    energy = (t.parent.mass**2 - t.q2) / (2 * t.parent.mass)
    size, none = np.sqrt(t.q2) * (energy > arguments[0]), np.zeros_like(energy)
    return _left_handed([-size if max(arguments[3:], default=0) > 0 else none, none, size, none])
