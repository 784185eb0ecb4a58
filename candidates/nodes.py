"""What a particle's species and its place in the tree make of its node, whoever chose the candidate."""

import numpy as np

from y4s.core.candidates import INVISIBLE, LONG_LIVED, LOST, SHORT_LIVED
from y4s.core.constants import M_D0, M_KSHORT, M_PI0, TRACKED_MASSES
from y4s.core.jit import routine
from y4s.core.records import Record, Records

# Particles with a vertex of their own, and their PDG masses in GeV. The species decides, not the flight,
# so that the strategy is the same in a sample without secondary lifetimes.
WEAK_DECAYS = {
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
NARROW = {111: M_PI0, 221: 0.547862, 443: 3.0969, 100443: 3.686097}  # π0, η, J/ψ, ψ(2S)

_KNOWN = TRACKED_MASSES | NARROW | WEAK_DECAYS
_CODES, _MASSES = np.array(list(_KNOWN)), np.array(list(_KNOWN.values()))
_FLIES = np.array([code not in NARROW for code in _KNOWN])


@routine
def classify(node: Record, pdg: int, charge: float, n_daughters: int) -> None:
    """A particle that should be detected is LOST until it is given its track or cluster."""
    code, flies = abs(pdg), False
    node.mass, node.charge, node.measured, node.electron = 0.0, charge, -1, code == 11
    for known in range(len(_CODES)):
        if _CODES[known] == code:
            node.mass, flies = _MASSES[known], _FLIES[known]
            break
    if code in (12, 14, 16, 130):
        node.kind = INVISIBLE
    elif n_daughters == 0 or code in (11, 13, 22, 211, 321, 2212):
        node.kind = LOST
    else:  # a single daughter is the same particle under another name
        node.kind = LONG_LIVED if flies and n_daughters > 1 else SHORT_LIVED
    node.strange = node.kind == LONG_LIVED and (code == 310 or code // 1000 == 3)
    node.mother = node.origin = 0
    node.from_strange = node.slow_pion = node.psi_lepton = False


@routine
def attach(node: Record, pdg: int, tree: Records, mother: int, mother_pdg: int) -> None:
    """Make a classified node the daughter of `tree[mother]`."""
    node.mother = mother
    node.origin = mother if tree[mother].kind == LONG_LIVED else tree[mother].origin
    node.from_strange = tree[mother].strange or tree[mother].from_strange
    node.slow_pion = abs(pdg) == 211 and abs(mother_pdg) == 413
    node.psi_lepton = abs(pdg) in (11, 13) and mother_pdg in (443, 100443) and node.origin == 0


@routine
def is_resonance(particle: Record) -> bool:
    """A true particle that a selection need not name: a K*, a ρ or a K0, but not a D, a J/ψ or a π0."""
    code = abs(particle.pdg)
    has_name = code in (130, 511, 521)
    for known in range(len(_CODES)):
        has_name = has_name or _CODES[known] == code
    return particle.n_daughters > 0 and not has_name
