"""Particle properties under EvtGen's names: the PDG's values from `particle`, and a table of ours."""

import csv
import functools
import math
from collections.abc import Iterable
from dataclasses import replace
from importlib import resources

from particle import Particle

from y4s.core.constants import HBAR
from y4s.gen.decay_table import DecayTable, Species

LINE_SHAPE_WIDTHS = 15.0  # EvtGen's reach of a line shape on either side of the mass
NARROWEST_WIDTH = 1e-5  # GeV; a narrower particle has a fixed mass
SHORTEST_LIFETIME = 1e-3  # ps; a shorter-lived one, such as the π⁰, decays where it is made
_MORE_NAMES = {30643: "Xdd", -30643: "anti-Xdd", 30653: "Xdu+", -30653: "anti-Xdu-"}  # than `particle` has


def mass_range(mass: float, width: float, below: float | None = None) -> tuple[float, float]:
    reach = LINE_SHAPE_WIDTHS * width
    return max(mass - (below or reach), 0.0), mass + reach


def _published(particle: Particle | None) -> dict[str, float]:
    if particle is None or particle.mass is None or particle.J is None or particle.three_charge is None:
        return {}
    values: dict[str, float] = {"mass": particle.mass / 1000}
    values |= {"three_charge": particle.three_charge, "two_spin": float(2 * particle.J)}
    if particle.width is not None:
        values["width"] = particle.width / 1000
        values["lifetime"] = HBAR / values["width"] if particle.width else math.inf
    return values


def _rows(package: str, name: str) -> Iterable[dict[str, str]]:
    text = (resources.files(package) / "data" / name).read_text(encoding="utf-8")
    return csv.DictReader(line for line in text.splitlines() if not line.startswith("#"))


@functools.cache
def own_values() -> dict[str, dict[str, float]]:
    rows = _rows("y4s.gen", "particles.csv")
    return {row.pop("name"): {key: float(cell) for key, cell in row.items() if cell} for row in rows}


def _species(name: str, pdg: int, conjugate: str, values: dict[str, float]) -> Species:
    width, lifetime = values.get("width", 0.0), values.get("lifetime", 0.0)
    width = width if width >= NARROWEST_WIDTH else 0.0
    lifetime = lifetime if lifetime >= SHORTEST_LIFETIME else 0.0
    three_charge = round(values["three_charge"]) * (1 if pdg > 0 else -1)
    limits = mass_range(values["mass"], width, values.get("below"))
    two_spin = round(values["two_spin"])
    return Species(name, pdg, conjugate, three_charge, two_spin, values["mass"], width, lifetime, *limits)


def known_particles() -> DecayTable:
    """Every particle that has an EvtGen name and a mass, without decays. The caller may change it."""
    return {name: replace(species, channels=[], partial_waves={}) for name, species in _known().items()}


def codes_of(names: Iterable[str]) -> list[int]:
    """The PDG codes of particles, without their signs."""
    return [abs(_known()[name].pdg) for name in names]


@functools.cache
def _known() -> DecayTable:
    published = {int(particle.pdgid): particle for particle in Particle.all()}
    own = own_values()
    names = {int(row["PDGID"]): row["STR"] for row in _rows("particle", "pdgid_to_evtgenname.csv")}
    names |= _MORE_NAMES
    table = {}
    for pdg, name in names.items():
        values = _published(published.get(abs(pdg))) | own.get(names.get(abs(pdg), name), {})
        if "mass" in values:
            table[name] = _species(name, pdg, names.get(-pdg, name), values)
    return table
