"""The density of an event's Δt and tag: Eqs. (3), (31), (33) and (34), which are one formula."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from y4s.core.records import Columns
from y4s.fitting.bfactory.background import background_density
from y4s.fitting.engine.dual import Number, choose
from y4s.fitting.engine.events import Group, split
from y4s.fitting.engine.likelihood import once
from y4s.fitting.resolution.components import Components, Values

R_EDGES = 0.1, 0.25, 0.5, 0.625, 0.75, 0.875  # between Belle's seven bins of tag quality
R_BINS = range(1, len(R_EDGES) + 2)


class Block(NamedTuple):
    group: Group
    background: str | None  # the prefix of its sample's background parameters
    store: dict[str, Any]  # terms that no floating parameter changes


def blocks_of(columns: Columns, background: str | None) -> list[Block]:
    return [Block(group, background, {}) for group in split(columns)]


def fresh(blocks: Iterable[Block]) -> list[Block]:
    """The same events, for other values of the fixed parameters."""
    return [block._replace(store={}) for block in blocks]


def with_tag_bins(samples: list[Columns]) -> tuple[list[Columns], dict[str, float]]:
    """Split each event's w and Δw into its r bin's mean, which is a parameter, and its own offset.

    Gives the samples with `r_bin`, `w_offset` and `dw_offset`, and the means, for bins that have events.
    """
    prepared = []
    for columns in samples:
        w = columns["w"] if "w" in columns else 0.5 * (1.0 - columns["r"])
        r_bin = np.digitize(columns["r"] if "r" in columns else abs(1.0 - 2.0 * w), R_EDGES)
        prepared.append(columns | {"r_bin": r_bin, "w": w, "dw": columns.get("dw", np.zeros(len(w)))})
    bins = np.concatenate([columns["r_bin"][columns["q"] != 0] for columns in prepared])
    counts = np.bincount(bins, minlength=len(R_BINS))
    means: dict[str, float] = {}
    for name in "w", "dw":
        tagged = np.concatenate([columns[name][columns["q"] != 0] for columns in prepared])
        mean = np.bincount(bins, tagged, len(R_BINS)) / np.maximum(counts, 1)
        means |= {f"{name}_{k}": float(mean[k - 1]) for k in R_BINS if counts[k - 1]}
        for columns, given in zip(prepared, samples, strict=True):
            known = (columns["q"] != 0) & (name in given)
            columns[f"{name}_offset"] = np.where(known, columns[name] - mean[columns["r_bin"]], 0.0)
    return prepared, means


def wrong_tag(p: Values, columns: Columns, name: str) -> Number:
    """Each event's "w" or "dw"."""
    return choose(columns["r_bin"], [p.get(f"{name}_{k}", 0.0) for k in R_BINS]) + columns[f"{name}_offset"]


@dataclass(frozen=True)
class DecayRate:
    """The density is in Δt, for the event's own tag q; its mean over q = ±1 integrates to 1."""

    kind: str
    components: Components

    def amplitudes(self, p: Values, columns: Columns) -> tuple[Number, Number]:
        """The coefficients of sin ΔmΔt and cos ΔmΔt when the tag B is truly a B0."""
        if self.kind == "mixing":
            return 0.0, -1.0 * columns["sig_flavour"]
        return -columns.get("cp_eigenvalue", -1.0) * p["S"], p["A"]

    def signal(self, p: Values, block: Block) -> Number:
        group, columns = block.group, block.group.columns
        tau, delta_m = p[f"tau_{group.species}"], None if self.kind == "lifetime" else p["delta_m"]
        terms = once(block.store, "terms", lambda: self.components.terms(p, group, tau, delta_m))
        if self.kind == "lifetime":
            return terms.exp
        rate = once(block.store, "rate", lambda: 1.0 - columns["q"] * wrong_tag(p, columns, "dw"))
        dilution = once(
            block.store, "dilution", lambda: columns["q"] * (1.0 - 2.0 * wrong_tag(p, columns, "w"))
        )
        sine, cosine = self.amplitudes(p, columns)
        wave = cosine * terms.cos if self.kind == "mixing" else sine * terms.sin + cosine * terms.cos
        return rate * terms.exp + dilution * wave

    def background(self, p: Values, block: Block) -> Number:
        group, columns, prefix = block.group, block.group.columns, block.background or ""
        shape = {name.removeprefix(prefix): p[name] for name in p if name.startswith(prefix)}
        error = np.hypot(self.components.error(group, "sig"), self.components.error(group, "tag"))
        density = background_density(shape, columns["dt"], error, group.kind, self.components.window)
        if self.kind == "lifetime":
            return density
        return density * (1.0 + shape["asymmetry"] * tag_sign(self.kind, columns))

    def parts(self, p: Values, block: Block) -> tuple[Number, Number, Number]:
        """The signal's, the background's and the outliers' contributions to Eq. (3)."""
        columns, f_ol = block.group.columns, p[f"f_ol_{block.group.kind}"]
        outliers = once(block.store, "outliers", lambda: f_ol * self.components.outliers(p, columns["dt"]))
        if block.background is None:
            return (1.0 - f_ol) * self.signal(p, block), 0.0, outliers
        background = once(
            block.store, "background", lambda: (1.0 - columns["f_sig"]) * self.background(p, block)
        )
        return (1.0 - f_ol) * columns["f_sig"] * self.signal(p, block), (1.0 - f_ol) * background, outliers

    def __call__(self, p: Values, block: Block) -> Number:
        signal, background, outliers = self.parts(p, block)
        return signal + (background + outliers)


def tag_sign(kind: str, columns: Columns) -> Any:
    """+1 for opposite flavours and −1 for the same, in a mixing fit; −qξ_f in a CP fit. 0 without a tag."""
    return -columns["q"] * (columns["sig_flavour"] if kind == "mixing" else columns.get("cp_eigenvalue", -1))
