"""What became of an event, of a vertex fit and of a track."""

from enum import IntEnum
from typing import Self

import numpy as np


class _Outcome(IntEnum):
    description: str

    def __new__(cls, value: int, description: str = "") -> Self:
        member = int.__new__(cls, value)
        member._value_ = value
        member.description = description
        return member

    @property
    def dtype(self) -> np.dtype[np.int32]:
        """Awkward asks for it in `events.status == Status.SELECTED`."""
        return np.dtype(np.int32)


class Status(_Outcome):
    """The `status` column: the first step of the selection that an event fails."""

    SELECTED = 0, "selected"
    GENERATOR_FAILED = 1, "the generator could not complete the event"
    NO_SIGNAL = 10, "the continuum event has no signal hadron"
    SIGNAL_NOT_FOUND = 2, "a signal particle was not detected, or a D has a bad vertex"
    NO_SIGNAL_TRACK = 3, "too few signal tracks can be used for a vertex"
    SIGNAL_FIT_FAILED = 4, "the signal vertex fit failed"
    NO_TAG_TRACK = 5, "too few tag tracks pass the cuts"
    TAG_FIT_FAILED = 6, "no tag vertex passes the χ² rule"
    POOR_SIGNAL_VERTEX = 7, "the signal vertex fails the quality cut"
    POOR_TAG_VERTEX = 8, "the tag vertex fails the quality cut"
    DT_OUT_OF_RANGE = 9, "|Δt| is too large"
    SLOW_SIGNAL = 11, "the signal hadron is too slow to be told from a B's daughter"


class FitStatus(_Outcome):
    """The outcome of one vertex fit."""

    OK = 0, "the fit converged"
    TOO_FEW_TRACKS = 1, "a fit needs two tracks, or one and a constraint"
    BAD_TRACK = 2, "a track has a value that is not finite, or a covariance that is not positive definite"
    SINGULAR = 3, "the tracks do not fix a point, as when they are parallel"
    NOT_CONVERGED = 4, "the iteration did not settle"
    LARGE_CHI2 = 5, "χ²/ndf is too large, and no more tracks can be removed"


class Role(_Outcome):
    """The `tracks.role` column. From TAG_VERTEX on, a track belongs to the rest of the event."""

    SIGNAL_OTHER = 0, "signal, not in its vertex"
    SIGNAL_VERTEX = 1, "in the signal vertex"
    TAG_VERTEX = 2, "in the tag vertex"
    PRUNED = 3, "pruned by the χ² rule"
    FEW_HITS = 4, "too few silicon hits"
    POOR_Z = 5, "z error too large"
    FAR = 6, "too far from the signal vertex"
    KSHORT = 7, "vetoed as a K_S daughter"
    NO_VERTEX = 8, "passed the cuts, but there is no tag vertex"
    CONTINUUM = 9, "in the rest of the event"
