"""The Δt distribution of each signal mode, in a form from which a fit can tell whether it models it.

docs/generator.md lists the keys. `departures` is empty where a mode follows the textbook rate of its kind.
"""

import collections
import json
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from y4s.gen.files.cp_models import Oscillation, Timing, flavour_timing
from y4s.gen.pair.channels import BChannels
from y4s.gen.pair.production import Pair, PairProduction

SHARE_TOLERANCE = 0.002  # of a flavour's share; 10⁶ events measure it to a fifth of this
MOST_CP_TAGS = 0.02  # the share of tags with a CP model that counts as none; the master table's is 0.007


class _Line(NamedTuple):
    """One way to make a signal mode."""

    share: float  # of all events
    pair: Pair
    flavour: int  # as in the column
    timing: Timing | None  # None if the Bs do not oscillate
    twin: Timing | None
    signal_sign: int  # +1 for a B⁰ or B⁺; 0 where a CP model takes no notice of it
    tag_sign: int  # 0 where a CP model draws it anew


def common(values: list[float]) -> float | None:
    return round(values[0], 12) + 0.0 if values and max(values) - min(values) < 1e-9 else None


def _lines(pair: Pair, channels: BChannels) -> Iterator[tuple[int, _Line]]:
    signal_sign, tag_sign = pair.signs
    states = channels.states[pair.names[0]]
    plain = flavour_timing(pair.oscillation, signal_sign, pair.amplitudes[0]) if pair.oscillation else None
    if not states:
        yield -1, _Line(pair.share, pair, signal_sign, plain, None, signal_sign, tag_sign)
    for state in states:
        share = pair.share * state.channel.fraction
        if state.timing is None:
            yield state.mode, _Line(share, pair, state.flavour, plain, None, signal_sign, tag_sign)
        elif state.timing.strength:
            twin = None if state.twin is None else states[state.twin].timing
            fixed = 0 if channels.has_flavour_decay(pair.opposites[1]) else tag_sign
            yield state.mode, _Line(share, pair, state.flavour, state.timing, twin, 0, fixed)


def _rates(line: _Line, lifetime: float) -> dict[tuple[int, int], float]:
    """By final state (−1 for the twin) and tag flavour, integrated over time."""
    states = {sign: timing for sign, timing in ((1, line.timing), (-1, line.twin)) if timing}
    return {(sign, tag): timing.integral(tag, lifetime) for sign, timing in states.items() for tag in (1, -1)}


def _fixes_flavours(lines: list[_Line], lifetime: float) -> bool:
    """Whether the file's fractions give the flavours other shares than the oscillation does."""
    total, excess = sum(line.share for line in lines), collections.defaultdict[int, float](float)
    for line in lines:
        if line.timing and line.tag_sign:
            rates = _rates(line, lifetime)
            b0_tags = sum(rate for (_, tag), rate in rates.items() if tag > 0) / sum(rates.values())
            excess[line.signal_sign] += line.share * ((line.tag_sign > 0) - b0_tags)
    # An eigenstate without a CP model has no asymmetry only if both flavours decay to it equally often.
    uneven = sum(line.share * line.signal_sign for line in lines if line.timing and not line.flavour) / 2
    is_symmetric = all(line.timing is None or line.timing.oscillation.q_over_p == 1 for line in lines)
    return max(sum(map(abs, excess.values())), abs(uneven) * is_symmetric) > SHARE_TOLERANCE * total


def _suppressed(timing: Timing) -> float:
    small, large = sorted((abs(timing.from_b0[0]), abs(timing.from_anti_b0[0])))
    return small / large


def _oscillation_values(oscillations: list[Oscillation]) -> dict[str, float | None]:
    """z has the PDG's sign, which is that of VSS_BMIX, and the opposite of SSD_CP's."""
    known = oscillations or [Oscillation(0.0)]
    return {
        "delta_m": common([each.delta_m for each in oscillations]),
        "dgamma_over_gamma": common([each.delta_gamma for each in known]),
        "q_over_p": common([each.q_over_p for each in known]),
        "re_z": common([-each.z.real for each in known]),
        "im_z": common([-each.z.imag for each in known]),
    }


def _departures(lines: list[_Line], lifetime: float) -> Iterator[tuple[str, str]]:
    for line in lines:
        if (timing := line.timing) is None:
            yield "no_mixing", f"neutral Bs that do not mix ({line.pair.line.model})"
            continue
        oscillation = timing.oscillation
        if oscillation.delta_gamma:
            yield "dgamma", f"ΔΓ/Γ = {oscillation.delta_gamma:g}"
        if not math.isclose(oscillation.q_over_p, 1):
            yield "q_over_p", f"|q/p| = {oscillation.q_over_p:g}"
        if oscillation.z:
            yield "z", f"CPT violation, with |z| = {abs(oscillation.z):.3g}"
        if line.flavour and (ratio := _suppressed(timing)):
            yield "suppressed", f"a suppressed amplitude, {ratio:.3g} of the favoured one"
        if timing.varies:
            yield "angles", "an S and an A that vary over the decay's angles or its Dalitz plot"
    if _fixes_flavours(lines, lifetime):
        yield "flavours", "shares of the flavours that the decay file fixes, and that mixing would not give"


def _coefficients(line: _Line) -> tuple[float, float, float]:
    """S, A and A_ΔΓ. An eigenstate without a CP model is half B⁰ and half B̄⁰, and so has none."""
    if line.timing and (not line.signal_sign or _suppressed(line.timing)):
        return line.timing.coefficients
    return 0.0, -float(line.flavour), 0.0


def _named_coefficients(lines: list[_Line], flavour: int, suffix: str = "") -> dict[str, float | None]:
    rows = [_coefficients(line) for line in lines if line.flavour == flavour] or [(0.0, -flavour, 0.0)]
    columns = zip(*rows, strict=True)
    return {name + suffix: common([*row]) for name, row in zip(("S", "A", "A_dgamma"), columns, strict=True)}


def _is_uniform(lines: list[_Line]) -> bool:
    """Whether all lines have one oscillation, and all that lead to one final state have one S and A."""
    seen: dict[int, tuple[float, float]] = {}
    asymmetries = [(line.flavour, _coefficients(line)[:2]) for line in lines]
    agree = all(math.dist(seen.setdefault(flavour, own), own) < 1e-6 for flavour, own in asymmetries)
    oscillations = [line.timing.oscillation for line in lines if line.timing]
    if 0 < len(oscillations) < len(lines) or len({abs(line.flavour) for line in lines}) > 1:
        return False
    return agree and (not oscillations or None not in _oscillation_values(oscillations).values())


def _mixed_share(lines: list[_Line], lifetime: float) -> float:
    mixed = 0.0
    for line in lines:
        rates = {key: rate for key, rate in _rates(line, lifetime).items() if line.tag_sign in (0, key[1])}
        if not any(rates.values()):
            rates = {(1, line.tag_sign): 1.0}
        alike = sum(rate for (state, tag), rate in rates.items() if state * line.flavour == tag)
        mixed += line.share * alike / sum(rates.values())
    return round(mixed / sum(line.share for line in lines), 6)


def _of_mode(lines: list[_Line], lifetime: float) -> dict[str, Any]:
    timings = [line.timing for line in lines if line.timing]
    values: dict[str, Any] = {"kind": "charged", "coherent": bool(timings)}
    values |= _oscillation_values([timing.oscillation for timing in timings])
    values |= {"S": None, "A": None, "suppressed": 0.0, "mixed_share": None, "departures": {}}
    if not lines[0].pair.is_neutral:
        return values
    values["departures"] = dict(_departures(lines, lifetime))
    if not _is_uniform(lines):
        values["departures"]["several"] = "lines with different oscillations or amplitudes in one mode"
    if not any(line.flavour for line in lines):
        return values | {"kind": "cp"} | _named_coefficients(lines, 0)
    values |= _named_coefficients(lines, -1, "_plus") | _named_coefficients(lines, 1, "_minus")
    ratio = round(max(map(_suppressed, timings), default=0.0), 12)
    kind = "both" if ratio else "flavour"
    return values | {"kind": kind, "suppressed": ratio, "mixed_share": _mixed_share(lines, lifetime)}


def _of_tag(pairs: list[Pair], channels: BChannels) -> dict[str, Any]:
    total = sum(pair.share for pair in pairs)
    states = [(p.share / total * s.channel.fraction, s) for p in pairs for s in channels.states[p.names[1]]]
    share, departures = sum(part for part, state in states if state.timing), {}
    if interfering := sum(part for part, state in states if state.suppressed):
        departures["tag_interference"] = f"tag-side interference, in {interfering:.0%} of the tag Bs"
    if share > MOST_CP_TAGS:
        departures["tag_cp"] = f"tag Bs of which {share:.0%} decay by CP models"
    elif any(pair.amplitudes[1] and all(pair.amplitudes[1]) for pair in pairs):
        departures["tag_cp"] = "tag Bs with a suppressed amplitude"
    return {"cp_share": round(share, 6), "interfering_share": round(interfering, 6), "departures": departures}


def described(production: PairProduction, channels: BChannels) -> dict[str, Any]:
    by_mode = collections.defaultdict(list)
    for pair in production.pairs:
        for mode, line in _lines(pair, channels):
            by_mode[mode, pair.is_neutral].append(line)
    groups: dict[str, dict[str, Any]] = {}
    for (mode, _), lines in sorted(by_mode.items()):
        values = _of_mode(lines, production.tau_b0)
        group = groups.setdefault(json.dumps(values), {"modes": [], "share": 0.0} | values)
        group["modes"].append(mode)
        group["share"] += sum(line.share for line in lines)
    neutral = [pair for pair in production.pairs if pair.is_neutral]
    return {"signal": list(groups.values()), "tag": _of_tag(neutral, channels)}
