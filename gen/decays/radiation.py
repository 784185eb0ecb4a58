"""Final-state radiation: the eikonal current for soft photons, the leading logarithm for hard ones.

In the parent's rest frame a decay radiates

    dN = (α/π) (dω/ω) (dΩ/4π) |Σ Q a|²,    a = β⊥ / (1 − β·n),

summed over its products. Photons are drawn from the hardest down, as trials from one product each under the
bound |Σ Q a|² ≤ N Σ Q² a², for N charges. The emitter pays for its photon, and the other products recoil as
one body.
"""

import math

import numpy as np

from y4s.core.constants import ALPHA_QED
from y4s.core.jit import routine
from y4s.core.maths.fourvector import (
    Vector3,
    boost_from,
    breakup_momentum,
    cross,
    dot,
    momentum_of,
    moved,
    norm,
    on_shell,
    perpendiculars,
    scaled,
    set_momentum,
    spatial,
)
from y4s.core.random import azimuth, exponential, uniform
from y4s.core.records import Record, Records
from y4s.gen.decays.layout import MAX_PRODUCTS

SOFTEST_PHOTON = 1e-3  # GeV in the parent's rest frame; softer ones stay part of the charged particles
HEAVIEST_LEPTON = 15  # PDG code
_LN_2 = math.log(2.0)


@routine
def _strength(energy: float, mass: float) -> float:
    """The mean over directions of 2 (1 − 1/γ) / (1 − β·n), which bounds a²."""
    p = math.sqrt(max(energy * energy - mass * mass, 0.0))
    return 2.0 * p / (energy + mass) * math.log((energy + p) / mass)


@routine
def _coherence(products: Records, n: int, direction: Vector3) -> float:
    """|Σ Q a|² / Σ Q² a²."""
    current, incoherent = (0.0, 0.0, 0.0), 1e-300
    for i in range(n):
        if products[i].charge != 0:
            p = spatial(momentum_of(products[i]))
            a = scaled(cross(p, direction), products[i].charge / (products[i].e - dot(p, direction)))
            current, incoherent = moved(current, a, 1.0), incoherent + dot(a, a)
    return dot(current, current) / incoherent


@routine
def _try_photon(
    rng: Record, mass: float, products: Records, n: int, i: int, omega: float, charges: int
) -> bool:
    """Accept or veto a photon of energy ω from product i. If accepted, it becomes product n."""
    m, energy = products[i].mass, products[i].e
    rest = math.sqrt(max(mass * mass + m * m - 2.0 * mass * energy, 0.0))  # the mass of all the others
    z = 2.0 * mass * omega / (mass * mass - (m + rest) ** 2)
    if not 0.0 < z < 1.0:
        return False

    # In the rest frame of what the photon leaves, the emitter keeps its axis and is slower.
    left = math.sqrt(mass * (mass - 2.0 * omega))
    before = spatial(momentum_of(products[i]))
    p, new_p = norm(before), breakup_momentum(left, m, rest)
    new_energy = math.sqrt(new_p * new_p + m * m)
    beta = new_p / new_energy
    doppler = (1.0 + beta) * (m / (new_energy + new_p)) ** (2.0 * uniform(rng))  # 1 − β cos θ
    cosine = (1.0 - doppler) / beta
    sine = math.sqrt(max(1.0 - cosine * cosine, 0.0))

    # Phase space gives a scalar's splitting function, 1 − z; a lepton's is (1 + (1 − z)²) / 2.
    weight = new_p * left / (p * mass) + (0.5 * z * z if abs(products[i].pdg) <= HEAVIEST_LEPTON else 0.0)
    weight *= (beta * sine) ** 2 / (2.0 * (1.0 - m / new_energy) * doppler)
    weight *= _strength(new_energy, m) / _strength(energy, m)
    chance = uniform(rng)
    if not chance < weight:
        return False
    axis = scaled(before, 1.0 / p)
    u, v = perpendiculars(axis)
    cos_phi, sin_phi = azimuth(rng)
    direction = moved(moved(scaled(axis, cosine), u, sine * cos_phi), v, sine * sin_phi)
    if chance * charges >= weight * _coherence(products, n, direction):
        return False

    # The others slow down along the axis, by a boost that is also right for a massless one.
    slowing = (left - new_energy + new_p) / (mass - energy + p)
    cosh, sinh = 0.5 * (1.0 / slowing + slowing), 0.5 * (1.0 / slowing - slowing)
    kx, ky, kz = scaled(direction, omega)
    for j in range(n):
        q = on_shell(scaled(axis, new_p), m)
        if j != i:
            q = boost_from(
                momentum_of(products[j]), (cosh, sinh * axis[0], sinh * axis[1], sinh * axis[2]), 1.0
            )
        set_momentum(products[j], boost_from(q, (mass - omega, -kx, -ky, -kz), left))
    set_momentum(products[n], (omega, kx, ky, kz))
    products[n].mass, products[n].charge = 0.0, 0
    return True


@routine
def _above_log(x: float, y: float) -> float:
    """At least ln(x/y), and at most 0.12 more: a number's bits are nearly linear in its logarithm."""
    return (float(np.float64(x).view(np.int64) - np.float64(y).view(np.int64)) * 2.0**-52 + 0.087) * _LN_2


@routine
def _most_trials(mass: float, products: Records, n: int) -> float:
    """A cheap bound on the mean number of trial photons; 0 without charges."""
    total, charges = 0.0, 0
    for i in range(n):
        total += float(products[i].charge) ** 2 * _above_log(2.0 * products[i].e, products[i].mass)
        charges += products[i].charge != 0
    return 2.0 * ALPHA_QED / math.pi * charges * total * abs(_above_log(0.5 * mass, SOFTEST_PHOTON))


@routine
def radiate(rng: Record, mass: float, products: Records, n: int) -> int:
    """Add photons to the `products[:n]` of a parent at rest, and return the new count.

    Reads their momenta, masses, charges and PDG codes. A photon gets its momentum, mass and charge.
    """
    most = _most_trials(mass, products, n)
    if n == MAX_PRODUCTS or most == 0.0:
        return n
    first = uniform(rng)
    if 1.0 - first > most:  # most decays end here, without a logarithm
        return n
    omega, total, charges, changed = 0.5 * mass, 0.0, 0, True
    for trial in range(1000):  # an electron pair takes about one trial
        if changed:
            total, charges = 0.0, 0
            for i in range(n):
                if products[i].charge != 0:
                    total += float(products[i].charge) ** 2 * _strength(products[i].e, products[i].mass)
                    charges += 1
        if n == MAX_PRODUCTS or not 0.0 < total < math.inf:
            break
        step = exponential(rng) if trial else -math.log(first)
        omega *= math.exp(-min(step * math.pi / (ALPHA_QED * charges * total), 50.0))
        if omega < SOFTEST_PHOTON:
            break
        emitter, share = 0, uniform(rng) * total
        for i in range(n):
            if products[i].charge != 0 and share > 0.0:
                share -= float(products[i].charge) ** 2 * _strength(products[i].e, products[i].mass)
                emitter = i
        changed = _try_photon(rng, mass, products, n, emitter, omega, charges)
        n += changed
    return n
