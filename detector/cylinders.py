"""Helices and cylinders about the z axis.

A point on a track is given by its position's components `along` the transverse direction of flight and
`across` it, to the right. On a helix, across + ω r²/2 is constant, so a crossing costs one square root.
"""

import math
from typing import TypeAlias

import numpy as np

from y4s.core.jit import inlined
from y4s.core.maths.elementary import atan2, cos_sin
from y4s.core.maths.helix import Helix

# Where a helix is: along, across, and the transverse arc length from its perigee.
Place: TypeAlias = tuple[float, float, float]

_GRAZING = 0.05  # the cosine of the angle of incidence below which a cylinder counts as missed


@inlined
def next_crossing(along: float, across: float, omega: float, radius: float) -> Place:
    """Where a track next leaves a cylinder, and the arc to there. That is negative if it never does."""
    new_across = across + 0.5 * omega * (along * along + across * across - radius * radius)
    new_along2 = radius * radius - new_across * new_across
    new_along = np.sqrt(max(new_along2, 0.0))
    before, after = 1.0 + omega * across, 1.0 + omega * new_across
    turn = atan2(omega * (before * new_along - after * along), before * after + omega**2 * along * new_along)
    turn += math.copysign(2.0 * math.pi, omega) if turn * omega < -1e-12 else 0.0
    arc, misses = abs(turn / omega), new_along2 < (_GRAZING * radius) ** 2
    return radius if misses else new_along, 0.0 if misses else new_across, -1.0 if misses else arc


@inlined
def after_arc(along: float, across: float, omega: float, arc: float) -> Place:
    cosine, sine = cos_sin(omega * arc)
    from_centre = across + 1.0 / omega
    return along * cosine + from_centre * sine, from_centre * cosine - along * sine - 1.0 / omega, arc


@inlined
def _bends(helix: Helix, place: Place) -> tuple[float, float, float, float]:
    """cos T, sin T/ω, (1 − cos T)/ω² and (T − sin T)/ω², for the turn T = ω s from the perigee."""
    d0, omega = helix[0], helix[2]
    along, across, arc = place
    shrink = 1.0 / (1.0 + omega * d0)
    sagitta = 0.5 * (along * along + across * across - d0 * d0) * shrink
    return (1.0 + omega * across) * shrink, along * shrink, sagitta, (arc - along * shrink) * (1.0 / omega)


@inlined
def hit_derivatives(helix: Helix, place: Place, radius: float) -> tuple[Helix, Helix]:
    """Of r φ and of z on a cylinder, with respect to the five helix parameters."""
    omega, tan_lambda = helix[2], helix[4]
    along, across, arc = place
    cosine, reach, sagitta, lag = _bends(helix, place)
    secant, tangent = radius * (1.0 / along), across * (1.0 / along)  # of the angle of incidence
    z_by_d0 = -tan_lambda * (omega * reach + tangent * cosine)
    z_by_omega = -tan_lambda * (lag + tangent * sagitta)
    return (-secant * cosine, radius, -secant * sagitta, 0.0, 0.0), (z_by_d0, 0.0, z_by_omega, 1.0, arc)


@inlined
def helix_change(helix: Helix, place: Place, local: Helix) -> Helix:
    """The helix's first-order change with the track's (offset to the left, φ, ω, z, tan λ) at a place."""
    d0, omega, tan_lambda = helix[0], helix[2], helix[4]
    offset, d_phi, d_omega, d_z, d_tan_lambda = local
    cosine, reach, sagitta, lag = _bends(helix, place)
    # The old perigee moves forward and turns; the new one lies `slide` further along.
    forward = omega * (offset * reach - d_phi * sagitta) - d_omega * lag
    turn = d_phi + d_omega * place[2]
    slide = (d0 * turn - forward) * (1.0 / (1.0 + omega * d0))
    d_d0 = d_phi * reach + d_omega * sagitta - offset * cosine
    return (
        d_d0,
        turn - omega * slide,
        d_omega,
        d_z - place[2] * d_tan_lambda + tan_lambda * slide,
        d_tan_lambda,
    )
