"""Where a job's particles come from, and which stages follow."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from y4s.core.errors import InputError
from y4s.core.output_files import as_input
from y4s.gen.external.record import ForeignFile
from y4s.gen.files.opening import decay_source
from y4s.gen.generator import Generator, time_dependence
from y4s.run.job import Job
from y4s.run.stages.basic import (
    Background,
    CharmVertexing,
    Detection,
    TruthAlongBoost,
    TruthAssignment,
    TruthLabels,
    Vertexing,
)
from y4s.run.stages.block import Stage
from y4s.run.stages.selection import TrueCandidateColumns, stages_for
from y4s.run.stages.tagging import BTagging, D0Tagging
from y4s.samples.description import Description
from y4s.samples.formats import is_hepmc, load_format

if TYPE_CHECKING:
    from y4s.gen.continuum.generator import Continuum
    from y4s.gen.external.events import ExternalEvents
    from y4s.gen.mixture import Mixture

GENERATOR_ONLY = (TruthLabels,)
B_PAIRS = (
    Detection,
    TruthAssignment,
    Vertexing,
    BTagging,
    TrueCandidateColumns,
    TruthLabels,
    TruthAlongBoost,
    Background,
)
CONTINUUM = Detection, TruthAssignment, CharmVertexing, D0Tagging, TrueCandidateColumns, TruthLabels


class ChainPlan(NamedTuple):
    """What sets B pairs, the continuum and HepMC input apart."""

    generator: "Generator | Continuum | Mixture | ExternalEvents"
    stages: tuple[type[Stage], ...] = B_PAIRS
    lists: tuple[str, ...] = ()  # kept if the user names none


def plan_of(job: Job, generator: Any = None) -> ChainPlan:
    """With a selection, every source gets the same stages, and `generator` may be another chain's."""
    if job.reconstruct is None:
        return _by_truth(job)
    return ChainPlan(generator or _by_truth(job).generator, stages_for(job.reconstruct.selection))


def _by_truth(job: Job) -> ChainPlan:
    if job.cross_sections:
        from y4s.gen.mixture import Mixture

        return ChainPlan(Mixture(job.cross_sections, job.settings.beams, job.settings.gen))
    path = Path(job.decay)
    if is_hepmc(path):
        return ChainPlan(_hepmc_events(path, job))
    if job.settings.input.signal:
        raise InputError("input.signal is for HepMC files. In a decay file, an alias marks the signal B.")
    if not (user := decay_source(job.decay)).is_continuum:
        return ChainPlan(Generator(job.decay, job.settings.beams, job.settings.gen))
    from y4s.gen.continuum.generator import Continuum

    if job.settings.background.mode is not None:
        raise InputError(f"background.mode is for B pairs, and {user.name} makes continuum events.")
    generator = Continuum(user, job.settings.beams, job.settings.gen)
    # Without a signal, the flat columns would only count what is not kept.
    return ChainPlan(generator, CONTINUUM, () if generator.summary["signal"] else ("mc", "tracks"))


def _hepmc_events(path: Path, job: Job) -> "ExternalEvents":
    from y4s.gen.external.events import ExternalEvents

    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if changed := job.settings.gen.model_dump(exclude_defaults=True):
        raise InputError(
            f"gen.{next(iter(changed))} cannot change the events in {path}, which are already made."
        )
    reader = load_format("hepmc").Reader(as_input(path))
    listing, generated = reader.listing, _generated(reader.description)
    if job.events.stop > len(listing):
        raise InputError(f"{path} has {len(listing):,} events; this run needs {job.events.stop:,}.")
    momentum_unit, length_unit = listing.units
    file = ForeignFile(str(path), len(listing), reader.foreign_events, momentum_unit, length_unit, generated)
    events = ExternalEvents(file, job.settings.beams, job.settings.input.signal)
    events.summary["input"] = listing.identity
    return events


def _generated(ours: Description | None) -> dict[str, Any]:
    """What the header of a file of ours says about all of its events."""
    if ours is None or any(run["generated"] != ours["generated"] for run in ours.get("other_runs", ())):
        return {}
    known = time_dependence(ours)
    return ours["generated"] | {"time_dependence": known} if known else {}
