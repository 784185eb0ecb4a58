"""The channels of the two Bs: their mode numbers, their flavours and their time dependence."""

import cmath
import collections
import functools
from dataclasses import dataclass, replace

from y4s.core.errors import InputError
from y4s.gen.decay_table import B0, Channel, Species
from y4s.gen.decays.models.helicity import NEUTRINOS
from y4s.gen.files.cp_models import Timing, has_twin, shows_flavour, timing_of, with_asymmetries
from y4s.gen.files.reader import Reader
from y4s.gen.files.syntax import mistake
from y4s.gen.pair.production import PairProduction
from y4s.gen.settings import GenSettings

Codes = tuple[int, ...]

_TAG_WEAK_PHASE = 2.167  # 2β + γ, as in the master table


@dataclass(frozen=True)
class FinalState:
    channel: Channel
    position: int  # among its B's channels
    mode: int  # shared with the conjugate channel; −1 for a B that is never the signal
    flavour: int
    timing: Timing | None
    twin: int | None  # the position of the conjugate state that the same SSD_CP line makes
    suppressed: complex = 0  # of a tag B's decay, the other flavour's amplitude over that of its own


class BChannels:
    """`states` has the final states of each B; `modes` names the signal's mode numbers."""

    def __init__(self, reader: Reader, production: PairProduction, settings: GenSettings) -> None:
        self._reader, self._production, self._settings = reader, production, settings
        self._table = table = reader.table
        self._mode_numbers: dict[tuple[Codes, int], int] = {}
        self._flavours: dict[Codes, int] = {}
        self._hides_flavour = functools.cache(self._decays_to_eigenstates)
        self.modes: list[str] = []
        self.signals = {n for pair in production.pairs for n in (pair.names[0], pair.opposites[0]) if n}
        names = sorted(production.mesons, key=lambda name: (abs(table[name].pdg), table[name].pdg < 0))
        self.states = {name: self._final_states(table[name]) for name in names}
        if settings.S is not None or settings.A is not None:
            self._set_asymmetries()
        if settings.tag_interference:
            self._add_tag_interference()

    def has_flavour_decay(self, name: str | None) -> bool:
        """A CP model can give the other B only a flavour in which that has a flavour-specific decay."""
        return name is not None and not (self.states[name] and all(s.timing for s in self.states[name]))

    def _codes(self, names: tuple[str, ...]) -> tuple[Codes, Codes]:
        """The sorted PDG codes of a state and of its conjugate."""
        codes = sorted(self._table[name].pdg for name in names)
        return tuple(codes), tuple(sorted(self._table[self._table[name].conjugate].pdg for name in names))

    def _is_eigenstate(self, names: tuple[str, ...]) -> bool:
        codes, conjugate = self._codes(tuple(name for name in names if not self._hides_flavour(name)))
        return codes == conjugate

    def _decays_to_eigenstates(self, name: str) -> bool:
        """True for a K⁰, which is seen as K_S or K_L, or for a D⁰ that is forced to K⁺K⁻."""
        channels = self._table[name].channels
        return bool(channels) and all(c.daughters and self._is_eigenstate(c.daughters) for c in channels)

    def _flavour(self, b: Species, channel: Channel, timing: Timing | None) -> int:
        sign = 1 if b.pdg > 0 else -1
        if self._is_eigenstate(channel.daughters) or (timing and not shows_flavour(channel)):
            return 0
        if timing is None:
            return sign
        # Both flavours reach this state. It stands for the one that reaches it more often, in every block.
        codes, conjugate = self._codes(channel.daughters)
        if codes not in self._flavours:
            excess = abs(timing.from_b0[0]) - abs(timing.from_anti_b0[0])
            self._flavours[codes] = sign if abs(excess) < 1e-9 else 1 if excess > 0 else -1
            self._flavours[conjugate] = -self._flavours[codes]
        return self._flavours[codes]

    def _mode(self, b: Species, channel: Channel, seen: collections.Counter[Codes]) -> int:
        """Channels that differ only by aliases, as for two decays of one D, are told apart by order."""
        codes = min(self._codes((b.name, *channel.daughters)))
        seen[codes] += 1
        if (key := (codes, seen[codes])) not in self._mode_numbers:
            self._mode_numbers[key] = len(self.modes)
            self.modes.append(f"{b.name} -> {' '.join(channel.daughters)}")
        return self._mode_numbers[key]

    def _final_states(self, b: Species) -> list[FinalState]:
        states: list[FinalState] = []
        seen: collections.Counter[Codes] = collections.Counter()
        for position, channel in enumerate(b.channels):
            timing = timing_of(self._table, b, channel)
            if timing:
                timing = replace(timing, oscillation=timing.oscillation.with_settings(self._settings))
            follows_twin = bool(states) and states[-1].twin == position
            twin = position - 1 if follows_twin else position + 1 if has_twin(channel) else None
            if timing and not timing.strength and not (twin is not None and any(channel.arguments[8:12:2])):
                raise mistake(channel.where, f"all amplitudes of {channel.model} are zero.")
            mode = -1
            if b.name in self.signals:
                mode = states[-1].mode if follows_twin else self._mode(b, channel, seen)
            flavour = self._flavour(b, channel, timing)
            states.append(FinalState(channel, position, mode, flavour, timing, twin))
        return states

    def _add_tag_interference(self) -> None:
        """b → u c̄ d beside b̄ → c̄ u d̄, in each hadronic decay that shows a neutral tag B's flavour."""
        settings, pairs = self._settings, [pair for pair in self._production.pairs if pair.is_neutral]
        weak_phase = settings.ckm_angles.get("twoBetaPlusGamma", _TAG_WEAK_PHASE)
        for pair in pairs:
            if pair.line.model != "VSS_BMIX" or any(pair.amplitudes):
                remedy = "Give the signal's own amplitudes with SSD_CP."
                raise mistake(
                    pair.line.where, f"gen.tag_interference needs VSS_BMIX without amplitudes. {remedy}"
                )
        changed = False
        for name in {name for pair in pairs for name in (pair.names[1], pair.opposites[1]) if name}:
            for state in self.states[name]:
                has_neutrino = any(abs(self._table[d].pdg) in NEUTRINOS for d in state.channel.daughters)
                if state.flavour and not state.timing and not has_neutrino:
                    phase = settings.tag_strong_phase - state.flavour * weak_phase
                    amplitude, changed = cmath.rect(settings.tag_interference, phase), True
                    self.states[name][state.position] = replace(state, suppressed=amplitude)
        if not changed:
            raise InputError(
                "gen.tag_interference needs a neutral tag B with hadronic decays; there is none."
            )

    def _set_asymmetries(self) -> None:
        """Give gen.S and gen.A to every decay of the signal to a CP eigenstate."""
        changed = False
        for pair in self._production.pairs:
            if not self._reader.is_own(name := pair.names[0]) or abs(self._table[name].pdg) != B0:
                continue
            for state in self.states[name]:
                timing = state.timing
                if timing and (shows_flavour(state.channel) or len(timing.from_b0) > 1):
                    raise mistake(
                        state.channel.where,
                        f"this {state.channel.model} decay has no single S and A for gen.S or gen.A to set. "
                        "Change its arguments in the file.",
                    )
                if timing is None and state.flavour == 0 and pair.oscillation:
                    timing = Timing(pair.oscillation, (1,), (1,))
                if timing:
                    timing = with_asymmetries(timing, self._settings.S, self._settings.A)
                    self.states[name][state.position], changed = replace(state, timing=timing), True
        if not changed:
            raise InputError(
                "gen.S and gen.A need a signal B0 that mixes and decays to a CP eigenstate, as in jpsi-ks; "
                "this decay has none."
            )
