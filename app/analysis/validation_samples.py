"""The samples of `y4s validate`: generated for it, or read from the user's files."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from y4s.analysis.own_resolution import SampleSets
from y4s.core.columns import joined, path_of, take
from y4s.core.errors import InputError, option
from y4s.core.records import Columns
from y4s.fitting.resolution.components import WINDOW
from y4s.fitting.resolution.function import Resolution
from y4s.run.chain import Chain
from y4s.run.job import Job, stored_job, stored_settings
from y4s.samples.description import Description, require_b_pairs
from y4s.samples.events import EventTable
from y4s.samples.reading import info, read
from y4s.settings import Settings, built_in_detectors, detector_label, load_settings
from y4s.tagging.settings import TaggingSettings
from y4s.validation.samples import TRACK_COLUMNS, Mode, Sample, Setup, with_residuals

DECAYS = {"jpsi-ks": "J/ψ Kₛ", "jpsi-k": "J/ψ K⁻", "d-pi": "Dπ"}  # the paper's, section 4.1
_OTHER_DECAYS = {
    "jpsi-kstar0": "J/ψ K*⁰",
    "d0-pi": "D⁰π",
    "dstar-pi": "D*π",
    "dstar-rho": "D*ρ",
}  # of its seven
_OTHER_EVENTS = 50_000  # of each; they give the mean single-track shares to 0.1 point
_BACKGROUND = "is_background"
_TRACK_EVENTS = 100_000  # each point of the impact-parameter curves to 0.5%, or noise picks the worst one


def setup_of(
    settings: Settings, detector: str, changed: Iterable[str], form: Literal["xi", "h"] | None = None
) -> Setup:
    """A built-in detector is known by its settings, whatever its file is called."""
    same = [name for name in built_in_detectors() if load_settings(name).detector_id == settings.detector_id]
    label = detector_label(detector, changed)
    name = same[0] if same else label
    return Setup(
        detector=name,
        detector_id=settings.detector_id,
        kinematics=settings.kinematics,
        field=settings.detector.field,
        axis=settings.vertexing.axis(settings.beams),
        # With a B tube, the paper's R_np is too long and lifetimes come out 0.02 ps high.
        form=form or ("h" if settings.vertexing.constraint == "b-tube" else "xi"),
        # A sample from another release may have the name and not quite the settings.
        judged_as=name if same or (detector in built_in_detectors() and label == detector) else None,
    )


class Stored(NamedTuple):
    """One of the user's files, or folders of shards."""

    path: Path
    description: Description
    columns: list[str]
    complete: bool  # it holds the events that failed the selection too

    @classmethod
    def open(cls, path: str | Path, from_hepmc: bool = False) -> "Stored":
        about = info(path)
        if about.description.get("stage") != "full":
            raise InputError(f"{path} has no measured vertices: it was not made by the full chain.")
        require_b_pairs(about.description, path)
        if not (about.description["decay_text"] or from_hepmc):
            raise InputError(
                f"{path} was made from a HepMC file, whose secondary decays cannot be turned off."
            )
        return cls(Path(path), about.description, about.columns, about.rows == about.description["n_events"])

    @property
    def settings(self) -> Settings:
        return stored_settings(self.description)

    @property
    def decay(self) -> tuple[Any, ...]:
        """Equal for samples that may be joined."""
        return self.description["decay_text"], self.description["generated"]


@dataclass
class Supplier:
    """Makes the samples of one study, and keeps a record of them for the report."""

    setup: Setup
    threads: int
    progress: Callable[[str], None]
    record: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    mistakes: list[str] = field(default_factory=list)  # samples in the wrong role

    @property
    def _paths(self) -> dict[str, str]:
        """Each flat name's place in a sample: "sig.z" for "sig_z"."""
        return {n: path_of(n) for n in self.setup.columns}

    def _reduced(self, table: EventTable) -> Columns:
        if _BACKGROUND in table.flat:  # those rows have no true vertices
            table = table.where(table.flat[_BACKGROUND] == 0)
        return with_residuals({name: table.flat[path] for name, path in self._paths.items()}, self.setup)

    def _own_model(self, description: Description) -> Callable[[], Resolution]:
        """It is looked for only if it is needed, as that may take a calibration."""
        window = min(WINDOW, description["settings"]["vertexing"]["max_dt"])
        return lambda: Resolution(SampleSets(description, self.threads).ours("full"), window=window)

    def _note(self, sample: Sample, role: str, description: Description, origin: str) -> None:
        has_lifetimes = description["settings"]["gen"]["secondary_lifetimes"]
        if has_lifetimes == (role == "no secondaries"):
            made, used = ("with", "special") if has_lifetimes else ("without", role)
            self.mistakes.append(
                f"The {used} {sample.name} sample ({origin}) was made {made} secondary lifetimes."
            )
        counts = {"generated": description["n_events"], "selected": sample.size}
        self.record.append(
            {"decay": sample.name, "role": role, "seed": description["seed"], **counts, "origin": origin}
        )

    def generate(self, job: Job, role: str, name: str | None = None, with_tracks: bool = False) -> Sample:
        name = name or DECAYS[job.decay]
        self.progress(f"Generating {len(job.events):,} {name} events, {role}")
        chain = Chain(job)
        vertices = joined([self._reduced(table) for table in chain.chunks(job.events, self.threads)])
        tracks = None
        if with_tracks:
            chunks = Chain(replace(job, keep=("tracks",))).chunks(job.events[:_TRACK_EVENTS], self.threads)
            tracks = joined([{n: table.lists["tracks"].fields[n] for n in TRACK_COLUMNS} for table in chunks])
        about = chain.description
        sample = Sample(
            name, vertices, about["generated"], tracks, True, about["tagger"]["kind"], self._own_model(about)
        )
        self._note(sample, role, about, "generated here")
        return sample

    def generate_special(self, job: Job, name: str | None = None, with_tracks: bool = False) -> Sample:
        """The same events with no secondary lifetimes. No trained tagger holds there, and no tag is read."""
        gen = job.settings.gen.model_copy(update={"secondary_lifetimes": False})
        job = job.changing(gen=gen, tagging=TaggingSettings(tagger="table"))
        return self.generate(job, "no secondaries", name, with_tracks)

    def generate_modes(self, job: Job, with_tracks: bool = True) -> list[Mode]:
        jobs = jobs_of(job, "study")
        return [
            Mode(
                self.generate(each, "nominal"),
                self.generate_special(each, None, with_tracks and each is jobs[0]),
            )
            for each in jobs
        ]

    def seven_modes(self, job: Job, modes: Sequence[Mode]) -> dict[str, Columns]:
        """The selected events of the study's decays, and the track counts of the paper's other four."""
        self.progress(f"Generating {', '.join(_OTHER_DECAYS.values())} events, for their single-track shares")
        found, events = {m.nominal.name: m.nominal.selected for m in modes}, job.events[:_OTHER_EVENTS]
        job = job.changing(tagging=TaggingSettings(tagger="table"))  # no tag is read
        seeds = np.random.SeedSequence([job.seed, 2]).generate_state(len(_OTHER_DECAYS))
        for (decay, name), seed in zip(_OTHER_DECAYS.items(), seeds, strict=True):
            chain = Chain(replace(job, decay=decay, events=events, seed=int(seed)))
            vertices = joined([self._reduced(table) for table in chain.chunks(events, self.threads)])
            found[name] = take(vertices, vertices["selected"])
        return found

    def read_modes(self, nominal: Sequence[Stored], special: Sequence[Stored], most: int) -> list[Mode]:
        """One mode for each decay, in the given order. A missing special sample has up to `most` events."""
        for file in (*nominal, *special):
            if file.settings.detector_id != self.setup.detector_id:
                raise InputError(f"{file.path} and {nominal[0].path} come from different detectors or cuts.")
        for file in special:
            if all(file.decay != other.decay for other in nominal):
                raise InputError(f"{file.path} has another decay than each of the nominal samples.")
        modes: list[Mode] = []
        for index, first in enumerate(nominal):
            if any(first.decay == earlier.decay for earlier in nominal[:index]):
                continue
            name = DECAYS.get(first.description["decay"]) or Path(first.description["decay"]).name
            name += f" ({first.path.name})" if any(name == mode.nominal.name for mode in modes) else ""
            ordinary = self._read(
                [file for file in nominal if file.decay == first.decay], name, "nominal", not modes
            )
            if twins := [file for file in special if file.decay == first.decay]:
                modes.append(Mode(ordinary, self._read(twins, name, "no secondaries", not modes)))
            else:
                modes.append(
                    Mode(ordinary, self._remake(first, name, most, not modes and ordinary.tracks is None))
                )
        return modes

    def _read(self, files: Sequence[Stored], name: str, role: str, with_tracks: bool) -> Sample:
        parts, tracks = [], None
        for file in files:
            self.progress(f"Reading {file.path}")
            wanted = [*self._paths.values(), *({_BACKGROUND} & set(file.columns))]
            parts.append(self._reduced(EventTable.from_awkward(read(file.path, wanted))))
            wanted = [f"tracks.{column}" for column in TRACK_COLUMNS]
            if with_tracks and tracks is None and set(wanted) <= set(file.columns):
                tracks = EventTable.from_awkward(read(file.path, wanted)).lists["tracks"].fields
        complete = all(file.complete for file in files)
        if not complete and role == "nominal":
            self.notes.append(
                f"Rejected events are missing from {name}, so the share with ξ > 100 is unknown."
            )
        about = files[0].description
        sample = Sample(
            name,
            joined(parts),
            about["generated"],
            tracks,
            complete,
            about["tagger"]["kind"],
            self._own_model(about),
        )
        for file, part in zip(files, parts, strict=True):
            self._note(sample, role, file.description, str(file.path))
            self.record[-1]["selected"] = int(part["selected"].sum())
        return sample

    def _remake(self, file: Stored, name: str, most: int, with_tracks: bool) -> Sample:
        """A stored sample's first events again, without secondary lifetimes."""
        about = file.description
        events = range(about["first_event"], about["first_event"] + min(about["n_events"], most))
        with stored_job(about, events) as job:
            try:
                if Chain(job).description["code"] != about["code"]:
                    self.notes.append(
                        f"{file.path} is from another release than its twin without secondaries."
                    )
                return self.generate_special(job, name, with_tracks)
            except InputError as error:
                raise InputError(
                    f"Cannot make {file.path} again without secondaries. {error}\n"
                    f"Give such a sample with {option('special')}."
                ) from None


def jobs_of(job: Job, purpose: Literal["study", "closure"]) -> list[Job]:
    """A job for each of the paper's decays. Their seeds are unrelated, to each other and to small numbers."""
    seeds = np.random.SeedSequence([job.seed, purpose == "closure"]).generate_state(len(DECAYS))
    return [replace(job, decay=decay, seed=int(seed)) for decay, seed in zip(DECAYS, seeds, strict=True)]
