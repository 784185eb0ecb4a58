"""Events from another generator, offered to the chain as our own `Generator` offers its own."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from y4s.core.beams import Beams
from y4s.core.errors import InputError
from y4s.core.records import PARTICLE, SIGNAL, TAG, Columns, Floats, Jagged, Records
from y4s.gen.external import adoption, mixing
from y4s.gen.external.flavour import told_by_daughters
from y4s.gen.external.placement import Placement
from y4s.gen.external.record import POINT, ForeignFile, as_particles, charge_of
from y4s.gen.external.units import charm_flies, check_length_unit, check_momentum_unit

MAX_PARTICLES = 30_000  # in an event; indices have 16 bits
PREVIEW = 200  # events from which the signal and the boost are recognised
SURVEYED = 10  # stretches of that length, spread over the file, from which its mixing is recognised
_SHOULD_DECAY = {111: "π0", 310: "K_S", 3122: "Λ", 421: "D0", 411: "D+", 15: "τ"}
_SIDES = {"sig": SIGNAL, "tag": TAG}
_BIRTHS = "born_alike", "sig_oscillated", "tag_oscillated"
_PAIR_VALUES = "tau_b0", "tau_bplus", "delta_m"  # of a file of ours, these hold whichever B is the signal
_SIGNAL_VALUES = "modes", "S", "A", "time_dependence"


class _Adopted(NamedTuple):
    particles: Jagged
    pairs: Records
    stored: Columns  # the file's own columns


class ExternalEvents:
    """`signal` lists the PDG codes of the signal B's daughters. Without it, the signal is the channel that
    every event has, or else the first B.
    """

    decay_text = ""

    def __init__(self, file: ForeignFile, beams: Beams, signal: tuple[int, ...]) -> None:
        self._file, self._name = file, file.name
        self.notices: list[str] = []
        others = [code for code in signal if code != adoption.PHOTON_CODE]
        photons_look_radiated = len(others) >= 2 and any(map(charge_of, others))  # as in K π γ
        codes = others if photons_look_radiated else signal
        self._signal = sum(map(adoption.fingerprint, codes)) if signal else np.nan
        preview = self._preview()
        self.summary: dict[str, Any] = {"modes": [self._choose_signal(signal, preview)]}
        self.summary["channel"] = self.summary["modes"][
            0
        ]  # in PDG codes; a file of ours has modes of its own
        self.summary |= {name: file.generated[name] for name in _PAIR_VALUES if name in file.generated}
        self._weighted = not np.isnan(preview.stored["weight"]).all()
        self._by_daughters = False  # whether a neutral B's daughters overrule its code
        self._keeps_signal = self._has_stored_signal(preview)
        if self._keeps_signal:
            self.summary |= {name: file.generated[name] for name in _SIGNAL_VALUES if name in file.generated}
        else:
            self.summary["time_dependence"] = self._survey()
        self._placement = Placement(file.name, _upsilons(preview), beams)
        self.notices += self._placement.notices
        self._note_gaps(preview)

    def _preview(self) -> _Adopted:
        preview = self._adopt(range(min(self._file.n_events, PREVIEW)))
        found = preview.pairs["found"]
        if not found.any():
            raise InputError(f"{self._name} does not start with events that have two decayed B mesons.")
        if not np.any(_truth(preview)["dt_true"][found]):
            raise InputError(f"{self._name} has no decay vertices, so there is no Δt to measure.")
        check_length_unit(self._file, preview.particles)
        return preview

    def _note_gaps(self, preview: _Adopted) -> None:
        rows = preview.particles.rows
        final = set(abs(rows["pdg"][rows["n_daughters"] == 0]))
        if left := [label for code, label in _SHOULD_DECAY.items() if code in final]:
            self.notices.append(
                f"{self._name} leaves {', '.join(left)} undecayed, and y4s does not decay them."
            )
        if self._file.generated.get("generic_tag") is False or not charm_flies(preview.particles):
            self.summary["generic_tag"] = False  # so the fits know that their R_np does not apply

    def _choose_signal(self, wanted: tuple[int, ...], preview: _Adopted) -> str:
        (rows, offsets), pairs, _ = preview
        first, second = (pairs[name][pairs["found"]] for name in ("sig_channel", "tag_channel"))
        if wanted:
            if self._signal not in first:
                raise InputError(
                    f"No B in the first events of {self._name} has the daughters {list(wanted)}."
                )
            return f"B -> {' '.join(map(str, wanted))}"
        for event in np.flatnonzero(pairs["found"])[:5]:  # the very first may be one of the odd tenth
            for name, side in _SIDES.items():
                channel = pairs[f"{name}_channel"][event]
                if len(first) > 1 and np.mean((first == channel) | (second == channel)) > 0.9:
                    self._signal, record = channel, rows[offsets[event] :]
                    daughters = record[record["first_daughter"][side] :][: record["n_daughters"][side]]
                    mode = f"B -> {' '.join(map(str, daughters['pdg'][~daughters['radiated']]))}"
                    self.notices.append(f"The signal in {self._name} is taken to be {mode}.")
                    return mode
        self.notices.append(
            f"The signal is each event's first B in {self._name}; input.signal names another."
        )
        return "the first B"

    def _has_stored_signal(self, preview: _Adopted) -> bool:
        """Whether this is a file of ours, and the signal is the B that it was made with."""
        if not self._file.generated.get("time_dependence") or {"sig_mode", "sig_flavour"} - {*preview.stored}:
            return False
        pairs = preview.pairs[preview.pairs["found"]]
        return bool(np.mean(self._has_signal(pairs) & ~pairs["swapped"]) > 0.9)

    def _has_signal(self, pairs: Records) -> NDArray[np.bool_]:
        return pairs["found"] & (np.isnan(self._signal) | (pairs["sig_channel"] == self._signal))

    def _survey(self) -> dict[str, Any]:
        """Find how the file writes oscillations, and return its time dependence."""
        n_events = self._file.n_events
        starts = range(0, n_events, max(PREVIEW, -(-n_events // SURVEYED)))
        stretches = [self._adopt(range(start, min(start + PREVIEW, n_events))) for start in starts]
        for stretch in stretches:
            check_length_unit(self._file, stretch.particles)
        self._weighted = not all(np.isnan(stretch.stored["weight"]).all() for stretch in stretches)
        seen, ours = self._seen(stretches), self._file.generated
        self._by_daughters = not ours and mixing.daughters_decide(seen)
        if not (ours or self._by_daughters) and mixing.has_contrary_decays(seen):
            self.notices.append(
                f"Some neutral Bs in {self._name} have their antiparticle's daughters, as when Pythia mixes "
                "them again inside EvtGen. They keep their codes; ParticleDecays:mixB=off avoids this."
            )
        return mixing.time_dependence(seen, self._by_daughters, ours.get("time_dependence"))

    def _seen(self, stretches: list[_Adopted]) -> Columns:
        """What `mixing` judges by, for all B pairs: those with a rare signal would be too few."""
        parts = []
        for stretch in stretches:
            seen = _truth(stretch) | {name: stretch.pairs[name] for name in _BIRTHS}
            seen |= {f"{name}_contrary": _is_contrary(stretch, name) for name in _SIDES}
            seen["weight"] = np.nan_to_num(stretch.stored["weight"], nan=1.0)
            seen["has_signal"] = self._has_signal(stretch.pairs)
            parts.append({name: values[stretch.pairs["found"]] for name, values in seen.items()})
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _set_flavours(self, adopted: _Adopted) -> None:
        """The `flavour` of a signal with a set channel is that of its final state, whatever its code."""
        (rows, offsets), pairs, _ = adopted
        if self._by_daughters or not np.isnan(self._signal):
            pairs["flavour"][_is_contrary(adopted, "sig")] *= -1
        if self._by_daughters:
            for name, side in _SIDES.items():
                rows["pdg"][offsets[:-1][_is_contrary(adopted, name)] + side] *= -1

    def _adopt(self, events: range) -> _Adopted:
        counts, fields, stored = self._file.read(events)
        if counts.max(initial=0) > MAX_PARTICLES:
            raise InputError(
                f"An event in {self._name} has more than {MAX_PARTICLES:,} particles, the limit."
            )
        if not all(np.isfinite(values).all() for values in fields.values()):
            raise InputError(f"{self._name} has a momentum or a position that is not a finite number.")
        foreign = as_particles(fields)
        check_momentum_unit(self._file, foreign["mass"][np.isin(abs(fields["pdg"]), (511, 521))])
        ours = np.zeros(len(foreign) + adoption.HEAD_ROWS * len(counts), PARTICLE)
        links = np.zeros(counts.max(initial=0) + adoption.HEAD_ROWS, adoption.LINK)
        offsets, pairs = np.zeros(len(counts) + 1, np.int64), np.zeros(len(counts), adoption.PAIR)
        starts = np.append(0, np.cumsum(counts))
        adoption.adopt_events(foreign, starts, float(self._signal), links, ours, offsets, pairs)
        return _Adopted(Jagged(ours[: offsets[-1]], offsets), pairs, stored)

    def generate(self, seed: int, first_event: int, n_events: int) -> tuple[Jagged, Columns]:
        particles, pairs, stored = adopted = self._adopt(range(first_event, first_event + n_events))
        failed, modes = ~self._has_signal(pairs), np.zeros(n_events, np.int32)
        if self._keeps_signal:
            failed |= pairs["swapped"]
            pairs["flavour"], modes[:] = stored["sig_flavour"], stored["sig_mode"]
        else:
            self._set_flavours(adopted)
        self._placement.check_boosts(_upsilons(adopted))
        self._placement.move(particles, seed, first_event)
        modes[failed] = -1
        truth = _truth(adopted) | {"sig_mode": modes, "gen_status": failed}
        return particles, truth | self._weights(stored["weight"], first_event)

    def _weights(self, weights: Floats, first_event: int) -> Columns:
        odd = ~np.isfinite(weights) if self._weighted else np.nan_to_num(weights, nan=1.0) != 1
        if odd.any():
            raise InputError(
                f"Only some events in {self._name} have a weight that is a number. The first that differs is "
                f"event {first_event + odd.argmax()}, counted from 0."
            )
        return {"weight": weights} if self._weighted else {}


def _is_contrary(adopted: _Adopted, name: str) -> NDArray[np.bool_]:
    """Whether that B has its antiparticle's daughters. One whose oscillation is on record is believed."""
    particles, pairs, _ = adopted
    codes = particles.rows["pdg"][particles.offsets[:-1] + _SIDES[name]]
    return (told_by_daughters(particles, _SIDES[name]) * codes < 0) & ~pairs[f"{name}_oscillated"]


def _upsilons(adopted: _Adopted) -> Records:
    return adopted.particles.rows[adopted.particles.offsets[:-1][adopted.pairs["found"]]]


def _truth(adopted: _Adopted) -> Columns:
    particles, pairs, _ = adopted
    first, found = particles.offsets[:-1], pairs["found"]
    truth = {"sig_flavour": pairs["flavour"], "sig_charge": particles.rows["charge"][first + SIGNAL]}
    for name, side in _SIDES.items():
        b = particles.rows[first + side]
        daughter = particles.rows[first + b["first_daughter"]]
        proper_time = daughter["t"] * b["mass"] / np.where(found, b["e"], np.nan)
        truth |= {f"{name}_pdg": b["pdg"], f"{name}_t_true": proper_time}
        truth |= {f"{name}_{axis}_true": np.where(found, daughter[axis], np.nan) for axis in POINT}
    return truth | {"dt_true": truth["sig_t_true"] - truth["tag_t_true"]}
