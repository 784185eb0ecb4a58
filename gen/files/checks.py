"""Walks the decays that an event can reach, refuses mistakes and finds the approximations."""

import textwrap
from collections.abc import Container, Mapping
from dataclasses import replace
from typing import NamedTuple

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


class Finding(NamedTuple):
    """What the survey has learnt of one particle."""

    species: Species  # as the files give it
    channels: list[Channel]  # the open ones
    daughters: list[str]
    approximations: dict[Channel, str]
    closed: list[str]
    hadronises: bool
    lightest: float  # the lowest mass at which it can decay
    depth: int
    descendants: float


class Survey:
    """Checks everything below the B mesons. It removes the master table's closed channels, as EvtGen does.

    `usual` has the findings of the master table alone. They stand for the particles that are `unchanged`.
    """

    def __init__(self, reader: Reader, mesons: list[str], usual: Mapping[str, Finding] | None = None) -> None:
        self._reader, self._table, self._hadroniser = reader, reader.table, Hadroniser(reader.table)
        self.unchanged = self._unchanged(usual or {})
        self.findings: dict[str, Finding] = {}
        for name in mesons:
            self._visit(name, ())
        self.hadrons = self._hadrons() if any(found.hadronises for found in self.findings.values()) else []
        for name in self.hadrons:
            self._visit(name, ())
        self.order = list(self.findings)  # what can be reached, daughters before their parents
        self.closed = [line for found in self.findings.values() for line in found.closed]
        self.approximations = {  # (parent, channel) → how it departs
            (name, channel): how
            for name, found in self.findings.items()
            for channel, how in found.approximations.items()
        }

    def _unchanged(self, usual: Mapping[str, Finding]) -> dict[str, Finding]:
        """Those of the particles that the user's file leaves alone, with all that they decay to."""
        unchanged: dict[str, Finding] = {}
        has_new_masses = any(name in usual for name in self._reader.reshaped)
        for name, found in usual.items():
            is_same = self._table.get(name) == found.species and not (found.hadronises and has_new_masses)
            if is_same and all(daughter in unchanged for daughter in found.daughters):
                unchanged[name] = found
        return unchanged

    def checked_table(self) -> DecayTable:
        """Without the decays that no event reaches: they are unchecked, so they must not be compiled."""
        return {
            n: s if n in self.findings or not s.channels else replace(s, channels=[])
            for n, s in self._table.items()
        }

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

    def _hadrons(self) -> list[str]:
        """What hadronisation may make of quarks lighter than the b."""
        ends = [end for end in flavour.TRIPLETS if flavour.BOTTOM not in flavour.quarks_in(end)]
        made = (hadron for one in ends for other in ends for hadron, _ in self._hadroniser.joins(one, -other))
        return list(dict.fromkeys(hadron.name for hadron in made))

    def _visit(self, name: str, path: tuple[str, ...]) -> None:
        if name in self.findings:
            return
        species, found = self._reader.require(name), self.unchanged.get(name)
        if found is None or (path and abs(species.pdg) == B0):  # its CP models need the Υ(4S) as its parent
            found = self._examine(species, (*path, name))
        for daughter in found.daughters:
            self._visit(daughter, (*path, name))
        self.findings[name], species.channels = found, [*found.channels]

    def _examine(self, species: Species, path: tuple[str, ...]) -> Finding:
        departures = {}
        for channel in species.channels:
            self._check_links(species, channel, path)
            error, departures[channel] = review(self._table, species, channel)
            if error:
                raise mistake(channel.where, f"{written(species, channel)}: {error}")
            for daughter in channel.daughters:
                self._visit(daughter, path)
        kept, closed = self._open_channels(species)
        total = sum(channel.fraction for channel in kept)
        channels = (
            [replace(channel, fraction=channel.fraction / total) for channel in kept] if closed else kept
        )
        approximations = {
            new: how for old, new in zip(kept, channels, strict=True) if (how := departures[old])
        }
        daughters = list(dict.fromkeys(name for channel in species.channels for name in channel.daughters))
        hadronises = any(is_quark_level(self._table, channel) for channel in species.channels)
        sizes = self._measure(species, channels)
        return Finding(species.copy(), channels, daughters, approximations, closed, hadronises, *sizes)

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
        threshold = sum(self.findings[name].lightest for name in channel.daughters)
        return threshold - MASS_SLACK if len(channel.daughters) == 1 else threshold

    def _open_channels(self, species: Species) -> tuple[list[Channel], list[str]]:
        """Those, and the names of the others."""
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
        return kept, [f"{written(species, channel)} ({channel.where})" for channel in closed]

    def _measure(self, species: Species, channels: list[Channel]) -> tuple[float, int, float]:
        """The last three fields of its `Finding`."""
        threshold = min((self._threshold(species, c) for c in channels), default=0.0)
        below = [(c.fraction, self.findings[name]) for c in channels for name in c.daughters]
        depth = 1 + max((found.depth for _, found in below), default=-1)
        descendants = sum(fraction * (1 + found.descendants) for fraction, found in below)
        if depth > MAX_DEPTH or descendants > MAX_MEAN_DESCENDANTS:
            raise mistake(
                self._reader.blocks[species.name],
                f"{species.name} starts {depth} decays in a row, with {descendants:.0f} "
                f"particles on average; the limits are {MAX_DEPTH} and {MAX_MEAN_DESCENDANTS}. Shorten it.",
            )
        return max(species.mass_min, threshold) if species.width else species.mass, depth, descendants
