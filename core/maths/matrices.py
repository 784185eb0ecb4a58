"""Small matrices for kernels. A symmetric 3×3 is a tuple of its lower triangle; larger ones are arrays."""

import math
from typing import TypeAlias

from y4s.core.jit import inlined, routine
from y4s.core.maths.fourvector import Vector3, dot
from y4s.core.records import Floats

Symmetric3: TypeAlias = tuple[float, float, float, float, float, float]  # xx, yx, yy, zx, zy, zz

_SINGULAR = 1e-13  # of the diagonal's product: a smaller determinant is rounding error


@routine
def diagonal(xx: float, yy: float, zz: float) -> Symmetric3:
    return xx, 0.0, yy, 0.0, 0.0, zz


@routine
def symmetric_of(m: Floats) -> Symmetric3:
    """From an array whose first three rows and columns hold the matrix."""
    return m[0, 0], m[1, 0], m[1, 1], m[2, 0], m[2, 1], m[2, 2]


@routine
def store_symmetric(m: Symmetric3, out: Floats) -> None:
    out[0, 0], out[1, 0], out[1, 1], out[2, 0], out[2, 1], out[2, 2] = m
    out[0, 1], out[0, 2], out[1, 2] = m[1], m[3], m[4]


@routine
def plus(a: Symmetric3, b: Symmetric3, factor: float) -> Symmetric3:
    """a + factor × b."""
    return (
        a[0] + factor * b[0],
        a[1] + factor * b[1],
        a[2] + factor * b[2],
        a[3] + factor * b[3],
        a[4] + factor * b[4],
        a[5] + factor * b[5],
    )


@routine
def outer(v: Vector3) -> Symmetric3:
    """v vᵀ."""
    return v[0] * v[0], v[1] * v[0], v[1] * v[1], v[2] * v[0], v[2] * v[1], v[2] * v[2]


@routine
def times(m: Symmetric3, v: Vector3) -> Vector3:
    return (
        m[0] * v[0] + m[1] * v[1] + m[3] * v[2],
        m[1] * v[0] + m[2] * v[1] + m[4] * v[2],
        m[3] * v[0] + m[4] * v[1] + m[5] * v[2],
    )


@routine
def quadratic(m: Symmetric3, v: Vector3) -> float:
    """vᵀ m v."""
    return dot(v, times(m, v))


@routine
def sandwich(a: Symmetric3, m: Symmetric3) -> Symmetric3:
    """a m a."""
    x, y, z = (a[0], a[1], a[3]), (a[1], a[2], a[4]), (a[3], a[4], a[5])
    mx, my, mz = times(m, x), times(m, y), times(m, z)
    return dot(x, mx), dot(y, mx), dot(y, my), dot(z, mx), dot(z, my), dot(z, mz)


@routine
def inverse(m: Symmetric3) -> Symmetric3:
    """NaN throughout unless m is positive definite."""
    xx, yx, yy, zx, zy, zz = m
    first = yy * zz - zy * zy, zx * zy - yx * zz, yx * zy - zx * yy
    minor = xx * yy - yx * yx
    determinant = xx * first[0] + yx * first[1] + zx * first[2]
    positive = xx > 0.0 and minor > 0.0 and zz > 0.0 and determinant > _SINGULAR * xx * yy * zz
    scale = 1.0 / determinant if positive else math.nan
    return (
        first[0] * scale,
        first[1] * scale,
        (xx * zz - zx * zx) * scale,
        first[2] * scale,
        (yx * zx - xx * zy) * scale,
        minor * scale,
    )


# These are inlined so that their loops run over sizes that the compiler knows.


@inlined
def fill(m: Floats, value: float) -> None:
    for i in range(m.shape[0]):
        for j in range(m.shape[1]):
            m[i, j] = value


@inlined
def add_propagated(jacobian: Floats, cov: Floats, out: Floats) -> None:
    """Add J C Jᵀ to the lower right corner of `out`."""
    rows, columns = jacobian.shape
    corner = out.shape[0] - rows
    for i in range(rows):
        for k in range(columns):
            product = 0.0
            for m in range(columns):
                product += jacobian[i, m] * cov[m, k]
            for j in range(rows):
                out[corner + i, corner + j] += product * jacobian[j, k]


@inlined
def conditional_variance(cov: Floats, index: int, scratch: Floats) -> float:
    """1 / (C⁻¹)_ii: one variable's variance with the others held fixed. NaN unless C is positive definite."""
    size = cov.shape[0]
    for i in range(size):  # the variable changes places with the last
        row = size - 1 if i == index else index if i == size - 1 else i
        for j in range(i + 1):
            scratch[i, j] = cov[row, size - 1 if j == index else index if j == size - 1 else j]
    for k in range(size):  # Gaussian elimination, whose last pivot is the answer
        if not scratch[k, k] > 0.0:
            return math.nan
        for i in range(k + 1, size):
            factor = scratch[i, k] / scratch[k, k]
            for j in range(k + 1, i + 1):
                scratch[i, j] -= factor * scratch[j, k]
    return scratch[size - 1, size - 1]
