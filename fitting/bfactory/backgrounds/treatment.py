"""How a fit deals with one sample's background: not at all, with a density for it, or by sWeights."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from y4s.core.columns import take
from y4s.core.errors import InputError, blamed_on, did_you_mean, option
from y4s.core.records import Columns, Floats
from y4s.fitting.bfactory.backgrounds.peak import TRAIT, PeakFit
from y4s.fitting.bfactory.backgrounds.peaking import CROSS_FEED, assumed_shares, simulated_shares
from y4s.fitting.bfactory.backgrounds.sideband import fit_sideband
from y4s.fitting.bfactory.combinatorial.settings import (
    DELTA_E_RANGE,
    MBC_LOW,
    SHAPE_LIMITS,
    SIDEBAND_HIGH,
    SIGNAL_REGION,
    TAG_ASYMMETRIES,
    background_modes,
    published_shape,
)
from y4s.fitting.bfactory.decay_rate import DecayRate
from y4s.fitting.bfactory.wrong_tags import quality
from y4s.fitting.engine.dual import Values
from y4s.fitting.engine.events import Selection, cancels
from y4s.fitting.engine.minimise import Settled
from y4s.fitting.engine.parameters import Parameter
from y4s.fitting.engine.sweights import SWeights
from y4s.fitting.resolution.function import Resolution

KNOWN_TO_EXIST = "present"  # as "auto", for a sample whose description says that it has background
_FEWEST = 50  # sideband events
_EVIDENT = 0.002  # a sideband with this share of the events is more than the signal's own tail
_NARROWEST_HOLE = 0.002  # GeV; rounded values of M_bc leave smaller ones
_MOSTLY_BACKGROUND = 0.1  # f_sig below which a user's event counts as sideband
_WIDE_PEAK, _WIDE_RANGE = (
    0.025,
    0.25,
)  # GeV: a peak in ΔE as wide as that of a fast π0, and the range it needs


@dataclass
class Background:
    """That of one sample. Its selection gets the columns `f_sig` and `f_broad`, or else sWeights."""

    selection: Selection
    kind: DecayRate
    model: Resolution
    prefix: str  # of its parameters
    threads: int | None
    how: str = "none assumed"
    parameters: dict[str, Parameter] = field(default_factory=dict)
    peak: PeakFit | None = None
    sideband: Columns | None = None
    shapes: list[Settled] = field(default_factory=list)  # the fits to the sideband
    sweights: SWeights | None = None

    def treat(self, choice: str, signal: Values, simulation: Selection | None = None) -> None:
        """`signal` has the parameters for the little signal that a sideband holds."""
        choice = _resolved(choice, self.selection)
        if choice == "sweights":
            self._subtract()
        elif choice != "none":
            self._describe(choice, signal)
        if simulation is not None:
            with blamed_on("the simulation"):
                self._take_peaking_from(simulation)
        elif self.peak and self.kind.background_asymmetry:
            self.how += "; B± decays in the signal's peak lower Δm, and only a simulation shows them"

    def _add(self, parameters: dict[str, Parameter]) -> None:
        self.parameters |= {self.prefix + name: parameter for name, parameter in parameters.items()}

    def _subtract(self) -> None:
        selection, self.peak = self.selection, _fit_peak(self.selection, self.model, self.threads, {})
        self.sweights = self.peak.sweights()
        columns, weights = selection.columns, self.sweights.weights
        signal, *others = weights * selection.rows().get("weight", 1.0)
        columns |= _spread(selection, {"sweight_sig": signal, "sweight_bkg": np.sum(others, axis=0)})
        columns["weight"] = columns["sweight_sig"]
        columns.pop("f_sig", None)
        self.how = (
            f"subtracted by sWeights from M_bc and ΔE, which leave {columns['weight'].sum():,.0f} events"
        )

    def _describe(self, choice: str, signal: Values) -> None:
        selection, columns = self.selection, self.selection.columns
        if given := "f_sig" in columns:
            sideband = selection.kept & (columns["f_sig"] < _MOSTLY_BACKGROUND)
        else:
            # B± decays in a broad peak do not oscillate, and lower Δm long before that peak is evident.
            # A pasted background has no such peak.
            broad = (self.kind.background_asymmetry and "is_background" not in columns) or None
            self.peak = _fit_peak(selection, self.model, self.threads, _traits(selection, self.model), broad)
            sideband = selection.kept & (columns["sig_mbc"] < SIDEBAND_HIGH)
            _keep_signal_region(selection, self.peak)
        self._add(assumed_shares("f_broad" in columns))
        rows = selection.rows()
        share = {
            n: np.average(rows[n], weights=rows.get("weight")) for n in ("f_sig", "f_broad") if n in rows
        }
        self.how = f"purity {share['f_sig']:.3f} from {'f_sig' if given else 'M_bc and ΔE'}"
        self.how += f", with {share['f_broad']:.3f} in a broad peak" if "f_broad" in share else ""
        shape = dict.fromkeys(TAG_ASYMMETRIES if self.kind.tagged else (), 0.0)
        if choice == "sideband":
            shape |= self._shape_of(take(columns, sideband & np.isfinite(columns["dt"])), signal)
        else:
            shape |= published_shape(choice)
            self.how += f", shape from Table 4 ({choice})"
        self._add({name: Parameter(value, SHAPE_LIMITS[name]) for name, value in shape.items()})

    def _shape_of(self, rows: Columns, signal: Values) -> dict[str, float]:
        if (count := len(rows["dt"])) < _FEWEST:
            where = f"M_bc < {SIDEBAND_HIGH} GeV" if self.peak else f"f_sig < {_MOSTLY_BACKGROUND}"
            raise InputError(
                f"the sideband ({where}) has {count} events, and the background's shape needs {_FEWEST}. "
                f"Give {option('background', 'sweights')}, or none, or one of the paper's shapes: "
                f"{', '.join(background_modes())}."
            )
        fixed = {**signal, **{name: parameter.value for name, parameter in self.parameters.items()}}
        self.sideband = rows
        self.shapes = fit_sideband(rows, self.kind, self.model, fixed, self.prefix, self.threads)
        self.how += f", shape from {count:,} sideband events"
        return {
            n.removeprefix(self.prefix): fit.values[n] for fit in self.shapes for n in fit.likelihood.names
        }

    def _take_peaking_from(self, simulation: Selection) -> None:
        if self.peak is None:
            raise InputError(
                "it gives shares of the peak in M_bc and ΔE, and this sample's peak is not fitted"
            )
        traits = _traits(simulation, self.model)
        _keep_signal_region(
            simulation, _fit_peak(simulation, self.model, self.threads, traits, self.peak.has_broad)
        )
        shares = simulated_shares(simulation.rows(), self.kind)
        self._add({"peaking": shares["peaking"]} if self.sweights else shares)
        self.how += "; {0.value:.3f} ± {0.error:.3f} of the peak is background, by simulation".format(
            shares["peaking"]
        )


class Embedding(NamedTuple):
    """A sample with background, as toys take it."""

    rows: Columns
    signal: Floats  # each row's chance of being signal, by its `source` if it has one
    treatment: str  # that of a fit to the sample itself


def embedding_of(selection: Selection, model: Resolution) -> Embedding | None:
    """None if the rows have no sideband to speak of."""
    if (treatment := _resolved("auto", selection)) == "none":
        return None
    peak = _fit_peak(selection, model, 1, _traits(selection, model))
    rows = selection.rows()
    if "source" in rows:
        signal = np.where(rows.pop("source") <= CROSS_FEED, 1.0, 0.0)
    else:
        signal = 1.0 - rows.pop("is_background") if "is_background" in rows else peak.fractions(rows)["f_sig"]
    return Embedding({n: column for n, column in rows.items() if not n.startswith(TRAIT)}, signal, treatment)


def _resolved(choice: str, selection: Selection) -> str:
    """Turn "auto" into "none", "sideband" or "sweights"; the other choices are the modes of Table 4."""
    known = ["auto", "none", "sideband", "sweights", *background_modes()]
    if choice not in (*known, KNOWN_TO_EXIST):
        raise InputError(
            f"the background is one of {', '.join(known)}, not '{choice}'.{did_you_mean(choice, known)}"
        )
    if choice not in ("auto", KNOWN_TO_EXIST):
        return choice
    columns, shaped = selection.rows(), "sideband"
    signs = [columns.get("is_background", np.zeros(1)), 1.0 - columns.get("f_sig", np.ones(1))]
    if "sig_mbc" in columns:
        sideband = (columns["sig_mbc"] > MBC_LOW) & (columns["sig_mbc"] < SIDEBAND_HIGH)
        sideband &= np.abs(columns.get("sig_delta_e", np.zeros(1))) <= DELTA_E_RANGE
        signs += [sideband] if sideband.mean() > _EVIDENT else []
        too_few = np.isfinite(columns["dt"][sideband]).sum() < _FEWEST and "f_sig" not in columns
        shaped = "sweights" if too_few else shaped
    if found := [sign for sign in signs if sign.any()]:
        return "none" if cancels(columns.get("weight"), found[0]) else shaped
    return shaped if choice == KNOWN_TO_EXIST else "none"


def _spread(selection: Selection, of_kept: Columns) -> Columns:
    """Columns of the kept rows, with 0 in the others."""
    columns = {name: np.zeros(len(selection.kept)) for name in of_kept}
    for name, column in columns.items():
        column[selection.kept] = of_kept[name]
    return columns


def _traits(selection: Selection, model: Resolution) -> Columns:
    """What the density of Δt takes as given, and a background need not share with the signal.

    One purity for all would bias the fit: the continuum has poorer tags, and smaller errors, than B pairs.
    """
    rows = selection.rows()
    found = {"timeless": 1.0 * rows.get("timeless", np.zeros(1))}
    timed = found["timeless"] == 0
    smooth = {"error": np.where(timed, np.log(model.components.dt_error(rows)), np.nan)}
    smooth |= {"r": quality(rows)} if {"r", "w"} & rows.keys() else {}
    for name, values in smooth.items():
        if np.isfinite(values).any() and np.nanstd(values) > 1e-6:
            x = np.clip(np.nan_to_num((values - np.nanmean(values)) / np.nanstd(values)), -3.0, 3.0)
            found |= {name: x, f"{name}²": 0.5 * (x * x - 1.0)}
    return _spread(selection, {TRAIT + name: x - x.mean() for name, x in found.items() if np.ptp(x)})


def _fit_peak(
    selection: Selection, model: Resolution, threads: int | None, traits: Columns, broad: bool | None = None
) -> PeakFit:
    """Cuts the selection to the range of the fit."""
    columns = selection.columns
    for name in "sig_mbc", "sig_delta_e":
        if name not in columns or not np.isfinite(columns[name][selection.kept]).any():
            raise InputError(
                f"a background needs the column 'f_sig', or else '{name}'; there is neither. A decay "
                f"with a K_L or a neutrino has no M_bc. For pure signal, give {option('background', 'none')}."
            )
    columns |= traits
    above, energy = selection.kept & (columns["sig_mbc"] >= MBC_LOW), abs(columns["sig_delta_e"])
    for reach in DELTA_E_RANGE, _WIDE_RANGE:
        if not (inside := above & (energy <= reach)).any():
            raise InputError(f"no event has M_bc > {MBC_LOW} GeV and |ΔE| < {reach} GeV")
        _refuse_hole(columns["sig_mbc"][inside])
        peak = PeakFit(take(columns, inside), model.kinematics.sqrt_s / 2, threads, broad)
        if peak.fit.values["de_sigma"] < _WIDE_PEAK or not (above & (energy > reach)).any():
            break
    selection.drop(~inside, f"outside M_bc > {MBC_LOW} GeV and |ΔE| < {reach} GeV")
    return peak


def _keep_signal_region(selection: Selection, peak: PeakFit) -> None:
    columns = selection.columns
    columns |= _spread(selection, peak.fractions(selection.rows()))
    outside = (columns["sig_mbc"] <= SIGNAL_REGION[0]) | (columns["sig_mbc"] >= SIGNAL_REGION[1])
    selection.drop(outside, "outside the signal region of M_bc")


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
