"""BTO3PI_CP: B⁰ → ρπ → π⁺π⁻π⁰ as isobars, with the fixed trees and penguins that EvtGen assumes."""

import cmath
from collections.abc import Sequence

from y4s.gen.decay_table import Isobar, IsobarModel

PLUS, MINUS, ZERO = 211, -211, 111
# Kühn and Santamaria's form factor: the mass, the width (GeV) and the weight of ρ(770), ρ(1450) and ρ(1700).
_RHOS = (0.7734, 0.1477, 1.0), (1.465, 0.696, -0.229), (1.760, 0.215, 0.075)
# Of B⁰ → ρ⁺π⁻ and ρ⁻π⁺. The isospin pentagon gives ρ⁰π⁰ from these and the trees of B⁺ → ρ⁺π⁰ and ρ⁰π⁺.
_TREES, _PENGUINS, _CHARGED_TREES = (1.0, 0.47), (cmath.rect(-0.2, -0.5), cmath.rect(0.15, 2.0)), 1.09 + 0.66
# By the bachelor, the ρ's daughter whose angle to it the amplitude is the cosine of.
_ANALYSER = {MINUS: PLUS, PLUS: ZERO, ZERO: PLUS}


def fits(codes: Sequence[int]) -> bool:
    return sorted(codes) == [MINUS, ZERO, PLUS]


def _terms(codes: Sequence[int], weak_phase: float, bachelors: tuple[int, int]) -> tuple[Isobar, ...]:
    turn = cmath.exp(1j * weak_phase)
    charged = [tree * turn + penguin for tree, penguin in zip(_TREES, _PENGUINS, strict=True)]
    values = dict(zip(bachelors, charged, strict=True)) | {ZERO: (_CHARGED_TREES * turn - sum(charged)) / 2}
    terms = []
    for code, value in values.items():
        place = codes.index(code)
        sign = 1 if codes[(place + 2) % 3] == _ANALYSER[code] else -1
        terms += [Isobar("RBW_KUEHN", place, sign * share * value, 1, m, width) for m, width, share in _RHOS]
    return tuple(terms)


def rho_pi(codes: Sequence[int], delta_m: float, alpha: float) -> IsobarModel:
    """`codes` are those of the three pions, in the line's order. The amplitudes hold the phase of q/p."""
    return IsobarModel(_terms(codes, -alpha, (MINUS, PLUS)), _terms(codes, alpha, (PLUS, MINUS)), delta_m)
