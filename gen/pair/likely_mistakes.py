"""Notices about what a decay file may say, but its author seldom means."""

import collections
import math
from dataclasses import replace

from particle import PDGID

from y4s.gen.decay_table import B0, UPSILON, Species
from y4s.gen.decays.hadronisation.recipes import is_parton
from y4s.gen.decays.models.catalogue import TAU
from y4s.gen.decays.models.inclusive.b_to_s import usual_quarks
from y4s.gen.files.checks import written
from y4s.gen.files.cp_models import Oscillation
from y4s.gen.files.reader import Reader
from y4s.gen.pair.channels import FinalState
from y4s.gen.pair.plan import Plan
from y4s.gen.pair.production import Pair
from y4s.gen.pair.time_dependence import SHARE_TOLERANCE

MAX_NAMED = 20  # in one notice
SLOWEST_MIXING = 1e-4  # 1/ps; a smaller Δm that is not zero was probably written in the wrong unit
_WITHOUT_TIMELIKE = {"HQET": (1, 2, 3, 4), "HQET2": (2, 4), "BGL": (6,)}  # by their counts of arguments


def notices_about(plan: Plan) -> list[str]:
    """All that the user should know, with what the reader has noticed."""
    for look in (
        _unused, _without_effect, _undecayed, _broken_numbers, _shared_with_the_tag, _unequal_conjugates,
        _half_changed, _timing, _mixed_share, _contradictions, _massless_leptons, _idle_arguments,
        _approximations,
    ):  # fmt: skip
        look(plan)
    return list(dict.fromkeys(plan.reader.notices))


def _unused(plan: Plan) -> None:
    reader, reached = plan.reader, {UPSILON, *plan.survey.order}
    blocks = {name: at for name, at in reader.blocks.items() if name not in reached and reader.is_users(at)}
    aliases = {name: at for name, at in reader.aliases.items() if name not in reached and reader.is_users(at)}
    aliases = {name: at for name, at in aliases.items() if name not in blocks}
    for unused, what in (blocks, "unused Decay block"), (aliases, "unused alias"):
        if unused:
            places = sorted((int(at.rpartition(":")[2]), name) for name, at in unused.items())
            (_, first), *others = places[:MAX_NAMED]
            names = ", ".join([first, *(f"{name} (line {line})" for line, name in others)])
            more = f" and {len(places) - MAX_NAMED} more" if len(places) > MAX_NAMED else ""
            reader.notify(unused[first], f"{what}: no decay reaches {names}{more}.")


def _without_effect(plan: Plan) -> None:
    reader, dropped = plan.reader, plan.production.dropped
    if dropped and reader.is_users(where := reader.blocks[UPSILON]):
        reader.notify(where, f"{dropped:.2%} of the {UPSILON}'s decays are no B pairs and are left out.")
    if reader.is_users(where := reader.changed.get(UPSILON, "")):
        reader.notify(where, f"this changes nothing: the [beams] settings give the {UPSILON} its mass.")
    reader.notify_idle_widths(plan.survey.order)
    for symbol, where in reader.idle_symbols.items():
        if reader.is_users(where):
            remedy = " gen.delta_m sets Δm everywhere." if symbol == "dm" else ""
            reader.notify(where, f"this value of {symbol} changes nothing: no later line uses it.{remedy}")


def _undecayed(plan: Plan) -> None:
    reader, table = plan.reader, plan.table
    for name in plan.survey.order:
        if table[name].channels or name in reader.emptied:
            continue
        partner, original = table[table[name].conjugate], reader.originals.get(name)
        no_block = f"the alias {name} has no Decay block and stays undecayed, as in EvtGen."
        if name in reader.blocks:
            cause = "what it copies has no decays at this point of the file"
            reader.notify(reader.blocks[name], f"{name} stays undecayed, as in EvtGen: {cause}.")
        elif original and partner.is_alias and partner.channels:
            reader.notify(reader.blocks[partner.name], f"{no_block} Add 'CDecay {name}' below this block.")
        elif original and table[original].channels:
            remedy = f"'CopyDecay {name} {original}' would give it the usual decays."
            reader.notify(reader.aliases[name], f"{no_block} {remedy}")
    for name in filter(reader.is_own, plan.survey.order):
        for channel in table[name].channels:
            for daughter in channel.daughters:
                if _lacks_decays(reader, table[daughter]):
                    remark = f"the master table has no decays for {daughter}, so it stays undecayed."
                    reader.notify(channel.where, f"{remark} Add a block.", once=daughter)


def _lacks_decays(reader: Reader, species: Species) -> bool:
    """Whether it is a plain resonance that no Decay block mentions."""
    return species.width > 0 and not species.is_alias and species.name not in reader.blocks


def _number_of(species: Species) -> str | None:
    """Which conserved number a particle carries, with the sign of its code."""
    if 11 <= (code := abs(species.pdg)) <= 16:
        return ("electron", "muon", "tau")[(code - 11) // 2]
    return "baryon" if code > 1000 and PDGID(code).is_baryon else None


def _broken_numbers(plan: Plan) -> None:
    """Searches break them on purpose, but more often a neutrino or a baryon lacks its "anti-"."""
    reader, table = plan.reader, plan.table
    for parent in map(table.__getitem__, filter(reader.is_own, plan.survey.order)):
        for channel in parent.channels:
            daughters = [table[name] for name in channel.daughters]
            if not reader.is_users(channel.where) or not daughters or any(map(is_parton, daughters)):
                continue
            change = collections.Counter({_number_of(parent): -1 if parent.pdg > 0 else 1})
            for daughter in daughters:
                change[_number_of(daughter)] += 1 if daughter.pdg > 0 else -1
            if broken := " and ".join(sorted(name for name, by in change.items() if name and by)):
                reader.notify(
                    channel.where,
                    f"{written(parent, channel)} does not conserve {broken} number. It is generated as "
                    "written; check for a missing or extra 'anti-'.",
                    once=f"numbers {channel.where}",
                )


def _shared_with_the_tag(plan: Plan) -> None:
    """A block for a plain D0, written for the signal, forces the generic B's D0s too."""
    reader, table, tag_side = plan.reader, plan.table, plan.tag_side
    if not plan.signal_states or any(map(reader.is_own, plan.tag_mesons)):
        return
    shared = [name for name in reader.blocks if name in tag_side and reader.is_own(name)]
    if shared := [name for name in shared if not table[name].is_alias]:
        reader.notify(
            reader.blocks[shared[0]],
            f"the blocks for {', '.join(shared[:MAX_NAMED])} change the tag B's decays too. "
            "An alias would keep them to the signal.",
        )


def _shape(species: Species) -> tuple[float | str, ...]:
    return species.mass, species.width, species.mass_min, species.mass_max, species.line_shape


def _unequal_conjugates(plan: Plan) -> None:
    reader, table = plan.reader, plan.table
    for name, where in reader.changed.items():
        partner = table[name].conjugate
        both = name in plan.survey.order and partner in plan.survey.order
        if reader.is_users(where) and both and _shape(table[name]) != _shape(table[partner]):
            reader.notify(
                where,
                f"{name} and its antiparticle {partner} get different masses or line shapes, as in EvtGen. "
                "Write each statement for both.",
                once=" ".join(sorted((name, partner))),
            )


def _half_changed(plan: Plan) -> None:
    """A new block for a D0 does not reach the anti-D0, which the master table has already copied."""
    reader, table = plan.reader, plan.table
    for species in map(table.__getitem__, filter(reader.is_own, plan.survey.order)):
        partner = species.conjugate
        is_plain = not species.is_alias and species.name not in plan.production.mesons
        if (
            is_plain
            and partner in plan.survey.order
            and table[partner].channels
            and not reader.is_own(partner)
        ):
            remark = f"{partner} keeps the master table's decays, as in EvtGen. Add 'CDecay {partner}' below."
            reader.notify(reader.blocks[species.name], remark)


def _is_overridden(pair: Pair, states: list[FinalState], plain: Oscillation) -> bool:
    """Whether VSS_BMIX asks for more than plain mixing, and the CP models do not repeat it."""
    if pair.oscillation is None:
        return False
    own = {replace(state.timing.oscillation, delta_m=0.0) for state in states if state.timing}
    is_suppressed = any(amplitudes and all(amplitudes) for amplitudes in pair.amplitudes)
    return is_suppressed or replace(pair.oscillation, delta_m=0.0) not in {replace(plain, delta_m=0.0), *own}


def _timing(plan: Plan) -> None:
    reader, states, pairs = plan.reader, plan.channels.states, plan.production.pairs
    oscillations = [(pair.line.where, pair.oscillation) for pair in pairs if pair.oscillation]
    oscillations += [(s.channel.where, s.timing.oscillation) for s in plan.signal_states if s.timing]
    for name in "delta_m", "dgamma_over_gamma", "re_z", "im_z":
        if getattr(plan.settings, name) is not None and not oscillations:
            reader.notices.append(f"gen.{name} does not touch the signal: nothing in this file makes it mix.")
    plain = Oscillation(0.0).with_settings(plan.settings)
    for where, oscillation in oscillations:
        if 0 < abs(oscillation.delta_m) < SLOWEST_MIXING:
            reader.notify(where, "this Δm gives no visible mixing. Its unit is 1/s, as in 0.507e12.")
    for pair in pairs:
        signal_cp, tag_cp = (bool(states[n]) and all(s.timing for s in states[n]) for n in pair.names)
        if abs(plan.table[pair.names[0]].pdg) == B0 and pair.oscillation is None and not signal_cp:
            remark = f"with {pair.line.model} the Bs do not mix; VSS_BMIX makes them mix."
            reader.notify(pair.line.where, remark, once="no mixing")
        if signal_cp and _is_overridden(pair, states[pair.names[0]], plain):
            remark = "this line's arguments after Δm do not reach the signal, whose CP model has its own."
            reader.notify(pair.line.where, remark)
        if signal_cp and tag_cp:
            reader.notify(
                pair.line.where,
                "both Bs decay by CP models. y4s uses their coherent amplitude, where EvtGen takes one "
                "of them for a flavour state.",
            )


def _mixed_share(plan: Plan) -> None:
    """VSS_MIX takes the share of mixed pairs from the branching fractions, whatever Δm and τ are."""
    pairs = [pair for pair in plan.production.pairs if pair.line.model == "VSS_MIX"]
    mixed = [pair for pair in pairs if len({plan.table[name].pdg for name in pair.names}) == 1]
    if 0 < len(mixed) < len(pairs) and (oscillation := mixed[0].oscillation):
        x = oscillation.delta_m * plan.production.tau_b0
        written = sum(pair.share for pair in mixed) / sum(pair.share for pair in pairs)
        if abs(written - (implied := x * x / (2 + 2 * x * x))) > SHARE_TOLERANCE:
            plan.reader.notify(
                mixed[0].line.where,
                f"these VSS_MIX lines make {written:.1%} of their pairs mixed, but Δm and τ imply "
                f"{implied:.1%}, so the sample does not follow 1 ± cos ΔmΔt. VSS_BMIX keeps them in step.",
            )


def _contradictions(plan: Plan) -> None:
    """Both of the signal's blocks reach every final state of a CP model."""
    seen: dict[tuple[int, ...], tuple[tuple[float, float], list[int]]] = {}
    for state in plan.signal_states:
        if not (state.timing and state.timing.strength):
            continue
        codes = [plan.table[name].pdg for name in state.channel.daughters]
        asymmetries = state.timing.asymmetries
        is_dalitz = bool((state.channel.model == "PTO3P" or state.channel.own) and state.timing.varies)
        order = codes if is_dalitz else []
        first, its_order = seen.setdefault((state.mode, *sorted(codes)), (asymmetries, order))
        if math.dist(first, asymmetries) > 1e-6 or order != its_order:
            is_plain = state.twin is None and not is_dalitz
            end = "." if is_plain else "; CDecay conjugates the daughters but not the amplitudes."
            plan.reader.notify(
                state.channel.where,
                "the signal's blocks give one final state two different sets of amplitudes, and the sample "
                f"mixes them, as in EvtGen. Write the same {state.channel.model} line in both blocks{end}",
                once="contradiction",
            )


def _approximations(plan: Plan) -> None:
    for (_, channel), how in plan.survey.approximations.items():
        if plan.reader.is_users(channel.where):
            remark = f"{channel.model} is approximated: {how}."
            plan.reader.notify(channel.where, remark, once=remark)


def _idle_arguments(plan: Plan) -> None:
    for name in filter(plan.reader.is_own, plan.survey.order):
        for line in plan.table[name].channels:
            if line.model == "BTOXSLL" and line.arguments[4:] and list(line.arguments[:4]) != usual_quarks():
                usual = " ".join(f"{value:g}" for value in usual_quarks())
                remark = f"with a fifth argument, BTOXSLL takes {usual} for the first four, as in EvtGen."
                plan.reader.notify(line.where, remark, once=remark)


def _massless_leptons(plan: Plan) -> None:
    """Some form factors leave out the amplitude that comes with the lepton's mass."""
    for name in filter(plan.reader.is_own, plan.survey.order):
        for line in plan.table[name].channels:
            lacks_it = len(line.arguments) in _WITHOUT_TIMELIKE.get(line.model, ())
            if lacks_it and abs(plan.table[line.daughters[1]].pdg) == TAU:
                remark = f"this {line.model} line has no timelike amplitude, as in EvtGen, and a τ needs it."
                plan.reader.notify(line.where, f"{remark} HQET3 has one.", once=f"timelike {line.where}")
