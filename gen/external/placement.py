"""Another generator's collisions, moved to our beams.

The reconstruction turns Δz into Δt by the beams' boost, and constrains vertices to their IP profile. Both
must therefore be those of the events.
"""

from typing import Any

import numpy as np

from y4s.core import random
from y4s.core.beams import Beams
from y4s.core.constants import C_LIGHT
from y4s.core.errors import InputError
from y4s.core.jit import kernel
from y4s.core.maths.fourvector import Vector4, boost_from, boost_to, invariant_mass, spatial
from y4s.core.records import Floats, Jagged, Records
from y4s.gen.external.record import MOMENTUM, POINT
from y4s.gen.external.units import is_significant

BOOST_TOLERANCE = 0.002  # in βγ; the beams' spread gives a quarter of that
_BOOST_LIMIT = 0.05  # of one event from the mean; the colliders differ by 0.13 and more
_MASS_TOLERANCE = 0.06  # GeV; B* pairs and the Υ(5S) lie further off


@kernel
def _draw_points(streams: Records, seed: int, first_event: int, normals: Floats) -> None:
    rng = streams[0]
    for event in range(len(normals)):
        random.start(rng, seed, first_event + event, random.BEAMS, 0)
        for axis in range(3):
            normals[event, axis] = random.normal(rng)


def _points(rows: Records) -> Floats:
    return np.column_stack([rows[axis] for axis in POINT])


def _boosts(rows: Records) -> Floats:
    """βγ, as a vector for each row."""
    return np.column_stack([rows[name] / rows["mass"] for name in ("px", "py", "pz")])


class Placement:
    def __init__(self, name: str, upsilons: Records, beams: Beams) -> None:
        """`upsilons` are the B pairs of the file's first events."""
        self._name, self._beams = name, beams
        self.notices: list[str] = []
        if abs((mass := np.median(upsilons["mass"])) - beams.sqrt_s) > _MASS_TOLERANCE:
            raise InputError(
                f"The B pairs in {name} have a mass of {mass:.3f} GeV, so they do not come from an Υ(4S). "
                "Other resonances and colliders are not simulated."
            )
        self._boost = _boosts(upsilons).mean(axis=0)
        self._frame = self._other_frame(upsilons)
        self._keeps_points = not self._is_outside_profile(upsilons)

    def _is_outside_profile(self, upsilons: Records) -> bool:
        if not len(points := _points(upsilons)[_points(upsilons).any(axis=1)]):
            self.notices.append(
                f"The collisions in {self._name} are at the origin; they get the beams' IP profile."
            )
            return False
        variance = np.square((points - self._beams.ip_position) / self._beams.ip_size).mean(axis=0).max()
        if is_outside := variance > 1 and is_significant(variance, len(points) / 2):
            self.notices.append(
                f"The collisions in {self._name} lie outside this detector's IP profile; they get it."
            )
        return is_outside

    def _other_frame(self, upsilons: Records) -> Vector4 | None:
        """The file's mean Υ(4S) momentum, if it is not that of our beams, by which Δz becomes Δt."""
        e, px, py, pz = (float(upsilons[name].mean()) for name in MOMENTUM)
        theirs = np.array([px, py, pz]) / invariant_mass((e, px, py, pz))
        ours = np.array(spatial(self._beams.momentum)) / self._beams.sqrt_s
        if np.linalg.norm(theirs - ours) < BOOST_TOLERANCE:
            return None
        self.notices.append(
            f"The Υ(4S) in {self._name} has βγ = {np.round(theirs, 3).tolist()}; "
            f"its events are boosted to this detector's {np.round(ours, 3).tolist()}."
        )
        return e, px, py, pz

    def check_boosts(self, upsilons: Records) -> None:
        boosts = _boosts(upsilons)
        if len(odd := boosts[np.linalg.norm(boosts - self._boost, axis=1) > _BOOST_LIMIT]):
            raise InputError(
                f"The B pairs in {self._name} must share one boost, but one has βγ = "
                f"{odd[0].round(3).tolist()} and the first ones average {self._boost.round(3).tolist()}."
            )

    def move(self, particles: Jagged, seed: int, first_event: int) -> None:
        rows, counts = particles.rows, np.diff(particles.offsets)
        upsilons = rows[particles.offsets[:-1]]
        collisions = _points(upsilons)
        normals = np.empty_like(collisions)
        _draw_points(random.new_streams(), seed, first_event, normals)
        drawn = self._beams.ip_position + normals * self._beams.ip_size
        placed = np.where(self._keeps_points & collisions.any(axis=1, keepdims=True), collisions, drawn)

        # Each particle's (ct, x, y, z) from its collision is a four-vector, like its momentum.
        flight: Any = [C_LIGHT * rows["t"]]
        flight += [rows[axis] - np.repeat(upsilons[axis], counts) for axis in POINT]
        if self._frame is not None:
            flight = self._boosted(flight, self._frame)
            momenta = self._boosted([rows[name] for name in MOMENTUM], self._frame)
            rows["e"], rows["px"], rows["py"], rows["pz"] = momenta
        ct, *steps = flight
        rows["t"] = ct / C_LIGHT
        for axis, step, collision in zip(POINT, steps, placed.T, strict=True):
            rows[axis] = step + np.repeat(collision, counts)

    def _boosted(self, vectors: Any, frame: Vector4) -> Vector4:
        at_rest = boost_to(vectors, frame, invariant_mass(frame))
        return boost_from(at_rest, self._beams.momentum, self._beams.sqrt_s)
