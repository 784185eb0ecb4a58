"""The resolution set that goes with one of our samples: a shipped one, or one calibrated on first use."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from y4s.core.columns import joined, take
from y4s.core.constants import MAX_XI
from y4s.core.errors import InputError, option, warn
from y4s.core.records import Columns
from y4s.core.threads import checked_threads
from y4s.core.version import VERSION
from y4s.fitting.engine.events import columns_of
from y4s.fitting.resolution.parameters import ParameterSet, load_set, shipped_sets
from y4s.fitting.resolution.smooth import COLUMNS, TRUTH
from y4s.fitting.resolution.vertex_kinds import (
    SAME_VERTEX,
    VERTEX_KINDS,
    Vertex,
    guessed_kind,
    kind_of,
    vertices_of,
)
from y4s.gen.files.opening import decay_source
from y4s.gen.settings import GenSettings
from y4s.progress import counted, step
from y4s.run.calibration_cache import calibrated
from y4s.run.chain import Chain
from y4s.run.job import FIRST_RESOLUTION_EVENT, Job, make_job, stored_job, stored_settings
from y4s.run.stages.tagging import nearest_shipped
from y4s.samples.description import Description, require_b_pairs
from y4s.settings import (
    APPARATUS,
    Settings,
    built_in_detectors,
    detector_label,
    load_settings,
)
from y4s.tagging.settings import TaggingSettings

_SEED = 0
SELECTED_EVENTS, MOST_GENERATED = 400_000, 1_000_000  # a calibration stops at either: about 18 CPU seconds
_NOISE = 1.15  # ps: a calibration's own error on τ, times the root of its selected events
_FEW_EVENTS, _LARGE_SAMPLE = 20_000, 1_500_000  # selected for it; generated for a fit whose error it equals
_CHUNK = 20_000  # fixed, so that where a calibration stops does not depend on the threads


class SampleSets:
    """Finds the sets for the sample that has this description."""

    def __init__(self, description: Description, threads: int | None = None) -> None:
        self.description, self._threads = _with_selections_decay(description), threads

    @cached_property
    def settings(self) -> Settings:
        return stored_settings(self.description)

    @property
    def detector_id(self) -> str:
        return self.settings.detector_id

    def is_for(self, chosen: ParameterSet) -> bool:
        return self.settings.is_detector(chosen.detector_id)

    @cached_property
    def _built_in(self) -> str | None:
        """A built-in detector is known by its settings, whatever its file is called."""
        names = sorted(built_in_detectors(), key=lambda name: name != self.description["detector"])
        return next((name for name in names if load_settings(name).detector_id == self.detector_id), None)

    @property
    def detector_text(self) -> str:
        changed = [key for key in self.description["changed"] if key.partition(".")[0] in APPARATUS]
        return self.description["detector"] + (f" with {', '.join(changed)} changed" if changed else "")

    def papers(self) -> ParameterSet:
        """The shipped set in the paper's form."""
        # In 0.1.0 every built-in detector cut on ξ.
        former = (name for name in built_in_detectors() if _id_with_xi_cut(name) == self.detector_id)
        if (name := self._built_in or next(former, None)) is None:
            raise InputError(
                f"no set in the paper's form is shipped for this detector ({self.detector_text}). Run "
                "`y4s validate` with the same detector and settings, and give the set that it writes as "
                f"{option('resolution')}."
            )
        return load_set(name)

    def has_other_vertex(self, kind: str) -> bool:
        """False where that cannot be told."""
        with suppress(InputError):
            return "input" not in self.description["generated"] and self._vertex_kind() != kind
        return False

    def ours(self, form: str, drawn_tags: bool = False) -> ParameterSet:
        """Our own model in the form "full" or "reduced". With `drawn_tags`, r says nothing of a vertex."""
        made, selection = self.description["generated"], self.description.get("selection")
        if selection and not selection["decay"] and made.get("has_signal") is False:
            raise InputError(
                f"the resolution is calibrated on signal events, and {selection['name']} names no decay_file "
                f"that makes them. Add one and generate again, or name a set with {option('resolution')}."
            )
        kind = self._vertex_kind() if made.get("generic_tag") is not False or "input" in made else None
        settings = self._calibration_settings(kind)
        if drawn_tags:
            table = TaggingSettings(tagger="table", allow_uncalibrated=True)
            settings = settings.model_copy(update={"tagging": table})
        if kind and (settings.gen, settings.tagging) == (GenSettings(), TaggingSettings()):
            name = f"{self._built_in}-{kind if form == 'full' else form}"
            if name in shipped_sets() and self.is_for(shipped := load_set(name)):
                return shipped
        terms = {
            "form": form,
            "detector": self.detector_id,
            "decay": kind or self._decay_id,
            "secondary_lifetimes": settings.gen.secondary_lifetimes,
            "events": [SELECTED_EVENTS, MOST_GENERATED],
            "tagger": settings.tagging.tagger,
        }
        what = "the Δt resolution for this detector and decay"
        found = calibrated(what, terms, lambda: self._calibrate(form, kind, settings))
        if kind is None and self.settings.gen.models:
            warn("The resolution was calibrated with phase space in place of the sample's own decay models.")
        if found["events"] < _FEW_EVENTS or self.description["n_events"] > _LARGE_SAMPLE:
            warn(
                f"The resolution was calibrated on {found['events']:,} selected events. That leaves about "
                f"{_NOISE / found['events'] ** 0.5:.3f} ps on τ, which the fit's errors do not include. "
                f"`y4s validate --calibrate-only --form {form}` calibrates on more, or on another sample."
            )
        names = self.description["detector"], self.description["changed"]
        detector, decay = (
            self._built_in or detector_label(*names),
            kind or Path(self.description["decay"]).stem,
        )
        return ParameterSet.model_validate(found["set"] | {"detector": detector, "decay": decay})

    @property
    def _decay_id(self) -> list[str | None]:
        """The statements of the decay file, and of the master table if that is the user's."""
        statements = " ".join(re.sub(r"#.*", "", self.description["decay_text"]).split())
        table = self.settings.gen.master_table and self.description["generated"]["master_table_sha256"]
        return [hashlib.sha256(statements.encode()).hexdigest(), table]

    def _calibration_settings(self, kind: str | None) -> Settings:
        """The sample's, less all that a resolution does not depend on."""
        own = self.settings
        gen = GenSettings(secondary_lifetimes=own.gen.secondary_lifetimes)
        if kind is None:
            needed = {name: getattr(own.gen, name) for name in ("master_table", "particles")}
            gen = gen.model_copy(update=needed | {"allow_approximation": True})
        # The r of any network or trees, or of a user's own tagger, means what the default tagger's does.
        tagger: Any = self.description["tagger"]["kind"].replace("user", "trees")
        is_usual = tagger in ("network", "trees") and kind is not None and gen.secondary_lifetimes
        tagging = TaggingSettings() if is_usual else TaggingSettings(tagger=tagger, allow_uncalibrated=True)
        vertexing = own.vertexing.model_copy(update={"max_dt": type(own.vertexing)().max_dt})
        return Settings(beams=own.beams, detector=own.detector, vertexing=vertexing, gen=gen, tagging=tagging)

    @contextmanager
    def _job(self, kind: str | None, settings: Settings) -> Iterator[Job]:
        events = range(MOST_GENERATED)
        try:
            if kind:
                yield Job(kind, events, _SEED, "full", (), "", {}, settings)
                return
            with stored_job(_without_own_models(self.description), events) as job:
                yield replace(job, seed=_SEED, settings=settings, cross_sections=None)
        except InputError as error:
            raise InputError(
                f"The resolution for this sample cannot be calibrated. {error}\n"
                f"Name a set with {option('resolution')}."
            ) from None

    def _calibrate(self, form: str, kind: str | None, settings: Settings) -> dict[str, object]:
        from y4s.fitting.resolution.smooth_calibration import calibrate_smooth

        threads = checked_threads(self._threads)
        with self._job(kind, settings) as job:
            table = None if kind else self._decay_id[1]
            events = calibration_events(away_from_samples(job), form, threads, SELECTED_EVENTS, table)
            step("Fitting the resolution function")
            like = _nearest_set(form, kind, settings)
            source = f"y4s {VERSION}, calibrated on first use on {len(events['dt']):,} selected events"
            about = {"source": source, "detector": "", "detector_id": settings.detector_id}
            fitted = calibrate_smooth(form, events, settings.kinematics, threads, like, **about)
        return {"set": fitted.model_dump(mode="json"), "events": len(events["dt"])}

    def _vertex_kind(self) -> str | None:
        """The built-in decay that has the sample's kind of signal vertex, if one has."""
        about, leptons_only = self.description, self.settings.vertexing.leptons_only
        if "input" in about["generated"]:
            return guessed_kind(about["generated"].get("channel", about["generated"]["modes"][0]))
        name = SAME_VERTEX.get(about["decay"]) if leptons_only else None
        is_known = (name := name or about["decay"]) in VERTEX_KINDS and not self.settings.gen.master_table
        if is_known and about["decay_text"] == decay_source(about["decay"]).text:
            return name
        terms = {"decay": self._decay_id, "leptons_only": leptons_only}
        return calibrated("the signal vertex", terms, lambda: {"kind": self._match()}, quick=True)["kind"]

    def _match(self) -> str | None:
        leptons_only = self.settings.vertexing.leptons_only
        with self._job(None, self._calibration_settings(None)) as job:
            return kind_of(_vertices(job, leptons_only), _built_in_vertices, leptons_only)


def _with_selections_decay(description: Description) -> Description:
    """A candidate's vertex is that of its selection's decay, whichever events it was found in."""
    selection, made = description.get("selection"), description["generated"]
    if not selection or not selection["decay"] or made.get("generic_tag") is False:
        return description
    made = {key: value for key, value in made.items() if key != "input"}
    return description | {
        "decay": selection["decay"],
        "decay_text": selection["decay_text"],
        "generated": made,
    }


def _without_own_models(description: Description) -> Description:
    """A sample holds no code. Phase space gives the same particles, and so the same kind of vertex."""
    text = description["decay_text"]
    for model in stored_settings(description).gen.models:
        text = re.sub(rf"(?<!\S){model.name}(?![^\s;])[^;]*;", "PHSP;", re.sub("#.*", "", text))
    return description | {"decay_text": text}


def _id_with_xi_cut(detector: str) -> str:
    return load_settings(detector, overrides={"vertexing.max_xi": MAX_XI}).detector_id


def _nearest_set(form: str, kind: str | None, settings: Settings) -> ParameterSet:
    """Of the shipped ones, for the nearest detector and, if it has one, for the same kind of vertex."""
    detector = nearest_shipped(
        [d for d in built_in_detectors() if f"{d}-reduced" in shipped_sets()], settings
    )
    names = [f"{detector}-{name}" for name in ((kind, "d-pi") if form == "full" else (form,))]
    return load_set(next(name for name in names if name in shipped_sets()))


@cache
def _built_in_vertices(decay: str) -> Counter[Vertex]:
    return _vertices(make_job(decay, 1, seed=_SEED), leptons_only=False)


def _vertices(job: Job, leptons_only: bool, n_events: int = 1000) -> Counter[Vertex]:
    return vertices_of(Chain(replace(job, stage="gen")).run(range(n_events)).particles, leptons_only)


def away_from_samples(job: Job) -> Job:
    """With event numbers that no sample has, so that none is fitted with a calibration on its own truth."""
    return replace(job, events=range(FIRST_RESOLUTION_EVENT, FIRST_RESOLUTION_EVENT + len(job.events)))


def selected_rows(tables: Iterable[object], form: str, enough: float = np.inf) -> Columns:
    """What a calibration reads of the tables' selected signal, up to the table that makes it enough."""
    parts, count = [], 0
    for table in tables:
        columns = columns_of(table, [*COLUMNS[form], *TRUTH, "selected"], {"is_background": 0})
        parts.append(take(columns, (columns.pop("selected") != 0) & (columns.pop("is_background") == 0)))
        if (count := count + len(parts[-1]["dt"])) >= enough:
            break
    return joined(parts)


def calibration_events(
    job: Job, form: str, threads: int, enough: float = np.inf, master_table: str | None = None
) -> Columns:
    """Generate them. `master_table` is the hash that the job's table must have."""
    chain = Chain(job)
    require_b_pairs(chain.description, job.decay)
    if master_table and master_table != chain.generator.summary["master_table_sha256"]:
        raise InputError(f"{job.settings.gen.master_table} has changed since the sample was made.")
    tables = counted(chain.chunks(job.events, threads, _CHUNK))
    return selected_rows((table.flat for table in tables), form, enough)
