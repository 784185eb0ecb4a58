"""Whether samples belong in one fit: no event twice, and one value of each generated parameter."""

import hashlib
import itertools
import warnings
from collections.abc import Sequence

import numpy as np

from y4s.analysis.fit_inputs import Source
from y4s.core.errors import InputError, Y4SWarning
from y4s.core.records import Columns
from y4s.fitting.bfactory.background import SIDEBAND_HIGH, background_modes

_SEPARATELY = "Give each run to the fit as a sample of its own."


def generated_values(sources: Sequence[Source], names: Sequence[str]) -> dict[str, float]:
    """The values that our samples were made with, on which they must agree."""
    values: dict[str, float] = {}
    for source, name in itertools.product(sources, names):
        _agree(values, name, _generated(source, name), source)
    return values


def _generated(source: Source, name: str) -> float | None:
    return source.description["generated"].get(name) if source.description else None


def _agree(values: dict[str, float], name: str, value: float | None, source: Source, hint: str = "") -> None:
    if value is not None and abs(values.setdefault(name, value) - value) > 1e-6:
        raise InputError(
            f"{source.label} was generated with {name} = {value:.5g}, and an earlier sample with "
            f"{values[name]:.5g}; one fit cannot describe both.{hint}"
        )


def generated_physics(kind: str, sources: Sequence[Source], tables: Sequence[Columns]) -> dict[str, float]:
    """The lifetimes and Δm that the fit reads. A sample has no say in those of a species that it lacks."""
    if kind != "lifetime":
        return generated_values(sources, ["tau_b0", "delta_m"])
    values: dict[str, float] = {}
    for source, table in zip(sources, tables, strict=True):
        for name, rows in ("tau_b0", table["sig_charge"] == 0), ("tau_bplus", table["sig_charge"] != 0):
            if (rows & (table.get("selected", 1) == 1)).any():
                _agree(values, name, _generated(source, name), source)
    return values


def refuse_mixed_cp(sources: Sequence[Source], tables: Sequence[Columns]) -> None:
    """Decays with different S, such as J/ψ K_S and J/ψ K_L, would average to a value that neither has."""
    if len({"cp_eigenvalue" in table for table in tables}) > 1:
        raise InputError("only some of the samples have the column 'cp_eigenvalue'")
    values: dict[str, float] = {}
    for source, table in zip(sources, tables, strict=True):
        eigenvalue = np.unique(table.get("cp_eigenvalue", -1.0))
        if not source.description or len(eigenvalue) != 1:
            continue
        s, name = _generated(source, "S"), "−cp_eigenvalue × S" if "cp_eigenvalue" in table else "S"
        hint = " For opposite CP, give each file's eigenvalue, as in --column cp_eigenvalue=-1,1."
        _agree(values, name, None if s is None else -eigenvalue[0] * s, source, hint)
        _agree(values, "A", _generated(source, "A"), source)
        rows = np.isfinite(table["dt"]) & (table.get("sig_flavour", 0) == 0) & (table.get("selected", 1) == 1)
        if s is None and "cp_eigenvalue" not in table and "sig_mode" in table:
            if len(modes := np.unique(table["sig_mode"][rows])) > 1:
                raise InputError(
                    f"{source.label} holds {len(modes)} signal modes with no common S. In Python, fit the "
                    "events of one sig.mode, or add the column cp_eigenvalue."
                )
        elif _is_joined(source, table) and len(np.unique(np.isnan(table.get("sig_mbc", 0 * rows)[rows]))) > 1:
            raise InputError(
                f"{source.label} joins runs with and without M_bc, as of J/ψ K_S and J/ψ K_L, whose S "
                f"differ. {_SEPARATELY}"
            )


def refuse_hidden_background(source: Source, table: Columns) -> None:
    """Data that were cut to the peak look pure, and their background would dilute the result."""
    if "sig_mbc" not in table or {"f_sig", "is_background"} & table.keys():
        return
    if np.isfinite(table["sig_mbc"]).any() and not (table["sig_mbc"] < SIDEBAND_HIGH).any():
        raise InputError(
            f"{source.label} has no sideband (M_bc < {SIDEBAND_HIGH} GeV), so the fit cannot tell whether it "
            f"holds background. Set --background to none, or to a shape: {', '.join(background_modes())}."
        )


def _is_joined(source: Source, table: Columns) -> bool:
    """Whether the rows come from several runs; the description is then the first one's alone."""
    if not source.description or "event" not in table:
        return False
    positions = np.sort(table["event"]) - source.description["first_event"]
    outside = (positions < 0) | (positions >= source.description["n_events"])
    return source.description["seed"] is None or bool(outside.any() or (np.diff(positions) == 0).any())


def warn_of_joined_runs(sources: Sequence[Source], tables: Sequence[Columns]) -> None:
    for source, table in zip(sources, tables, strict=True):
        if _is_joined(source, table):
            warnings.warn(
                f"{source.label} joins several runs, and the fit takes the first one's decay, detector and "
                f"settings for all of them, unchecked. {_SEPARATELY}",
                Y4SWarning,
                stacklevel=4,
            )


def refuse_duplicates(sources: Sequence[Source], tables: Sequence[Columns]) -> None:
    """An event that is fitted twice makes the errors too small."""
    owners: dict[bytes, Source] = {}
    numbered = []
    for source, table in zip(sources, tables, strict=True):
        measured = np.isfinite(table["dt"])
        if not measured.any():
            continue
        owner = owners.setdefault(hashlib.sha256(table["dt"][measured].tobytes()).digest(), source)
        if owner is not source:
            raise InputError(f"{owner.label} and {source.label} hold the same events")
        if _is_joined(source, table):
            keys = (table["event"] + 1j * table["dt"])[measured]
            if repeats := len(keys) - len(np.unique(keys)):
                raise InputError(
                    f"{source.label} repeats {repeats:,} of its events. If that is meant, as in a bootstrap, "
                    "have the fit ignore their numbers: --column event= (columns={'event': ''} in Python)."
                )
        if source.description and source.description["seed"] is not None and "event" in table:
            numbered.append((source, source.description, np.sort(table["event"])))
    for (first, one, a), (second, other, b) in itertools.combinations(numbered, 2):
        if one["seed"] != other["seed"] or a[-1] < b[0] or b[-1] < a[0]:
            continue
        pair, shared = f"{first.label} and {second.label}", int(np.isin(a, b).sum())
        if shared and one["decay_text"] == other["decay_text"]:
            raise InputError(
                f"{pair} share {shared:,} events: the same seed, {one['seed']}, and event numbers"
            )
        if shared:
            warnings.warn(
                f"{pair} have the same seed, so their events share random numbers and are correlated. "
                "The errors take them as independent; give each sample its own seed.",
                Y4SWarning,
                stacklevel=4,
            )
