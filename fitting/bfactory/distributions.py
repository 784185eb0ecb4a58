"""Signs, in the events themselves, of a cut or a change that the likelihood does not describe.

Each function gives the fault in words, or "".
"""

import math

import numpy as np

from y4s.core.errors import option
from y4s.core.records import Columns, Floats

_UNLIKELY = math.log(1e-4)  # a bound on the chance of a false alarm from one test; the true one is far less
_NARROWEST_HOLE = 0.25  # ps; rounded values leave smaller ones
_ENOUGH_TO_COMPARE = 50  # tagged events


def _bunching(inside: Floats, gap: float, tau: float) -> float:
    """The log of the chance that the last of these rising values lie so far from the end of an empty gap.

    A smeared decay falls no faster than exp(−Δt/τ). So k events beyond a point all lie within a distance d
    of it with a chance below (1 − exp(−d/τ))^k, of which the share within d + gap is taken as given.
    """
    counts = 2 ** np.arange(2, max(int(np.log2(max(len(inside), 1))), 2))
    if not len(counts):
        return 0.0
    spans = np.maximum(inside[-1] - inside[-1 - counts], 0.01)
    return float((counts * np.log(np.expm1(-spans / tau) / np.expm1(-(spans + gap) / tau))).min())


def sharp_edge(dt: Floats, window: tuple[float, float], lifetime: float) -> tuple[str, str]:
    """Events that stop short of the window's ends, or leave a hole; and the remedy."""
    dt, (low, high) = np.sort(dt), window
    # A bootstrap's repeats are no pile-up. Values that were rounded repeat more often, and do count.
    dt = distinct if len(distinct := dt[np.append(True, np.diff(dt) > 0)]) > 0.5 * len(dt) else dt
    size = np.sort(abs(dt))
    # A prompt background falls faster than τ, and the B's own motion shortens one side.
    tau = 0.85 * min(lifetime, max(min(size.mean(), size[len(size) // 2] / math.log(2)), 0.05))
    lower = _bunching(-dt[::-1], dt[0] - low, tau) < _UNLIKELY
    upper = _bunching(dt, high - dt[-1], tau) < _UNLIKELY
    if not (lower or upper) and _bunching(size, max(-low, high) - size[-1], tau) < _UNLIKELY:
        lower = upper = True  # each side alone has too few events to tell
    first, last = math.ceil(100 * dt[0]) / 100 + 0.0, math.floor(100 * dt[-1]) / 100 + 0.0
    if lower or upper:
        # A symmetric cut may show on one side only.
        if abs(first + last) < (0.3 if lower and upper else 1.0) * tau and first < 0 < last:
            where, given = f"|Δt| = {max(-first, last):g}", option("window", max(-first, last))
        else:
            where = "Δt = " + " and ".join(f"{x:g}" for x, sharp in ((first, lower), (last, upper)) if sharp)
            given = option("window", (first if lower else low, last if upper else high))
        fault = f"its events end sharply at {where} ps, far inside the window of the fit."
        return fault, f" If you cut on Δt, give the cut as the window: {given}."
    gaps = np.diff(dt)
    for k in np.flatnonzero(gaps > _NARROWEST_HOLE):
        chance = min(_bunching(dt[: k + 1], gaps[k], tau), _bunching(-dt[:k:-1], gaps[k], tau))
        if chance < 2 * _UNLIKELY:
            fault = f"it has no events from Δt = {dt[k]:.2f} to {dt[k + 1]:.2f} ps."
            return fault, " A fit describes one window without a hole: undo the cut, or fit one side."
    return "", ""


def stale_wrong_tags(columns: Columns, scale_matters: bool) -> str:
    """A w that is no function of r, or with `scale_matters`, one whose 1 − 2w is not near r."""
    if not {"r", "w"} <= columns.keys() or np.count_nonzero(columns["q"]) < _ENOUGH_TO_COMPARE:
        return ""
    r, w = (columns[name][columns["q"] != 0][:100_000] for name in "rw")
    if not (np.ptp(r) and np.ptp(w)):
        return ""
    scatter = np.diff((w + r / 2)[np.argsort(r)]).std() / math.sqrt(2)
    if scatter > 0.02 + 0.1 / math.sqrt(len(r)):
        return f"its w does not follow its r: at one value of r, w scatters by {scatter:.2f}."
    if scale_matters and abs((ratio := r @ (1 - 2 * w) / (r @ r)) - 1) > 0.07 + 0.3 / math.sqrt(len(r)):
        return f"its w does not follow its r: 1 − 2w is {ratio:.2f} times r."
    return ""


def uneven_tags(columns: Columns) -> str:
    """Whatever the physics, tags without any power divide evenly. A line in 1 − 2w gives their mean q."""
    if not {"w", "r"} & columns.keys():
        return ""
    tagged = columns["q"] != 0
    q, weights = columns["q"][tagged], columns.get("weight", np.ones(len(tagged)))[tagged]
    power = (1 - 2 * columns["w"] if "w" in columns else columns["r"])[tagged]
    if len(q) < 10 or power.std() < 0.05 or not weights.sum() > 0:
        return ""
    mean = weights @ power / weights.sum()
    if not (variance := weights @ (power - mean) ** 2) > 0:
        return ""
    shares = weights * (1 / weights.sum() - mean * (power - mean) / variance)
    excess = shares @ (q + columns.get("dw", 0 * tagged)[tagged])
    if abs(excess) < 0.02 + 4.5 * math.sqrt(shares @ shares):
        return ""
    found = f"its weakest tags have a mean q of {excess:+.2f}" if np.ptp(q) else "every tag has the same q"
    return f"{found}. The fit uses how the events divide between the tags, so do not select on the sign of q."
