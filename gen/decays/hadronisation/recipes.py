"""What a quark-level PYTHIA line asks for: its strings, its number of hadrons and its matrix element."""

import math
from dataclasses import dataclass, replace
from functools import cache

from y4s.gen.decay_table import Channel, DecayTable, Species
from y4s.gen.decays.hadronisation import flavour

MOST_PRODUCTS = 10
FLAT, WEAK, PHOTON = range(3)  # the weight on the first product's spectrum

# The mean number of products grows by these for each e-fold of the free energy.
# Tuned to EvtGen with Pythia 8; see docs/hadronisation.md.
GROWTH = 4.3
GROWTH_WEAK = 2.0  # beside a spectator's hadron
GROWTH_JETS = 2.25  # where Pythia would fragment a string
JET_SPREAD = 0.2  # the rms of that number over its mean; the others are Poisson

SEMILEPTONIC_RATE = 0.16  # 1/ps, of a charm quark into each lepton: the D⁰'s 6.5% in 0.41 ps
CABIBBO_SHARE = 0.05  # sin² θ_C

GLUON, SPECTATOR, RANDOM_FLAVOUR = 21, 81, 82  # PDG codes
_COUNTED_CODES = [code for tens in (40, 50, 60, 70) for code in range(tens + 2, tens + 11)]
_JET_CODES = (91, 92, 93, 94)
CODES = (0, 22, 23, 31, *_COUNTED_CODES, *_JET_CODES)


class _Fault(Exception):
    """Why a line cannot be hadronised."""


@dataclass(frozen=True)
class Recipe:
    """One definite set of partons for a line. Neighbouring ends are joined by a string."""

    share: float
    listed: tuple[str, ...]  # the daughters that are no partons
    ends: tuple[int, ...]
    spectator: tuple[int, ...] = ()  # two ends that make exactly one hadron
    fewest: int = 2  # products, the listed ones included
    most: int = MOST_PRODUCTS
    growth: float = GROWTH
    spread: float = 0.0  # 0 for a Poisson distribution
    weight: int = FLAT


def is_parton(species: Species) -> bool:
    return species.pdg in flavour.ENDS or abs(species.pdg) in (GLUON, SPECTATOR, RANDOM_FLAVOUR)


def is_quark_level(table: DecayTable, channel: Channel) -> bool:
    """Whether a line needs hadronising. One without daughters stands for a charm hadron's weak decay."""
    partons = any(is_parton(table[name]) for name in channel.daughters)
    return channel.model == "PYTHIA" and (partons or not channel.daughters)


def _valence(pdg: int) -> tuple[int, int]:
    """A hadron's heaviest quark and the end that it leaves behind."""
    sign = 1 if pdg > 0 else -1
    a, b, c = (abs(pdg) // 10**place % 10 for place in (3, 2, 1))
    if a:
        return sign * a, sign * flavour.diquark(b, c, int(b >= c))
    if not b:
        raise _Fault("the parent has no spectator quark")
    sign *= 1 if b in (flavour.UP, flavour.CHARM) else -1
    return sign * b, -sign * c


def _three_baryon_number(pdg: int) -> int:
    if pdg in flavour.ENDS:
        count = len(flavour.quarks_in(pdg))
    else:
        count = 3 if abs(pdg) // 1000 % 10 else 0
    return count if pdg > 0 else -count


def _paired(ends: tuple[int, ...]) -> tuple[int, ...]:
    """The ends in an order that joins opposite colours, the last one staying last."""
    if len(ends) == 4 and flavour.is_triplet(ends[2]) == flavour.is_triplet(ends[3]):
        ends = (ends[0], ends[2], ends[1], ends[3])
    colours = [flavour.is_triplet(end) for end in ends]
    if len(ends) not in (2, 4) or any(colours[i] == colours[i + 1] for i in range(0, len(ends), 2)):
        raise _Fault("its quarks and diquarks must form one or two colourless pairs")
    return ends


def _with_code(recipe: Recipe, code: int) -> Recipe:
    """Apply the meaning that Pythia 8's manual gives to the matrix-element code."""
    ends = _paired(recipe.ends)
    fewest = max(2, len(recipe.listed) + len(ends) // 2)
    recipe = replace(recipe, ends=ends, fewest=fewest)
    if code == 0:
        return replace(recipe, most=fewest)
    if code in (22, 23):
        recipe = replace(recipe, ends=ends[:-2], spectator=ends[-2:], weight=WEAK)
        if not recipe.ends:
            return replace(recipe, most=fewest)
        return replace(recipe, fewest=max(fewest, 3), growth=GROWTH_WEAK) if code == 23 else recipe
    if code == 31:
        return replace(recipe, weight=PHOTON)
    if code in _JET_CODES:
        return replace(recipe, growth=GROWTH_JETS, spread=JET_SPREAD)
    count = (code - 1) % 10 + 1
    return replace(recipe, fewest=max(fewest, count), most=count if code > 60 else MOST_PRODUCTS)


def _charm_decays(table: DecayTable, parent: Species) -> list[Recipe]:
    """c → s W⁺ beside the spectator, for a line without daughters."""
    heavy, spectator = _valence(parent.pdg)
    if abs(heavy) != flavour.CHARM or not 0 < parent.lifetime * SEMILEPTONIC_RATE < 0.5:
        raise _Fault("only a weakly decaying charm hadron may have a PYTHIA line without daughters")
    sign = 1 if heavy > 0 else -1
    remnant = (sign * flavour.STRANGE, spectator)
    leptonic = SEMILEPTONIC_RATE * parent.lifetime
    recipes = []
    for leptons in (("nu_e", "e+"), ("nu_mu", "mu+")):  # in charm decay the neutrino has the hard spectrum
        listed = tuple(name if sign > 0 else table[name].conjugate for name in leptons)
        recipes.append(_with_code(Recipe(leptonic, listed, remnant), 22))
    for quark, share in ((flavour.DOWN, 1 - CABIBBO_SHARE), (flavour.STRANGE, CABIBBO_SHARE)):
        ends = (sign * flavour.UP, -sign * quark, *remnant)
        recipes.append(_with_code(Recipe((1 - 2 * leptonic) * share, (), ends), 42))
    return recipes


def _recipes(table: DecayTable, parent: Species, channel: Channel) -> list[Recipe]:
    code = channel.arguments[0] if channel.arguments else 0
    if code not in CODES:
        raise _Fault(
            f"PYTHIA {code:g} is no code for a line with partons; Pythia 8's are 0, 22, 23, 31, "
            "42–50, 52–60, 62–70, 72–80 and 91–94"
        )
    if not channel.daughters:
        return _charm_decays(table, parent)
    listed = tuple(name for name in channel.daughters if not is_parton(table[name]))
    partons = [table[name].pdg for name in channel.daughters if is_parton(table[name])]
    ends = [_valence(parent.pdg)[1] if abs(pdg) == SPECTATOR else pdg for pdg in partons if pdg != GLUON]
    if len(partons) == 1 or ends.count(RANDOM_FLAVOUR) != ends.count(-RANDOM_FLAVOUR):
        raise _Fault("its partons must be colourless together")
    after = sum(map(_three_baryon_number, [*ends, *(table[name].pdg for name in listed)]))
    if after != _three_baryon_number(parent.pdg):
        raise _Fault("it does not conserve baryon number")

    # A loop of gluons opens into a string at its first break.
    recipe = Recipe(1.0, listed, tuple(ends) or (RANDOM_FLAVOUR, -RANDOM_FLAVOUR))
    if RANDOM_FLAVOUR not in recipe.ends:
        return [_with_code(recipe, int(code))]
    recipes = []
    for new, share in flavour.vacuum_pairs().items():
        drawn = tuple({RANDOM_FLAVOUR: new, -RANDOM_FLAVOUR: -new}.get(end, end) for end in recipe.ends)
        recipes.append(_with_code(replace(recipe, share=share, ends=drawn), int(code)))
    return recipes


class Hadroniser:
    """The quark model, restricted to the hadrons that one decay table has."""

    def __init__(self, table: DecayTable) -> None:
        self.table = table
        self.by_pdg = {species.pdg: species for species in table.values() if not species.is_alias}
        self.breaks = cache(self._breaks)
        self._lightest_breaks = cache(self._lightest_breaks_uncached)
        self._lightest_string = cache(self._lightest_string_uncached)

    def joins(self, one: int, other: int) -> list[tuple[Species, float]]:
        weights = flavour.hadrons(one, other)
        return [(self.by_pdg[pdg], weight) for pdg, weight in weights.items() if pdg in self.by_pdg]

    def _breaks(self, end: int) -> list[tuple[Species, int, float]]:
        return [
            (self.by_pdg[pdg], new, weight) for pdg, new, weight in flavour.breaks(end) if pdg in self.by_pdg
        ]

    def _lightest_string_uncached(self, one: int, other: int, count: int) -> float:
        if count == 1:
            return min((hadron.mass for hadron, _ in self.joins(one, other)), default=math.inf)
        ways = self._lightest_breaks(one).items()
        return min(
            (mass + self._lightest_string(new, other, count - 1) for new, mass in ways), default=math.inf
        )

    def _lightest_breaks_uncached(self, end: int) -> dict[int, float]:
        """The lightest hadron's mass, by the new end that it leaves."""
        return {new: hadron.mass for hadron, new, _ in sorted(self.breaks(end), key=lambda way: -way[0].mass)}

    def threshold(self, recipe: Recipe) -> float:
        """The mass of the lightest products, in GeV; infinite if there are none."""
        mass = sum(self.table[name].mass_min for name in recipe.listed)
        taken = len(recipe.listed)
        if recipe.spectator:
            mass += self._lightest_string(*recipe.spectator, 1)
            taken += 1
        ends = recipe.ends
        # One more than the fewest is enough for a diquark and an antidiquark, which cannot make one hadron.
        counts = range(recipe.fewest - taken, min(recipe.fewest + 1, recipe.most) - taken + 1)
        if not ends:
            return mass if 0 in counts else math.inf
        if len(ends) == 2:
            return mass + min((self._lightest_string(*ends, count) for count in counts), default=math.inf)
        masses = (
            self._lightest_string(a, b, first) + self._lightest_string(c, d, count - first)
            for a, b, c, d in (ends, reconnected(ends))
            for count in counts
            for first in range(1, count)
        )
        return mass + min(masses, default=math.inf)

    def recipes(self, parent: Species, channel: Channel) -> list[Recipe]:
        """A line's recipes; none if it has a fault."""
        try:
            return _recipes(self.table, parent, channel)
        except _Fault:
            return []

    def lightest_mass(self, parent: Species, channel: Channel) -> float:
        """The least mass at which a parent can decay by this line, in GeV."""
        return min(map(self.threshold, self.recipes(parent, channel)), default=math.inf)


def reconnected(ends: tuple[int, ...]) -> tuple[int, ...]:
    """The other way to string the ends: two strings exchange partners, the last end staying last.

    A single string that is its own antiparticle is turned round, which keeps its decays symmetric under C.
    """
    if len(ends) < 4:
        return ends[::-1] if sum(ends) == 0 else ends
    a, b, c, d = ends
    return (c, b, a, d) if flavour.is_triplet(a) == flavour.is_triplet(c) else (a, c, b, d)


def line_fault(table: DecayTable, parent: Species, channel: Channel) -> str | None:
    """Why a quark-level line cannot be hadronised at any mass, if it cannot."""
    try:
        _recipes(table, parent, channel)
    except _Fault as fault:
        return str(fault)
    if Hadroniser(table).lightest_mass(parent, channel) == math.inf:
        return f"its partons make no known hadrons in the number that it asks for (at most {MOST_PRODUCTS})"
    return None
