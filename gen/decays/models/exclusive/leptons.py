"""Two leptons from a hadronic current, with their masses and spins.

A model puts its current J^μ into `work.currents`, for each spin state of the hadron, and for the left- and
the right-handed leptons. The amplitude is ū γ·J P v, with the projector P of that handedness.
"""

import math
from typing import Any

from y4s.core.jit import routine
from y4s.core.maths.fourvector import (
    Vector4,
    boost_from,
    breakup_momentum,
    minkowski,
    on_shell,
    scaled,
    set_momentum,
    subtract,
)
from y4s.core.random import direction, uniform
from y4s.core.records import Record, Records
from y4s.gen.decays.spin import spin_of, squared

LEFT, RIGHT = range(2)
Current = tuple[complex, complex, complex, complex]


@routine
def mean_rate(timelike: Any, spacelike: Any, q2: Any, m1: float, m2: float) -> Any:
    """Over the leptons' directions, from |J⁰|² and |J|² in their frame, for one handedness."""
    k2 = (q2 - (m1 + m2) ** 2) * (q2 - (m1 - m2) ** 2) / (4.0 * q2)
    energies = 0.5 * (q2 - m1 * m1 - m2 * m2) - k2
    return (energies - k2) * timelike + (energies + k2 / 3.0) * spacelike


@routine
def sizes(j: Any, q: Any, q2: Any) -> tuple[Any, Any]:
    """|J⁰|² and |J|² in the frame of q."""
    timelike = squared(j[0] * q[0] - j[1] * q[1] - j[2] * q[2] - j[3] * q[3]) / q2
    return timelike, timelike - squared(j[0]) + squared(j[1]) + squared(j[2]) + squared(j[3])


@routine
def _times(a: Current, b: Current) -> Current:
    """The product of two matrices of the form a⁰ + σ·a."""
    return (
        a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3],
        a[0] * b[1] + a[1] * b[0] + 1j * (a[2] * b[3] - a[3] * b[2]),
        a[0] * b[2] + a[2] * b[0] + 1j * (a[3] * b[1] - a[1] * b[3]),
        a[0] * b[3] + a[3] * b[0] + 1j * (a[1] * b[2] - a[2] * b[1]),
    )


@routine
def _spinors(lepton: Record, sign: float) -> Current:
    """(E + m ∓ σ·p) / √(2 (E + m)), which boosts a left- or a right-handed spinor from rest."""
    half = math.sqrt(0.5 * (lepton.e + lepton.mass))
    step = -0.5 * sign / half
    return complex(half), complex(step * lepton.px), complex(step * lepton.py), complex(step * lepton.pz)


@routine
def _fill_terms(work: Record, channel: Record, state: int, products: Records, terms: Records) -> float:
    """The four terms of one state of the hadron. Returns their rate."""
    hadron, lepton, antilepton = channel.roles[0], channel.roles[1], channel.roles[2]
    own, rate = terms[4 * state : 4 * state + 4], 0.0
    for t in range(4):
        spins = spin_of(hadron, state) + spin_of(lepton, t // 2) + spin_of(antilepton, t % 2)
        own[t].parent, own[t].spins, own[t].value = 0, spins, 0j
    for hand in range(channel.n_hands):
        j, sign = work.currents[state, hand], 1.0 - 2.0 * hand
        vertex = _times(_spinors(products[lepton], sign), (sign * j[0], j[1], j[2], j[3]))
        time, x, y, z = _times(vertex, _spinors(products[antilepton], sign))
        own[0].value += x - 1j * y  # an antiparticle's spinor has the opposite spin
        own[1].value -= time + z
        own[2].value += time - z
        own[3].value -= x + 1j * y
    for t in range(4):
        rate += squared(own[t].value)
    return rate


@routine
def draw_leptons(
    rng: Record, work: Record, channel: Record, states: int, q: Vector4, products: Records, terms: Records
) -> int:
    """Share q between them. Returns the count of terms.

    Each is a wave with l ≤ 1, so the rate never exceeds four times its mean.
    """
    lepton, antilepton = products[channel.roles[1]], products[channel.roles[2]]
    q2, m1, m2, largest = minkowski(q, q), lepton.mass, antilepton.mass, 0.0
    for state in range(states):
        for hand in range(channel.n_hands):
            timelike, spacelike = sizes(work.currents[state, hand], q, q2)
            largest += 8.0 * (mean_rate(timelike, spacelike, q2, m1, m2) + m1 * m2 * (timelike + spacelike))
    k = breakup_momentum(math.sqrt(q2), m1, m2)
    for _ in range(10_000):
        one, rate = boost_from(on_shell(scaled(direction(rng), k), m1), q, math.sqrt(q2)), 0.0
        set_momentum(lepton, one)
        set_momentum(antilepton, subtract(q, one))
        for state in range(states):
            rate += _fill_terms(work, channel, state, products, terms)
        if uniform(rng) * largest < rate:
            return 4 * states
    return -1
