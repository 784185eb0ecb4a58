"""Which of the generator's, or a user's, particles the detector has to follow."""

import math
from typing import NamedTuple

import numpy as np

from y4s.core.errors import InputError
from y4s.core.jit import kernel, routine
from y4s.core.jit.prefetch import prefetch_after
from y4s.core.records import PARTICLE, Integers, Jagged, Records, record_type

MAX_PARTICLES = 2**15 - 1  # in one event: indices are 16 bits wide
_SMALLEST_PT = 1e-3  # GeV

IGNORED, GAMMA, CHARGED, RADIATING, _FAULTY = range(5)


FOLLOWED = record_type(("row", "i8"), ("event", "i8"), ("role", "i8"))


class Intake(NamedTuple):
    rows: Records
    offsets: Integers
    followed: Records  # of FOLLOWED
    counts: Integers  # of each role


@routine
def _role(event: Records, index: int, chamber_radius: float) -> int:
    particle = event[index]
    if particle.n_daughters == 0 and particle.pdg == 22:
        role = GAMMA
    elif abs(particle.charge) == 1 and not particle.px**2 + particle.py**2 < _SMALLEST_PT**2:
        role = RADIATING if abs(particle.pdg) == 11 else CHARGED
    else:
        return IGNORED
    if particle.n_daughters != 0:  # such as a hyperon: it must reach the chamber to be seen
        if not 0 <= particle.first_daughter < len(event):
            return _FAULTY
        daughter = event[particle.first_daughter]
        if daughter.x**2 + daughter.y**2 < chamber_radius**2:
            return IGNORED
    finite = math.isfinite(particle.px + particle.py + particle.pz + particle.x + particle.y + particle.z)
    return role if finite and (role == GAMMA or 0.0 < particle.mass < math.inf) else _FAULTY


@kernel
def _assign_roles(intake: Intake, chamber_radius: float) -> int:
    """Returns how many are followed."""
    count = 0
    for i in range(len(intake.offsets) - 1):
        event = intake.rows[intake.offsets[i] : intake.offsets[i + 1]]
        for index in range(len(event)):
            prefetch_after(event[index : index + 1])
            role = _role(event, index, chamber_radius)
            entry = intake.followed[count]
            entry.row, entry.event, entry.role = intake.offsets[i] + index, i, role
            intake.counts[role] += 1
            count += role != IGNORED
    return count


def take_in(particles: Jagged, first_event: int, chamber_radius: float) -> Intake:
    """Check the particles, since the kernels do not, and give each its role."""
    if particles.rows.dtype != PARTICLE or particles.rows.ndim != 1:
        raise InputError("The detector takes particles as a flat array of y4s.core.records.PARTICLE.")
    rows = np.ascontiguousarray(particles.rows).view(PARTICLE)
    offsets = np.ascontiguousarray(particles.offsets, np.int64)
    sizes = np.diff(offsets)
    if len(offsets) == 0 or offsets[0] < 0 or offsets[-1] > len(rows) or np.any(sizes < 0):
        raise InputError("The particles' offsets must ascend, and lie within their rows.")
    if np.any(sizes > MAX_PARTICLES):
        raise InputError(f"An event has {sizes.max()} particles; the limit is {MAX_PARTICLES}.")
    intake = Intake(rows, offsets, np.empty(len(rows), FOLLOWED), np.zeros(_FAULTY + 1, np.int64))
    followed = intake.followed[: _assign_roles(intake, chamber_radius)]
    if intake.counts[_FAULTY]:
        row, event, _ = followed[np.argmax(followed["role"] == _FAULTY)].item()
        raise InputError(
            f"Particle {row - offsets[event]} of event {first_event + event} cannot be simulated. "
            "Its momentum and position must be finite. If it is charged, its mass must be positive "
            "and its daughters in its event."
        )
    return intake._replace(followed=followed)
