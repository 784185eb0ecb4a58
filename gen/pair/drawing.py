"""The Υ(4S) and its two B mesons: beams, directions, channels, flavours and the two decay times.

Two final states with the amplitudes (a₁, b₁) and (a₂, b₂) from a B⁰ and a B̄⁰ have the rate
exp(−(t₁ + t₂)/τ) |g₊(Δt) (a₁b₂ − b₁a₂) + g₋(Δt) (|q/p| b₁b₂ − |p/q| a₁a₂)|²,  Δt = t₁ − t₂,
where g₊ = cos(ΔmΔt/2) and g₋ = i sin(ΔmΔt/2) for ΔΓ = 0. Mixing and every CP model are cases of it.
"""

import math
from typing import NamedTuple

import numpy as np

from y4s.core import random
from y4s.core.beams import Beams, collision_momentum
from y4s.core.constants import C_LIGHT
from y4s.core.jit import inlined, kernel, routine
from y4s.core.maths.fourvector import (
    Vector3,
    Vector4,
    boost_from,
    boost_to,
    breakup_momentum,
    invariant_mass,
    momentum_of,
    moved,
    on_shell,
    perpendiculars,
    position_of,
    scaled,
    set_momentum,
    spatial,
    unit,
)
from y4s.core.records import NEITHER, Floats, Record, Records, record_type

NONE = -1  # in place of an index
MAX_TRIES = 20_000  # for the decay times; a pair needs two on average
UPSILON_CODE = 300553

BEAMS = record_type(
    ("energies", "f8", (2,)),  # electron, positron
    ("spreads", "f8", (2,)),
    ("directions", "f8", (2, 4)),  # each beam's four-momentum for 1 GeV
    ("axis", "f8", (3,)),  # of the beams in the centre-of-mass frame
    ("ip_position", "f8", (3,)),
    ("ip_size", "f8", (3,)),
)

# Arrays of two hold the signal, then the tag.
PAIR = record_type(
    ("mesons", "i8", (2,)),
    ("opposites", "i8", (2,)),  # the meson of the other flavour, or NONE if the flavour is fixed
    ("plain_states", "i8", (2,)),  # the states that set the times if neither B has a CP model
    ("interferes", "?"),  # then the channels' own amplitudes set them, and the flavours
    ("follows_mixing", "i1", (2,)),  # after a CP model this B is named by the flavour that mixing gives it
    ("oscillation", "i8"),  # NONE: independent times
    ("isotropic", "?"),
    ("upsilon", "i8"),  # its species
)

# A B or an alias of one. Its states are first..end; those from first_cp on have a CP model.
MESON = record_type(
    ("species", "i8"),
    ("pdg", "i8"),
    ("charge", "i8"),
    ("mass", "f8"),
    ("lifetime", "f8"),
    ("first", "i8"),
    ("first_cp", "i8"),
    ("end", "i8"),
)

# One channel of a meson. The first two states are no channels, but a pure B⁰ and a pure B̄⁰.
PURE_B0, PURE_ANTI_B0 = 0, 1
STATE = record_type(
    ("channel", "i8"),  # its position among the species' channels; NONE leaves the B undecayed
    ("mode", "i8"),
    ("flavour", "i8"),
    ("oscillation", "i8"),  # NONE without a CP model
    ("twin", "i8"),  # the conjugate final state of an SSD_CP line
    ("twin_share", "f8"),
    ("n_amplitudes", "i8"),
    ("a", "c16", (3,)),  # from a B⁰ and from a B̄⁰; their squares add up to 1
    ("b", "c16", (3,)),
)

OSCILLATION = record_type(
    ("delta_m", "f8"),
    ("delta_gamma", "f8"),  # over Γ
    ("to_anti_b0", "c16"),  # |q/p| √(1 − z²)
    ("to_b0", "c16"),  # |p/q| √(1 − z²)
    ("z", "c16"),
    ("bound", "f8"),  # of `_rate`
)

# What has been drawn for one event.
DRAW = record_type(("mesons", "i8", (2,)), ("states", "i8", (2,)), ("pdg", "i8", (2,)), ("times", "f8", (2,)))

TRUTH = record_type(
    ("points", "f8", (2, 3)), ("mode", "i4"), ("flavour", "i1"), ("failed", "?")  # points: of the two decays
)  # fmt: skip


class Evolution(NamedTuple):
    plus: complex  # g₊
    minus: complex  # g₋


class PairTables(NamedTuple):
    pairs: Records
    mesons: Records
    states: Records
    oscillations: Records
    pair_edges: Floats  # the running sums of the weights; see `_pick`
    state_edges: Floats


PAIR_TYPES = dict(zip(PairTables._fields, (PAIR, MESON, STATE, OSCILLATION, float, float), strict=True))


def beams_record(beams: Beams) -> Records:
    energies = beams.electron_energy, beams.positron_energy
    spreads = beams.electron_spread, beams.positron_spread
    tilts = beams.electron_tilt, beams.positron_tilt
    directions = collision_momentum(1.0, 0.0, tilts), collision_momentum(0.0, 1.0, tilts)
    axis = unit(spatial(boost_to(directions[0], beams.momentum, beams.sqrt_s)))
    return np.array([(energies, spreads, directions, axis, beams.ip_position, beams.ip_size)], BEAMS)


@routine
def _pick(rng: Record, edges: Floats, first: int, end: int) -> int:
    """An index in first..end; index i has the weight edges[i + 1] − edges[i]."""
    target = edges[first] + random.uniform(rng) * (edges[end] - edges[first])
    count = end - first
    while count > 1:  # a bisection without branches to mispredict
        half = count >> 1
        first += half * (edges[first + half] <= target)
        count -= half
    return first


@routine
def _evolution(oscillation: Record, dt: float, lifetime: float) -> Evolution:
    """g₊ and g₋, divided by the growth exp(|ΔΓ Δt|/4) that the proposal for Δt already holds."""
    phase, growth = 0.5 * oscillation.delta_m * dt, 0.5 * oscillation.delta_gamma * dt / lifetime
    light = complex(math.cos(phase), math.sin(phase))
    heavy = light.conjugate()
    if growth > 0.0:
        light *= math.exp(-growth)
    elif growth < 0.0:
        heavy *= math.exp(growth)
    return Evolution(0.5 * (light + heavy), 0.5 * (light - heavy))


@routine
def _amplitude(oscillation: Record, g: Evolution, one: Record, i: int, other: Record, j: int) -> complex:
    ab, ba = one.a[i] * other.b[j], one.b[i] * other.a[j]
    mixed = oscillation.to_anti_b0 * one.b[i] * other.b[j] - oscillation.to_b0 * one.a[i] * other.a[j]
    return g.plus * (ab - ba) + g.minus * (mixed + oscillation.z * (ab + ba))


@routine
def _rate(oscillation: Record, g: Evolution, one: Record, other: Record, n_other: int) -> float:
    """Summed over the helicities of one B and the first `n_other` of the other."""
    rate = 0.0
    for i in range(one.n_amplitudes):
        for j in range(n_other):
            amplitude = _amplitude(oscillation, g, one, i, other, j)
            rate += amplitude.real**2 + amplitude.imag**2
    return rate


@routine
def _propose_states(rng: Record, tables: PairTables, pair: Record, draw: Record) -> None:
    """Draw anew what a CP model leaves to the amplitude: the other B's flavour, and f or f̄."""
    mesons, states, edges = tables.mesons, tables.states, tables.state_edges
    both = states[draw.states[0]].oscillation != NONE and states[draw.states[1]].oscillation != NONE
    for side in range(2):
        meson = mesons[draw.mesons[side]]
        if states[draw.states[side]].oscillation != NONE:
            if both and side == 1:  # coherence favours some CP states of the tag over others
                draw.states[side] = _pick(rng, edges, meson.first_cp, meson.end)
            if random.uniform(rng) < states[draw.states[side]].twin_share:
                draw.states[side] = states[draw.states[side]].twin
        elif pair.opposites[side] != NONE:
            draw.mesons[side] = pair.opposites[side] if random.uniform(rng) < 0.5 else pair.mesons[side]
            meson = mesons[draw.mesons[side]]
            draw.states[side] = _pick(rng, edges, meson.first, meson.first_cp)
            draw.pdg[side] = meson.pdg


@routine
def _finish_cp_decay(
    rng: Record, oscillation: Record, g: Evolution, states: Records, draw: Record, side: int, rename: bool,
    b_decay: Record,
) -> None:  # fmt: skip
    """The helicity amplitudes at this B's decay, and the flavour by which it is named."""
    own, other = states[draw.states[side]], states[draw.states[1 - side]]
    if own.n_amplitudes > 1:
        target, j = random.uniform(rng) * _rate(oscillation, g, own, other, other.n_amplitudes), 0
        while j + 1 < other.n_amplitudes and _rate(oscillation, g, own, other, j + 1) < target:
            j += 1
        for i in range(own.n_amplitudes):
            b_decay.amplitudes[i] = _amplitude(oscillation, g, own, i, other, j)
    if rename:  # such a final state has no flavour; this one keeps the other B's asymmetry in every event
        as_b0 = _rate(oscillation, g, states[PURE_B0], other, other.n_amplitudes)
        as_anti_b0 = _rate(oscillation, g, states[PURE_ANTI_B0], other, other.n_amplitudes)
        sign = 1 if random.uniform(rng) * (as_b0 + as_anti_b0) < as_b0 else -1
        draw.pdg[side] = sign * abs(draw.pdg[side])


@routine
def _draw_decays(rng: Record, tables: PairTables, pair: Record, draw: Record, b_decays: Records) -> bool:
    """Both channels, then the times and whatever flavour they leave open. False if no time was accepted."""
    mesons, states, index, n_cp = tables.mesons, tables.states, pair.oscillation, 0
    for side in range(1, -1, -1):  # the signal comes last, so that its model's Δm holds
        meson = mesons[pair.mesons[side]]
        draw.mesons[side], draw.pdg[side] = pair.mesons[side], meson.pdg
        draw.states[side] = _pick(rng, tables.state_edges, meson.first, meson.end)
        draw.times[side] = meson.lifetime * random.exponential(rng)
        if draw.states[side] >= meson.first_cp:
            index, n_cp = states[draw.states[side]].oscillation, n_cp + 1
    if index == NONE:
        return True
    oscillation, lifetime = tables.oscillations[index], mesons[pair.mesons[0]].lifetime
    for _ in range(MAX_TRIES):
        if n_cp or pair.interferes:
            _propose_states(rng, tables, pair, draw)
        dt = lifetime * random.exponential(rng) / (1.0 - 0.5 * abs(oscillation.delta_gamma))
        dt = dt if random.uniform(rng) < 0.5 else -dt
        timed = draw.states if n_cp or pair.interferes else pair.plain_states
        g, signal, tag = _evolution(oscillation, dt, lifetime), states[timed[0]], states[timed[1]]
        if oscillation.bound * random.uniform(rng) < _rate(oscillation, g, signal, tag, tag.n_amplitudes):
            break
    else:
        return False
    earlier = min(draw.times[0], draw.times[1])  # exponential with τ/2, whatever Δt is
    draw.times[0], draw.times[1] = earlier + max(dt, 0.0), earlier + max(-dt, 0.0)
    for side in range(2):
        if states[draw.states[side]].oscillation != NONE:
            rename = pair.follows_mixing[side] == 1 or (side == 1 and n_cp == 2 and pair.opposites[1] != NONE)
            _finish_cp_decay(rng, oscillation, g, states, draw, side, rename, b_decays[side])
        g = Evolution(g.plus, -g.minus)  # seen from the tag, Δt has the other sign
    return True


@routine
def _total(beams: Record, electron: float, positron: float) -> Vector4:
    e, p = beams.directions[0], beams.directions[1]
    return electron + positron, electron * e[1] + positron * p[1], 0.0, electron * e[3] + positron * p[3]


@routine
def _collide(rng: Record, beams: Record, threshold: float) -> Vector4:
    """The Υ(4S)'s four-momentum: Gaussian beam energies, given that they reach the threshold."""
    for _ in range(100):  # the nominal energies reach it, so each try succeeds more often than not
        electron = beams.energies[0] + beams.spreads[0] * random.normal(rng)
        total = _total(beams, electron, beams.energies[1] + beams.spreads[1] * random.normal(rng))
        if invariant_mass(total) > threshold:
            return total
    return _total(beams, beams.energies[0], beams.energies[1])


@routine
def _b_direction(rng: Record, axis: Vector3) -> Vector3:
    """sin²θ about the axis."""
    a, b, c = random.uniform(rng), random.uniform(rng), random.uniform(rng)
    cosine = 2.0 * max(min(a, b), min(max(a, b), c)) - 1.0  # the median of three has the density 1 − cos²θ
    sine, (cos_phi, sin_phi) = math.sqrt(1.0 - cosine * cosine), random.azimuth(rng)
    u, v = perpendiculars(axis)
    return moved(moved(scaled(axis, cosine), u, sine * cos_phi), v, sine * sin_phi)


@routine
def place(head: Record, momentum: Vector4, mass: float, point: Vector3) -> None:
    set_momentum(head, momentum)
    head.mass = mass
    head.x, head.y, head.z = point


@inlined
def place_collision(rng: Record, beams: Record, threshold: float, root: Record) -> None:
    """Give an event's first particle the beams' momentum, and a point in the luminous region."""
    total = _collide(rng, beams, threshold)
    point = (
        beams.ip_position[0] + beams.ip_size[0] * random.normal(rng),
        beams.ip_position[1] + beams.ip_size[1] * random.normal(rng),
        beams.ip_position[2] + beams.ip_size[2] * random.normal(rng),
    )
    place(root, total, invariant_mass(total), point)
    root.mother, root.first_daughter, root.side = NONE, 1, NEITHER


@kernel
def make_pairs(
    all_beams: Records, tables: PairTables, seed: int, first_event: int, streams: Records, draws: Records,
    heads: Records, b_decays: Records, truths: Records,
) -> None:  # fmt: skip
    """Fill each event's Υ(4S), signal B and tag B, and say how the Bs decay. The outputs come zeroed."""
    beams, rng, draw, mesons, states = all_beams[0], streams[0], draws[0], tables.mesons, tables.states
    axis = beams.axis[0], beams.axis[1], beams.axis[2]
    for event in range(len(heads)):
        truth = truths[event]
        random.start(rng, seed, first_event + event, random.PAIR, 0)
        pair = tables.pairs[_pick(rng, tables.pair_edges, 0, len(tables.pairs))]
        truth.failed = not _draw_decays(rng, tables, pair, draw, b_decays[event])
        truth.mode, truth.flavour = states[draw.states[0]].mode, states[draw.states[0]].flavour

        random.start(rng, seed, first_event + event, random.BEAMS, 0)
        masses = mesons[draw.mesons[0]].mass, mesons[draw.mesons[1]].mass
        upsilon = heads[event, 0]
        place_collision(rng, beams, masses[0] + masses[1], upsilon)
        upsilon.pdg, upsilon.species, upsilon.n_daughters = UPSILON_CODE, pair.upsilon, 2
        total, mass, point = momentum_of(upsilon), upsilon.mass, position_of(upsilon)

        direction = random.direction(rng) if pair.isotropic else _b_direction(rng, axis)
        in_cms = scaled(direction, breakup_momentum(mass, masses[0], masses[1]))
        for side in range(2):
            meson, head, b_decay = mesons[draw.mesons[side]], heads[event, side + 1], b_decays[event, side]
            momentum = boost_from(on_shell(in_cms, meson.mass), total, mass)
            place(head, momentum, meson.mass, point)
            head.pdg, head.species = draw.pdg[side], meson.species
            head.charge, head.side = meson.charge, side + 1
            b_decay.channel, b_decay.proper_time = states[draw.states[side]].channel, draw.times[side]
            for i in range(3):
                truth.points[side, i] = point[i] + C_LIGHT * draw.times[side] / meson.mass * momentum[i + 1]
            in_cms = scaled(in_cms, -1.0)
