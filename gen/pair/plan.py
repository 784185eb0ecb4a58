"""Everything that a decay file and the settings mean, checked and ready to be compiled or printed."""

import collections
import functools
from typing import Any, NamedTuple

from y4s.gen.files.checks import Survey
from y4s.gen.files.opening import Master, Source
from y4s.gen.files.reader import read_files
from y4s.gen.files.syntax import mistake
from y4s.gen.pair.channels import BChannels
from y4s.gen.pair.generic import expand_cp_models, generic_findings
from y4s.gen.pair.production import PairProduction
from y4s.gen.pair.time_dependence import common, described
from y4s.gen.pair.two_vectors import two_vectors
from y4s.gen.settings import GenSettings


class Approximation(NamedTuple):
    model: str
    how: str
    per_signal: float  # decays with it, for each signal B and each tag B
    per_tag: float


class Plan:
    """Raises InputError at the first mistake."""

    def __init__(self, master: Source, user: Source, settings: GenSettings) -> None:
        self.settings, self._master = settings, master
        self.reader = reader = read_files(master, user, settings)
        self.table = reader.table
        self.production = PairProduction(reader, settings)
        expand_cp_models(reader, self.production.mesons)
        usual = generic_findings(Master.under(user, master, settings)) if reader.user_file else None
        self.survey = Survey(reader, self.production.mesons, usual)
        self.channels = BChannels(reader, self.production, settings)
        self.approximations = self._approximations()
        signals = dict.fromkeys(pair.names[0] for pair in self.production.pairs)
        self.own_signals = [*filter(reader.is_own, signals)]  # those whose decays the user's file gives
        self.refusal = None if settings.allow_approximation else self.survey.refusal(self.own_signals)
        self.signal_states = [state for name in self.own_signals for state in self.channels.states[name]]
        self._check_angles()

    @functools.cached_property
    def summary(self) -> dict[str, Any]:
        """The generated values. One that the sample lacks, or in which its channels differ, is None."""
        states, pairs = self.signal_states, self.production.pairs
        timings = [state.timing for state in states if state.timing]
        oscillations = [timing.oscillation for timing in timings]
        if not timings or len(timings) < len(states):
            oscillations += [pair.oscillation for pair in pairs if pair.oscillation]
        asymmetries = [
            s.timing.asymmetries for s in states if s.timing and s.timing.strength and not s.flavour
        ]
        if len(asymmetries) < sum(bool(state.timing) or not state.flavour for state in states):
            asymmetries = []
        return {
            "modes": self.channels.modes,
            "has_signal": bool(self.own_signals),
            "master_table_sha256": self._master.checksum,
            "generic_tag": self._has_generic_tag(),
            "tau_b0": self.production.tau_b0,
            "tau_bplus": self.production.tau_bplus,
            "delta_m": common([oscillation.delta_m for oscillation in oscillations]),
            "S": common([s for s, _ in asymmetries]),
            "A": common([a for _, a in asymmetries]),
            "time_dependence": described(self.production, self.channels),
            "flat": bool(states) and all(state.channel.model in ("PHSP", "PHSP_CP") for state in states),
            "two_vectors": two_vectors(self.table, {n: self.channels.states[n] for n in self.own_signals}),
            "approximated": self._approximated_by_master(),
        }

    @property
    def tag_mesons(self) -> set[str]:
        return {name for pair in self.production.pairs for name in (pair.names[1], pair.opposites[1]) if name}

    @functools.cached_property
    def tag_side(self) -> set[str]:
        """The tag Bs and every particle below them."""
        reached = {*self.tag_mesons, *self.survey.hadrons}
        for name in reversed(self.survey.order):
            if name in reached:
                reached.update(self.survey.findings[name].daughters)
        return reached

    def _check_angles(self) -> None:
        """A signal whose phases are written as numbers would ignore the apex unnoticed."""
        if not self.settings.ckm_angles or self.settings.S is not None:
            return
        lines = [state.channel for state in self.signal_states if state.timing]
        if lines and not any(line.where in self.reader.angle_lines for line in lines):
            raise mistake(
                lines[0].where,
                f"gen.rho_bar and gen.eta_bar cannot reach this {lines[0].model} decay. Write its phases "
                f"with the symbols {', '.join(self.settings.ckm_angles)}.",
            )

    def _has_generic_tag(self) -> bool:
        """Whether the tag B and all below it decay as Belle II's table says, which trained taggers assume."""
        reader = self.reader
        if self.settings.master_table or reader.user_file is None:
            return False
        return all(self.table[name].channels for name in self.tag_mesons) and not any(
            reader.is_own(name) or reader.is_users(reader.changed.get(name, "")) for name in self.tag_side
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

    def _approximated_by_master(self) -> str | None:
        """A sentence on the approximated models that the user's file does not name."""
        lines = self.survey.approximations.items()
        chosen = {(line.model, how) for (_, line), how in lines if self.reader.is_users(line.where)}
        others = [
            a for a in self.approximations if (a.model, a.how) not in chosen and a.per_signal + a.per_tag
        ]
        if not (models := list(dict.fromkeys(a.model for a in others))):
            return None
        is_generic = not self.signal_states or any(a.per_tag for a in others)
        whose = "Generic decays" if is_generic else "The master table's decays below the signal"
        more = f" and {len(models) - 3} more" if len(models) > 3 else ""
        return f"{whose} approximate {', '.join(models[:3])}{more}; `y4s check` gives their shares."


@functools.lru_cache(maxsize=1)
def plan_of(master: Source, user: Source, settings: GenSettings) -> Plan:
    """The report, the tables and the selection of one file share its plan. Leave it unchanged."""
    return Plan(master, user, settings)
