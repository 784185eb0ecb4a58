"""Everything that a decay file and the settings mean, checked and ready to be compiled or printed."""

import collections
import hashlib
import math
from typing import Any, NamedTuple

from y4s.gen.channels import BChannels, FinalState
from y4s.gen.checks import Survey, written
from y4s.gen.production import Production
from y4s.gen.reader import Reader
from y4s.gen.settings import GenSettings
from y4s.gen.sources import Source
from y4s.gen.table import B0, UPSILON
from y4s.gen.timing import with_conjugate_states

MAX_NAMED = 20  # in one notice
SLOWEST_MIXING = 1e-4  # 1/ps; a smaller Δm that is not zero was probably written in the wrong unit


class Approximation(NamedTuple):
    model: str
    how: str
    per_signal: float  # decays with it, for each signal B and each tag B
    per_tag: float


class Plan:
    """Raises InputError at the first mistake."""

    def __init__(self, master: Source, user: Source, settings: GenSettings) -> None:
        self.settings = settings
        self._master_hash = hashlib.sha256(master.text.encode()).hexdigest()[:12]
        self.reader = reader = Reader(master, user)
        self.table = table = reader.table
        self.production = Production(reader, settings)
        for name in self.production.mesons:
            table[name].channels = with_conjugate_states(table, table[name].channels, reader.conjugate)
        self.survey = Survey(reader, self.production.mesons)
        self.channels = BChannels(reader, self.production, settings)
        self.approximations = self._approximations()
        self._notify_unused()
        self._notify_undecayed()
        self._notify_timing()
        self._notify_contradictions()
        self._notify_approximations()
        self.notices = reader.notices
        for name in table.keys() - self.survey.order:  # unchecked, so they must not be compiled
            table[name].channels = []

    @property
    def signal_states(self) -> list[FinalState]:
        """The channels that the user's file gives to the signal B."""
        names = dict.fromkeys(pair.names[0] for pair in self.production.pairs)
        return [state for n in names if self.reader.is_own(n) for state in self.channels.states[n]]

    @property
    def summary(self) -> dict[str, Any]:
        """The generated values. One that the sample lacks, or in which its channels differ, is None."""
        states, pairs = self.signal_states, self.production.pairs
        timings = [state.timing for state in states if state.timing]
        oscillations = [timing.oscillation for timing in timings]
        if not timings or len(timings) < len(states):
            oscillations += [pair.oscillation for pair in pairs if pair.oscillation]
        asymmetries = [s.timing.asymmetries for s in states if s.timing and s.twin is None]
        if len(asymmetries) < sum(bool(state.timing) or not state.flavour for state in states):
            asymmetries = []
        return {
            "modes": self.channels.modes,
            "master_table_sha256": self._master_hash,
            "generic_tag": self._has_generic_tag(),
            "tau_b0": self.production.tau_b0,
            "tau_bplus": self.production.tau_bplus,
            "delta_m": _common([oscillation.delta_m for oscillation in oscillations]),
            "S": _common([s for s, _ in asymmetries]),
            "A": _common([a for _, a in asymmetries]),
        }

    @property
    def refusal(self) -> str | None:
        """Why the signal B's own decay is only approximated, unless the user has allowed that."""
        own = {state.channel for state in self.signal_states}
        for (parent, channel), how in self.survey.approximations.items():
            if channel in own and not self.settings.allow_approximation:
                return (
                    f"{channel.where}: y4s only approximates {channel.model} in the signal decay "
                    f"{written(self.table[parent], channel)}: {how}. "
                    "To accept that, run with --set gen.allow_approximation=true."
                )
        return None

    def _has_generic_tag(self) -> bool:
        """Whether the tag B and all below it decay as Belle II's table says, which trained taggers assume."""
        reader = self.reader
        if self.settings.master_table or reader.user_file is None:
            return False
        reached = {
            name for pair in self.production.pairs for name in (pair.names[1], pair.opposites[1]) if name
        }
        if not all(self.table[name].channels for name in reached):
            return False
        reached.update(self.survey.hadrons)
        for name in reversed(self.survey.order):
            if name in reached:
                reached.update(
                    daughter for channel in self.table[name].channels for daughter in channel.daughters
                )
        return not any(
            reader.is_own(name) or reader.is_users(reader.changed.get(name, "")) for name in reached
        )

    def _yields(self, side: int) -> dict[str, float]:
        """How many of each particle one B gives, not counting those that hadronisation makes."""
        yields: dict[str, float] = collections.defaultdict(float)
        for pair in self.production.pairs:
            yields[pair.names[side]] += pair.share
        for name in reversed(self.survey.order):
            for channel in self.table[name].channels:
                for daughter in channel.daughters:
                    yields[daughter] += yields[name] * channel.fraction
        return yields

    def _approximations(self) -> list[Approximation]:
        signal, tag = self._yields(0), self._yields(1)
        shares: dict[tuple[str, str], list[float]] = collections.defaultdict(lambda: [0.0, 0.0])
        for (parent, channel), how in self.survey.approximations.items():
            for side, yields in enumerate((signal, tag)):
                shares[channel.model, how][side] += yields[parent] * channel.fraction
        found = [Approximation(*key, *share) for key, share in shares.items()]
        return sorted(found, key=lambda entry: -entry.per_signal - entry.per_tag)

    def _notify_unused(self) -> None:
        reader, reached = self.reader, {UPSILON, *self.survey.order}
        blocks = {
            name: at for name, at in reader.blocks.items() if name not in reached and reader.is_users(at)
        }
        aliases = {n: at for n, at in reader.aliases.items() if n not in reached and reader.is_users(at)}
        aliases = {name: at for name, at in aliases.items() if name not in blocks}
        for unused, what in (blocks, "unused Decay block"), (aliases, "unused alias"):
            if unused:
                places = sorted((int(at.rpartition(":")[2]), name) for name, at in unused.items())
                (_, first), *others = places[:MAX_NAMED]
                names = ", ".join([first, *(f"{name} (line {line})" for line, name in others)])
                more = f" and {len(places) - MAX_NAMED} more" if len(places) > MAX_NAMED else ""
                reader.notify(unused[first], f"{what}: no decay reaches {names}{more}.")
        if self.production.dropped and reader.is_users(reader.blocks[UPSILON]):
            dropped = (
                f"{self.production.dropped:.2%} of the {UPSILON}'s decays are no B pairs and are left out."
            )
            reader.notify(reader.blocks[UPSILON], dropped)

    def _notify_undecayed(self) -> None:
        reader = self.reader
        for name in self.survey.order:
            if self.table[name].channels or name in reader.emptied:
                continue
            if name in reader.blocks:
                cause = "what it copies has no decays at this point of the file"
                reader.notify(reader.blocks[name], f"{name} stays undecayed, as in EvtGen: {cause}.")
            elif name in reader.originals and self.table[original := reader.originals[name]].channels:
                reader.notify(
                    reader.aliases[name],
                    f"the alias {name} has no Decay block and stays undecayed, as in EvtGen. "
                    f"'CopyDecay {name} {original}' would give it the usual decays.",
                )
        for name in self.survey.order:
            for channel in self.table[name].channels if reader.is_own(name) else ():
                for daughter in filter(self._lacks_decays, channel.daughters):
                    remark = (
                        f"the master table has no decays for {daughter}, so it stays undecayed. Add a block."
                    )
                    reader.notify(channel.where, remark, once=daughter)

    def _lacks_decays(self, name: str) -> bool:
        """Whether it is a plain resonance that no Decay block mentions."""
        species = self.table[name]
        return species.width > 0 and not species.is_alias and name not in self.reader.blocks

    def _notify_timing(self) -> None:
        reader, states = self.reader, self.channels.states
        oscillations = [
            (pair.line.where, pair.oscillation) for pair in self.production.pairs if pair.oscillation
        ]
        oscillations += [(s.channel.where, s.timing.oscillation) for s in self.signal_states if s.timing]
        if self.settings.delta_m is not None and not oscillations:
            reader.notices.append("gen.delta_m does not touch the signal: nothing in this file makes it mix.")
        for where, oscillation in oscillations:
            if 0 < abs(oscillation.delta_m) < SLOWEST_MIXING:
                reader.notify(where, "this Δm gives no visible mixing. Its unit is 1/s, as in 0.507e12.")
        for pair in self.production.pairs:
            signal_cp, tag_cp = (bool(states[n]) and all(s.timing for s in states[n]) for n in pair.names)
            if abs(self.table[pair.names[0]].pdg) == B0 and pair.oscillation is None and not signal_cp:
                remedy = "VSS_BMIX makes them mix."
                reader.notify(
                    pair.line.where, f"with {pair.line.model} the Bs do not mix; {remedy}", "no mixing"
                )
            if signal_cp and tag_cp:
                reader.notify(
                    pair.line.where,
                    "both Bs decay by CP models. y4s uses their coherent amplitude, where EvtGen takes one "
                    "of them for a flavour state.",
                )

    def _notify_contradictions(self) -> None:
        """CDecay conjugates the daughters of an SSD_CP line but not its amplitudes."""
        seen: dict[tuple[int, ...], tuple[float, float]] = {}
        for state in self.signal_states:
            if state.timing and state.timing.strength and state.twin is not None:
                codes = tuple(sorted(self.table[name].pdg for name in state.channel.daughters))
                if (
                    math.dist(seen.setdefault(codes, state.timing.asymmetries), state.timing.asymmetries)
                    > 1e-6
                ):
                    self.reader.notify(
                        state.channel.where,
                        "the signal's blocks give one final state two different sets of amplitudes, and the "
                        "sample mixes them, as in EvtGen. Write the same SSD_CP line in both blocks; CDecay "
                        "conjugates the daughters but not the amplitudes.",
                        once="contradiction",
                    )

    def _notify_approximations(self) -> None:
        chosen: dict[tuple[str, str], str] = {}
        for (_, channel), how in self.survey.approximations.items():
            if self.reader.is_users(channel.where):
                chosen.setdefault((channel.model, how), channel.where)
        for (model, how), where in chosen.items():
            self.reader.notify(where, f"{model} is approximated: {how}.")
        models = list(dict.fromkeys(a.model for a in self.approximations if (a.model, a.how) not in chosen))
        if models:
            more = f" and {len(models) - 3} more" if len(models) > 3 else ""
            self.reader.notices.append(
                f"Generic decays approximate {', '.join(models[:3])}{more}; `y4s check` gives their shares."
            )


def _common(values: list[float]) -> float | None:
    return round(values[0], 12) + 0.0 if values and max(values) - min(values) < 1e-9 else None
