"""The signal B: its momentum, and its vertex from prompt tracks and long-lived daughters' pseudo-tracks."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from y4s.core import measured
from y4s.core.candidates import INVISIBLE, KLONG, LONG_LIVED, LOST, PHOTON, TRACK, Candidates, rows_of
from y4s.core.jit import kernel, routine
from y4s.core.jit.prefetch import prefetch_after
from y4s.core.maths.fourvector import (
    Vector4,
    add,
    dot,
    momentum_of,
    moved,
    norm,
    position_of,
    set_momentum,
    spatial,
)
from y4s.core.maths.matrices import store_symmetric, symmetric_of
from y4s.core.records import Jagged, Record, Records, record_type
from y4s.vertexing import composite
from y4s.vertexing.conditions import B_TUBE, beam_constraint, boost_direction, has_enough_hits, in_cms, ip_cov
from y4s.vertexing.constraints import Constraint, production_point, tube, unconstrained, widened
from y4s.vertexing.fit import find_start, fit_vertex, grade, new_vertices
from y4s.vertexing.klong import klong_momentum, lone_klong, take_shower
from y4s.vertexing.legs import approach, load_track, new_legs, new_work
from y4s.vertexing.status import FitStatus, Role

SIGNAL_B = record_type(
    ("mbc", "f8"),
    ("delta_e", "f8"),
    ("cos_theta", "f8"),
    *((name, "f8") for name in ("e", "px", "py", "pz")),  # in the laboratory; NaN with a missing particle
    # The constraint on the tag vertex, which may depend on the signal.
    ("tag_centre", "f8", (3,)),
    ("tag_weight", "f8", (3, 3)),
    ("tag_rank", "i8"),
    ("found", "?"),
)

# What is known so far of each node of the decay tree.
_PROGRESS = record_type(
    ("complete", "?"),  # nothing below it is missing
    ("is_leg", "?"),  # it has a track or a pseudo-track
    ("precise", "?"),  # which rests on enough silicon hits
    ("used", "?"),  # in the B vertex, itself or through an ancestor
)

# The measured momentum gives the B's direction of flight only within these, in GeV.
_MAX_DELTA_E, _MAX_CMS_MOMENTUM = 0.1, 0.55
_UNKNOWN = math.nan, math.nan, math.nan, math.nan


class _Scratch(NamedTuple):
    progress: Records
    sums: Records  # for each node, the momentum gathered so far
    own_legs: Records  # and its track or pseudo-track
    legs: Records  # those of the fit in hand
    works: Records


def reconstruct_signal(
    candidates: Candidates, tracks: Jagged, photons: Jagged, klongs: Jagged | None, conditions: Records
) -> tuple[Candidates, tuple[Records, Records, Jagged]]:
    """Each candidate's SIGNAL_B and VERTEX, and the Role so far of each track of its event.

    They come after the candidates themselves, which now also own the photons that their electrons radiated,
    and the shower of their K_L. Without `klongs`, a candidate with a K_L has no momentum.
    """
    taken = Jagged(candidates.owns_photon.rows.copy(), candidates.owns_photon.offsets)
    candidates, size = (
        candidates._replace(owns_photon=taken),
        np.diff(candidates.nodes.offsets).max(initial=0) + 1,
    )
    by_node = np.zeros(size, _PROGRESS), np.zeros(size, composite.COMPOSITE), new_legs(size), new_legs(size)
    scratch = _Scratch(*by_node, new_work())
    results, vertices = np.empty(len(candidates.event), SIGNAL_B), new_vertices(len(candidates.event))
    owned, offsets = candidates.owns_track
    roles = Jagged(np.where(owned, np.int8(Role.SIGNAL_OTHER), np.int8(Role.NO_VERTEX)), offsets)
    klongs = klongs or Jagged(np.empty(0, measured.KLONG), np.zeros_like(tracks.offsets))
    _reconstruct(candidates, tracks, photons, klongs, conditions, results, vertices, roles, scratch)
    return candidates, (results, vertices, roles)


@kernel
def _reconstruct(
    candidates: Candidates,
    all_tracks: Jagged,
    all_photons: Jagged,
    all_klongs: Jagged,
    all_conditions: Records,
    results: Records,
    vertices: Records,
    roles: Jagged,
    scratch: _Scratch,
) -> None:
    progress, sums, own_legs, legs, works = scratch
    conditions, work = all_conditions[0], works[0]
    from_beams = beam_constraint(conditions)
    for candidate, event in enumerate(candidates.event):
        tree, result, vertex = rows_of(candidates.nodes, candidate), results[candidate], vertices[candidate]
        tracks, photons = rows_of(all_tracks, event), rows_of(all_photons, event)
        prefetch_after(tracks)
        prefetch_after(tree)

        result.found = _load_leaves(tree, tracks, photons, conditions, progress, sums, own_legs)
        klongs = rows_of(all_klongs, event)
        klong = lone_klong(tree) if len(klongs) > 0 else -1
        if klong >= 0:
            progress[klong].complete = True  # its momentum is added last
        _add_radiation(tree, photons, rows_of(candidates.owns_photon, candidate), conditions, sums, own_legs)
        if klong >= 0:
            take_shower(klongs[tree[klong].measured], photons, rows_of(candidates.owns_photon, candidate))
        for i in range(len(tree) - 1, 0, -1):  # daughters first
            if progress[i].complete and tree[i].kind == LONG_LIVED:
                n = _gather_daughters(tree, i, progress, own_legs, legs)
                progress[i].is_leg = fit_vertex(legs, n, unconstrained(), find_start(legs, n), vertex)
                if progress[i].is_leg and not vertex.chi2 < conditions.max_daughter_chi2 * vertex.ndf:
                    # A mismeasured daughter spoils the pseudo-track, and the B vertex's ξ would not show it.
                    progress[i].precise = False
                    result.found &= tree[i].strange or not conditions.reject_bad_charm
                _finish_long_lived(
                    tree[i], progress[i], sums[i], own_legs[i], legs, n, vertex, conditions, work
                )
            _pass_to_mother(tree, i, progress, sums, own_legs[i], conditions, work)

        p = composite.four_momentum(sums[0]) if len(tree) > 0 and progress[0].complete else _UNKNOWN
        if klong >= 0:
            p = add(p, klong_momentum(klongs[tree[klong].measured], p, tree[0].charge))
        aimed = _measure_kinematics(result, p, klong >= 0, conditions)
        constraint = _flight_tube(sums[0], conditions) if aimed else from_beams
        n = _gather_prompt(tree, progress, own_legs, legs, conditions)
        start = constraint.centre if constraint.rank > 0 else find_start(legs, n)
        if fit_vertex(legs, n, constraint, start, vertex):
            grade(legs, vertex, work)
        _mark_tracks(tree, progress, legs, vertex, rows_of(roles, candidate))
        if conditions.constraint == B_TUBE:
            constraint = _tag_tube(constraint, vertex, sums[0], aimed, conditions)
        result.tag_centre[0], result.tag_centre[1], result.tag_centre[2] = constraint.centre
        store_symmetric(constraint.weight, result.tag_weight)
        result.tag_rank = constraint.rank


@routine
def _load_leaves(
    tree: Records,
    tracks: Records,
    photons: Records,
    conditions: Record,
    progress: Records,
    sums: Records,
    own_legs: Records,
) -> bool:
    """Returns whether all that can be detected was."""
    found = len(tree) > 0
    for i in range(len(tree)):
        node, known = tree[i], progress[i]
        composite.clear(sums[i])
        known.complete = node.kind not in (LOST, INVISIBLE, KLONG)
        known.is_leg, known.precise, known.used = node.kind == TRACK, False, False
        found = found and node.kind != LOST
        if node.kind == TRACK:
            load_track(own_legs[i], tracks[node.measured], i)
            own_legs[i].mass = node.mass  # the decay's hypothesis, whatever the identification says
            if node.origin == 0 or node.electron:  # its momentum is needed before any fit
                approach(own_legs[i], position_of(conditions))
            known.precise = has_enough_hits(tracks[node.measured], conditions, node.from_strange)
        elif node.kind == PHOTON:
            composite.add_photon(sums[i], photons[node.measured])
        own_legs[i].source = i
    return found


@routine
def _add_radiation(
    tree: Records,
    photons: Records,
    taken: NDArray[np.bool_],
    conditions: Record,
    sums: Records,
    own_legs: Records,
) -> None:
    """Give the signal's electrons the spare photons that are near them."""
    for i in range(len(tree)):
        if tree[i].electron and tree[i].kind == TRACK:
            p = spatial(composite.leg_momentum(own_legs[i], conditions.alpha))
            least = norm(p) * math.cos(conditions.photon_cone)
            for k in range(len(photons)):
                if not taken[k] and dot(p, spatial(momentum_of(photons[k]))) > least * photons[k].e:
                    composite.add_photon(sums[i], photons[k])
                    taken[k] = True


@routine
def _gather_daughters(tree: Records, parent: int, progress: Records, own_legs: Records, legs: Records) -> int:
    """Collect the legs of a long-lived particle's vertex. Two precise ones make it precise."""
    n = n_precise = 0
    for i in range(parent + 1, len(tree)):
        if tree[i].origin == parent and progress[i].is_leg:
            legs[n] = own_legs[i]
            n, n_precise = n + 1, n_precise + int(progress[i].precise)
    progress[parent].precise = n_precise >= 2
    return n


@routine
def _finish_long_lived(
    node: Record,
    known: Record,
    total: Record,
    own_leg: Record,
    legs: Records,
    n: int,
    vertex: Record,
    conditions: Record,
    work: Record,
) -> None:
    """Add the legs to the particle's photons. With a vertex, it becomes a pseudo-track."""
    if known.is_leg:
        composite.add_vertex(total, legs, vertex, conditions.alpha, work)
    else:  # as in K_S → π0 π0: it gives a momentum, but no position
        for i in range(n):
            approach(legs[i], position_of(conditions))
            composite.add_measured_leg(total, legs[i], conditions.alpha, work)
        if node.strange and n < 2:
            composite.loosen_opening_angles(total, node.mass)
    if conditions.mass_constraints:
        composite.constrain_mass(total, node.mass, work)
    if known.is_leg:
        composite.make_pseudo_track(own_leg, total, node.charge, conditions.alpha, work)
        approach(own_leg, position_of(conditions))
        composite.clear(total)  # the leg carries it all now


@routine
def _pass_to_mother(
    tree: Records, i: int, progress: Records, sums: Records, own_leg: Record, conditions: Record, work: Record
) -> None:
    node = tree[i]
    unbiased = not node.from_strange  # a K_S's π0 comes out light, as its photons are seen from the origin
    if not progress[i].complete:
        progress[node.mother].complete = False
        return
    if progress[i].is_leg:
        if node.origin == 0:  # other legs are added at their vertex, once it is fitted
            composite.add_measured_leg(sums[i], own_leg, conditions.alpha, work)
    elif node.kind != LONG_LIVED and node.mass > 0.0 and conditions.mass_constraints and unbiased:
        composite.constrain_mass(sums[i], node.mass, work)
    composite.add_daughter(sums[node.mother], sums[i])


@routine
def _measure_kinematics(result: Record, in_lab: Vector4, has_klong: bool, conditions: Record) -> bool:
    """Set M_bc, ΔE and cos θ. Returns whether the vertices' tubes should follow the measured momentum.

    A K_L uses up the B's mass, so that M_bc would only repeat ΔE. It also gives too rough an aim for a tube.
    """
    result.mbc = result.delta_e = result.cos_theta = math.nan
    set_momentum(result, in_lab)
    if math.isnan(in_lab[0]):
        return False
    p = in_cms(in_lab, conditions)
    momentum, beam_energy, axis = norm(spatial(p)), 0.5 * conditions.sqrt_s, conditions.axis
    result.delta_e = p[0] - beam_energy
    result.cos_theta = dot(spatial(p), (axis[0], axis[1], axis[2])) / momentum
    if has_klong:
        return False
    result.mbc = math.sqrt(max(beam_energy**2 - momentum**2, 0.0))
    return (
        conditions.constraint == B_TUBE
        and abs(result.delta_e) < _MAX_DELTA_E
        and momentum < _MAX_CMS_MOMENTUM
    )


@routine
def _gather_prompt(
    tree: Records, progress: Records, own_legs: Records, legs: Records, conditions: Record
) -> int:
    """Collect the legs of the B vertex."""
    leptons_only = False
    for i in range(len(tree)):
        leptons_only = leptons_only or (conditions.leptons_only and tree[i].psi_lepton)
    n = 0
    for i in range(len(tree)):
        wanted = tree[i].psi_lepton if leptons_only else tree[i].origin == 0 and not tree[i].slow_pion
        if wanted and progress[i].is_leg and progress[i].precise:
            legs[n] = own_legs[i]
            n += 1
    return n


@routine
def _mark_tracks(tree: Records, progress: Records, legs: Records, vertex: Record, roles: Records) -> None:
    for i in range(vertex.n_tracks):
        progress[legs[i].source].used = True
    for i in range(len(tree)):
        if progress[i].is_leg and (progress[i].used or progress[tree[i].origin].used):
            progress[i].used = True
            if tree[i].kind == TRACK:
                roles[tree[i].measured] = Role.SIGNAL_VERTEX.value


@routine
def _flight_tube(b_meson: Record, conditions: Record) -> Constraint:
    direction = spatial(composite.four_momentum(b_meson))
    return tube(
        position_of(conditions), widened(ip_cov(conditions), conditions.tube_smear, direction), direction
    )


@routine
def _tag_tube(
    signal_tube: Constraint, vertex: Record, b_meson: Record, aimed: bool, conditions: Record
) -> Constraint:
    """From the B pair's production point, along the momentum that the signal leaves for the tag."""
    origin, cov = position_of(conditions), ip_cov(conditions)
    if vertex.status == FitStatus.OK.value:
        origin, cov = production_point(cov, signal_tube, position_of(vertex), symmetric_of(vertex.cov))
    direction, smear = boost_direction(conditions), conditions.flight_smear
    if aimed:
        direction = moved(direction, spatial(composite.four_momentum(b_meson)), -1.0)
        smear = conditions.tube_smear
    return tube(origin, widened(cov, smear, direction), direction)
