"""What a decay file with a block for the virtual photon means: the quarks, the hadrons and the signal."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from particle import PDGID

from y4s.core.errors import InputError
from y4s.gen.continuum.pythia import PRIMARY
from y4s.gen.decay_table import VIRTUAL_PHOTON, Species
from y4s.gen.decays.compiler import compile_table
from y4s.gen.files.checks import Survey
from y4s.gen.files.opening import ONLY_UPSILON_4S, Source
from y4s.gen.files.reader import read_files
from y4s.gen.files.syntax import mistake
from y4s.gen.settings import GenSettings
from y4s.gen.table_cache import Arrays, as_text

QUARKS = {1: "d", 2: "u", 3: "s", 4: "c"}
_SHOWERED = (11, 13, 15, 22)  # a quark may radiate a photon, and that may convert
_LONG_LIVED = 1000.0  # ps; such a particle needs no decays
_SHARE_TOLERANCE = 0.03  # lets 0.67, 0.17, 0.17 stand for 4 : 1 : 1


def _has_open_charm(species: Species) -> bool:
    code = PDGID(species.pdg)
    return code.is_hadron and code.has_charm and not code.has_bottom and abs(species.pdg) // 10 % 100 != 44


class ContinuumPlan:
    """Raises InputError at the first mistake.

    The signal is a charmed hadron's alias that has decays, but that no line of the user's file leads to.
    """

    def __init__(self, master: Source, user: Source, settings: GenSettings) -> None:
        self.settings, self._name, self._master = settings, user.name, master
        self.reader = reader = read_files(master, user, settings)
        self.table = table = reader.table
        self.shares = self._quark_shares()
        self.signals = self._signals()
        self.primaries = [name for name, species in table.items() if self._is_primary(species)]
        self._twins = {reader.originals[name]: name for name in self.signals}
        self.twins = {name: self._twin(name) for name in self.primaries if _has_open_charm(table[name])}
        self.survey = Survey(reader, [*self.primaries, *self.twins.values()])
        self.refusal = None if settings.allow_approximation else self.survey.refusal(self.signals)
        self._review()
        self.summary = self._summary()

    def _quark_shares(self) -> dict[int, float]:
        shares: dict[int, float] = {}
        lines = self.reader.require(VIRTUAL_PHOTON).channels
        for line in lines:
            codes = sorted(self.table[name].pdg for name in line.daughters)
            if not (line.model == "PYTHIA" and codes in ([-quark, quark] for quark in QUARKS)):
                raise mistake(
                    line.where,
                    f"{VIRTUAL_PHOTON} takes a pair of u, d, s or c quarks, as in '1.0 c anti-c PYTHIA;'. "
                    f"{ONLY_UPSILON_4S}",
                )
            shares[codes[1]] = shares.get(codes[1], 0.0) + line.fraction
        if not shares:
            raise InputError(f"{self._name}: give {VIRTUAL_PHOTON} a channel such as '1.0 c anti-c PYTHIA;'.")
        squares = {quark: self.table[QUARKS[quark]].three_charge ** 2 for quark in shares}
        natural = {quark: square / sum(squares.values()) for quark, square in squares.items()}
        if any(abs(shares[quark] / natural[quark] - 1) > _SHARE_TOLERANCE for quark in shares):
            raise mistake(
                lines[0].where,
                "the quarks' shares follow their squared charges. Write 4 for u and c, and 1 for d and s.",
            )
        return natural

    def _signals(self) -> list[str]:
        own = [name for name in self.table if self.reader.is_own(name)]
        led_to = {
            daughter for name in own for line in self.table[name].channels for daughter in line.daughters
        }
        signals = [name for name in own if self.table[name].is_alias and name not in led_to]
        for name in signals:
            species, where = self.table[name], self.reader.blocks[name]
            if not (_has_open_charm(species) and species.channels and 4 in self.shares):
                raise mistake(
                    where,
                    f"no decay leads to {name}, and it cannot be the signal: that is a charmed hadron with "
                    "decays, in c anti-c events.",
                )
            first = self.table[signals[0]]
            if name != first.name and (species.pdg != -first.pdg or name != signals[1]):
                raise mistake(where, f"{name} and {first.name} would both be the signal. Keep one of them.")
        return signals

    def _is_primary(self, species: Species) -> bool:
        """A ground state without a b quark, which is all that Pythia's strings make, if it can decay."""
        code = PDGID(abs(species.pdg))
        is_made = code in _SHOWERED or (code.is_hadron and code < 5000 and not code.has_bottom)
        is_made &= not (code.is_meson and species.two_spin > 2) and not species.is_alias
        is_left = species.lifetime > _LONG_LIVED or species.name in self.reader.emptied
        return is_made and (bool(species.channels) or is_left)

    def _twin(self, name: str) -> str:
        """A copy of a charmed hadron in whose decays, at their own rates, the signal's alias stands."""
        species = self.table[name]
        if name not in self._twins and _has_open_charm(species):
            self._twins[name] = name  # until it proves to lead to the signal
            lines = [replace(c, daughters=tuple(map(self._twin, c.daughters))) for c in species.channels]
            if lines != species.channels:
                twin = self._twins[name] = f"{name} (signal side)"
                self.table[twin] = replace(species, name=twin, is_alias=True, channels=lines)
        return self._twins.get(name, name)

    def _review(self) -> None:
        reader = self.reader
        reader.notify_idle_widths(self.survey.order)
        for name, where in reader.blocks.items():
            if not reader.is_users(where) or name in (*self.survey.order, VIRTUAL_PHOTON):
                continue
            if name in self.signals:
                raise mistake(
                    where, f"{name} never appears: Pythia makes only ground states, such as D and D*."
                )
            reader.notify(where, f"no continuum event has a {name}, so this block has no effect.")
        for (_, line), how in self.survey.approximations.items():
            if reader.is_users(line.where):
                reader.notify(line.where, f"{line.model} is approximated: {how}.")

    def _summary(self) -> dict[str, Any]:
        reader, plain = self.reader, (name for name, species in self.table.items() if not species.is_alias)
        is_changed = any(
            reader.is_own(name) or reader.is_users(reader.changed.get(name, ""))
            for name in plain
            if name != VIRTUAL_PHOTON
        )
        return {
            "continuum": "".join(QUARKS[quark] for quark in self.shares),
            "quarks": list(self.shares),
            "signal": abs(self.table[self.signals[0]].pdg) if self.signals else None,
            "master_table_sha256": self._master.checksum,
            # Whether the rest of the event is that on which the charm tagger is calibrated.
            "generic_tag": math.isclose(self.shares.get(4, 0.0), 1.0)
            and not (is_changed or self.settings.master_table),
        }

    def arrays(self) -> Arrays:
        """The cascade's, and those of `Continuum`."""
        if self.refusal:
            raise InputError(self.refusal)
        index = {name: i for i, name in enumerate(self.table)}
        primaries = sorted(
            (self.table[name].pdg, index[name], index[self.twins[name]] if name in self.twins else -1)
            for name in self.primaries
        )
        return compile_table(self.survey.checked_table(), [*self.primaries, *self.twins.values()]) | {
            "primaries": np.array(primaries, PRIMARY),
            "is_signal": np.isin(list(self.table), self.signals),
            "text": as_text(notices=self.reader.notices, summary=self.summary),
        }
