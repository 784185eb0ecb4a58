"""The CKM fit of an input set, a user's changes to it, and fit results."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from y4s.analysis.fit_modes import GOLDEN_MODES
from y4s.core.errors import InputError, did_you_mean
from y4s.core.settings import MAX_FILE_BYTES, assign, read_toml, validated
from y4s.fitting.ckm.inputs import ALTERNATIVES, DATA, SCAN, InputSet
from y4s.fitting.ckm.result import SAMPLES, Triangle, analyse
from y4s.fitting.engine.result import FitResult
from y4s.settings import requested_changes

DEFAULT_SET = "paper"
MIN_SAMPLES, MAX_SAMPLES = 5000, 1_000_000
_SCAN_COLUMNS = "delta_m_s", "amplitude", "error"
_FITTED = {"S": "sin2beta", "delta_m": "delta_m_d"}


def ckm(
    *inputs: str | Path | FitResult,
    settings: Mapping[str, Any] | None = None,
    without: str | Sequence[str] = (),
    scan: str | Path | None = None,
    s_sign: int | None = None,
    scanning: bool = False,
    samples: int = SAMPLES,
    seed: int = 1,
) -> Triangle:
    """The posterior of ρ̄ and η̄, with the angles and each constraint's prediction from the others.

    inputs    at most one set ("paper", the default; "current"; or a TOML file), and any results of `y4s.fit`
              or their .json files. Those replace the set's sin 2β and Δm_d
    settings  changes to the set, such as {"B_K.flat": 0.26}
    without   constraints to leave out; or B_K, f_B_sqrt_B or xi, which the fit then determines
    scan      a table with the columns delta_m_s, amplitude and error, in place of the set's Δm_s
    s_sign    +1 if a fit's S is sin 2β, −1 if it is −sin 2β; for decays that the fit result does not settle
    scanning  also run the 95% scanning method
    samples   the number of independent draws that the posterior is to be worth
    """
    if not MIN_SAMPLES <= samples <= MAX_SAMPLES:
        raise InputError(f"The number of samples must be from {MIN_SAMPLES:,} to {MAX_SAMPLES:,}.")
    if seed < 0:
        raise InputError("The seed must not be negative.")
    fits = [
        each for each in inputs if not isinstance(each, str | Path) or Path(each).suffix.lower() == ".json"
    ]
    sets = [each for each in inputs if isinstance(each, str | Path) and Path(each).suffix.lower() != ".json"]
    if len(sets) > 1:
        raise InputError(
            f"{sets[0]} and {sets[1]} are both input sets. Give one; a fit result ends in .json."
        )
    tables = _read_set(sets[0] if sets else DEFAULT_SET)
    measured, remarks = _fit_constraints(fits, s_sign)
    notes = [note + (", in place of the set's." if name in tables else ".") for name, note in remarks]
    _overlay(tables, measured | ({SCAN: {"file": str(scan)}} if scan else {}))
    _apply(tables, requested_changes(None, settings))
    if scan and SCAN not in tables:
        raise InputError("Δm_s is given both as a scan and as a measurement; give one of them.")
    if isinstance(table := tables.get(SCAN), dict) and isinstance(table.get("file"), str):
        if table.keys() & {"stand_in", *_SCAN_COLUMNS}:
            raise InputError(
                f"{SCAN} has both a file and a scan of its own. To replace a set's scan, use --scan."
            )
        table |= _read_scan(Path(table["file"]))
    left_out = [without] if isinstance(without, str) else list(without)
    result = analyse(validated(InputSet, tables), left_out, scanning, samples, seed)
    result.notes[:0] = [f"Inputs: {sets[0] if sets else DEFAULT_SET}.", *notes]
    return result


def _read_set(name: str | Path) -> dict[str, Any]:
    shipped = sorted(path.stem for path in DATA.glob("*.toml"))
    if name in shipped:
        return read_toml(DATA / f"{name}.toml")
    if not (path := Path(name)).is_file():
        raise InputError(
            f"'{name}' is neither a file nor one of the input sets {', '.join(shipped)}."
            + did_you_mean(str(name), shipped)
        )
    own = read_toml(path)
    if isinstance(scan := own.get(SCAN), dict) and isinstance(scan.get("file"), str):
        scan["file"] = str(path.parent / scan["file"])
    if "base" not in own:
        if missing := [
            key for key, field in InputSet.model_fields.items() if field.is_required() and key not in own
        ]:
            raise InputError(
                f"{path} lacks {', '.join(missing)}. To take what it lacks from a shipped set, start it with "
                f'base = "{DEFAULT_SET}".'
            )
        return own
    if (base := own.pop("base")) not in shipped:
        raise InputError(f"{path}: base must be one of {', '.join(shipped)}, not {base!r}.")
    _overlay(tables := _read_set(base), own)
    return tables


def _overlay(tables: dict[str, Any], entries: Mapping[str, Any]) -> None:
    """An entry replaces the whole of the one below, and any other form of the same measurement."""
    for pair in ALTERNATIVES:
        if entries.keys() & pair:
            for name in pair:
                tables.pop(name, None)
    tables.update(entries)


def _apply(tables: dict[str, Any], changes: Mapping[str, Any]) -> None:
    touched = dict.fromkeys(key.partition(".")[0] for key in changes)
    _overlay(tables, {name: tables.get(name, {}) for name in touched})
    for name in touched:
        if isinstance(entry := tables[name], dict) and entry.get("source"):
            entry["source"] = f"changed from: {entry['source']}"
    for key, value in changes.items():
        assign(tables, key, value)


def _read_scan(path: Path) -> dict[str, list[float]]:
    from y4s.tables import as_numbers, is_our_sample, open_table

    try:
        if is_our_sample(path):
            raise InputError("it is a sample of events, not an amplitude scan")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"it is larger than the limit for a scan, {MAX_FILE_BYTES:,} bytes")
        table = open_table(path, None)
        spelled = {name.lower().replace(" ", "_"): name for name in table.names}
        if missing := [name for name in _SCAN_COLUMNS if name not in spelled]:
            raise InputError(f"it has no column {missing[0]}; a scan has {', '.join(_SCAN_COLUMNS)}")
        raw = table.read([spelled[name] for name in _SCAN_COLUMNS])
        columns = [as_numbers(values, name).tolist() for name, values in zip(_SCAN_COLUMNS, raw, strict=True)]
        rows = list(zip(*columns, strict=True))
        for number, row in enumerate(rows, 1):
            if not all(map(math.isfinite, row)):
                raise InputError(f"its point {number} lacks a number")
    except InputError as error:
        raise InputError(f"{path}: {error}.") from None
    return {name: [row[k] for row in sorted(rows)] for k, name in enumerate(_SCAN_COLUMNS)}


def _fit_constraints(fits: Sequence[Any], s_sign: int | None) -> tuple[dict[str, Any], list[tuple[str, str]]]:
    """The entries of an input set that fit results give, and a note on each measurement."""
    found: dict[str, list[dict[str, Any]]] = {}
    notes = []
    for number, given in enumerate(fits, 1):
        label = str(given) if isinstance(given, str | Path) else f"fit {number}"
        try:
            content = _read_json(Path(given)) if isinstance(given, str | Path) else given.to_dict()
            for name, (value, error) in _measurements(content, s_sign).items():
                for other in found.get(name, []):
                    if (other["value"], other["error"]) == (value, error):
                        raise InputError(f"it is the same fit as {other['source']}")
                found.setdefault(name, []).append({"value": value, "error": error, "source": label})
                notes.append((name, f"{name} = {value:.4f} ± {error:.4f} from {label}"))
        except InputError as fault:
            raise InputError(f"{label}: {fault}.") from None
        except (KeyError, TypeError, AttributeError, ValueError, RecursionError) as fault:
            raise InputError(f"{label} is no result of `y4s fit --json` ({fault!r}).") from None
    if s_sign is not None and (s_sign not in (-1, 1) or "sin2beta" not in found):
        raise InputError("--s-sign is +1 or -1, and needs a fit result that has S.")
    return {
        name: parts[0] if len(parts) == 1 else {"measurements": parts, "average": "plain"}
        for name, parts in found.items()
    }, notes


def _read_json(path: Path) -> Any:
    if not path.is_file():
        raise InputError("there is no such file")
    if path.stat().st_size > 10 * MAX_FILE_BYTES:
        raise InputError("it is too large for a fit result")
    return json.loads(path.read_bytes())


def _measurements(fit: Mapping[str, Any], s_sign: int | None) -> dict[str, tuple[float, float]]:
    if fit["valid"] is not True:
        raise InputError(f"the fit is invalid ({fit.get('reason') or 'no reason given'})")
    inputs, found = fit.get("inputs", {}), {}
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
            raise InputError(f"its S is {'+' if 1 in signs else '−'}sin 2β, which contradicts --s-sign")
        return stated
    if others or not signs:
        named = next(filter(None, others), None)
        raise InputError(
            (f"S of B0 → {named} need not be ±sin 2β" if named else "it does not say which decay gave S")
            + ". That holds for a charmonium with a K_S or K_L. If this S is sin 2β, as for J/ψ K_S, give "
            "--s-sign +1 (s_sign in Python); if it is −sin 2β, give --s-sign -1"
        )
    return signs.pop()
