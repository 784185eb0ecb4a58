"""Spin correlations down a decay chain, for every model alike.

A model draws its momenta in a frame of its own, summed over spins, and lists its amplitude there as terms
A(μ, m₁, m₂…), for the spin projections of the parent and the daughters on that frame's z axis. The parent's
polarisation then decides only how that frame is turned: by a rotation R with probability ∝ |Σ ψ_m D*_mμ(R)
A|².

The polarised particles that have yet to decay form a stack, and share one pure state, so entanglement between
them is exact. The top particle's projection is the state's fastest index. A spin that no later decay reads is
measured at once, which keeps the state small. Each pending particle has the x and z axes that its projections
refer to, in the rest frame that a pure boost from the laboratory reaches.
"""

import math

import numpy as np

from y4s.core.jit import routine
from y4s.core.maths.fourvector import (
    Vector3,
    boost_from,
    boost_to,
    cross,
    dot,
    momentum_of,
    moved,
    scaled,
    set_momentum,
    spatial,
    unit,
)
from y4s.core.random import rotation, uniform
from y4s.core.records import Floats, Record, Records
from y4s.gen.decays.layout import MAX_STATES

# √(C(2J, k) / C(2J, i)), by 2J, k and i
_BINOMIALS = np.array([[max(math.comb(n, k), 1) for k in range(MAX_STATES)] for n in range(MAX_STATES)])
_NORMS = np.sqrt(_BINOMIALS[:, :, None] / _BINOMIALS[:, None, :])
_X_AXIS, _Z_AXIS = range(2)


@routine
def _axis(axes: Floats, which: int) -> Vector3:
    return axes[which, 0], axes[which, 1], axes[which, 2]


@routine
def _set_axis(axes: Floats, which: int, axis: Vector3) -> None:
    axes[which, 0], axes[which, 1], axes[which, 2] = axis


@routine
def spin_of(daughter: int, state: int) -> int:
    """One daughter's part of a term's `spins`, which has three bits for each."""
    return state << (3 * daughter)


@routine
def set_term(term: Record, parent: int, first: int, second: int, value: complex) -> None:
    term.parent, term.spins, term.value = parent, first + spin_of(1, second), value


@routine
def squared(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@routine
def spherical(v: Vector3, state: int) -> complex:
    """ε·v, for the polarisation vector of a spin-1 state."""
    if state == 1:
        return complex(v[2], 0.0)
    return complex((state - 1) * v[0], -v[1]) * math.sqrt(0.5)


@routine
def _wigner_column(work: Record, states: int, k: int, a: complex, b: complex) -> None:
    """Column k of D*, for the rotation whose spin-½ matrix has the first column (a, b).

    D's columns are the coefficients of (a + by)^(2J − k) (−b* + a*y)^k, times roots of binomial coefficients,
    which are left to `_project`.
    """
    work.column[0] = 1.0
    for n in range(1, states):
        low, high = (-b, a) if n <= k else (a.conjugate(), b.conjugate())
        work.column[n] = work.column[n - 1] * high
        for i in range(n - 1, 0, -1):
            work.column[i] = work.column[i] * low + work.column[i - 1] * high
        work.column[0] *= low


@routine
def _project(work: Record, row: int, states: int, k: int) -> complex:
    """One row of the state, times column k."""
    total = 0j
    for m in range(states):
        term, norm = work.state[row * states + m] * work.column[m], _NORMS[states - 1, k, m]
        total += complex(term.real * norm, term.imag * norm)
    return total


@routine
def _pick_term(rng: Record, terms: Records, n_terms: int) -> int:
    total = 0.0
    for t in range(n_terms):
        total += squared(terms[t].value)
    total *= uniform(rng)
    for t in range(n_terms - 1):
        total -= squared(terms[t].value)
        if total < 0.0:
            return t
    return n_terms - 1


@routine
def _pick_row(rng: Record, work: Record, states: int) -> tuple[int, float]:
    """A state of the other pending particles, and the squared norm that goes with it."""
    total, row, norm = 0.0, 0, 0.0
    for i in range(work.n_states):
        total += squared(work.state[i])
    total *= uniform(rng)
    for row in range(work.n_states // states):
        norm = 0.0
        for m in range(states):
            norm += squared(work.state[row * states + m])
        total -= norm
        if total < 0.0:
            break
    return row, norm


@routine
def orient(
    rng: Record, work: Record, terms: Records, n_terms: int, states: int, new_states: int,
    products: Records, n: int,
) -> None:  # fmt: skip
    """Turn the products from the model's frame, and pass the spin state on to them.

    `states` is 2J + 1 of a parent just taken off the stack, and 1 for an unpolarised one. `work.followed` has
    the same for each daughter, and `new_states` is their product. The frame's axes are left in `work.turned`.
    """
    # The rate is a sum over the spins of all else. So one term of that sum can decide the rotation.
    picked = terms[_pick_term(rng, terms, n_terms)]
    x_axis, z_axis = (1.0, 0.0, 0.0), (0.0, 0.0, 1.0)
    row, largest = 0, 0.0
    if states == 1:
        work.n_states, work.state[0] = 1, 1.0
    else:
        x_axis, z_axis = _axis(work.axes[work.n_pending], _X_AXIS), _axis(work.axes[work.n_pending], _Z_AXIS)
        row, norm = _pick_row(rng, work, states)
        for t in range(n_terms):
            if terms[t].spins == picked.spins:
                largest += norm * squared(terms[t].value)

    a, b = 0j, 0j
    for _ in range(1000):  # each try succeeds once in 2J + 1
        a, b = rotation(rng)
        if states == 1:
            break
        amplitude = 0j
        for t in range(n_terms):
            if terms[t].spins == picked.spins:
                _wigner_column(work, states, terms[t].parent, a, b)
                amplitude += terms[t].value * _project(work, row, states, terms[t].parent)
        if uniform(rng) * largest < squared(amplitude):
            break

    rows = work.n_states // states
    size = rows * new_states
    if size > 1:
        for i in range(size):
            work.next_state[i] = 0.0
        for t in range(n_terms):
            term, place = terms[t], 0
            agrees = states > 1 or term.parent == picked.parent  # in the spins that are measured now
            for i in range(n):
                own = term.spins >> (3 * i) & 7
                if new_states > 1 and work.followed[i] > 1:
                    place = place * work.followed[i] + own
                else:
                    agrees &= own == picked.spins >> (3 * i) & 7
            if agrees:
                _wigner_column(work, states, term.parent, a, b)
                for e in range(rows):
                    amplitude = term.value * _project(work, e, states, term.parent)
                    work.next_state[e * new_states + place] += amplitude
        for i in range(size):
            work.state[i] = work.next_state[i]
    work.n_states = size

    y_axis = cross(z_axis, x_axis)
    x_flat, z_flat = a.conjugate() * a.conjugate() - b * b, 2.0 * a.conjugate() * b
    new_x = moved(moved(scaled(x_axis, x_flat.real), y_axis, x_flat.imag), z_axis, -2.0 * (a * b).real)
    new_z = moved(moved(scaled(x_axis, z_flat.real), y_axis, z_flat.imag), z_axis, squared(a) - squared(b))
    new_y = cross(new_z, new_x)
    for i in range(n):
        product = products[i]
        p = moved(moved(scaled(new_x, product.px), new_y, product.py), new_z, product.pz)
        set_momentum(product, (product.e, p[0], p[1], p[2]))
    _set_axis(work.turned, _X_AXIS, new_x)
    _set_axis(work.turned, _Z_AXIS, new_z)


@routine
def note_flights(work: Record, products: Records, n: int) -> None:
    """The directions to which helicities refer. Radiation then changes the momenta, but not those axes."""
    for i in range(n):
        _set_axis(work.flights, i, unit(spatial(momentum_of(products[i]))))


@routine
def push(work: Record, index: int, parent: Record, product: Record, daughter: Record, place: int) -> None:
    """Put a daughter on the stack. `product` is the same particle in the parent's rest frame.

    Its states refer to the model's frame. If it has a `place` in `work.flights`, and not −1, they refer to
    that frame turned by R(φ, θ, 0) along its flight.
    """
    x_axis, z_axis = _axis(work.turned, _X_AXIS), _axis(work.turned, _Z_AXIS)
    if place >= 0:
        flight = _axis(work.flights, place)
        normal = cross(z_axis, flight)
        normal = unit(normal) if dot(normal, normal) > 1e-18 else cross(z_axis, x_axis)
        x_axis, z_axis = cross(normal, flight), flight
    for k in range(2):
        x, y, z = x_axis if k == _X_AXIS else z_axis
        in_parent = boost_from((0.0, x, y, z), momentum_of(product), product.mass)
        in_laboratory = boost_from(in_parent, momentum_of(parent), parent.mass)
        at_rest = boost_to(in_laboratory, momentum_of(daughter), daughter.mass)
        _set_axis(work.axes[work.n_pending], k, spatial(at_rest))
    work.pending[work.n_pending] = index
    work.n_pending += 1
