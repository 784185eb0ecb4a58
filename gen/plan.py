"""Everything that a decay file and the settings mean, checked and ready to be compiled or printed."""

import collections
from typing import Any, NamedTuple

from y4s.gen.channels import BChannels, FinalState
from y4s.gen.checks import Survey, written
from y4s.gen.production import B0, UPSILON, Production
from y4s.gen.reader import Reader
from y4s.gen.settings import GenSettings
from y4s.gen.sources import Source
from y4s.gen.syntax import mistake
from y4s.gen.timing import with_conjugate_states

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
        self.reader = reader = Reader(master, user)
        self.table = table = reader.table
        self.production = Production(reader, settings)
        for name in self.production.mesons:
            table[name].channels = with_conjugate_states(table, table[name].channels, reader.conjugate)
        self.survey = Survey(reader, self.production.mesons)
        self.channels = BChannels(table, self.production, settings)
        self.approximations = self._approximations()
        self._notify_unused()
        self._notify_undecayed()
        self._notify_timing()
        self._notify_approximations()
        self.notices = reader.notices
        for name in table.keys() - self.survey.order:  # unchecked, so they must not be compiled
            table[name].channels = []

    @property
    def signal_states(self) -> list[FinalState]:
        """The channels that the user's file gives to the signal B."""
        names = dict.fromkeys(pair.names[0] for pair in self.production.pairs)
        return [state for n in names if self.production.is_forced(n) for state in self.channels.states[n]]

    @property
    def summary(self) -> dict[str, Any]:
        """The generated values. One that the sample lacks, or in which its channels differ, is None."""
        states, pairs = self.signal_states, self.production.pairs
        timings = [state.timing for state in states if state.timing]
        oscillations = [timing.oscillation for timing in timings]
        if not timings or len(timings) < len(states):
            oscillations += [pair.oscillation for pair in pairs if pair.oscillation]
        asymmetries = [s.timing.asymmetries for s in states if s.timing and s.twin is None]
        asymmetries = asymmetries if len(asymmetries) == len(timings) else []
        return {
            "modes": self.channels.modes,
            "tau_b0": self.production.tau_b0,
            "tau_bplus": self.production.tau_bplus,
            "delta_m": _common([oscillation.delta_m for oscillation in oscillations]),
            "S": _common([s for s, _ in asymmetries]),
            "A": _common([a for _, a in asymmetries]),
        }

    def refusal(self) -> tuple[str, str] | None:
        """Where and why the signal B's own decay is only approximated, if the user has not allowed that."""
        own = {state.channel for state in self.signal_states}
        for (parent, channel), how in self.survey.approximations.items():
            if channel in own and not self.settings.allow_approximation:
                return channel.where, (
                    f"y4s only approximates {channel.model} in the signal decay "
                    f"{written(self.table[parent], channel)}: {how}. "
                    "To accept that, run with --set gen.allow_approximation=true."
                )
        return None

    def refuse_approximation(self) -> None:
        if refusal := self.refusal():
            raise mistake(*refusal)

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
        unused = {n: at for n, at in reader.blocks.items() if n not in reached and reader.is_users(at)}
        # The Bs' second block is idle, not forgotten, in a file that only makes one flavour.
        for name, where in unused.items():
            reader.notify(where, f"no decay reaches {name}, so its block is not used.")
        for name, where in reader.aliases.items():
            if name not in reached and name not in unused and reader.is_users(where):
                reader.notify(where, f"no decay reaches the alias {name}.")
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

    def _notify_timing(self) -> None:
        reader, states = self.reader, self.channels.states
        oscillations = [
            (pair.line.where, pair.oscillation) for pair in self.production.pairs if pair.oscillation
        ]
        oscillations += [(s.channel.where, s.timing.oscillation) for s in self.signal_states if s.timing]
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

    def _notify_approximations(self) -> None:
        chosen = {}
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
