"""What a fit is given: tables, each with a map from their columns and units to ours."""

import hashlib
import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from y4s.core.columns import NamedColumns, flat_name, take
from y4s.core.errors import InputError, did_you_mean, option, warn
from y4s.core.records import Columns, Floats
from y4s.fitting.engine.events import ALONG_AXIS

TIMES = {"ps": 1.0, "fs": 1e-3, "ns": 1e3, "s": 1e12}
ENERGIES = {"GeV": 1.0, "MeV": 1e-3}
EVENT_NAMES = "event", "run", "experiment", "production", "candidate"  # of other people's rows
_STRETCH = 8  # rows
_OF_DAUGHTERS = "sig_cos_theta_tr", "sig_m12", "sig_m13", "sig_m23"
_IF_ABSENT = {
    "q": " One signed tag, q × r, may stand for both as the column qr.",
    "sig_flavour": " It is +1 or 511 for a B0, and −1 or −511 for a B̄0; basf2 stores it as PDG.",
    "sig_cos_theta": " If the B's angle was not measured, give sig_cos_theta=nan.",
    "sig_charge": " For a file of B0 give sig_charge=0, and for one of B± give sig_charge=1.",
}


class Mapped(NamedTuple):
    """Where one of our columns comes from: another column with its unit, or a constant."""

    column: str = ""  # with no constant either, the column is to be ignored
    unit: str | None = None
    constant: float | None = None

    @classmethod
    def parse(cls, name: str, given: Any, index: int, n_samples: int) -> "Mapped":
        """From "DeltaT", "DeltaT:ns", ("DeltaT", "ns"), a number, or one a sample as a list or as "0,1"."""
        if isinstance(given, tuple | list) and given and isinstance(given[0], str):
            return cls(*given)
        try:
            parts = given.split(",") if isinstance(given, str) else np.atleast_1d(given)
            constants = [float(part) for part in parts]
        except (ValueError, TypeError):
            column, colon, unit = str(given or "").rpartition(":")
            return cls(column.strip(), unit.strip()) if colon else cls(unit.strip())
        if len(constants) not in (1, n_samples):
            raise InputError(f"{name} has {len(constants)} constants, for {n_samples} files")
        return cls(constant=constants[index % len(constants)])


@dataclass
class FitSample:
    label: str
    table: NamedColumns  # which reads as arrays of floats
    description: dict[str, Any] | None = None  # for one of our own samples
    mapping: dict[str, Mapped] = field(default_factory=dict)
    sets: Any = None  # for one of our own samples, what finds the resolution sets that go with it
    final_states: Sequence[str] = ()  # that a selection seeks among generic events, as "J/psi K_S0"

    @property
    def runs(self) -> list[dict[str, Any]]:
        """The descriptions of all runs whose events it holds."""
        return [self.description, *self.description.get("other_runs", ())] if self.description else []

    @property
    def is_generic(self) -> bool:
        """Whether its rows are candidates among events in which no signal was forced."""
        made = self.description or {}
        return "selection" in made and not made["generated"].get("has_signal", True)

    @property
    def changed(self) -> set[str]:
        """The columns of one of our own samples for which the fit gets the user's values."""
        mapped = {name for name, where in self.mapping.items() if flat_name(where.column.lower()) != name}
        mapped |= {"q", "r"} if self.mapping.get("qr", Mapped()) != Mapped() else set()
        return {*self.description.get("replaced", ()), *mapped} if self.description else set()

    def has(self, name: str) -> bool:
        """Under its own name or through the map. A column that the map names must be there for `read`."""
        return self.mapping[name] != Mapped() if name in self.mapping else bool(self.table.find(name))

    def read(
        self,
        required: Sequence[str],
        optional: Sequence[str],
        units: Mapping[str, Mapping[str, float]],
        ignored: Collection[str] = (),
    ) -> Columns:
        """These columns in our units; the first is the fit's main one. The map may also name `ignored`."""
        known = list(dict.fromkeys([*required, *optional]))
        for name in self.mapping.keys() - {*known, *ignored}:
            hint = did_you_mean(name, known) or f" It reads {', '.join(known)}."
            raise InputError(f"this fit reads no column '{name}'.{hint}")
        found, constants, main = {}, {}, required[0]
        for name in known:
            along_axis = name in ALONG_AXIS and self.table.find(ALONG_AXIS[name])
            mapped = self.mapping.get(name, Mapped(along_axis or name))
            if mapped.constant is not None:
                constants[name] = mapped.constant
            elif mapped.column and (own := self.table.find(mapped.column)):
                found[name] = own
            elif name in required or (name in self.mapping and mapped.column):
                hint = did_you_mean(mapped.column, self.table.names)
                raise InputError(f"there is no column '{mapped.column or name}'.{hint}{_how_to_give(name)}")
        if main not in found:
            raise InputError(f"{main} must be a column, not a constant")
        distinct = list(dict.fromkeys(found.values()))
        values = dict(zip(distinct, self.table.read(distinct), strict=True))
        columns = {name: values[own] for name, own in found.items()}
        if len({len(column) for column in columns.values()}) > 1:
            raise InputError("its columns differ in length")
        for name in columns.keys() & self.mapping.keys():
            unit, factors = self.mapping[name].unit, units.get(name, {})
            if unit is not None and unit not in factors:
                raise InputError(
                    f"'{unit}' is no unit for {name}, which takes {', '.join(factors) or 'none'}"
                )
            columns[name] = columns[name] * (1.0 if unit is None else factors[unit])
        return columns | {name: np.full(len(columns[main]), value) for name, value in constants.items()}

    def joins_runs(self, table: Columns) -> bool:
        """Whether the rows come from several runs."""
        if not self.description or "event" not in table:
            return False
        positions = np.sort(table["event"][_counted(table)]) - self.description["first_event"]
        outside = (positions < 0) | (positions >= self.description["n_events"])
        return self.description["seed"] is None or bool(outside.any() or (np.diff(positions) == 0).any())


def _how_to_give(name: str) -> str:
    advice = f" Say where it is with {option('columns', **{name: 'COLUMN[:UNIT]'})}."
    if name in _OF_DAUGHTERS:
        advice += f" A y4s sample of such a decay has it if generated with {option('daughters', True)}."
    return advice + _IF_ABSENT.get(name, "")


def _counted(table: Columns) -> Any:
    return ~table["further_candidate"] if "further_candidate" in table else slice(None)


def further_candidates(sample: FitSample, table: Columns) -> NDArray[np.bool_]:
    """All but the first row of each event, which would count its Δt and tag again.

    A row that the user left out, by `selected` or a weight of 0, is never that first one.
    It takes `candidate` out of the table, and for other people's data all the EVENT_NAMES.
    """
    further = np.zeros(len(table["dt"]), bool)
    wanted = ~further & (table.get("weight", 1) != 0)
    if not sample.description or "selected" in sample.changed:
        wanted &= table.get("selected", 1) != 0
    if not sample.description:
        further[wanted] = _further_in_ntuple(take(table, wanted), sample.label)
        for name in EVENT_NAMES:
            table.pop(name, None)
    elif (rank := table.pop("candidate", None)) is not None and rank.any() and "event" in table:
        rank, (_, event) = rank + (rank.max() + 1) * ~wanted, np.unique(table["event"], return_inverse=True)
        np.minimum.at(best := np.full(len(rank), np.inf), event, rank)
        further = rank > best[event]
    return further


def _further_in_ntuple(table: Columns, label: str) -> NDArray[np.bool_]:
    rank, further = table.get("candidate"), np.zeros(len(table["dt"]), bool)
    numbers = {name: table[name] for name in EVENT_NAMES if name in table and name != "candidate"}
    values = [table[name] for name in ("dt", "weight") if name in table]  # with another weight, it is meant
    if is_numbered := len(further) and np.ptp(numbers.get("event", 0)) > 0:
        if repeated := _repeated_rows(*values, numbers["event"]):
            raise InputError(
                f"it repeats about {repeated:,} rows with their event numbers, as if a file stood in it "
                f"twice. If that is meant, have the fit ignore the numbers: {option('columns', event='')}."
            )
        further = _of_the_same_event(np.array(list(numbers.values())), rank, label)
    elif repeated := _repeated_rows(*values):
        warn(
            f"{label} repeats about {repeated:,} rows in their order, as if a file stood in it twice. "
            "The fit counts them as other events, so its errors are too small."
        )
    if rank is not None and not is_numbered:
        further[1:] = np.diff(rank) > 0
    if further.any():
        warn(
            f"{label} has events with several candidates. The fit takes the first of each, and "
            f"leaves out {further.sum():,} rows. Choose a best candidate yourself to keep more signal."
        )
    return further


def _repeated_rows(*columns: Floats) -> int:
    """About how many rows repeat others in the same order, as after a file was joined twice.

    Whole stretches are compared, since single rounded values are equal by chance.
    """
    dt = columns[0]
    rows = np.flatnonzero(np.isfinite(dt) & (np.diff(dt, prepend=np.nan) != 0))
    if len(rows) < _STRETCH or np.diff(np.sort(dt[rows])).all():
        return 0
    mixture = np.random.default_rng(0).random
    keys: Any = sum(mixture() * np.nan_to_num(column[rows]) for column in columns)
    stretches: Any = sum(mixture() * keys[k : len(rows) - _STRETCH + 1 + k] for k in range(_STRETCH))
    repeats = len(stretches) - len(np.unique(stretches))
    return repeats + _STRETCH - 1 if repeats > _STRETCH else 0


def _of_the_same_event(numbers: Floats, rank: Floats | None, label: str) -> NDArray[np.bool_]:
    """Merged simulations repeat their numbers. Then only a row's neighbour is taken for the same event."""
    further = np.append(False, np.all(np.diff(numbers) == 0, axis=0))
    if rank is not None:  # numbers that were rounded, as by float32, are equal for different events
        further[1:] &= np.diff(rank) != 0
    order = np.lexsort([further if rank is None else rank, *numbers])
    again = np.all(np.diff(numbers[:, order]) == 0, axis=0)
    if rank is not None and np.diff(rank[order])[again].all():
        further[order] = np.append(False, again)
    elif apart := again.sum() - further.sum():
        warn(
            f"{label}: {apart:,} rows have the event number of a row elsewhere, and count as other events. "
            "If they are further candidates of one event, keep one row of each, or the errors are too small."
        )
    return further


def refuse_duplicates(samples: Sequence[FitSample], tables: Sequence[Columns], main: str) -> None:
    """An event that is fitted twice makes the errors too small."""
    owners: dict[bytes, FitSample] = {}
    numbered = []
    for sample, table in zip(samples, tables, strict=True):
        measured = np.isfinite(table[main]) & ~table.get("further_candidate", np.False_)
        if not measured.any():
            continue
        owner = owners.setdefault(hashlib.sha256(table[main][measured].tobytes()).digest(), sample)
        if owner is not sample:
            raise InputError(f"{owner.label} and {sample.label} hold the same events")
        if sample.joins_runs(table):
            keys = (table["event"] + 1j * table[main])[measured]
            if repeats := len(keys) - len(np.unique(keys)):
                raise InputError(
                    f"{sample.label} repeats {repeats:,} of its events. If that is meant, as in a bootstrap, "
                    f"have the fit ignore their numbers: {option('columns', event='')}."
                )
        if sample.description and sample.description["seed"] is not None and "event" in table:
            numbered.append((sample, sample.description, np.sort(table["event"])))
    if len(samples) > 1 and not all(sample.description for sample in samples):
        _refuse_shared_rows(samples, tables, main)
    for (first, one, a), (second, other, b) in itertools.combinations(numbered, 2):
        if one["seed"] != other["seed"] or a[-1] < b[0] or b[-1] < a[0]:
            continue
        alike = [
            (made["decay_text"], made["generated"].get("input"), made.get("selection", {}).get("text"))
            for made in (one, other)
        ]
        if alike[0] == alike[1] and (shared := int(np.isin(a, b).sum())):
            raise InputError(
                f"{first.label} and {second.label} share {shared:,} events: the same seed, {one['seed']}, "
                "and event numbers"
            )


def _refuse_shared_rows(samples: Sequence[FitSample], tables: Sequence[Columns], main: str) -> None:
    """By the time and the next column, its error. Rounded values also agree by chance, as often as they do
    when each time is paired with another row's error.
    """
    beside = next((name for name in tables[0] if name != main and all(name in t for t in tables)), main)
    times, others = (np.concatenate([table[name] for table in tables]) for name in (main, beside))
    owners = np.repeat(np.arange(len(tables)), [len(table[main]) for table in tables])

    def owners_of_equal_rows(shift: int) -> Any:
        keys = times + np.pi * np.roll(others, shift)
        order = np.argsort(keys, kind="stable")
        pairs = np.column_stack([owners[order][:-1], owners[order][1:]])
        return pairs[(np.diff(keys[order]) == 0) & (pairs[:, 0] != pairs[:, 1])]

    shared = owners_of_equal_rows(0)
    if len(shared) > _STRETCH and len(shared) > _STRETCH + 3 * len(owners_of_equal_rows(len(times) // 3)):
        pairs, counts = np.unique(shared, axis=0, return_counts=True)
        first, second = (samples[k].label for k in pairs[counts.argmax()])
        raise InputError(f"{first} and {second} share about {counts.max():,} events")


def with_families(samples: Sequence[FitSample], tables: list[Columns]) -> list[Columns]:
    """Events of different decays with one seed and number share random numbers, and so are correlated.

    If there are any, each table gets the column `family`, in which they have the same value.
    """
    seeds = [
        f"seed {sample.description['seed']}"
        if sample.description and "event" in table and not sample.joins_runs(table)
        else index
        for index, (sample, table) in enumerate(zip(samples, tables, strict=True))
    ]
    if len(set(seeds)) == len(seeds):
        return tables
    families = [
        (seeds.index(seed) << 40)
        + (table["event"].astype(np.int64) if seeds.count(seed) > 1 else np.arange(len(table["dt"])))
        for seed, table in zip(seeds, tables, strict=True)
    ]
    counted = [family[_counted(table)] for family, table in zip(families, tables, strict=True)]
    if np.diff(np.sort(np.concatenate(counted))).all():
        return tables
    return [table | {"family": family} for table, family in zip(tables, families, strict=True)]
