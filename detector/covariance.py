"""Changes to a track's helix and covariance. Only the lower triangle is kept until `mirror` completes it."""

from y4s.core.helix import Helix
from y4s.core.jit import inlined, routine
from y4s.core.records import Record


@routine
def inner(a: Helix, b: Helix) -> float:
    return (a[0] * b[0] + a[1] * b[1]) + (a[2] * b[2] + a[3] * b[3]) + a[4] * b[4]


@routine
def shifted(a: Helix, b: Helix, k: float) -> Helix:
    """a + k b."""
    return a[0] + k * b[0], a[1] + k * b[1], a[2] + k * b[2], a[3] + k * b[3], a[4] + k * b[4]


@routine
def set_helix(holder: Record, helix: Helix) -> None:
    holder.helix[0], holder.helix[1], holder.helix[2], holder.helix[3], holder.helix[4] = helix


@inlined
def covariance_times(track: Record, v: Helix) -> Helix:
    c = track.cov
    return (
        inner((c[0, 0], c[1, 0], c[2, 0], c[3, 0], c[4, 0]), v),
        inner((c[1, 0], c[1, 1], c[2, 1], c[3, 1], c[4, 1]), v),
        inner((c[2, 0], c[2, 1], c[2, 2], c[3, 2], c[4, 2]), v),
        inner((c[3, 0], c[3, 1], c[3, 2], c[3, 3], c[4, 3]), v),
        inner((c[4, 0], c[4, 1], c[4, 2], c[4, 3], c[4, 4]), v),
    )


@inlined
def widen(track: Record, v: Helix, k: float) -> None:
    """C += k v vᵀ, written out: the compiler does not unroll the loops."""
    c = track.cov
    w0, w1, w2, w3, w4 = k * v[0], k * v[1], k * v[2], k * v[3], k * v[4]
    c[0, 0] += w0 * v[0]
    c[1, 0] += w1 * v[0]
    c[1, 1] += w1 * v[1]
    c[2, 0] += w2 * v[0]
    c[2, 1] += w2 * v[1]
    c[2, 2] += w2 * v[2]
    c[3, 0] += w3 * v[0]
    c[3, 1] += w3 * v[1]
    c[3, 2] += w3 * v[2]
    c[3, 3] += w3 * v[3]
    c[4, 0] += w4 * v[0]
    c[4, 1] += w4 * v[1]
    c[4, 2] += w4 * v[2]
    c[4, 3] += w4 * v[3]
    c[4, 4] += w4 * v[4]


@routine
def mirror(track: Record) -> None:
    for row in range(1, 5):
        for column in range(row):
            track.cov[column, row] = track.cov[row, column]
