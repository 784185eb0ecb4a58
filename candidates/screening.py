"""The cuts on single tracks, and the events that a selection loses by those alone.

Such an event needs no calorimeter and no combinatorics. It counts in the cut flow where it would have left.
"""

import math
from collections.abc import Sequence

import numpy as np

from y4s.candidates.parts import MAX_TRACKS, track_momentum
from y4s.candidates.tables import Tables
from y4s.core.candidates import SHORT_LIVED, TRACK, rows_of
from y4s.core.jit import inlined, kernel
from y4s.core.jit.prefetch import prefetch_after
from y4s.core.maths.fourvector import Vector4, dot, norm, on_shell, spatial
from y4s.core.maths.helix import D0, Z0
from y4s.core.records import Floats, Integers, Jagged, Record, Records
from y4s.vertexing.conditions import in_cms

OPEN, OVER_LIMIT = -1, -2  # an event's outcome, which is else the essential list that stayed empty
_ANY = 1e3  # GeV: stands for an energy that the tracks do not bound
_TRACK_CUTS = "min_p min_p_cms max_p_cms mass min_pid max_dr max_dz against species".split()


@inlined
def is_identified(track: Record, entry: Record) -> bool:
    if entry.min_pid == 0.0:
        return True
    total = 0.0
    for i in range(5):
        total += entry.against[i] * track.pid[i]
    return track.pid[entry.species] > entry.min_pid * total


@inlined
def is_near(track: Record, p: Vector4, entry: Record, conditions: Record) -> bool:
    ip_across = (conditions.x * p[2] - conditions.y * p[1]) / math.sqrt(p[1] ** 2 + p[2] ** 2)
    return (
        abs(track.helix[D0] - ip_across) < entry.max_dr and abs(track.helix[Z0] - conditions.z) < entry.max_dz
    )


@inlined
def has_momentum(p: Vector4, cuts: Record, conditions: Record) -> bool:
    if not dot(spatial(p), spatial(p)) >= cuts.min_p**2:
        return False
    if cuts.min_p_cms == 0.0 and cuts.max_p_cms == math.inf:
        return True
    p_cms = norm(spatial(in_cms(p, conditions)))
    return (cuts.min_p_cms <= p_cms) & (p_cms <= cuts.max_p_cms)


class Screen:
    """For several selections at once. Cuts that they share are tried once."""

    def __init__(self, selections: Sequence[Tables], conditions: Records) -> None:
        self._conditions = conditions
        self._selections = [each._replace(lists=_decided_by_tracks(each.lists)) for each in selections]
        lists = np.concatenate([each.lists for each in self._selections])
        cuts = {_key(entry): entry for entry in lists if entry["kind"] == TRACK}
        self._places, self._cuts = list(cuts), np.array(list(cuts.values()), lists.dtype)

    def run(self, tracks: Jagged) -> list[Integers]:
        """For each selection, the outcome of each event so far."""
        energies = np.full((len(self._cuts), 2, tracks.n_events), -math.inf)
        _try_cuts(tracks, self._cuts, self._conditions, energies)
        start = np.where(np.diff(tracks.offsets) > MAX_TRACKS, OVER_LIMIT, OPEN)
        return [self._outcomes(tables, energies, start.copy()) for tables in self._selections]

    def _outcomes(self, tables: Tables, energies: Floats, outcomes: Integers) -> Integers:
        """No mother weighs more than her daughters' energies, and an electron's grows with its photons."""
        most = np.full((len(tables.lists), len(outcomes)), _ANY)  # the energy in each list; −∞ if it is empty
        for i, entry in enumerate(tables.lists):
            if entry["kind"] == TRACK:
                most[i] = energies[self._places.index(_key(entry)), int(entry["charge"] > 0)]
                most[i] += _ANY * (abs(entry["pdg"]) == 11)
            elif entry["kind"] == SHORT_LIVED:
                most[i] = -math.inf
                for channel in tables.channels[entry["first_channel"] : entry["end_channel"]]:
                    total = most[channel["daughters"][: channel["n_daughters"]]].sum(axis=0)
                    most[i, total >= math.sqrt(max(channel["floor"], 0.0))] = _ANY
            if entry["essential"]:
                outcomes[(outcomes == OPEN) & (most[entry["table"] : i + 1].max(axis=0) < 0.0)] = i
        return outcomes


def _key(entry: Record) -> bytes:
    return b"".join(entry[name].tobytes() for name in _TRACK_CUTS)


def _decided_by_tracks(lists: Records) -> Records:
    """The lists up to the first essential one that may be empty although the tracks allow it.

    Electrons lose their cuts on the momentum, which counts the photons that they radiated.
    """
    lists = lists.copy()
    has_cuts = (lists["min_p"] > 0.0) | (lists["min_p_cms"] > 0.0) | (lists["max_p_cms"] < math.inf)
    radiates = has_cuts & (abs(lists["pdg"]) == 11)
    lists["min_p"][radiates], lists["min_p_cms"][radiates], lists["max_p_cms"][radiates] = 0.0, 0.0, math.inf
    return lists[: np.argmax(lists["essential"] & (radiates | (lists["kind"] != TRACK))) + 1]


@kernel
def _try_cuts(all_tracks: Jagged, cuts: Records, all_conditions: Records, energies: Floats) -> None:
    """Note the highest energy of the tracks that pass, by cuts, charge and event."""
    conditions = all_conditions[0]
    for event in range(energies.shape[2]):
        tracks = rows_of(all_tracks, event)
        prefetch_after(tracks)
        for i in range(len(tracks)):
            track, sign = tracks[i], int(tracks[i].charge > 0)
            momentum = spatial(track_momentum(track, 0.0, conditions.alpha))
            for k in range(len(cuts)):
                entry, p = cuts[k], on_shell(momentum, cuts[k].mass)
                passes = is_identified(track, entry) & is_near(track, p, entry, conditions)
                passes &= has_momentum(p, entry, conditions)
                energies[k, sign, event] = max(energies[k, sign, event], p[0] if passes else -math.inf)
