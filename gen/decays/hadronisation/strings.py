"""Turns the partons of a quark-level line into hadrons.

The number of hadrons is drawn first, their flavours by breaking the strings that often, and their momenta
from phase space. A set that is too heavy is drawn again. docs/hadronisation.md has the model and its tuning.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from y4s.core.jit import inlined, routine
from y4s.core.maths.fourvector import breakup_momentum
from y4s.core.random import uniform
from y4s.core.records import Record, Records, record_type
from y4s.gen.decay_table import Channel, DecayTable, Species
from y4s.gen.decays.curves import alias_table, draw
from y4s.gen.decays.hadronisation.flavour import ENDS, TRIPLETS, constituent_mass, is_diquark
from y4s.gen.decays.hadronisation.recipes import FLAT, MOST_PRODUCTS, PHOTON, Hadroniser, Recipe, reconnected
from y4s.gen.decays.phase_space import phase_space

REFERENCE_ENERGY = 0.7  # GeV, the unit of the free energy in the multiplicity law
MOST_TRIES, TRIES_PER_RECIPE = 20_000, 200

# Every random choice is a lottery, drawn in constant time by Walker's alias method: each of its equally
# likely tickets holds two outcomes. In order, the lotteries are: the breaks of each end, with and without
# popcorn; the joins of each pair of ends; the recipes of each line.
LOTTERY = record_type(("first", "i4"), ("count", "i4"))
TICKET = record_type(("cut", "f8"), ("prize", "i2", 2), ("end", "i2", 2))
_N_ENDS, _N_TRIPLETS = len(ENDS), len(TRIPLETS)
_FIRST_LINE = 2 * _N_ENDS + _N_TRIPLETS**2

RECIPE = record_type(
    ("bound_mass", "f8"),  # GeV, of the parent's mass that is not free to make more hadrons
    ("start", "f8"),  # mean multiplicity = start + growth × ln(free energy / REFERENCE_ENERGY)
    ("growth", "f8"),
    ("spread", "f8"),
    ("fewest", "i8"),
    ("most", "i8"),
    ("weight", "i8"),
    ("n_listed", "i8"),
    ("n_strings", "i8"),
    ("spectator", "i8"),  # the lottery of the spectator's hadron, or −1
    ("ends", "i8", (2, 4)),  # indices into ENDS, as written and reconnected: equally likely
    ("listed", "i2", MOST_PRODUCTS),
)

Outcome: TypeAlias = tuple[int, int, float]  # a species or a recipe; the new end, if any; weight


class HadronTables(NamedTuple):
    lotteries: Records
    tickets: Records
    recipes: Records


@routine
def _join_lottery(one: int, other: int) -> int:
    one, other = one - _N_ENDS * (one >= _N_ENDS), other - _N_ENDS * (other >= _N_ENDS)
    return 2 * _N_ENDS + min(one, other) * _N_TRIPLETS + max(one, other) - _N_TRIPLETS


def _tickets(outcomes: Sequence[Outcome]) -> list[tuple[float, tuple[int, int], tuple[int, int]]]:
    if not outcomes:
        return [(1.0, (-1, -1), (0, 0))]
    items, ends, weights = zip(*outcomes, strict=True)
    cuts, others = alias_table(list(weights))
    return [(cuts[i], (items[i], items[j]), (ends[i], ends[j])) for i, j in enumerate(others)]


def _break_outcomes(model: Hadroniser, index: Mapping[str, int], end: int, popcorn: bool) -> list[Outcome]:
    """A diquark that has shed a meson goes on in the lotteries without popcorn, and so makes its baryon."""
    outcomes = []
    for hadron, new, weight in model.breaks(end):
        is_popcorn = is_diquark(end) and is_diquark(new)
        if popcorn or not is_popcorn:
            outcomes.append((index[hadron.name], ENDS.index(new) + _N_ENDS * is_popcorn, weight))
    return outcomes


def _recipe_row(model: Hadroniser, recipe: Recipe, index: Mapping[str, int]) -> Records:
    row = np.zeros(1, RECIPE)
    row["bound_mass"] = sum(map(constituent_mass, (*recipe.ends, *recipe.spectator))) + sum(
        model.table[name].mass for name in recipe.listed
    )
    # Half a hadron for each listed product and each string, and as much again for the spectator's hadron.
    row["start"] = (len(recipe.listed) + len(recipe.ends) / 2 + len(recipe.spectator)) / 2
    row["growth"], row["spread"], row["weight"] = recipe.growth, recipe.spread, recipe.weight
    row["fewest"], row["most"] = recipe.fewest, recipe.most
    row["n_listed"], row["n_strings"] = len(recipe.listed), len(recipe.ends) // 2
    row["listed"][0, : len(recipe.listed)] = [index[name] for name in recipe.listed]
    row["spectator"] = _join_lottery(*map(ENDS.index, recipe.spectator)) if recipe.spectator else -1
    for i, ends in enumerate((recipe.ends, reconnected(recipe.ends))):
        row["ends"][0, i, : len(ends)] = [ENDS.index(end) for end in ends]
    return row


def _quark_lotteries(model: Hadroniser, index: Mapping[str, int]) -> list[list[Outcome]]:
    breaks = [_break_outcomes(model, index, end, popcorn) for popcorn in (True, False) for end in ENDS]
    return breaks + [
        [(index[hadron.name], 0, weight) for hadron, weight in model.joins(one, -other)]
        for one in TRIPLETS
        for other in TRIPLETS
    ]


def count_lines(arrays: Mapping[str, Records]) -> int:
    return max(len(arrays["hadron_lotteries"]) - _FIRST_LINE, 0)


def compile_hadronisation(
    table: DecayTable, lines: Sequence[tuple[Species, Channel]], earlier: Mapping[str, Records] | None = None
) -> dict[str, Records]:
    """The rows behind `hadronise`, after the `earlier` ones. A species' index is its place in the table."""
    model, index = Hadroniser(table), {name: i for i, name in enumerate(table)}
    n_tickets, n_recipes = (
        len(earlier[f"hadron_{name}"]) if earlier else 0 for name in ("tickets", "recipes")
    )
    lotteries = [] if n_tickets else _quark_lotteries(model, index)
    rows: list[Records] = []
    for parent, channel in lines:
        recipes = [r for r in model.recipes(parent, channel) if model.threshold(r) < math.inf]
        lotteries.append([(n_recipes + len(rows) + i, 0, recipe.share) for i, recipe in enumerate(recipes)])
        rows += [_recipe_row(model, recipe, index) for recipe in recipes]

    tickets = [_tickets(outcomes) for outcomes in lotteries]
    counts = [len(lottery) for lottery in tickets]
    firsts = n_tickets + np.cumsum(counts, dtype=int) - counts
    return {
        "hadron_lotteries": np.array(list(zip(firsts, counts, strict=True)), LOTTERY),
        "hadron_tickets": np.array([ticket for lottery in tickets for ticket in lottery], TICKET),
        "hadron_recipes": np.array([row[0] for row in rows or [np.zeros(1, RECIPE)]], RECIPE),
    }


def hadron_tables(arrays: Mapping[str, Records]) -> HadronTables:
    """The `tables` of `hadronise`, from the arrays of `compile_hadronisation`."""
    return HadronTables(
        arrays["hadron_lotteries"].view(LOTTERY),
        arrays["hadron_tickets"].view(TICKET),
        arrays["hadron_recipes"].view(RECIPE),
    )


@inlined
def _draw(rng: Record, tables: HadronTables, lottery: int) -> tuple[Any, Any]:
    """(species or recipe, new end); the first is −1 if the lottery is empty."""
    place = uniform(rng) * tables.lotteries[lottery].count
    ticket = tables.tickets[tables.lotteries[lottery].first + int(place)]
    side = int(place - int(place) >= ticket.cut)
    return np.int64(ticket.prize[side]), np.int64(ticket.end[side])


@routine
def _multiplicity(rng: Record, recipe: Record, mean: float) -> int:
    """Poisson, or a narrower bell, within the recipe's limits."""
    fewest, most = recipe.fewest, recipe.most
    if recipe.spread > 0.0:
        bell = 2.0 * (uniform(rng) + uniform(rng) + uniform(rng)) - 3.0  # of unit rms
        return min(max(int(mean * (1.0 + recipe.spread * bell) + 0.5), fewest), most)
    term = total = 1.0
    for n in range(fewest + 1, most + 1):
        term *= mean / n
        total += term
    left, term, n = uniform(rng) * total - 1.0, 1.0, fewest
    while left > 0.0 and n < most:
        n += 1
        term *= mean / n
        left -= term
    return n


@routine
def _draw_hadrons(
    rng: Record, tables: HadronTables, recipe: Record, products: Records, first: int, n: int
) -> bool:
    """Break the strings into the species of `products[first:n]`. False if the last pieces make no hadron."""
    a, b, c, d = recipe.ends[int(2.0 * uniform(rng))]
    for i in range(first, n - recipe.n_strings):
        # Every end but the last, the spectator, sheds hadrons.
        which = int(3.0 * uniform(rng)) if recipe.n_strings == 2 else 0
        hadron, end = _draw(rng, tables, a if which == 0 else b if which == 1 else c)
        a, b, c = end if which == 0 else a, end if which == 1 else b, end if which == 2 else c
        if hadron < 0:
            return False
        products[i].species = hadron
    for i in range(n - recipe.n_strings, n):
        hadron, _ = _draw(rng, tables, _join_lottery(a, b))
        if hadron < 0:
            return False
        products[i].species = hadron
        a, b = c, d
    return True


@routine
def _weight(kind: int, first: Record, mass: float, released: float) -> float:
    """The matrix element over its maximum, as a function of the first product's share x of the energy."""
    x = 2.0 * math.sqrt(first.px**2 + first.py**2 + first.pz**2) / mass
    others = mass - released - first.mass
    largest = 2.0 * breakup_momentum(mass, first.mass, others) / mass
    if kind == PHOTON:
        return (x / largest) ** 3
    largest = min(largest, 0.75)
    return x * (3.0 - 2.0 * x) / (largest * (3.0 - 2.0 * largest))


@routine
def hadronise(
    rng: Record, tables: HadronTables, species: Records, curves: Records, line: int, mass: float,
    products: Records,
) -> int:  # fmt: skip
    """Fill the species, masses and rest-frame momenta of a line's products; give their number, or 0."""
    recipe, mean = tables.recipes[0], 0.0
    for attempt in range(MOST_TRIES):
        if attempt % TRIES_PER_RECIPE == 0:
            choice, _ = _draw(rng, tables, _FIRST_LINE + line)
            if choice < 0:
                return 0
            recipe = tables.recipes[choice]
            free = max((mass - recipe.bound_mass) / REFERENCE_ENERGY, 1.1)
            mean = recipe.start + recipe.growth * math.log(free)
        n, first = _multiplicity(rng, recipe, mean), recipe.n_listed
        for i in range(first):
            products[i].species = recipe.listed[i]
        if recipe.spectator >= 0:
            products[first].species = _draw(rng, tables, recipe.spectator)[0]
            first += 1
        if not _draw_hadrons(rng, tables, recipe, products, first, n):
            continue

        released = mass
        for i in range(n):
            released -= species[products[i].species].mass_min
        if released <= 0.0:  # spares the drawing of masses
            continue
        released = mass
        for i in range(n):
            hadron = species[products[i].species]
            shape = hadron.line_shape
            products[i].mass = hadron.mass if shape < 0 else draw(rng, curves[shape], 1.0)
            released -= products[i].mass
        for _ in range(MOST_TRIES):
            if not phase_space(rng, mass, products, n):
                break
            if recipe.weight == FLAT or uniform(rng) < _weight(recipe.weight, products[0], mass, released):
                return n
    return 0
