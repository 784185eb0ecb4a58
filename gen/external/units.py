"""A file's unit labels, held against the masses and lifetimes that its particles then have."""

import math

import numpy as np

from y4s.core.errors import InputError
from y4s.core.records import Floats, Jagged
from y4s.gen.external.record import ForeignFile

_B_MASS = 5.28  # GeV
_D_LIFETIMES = {411: 1.03, 421: 0.41, 431: 0.50}  # ps; these and the Bs' only have to tell a factor of ten
_MOMENTUM_UNITS = {"eV": 1e-9, "keV": 1e-6, "MeV": 1e-3, "GeV": 1.0, "TeV": 1e3}
_LENGTH_UNITS = {"nm": 1e-7, "µm": 1e-4, "mm": 0.1, "cm": 1.0, "m": 100.0}
_NEARER_TO_TEN = math.log(10) / 2  # than to one


def is_significant(ratio: float, count: float) -> bool:
    """Whether a mean of `count` exponentials, in units of its expectation, is off beyond 1 chance in 10⁶.

    This is Chernoff's bound. Two squared normals count as one exponential.
    """
    return bool(count * (ratio - 1 - math.log(ratio)) > math.log(1e6))


def _refuse(finding: str, kind: str, label: str, units: dict[str, float], factor: float) -> InputError:
    """`factor` is how much too large the values come out."""
    meant = min(units, key=lambda unit: abs(math.log(units[unit] * factor / units[label])))
    guess = "" if meant == label else f", but its numbers look like {meant}"
    return InputError(f"{finding} The file's {kind} unit is {label}{guess}. Correct its `U` lines.")


def check_momentum_unit(file: ForeignFile, b_masses: Floats) -> None:
    if len(odd := b_masses[(b_masses > 30 * _B_MASS) | (b_masses < _B_MASS / 30) & (b_masses > 0)]):
        finding = f"A B meson in {file.name} has a mass of {odd[0]:.4g} GeV."
        raise _refuse(finding, "momentum", file.momentum_unit, _MOMENTUM_UNITS, odd[0] / _B_MASS)


def _lives(particles: Jagged, lifetimes: dict[int, float]) -> Floats:
    """The proper times of these species, each in units of its lifetime."""
    rows, first = particles.rows, np.repeat(particles.offsets[:-1], np.diff(particles.offsets))
    lives = []
    for code, lifetime in lifetimes.items():
        chosen = (abs(rows["pdg"]) == code) & (rows["n_daughters"] > 0)
        mothers = rows[chosen]
        flight = rows["t"][first[chosen] + mothers["first_daughter"]] - mothers["t"]
        lives.append(flight * mothers["mass"] / mothers["e"] / lifetime)
    return np.concatenate(lives)


def charm_flies(particles: Jagged) -> bool:
    """False if there are D mesons, and they are left undecayed or decay where they are made."""
    has_charm = np.isin(abs(particles.rows["pdg"]), list(_D_LIFETIMES)).any()
    return bool(not has_charm or np.any(_lives(particles, _D_LIFETIMES) > 1e-3))


def check_length_unit(file: ForeignFile, particles: Jagged) -> None:
    """Odd B lifetimes are taken as meant, if the charm mesons have theirs."""
    lifetimes = {511: file.generated.get("tau_b0") or 1.51, 521: file.generated.get("tau_bplus") or 1.64}
    beauty, charm = _lives(particles, lifetimes), _lives(particles, _D_LIFETIMES)
    if not beauty.any() or (len(charm) >= 10 and 0.5 < charm.mean() < 2):
        return
    factor = beauty.mean()
    if abs(math.log(factor)) > _NEARER_TO_TEN and is_significant(factor, len(beauty)):
        finding = f"The B mesons in {file.name} fly {factor:.2g} times as far as their lifetime allows."
        raise _refuse(finding, "length", file.length_unit, _LENGTH_UNITS, factor)
