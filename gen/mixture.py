"""The hadronic events at the Υ(4S) as they come: B pairs, c c̄ and light quarks, in a random order."""

import functools
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from y4s.core.beams import Beams
from y4s.core.errors import InputError, did_you_mean
from y4s.core.records import PARTICLE, Columns, Integers, Jagged
from y4s.core.settings import read_toml
from y4s.gen.continuum.generator import Continuum, for_continuum
from y4s.gen.files.opening import decay_source
from y4s.gen.generator import Generator
from y4s.gen.settings import GenSettings

B_PAIRS = "generic"
EVENTS_PER_NB = 1e6  # in 1 /fb
# Each period holds a fixed number of every source's events, shuffled. So any event's number within its source
# is known without counting from the start, and Pythia makes no event in vain.
_PERIOD = 20_000
_MOST_NB = 100.0
_PEAK, _NEAR_PEAK = 10.5794, 0.01  # GeV: the Υ(4S)'s mass, and half its width
_BYTES = np.dtype((np.void, PARTICLE.itemsize))  # NumPy would copy records field by field


def cross_sections(changed: Mapping[str, float] | None = None) -> dict[str, float]:
    """In nb, by source. One that is changed to 0 is left out."""
    usual = read_toml(Path(__file__).with_name("data") / "cross-sections.toml")
    if not isinstance(changed, Mapping | None):
        raise InputError(f"cross_sections is a mapping such as {{'uds': 2.1}}, not {changed!r}.")
    for name, value in (changed or {}).items():
        if name not in usual:
            hint = did_you_mean(str(name), usual)
            raise InputError(f"The sources are {', '.join(usual)}; '{name}' has no cross-section.{hint}")
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= _MOST_NB:
            raise InputError(f"The cross-section of {name} must be from 0 to {_MOST_NB:g} nb, not {value!r}.")
    found = {name: float(value) for name, value in (usual | dict(changed or {})).items() if value}
    if B_PAIRS not in found:
        raise InputError("An experiment needs B pairs. For the continuum alone, generate ccbar or uds.")
    return found


def _per_period(sections: Mapping[str, float]) -> Integers:
    ends = np.cumsum([0.0, *sections.values()])
    return np.diff(np.round(_PERIOD * ends / ends[-1]).astype(np.int64))


@functools.lru_cache(16)
def _order(seed: int, period: int, counts: tuple[int, ...]) -> Integers:
    """The source of each event of a period. NumPy keeps its raw bits from version to version."""
    keys = np.random.PCG64([seed, period]).random_raw(_PERIOD)
    return np.repeat(np.arange(len(counts)), counts)[np.argsort(keys, kind="stable")]


def events_before(event: int, seed: int, sections: Mapping[str, float]) -> dict[str, int]:
    """How many of each source come before the event with this number."""
    (period, place), counts = divmod(event, _PERIOD), _per_period(sections)
    begun = np.bincount(_order(seed, period, tuple(counts))[:place], minlength=len(counts))
    return dict(zip(sections, (period * counts + begun).tolist(), strict=True))


class Mixture:
    """Makes any range of the events, as `Generator` does. In its truth, `quark` is 0 for a B pair."""

    def __init__(self, sections: Mapping[str, float], beams: Beams, settings: GenSettings) -> None:
        self._sections = sections
        # The continuum first: without Pythia, it fails before any work.
        continua = {
            name: Continuum(decay_source(name), beams, for_continuum(settings))
            for name in sections
            if name != B_PAIRS
        }
        pairs = Generator(B_PAIRS, beams, settings)
        self._generators: dict[str, Generator | Continuum] = {B_PAIRS: pairs, **continua}
        self.decay_text = pairs.decay_text
        self.notices = [*dict.fromkeys(n for each in self._generators.values() for n in each.notices)]
        if not math.isclose(beams.sqrt_s, _PEAK, abs_tol=_NEAR_PEAK):
            self.notices.append(f"The cross-sections do not follow the beams to √s = {beams.sqrt_s:.3f} GeV.")
        self.summary: dict[str, Any] = dict(pairs.summary)
        for continuum in continua.values():
            self.summary["pythia"] = continuum.summary["pythia"]

    def generate(self, seed: int, first_event: int, n_events: int) -> tuple[Jagged, Columns]:
        sources = self._sources(seed, first_event, n_events)
        before = events_before(first_event, seed, self._sections)
        parts, truth = [], {"quark": np.zeros(n_events, np.int32)}
        for index, (name, generator) in enumerate(self._generators.items()):
            places = np.flatnonzero(sources == index)
            if len(places) or name == B_PAIRS:  # its columns are always there
                particles, own = generator.generate(_own_seed(seed, name), before[name], len(places))
                parts.append((places, particles))
                for key in own if name == B_PAIRS else ("quark", "gen_status"):
                    blank = np.nan if own[key].dtype.kind == "f" else 0
                    truth.setdefault(key, np.full(n_events, blank, own[key].dtype))[places] = own[key]
        return _interleaved(parts, n_events), truth

    def _sources(self, seed: int, first_event: int, n_events: int) -> Integers:
        (first, skipped), counts = divmod(first_event, _PERIOD), tuple(_per_period(self._sections))
        periods = range(first, first + (skipped + n_events) // _PERIOD + 1)
        return np.concatenate([_order(seed, period, counts) for period in periods])[skipped:][:n_events]


def _own_seed(seed: int, source: str) -> int:
    """With one seed, events of two sources that have the same number would share their random numbers."""
    return int(np.random.SeedSequence([seed, *source.encode()]).generate_state(1, np.uint64)[0] >> 1)


def _interleaved(parts: list[tuple[Integers, Jagged]], n_events: int) -> Jagged:
    """Each part's events at their places."""
    counts = np.zeros(n_events, np.int64)
    for places, particles in parts:
        counts[places] = np.diff(particles.offsets)
    offsets = np.append(0, np.cumsum(counts))
    rows = np.empty(offsets[-1], _BYTES)
    for places, (own, own_offsets) in parts:
        shifts = np.repeat(offsets[places] - own_offsets[:-1], counts[places])
        rows.put(shifts + np.arange(len(shifts)), own[: len(shifts)].view(_BYTES))
    return Jagged(rows.view(PARTICLE), offsets)
