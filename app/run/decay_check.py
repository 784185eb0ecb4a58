"""Checking a decay file without generating events."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from y4s.gen.continuum.generator import continuum_tables
from y4s.gen.files.opening import decay_source
from y4s.gen.generator import Generator
from y4s.gen.report import DecayReport
from y4s.settings import load_settings


def check(
    decay: str | Path,
    *,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    show: Sequence[str] = (),
) -> DecayReport:
    """Read a decay file as `generate` would, and raise InputError at its first mistake.

    The result prints as the resolved tree, and has `summary`, `approximations`, `notices` and `refusal`.
    `config` and `settings` are those of `generate`. `show` names particles whose decays by the master
    table are listed too.
    """
    names = [show] if isinstance(show, str) else show
    loaded = load_settings(config=config, overrides=settings)
    report = DecayReport(decay, loaded.gen, names)
    if report.refusal is None:  # some mistakes show only when the tables are built
        if report.summary.get("continuum"):
            continuum_tables(decay_source(decay), loaded.gen)
        else:
            Generator(decay, loaded.beams, loaded.gen)
    return report
