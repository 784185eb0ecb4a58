"""The quark model behind hadronisation: which hadrons a string's ends give, and how often.

An end is a quark or a diquark, named by its PDG code, negative for the antiparticle.
"""

import math
from functools import cache
from itertools import combinations_with_replacement

# Tuned to EvtGen with Pythia 8; see docs/hadronisation.md.
STRANGE_SUPPRESSION = 0.217  # s s̄ over u ū, when a string breaks
DIQUARK_SHARE = 0.088  # of the breaks next to a quark
STRANGE_DIQUARK_SUPPRESSION = 0.13  # for each s in a new diquark
SPIN_1_DIQUARK_SUPPRESSION = 0.055  # for each of its three spin states
VECTOR_RATIO = {1: 0.5, 2: 0.5, 3: 0.55, 4: 0.88, 5: 2.2}  # vector over pseudoscalar, by the heavier quark
POPCORN_SHARE = (0.33, 0.7)  # how often a diquark of spin 0, 1 sheds a meson before its baryon
HEAVY_SPIN_3_2_SUPPRESSION = 0.3  # of a Σc* or its kin
ETA_SUPPRESSION = 0.6
ETA_PRIME_SUPPRESSION = 0.12
ETA_MIXING = math.radians(39.7)  # η = cos φ (u ū + d d̄)/√2 − sin φ s s̄

DOWN, UP, STRANGE, CHARM, BOTTOM = QUARKS = (1, 2, 3, 4, 5)
LIGHT_QUARKS = {DOWN: 1.0, UP: 1.0, STRANGE: STRANGE_SUPPRESSION}
CONSTITUENT_MASS = {DOWN: 0.325, UP: 0.325, STRANGE: 0.5, CHARM: 1.6, BOTTOM: 5.0}  # GeV

Weights = dict[int, float]  # PDG code → relative probability
Breaks = list[tuple[int, int, float]]  # the hadron, the new end, relative probability


def diquark(first: int, second: int, spin: int) -> int:
    return 1000 * max(first, second) + 100 * min(first, second) + 2 * spin + 1


DIQUARKS = tuple(
    diquark(first, second, spin)
    for first, second in combinations_with_replacement(QUARKS, 2)
    for spin in (0, 1)
    if spin or first != second
)
TRIPLETS = (*QUARKS, *(-code for code in DIQUARKS))  # the ends with a quark's colour
ENDS = (*TRIPLETS, *(-code for code in TRIPLETS))


def is_diquark(end: int) -> bool:
    return abs(end) > BOTTOM


def is_triplet(end: int) -> bool:
    return (end > 0) != is_diquark(end)


def quarks_in(end: int) -> tuple[int, ...]:
    code = abs(end)
    return (code // 1000, code // 100 % 10) if is_diquark(end) else (code,)


def constituent_mass(end: int) -> float:
    return sum(CONSTITUENT_MASS[quark] for quark in quarks_in(end))


def normalised(weights: Weights, total: float = 1.0) -> Weights:
    return {code: total * weight / sum(weights.values()) for code, weight in weights.items()}


def _neutral_mesons(quark: int) -> Weights:
    """The mixed states of a light quark and its own antiquark; ω and φ mix ideally."""
    light, strange = math.cos(ETA_MIXING) ** 2, math.sin(ETA_MIXING) ** 2
    vector = VECTOR_RATIO[quark]
    if quark == STRANGE:
        return {221: strange * ETA_SUPPRESSION, 331: light * ETA_PRIME_SUPPRESSION, 333: vector}
    eta, eta_prime = light * ETA_SUPPRESSION, strange * ETA_PRIME_SUPPRESSION
    return {111: 0.5, 221: eta / 2, 331: eta_prime / 2, 113: vector / 2, 223: vector / 2}


def _mesons(quark: int, antiquark: int) -> Weights:
    """For positive flavours. The weights sum to 1, less what the η and η′ lose."""
    heavy, light = max(quark, antiquark), min(quark, antiquark)
    if heavy == light and heavy in LIGHT_QUARKS:
        weights = _neutral_mesons(heavy)
    else:
        # The PDG's sign is that of the heavier quark's charge.
        sign = 1 if heavy == light or (heavy == quark) == (heavy in (UP, CHARM)) else -1
        code = 100 * heavy + 10 * light
        weights = {sign * (code + 1): 1.0, sign * (code + 3): VECTOR_RATIO[heavy]}
    return {code: weight / (1 + VECTOR_RATIO[heavy]) for code, weight in weights.items()}


def _baryons(quark: int, pair: int) -> Weights:
    """The overlaps of a quark and a diquark with the spin-flavour symmetric (SU(6)) baryons."""
    a, b, c = sorted((quark, *quarks_in(pair)), reverse=True)
    spin = pair % 10 // 2
    if a == c:
        half, three_halves = 0.0, 1.0
    elif quark in quarks_in(pair):
        half, three_halves = (1 / 12, 2 / 3) if spin else (3 / 4, 0.0)
    else:
        half, three_halves = (1 / 6, 1 / 3) if spin else (1 / 2, 0.0)
    if a >= CHARM:
        three_halves *= HEAVY_SPIN_3_2_SUPPRESSION
    # Three different flavours make two spin-½ states; in the Λ-like one the lighter two have spin 0.
    lambda_like = 0.0
    if a > b > c:
        lambda_like = 1.0 - spin if quark == a else (0.75 if spin else 0.25)
    code = 1000 * a + 100 * b + 10 * c
    weights = {code + 2: half * (1 - lambda_like), code + 4: three_halves}
    if lambda_like:
        weights[1000 * a + 100 * c + 10 * b + 2] = half * lambda_like
    return {code: weight for code, weight in weights.items() if weight}


@cache
def hadrons(one: int, other: int) -> Weights:
    """What two ends of opposite colour join into. A diquark and an antidiquark give nothing."""
    quark, partner = sorted((one, other), key=abs)
    if is_diquark(quark):
        return {}
    if not is_diquark(partner):
        return _mesons(max(quark, partner), -min(quark, partner))
    sign = 1 if quark > 0 else -1
    return {sign * code: weight for code, weight in _baryons(abs(quark), abs(partner)).items()}


def _light_diquarks() -> Weights:
    return {
        code: STRANGE_DIQUARK_SUPPRESSION ** quarks_in(code).count(STRANGE)
        * (3 * SPIN_1_DIQUARK_SUPPRESSION if code % 10 == 3 else 1.0)
        for code in DIQUARKS
        if max(quarks_in(code)) <= STRANGE
    }


def vacuum_pairs() -> Weights:
    """The triplet member of a pair drawn from the vacuum."""
    antidiquarks = {-code: weight for code, weight in _light_diquarks().items()}
    return normalised(LIGHT_QUARKS, 1 - DIQUARK_SHARE) | normalised(antidiquarks, DIQUARK_SHARE)


def _plain_breaks(end: int) -> Breaks:
    colour = 1 if is_triplet(end) else -1
    return [
        (hadron, colour * triplet, chance * weight)
        for triplet, chance in vacuum_pairs().items()
        for hadron, weight in hadrons(end, -colour * triplet).items()
    ]


def _popcorn_breaks(end: int) -> Breaks:
    """One quark of a diquark leaves in a meson, and a new quark takes its place."""
    sign, spin = (1 if end > 0 else -1), abs(end) % 10 // 2
    first, second = quarks_in(end)
    return [
        (meson, sign * diquark(stays, new, 1 if new == stays else spin), chance * weight)
        for leaves, stays in ((first, second), (second, first))
        for new, chance in LIGHT_QUARKS.items()
        for meson, weight in hadrons(sign * leaves, -sign * new).items()
    ]


@cache
def breaks(end: int) -> Breaks:
    """Each way that the string can break next to an end."""
    if not is_diquark(end):
        return _plain_breaks(end)
    popcorn = POPCORN_SHARE[abs(end) % 10 // 2]
    result = []
    for share, ways in ((1 - popcorn, _plain_breaks(end)), (popcorn, _popcorn_breaks(end))):
        total = sum(weight for _, _, weight in ways)
        result += [(hadron, new, share * weight / total) for hadron, new, weight in ways]
    return result
