"""D_DALITZ: a charm meson's decay to three pseudoscalars, as a sum of isobars from data/dalitz.toml.

Points are proposed from cells in (m₁₂, cos θ), each with a maximum of its own, and accepted by the exact
rate.
"""

import cmath
import functools
import math
from typing import Any

import numpy as np

from y4s.core.constants import M_KAON, M_PI0
from y4s.core.jit import routine
from y4s.core.random import uniform
from y4s.core.records import Record, Records
from y4s.gen.decay_table import Species
from y4s.gen.decays.curves import Store, alias_table
from y4s.gen.decays.layout import ISOBAR, ModelTables
from y4s.gen.decays.models.constants import constants
from y4s.gen.decays.phase_space import place_three

RELATIVISTIC, PLAIN, FLATTE, FLAT = range(4)
_COLUMNS = 40  # cells in cos θ
_SAMPLES = 8, 9  # along a cell's sides, in the search for its maximum
_MARGIN = 1.12
_NEUTRAL_KAONS, _SELF_CONJUGATE = (310, 130, 311), (111,)


def _modes() -> list[dict[str, Any]]:
    return list(constants("dalitz")["mode"])


def find_mode(parent: Species, daughters: list[Species]) -> tuple[int, list[int]] | None:
    """The mode's number, and the place on the line of each of its daughters."""
    sign = 1 if parent.pdg > 0 else -1
    codes = [
        311 if abs(d.pdg) in _NEUTRAL_KAONS else d.pdg * (1 if d.pdg in _SELF_CONJUGATE else sign)
        for d in daughters
    ]
    for number, mode in enumerate(_modes()):
        if mode["parent"] == abs(parent.pdg) and sorted(mode["daughters"]) == sorted(codes):
            free = list(range(3))
            return number, [free.pop([codes[i] for i in free].index(code)) for code in mode["daughters"]]
    return None


@routine
def _squared_momentum(s: Any, m1: Any, m2: Any) -> Any:
    return np.abs((s - (m1 + m2) ** 2) * (s - (m1 - m2) ** 2)) / (4.0 * s)


@routine
def damping(z: Any, spin: int) -> Any:
    """One over the squared Blatt–Weisskopf factor, at z = (pR)²."""
    return 9.0 + z * (3.0 + z) if spin == 2 else 1.0 + spin * z


@routine
def _isobar(isobar: Record, mass: float, s: Any, s_ac: Any, s_bc: Any) -> Any:
    """A resonance in the pair (a, b), of squared mass s, with the bachelor c."""
    spin, pole, width, (m_a, m_b, m_c) = isobar.spin, isobar.pole, isobar.width, isobar.masses
    p2 = _squared_momentum(s, m_a, m_b)
    scale = 1.0 / (s if isobar.transverse else pole * pole)
    outer, inner = mass * mass - m_c * m_c, m_a * m_a - m_b * m_b
    angular = s_ac - s_bc - outer * inner * scale
    real, above = pole * pole - s, 1.0 + 0.0 * s
    if isobar.form == FLATTE:  # the f₀(980), coupled to π⁰π⁰ and K⁺K⁻; always above both thresholds
        pions, kaons = np.sqrt(1.0 - 4.0 * M_PI0**2 / s), np.sqrt(np.abs(1.0 - 4.0 * M_KAON**2 / s))
        imaginary = 0.406**2 * pions + 0.8**2 * kaons
    elif isobar.form == PLAIN:
        real, imaginary = np.sqrt(s) - pole, 0.5 * width * above
        if spin == 1:
            bachelor = _squared_momentum(mass * mass, np.sqrt(s), m_c)
            above = angular / (4.0 * mass * np.sqrt(p2 * bachelor / s) + 1e-30)
    else:
        relative = p2 / isobar.p2
        imaginary = pole * pole * width * np.sqrt(relative / s)
        if spin > 0:
            bachelor = _squared_momentum(mass * mass, np.sqrt(s), m_c)
            decay = isobar.damping / damping(p2 * isobar.radius2, spin)
            imaginary = imaginary * decay * (relative if spin == 1 else relative * relative)
            if spin == 2:
                left = s - 2.0 * (mass * mass + m_c * m_c) + outer * outer * scale
                right = s - 2.0 * (m_a * m_a + m_b * m_b) + inner * inner * scale
                angular = angular * angular - left * right / 3.0
            above = angular * np.sqrt(decay / damping(bachelor * isobar.parent_radius2, spin))
    return isobar.value * (real + 1j * imaginary) * (above / (real * real + imaginary * imaginary))


@routine
def _rate(isobars: Records, mass: float, m1: float, m2: float, m3: float, pair: Any, cosine: Any) -> Any:
    """The density in m₁₂ and cos θ, the first daughter's helicity angle in the pair."""
    s12 = pair * pair
    momenta = np.sqrt(_squared_momentum(s12, m1, m2) * _squared_momentum(mass * mass, pair, m3))
    energies = (s12 + m1 * m1 - m2 * m2) * (mass * mass - s12 - m3 * m3) / (2.0 * s12)
    s13 = m1 * m1 + m3 * m3 + energies + 2.0 * momenta * mass / pair * cosine
    without = mass * mass + m1 * m1 + m2 * m2 + m3 * m3 - s12 - s13, s13, s12  # s of the other two
    amplitude = 0j * s13
    for isobar in isobars:
        a, b, c = isobar.places
        is_flat = isobar.form == FLAT
        amplitude += isobar.value if is_flat else _isobar(isobar, mass, without[c], without[b], without[a])
    return momenta * (amplitude.real**2 + amplitude.imag**2)


def _isobar_row(entry: dict[str, Any], mass: float, masses: list[float]) -> Record:
    row = np.zeros(1, ISOBAR)[0]
    row.form = ["relativistic", "plain", "flatte"].index(entry.get("sizes", "relativistic"))
    a, b = (int(digit) - 1 for digit in entry["pair"])
    row.places = a, b, 3 - a - b
    row.masses = m_a, m_b, m_c = [masses[place] for place in row.places]
    row.pole, row.width, row.spin = pole, width, spin = entry["mass"], entry["width"], entry["spin"]
    row.radius2, row.parent_radius2 = np.square(entry.get("radii", [1.5, 5.0]))
    row.p2, row.transverse = _squared_momentum(pole**2, m_a, m_b), entry.get("transverse", False)
    row.damping = damping(row.p2 * row.radius2, spin)
    # EvtGen's bachelor momentum at the pole is 0 only where its square is negative.
    is_real = (mass - pole - m_c) * (mass - abs(pole - m_c)) > 0
    bachelor = _squared_momentum(mass**2, pole, m_c) * is_real
    norm = width / (2 * math.pi) if row.form == PLAIN else damping(bachelor * row.parent_radius2, spin)
    row.value = cmath.rect(entry["size"] * math.sqrt(norm), math.radians(entry["phase"]))
    return row


@functools.lru_cache(maxsize=64)  # for a process that reads many decay files
def _isobars_and_cells(number: int, mass: float, *daughters: float) -> tuple[Records, list[Any]]:
    masses = list(daughters)
    mode, flat = _modes()[number], np.zeros(1, ISOBAR)[0]
    flat.form, flat.value = FLAT, cmath.rect(mode["flat"][0], math.radians(mode["flat"][1]))
    resonances = [_isobar_row(mode | entry, mass, masses) for entry in mode["isobars"]]
    isobars = np.array([flat, *resonances], ISOBAR)

    low, high = masses[0] + masses[1], mass - masses[2]
    edges = [low + (high - low) * np.sin(np.linspace(0, math.pi / 2, 49)) ** 2]
    edges += [
        r["mass"] + r["width"] * np.sinh(np.linspace(-2.5, 2.5, 13))
        for r in mode["isobars"]
        if 0 < r["width"] < 0.02
    ]
    rows = np.unique(np.clip(np.concatenate(edges), low, high))
    down, across = (np.linspace(0, 1, count) for count in _SAMPLES)
    pair = (rows[:-1, None] + np.diff(rows)[:, None] * down).reshape(-1, 1)
    cosine = ((np.arange(_COLUMNS)[:, None] + across) * 2 / _COLUMNS - 1).ravel()
    rate = _rate(isobars, mass, masses[0], masses[1], masses[2], pair, cosine)
    largest = rate.reshape(len(rows) - 1, len(down), _COLUMNS, len(across)).max(axis=(1, 3)).ravel() * _MARGIN
    starts, sizes = np.repeat(rows[:-1], _COLUMNS), np.repeat(np.diff(rows), _COLUMNS)
    keep, other = alias_table((largest * sizes).tolist())
    return isobars, list(zip(keep, other, largest.tolist(), starts.tolist(), sizes.tolist(), strict=True))


def tabulate(store: Store, number: int, mass: float, masses: list[float]) -> int:
    """The mode's row of `dalitz_plots`."""
    isobars, cells = _isobars_and_cells(number, mass, *masses)
    row = store.extend("isobars", isobars), len(isobars), store.extend("cells", cells), len(cells)
    return store.add("dalitz_plots", row)


@routine
def draw_isobars(
    rng: Record, models: ModelTables, channel: Record, mass: float, products: Records, work: Record
) -> None:
    first, second, third = products[channel.roles[0]], products[channel.roles[1]], products[channel.roles[2]]
    plot, pair, cosine = models.dalitz_plots[channel.start], 0.0, 0.0
    isobars = models.isobars[plot.first : plot.first + plot.n_isobars]
    for _ in range(10_000):
        place = uniform(rng) * plot.n_cells
        ticket = models.cells[plot.first_cell + int(place)]
        index = int(place) if place - int(place) < ticket.keep else ticket.other
        cell = models.cells[plot.first_cell + index]
        pair = cell.low + cell.span * uniform(rng)
        cosine = (index % _COLUMNS + uniform(rng)) * (2.0 / _COLUMNS) - 1.0
        rate = _rate(isobars, mass, first.mass, second.mass, third.mass, pair, cosine)
        work.violations += rate > cell.largest
        if uniform(rng) * cell.largest < rate:
            break
    place_three(rng, mass, pair, cosine, first, second, third)
