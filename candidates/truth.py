"""Truth assignment: one candidate an event, of the tracks and clusters that truly are the signal's.

It stands for an analysis's choice of the right candidate. Of a particle it reads the species and the place in
the tree, never a momentum, a mass, a position or a time. Of a track or a cluster it reads `mc`.
Like a selection's, the candidate owns only what it uses: the signal's debris stays in the rest of the event.
"""

import numpy as np

from y4s.candidates.nodes import attach, classify
from y4s.core import measured
from y4s.core.candidates import KLONG, LOST, NODE, PHOTON, SHORT_LIVED, TRACK, Candidates, rows_of
from y4s.core.jit import kernel, routine
from y4s.core.jit.prefetch import prefetch_after
from y4s.core.records import SIGNAL, Integers, Jagged, Records


def true_candidates(
    particles: Jagged, tracks: Jagged, photons: Jagged, klongs: Jagged | None = None
) -> Candidates:
    """An event without a signal gets an empty tree. With no `klongs`, a K_L is as invisible as a neutrino."""
    candidates = Candidates(
        np.arange(particles.n_events),
        Jagged(np.empty(len(particles.rows), NODE), np.zeros(len(particles.offsets), np.int64)),
        *(Jagged(np.zeros(len(each.rows), np.bool_), each.offsets) for each in (tracks, photons)),
    )
    node_of = np.empty(np.diff(particles.offsets).max(initial=0), np.int64)
    clusters = klongs or Jagged(np.empty(0, measured.KLONG), np.zeros_like(tracks.offsets))
    _assign(particles, (tracks, photons, clusters), klongs is not None, candidates, node_of)
    return candidates


@kernel
def _assign(
    particles: Jagged,
    lists: tuple[Jagged, Jagged, Jagged],
    sees_klongs: bool,
    candidates: Candidates,
    node_of: Integers,
) -> None:
    """Of several tracks or clusters of one particle, the first is its own."""
    nodes = candidates.nodes
    for event in candidates.event:
        family, tree = rows_of(particles, event), nodes.rows[nodes.offsets[event] :]
        nodes.offsets[event + 1] = nodes.offsets[event] + _build_tree(family, sees_klongs, tree, node_of)
        tracks, owned = rows_of(lists[0], event), rows_of(candidates.owns_track, event)
        for i in range(len(tracks)):
            prefetch_after(tracks[i : i + 1])
            mc = int(tracks[i].mc)
            if not _is_wanted(mc, family, tree, node_of):
                continue
            if family[mc].charge == 0:  # a converted photon is lost, whatever its electrons radiate
                node_of[mc] = -1
                continue
            node, owned[i] = tree[node_of[mc]], True
            node.kind, node.measured = TRACK, i
            node.mass = node.mass if node.mass > 0.0 else tracks[i].mass
        photons, owned = rows_of(lists[1], event), rows_of(candidates.owns_photon, event)
        for i in range(len(photons)):
            mc = int(photons[i].mc)
            if _is_wanted(mc, family, tree, node_of) and family[mc].pdg == 22:
                node, owned[i] = tree[node_of[mc]], True
                node.kind, node.measured = PHOTON, i
        klongs = rows_of(lists[2], event)
        for i in range(len(klongs)):
            mc = int(klongs[i].mc)
            if _is_wanted(mc, family, tree, node_of) and family[mc].pdg == 130:
                node = tree[node_of[mc]]
                node.kind, node.measured = KLONG, i


@routine
def _is_wanted(mc: int, family: Records, tree: Records, node_of: Integers) -> bool:
    """Whether this particle is the signal's, and has no track or cluster yet."""
    return 0 <= mc < len(family) and node_of[mc] >= 0 and tree[node_of[mc]].kind == LOST


@routine
def _build_tree(family: Records, sees_klongs: bool, tree: Records, node_of: Integers) -> int:
    """Returns the number of nodes. Each that should be detected is LOST so far."""
    count = 0
    for i in range(len(family)):
        particle = family[i]
        prefetch_after(family[i : i + 1])
        node_of[i] = -1
        if particle.side != SIGNAL or particle.radiated:
            continue
        node = tree[count]
        classify(node, int(particle.pdg), float(particle.charge), int(particle.n_daughters))
        if sees_klongs and particle.pdg == 130:
            node.kind = LOST
        if count > 0:
            mother = node_of[particle.mother]
            if mother < 0 or tree[mother].kind < SHORT_LIVED:  # such as the daughters of a K_L
                continue
            attach(node, int(particle.pdg), tree, mother, int(family[particle.mother].pdg))
        node_of[i] = count
        count += 1
    return count
