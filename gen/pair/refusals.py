"""Decay files that could be run, but would give other events than their author asks for."""

from particle import PDGID

from y4s.core.errors import InputError, option
from y4s.gen.decay_table import B_MESONS, UPSILON, VIRTUAL_PHOTON
from y4s.gen.files.opening import ONLY_UPSILON_4S
from y4s.gen.files.syntax import mistake
from y4s.gen.pair.likely_mistakes import notices_about
from y4s.gen.pair.plan import Plan

_B_S = 531, 533  # B_s and B_s*


def refuse_misleading(plan: Plan) -> None:
    _other_production(plan)
    _without_effect(plan)
    _width_for_lifetime(plan)


def _other_production(plan: Plan) -> None:
    """Without a block for the Υ(4S), the file's own resonance or signal appears in no event."""
    reader, table = plan.reader, plan.table
    own = [table[name] for name, where in reader.blocks.items() if reader.is_users(where)]
    if table[UPSILON] in own:
        return
    used = [species for species in own if species.name in plan.survey.order]
    has_signal = any(species.is_alias or species.name in plan.production.mesons for species in used)
    # The vector states of b b̄ are what a collider makes, so such a block says most about the file.
    for species in sorted(own, key=lambda species: (species.pdg % 1000 != 553, -species.mass)):
        is_upsilon = species.pdg % 1000 == 553
        if species in used or not (is_upsilon or abs(species.pdg) in _B_S or species.is_alias):
            continue
        if has_signal and not (is_upsilon and species.mass > table[UPSILON].mass):
            continue
        remedy = f"Events start from the block for {UPSILON}; write one that leads to {species.name}."
        if not PDGID(species.pdg).has_bottom:
            remedy += f" For charm from the continuum, write one for {VIRTUAL_PHOTON}."
        elif abs(species.pdg) not in (*B_MESONS, table[UPSILON].pdg):
            remedy = ONLY_UPSILON_4S
        raise mistake(
            reader.blocks[species.name], f"no event reaches this block for {species.name}. {remedy}"
        )


def _without_effect(plan: Plan) -> None:
    reader = plan.reader
    if not reader.has_statements or reader.sets_radiation or reader.reshaped & {*plan.survey.order}:
        return
    if not any(reader.is_users(reader.blocks.get(name, "")) for name in (UPSILON, *plan.survey.order)):
        reasons = "".join(f"\n  {notice}" for notice in notices_about(plan))
        raise InputError(
            f"{reader.user_file} changes nothing in {UPSILON} events; for generic ones, ask for 'generic'. "
            f"{ONLY_UPSILON_4S}{reasons}"
        )


def _width_for_lifetime(plan: Plan) -> None:
    for name in plan.production.mesons:
        is_neutral = plan.table[name].three_charge == 0
        key, is_set = (
            ("tau_b0", plan.settings.tau_b0) if is_neutral else ("tau_bplus", plan.settings.tau_bplus)
        )
        if not is_set and (idle := plan.reader.idle_widths.get(name)):
            raise mistake(
                idle.where,
                f"a width does not set the lifetime of {name}, here or in EvtGen. Write 0 for it, and run "
                f"with gen.{key}={idle.lifetime:.4g} ({option('settings')}), "
                "which is ħ over this width, in ps.",
            )
