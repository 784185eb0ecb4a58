"""A track while it is measured and fitted, and the changes to its helix and covariance."""

from y4s.core.jit import inlined, routine
from y4s.core.jit.lanes import batch_type
from y4s.core.maths.helix import HELIX_NAMES, Helix
from y4s.core.records import Record

ESTIMATE = batch_type(
    *((name, "f8") for name in HELIX_NAMES),
    *((f"c{row}{column}", "f8") for row in range(5) for column in range(row + 1)),  # the covariance
    *((f"{name}_true", "f8") for name in HELIX_NAMES),
    ("found", "i8"),  # false for a particle that gives no track
    ("alone", "i8"),  # it was found in the silicon alone
    ("matched", "i8"),  # the fit may use its silicon hits
    *((f"pid_{name}", "f8") for name in ("e", "mu", "pi", "k", "p")),  # the likelihoods
    ("species", "i8"),  # as identified
    ("mass", "f8"),
    ("first_radius", "f8"),  # the fit has the material between these
    ("last_radius", "f8"),
)


@routine
def inner(a: Helix, b: Helix) -> float:
    return (a[0] * b[0] + a[1] * b[1]) + (a[2] * b[2] + a[3] * b[3]) + a[4] * b[4]


@routine
def shifted(a: Helix, b: Helix, k: float) -> Helix:
    """a + k b."""
    return a[0] + k * b[0], a[1] + k * b[1], a[2] + k * b[2], a[3] + k * b[3], a[4] + k * b[4]


@inlined
def get_helix(holder: Record) -> Helix:
    return holder.d0, holder.phi0, holder.omega, holder.z0, holder.tan_lambda


@inlined
def set_helix(holder: Record, helix: Helix) -> None:
    holder.d0, holder.phi0, holder.omega, holder.z0, holder.tan_lambda = helix


@inlined
def covariance_rows(t: Record) -> tuple[Helix, Helix, Helix, Helix, Helix]:
    return (
        (t.c00, t.c10, t.c20, t.c30, t.c40),
        (t.c10, t.c11, t.c21, t.c31, t.c41),
        (t.c20, t.c21, t.c22, t.c32, t.c42),
        (t.c30, t.c31, t.c32, t.c33, t.c43),
        (t.c40, t.c41, t.c42, t.c43, t.c44),
    )


@inlined
def covariance_times(track: Record, v: Helix) -> Helix:
    rows = covariance_rows(track)
    return inner(rows[0], v), inner(rows[1], v), inner(rows[2], v), inner(rows[3], v), inner(rows[4], v)


@inlined
def clear_covariance(t: Record) -> None:
    t.c00 = t.c10 = t.c11 = t.c20 = t.c21 = t.c22 = t.c30 = t.c31 = t.c32 = t.c33 = 0.0
    t.c40 = t.c41 = t.c42 = t.c43 = t.c44 = 0.0


@inlined
def widen(t: Record, v: Helix, k: float) -> None:
    """C += k v vᵀ."""
    w0, w1, w2, w3, w4 = k * v[0], k * v[1], k * v[2], k * v[3], k * v[4]
    t.c00 += w0 * v[0]
    t.c10 += w1 * v[0]
    t.c11 += w1 * v[1]
    t.c20 += w2 * v[0]
    t.c21 += w2 * v[1]
    t.c22 += w2 * v[2]
    t.c30 += w3 * v[0]
    t.c31 += w3 * v[1]
    t.c32 += w3 * v[2]
    t.c33 += w3 * v[3]
    t.c40 += w4 * v[0]
    t.c41 += w4 * v[1]
    t.c42 += w4 * v[2]
    t.c43 += w4 * v[3]
    t.c44 += w4 * v[4]


@inlined
def add_mode(track: Record, change: Helix, size: float, normal: float, assumed: float) -> None:
    """Add an independent error. `assumed` is the variance that the fit believes, over the true one."""
    set_helix(track, shifted(get_helix(track), change, size * normal))
    widen(track, change, assumed * size * size)
