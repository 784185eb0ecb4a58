"""The combinatorial background's Δt shape and tags, from events that hold little else."""

from typing import Any

from y4s.core.columns import take
from y4s.core.records import Columns
from y4s.fitting.bfactory.combinatorial.density import background_tags
from y4s.fitting.bfactory.combinatorial.settings import TAG_ASYMMETRIES
from y4s.fitting.bfactory.decay_rate import DecayRate, blocks_of
from y4s.fitting.engine.dual import Number, Values
from y4s.fitting.engine.events import each_or_none
from y4s.fitting.engine.minimise import Settled, auxiliary, settle
from y4s.fitting.resolution.function import Resolution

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
_TYPICAL_ASYMMETRY = 0.5  # it holds those of a small sideband


def fit_sideband(
    rows: Columns, kind: DecayRate, model: Resolution, signal: Values, prefix: str, threads: int | None
) -> list[Settled]:
    """`signal` has the parameters of the little signal in these rows. The others start with `prefix`."""
    shape, blocks = {prefix + name: entry for name, entry in _SHAPE.items()}, blocks_of(rows, model, prefix)
    options: dict[str, Any] = {"weights": each_or_none([block.group.columns for block in blocks], "weight")}
    times = auxiliary(DecayRate().density, blocks, signal, shape, threads=threads, **options)
    fits = [settle(times, "the sideband's Δt")]
    if kind.background_asymmetry and rows["q"].any():
        fits.append(_fit_tags(take(rows, rows["q"] != 0), kind, prefix))
    return fits


def _fit_tags(rows: Columns, kind: DecayRate, prefix: str) -> Settled:
    names = [prefix + name for name in TAG_ASYMMETRIES]
    options: dict[str, Any] = {"weights": each_or_none([rows], "weight")}
    options["constraints"] = dict.fromkeys(names, (0.0, _TYPICAL_ASYMMETRY))
    shape, block = dict.fromkeys(names, (0.0, -1.0, 1.0)), (rows, kind.tag_sign(rows), prefix)
    return settle(auxiliary(_tag_density, [block], {}, shape, threads=1, **options), "the sideband's tags")


def _tag_density(p: Values, block: tuple[Columns, Any, str]) -> Number:
    rows, signs, prefix = block
    return background_tags({name.removeprefix(prefix): p[name] for name in p}, rows, signs)
