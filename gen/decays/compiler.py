"""From a resolved decay table to the plain arrays that the cascade reads."""

import collections
import itertools
from collections.abc import Iterable

import numpy as np

from y4s.core.errors import InputError
from y4s.core.records import Floats, Record
from y4s.gen.decay_table import Channel, DecayTable, Species
from y4s.gen.decays import layout, lineshape
from y4s.gen.decays.curves import INTEGRAL, Store, X, alias_table
from y4s.gen.decays.hadronisation.flavour import ENDS, TRIPLETS
from y4s.gen.decays.hadronisation.recipes import Hadroniser, is_quark_level
from y4s.gen.decays.hadronisation.strings import compile_hadronisation, count_lines
from y4s.gen.decays.models.compiling import ChannelCompiler
from y4s.gen.decays.models.helicity import PHOTON
from y4s.gen.table_cache import Arrays

_QUANTILES = (np.arange(24) + 0.5) / 24  # of a broad daughter's mass


class _Compiler:
    def __init__(self, table: DecayTable, earlier: Arrays) -> None:
        self._table, self._earlier = table, earlier
        self._index = {name: i for i, name in enumerate(table)}
        self._species = np.zeros(len(table), layout.SPECIES)
        self._n_channels = first = len(earlier["channels"])
        self._channels = np.zeros(first + sum(len(s.channels) for s in table.values()), layout.CHANNEL)
        self._channels[:first].view(np.uint8)[:] = earlier["channels"].view(np.uint8)
        self._tickets = np.zeros(len(self._channels), layout.TICKET)
        self._store = Store(earlier)
        self._hadroniser = Hadroniser(table)
        self._quark_lines: list[tuple[Species, Channel]] = []
        self._added: set[str] = set()
        for species, row in zip(table.values(), self._species, strict=True):
            is_broad = species.width > 0 and species.mass_max > species.mass_min
            row.mass, row.width = species.mass, species.width * is_broad
            row.mass_min = species.mass_min if is_broad else species.mass
            row.mass_max = species.mass_max if is_broad else species.mass
            row.pdg, row.charge, row.two_spin = species.pdg, int(species.three_charge / 3), species.two_spin
            row.line_shape = -1

    def _row(self, name: str) -> Record:
        return self._species[self._index[name]]

    def keep(self, name: str) -> None:
        """Take a species as it was compiled earlier."""
        self._species[self._index[name]] = self._earlier["species"][self._index[name]]
        self._added.add(name)

    def add(self, name: str) -> None:
        """Compile the decays of a species, after those of its descendants."""
        if name in self._added:
            return
        self._added.add(name)
        species, row = self._table[name], self._row(name)
        if not species.channels or species.lifetime == np.inf:
            if row.width:
                row.line_shape = self._store.add_curves(lineshape.plain_shape(species, row.mass_min))
            return
        row.lifetime = species.lifetime
        row.first_channel, row.n_channels = self._n_channels, len(species.channels)
        self._n_channels += len(species.channels)
        channels = self._channels[row.first_channel : self._n_channels]
        fractions = [line.fraction for line in species.channels]
        tickets = self._tickets[row.first_channel : self._n_channels]
        tickets["keep"], other = alias_table(fractions)
        tickets["choices"] = row.first_channel + np.column_stack([np.arange(len(other)), other])
        for line, channel in zip(species.channels, channels, strict=True):
            self._add_channel(species, line, channel)
            self._count_spin_states(species, line, channel)
        if row.width:
            row.mass_min = min(channels["threshold"].min(), species.mass_max)
            row.line_shape = channels[np.argmax(fractions)].line_shape

    def _add_channel(self, parent: Species, line: Channel, channel: Record) -> None:
        for name in line.daughters:
            self.add(name)
        daughters = [self._table[name] for name in line.daughters]
        rows = [self._row(name) for name in line.daughters]
        channel.n_daughters = len(daughters)
        channel.daughters[: len(daughters)] = [self._index[name] for name in line.daughters]
        channel.line_shape = channel.curve = -1
        if is_quark_level(self._table, line):
            channel.kind, channel.start = (
                layout.HADRONISE,
                count_lines(self._earlier) + len(self._quark_lines),
            )
            channel.radiates = line.radiates
            channel.threshold = self._hadroniser.lightest_mass(parent, line)
            self._quark_lines.append((parent, line))
        elif len(daughters) > 1:
            channel.threshold = sum(row.mass_min for row in rows)
            channel.radiates = line.radiates and any(row.charge for row in rows)
            channel.has_broad = any(row.width for row in rows)
            if channel.threshold < self._row(parent.name).mass_max:
                self._add_model(parent, line, channel)
        if len(daughters) == 2:
            channel.two_photons = all(row.pdg == PHOTON and not row.n_channels for row in rows)
            channel.orbital = min(lineshape.lowest_orbital(*(s.two_spin for s in (parent, *daughters))), 2)
        if self._row(parent.name).width:
            channel.threshold = max(channel.threshold, parent.mass_min)
            if channel.threshold < parent.mass_max:
                channel.line_shape = self._store.add_curves(self._line_shape(parent, line, channel))

    def _count_spin_states(self, parent: Species, line: Channel, channel: Record) -> None:
        """The earlier daughters' spins wait, entangled, while a later daughter's chain decays."""
        most = waiting = 1
        for name in line.daughters:
            if channel.gives_spin and (joint := int(self._row(name).joint_states)):
                most = max(most, waiting * joint)
                waiting *= self._table[name].two_spin + 1
        if most > layout.MAX_JOINT_STATES:
            raise InputError(
                f"{line.where}: from this decay of {parent.name} on, the polarised particles share {most:,} "
                f"spin states; the limit is {layout.MAX_JOINT_STATES:,}. Decay one of the chain by PHSP."
            )
        if channel.reads_spin:
            row = self._row(parent.name)
            row.joint_states = max(most, row.joint_states, parent.two_spin + 1)

    def _add_model(self, parent: Species, line: Channel, channel: Record) -> None:
        floors = [self._floor(line.daughters[0]), *(self._row(name).mass_min for name in line.daughters[1:])]
        daughters = [self._table[name] for name in line.daughters]
        place = f"{line.where}: {line.model} in the decay of {parent.name}"
        try:
            with np.errstate(all="raise", under="ignore"):
                ChannelCompiler(self._store, parent, line, daughters, floors, channel).fill()
        except ArithmeticError as error:
            raise InputError(f"{place}: the rate is zero or infinite. Check the arguments.") from error
        except ValueError as error:
            remedy = "" if line.own else " Check the arguments."
            raise InputError(f"{place}: {str(error).rstrip('.')}.{remedy}") from error

    def _floor(self, name: str) -> float:
        """The least mass at which a daughter can decay, were its mass free."""
        row = self._row(name)
        thresholds = self._channels["threshold"][row.first_channel : row.first_channel + row.n_channels]
        return float(thresholds.min()) if len(thresholds) else float(row.mass_min)

    def _line_shape(self, parent: Species, line: Channel, channel: Record) -> Floats:
        spins = [parent.two_spin, *(self._table[name].two_spin for name in line.daughters)]
        is_two_body = len(line.daughters) == 2 and channel.kind != layout.HADRONISE
        if not is_two_body or max(spins) > 4 or parent.line_shape != "relativistic":
            return lineshape.plain_shape(parent, channel.threshold)
        channel.feels_birth = parent.birth_factor
        first, second = line.daughters
        m1 = self._typical_masses(first, parent, second, channel.orbital)
        m2 = self._typical_masses(second, parent, first, channel.orbital)
        shuffled = m2[np.arange(len(m2)) * 7 % len(m2)]  # two broad daughters are independent
        orbital = parent.partial_waves.get(tuple(sorted(line.daughters)), channel.orbital)
        return lineshape.two_body_shape(parent, channel.threshold, orbital, m1, shuffled)

    def _typical_masses(self, name: str, parent: Species, sister: str, orbital: int) -> Floats:
        """Equally likely masses of a daughter of a parent at its pole."""
        daughter, other = self._table[name], self._table[sister].mass
        if (shape := self._row(name).line_shape) < 0 or daughter.width < 1e-3:
            return np.array([daughter.mass])
        nodes, integral = self._store.curve(shape)[[X, INTEGRAL]]
        weights = np.diff(integral)
        if parent.mass > daughter.mass + other:
            p = lineshape.momentum(parent.mass, nodes[:-1], other)
            weights = weights * lineshape.barrier(p, orbital, lineshape.BIRTH_RADIUS)
        cumulative = np.concatenate([[0.0], np.cumsum(weights)])
        return np.interp(_QUANTILES * cumulative[-1], cumulative, nodes)

    def arrays(self) -> Arrays:
        new = slice(len(self._earlier["channels"]), self._n_channels)
        own = {"species": self._species, "channels": self._channels[new], "tickets": self._tickets[new]}
        return (
            own | self._store.arrays() | compile_hadronisation(self._table, self._quark_lines, self._earlier)
        )

    def add_hadrons(self) -> None:
        """Add what hadronisation can make, if any line needs it."""
        if not (self._quark_lines or count_lines(self._earlier)):
            return
        made = [hadron for end in ENDS for hadron, _, _ in self._hadroniser.breaks(end)]
        for one, other in itertools.product(TRIPLETS, repeat=2):
            made += [hadron for hadron, _ in self._hadroniser.joins(one, -other)]
        for hadron in made:
            self.add(hadron.name)


def compile_table(
    table: DecayTable, roots: list[str], earlier: Arrays | None = None, unchanged: Iterable[str] = ()
) -> Arrays:
    """The arrays for `Cascade`, for the decays that `roots` can reach. Their lines must have passed `review`.

    A species' index is its place in the table, and its channels keep their order. With `earlier` arrays,
    which hold for the `unchanged` species, the result has only the rows to append; see `layout.appended`.
    """
    compiler = _Compiler(table, earlier or collections.defaultdict(lambda: np.zeros(0)))
    for name in unchanged if earlier else ():
        compiler.keep(name)
    for name in roots:
        compiler.add(name)
    compiler.add_hadrons()
    return compiler.arrays()
