"""The candidates that a sensitivity study rests on: forced signal, and background with a time budget."""

import itertools
import math
import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from y4s.candidates.labels import Source
from y4s.candidates.selection import Selection
from y4s.core.columns import flat_name, joined, take
from y4s.core.errors import InputError
from y4s.core.records import TAG, Columns
from y4s.fitting.sensitivity.forecast import Candidates
from y4s.fitting.sensitivity.result import Step
from y4s.fitting.sensitivity.yields import ScoreCut, Yield
from y4s.gen.mixture import B_PAIRS, EVENTS_PER_NB, events_before
from y4s.run.chain import Chain
from y4s.samples.buffers import joined_tables
from y4s.samples.cutflow import cut_flow
from y4s.samples.description import Description
from y4s.samples.events import EventTable
from y4s.samples.manifest import Manifest, sample_folders
from y4s.samples.reading import info, read
from y4s.vertexing.status import Status

ENOUGH_SIGNAL, MOST_SIGNAL_EVENTS = 15_000, 400_000  # true candidates in the signal region; generated events
_FEWEST_SIGNAL = 200
_CHUNK = 10_000  # fixed, so that where a sample ends does not depend on the threads
_TIMED_CHUNK = 40_000  # larger, since Pythia makes some events twice at each cut between processes
_READ = "dt dt_err r source status in_signal_region continuum_score sig.mbc sig.delta_e sig.cos_theta_by"
_MADE_BY = {Source.B0_PAIR: B_PAIRS, Source.BPLUS_PAIR: B_PAIRS, Source.CCBAR: "ccbar", Source.UDS: "uds"}
_NO_SIGNAL_VERTEX = Status.NO_SIGNAL_TRACK, Status.SIGNAL_FIT_FAILED
_NAMES = np.array([source.name.lower() for source in Source])


class Background(NamedTuple):
    rows: Columns  # see `usable_rows`
    n_events: int
    by_source: dict[str, int]


def is_counted(rows: Columns, timeless: bool = True) -> NDArray[np.bool_]:
    """The selected rows; for a fit that counts the `timeless`, also those without a signal vertex."""
    return np.isin(rows["status"], [Status.SELECTED, *_NO_SIGNAL_VERTEX * timeless])


def is_other_b(table: EventTable) -> NDArray[np.bool_]:
    """The B that is not forced may decay in the same way. The number of decays counts that one already."""
    return table.flat["is_signal"] & (table.flat["sig.mc"] == TAG)


def is_fitted_signal(table: EventTable) -> NDArray[np.bool_]:
    rows = table.flat
    return rows["is_signal"] & ~is_other_b(table) & is_counted(rows) & rows["in_signal_region"]


def channels_without_signal(table: EventTable, selection: Selection) -> list[str]:
    """Those of the selection that no forced event was found in. Neither signal nor background has them."""
    rows, missing = take(table.flat, is_fitted_signal(table)), dict[str, None]()
    for place, names in selection.places().items():
        found = rows.get("sig." + "".join(f"d{digit}_" for digit in place) + "channel", np.zeros(0))
        for name in names:
            entry = selection.lists[name]
            own = found if place else found[abs(rows["sig.charge"]) == abs(entry.species.charge)]
            lines = (line for line in selection.lists[entry.table].channels if line.number not in own)
            missing |= {f"{entry.table} -> {' '.join(line.daughters)}": None for line in lines}
    return list(missing)


def simulate_signal(chain: Chain, threads: int) -> EventTable:
    tables, found = [], 0
    for table in chain.chunks(range(MOST_SIGNAL_EVENTS), threads, _CHUNK):
        tables.append(table)
        if (found := found + int(is_fitted_signal(table).sum())) >= ENOUGH_SIGNAL:
            break
        if not found and len(tables) * _CHUNK * 10 >= MOST_SIGNAL_EVENTS:
            break
    table = joined_tables(tables)
    if found < _FEWEST_SIGNAL:
        steps = signal_steps(table, None, timeless=True)
        losses = sorted((before.left - step.left, step.reason) for before, step in itertools.pairwise(steps))
        raise InputError(
            f"Only {found} of {table.n_events:,} signal events are rightly selected, and a forecast needs "
            f"{_FEWEST_SIGNAL}. In {losses[-1][0]:,}, {losses[-1][1]}. Does the selection fit the decay?"
        )
    return table


def signal_steps(table: EventTable, cut: ScoreCut | None, timeless: bool) -> list[Step]:
    """The cut flow, from the events that could be generated."""
    outcomes = Counter(table.outcomes)
    del outcomes[Status.GENERATOR_FAILED.name]
    for status in _NO_SIGNAL_VERTEX * timeless:
        outcomes[Status.SELECTED.name] += outcomes.pop(status.name, 0)
    steps = [Step("generated", outcomes.total())]
    steps += [Step(reason, left) for reason, _, left in cut_flow(outcomes)]
    left, columns = is_counted(table.flat, timeless), table.flat
    later = {"the best candidate is a wrong one": columns["is_signal"]}
    if is_other_b(table).any():
        later["it is the other B"] = ~is_other_b(table)
    later["it lies outside the signal region"] = columns["in_signal_region"]
    if cut:
        later["the continuum score is too low"] = columns["continuum_score"] >= cut.min_score
    for reason, passes in later.items():
        steps.append(Step(reason, int((left := left & passes).sum())))
    return steps


def usable_rows(table: EventTable) -> Columns:
    """What a forecast reads, of the candidates that some fit would take."""
    columns = {flat_name(path): table.flat[path] for path in _READ.split() if path in table.flat}
    return take(columns, np.flatnonzero(is_counted(columns)))


def simulate_background(chain: Chain, threads: int, seconds: float) -> Background:
    """The job's events from the first on, for as long as the time lasts."""
    job, end = chain.job, time.monotonic() + seconds

    parts, n_events = [], 0
    for table in chain.chunks(job.events, threads, _TIMED_CHUNK if math.isfinite(seconds) else None):
        parts.append(usable_rows(table))
        n_events += table.n_events
        if time.monotonic() > end:
            break
    return Background(joined(parts), n_events, events_before(n_events, job.seed, job.cross_sections or {}))


def stored_background(path: Path, wanted: Description, sections: Mapping[str, float]) -> Background:
    """From the sample of a data set that has the selection of the description `wanted`."""
    if not path.is_dir():
        raise InputError(
            f"The background is the folder of a data set of `y4s experiment`, and {path} is none."
        )
    made = {folder: Manifest.load(folder).description for folder in sample_folders(path)}
    if not all("cross_sections" in each for each in made.values()):
        raise InputError(f"{path} has no luminosity: it must come from `y4s experiment`.")
    own = [wanted["selection"][key] for key in ("text", "suppression")]
    matching = [
        f for f, each in made.items() if [each["selection"][k] for k in ("text", "suppression")] == own
    ]
    if not matching:
        names = ", ".join(each["selection"]["name"] for each in made.values())
        raise InputError(
            f"{path} was selected by {names}, and not by {wanted['selection']['name']} as it is now."
        )
    about = made[folder := matching[0]]
    if about["detector_id"] != wanted["detector_id"] or about["tagger"]["kind"] != wanted["tagger"]["kind"]:
        raise InputError(f"{folder} was made with another detector or tagger: {about['detector']}.")
    by_source = events_before(about["n_events"], about["seed"], about["cross_sections"])
    if lacking := [name for name in sections if not by_source.get(name)]:
        raise InputError(f"{folder} has no {lacking[0]} events. To do without, set that cross-section to 0.")
    columns = {*_READ.split(), "candidate"}.intersection(info(folder).columns)
    table = EventTable.from_awkward(read(folder, columns))
    return Background(usable_rows(table.where(table.flat["candidate"] == 0)), about["n_events"], by_source)


def simulated_luminosities(background: Background, sections: Mapping[str, float]) -> dict[str, float]:
    if lacking := [name for name in sections if not background.by_source[name]]:
        raise InputError(f"The cross-section of {lacking[0]} is too small to give an event. Set it to 0.")
    return {name: background.by_source[name] / (EVENTS_PER_NB * nb) for name, nb in sections.items()}


def scaled(signal: Columns, weight: float, background: Columns, weights: Mapping[str, float]) -> Candidates:
    """Events with the selection's decay come from the forced signal, and all others from the background.

    So none is counted twice. `weights` has the scale factor of each source of events that is not left out.
    """

    def part(rows: Columns, by_source: Mapping[Source, float]) -> Yield:
        each = np.array([by_source.get(source, 0.0) for source in Source])[rows["source"]]
        rows = rows | {"weight": each, "source": _NAMES[rows["source"]]}
        return Yield(rows, max(by_source.values(), default=0.0)).where(each)

    generic = {source: weights[name] for source, name in _MADE_BY.items() if name == B_PAIRS}
    continuum = {
        source: weights[name] for source, name in _MADE_BY.items() if name in weights.keys() - {B_PAIRS}
    }
    forced = (part(signal, {source: weight}) for source in (Source.SIGNAL, Source.CROSS_FEED))
    return Candidates(*forced, part(background, generic), part(background, continuum))  # type: ignore[call-arg]
