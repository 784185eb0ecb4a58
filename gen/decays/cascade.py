"""Decays everything below an event's heads: the two B mesons, or the primary hadrons of the continuum."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from y4s.core import random
from y4s.core.constants import C_LIGHT
from y4s.core.errors import Y4SWarning
from y4s.core.fourvector import boost_from, momentum_of, moved, position_of, set_momentum, spatial
from y4s.core.jit import inlined, kernel
from y4s.core.jit.prefetch import prefetch_after
from y4s.core.records import PARTICLE, Floats, Integers, Jagged, Record, Records
from y4s.gen.decays import layout, spin
from y4s.gen.decays.curves import CURVE, draw
from y4s.gen.decays.hadronisation.strings import Tables, hadron_tables, hadronise
from y4s.gen.decays.layout import B_DECAY, MAX_PARTICLES, MAX_PRODUCTS
from y4s.gen.decays.masses import CLOSED, STABLE, pick_channel, pick_resonances
from y4s.gen.decays.models.dalitz import isobars
from y4s.gen.decays.models.helicity import PHOTON, helicity_terms, spin_at_decay
from y4s.gen.decays.models.semileptonic import semileptonic
from y4s.gen.decays.models.weighted import lepton_pair, weighted
from y4s.gen.decays.phase_space import back_to_back, phase_space
from y4s.gen.decays.radiation import radiate

__all__ = ["B_DECAY", "FAILED", "Cascade"]

FAILED = 1  # the status of an event whose heads could not be decayed; they are left without daughters
_ATTEMPTS = 50  # at one event
_TOLERATED = 1e-3  # weights above their maximum, or fresh starts, an event, before we warn
_ROOM = MAX_PARTICLES - MAX_PRODUCTS  # rows that may be spoken for before a decay
_LONG_LIVED = 1000.0  # ps; without secondary lifetimes, only particles that live this long fly


@inlined
def _followed_states(species: Records, channels: Records, product: Record, its_channel: int) -> int:
    """2J + 1 if a product's decay will read its spin, else 1."""
    return (
        species[product.species].two_spin + 1 if its_channel >= 0 and channels[its_channel].reads_spin else 1
    )


@inlined
def _add_daughters(
    rows: Records, base: int, index: int, count: int, products: Records, n: int, time: float
) -> None:
    """Boost the products to the laboratory, at the end of their parent's flight of that proper time."""
    parent = rows[base + index]
    parent.first_daughter, parent.n_daughters = count, n
    frame, mass = momentum_of(parent), parent.mass
    x, y, z = moved(position_of(parent), spatial(frame), C_LIGHT * time * (1.0 / mass))
    t, side = parent.t + frame[0] * time * (1.0 / mass), parent.side
    for i in range(n):
        product = products[i]
        row = rows[base + count + i]
        row.first_daughter, row.n_daughters, row.radiated = 0, 0, False
        set_momentum(row, boost_from(momentum_of(product), frame, mass))
        row.mass, row.x, row.y, row.z, row.t = product.mass, x, y, z, t
        row.pdg, row.species, row.charge = product.pdg, product.species, product.charge
        row.mother, row.side = index, side


@inlined
def _enqueue(work: Record, index: int, channel: int, waits: bool) -> None:
    """Without a branch: whether a particle decays is too random for the processor to predict."""
    work.channels[index] = channel
    work.queue[work.n_queued] = work.last[work.n_last] = index
    decays = channel != STABLE
    work.n_queued += decays & (not waits)
    work.n_last += decays & waits


@inlined
def _next_parent(work: Record) -> tuple[int, bool]:
    """Its index, and whether it is polarised. Those go first."""
    if work.n_pending > 0:
        work.n_pending -= 1
        return work.pending[work.n_pending], True
    work.n_served += 1
    return work.queue[work.n_served - 1], False


@inlined
def _mark_radiated(row: Record, photon: int) -> None:
    row.species, row.pdg, row.charge, row.mass, row.radiated = photon, PHOTON, 0, 0.0, True


@inlined
def _two_photons(rng: Record, photon: int, mass: float, products: Records) -> None:
    for i in range(2):
        products[i].species, products[i].pdg, products[i].charge, products[i].mass = photon, PHOTON, 0, 0.0
    back_to_back(products[0], products[1], mass, random.direction(rng))


@inlined
def _flight_time(rng: Record, lifetime: float, shortest: float) -> float:
    """It is drawn even where it is then left out, so that the other flights stay the same."""
    return lifetime * random.exponential(rng) * (lifetime >= shortest) if lifetime > 0.0 else 0.0


@inlined
def _start_event(
    rng: Record, species: Records, tickets: Records, channels: Records,
    heads: Records, b_decays: Records, event: int, rows: Records, base: int, work: Record,
) -> bool:  # fmt: skip
    """The heads without a B_DECAY choose their channels here. False if one finds none."""
    work.n_pending = work.n_queued = work.n_served = work.n_last = 0
    prefetch_after(heads[event])
    rows[base], fits = heads[event, 0], True
    for i in range(heads[event, 0].n_daughters):
        head = rows[base + i + 1] = heads[event, i + 1]
        own = species[head.species]
        if i >= b_decays.shape[1]:
            chosen = pick_channel(rng, own, tickets, channels, head.mass)
            fits &= chosen != CLOSED
            _enqueue(work, i + 1, chosen, channels[max(chosen, 0)].two_photons)
        elif b_decays[event, i].channel >= 0:
            _enqueue(work, i + 1, own.first_channel + b_decays[event, i].channel, False)
    return fits


@inlined
def _list_daughters(
    rng: Record, species: Records, curves: Records, channel: Record, mass: float, products: Records
) -> None:
    """A line's daughters at their least masses. A lone one, as in K0 → K_S, takes its parent's."""
    for i in range(channel.n_daughters):
        products[i].species = channel.daughters[i]
        products[i].mass = species[channel.daughters[i]].mass_min if channel.n_daughters > 1 else mass
    if channel.sets_mass:
        products[0].mass = draw(rng, curves[channel.curve], 1.0)


@inlined
def _identify(
    rng: Record,
    species: Records,
    tickets: Records,
    channels: Records,
    has_channels: bool,
    products: Records,
    n: int,
    work: Record,
) -> bool:
    """Give the products their codes and charges, and channels if they have none. False if one is closed."""
    fits = True
    for i in range(n):
        daughter = species[products[i].species]
        products[i].pdg, products[i].charge = daughter.pdg, daughter.charge
        if not has_channels:
            work.next_channels[i] = pick_channel(rng, daughter, tickets, channels, products[i].mass)
            fits &= work.next_channels[i] != CLOSED
    return fits


@kernel
def _decay_events(
    species: Records, tickets: Records, channels: Records, curves: Records, numbers: Floats, hadrons: Tables,
    photon: int, shortest_flight: float, fsr: bool,
    heads: Records, b_decays: Records, seed: int, first_event: int,
    streams: Records, works: Records, terms: Records, products: Records,
    rows: Records, offsets: Integers, status: NDArray[np.int8], done: int,
) -> int:  # fmt: skip
    """Go on from event `done` until all are made or `rows` is nearly full. Returns how many are made.

    It calls every model itself, because Numba compiles a routine again in each caller above it.
    """
    rng, flight, radiation, work = streams[0], streams[1], streams[2], works[0]
    n_settled = b_decays.shape[1]
    for event in range(done, len(heads)):
        base = offsets[event]
        if base + MAX_PARTICLES > len(rows):
            return event
        random.start(rng, seed, first_event + event, random.DECAYS, 0)
        random.start(flight, seed, first_event + event, random.FLIGHT, 0)
        random.start(radiation, seed, first_event + event, random.RADIATION, 0)
        count, attempts = 0, 0
        while count == 0 or work.n_served < work.n_queued or work.n_pending > 0:
            if count == 0:  # the start, or a fresh one after a decay that did not fit
                fits = _start_event(rng, species, tickets, channels, heads, b_decays, event, rows, base, work)
                count, attempts = 1 + int(heads[event, 0].n_daughters), attempts + 1
                if attempts > _ATTEMPTS:
                    status[event] = FAILED
                    break
                count *= fits
                continue

            index, is_polarised = _next_parent(work)
            parent, channel = rows[base + index], channels[work.channels[index]]
            own, mass, kind, n = species[parent.species], parent.mass, channel.kind, channel.n_daughters

            # The daughters, their masses and their own channels.
            if kind == layout.HADRONISE:
                n = hadronise(rng, hadrons, species, curves, channel.start, mass, products)
            else:
                _list_daughters(rng, species, curves, channel, mass, products)
            fits = n > 0 and channel.threshold < mass and count + 2 * (n + work.n_last) <= _ROOM
            if fits and channel.has_broad:
                fits = pick_resonances(rng, species, tickets, channels, curves, channel, mass, products, work)
            if not (
                fits and _identify(rng, species, tickets, channels, channel.has_broad, products, n, work)
            ):
                count = 0
                continue

            # Their momenta in the parent's rest frame.
            states, first_states, second_states, n_terms = own.two_spin * is_polarised + 1, 1, 1, 0
            if channel.gives_spin:
                first_states = _followed_states(species, channels, products[0], work.next_channels[0])
                second_states = _followed_states(species, channels, products[1], work.next_channels[1])
            needs_turning = states * first_states * second_states > 1 or kind == layout.SEMILEPTONIC
            if kind == layout.HELICITY and needs_turning:
                n_terms = helicity_terms(numbers, channel, mass, products, terms)
                if index <= n_settled:
                    n_terms = spin_at_decay(b_decays[event, index - 1], terms, n_terms)
            elif kind == layout.HADRONISE:
                pass
            elif n == 2:
                back_to_back(products[0], products[1], mass, random.direction(rng))
            elif n == 1:
                set_momentum(products[0], (mass, 0.0, 0.0, 0.0))
            elif kind == layout.PHASE_SPACE:
                n_terms = 0 if phase_space(rng, mass, products, n) else -1
            elif kind == layout.ISOBARS:
                isobars(rng, numbers, channel, mass, products, work)
            elif kind == layout.LEPTON_PAIR:
                lepton_pair(rng, curves, channel, mass, products)
            elif kind == layout.SEMILEPTONIC:
                two_spin = species[products[0].species].two_spin
                n_terms = semileptonic(rng, curves, numbers, channel, two_spin, mass, products, terms)
            else:
                n_terms = weighted(rng, numbers, channel, mass, products, terms, work)
            joint_states = (work.n_states // states if is_polarised else 1) * first_states * second_states
            if n_terms < 0 or joint_states > layout.MAX_JOINT_STATES:
                count = 0
                continue
            if needs_turning:
                spin.orient(rng, work, terms, n_terms, states, first_states, second_states, products, n)

            n_listed = n
            if fsr and channel.radiates:
                n = radiate(radiation, mass, products, n)

            if index <= n_settled:
                time = b_decays[event, index - 1].proper_time
            else:
                time = _flight_time(flight, own.lifetime, shortest_flight)
            _add_daughters(rows, base, index, count, products, n, time)
            for i in range(n_listed, n):
                _mark_radiated(rows[base + count + i], photon)
            for i in range(n_listed):
                if (first_states if i == 0 else second_states if i == 1 else 1) > 1:
                    work.channels[count + i] = work.next_channels[i]
                    spin.push(work, count + i, parent, products[i], rows[base + count + i])
                else:
                    its_channel = work.next_channels[i]
                    _enqueue(work, count + i, its_channel, channels[max(its_channel, 0)].two_photons)
            count += n
        for i in range(work.n_last * (attempts <= _ATTEMPTS)):
            parent = rows[base + work.last[i]]
            _two_photons(rng, photon, parent.mass, products)
            time = _flight_time(flight, species[parent.species].lifetime, shortest_flight)
            _add_daughters(rows, base, work.last[i], count, products, 2, time)
            count += 2
        prefetch_after(rows[base : base + count])
        work.redrawn += 1 < attempts <= _ATTEMPTS
        offsets[event + 1] = base + count
    return len(heads)


class Cascade:
    """Decays events by a compiled table. One object serves any number of threads.

    `violations` counts the accept-reject weights that were found above their maximum.
    """

    def __init__(self, arrays: Mapping[str, NDArray[Any]], secondary_lifetimes: bool, fsr: bool) -> None:
        species = arrays["species"].view(layout.SPECIES)
        self._tables = (
            species,
            arrays["tickets"].view(layout.TICKET),
            arrays["channels"].view(layout.CHANNEL),
            arrays["curves"].view(CURVE),
            arrays["numbers"],
            hadron_tables(arrays),
            int(np.argmax(species["pdg"] == PHOTON)),
            0.0 if secondary_lifetimes else _LONG_LIVED,
            fsr,
        )
        self.violations = 0

    def run(
        self, heads: Records, b_decays: Records, seed: int, first_event: int
    ) -> tuple[Jagged, NDArray[np.int8]]:
        """Each event's particles and status.

        A row of `heads` has the event's first particle, then that one's `n_daughters`. A row of `b_decays`
        has what is settled about those: it has both Bs, but none of the continuum's hadrons.
        """
        n_events, done = len(heads), 0
        rows = np.empty(64 * n_events + 2 * MAX_PARTICLES, PARTICLE)
        offsets, status = np.zeros(n_events + 1, np.int64), np.zeros(n_events, np.int8)
        work, terms = np.zeros(1, layout.WORK), np.zeros(layout.MAX_STATES**2, layout.TERM)
        inputs = *self._tables, heads, b_decays, seed, first_event
        scratch = random.new_streams(3), work, terms, np.zeros(MAX_PRODUCTS, PARTICLE)
        while (done := _decay_events(*inputs, *scratch, rows, offsets, status, done)) < n_events:
            rows, full = np.empty(2 * len(rows), PARTICLE), rows
            rows[: len(full)].view(np.uint8)[:] = full.view(np.uint8)
        self.violations += (violations := int(work["violations"][0]))
        if violations > 2 + _TOLERATED * n_events:
            message = (
                "A decay model's weight exceeds its maximum, which flattens the peaks of its distribution."
            )
            warnings.warn(
                f"{message} Is a Dalitz or τ model given a broad particle?", Y4SWarning, stacklevel=2
            )
        if work["redrawn"][0] > 2 + _TOLERATED * n_events:
            message = (
                "Events whose decays did not fit were drawn again, which lowers the branching fractions of "
                "those decays. Is a channel at its threshold, or a chain very long?"
            )
            warnings.warn(message, Y4SWarning, stacklevel=2)
        return Jagged(rows[: offsets[-1]], offsets), status
