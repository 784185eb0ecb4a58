"""The closed form that convolution.py derives, for one part of a mixture and a batch of events at a time.

Its loops keep the rules of core/jit/lanes.py.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from y4s.core.jit import inlined, kernel, routine
from y4s.core.jit.lanes import LANES, batch_type, lane, new_batches
from y4s.core.records import Floats, Integers, Record, Records, record_type
from y4s.fitting.resolution.special import (
    SHORTEST_TAIL,
    Scalar,
    Smeared,
    both_sides,
    exponential,
    reciprocal,
    scaled,
    smeared,
)


class Inputs(NamedTuple):
    """What a part takes of each event. Its terms are a weighted mean over c + spread × each node."""

    x: Any
    tau: Any
    a: Any
    c: Any
    spread: Any
    sigma: Any
    tau_p: Any
    tau_n: Any
    weight: Any  # in the mixture
    weight_p: Any
    weight_n: Any
    wave_weight: Any  # the same three, for the cosine and the sine
    wave_weight_p: Any
    wave_weight_n: Any


# What a term is differentiated by. It is proportional to the first, and the second is ω or Δm.
SLOPES = "weight", "frequency", "tau", "sigma", "weight_p", "weight_n", "tau_p", "tau_n"

EXP, COS, SIN = range(3)

_DEGENERATE = 1e-6  # time constants closer than this, relatively, cancel in the partial fractions
_NEGLIGIBLE_LEAK = 21.0  # exp(−21) = 8e-10 of a density may lie outside the window unaccounted for

_OF_NODE = "node_c", "node_weight", "node_shift"
_SHARED = (
    "bell",
    *(f"{name}_{tail}" for tail in "pn" for name in ("value", "by_tau", "by_sigma")),
)  # by all nodes and terms
_EVENTS = batch_type(*((name, "f8") for name in (*Inputs._fields, *_OF_NODE, *_SHARED)))
_N_SLOPES = len(SLOPES)
_SUMS = record_type(("slopes", "f8", (3, _N_SLOPES, LANES)))  # a record, so that the compiler knows the shape


class ChainRule(NamedTuple):
    """Each link (term, slope, factor, row) adds that slope of a term × factors[factor] to one of its rows."""

    links: Integers
    factors: Floats


class _Tail(NamedTuple):
    """A `smeared` exponential of R_np."""

    value: float
    by_tau: float
    by_sigma: float
    tau: float
    weight: float


class _Side(NamedTuple):
    """One side of the decay ⊗ the resolution. It falls off `along` one tail, and `away` from the other."""

    value: Scalar
    by_rate: Scalar
    by_sigma: Scalar
    by_weight_away: Scalar
    by_weight_along: Scalar
    by_tau_away: Scalar
    by_tau_along: Scalar


@inlined
def _side(piece: Smeared, rate: Scalar, away: _Tail, along: _Tail) -> _Side:
    u, v = reciprocal(1.0 + scaled(rate, away.tau)), reciprocal(1.0 - scaled(rate, along.tau))
    first, second = (piece.value + away.value) * u, (piece.value - along.value) * v
    u, v, prompt = scaled(u, away.weight), scaled(v, along.weight), 1.0 - away.weight - along.weight
    factor, u_first, v_second = prompt + u + v, u * first, v * second
    return _Side(
        scaled(piece.value, prompt) + scaled(first, away.weight) + scaled(second, along.weight),
        factor * piece.by_rate - scaled(u_first, away.tau) + scaled(v_second, along.tau),
        factor * piece.by_sigma + scaled(u, away.by_sigma) - scaled(v, along.by_sigma),
        first - piece.value,
        second - piece.value,
        scaled(u, away.by_tau) - u_first * rate,
        v_second * rate - scaled(v, along.by_tau),
    )


@inlined
def _area(piece: Smeared, rate: Scalar, sign: float, gaussian: Smeared) -> Smeared:
    """A piece's integral beyond x, from the Gaussian's. `sign` is +1 if the piece falls off that way."""
    inverse = reciprocal(rate)
    value = (gaussian.value + scaled(piece.value, sign)) * inverse
    by_sigma = (gaussian.by_sigma + scaled(piece.by_sigma, sign)) * inverse
    return Smeared(value, (scaled(piece.by_rate, sign) - value) * inverse, by_sigma)


@inlined
def _pieces(event: Record, later: Scalar, earlier: Scalar, beyond: float | None) -> tuple[Smeared, Smeared]:
    """Two exponentials ⊗ the Gaussian, or their integrals."""
    forward, backward = both_sides(later, earlier, event.x, event.sigma, event.bell)
    if beyond is None:
        return forward, backward
    gaussian = smeared(0.0, -beyond * event.x, event.sigma, event.bell)
    return _area(forward, later, beyond, gaussian), _area(backward, earlier, -beyond, gaussian)


@routine
def _smear_tails(events: Record, beyond: float | None) -> None:
    for i in range(LANES):
        event = lane(events, i)
        event.tau_p, event.tau_n = max(event.tau_p, SHORTEST_TAIL), max(event.tau_n, SHORTEST_TAIL)
        event.bell = exponential(-0.5 * (event.x * (1.0 / event.sigma)) ** 2)
        rate_p, rate_n = 1.0 / event.tau_p, 1.0 / event.tau_n
        n, p = _pieces(event, rate_n, rate_p, beyond)
        event.value_p, event.by_tau_p, event.by_sigma_p = p.value, -p.by_rate * rate_p * rate_p, p.by_sigma
        event.value_n, event.by_tau_n, event.by_sigma_n = n.value, -n.by_rate * rate_n * rate_n, n.by_sigma


@routine
def _go_to_node(
    events: Record, place: float, weight: float, is_first: bool, omega: float
) -> tuple[bool, bool]:
    """Gives whether any event has further nodes, and whether any has equal time constants at this one."""
    spread = degenerate = 0
    for i in range(LANES):
        event = lane(events, i)
        event.node_c = c = event.c + event.spread * place
        event.node_weight = weight if event.spread > 0.0 else 1.0 * is_first
        gap_p = event.tau_p * (1.0 + omega * event.tau) / (event.tau * (event.a - c)) - 1.0
        gap_n = event.tau_n * (1.0 - omega * event.tau) / (event.tau * (event.a + c)) - 1.0
        event.node_shift = 2.0 * _DEGENERATE * (min(abs(gap_p), abs(gap_n)) < _DEGENERATE)
        spread, degenerate = spread + (event.spread > 0.0), degenerate + (event.node_shift > 0.0)
    return spread > 0, degenerate > 0


@inlined
def _slopes(
    event: Record, shift: float, unit: Scalar, frequency: float, beyond: float | None
) -> tuple[Scalar, ...]:
    """The derivatives of the term with ω = unit × frequency at the present node, in the order of SLOPES."""
    omega, weight, weight_p, weight_n = scaled(unit, frequency), event.weight, event.weight_p, event.weight_n
    if isinstance(unit, complex):
        weight, weight_p, weight_n = event.wave_weight, event.wave_weight_p, event.wave_weight_n
    tau, c = event.tau * (1.0 + shift * event.node_shift), event.node_c
    gamma, forward, backward = 1.0 / tau, 1.0 / (event.a + c), 1.0 / (event.a - c)
    rate_later, rate_earlier = scaled(gamma - omega, forward), scaled(gamma + omega, backward)
    p = _Tail(event.value_p, event.by_tau_p, event.by_sigma_p, event.tau_p, weight_p)
    n = _Tail(event.value_n, event.by_tau_n, event.by_sigma_n, event.tau_n, weight_n)
    pieces = _pieces(event, rate_later, rate_earlier, beyond)
    later, earlier = _side(pieces[0], rate_later, p, n), _side(pieces[1], rate_earlier, n, p)

    inverse = reciprocal(event.a + scaled(omega, c * tau))
    norm = scaled(inverse, 0.5 * gamma * event.node_weight * (0.5 if shift else 1.0))
    weighted, both = scaled(norm, weight), later.value + earlier.value
    by_later, by_earlier = scaled(later.by_rate, forward), scaled(earlier.by_rate, backward)
    through_norm = scaled(both * inverse, c)
    return (
        norm * both,
        weighted * (by_earlier - by_later - scaled(through_norm, tau)) * unit,
        -weighted * (scaled(both + scaled(by_later + by_earlier, gamma), gamma) + through_norm * omega),
        weighted * (later.by_sigma + earlier.by_sigma),
        weighted * (later.by_weight_away + earlier.by_weight_along),
        weighted * (later.by_weight_along + earlier.by_weight_away),
        weighted * (later.by_tau_away + earlier.by_tau_along),
        weighted * (later.by_tau_along + earlier.by_tau_away),
    )


@routine
def _add_exponential(events: Record, shift: float, omega: float, beyond: float | None, sums: Record) -> None:
    for i in range(LANES):
        slopes = _slopes(lane(events, i), shift, 1.0, omega, beyond)
        for k in range(_N_SLOPES):
            sums.slopes[EXP, k, i] += slopes[k]


@routine
def _add_waves(events: Record, shift: float, delta_m: float, beyond: float | None, sums: Record) -> None:
    for i in range(LANES):
        slopes = _slopes(lane(events, i), shift, 1j, delta_m, beyond)
        for k in range(_N_SLOPES):
            sums.slopes[COS, k, i] += slopes[k].real
            sums.slopes[SIN, k, i] += slopes[k].imag


@routine
def _sum_over_nodes(
    events: Record, nodes: Floats, omega: float, delta_m: float | None, beyond: float | None, sums: Record
) -> None:
    for node in range(len(nodes)):
        is_spread, is_degenerate = _go_to_node(events, nodes[node, 0], nodes[node, 1], node == 0, omega)
        # At equal time constants, the mean of two points on either side gives the limit.
        for shift in range(-1, 2, 2) if is_degenerate else range(1):
            _add_exponential(events, shift, omega, beyond, sums)
            if delta_m is not None:
                _add_waves(events, shift, delta_m, beyond, sums)
        if not is_spread:
            break


@routine
def _load(
    columns: tuple[Floats, ...], chosen: Integers | None, start: int, count: int, words: Floats
) -> None:
    """Into a batch's first fields. Idle lanes keep what they had."""
    for k in range(len(columns)):
        column, field = columns[k], words[k * LANES :]
        for i in range(count):
            field[i] = column[_place(chosen, start + i)]


@routine
def _chain(
    sums: Record, rule: ChainRule, chosen: Integers | None, start: int, count: int, out: Floats
) -> None:
    for term, slope, factor, row in rule.links:
        if term < len(out):
            slopes, factors, total = sums.slopes[term, slope], rule.factors[factor], out[term, row]
            for i in range(count):
                place = _place(chosen, start + i)
                total[place] += slopes[i] * factors[place]


@inlined
def _place(chosen: Integers | None, k: int) -> Any:
    """Unsigned, or the compiler could not tell that consecutive events lie side by side."""
    return np.uint64(k if chosen is None else chosen[k])


@kernel
def add_part(
    columns: tuple[Floats, ...],
    nodes: Floats,
    omega: float,
    delta_m: float | None,
    beyond: float | None,
    chosen: Integers | None,
    rule: ChainRule,
    scratch: tuple[Records, Records],
    out: Floats,
) -> None:
    """Add the terms of all events, or of the `chosen` ones, to out[term, row, event].

    `columns` are the Inputs, and `nodes` has rows of a node and its weight. With `beyond` +1 or −1, each
    term is replaced by its integral above or below x.
    """
    (events, sums), size = scratch, out.shape[2] if chosen is None else len(chosen)
    for start in range(0, size, LANES):
        count = min(LANES, size - start)
        _load(columns, chosen, start, count, events.view(np.float64))
        sums.view(np.float64)[:] = 0.0
        _smear_tails(events[0], beyond)
        _sum_over_nodes(events[0], nodes, omega, delta_m, beyond, sums[0])
        _chain(sums[0], rule, chosen, start, count, out)


def new_scratch() -> tuple[Records, Records]:
    return new_batches(_EVENTS), new_batches(_SUMS)


@kernel
def find_leaks(
    columns: tuple[Floats, ...], omega: float, low: float, high: float, leaks: NDArray[np.bool_]
) -> None:
    """Whether each event's density may reach below `low` (row 0), and above `high` (row 1)."""
    _, tau, a, c, spread, sigma, tau_p, tau_n = columns[:8]
    for i in range(leaks.shape[1]):
        decay = tau[i] * (a[i] + abs(c[i]) + spread[i]) / (1.0 - abs(omega) * tau[i])
        leaks[0, i] = _reaches(max(decay, tau_p[i]), sigma[i], -low)
        leaks[1, i] = _reaches(max(decay, tau_n[i]), sigma[i], high)


@inlined
def _reaches(longest: float, sigma: float, distance: float) -> bool:
    """By a Chernoff bound. The second case is a Gaussian that is wider than its exponential."""
    exponential = distance * longest - 0.5 * sigma * sigma < _NEGLIGIBLE_LEAK * longest * longest
    gaussian = distance * abs(distance) < 2.0 * _NEGLIGIBLE_LEAK * sigma * sigma
    return exponential if sigma * sigma < distance * longest else gaussian
