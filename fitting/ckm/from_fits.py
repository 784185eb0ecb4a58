"""sin 2β and Δm_d from the results of time-dependent fits."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from y4s.core.errors import InputError, option
from y4s.core.output_files import as_input
from y4s.core.settings import MAX_FILE_BYTES

_FITTED = {"S": "sin2beta", "delta_m": "delta_m_d"}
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


def fit_constraints(fits: Sequence[Any], s_sign: int | None) -> tuple[dict[str, Any], list[tuple[str, str]]]:
    """The entries of an input set that fit results give, and a note on each measurement."""
    found: dict[str, list[dict[str, Any]]] = {}
    notes, files = [], dict[tuple[str, str, int], str]()
    for number, given in enumerate(fits, 1):
        label = str(given) if isinstance(given, str | Path) else f"fit {number}"
        try:
            content = _read_json(Path(given)) if isinstance(given, str | Path) else given.to_dict()
            for name, (value, error) in _measurements(content, s_sign).items():
                for other in found.get(name, []):
                    if (other["value"], other["error"]) == (value, error):
                        raise InputError(f"it is the same fit as {other['source']}")
                for file in content.get("inputs", {}).get("samples", ()):
                    if (
                        not file.startswith("sample ")
                        and files.setdefault(key := (name, file, content["n_events"]), label) != label
                    ):
                        raise InputError(f"it fits {file}, as {files[key]} does, so they are not independent")
                found.setdefault(name, []).append({"value": value, "error": error, "source": label})
                notes.append((name, f"{name} = {value:.4f} ± {error:.4f} from {label}"))
        except InputError as fault:
            raise InputError(f"{label}: {fault}.") from None
        except (KeyError, TypeError, AttributeError, ValueError, RecursionError) as fault:
            raise InputError(f"{label} is no result of `y4s fit --json` ({fault!r}).") from None
    if s_sign is not None and (s_sign not in (-1, 1) or "sin2beta" not in found):
        raise InputError(f"{option('s_sign')} is +1 or -1, and needs a fit result that has S.")
    return {
        name: parts[0] if len(parts) == 1 else {"measurements": parts, "average": "plain"}
        for name, parts in found.items()
    }, notes


def _read_json(path: Path) -> Any:
    if not path.is_file():
        raise InputError("there is no such file")
    if path.stat().st_size > 10 * MAX_FILE_BYTES:
        raise InputError("it is too large for a fit result")
    return json.loads(as_input(path).read_bytes())


def _measurements(fit: Mapping[str, Any], s_sign: int | None) -> dict[str, tuple[float, float]]:
    if fit["valid"] is not True:
        raise InputError(f"the fit is invalid ({fit.get('reason') or 'no reason given'})")
    inputs, found = fit.get("inputs", {}), {}
    if inputs.get("blind"):
        raise InputError("the fit is blind, so its values are not the measured ones")
    if inputs.get("mismatches"):
        raise InputError(f"the fit was made with {option('allow_mismatch', True)}, and is biased")
    for fitted, name in _FITTED.items():
        # A parameter that floats within a Gaussian mostly repeats that Gaussian.
        if fitted not in fit["parameters"] or fitted in inputs.get("constraints", ()):
            continue
        entry = fit["parameters"][fitted]
        if "held" in entry or not 0 < (entry["error"] or 0) < math.inf:
            raise InputError(f"{fitted} has no error ({entry.get('held', 'none is given')})")
        sign = _sign_of_s(inputs.get("modes", []), s_sign) if fitted == "S" else 1
        found[name] = sign * float(entry["value"]), math.hypot(entry["error"], entry.get("systematic", 0))
    if not found:
        raise InputError(
            "neither S nor delta_m floats freely in this fit, so it says nothing of the triangle"
        )
    return found


def _sign_of_s(modes: Sequence[Mapping[str, Any]], stated: int | None) -> int:
    """The fit takes a mode's asymmetry as −ξ S, with the ξ that it was told; in truth it is −ξ_f sin 2β."""
    signs = {
        GOLDEN_MODES[m["final_state"]] * m["cp_eigenvalue"] for m in modes if m["final_state"] in GOLDEN_MODES
    }
    others = [m["final_state"] for m in modes if m["final_state"] not in GOLDEN_MODES]
    if len(signs) > 1:
        raise InputError("it joins decays of opposite CP as if they were alike; fit them with cp_eigenvalue")
    if stated is not None:
        if signs and signs != {stated}:
            raise InputError(
                f"its S is {'+' if 1 in signs else '−'}sin 2β, which contradicts {option('s_sign')}"
            )
        return stated
    if others or not signs:
        named = next(filter(None, others), None)
        raise InputError(
            (f"S of B0 → {named} need not be ±sin 2β" if named else "it does not say which decay gave S")
            + ". That holds for a charmonium with a K_S or K_L. If this S is sin 2β, as for J/ψ K_S, give "
            f"{option('s_sign', 1)}; if it is −sin 2β, give {option('s_sign', -1)}"
        )
    return signs.pop()
