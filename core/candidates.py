"""A candidate: one choice of an event's tracks and photons as the signal's. An event may have any number."""

from typing import NamedTuple

import numpy as np

from y4s.core.jit import pasted
from y4s.core.records import Floats, Integers, Jagged, Records, record_type

# The kinds of node.
TRACK, PHOTON, KLONG, INVISIBLE, LOST, SHORT_LIVED, LONG_LIVED = range(7)

# A particle of the signal's decay tree. The B is node 0, and a mother comes before her daughters.
NODE = record_type(
    ("mass", "f8"),  # nominal; 0 for a particle whose mass is not constrained
    ("charge", "f8"),
    ("kind", "i8"),
    ("mother", "i8"),
    ("origin", "i8"),  # the long-lived ancestor at whose decay vertex it starts; 0 for the B's
    ("measured", "i8"),  # the index in its event of a TRACK's track, or a PHOTON's or KLONG's cluster
    ("electron", "?"),
    ("strange", "?"),  # a K_S or a hyperon, which flies for centimetres
    ("from_strange", "?"),  # it descends from one
    ("slow_pion", "?"),  # from a D*±
    ("psi_lepton", "?"),  # from a J/ψ or ψ(2S) at the B vertex
)


class Candidates(NamedTuple):
    """Those of a block of events. What a candidate does not own is its rest of the event."""

    event: Integers  # each one's place in the block
    nodes: Jagged  # its decay tree
    owns_track: Jagged  # for each track of its event, whether it is the signal's; every TRACK node's is
    owns_photon: Jagged  # the same for the photons

    @property
    def charge(self) -> Floats:
        """Each one's electric charge; 0 for an empty tree."""
        starts, filled = self.nodes.offsets[:-1], np.diff(self.nodes.offsets) > 0
        charge = np.zeros(len(starts))
        charge[filled] = self.nodes.rows["charge"][starts[filled]]
        return charge


@pasted
def rows_of(lists: Jagged, index: int) -> Records:
    """The list of one event, or of one candidate."""
    return lists.rows[lists.offsets[index] : lists.offsets[index + 1]]
