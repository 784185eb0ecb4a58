"""The Decay block of the Υ(4S): which pairs of B mesons it makes, how often, and which B is the signal."""

import cmath
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from y4s.core.errors import InputError, did_you_mean
from y4s.gen.decay_table import B0, B_MESONS, B_PLUS, UPSILON, Channel
from y4s.gen.decays.models.helicity import from_polar
from y4s.gen.files.cp_models import Oscillation, flavour_timing, has_cp_model, oscillation_of
from y4s.gen.files.opening import ONLY_UPSILON_4S
from y4s.gen.files.reader import Reader
from y4s.gen.files.syntax import mistake
from y4s.gen.settings import GenSettings

_PLAIN_OPPOSITES = {"B0": "anti-B0", "anti-B0": "B0"}
_ARGUMENT_COUNTS = {"VSS": (0,), "PHSP": (0,), "VSS_MIX": (1,), "VSS_BMIX": (1, 2, 3, 4, 8, 12, 14)}
_MIXING_ARGUMENTS = "Δm [ΔΓ/Γ [|q/p| [arg q/p [A, Ā [A, Ā of the conjugate state [Re z, Im z]]]]]]"
Amplitudes = tuple[complex, complex]  # of a final state, from a B⁰ and a B̄⁰; the second has the phase of q/p


@dataclass(frozen=True)
class Pair:
    """The signal B and the tag B, each with the flavour that it has at its decay."""

    share: float
    names: tuple[str, str]
    # The same B with the other flavour, which a CP model on the other side may give it; None if it is fixed.
    opposites: tuple[str | None, str | None]
    oscillation: Oscillation | None
    line: Channel
    codes: tuple[int, int]  # the PDG's
    amplitudes: tuple[Amplitudes | None, Amplitudes | None] = None, None  # VSS_BMIX's, for its first B

    @property
    def signs(self) -> tuple[int, int]:
        return 1 if self.codes[0] > 0 else -1, 1 if self.codes[1] > 0 else -1

    @property
    def is_neutral(self) -> bool:
        return abs(self.codes[0]) == B0

    def swapped(self) -> "Pair":
        names, opposites, codes = self.names[::-1], self.opposites[::-1], self.codes[::-1]
        return replace(self, names=names, opposites=opposites, codes=codes, amplitudes=self.amplitudes[::-1])


def _decay_amplitudes(line: Channel, code: int) -> Amplitudes | None:
    """VSS_BMIX's, to the final state of the B with this code. The conjugate state's default to the mirror."""
    if not (given := from_polar(line.arguments[4:12])):
        return None
    from_b0, from_anti_b0 = given[:2] if code > 0 else given[2:] or given[::-1]
    return from_b0, from_anti_b0 * cmath.rect(1 if line.arguments[2] > 0 else -1, line.arguments[3])


def _other_of(family: tuple[str, ...], name: str) -> str | None:
    return next((other for other in family if other != name), None)


class PairProduction:
    def __init__(self, reader: Reader, settings: GenSettings) -> None:
        self._reader, self._table, self._settings = reader, reader.table, settings
        self._signals: set[str] = set()
        self.tau_b0 = settings.tau_b0 or self._table["B0"].lifetime
        self.tau_bplus = settings.tau_bplus or self._table["B+"].lifetime
        lines = reader.require(UPSILON).channels
        kept = [line for line in lines if any(abs(self._table[d].pdg) in B_MESONS for d in line.daughters)]
        if not kept:
            raise InputError(
                f"{reader.blocks.get(UPSILON, 'The master table')}: the {UPSILON} has no decay to a B pair. "
                "Give it a channel such as '1.0 B0 anti-B0 VSS_BMIX dm;'. "
                f"{ONLY_UPSILON_4S}"
            )
        total = sum(line.fraction for line in kept)
        self.dropped = 1 - total if len(kept) < len(lines) else 0.0  # the share of other decays
        self.pairs = [
            replace(pair, share=pair.share * line.fraction / total)
            for line in kept
            for pair in self._signal_first(list(self._pairs(line)))
            if pair.share > 0
        ]

    @property
    def mesons(self) -> list[str]:
        """Every B that an event may hold."""
        return list(dict.fromkeys(n for pair in self.pairs for n in pair.names + pair.opposites if n))

    def _check(self, line: Channel) -> None:
        codes = [self._table[name].pdg for name in line.daughters]
        if line.model not in _ARGUMENT_COUNTS:
            hint = did_you_mean(line.model, _ARGUMENT_COUNTS)
            models = ", ".join(_ARGUMENT_COUNTS)
            raise mistake(line.where, f"the {UPSILON} decays by {models}, not by '{line.model}'.{hint}")
        if len(line.arguments) not in (counts := _ARGUMENT_COUNTS[line.model]):
            expected = {0: "no argument", 1: "1 argument, Δm", 14: _MIXING_ARGUMENTS}[counts[-1]]
            raise mistake(line.where, f"{line.model} takes {expected}, but is given {len(line.arguments)}.")
        if max(map(abs, line.arguments), default=0) > 1e30:
            raise mistake(line.where, f"an argument of {line.model} is too large.")
        allowed = [[B0, -B0], [-B0, B0]]
        if line.model == "VSS_BMIX":
            allowed += [pair * 2 for pair in allowed]
            form = "'B0 anti-B0' or 'B0sig anti-B0sig B0 anti-B0'"
        else:
            allowed += [[B0, B0], [-B0, -B0]]
            allowed += [] if line.model == "VSS_MIX" else [[B_PLUS, -B_PLUS], [-B_PLUS, B_PLUS]]
            form = "'B0 anti-B0'" if line.model == "VSS_MIX" else "'B+ B-' or 'B0 anti-B0'"
        if codes not in allowed:
            found = " ".join(line.daughters)
            raise mistake(line.where, f"{line.model} needs daughters such as {form}, not '{found}'.")
        for name in line.daughters:
            if self._table[name].width:
                raise mistake(
                    self._reader.changed[name],
                    f"{name} has a fixed mass, so its width must be 0. "
                    "gen.tau_b0 and gen.tau_bplus set the lifetimes.",
                )

    def _oscillation(self, line: Channel) -> Oscillation | None:
        if not line.arguments:
            return None
        z = -complex(*line.arguments[12:])  # VSS_BMIX and SSD_CP define it with opposite signs
        found = oscillation_of(line.where, *line.arguments[:2], *map(abs, line.arguments[2:3]), z=z)
        return found.with_settings(self._settings)

    def _pairs(self, line: Channel) -> Iterator[Pair]:
        self._check(line)
        names, oscillation = line.daughters, self._oscillation(line)
        if line.model != "VSS_BMIX":
            opposites = _PLAIN_OPPOSITES.get(names[0]), _PLAIN_OPPOSITES.get(names[1])
            if oscillation and not oscillation.delta_m and len({self._table[n].pdg for n in names}) == 1:
                raise mistake(line.where, "with Δm = 0 no pair is mixed. Remove this channel.")
            codes = self._table[names[0]].pdg, self._table[names[1]].pdg
            yield Pair(1.0, (names[0], names[1]), opposites, oscillation, line, codes)
            return
        assert oscillation is not None
        first, second = (names[:2], names[2:]) if len(names) == 4 else self._two_daughter_families(line)
        pairs = []
        for one, two in itertools.product(first, second):
            codes = self._table[one].pdg, self._table[two].pdg
            opposites = _other_of(first, one), _other_of(second, two)
            amplitudes = _decay_amplitudes(line, codes[0])
            pair = Pair(1.0, (one, two), opposites, oscillation, line, codes, (amplitudes, None))
            timing = flavour_timing(oscillation, pair.signs[0], amplitudes)
            pairs.append(replace(pair, share=timing.integral(pair.signs[1], self.tau_b0)))
        if not (total := sum(pair.share for pair in pairs)):
            raise mistake(line.where, "the decay amplitudes of this VSS_BMIX line give no rate.")
        yield from (replace(pair, share=pair.share / total) for pair in pairs)

    def _two_daughter_families(self, line: Channel) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The names that each B may take."""
        names = line.daughters
        signal, tag = sorted(names, key=self._rank, reverse=True)
        if (partner := _PLAIN_OPPOSITES.get(tag) or self._reader.conjugate(tag, line.where)) == signal:
            return names, names
        self._reader.notify(
            line.where,
            f"VSS_BMIX on '{' '.join(names)}' makes exactly one signal B an event, with the other B rightly "
            "mixed. EvtGen would give its mixed events two signal Bs or none.",
            once="two-daughter mixing",
        )
        return (signal,), (tag, partner)

    def _rank(self, name: str) -> tuple[int, ...]:
        """The better claim to be the signal sorts higher."""
        species = self._table[name]
        violates_cp = bool(species.channels) and all(map(has_cp_model, species.channels))
        by_name = ("sig" in name.lower()) - ("tag" in name.lower())
        return self._reader.is_own(name), species.is_alias, by_name, violates_cp, name in self._signals

    def _decay_alike(self, pair: Pair) -> bool:
        """Whether both Bs' channels come from the same lines, as after a CDecay."""
        one, other = ([channel.where for channel in self._table[name].channels] for name in pair.names)
        return one == other

    def _signal_first(self, pairs: list[Pair]) -> list[Pair]:
        ranks = [max(self._rank(pair.names[side]) for pair in pairs) for side in (0, 1)]
        if not any(ranks[0] + ranks[1]) or (ranks[0] == ranks[1] and all(map(self._decay_alike, pairs))):
            # No signal, or two: either B comes first, so that both charges are tagged.
            return [replace(p, share=p.share / 2) for pair in pairs for p in (pair, pair.swapped())]
        if ranks[0] == ranks[1]:  # as when the user's file gives decays to the B0 but not to the anti-B0
            pairs = [p.swapped() if self._rank(p.names[1]) > self._rank(p.names[0]) else p for p in pairs]
        elif ranks[1] > ranks[0]:
            pairs = [pair.swapped() for pair in pairs]
        if ranks[0] == ranks[1] and all(self._reader.is_own(name) for pair in pairs for name in pair.names):
            self._reader.notify(
                pairs[0].line.where,
                f"this file decays both Bs; {pairs[0].names[0]} is the signal, since it stands first. "
                "An alias with 'sig' in its name would be the signal in any order.",
                once="two candidates",
            )
        for pair in pairs:
            signal = self._table[pair.names[0]]
            self._signals |= {signal.name, signal.conjugate} if signal.is_alias else set()
        return pairs
