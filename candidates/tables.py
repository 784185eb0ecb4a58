"""A selection as kernels read it: its lists in the order in which they are filled, and their channels."""

import math
from typing import NamedTuple

import numpy as np

from y4s.candidates.cuts import PID_SPECIES, MomentumCuts, TrackCuts
from y4s.candidates.nodes import classify
from y4s.candidates.selection import MAX_DAUGHTERS, Channel, ParticleList, Selection, unbounded
from y4s.core.candidates import INVISIBLE, KLONG, LONG_LIVED, NODE, SHORT_LIVED, TRACK
from y4s.core.constants import TRACKED_MASSES
from y4s.core.records import Record, Records, record_type

_MOMENTUM = tuple((name, "f8") for name in ("min_p", "min_p_cms", "max_p_cms"))

# The last list holds the signals and their conjugates.
LIST = record_type(
    *_MOMENTUM,
    *((name, "f8") for name in ("mass", "charge", "min_pid", "max_dr", "max_dz")),
    ("against", "f8", (5,)),  # 1 for each likelihood in the denominator
    ("species", "i8"),  # its own likelihood's place
    ("pdg", "i8"),
    ("kind", "i8"),
    ("table", "i8"),  # the first of the one or two lists of its table
    ("first_channel", "i8"),
    ("end_channel", "i8"),
    ("essential", "?"),  # it is its table's last, and no signal can do without that table
)

CHANNEL = record_type(
    *_MOMENTUM,
    *((name, "f8") for name in ("max_chi2", "min_flight", "min_flight_significance", "min_cos_pointing")),
    ("mass", "f8", (2,)),
    ("mass_difference", "f8", (2,)),
    ("nominal", "f8"),  # the mother's mass
    ("constrained", "f8"),  # the same, or 0 without a mass constraint
    ("nominal_difference", "f8"),
    ("charge", "f8"),
    ("reach", "f8", (MAX_DAUGHTERS,)),  # the largest m² of the daughters up to each
    ("floor", "f8"),  # the least m² of them all
    ("daughters", "i8", (MAX_DAUGHTERS,)),  # lists
    ("repeats", "i8", (MAX_DAUGHTERS,)),  # the last daughter before each from the same list, or −1
    ("n_daughters", "i8"),
    ("pdg", "i8"),
    ("number", "i8"),
    ("flavour", "i8"),  # of a signal
    ("needs_vertex", "?"),
    ("flies", "?"),
    ("is_v0", "?"),  # a K_S or Λ to two tracks, whose mass has a meaning only at their vertex
)

# The B's window is on the values after its mass constraints, which move them by less than this, in GeV.
MBC_MARGIN, DELTA_E_MARGIN = 0.02, 0.1
_HEAVIEST_B = 5.31  # GeV: the highest beam energy
_ALL = -math.inf, math.inf


class Tables(NamedTuple):
    lists: Records
    channels: Records


def list_order(selection: Selection) -> list[str]:
    """Daughters first. The cheap and essential lead, so that most events leave before any fit."""
    lists, essential = selection.lists, _essential_tables(selection)
    costs: dict[str, float] = {}
    for name, entry in lists.items():
        costs[name] = _own_cost(entry) + sum(
            costs[each] for line in entry.channels for each in line.daughters
        )
    order: dict[str, None] = {}

    def visit(name: str) -> None:
        if name not in order:
            for daughter in (each for line in lists[name].channels for each in line.daughters):
                visit(daughter)
            order.update(dict.fromkeys(each for each in lists if lists[each].table == lists[name].table))

    for name in sorted(lists, key=lambda name: (lists[name].table not in essential, costs[name])):
        visit(name)
    return [name for name in order if name not in selection.tops]


def _own_cost(entry: ParticleList) -> float:
    """Roughly, how many parts a list has in a generic event, or for a vertex how much longer each takes."""
    if entry.channels:
        return 50.0 * any(channel.cuts.needs_vertex for channel in entry.channels)
    if isinstance(entry.cuts, MomentumCuts) and entry.cuts.min_p_cms > 1.0:
        return 0.1
    return {11: 0.2, 13: 0.2, 211: 5.0, 22: 10.0}.get(abs(entry.species.pdg), 1.0)


def _essential_tables(selection: Selection) -> set[str]:
    needs: dict[str, set[str]] = {}
    for name, entry in selection.lists.items():
        by_channel = [set().union(*(needs[d] for d in channel.daughters)) for channel in entry.channels]
        needs[name] = {entry.table} | (set.intersection(*by_channel) if by_channel else set())
    return set.intersection(*(needs[name] for name in selection.signals))


def compile_selection(selection: Selection) -> Tables:
    order, essential = list_order(selection), _essential_tables(selection)
    entries = [selection.lists[name] for name in order]
    tables = [entry.table for entry in entries]
    lists = np.zeros(len(order) + 1, LIST)
    channels: list[Record] = []
    for i, entry in enumerate(entries):
        _set_list(lists[i], entry)
        lists[i].table = tables.index(entry.table)
        lists[i].essential = entry.table in essential and entry.table not in tables[i + 1 :]
        lists[i].first_channel = len(channels)
        channels += [_channel(selection, entry, channel, order) for channel in entry.channels]
        lists[i].end_channel = len(channels)
    top = lists[-1]
    top.kind, top.table, top.essential, top.first_channel = SHORT_LIVED, len(order), True, len(channels)
    channels += _signal_channels(selection, order)
    top.end_channel = len(channels)
    return Tables(lists, np.array(channels, CHANNEL))


def _signal_channels(selection: Selection, order: list[str]) -> list[Record]:
    """A final state that is its own conjugate comes once, and shows no flavour."""
    rows: dict[tuple[str, ...], Record] = {}
    first_numbers, count = {}, 0
    for entry in (selection.lists[name] for name in selection.signals):
        first_numbers[entry.table], count = count, count + len(entry.channels)
    for entry in (selection.lists[name] for name in selection.tops):
        for channel in entry.channels:
            if (state := tuple(sorted(channel.daughters))) in rows:
                rows[state].flavour = 0
                continue
            row = rows[state] = _channel(selection, entry, channel, order)
            row.flavour, row.number = np.sign(row.pdg), row.number + first_numbers[entry.table]
    return list(rows.values())


def _set_momentum_cuts(row: Record, cuts: MomentumCuts) -> None:
    row.min_p, row.min_p_cms, row.max_p_cms = cuts.min_p, cuts.min_p_cms, unbounded(cuts.max_p_cms)


def _set_list(row: Record, entry: ParticleList) -> None:
    species, cuts = entry.species, entry.cuts
    row.pdg, row.kind, row.charge = species.pdg, species.kind, species.charge
    _set_momentum_cuts(row, cuts if isinstance(cuts, MomentumCuts) else MomentumCuts())
    if isinstance(cuts, TrackCuts):
        row.mass, row.species = TRACKED_MASSES[abs(species.pdg)], species.likelihood
        row.min_pid, row.max_dr, row.max_dz = cuts.min_pid, unbounded(cuts.max_dr), unbounded(cuts.max_dz)
        row.against = [name in cuts.pid_against or i == row.species for i, name in enumerate(PID_SPECIES)]


def _channel(selection: Selection, mother: ParticleList, channel: Channel, order: list[str]) -> Record:
    row, node, cuts, names = np.zeros(1, CHANNEL)[0], np.zeros(1, NODE)[0], channel.cuts, channel.daughters
    species, kinds = mother.species, [selection.lists[name].species.kind for name in names]
    classify(node, species.pdg, species.charge, len(names))
    row.pdg, row.charge, row.number, row.n_daughters = species.pdg, species.charge, channel.number, len(names)
    row.nominal = node.mass or species.mass
    row.constrained = node.mass if cuts.mass_constraint is None else row.nominal * cuts.mass_constraint
    row.nominal_difference = species.mass - max(selection.lists[name].species.mass for name in names)
    row.flies, row.is_v0 = node.kind == LONG_LIVED, node.strange and kinds == [TRACK, TRACK]
    row.needs_vertex = cuts.needs_vertex or row.is_v0
    _set_momentum_cuts(row, cuts)
    row.max_chi2 = unbounded(cuts.max_chi2)
    for name in "min_flight", "min_flight_significance", "min_cos_pointing":
        row[name] = unbounded(getattr(cuts, name), -1.0)
    row.mass, row.mass_difference = cuts.mass or _ALL, cuts.mass_difference or _ALL
    low, high = row.mass
    if selection.is_b and mother.table in selection.signals + selection.tops:
        high = min(high, _HEAVIEST_B + selection.options.window.delta_e[1] + DELTA_E_MARGIN)
    is_summed = not (row.is_v0 or KLONG in kinds or INVISIBLE in kinds)
    row.floor = max(low, 0.0) ** 2 if is_summed and low > 0 else -math.inf
    least = [
        selection.lists[name].species.mass * (kind == TRACK) for name, kind in zip(names, kinds, strict=True)
    ]
    for i, name in enumerate(names):
        row.daughters[i] = order.index(name)
        row.repeats[i] = max((k for k in range(i) if names[k] == name), default=-1)
        row.reach[i] = math.inf if row.is_v0 else max(high - sum(least[i + 1 :]), 0.0) ** 2
    return row
