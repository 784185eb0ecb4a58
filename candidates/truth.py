"""Truth assignment: one candidate an event, of the tracks and photons that truly are the signal's.

It stands for an analysis's choice of the right candidate. Of a particle it reads the species and the place in
the tree, never a momentum, a mass, a position or a time. Of a track or a photon it reads `mc`.
"""

import numpy as np

from y4s.core.candidates import (
    INVISIBLE,
    LONG_LIVED,
    LOST,
    NODE,
    PHOTON,
    SHORT_LIVED,
    TRACK,
    Candidates,
    rows_of,
)
from y4s.core.constants import M_D0, M_KSHORT, M_PI0, TRACKED_MASSES
from y4s.core.jit import kernel, routine
from y4s.core.jit.prefetch import prefetch_after
from y4s.core.records import SIGNAL, Integers, Jagged, Record, Records

# Particles with a vertex of their own, and their PDG masses in GeV. The species decides, not the flight,
# so that the strategy is the same in a sample without secondary lifetimes.
_WEAK_DECAYS = {
    15: 1.77693,  # τ
    310: M_KSHORT,
    411: 1.86966,  # D+
    421: M_D0,
    431: 1.96835,  # D_s
    3112: 1.197449,  # Σ−
    3122: 1.115683,  # Λ
    3222: 1.18937,  # Σ+
    3312: 1.32171,  # Ξ−
    3322: 1.31486,  # Ξ0
    3334: 1.67245,  # Ω−
    4122: 2.28646,  # Λc
    4132: 2.47044,  # Ξc0
    4232: 2.46771,  # Ξc+
    4332: 2.6952,  # Ωc
}
_NARROW = {111: M_PI0, 221: 0.547862, 443: 3.0969, 100443: 3.686097}  # π0, η, J/ψ, ψ(2S)

_KNOWN = TRACKED_MASSES | _NARROW | _WEAK_DECAYS
_CODES, _MASSES = np.array(list(_KNOWN)), np.array(list(_KNOWN.values()))
_FLIES = np.array([code not in _NARROW for code in _KNOWN])


def true_candidates(particles: Jagged, tracks: Jagged, photons: Jagged) -> Candidates:
    """An event without a signal gets an empty tree."""
    candidates = Candidates(
        np.arange(particles.n_events),
        Jagged(np.empty(len(particles.rows), NODE), np.zeros(len(particles.offsets), np.int64)),
        *(Jagged(np.zeros(len(each.rows), np.bool_), each.offsets) for each in (tracks, photons)),
    )
    node_of = np.empty(np.diff(particles.offsets).max(initial=0), np.int64)
    _assign(particles, tracks, photons, candidates, node_of)
    return candidates


@kernel
def _assign(
    particles: Jagged, all_tracks: Jagged, all_photons: Jagged, candidates: Candidates, node_of: Integers
) -> None:
    nodes = candidates.nodes
    for event in candidates.event:
        family, tree = rows_of(particles, event), nodes.rows[nodes.offsets[event] :]
        nodes.offsets[event + 1] = nodes.offsets[event] + _build_tree(family, tree, node_of)
        tracks, owned = rows_of(all_tracks, event), rows_of(candidates.owns_track, event)
        for i in range(len(tracks)):
            prefetch_after(tracks[i : i + 1])
            mc = int(tracks[i].mc)
            owned[i] = 0 <= mc < len(family) and family[mc].side == SIGNAL
            # A converted photon is lost, and so is a second track of one particle.
            if owned[i] and node_of[mc] >= 0 and tree[node_of[mc]].kind == LOST and family[mc].charge != 0:
                node = tree[node_of[mc]]
                node.kind, node.measured = TRACK, i
                node.mass = node.mass if node.mass > 0.0 else tracks[i].mass
        photons, owned = rows_of(all_photons, event), rows_of(candidates.owns_photon, event)
        for i in range(len(photons)):
            mc = int(photons[i].mc)
            owned[i] = 0 <= mc < len(family) and family[mc].side == SIGNAL
            if owned[i] and node_of[mc] >= 0 and family[mc].pdg == 22:
                node = tree[node_of[mc]]
                node.kind, node.measured = PHOTON, i


@routine
def _build_tree(family: Records, tree: Records, node_of: Integers) -> int:
    """Returns the number of nodes. Each that should be detected is LOST so far."""
    count = 0
    for i in range(len(family)):
        particle = family[i]
        prefetch_after(family[i : i + 1])
        node_of[i] = -1
        if particle.side != SIGNAL or particle.radiated:
            continue
        node = tree[count]
        _classify(node, particle)
        if count == 0:
            node.mother = node.origin = 0
            node.from_strange = node.slow_pion = node.psi_lepton = False
        else:
            mother = node_of[particle.mother]
            if mother < 0 or tree[mother].kind < SHORT_LIVED:  # such as the daughters of a K_L
                continue
            node.mother = mother
            node.origin = mother if tree[mother].kind == LONG_LIVED else tree[mother].origin
            node.from_strange = tree[mother].strange or tree[mother].from_strange
            code, mother_code = abs(particle.pdg), abs(family[particle.mother].pdg)
            node.slow_pion = code == 211 and mother_code == 413
            node.psi_lepton = code in (11, 13) and mother_code in (443, 100443) and node.origin == 0
        node_of[i] = count
        count += 1
    return count


@routine
def _classify(node: Record, particle: Record) -> None:
    code, flies = abs(particle.pdg), False
    node.mass, node.charge, node.measured, node.electron = 0.0, particle.charge, -1, code == 11
    for known in range(len(_CODES)):
        if _CODES[known] == code:
            node.mass, flies = _MASSES[known], _FLIES[known]
            break
    if code in (12, 14, 16, 130):
        node.kind = INVISIBLE
    elif particle.n_daughters == 0 or code in (11, 13, 22, 211, 321, 2212):
        node.kind = LOST
    else:  # a single daughter is the same particle under another name
        node.kind = LONG_LIVED if flies and particle.n_daughters > 1 else SHORT_LIVED
    node.strange = node.kind == LONG_LIVED and (code == 310 or code // 1000 == 3)
