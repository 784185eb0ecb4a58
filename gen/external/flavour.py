"""The flavour of a neutral B at its decay, as its daughters tell it."""

import functools
from typing import NamedTuple

import numpy as np

from y4s.core.records import Integers, Jagged

_STRANGE, _CHARM = 3, 4
_LIKE_KAONS = {30343: 311, 30353: 321}  # X_sd and X_su, whose codes do not spell their quarks
_KAON_MIXTURES = 130, 310


class _Content(NamedTuple):
    """What a daughter carries. The first three are positive for the products of a b̄ quark, as in a B0."""

    lepton_charge: int = 0
    antistrange: int = 0
    anticharm: int = 0
    hides_strangeness: bool = False


@functools.cache
def _content(code: int) -> _Content:
    size, sign = _LIKE_KAONS.get(abs(code), abs(code)), 1 if code > 0 else -1
    if size in (11, 13, 15):
        return _Content(lepton_charge=-sign)
    if size in _KAON_MIXTURES:
        return _Content(hides_strangeness=True)
    first, second, third = size // 1000 % 10, size // 100 % 10, size // 10 % 10
    if first:
        quarks = [sign * first, sign * second, sign * third]
    else:  # a meson's code is positive if its heavier part is an up-type quark or a down-type antiquark
        sign *= -1 if second % 2 else 1
        quarks = [sign * second, -sign * third] if second else []
    strange, charm = (quarks.count(-kind) - quarks.count(kind) for kind in (_STRANGE, _CHARM))
    return _Content(antistrange=strange, anticharm=charm)


def told_by_daughters(particles: Jagged, side: int) -> Integers:
    """For each event, +1 if the B on that side decayed as a B0, −1 as a B̄0, and 0 if that cannot be told.

    A lepton decides, then strangeness, and only then charm: b → u makes the other charm, as in D_s+ π−.
    """
    daughters = np.flatnonzero(particles.rows["mother"] == side)
    events = np.searchsorted(particles.offsets, daughters, "right") - 1
    codes, which = np.unique(particles.rows["pdg"][daughters], return_inverse=True)
    contents = np.array([_content(code) for code in codes.tolist()]).reshape(-1, len(_Content._fields))
    lepton, strange, charm, hidden = (
        np.bincount(events, column[which], particles.n_events) for column in contents.T
    )
    told = np.select([lepton != 0, (strange != 0) & (hidden == 0)], [lepton, strange], charm)
    is_neutral = abs(particles.rows["pdg"][particles.offsets[:-1] + side]) == 511
    return np.where(is_neutral, np.sign(told), 0).astype(np.int64)
