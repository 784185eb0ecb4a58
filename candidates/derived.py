"""The text of a selection with default cuts, from the tree of a decay file's signal."""

import itertools
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from y4s.candidates import default_cuts
from y4s.candidates.default_cuts import Keys
from y4s.candidates.selection import MAX_DAUGHTERS, Particles, Species, conjugated, particle_of
from y4s.core.candidates import INVISIBLE, KLONG, PHOTON, SHORT_LIVED
from y4s.core.errors import InputError

Line = tuple[str, ...]


class Decaying(NamedTuple):
    """An entry of a decay table."""

    particle: str  # the name behind an alias
    is_forced: bool  # the user's file gives its decays
    channels: Sequence[tuple[float, Line]]  # fractions and daughters


# What analyses take of a particle that is left to the master table. Others get their largest channels.
_USUAL = {
    "pi0": ["gamma gamma"],
    "eta": ["gamma gamma", "pi+ pi- pi0"],
    "K0": ["K_S0"],
    "K_S0": ["pi+ pi-"],
    "J/psi": ["e+ e-", "mu+ mu-"],
    "psi(2S)": ["e+ e-", "mu+ mu-", "J/psi pi+ pi-"],
    "D0": ["K- pi+", "K- pi+ pi0", "K- pi+ pi+ pi-"],
    "D+": ["K- pi+ pi+"],
    "D_s+": ["phi pi+"],
    "D*+": ["D0 pi+"],
    "phi": ["K+ K-"],
    "Lambda0": ["p+ pi-"],
    "Lambda_c+": ["p+ K- pi+"],
}
_MOST_TRIED, _MOST_CHANNELS, _LEAST_SHARE = 20, 3, 0.15  # the last, of the largest channel
_DEEPEST = 8


class _Table(NamedTuple):
    cuts: Keys
    channels: dict[Line, Keys]


class _Unusable(Exception):
    """Says why a channel cannot be rebuilt."""


def derive_selection(signals: Sequence[str], decays: Mapping[str, Decaying], particles: Particles) -> str:
    """`signals` are keys of `decays`. Raises InputError if none of their channels can be rebuilt."""
    tree = _Tree(decays, particles)
    if not (tops := tree.signal_tables(signals)):
        raise InputError(f"no channel of its signal can be rebuilt: {'; '.join(list(tree.left_out)[:3])}.")
    lines, tables = [line for table in tops.values() for line in table.channels], {}
    if particles[next(iter(tops))].is_b:
        has_photons = any(tree.has_photons(name) for line in lines for name in line)
        window, peak = default_cuts.regions([tree.species_in(line) for line in lines], has_photons)
        options = {"window": window, "signal_region": peak, "continuum": default_cuts.CONTINUUM}
        tables = {name: _Table(keys, {}) for name, keys in options.items() if keys}
    tables |= tops | tree.tables_below(lines)
    head = [f"# Left out: {reason}.\n" for reason in tree.left_out]
    head.append(f"signal = {_toml(list(tops) if len(tops) > 1 else next(iter(tops)))}\n")
    return "\n".join(["".join(head), *itertools.starmap(_table_text, tables.items())])


class _Tree:
    """Walks down the decay table, and makes a list for each daughter."""

    def __init__(self, decays: Mapping[str, Decaying], particles: Particles) -> None:
        self._decays, self._particles = decays, particles
        self._tables: dict[str, _Table] = {}
        self.left_out: dict[str, None] = {}  # channels, with the reasons

    def species_in(self, line: Iterable[str]) -> list[Species]:
        return [self._particles[particle_of(name)] for name in line]

    def _written_as(self, name: str) -> str:
        return name if name in self._tables else conjugated([name], self._particles)[0]

    def has_photons(self, name: str) -> bool:
        below = (daughter for line in self._tables[self._written_as(name)].channels for daughter in line)
        return self.species_in([name])[0].kind == PHOTON or any(map(self.has_photons, below))

    def tables_below(self, lines: Iterable[Line]) -> dict[str, _Table]:
        """Those that these channels use, mothers first. A plain particle without cuts needs none."""
        names = [self._written_as(name) for line in lines for name in line]
        own = {name: self._tables[name] for name in names if any(self._tables[name]) or ":" in name}
        return own and own | self.tables_below(line for table in own.values() for line in table.channels)

    def signal_tables(self, signals: Sequence[str]) -> dict[str, _Table]:
        """One for a particle and its antiparticle, with each final state once."""
        states: dict[Line, tuple[str, Line]] = {}
        for signal in sorted(signals, key=lambda name: self._species_of(name).pdg < 0):
            for line in self._lines_of(signal, ()):
                own = (self._decays[signal].particle, *line)
                both = own, conjugated(own, self._particles)
                name, *daughters = both[self._species_of(signal).pdg < 0]
                states.setdefault(min(tuple(sorted(each[1:])) for each in both), (name, tuple(daughters)))
        # Channels with a K_L or a neutrino need other windows, so the best measured are kept alone.
        best = min((_missing(self.species_in(line)) for _, line in states.values()), default=[])
        tops: dict[str, _Table] = {}
        for name, line in states.values():
            if _missing(self.species_in(line)) != best:
                self.left_out[f"{name} -> {' '.join(line)}, as it needs a selection of its own"] = None
                continue
            cuts = (
                {}
                if self._particles[name].is_b
                else self._cuts(name, line, False) | default_cuts.CHARM_SIGNAL
            )
            tops.setdefault(name, _Table({}, {})).channels[line] = cuts
        return tops

    def _species_of(self, name: str) -> Species:
        if (particle := self._decays[name].particle) not in self._particles:
            raise _Unusable(f"{name} is no particle of the PDG")
        return self._particles[particle]

    def _channels(self, name: str) -> list[Line]:
        """As keys of the decay table."""
        entry, species = self._decays[name], self._species_of(name)
        if entry.is_forced:
            return [daughters for fraction, daughters in entry.channels if fraction > 0]
        if entry.particle in _USUAL:
            return [tuple(line.split()) for line in _USUAL[entry.particle]]
        if species.conjugate in _USUAL:
            return [conjugated(line.split(), self._particles) for line in _USUAL[species.conjugate]]
        largest = sorted(entry.channels, key=lambda channel: -channel[0])[:_MOST_TRIED]
        return [daughters for fraction, daughters in largest if fraction >= _LEAST_SHARE * largest[0][0]]

    def _stands_for(self, name: str) -> list[str]:
        """A K0 is a K_S or a K_L under another name."""
        species = self._particles.get(self._decays[name].particle)
        channels = self._channels(name) if species and species.kind == SHORT_LIVED else []
        return [line[0] for line in channels] if {*map(len, channels)} == {1} else [name]

    def _lines_of(self, name: str, above: tuple[Species, ...]) -> list[Line]:
        """A particle's channels, as names of lists."""
        entry = self._decays[name]
        lines: dict[Line, Line] = {}
        for daughters in self._channels(name):
            for choice in itertools.product(*map(self._stands_for, daughters)):
                try:
                    line = self._line(choice, (*above, self._species_of(name)))
                    lines.setdefault(tuple(sorted(line)), line)
                except _Unusable as reason:
                    if entry.is_forced:
                        self.left_out[f"{entry.particle} -> {' '.join(choice)}, as {reason}"] = None
        return list(lines.values())[: None if entry.is_forced else _MOST_CHANNELS]

    def _line(self, daughters: Line, above: tuple[Species, ...]) -> Line:
        species = [self._species_of(name) for name in daughters]
        if len(above) > _DEEPEST or len(daughters) > MAX_DAUGHTERS:
            raise _Unusable("its tree is too large")
        if len(daughters) < 2 or any(abs(each.pdg) < 9 or each.pdg == 21 for each in species):
            raise _Unusable("it names no two hadrons, leptons or photons")
        if len(_missing(species)) > above[-1].is_b:
            raise _Unusable("only one K_L or neutrino can be missing, and that a daughter of the B itself")
        return tuple(
            self._list(name, above, species[:i] + species[i + 1 :]) for i, name in enumerate(daughters)
        )

    def _list(self, name: str, above: tuple[Species, ...], sisters: list[Species]) -> str:
        particle, is_displaced = self._decays[name].particle, any(map(default_cuts.is_strange, above))
        if (species := self._species_of(name)).kind != SHORT_LIVED:
            label, cuts = default_cuts.leaf_cuts(species, above[-1], sisters, is_displaced)
            return self._named(particle, label, _Table(cuts, {}))
        if not (lines := self._lines_of(name, above)):
            raise _Unusable(f"no decay of {particle} can be rebuilt")
        fast = default_cuts.momentum_cut(species, above[-1], sisters)
        channels = {line: self._cuts(particle, line, is_displaced) | fast for line in lines}
        return self._named(particle, "", _Table({}, channels))

    def _cuts(self, particle: str, line: Line, is_displaced: bool) -> Keys:
        photons = [self.has_photons(name) for name in line]
        return default_cuts.decay_cuts(
            self._particles[particle], self.species_in(line), photons, is_displaced
        )

    def _named(self, particle: str, label: str, table: _Table) -> str:
        """The name of a list with this table. One that differs from its namesakes gets a number."""
        mirrored = _Table(
            table.cuts, {conjugated(line, self._particles): cuts for line, cuts in table.channels.items()}
        )
        for number in itertools.count(1):
            name = f"{particle}:{label}{number if number > 1 else ''}".removesuffix(":")
            if self._written_as(name) not in self._tables:
                self._tables[name] = table
            if (
                self._tables.get(name) == table
                or self._tables.get(conjugated([name], self._particles)[0]) == mirrored
            ):
                break
        return name


def _missing(daughters: Iterable[Species]) -> list[int]:
    return [each.kind for each in daughters if each.kind in (KLONG, INVISIBLE)]


def _table_text(name: str, table: _Table) -> str:
    """Each channel holds only the cuts that not all have."""
    keys, every = table.cuts, list(table.channels.values())
    if every:
        shared = {key: value for key, value in every[0].items() if all(c.get(key) == value for c in every)}
        decays: list[Any] = []
        for line, cuts in table.channels.items():
            own = {key: value for key, value in cuts.items() if key not in shared}
            decays.append({"daughters": " ".join(line)} | own if own else " ".join(line))
        keys = {"decays": decays} | shared
    header = name if name.replace("_", "").isalnum() else json.dumps(name)
    return "".join([f"[{header}]\n", *(f"{key} = {_toml(value)}\n" for key, value in keys.items())])


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(inner)}" for key, inner in value.items()) + " }"
    if isinstance(value, list) and any(isinstance(each, dict) for each in value):
        return "[\n" + "".join(f"    {_toml(each)},\n" for each in value) + "]"
    return json.dumps(value, ensure_ascii=False)
