"""Events from another generator, offered to the chain as our own `Generator` offers its own."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from particle.pdgid import three_charge

from y4s.core import random
from y4s.core.beams import Beams
from y4s.core.constants import C_LIGHT
from y4s.core.errors import InputError
from y4s.core.fourvector import Vector4, boost_from, boost_to, invariant_mass, spatial
from y4s.core.jit import kernel
from y4s.core.records import PARTICLE, SIGNAL, TAG, Columns, Floats, Jagged, Records
from y4s.gen.external import adoption

# The particles of a range of events: their counts, and the fields of `mc`.
ReadEvents = Callable[[range], tuple[NDArray[Any], Columns]]

MAX_PARTICLES = 30_000  # in an event; indices have 16 bits
PREVIEW = 200  # events from which the signal and the boost are recognised
BOOST_TOLERANCE = 0.002  # in βγ; the beams' spread gives a quarter of that
_SHOULD_DECAY = {111: "π0", 310: "K_S", 3122: "Λ", 421: "D0", 411: "D+", 15: "τ"}
_MOMENTUM, _POINT = ("e", "px", "py", "pz"), ("x", "y", "z")


@kernel
def _draw_points(streams: Records, seed: int, first_event: int, normals: Floats) -> None:
    rng = streams[0]
    for event in range(len(normals)):
        random.start(rng, seed, first_event + event, random.BEAMS, 0)
        for axis in range(3):
            normals[event, axis] = random.normal(rng)


class ExternalEvents:
    """`signal` lists the PDG codes of the signal B's daughters. Without it, the signal is the channel that
    every event has, or else the first B.
    """

    decay_text = ""

    def __init__(
        self, name: str, read: ReadEvents, n_events: int, beams: Beams, signal: tuple[int, ...]
    ) -> None:
        self._name, self._read, self._beams = name, read, beams
        others = [code for code in signal if code != adoption.PHOTON_CODE]
        photons_look_radiated = len(others) >= 2 and any(map(three_charge, others))  # as in K π γ
        codes = others if photons_look_radiated else signal
        self._signal = sum(map(adoption.fingerprint, codes)) if signal else np.nan
        preview, pairs = self._adopt(range(min(n_events, PREVIEW)))
        heads = preview.offsets[:-1][pairs["found"]]
        if not len(heads):
            raise InputError(f"{name} does not start with events that have two decayed B mesons.")
        if not np.any(_truth(preview, pairs)["dt_true"][pairs["found"]]):
            raise InputError(f"{name} has no decay vertices, so there is no Δt to measure.")
        self.notices: list[str] = []
        self.summary: dict[str, Any] = {"modes": [self._choose_signal(signal, preview, pairs)]}
        self._frame = self._other_frame(preview.rows[heads])
        if not any(preview.rows[axis][heads].any() for axis in _POINT):
            self.notices.append(
                f"The collisions in {name} are at the origin; they get the beams' IP profile."
            )
        final = set(abs(preview.rows["pdg"][preview.rows["n_daughters"] == 0]))
        if left := [label for code, label in _SHOULD_DECAY.items() if code in final]:
            self.notices.append(f"{name} leaves {', '.join(left)} undecayed, and y4s does not decay them.")

    def _choose_signal(self, wanted: tuple[int, ...], preview: Jagged, pairs: Records) -> str:
        first, second = (pairs[name][pairs["found"]] for name in ("sig_channel", "tag_channel"))
        if wanted:
            if self._signal not in first:
                raise InputError(
                    f"No B in the first events of {self._name} has the daughters {list(wanted)}."
                )
            return f"B -> {' '.join(map(str, wanted))}"
        for side, channel in (SIGNAL, first[0]), (TAG, second[0]):
            if len(first) > 1 and np.mean((first == channel) | (second == channel)) > 0.9:
                self._signal = channel
                event = preview.rows[preview.offsets[np.argmax(pairs["found"])] :]
                daughters = event[event["first_daughter"][side] :][: event["n_daughters"][side]]
                mode = f"B -> {' '.join(map(str, daughters['pdg'][~daughters['radiated']]))}"
                self.notices.append(f"The signal in {self._name} is taken to be {mode}.")
                return mode
        self.notices.append(
            f"The signal is each event's first B in {self._name}; input.signal names another."
        )
        return "the first B"

    def _other_frame(self, upsilons: Records) -> Vector4 | None:
        """The file's mean Υ(4S) momentum, if it is not that of our beams, by which Δz becomes Δt."""
        e, px, py, pz = (float(upsilons[name].mean()) for name in _MOMENTUM)
        theirs = np.array([px, py, pz]) / invariant_mass((e, px, py, pz))
        ours = np.array(spatial(self._beams.momentum)) / self._beams.sqrt_s
        if np.linalg.norm(theirs - ours) < BOOST_TOLERANCE:
            return None
        self.notices.append(
            f"The Υ(4S) in {self._name} has βγ = {np.round(theirs, 3).tolist()}; "
            f"its events are boosted to this detector's {np.round(ours, 3).tolist()}."
        )
        return e, px, py, pz

    def _adopt(self, events: range) -> tuple[Jagged, Records]:
        counts, fields = self._read(events)
        if counts.max(initial=0) > MAX_PARTICLES:
            raise InputError(
                f"An event in {self._name} has more than {MAX_PARTICLES:,} particles, the limit."
            )
        if not all(np.isfinite(values).all() for values in fields.values()):
            raise InputError(f"{self._name} has a momentum or a position that is not a finite number.")
        foreign = np.zeros(counts.sum(), PARTICLE)
        for name, values in fields.items():
            foreign[name] = values
        e, px, py, pz = (fields[name] for name in _MOMENTUM)
        foreign["mass"] = np.sqrt(np.maximum(e**2 - (px**2 + py**2 + pz**2), 0))
        codes, which = np.unique(fields["pdg"], return_inverse=True)
        foreign["charge"] = np.array([int((three_charge(int(code)) or 0) / 3) for code in codes])[which]

        ours = np.zeros(len(foreign) + adoption.HEAD_ROWS * len(counts), PARTICLE)
        links = np.zeros(counts.max(initial=0) + adoption.HEAD_ROWS, adoption.LINK)
        offsets, pairs = np.zeros(len(counts) + 1, np.int64), np.zeros(len(counts), adoption.PAIR)
        starts = np.append(0, np.cumsum(counts))
        adoption.adopt_events(foreign, starts, float(self._signal), links, ours, offsets, pairs)
        return Jagged(ours[: offsets[-1]], offsets), pairs

    def generate(self, seed: int, first_event: int, n_events: int) -> tuple[Jagged, Columns]:
        particles, pairs = self._adopt(range(first_event, first_event + n_events))
        self._move_to_beams(particles, seed, first_event)
        has_signal = np.isnan(self._signal) | (pairs["sig_channel"] == self._signal)
        failed = ~(pairs["found"] & has_signal)
        return particles, _truth(particles, pairs) | {
            "sig_mode": -failed.astype(np.int32),
            "gen_status": failed,
        }

    def _move_to_beams(self, particles: Jagged, seed: int, first_event: int) -> None:
        rows, counts = particles.rows, np.diff(particles.offsets)
        upsilons = rows[particles.offsets[:-1]]
        collisions = np.column_stack([upsilons[axis] for axis in _POINT])
        normals = np.empty_like(collisions)
        _draw_points(random.new_streams(), seed, first_event, normals)
        drawn = self._beams.ip_position + normals * self._beams.ip_size
        placed = np.where(collisions.any(axis=1, keepdims=True), collisions, drawn)

        # Each particle's (ct, x, y, z) from its collision is a four-vector, like its momentum.
        flight: Any = [C_LIGHT * rows["t"]]
        flight += [rows[axis] - np.repeat(upsilons[axis], counts) for axis in _POINT]
        if self._frame is not None:
            flight = self._boosted(flight, self._frame)
            momenta = self._boosted([rows[name] for name in _MOMENTUM], self._frame)
            rows["e"], rows["px"], rows["py"], rows["pz"] = momenta
        ct, *steps = flight
        rows["t"] = ct / C_LIGHT
        for axis, step, collision in zip(_POINT, steps, placed.T, strict=True):
            rows[axis] = step + np.repeat(collision, counts)

    def _boosted(self, vectors: Any, frame: Vector4) -> Vector4:
        at_rest = boost_to(vectors, frame, invariant_mass(frame))
        return boost_from(at_rest, self._beams.momentum, self._beams.sqrt_s)


def _truth(particles: Jagged, pairs: Records) -> Columns:
    first, found = particles.offsets[:-1], pairs["found"]
    truth = {"sig_flavour": pairs["flavour"], "sig_charge": particles.rows["charge"][first + SIGNAL]}
    for name, side in (("sig", SIGNAL), ("tag", TAG)):
        b = particles.rows[first + side]
        daughter = particles.rows[first + b["first_daughter"]]
        proper_time = daughter["t"] * b["mass"] / np.where(found, b["e"], np.nan)
        truth |= {f"{name}_pdg": b["pdg"], f"{name}_t_true": proper_time}
        truth |= {f"{name}_{axis}_true": np.where(found, daughter[axis], np.nan) for axis in _POINT}
    return truth | {"dt_true": truth["sig_t_true"] - truth["tag_t_true"]}
