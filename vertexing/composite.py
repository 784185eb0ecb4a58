"""A decayed particle, rebuilt from its daughters: its momentum, its mass constraint and its pseudo-track."""

import math

from y4s.core.jit import routine
from y4s.core.maths.fourvector import Vector4, minkowski, on_shell
from y4s.core.maths.helix import D0, OMEGA, PHI0, TAN_LAMBDA, Z0, helix_through
from y4s.core.maths.matrices import add_propagated, fill
from y4s.core.records import Record, Records, record_type
from y4s.vertexing.legs import arc_to, azimuth_at_vertex, set_heading, split_fitted_cov, turned

COMPOSITE = record_type(
    ("state", "f8", (7,)),  # x, y, z, E, px, py, pz; the position is 0 until a vertex is fitted
    ("cov", "f8", (7, 7)),
)
E = 3  # where the four-momentum starts in a state

MASS_WINDOW = 5.0  # σ. A candidate further from its nominal mass has lost something, and is left as measured.
_ANGLE_SLACK = 0.5  # well above a K_S's flight over the calorimeter's radius


@routine
def clear(composite: Record) -> None:
    for i in range(7):
        composite.state[i] = 0.0
    fill(composite.cov, 0.0)


@routine
def four_momentum(composite: Record) -> Vector4:
    return composite.state[E], composite.state[E + 1], composite.state[E + 2], composite.state[E + 3]


@routine
def add_daughter(composite: Record, daughter: Record) -> None:
    for i in range(E, 7):
        composite.state[i] += daughter.state[i]
        for j in range(E, 7):
            composite.cov[i, j] += daughter.cov[i, j]


@routine
def add_photon(composite: Record, photon: Record) -> None:
    direction = 1.0, photon.px / photon.e, photon.py / photon.e, photon.pz / photon.e
    along, across = photon.e_err**2, (photon.e * photon.angle_err) ** 2
    for i in range(4):
        composite.state[E + i] += photon.e * direction[i]
        for j in range(4):
            composite.cov[E + i, E + j] += along * direction[i] * direction[j]
            if i > 0 and j > 0:
                composite.cov[E + i, E + j] += across * (
                    (1.0 if i == j else 0.0) - direction[i] * direction[j]
                )


@routine
def leg_momentum(leg: Record, alpha: float) -> Vector4:
    """Of the fitted helix, at the point where the leg was last linearised."""
    pt = 1.0 / (alpha * abs(leg.fitted[OMEGA]))
    cos_phi, sin_phi = turned(leg, azimuth_at_vertex(leg) - leg.helix[PHI0])
    return on_shell((pt * cos_phi, pt * sin_phi, pt * leg.fitted[TAN_LAMBDA]), leg.mass)


@routine
def _add_momentum(composite: Record, leg: Record, alpha: float, work: Record) -> None:
    """Add a leg's momentum. Its derivatives go to `momentum_by_helix`, and onto `state_by_vertex`."""
    p = leg_momentum(leg, alpha)
    omega, pt = leg.bend * leg.fitted[OMEGA], 1.0 / (alpha * abs(leg.fitted[OMEGA]))
    by_phi = 0.0, -p[2], p[1], 0.0
    by_log_pt = p[0] - leg.mass**2 / p[0], p[1], p[2], p[3]
    by_tan_lambda = p[3] * pt / p[0], 0.0, 0.0, pt
    jacobian, s = work.momentum_by_helix, leg.arc_slope
    for i in range(4):
        composite.state[E + i] += p[i]
        jacobian[i, D0] = -by_phi[i] * omega * s[0]
        jacobian[i, PHI0] = by_phi[i] * (1.0 - omega * s[1])
        jacobian[i, OMEGA] = (
            -by_phi[i] * (leg.bend * leg.arc + omega * s[2]) - by_log_pt[i] / leg.fitted[OMEGA]
        )
        jacobian[i, Z0], jacobian[i, TAN_LAMBDA] = 0.0, by_tan_lambda[i]
        work.state_by_vertex[E + i, 0] -= by_phi[i] * omega * s[3]
        work.state_by_vertex[E + i, 1] -= by_phi[i] * omega * s[4]


@routine
def add_measured_leg(composite: Record, leg: Record, alpha: float, work: Record) -> None:
    """Add a leg that is in no fit, at the point that it last approached."""
    _add_momentum(composite, leg, alpha, work)
    add_propagated(work.momentum_by_helix, leg.cov, composite.cov)


@routine
def add_vertex(composite: Record, legs: Records, vertex: Record, alpha: float, work: Record) -> None:
    """Add a fitted vertex and its legs, with every correlation between position and momentum."""
    composite.state[0], composite.state[1], composite.state[2] = vertex.x, vertex.y, vertex.z
    fill(work.state_by_vertex, 0.0)
    for i in range(3):
        work.state_by_vertex[i, i] = 1.0
    for n in range(vertex.n_tracks):
        _add_momentum(composite, legs[n], alpha, work)
        split_fitted_cov(legs[n], work)
        add_propagated(work.momentum_by_helix, work.square, composite.cov)
        for i in range(4):
            for j in range(3):
                for k in range(5):
                    work.state_by_vertex[E + i, j] += (
                        work.momentum_by_helix[i, k] * work.helix_by_vertex[k, j]
                    )
    add_propagated(work.state_by_vertex, vertex.cov, composite.cov)


@routine
def loosen_opening_angles(composite: Record, mass: float) -> None:
    """For a particle that decayed far from the origin, at an unknown point.

    Its daughters' energies are right but their opening angles are not, which changes |p| by a share of m²/E.
    With that variance added, a mass constraint mends |p| and leaves the energy alone.
    """
    p = four_momentum(composite)
    scale = (_ANGLE_SLACK * mass * mass / p[0]) ** 2 / (p[1] ** 2 + p[2] ** 2 + p[3] ** 2)
    for i in range(1, 4):
        for j in range(1, 4):
            composite.cov[E + i, E + j] += scale * p[i] * p[j]


@routine
def constrain_mass(composite: Record, mass: float, work: Record) -> None:
    """The least-squares change of the state that gives it this mass, if it is within MASS_WINDOW."""
    measured = p = four_momentum(composite)
    gain, multiplier, variance = work.gain, 0.0, 0.0
    for iteration in range(3):
        slope = 2.0 * p[0], -2.0 * p[1], -2.0 * p[2], -2.0 * p[3]  # of m²
        for i in range(7):
            gain[i] = 0.0
            for j in range(4):
                gain[i] += composite.cov[i, E + j] * slope[j]
        variance = 2.0 * minkowski(p, (gain[E], gain[E + 1], gain[E + 2], gain[E + 3]))
        excess = 2.0 * minkowski(p, measured) - minkowski(p, p) - mass * mass
        if iteration == 0 and not excess * excess < MASS_WINDOW**2 * variance:
            return
        multiplier = excess / variance
        p = (
            measured[0] - multiplier * gain[E],
            measured[1] - multiplier * gain[E + 1],
            measured[2] - multiplier * gain[E + 2],
            measured[3] - multiplier * gain[E + 3],
        )
    for i in range(7):
        composite.state[i] -= multiplier * gain[i]
        for j in range(7):
            composite.cov[i, j] -= gain[i] * gain[j] / variance


@routine
def make_pseudo_track(leg: Record, composite: Record, charge: float, alpha: float, work: Record) -> None:
    """The helix, or for a neutral particle the line, that leads to a composite's vertex."""
    x, y, z = composite.state[0], composite.state[1], composite.state[2]
    p = four_momentum(composite)
    _, px, py, pz = p
    d0, phi0, omega, z0, tan_lambda = helix_through((x, y, z), (px, py, pz), charge, alpha)
    pt2 = px * px + py * py
    stored_omega = math.copysign(1.0 / (alpha * math.sqrt(pt2)), charge)
    leg.helix[D0], leg.helix[PHI0], leg.helix[OMEGA] = d0, phi0, stored_omega
    leg.helix[Z0], leg.helix[TAN_LAMBDA] = z0, tan_lambda
    leg.bend, leg.mass = abs(charge), math.sqrt(max(minkowski(p, p), 0.0))
    set_heading(leg)

    cos_phi, sin_phi = leg.heading[0], leg.heading[1]
    u, right = x * cos_phi + y * sin_phi, x * sin_phi - y * cos_phi
    w, stretch = right - d0, 1.0 + omega * d0
    arc = arc_to(u, w, omega)
    for k in range(7):  # each column is the response to a unit change of one component of the state
        dx, dy, dz = 1.0 * (k == 0), 1.0 * (k == 1), 1.0 * (k == 2)
        dpx, dpy, dpz = 1.0 * (k == E + 1), 1.0 * (k == E + 2), 1.0 * (k == E + 3)
        d_phi, d_log_pt = (px * dpy - py * dpx) / pt2, (px * dpx + py * dpy) / pt2
        d_along, d_omega = dx * cos_phi + dy * sin_phi, -omega * d_log_pt
        d_tan_lambda = dpz / math.sqrt(pt2) - tan_lambda * d_log_pt
        d_arc = (d_along - right * d_phi) / stretch - (u / stretch - arc) * d_log_pt
        jacobian = work.helix_by_state
        jacobian[D0, k] = dx * sin_phi - dy * cos_phi + u * d_phi + 0.5 * (u * u + w * w) * d_omega
        jacobian[PHI0, k] = (omega * d_along + (1.0 - omega * w) * d_phi + u * d_omega) / stretch
        jacobian[OMEGA, k] = -stored_omega * d_log_pt
        jacobian[Z0, k] = dz - tan_lambda * d_arc - arc * d_tan_lambda
        jacobian[TAN_LAMBDA, k] = d_tan_lambda
    fill(leg.cov, 0.0)
    add_propagated(work.helix_by_state, composite.cov, leg.cov)
