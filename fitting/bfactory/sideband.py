"""A sample's background: its share of each event from M_bc and ΔE, and its Δt shape from the sideband."""

import numpy as np

from y4s.core.columns import take
from y4s.core.errors import InputError, did_you_mean
from y4s.core.records import Floats
from y4s.fitting.bfactory.background import (
    DELTA_E_RANGE,
    MBC_LOW,
    SIDEBAND_HIGH,
    SIGNAL_REGION,
    background_modes,
    published_shape,
)
from y4s.fitting.bfactory.decay_rate import DecayRate, blocks_of
from y4s.fitting.bfactory.peak import signal_fractions
from y4s.fitting.engine.dual import Values
from y4s.fitting.engine.events import Selection, each_or_none
from y4s.fitting.engine.minimise import settle
from y4s.fitting.resolution.function import Resolution

_FEWEST = 50  # sideband events
_EVIDENT = 0.002  # a sideband with this share of the events is more than the signal's own tail
_NARROWEST_HOLE = 0.002  # GeV; rounded values of M_bc leave smaller ones
_MOSTLY_BACKGROUND = 0.1  # f_sig below which a user's event counts as sideband
# name: (start, low, high). A small sideband would let a Gaussian shrink onto single events, or a part leave
# the window, if it had wider limits.
_BY_VERTICES = {
    "s_main": (0.9, 0.1, 30.0),
    "s_tail": (5.0, 0.1, 30.0),
    "f_tail": (0.15, 0.0, 1.0),
    "f_delta": (0.4, 0.0, 1.0),
}
_SHAPE = {"tau_decay": (1.0, 0.05, 10.0), "mu_delta": (0.0, -3.0, 3.0), "mu_tau": (0.0, -3.0, 3.0)}
_SHAPE |= {f"{name}_{kind}": _BY_VERTICES[name] for kind in ("multi", "single") for name in _BY_VERTICES}


def treatment(choice: str, selection: Selection) -> str:
    """Resolve "auto" into "none" or "sideband"; the other choices are the modes of Table 4."""
    known = ["auto", "none", "sideband", *background_modes()]
    if choice not in known:
        raise InputError(
            f"the background is one of {', '.join(known)}, not '{choice}'.{did_you_mean(choice, known)}"
        )
    if choice != "auto":
        return choice
    columns = selection.rows()
    signs = [columns.get("is_background", np.zeros(1)), 1.0 - columns.get("f_sig", np.ones(1))]
    if "sig_mbc" in columns:
        sideband = (columns["sig_mbc"] > MBC_LOW) & (columns["sig_mbc"] < SIDEBAND_HIGH)
        sideband &= np.abs(columns.get("sig_delta_e", np.zeros(1))) <= DELTA_E_RANGE
        signs += [sideband] if sideband.mean() > _EVIDENT else []
    found = [sign for sign in signs if sign.any()]
    return "sideband" if found and not _subtracted(found[0], columns.get("weight")) else "none"


def _subtracted(background: Floats, weights: Floats | None) -> bool:
    """Whether the weights cancel the background, as sWeights do over the whole range of M_bc."""
    if weights is None or weights.min() >= 0:
        return False
    return bool(weights @ background < 0.2 * abs(weights) @ background)


def describe_background(
    selection: Selection, choice: str, kind: DecayRate, model: Resolution, signal: Values, threads: int | None
) -> tuple[dict[str, float], str]:
    """Give the selection an `f_sig` and cut it to the signal region; return the shape, and how it was found.

    `signal` has the parameters for the little signal that the sideband holds.
    """
    columns, given = selection.columns, "f_sig" in selection.columns
    if given:
        sideband = selection.kept & (columns["f_sig"] < _MOSTLY_BACKGROUND)
    else:
        _add_signal_fractions(selection, model, threads)
        sideband = selection.kept & (columns["sig_mbc"] < SIDEBAND_HIGH)
        outside = (columns["sig_mbc"] <= SIGNAL_REGION[0]) | (columns["sig_mbc"] >= SIGNAL_REGION[1])
        selection.drop(outside, "outside the signal region of M_bc")
    rows = selection.rows()
    share = np.average(rows["f_sig"], weights=rows.get("weight"))
    purity = f"purity {share:.3f} from {'f_sig' if given else 'M_bc and ΔE'}"
    symmetric = {"asymmetry": 0.0} if kind.tagged else {}
    if choice != "sideband":
        return published_shape(choice) | symmetric, f"{purity}, shape from Table 4 ({choice})"
    if (count := sideband.sum()) < _FEWEST:
        where = f"f_sig < {_MOSTLY_BACKGROUND}" if given else f"M_bc < {SIDEBAND_HIGH} GeV"
        raise InputError(
            f"the sideband ({where}) has {count} events, and the background's shape needs {_FEWEST}. "
            f"Set --background to none, or to one of the paper's shapes: {', '.join(background_modes())}."
        )
    rows = take(columns, sideband)
    shape, blocks = {f"bkg_{name}": entry for name, entry in _SHAPE.items()}, blocks_of(rows, model, "bkg_")
    options = {"threads": threads, "weights": each_or_none([b.group.columns for b in blocks], "weight")}
    found = settle(DecayRate().density, blocks, signal, shape, "the sideband's Δt", **options)
    values = {name: found[f"bkg_{name}"] for name in _SHAPE} | symmetric
    if kind.background_asymmetry and rows["q"].any():
        tagged = take(rows, rows["q"] != 0)
        values["asymmetry"] = float(np.average(kind.tag_sign(tagged), weights=tagged.get("weight")))
    return values, f"{purity}, shape from {count:,} sideband events"


def _refuse_hole(mbc: Floats) -> None:
    """Events kept in a sideband and a signal box alone would give too high a purity."""
    values = np.sort(mbc)
    gaps, below = np.diff(values), np.arange(1, len(values))
    # Up to the peak, an ARGUS shape keeps over a third of the mean density below.
    missing = gaps * below / np.maximum(values[1:] - values[0], _NARROWEST_HOLE) / 3
    holes = np.flatnonzero((gaps > _NARROWEST_HOLE) & (missing > 10) & (values[:-1] < SIGNAL_REGION[0]))
    if len(holes):
        raise InputError(
            f"there are no events from M_bc = {values[holes[0]]:.4f} to {values[holes[0] + 1]:.4f} GeV, and "
            "the signal fraction needs one range without a hole. Undo the cut, or give the column f_sig."
        )


def _add_signal_fractions(selection: Selection, model: Resolution, threads: int | None) -> None:
    columns = selection.columns
    for name in "sig_mbc", "sig_delta_e":
        if name not in columns:
            raise InputError(
                f"a background needs the column 'f_sig', or else '{name}'; there is neither. "
                "For pure signal, set --background to none."
            )
    inside = (columns["sig_mbc"] >= MBC_LOW) & (abs(columns["sig_delta_e"]) <= DELTA_E_RANGE)
    selection.drop(~inside, f"outside M_bc > {MBC_LOW} GeV and |ΔE| < {DELTA_E_RANGE} GeV")
    rows = selection.rows()
    _refuse_hole(rows["sig_mbc"])
    columns["f_sig"] = np.zeros(len(inside))
    beam_energy = model.kinematics.sqrt_s / 2
    columns["f_sig"][selection.kept] = signal_fractions(
        rows["sig_mbc"], rows["sig_delta_e"], beam_energy, threads, rows.get("weight")
    )
