"""Monte Carlo of Υ(4S) → B B̄ at a B factory.

    events = y4s.generate("jpsi-ks", 100_000, seed=1)

Each name is imported on first use, so that a command loads only the libraries that it needs.
"""

import importlib
from typing import TYPE_CHECKING, Any

from y4s.core.version import VERSION

__version__ = VERSION

_HOMES = {
    "FitStatus": "vertexing.status",
    "InputError": "core.errors",
    "Parameter": "fitting.engine.parameters",
    "Resolution": "fitting.resolution.function",
    "Role": "vertexing.status",
    "Status": "vertexing.status",
    "TaggedFit": "fitting.bfactory.decay_fit",
    "Y4SWarning": "core.errors",
    "calibrate": "analysis.validation_run",
    "calibrate_tags": "analysis.tag_calibration",
    "check": "run.decay_check",
    "ckm": "analysis.ckm_fit",
    "describe": "samples.events",
    "evaluate_charm_tagger": "analysis.charm_training",
    "evaluate_taggers": "analysis.beauty_training",
    "event_display": "display.event",
    "fit": "analysis.fits",
    "fit_binned": "analysis.tag_calibration",
    "fit_hadron": "analysis.hadron",
    "fit_vertices": "vertexing.arrays",
    "generate": "run.in_memory",
    "hadron_likelihood": "analysis.hadron",
    "hadron_sample": "analysis.hadron",
    "hadron_toys": "analysis.hadron",
    "info": "samples.reading",
    "iterate": "run.in_memory",
    "likelihood": "analysis.fits",
    "load_set": "fitting.resolution.parameters",
    "produce": "run.to_disk",
    "read": "samples.reading",
    "register_fit": "fitting.registry",
    "sweights": "fitting.hadron.likelihood",
    "toys": "analysis.toy_studies",
    "train_charm_tagger": "analysis.charm_training",
    "train_tagger": "analysis.beauty_training",
    "validate": "analysis.validation_run",
    "warmup": "precompile",
    "write": "samples.writing",
}

if TYPE_CHECKING:
    from y4s.analysis.beauty_training import evaluate_taggers as evaluate_taggers
    from y4s.analysis.beauty_training import train_tagger as train_tagger
    from y4s.analysis.charm_training import evaluate_charm_tagger as evaluate_charm_tagger
    from y4s.analysis.charm_training import train_charm_tagger as train_charm_tagger
    from y4s.analysis.ckm_fit import ckm as ckm
    from y4s.analysis.fits import fit as fit
    from y4s.analysis.fits import likelihood as likelihood
    from y4s.analysis.hadron import fit_hadron as fit_hadron
    from y4s.analysis.hadron import hadron_likelihood as hadron_likelihood
    from y4s.analysis.hadron import hadron_sample as hadron_sample
    from y4s.analysis.hadron import hadron_toys as hadron_toys
    from y4s.analysis.tag_calibration import calibrate_tags as calibrate_tags
    from y4s.analysis.tag_calibration import fit_binned as fit_binned
    from y4s.analysis.toy_studies import toys as toys
    from y4s.analysis.validation_run import calibrate as calibrate
    from y4s.analysis.validation_run import validate as validate
    from y4s.core.errors import InputError as InputError
    from y4s.core.errors import Y4SWarning as Y4SWarning
    from y4s.display.event import event_display as event_display
    from y4s.fitting.bfactory.decay_fit import TaggedFit as TaggedFit
    from y4s.fitting.engine.parameters import Parameter as Parameter
    from y4s.fitting.hadron.likelihood import sweights as sweights
    from y4s.fitting.registry import register_fit as register_fit
    from y4s.fitting.resolution.function import Resolution as Resolution
    from y4s.fitting.resolution.parameters import load_set as load_set
    from y4s.precompile import warmup as warmup
    from y4s.run.decay_check import check as check
    from y4s.run.in_memory import generate as generate
    from y4s.run.in_memory import iterate as iterate
    from y4s.run.to_disk import produce as produce
    from y4s.samples.events import describe as describe
    from y4s.samples.reading import info as info
    from y4s.samples.reading import read as read
    from y4s.samples.writing import write as write
    from y4s.vertexing.arrays import fit_vertices as fit_vertices
    from y4s.vertexing.status import FitStatus as FitStatus
    from y4s.vertexing.status import Role as Role
    from y4s.vertexing.status import Status as Status


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'y4s' has no attribute '{name}'")
    return getattr(importlib.import_module(f"y4s.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
