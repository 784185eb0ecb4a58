"""What a signal decay to two vectors was generated with, in the terms of the angular fit."""

import cmath
import math
from collections.abc import Mapping
from typing import Any

from y4s.gen.decay_table import Channel, DecayTable, Species
from y4s.gen.decays.models.helicity import from_polar
from y4s.gen.pair.channels import FinalState

# A vector's two daughters either have no helicity along their axis, or one unit of it.
_ANALYSERS = {"VSS": "scalars", "VLL": "leptons", "VSP_PWAVE": "leptons"}


def _analyser(table: DecayTable, name: str) -> str | None:
    found = {_ANALYSERS.get(channel.model) for channel in table[name].channels}
    return found.pop() if len(found) == 1 else None


def _helicities(b: Species, channel: Channel, state: FinalState) -> tuple[complex, ...]:
    """H₊, H₀ and H₋ of the B⁰. A B̄⁰ has H₊ and H₋ exchanged."""
    if state.timing:
        return state.timing.from_b0
    return tuple(from_polar(channel.arguments))[:: 1 if b.pdg > 0 else -1]


def _described(table: DecayTable, b: Species, state: FinalState) -> dict[str, Any] | None:
    channel = state.channel
    analysers = [_analyser(table, name) for name in channel.daughters]
    if channel.model not in ("SVV_CP", "SVV_HELAMP") or None in analysers:
        return None
    if not (state.timing or state.flavour):
        return None  # an eigenstate whose two flavours do not interfere
    plus, zero, minus = _helicities(b, channel, state)
    parallel, perpendicular = (plus + minus) / math.sqrt(2), (plus - minus) / math.sqrt(2)
    total = abs(plus) ** 2 + abs(zero) ** 2 + abs(minus) ** 2
    values = {"f_0": abs(zero) ** 2 / total, "f_perp": abs(perpendicular) ** 2 / total}
    for name, amplitude in ("delta_par", parallel), ("delta_perp", perpendicular):
        values[name] = cmath.phase(amplitude * (zero.conjugate() or 1))
    if state.timing:  # λ of the longitudinal amplitude is exp(−2iφ1)
        phase, _, eta = channel.arguments[:3]
        values |= {"sin_2phi1": eta * math.sin(2 * phase), "cos_2phi1": eta * math.cos(2 * phase)}
    return {"analysers": analysers} | {name: round(value, 9) for name, value in values.items()}


def two_vectors(table: DecayTable, signals: Mapping[str, list[FinalState]]) -> dict[str, Any] | None:
    """None unless all of the signal's lines are such decays, with one set of amplitudes."""
    found = [_described(table, table[name], state) for name, states in signals.items() for state in states]
    return found[0] if found and all(each == found[0] for each in found) else None
