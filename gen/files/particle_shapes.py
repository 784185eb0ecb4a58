"""The statements that change a particle's mass, width and line shape."""

import math
from typing import NamedTuple

from y4s.core.constants import HBAR
from y4s.gen.decay_table import Species
from y4s.gen.files.syntax import mistake
from y4s.gen.particles import NARROWEST_WIDTH, SHORTEST_LIFETIME, mass_range, own_values


class IdleWidth(NamedTuple):
    lifetime: float  # ps: ħ over the width
    where: str


def idle_width(species: Species, width: float, where: str) -> IdleWidth | None:
    """A width so small that it can only be meant as a lifetime, which it does not set."""
    is_lifetime = 0 < width < HBAR / SHORTEST_LIFETIME
    is_other = is_lifetime and not math.isclose(HBAR / width, species.lifetime, rel_tol=0.01)
    return IdleWidth(HBAR / width, where) if is_other else None


def set_figures(keyword: str, species: Species, values: list[float], where: str) -> None:
    if not 0 <= min(values) <= max(values) <= 1000:
        raise mistake(where, f"the values of {keyword} must lie between 0 and 1000 (masses are in GeV).")
    match keyword:
        case "BlattWeisskopf":
            species.barrier_radius = values[0]
        case "ChangeMassMin":
            species.mass_min = values[0]
        case "ChangeMassMax":
            species.mass_max = values[0]
        case "Particle":
            had_no_range = species.mass_min == species.mass_max
            species.mass, width = (*values, species.width)[:2]
            species.width = width if width >= NARROWEST_WIDTH else 0.0
            if had_no_range:  # any other range stays, as in EvtGen
                species.mass_min, species.mass_max = mass_range(species.mass, species.width)


def set_line_shape(keyword: str, species: Species, particle: str, where: str) -> None:
    """As in EvtGen, a new shape brings its own range. `particle` names the original of an alias."""
    if keyword == "LSFLAT":
        species.line_shape = "flat"
        species.mass_min = max(species.mass - species.width, 0.0)
        species.mass_max = species.mass + species.width
    elif keyword == "LSNONRELBW":
        species.line_shape = "nonrelativistic"
        below = own_values().get(particle, {}).get("below")
        species.mass_min, species.mass_max = mass_range(species.mass, species.width, below)
    else:
        raise mistake(where, f"{keyword} is not supported. Give each mass an alias of its own.")


def settle_range(species: Species, where: str) -> str | None:
    """Check a changed particle once all statements are read. Returns what the user should know."""
    name, limits = species.name, f"{species.mass_min:g} to {species.mass_max:g} GeV"
    if not species.width:
        species.mass_min = species.mass_max = species.mass
        is_flat = species.line_shape == "flat"
        return f"{name} has no width, so its mass is fixed, as in EvtGen." if is_flat else None
    remedy = "ChangeMassMin and ChangeMassMax set it."
    if species.mass_min >= species.mass_max:
        raise mistake(where, f"the mass range of {name}, {limits}, is empty. {remedy}")
    if species.line_shape != "flat" and not species.mass_min <= species.mass <= species.mass_max:
        return f"the mass of {name}, {species.mass:g} GeV, lies outside its range, {limits}. {remedy}"
    return None
