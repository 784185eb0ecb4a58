"""Scora and Isgur's quark model, ISGW2, for decays to ground-state mesons. Constant factors are left out."""

import math
from typing import NamedTuple

from y4s.core.records import Floats
from y4s.gen.decays.models.form_factors import Arguments, Transition


class _Parent(NamedTuple):
    quark: float  # constituent masses, GeV
    spectator: float
    beta: float  # the wave function's size, GeV
    mass: float  # averaged over the hyperfine partners


class _Meson(NamedTuple):
    quark: float
    beta: float
    mass: float
    flavours: int  # lighter than the new quark
    correction: float = 1.0  # to a vector's form factor f


# The values are those of EvtGen 2.2, by PDG code.
_B, _D, _DS = (
    _Parent(5.2, 0.33, 0.431, 5.31),
    _Parent(1.82, 0.33, 0.45, 1.963),
    _Parent(1.82, 0.55, 0.56, 1.968),
)
_PARENTS = {511: _B, 521: _B, 411: _D, 421: _D, 431: _DS}
_PIONS, _KAONS, _RHOS = (111, 211, 221, 331), (311, 321, 310, 130), (113, 213, 223)
_MESONS = {
    (parent, code): meson
    for parent, codes, meson in [
        (_B, (411, 421), _Meson(1.82, 0.45, 1.975, 3)),
        (_B, (413, 423), _Meson(1.82, 0.38, 1.975, 3, 0.989)),
        (_B, _PIONS, _Meson(0.33, 0.406, 0.6125, 0)),
        (_B, _RHOS, _Meson(0.33, 0.299, 0.6125, 0, 0.905)),
        (_D, _KAONS, _Meson(0.55, 0.44, 0.7934, 2)),
        (_D, (313, 323), _Meson(0.55, 0.33, 0.7925, 2, 0.928)),
        (_D, _PIONS, _Meson(0.33, 0.406, 0.6125, 0)),
        (_D, _RHOS, _Meson(0.33, 0.299, 0.6125, 0, 0.889)),
        (_DS, _KAONS, _Meson(0.33, 0.44, 0.6125, 0)),
        (_DS, _PIONS, _Meson(0.33, 0.53, 0.7934, 0)),
        (_DS, (313,), _Meson(0.55, 0.33, 0.87, 2, 0.8731)),
        (_DS, (333,), _Meson(0.55, 0.37, 0.97, 2, 0.911)),
    ]
    for code in codes
}


def covers(parent: int, meson: int) -> bool:
    return (_PARENTS.get(abs(parent)), abs(meson)) in _MESONS


def _alpha_s(scale: float) -> float:
    """Three flavours, Λ = 0.2 GeV, frozen at 0.6."""
    return 0.6 if scale <= 0.6 else 12 * math.pi / (27 * math.log(scale**2 / 0.04))


def isgw2(t: Transition, _: Arguments) -> Floats:
    old = _PARENTS[abs(t.parent.pdg)]
    new = _MESONS[old, abs(t.meson.pdg)]
    mass, heavy, light, spectator = t.parent.mass, old.quark, new.quark, old.spectator
    old_sum, new_sum = heavy + spectator, light + spectator
    old_excess, new_excess = old.mass / old_sum, new.mass / new_sum
    mean_beta2 = (old.beta**2 + new.beta**2) / 2
    old_share, new_share = spectator * old.beta**2 / mean_beta2, spectator * new.beta**2 / mean_beta2
    inverse_sum, inverse_difference = 1 / light + 1 / heavy, 1 / light - 1 / heavy

    running = 16 / (33 - 2 * new.flavours) * math.log(0.6 / _alpha_s(light))
    radius2 = 0.75 / (heavy * light) + (1.5 * spectator**2 / mean_beta2 + running) / (old.mass * new.mass)
    recoil = (mass - t.m) ** 2 - t.q2
    overlap = (1 + radius2 * recoil / 12) ** -2

    ratio = light / heavy  # the QCD corrections depend on it
    gamma = -2 - 2 * ratio / (1 - ratio) * math.log(ratio)
    chi = -1 - gamma / (1 - ratio)
    if t.meson.two_spin == 0:
        loop = _alpha_s(math.sqrt(heavy * light)) / math.pi
        spin = 1 / light - old_share * inverse_sum / (2 * new_sum)
        f_sum = (2 - new_sum * spin) * (1 + (gamma - 2 * chi / 3) * loop) * new_excess
        f_difference = old_sum * spin * (1 + (gamma + 2 * chi / 3) * loop) * old_excess  # f₊ − f₋
        f_zero = f_sum + f_difference + (f_sum - f_difference) * t.q2 / (mass**2 - t.m**2)
        return overlap * t.scalar(f_sum + f_difference, f_zero)

    loop = _alpha_s(math.sqrt(mass * light)) / math.pi
    w = 1 + recoil / (2 * old.mass * new.mass)
    shared = (4 + 2 * (1 + ratio) * gamma / (1 - ratio)) / (3 * (1 - ratio))
    wigner = new_share * (1 - new_share / (2 * old_sum)) / ((1 + w) * light * heavy)
    f = new.correction * old_sum * (1 + w + spectator * (w - 1) * inverse_sum / 2) * old_excess * new_excess
    f *= 1 + (gamma - 2 / 3) * loop
    g = (1 / light - old_share * inverse_difference / (2 * new_sum)) / 2 * (1 + (gamma + 2 / 3) * loop)
    a_sum = (wigner - (shared - 1 - chi) * loop / old_sum) * new_excess / old_excess  # a₊ + a₋
    a_difference = -(old_sum / heavy - new_share * inverse_sum / 2 + w * old_sum * wigner) / new_sum
    a_difference *= 1 + (1 / 3 - chi - shared + gamma) * loop
    return overlap * t.velocity_basis(f, mass**2 * a_sum, mass * t.m * a_difference, 2 * mass * t.m * g)
