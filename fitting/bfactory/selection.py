"""Which rows a fit takes, with a count of the others, and the checks that their values make sense."""

from typing import Any

import numpy as np

from y4s.core.columns import SIDES, in_memory, take
from y4s.core.constants import MAX_H, MAX_XI
from y4s.core.errors import InputError, blamed_on
from y4s.core.records import Columns
from y4s.fitting.bfactory.decay_rate import DecayRate
from y4s.fitting.engine.events import ALONG_AXIS, Selection, columns_of
from y4s.fitting.engine.samples import ENERGIES, TIMES, FitSample
from y4s.fitting.resolution.function import Resolution

QUALITY_CUTS = {"xi": MAX_XI, "h": MAX_H}
_H_ERROR_CUTS = 0.02, 0.05  # cm, on σ_z of multi- and single-track vertices: Belle's cuts that go with h
_ENOUGH_TO_JUDGE = 20  # events, for a median or a mean
_LENGTHS = {"cm": 1.0, "mm": 0.1, "um": 1e-4, "µm": 1e-4, "μm": 1e-4, "m": 100.0}
# What the checks of a sample as a whole read.
_JUDGED = {"dt", "q", "r", "w", "dw", "weight", "cp_eigenvalue", "is_background"}
_JUDGED |= {"sig_charge", "sig_mode", "sig_flavour"}
# Every fit reads these from y4s samples, to compare the rows with what was generated.
_OUR_COLUMNS = ("event", "sig_mode", "sig_flavour", "q", "w", "candidate", "in_signal_region")

_RANGES = {
    "sig_cos_theta": (-1, 1),
    **dict.fromkeys(["r", "w", "f_sig"], (0, 1)),
    "dw": (-1, 1),
    **{f"{side}_{name}": (0, np.inf) for side in SIDES for name in QUALITY_CUTS},
}
_CHOICES = {
    **dict.fromkeys(["q", "sig_charge", "sig_flavour"], (-1, 0, 1)),
    "cp_eigenvalue": (-1, 1),
    **dict.fromkeys(["selected", "tag_has_lepton"], (0, 1)),
}


def wanted_columns(kind: DecayRate, model: Resolution) -> tuple[list[str], list[str]]:
    """The columns that a fit needs, and those that it uses if they are there."""
    optional = ["selected", "f_sig", "sig_mbc", "sig_delta_e", "is_background", "weight", *kind.optional]
    return ["dt", *model.components.columns(), *kind.required], optional


def read_columns(sample: FitSample, kind: DecayRate, model: Resolution) -> tuple[Columns, Columns]:
    """All rows in our units, checked while a fault can be laid to its file; and the fitted ones, in part."""
    scale, (required, optional) = model.kinematics.cm_per_ps, wanted_columns(kind, model)
    units = dict.fromkeys(["sig_z_err", "tag_z_err"], _LENGTHS | {n: t * scale for n, t in TIMES.items()})
    units |= dict.fromkeys(["dt", "dt_err"], TIMES | {name: cm / scale for name, cm in _LENGTHS.items()})
    units |= dict.fromkeys(["sig_mbc", "sig_delta_e"], ENERGIES)
    with blamed_on(sample.label):
        if sample.description and sample.description["stage"] != "full":
            raise InputError("it was made with --stage gen, so it has no measured vertices")
        optional += _OUR_COLUMNS if sample.description else ()
        if from_w := "r" in required and not sample.has("r") and sample.has("w"):
            required = ["w" if name == "r" else name for name in required]
        if sample.description and model.set.form == "full":
            _require_columns(sample, model)
        table = sample.read(required, optional, units, ignored=[*_CHOICES, "r", "w", "dw", *_OUR_COLUMNS])
        table = _of_candidates(table, sample)
        table |= {"r": abs(1 - 2 * table["w"])} if from_w else {}
        selection = select(table, kind, model, check_units=not sample.description or bool(sample.mapping))
        selection.require_rows()
    judged = {name: column for name, column in (table | selection.columns).items() if name in _JUDGED}
    return table, take(judged, np.flatnonzero(selection.kept))


def _of_candidates(table: Columns, sample: FitSample) -> Columns:
    """An event counts once, by its first row. A signal sample's sidebands hold little but cross-feed."""
    rank, inside = table.pop("candidate", None), table.pop("in_signal_region", None)
    if inside is not None and sample.description and sample.description["generated"].get("has_signal", True):
        table["selected"] = table.get("selected", 1.0) * inside
    if rank is None or "event" not in table or not rank.any():
        return table
    return take(table, np.append(True, (np.diff(table["event"]) != 0) | (np.diff(rank) <= 0)))


def _require_columns(sample: FitSample, model: Resolution) -> None:
    for name in model.components.columns():
        if not (sample.has(name) or name in ALONG_AXIS or name == "r"):
            raise InputError(
                f"there is no column '{name}', which our resolution model reads. Keep it in the sample, or "
                "choose a model that reads fewer: --resolution reduced, or paper."
            )


def select(events: Any, kind: DecayRate, model: Resolution, check_units: bool = False) -> Selection:
    required, optional = wanted_columns(kind, model)
    present = list(filter(in_memory(events).find, [*optional, "family"]))
    selection = Selection(columns_of(events, required + present, {"sig_charge": 0} if kind.tagged else {}))
    columns = selection.columns
    if "selected" in columns:
        selection.refuse("selected", ~np.isin(columns["selected"], (0, 1)), "must be 0 or 1")
        selection.drop(columns["selected"] == 0, "not selected")
    for name in [name for name in columns if name.endswith("_n_tracks")]:
        selection.drop(~(columns[name] > 0), "without both vertices")
    selection.drop_weightless()
    _check_values(selection)
    if check_units and selection.kept.sum() >= _ENOUGH_TO_JUDGE:
        _check_units(selection, model)
    _cut_on_vertices(selection, model)
    if kind.tagged and not {"w", "r"} & columns.keys():
        raise InputError("the events have neither the column 'w' nor 'r', so their tags mean nothing")
    for why, rows in kind.unusable(columns).items():
        selection.drop(rows, why)
    return selection


def _check_values(selection: Selection) -> None:
    """A row that lacks a value is left out. A value that cannot be right is an error."""
    for name, column in selection.columns.items():
        if name in ("sig_mbc", "sig_delta_e", "is_background", "selected", "weight", "family"):
            continue
        used = np.ones(len(column), bool)
        if name.endswith(("_xi", "_h")):
            used = selection.columns[f"{name[:3]}_n_tracks"] > 1
        elif name in ("r", "w", "dw") and "q" in selection.columns:
            used = selection.columns["q"] != 0
        if name != "sig_cos_theta":
            selection.drop(used & ~np.isfinite(column), f"with no finite value of {name}")
        if name in _RANGES:
            low, high = _RANGES[name]
            selection.refuse(name, used & ((column < low) | (column > high)), f"must lie in {[low, high]}")
        elif name in _CHOICES:
            selection.refuse(name, ~np.isin(column, _CHOICES[name]), f"must be one of {_CHOICES[name]}")
        elif name.endswith("_err"):
            selection.refuse(name, column <= 0, "must be positive")
        elif name.endswith("_n_tracks"):
            selection.refuse(name, column != np.round(column), "must be a whole number")
    if "w" in selection.columns:
        w = selection.columns["w"][selection.kept & (selection.columns["q"] != 0)]
        if len(w) >= _ENOUGH_TO_JUDGE and w.mean() > 0.55:
            raise InputError(f"the column 'w' averages {w.mean():.2f}, so it is no wrong-tag probability")


def _check_units(selection: Selection, model: Resolution) -> None:
    """Typical values that no B factory could have, which betray a wrong unit."""
    plausible = {
        "dt": (0.3, 10.0, "ps"),
        "dt_err": (0.02, 5.0, "ps"),
        **{f"{side}_z_err": (2e-4, 0.03, "cm") for side in SIDES},
        "sig_mbc": (5.0, 5.4, "GeV"),
        "sig_delta_e": (5e-4, 0.5, "GeV"),
    }
    for name, (low, high, unit) in plausible.items():
        sizes = abs(selection.columns[name][selection.kept]) if name in selection.columns else np.zeros(0)
        if np.isfinite(sizes).any() and not low <= (typical := np.nanmedian(sizes)) <= high:
            raise InputError(
                f"the column '{name}' has a typical size of {typical:.3g} {unit}, outside the plausible "
                f"{low:g} to {high:g} {unit}. Is it in another unit?"
            )
    columns = selection.columns
    error = np.median(model.components.dt_error(columns)[selection.kept])
    spread = np.median(abs(columns["dt"][selection.kept]))
    errors = (
        "the column 'dt_err' gives" if "dt_err" in columns else "the columns 'sig_z_err' and 'tag_z_err' give"
    )
    if spread < 0.35 * error:  # the resolution alone gives 0.67
        raise InputError(
            f"{errors} a typical Δt error of {error:.3g} ps, but "
            f"'dt' has a typical size of only {spread:.3g} ps. Is one of them in another unit?"
        )


def _cut_on_vertices(selection: Selection, model: Resolution) -> None:
    columns, form = selection.columns, model.set.form
    for side in SIDES if form in QUALITY_CUTS else ():  # our own model is calibrated on all that was selected
        multi = columns[f"{side}_n_tracks"] > 1
        poor = multi & (columns[f"{side}_{form}"] >= QUALITY_CUTS[form])
        selection.drop(poor, f"with {form} ≥ {QUALITY_CUTS[form]:g}")
        if form == "h":
            vague = columns[f"{side}_z_err"] >= np.where(multi, *_H_ERROR_CUTS)
            selection.drop(vague, "with σ_z ≥ 200 µm (500 µm for one track)")
    low, high = model.ends
    beyond = f"with |Δt| ≥ {high:g} ps" if low == -high else f"with Δt outside {low:g} to {high:g} ps"
    selection.drop((columns["dt"] <= low) | (columns["dt"] >= high), beyond)
