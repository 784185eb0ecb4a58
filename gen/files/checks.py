"""Walks the decays that an event can reach, refuses mistakes and finds the approximations."""

import textwrap
from collections.abc import Container
from dataclasses import replace

from y4s.core.errors import option
from y4s.gen.decay_table import B0, Channel, DecayTable, Species
from y4s.gen.decays.hadronisation import flavour
from y4s.gen.decays.hadronisation.recipes import Hadroniser, is_quark_level
from y4s.gen.decays.models.catalogue import review
from y4s.gen.files.cp_models import has_cp_model, has_twin
from y4s.gen.files.reader import Reader
from y4s.gen.files.syntax import mistake

MASS_SLACK = 1e-3  # GeV; a single daughter, as in K0 -> K_S0, takes its parent's mass
MAX_DEPTH = 25  # decays in a row; the master table needs 10
MAX_MEAN_DESCENDANTS = 150  # of one particle, counting partons in place of their hadrons


def written(parent: Species, channel: Channel) -> str:
    return textwrap.shorten(f"{parent.name} -> {' '.join(channel.daughters)}", 200, break_on_hyphens=False)


class Survey:
    """Checks everything below the B mesons. It removes the master table's closed channels, as EvtGen does."""

    def __init__(self, reader: Reader, mesons: list[str]) -> None:
        self._reader, self._table, self._hadroniser = reader, reader.table, Hadroniser(reader.table)
        self.order: list[str] = []  # what can be reached, daughters before their parents
        self.approximations: dict[tuple[str, Channel], str] = {}  # (parent, channel) → how it departs
        self.closed: list[str] = []
        self._lightest: dict[str, float] = {}  # the lowest mass at which a particle can decay
        self._depth: dict[str, int] = {}
        self._descendants: dict[str, float] = {}
        for name in mesons:
            self._visit(name, ())
        self.hadrons = self._hadrons() if any(map(self.hadronises, self.order)) else []
        for name in self.hadrons:
            self._visit(name, ())

    def checked_table(self) -> DecayTable:
        """Without the decays that no event reaches: they are unchecked, so they must not be compiled."""
        return {n: s if n in self._lightest else replace(s, channels=[]) for n, s in self._table.items()}

    def refusal(self, signals: Container[str]) -> str | None:
        """Why the signal's own decay is only approximated, if it is."""
        for (parent, channel), how in self.approximations.items():
            if parent in signals:
                return (
                    f"{channel.where}: y4s only approximates {channel.model} in the signal decay "
                    f"{written(self._table[parent], channel)}: {how}. "
                    f"To accept that, run with gen.allow_approximation=true ({option('settings')})."
                )
        return None

    def hadronises(self, name: str) -> bool:
        return any(is_quark_level(self._table, channel) for channel in self._table[name].channels)

    def _hadrons(self) -> list[str]:
        """What hadronisation may make of quarks lighter than the b."""
        ends = [end for end in flavour.TRIPLETS if flavour.BOTTOM not in flavour.quarks_in(end)]
        made = (hadron for one in ends for other in ends for hadron, _ in self._hadroniser.joins(one, -other))
        return list(dict.fromkeys(hadron.name for hadron in made))

    def _visit(self, name: str, path: tuple[str, ...]) -> None:
        if name in self._lightest:
            return
        species, path = self._reader.require(name), (*path, name)
        departures = {}
        for channel in species.channels:
            self._check_links(species, channel, path)
            error, departures[channel] = review(self._table, species, channel)
            if error:
                raise mistake(channel.where, f"{written(species, channel)}: {error}")
            for daughter in channel.daughters:
                self._visit(daughter, path)
        kept = self._open_channels(species)
        total = sum(channel.fraction for channel in kept) if len(kept) < len(species.channels) else 1.0
        species.channels = [replace(channel, fraction=channel.fraction / total) for channel in kept]
        for old, new in zip(kept, species.channels, strict=True):
            if how := departures[old]:
                self.approximations[name, new] = how
        self._measure(species)
        self.order.append(name)

    def _check_links(self, parent: Species, channel: Channel, path: tuple[str, ...]) -> None:
        where = channel.where
        if again := next((name for name in channel.daughters if name in path), None):
            cycle = " -> ".join((*path[path.index(again) :], again))
            raise mistake(where, f"a decay cycle: {cycle}. Give the later {again} an alias of its own.")
        if len(path) > MAX_DEPTH:
            raise mistake(where, f"more than {MAX_DEPTH} decays follow one another here. Shorten the chain.")
        charge = sum(self._table[name].three_charge for name in channel.daughters)
        implied = not channel.daughters or any("specflav" in name for name in channel.daughters)
        if charge != parent.three_charge and not implied:
            raise mistake(
                where,
                f"charge is not conserved in {written(parent, channel)}: "
                f"{parent.three_charge / 3:+g} becomes {charge / 3:+g}. "
                "Check the daughters' signs, or whether the block is the antiparticle's.",
            )
        if has_cp_model(channel) and (abs(parent.pdg) != B0 or len(path) > 1):
            raise mistake(
                where,
                f"{channel.model} is for a neutral B from the Υ(4S). Give {parent.name} a model without CP.",
            )

    def _threshold(self, parent: Species, channel: Channel) -> float:
        if is_quark_level(self._table, channel):
            return self._hadroniser.lightest_mass(parent, channel)
        threshold = sum(self._lightest[name] for name in channel.daughters)
        return threshold - MASS_SLACK if len(channel.daughters) == 1 else threshold

    def _open_channels(self, species: Species) -> list[Channel]:
        heaviest = species.mass_max if species.width else species.mass
        closed = {c: least for c in species.channels if (least := self._threshold(species, c)) >= heaviest}
        halves = {channel.where for channel in closed if has_twin(channel)}  # a state goes with its conjugate
        kept = [c for c in species.channels if c not in closed and not (has_twin(c) and c.where in halves)]
        for channel, least in closed.items():
            if (own := self._reader.is_users(channel.where)) or not kept:
                raise mistake(
                    channel.where if own else self._reader.changed.get(species.name, channel.where),
                    f"{written(species, channel)} is closed: the daughters weigh at least {least:.4f} GeV, "
                    f"the parent at most {heaviest:.4f}. Remove the channel, or change a mass with "
                    "Particle, ChangeMassMin or ChangeMassMax.",
                )
            self.closed.append(f"{written(species, channel)} ({channel.where})")
        return kept

    def _measure(self, species: Species) -> None:
        name, channels = species.name, species.channels
        threshold = min((self._threshold(species, c) for c in channels), default=0.0)
        self._lightest[name] = max(species.mass_min, threshold) if species.width else species.mass
        self._depth[name] = 1 + max((self._depth[d] for c in channels for d in c.daughters), default=-1)
        self._descendants[name] = sum(
            c.fraction * (1 + self._descendants[d]) for c in channels for d in c.daughters
        )
        if self._depth[name] > MAX_DEPTH or self._descendants[name] > MAX_MEAN_DESCENDANTS:
            raise mistake(
                self._reader.blocks[name],
                f"{name} starts {self._depth[name]} decays in a row, with {self._descendants[name]:.0f} "
                f"particles on average; the limits are {MAX_DEPTH} and {MAX_MEAN_DESCENDANTS}. Shorten it.",
            )
