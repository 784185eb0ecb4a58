"""Scora and Isgur's quark model, ISGW2, with the constants of data/isgw2.toml.

Each state of the meson has a function for its form factors: (f₊ + f₋, f₊ − f₋) for spin 0, and else the
analogues of (f, g, a₊ + a₋, a₊ − a₋). What is common to those of one state is left to `isgw2`, or left out.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

from y4s.core.records import Floats
from y4s.gen.decays.models.constants import constants
from y4s.gen.decays.models.exclusive.form_factors import Arguments, Factor, Transition
from y4s.gen.particles import codes_of

Factors = tuple[Factor, ...]
_FLAVOURS_BELOW = {0.33: 0, 0.55: 2, 1.82: 3}  # by a quark's mass


@functools.cache
def _rows() -> dict[tuple[int, int], tuple[dict[str, Any], list[Any]]]:
    return {
        (old, new): (parent, meson)
        for parent in constants("isgw2")["parent"]
        for old in codes_of(parent["names"])
        for meson in parent["mesons"]
        for new in codes_of(meson[-1].split())
    }


def covers(parent: int, meson: int) -> bool:
    return (abs(parent), abs(meson)) in _rows()


def _alpha_s(scale: float) -> float:
    """Three flavours, Λ = 0.2 GeV, frozen at 0.6."""
    return 0.6 if scale <= 0.6 else 12 * math.pi / (27 * math.log(scale**2 / 0.04))


class _Quarks:
    """The quark b becomes q beside the spectator d. "Old" is the parent, and "new" the meson."""

    def __init__(self, t: Transition) -> None:
        parent, (self.state, q, beta, mass, self.correction, _) = _rows()[abs(t.parent.pdg), abs(t.meson.pdg)]
        b, d, self.parent_mass = parent["quark"], parent["spectator"], t.parent.mass
        self.b, self.q, self.d, self.old, self.new = b, q, d, b + d, q + d
        self.old_excess, self.new_excess = parent["mass"] / self.old, mass / self.new
        self.beta2 = parent["beta"] ** 2
        mean_beta2 = (self.beta2 + beta**2) / 2
        self.size = self.beta2 / mean_beta2  # the meson's is 2 minus this
        self.old_share, self.new_share = d * self.size, d * (2 - self.size)
        self.plus, self.minus = 1 / q + 1 / b, 1 / q - 1 / b  # the inverse reduced masses
        self.drag = self.old_share * self.minus / (2 * self.new)

        running = 16 / (33 - 2 * _FLAVOURS_BELOW[q]) * math.log(0.6 / _alpha_s(q))
        self.radius2 = 0.75 / (b * q) + (1.5 * d**2 / mean_beta2 + running) / (parent["mass"] * mass)
        self.recoil = (t.parent.mass - t.m) ** 2 - t.q2
        self.w = 1 + self.recoil / (2 * parent["mass"] * mass)
        self.gamma = -2 - 2 * q / (b - q) * math.log(q / b)  # of the QCD corrections
        self.chi = -1 - self.gamma / (1 - q / b)
        self.tau = d * self.new_share * (self.w - 1) / self.beta2  # of the radial excitations
        self.node = self.size * (1 + self.tau / 3) - 1


def _pseudoscalar(k: _Quarks) -> Factors:
    loop, spin = _alpha_s(math.sqrt(k.b * k.q)) / math.pi, 1 / k.q - k.old_share * k.plus / (2 * k.new)
    return (
        (2 - k.new * spin) * (1 + (k.gamma - 2 * k.chi / 3) * loop),
        k.old * spin * (1 + (k.gamma + 2 * k.chi / 3) * loop),
    )


def _vector(k: _Quarks) -> Factors:
    loop, ratio, w = _alpha_s(math.sqrt(k.parent_mass * k.q)) / math.pi, k.q / k.b, k.w
    shared = (4 + 2 * (1 + ratio) * k.gamma / (1 - ratio)) / (3 * (1 - ratio))
    wigner = k.new_share * (1 - k.new_share / (2 * k.old)) / ((1 + w) * k.q * k.b)
    difference = -(k.old / k.b - k.new_share * k.plus / 2 + w * k.old * wigner) / k.new
    return (
        k.old * (1 + w + k.d * (w - 1) * k.plus / 2) * (1 + (k.gamma - 2 / 3) * loop),
        (1 / k.q - k.drag) / 2 * (1 + (k.gamma + 2 / 3) * loop),
        wigner - (shared - 1 - k.chi) * loop / k.old,
        difference * (1 + (1 / 3 - k.chi - shared + k.gamma) * loop),
    )


def _radial_pseudoscalar(k: _Quarks) -> Factors:
    v = k.old_share * (1 + k.q / k.b) * (7 - k.size * (5 + k.tau)) / 6
    return (1 - k.d / k.q) * k.node - v / k.q, k.old / k.q * (k.node + v / k.new)


def _radial_vector(k: _Quarks) -> Factors:
    share, five, seven = k.new_share, k.size * (5 + k.tau), k.size * (7 + k.tau)
    cross = k.old_share * share / (12 * k.q * k.old) * (seven - 7)
    return (
        k.old * (1 + k.w) * k.node,
        (1 / k.q - k.drag) * k.node / 2 + k.drag * (2 - k.size) / 3,
        share / (6 * k.q * k.b) * (five - 3 - share * (seven - 3) / (2 * k.old)),
        k.old / (k.b * k.new) * (1 - seven / 7 - share * (1 - five / 3) / (2 * k.old) - cross),
    )


def _singlet(k: _Quarks) -> Factors:
    return (
        k.old * (k.beta2 * k.plus + k.d * k.new * (k.w - 1) ** 2 / (3 * k.q)),
        (k.old * k.beta2 / (4 * k.b * k.q) + (k.w - 1) * k.d / 6) / k.new,
        k.d / k.old * (1 - k.d / k.q + k.old_share * k.plus / 2),
        k.d * ((4 - k.w) / (3 * k.q) - k.old_share * k.plus / (2 * k.new)),
    )


def _axial_triplet(k: _Quarks) -> Factors:
    return (
        k.old * (k.beta2 * k.minus + k.d * k.new * (k.w - 1) * ((5 + k.w) / (6 * k.q) - k.drag)),
        k.d * (5 + k.w) / (12 * k.new),
        k.d * k.new / (2 * k.old) * (1 / k.q - k.drag),
        k.d / 2 * (k.drag - (k.w + 2) / (3 * k.q)),
    )


def _narrow_axial(k: _Quarks) -> Factors:
    mixed = k.old_share * (k.minus / 2 - k.plus)
    return (
        k.old * (2 * k.beta2 / k.q + k.d * k.new * (k.w - 1) * ((k.w + 1) / (2 * k.q) - k.drag)),
        (k.d * (k.w + 1) + k.beta2 * k.old / (k.q * k.b)) / (4 * k.new),
        k.d / (2 * k.old) * (3 - k.d / k.q - mixed),
        k.d / 2 * ((2 - k.w) / k.q + mixed / k.new),
    )


def _broad_axial(k: _Quarks) -> Factors:
    return (
        k.old * (k.beta2 * (1 / k.q - 3 / k.b) + 2 * k.d * k.new * (k.w - 1) * (1 / k.q - k.drag)),
        (k.d - k.beta2 * k.old / (4 * k.q * k.b)) / k.new,
        k.d * k.new_share / (k.old * k.q),
        -k.d / k.new * (2 + k.new_share / k.q),
    )


def _tensor(k: _Quarks) -> Factors:
    wigner = k.new_share * (1 - k.new_share / (2 * k.old)) / (4 * k.q)
    return (
        1 + k.w,
        (1 / k.q - k.drag) / (2 * k.old),
        wigner / (k.b * k.old),
        (k.new_share * k.plus / (2 * k.old) - (1 + wigner) / k.b) / k.new,
    )


# Each state's function, and the power with which its overlap falls: 2 plus its level of excitation.
_STATES: dict[str, tuple[Callable[[_Quarks], Factors], int]] = {
    "1S0": (_pseudoscalar, 2),
    "3S1": (_vector, 2),
    "3P0": (lambda k: (-1.0, k.old / k.new), 3),
    "1P1": (_singlet, 3),
    "3P1": (_axial_triplet, 3),
    "P1/2": (_broad_axial, 3),
    "P3/2": (_narrow_axial, 3),
    "3P2": (_tensor, 3),
    "2 1S0": (_radial_pseudoscalar, 4),
    "2 3S1": (_radial_vector, 4),
}


def isgw2(t: Transition, _: Arguments) -> Floats:
    k, mass = _Quarks(t), t.parent.mass
    factors, power = _STATES[k.state]
    overlap = (1 + k.radius2 * k.recoil / (6 * power)) ** -power
    if t.meson.two_spin == 0:
        total, difference = factors(k)
        total, difference = total * k.new_excess, difference * k.old_excess
        f_zero = total + difference + (total - difference) * t.q2 / (mass**2 - t.m**2)
        return overlap * t.scalar(total + difference, f_zero)
    f, g, total, difference = factors(k)
    f, total = f * k.correction * k.old_excess * k.new_excess, total * k.new_excess / k.old_excess
    return overlap * t.velocity_basis(f, mass**2 * total, mass * t.m * difference, 2 * mass * t.m * g)
