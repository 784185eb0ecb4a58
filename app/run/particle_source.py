"""Where a job's particles come from: our generator, Pythia's continuum, or another's HepMC file."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

from y4s.core.errors import InputError
from y4s.gen.files.sources import decay_source
from y4s.gen.generator import Generator
from y4s.run.job import Job
from y4s.samples.formats import SUFFIXES, load_format

if TYPE_CHECKING:
    from y4s.gen.continuum.generator import Continuum
    from y4s.gen.external.events import ExternalEvents

_SAMPLED_BYTES = 1_000_000


def source_of(job: Job) -> "Generator | Continuum | ExternalEvents":
    path = Path(job.decay)
    if SUFFIXES.get(path.suffix.lower()) == "hepmc":
        return _hepmc_events(path, job)
    if job.settings.input.signal:
        raise InputError("input.signal is for HepMC files. In a decay file, an alias marks the signal B.")
    if (user := decay_source(job.decay)).is_continuum:
        from y4s.gen.continuum.generator import Continuum

        if job.settings.background.mode is not None:
            raise InputError(f"background.mode is for B pairs, and {user.name} makes continuum events.")
        return Continuum(user, job.settings.beams, job.settings.gen)
    return Generator(job.decay, job.settings.beams, job.settings.gen)


def _hepmc_events(path: Path, job: Job) -> "ExternalEvents":
    from y4s.gen.external.events import ExternalEvents

    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if changed := job.settings.gen.model_dump(exclude_defaults=True):
        raise InputError(
            f"gen.{next(iter(changed))} cannot change the events in {path}, which are already made."
        )
    listing = load_format("hepmc").Listing(path)
    if job.events.stop > len(listing):
        raise InputError(f"{path} has {len(listing):,} events; this run needs {job.events.stop:,}.")
    events = ExternalEvents(
        str(path), listing.particles, len(listing), job.settings.beams, job.settings.input.signal
    )
    ends = hashlib.sha256(listing.text[:_SAMPLED_BYTES] + listing.text[-_SAMPLED_BYTES:])
    events.summary["input"] = {
        "events": len(listing),
        "bytes": len(listing.text),
        "hash": ends.hexdigest()[:12],
    }
    return events
