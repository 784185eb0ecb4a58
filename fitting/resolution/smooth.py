"""Our own resolution model, whose widths, weights and lengths are smooth functions of what an event measures.

The measured Δt is (a + c) t_sig − (a − c) t_tag − x. The residual x comes from a core or a wide part, each a
Gaussian with two exponential tails. Each of the model's QUANTITIES is linear in the event's features.
Times are in ps.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Self

import numpy as np

from y4s.core.errors import InputError, did_you_mean
from y4s.core.records import Columns, Floats
from y4s.fitting.engine.dual import Number, Values, clip, exp, hypot
from y4s.fitting.engine.events import Group
from y4s.fitting.resolution.components import WINDOW, Components, Mixture
from y4s.fitting.resolution.convolution import Flight, Smearing, Window
from y4s.fitting.resolution.parameters import Kinematics, ParameterSet

PARTS = ("core", "wide", "far")
# With the value from which each one's calibration starts. "_p" and "_n" are the tails of x, as in R_np.
QUANTITIES = {
    "angle": 0.9,  # c over that of Eq. (20): a mismeasured cos θ says less
    "core_log_spread": -3.3,  # of c about that value, from the same cause and from the B's sideways flight
    "wide_log_spread": -2.5,
    "core_stretch": 0.0,  # a over that of Eq. (20), less 1: the constraint draws a vertex back to the IP
    "wide_stretch": 0.0,
    "wrong_tag_p": 0.3,  # times r, what a wrong tag adds to each log_odds_p; at r = 0 it is like a right one
    "wrong_tag_wide": 0.0,  # the same for wide_log_odds and far_log_odds
    "core_log_width": 0.0,  # in units of the event's Δt error
    "core_log_odds_p": -0.3,  # of a tail against the bare Gaussian
    "core_log_odds_n": -2.5,
    "core_log_length_p": -0.5,  # in units of the error
    "core_log_length_n": -0.5,
    "wide_log_odds": -2.0,  # against the core
    "wide_log_width": 0.5,
    "wide_log_odds_p": 0.0,
    "wide_log_odds_n": -1.5,
    "wide_log_length_p": 0.7,
    "wide_log_length_n": 0.7,
    "far_log_odds": -4.5,
    "far_log_width": 1.0,  # in ps, as are its lengths: a wrong hit moves a vertex whatever its error
    "far_log_odds_p": -0.5,
    "far_log_odds_n": -1.0,
    "far_log_length_p": 1.2,
    "far_log_length_n": 1.2,
    "outlier_log_odds": -8.0,  # of an event whose Δt says nothing, Eq. (30)
    "longer_lived": 0.0,  # the mean |Δt_true| of events like this one over that of all, less 1
    "right_tags": 0.0,  # their true dilution over r, less 1, in units of `room_to_vary`; large for B±
    "clearer_tags": 0.0,  # the same, over the dilution of all events with their w
}
COLUMNS = {
    "reduced": ["dt_err", "r"],
    "full": [
        *("sig_z_err", "sig_xi", "sig_h", "sig_n_tracks", "sig_cos_theta", "sig_delta_e"),
        *("tag_z_err", "tag_xi", "tag_h", "tag_n_tracks", "tag_has_lepton", "r"),
    ],
}
TRUTH = ("dt", "sig_t_true", "tag_t_true", "tag_pdg", "q", "w", "dw", "sig_charge")  # calibrations read these
LIFETIMES = 0.45, 3.2  # ps; within these a fitted lifetime is right to 1%

_LARGEST = 20.0  # of a quantity: no event then has a width of zero or a tail without end
_MOST_SPREAD = 0.25  # with c below 0.6 a, this keeps a − c positive
_SPOILT_H = 16.0
_MISSED_ENERGY = 0.15  # GeV; a |ΔE| of this size says that cos θ is poorly measured


def features(form: str, columns: Columns, dt_error: Floats) -> Columns:
    """The terms in which the quantities are linear. All are of order 1."""
    error, r = np.log(dt_error), tag_quality(columns)
    charged = 1.0 * (columns["sig_charge"] != 0)
    found = {"constant": np.ones(len(r)), "error": error, "error2": error * error}
    found |= {"r": r, "r2": r * r, "r_error": r * error, "charged": charged, "charged_r": charged * r}
    if form == "reduced":
        return found | {"error3": error**3}
    share = 1.0 / (1.0 + (columns["tag_z_err"] / columns["sig_z_err"]) ** 2)  # the signal's, of the variance
    sig_single, tag_single = (1.0 * (columns[f"{side}_n_tracks"] == 1) for side in ("sig", "tag"))
    found |= {"sig_share": share, "sig_single": sig_single, "sig_single_share": sig_single * share}
    found |= {"tag_single": tag_single, "tag_single_error": tag_single * error}
    for side, name in ("sig", "xi"), ("tag", "xi"), ("tag", "h"):
        quality = np.log1p(_quality(columns, side, name))
        found |= {f"{side}_{name}": quality, f"{side}_{name}2": quality * quality}
    # Only a wrong hit makes a vertex this poor. A lesser strain may come from a B that flew far.
    spoilt = _step(_quality(columns, "sig", "h") / _SPOILT_H, 4)
    found |= {"sig_spoilt": spoilt, "sig_spoilt_xi": spoilt * found["sig_xi"]}
    missed = _missed(columns)
    found |= {"missed": missed, "missed2": missed * missed}
    lepton = 1.0 * (columns["tag_has_lepton"] != 0)
    found |= {"tag_xi_error": found["tag_xi"] * error, "tag_tracks": 1.0 / columns["tag_n_tracks"]}
    return found | {"lepton": lepton, "lepton_single": lepton * tag_single}


def _missed(columns: Columns) -> Floats:
    return _step(np.nan_to_num(columns["sig_delta_e"]) / _MISSED_ENERGY, 2)


def knows_angle(columns: Columns) -> Number:
    """From 1 where cos θ is well measured, to 0 where it is poor or unknown."""
    if "sig_cos_theta" not in columns:
        return 0.0
    return np.isfinite(columns["sig_cos_theta"]) * (1.0 - _missed(columns))


def has_angles(names: Iterable[str]) -> bool:
    """From a set's features: ΔE varies only where the B's momentum, and so its angle, is measured."""
    return "missed" in names


def _step(x: Floats, power: int) -> Floats:
    """Rises smoothly from 0 to 1, through ½ at |x| = 1."""
    return 1.0 - 1.0 / (1.0 + x**power)


def _quality(columns: Columns, side: str, name: str) -> Floats:
    """One track has none."""
    return np.where(columns[f"{side}_n_tracks"] > 1, columns[f"{side}_{name}"], 0.0)


def tag_quality(columns: Columns) -> Floats:
    """An untagged event may have no r. It stays above 0 because `waving` divides by it."""
    return np.fmin(np.fmax(columns["r"], 1e-3), 1.0)


def room_to_vary(r: Floats) -> Floats:
    """A tag that is certain is so whatever else the event measures."""
    return 1.0 - r * r


def quantities_of(coefficients: Floats, terms: Floats) -> Columns:
    """From a row of coefficients for each quantity, and a row of events for each feature."""
    rows = coefficients @ terms
    return dict(zip(QUANTITIES, rows.clip(-_LARGEST, _LARGEST, out=rows), strict=True))


def flights_of(
    quantities: Values, columns: Columns, kinematics: Kinematics, with_angles: bool
) -> list[Flight]:
    """One for each part. An unknown cos θ counts as 0, and the spread then stands for its distribution.

    In a set that was calibrated `with_angles`, the spread does not hold that yet.
    """
    neutral, charged = kinematics.boost_ratio(False), kinematics.boost_ratio(True)
    a, c_max = (np.where(columns["sig_charge"] != 0, *pair) for pair in zip(charged, neutral, strict=True))
    c = c_max * np.nan_to_num(columns.get("sig_cos_theta", 0.0)) * clip(quantities["angle"], 0.0, 1.05)
    unknown = with_angles * np.isnan(columns.get("sig_cos_theta", 0.0)) * c_max / 5**0.5  # the rms of c
    core, wide = (
        Flight(
            a * (1.0 + clip(quantities[f"{part}_stretch"], -0.1, 0.1)),
            c,
            charged[1],
            clip(hypot(exp(quantities[f"{part}_log_spread"]), unknown), 0.0, _MOST_SPREAD),
        )
        for part in PARTS[:2]
    )
    return [core, wide, wide._replace(spread=0.0)]


def mixture_of(quantities: Values, error: Floats, wrong_r: Number) -> Mixture:
    """`wrong_r` is r for a wrong tag and 0 for a right one."""
    dragged, widened = (wrong_r * quantities[f"wrong_tag_{what}"] for what in ("p", "wide"))

    def smearing(part: str) -> Smearing:
        odds_p, odds_n = (
            exp(quantities[f"{part}_log_odds_p"] + dragged),
            exp(quantities[f"{part}_log_odds_n"]),
        )
        bare, unit = 1.0 / (1.0 + odds_p + odds_n), 1.0 if part == "far" else error
        sigma, *lengths = (
            unit * exp(quantities[f"{part}_log_{n}"]) for n in ("width", "length_p", "length_n")
        )
        return Smearing(sigma, odds_p * bare, odds_n * bare, *lengths)

    wide, far = (exp(quantities[f"{part}_log_odds"] + widened) for part in PARTS[1:])
    core = 1.0 / (1.0 + wide + far)
    return list(zip((core, wide * core, far * core), map(smearing, PARTS), strict=True))


class SmoothComponents(Components):
    def __init__(
        self,
        form: str,
        ranges: Mapping[str, Sequence[float]],
        coefficients: Floats,
        kinematics: Kinematics,
        window: Window = WINDOW,
    ) -> None:
        super().__init__(form, kinematics, window)
        self._ranges, self._coefficients = ranges, coefficients

    @classmethod
    def of(cls, chosen: ParameterSet, kinematics: Kinematics, window: Window = WINDOW) -> Self:
        ranges, rows = chosen.features or {}, chosen.coefficients or {}
        event = dict.fromkeys([*COLUMNS[chosen.form], "sig_charge"], np.ones(1))
        known = features(chosen.form, event, np.ones(1))
        for name, ends in ranges.items():
            if name not in known or len(ends) != 2 or ends[0] > ends[1]:
                raise InputError(
                    f"'{name}' is no feature of the form '{chosen.form}' with a lower and upper end"
                )
        for name in sorted({*rows, *QUANTITIES}):
            if name not in QUANTITIES:
                raise InputError(f"the model has no quantity '{name}'.{did_you_mean(name, QUANTITIES)}")
            if not ranges or len(rows.get(name, ())) != len(ranges):
                raise InputError(
                    f"the resolution set needs a coefficient of '{name}' for each of its features"
                )
        return cls(chosen.form, ranges, np.array([rows[name] for name in QUANTITIES]), kinematics, window)

    def columns(self) -> list[str]:
        return COLUMNS[self.form]

    def quantities(self, found: Columns) -> Columns:
        """Beyond its calibrated range a feature stays at its end; the widths still follow the error."""
        terms = np.array([np.clip(found[name], low, high) for name, (low, high) in self._ranges.items()])
        return quantities_of(self._coefficients, terms)

    def prepared(self, group: Group) -> Group:
        if "core_a" in group.columns:
            return group
        own = {name: group.columns[name] for name in (*self.columns(), "sig_charge")}
        error, r = self.dt_error(own), tag_quality(own)
        quantities = self.quantities(features(self.form, own, error))
        added = {"outlier_odds": np.exp(quantities["outlier_log_odds"])}
        added["lifetime_ratio"] = 1.0 + np.clip(quantities["longer_lived"], -0.2, 0.2)
        added["dilution_ratio"] = 1.0 + np.clip(quantities["clearer_tags"], -0.5, 0.3) * room_to_vary(r)
        core, wide, _ = flights_of(quantities, own, self.kinematics, has_angles(self._ranges))
        added |= {"flight_c": core.c, "core_a": core.a, "core_spread": core.spread}
        added |= {"wide_a": wide.a, "wide_spread": wide.spread}
        right, wrong = (mixture_of(quantities, error, wrong_r) for wrong_r in (0.0, r))
        for part, (_, smearing) in zip(PARTS, right, strict=True):
            added |= {f"{part}_{name}": getattr(smearing, name) for name in ("sigma", "tau_p", "tau_n")}
        right_tags = 1.0 + np.clip(quantities["right_tags"], -0.7, 3.0) * room_to_vary(r)
        w = 0.5 * (1.0 - np.minimum(r * right_tags, 1.0))  # the true one of such events
        added["usual_core"] = right[0][0] + w * (wrong[0][0] - right[0][0])
        shares = {"": group.columns.get("is_wrong_tag", w), "wave_": -w / (1.0 - 2.0 * w)}
        return group._replace(columns=group.columns | added | _blended(right, wrong, shares))

    def flights(self, group: Group) -> Iterable[Flight]:
        columns, c_max = self.prepared(group).columns, self.kinematics.boost_ratio(group.charged)[1]
        core, wide = (
            Flight(columns[f"{n}_a"], columns["flight_c"], c_max, columns[f"{n}_spread"]) for n in PARTS[:2]
        )
        return [core, wide, wide._replace(spread=0.0)]

    def lifetime_ratio(self, group: Group) -> Number:
        return self.prepared(group).columns["lifetime_ratio"]

    def dilution_ratio(self, group: Group) -> Number:
        return self.prepared(group).columns["dilution_ratio"]

    def outlier_fraction(self, p: Values, group: Group) -> Number:
        return 1.0 - 1.0 / (1.0 + p["scale_outliers"] * self.prepared(group).columns["outlier_odds"])

    def both(self, p: Values, group: Group) -> Mixture:
        columns = self.prepared(group).columns
        sigmas = (p["scale_core"] * columns[f"{part}_sigma"] for part in PARTS)
        taus_p = p["scale_shift"] * columns["core_tau_p"], columns["wide_tau_p"], columns["far_tau_p"]
        shapes = [
            Smearing(sigma, tau_p=tau_p, tau_n=columns[f"{part}_tau_n"])
            for part, sigma, tau_p in zip(PARTS, sigmas, taus_p, strict=True)
        ]
        return _weighted(shapes, columns, "", p["scale_tail"], 1.0)

    def waving(self, p: Values, group: Group, mixture: Mixture) -> Mixture:
        """[(1 − w) R_right − w R_wrong] / (1 − 2w), with such events' true w, times `dilution_ratio`."""
        columns, shapes = self.prepared(group).columns, [shape for _, shape in mixture]
        return _weighted(shapes, columns, "wave_", p["scale_tail"], columns["dilution_ratio"])


def _blended(right: Mixture, wrong: Mixture, shares: Columns) -> Columns:
    """The weights of the parts and of their tails. Each share of wrong tags gives its name as a prefix."""
    columns: Columns = {}
    for part, *pair in zip(PARTS, right, wrong, strict=True):
        of_right, of_wrong = (np.array([w, w * own.weight_p, w * own.weight_n]) for w, own in pair)
        for prefix, share in shares.items():
            whole, tail_p, tail_n = of_right + share * (of_wrong - of_right)
            columns |= {
                f"{prefix}{part}_weight_p": tail_p / whole,
                f"{prefix}{part}_weight_n": tail_n / whole,
            }
            columns |= {} if part == "core" else {f"{prefix}{part}_weight": whole.copy()}
    return columns


def _weighted(
    shapes: Sequence[Smearing], columns: Columns, prefix: str, scale: Number, total: Number
) -> Mixture:
    """With one set of `_blended`'s weights, summing to `total`. `scale` is on the odds against the core."""
    # The norm is that for the tags as they come, so that all stays linear in the share of wrong ones.
    gain = total * scale / (scale + (1.0 - scale) * columns["usual_core"])
    wide, far = (gain * columns[f"{prefix}{part}_weight"] for part in PARTS[1:])
    return [
        (weight, shape._replace(**{n: columns[f"{prefix}{part}_{n}"] for n in ("weight_p", "weight_n")}))
        for part, weight, shape in zip(PARTS, (total - (wide + far), wide, far), shapes, strict=True)
    ]
