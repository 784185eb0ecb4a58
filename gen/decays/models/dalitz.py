"""D_DALITZ: a charm meson's decay to three pseudoscalars, as a sum of isobars from data/dalitz.toml.

Points are proposed from cells in (m₁₂, cos θ), each with a maximum of its own, and accepted by the exact
rate.
"""

import cmath
import functools
import math
import tomllib
from pathlib import Path
from typing import Any

import numpy as np

from y4s.core.constants import M_KAON, M_PI0
from y4s.core.jit import routine
from y4s.core.random import uniform
from y4s.core.records import Floats, Record, Records
from y4s.gen.decay_table import Species
from y4s.gen.decays.curves import Store, alias_table
from y4s.gen.decays.phase_space import place_three

RELATIVISTIC, PLAIN, FLATTE = range(3)
_COLUMNS = 40  # cells in cos θ
_SAMPLES = 8, 9  # along a cell's sides, in the search for its maximum
_MARGIN = 1.12
_ISOBAR_SIZE = 17
_NEUTRAL_KAONS, _SELF_CONJUGATE = (310, 130, 311), (111,)


@functools.cache
def _modes() -> list[dict[str, Any]]:
    return tomllib.loads((Path(__file__).parents[2] / "data" / "dalitz.toml").read_text("utf-8"))["mode"]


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
def _damping(z: Any, spin: float) -> Any:
    """One over the squared Blatt–Weisskopf factor, at z = (pR)²."""
    return 9.0 + z * (3.0 + z) if spin == 2.0 else 1.0 + spin * z


@routine
def _isobar(numbers: Floats, at: int, mass: float, s: Any, s_ac: Any, s_bc: Any) -> Any:
    """A resonance in the pair (a, b), of squared mass s, with the bachelor c."""
    shape, spin, pole, width = numbers[at + 3], numbers[at + 4], numbers[at + 5], numbers[at + 6]
    m_a, m_b, m_c = numbers[at + 7], numbers[at + 8], numbers[at + 9]
    p2 = _squared_momentum(s, m_a, m_b)
    scale = 1.0 / (s * numbers[at + 10] + pole * pole * (1.0 - numbers[at + 10]))
    outer, inner = mass * mass - m_c * m_c, m_a * m_a - m_b * m_b
    angular = s_ac - s_bc - outer * inner * scale
    real, above = pole * pole - s, 1.0 + 0.0 * s
    if shape == FLATTE:  # the f₀(980), with its couplings to π⁰π⁰ and K⁺K⁻; always above both thresholds
        imaginary = 0.406**2 * np.sqrt(1.0 - 4.0 * M_PI0**2 / s) + 0.8**2 * np.sqrt(
            np.abs(1.0 - 4.0 * M_KAON**2 / s)
        )
    elif shape == PLAIN:
        real, imaginary = np.sqrt(s) - pole, 0.5 * width * above
        if spin == 1.0:
            above = angular / (
                4.0 * mass * np.sqrt(p2 * _squared_momentum(mass * mass, np.sqrt(s), m_c) / s) + 1e-30
            )
    else:
        relative = p2 / numbers[at + 11]
        imaginary = pole * pole * width * np.sqrt(relative / s)
        if spin > 0.0:
            bachelor = _squared_momentum(mass * mass, np.sqrt(s), m_c)
            decay = numbers[at + 12] / _damping(p2 * numbers[at + 13], spin)
            imaginary = imaginary * decay * (relative if spin == 1.0 else relative * relative)
            if spin == 2.0:
                left = s - 2.0 * (mass * mass + m_c * m_c) + outer * outer * scale
                angular = (
                    angular * angular
                    - left * (s - 2.0 * (m_a * m_a + m_b * m_b) + inner * inner * scale) / 3.0
                )
            above = angular * np.sqrt(decay / _damping(bachelor * numbers[at + 14], spin))
    return (
        complex(numbers[at + 15], numbers[at + 16])
        * (real + 1j * imaginary)
        * (above / (real * real + imaginary * imaginary))
    )


@routine
def _rate(
    numbers: Floats, start: int, mass: float, m1: float, m2: float, m3: float, pair: Any, cosine: Any
) -> Any:
    """The density in m₁₂ and cos θ, the first daughter's helicity angle in the pair."""
    s12 = pair * pair
    momenta = np.sqrt(_squared_momentum(s12, m1, m2) * _squared_momentum(mass * mass, pair, m3))
    energies = (s12 + m1 * m1 - m2 * m2) * (mass * mass - s12 - m3 * m3) / (2.0 * s12)
    s13 = m1 * m1 + m3 * m3 + energies + 2.0 * momenta * mass / pair * cosine
    without = mass * mass + m1 * m1 + m2 * m2 + m3 * m3 - s12 - s13, s13, s12  # s of the other two
    amplitude = complex(numbers[start + 1], numbers[start + 2]) + 0.0 * s13
    for i in range(int(numbers[start])):
        at = start + 3 + i * _ISOBAR_SIZE
        a, b, c = int(numbers[at]), int(numbers[at + 1]), int(numbers[at + 2])
        amplitude = amplitude + _isobar(numbers, at, mass, without[c], without[b], without[a])
    return momenta * (amplitude.real**2 + amplitude.imag**2)


def _isobar_numbers(
    mode: dict[str, Any], isobar: dict[str, Any], mass: float, masses: list[float]
) -> list[float]:
    settings: dict[str, Any] = {
        "shape": "relativistic",
        "radii": [1.5, 5.0],
        "transverse": False,
        **mode,
        **isobar,
    }
    shape = ["relativistic", "plain", "flatte"].index(settings["shape"])
    a, b = (int(digit) - 1 for digit in isobar["pair"])
    c = 3 - a - b
    pole, width, spin = isobar["mass"], isobar["width"], isobar["spin"]
    own, parents = np.square(settings["radii"])
    p2 = _squared_momentum(pole**2, masses[a], masses[b])
    # EvtGen's bachelor momentum at the pole is 0 only where its square is negative.
    is_real = (mass - pole - masses[c]) * (mass - abs(pole - masses[c])) > 0
    bachelor = _squared_momentum(mass**2, pole, masses[c]) * is_real
    size = isobar["size"] * math.sqrt(
        width / (2 * math.pi) if shape == PLAIN else _damping(bachelor * parents, spin) if spin else 1.0
    )
    value = cmath.rect(size, math.radians(isobar["phase"]))
    return [a, b, c, shape, spin, pole, width, masses[a], masses[b], masses[c], settings["transverse"],
            p2, _damping(p2 * own, spin), own, parents, value.real, value.imag]  # fmt: skip


def tabulate(store: Store, number: int, mass: float, masses: list[float]) -> int:
    """The numbers: the isobars, the count of cells, and for each its alias entry, maximum and corner."""
    mode = _modes()[number]
    flat = cmath.rect(mode["flat"][0], math.radians(mode["flat"][1]))
    isobars = [len(mode["isobars"]), flat.real, flat.imag]
    for isobar in mode["isobars"]:
        isobars += _isobar_numbers(mode, isobar, mass, masses)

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
    rate = _rate(np.array(isobars), 0, mass, masses[0], masses[1], masses[2], pair, cosine)
    largest = rate.reshape(len(rows) - 1, len(down), _COLUMNS, len(across)).max(axis=(1, 3)).ravel() * _MARGIN
    starts, sizes = np.repeat(rows[:-1], _COLUMNS), np.repeat(np.diff(rows), _COLUMNS)
    keep, other = alias_table((largest * sizes).tolist())
    return store.add_numbers(isobars, [len(keep)], np.column_stack([keep, other, largest, starts, sizes]))


@routine
def isobars(
    rng: Record, numbers: Floats, channel: Record, mass: float, products: Records, work: Record
) -> None:
    first, second, third = products[channel.roles[0]], products[channel.roles[1]], products[channel.roles[2]]
    start = channel.start
    cells = start + 4 + int(numbers[start]) * _ISOBAR_SIZE
    pair, cosine = 0.0, 0.0
    for _ in range(10_000):
        place = uniform(rng) * numbers[cells - 1]
        cell = int(place)
        if place - cell >= numbers[cells + 5 * cell]:
            cell = int(numbers[cells + 5 * cell + 1])
        at = cells + 5 * cell
        pair = numbers[at + 3] + numbers[at + 4] * uniform(rng)
        cosine = (cell % _COLUMNS + uniform(rng)) * (2.0 / _COLUMNS) - 1.0
        rate = _rate(numbers, start, mass, first.mass, second.mass, third.mass, pair, cosine)
        work.violations += rate > numbers[at + 2]
        if uniform(rng) * numbers[at + 2] < rate:
            break
    place_three(rng, mass, pair, cosine, first, second, third)
