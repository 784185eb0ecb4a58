"""What our samples were generated with, and so whether they belong in one fit."""

import itertools
import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from y4s.core.errors import InputError, Y4SWarning
from y4s.core.records import Columns
from y4s.fitting.bfactory.background import SIDEBAND_HIGH, background_modes
from y4s.fitting.bfactory.decay_rate import DecayRate
from y4s.fitting.engine.samples import FitSample

Samples = Sequence[FitSample]

_SEPARATELY = "Give each run to the fit as a sample of its own."


def generated_values(samples: Samples, names: Sequence[str]) -> dict[str, float]:
    """The values that our samples were made with, on which they must agree."""
    values: dict[str, float] = {}
    for sample, name in itertools.product(samples, names):
        _agree(values, name, _generated(sample, name), sample)
    return values


def _generated(sample: FitSample, name: str) -> float | None:
    return sample.description["generated"].get(name) if sample.description else None


def _agree(values: dict[str, float], name: str, value: Any, sample: FitSample, hint: str = "") -> None:
    if value is not None and abs(values.setdefault(name, value) - value) > 1e-6:
        raise InputError(
            f"{sample.label} was generated with {name} = {value:.5g}, and an earlier sample with "
            f"{values[name]:.5g}; one fit cannot describe both.{hint}"
        )


def generated_physics(kind: DecayRate, samples: Samples, tables: Sequence[Columns]) -> dict[str, float]:
    """The lifetimes and Δm that the fit reads. A sample has no say in those of a species that it lacks."""
    if kind.tagged:
        return generated_values(samples, ["tau_b0", "delta_m"])
    values: dict[str, float] = {}
    for sample, table in zip(samples, tables, strict=True):
        for name, rows in ("tau_b0", table["sig_charge"] == 0), ("tau_bplus", table["sig_charge"] != 0):
            if (rows & (table.get("selected", 1) == 1)).any():
                _agree(values, name, _generated(sample, name), sample)
    return values


def refuse_mixed_cp(samples: Samples, tables: Sequence[Columns]) -> None:
    """Decays with different S, such as J/ψ K_S and J/ψ K_L, would average to a value that neither has."""
    if len({"cp_eigenvalue" in table for table in tables}) > 1:
        raise InputError("only some of the samples have the column 'cp_eigenvalue'")
    values: dict[str, float] = {}
    for sample, table in zip(samples, tables, strict=True):
        eigenvalue = np.unique(table.get("cp_eigenvalue", -1.0))
        if not sample.description or len(eigenvalue) != 1:
            continue
        s, name = _generated(sample, "S"), "−cp_eigenvalue × S" if "cp_eigenvalue" in table else "S"
        hint = " For opposite CP, give each file's eigenvalue, as in --column cp_eigenvalue=-1,1."
        _agree(values, name, None if s is None else -eigenvalue[0] * s, sample, hint)
        _agree(values, "A", _generated(sample, "A"), sample)
        rows = np.isfinite(table["dt"]) & (table.get("sig_flavour", 0) == 0) & (table.get("selected", 1) == 1)
        if s is None and "cp_eigenvalue" not in table and "sig_mode" in table:
            if len(modes := np.unique(table["sig_mode"][rows])) > 1:
                raise InputError(
                    f"{sample.label} holds {len(modes)} signal modes with no common S. In Python, fit the "
                    "events of one sig.mode, or add the column cp_eigenvalue."
                )
        elif sample.joins_runs(table) and len(np.unique(np.isnan(table.get("sig_mbc", 0 * rows)[rows]))) > 1:
            raise InputError(
                f"{sample.label} joins runs with and without M_bc, as of J/ψ K_S and J/ψ K_L, whose S "
                f"differ. {_SEPARATELY}"
            )


def refuse_hidden_background(sample: FitSample, table: Columns) -> None:
    """Data that were cut to the peak look pure, and their background would dilute the result."""
    if "sig_mbc" not in table or {"f_sig", "is_background"} & table.keys():
        return
    if np.isfinite(table["sig_mbc"]).any() and not (table["sig_mbc"] < SIDEBAND_HIGH).any():
        raise InputError(
            f"{sample.label} has no sideband (M_bc < {SIDEBAND_HIGH} GeV), so the fit cannot tell whether it "
            f"holds background. Set --background to none, or to a shape: {', '.join(background_modes())}."
        )


def warn_of_joined_runs(samples: Samples, tables: Sequence[Columns]) -> None:
    for sample, table in zip(samples, tables, strict=True):
        if sample.joins_runs(table):
            warnings.warn(
                f"{sample.label} joins several runs, and the fit takes the first one's decay, detector and "
                f"settings for all of them, unchecked. {_SEPARATELY}",
                Y4SWarning,
                stacklevel=4,
            )


def fitted_modes(samples: Samples, tables: Sequence[Columns]) -> list[dict[str, Any]]:
    """Each final state, with the CP eigenvalue that the fit took for it. Other people's data have no name."""
    found: dict[tuple[str | None, int], None] = {}
    for sample, table in zip(samples, tables, strict=True):
        made = sample.description
        rows = np.isfinite(table["dt"]) & (table.get("sig_flavour", 0) == 0) & (table.get("selected", 1) == 1)
        rows &= table.get("is_background", 0) == 0
        # As complex numbers: NumPy takes a second to find the distinct rows among a million.
        pairs = np.full(rows.shape, table.get("sig_mode", -1) if made else -1, complex)
        pairs.imag = table.get("cp_eigenvalue", -1)
        for pair in np.unique(pairs[rows & np.isfinite(pairs)]):
            mode, eigenvalue = int(pair.real), int(pair.imag)
            names = made["generated"].get("modes", []) if made else []
            name = _final_state(names[mode], made["decay_text"]) if made and 0 <= mode < len(names) else None
            found[name, eigenvalue] = None
    return [{"final_state": name, "cp_eigenvalue": eigenvalue} for name, eigenvalue in found]


def _final_state(mode: str, decay_text: str) -> str:
    """ "B0sig -> MyPsi K_S0sig" gives "J/psi K_S0". The master table's own aliases end in "sig"."""
    originals: dict[str, str] = {}
    for alias, name in re.findall(r"^\s*Alias\s+(\S+)\s+([^\s#;]+)", decay_text or "", re.MULTILINE):
        originals[alias] = originals.get(name, name)
    daughters = mode.partition("->")[2].split()
    return " ".join(sorted(originals.get(name, name).removesuffix("sig") for name in daughters))
