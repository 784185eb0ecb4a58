"""What is known about a vertex before its tracks are seen."""

from typing import NamedTuple

from y4s.core.jit import routine
from y4s.core.maths.fourvector import Vector3, dot, moved, perpendiculars, unit
from y4s.core.maths.matrices import Symmetric3, diagonal, inverse, outer, plus, quadratic, sandwich, times


class Constraint(NamedTuple):
    """Adds (v − centre)ᵀ weight (v − centre) to a fit's χ², and `rank` to its degrees of freedom."""

    centre: Vector3
    weight: Symmetric3
    rank: int


@routine
def unconstrained() -> Constraint:
    return Constraint((0.0, 0.0, 0.0), diagonal(0.0, 0.0, 0.0), 0)


@routine
def profile(centre: Vector3, cov: Symmetric3) -> Constraint:
    """A three-dimensional Gaussian."""
    return Constraint(centre, inverse(cov), 3)


@routine
def tube(centre: Vector3, cov: Symmetric3, direction: Vector3) -> Constraint:
    """A Gaussian that is stretched without limit along a direction."""
    u, v = perpendiculars(unit(direction))
    variance_u = quadratic(cov, u)
    v = moved(v, u, -dot(v, times(cov, u)) / variance_u)  # now uncorrelated with u
    weight = plus(diagonal(0.0, 0.0, 0.0), outer(u), 1.0 / variance_u)
    return Constraint(centre, plus(weight, outer(v), 1.0 / quadratic(cov, v)), 2)


@routine
def widened(cov: Symmetric3, smear: float, direction: Vector3) -> Symmetric3:
    """With `smear` added in quadrature across a direction."""
    across = plus(diagonal(1.0, 1.0, 1.0), outer(unit(direction)), -1.0)
    return plus(cov, across, smear * smear)


@routine
def production_point(
    ip_cov: Symmetric3, flight: Constraint, decay: Vector3, decay_cov: Symmetric3
) -> tuple[Vector3, Symmetric3]:
    """Where in the IP profile a particle was made, from its decay vertex as fitted in the tube `flight`."""
    shift = times(ip_cov, times(flight.weight, moved(decay, flight.centre, -1.0)))
    learnt = plus(flight.weight, sandwich(flight.weight, decay_cov), -1.0)
    return moved(flight.centre, shift, 1.0), plus(ip_cov, sandwich(ip_cov, learnt), -1.0)
