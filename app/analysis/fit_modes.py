"""Which decays a CP fit saw, and so whether its S measures sin 2β."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from y4s.core.records import Columns

if TYPE_CHECKING:
    from y4s.analysis.fit_inputs import Source

# b → c c̄ s to a charmonium and a neutral kaon has one weak phase, and S = −ξ_f sin 2β. These are ξ_f with a
# K_S. Penguin modes, b → c c̄ d and the mixed CP of two vector mesons only come near that, and are left out.
_WITH_K_S = dict.fromkeys(["J/psi", "psi(2S)", "psi(3770)", "chi_c1", "eta_c", "eta_c(2S)"], -1) | {
    "chi_c0": 1
}
GOLDEN_MODES = {
    " ".join(sorted([charmonium, kaon])): sign * eigenvalue
    for charmonium, eigenvalue in _WITH_K_S.items()
    for kaon, sign in (("K_S0", 1), ("K_L0", -1))
}


def fitted_modes(sources: Sequence["Source"], tables: Sequence[Columns]) -> list[dict[str, Any]]:
    """Each final state, with the CP eigenvalue that the fit took for it. Other people's data have no name."""
    found: dict[tuple[str | None, int], None] = {}
    for source, table in zip(sources, tables, strict=True):
        made = source.description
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
