"""How the neutral Bs of another generator oscillate, as far as some of its events show.

A generator writes an oscillation in one of three ways:

- The Υ(4S) decays to the two flavours that the Bs have at their decays (EvtGen's coherent pairs).
- The B decays to its own antiparticle (EvtGen's incoherent mixing).
- The B keeps its code, and has its antiparticle's daughters (Pythia).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from y4s.core.records import Columns, Floats

_SIGMAS = 4.5  # chance passes this once in 10⁵ tests
_FEW = 0.04  # far below the 18.6% that mix, far above the decays with a CP model or a suppressed amplitude
_ENOUGH_TO_MIX = 100  # pairs, of which more than a few would have mixed
_ENOUGH_TO_TEST = 500  # pairs, in which independent oscillations would show at 7σ
_TIME_SCALE = 1.5  # ps; any would do

_DEPARTURES = {
    "incoherent": "each neutral B oscillates alone from its birth, as in Pythia, and not as one of a pair",
    "no_mixing": "the neutral Bs do not oscillate",
    "flavours": "Δt of all flavours together is no symmetric exponential, as when no mixed pairs are made",
}
_UNSTATED = "delta_m", "dgamma_over_gamma", "q_over_p", "re_z", "im_z", "S", "A", "suppressed", "mixed_share"


def _differs_from_zero(values: Floats, weights: Floats) -> bool:
    terms = weights * values
    return bool(abs(terms.sum()) > _SIGMAS * np.sqrt(np.square(terms).sum()) + 1e-9 * abs(weights).sum())


def _depends_on(flags: NDArray[np.bool_], times: Floats, weights: Floats) -> bool:
    if not weights.sum():
        return False
    flag, time = (x - np.average(x, weights=weights) for x in (flags, _survival(times)))
    return _differs_from_zero(flag * time, weights)


def _survival(times: Floats) -> Floats:
    """Bounded, unlike the times, so that no single event sways a test."""
    return np.exp(-times / _TIME_SCALE)


def _many(flags: NDArray[np.bool_]) -> bool:
    return bool(flags.sum() > _FEW * len(flags))


def _neutral(seen: Columns) -> Columns:
    return {name: values[abs(seen["tag_pdg"]) == 511] for name, values in seen.items()}


def has_contrary_decays(seen: Columns) -> bool:
    """Whether more neutral Bs have their antiparticle's daughters than suppressed decays explain."""
    pairs = _neutral(seen)
    return _many(pairs["sig_contrary"] | pairs["tag_contrary"])


def daughters_decide(seen: Columns) -> bool:
    """Whether the file writes oscillations in Pythia's way.

    If the Υ(4S) gives like flavours, the codes are those at decay, unless contrary decays grow with time.
    """
    pairs = _neutral(seen)
    grow = _depends_on(pairs["tag_contrary"], pairs["tag_t_true"], pairs["weight"])
    return grow or (has_contrary_decays(pairs) and not _many(pairs["born_alike"]))


def _is_incoherent(pairs: Columns) -> bool:
    """Until one B of a coherent pair decays, nothing happens; so no flavour can depend on when that is."""
    if _many(pairs["sig_oscillated"] | pairs["tag_oscillated"]) and len(pairs["weight"]) < _ENOUGH_TO_TEST:
        return True
    earlier = np.minimum(pairs["sig_t_true"], pairs["tag_t_true"])
    flavours = pairs["tag_pdg"] > 0, pairs["tag_pdg"] == pairs["sig_pdg"]
    return any(_depends_on(flags, earlier, pairs["weight"]) for flags in flavours)


def _never_mix(pairs: Columns) -> bool:
    mixed = (pairs["sig_flavour"] * pairs["tag_pdg"])[pairs["sig_flavour"] != 0] > 0
    unweighted = np.all(pairs["weight"] == pairs["weight"][:1])
    return bool(len(mixed) >= _ENOUGH_TO_MIX and unweighted and not _many(mixed))


def _has_odd_times(pairs: Columns) -> bool:
    """With two exponential lives, Δt is symmetric, and |Δt| is distributed like twice the shorter life."""
    dt, earlier = pairs["dt_true"], np.minimum(pairs["sig_t_true"], pairs["tag_t_true"])
    tests = np.sign(dt), _survival(abs(dt)) - _survival(2 * earlier)
    return any(_differs_from_zero(values, pairs["weight"]) for values in tests)


def _kind(seen: Columns) -> str | None:
    each = np.select([seen["sig_charge"] != 0, seen["sig_flavour"] != 0], ["charged", "flavour"], "cp")
    kinds = set(each[seen["has_signal"]])
    return str(kinds.pop()) if len(kinds) == 1 else None


def _shared_departures(known: dict[str, Any] | None) -> dict[str, str]:
    """What all neutral pairs in a file of ours have in common holds whichever B is called the signal."""
    groups = [group["departures"] for group in known["signal"] if group["kind"] != "charged"] if known else []
    return {
        name: words for group in groups for name, words in group.items() if all(name in g for g in groups)
    }


def time_dependence(seen: Columns, by_daughters: bool, known: dict[str, Any] | None) -> dict[str, Any]:
    """In the form that our generator gives its own. `known` is that of a file of ours."""
    pairs = _neutral(seen)
    found = {
        "incoherent": by_daughters or _is_incoherent(pairs),
        "no_mixing": not by_daughters and _never_mix(pairs),
        "flavours": _has_odd_times(pairs),
    }
    departures = {name: words for name, words in _DEPARTURES.items() if found[name]}
    departures = {} if (kind := _kind(seen)) == "charged" else departures | _shared_departures(known)
    coherent = kind != "charged" and not {"incoherent", "no_mixing"} & departures.keys()
    group = {"modes": [0], "share": 1.0, "kind": kind, "coherent": coherent, "departures": departures}
    return {"signal": [group | dict.fromkeys(_UNSTATED)], "tag": {"cp_share": None, "departures": {}}}
