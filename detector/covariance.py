"""A helix's covariance as the 15 numbers of its lower triangle, a tuple that stays in registers."""

from typing import TypeAlias

from y4s.core.helix import Helix
from y4s.core.jit import routine

Covariance: TypeAlias = tuple[float, ...]

NO_COVARIANCE = (0.0,) * 15


@routine
def inner(a: Helix, b: Helix) -> float:
    return (a[0] * b[0] + a[1] * b[1]) + (a[2] * b[2] + a[3] * b[3]) + a[4] * b[4]


@routine
def shifted(a: Helix, b: Helix, k: float) -> Helix:
    """a + k b."""
    return a[0] + k * b[0], a[1] + k * b[1], a[2] + k * b[2], a[3] + k * b[3], a[4] + k * b[4]


@routine
def times(c: Covariance, v: Helix) -> Helix:
    """C v."""
    return (
        inner((c[0], c[1], c[3], c[6], c[10]), v),
        inner((c[1], c[2], c[4], c[7], c[11]), v),
        inner((c[3], c[4], c[5], c[8], c[12]), v),
        inner((c[6], c[7], c[8], c[9], c[13]), v),
        inner((c[10], c[11], c[12], c[13], c[14]), v),
    )


@routine
def widened(c: Covariance, v: Helix, k: float) -> Covariance:
    """C + k v vᵀ."""
    v0, v1, v2, v3, v4 = v
    w0, w1, w2, w3, w4 = k * v0, k * v1, k * v2, k * v3, k * v4
    return (
        c[0] + w0 * v0,
        c[1] + w1 * v0, c[2] + w1 * v1,
        c[3] + w2 * v0, c[4] + w2 * v1, c[5] + w2 * v2,
        c[6] + w3 * v0, c[7] + w3 * v1, c[8] + w3 * v2, c[9] + w3 * v3,
        c[10] + w4 * v0, c[11] + w4 * v1, c[12] + w4 * v2, c[13] + w4 * v3, c[14] + w4 * v4,
    )  # fmt: skip
