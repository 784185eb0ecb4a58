"""PTO3P's arguments, which are words: a sum of terms over the Dalitz plot of the daughters A, B and C."""

import cmath
import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from y4s.core.errors import did_you_mean
from y4s.gen.decay_table import DecayTable, Isobar, IsobarModel
from y4s.gen.files.syntax import mistake

_BACHELORS = {"BC": 0, "CB": 0, "CA": 1, "AC": 1, "AB": 2, "BA": 2}  # a pair → the third daughter's place
_NON_RESONANT = ("PHASESPACE", "NONRES", "NONRES_LIN", "NONRES_EXP")
_LASS = ("LASS", "LASS_ELASTIC", "LASS_RESONANT")
_PROPAGATORS = ("NBW", "RBW_ZEMACH", "RBW_KUEHN", "RBW_CLEO", "FLATTE")


class IsobarParser:
    """`number` reads a word that is a number or a symbol."""

    def __init__(
        self, words: list[str], where: str, table: DecayTable, number: Callable[[str], float]
    ) -> None:
        self._words, self._where, self._table, self._number = deque(words), where, table, number

    def model(self) -> IsobarModel:
        self._one_of("MAXPDF", "SCANPDF")
        self._numbers(1)  # EvtGen's bound on the rate; we find our own
        model = IsobarModel(self._terms())
        if self._takes("CONJUGATE"):
            delta_m, q_over_p, phase = self._numbers(3)
            model = IsobarModel(model.terms, self._terms(), delta_m, cmath.rect(q_over_p, phase))
        if self._words:
            self._one_of("AMPLITUDE")
        return model

    def _next(self, wanted: str) -> str:
        if not self._words:
            raise mistake(self._where, f"PTO3P's arguments end where {wanted} should follow.")
        return self._words.popleft()

    def _one_of(self, *choices: str) -> str:
        if (word := self._next(wanted := " or ".join(choices))) not in choices:
            raise mistake(self._where, f"PTO3P needs {wanted} in place of '{word[:40]}'.")
        return word

    def _takes(self, keyword: str) -> bool:
        return bool(self._words) and self._words[0] == keyword and bool(self._words.popleft())

    def _numbers(self, count: int) -> tuple[float, ...]:
        return tuple(self._number(self._next("a number")) for _ in range(count))

    def _bachelor(self) -> int:
        return _BACHELORS[self._one_of(*_BACHELORS)]

    def _terms(self) -> tuple[Isobar, ...]:
        self._one_of("AMPLITUDE")
        terms = [self._term()]
        while self._takes("AMPLITUDE"):
            terms.append(self._term())
        return tuple(terms)

    def _term(self) -> Isobar:
        shape = self._one_of("RESONANCE", *_NON_RESONANT, *_LASS)
        if shape == "RESONANCE":
            term = self._resonance()
        elif shape in _LASS:
            bachelor, (mass, width, *scattering) = self._bachelor(), self._numbers(5)
            term = Isobar(shape, bachelor, mass=mass, width=width, numbers=tuple(scattering))
        elif shape in ("NONRES_LIN", "NONRES_EXP"):
            term = Isobar(shape, self._bachelor(), numbers=self._numbers(shape == "NONRES_EXP"))
        else:
            term = Isobar("NONRES_EXP", 0, numbers=(0.0,))
        self._one_of("COEFFICIENT")
        form, (first, second) = self._one_of("POLAR_RAD", "POLAR_DEG", "CARTESIAN"), self._numbers(2)
        phase = math.radians(second) if form == "POLAR_DEG" else second
        value = complex(first, second) if form == "CARTESIAN" else cmath.rect(first, phase)
        return replace(term, value=term.value * value)

    def _spin_mass_width(self) -> tuple[int, float, float]:
        """A particle's name, with or without a mass and a width of its own; or else all three."""
        name = self._next("a resonance")
        if species := self._table.get(name):
            two_spin, pole = species.two_spin, (species.mass, species.width)
            mass, width = pole if self._words and self._words[0] == "ANGULAR" else self._numbers(2)
        elif name.isdecimal():
            two_spin, (mass, width) = 2 * int(name), self._numbers(2)
        else:
            raise mistake(self._where, f"unknown resonance '{name}'.{did_you_mean(name, self._table)}")
        if two_spin not in (0, 2, 4):
            raise mistake(self._where, f"PTO3P takes resonances of spin 0, 1 or 2, which '{name}' is not.")
        if min(mass, width) <= 0:
            raise mistake(self._where, f"in PTO3P, write a mass and a width above 0 after '{name}'.")
        return two_spin // 2, mass, width

    def _resonance(self) -> Isobar:
        bachelor, (spin, mass, width) = self._bachelor(), self._spin_mass_width()
        self._one_of("ANGULAR")
        if (outside := self._bachelor()) == bachelor and spin:
            raise mistake(self._where, "in PTO3P, the pair after ANGULAR must differ from the resonance's.")
        sign = 1 if outside == (bachelor + 1) % 3 else (-1) ** spin  # the other daughter has the other cos θ
        self._one_of("TYPE")
        shape = self._one_of(*_PROPAGATORS)
        numbers, limits = self._numbers(3 * (shape == "FLATTE")), {"MIN": 0.0, "MAX": math.inf}
        radii: list[float] = []
        for vertex in "DVFF", "BVFF":
            radii += self._numbers(1) if self._takes(vertex) and self._one_of("BLATTWEISSKOPF") else [0.0]
        while self._takes("CUTOFF"):
            end = self._one_of(*limits)
            (limits[end],) = self._numbers(1)
        return Isobar(shape, bachelor, sign, spin, mass, width, numbers, tuple(radii), tuple(limits.values()))
