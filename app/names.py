"""Branch names: our own, or those that Belle II's analysis software gives the same quantities."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from y4s.core.columns import NamedColumns, flat_name
from y4s.core.errors import InputError, option
from y4s.core.records import Columns

# Both use cm, ps and GeV. A column with no counterpart keeps our name.
BASF2 = {
    "event": "__event__",
    "candidate": "__candidate__",
    "n_candidates": "__ncandidates__",
    "is_signal": "isSignal",
    "r2": "R2",
    "cos_thrust": "cosTBTO",
    "dt": "DeltaT",
    "dt_err": "DeltaTErr",
    "dt_true": "mcDeltaTau",
    "sig.mass": "M",
    "sig.mbc": "Mbc",
    "sig.delta_e": "deltaE",
    "sig.pdg": "mcPDG",
    "sig.charge": "charge",
    "sig.mode": "decayModeID",
    "sig.x": "x",
    "sig.y": "y",
    "sig.z": "z",
    "sig.z_err": "z_uncertainty",
    "sig.x_true": "mcDecayVertexX",
    "sig.y_true": "mcDecayVertexY",
    "sig.z_true": "mcDecayVertexZ",
    "sig.l": "LBoost",
    "sig.l_err": "LBoostErr",
    "sig.l_true": "mcLBoost",
    "tag.x": "TagVx",
    "tag.y": "TagVy",
    "tag.z": "TagVz",
    "tag.z_err": "TagVzErr",
    "tag.l": "TagVLBoost",
    "tag.l_err": "TagVLBoostErr",
    "tag.l_true": "mcTagVLBoost",
    "tag.x_err": "TagVxErr",
    "tag.y_err": "TagVyErr",
    "sig.x_err": "x_uncertainty",
    "sig.y_err": "y_uncertainty",
    "tag.chi2": "TagVChi2",
    "tag.ndf": "TagVNDF",
    "tag.n_tracks": "TagVNFitTracks",
    "tag.x_true": "mcTagVx",
    "tag.y_true": "mcTagVy",
    "tag.z_true": "mcTagVz",
}
# What the fits read of basf2's ntuples besides.
_READ = {name: f"__{name}__" for name in ("run", "experiment", "production", "candidate", "weight")}
_READ |= {"sig.code": "PDG"}
_SIGNED_TAGS = "FBDT_qrCombined", "FANN_qrCombined", "DNN_qrCombined", "qrGNN", "qrTFLAT"
_FAILED = -1111  # what older releases store for a quantity that they could not compute


def _shared_prefix(table: NamedColumns) -> str:
    """That of DeltaT which most other names have too. So mc_DeltaT is never taken for the measured one."""
    prefixes = [name.removesuffix("DeltaT") for name in table.names if name.endswith("_DeltaT")]
    shared = {p: sum(p + name in table.names for name in (*BASF2.values(), *_SIGNED_TAGS)) for p in prefixes}
    best = [prefix for prefix in prefixes if shared[prefix] == max(2, *shared.values())]
    return best[0] if len(best) == 1 and not table.find("DeltaT") else ""


def taggers_in(table: NamedColumns) -> set[str]:
    return {tag for tag in _SIGNED_TAGS for name in table.names if name.endswith(tag)}


def with_basf2_names(table: NamedColumns) -> NamedColumns:
    """The table, with our names beside those of basf2. These may share a prefix, as B0_DeltaT and B0_Mbc."""
    prefix = _shared_prefix(table)

    def find(theirs: str) -> str | None:
        return table.find(prefix + theirs) or table.find(theirs)

    if not any(map(find, ("DeltaT", "DeltaTErr", "Mbc", "deltaE", "__event__", *_SIGNED_TAGS))):
        return table
    sources = {flat_name(path): own for path, name in (BASF2 | _READ).items() if (own := find(name))}
    unclear = {}  # by our name: why the user must choose, if a fit reads it
    if tags := list(filter(None, map(find, ("qr", *_SIGNED_TAGS)))):
        sources["qr"] = tags[0]
    if len(tags) > 1:
        unclear["qr"] = (
            f"it has the tags {', '.join(tags)}. Choose one, as in {option('columns', qr=tags[0])}."
        )
    # Without M_bc, a background would pass for signal.
    if "sig_mbc" not in sources and (masses := [name for name in table.names if name.endswith("_Mbc")]):
        sources["sig_mbc"] = masses[0]
        unclear["sig_mbc"] = (
            f"it has {', '.join(masses)}, but no {prefix}Mbc. Name the signal's M_bc and ΔE, as in "
            f"{option('columns', sig_mbc=masses[0])}, or fit without them: {option('columns', sig_mbc='')}."
        )
    sources = {name: own for name, own in sources.items() if not table.find(name)}
    theirs = {*sources.values(), *tags}

    def read(names: list[str]) -> list[Any]:
        for name in unclear.keys() & sources.keys() & {*names}:
            raise InputError(unclear[name])
        own = [sources.get(name, name) for name in names]
        columns = zip(own, table.read(own), strict=True)
        return [np.where(c == _FAILED, np.nan, c) if name in theirs else c for name, c in columns]

    return NamedColumns([*table.names, *sources], read)


def derived_branches(columns: Columns, taken: Iterable[str], naming: str) -> Columns:
    """What basf2 stores in another form than ours. These stand beside our columns, and are not read back."""
    derived: Columns = {}
    if naming == "basf2" and {"q", "r"} <= columns.keys():
        derived["FBDT_qrCombined"] = columns["q"] * columns["r"]
    if naming == "basf2" and "tag.pdg" in columns:
        derived["mcFlavorOfOtherB"] = np.sign(columns["tag.pdg"])
    return {name: values for name, values in derived.items() if name not in taken}


def branch_names(paths: list[str], lists: Iterable[str], naming: str) -> dict[str, str]:
    """The branch for each column path, such as "sig_z" for "sig.z"."""
    renamed = BASF2 if naming == "basf2" else {}
    owners: dict[str, str] = {}
    counters = {f"n{name}": f"the length of {name}" for name in lists}
    for path in paths:
        branch = renamed.get(path, flat_name(path))
        if (owner := counters.get(branch) or owners.setdefault(branch, path)) != path:
            raise InputError(f"The columns '{owner}' and '{path}' would both be stored as '{branch}'.")
    for name in set(lists) & {*owners, *counters}:  # a TTree knows a list by its own name too
        raise InputError(f"The list '{name}' has the name of another column's branch. Rename it.")
    return {path: branch for branch, path in owners.items()}
