"""What to generate: everything that decides a sample's events, and nothing about where or how fast."""

import numbers
import operator
import secrets
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from y4s.core.errors import InputError, did_you_mean, option
from y4s.core.settings import Section
from y4s.gen.decays.models.own.definition import loaded_model
from y4s.gen.files.opening import built_in_names
from y4s.run.selections import OpenSelection, open_selection
from y4s.samples.description import LISTS, Description
from y4s.settings import DEFAULT_DETECTOR, Settings, load_settings, requested_changes, with_models

MAX_SEED = 2**63 - 1
MAX_EVENT = 10**12
# Training and calibration take their events from these numbers on, where no sample has any. So no event is
# ever tagged or fitted with what was learnt from it, whatever its seed.
FIRST_TRAINING_EVENT, FIRST_W_EVENT, FIRST_RESOLUTION_EVENT = MAX_EVENT, 2 * MAX_EVENT, 3 * MAX_EVENT


@dataclass(frozen=True)
class Job:
    decay: str
    events: range
    seed: int
    stage: str
    keep: tuple[str, ...]
    detector: str
    changed: dict[str, Any]  # what the user set, on top of the detector file
    settings: Settings
    reconstruct: OpenSelection | None = None  # without one, the truth assigns each event's candidate
    all_candidates: bool = False
    daughters: bool = False  # a truth-assigned sample gets a selection's columns too
    cross_sections: dict[str, float] | None = None  # in nb; with them, the continuum is mixed in
    code: tuple[Any, ...] = ()  # the user's models; unpickling them lets another process run them

    def changing(self, **tables: Section) -> "Job":
        return replace(self, settings=self.settings.model_copy(update=tables))

    def with_absolute_paths(self) -> "Job":
        """For a process that started in another folder."""
        gen = self.settings.gen
        if gen.master_table:
            gen = gen.model_copy(update={"master_table": _absolute(gen.master_table)})
        decay = self.decay if self.decay in built_in_names(continuum=True) else _absolute(self.decay)
        return replace(self.changing(gen=gen), decay=decay, code=tuple(map(loaded_model, gen.models)))


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().absolute())


def make_job(
    decay: str | Path,
    n_events: float,
    *,
    seed: int | None = None,
    first_event: float = 0,
    stage: str = "full",
    keep: str | Iterable[str] | None = None,
    detector: str | Path = DEFAULT_DETECTOR,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    reconstruct: str | Path | OpenSelection | None = None,
    all_candidates: bool = False,
    daughters: bool = False,
    models: Any = None,
) -> Job:
    """Check the arguments that `generate`, `iterate` and `produce` share."""
    first = whole_number("first_event", first_event, 0, MAX_EVENT - 1)
    count = whole_number("The number of events", n_events, 1, MAX_EVENT - first)
    if stage not in ("gen", "full"):
        raise InputError(f"stage must be 'gen' or 'full', not '{stage}'.")
    changes = requested_changes(config, settings)
    checked = with_models(load_settings(detector, overrides=changes), models)
    if stage == "gen" and checked.background.mode is not None:
        raise InputError("Background is made of measured quantities, so it needs stage 'full'.")
    if reconstruct is None and all_candidates:
        raise InputError(f"Only a selection gives several candidates: add {option('reconstruct')}.")
    if (reconstruct is not None or daughters) and stage == "gen":
        raise InputError("A candidate is made of tracks and clusters, so it needs stage 'full'.")
    if reconstruct is not None and checked.background.mode is not None:
        raise InputError(
            "background.mode pastes background into truth-assigned samples. A selection finds its own, in "
            "the sources generic, ccbar and uds."
        )
    return Job(
        decay=f"./{decay}"
        if isinstance(decay, Path) and str(decay) in built_in_names(continuum=True)
        else str(decay),
        events=range(first, first + count),
        # A drawn seed stays below 2**53, so that it survives any reader of JSON.
        seed=secrets.randbits(53) if seed is None else whole_number("seed", seed, 0, MAX_SEED),
        stage=stage,
        keep=_kept_lists(keep or (), stage),
        detector=str(detector),
        changed=changes,
        settings=checked,
        reconstruct=None if reconstruct is None else open_selection(reconstruct, checked.gen),
        all_candidates=bool(all_candidates),
        daughters=bool(daughters),
    )


def stored_settings(description: Description) -> Settings:
    try:
        return Settings.model_validate(description["settings"])
    except ValidationError:
        raise InputError(f"This y4s does not understand the settings of {description['version']}.") from None


@contextmanager
def decay_file(text: str) -> Iterator[Path]:
    """A temporary one, for a decay of which only the text is at hand."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "stored.dec").write_text(text, encoding="utf-8")
        yield path


@contextmanager
def stored_job(description: Description, events: range, keep: tuple[str, ...] = ()) -> Iterator[Job]:
    """The job that makes some of a sample's events again, from its stored decay text or its HepMC file."""
    settings = stored_settings(description)
    with decay_file(description["decay_text"]) as stored:
        decay = description["decay"] if "input" in description["generated"] else stored
        job = Job(
            str(decay), events, description["seed"], "full", keep, description["detector"], {}, settings
        )
        yield replace(job, cross_sections=description.get("cross_sections"))


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    """Takes 1e6 as well as 1000000."""
    try:
        number = operator.index(int(value) if isinstance(value, float) and value.is_integer() else value)
    except TypeError:
        raise InputError(f"{name} must be a whole number, not {value!r}.") from None
    if not low <= number <= high:
        raise InputError(f"{name} must be between {low:,} and {high:,}, not {value}.")
    return number


def positive_number(name: str, value: Any, most: float) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 < float(value) <= most:
        raise InputError(f"{name} must be a number above 0 and at most {most:,.6g}, not {value!r}.")
    return float(value)


def _kept_lists(keep: str | Iterable[str], stage: str) -> tuple[str, ...]:
    names = {name.strip() for name in (keep.split(",") if isinstance(keep, str) else keep)} - {""}
    for name in sorted(names):
        if name not in LISTS:
            raise InputError(
                f"Cannot keep '{name}': the lists are {', '.join(LISTS)}.{did_you_mean(name, LISTS)}"
            )
        if stage == "gen" and name != "mc":
            raise InputError(f"Cannot keep '{name}' at stage 'gen', which stops before the detector.")
    return ("mc",) if stage == "gen" else tuple(name for name in LISTS if name in names)
