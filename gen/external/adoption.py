"""Another generator's event record, rebuilt in our layout: the Υ(4S), the signal B, the tag B, their decays.

Partons, strings and beams drop out, and so do the copies that record a recoil or an oscillation.
"""

import math

from y4s.core.constants import C_LIGHT
from y4s.core.jit import kernel, routine
from y4s.core.maths.fourvector import (
    add,
    invariant_mass,
    momentum_of,
    moved,
    norm,
    position_of,
    set_momentum,
    spatial,
)
from y4s.core.records import NEITHER, SIGNAL, TAG, Integers, Record, Records, record_type
from y4s.gen.pair.drawing import UPSILON_CODE

NONE = -1
PHOTON_CODE = 22
UPSILON, HEAD_ROWS = 0, 3  # its row; and the rows that it and the two Bs take

# What is worked out about each row of the foreign record, and about each row of ours.
LINK = record_type(
    ("n_children", "i8"),
    ("is_copy", "?"),  # its only child is itself again
    ("parent", "i8"),  # the nearest ancestor that stays
    ("made_at", "i8"),  # the row that has its production point: that of its first copy
    ("first_child", "i8"),
    ("next_sister", "i8"),
    ("source", "i8"),  # of our row: its foreign row
    ("asymmetry", "f8"),  # of our row: 0 if it is its own conjugate, as it decayed
)

PAIR = record_type(
    ("found", "?"),
    ("swapped", "?"),  # the signal is the record's second B
    ("born_alike", "?"),  # the two Bs start with the same code
    ("sig_oscillated", "?"),  # it ends with another code than it starts with
    ("tag_oscillated", "?"),
    ("flavour", "i1"),
    ("sig_channel", "f8"),
    ("tag_channel", "f8"),
)


@routine
def fingerprint(code: int) -> float:
    """Summed over daughters, it names a channel and its conjugate, in any order. The sums are exact."""
    return math.floor(1e9 * (math.sqrt(abs(code) + 0.123) % 1.0))


@routine
def _is_particle(code: int) -> bool:
    """A lepton, a photon or a hadron; a diquark has 0 for its third quark."""
    return (
        11 <= code <= 16 or code == PHOTON_CODE or code in (43, 44) or (code > 100 and code // 10 % 10 != 0)
    )


@routine
def _link(foreign: Records, links: Records) -> None:
    n = len(foreign)
    for i in range(n):
        links[i].n_children, links[i].is_copy, links[i].first_child = 0, False, NONE
    for i in range(n):
        if foreign[i].mother >= 0:
            mother = links[foreign[i].mother]
            mother.n_children += 1
            mother.is_copy = mother.n_children == 1 and abs(foreign[i].pdg) == abs(
                foreign[foreign[i].mother].pdg
            )
    for i in range(n - 1, -1, -1):  # backwards, so that sisters keep their order
        link = links[i]
        link.parent, link.made_at = NONE, i
        if link.is_copy or not _is_particle(abs(int(foreign[i].pdg))):
            continue
        above = int(foreign[i].mother)
        for _ in range(n):  # a damaged file may hold a loop
            if above < 0 or (_is_particle(abs(int(foreign[above].pdg))) and not links[above].is_copy):
                break
            link.made_at, above = above, int(foreign[above].mother)
        if above >= 0:
            link.parent, link.next_sister = above, links[above].first_child
            links[above].first_child = i


@routine
def _is_radiated(foreign: Records, links: Records, row: int) -> bool:
    """A record does not say. We take any photon beside two or more other daughters, some of them charged."""
    others, charged, sister = 0, False, links[links[row].parent].first_child
    while sister != NONE:
        others += foreign[sister].pdg != PHOTON_CODE
        charged |= foreign[sister].charge != 0
        sister = links[sister].next_sister
    return foreign[row].pdg == PHOTON_CODE and others >= 2 and charged


@routine
def _channel(foreign: Records, links: Records, b: int) -> float:
    total, child = 0.0, links[b].first_child
    while child != NONE:
        if not _is_radiated(foreign, links, child):
            total += fingerprint(int(foreign[child].pdg))
        child = links[child].next_sister
    return total


@routine
def _first_copy(foreign: Records, links: Records, row: int) -> int:
    first = row
    for _ in range(len(foreign)):
        above = int(foreign[first].mother)
        if above < 0 or not links[above].is_copy:
            break
        first = above
    return first


@routine
def _two_bs(foreign: Records, links: Records) -> tuple[int, int]:
    """NONE unless the event has exactly two, and both decay.

    They come in the order of their births. That of their last copies would depend on which has oscillated.
    """
    first, second, count, decayed = NONE, NONE, 0, True
    for i in range(len(foreign)):
        if abs(foreign[i].pdg) in (511, 521) and not links[i].is_copy:
            count, decayed = count + 1, decayed and links[i].first_child != NONE
            first, second = (i, NONE) if first == NONE else (first, i)
    if count != 2 or not decayed:
        return NONE, NONE
    in_order = _first_copy(foreign, links, first) < _first_copy(foreign, links, second)
    return (first, second) if in_order else (second, first)


@routine
def _time_of_arrival(mother: Record, daughter: Record) -> float:
    """From the flight, since some generators leave the time of a vertex at zero."""
    length = norm(moved(position_of(daughter), position_of(mother), -1.0))
    speed = C_LIGHT * norm(spatial(momentum_of(mother))) / mother.e
    return mother.t + (length / speed if speed > 0.0 else 0.0)


@routine
def _take(
    foreign: Records, links: Records, source: int, mother: int, side: int, ours: Records, row: int
) -> None:
    ours[row] = foreign[source]
    particle, made = ours[row], foreign[links[source].made_at]
    particle.x, particle.y, particle.z = position_of(made)
    particle.t = _time_of_arrival(ours[mother], particle) if mother != UPSILON else 0.0
    particle.mother, particle.side, links[row].source = mother, side, source
    particle.radiated = particle.pdg == PHOTON_CODE and _is_radiated(foreign, links, source)


@routine
def _copy_tree(foreign: Records, links: Records, signal: int, tag: int, ours: Records) -> int:
    _take(foreign, links, signal, UPSILON, SIGNAL, ours, SIGNAL)
    _take(foreign, links, tag, UPSILON, TAG, ours, TAG)
    ours[UPSILON] = ours[SIGNAL]
    upsilon, total = ours[UPSILON], add(momentum_of(ours[SIGNAL]), momentum_of(ours[TAG]))
    set_momentum(upsilon, total)
    upsilon.pdg, upsilon.mass, upsilon.charge, upsilon.side = UPSILON_CODE, invariant_mass(total), 0, NEITHER
    row, count = SIGNAL, HEAD_ROWS
    while row < count:
        ours[row].first_daughter, child = count, links[links[row].source].first_child
        while child != NONE and count <= len(foreign):
            _take(foreign, links, child, row, int(ours[row].side), ours, count)
            count, child = count + 1, links[child].next_sister
        ours[row].n_daughters = count - ours[row].first_daughter
        row += 1
    return count


@routine
def _own_asymmetry(particle: Record) -> float:
    code = abs(int(particle.pdg))
    neutral_kaon = code in (130, 310, 311)
    quarkonium = code % 10000 < 1000 and code // 100 % 10 == code // 10 % 10
    if code == PHOTON_CODE or neutral_kaon or quarkonium:
        return 0.0
    return math.copysign(fingerprint(code), particle.pdg)


@routine
def _signal_flavour(ours: Records, count: int, links: Records) -> int:
    """0 if the signal's daughters, as they decayed, are their own conjugate."""
    for row in range(count - 1, UPSILON, -1):
        particle, total = ours[row], 0.0
        for daughter in range(particle.first_daughter, particle.first_daughter + particle.n_daughters):
            total += links[daughter].asymmetry
        links[row].asymmetry = 0.0 if particle.n_daughters and total == 0.0 else _own_asymmetry(particle)
    return 0 if links[SIGNAL].asymmetry == 0.0 else 1 if ours[SIGNAL].pdg > 0 else -1


@kernel
def adopt_events(
    foreign: Records,
    foreign_offsets: Integers,
    signal_channel: float,
    links: Records,
    ours: Records,
    offsets: Integers,
    pairs: Records,
) -> None:
    """The signal is the first B, unless only the second has `signal_channel`. The outputs come zeroed."""
    for event in range(len(pairs)):
        record, pair = foreign[foreign_offsets[event] : foreign_offsets[event + 1]], pairs[event]
        rows, count = ours[offsets[event] :], HEAD_ROWS
        _link(record, links)
        signal, tag = _two_bs(record, links)
        pair.found = signal != NONE
        if pair.found:
            pair.swapped = _channel(record, links, signal) != signal_channel == _channel(record, links, tag)
            if pair.swapped:
                signal, tag = tag, signal
            sig_born = record[_first_copy(record, links, signal)].pdg
            tag_born = record[_first_copy(record, links, tag)].pdg
            pair.born_alike = sig_born == tag_born
            pair.sig_oscillated = sig_born != record[signal].pdg
            pair.tag_oscillated = tag_born != record[tag].pdg
            pair.sig_channel, pair.tag_channel = _channel(record, links, signal), _channel(record, links, tag)
            count = _copy_tree(record, links, signal, tag, rows)
            pair.flavour = _signal_flavour(rows, count, links)
        upsilon = rows[UPSILON]  # without a pair, the later stages still find an empty Υ(4S) and Bs
        upsilon.mother, upsilon.first_daughter, upsilon.n_daughters = NONE, SIGNAL, 2
        rows[SIGNAL].side, rows[TAG].side = SIGNAL, TAG
        offsets[event + 1] = offsets[event] + count
