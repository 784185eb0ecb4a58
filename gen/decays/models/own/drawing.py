"""A user's model in the cascade: phase space, accepted by the model's rate.

The function sees the first daughter along +z, and the second in the xz plane at x ≥ 0.
"""

import math

import numpy as np
from numpy.typing import NDArray

from y4s.core.jit import kernel, routine
from y4s.core.jit.callbacks import call
from y4s.core.maths.fourvector import (
    cross,
    dot,
    momentum_of,
    norm,
    perpendiculars,
    scaled,
    set_momentum,
    spatial,
)
from y4s.core.random import uniform
from y4s.core.records import Floats, Integers, Record, Records
from y4s.gen.decays.layout import ModelTables
from y4s.gen.decays.phase_space import phase_space
from y4s.gen.decays.spin import squared

ROUNDING = 1e-9  # of the largest weight; a negative weight this small counts as zero


@routine
def _values_at(
    model: Record, numbers: Floats, products: Records, n: int, vectors: Floats, values: NDArray[np.complex128]
) -> int:
    """Turn the products to the model's frame, and call it. Returns what `call` does."""
    first, second = spatial(momentum_of(products[0])), spatial(momentum_of(products[1]))
    z = scaled(first, 1.0 / norm(first)) if norm(first) > 0.0 else (0.0, 0.0, 1.0)
    y = cross(z, second)
    y = scaled(y, 1.0 / norm(y)) if norm(y) > 1e-9 * norm(second) else perpendiculars(z)[0]
    x = cross(y, z)
    for i in range(n):
        p, row = spatial(momentum_of(products[i])), vectors[i]
        across = i > 0 and n > 2  # else the component would be a rounding error
        turned = products[i].e, dot(p, x) * across, dot(p, y) * (i > 1 and n > 3), dot(p, z)
        set_momentum(products[i], turned)
        row[0], row[1], row[2], row[3] = turned
    arguments = numbers[model.first_argument : model.first_argument + model.n_arguments]
    return call(model.address, vectors[:n], arguments, values)


@kernel
def evaluate(
    model: Records, numbers: Floats, points: Records, vectors: Floats, values: NDArray[np.complex128],
    counts: Integers,
) -> None:  # fmt: skip
    """For each row of daughters in `points`: the momenta that the model saw, its values and their count."""
    for i in range(len(points)):
        counts[i] = _values_at(model[0], numbers, points[i], points.shape[1], vectors[i], values[i])


@routine
def _rate(
    model: Record, rows: Records, state: tuple[complex, complex], work: Record, terms: Records
) -> float:
    """Fill the terms from the model's values. A weight that is not real gives NaN."""
    if model.is_weight:
        terms[0].parent, terms[0].spins, terms[0].value = 0, 0, 1.0
        return work.values[0].real if work.values[0].imag == 0.0 else math.nan
    from_b0 = model.basis[0, 0] * state[0] + model.basis[0, 1] * state[1]
    from_anti_b0, rate = model.basis[1, 0] * state[0] + model.basis[1, 1] * state[1], 0.0
    for t in range(model.n_terms):
        row, value = rows[model.first_term + t], from_b0 * work.values[t]
        if model.n_values > model.n_terms:
            value += from_anti_b0 * work.values[model.n_terms + t]
        terms[t].parent, terms[t].spins, terms[t].value = row.parent, row.spins, row.value * value
        rate += squared(value)
    return rate / (squared(state[0]) + squared(state[1]))


@routine
def draw_own(
    rng: Record, models: ModelTables, channel: Record, state: tuple[complex, complex], mass: float,
    products: Records, terms: Records, work: Record,
) -> int:  # fmt: skip
    """`state` weights the two parts of a time-dependent model. Returns the count of terms, or −1."""
    model, n = models.own_models[channel.start], int(np.int64(channel.n_daughters))
    for _ in range(model.tries):
        if work.faulty_model > 0 or not phase_space(rng, mass, products, n):
            break
        count = _values_at(model, models.numbers, products, n, work.vectors, work.values)
        rate = _rate(model, models.helicity_terms, state, work, terms)
        if count != model.n_values or not -ROUNDING * model.largest <= rate < math.inf:
            work.faulty_model, work.faulty_count, work.faulty_rate = channel.start + 1, count, rate
            break
        if n > 2 and rate > model.largest:
            work.excess, work.exceeded_model = work.excess + rate / model.largest - 1.0, channel.start
        if n == 2 and rate <= 0.0:  # two bodies have one point, whose rate only the masses change
            break
        if n == 2 or uniform(rng) * model.largest < rate:
            for i in range(n * model.is_mirrored):
                products[i].py = -products[i].py
            return int(np.int64(model.n_terms))
    return -1
