"""B decays in the peaks that lack the signal's time dependence: their shares, assumed or from simulation."""

import numpy as np

from y4s.core.errors import InputError
from y4s.core.records import Columns
from y4s.fitting.bfactory.decay_rate import DecayRate
from y4s.fitting.engine.dual import Number, Values
from y4s.fitting.engine.events import each_or_none
from y4s.fitting.engine.minimise import auxiliary, settle
from y4s.fitting.engine.parameters import Parameter

CROSS_FEED, _B0_PAIR, _BPLUS_PAIR, _LAST = 1, 2, 3, 5  # values of the column `source`
_FEWEST = 100  # simulated events in the signal region


def _share(value: float, error: float) -> Parameter:
    return Parameter(value, (0.0, 1.0), floats=bool(error), error=error, constrained=True)


def assumed_shares(has_broad: bool) -> dict[str, Parameter]:
    """Events cannot tell a background in the narrow peak. Their Δt and tags say what the broad one is."""
    return {"peaking": _share(0.0, 0.0)} | ({"peaking_broad": _share(0.3, 0.3)} if has_broad else {})


def simulated_shares(rows: Columns, kind: DecayRate) -> dict[str, Parameter]:
    """From simulated rows in the signal region, with their `source` and the fractions of their own peak fit.

    Cross-feed counts as signal. So do other decays of the same species, unless the fit is of a CP asymmetry.
    """
    if not np.isin(rows["source"], range(_LAST + 1)).all() or rows["source"].max() <= CROSS_FEED:
        raise InputError(
            f"its column 'source' must hold the values of y4s.Source, 0 to {_LAST}, with some background"
        )
    like = rows["source"] <= CROSS_FEED
    if kind.background_asymmetry or not kind.tagged:
        like |= rows["source"] == np.where(rows["sig_charge"] != 0, _BPLUS_PAIR, _B0_PAIR)
    if (count := np.count_nonzero(rows["source"] == 0)) < _FEWEST:
        raise InputError(f"it has {count} signal events in the signal region, and needs {_FEWEST}")
    shape = dict.fromkeys(assumed_shares("f_broad" in rows), (0.1, 0.0, 1.0)) | {"hidden": (0.1, 0.0, 1.0)}
    blocks = [rows | {"like": like}]
    likelihood = auxiliary(
        _chance_of_label, blocks, {}, shape, weights=each_or_none(blocks, "weight"), threads=1
    )
    fit = settle(likelihood, "the sources of the peak")
    errors = dict(zip(shape, np.sqrt(fit.covariance.diagonal()).tolist(), strict=True))
    return {name: _share(fit.values[name], errors[name]) for name in shape if name != "hidden"}


def _chance_of_label(p: Values, rows: Columns) -> Number:
    """`hidden` is the share of the combinatorial background that is like the signal."""
    f_sig, broad = rows["f_sig"], rows.get("f_broad", 0.0)
    like = (1.0 - p["peaking"]) * (f_sig - broad) + (1.0 - p.get("peaking_broad", 0.0)) * broad
    like = like + p["hidden"] * (1.0 - f_sig)
    return np.where(rows["like"], 1.0, -1.0) * like + (1.0 + 1e-6 - rows["like"])
