"""P → X ℓ⁺ℓ⁻, P → X ν ν̄ and P → γ ℓ ν, from complex helicity amplitudes for leptons of either handedness.

They are tabulated against the share of the range of q², at each of several masses of a broad X.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from y4s.core.jit import routine
from y4s.core.maths.fourvector import Vector4, breakup_momentum, set_momentum
from y4s.core.records import Floats, Record, Records
from y4s.gen.decay_table import Species
from y4s.gen.decays.curves import Store
from y4s.gen.decays.grids import add_grid, crowded, draw_point
from y4s.gen.decays.layout import ModelTables
from y4s.gen.decays.lineshape import momentum
from y4s.gen.decays.models.exclusive.form_factors import Arguments, Transition
from y4s.gen.decays.models.exclusive.leptons import mean_rate
from y4s.gen.decays.models.exclusive.semileptonic import (
    MINUS,
    PLUS,
    TIMELIKE,
    ZERO,
    nearby_table,
    table_masses,
)

# √q² (H₊, H₀, H₋, H_t) in the decay of a b quark, for left- and for right-handed leptons.
Currents = Callable[[Transition, Arguments], NDArray[np.complex128]]


def pair_shares(low: float, span: float, steps: list[float]) -> Floats:
    """Nodes in (q² − low) / span. They follow the threshold and the photon's pole, and the rate's `steps`."""
    even, start = crowded(100)[8:-1], max(low, 1e-6) / span / 1000
    near = np.geomspace(min(start, 1e-4), even[0], 6 * round(math.log(even[0] / min(start, 1e-4))), False)
    sides = [(step - low) / span + gap for step in steps if low < step < low + span for gap in (-1e-9, 1e-9)]
    return np.sort(np.concatenate([near, even, sides, [1 - 1e-9]]))


def tabulate(
    store: Store, currents: Currents, arguments: Arguments, parent: Species, meson: Species,
    leptons: list[float], low: float, steps: list[float],
) -> int:  # fmt: skip
    """The first row of `dileptons`; each mass of X has one. The rate may jump at the q² of `steps`."""
    (m1, m2), rows = leptons, []
    masses = table_masses(meson, low, parent.mass - m1 - m2)
    for m in masses:
        span = (parent.mass - m) ** 2 - (m1 + m2) ** 2
        shares = pair_shares((m1 + m2) ** 2, span, steps)
        t = Transition(parent, meson, m, (m1 + m2) ** 2 + span * shares)
        left, right = amplitudes = currents(t, arguments)
        size, mixed = np.abs(left) ** 2 + np.abs(right) ** 2, 2 * m1 * m2 * (left * right.conj()).real
        rate = mean_rate(size[TIMELIKE], size[:TIMELIKE].sum(axis=0), t.q2, m1, m2)
        rate += mixed[:TIMELIKE].sum(axis=0) - mixed[TIMELIKE]
        grid = add_grid(store, rate * t.p * momentum(np.sqrt(t.q2), m1, m2) / t.q2**1.5, shares)
        first = store.extend("amplitudes", (amplitudes / np.abs(amplitudes).max()).transpose(2, 0, 1).ravel())
        rows.append((len(masses), masses[0], masses[1] - masses[0] if len(masses) > 1 else 1.0, grid, first))
    return store.add("dileptons", *rows)


@routine
def draw_currents(
    rng: Record, models: ModelTables, channel: Record, states: int, mass: float, products: Records,
    work: Record,
) -> Vector4:  # fmt: skip
    """Send X along +z, and fill `work.currents`. Returns the leptons' four-momentum."""
    meson, first = products[channel.roles[0]], models.dileptons[channel.start]
    table = models.dileptons[channel.start + nearby_table(rng, first, meson.mass)]
    share, _, _, node = draw_point(rng, models, table.grid)
    low = (products[channel.roles[1]].mass + products[channel.roles[2]].mass) ** 2
    root = math.sqrt(low + share * ((mass - meson.mass) ** 2 - low))
    p = breakup_momentum(mass, meson.mass, root)
    energy = math.sqrt(p * p + root * root)
    set_momentum(meson, (mass - energy, 0.0, 0.0, p))

    for hand in range(2):
        h = models.amplitudes[table.first + 8 * node + 4 * hand :]
        for state in range(states):
            j, helicity = work.currents[state, hand], states // 2 - state
            j[0] = j[1] = j[2] = j[3] = 0.0
            if helicity == 0:
                j[0] = (h[TIMELIKE] * energy - h[ZERO] * p) * (1.0 / root)
                j[3] = (h[ZERO] * energy - h[TIMELIKE] * p) * (1.0 / root)
            else:  # along the conjugate of the polarisation vector
                size = h[PLUS if helicity == channel.sign else MINUS] * math.sqrt(0.5)
                j[1], j[2] = -helicity * size, 1j * size
    return energy, 0.0, 0.0, -p
