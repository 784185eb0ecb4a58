"""Which decays a CP fit saw, and so whether its S measures sin 2β."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from y4s.core.records import Columns
from y4s.fitting.engine.samples import FitSample


def fitted_modes(samples: Sequence[FitSample], tables: Sequence[Columns]) -> list[dict[str, Any]]:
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
