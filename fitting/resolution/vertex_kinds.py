"""Kinds of signal vertex. Decays of one kind share a resolution set, named after a built-in decay."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from y4s.core.errors import warn
from y4s.core.records import SIGNAL, Jagged, Records

Vertex = tuple[int, ...]  # a key of _WITH_LEPTONS, or else the sorted codes of all the signal's particles

# A charmonium's leptons make the same vertex whatever comes with them. Only the B's species counts, and
# whether a particle goes unseen, which leaves the B's direction unknown.
_WITH_LEPTONS: dict[Vertex, str] = {(511, False): "jpsi-ks", (521, False): "jpsi-k", (511, True): "jpsi-kl"}
_OTHERS = ("d-pi", "d0-pi", "dstar-pi", "dstar-rho", "dstar-lnu")
VERTEX_KINDS = (*_WITH_LEPTONS.values(), *_OTHERS)
# Other built-in decays, where leptons alone make the vertex.
SAME_VERTEX = dict.fromkeys(["jpsi-kstar0", "jpsi-kstar0-cp"], "jpsi-ks")
_SHARES_WITHIN = 0.08  # 3.5 standard errors, between two samples of 1,000 events
_CHARMONIA, _UNSEEN, _CHARGED_HADRONS = (443, 100443), (12, 14, 16, 130), (211, 213, 321, 323)


def vertices_of(particles: Jagged, leptons_only: bool) -> Counter[Vertex]:
    """Those of some generated events. `leptons_only` is the vertexing's setting."""
    families = np.split(particles.rows, particles.offsets[1:-1])
    return Counter(_vertex_of(family, leptons_only) for family in families if len(family))


def _vertex_of(family: Records, leptons_only: bool) -> Vertex:
    codes = abs(family["pdg"])
    mothers = codes[family["mother"]]
    own = (family["side"] == SIGNAL) & ~family["radiated"] & ~np.isin(mothers, (111, 130))
    if leptons_only and (own & np.isin(codes, (11, 13)) & np.isin(mothers, _CHARMONIA)).any():
        return int(codes[own][0]), bool(np.isin(codes[own], _UNSEEN).any())
    return tuple(sorted(codes[own].tolist()))


def kind_of(
    vertices: Counter[Vertex], of_decay: Callable[[str], Counter[Vertex]], leptons_only: bool
) -> str | None:
    """The kind with the same vertices in about the same shares. `of_decay` gives a built-in decay's."""
    if len(vertices) == 1 and (kind := _WITH_LEPTONS.get(min(vertices))):
        return kind
    kinds = _OTHERS if leptons_only else VERTEX_KINDS
    return next((kind for kind in kinds if _are_alike(vertices, of_decay(kind))), None)


def _are_alike(one: Counter[Vertex], other: Counter[Vertex]) -> bool:
    """Each D mode has its own resolution, so a set holds only for the mixture that it was made on."""
    gaps = (abs(one[vertex] / one.total() - other[vertex] / other.total()) for vertex in other)
    return bool(one) and one.keys() <= other.keys() and max(gaps) < _SHARES_WITHIN


def guessed_kind(mode: str) -> str:
    """For events of another generator, which cannot be made again. `mode` is such as "B -> 443 310"."""
    daughters = [abs(int(code)) for code in re.findall(r"-?\d+", mode.partition("->")[2])]
    if any(code in _CHARMONIA for code in daughters):
        charged = sum(code in _CHARGED_HADRONS for code in daughters) % 2
        return "jpsi-k" if charged else "jpsi-kl" if 130 in daughters else "jpsi-ks"
    warn(
        f"The resolution is that of d-pi, as y4s cannot simulate the HepMC file's signal ({mode}) again. "
        "`y4s validate --calibrate-only --form full SAMPLE` calibrates on another such sample."
    )
    return "d-pi"
