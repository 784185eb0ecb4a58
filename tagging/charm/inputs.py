"""What Belle II's charm tagger (arXiv:2304.02042) sees of an event, and the truth about those tracks."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from y4s.core.beams import Beams
from y4s.core.constants import M_D0, TRACKED_MASSES
from y4s.core.maths.fourvector import boost_to
from y4s.core.maths.helix import D0, OMEGA, PHI0, TAN_LAMBDA, Z0, alpha_of
from y4s.core.records import Columns, Floats, Integers, Jagged
from y4s.tagging.trees import Inputs
from y4s.vertexing.reconstruction import Vertexed
from y4s.vertexing.status import Role

RANKS = 3  # tracks of each charge
PLACES = [f"{rank + 1}{sign}" for sign in "+-" for rank in range(RANKS)]
VARIABLES = (
    *(f"delta_r_{place}" for place in PLACES),
    *(f"pion_minus_kaon_{place}" for place in PLACES),
    *(f"recoil_mass_{place}" for place in PLACES[::RANKS]),
    *(f"pid_pion_minus_kaon_{place}" for place in PLACES),  # last, as the trees of format 1 do not read them
)
# For each of VARIABLES, its place in the charge-conjugate event.
CONJUGATE = [VARIABLES.index(name.translate(str.maketrans("+-", "-+"))) for name in VARIABLES]
KINDS = ("same-side soft pion", "opposite-side soft pion", "kaon", "muon", "electron", "proton", "other pion")
_TRANSVERSE, _LONGITUDINAL = 1.0, 3.0  # cm from the IP


class Ranked(NamedTuple):
    inputs: Inputs  # a row for each of VARIABLES
    tracks: Integers  # a row for each of PLACES: the index among all events' tracks, or −1


def _in_cms(momenta: Floats, mass: float, beams: Beams) -> Floats:
    lab: Any = np.sqrt((momenta**2).sum(axis=0) + mass**2), *momenta
    return np.array(boost_to(lab, beams.momentum, beams.sqrt_s))


def _eta_phi(p: Floats) -> tuple[Floats, Floats]:
    return np.arcsinh(p[2] / np.hypot(p[0], p[1])), np.arctan2(p[1], p[0])


def ranked_inputs(vertexed: Vertexed, signal: Floats, beams: Beams, field: float) -> Ranked:
    """`signal` has the laboratory px, py and pz of each candidate's D0, or NaN. Angles are taken in the cms.

    The nearest tracks are those nearest to the D0's line of flight, either way: a parent D*'s pion goes
    with the D0, and the other charmed hadron's daughters against it.
    """
    (rows, track_offsets), (roles, offsets) = vertexed.tracks, vertexed.roles
    n_candidates = len(offsets) - 1
    owner = np.repeat(np.arange(n_candidates), np.diff(offsets))
    track = np.arange(len(roles)) + (track_offsets[vertexed.candidates.event] - offsets[:-1])[owner]
    helix = rows["helix"][track].T
    x, y, z = beams.ip_position
    usable = (roles >= Role.TAG_VERTEX.value) & np.isfinite(signal[0])[owner]
    cos_phi, sin_phi = np.cos(helix[PHI0]), np.sin(helix[PHI0])
    usable &= abs(helix[D0] - (x * sin_phi - y * cos_phi)) < _TRANSVERSE
    index = np.flatnonzero(usable & (abs(helix[Z0] - z) < _LONGITUDINAL))

    owner, track, pt = owner[index], track[index], 1.0 / (alpha_of(field) * abs(helix[OMEGA][index]))
    lab = pt * np.array([cos_phi[index], sin_phi[index], helix[TAN_LAMBDA][index]])
    as_pion = _in_cms(lab, TRACKED_MASSES[211], beams)
    p, d0 = as_pion[1:], _in_cms(signal, M_D0, beams)[1:, owner]
    collinearity = abs((p * d0).sum(axis=0)) / np.sqrt((p**2).sum(axis=0) * (d0**2).sum(axis=0))
    negative = rows["charge"][track] < 0
    order = np.lexsort((-collinearity, 2 * owner + negative))
    groups, rank = (2 * owner + negative)[order], np.empty_like(order)
    rank[order] = np.arange(len(order)) - np.searchsorted(groups, groups)

    (eta, phi), (d0_eta, d0_phi) = _eta_phi(p), _eta_phi(d0)
    delta_r = np.hypot(eta - d0_eta, (phi - d0_phi + np.pi) % (2 * np.pi) - np.pi)
    identity, (_, _, pid_pi, pid_k, _) = rows["identity"][track], rows["pid"][track].T
    pion_minus_kaon = 1.0 * (identity == 211) - (identity == 321)
    recoil_mass = np.sqrt(np.maximum((beams.sqrt_s - as_pion[0]) ** 2 - (p**2).sum(axis=0), 0.0))

    kept = rank < RANKS
    at = (RANKS * negative + rank)[kept], owner[kept]
    values = np.full((4, len(PLACES), n_candidates), np.nan, np.float32)
    chosen = np.full((len(PLACES), n_candidates), -1)
    values[:, *at] = np.array([delta_r, pion_minus_kaon, recoil_mass, pid_pi - pid_k])[:, kept]
    chosen[at] = track[kept]
    return Ranked(np.concatenate([values[0], values[1], values[2, ::RANKS], values[3]]), chosen)


def _has_charm(codes: NDArray[Any]) -> NDArray[np.bool_]:
    return (codes // 1000 % 10 == 4) | (codes // 100 % 100 == 4)


def tagging_kinds(particles: Jagged, tracks: Jagged, chosen: Integers, signal: Integers) -> Columns:
    """By the truth, which KINDS each event has among its ranked tracks. `signal` is the D0's index in it.

    A soft pion is a D*±'s, a lepton a charmed hadron's daughter, and the others any descendant of one.
    """
    place, event = np.nonzero(chosen >= 0)
    is_generated = tracks.rows["mc"][chosen[place, event]] >= 0  # and not beam background
    place, event = place[is_generated], event[is_generated]
    first, mothers, codes = particles.offsets[event], particles.rows["mother"], abs(particles.rows["pdg"])
    own = first + tracks.rows["mc"][chosen[place, event]]
    mother = above = first + mothers[own]
    from_charm = np.zeros(len(own), bool)
    while (above > first).any():
        from_charm |= _has_charm(codes[above])
        above = first + np.maximum(mothers[above], 0)
    code, from_own = codes[own], mothers[own] == mothers[first + signal[event]]
    soft, direct = (code == 211) & (codes[mother] == 413), _has_charm(codes[mother])
    members = (
        soft & from_own,
        soft & ~from_own,
        (code == 321) & from_charm,
        (code == 13) & direct,
        (code == 11) & direct,
        (code == 2212) & from_charm,
        (code == 211) & from_charm & ~soft,
    )
    return {
        kind: np.bincount(event[member], minlength=particles.n_events) > 0
        for kind, member in zip(KINDS, members, strict=True)
    }
