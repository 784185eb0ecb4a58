"""What the detector has to follow: the generator's, or a user's, particles, with conversions and fakes."""

import math
from typing import NamedTuple

import numpy as np

from y4s.core import random
from y4s.core.errors import InputError
from y4s.core.jit import inlined, kernel
from y4s.core.jit.prefetch import prefetch_after
from y4s.core.maths.fourvector import moved, norm, position_of
from y4s.core.maths.helix import alpha_of
from y4s.core.records import PARTICLE, Jagged, Record, Records
from y4s.detector.incoming import GENERATED, INCOMING, set_motion
from y4s.detector.material.conversion import convert
from y4s.detector.quantities import single_record
from y4s.detector.settings import DetectorSettings
from y4s.detector.tracking.fakes import MAX_BEAM_TRACKS, beam_background, duplicate
from y4s.detector.tracking.settings import FakeTracks

MAX_PARTICLES = 2**15 - 1  # in one event: indices are 16 bits wide
_SMALLEST_PT = 1e-3  # GeV
_NO_FAKES = {"duplicate_rate": 0, "beam_rate": 0, "beam_protons": 0, "beam_energy": 1, "beam_z_spread": 1}

_IGNORED, _PHOTON, _NEUTRAL_HADRON, _CHARGED, _FAULTY = range(5)


class Intake(NamedTuple):
    """Lists of INCOMING."""

    charged: Jagged  # a duplicate comes right after its original
    neutral: Jagged  # photons that did not convert, K_L and neutrons


def intake_table(settings: DetectorSettings) -> Records:
    fakes = (settings.tails and settings.fake_tracks) or FakeTracks.model_validate(_NO_FAKES)
    converts, chamber = settings.tails and settings.conversions, settings.chamber
    return single_record(
        **fakes.model_dump(),
        beam_none=math.exp(-fakes.beam_rate),  # the chance of no beam background
        beam_radius=settings.layers[0].radius * (1 + 1e-9),
        converting_material=sum(layer.material for layer in settings.cylinders) * converts,
        alpha=alpha_of(settings.field),
        inner_radius=chamber.inner_radius,
        outer_radius=chamber.outer_radius,
        calorimeter_radius=settings.calorimeter.radius,
        z_min=chamber.z_range[0],
        z_max=chamber.z_range[1],
    )


@inlined
def _role(event: Records, index: int, setup: Record) -> int:
    particle = event[index]
    if particle.pdg == 22 and particle.n_daughters == 0:
        role = _PHOTON
    elif abs(particle.charge) == 1 and not particle.px**2 + particle.py**2 < _SMALLEST_PT**2:
        role = _CHARGED
    elif particle.pdg == 130 or abs(particle.pdg) == 2112:
        role = _NEUTRAL_HADRON
    else:
        return _IGNORED
    if particle.n_daughters != 0:  # such as a hyperon: it must reach the chamber to be seen
        if not 0 <= particle.first_daughter < len(event):
            return _FAULTY
        daughter = event[particle.first_daughter]
        if daughter.x**2 + daughter.y**2 < setup.inner_radius**2:
            return _IGNORED
    finite = math.isfinite(particle.px + particle.py + particle.pz + particle.x + particle.y + particle.z)
    if not (finite and (role != _CHARGED or 0.0 < particle.mass < math.inf)):
        return _FAULTY
    return role if particle.x**2 + particle.y**2 < setup.calorimeter_radius**2 else _IGNORED


@inlined
def _copy(event: Records, index: int, to: Record) -> None:
    particle = event[index]
    set_motion(to, position_of(particle), (particle.px, particle.py, particle.pz))
    to.mass, to.pdg, to.charge, to.range = particle.mass, particle.pdg, particle.charge, math.inf
    to.mc, to.stream, to.source = index, index, GENERATED
    if particle.n_daughters != 0:
        to.range = norm(moved(position_of(event[particle.first_daughter]), position_of(particle), -1.0))


@kernel
def _take_in(
    particles: Jagged,
    seed: int,
    first_event: int,
    layers: Records,
    setups: Records,
    rngs: Records,
    intake: Intake,
) -> int:
    """Returns the row of the first faulty particle, or −1."""
    setup, rng, charged, neutral = setups[0], rngs[0], intake.charged.rows, intake.neutral.rows
    n_charged = n_neutral = 0
    for i in range(len(particles.offsets) - 1):
        event = particles.rows[particles.offsets[i] : particles.offsets[i + 1]]
        key = random.event_key(seed, first_event + i)
        for index in range(len(event)):
            prefetch_after(event[index : index + 1])
            role = _role(event, index, setup)
            if role == _FAULTY:
                return int(particles.offsets[i] + index)
            if role == _IGNORED:
                continue
            taken = charged[n_charged] if role == _CHARGED else neutral[n_neutral]
            taken.key, taken.event = key, i
            _copy(event, index, taken)
            if role == _CHARGED:
                n_charged += 1 + duplicate(taken, setup, rng, charged[n_charged + 1])
            elif role == _PHOTON and convert(
                taken, layers, setup.converting_material, rng, charged[n_charged:]
            ):
                n_charged += 2
            else:
                n_neutral += 1
        n_charged += beam_background(key, i, setup, rng, charged[n_charged:])
        intake.charged.offsets[i + 1], intake.neutral.offsets[i + 1] = n_charged, n_neutral
    return -1


def _checked(particles: Jagged) -> Jagged:
    """What the kernel does not check."""
    if particles.rows.dtype != PARTICLE or particles.rows.ndim != 1:
        raise InputError("The detector takes particles as a flat array of y4s.core.records.PARTICLE.")
    rows = np.ascontiguousarray(particles.rows).view(PARTICLE)
    offsets = np.ascontiguousarray(particles.offsets, np.int64)
    sizes = np.diff(offsets)
    if len(offsets) == 0 or offsets[0] < 0 or offsets[-1] > len(rows) or np.any(sizes < 0):
        raise InputError("The particles' offsets must ascend, and lie within their rows.")
    if np.any(sizes > MAX_PARTICLES):
        raise InputError(f"An event has {sizes.max()} particles; the limit is {MAX_PARTICLES}.")
    return Jagged(rows, offsets)


def take_in(particles: Jagged, seed: int, first_event: int, layers: Records, setup: Records) -> Intake:
    particles = _checked(particles)
    count = int(particles.offsets[-1] - particles.offsets[0])
    sizes = 2 * count + MAX_BEAM_TRACKS * particles.n_events, count  # memory that is not used costs nothing
    intake = Intake(*(Jagged(np.empty(size, INCOMING), np.zeros_like(particles.offsets)) for size in sizes))
    if (row := _take_in(particles, seed, first_event, layers, setup, random.new_streams(), intake)) >= 0:
        event = np.searchsorted(particles.offsets, row, side="right") - 1
        raise InputError(
            f"Particle {row - particles.offsets[event]} of event {first_event + event} cannot be simulated. "
            "Its momentum and position must be finite. If it is charged, its mass must be positive "
            "and its daughters in its event."
        )
    return Intake(*(Jagged(rows[: offsets[-1]], offsets) for rows, offsets in intake))
