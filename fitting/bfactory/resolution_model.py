"""The resolution function as the fits see it: which one goes with the samples, and its parameters."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from y4s.core.beams import Beams
from y4s.core.errors import InputError, Y4SWarning
from y4s.fitting.engine.parameters import Parameter
from y4s.fitting.resolution.convolution import Window, ends_of
from y4s.fitting.resolution.function import Resolution
from y4s.fitting.resolution.parameters import (
    SCALE_FACTORS,
    Kinematics,
    ParameterSet,
    limits,
    load_set,
    shipped_sets,
)

Description = dict[str, Any]
ResolutionChoice = str | Path | ParameterSet | None

_WIDEST_WINDOW = 1e4  # ps
# These keep a tail from changing places with its core, and outliers from standing in for the lifetime.
_SEARCH = {"s_tail": (1.5, 30.0), "f_tail": (0.0, 0.5), "sigma_ol": (10.0, 200.0)}


def resolution_parameters(model: Resolution, floating: bool) -> dict[str, Parameter]:
    """With `floating`, the scale factors float, as in the paper's lifetime fit."""
    errors = model.set.errors
    # From exactly zero, one outlier would make the first steps tiny.
    starts = {name: max(model.values[name], 1e-4) for name in model.values if name.startswith("f_ol_")}
    return {
        name: Parameter(
            model.values[name],
            limits(name),
            floating and not model.set.is_smooth and name in SCALE_FACTORS,
            start=starts.get(name),
            search=_SEARCH.get(name),
            error=errors[name],
        )
        for name in (*(() if model.set.is_smooth else SCALE_FACTORS), *model.values)
    }


def _checked_window(window: Any, reach: float = _WIDEST_WINDOW) -> tuple[float, float]:
    """From a limit on |Δt|, two ends, or their text. An end beyond `reach`, or infinite, is taken as that."""
    try:
        low, high = ends_of(np.array(window.split(",") if isinstance(window, str) else window, float))  # type: ignore[arg-type]
    except (ValueError, TypeError):
        low = high = np.nan
    if not max(low, -reach) < min(high, reach):
        raise InputError(f"the Δt window is a positive limit on |Δt| in ps, or LOW,HIGH; not {window}")
    return max(low, -reach), min(high, reach)


def choose_model(
    descriptions: Sequence[Description | None],
    resolution: ResolutionChoice,
    window: Window,
    beta_gamma: float | None = None,
) -> Resolution:
    """The named set, or else the one calibrated for the samples' detector; with the samples' own beams."""
    window = _checked_window(window)
    ours = [description for description in descriptions if description]
    if len({(d["detector_id"], d["settings"]["gen"].get("secondary_lifetimes")) for d in ours}) > 1:
        raise InputError(
            "the samples were made with different detectors, or only some with secondary lifetimes"
        )
    if resolution is None:
        resolution = _calibrated_set(ours[0] if len(ours) == len(descriptions) else None)
    chosen = resolution if isinstance(resolution, ParameterSet) else load_set(resolution)
    if not ours:
        if beta_gamma is not None:
            chosen = chosen.updated(kinematics=chosen.kinematics.model_dump() | {"beta_gamma": beta_gamma})
        return Resolution(chosen, window=window)
    if beta_gamma is not None:
        raise InputError("a y4s sample carries its own beams; --beta-gamma is for other data")
    if chosen.detector_id != ours[0]["detector_id"]:
        other = " with other settings" if chosen.detector == ours[0]["detector"] else ""
        warnings.warn(
            f"The resolution set was made for {chosen.detector}{other}, not for this sample's detector "
            f"({_detector_text(ours[0])}). The result may be biased.",
            Y4SWarning,
            stacklevel=4,
        )
    settings = ours[0]["settings"]
    values = {} if settings["gen"].get("secondary_lifetimes", True) else _without_r_np(chosen)
    if not values and any(d["generated"].get("generic_tag") is False for d in ours):
        warnings.warn(
            "The tag B does not decay as in the default table, on which R_np is calibrated. The result may "
            "be biased; float the parameters of R_np, such as 'f_delta_*'.",
            Y4SWarning,
            stacklevel=4,
        )
    window = _checked_window(window, settings["vertexing"]["max_dt"])  # the sample has no events beyond
    kinematics = Kinematics.from_beams(
        Beams(**settings["beams"]), settings["vertexing"]["dt_axis"] == "boost"
    )
    return Resolution(chosen, values, kinematics=kinematics, window=window)


def _without_r_np(chosen: ParameterSet) -> dict[str, float]:
    """The values that make R_np a δ function, as it is when no secondary particle flies."""
    ones = {name: 1.0 for name in chosen.parameters if name.startswith(("f_delta", "prompt0"))}
    return ones | {name: 0.0 for name in chosen.parameters if name.startswith(("f_n_", "prompt_"))}


def _detector_text(description: Description) -> str:
    changed = [key for key in description["changed"] if key.startswith(("beams", "detector", "vertexing"))]
    return description["detector"] + (f" with {', '.join(changed)} changed" if changed else "")


def _calibrated_set(description: Description | None) -> ParameterSet:
    if description is None:
        raise InputError(
            "data that y4s did not make need --resolution: a file, or one of " + ", ".join(shipped_sets())
        )
    for candidate in map(load_set, shipped_sets()):
        if candidate.detector_id == description["detector_id"]:
            return candidate
    raise InputError(
        f"no shipped resolution set is calibrated for this detector ({_detector_text(description)}). Run "
        "`y4s validate` with the same detector and settings, and give the set that it writes as --resolution."
    )
