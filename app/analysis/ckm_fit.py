"""The CKM fit of an input set, a user's changes to it, and fit results."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from y4s.core.errors import InputError, blamed_on, option
from y4s.core.settings import MAX_FILE_BYTES, validated
from y4s.fitting.ckm.from_fits import fit_constraints
from y4s.fitting.ckm.input_files import DEFAULT_SET, apply_changes, overlay, read_set
from y4s.fitting.ckm.inputs import SCAN, InputSet
from y4s.fitting.ckm.result import SAMPLES, Triangle, analyse
from y4s.fitting.engine.result import FitResult
from y4s.progress import with_progress
from y4s.settings import requested_changes

MIN_SAMPLES, MAX_SAMPLES = 5000, 1_000_000
_SCAN_COLUMNS = "delta_m_s", "amplitude", "error"


@with_progress("Sampling the posterior")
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
    sets = [each for each in inputs if isinstance(each, str | Path) and Path(each).suffix.lower() != ".json"]
    if len(sets) > 1:
        raise InputError(f"{sets[0]} and {sets[1]} are both input sets; a fit result ends in .json.")
    tables = read_set(sets[0] if sets else DEFAULT_SET)
    measured, remarks = fit_constraints([each for each in inputs if each not in sets], s_sign)
    notes = [note + (", in place of the set's." if name in tables else ".") for name, note in remarks]
    overlay(tables, measured | ({SCAN: {"file": str(scan)}} if scan else {}))
    apply_changes(tables, requested_changes(None, settings))
    if scan and SCAN not in tables:
        raise InputError("Δm_s is given both as a scan and as a measurement; give one of them.")
    if isinstance(table := tables.get(SCAN), dict) and isinstance(table.get("file"), str):
        if table.keys() & {"stand_in", *_SCAN_COLUMNS}:
            raise InputError(
                f"{SCAN} has both a file and a scan of its own. To replace one, use {option('scan')}."
            )
        table |= _read_scan(Path(table["file"]))
    left_out = [without] if isinstance(without, str) else list(without)
    result = analyse(validated(InputSet, tables), left_out, scanning, samples, seed)
    result.notes[:0] = [f"Inputs: {sets[0] if sets else DEFAULT_SET}.", *notes]
    return result


def _read_scan(path: Path) -> dict[str, list[float]]:
    from y4s.tables import as_numbers, is_our_sample, open_table

    with blamed_on(path):
        if is_our_sample(path):
            raise InputError("it is a sample of events, not an amplitude scan")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"it is larger than the limit for a scan, {MAX_FILE_BYTES:,} bytes")
        table = open_table(path, None)
        spelled = {name.lower().replace(" ", "_"): name for name in table.names}
        if missing := [name for name in _SCAN_COLUMNS if name not in spelled]:
            raise InputError(f"it has no column {missing[0]}; a scan has {', '.join(_SCAN_COLUMNS)}")
        raw = table.read([spelled[name] for name in _SCAN_COLUMNS])
        points = np.transpose(list(map(as_numbers, raw, _SCAN_COLUMNS)))
        for number in np.flatnonzero(~np.isfinite(points).all(axis=1)):
            raise InputError(f"its point {number + 1} lacks a number")
    return dict(zip(_SCAN_COLUMNS, points[points[:, 0].argsort()].T.tolist(), strict=True))
