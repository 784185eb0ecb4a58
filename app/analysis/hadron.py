"""The hadron-collider model's own calls."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from y4s.analysis.fits import fit, likelihood
from y4s.analysis.toy_studies import MOST_EVENTS, toys
from y4s.core.records import Columns
from y4s.fitting.engine.parameters import FitLikelihood
from y4s.fitting.engine.result import FitResult
from y4s.fitting.engine.toy_ensemble import ToyStudy
from y4s.fitting.hadron.model import DEFAULT_MARK, is_default
from y4s.fitting.hadron.toys import toy_sample, true_model
from y4s.run.job import MAX_SEED, whole_number


def hadron_likelihood(*samples: Any, mass_only: bool = False, **options: Any) -> FitLikelihood:
    """The extended −ln L of the hadron-collider model. The arguments are those of `fit`, and:

    model       a model's file, or "default" for the illustrative one; only its own toys can do without
    background  "auto", "none" for the signal's t and tags alone, or "sweights"
    mass_only   fit the mass alone, as sWeights need
    """
    return likelihood("hadron-mass" if mass_only else "hadron", *samples, **options)


def fit_hadron(*samples: Any, mass_only: bool = False, **options: Any) -> FitResult:
    """Fit S and C = −A. The samples and options are those of `hadron_likelihood`, and of `fit`."""
    return fit("hadron-mass" if mass_only else "hadron", *samples, **options)


def hadron_sample(
    n_signal: float | None = None,
    *,
    seed: int,
    index: int = 0,
    model: str | Path | None = None,
    values: Mapping[str, float] | None = None,
) -> Columns:
    """Toy number `index` of `hadron_toys` with the same arguments, as a mapping of arrays.

    n_signal  the expected signal, to which all yields are scaled; by default the model's
    values    true values in place of the model's, such as {"S": 0.5}
    """
    size = None if n_signal is None else whole_number("The number of events", n_signal, 1, MOST_EVENTS)
    truth, number = true_model(size, model, values), whole_number("index", index, 0, MAX_SEED)
    events = toy_sample(truth, whole_number("seed", seed, 0, MAX_SEED), number)
    changed = [truth.parameters[name] for name in values or {}]
    if is_default(model) and all(parameter.floats and not parameter.error for parameter in changed):
        events[DEFAULT_MARK] = np.ones(len(events["mass"]), bool)
    return events


def hadron_toys(
    n_toys: float = 500,
    n_signal: float | None = None,
    *,
    values: Any = None,
    mass_only: bool = False,
    **options: Any,
) -> ToyStudy:
    """Make and fit `n_toys` samples. The options are those of `hadron_sample`, `fit_hadron` and `toys`."""
    return toys("hadron-mass" if mass_only else "hadron", n_toys, n_signal, settings=values, **options)
