"""The tag vertex, from the rest of the event (section 3 of hep-ex/0301026)."""

import math

import numpy as np

from y4s.core.candidates import rows_of
from y4s.core.constants import M_KSHORT, M_PION
from y4s.core.jit import kernel, routine
from y4s.core.jit.prefetch import prefetch_after
from y4s.core.maths.fourvector import Vector3, norm, position_of, spatial
from y4s.core.maths.helix import D0, OMEGA, PHI0, TAN_LAMBDA
from y4s.core.maths.matrices import quadratic, symmetric_of
from y4s.core.records import Integers, Jagged, Record, Records, record_type
from y4s.vertexing.composite import leg_momentum
from y4s.vertexing.conditions import has_enough_hits, in_cms
from y4s.vertexing.constraints import Constraint, unconstrained
from y4s.vertexing.fit import find_start, fit_vertex, grade, new_vertices, position_or, set_failed
from y4s.vertexing.legs import approach, load_track, new_legs, new_work
from y4s.vertexing.status import FitStatus, Role

TAG_B = record_type(("n_pruned", "i4"), ("has_lepton", "?"))

# What makes a pair of tracks a K_S, besides its mass and the least flight.
KSHORT_MAX_CHI2 = 20.0  # of its vertex, with one degree of freedom
KSHORT_MIN_SIGNIFICANCE = 3.0  # of its flight

_UNDECIDED = Role.NO_VERTEX.value  # a track's role until a cut or the fit decides


def reconstruct_tag(
    events: Integers,
    tracks: Jagged,
    signal: tuple[Records, Records, Jagged],
    conditions: Records,
) -> tuple[Records, Records, Jagged]:
    """Each candidate's TAG_B and VERTEX, and its tracks' final roles. `signal` is `reconstruct_signal`'s."""
    signals, signal_vertices, roles = signal
    roles = Jagged(roles.rows.copy(), roles.offsets)
    results, vertices = np.zeros(len(events), TAG_B), new_vertices(len(events))
    legs = new_legs(int(np.diff(tracks.offsets).max(initial=1)))
    _reconstruct(
        events, tracks, signals, signal_vertices, conditions, results, vertices, roles, legs, new_work()
    )
    return results, vertices, roles


@kernel
def _reconstruct(
    events: Integers,
    all_tracks: Jagged,
    signals: Records,
    signal_vertices: Records,
    all_conditions: Records,
    results: Records,
    vertices: Records,
    all_roles: Jagged,
    legs: Records,
    works: Records,
) -> None:
    conditions = all_conditions[0]
    for candidate, event in enumerate(events):
        tracks, roles = rows_of(all_tracks, event), rows_of(all_roles, candidate)
        signal, result, vertex = signals[candidate], results[candidate], vertices[candidate]
        reference = position_or(signal_vertices[candidate], position_of(conditions))
        _cut_tracks(tracks, roles, reference, conditions, legs[0])

        for i in range(len(tracks)):
            for j in range(i):
                if _is_open_pair(roles[i], roles[j]) and _has_kshort_mass(tracks[i], tracks[j], conditions):
                    load_track(legs[0], tracks[i], i)
                    load_track(legs[1], tracks[j], j)
                    if fit_vertex(legs, 2, unconstrained(), find_start(legs, 2), vertex):
                        _veto_if_displaced(roles, legs, vertex, reference, conditions)

        n, lepton = _gather(tracks, roles, reference, conditions, legs)
        centre = signal.tag_centre[0], signal.tag_centre[1], signal.tag_centre[2]
        constraint = Constraint(centre, symmetric_of(signal.tag_weight), signal.tag_rank)
        while True:  # each round starts afresh, so that a pruned track leaves no trace in the result
            start = centre if constraint.rank > 0 else find_start(legs, n)
            if fit_vertex(legs, n, constraint, start, vertex):
                if vertex.chi2 < conditions.max_reduced_chi2 * vertex.ndf:
                    break
                set_failed(vertex, FitStatus.LARGE_CHI2.value)
            if n <= (1 if constraint.rank > 0 else 2) or vertex.status == FitStatus.SINGULAR.value:
                break
            roles[_remove_worst(legs, n, lepton)] = Role.PRUNED.value
            n, result.n_pruned = n - 1, result.n_pruned + 1

        if vertex.status == FitStatus.OK.value:
            grade(legs, vertex, works[0])
            result.has_lepton = lepton >= 0
            for i in range(n):
                roles[legs[i].source] = Role.TAG_VERTEX.value


@routine
def _cut_tracks(tracks: Records, roles: Records, reference: Vector3, conditions: Record, leg: Record) -> None:
    for i in range(len(tracks)):
        track = tracks[i]
        prefetch_after(tracks[i : i + 1])
        if roles[i] != _UNDECIDED:
            continue
        if not has_enough_hits(track, conditions, False):
            roles[i] = Role.FEW_HITS.value
            continue
        load_track(leg, track, i)
        distance = approach(leg, reference)
        if not leg.miss_cov[2] < conditions.max_track_z_error**2:
            roles[i] = Role.POOR_Z.value
        elif not abs(distance) < conditions.max_track_distance:
            roles[i] = Role.FAR.value


@routine
def _is_open_pair(a: int, b: int) -> bool:
    """The roles of two tracks in the rest of the event, of which at least one is still undecided."""
    return min(a, b) >= Role.TAG_VERTEX.value and _UNDECIDED in (a, b)


@routine
def _has_kshort_mass(a: Record, b: Record, conditions: Record) -> bool:
    if a.charge == b.charge:
        return False
    return abs(pair_mass(a, M_PION, b, M_PION, conditions.alpha) - M_KSHORT) < conditions.kshort_window


@routine
def pair_mass(a: Record, mass_a: float, b: Record, mass_b: float, alpha: float) -> float:
    """Where two tracks cross in r-φ. The angle between them is the same at both crossings."""
    radius_a, radius_b = 1.0 / a.helix[OMEGA], 1.0 / b.helix[OMEGA]
    centre_a, centre_b = a.helix[D0] + radius_a, b.helix[D0] + radius_b  # signed distances from the origin
    apart2 = centre_a**2 + centre_b**2 - 2.0 * centre_a * centre_b * math.cos(a.helix[PHI0] - b.helix[PHI0])
    cos_angle = min(max((radius_a**2 + radius_b**2 - apart2) / (2.0 * radius_a * radius_b), -1.0), 1.0)
    pt_a, pt_b = abs(radius_a) / alpha, abs(radius_b) / alpha
    pz_a, pz_b = pt_a * a.helix[TAN_LAMBDA], pt_b * b.helix[TAN_LAMBDA]
    energies = math.sqrt((mass_a**2 + pt_a**2 + pz_a**2) * (mass_b**2 + pt_b**2 + pz_b**2))
    return math.sqrt(mass_a**2 + mass_b**2 + 2.0 * (energies - pt_a * pt_b * cos_angle - pz_a * pz_b))


@routine
def _veto_if_displaced(
    roles: Records, legs: Records, vertex: Record, reference: Vector3, conditions: Record
) -> None:
    p, q = leg_momentum(legs[0], conditions.alpha), leg_momentum(legs[1], conditions.alpha)
    pt = math.hypot(p[1] + q[1], p[2] + q[2])
    direction = (p[1] + q[1]) / pt, (p[2] + q[2]) / pt, 0.0
    flight = (vertex.x - reference[0]) * direction[0] + (vertex.y - reference[1]) * direction[1]
    significant = flight**2 > KSHORT_MIN_SIGNIFICANCE**2 * quadratic(symmetric_of(vertex.cov), direction)
    if vertex.chi2 < KSHORT_MAX_CHI2 and flight > conditions.kshort_min_flight and significant:
        for i in range(2):
            if roles[legs[i].source] == _UNDECIDED:
                roles[legs[i].source] = Role.KSHORT.value


@routine
def _gather(
    tracks: Records, roles: Records, reference: Vector3, conditions: Record, legs: Records
) -> tuple[int, int]:
    """Load the undecided tracks. Returns their number, and the protected lepton's track or −1."""
    n, lepton, fastest = 0, -1, conditions.lepton_momentum
    for i in range(len(tracks)):
        if roles[i] != _UNDECIDED:
            continue
        load_track(legs[n], tracks[i], i)
        if tracks[i].identity == 11 or tracks[i].identity == 13:
            approach(legs[n], reference)
            momentum = norm(spatial(in_cms(leg_momentum(legs[n], conditions.alpha), conditions)))
            if momentum > fastest:
                lepton, fastest = i, momentum
        n += 1
    return n, lepton


@routine
def _remove_worst(legs: Records, n: int, lepton: int) -> int:
    """Remove the leg with the largest χ², sparing the lepton and keeping the order. Returns its track."""
    worst = -1
    for i in range(n):
        if legs[i].source != lepton and (worst < 0 or legs[i].chi2 > legs[worst].chi2):
            worst = i
    track = legs[worst].source
    for i in range(worst, n - 1):
        legs[i] = legs[i + 1]
    return track
