"""Pythia 8 as a source of primary hadrons: e⁺e⁻ → q q̄, the shower and the string."""

import functools
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from y4s.core import random
from y4s.core.errors import InputError
from y4s.core.records import Jagged, Records, record_type

# Pythia makes events in runs, each from a random state of its own. A call costs as much as 80 events.
RUN = 1_000
_KEPT_RUNS = 16  # a block of events may end within a run, where the next block starts
_SEEDS = 900_000_000

HADRON = record_type(("px", "f8"), ("py", "f8"), ("pz", "f8"), ("mass", "f8"), ("pdg", "i8"), ("quark", "i8"))
# What Pythia may make, in the order of the codes. `twin` is its species on the signal's side, or −1.
PRIMARY = record_type(("pdg", "i8"), ("species", "i8"), ("twin", "i8"))

_SETTINGS = (
    "Print:quiet = on",
    "Beams:idA = 11",  # the electrons go along +z
    "Beams:idB = -11",
    "PartonLevel:ISR = off",  # the beams only lose energy; radiator.py gives the photon a direction
    "SigmaProcess:factorScale1 = 2",  # the radiator's logarithm is that of s, whatever is left of it
    "23:mMin = 0.1",
    "WeakSingleBoson:ffbar2gmZ = on",
    "23:onMode = off",
    "PhaseSpace:increaseMaximum = off",  # a maximum that grew would make an event depend on earlier ones
    "TimeShower:nGluonToQuark = 4",
    "HadronLevel:Decay = off",
)
_QUARK, _BEAM_REMNANT = -23, 63  # Pythia's status codes
# GeV. The least mass of the hadrons after radiation: below it there are resonances, and no strings.
LIGHTEST, LIGHTEST_CHARM = 1.0, 3.75


def pythia_module() -> Any:
    try:
        import pythia8mc
    except ImportError:
        raise InputError(
            "Continuum events need Pythia 8: pip install --only-binary :all: 'pythia8mc>=8.317,<8.318'. "
            "From Python 3.14 on, ask for 'pythia8mc==8.318.2'."
        ) from None
    return pythia8mc


def starting_point(seed: int, run: int, quarks: Sequence[int]) -> tuple[int, float, float]:
    """Pythia's seed for a run, and two numbers in (0, 1) that tell apart the runs that share it."""
    rng = random.new_streams()[0]
    with np.errstate(over="ignore"):
        random.start(rng, seed, run, random.PAIR, sum(1 << quark for quark in quarks))
        return 1 + int(random.uniform(rng) * (_SEEDS - 1)), random.uniform(rng), random.uniform(rng)


class Primaries:
    """Any range of events at one energy. Threads may share one, but Pythia serves them in turn.

    `species` has the cascade's rows for the particles that Pythia may make; it takes their masses and widths.
    """

    def __init__(self, quarks: Sequence[int], sqrt_s: float, species: Records, isr: bool) -> None:
        self._quarks, self._lock = quarks, threading.Lock()
        self._run = functools.lru_cache(_KEPT_RUNS)(self._make_run)
        self._pythia = pythia = pythia_module().Pythia("", False)
        process = (
            f"Beams:eCM = {sqrt_s!r}",
            f"23:onIfAny = {' '.join(map(str, quarks))}",
            f"PDF:lepton = {'on' if isr else 'off'}",
            f"SigmaProcess:factorFixScale = {sqrt_s**2!r}",
            f"PhaseSpace:mHatMin = {LIGHTEST_CHARM if min(quarks) == 4 else LIGHTEST}",
        )
        understood = all(map(pythia.readString, (*_SETTINGS, *process)))
        for row in species[species["pdg"] > 100]:
            self._adopt_mass(pythia.particleData, row)
        if not (understood and pythia.init()):
            raise InputError("Pythia could not start. Does PYTHIA8DATA point to another version's files?")
        self.version = f"{pythia.settings.parm('Pythia:versionNumber'):.3f}"

    @staticmethod
    def _adopt_mass(data: Any, row: Any) -> None:
        """A resonance stays within both programs' limits."""
        code, low, high = int(row["pdg"]), float(row["mass_min"]), float(row["mass_max"])
        if row["width"] and data.mMin(code) < row["mass"] < data.mMax(code):
            low, high = max(low, data.mMin(code)), min(high, data.mMax(code))
        data.m0(code, float(row["mass"]))
        data.mWidth(code, float(row["width"]))
        data.mMin(code, low)
        data.mMax(code, high)

    def _make_run(self, seed: int, run: int) -> Jagged:
        """Among 10⁵ runs some would share one of Pythia's seeds, and so repeat each other.

        Its generator (RANMAR) subtracts an arithmetic sequence from the seeded one. Each run also gets its
        own start and step for that sequence.
        """
        own_seed, start, step = starting_point(seed, run, self._quarks)
        generator = self._pythia.rndm
        generator.init(own_seed)
        state = generator.getState()
        state.c, state.cd = start * state.cm, step * state.cm
        generator.setState(state)

        # One call, since each call from Python to a particle would cost more than Pythia takes to make it.
        # With "skip", Pythia replaces an event that it fails to finish.
        records = self._pythia.nextBatch(RUN, "skip").layout["prt"]
        starts, entries = records.offsets.data, records.content
        status = entries["status"].data
        final = np.flatnonzero((status > 0) & (status != _BEAM_REMNANT))
        hadrons, codes = np.empty(len(final), HADRON), entries["id"].data
        offsets = np.searchsorted(final, starts)
        if len(offsets) != RUN + 1:
            raise RuntimeError(f"Pythia made {len(offsets) - 1} events of {RUN}.")
        for name in "px", "py", "pz":
            hadrons[name] = entries["p"][name].data[final]
        hadrons["mass"], hadrons["pdg"] = entries["m"].data[final], codes[final]
        hadrons["quark"] = np.repeat(abs(codes[status == _QUARK][::2]), np.diff(offsets))
        return Jagged(hadrons, offsets)

    def events(self, seed: int, first_event: int, n_events: int) -> Jagged:
        """Each event's HADRON records, in the cms. The shower's photons and leptons are among them."""
        first, skipped = divmod(first_event, RUN)
        with self._lock:
            runs = [self._run(seed, first + i) for i in range(max(-(-(skipped + n_events) // RUN), 1))]
        offsets = np.cumsum(np.concatenate([[0], *(np.diff(run.offsets) for run in runs)]))
        rows = np.concatenate([run.rows for run in runs]).view(HADRON)
        return Jagged(rows, offsets[skipped : skipped + n_events + 1])
