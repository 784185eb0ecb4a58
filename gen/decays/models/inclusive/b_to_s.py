"""BTOXSLL and BTOXSNUNU_FERMI: the decay of a b quark that has a Gaussian momentum inside its meson.

The spectator is on its mass shell, which sets the b quark's mass. X is the s quark and the spectator. The
grid's variables are that momentum, the share of the range of q², and the angle of the antilepton.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from y4s.core.jit import routine
from y4s.core.maths.fourvector import (
    add,
    boost_from,
    invariant_mass,
    momentum_of,
    on_shell,
    scaled,
    set_momentum,
    subtract,
)
from y4s.core.random import direction
from y4s.core.records import Floats, Record, Records
from y4s.gen.decays.curves import Store
from y4s.gen.decays.grids import add_grid, crowded, draw_point, tent_areas
from y4s.gen.decays.layout import ModelTables
from y4s.gen.decays.models.constants import constants
from y4s.gen.decays.models.inclusive.b_to_u import dilogarithm
from y4s.gen.decays.models.wilson import wilson
from y4s.gen.decays.phase_space import place_three

_PROBES = (np.arange(100) + 0.002) / 100  # the shares of a range at which EvtGen looks for a maximum


@routine
def _quark_mass(mass: float, spectator: float, p: Any) -> Any:
    return np.sqrt(np.abs(mass**2 + spectator**2 - 2.0 * mass * np.sqrt(p * p + spectator**2)))


def _fermi_motion(mass: float, spectator: float, size: float, least: float) -> tuple[Floats, Floats, Floats]:
    """Nodes of the b quark's momentum, and its density and its mass there, which stays above `least`."""
    energy = (mass**2 + spectator**2 - least**2) / (2 * mass)
    if energy <= spectator:
        raise ValueError("the quarks are too heavy for this decay")
    p = min(4 * size, 0.9999 * math.sqrt(energy**2 - spectator**2)) * np.linspace(0.0, 1.0, 64) ** 1.25
    return p, p * p * np.exp(-((p / size) ** 2)), _quark_mass(mass, spectator, p)


class _Rate:
    """Of b → s ℓ⁺ℓ⁻, with the corrections of order α_s, 1/m_b² and 1/m_c². `b` is the b quark's mass."""

    def __init__(self, b: Any, strange: float, lepton: float, q2: Floats) -> None:
        self.given = given = constants("inclusive")["leptons"]
        self.b, self.strange, self.lepton, self.q2 = b, strange, lepton, q2
        self.s = s = np.minimum(q2 / given["b_mass"] ** 2, 0.9999)
        c, low, high, scale = wilson(q2, False), np.log(s), np.log(1 - s), np.log(given["b_mass"] / b)
        common, rest = -2 / 9 * math.pi**2 - 4 / 3 * dilogarithm(s) - 2 / 3 * low * high, 1 - s
        omega7 = (8 + s) * high + 2 * s * (2 - 2 * s - s * s) * low / rest**2
        omega7 = -8 / 3 * scale - (omega7 + (16 - 11 * s - 17 * s * s) / (6 * rest)) / (3 * (2 + s))
        omega79 = (2 + 7 * s) * high / s + 2 * s * (3 - 2 * s) * low / rest**2 - (5 - 9 * s) / (2 * rest)
        omega9 = (5 + 4 * s) * high + 2 * s * (1 + s) * (1 - 2 * s) * low / rest**2
        omega9 = ((5 + 9 * s - 6 * s * s) / (2 * rest) - omega9) / (3 * (1 + 2 * s))
        omegas = omega7, -4 / 3 * scale - omega79 / 9, omega9
        eta7, eta79, eta9 = (1 + given["alpha_s"] / math.pi * (common + omega) for omega in omegas)
        self.c7, self.c9, self.c10 = eta7 * c.c7 + c.c7_two_loops, eta9 * c.c9 + c.c9_two_loops, eta9 * c.c10
        mixing = eta79 * c.c7 + c.c7_two_loops
        self.photon, self.both = np.abs(self.c7) ** 2, np.abs(self.c9) ** 2 + self.c10**2
        self.crossed = (mixing * np.conj(eta79 * c.c9 + c.c9_two_loops)).real
        self.odd = (eta9 * self.c10 * mixing.real, eta9 * self.c10 * self.c9.real)

    def _charm_loop(self) -> Floats:
        s, charm = self.s, self.given["charm"] * self.b
        r = self.q2 / (4 * charm**2)
        loop = 1.5 / r * (np.arcsin(np.sqrt(r) + 0j) / np.sqrt(r * (1 - r) - 1e-30j) - 1)
        size = loop * np.conj(self.c9 * (2 + s) + self.c7 * (1 + 6 * s - s * s) / s)
        return np.asarray(
            -8 / 9 * self.given["charm_coupling"] * self.given["lambda2"] / charm**2 * size.real
        )

    def spectrum(self) -> Floats:
        """Against q²."""
        s, x, m2 = self.s, (self.strange / self.b) ** 2, (self.lepton / self.b) ** 2
        kinetic = 1 + self.given["lambda1"] / (2 * self.b**2)
        magnetic = self.given["lambda2"] / (2 * self.b**2 * (1 - s) ** 2)
        area = np.maximum((1 - s - x) ** 2 - 4 * s * x, 0.0)
        photon = 2 * (1 + x) * (1 - x) ** 2 - s * (1 + 14 * x + x * x) - s * s * (1 + x)
        photon *= 4 * self.photon / s * (kinetic - 3 * magnetic * (6 + 3 * s - 5 * s**3) / (2 + s))
        crossed = (
            12 * self.crossed * ((1 - x) ** 2 - s * (1 + x)) * (kinetic - magnetic * (5 + 6 * s - 7 * s * s))
        )
        both = self.both * ((1 - x) ** 2 + s * (1 + x) - 2 * s * s + 2 * area * m2 / s)
        both *= kinetic + 3 * magnetic * (1 - 15 * s * s + 10 * s**3) / (1 + 2 * s)
        flip = 6 * m2 * (self.both - 2 * self.c10**2) * (1 - s + x)
        total = (photon + crossed) * (1 + 2 * m2 / s) + both + flip + self._charm_loop()
        return np.sqrt(area * np.abs(1 - 4 * self.lepton**2 / self.q2)) * np.maximum(total, 0.0)

    def angles(self, cosine: Floats) -> Floats:
        """Against the ℓ⁺'s cosine, which for a massive lepton must be multiplied by its speed."""
        b2, s2, q2, heavy = self.b**2, self.strange**2, self.q2, 1 + 2 * self.lepton**2 / self.q2
        u = cosine * np.sqrt(np.abs((b2 + s2 - q2) ** 2 - 4 * b2 * s2))
        photon = b2 * (b2 - s2) - s2 * s2 * (1 - s2 / b2) - 8 * q2 * s2 - q2 * q2 * (1 + s2 / b2)
        photon = 4 * b2 * self.photon / q2 * (photon + (1 + (s2 / b2) ** 2) * u * u)
        rate = heavy * (photon + 8 * self.crossed * ((b2 - s2) ** 2 - q2 * (b2 + s2)))
        rate += self.both * ((b2 - s2) ** 2 - q2 * q2 - u * u)
        return np.maximum(rate + u * (8 * (b2 + s2) * self.odd[0] + 4 * q2 * self.odd[1]), 0.0) / self.b**3


def _normalised(density: Floats, nodes: Floats, axis: int) -> Floats:
    return density / np.expand_dims(np.moveaxis(density, axis, -1) @ tent_areas(nodes) + 1e-300, axis)


def usual_quarks() -> list[float]:
    """BTOXSLL's first four arguments, where a line has none or five."""
    return list(constants("inclusive")["leptons"]["usual"])


def tabulate_leptons(
    store: Store, mass: float, lepton: float, arguments: Sequence[float], floor: float
) -> int:
    """The row of `inclusives`. The arguments are m_b, m_s, the spectator's mass and the Fermi momentum.

    As in EvtGen, a fifth argument is the least mass of X, and makes the first four void. Also as there, the
    rates are capped at maxima from a coarse search, which cuts the top off the photon's pole.
    """
    given, low = constants("inclusive")["leptons"], 4 * lepton**2
    b, strange, spectator, size = arguments if len(arguments) == 4 else usual_quarks()
    probes = _Rate(b, strange, lepton, (low + _PROBES * ((b - strange) ** 2 - low))[:, None])
    p, chances, quark = _fermi_motion(mass, spectator, size, strange + 2 * lepton)
    first = 0.03 * min(low / mass**2, 1e-3)
    shares = np.concatenate([[0.0], np.geomspace(first, 0.03, 4 * round(-math.log(first)), False)])
    axes = p, np.concatenate([shares, np.linspace(0.03, 1.0, 64)]), np.linspace(-1.0, 1.0, 17)
    quark, shares, cosine = np.ix_(quark, *axes[1:])
    rate = _Rate(quark, strange, lepton, low + shares * ((quark - strange) ** 2 - low))
    spectrum = np.minimum(rate.spectrum(), probes.spectrum().max())
    angles = rate.angles(cosine * np.sqrt(1 - low / rate.q2))
    angles = np.minimum(angles, 2 * probes.angles(2 * _PROBES - 1).max())
    density = chances[:, None, None] * _normalised(spectrum, axes[1], 1) * _normalised(angles, axes[2], 2)
    lightest = max(arguments[4] if len(arguments) == 5 else given["lightest"], floor)
    return store.add("inclusives", (add_grid(store, density, *axes), lightest, strange, spectator, 0, 0))


def tabulate_neutrinos(store: Store, mass: float, _: float, arguments: Sequence[float], floor: float) -> int:
    """The row of `inclusives`. See data/inclusive.toml for the arguments."""
    usual: list[float] = constants("inclusive")["neutrinos"]["usual"]
    strange, spectator, size, lightest, b, s = [*arguments, *usual[len(arguments) :]]
    if not 0 <= s < b:
        raise ValueError("the last two arguments are m_b and a lighter m_s")
    (p, chances, quark), shares = _fermi_motion(mass, spectator, size, strange), crowded(96)
    span, x = (quark[:, None] - strange) ** 2, (s / b) ** 2
    q2 = np.minimum(shares * span, (b - s) ** 2) / b**2
    area = np.abs((1 - q2 - x) ** 2 - 4 * q2 * x)
    density = chances[:, None] * span * np.sqrt(area) * (3 * q2 * (1 + x - q2) + area)
    grid = add_grid(store, np.stack([density, density], axis=2), p, shares, np.array([-1.0, 1.0]))
    return store.add("inclusives", (grid, max(lightest, floor), strange, spectator, 0, 0))


@routine
def draw_b_to_s(rng: Record, models: ModelTables, channel: Record, mass: float, products: Records) -> bool:
    """Give X and the leptons their momenta, and X its mass."""
    model, hadrons = models.inclusives[channel.start], products[0]
    first, second = products[channel.roles[1]], products[channel.roles[2]]
    for _ in range(100_000):
        p, share, cosine, _ = draw_point(rng, models, model.grid)
        quark, low = _quark_mass(mass, model.spectator, p), (first.mass + second.mass) ** 2
        hadrons.mass, pair = model.strange, math.sqrt(low + share * ((quark - model.strange) ** 2 - low))
        place_three(rng, quark, pair, cosine, first, second, hadrons)
        moving = on_shell(scaled(direction(rng), p), quark)
        set_momentum(first, boost_from(momentum_of(first), moving, quark))
        set_momentum(second, boost_from(momentum_of(second), moving, quark))
        set_momentum(hadrons, subtract((mass, 0.0, 0.0, 0.0), add(momentum_of(first), momentum_of(second))))
        hadrons.mass = invariant_mass(momentum_of(hadrons))
        if hadrons.mass > model.lightest:
            return True
    return False
