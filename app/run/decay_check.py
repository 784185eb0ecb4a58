"""Checking a decay file without generating events."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from y4s.gen.continuum.generator import continuum_tables
from y4s.gen.files.opening import decay_source
from y4s.gen.generator import Generator
from y4s.gen.pair.plan import Plan
from y4s.gen.report import DecayReport
from y4s.settings import Settings, load_settings, with_models


def check(
    decay: str | Path,
    *,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    models: Any = None,
    show: Sequence[str] = (),
) -> DecayReport:
    """Read a decay file as `generate` would, and raise InputError at its first mistake.

    The result prints as the resolved tree, and has `summary`, `approximations`, `notices` and `refusal`.
    `config`, `settings` and `models` are those of `generate`. `show` names particles whose decays by the
    master table are listed too.
    """
    loaded = with_models(load_settings(config=config, overrides=settings), models)
    return checked_report(decay, loaded, [show] if isinstance(show, str) else show)


def checked_report(decay: str | Path, loaded: Settings, show: Sequence[str]) -> DecayReport:
    report = DecayReport(decay, loaded.gen, show)
    if report.refusal is None:  # some mistakes show only when the tables are built
        if isinstance(report.plan, Plan):
            Generator(decay, loaded.beams, loaded.gen)
        else:
            continuum_tables(decay_source(decay), loaded.gen)
    return report
