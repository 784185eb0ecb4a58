"""The arrays from which the pair kernel draws."""

import cmath
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from y4s.gen.decay_table import B0, UPSILON
from y4s.gen.files.cp_models import Oscillation
from y4s.gen.pair.channels import FinalState
from y4s.gen.pair.drawing import MESON, NONE, OSCILLATION, PAIR, PURE_ANTI_B0, PURE_B0, STATE
from y4s.gen.pair.plan import Plan
from y4s.gen.pair.production import Amplitudes, Pair


class _Builder:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.table = plan, plan.table
        self.species = {name: index for index, name in enumerate(plan.table)}
        self.mesons = {name: index for index, name in enumerate(plan.channels.states)}
        self.oscillations: dict[Oscillation, int] = {}
        self.states = [self.flavour_state(NONE, NONE, sign, sign) for sign in (1, -1)]
        self.weights = [0.0, 0.0]

    def oscillation(self, oscillation: Oscillation | None) -> int:
        known = self.oscillations
        return NONE if oscillation is None else known.setdefault(oscillation, len(known))

    @staticmethod
    def flavour_state(
        channel: int, mode: int, flavour: int, pdg: int, suppressed: complex = 0
    ) -> tuple[Any, ...]:
        a, b = np.divide((1, suppressed) if pdg > 0 else (suppressed, 1), math.hypot(1, abs(suppressed)))
        return channel, mode, flavour, NONE, NONE, 0.0, 1, (a, 0, 0), (b, 0, 0)

    def cp_state(self, state: FinalState, siblings: list[FinalState], row: int) -> tuple[Any, ...]:
        """`row` is where this state will stand; its twin stands next to it."""
        timing, twin, twin_share = state.timing, NONE, 0.0
        assert timing is not None
        if state.twin is not None and (other := siblings[state.twin].timing):
            twin = row + state.twin - state.position
            twin_share = other.strength / (timing.strength + other.strength)
        scale, count = math.sqrt(timing.strength) or 1.0, len(timing.from_b0)
        a, b = np.pad([timing.from_b0, timing.from_anti_b0], ((0, 0), (0, 3 - count))) / scale
        oscillation = self.oscillation(timing.oscillation)
        return state.position, state.mode, state.flavour, oscillation, twin, twin_share, count, a, b

    def meson(self, name: str) -> tuple[Any, ...]:
        b, states, first = self.table[name], self.plan.channels.states[name], len(self.states)
        if not states:
            self.states.append(self.flavour_state(NONE, NONE, 1 if b.pdg > 0 else -1, b.pdg))
            self.weights.append(1.0)
        for state in sorted(states, key=lambda state: state.timing is not None):
            if state.timing:
                self.states.append(self.cp_state(state, states, len(self.states)))
            else:
                row = self.flavour_state(state.position, state.mode, state.flavour, b.pdg, state.suppressed)
                self.states.append(row)
            self.weights.append(state.channel.fraction)
        end = len(self.states)
        first_cp = end - sum(state.timing is not None for state in states)
        lifetime = self.plan.production.tau_b0 if abs(b.pdg) == B0 else self.plan.production.tau_bplus
        return self.species[name], b.pdg, b.three_charge // 3, b.mass, lifetime, first, first_cp, end

    def opposite(self, name: str | None) -> int:
        return self.mesons[name] if name and self.plan.channels.has_flavour_decay(name) else NONE

    def plain_state(self, sign: int, amplitudes: Amplitudes | None) -> int:
        if amplitudes is None:
            return PURE_B0 if sign > 0 else PURE_ANTI_B0
        a, b = np.divide(amplitudes, np.linalg.norm(amplitudes))
        self.states.append((NONE, NONE, sign, NONE, NONE, 0.0, 1, (a, 0, 0), (b, 0, 0)))
        self.weights.append(0.0)
        return len(self.states) - 1

    def pair(self, pair: Pair) -> tuple[Any, ...]:
        # EvtGen names a signal B with a CP model by its block alone, unless the other B is an alias.
        follows_mixing = [
            pair.line.model == "VSS_BMIX"
            and (not self.plan.reader.is_own(name) or self.table[other].is_alias)
            for name, other in (pair.names, pair.names[::-1])
        ]
        mesons, opposites = [self.mesons[name] for name in pair.names], [*map(self.opposite, pair.opposites)]
        oscillation, isotropic = self.oscillation(pair.oscillation), pair.line.model == "PHSP"
        plain = [*map(self.plain_state, pair.signs, pair.amplitudes)]
        interferes, upsilon = self.plan.settings.tag_interference > 0, self.species[UPSILON]
        return mesons, opposites, plain, interferes, follows_mixing, oscillation, isotropic, upsilon


def _oscillation_row(mixing: Oscillation) -> tuple[Any, ...]:
    root, ratio = cmath.sqrt(1 - mixing.z**2), mixing.q_over_p
    return mixing.delta_m, mixing.delta_gamma, root * ratio, root / ratio, mixing.z, mixing.bound


def pair_tables(plan: Plan) -> dict[str, NDArray[Any]]:
    builder = _Builder(plan)
    mesons = [builder.meson(name) for name in builder.mesons]
    pairs = [builder.pair(pair) for pair in plan.production.pairs]
    return {
        "pairs": np.array(pairs, PAIR),
        "pair_edges": np.cumsum([0.0, *(pair.share for pair in plan.production.pairs)]),
        "mesons": np.array(mesons, MESON),
        "states": np.array(builder.states, STATE),
        "state_edges": np.cumsum([0.0, *builder.weights]),
        "oscillations": np.array([*map(_oscillation_row, builder.oscillations)], OSCILLATION),
    }
