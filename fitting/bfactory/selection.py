"""Which rows a fit takes, with a count of the others, and the checks that their values make sense."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from y4s.core.columns import SIDES, in_memory, take
from y4s.core.constants import MAX_H, MAX_XI
from y4s.core.errors import InputError, blamed_on, option
from y4s.core.records import Columns, Floats
from y4s.fitting.bfactory.decay_rate import DecayRate
from y4s.fitting.engine.events import ALONG_AXIS, Selection, columns_of
from y4s.fitting.engine.samples import ENERGIES, EVENT_NAMES, TIMES, FitSample, further_candidates
from y4s.fitting.resolution.function import Resolution

QUALITY_CUTS = {"xi": MAX_XI, "h": MAX_H}
_H_ERROR_CUTS = 0.02, 0.05  # cm, on σ_z of multi- and single-track vertices: Belle's cuts that go with h
_ENOUGH_TO_JUDGE = 20  # events, for a median or a mean
_LENGTHS = {"cm": 1.0, "mm": 0.1, "um": 1e-4, "µm": 1e-4, "μm": 1e-4, "m": 100.0}
# What the checks of a sample as a whole read.
_JUDGED = {"dt", "q", "r", "w", "dw", "weight", "cp_eigenvalue", "is_background"}
_JUDGED |= {"sig_charge", "sig_mode", "sig_flavour"}
# Every fit reads these from y4s samples, to compare the rows with what was generated.
_OUR_COLUMNS: tuple[str, ...] = (
    "event",
    "sig_mode",
    "sig_flavour",
    "q",
    "w",
    "candidate",
    "in_signal_region",
)
_OUR_COLUMNS += ("no_signal_vertex",)
_MARKS = {"further_candidate": "further candidates of an event", "in_sideband": "outside the signal region"}
_OF_VERTICES = "dt", "_err", "_xi", "_h", "_n_tracks", "_has_lepton"  # how such columns' names end
_B0, _B_PLUS = 511, 521
_NO_TAG = -2  # basf2's signed tag of an event without tracks
_MANY_TIMELESS = 0.1  # a share of the events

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


def read_columns(
    sample: FitSample, kind: DecayRate, model: Resolution, without_vertex: bool | None = False
) -> tuple[Columns, Columns]:
    """All rows in our units, checked while a fault can be laid to its file; and the fitted ones, in part.

    `without_vertex` says whether events without Δt count; None is yes where they are many.
    """
    with blamed_on(sample.label):
        if sample.description and sample.description["stage"] != "full":
            raise InputError(f"it was made with {option('stage', 'gen')}, so it has no measured vertices")
        if sample.description and model.set.form == "full":
            _require_columns(sample, model)
        table = _read(sample, kind, model)
        if (further := further_candidates(sample, table)).any():
            table["further_candidate"] = further
        if (inside := table.pop("in_signal_region", None)) is not None and not has_background(sample):
            table["in_sideband"] = inside == 0  # of a forced signal: it holds little but cross-feed
        _mark_timeless(table, without_vertex if kind.tagged else False)
        selection = select(table, kind, model, check_units=not sample.description or bool(sample.mapping))
        selection.require_rows()
    judged = {name: column for name, column in (table | selection.columns).items() if name in _JUDGED}
    return table, take(judged, np.flatnonzero(selection.kept))


def has_background(sample: FitSample) -> bool:
    """By its description: it was mixed in, or the rows are candidates among generic events."""
    made = sample.description
    return bool(made and (made["settings"]["background"]["mode"] or sample.is_generic))


def _read(sample: FitSample, kind: DecayRate, model: Resolution) -> Columns:
    scale, (required, optional) = model.kinematics.cm_per_ps, wanted_columns(kind, model)
    units = dict.fromkeys(["sig_z_err", "tag_z_err"], _LENGTHS | {n: t * scale for n, t in TIMES.items()})
    units |= dict.fromkeys(["dt", "dt_err"], TIMES | {name: cm / scale for name, cm in _LENGTHS.items()})
    units |= dict.fromkeys(["sig_mbc", "sig_delta_e"], ENERGIES)
    optional += _OUR_COLUMNS if sample.description else EVENT_NAMES
    stand_ins = {}
    if has_signed_tag(sample):
        stand_ins = {name: "qr" for name in ("q", "r") if name not in sample.mapping}
    elif "r" in required and not sample.has("r") and sample.has("w"):
        stand_ins = {"r": "w"}
    if "sig_flavour" in required and not sample.has("sig_flavour") and sample.has("sig_code"):
        stand_ins["sig_flavour"] = "sig_code"
    if "sig_charge" in required and not sample.has("sig_charge") and sample.has("sig_code"):
        stand_ins["sig_charge"] = "sig_code"
    stand_ins = {name: other for name, other in stand_ins.items() if name in (*required, *optional)}
    required, optional = ([stand_ins.get(name, name) for name in names] for names in (required, optional))
    known = [*_CHOICES, "r", "w", "dw", "qr", "source", *_OUR_COLUMNS, *EVENT_NAMES]
    table = sample.read(required, optional, units, ignored=known)
    if "qr" in table:
        table |= {name: column for name, column in _split_tag(table.pop("qr")).items() if name in stand_ins}
    table |= {"r": abs(1 - 2 * table["w"])} if stand_ins.get("r") == "w" else {}
    if (code := table.pop("sig_code", None)) is not None:
        table |= {name: code for name, other in stand_ins.items() if other == "sig_code"}
    return table | _from_pdg_codes(table)


def _from_pdg_codes(table: Columns) -> Columns:
    """A flavour or a charge may be given as the B's code. That of a B± says that it does not mix."""
    found = {}
    if (code := table.get("sig_charge")) is not None and (abs(code) > 1).any():
        found["sig_charge"] = np.select([abs(code) == _B0, abs(code) == _B_PLUS], [0, np.sign(code)], code)
    if (code := table.get("sig_flavour")) is not None and (abs(code) > 1).any():
        found["sig_flavour"] = np.where(np.isin(abs(code), (_B0, _B_PLUS)), np.sign(code), code)
        charge = (table | found).get("sig_charge", 0.0)
        found["sig_charge"] = np.where(abs(code) == _B_PLUS, np.sign(code), charge)
    return found


def has_signed_tag(sample: FitSample) -> bool:
    """Whether q and r come from one column, qr. To basf2, `Q` is an energy, so the case of `q` counts."""
    return sample.has("qr") and ("qr" in sample.mapping or "q" not in (*sample.mapping, *sample.table.names))


def _split_tag(qr: Floats) -> Columns:
    qr = np.where(np.isnan(qr) | (qr == _NO_TAG), 0.0, qr)
    Selection({"qr": qr}).refuse(
        "qr", abs(qr) > 1, f"must lie in [-1, 1], or be {_NO_TAG} or NaN without a tag"
    )
    return {"q": np.sign(qr), "r": abs(qr)}


def _mark_timeless(table: Columns, wanted: bool | None) -> None:
    """Add `timeless`, for tagged events that lack only Δt. A few such are failures, and would add little."""
    lacks_vertex = table.pop("no_signal_vertex", 0) != 0
    if wanted is False:
        return
    passes, has_dt = table.get("selected", 1) != 0, np.isfinite(table["dt"])
    timeless = ~has_dt & (passes | lacks_vertex) & (abs(table["q"]) == 1)
    if np.isfinite(table.get("sig_mbc", np.nan)).any():
        timeless &= np.isfinite(table["sig_mbc"])
    if timeless.sum() > (0 if wanted else _MANY_TIMELESS * np.sum(timeless | (passes & has_dt))):
        table["timeless"] = timeless


def _require_columns(sample: FitSample, model: Resolution) -> None:
    for name in model.components.columns():
        if not (sample.has(name) or name in ALONG_AXIS or name == "r"):
            raise InputError(
                f"there is no column '{name}', which our resolution model reads. Keep it in the sample, or "
                f"choose a model that reads fewer: {option('resolution', 'reduced')}, or paper."
            )


def select(events: Any, kind: DecayRate, model: Resolution, check_units: bool = False) -> Selection:
    required, optional = wanted_columns(kind, model)
    present = list(filter(in_memory(events).find, [*optional, "family", "timeless", "source", *_MARKS]))
    selection = Selection(columns_of(events, required + present, kind.defaults))
    columns = selection.columns
    for name in [name for name in _MARKS if name in columns]:
        selection.drop(columns.pop(name) != 0, _MARKS[name])
    timed = _timed(columns)
    if "selected" in columns:
        selection.refuse("selected", ~np.isin(columns["selected"], (0, 1)), "must be 0 or 1")
        selection.drop(timed & (columns["selected"] == 0), "not selected")
    for name in [name for name in columns if name.endswith("_n_tracks")]:
        selection.drop(timed & ~(columns[name] > 0), "without both vertices")
    selection.drop_weightless()
    _check_values(selection)
    if check_units and (selection.kept & timed).sum() >= _ENOUGH_TO_JUDGE:
        _check_units(selection, model)
    _cut_on_vertices(selection, model)
    if kind.tagged and not {"w", "r"} & columns.keys():
        raise InputError("the events have neither the column 'w' nor 'r', so their tags mean nothing")
    for why, rows in kind.unusable(columns).items():
        selection.drop(rows, why)
    return selection


def _timed(columns: Columns) -> NDArray[np.bool_]:
    return columns["timeless"] == 0 if "timeless" in columns else np.ones(len(columns["dt"]), bool)


def _check_values(selection: Selection) -> None:
    """A row that lacks a value is left out. A value that cannot be right is an error."""
    for name, column in selection.columns.items():
        if name in ("sig_mbc", "sig_delta_e", "is_background", "selected", "weight", "family"):
            continue
        used = _timed(selection.columns) | (not name.endswith(_OF_VERTICES))
        if name.endswith(("_xi", "_h")):
            used &= selection.columns[f"{name[:3]}_n_tracks"] > 1
        elif name in ("r", "w", "dw") and "q" in selection.columns:
            used = selection.columns["q"] != 0
        if name != "sig_cos_theta":
            selection.drop(used & ~np.isfinite(column), f"with no finite value of {name}")
        if name in _RANGES:
            low, high = _RANGES[name]
            selection.refuse(name, used & ((column < low) | (column > high)), f"must lie in {[low, high]}")
        elif name in _CHOICES:
            selection.refuse(
                name, used & ~np.isin(column, _CHOICES[name]), f"must be one of {_CHOICES[name]}"
            )
        elif name.endswith("_err"):
            selection.refuse(name, used & (column <= 0), "must be positive")
        elif name.endswith("_n_tracks"):
            selection.refuse(name, used & (column != np.round(column)), "must be a whole number")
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
    columns, rows = selection.columns, selection.kept & _timed(selection.columns)
    for name, (low, high, unit) in plausible.items():
        sizes = abs(columns[name][rows]) if name in columns else np.zeros(0)
        if np.isfinite(sizes).any() and not low <= (typical := np.nanmedian(sizes)) <= high:
            raise InputError(
                f"the column '{name}' has a typical size of {typical:.3g} {unit}, outside the plausible "
                f"{low:g} to {high:g} {unit}. Is it in another unit?"
            )
    error, spread = np.median(model.components.dt_error(columns)[rows]), np.median(abs(columns["dt"][rows]))
    errors = (
        "the column 'dt_err' gives" if "dt_err" in columns else "the columns 'sig_z_err' and 'tag_z_err' give"
    )
    if spread < 0.35 * error:  # the resolution alone gives 0.67
        raise InputError(
            f"{errors} a typical Δt error of {error:.3g} ps, but "
            f"'dt' has a typical size of only {spread:.3g} ps. Is one of them in another unit?"
        )


def _cut_on_vertices(selection: Selection, model: Resolution) -> None:
    columns, form, timed = selection.columns, model.set.form, _timed(selection.columns)
    for side in SIDES if form in QUALITY_CUTS else ():  # our own model is calibrated on all that was selected
        multi = columns[f"{side}_n_tracks"] > 1
        poor = multi & (columns[f"{side}_{form}"] >= QUALITY_CUTS[form])
        selection.drop(timed & poor, f"with {form} ≥ {QUALITY_CUTS[form]:g}")
        if form == "h":
            vague = columns[f"{side}_z_err"] >= np.where(multi, *_H_ERROR_CUTS)
            selection.drop(timed & vague, "with σ_z ≥ 200 µm (500 µm for one track)")
    low, high = model.ends
    beyond = f"with |Δt| ≥ {high:g} ps" if low == -high else f"with Δt outside {low:g} to {high:g} ps"
    selection.drop((columns["dt"] <= low) | (columns["dt"] >= high), beyond)
