"""Particle properties under EvtGen's names: the PDG's values from `particle`, and a table of ours."""

import csv
import functools
import math
from collections.abc import Iterable
from importlib import resources
from typing import TYPE_CHECKING

from y4s.core.constants import HBAR
from y4s.core.errors import InputError
from y4s.gen.decay_table import DecayTable, Species
from y4s.gen.settings import DeclaredParticle
from y4s.gen.table_cache import stored

if TYPE_CHECKING:
    from particle import Particle

LINE_SHAPE_WIDTHS = 15.0  # EvtGen's reach of a line shape on either side of the mass
NARROWEST_WIDTH = 1e-5  # GeV; a narrower particle has a fixed mass
SHORTEST_LIFETIME = 1e-3  # ps; a shorter-lived one, such as the π⁰, decays where it is made
FIRST_DECLARED_CODE = 9_900_001  # the PDG leaves the codes 99xxxxx to generators
# Those of Belle II's table that `particle` lacks: the code, the name and the antiparticle's.
_MORE_NAMES = [
    (30643, "Xdd", "anti-Xdd"), (30653, "Xdu+", "anti-Xdu-"), (88511, "B0long", "anti-B0long"),
    (99513, "B0heavy", "anti-B0heavy"), (99523, "B*+nospin", "B*-nospin"),
    (9052513, "Zb(10610)+", "Zb(10610)-"), (9152513, "Zb(10650)+", "Zb(10650)-"),
]  # fmt: skip


def mass_range(mass: float, width: float, below: float | None = None) -> tuple[float, float]:
    reach = LINE_SHAPE_WIDTHS * width
    return max(mass - (below or reach), 0.0), mass + reach


def _published(particle: "Particle | None") -> dict[str, float]:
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


def _declare(table: DecayTable, particle: DeclaredParticle, default_code: int) -> None:
    name, conjugate = particle.name, particle.antiparticle or particle.name
    code = particle.pdg or default_code
    for other in table.values():
        if other.name in (name, conjugate):
            raise InputError(
                f"gen.particles: there is a {other.name} already. Choose another name, or change its mass "
                "and width with a Particle statement."
            )
        if abs(other.pdg) == abs(code):
            raise InputError(
                f"gen.particles: {name} has the PDG code of {other.name}. Give it another `pdg`."
            )
    width = particle.width or (HBAR / particle.lifetime if particle.lifetime else 0.0)
    values = {"mass": particle.mass, "width": width, "lifetime": HBAR / width if width else 0.0}
    values |= {"three_charge": 3 * particle.charge * (1 if code > 0 else -1), "two_spin": 2 * particle.spin}
    table[conjugate] = _species(conjugate, -code, name, values)
    table[name] = _species(name, code, conjugate, values)


def known_particles(declared: Iterable[DeclaredParticle] = ()) -> DecayTable:
    """Those that have an EvtGen name and a mass, and the user's, without decays. The caller may change it."""
    table = {name: species.copy() for name, species in _known().items()}
    for code, particle in enumerate(declared, FIRST_DECLARED_CODE):
        _declare(table, particle, code)
    return table


def is_declared(species: Species) -> bool:
    return species.pdg not in _known_codes()


@functools.cache
def _known_codes() -> set[int]:
    return {species.pdg for species in _known().values()}


def codes_of(names: Iterable[str]) -> list[int]:
    """The PDG codes of particles, without their signs."""
    return [abs(_known()[name].pdg) for name in names]


@functools.cache
def _known() -> DecayTable:
    return stored("particles", _read_particles)


def _read_particles() -> DecayTable:
    from particle import Particle  # slow to import

    published = {int(particle.pdgid): particle for particle in Particle.all()}
    own = own_values()
    names = {int(row["PDGID"]): row["STR"] for row in _rows("particle", "pdgid_to_evtgenname.csv")}
    for code, name, conjugate in _MORE_NAMES:
        names |= {code: name, -code: conjugate}
    table = {}
    for pdg, name in names.items():
        values = _published(published.get(abs(pdg))) | own.get(names.get(abs(pdg), name), {})
        if "mass" in values:
            table[name] = _species(name, pdg, names.get(-pdg, name), values)
    return table
