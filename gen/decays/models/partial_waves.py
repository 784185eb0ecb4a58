"""PTO3P: a decay to three pseudoscalars, as S, P and D waves in each pair, tabulated against the pair's mass.

A pair is named by its bachelor k, and holds the daughters a = k + 1 and b = k + 2 (mod 3). θ is the angle
between b and k in the pair's frame. With CP violation, the amplitudes of a B⁰ and a B̄⁰ are written in two
orthonormal functions over the plot. The pair generator treats their coefficients as it does helicities, and
so draws the times; the point then follows the superposition that it leaves.
"""

import cmath
import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from y4s.core.jit import routine
from y4s.core.random import uniform
from y4s.core.records import Floats, Record, Records
from y4s.gen.decay_table import Isobar, IsobarModel
from y4s.gen.decays.curves import Store, alias_table
from y4s.gen.decays.layout import WAVE_NODE, ModelTables
from y4s.gen.decays.lineshape import momentum
from y4s.gen.decays.models.dalitz import damping
from y4s.gen.decays.phase_space import place_three
from y4s.gen.decays.spin import squared

Complexes = NDArray[np.complex128]
Masses = tuple[float, ...]  # of the three daughters, then of the parent
_PARENT = 3
_EVEN_NODES, _STEP = 400, 0.03  # over a pair's range; and around a pole, in asinh((m − m₀)/(Γ/2))
_COSINES = 96  # of the quadrature


class Waves(NamedTuple):
    nodes: list[Floats]  # each pair's masses
    values: list[Complexes]  # for each pair, by node, orthonormal function and spin
    from_b0: tuple[complex, ...]  # the coefficients of those functions
    from_anti_b0: tuple[complex, ...]


@routine
def _crossed(masses: Any, k: int, s: Any) -> tuple[Any, Any]:
    """The squared mass of b and k is middle − half cos θ, where the pair has the squared mass s."""
    a, b, c, parent = masses[(k + 1) % 3] ** 2, masses[(k + 2) % 3] ** 2, masses[k] ** 2, masses[_PARENT] ** 2
    inner, outer = s + b - a, parent - s - c
    half = np.sqrt(np.abs((inner * inner - 4.0 * s * b) * (outer * outer - 4.0 * s * c))) / (2.0 * s)
    return b + c + inner * outer / (2.0 * s), half + 1e-300


@routine
def _seen_by(masses: Any, other: int, k: int, s: Any, cosine: Any) -> tuple[Any, Any]:
    """The mass and cos θ of the `other` pair, at the point where pair k has s and this cosine."""
    middle, half = _crossed(masses, k, s)
    total = masses[0] ** 2 + masses[1] ** 2 + masses[2] ** 2 + masses[_PARENT] ** 2
    without_a = middle - half * cosine
    cycle = s + 0.0 * cosine, without_a, total - s - without_a  # the pairs k, k + 1 and k + 2
    own, following = cycle[(other - k) % 3], cycle[(other - k + 1) % 3]
    middle, half = _crossed(masses, other, own)
    return np.sqrt(own), np.minimum(np.maximum((middle - following) / half, -1.0), 1.0)


@routine
def _legendre_sum(s_wave: Any, p_wave: Any, d_wave: Any, cosine: Any) -> Any:
    return s_wave + p_wave * cosine + d_wave * (1.5 * cosine * cosine - 0.5)


def _lass(term: Isobar, m: Floats, p: Floats, p0: Floats) -> Any:
    """The Kπ S wave: an effective range below a cut-off, and the K₀*(1430) behind its phase."""
    length, reach, cutoff = term.numbers
    p_cot = 1 / length + reach * p**2 / 2
    elastic = m / (p_cot - 1j * p) * (m < cutoff)
    coupling = term.mass**2 * term.width / p0
    resonant = (
        np.exp(2j * np.arctan2(p, abs(p_cot))) * coupling / (term.mass**2 - m**2 - 1j * coupling * p / m)
    )
    return elastic * (term.shape != "LASS_RESONANT") + resonant * (term.shape != "LASS_ELASTIC")


def _flatte_width(term: Isobar, m: Floats, p: Floats) -> Any:
    coupling, one, other = term.numbers
    second = np.sqrt((m**2 - (one + other) ** 2) * (m**2 - (one - other) ** 2) + 0j) / (2 * m)
    return 2 * (term.width * p + coupling * second) / m


def _line_shape(term: Isobar, masses: Masses, m: Floats) -> Any:
    """What multiplies the Legendre polynomial of cos θ, with EvtGen's normalisations."""
    if term.shape.startswith("NONRES"):
        return np.exp(term.numbers[0] * m**2) if term.numbers else m**2
    k, pole, spin = term.bachelor, term.mass, term.spin
    p, p0 = (momentum(mass, masses[(k + 1) % 3], masses[(k + 2) % 3]) for mass in (m, pole))
    q, q0 = (momentum(masses[_PARENT], mass, masses[k]) for mass in (m, pole))  # in the parent's frame
    if not p0 and term.shape not in ("NBW", "FLATTE"):
        raise ValueError(
            f"a resonance at {pole:g} GeV is below its threshold, where only NBW and FLATTE work"
        )
    if term.shape.startswith("LASS"):
        return _lass(term, m, p, p0)
    decay, birth = (
        np.sqrt(damping((at_pole * radius) ** 2, spin) / damping((actual * radius) ** 2, spin))
        for actual, at_pole, radius in zip((p, q), (p0, q0), term.radii, strict=True)
    )
    common = decay * birth * (term.limits[0] <= m) * (m <= term.limits[1])
    if term.shape == "NBW":
        return common * math.sqrt(term.width / math.tau) / (m - pole - 0.5j * term.width)
    if term.shape == "FLATTE":
        width = _flatte_width(term, m, p)
    else:
        width = term.width * (p / p0) ** (2 * spin + 1) * pole / m * decay**2
    tensor = (4 * p * q * masses[_PARENT] / m) ** spin * (2 / 3 if spin == 2 else 1)
    above = {"RBW_ZEMACH": p**spin, "RBW_KUEHN": pole**2}.get(term.shape, tensor)
    return common * above / (pole**2 - m**2 - 1j * pole * width)


def _nodes(terms: list[Isobar], masses: Masses, k: int) -> Floats:
    """Dense at both ends and around each pole, and on either side of each cut-off."""
    low, high = masses[(k + 1) % 3] + masses[(k + 2) % 3], masses[_PARENT] - masses[k]
    parts = [low + (high - low) * np.sin(np.linspace(0, math.pi / 2, _EVEN_NODES)) ** 2]
    for pole, width in {(term.mass, term.width) for term in terms if term.width}:
        reach = math.asinh(2 * high / abs(width))
        parts.append(pole + width / 2 * np.sinh(np.arange(-reach, reach, _STEP)))
    for term in terms:
        edges = [*term.limits, *term.numbers[2:] * term.shape.startswith("LASS")]
        parts += [np.add(edges, -1e-9), np.add(edges, 1e-9)]
    return np.unique(np.clip(np.concatenate(parts), low + 1e-9, high - 1e-9))


def _overlaps(nodes: list[Floats], values: list[Complexes], masses: Masses) -> Complexes:
    """∫ f* g over the plot. Each pair integrates the share in which its own waves are large, on its nodes."""
    overlaps, (cosines, weights) = np.zeros((2, 2), complex), np.polynomial.legendre.leggauss(_COSINES)
    for k in range(3):
        m = (nodes[k][1:, None] + nodes[k][:-1, None]) / 2
        parts = []
        for other in range(3):
            mass, cosine = _seen_by(masses, other, k, m**2, cosines)
            waves = [
                [np.interp(mass, nodes[other], wave) for wave in f] for f in values[other].transpose(1, 2, 0)
            ]
            parts.append([_legendre_sum(s, p, d, cosine) for s, p, d in waves])
        sizes, sums = (np.abs(parts) ** 2).sum(axis=1), np.sum(parts, axis=0)
        area = m * _crossed(masses, k, m**2)[1] * np.diff(nodes[k])[:, None] * weights
        overlaps += np.einsum(
            "imc,jmc->ij", sums.conj() * area * sizes[k] / (sizes.sum(axis=0) + 1e-300), sums
        )
    return overlaps


class Parts(NamedTuple):
    """The amplitudes of a B⁰ and of a B̄⁰, as sums of one or two orthonormal functions of the final state."""

    basis: Complexes  # column i makes function i from the two amplitudes
    from_b0: tuple[complex, ...]
    from_anti_b0: tuple[complex, ...]


def orthonormal_parts(overlaps: Complexes) -> Parts:
    norms, vectors = np.linalg.eigh(overlaps)
    kept = [i for i in (1, 0) if norms[i] > 1e-9 * norms[1]]
    basis = np.zeros((2, 2), complex)
    basis[:, : len(kept)] = vectors[:, kept] / np.sqrt(norms[kept])
    from_b0, from_anti_b0 = map(tuple, (vectors[:, kept].conj() * np.sqrt(norms[kept])).tolist())
    return Parts(basis, from_b0, from_anti_b0)


@functools.lru_cache(maxsize=16)
def waves_of(model: IsobarModel, masses: Masses) -> Waves:
    """Raises ValueError or ArithmeticError if the terms give no finite rate."""
    nodes = [
        _nodes([t for t in model.terms + model.conjugate if t.bachelor == k], masses, k) for k in range(3)
    ]
    values = [np.zeros((len(m), 2, 3), complex) for m in nodes]
    with np.errstate(all="raise", under="ignore"):
        for flavour, terms in enumerate((model.terms, model.conjugate)):
            phase = cmath.exp(1j * flavour * cmath.phase(model.q_over_p))
            for term in terms:
                shape = _line_shape(term, masses, nodes[term.bachelor])
                values[term.bachelor][:, flavour, term.spin] += phase * term.value * shape
        if not (largest := max(np.abs(pair).max() for pair in values)):
            raise ValueError("all amplitudes are zero")
        values = [pair / largest for pair in values]
        if not model.conjugate:
            return Waves(nodes, values, (1,), (0,))
        basis, from_b0, from_anti_b0 = orthonormal_parts(_overlaps(nodes, values, masses))
    return Waves(nodes, [np.einsum("nfj,fi->nij", pair, basis) for pair in values], from_b0, from_anti_b0)


def tabulate(store: Store, model: IsobarModel, masses: Masses) -> int:
    """The line's row of `wave_plots`. Each node starts a cell, whose `largest` bounds its own pair's rate."""
    waves, parts = waves_of(model, masses), []
    for k, (m, values) in enumerate(zip(waves.nodes, waves.values, strict=True)):
        rows = np.zeros(len(m), WAVE_NODE)
        rows["bachelor"], rows["mass"], rows["waves"], rows["span"][:-1] = k, m, values, np.diff(m)
        size = (np.abs(values).sum(axis=2) ** 2).sum(axis=1)
        p = momentum(m[1:], masses[(k + 1) % 3], masses[(k + 2) % 3])  # it rises, and the bachelor's falls
        area = 2 * masses[_PARENT] * p * momentum(masses[_PARENT], m[:-1], masses[k])
        rows["largest"][:-1] = area * np.maximum(size[1:], size[:-1])
        parts.append(rows)
    rows = np.concatenate(parts).astype(WAVE_NODE)
    rows["keep"], rows["other"] = alias_table((rows["largest"] * rows["span"]).tolist())
    starts = np.cumsum([0, *map(len, parts)])
    return store.add("wave_plots", (masses, store.add("wave_nodes", *rows) + starts))


@routine
def _pair_amplitudes(
    nodes: Records, first: int, end: int, m: float, cosine: float
) -> tuple[complex, complex]:
    """One pair's part of the two orthonormal functions."""
    while end - first > 2:
        middle = (first + end - 1) // 2
        first, end = (middle, end) if nodes[middle].mass <= m else (first, middle + 1)
    low, high, past = nodes[first].waves, nodes[first + 1].waves, (m - nodes[first].mass) / nodes[first].span
    one = other = 0j
    for waves, share in (low, 1.0 - past), (high, past):
        one += share * _legendre_sum(waves[0, 0], waves[0, 1], waves[0, 2], cosine)
        other += share * _legendre_sum(waves[1, 0], waves[1, 1], waves[1, 2], cosine)
    return one, other


@routine
def draw_waves(
    rng: Record, models: ModelTables, channel: Record, state: tuple[complex, complex], mass: float,
    products: Records,
) -> int:  # fmt: skip
    """`state` weights the two orthonormal functions. Returns 0, or −1 on failure.

    A point is drawn from the three pairs' rates without their interference, which at most triples them.
    """
    plot, nodes = models.wave_plots[channel.start], models.wave_nodes
    masses, starts, norm = plot.masses, plot.starts, squared(state[0]) + squared(state[1])
    for _ in range(1_000_000):
        place = uniform(rng) * (starts[3] - starts[0])
        cell = nodes[starts[0] + int(place)]
        cell = cell if place - int(place) < cell.keep else nodes[starts[0] + cell.other]
        k, m, cosine = cell.bachelor, cell.mass + cell.span * uniform(rng), 2.0 * uniform(rng) - 1.0
        total, apart, own = 0j, 0.0, 0.0
        for pair in range(3):
            its_mass, its_cosine = _seen_by(masses, pair, k, m * m, cosine)
            one, other = _pair_amplitudes(nodes, starts[pair], starts[pair + 1], its_mass, its_cosine)
            size = squared(one) + squared(other)
            total, apart, own = (
                total + state[0] * one + state[1] * other,
                apart + size,
                own + size * (pair == k),
            )
        area = m * _crossed(masses, k, m * m)[1]
        if uniform(rng) * cell.largest * 3.0 * norm * apart < area * own * squared(total):
            a, b, c = products[(k + 1) % 3], products[(k + 2) % 3], products[k]
            low = masses[(k + 1) % 3] + masses[(k + 2) % 3]
            share = (m - low) / (masses[_PARENT] - masses[k] - low)  # holds for masses off their poles too
            place_three(
                rng, mass, a.mass + b.mass + share * (mass - a.mass - b.mass - c.mass), cosine, a, b, c
            )
            return 0
    return -1
