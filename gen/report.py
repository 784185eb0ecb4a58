"""What `y4s check` prints: the resolved decays, their CP parameters, the approximations and the notices."""

import copy
import functools
import html
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from y4s.core.errors import InputError, did_you_mean
from y4s.gen.continuum.plan import QUARKS, ContinuumPlan
from y4s.gen.decay_table import UPSILON, VIRTUAL_PHOTON, Channel
from y4s.gen.files.cp_models import has_twin
from y4s.gen.files.opening import decay_source, master_source
from y4s.gen.pair.channels import FinalState
from y4s.gen.pair.likely_mistakes import notices_about
from y4s.gen.pair.plan import Approximation, Plan, plan_of
from y4s.gen.pair.refusals import refuse_misleading
from y4s.gen.settings import GenSettings

_INDENT = "    "


def _percent(share: float) -> str:
    return f"{share:.2%}" if share >= 1e-4 or not share else f"{100 * share:.0e}%"


def _model(channel: Channel) -> str:
    return " ".join([channel.model, *(f"{value:g}" for value in channel.arguments)])


def _row(share: float, names: Sequence[str], model: str) -> str:
    return f"{_INDENT}{_percent(share):>7}  {' '.join(names)}  [{model}]"


def _time_dependence(state: FinalState) -> str:
    if state.timing is None:
        return "no CP model, so S = 0 and A = 0"
    oscillation = state.timing.oscillation
    if not state.timing.strength:
        return "no amplitude leads here"
    s, a = (round(value, 3) + 0.0 for value in state.timing.asymmetries)
    parts = [f"S = {s:+.3f}", f"A = {a:+.3f}", f"Δm = {oscillation.delta_m:.4g} /ps"]
    parts += [f"ΔΓ/Γ = {oscillation.delta_gamma:g}"] if oscillation.delta_gamma else []
    parts += [f"|q/p| = {oscillation.q_over_p:g}"] if abs(oscillation.q_over_p - 1) > 1e-12 else []
    parts += [f"z = {-oscillation.z:g} (the PDG's sign)"] if oscillation.z else []
    return ", ".join(parts) + (" (over all angles)" if state.timing.varies else "")


def _without_repeats(channels: list[Channel]) -> list[tuple[int, Channel, float]]:
    """Places, channels and fractions. The conjugate state of an SSD_CP line may be the state itself."""
    rows: dict[object, tuple[int, Channel, float]] = {}
    for position, channel in enumerate(channels):
        key = (
            (channel.where, channel.arguments, *sorted(channel.daughters)) if has_twin(channel) else position
        )
        place, first, fraction = rows.get(key, (position, channel, 0.0))
        rows[key] = place, first, fraction + channel.fraction
    return list(rows.values())


class DecayReport:
    """A decay file that has passed the checks. It prints as `y4s check` shows it.

    `summary` has the generated S, A, delta_m, lifetimes and mode names. `refusal` says why `generate` would
    not run it, and is None if it would. `show` names particles whose master-table decays are listed too.
    """

    def __init__(
        self, decay: str | Path, settings: GenSettings | None = None, show: Sequence[str] = ()
    ) -> None:
        settings = settings or GenSettings()
        master, user = master_source(settings.master_table), decay_source(decay)
        self.plan = plan = (ContinuumPlan if user.is_continuum else plan_of)(master, user, settings)
        if isinstance(plan, Plan):
            refuse_misleading(plan)
        for name in show:
            if name not in plan.survey.order:
                hint = "" if name in plan.table else did_you_mean(name, plan.survey.order)
                raise InputError(f"No decay reaches '{name}'.{hint}")
        self._show = show
        self._states = plan.channels.states if isinstance(plan, Plan) else {}
        self.summary: dict[str, Any] = copy.deepcopy(plan.summary)
        self.approximations: list[Approximation] = [*plan.approximations] if isinstance(plan, Plan) else []
        self.notices: list[str] = notices_about(plan) if isinstance(plan, Plan) else [*plan.reader.notices]
        self.notices += filter(None, [plan.summary.get("approximated")])
        self.refusal: str | None = plan.refusal

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self._text)}</pre>"

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the findings, without the plan."""
        return {
            name: getattr(self, name) for name in ("_text", "summary", "approximations", "notices", "refusal")
        }

    @functools.cached_property
    def _text(self) -> str:
        if isinstance(plan := self.plan, Plan):
            tops = sorted(self._states, key=lambda name: name not in plan.channels.signals)
            sections = [self._pairs(plan), self._trees(tops), self._values(), self._approximated()]
        else:
            tops = [*plan.signals, *filter(plan.reader.is_own, plan.primaries)]
            sections = [self._quarks(plan), self._trees(tops)]
        whole = "\n\n".join(text for section in (*sections, self._remarks()) if (text := "\n".join(section)))
        return "".join(c if c.isprintable() or c == "\n" else "?" for c in whole)  # as from a file's name

    def _quarks(self, plan: ContinuumPlan) -> Iterator[str]:
        yield f"{VIRTUAL_PHOTON} -> continuum, with no B pair"
        for quark, share in plan.shares.items():
            yield _row(share, (QUARKS[quark], f"anti-{QUARKS[quark]}"), "PYTHIA")
        yield f"{_INDENT}Pythia 8 makes the primary hadrons. They decay by the master table and this file."
        if plan.signals:
            yield f"{_INDENT}One charmed hadron, drawn at random, gives the signal if its decays lead there."
        if models := sorted({line.model for _, line in plan.survey.approximations}):
            yield f"{_INDENT}Approximated models: {', '.join(models)}."

    def _pairs(self, plan: Plan) -> Iterator[str]:
        production = plan.production
        yield f"{UPSILON} -> signal B, tag B"
        shares: dict[tuple[tuple[str, str], str], float] = {}
        for pair in production.pairs:
            key = pair.names, _model(pair.line)
            shares[key] = shares.get(key, 0.0) + pair.share
        for (names, model), share in shares.items():
            yield _row(share, names, model)
        if any(state.timing for state in plan.signal_states):
            yield f"{_INDENT}A CP model draws the other B's flavour anew."
        if production.dropped:
            yield f"{_INDENT}Left out: {_percent(production.dropped)} of its decays, which are no B pairs."

    def _trees(self, tops: Sequence[str]) -> Iterator[str]:
        shown: set[str] = set()
        for name in tops:
            yield from self._tree(name, "", shown)
        for name in self._show:
            if name not in shown:
                yield from self._tree(name, "", shown)

    def _is_listed(self, name: str) -> bool:
        return name in self._show or self.plan.reader.is_own(name)

    def _tree(self, name: str, indent: str, shown: set[str]) -> Iterator[str]:
        plan, channels = self.plan, self.plan.table[name].channels
        if not channels:
            yield f"{indent}{name} is not decayed"
        elif not self._is_listed(name):
            yield f"{indent}{name} decays by the master table, in {len(channels)} channels"
        elif name in shown:
            yield f"{indent}{name} decays as above"
        else:
            shown.add(name)
            where = plan.reader.blocks[name]
            place = f"line {where.rpartition(':')[2]}" if plan.reader.is_users(where) else where
            yield f"{indent}{name} ->  ({place})"
            for position, channel, fraction in _without_repeats(channels):
                mark = "  approximated" if (name, channel) in plan.survey.approximations else ""
                yield indent + _row(fraction, channel.daughters, _model(channel)) + mark
                below = indent + _INDENT + " " * 9
                if name in self._states:
                    state = self._states[name][position]
                    if state.timing or not state.flavour:
                        yield below + _time_dependence(state)
                for daughter in dict.fromkeys(channel.daughters):
                    if plan.reader.is_own(daughter) or (
                        plan.table[daughter].is_alias and name not in self._show
                    ):
                        yield from self._tree(daughter, below, shown)

    def _values(self) -> Iterator[str]:
        values = self.summary
        yield f"τ(B0) = {values['tau_b0']:.4f} ps, τ(B+) = {values['tau_bplus']:.4f} ps"
        if values["delta_m"] is not None:
            yield f"Δm = {values['delta_m']:.4g} /ps"
        if values["S"] is not None and values["A"] is not None:
            yield f"S = {values['S']:+.3f}, A = {values['A']:+.3f}"
        made = values["time_dependence"]
        groups = [*(group for group in made["signal"] if group["share"] > 0.01), made["tag"]]
        for words in dict.fromkeys(words for group in groups for words in group["departures"].values()):
            yield f"Beyond the usual rate in Δt: {words}"

    def _approximated(self) -> Iterator[str]:
        if not self.approximations:
            yield "No model is approximated."
            return
        yield "Approximated models, in decays for 100 Bs (those of hadronisation's products are not counted)"
        yield f"{'signal':>9}{'tag':>10}"
        for model, how, *shares in self.approximations:
            yield " ".join(f"{100 * share:9.4f}" for share in shares) + f"  {model}: {how}"

    def _remarks(self) -> Iterator[str]:
        if closed := self.plan.survey.closed:
            yield f"Left out: {len(closed)} closed channel(s) of the master table, such as {closed[0]}."
        yield from (f"Notice: {notice}" for notice in self.notices)
