"""A selection: its file's tables, checked and resolved into a list for each particle and antiparticle."""

import math
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from y4s.candidates.cuts import (
    PID_SPECIES,
    DecayCuts,
    DecayTable,
    MomentumCuts,
    NoCuts,
    Options,
    Region,
    TrackCuts,
)
from y4s.core.candidates import INVISIBLE, KLONG, PHOTON, SHORT_LIVED, TRACK
from y4s.core.constants import TRACKED_MASSES
from y4s.core.errors import InputError, blamed_on, did_you_mean
from y4s.core.settings import validated

MAX_DAUGHTERS, MAX_NODES, MAX_TABLES = 8, 64, 200
_NARROW = 1e-3  # GeV of natural width
_EXAMPLES = " Such names are K+, K_S0, pi0, gamma, J/psi, D*- and anti-D0."
_KINDS = (
    dict.fromkeys(TRACKED_MASSES, TRACK) | {22: PHOTON, 130: KLONG} | dict.fromkeys((12, 14, 16), INVISIBLE)
)
_OF_MOMENTUM = {"mass", "mass_difference", "min_p", "min_p_cms", "max_p_cms"}
_LEAF_CUTS = {TRACK: TrackCuts, PHOTON: MomentumCuts, KLONG: NoCuts, INVISIBLE: NoCuts}


class Species(NamedTuple):
    pdg: int
    conjugate: str
    charge: float
    mass: float
    width: float

    @property
    def kind(self) -> int:
        """What stands for it in a candidate. SHORT_LIVED is anything that is rebuilt from daughters."""
        return _KINDS.get(abs(self.pdg), SHORT_LIVED)

    @property
    def is_b(self) -> bool:
        return abs(self.pdg) in (511, 521)

    @property
    def likelihood(self) -> int:
        """Its place among a track's likelihoods."""
        return list(TRACKED_MASSES).index(abs(self.pdg))


Particles = Mapping[str, Species]  # by EvtGen's names


def particle_of(name: str) -> str:
    """A list's name is a particle's, perhaps with a label: "pi+:slow"."""
    return name.partition(":")[0]


def conjugated(names: Iterable[str], particles: Particles) -> tuple[str, ...]:
    return tuple(particles[particle_of(n)].conjugate + n.removeprefix(particle_of(n)) for n in names)


class Channel(NamedTuple):
    number: int  # its place in its table's `decays`, which its conjugate shares
    daughters: tuple[str, ...]
    cuts: DecayCuts


class ParticleList(NamedTuple):
    table: str  # the name under which the file has it or its conjugate
    species: Species
    cuts: NoCuts  # of a particle without channels
    channels: tuple[Channel, ...] = ()


@dataclass(frozen=True)
class Selection:
    name: str
    text: str
    options: Options
    lists: dict[str, ParticleList]  # daughters before their mothers
    signals: tuple[str, ...]  # as written
    tops: tuple[str, ...]  # the signals and their conjugates

    @property
    def is_b(self) -> bool:
        """Or else the signal is a charmed hadron."""
        return self.lists[self.signals[0]].species.is_b

    def places(self, names: Iterable[str] | None = None, place: str = "") -> dict[str, list[str]]:
        """The lists that can stand at each place of the tree: "" is the signal, "12" the second daughter of
        its first."""
        found = {place: list(dict.fromkeys(self.signals if names is None else names))}
        lines = [channel.daughters for name in found[place] for channel in self.lists[name].channels]
        for i in range(max(map(len, lines), default=0)):
            found |= self.places([line[i] for line in lines if i < len(line)], f"{place}{i + 1}")
        return found


def parse_selection(name: str, text: str, particles: Particles) -> Selection:
    """`text` is valid TOML. Raises InputError at the first mistake."""
    with blamed_on(name):
        tables = tomllib.loads(text)
        own = {key: tables.pop(key) for key in list(tables) if _is_option(key, tables[key])}
        if len(tables) > MAX_TABLES:
            raise InputError(f"it has more than {MAX_TABLES} tables, the limit.")
        options = validated(Options, own)
        signals = (options.signal,) if isinstance(options.signal, str) else options.signal
        resolver = _Resolver(tables, particles, signals)
        tops = tuple(dict.fromkeys([*signals, *conjugated(signals, particles)]))
        selection = Selection(name, text, options, resolver.lists, signals, tops)
        _check_signals(selection)
        _check_conjugates(selection, particles)
        _check_regions(options)
    return selection


def _is_option(key: str, value: Any) -> bool:
    return key in Options.model_fields or not isinstance(value, dict)


class _Resolver:
    """Walks down from the signals, and makes each list together with its conjugate."""

    def __init__(self, tables: dict[str, Any], particles: Particles, signals: tuple[str, ...]) -> None:
        self._tables, self._particles, self._signals = tables, particles, signals
        self.lists: dict[str, ParticleList] = {}
        self._sizes: dict[str, int] = {}  # the most nodes of each list's trees
        for name in tables:
            self._check_name(name, f"[{name}]", Options.model_fields)
        for name in signals:
            self._check_name(name, "signal")
            self._add(name, ())
        for name in tables.keys() - {entry.table for entry in self.lists.values()}:
            hint = did_you_mean(name, self.lists.keys() - {name})
            raise InputError(f"no decay uses the table [{name}], so its cuts would do nothing.{hint}")

    def _check_name(self, name: str, where: str, others: Iterable[str] = ()) -> None:
        if (particle := particle_of(name)) not in self._particles:
            known = [*self._particles, *others]
            near = [each for each in (f"{particle}0", f"{particle}+") if each in known]
            typed = particle.replace("−", "-")  # as copied from a paper
            hint = did_you_mean(particle, near) or did_you_mean(typed, known) or _EXAMPLES
            raise InputError(f"{where}: '{particle}' is no particle's EvtGen name.{hint}")

    def _add(self, name: str, above: tuple[str, ...]) -> None:
        if name in self.lists:
            return
        (other,) = conjugated([name], self._particles)
        if name != other and {name, other} <= self._tables.keys():
            raise InputError(f"[{name}] and [{other}] are one table, as conjugates are implied. Keep one.")
        name, other = (other, name) if other in self._tables else (name, other)
        if name in above:
            raise InputError(f"[{name}] decays into itself: {' -> '.join([*above, name])}.")
        species = self._particles[particle_of(name)]
        if name not in self._tables and (species.kind == SHORT_LIVED or ":" in name):
            user = f"[{above[-1]}] decays to '{name}', which" if above else f"the signal '{name}'"
            raise InputError(f"{user} has no table.{did_you_mean(name, self._tables.keys() - {*above})}")
        with blamed_on(f"[{name}]"):
            cuts, channels = self._contents(name, species)
        for channel in channels:
            for daughter in channel.daughters:
                self._add(daughter, (*above, name))
        size = 1 + max((sum(self._sizes[d] for d in each.daughters) for each in channels), default=0)
        if size > MAX_NODES:
            raise InputError(f"[{name}] has a tree of more than {MAX_NODES} particles, the limit.")
        mirrored = [c._replace(daughters=conjugated(c.daughters, self._particles)) for c in channels]
        if name == other:
            known = [sorted(channel.daughters) for channel in channels]
            channels = mirrored = channels + [c for c in mirrored if sorted(c.daughters) not in known]
        for each, own in (name, channels), (other, mirrored):
            self.lists[each] = ParticleList(name, self._particles[particle_of(each)], cuts, tuple(own))
            self._sizes[each] = size

    def _contents(self, name: str, species: Species) -> tuple[NoCuts, list[Channel]]:
        table = dict(self._tables.get(name, {}))
        if species.kind != SHORT_LIVED:
            if "decays" in table or (table and _LEAF_CUTS[species.kind] is NoCuts):
                key = "decays" if "decays" in table else min(table)
                raise InputError(f"{particle_of(name)} takes no key '{key}'.")
            cuts = validated(_LEAF_CUTS[species.kind], table)
            if isinstance(cuts, TrackCuts) and {*cuts.pid_against} <= {PID_SPECIES[species.likelihood]}:
                raise InputError("pid_against must name another species than its own.")
            if "pid_against" in table and "min_pid" not in table:
                raise InputError("pid_against does nothing without min_pid.")
            return cuts, []
        if isinstance(table.get("decays"), str):
            table["decays"] = [table["decays"]]
        lines = validated(DecayTable, table).decays
        shared = {key: value for key, value in table.items() if key != "decays"}
        channels = [self._channel(name, number, line, shared) for number, line in enumerate(lines)]
        for key in shared:
            if all(isinstance(line, dict) and key in line for line in lines):
                raise InputError(f"every channel has its own {key}, so the table's would do nothing.")
        for channel in channels:
            if any(sorted(c.daughters) == sorted(channel.daughters) for c in channels[: channel.number]):
                raise InputError(f"decays has '{' '.join(channel.daughters)}' twice.")
        return NoCuts(), channels

    def _channel(self, mother: str, number: int, line: Any, shared: dict[str, Any]) -> Channel:
        own = dict(line) if isinstance(line, dict) else {"daughters": line}
        if not isinstance(text := own.pop("daughters", None), str):
            raise InputError(
                'each of decays is like "K- pi+", or { daughters = "K- pi+", mass = [1.8, 1.9] }.'
            )
        with blamed_on(f"decays '{text}'"):
            channel = Channel(number, tuple(text.split()), validated(DecayCuts, shared | own))
            for daughter in channel.daughters:
                self._check_name(daughter, "daughters")
            self._check_channel(mother, channel)
        return channel

    def _check_channel(self, name: str, channel: Channel) -> None:
        mother, *daughters = (self._particles[particle_of(each)] for each in (name, *channel.daughters))
        if not 2 <= len(daughters) <= MAX_DAUGHTERS:
            raise InputError(f"a decay has 2 to {MAX_DAUGHTERS} daughters, with spaces between them.")
        if abs((charge := sum(each.charge for each in daughters)) - mother.charge) > 0.1:
            raise InputError(
                f"the daughters' charge is {charge:+g}, and that of {name} is {mother.charge:+g}."
            )
        unmeasured = sum(each.kind in (KLONG, INVISIBLE) for each in daughters)
        if unmeasured > mother.is_b:
            raise InputError("a candidate can have one K_L0 or one neutrino, as a daughter of the B itself.")
        _check_species(channel.cuts, daughters)
        _check_windows(channel.cuts, mother, daughters)
        if channel.cuts.needs_vertex and not any(each.kind in (TRACK, SHORT_LIVED) for each in daughters):
            raise InputError("photons give no vertex to cut on.")


def _check_species(cuts: DecayCuts, daughters: list[Species]) -> None:
    """With these mistakes, no true decay would match the channel, or pass its cuts."""
    codes = {abs(each.pdg) for each in daughters}
    if 311 in codes:
        raise InputError("a K0 is seen as a K_S0 or a K_L0. Name one of those.")
    if codes & {11, 13} and any(code - 1 not in codes for code in codes & {12, 14, 16}):
        raise InputError("the neutrino must have its lepton's flavour.")
    if 130 in codes and (keys := cuts.model_fields_set & _OF_MOMENTUM):
        raise InputError(
            f"{min(keys)} would miss the K_L0, whose momentum comes later. Cut on window.delta_e."
        )


def _check_windows(cuts: DecayCuts, mother: Species, daughters: list[Species]) -> None:
    """A window is often written as the distance from the nominal value."""
    least = sum(each.mass for each in daughters if each.kind == TRACK)
    if cuts.mass and cuts.mass[1] <= least:
        raise InputError(f"mass is the window itself, in GeV, and these daughters weigh {least:.3f}.")
    is_far = cuts.mass and (cuts.mass[1] < mother.mass / 2 or cuts.mass[0] > 2 * mother.mass)
    if is_far and mother.width < _NARROW and cuts.mass_constraint is not False:
        raise InputError(
            f"mass is the window itself, in GeV, and this particle weighs {mother.mass:.4f}. "
            "For a window so far from that, add mass_constraint = false."
        )
    heaviest = max(daughters, key=lambda each: each.mass)
    least -= heaviest.mass * (heaviest.kind == TRACK)
    if cuts.mass_difference and cuts.mass_difference[1] <= least:
        raise InputError(f"mass_difference is the window itself, in GeV, and starts at {least:.4f}.")


def _check_signals(selection: Selection) -> None:
    if not selection.signals:
        raise InputError('signal names at least one table, as in signal = "B0".')
    for name in selection.signals:
        entry = selection.lists[name]
        if not (entry.species.is_b if selection.is_b else abs(entry.species.pdg) in (421, 413)):
            raise InputError(f"signal is a B0 or a B+, or for the charm tagger a D0 or D*+; not {name}.")
        is_fitted = any(line.cuts.needs_vertex or line.cuts.mass_constraint for line in entry.channels)
        if selection.is_b and is_fitted:
            raise InputError(f"[{name}]: the B's own vertex and fit follow the detector's settings.")
    for name, entry in selection.lists.items():
        for top in {d for channel in entry.channels for d in channel.daughters} & {*selection.tops}:
            raise InputError(f"[{name}] decays to the signal, {top}.")
    if not selection.is_b and (
        selection.options.best == "delta_e" or selection.options.continuum.suppression
    ):
        raise InputError('best = "delta_e" and continuum.suppression need a B as the signal.')
    if selection.options.best == "delta_e" and any(
        e.species.kind == INVISIBLE for e in selection.lists.values()
    ):
        raise InputError('best = "delta_e" cannot choose, since a neutrino leaves no ΔE.')


def _check_conjugates(selection: Selection, particles: Particles) -> None:
    """With both of two conjugate final states, no candidate would show a flavour."""
    lines = [(name, line.daughters) for name in selection.signals for line in selection.lists[name].channels]
    states = {tuple(sorted(line)) for _, line in lines}
    for name, line in lines:
        if tuple(sorted(conjugated(line, particles))) in states - {tuple(sorted(line))}:
            raise InputError(
                f"[{name}] has '{' '.join(line)}' and its conjugate, which is implied. "
                f"Keep the one that {name} gives more often."
            )


def _check_regions(options: Options) -> None:
    for name, (low, high) in options.signal_region:
        least, most = getattr(options.window, name)
        if high <= least or low >= most:
            raise InputError(f"signal_region.{name} lies outside window.{name}, so it would be empty.")
        is_wider = low < least or (high > most and not (name == "mbc" and most >= Region().mbc[1]))
        if is_wider and name in options.signal_region.model_fields_set:
            raise InputError(
                f"signal_region.{name} reaches beyond window.{name} = [{least:g}, {most:g}], outside which "
                "no candidate is kept. Widen the window."
            )
    if options.window.mbc[1] < 5.0:
        raise InputError("window.mbc is the window itself, in GeV, such as [5.2, 5.3].")
    if options.continuum.min_score and not options.continuum.suppression:
        raise InputError("continuum.min_score needs continuum.suppression, a file of trained trees.")


def unbounded(limit: float | None, sign: float = 1.0) -> float:
    """A cut's value, or for none the infinity that lets all pass."""
    return sign * math.inf if limit is None else limit
