"""Decays everything below an event's heads: the two B mesons, or the primary hadrons of the continuum."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from y4s.core import random
from y4s.core.constants import C_LIGHT
from y4s.core.errors import warn
from y4s.core.jit import inlined, kernel
from y4s.core.jit.prefetch import prefetch_after
from y4s.core.maths.fourvector import boost_from, momentum_of, moved, position_of, set_momentum, spatial
from y4s.core.records import PARTICLE, Jagged, Record, Records
from y4s.gen.decays import layout, spin
from y4s.gen.decays.curves import draw
from y4s.gen.decays.hadronisation.strings import hadron_tables, hadronise
from y4s.gen.decays.layout import MAX_PARTICLES, MAX_PRODUCTS
from y4s.gen.decays.masses import CLOSED, STABLE, Tables, pick_channel, pick_resonances
from y4s.gen.decays.models.dalitz import draw_isobars
from y4s.gen.decays.models.exclusive.dilepton import draw_currents
from y4s.gen.decays.models.exclusive.goity_roberts import draw_mesons
from y4s.gen.decays.models.exclusive.leptons import draw_leptons
from y4s.gen.decays.models.exclusive.semileptonic import semileptonic
from y4s.gen.decays.models.helicity import PHOTON, helicity_terms, spin_at_decay
from y4s.gen.decays.models.inclusive.b_to_s import draw_b_to_s
from y4s.gen.decays.models.inclusive.b_to_u import draw_b_to_u
from y4s.gen.decays.models.own.drawing import draw_own
from y4s.gen.decays.models.own.tabulating import police, with_addresses
from y4s.gen.decays.models.partial_waves import draw_waves
from y4s.gen.decays.models.tau import draw_pions
from y4s.gen.decays.models.weighted import flat_q2, lepton_pair, weighted
from y4s.gen.decays.phase_space import back_to_back, phase_space
from y4s.gen.decays.radiation import radiate
from y4s.gen.failures import DECAYS_FAILED
from y4s.gen.settings import ModelDescription

_ATTEMPTS = 50  # at one event
_TOLERATED = 1e-3  # weights above their maximum, or fresh starts, an event, before we warn
_ROOM = MAX_PARTICLES - MAX_PRODUCTS  # rows that may be spoken for before a decay
_LONG_LIVED = 1000.0  # ps; without secondary lifetimes, only particles that live this long fly
_DECAYS, _FLIGHT, _RADIATION = range(3)  # the random streams
_ABOVE_MAXIMUM = (
    "A decay model's weight exceeds its maximum, which flattens the peaks of its distribution. "
    "Is a Dalitz or τ model given a broad particle?"
)
_REDRAWN = (
    "Events whose decays did not fit were drawn again, which lowers the branching fractions of "
    "those decays. Is a channel at its threshold, or a chain very long?"
)


class _Options(NamedTuple):
    photon: int  # its species
    shortest_flight: float  # ps
    fsr: bool


class _Scratch(NamedTuple):
    streams: Records
    work: Records  # one WORK record
    terms: Records
    products: Records


@inlined
def _follow_spins(tables: Tables, products: Records, n: int, work: Record) -> int:
    """Fill `work.followed`, and return the number of joint states of the spins that will be read."""
    joint = 1
    for i in range(n):
        its_channel = work.next_channels[i]
        is_read = its_channel >= 0 and tables.channels[its_channel].reads_spin
        work.followed[i] = tables.species[products[i].species].two_spin + 1 if is_read else 1
        joint *= work.followed[i]
    return joint


@inlined
def _draw_inclusive(rng: Record, tables: Tables, channel: Record, mass: float, products: Records) -> bool:
    """The mass of the hadrons X. With leptons, all the momenta come with it."""
    if channel.kind == layout.B_TO_U:
        return draw_b_to_u(rng, tables.models, channel, mass, products)
    if channel.kind == layout.B_TO_S:
        return draw_b_to_s(rng, tables.models, channel, mass, products)
    products[0].mass = draw(rng, tables.models.curves[channel.curve], 1.0)
    return True


@inlined
def _add_daughters(rows: Records, index: int, count: int, products: Records, n: int, time: float) -> None:
    """Boost the products to the laboratory, at the end of their parent's flight of that proper time."""
    parent = rows[index]
    parent.first_daughter, parent.n_daughters = count, n
    frame, mass = momentum_of(parent), parent.mass
    x, y, z = moved(position_of(parent), spatial(frame), C_LIGHT * time * (1.0 / mass))
    t, side = parent.t + frame[0] * time * (1.0 / mass), parent.side
    for i in range(n):
        product, row = products[i], rows[count + i]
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
def _make_photon(row: Record, photon: int) -> None:
    row.species, row.pdg, row.charge, row.mass = photon, PHOTON, 0, 0.0


@inlined
def _flight_time(rng: Record, species: Record, options: _Options) -> float:
    """It is drawn even where it is then left out, so that the other flights stay the same."""
    lifetime, shortest = species.lifetime, options.shortest_flight
    return lifetime * random.exponential(rng) * (lifetime >= shortest) if lifetime > 0.0 else 0.0


@inlined
def _start_event(tables: Tables, heads: Records, b_decays: Records, scratch: _Scratch, rows: Records) -> bool:
    """The heads without a B_DECAY choose their channels here. False if one finds none."""
    work, fits = scratch.work[0], True
    work.n_pending = work.n_queued = work.n_served = work.n_last = 0
    prefetch_after(heads)
    rows[0] = heads[0]
    for i in range(heads[0].n_daughters):
        head = rows[i + 1] = heads[i + 1]
        own = tables.species[head.species]
        if i >= len(b_decays):
            chosen = pick_channel(scratch.streams[_DECAYS], tables, own, head.mass)
            fits &= chosen != CLOSED
            _enqueue(work, i + 1, chosen, tables.channels[max(chosen, 0)].two_photons)
        elif b_decays[i].channel >= 0:
            _enqueue(work, i + 1, own.first_channel + b_decays[i].channel, False)
    return fits


@inlined
def _choose_products(tables: Tables, channel: Record, mass: float, room: int, scratch: _Scratch) -> int:
    """The daughters, their masses and their own channels. Returns their number, or 0 if they do not fit."""
    rng, work, products = scratch.streams[_DECAYS], scratch.work[0], scratch.products
    species, curves, n = tables.species, tables.models.curves, channel.n_daughters
    if channel.kind == layout.HADRONISE:
        n = hadronise(rng, tables.hadrons, species, curves, channel.start, mass, products)
    else:
        for i in range(n):  # at their least masses; a lone one, as in K0 → K_S, takes its parent's
            products[i].species = channel.daughters[i]
            products[i].mass = species[channel.daughters[i]].mass_min if n > 1 else mass
        if channel.sets_mass and not _draw_inclusive(rng, tables, channel, mass, products):
            return 0
    fits = n > 0 and channel.threshold < mass and 2 * (n + work.n_last) <= room
    if not fits or (channel.has_broad and not pick_resonances(rng, tables, channel, mass, products, work)):
        return 0
    for i in range(n):
        daughter = species[products[i].species]
        products[i].pdg, products[i].charge = daughter.pdg, daughter.charge
        if not channel.has_broad:
            work.next_channels[i] = pick_channel(rng, tables, daughter, products[i].mass)
            fits &= work.next_channels[i] != CLOSED
    return n if fits else 0


@inlined
def _draw_momenta(tables: Tables, channel: Record, mass: float, n: int, scratch: _Scratch) -> int:
    """In the parent's rest frame, by the channel's model. Returns the count of terms, or −1 on failure."""
    rng, work, products, terms = scratch.streams[_DECAYS], scratch.work[0], scratch.products, scratch.terms
    if channel.kind == layout.HADRONISE or channel.kind >= layout.B_TO_U:  # they came with the masses
        pass
    elif n == 2:
        back_to_back(products[0], products[1], mass, random.direction(rng))
    elif n == 1:
        set_momentum(products[0], (mass, 0.0, 0.0, 0.0))
    elif channel.kind == layout.PHASE_SPACE:
        return 0 if phase_space(rng, mass, products, n) else -1
    elif channel.kind == layout.ISOBARS:
        draw_isobars(rng, tables.models, channel, mass, products, work)
    elif channel.kind == layout.LEPTON_PAIR:
        lepton_pair(rng, tables.models.curves, channel, mass, products)
    elif channel.kind == layout.SEMILEPTONIC:
        two_spin = tables.species[products[0].species].two_spin
        return semileptonic(rng, tables.models, channel, two_spin, mass, products, terms)
    elif channel.kind in (layout.DILEPTON, layout.TWO_MESONS):
        states = tables.species[products[channel.roles[0]].species].two_spin + 1
        if channel.kind == layout.DILEPTON:
            q = draw_currents(rng, tables.models, channel, states, mass, products, work)
        else:
            q = draw_mesons(rng, tables.models, channel, states, mass, products, work)
        return draw_leptons(rng, work, channel, states, q, products, terms)
    elif channel.kind == layout.TAU_PIONS:
        return draw_pions(rng, tables.models, channel, mass, products, terms, work)
    elif channel.kind == layout.FLAT_Q2:
        flat_q2(rng, channel, mass, products)
    else:
        return weighted(rng, tables.models, channel, mass, products, terms, work)
    return 0


@inlined
def _state(b_decays: Records, index: int) -> tuple[complex, complex]:
    """The superposition in which a B decays by PTO3P or a user's model; (1, 0) without CP violation."""
    if index <= len(b_decays):
        first, second, _ = b_decays[index - 1].amplitudes
        if first != 0.0 or second != 0.0:
            return first, second
    return 1.0 + 0j, 0j


@inlined
def _decay_next(
    tables: Tables, options: _Options, b_decays: Records, scratch: _Scratch, rows: Records, count: int
) -> int:
    """Decay one particle of an event that has `count` rows. Returns the new count, or 0 on failure."""
    streams, work, products, terms = scratch.streams, scratch.work[0], scratch.products, scratch.terms
    index, is_polarised = _next_parent(work)
    parent, channel, is_b = rows[index], tables.channels[work.channels[index]], index <= len(b_decays)
    own, mass = tables.species[parent.species], parent.mass
    n = _choose_products(tables, channel, mass, _ROOM - count, scratch)
    if n == 0:
        return 0

    states = own.two_spin * is_polarised + 1
    new_states = _follow_spins(tables, products, n, work) if channel.gives_spin else 1
    needs_turning = states * new_states > 1 or channel.has_frame
    if channel.kind == layout.HELICITY and needs_turning:
        n_terms = helicity_terms(tables.models.helicity_terms, channel, mass, products, terms)
        n_terms = spin_at_decay(b_decays[index - 1], terms, n_terms) if is_b else n_terms
    elif channel.kind == layout.WAVES:
        n_terms = draw_waves(
            streams[_DECAYS], tables.models, channel, _state(b_decays, index), mass, products
        )
    elif channel.kind == layout.OWN:
        state = _state(b_decays, index)
        n_terms = draw_own(streams[_DECAYS], tables.models, channel, state, mass, products, terms, work)
    else:
        n_terms = _draw_momenta(tables, channel, mass, n, scratch)
    joint_states = (work.n_states // states if is_polarised else 1) * new_states
    if n_terms < 0 or joint_states > layout.MAX_JOINT_STATES:
        return 0
    if needs_turning:
        spin.orient(streams[_DECAYS], work, terms, n_terms, states, new_states, products, n)
    by_helicity = channel.kind == layout.OWN and n > 2
    if by_helicity:
        spin.note_flights(work, products, n)

    n_all = radiate(streams[_RADIATION], mass, products, n) if options.fsr and channel.radiates else n
    time = b_decays[index - 1].proper_time if is_b else _flight_time(streams[_FLIGHT], own, options)
    _add_daughters(rows, index, count, products, n_all, time)
    for i in range(count + n, count + n_all):
        _make_photon(rows[i], options.photon)
        rows[i].radiated = True
    for i in range(n):
        its_channel = work.next_channels[i]
        if new_states > 1 and work.followed[i] > 1:
            work.channels[count + i] = its_channel
            spin.push(work, count + i, parent, products[i], rows[count + i], i if by_helicity else -1)
        else:
            _enqueue(work, count + i, its_channel, tables.channels[max(its_channel, 0)].two_photons)
    return count + n_all


@inlined
def _decay_to_photons(tables: Tables, options: _Options, scratch: _Scratch, rows: Records, count: int) -> int:
    """End an event with the decays that have waited in `work.last`. Returns its count of rows."""
    work, first, second = scratch.work[0], scratch.products[0], scratch.products[1]
    _make_photon(first, options.photon)
    _make_photon(second, options.photon)
    for i in range(work.n_last):
        parent = rows[work.last[i]]
        back_to_back(first, second, parent.mass, random.direction(scratch.streams[_DECAYS]))
        time = _flight_time(scratch.streams[_FLIGHT], tables.species[parent.species], options)
        _add_daughters(rows, work.last[i], count + 2 * i, scratch.products, 2, time)
    return count + 2 * work.n_last


@kernel
def _decay_events(
    tables: Tables, options: _Options, heads: Records, b_decays: Records, seed: int, first_event: int,
    scratch: _Scratch, out: Jagged, status: NDArray[np.int8], done: int,
) -> int:  # fmt: skip
    """Go on from event `done` until all are made or `out` is nearly full. Returns how many are made."""
    work = scratch.work[0]
    for event in range(done, len(heads)):
        rows = out.rows[out.offsets[event] :]
        if len(rows) < MAX_PARTICLES:
            return event
        random.start(scratch.streams[_DECAYS], seed, first_event + event, random.DECAYS, 0)
        random.start(scratch.streams[_FLIGHT], seed, first_event + event, random.FLIGHT, 0)
        random.start(scratch.streams[_RADIATION], seed, first_event + event, random.RADIATION, 0)
        count = 0
        for attempt in range(_ATTEMPTS + 1):  # a decay that does not fit starts the event afresh
            fits = _start_event(tables, heads[event], b_decays[event], scratch, rows)
            count = 1 + int(heads[event, 0].n_daughters)
            if attempt == _ATTEMPTS:
                status[event] = DECAYS_FAILED  # its heads stay without daughters
                break
            count *= fits
            while count > 0 and (work.n_served < work.n_queued or work.n_pending > 0):
                count = _decay_next(tables, options, b_decays[event], scratch, rows, count)
            if count > 0:
                count = _decay_to_photons(tables, options, scratch, rows, count)
                work.redrawn += attempt > 0
                break
        prefetch_after(rows[:count])
        out.offsets[event + 1] = out.offsets[event] + count
    return len(heads)


class Cascade:
    """Decays events by a compiled table. One object serves any number of threads.

    `violations` counts the accept-reject weights that were found above their maximum.
    """

    def __init__(
        self,
        arrays: Mapping[str, NDArray[Any]],
        secondary_lifetimes: bool,
        fsr: bool,
        own_models: Sequence[ModelDescription] = (),
    ) -> None:
        species = arrays["species"].view(layout.SPECIES)
        tickets, channels = arrays["tickets"].view(layout.TICKET), arrays["channels"].view(layout.CHANNEL)
        models = layout.model_tables(arrays)
        models = models._replace(own_models=with_addresses(models.own_models, own_models))
        self._tables = Tables(species, tickets, channels, models, hadron_tables(arrays))
        photon = int(np.argmax(species["pdg"] == PHOTON))
        self._options = _Options(photon, 0.0 if secondary_lifetimes else _LONG_LIVED, fsr)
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
        work, terms = np.zeros(1, layout.WORK), np.zeros(layout.MAX_TERMS, layout.TERM)
        inputs = self._tables, self._options, heads, b_decays, seed, first_event
        scratch = _Scratch(random.new_streams(3), work, terms, np.zeros(MAX_PRODUCTS, PARTICLE))
        while (done := _decay_events(*inputs, scratch, Jagged(rows, offsets), status, done)) < n_events:
            rows, full = np.empty(2 * len(rows), PARTICLE), rows
            rows[: len(full)].view(np.uint8)[:] = full.view(np.uint8)
        police(self._tables.models.own_models, work[0], 2 + _TOLERATED * n_events)
        self.violations += (violations := int(work["violations"][0]))
        for count, message in (violations, _ABOVE_MAXIMUM), (work["redrawn"][0], _REDRAWN):
            if count > 2 + _TOLERATED * n_events:
                warn(message)
        return Jagged(rows[: offsets[-1]], offsets), status
