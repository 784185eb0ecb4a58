"""The decay's exponential, cosine and sine terms convolved with R_k, R_np and a Gaussian, in closed form.

With a = E/m and c = p cos θ / βm of the B in the cms, Eqs. (19)–(21) say that a perfect detector measures
(a + c) t_sig − (a − c) t_tag. The rate's factor exp(−(t_sig + t_tag)/τ + ω (t_sig − t_tag)), with ω = 0, iΔm
or ±ΔΓ/2, splits into one exponential for each B. R_k makes it a two-sided exponential, Eq. (26) for ω = 0:

    N exp(−λp x) for x > 0,  N exp(λn x) for x < 0;
    λp = (1/τ − ω)/(a + c),  λn = (1/τ + ω)/(a − c),  N = 1 / 2τ(a + cτω).

Partial fractions then reduce the convolution with each tail of R_np to sums of `smeared` exponentials.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from y4s.core.records import Floats
from y4s.fitting.engine.dual import Dual, Number, value_of
from y4s.fitting.resolution.convolution_kernel import (
    COS,
    EXP,
    SIN,
    ChainRule,
    Inputs,
    add_part,
    find_leaks,
    new_scratch,
)
from y4s.fitting.resolution.special import flat

Window: TypeAlias = float | tuple[float, float]  # the limit on |Δt|, or the two ends; in ps

_TWO_NODES = np.array([[-1.0, 0.5], [1.0, 0.5]])
_POLAR_NODES = 16  # for the average over cos θ


class Smearing(NamedTuple):
    """One Gaussian with its R_np (Eq. 13), in ps. The tails are those of δz_tag, so Δt sees them mirrored."""

    sigma: Number
    weight_p: Number = 0.0  # (1 − f_δ) f_p
    weight_n: Number = 0.0  # (1 − f_δ) (1 − f_p)
    tau_p: Number = 0.0
    tau_n: Number = 0.0


class Flight(NamedTuple):
    """The module's a and c for each event. The defaults switch R_k off."""

    a: Number = 1.0
    c: Number = 0.0  # NaN if unknown: the terms are then averaged over sin²θ
    c_max: float = 0.0  # c at cos θ = 1
    spread: Number = 0.0  # the terms are the mean of those at c + spread and c − spread


NO_FLIGHT = Flight()


class Terms(NamedTuple):
    """exp(−|Δt|/τ)/2τ times 1, cos ΔmΔt and sin ΔmΔt, each convolved with the resolution."""

    exp: Number
    cos: Number
    sin: Number


class Part(NamedTuple):
    """One of a mixture. For the cosine and the sine, it and its tails have the weights of the last two."""

    flight: Flight
    weight: Number
    smearing: Smearing
    wave_weight: Number
    waving: Smearing


def ends_of(window: Window) -> tuple[float, float]:
    low, high = np.ravel(window) if np.size(window) == 2 else np.array([-1, 1]) * window
    return float(low), float(high)


@functools.cache
def polar_nodes(count: int) -> Floats:
    """Rows of (cos θ, weight): Gauss quadrature for the B's sin²θ distribution (Golub and Welsch)."""
    k = np.arange(1, count)
    nodes, vectors = np.linalg.eigh(np.diag(np.sqrt(k * (k + 2) / ((2 * k + 1) * (2 * k + 3))), -1))
    return np.column_stack([nodes, vectors[0] ** 2])


class _Summand(NamedTuple):
    """A part as `add_part` takes it."""

    inputs: Inputs
    nodes: Floats
    rule: ChainRule


class _Sum:
    """Terms summed over parts: for each term, a row of values and one of derivatives by each parameter."""

    def __init__(self, dt: Floats, parts: Sequence[Part], tau: Number, omega: Number, delta_m: Number | None):
        self._omega = float(value_of(omega))
        self._delta_m = None if delta_m is None else float(value_of(delta_m))
        fields = (field for part in parts for field in (*part.flight, part.weight, *part.smearing))
        self._shape = np.broadcast_shapes(*{np.shape(value_of(each)) for each in (dt, tau, *fields)})
        self._size, self._scratch = math.prod(self._shape), new_scratch()
        self._rows: dict[str | None, int] = {None: 0}
        self._linked: list[set[str]] = [set(), set(), set()]  # the parameters that each term depends on
        self._summands = [self._summand(dt, part, tau, omega, delta_m) for part in parts]

    def _summand(
        self, dt: Floats, part: Part, tau: Number, omega: Number, delta_m: Number | None
    ) -> _Summand:
        (a, c, c_max, spread), weight, (sigma, *weights, tau_p, tau_n), wave_weight, waving = part
        nodes, wave_weights = _TWO_NODES, (waving.weight_p, waving.weight_n)
        if (unknown := np.isnan(c)).any():
            c, spread, nodes = np.where(unknown, 0.0, c), c_max * unknown, polar_nodes(_POLAR_NODES)
        inputs = dt, tau, a, c, spread, sigma, tau_p, tau_n, weight, *weights, wave_weight, *wave_weights
        operands = {EXP: (weight, omega, tau, sigma, *weights, tau_p, tau_n)}
        if delta_m is not None:
            operands |= dict.fromkeys(
                [COS, SIN], (wave_weight, delta_m, tau, sigma, *wave_weights, tau_p, tau_n)
            )
        return _Summand(
            Inputs(*(flat(value_of(each), self._shape) for each in inputs)), nodes, self._chain_rule(operands)
        )

    def _chain_rule(self, operands: dict[int, tuple[Number, ...]]) -> ChainRule:
        """From each term's operands in the order of the kernel's SLOPES."""
        links, factors = [], dict[int, tuple[int, Number]]()
        for term, own in operands.items():
            # The term itself is its weight × the slope by that.
            partials: list[tuple[int, str | None, Number]] = [(0, None, value_of(own[0]))]
            for slope, operand in enumerate(own):
                if isinstance(operand, Dual):
                    partials += [(slope, *each) for each in operand.partials.items()]
                    self._linked[term] |= operand.partials.keys()
            for slope, name, partial in partials:
                factor, _ = factors.setdefault(id(partial), (len(factors), partial))
                links.append((term, slope, factor, self._rows.setdefault(name, len(self._rows))))
        stacked = np.empty((len(factors), *self._shape))
        for factor, partial in factors.values():
            stacked[factor] = partial
        return ChainRule(np.array(links), stacked.reshape(len(factors), self._size))

    def _numbers(self, rows: Floats) -> list[Number]:
        """A Dual for each term that depends on a parameter."""
        numbers = []
        for own, linked in zip(rows.reshape(*rows.shape[:2], *self._shape), self._linked, strict=False):
            partials = {name: own[row] for name, row in self._rows.items() if name in linked}
            numbers.append(Dual(own[0], partials) if partials else own[0])
        return numbers

    def terms(self) -> list[Number]:
        rows = np.zeros((1 if self._delta_m is None else 3, len(self._rows), self._size))
        for inputs, nodes, rule in self._summands:
            add_part(tuple(inputs), nodes, self._omega, self._delta_m, None, None, rule, self._scratch, rows)
        return self._numbers(rows)

    def outside(self, low: float, high: float, with_waves: bool) -> list[Number]:
        """The terms' integrals outside the window. Only the widest events have any."""
        delta_m, leaks = self._delta_m if with_waves else None, np.empty((2, self._size), bool)
        rows = np.zeros((3 if with_waves else 1, len(self._rows), self._size))
        ends = np.full(self._size, low), np.full(self._size, high)
        for inputs, nodes, rule in self._summands:
            find_leaks(tuple(inputs), self._omega, low, high, leaks)
            for end, beyond, chosen in zip(ends, (-1.0, 1.0), map(np.flatnonzero, leaks), strict=True):
                at_end = tuple(inputs._replace(x=end))
                add_part(at_end, nodes, self._omega, delta_m, beyond, chosen, rule, self._scratch, rows)
        return self._numbers(rows)


def convolve_mixture(
    dt: Floats,
    parts: Sequence[Part],
    tau: Number,
    delta_m: Number | None,
    window: Window = math.inf,
    omega: Number = 0.0,
) -> tuple[Terms, Number]:
    """The three terms at `dt`, and the integral of the first over the window if the weights sum to 1.

    With `delta_m=None`, cos and sin are left at 0. The first term has a further factor exp(ω Δt_true). For
    an imaginary `omega` it is complex, and the others are left at 0.
    """
    whole = 1.0 / (1.0 - (omega * tau) ** 2) if omega else 1.0
    if np.iscomplexobj(value_of(omega)):
        as_waves = [part._replace(wave_weight=part.weight, waving=part.smearing) for part in parts]
        total = _Sum(dt, as_waves, tau, 0.0, omega.imag)
        term, lost = (
            cos + 1j * sin for _, cos, sin in (total.terms(), total.outside(*ends_of(window), True))
        )
        return Terms(term, 0.0, 0.0), whole - lost
    total = _Sum(dt, parts, tau, omega, delta_m)
    return Terms(*[*total.terms(), 0.0, 0.0][:3]), whole - total.outside(*ends_of(window), False)[EXP]


def convolve(
    dt: Floats,
    smearing: Smearing,
    tau: Number,
    delta_m: Number | None,
    flight: Flight = NO_FLIGHT,
    window: Window = math.inf,
) -> tuple[Terms, Number]:
    """`convolve_mixture` for a single part."""
    return convolve_mixture(dt, [Part(flight, 1.0, smearing, 1.0, smearing)], tau, delta_m, window)
