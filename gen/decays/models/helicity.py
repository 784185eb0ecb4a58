"""The two-body models, each as a table of amplitudes.

The first daughter flies along +z. A table maps (2m₁, 2m₂), twice the daughters' spin projections on that
axis, to an amplitude. So m₁ is the first daughter's helicity, and m₂ is minus the second's; the phases are
Jacob and Wick's.
"""

import cmath
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from y4s.core.jit import routine
from y4s.core.records import Record, Records
from y4s.gen.decay_table import Species
from y4s.gen.decays.lineshape import momentum
from y4s.gen.decays.phase_space import back_to_back
from y4s.gen.decays.spin import set_term, spin_of

Amplitudes: TypeAlias = dict[tuple[int, int], complex]
PHOTON, NEUTRINOS = 22, (12, 14, 16)


def helicities(species: Species) -> list[int]:
    """Twice the possible helicities, highest first."""
    if species.pdg == PHOTON:
        return [2, -2]
    if abs(species.pdg) in NEUTRINOS:
        return [-1 if species.pdg > 0 else 1]
    return list(range(species.two_spin, -species.two_spin - 1, -2))


def projections(parent: Species, first: Species, second: Species) -> list[tuple[int, int]]:
    """The (2m₁, 2m₂) that the parent's spin allows, in the order of HELAMP's arguments."""
    return [(a, -b) for a in helicities(first) for b in helicities(second) if abs(a - b) <= parent.two_spin]


def partial_waves(parent: Species, first: Species, second: Species) -> list[tuple[int, int]]:
    """The possible (2L, 2S), in the order of PARTWAVE's arguments."""
    j, j1, j2 = parent.two_spin, first.two_spin, second.two_spin
    spins = range(abs(j1 - j2), j1 + j2 + 1, 2)
    return sorted((orbital, spin) for spin in spins for orbital in range(abs(j - spin), j + spin + 1, 2))


def clebsch_gordan(j1: int, m1: int, j2: int, m2: int, j: int) -> float:
    """⟨j₁ m₁ j₂ m₂ | j, m₁ + m₂⟩ by Racah's formula. Every argument is twice the quantum number."""
    m = m1 + m2
    if abs(m) > j or abs(m1) > j1 or abs(m2) > j2:
        return 0.0

    def factorials(*doubled: int) -> int:
        return math.prod(math.factorial(n // 2) for n in doubled)

    root = (j + 1) * factorials(j + j1 - j2, j - j1 + j2, j1 + j2 - j) / factorials(j1 + j2 + j + 2)
    root *= factorials(j + m, j - m, j1 - m1, j1 + m1, j2 - m2, j2 + m2)
    total = 0.0
    for k in range(0, j1 + j2 - j + 1, 2):
        below = k, j1 + j2 - j - k, j1 - m1 - k, j2 + m2 - k, j - j2 + m1 + k, j - j1 - m2 + k
        if min(below) >= 0:
            total += (-1) ** (k // 2) / factorials(*below)
    return math.sqrt(root) * total


def from_polar(arguments: Sequence[float]) -> list[complex]:
    """From pairs of a magnitude, which may be negative, and a phase."""
    return [cmath.rect(size, phase) for size, phase in zip(arguments[::2], arguments[1::2], strict=True)]


def _from_partial_waves(
    parent: Species, first: Species, second: Species, values: list[complex]
) -> list[complex]:
    j = parent.two_spin
    return [
        sum(
            math.sqrt((orbital + 1) / (j + 1))
            * clebsch_gordan(first.two_spin, m1, second.two_spin, m2, spin)
            * clebsch_gordan(orbital, 0, spin, m1 + m2, j)
            * value
            for (orbital, spin), value in zip(partial_waves(parent, first, second), values, strict=True)
        )
        for m1, m2 in projections(parent, first, second)
    ]


def _hyperon(alpha: float, degrees: float) -> list[complex]:
    """S ± P, from the decay parameters α and φ."""
    return [math.sqrt(1 + alpha), cmath.rect(math.sqrt(1 - alpha), -math.radians(degrees))]


def _helicity_flips(mass: float, first: Species, second: Species) -> list[float]:
    """SLL's ū (m₁ P_L − m₂ P_R) v, for two positive helicities and for two negative ones."""
    p = float(momentum(mass, first.mass, second.mass))
    lepton, antilepton = (first.mass, second.mass) if first.pdg > 0 else (second.mass, first.mass)
    large = math.sqrt((math.hypot(p, lepton) + p) * (math.hypot(p, antilepton) + p))
    small = lepton * antilepton / large
    return [lepton * large + antilepton * small, -antilepton * large - lepton * small]


def amplitudes(
    model: str, arguments: Sequence[float], parent: Species, first: Species, second: Species
) -> Amplitudes:
    """The table of a line. Terms that are zero are left out."""
    pairs = projections(parent, first, second)
    values: Sequence[complex]
    match model:
        case "HELAMP" | "SVV_HELAMP" | "SVP_HELAMP":
            values = from_polar(arguments)
        case "PARTWAVE":
            values = _from_partial_waves(parent, first, second, from_polar(arguments))
        case "SVV_CP":
            values = from_polar(arguments[3:])
        case "VVS_PWAVE":
            s_wave, _, d_wave = from_polar(arguments)
            values = [s_wave + d_wave / 3, s_wave - 2 * d_wave / 3, s_wave + d_wave / 3]
        case "TVS_PWAVE":
            values = [1, 0, -1]
        case "VVP":  # electric dipole
            values = [clebsch_gordan(2, m1, 2, m2, 2) for m1, m2 in pairs]
        case "VLL":
            values = [1 if m1 == m2 else math.sqrt(2) * first.mass / parent.mass for m1, m2 in pairs]
        case "SLL":
            values = _helicity_flips(parent.mass, first, second)
        case "TAUVECTORNU":  # `helicity_terms` multiplies the longitudinal one by M/m
            values = [math.sqrt(2) if m1 else 1 for m1, _ in pairs]
        case "HypNonLepton":
            values = _hyperon(*arguments[:2])
        case _:  # one amplitude, or two for a photon, whose helicities never interfere
            values = [1] * len(pairs)
    return {pair: complex(value) for pair, value in zip(pairs, values, strict=True) if abs(value) > 1e-12}


def term_rows(table: Amplitudes, model: str, parent: Species, first: Species, second: Species) -> list[Any]:
    rows, largest = [], max(map(abs, table.values()))
    for (m1, m2), value in table.items():
        spins = spin_of(0, (first.two_spin - m1) // 2) + spin_of(1, (second.two_spin - m2) // 2)
        rows.append(
            (value / largest, (parent.two_spin - m1 - m2) // 2, spins, model == "TAUVECTORNU" and m1 == 0)
        )
    return rows


@routine
def helicity_terms(rows: Records, channel: Record, mass: float, products: Records, terms: Records) -> int:
    back_to_back(products[0], products[1], mass, (0.0, 0.0, 1.0))
    for t in range(channel.n_terms):
        row = rows[channel.start + t]
        scale = mass / products[0].mass if row.scales else 1.0
        value = complex(scale * row.value.real, scale * row.value.imag)
        terms[t].parent, terms[t].spins, terms[t].value = row.parent, row.spins, value
    return int(np.int64(channel.n_terms))


@routine
def spin_at_decay(b_decay: Record, terms: Records, n_terms: int) -> int:
    """Replace the terms of a B → V V or V γ decay by the amplitudes at its decay time, if it has any."""
    given = b_decay.amplitudes
    if given[0] == 0.0 and given[1] == 0.0 and given[2] == 0.0:
        return n_terms
    for state in range(3):
        set_term(terms[state], 0, state, 2 - state, given[state])
    return 3
