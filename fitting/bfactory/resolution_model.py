"""The resolution function as the fits see it: which one goes with the samples, and its parameters."""

import fnmatch
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from y4s.core.columns import SIDES
from y4s.core.errors import InputError, option, warn
from y4s.fitting.engine.parameters import Names, Parameter
from y4s.fitting.engine.samples import FitSample
from y4s.fitting.resolution.convolution import Window, ends_of
from y4s.fitting.resolution.function import Resolution
from y4s.fitting.resolution.parameters import (
    SCALE_FACTORS,
    SMOOTH_FORMS,
    SMOOTH_SCALES,
    ParameterSet,
    limits,
    load_set,
    papers_names,
    shipped_sets,
)
from y4s.fitting.resolution.smooth import LIFETIMES
from y4s.fitting.resolution.vertex_kinds import VERTEX_KINDS

ResolutionChoice = str | Path | ParameterSet | None

PAPER = "paper"  # as a choice, the paper's form for the samples' detector; "full" and "reduced" are ours
_STAND_INS = {"full": "belle-svd1-jpsi-ks", "reduced": "belle-svd1-reduced"}
_FOR_CONTROL = "belle2-reduced"  # where the scales start that a control sample measures
_KNOWS_LEPTONS = 0.1  # a correlation of r with the tag vertex's lepton; that of our trees is about 0.5
_WIDEST_WINDOW = 1e4  # ps
# These keep a tail from changing places with its core, and outliers from standing in for the lifetime.
SEARCH_LIMITS = {"s_tail": (1.5, 30.0), "f_tail": (0.0, 0.5), "sigma_ol": (10.0, 200.0)}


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
            search=SEARCH_LIMITS.get(name),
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


def names_papers_parameter(*roles: Names) -> bool:
    """Whether a name or pattern to fix, float or constrain is one that only the paper's model has."""
    patterns = [name for role in roles for name in ([role] if isinstance(role, str) else role)]
    ours, papers = (
        [*SMOOTH_SCALES, "sigma_ol", "tau_b0", "tau_bplus"],
        {*papers_names("xi"), *papers_names("h")},
    )
    return any(fnmatch.filter(papers, str(name)) and not fnmatch.filter(ours, str(name)) for name in patterns)


def with_reduced_if_needed(
    samples: Sequence[FitSample], resolution: ResolutionChoice, has_control: bool
) -> ResolutionChoice:
    """Data that say no more of their vertices than Δt's error take the reduced set of the named detector."""
    quality = [f"{side}_{name}" for side in SIDES for name in ("xi", "h")]
    if not any(each.has("dt_err") and not any(map(each.has, quality)) for each in samples):
        return resolution
    if resolution is None and has_control and not all(each.description for each in samples):
        named = [f"{each.description['detector']}-reduced" for each in samples if each.description]
        return next((name for name in named if name in shipped_sets()), _FOR_CONTROL)
    if not isinstance(resolution, str):
        return resolution
    detector = load_set(resolution).detector if resolution in shipped_sets() else resolution
    return name if (name := f"{detector}-reduced") in shipped_sets() else resolution


def choose_models(
    samples: Sequence[FitSample],
    resolution: ResolutionChoice,
    window: Window,
    beta_gamma: float | None = None,
    stand_in: bool = False,
) -> list[Resolution]:
    """For each sample the named set, or else its own; with the samples' own beams.

    With `stand_in`, a shipped set that reads the same columns replaces one that may have to be calibrated,
    so that the samples can be checked first.
    """
    window = _checked_window(window)
    ours = [sample for sample in samples if sample.sets]
    if len({(each.sets.detector_id, each.sets.settings.gen.secondary_lifetimes) for each in ours}) > 1:
        raise InputError(
            "the samples were made with different detectors, or only some with secondary lifetimes"
        )
    if ours and beta_gamma is not None:
        raise InputError(f"a y4s sample carries its own beams; {option('beta_gamma')} is for other data")
    for sample in ours:
        window = _checked_window(window, sample.sets.settings.vertexing.max_dt)  # it has no events beyond
    choice = resolution or "full"
    if choice in (*SMOOTH_FORMS, PAPER) and len(ours) < len(samples):
        raise InputError(
            f"data that y4s did not make need {option('resolution')}: a file, or one of "
            + ", ".join(shipped_sets())
        )
    kinematics = ours[0].sets.settings.kinematics if ours else None
    if choice in SMOOTH_FORMS:
        sets = [
            load_set(_STAND_INS[choice]) if stand_in else each.sets.ours(choice, _has_drawn_tags(each))
            for each in ours
        ]
        return [Resolution(each, kinematics=kinematics, window=window) for each in sets]
    chosen = ours[0].sets.papers() if choice == PAPER else choice
    chosen = chosen if isinstance(chosen, ParameterSet) else load_set(chosen)
    if beta_gamma is not None:
        chosen = chosen.updated(kinematics=chosen.kinematics.model_dump() | {"beta_gamma": beta_gamma})
    prompt = bool(ours) and not ours[0].sets.settings.gen.secondary_lifetimes
    if ours and not stand_in:
        _warn_of_differences(chosen, ours, prompt)
    values = _without_r_np(chosen) if prompt else {}
    return [Resolution(chosen, values, kinematics=kinematics, window=window)] * len(samples)


def _has_drawn_tags(sample: FitSample) -> bool:
    """Whether the user's r knows nothing of the event, as that of a toy or a perfect tagger.

    Any real tagger trusts a fast lepton, and its r then says something of the tag vertex, as ours does.
    """
    if "r" not in sample.changed:
        return "q" in sample.changed  # our r does not say which of the user's tags are wrong
    own = sample.read(["dt"], ["r", "tag_has_lepton"], {}, ignored=sample.mapping)
    if len(own) < 3:
        return False
    rows = np.isfinite(own["dt"]) & np.isfinite(own["r"])
    r, lepton = (own[name][rows] - own[name][rows].mean() for name in ("r", "tag_has_lepton"))
    return bool(r @ lepton <= _KNOWS_LEPTONS * np.linalg.norm(r) * np.linalg.norm(lepton) + 1e-9)


def _warn_of_differences(chosen: ParameterSet, samples: Sequence[FitSample], prompt: bool) -> None:
    made = [sample.sets.description for sample in samples]
    notices = []
    if not samples[0].sets.is_for(chosen):
        other = " with other settings" if chosen.detector == made[0]["detector"] else ""
        notices.append(
            f"The resolution set was made for {chosen.detector}{other}, not for this sample's detector "
            f"({samples[0].sets.detector_text}). The result may be biased."
        )
    if chosen.decay in VERTEX_KINDS and any(each.sets.has_other_vertex(chosen.decay) for each in samples):
        notices.append(
            f"The resolution set was made for the signal vertex of {chosen.decay}, and a sample has another. "
            "The result may be biased."
        )
    unusual = any(description["generated"].get("generic_tag") is False for description in made)
    if chosen.is_smooth and (prompt or unusual or any(each["tagger"]["kind"] == "table" for each in made)):
        notices.append(
            "The sample's tag B or its tagger is not the usual one. Unless the resolution set was calibrated "
            "on such events, the result may be biased; the default set is."
        )
    elif prompt and chosen.form == "xi":
        notices.append(
            "The sample has no secondary lifetimes, and the set's s0_tag may have been fitted together with "
            "R_np. Unless s0_tag floats, the result may be biased; with the default set it is not."
        )
    elif unusual and not prompt:
        notices.append(
            "The tag B does not decay as in the default table, on which R_np is calibrated. The result may "
            "be biased; float the parameters of R_np, such as 'f_delta_*'."
        )
    for notice in notices:
        warn(notice)


def label_of(models: Sequence[Resolution], resolution: ResolutionChoice) -> str:
    """The name under which a result gives its resolution."""
    if isinstance(resolution, str | Path) and resolution not in (*SMOOTH_FORMS, PAPER):
        return str(resolution)
    return ", ".join(dict.fromkeys(_name_of(model.set) for model in models))


def _name_of(chosen: ParameterSet) -> str:
    if not chosen.is_smooth:
        return chosen.detector
    what = "reduced" if chosen.form == "reduced" else chosen.decay
    is_shipped = (name := f"{chosen.detector}-{what}") in shipped_sets() and load_set(
        name
    ).source == chosen.source
    return name if is_shipped else f"calibrated for {chosen.detector} ({what})"


def beyond_lifetimes(model: Resolution, values: Mapping[str, float], errors: Mapping[str, float]) -> str:
    """Why our own model does not hold for these lifetimes, if it does not."""
    low, high = LIFETIMES
    for name in ("tau_b0", "tau_bplus") if model.set.is_smooth else ():
        margin = 3.0 * np.nan_to_num(errors.get(name, 0.0))
        if name in values and not low - margin <= values[name] <= high + margin:
            return (
                f"{name} = {values[name]:.3g} ps is outside {low:g} to {high:g} ps, where the model holds: "
                "the vertices' errors and cuts depend on how far a B flies"
            )
    return ""


def _without_r_np(chosen: ParameterSet) -> dict[str, float]:
    """The values that make R_np a δ function, as it is when no secondary particle flies."""
    ones = {name: 1.0 for name in chosen.parameters if name.startswith(("f_delta", "prompt0"))}
    return ones | {name: 0.0 for name in chosen.parameters if name.startswith(("f_n_", "prompt_"))}
