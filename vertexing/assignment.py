"""The reconstruction's only use of the truth: which tracks and photons make up the signal B's decay tree.

It stands for an analysis's choice of the right candidate. Of a particle it reads the species and the place in
the tree, never a momentum, a mass, a position or a time. Of a track or a photon it reads `mc`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from y4s.core.constants import M_D0, M_KSHORT, M_PI0, TRACKED_MASSES
from y4s.core.jit import kernel, routine
from y4s.core.jit.prefetch import prefetch_after
from y4s.core.records import SIGNAL, Integers, Jagged, Record, Records, record_type
from y4s.vertexing.status import Role

# The kinds of node.
TRACK, PHOTON, INVISIBLE, LOST, SHORT_LIVED, LONG_LIVED = range(6)

# A particle of the signal's decay tree. The B is node 0, and a mother comes before her daughters.
NODE = record_type(
    ("mass", "f8"),  # nominal; 0 for a particle whose mass is not constrained
    ("charge", "f8"),
    ("kind", "i8"),
    ("mother", "i8"),
    ("origin", "i8"),  # the long-lived ancestor at whose decay vertex it starts; 0 for the B's
    ("measured", "i8"),  # the index in its event of a TRACK's track or a PHOTON's photon
    ("electron", "?"),
    ("strange", "?"),  # a K_S or a hyperon, which flies for centimetres
    ("from_strange", "?"),  # it descends from one
    ("slow_pion", "?"),  # from a D*±
    ("psi_lepton", "?"),  # from a J/ψ or ψ(2S) at the B vertex
)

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


class Assignment(NamedTuple):
    nodes: Jagged
    photon_taken: NDArray[np.bool_]  # for each photon: it is a node


def assign_signal(particles: Jagged, tracks: Jagged, photons: Jagged) -> Assignment:
    """Also sets each track's role, to SIGNAL_OTHER or, for the rest of the event, to NO_VERTEX."""
    nodes = Jagged(np.empty(len(particles.rows), NODE), np.zeros(len(particles.offsets), np.int64))
    taken = np.zeros(len(photons.rows), np.bool_)
    node_of = np.empty(np.diff(particles.offsets).max(initial=0), np.int64)
    _assign(*particles, *tracks, *photons, *nodes, taken, node_of)
    return Assignment(nodes, taken)


@kernel
def _assign(
    particles: Records,
    particle_offsets: Integers,
    tracks: Records,
    track_offsets: Integers,
    photons: Records,
    photon_offsets: Integers,
    nodes: Records,
    node_offsets: Integers,
    photon_taken: NDArray[np.bool_],
    node_of: Integers,
) -> None:
    for event in range(len(particle_offsets) - 1):
        family = particles[particle_offsets[event] : particle_offsets[event + 1]]
        tree = nodes[node_offsets[event] :]
        node_offsets[event + 1] = node_offsets[event] + _build_tree(family, tree, node_of)
        for i in range(track_offsets[event], track_offsets[event + 1]):
            prefetch_after(tracks[i : i + 1])
            mc = int(tracks[i].mc)
            signal = 0 <= mc < len(family) and family[mc].side == SIGNAL
            tracks[i].role = Role.SIGNAL_OTHER.value if signal else Role.NO_VERTEX.value
            if signal and node_of[mc] >= 0 and tree[node_of[mc]].kind == LOST:
                node = tree[node_of[mc]]
                node.kind, node.measured = TRACK, i - track_offsets[event]
                node.mass = node.mass if node.mass > 0.0 else tracks[i].mass
        for i in range(photon_offsets[event], photon_offsets[event + 1]):
            mc = int(photons[i].mc)
            if 0 <= mc < len(family) and node_of[mc] >= 0 and family[mc].pdg == 22:
                node = tree[node_of[mc]]
                node.kind, node.measured, photon_taken[i] = PHOTON, i - photon_offsets[event], True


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
