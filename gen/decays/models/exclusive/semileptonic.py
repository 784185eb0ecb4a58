"""P → X ℓ ν from helicity amplitudes, with the lepton's mass and the spins of X and ℓ.

The amplitudes are tabulated against u, where q² = m_ℓ² + (q²max − m_ℓ²) u² (3 − 2u), which makes them smooth
at both ends. A broad X has a table at each of several masses. The decay to ℓ⁺ is the mirror image of that to
ℓ⁻.
"""

import math

import numpy as np

from y4s.core.jit import routine
from y4s.core.maths.fourvector import boost_from, breakup_momentum, set_momentum, subtract
from y4s.core.random import uniform
from y4s.core.records import Floats, Record, Records
from y4s.gen.decay_table import Species
from y4s.gen.decays.curves import Store, draw, draw_cosine, make_curve
from y4s.gen.decays.layout import NODES, ModelTables
from y4s.gen.decays.models.exclusive.form_factors import Arguments, FormFactors, Transition
from y4s.gen.decays.spin import set_term

_SPACING = 0.1  # GeV, at most, between the masses that have a table
PLUS, ZERO, MINUS, TIMELIKE = range(4)  # the W's helicities


def has_charm_decay(parent: Species) -> bool:
    """Whether a hadron's heaviest quark is charm."""
    return max(str(abs(parent.pdg) % 10000 // 10)) == "4"


def table_masses(meson: Species, low: float, room: float) -> Floats:
    """The masses of X that get a table. It can decay from `low` on, and must be lighter than `room`."""
    high = min(meson.mass_max, room - 1e-3)
    if meson.width > 1e-3 and high > low:
        return np.linspace(low, high, min(math.ceil((high - low) / _SPACING), 15) + 1)
    return np.array([min(meson.mass, high)])


@routine
def nearby_table(rng: Record, first: Record, mass: float) -> int:
    """One of the two tables nearest to a mass of X, counted from the `first`."""
    between = (mass - first.lightest) / first.step + uniform(rng)
    return int(min(max(between, 0.0), first.count - 1.0))


def tabulate(
    store: Store, model: FormFactors, arguments: Arguments, parent: Species, meson: Species,
    lepton: float, low: float,
) -> tuple[int, int]:  # fmt: skip
    """The first curve of u and the first row of amplitudes; each mass of X has one of both."""
    masses = table_masses(meson, low, parent.mass - lepton)
    u = np.linspace(0.0, 1.0, NODES)
    curves, tables = [], []
    for m in masses:
        q2 = lepton**2 + ((parent.mass - m) ** 2 - lepton**2) * u**2 * (3 - 2 * u)
        transition = Transition(parent, meson, m, q2)
        amplitudes = model(transition, arguments)
        amplitudes /= np.abs(amplitudes).max()
        if np.abs(np.diff(amplitudes)).max() > 0.5:
            raise ValueError("a form factor has a pole within the range of q²")
        if has_charm_decay(parent):  # an ℓ⁺ comes with a quark, which stays left-handed: undo the mirror
            amplitudes = amplitudes[[MINUS, ZERO, PLUS, TIMELIKE]]
        flip = lepton**2 / (2 * q2)
        spins = (amplitudes[:TIMELIKE] ** 2).sum(axis=0) * (1 + flip) + 3 * flip * amplitudes[TIMELIKE] ** 2
        curves.append(make_curve(u, u * (1 - u) * transition.p * (1 - 2 * flip) ** 2 * spins))
        tables.append(amplitudes.T)
    step = masses[1] - masses[0] if len(masses) > 1 else 1.0
    rows = [(len(masses), masses[0], step, table) for table in tables]
    return store.add_curves(*curves), store.add("form_factors", *rows)


@routine
def _between(nodes: Floats, node: int, past: float, helicity: int) -> float:
    return nodes[node, helicity] + past * (nodes[node + 1, helicity] - nodes[node, helicity])


@routine
def semileptonic(
    rng: Record, models: ModelTables, channel: Record, two_spin: int, mass: float,
    products: Records, terms: Records,
) -> int:  # fmt: skip
    """X flies along +z, and the leptons in the xz plane. Returns the count of terms."""
    meson, lepton = products[0], products[1]
    table = nearby_table(rng, models.form_factors[channel.start], meson.mass)
    u = draw(rng, models.curves[channel.curve + table], 1.0)
    node = min(int(u * (NODES - 1)), NODES - 2)
    nodes, past = models.form_factors[channel.start + table].nodes, u * (NODES - 1) - node
    plus, minus = _between(nodes, node, past, PLUS), _between(nodes, node, past, MINUS)
    zero, timelike = _between(nodes, node, past, ZERO), _between(nodes, node, past, TIMELIKE)

    m2 = lepton.mass**2
    q2 = m2 + ((mass - meson.mass) ** 2 - m2) * u * u * (3.0 - 2.0 * u)
    root, flip = math.sqrt(q2), m2 / q2
    # The rate against the lepton's angle from the W's direction, in the W's frame, is a parabola.
    transverse = plus * plus + minus * minus
    constant = (1.0 + flip) * transverse + 2.0 * (zero * zero + flip * timelike * timelike)
    linear = 2.0 * (minus * minus - plus * plus) - 4.0 * flip * zero * timelike
    quadratic = (1.0 - flip) * (transverse - 2.0 * zero * zero)
    cosine = draw_cosine(rng, constant, linear, quadratic)

    p = breakup_momentum(mass, meson.mass, root)
    w_boson = (math.sqrt(p * p + q2), 0.0, 0.0, -p)
    k = (q2 - m2) / (2.0 * root)
    neutrino = boost_from((k, -k * math.sqrt(1.0 - cosine * cosine), 0.0, k * cosine), w_boson, root)
    set_momentum(meson, (mass - w_boson[0], 0.0, 0.0, p))
    set_momentum(lepton, subtract(w_boson, neutrino))
    set_momentum(products[2], neutrino)

    # With two-component spinors the amplitude is ξ† (E + m − σ·p) (J⁰ + σ·J) χ, and χ is left-handed.
    up, down = -neutrino[1], neutrino[0] + neutrino[3]
    j_time, j_z = (timelike * w_boson[0] - zero * p) / root, (zero * w_boson[0] - timelike * p) / root
    energy, n_terms = lepton.e + lepton.mass, 0
    for helicity in range(-min(two_spin, 1), min(two_spin, 1) + 1):
        top, bottom = (j_time + j_z) * up, (j_time - j_z) * down
        if helicity == 1:
            top, bottom = 0.0, -math.sqrt(2.0) * plus * up
        elif helicity == -1:
            top, bottom = math.sqrt(2.0) * minus * down, 0.0
        for state in range(2):
            if state == 0:
                value = (energy - lepton.pz) * top - lepton.px * bottom
            else:
                value = (energy + lepton.pz) * bottom - lepton.px * top
            if channel.sign < 0 and (helicity + state) % 2:  # a reflection takes |m⟩ to (−1)^(J − m) |−m⟩
                value = -value
            of_meson, of_lepton = two_spin // 2 - channel.sign * helicity, state ^ (channel.sign < 0)
            set_term(terms[n_terms], 0, of_meson, of_lepton, complex(value, 0.0))
            n_terms += 1
    return n_terms
