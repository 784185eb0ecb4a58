"""What our samples were generated with, and so whether they belong in one fit."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from y4s.core.errors import InputError, option
from y4s.core.records import Columns
from y4s.fitting.bfactory.combinatorial.settings import SIDEBAND_HIGH, background_modes
from y4s.fitting.bfactory.decay_rate import WORLD_AVERAGES, DecayRate
from y4s.fitting.bfactory.distributions import sharp_edge
from y4s.fitting.engine.samples import FitSample
from y4s.fitting.resolution.parameters import SMOOTH_FORMS

Samples = Sequence[FitSample]

_SEPARATELY = "Give each run to the fit as a sample of its own."
_NEGLIGIBLE = 0.002  # a share of the events; generic decays have rare modes with their own time dependence
_W_TOLERANCE = 0.08  # in an asymmetry; a cut on the tag side leaves w that far from its calibration
_SIGNALS = {
    "charged": "a charged B",
    "flavour": "a flavour-specific decay",
    "cp": "a decay to a CP eigenstate",
    "both": "a final state that both flavours reach",
}
# The departures that a fit describes only if it knows their values.
_WITH_VALUES = "dgamma", "z", "q_over_p", "suppressed"
_SUPPRESSED_FITS = " The fit 'dstar-pi' gives S_plus and S_minus, and 'mixing' gives Δm."
_RIGHT_FIT = {
    **dict.fromkeys(["suppressed", "both"], _SUPPRESSED_FITS),
    "flavour": " The fit 'mixing' describes that.",
    "cp": " The fit 'cp' describes that.",
    "angles": " For two vectors, take the fit 'angular'; for a Dalitz plot, write a y4s.AmplitudeFit.",
}


class Mismatches:
    """What the events have and the likelihood lacks. The first is an error, unless the user allows them."""

    def __init__(self, allowed: bool = False, hint: str | None = None) -> None:
        self.allowed = allowed
        self.hint = f"To study the bias, give {option('allow_mismatch', True)}." if hint is None else hint
        self.found: list[str] = []
        self.values: dict[str, float] = {}  # generated ones; of several, the first

    def add(self, label: str, fault: str, remedy: str = "") -> None:
        if fault and not self.allowed:
            raise InputError(f"{label}: {fault}{remedy} {self.hint}".strip())
        if fault and f"{label}: {fault}" not in self.found:
            self.found.append(f"{label}: {fault}")

    def agree(self, label: str, name: str, value: float | None, remedy: str = "") -> None:
        """One fit has one value of each parameter."""
        if value is not None and abs((first := self.values.setdefault(name, value)) - value) > 1e-6:
            fault = f"it has events generated with {name} = {value:.5g}, and others have {first:.5g}."
            self.add(label, f"{fault} One fit cannot describe both.", remedy)


def groups_of(sample: FitSample, rows: Columns | None) -> Iterator[tuple[dict[str, Any], Any]]:
    """The generated time dependence of each group of signal modes among these rows, and which rows it has."""
    for run in sample.runs:
        if not (made := run["generated"].get("time_dependence")):
            continue
        found = _selected_groups(sample, rows) if sample.is_generic else _present_groups(made["signal"], rows)
        for group, own in found:
            tag = {} if group["kind"] == "charged" else made["tag"]["departures"]
            yield group | {"departures": group["departures"] | tag}, own


def _present_groups(groups: list[dict[str, Any]], rows: Columns | None) -> Iterator[tuple[Any, Any]]:
    for group in groups:
        own = np.isin(rows["sig_mode"], group["modes"]) if rows and "sig_mode" in rows else None
        # A few events of a rare mode may pass that share by chance.
        if (group["share"] if own is None else own.mean() - min(3 / len(own), 0.02)) > _NEGLIGIBLE:
            yield group, own


def _selected_groups(sample: FitSample, rows: Columns | None) -> list[tuple[Any, None]]:
    """Among generic events: by the selection's final states, since the rows' truth is not to be read."""
    generated = sample.runs[0]["generated"]
    modes = {k for k, mode in enumerate(generated["modes"]) if _final_state(mode) in sample.final_states}
    groups = generated["time_dependence"]["signal"]
    found = [group for group in groups if modes.intersection(group["modes"])]
    if not found and rows and np.any((rows.get("sig_flavour", 0) != 0) & (rows["sig_charge"] == 0)):
        # The table has the decay under an alias, as J/ψ K*0T. Such decays mix as most do.
        found = sorted((g for g in groups if g["kind"] == "flavour"), key=lambda g: g["share"])[-1:]
    return [(group, None) for group in found]


def _right_fit(generated: str) -> str:
    if generated in ("dgamma", "z", "q_over_p"):
        return f" The fits 'cp' and 'mixing' describe that; {option('free', 'tau_b0')} gives the lifetime."
    return _RIGHT_FIT.get(generated, "")


def _check_group(
    kind: DecayRate, label: str, group: dict[str, Any], event: Columns, found: Mismatches
) -> None:
    values = {} if group["kind"] == "charged" else kind.generated(group, event)
    lacking = "this fit does not describe what was generated"
    unknown = [name for name, value in values.items() if value is None]
    for name, words in group["departures"].items():
        if name not in kind.departures:
            found.add(label, f"{lacking}: {words}.", _right_fit(name))
        elif name in _WITH_VALUES and unknown:
            remedy = _SUPPRESSED_FITS * (group["kind"] == "both" and not kind.tagged)
            found.add(label, f"{lacking}: {words}, with no single known {unknown[0]}.", remedy)
    if group["kind"] not in (*kind.signals, None) and group["departures"].keys() <= {*kind.departures}:
        found.add(label, f"{lacking}: {_SIGNALS[group['kind']]}.", _right_fit(group["kind"]))
    for name, value in values.items():
        found.agree(label, name, value)


def check_time_dependence(
    kind: DecayRate, sample: FitSample, rows: Columns | None, found: Mismatches
) -> None:
    """Compare what was generated with the fit's density, and collect τ, Δm and more in `found.values`.

    `rows` are those that the fit takes. A sample has no say in the values of a species that it lacks.
    """
    label, mixing = sample.label, []
    for group, own in groups_of(sample, rows):
        if (
            own is None
            and group["kind"] in ("charged", "flavour", "cp")
            and group["kind"] not in kind.signals
        ):
            continue  # the fit's own cuts leave these out
        first = 0 if own is None else np.argmax(own)
        _check_group(
            kind, label, group, {name: column[first] for name, column in (rows or {}).items()}, found
        )
        mixing.append(group["delta_m"])
    for generated in (run["generated"] for run in sample.runs):
        for name, charged in ("tau_b0", False), ("tau_bplus", True):
            if rows is None or ((rows["sig_charge"] != 0) == charged).any():
                found.agree(label, name, generated.get(name))
        for delta_m in (mixing or [generated.get("delta_m")]) if kind.tagged else ():
            found.agree(
                label, "delta_m", delta_m, " In Python, fit the events of one sig.mode." * (len(mixing) > 1)
            )


def check_flavour_shares(
    sample: FitSample, rows: Columns, window: tuple[float, float], found: Mismatches
) -> None:
    """A cut on flavours, tagged or true, reshapes Δt. It shows in the tags' asymmetry, summed over time."""
    made = sample.description
    if not (made and made["generated"].get("generic_tag") and {"q", "w"} <= rows.keys()):
        return
    if sample.changed & {"q", "w", "sig_flavour"} or made["settings"]["tagging"].get("allow_uncalibrated"):
        return
    tau = made["generated"].get("tau_b0") or WORLD_AVERAGES["tau_b0"]
    for group, own in groups_of(sample, rows):
        if own is None or group["departures"] or not group["delta_m"] or min(-window[0], window[1]) < 5 * tau:
            continue
        if group["mixed_share"] is not None and "sig_flavour" in rows:
            signs, between = -rows["q"] * rows["sig_flavour"], "unmixed and mixed pairs"
            generated = 1 - 2 * group["mixed_share"]
        elif group["A"] is not None:
            signs, between = rows["q"], "B0 and B̄0 tags"
            generated = group["A"] / (1 + (group["delta_m"] * tau) ** 2)
        else:
            continue
        used = own & (abs(signs) == 1) & (rows.get("is_background", 0) == 0)
        dilution = 1 - 2 * rows["w"][used]
        if not (power := dilution @ dilution) > 0:
            continue
        if abs((seen := signs[used] @ dilution / power) - generated) > _W_TOLERANCE + 4.5 / np.sqrt(power):
            fault = f"the asymmetry between its {between} is {seen:.2f}, but {generated:.2f} was generated."
            advice = " A cut on the flavours or true times changes Δt: undo it."
            merged = " If both flavours give its final state, a selection cannot tell which did."
            found.add(sample.label, fault, merged * ("selection" in made) + advice)


def check_default_resolution(sample: FitSample, form: str, found: Mismatches) -> None:
    """For a resolution function that the user did not name, and that was calibrated on y4s's own events."""
    for name in sorted(sample.changed & ({"dt", "dt_err"} if form == "reduced" else {"dt"})):
        fault = f"its {name} was replaced, and the default resolution function describes only that of y4s."
        found.add(sample.label, fault, f" Name a set that describes the new one with {option('resolution')}.")
    made = sample.description["generated"] if sample.description else {}
    if form in SMOOTH_FORMS and "input" in made and made.get("generic_tag") is False:
        found.add(
            sample.label,
            "its tag B is not a generic one, and y4s cannot make such events to calibrate on.",
            " Make a set from another such sample, with `y4s validate --calibrate-only --form full SAMPLE`, "
            f"and name it with {option('resolution')}.",
        )


def check_one_cp(samples: Samples, tables: Sequence[Columns], found: Mismatches) -> None:
    """Decays with different S, such as J/ψ K_S and J/ψ K_L, would average to a value that neither has."""
    if len({"cp_eigenvalue" in rows for rows in tables}) > 1:
        raise InputError("only some of the samples have the column 'cp_eigenvalue'")
    remedy = (
        " For opposite CP, give the column cp_eigenvalue, or each file's as in "
        f"{option('columns', cp_eigenvalue=(-1, 1))}."
    )
    asymmetries = Mismatches(found.allowed, found.hint)
    states = sorted({state for sample in samples for state in sample.final_states})
    for sample, rows in zip(samples, tables, strict=True):
        name, given = "−cp_eigenvalue × S" if "cp_eigenvalue" in rows else "S", rows.get("cp_eigenvalue")
        groups = list(groups_of(sample, rows))
        if given is None and sample.is_generic and not groups and len(states) > 1:
            fault = f"its S need not be that of the other selections, of {', '.join(states)}."
            asymmetries.add(sample.label, fault, remedy)
        for group, own in groups:
            eigenvalues = [-1.0] if given is None else np.unique(given if own is None else given[own])
            for eigenvalue in eigenvalues if group["S"] is not None else ():
                asymmetries.agree(sample.label, name, -eigenvalue * group["S"], remedy)
                asymmetries.agree(sample.label, "A", group["A"])
    found.found += asymmetries.found


def check_joined_runs(sample: FitSample, table: Columns, found: Mismatches) -> None:
    """The rows of one sample share a resolution function and a background."""
    first, *others = sample.runs or [{}]
    if sample.joins_runs(table) and not others:
        found.add(sample.label, "it joins several runs, and describes only the first.", f" {_SEPARATELY}")
    for key, what in ("decay_text", "decays"), ("detector_id", "detectors"), ("tagger", "taggers"):
        if any(run.get(key) != first.get(key) for run in others):
            found.add(sample.label, f"it joins runs with different {what}.", f" {_SEPARATELY}")
    if any(run["settings"] != first["settings"] for run in others):
        found.add(sample.label, "it joins runs with different settings.", f" {_SEPARATELY}")


def check_edges(
    samples: Samples, tables: Sequence[Columns], window: tuple[float, float], found: Mismatches
) -> None:
    """In each sample, and in all together, since each may be too small to tell."""
    times = {sample.label: rows["dt"] for sample, rows in zip(samples, tables, strict=True)}
    times[", ".join(times)] = np.concatenate(list(times.values()))
    lifetime = min(found.values.get(name, WORLD_AVERAGES[name]) for name in ("tau_b0", "tau_bplus"))
    lifetime /= 1.0 + abs(found.values.get("dgamma_over_gamma", 0.0)) / 2  # that of the shorter-lived state
    for label, dt in times.items():
        if len(dt := dt[(dt > window[0]) & (dt < window[1])]):
            found.add(label, *sharp_edge(dt, window, lifetime))


def new_w_advice(or_no_r: bool = False) -> str:
    return (
        " Give the wrong-tag probabilities of these tags as w, or leave w out "
        f"({option('columns', w='')}) and give the fit a value for each of w_1 … w_7."
    ) + f" If w is right, and r is no dilution, leave r out ({option('columns', r='')})." * or_no_r


def without_stale_tags(sample: FitSample, table: Columns, found: Mismatches) -> Columns:
    """Our w and Δw belong to our q. Another q needs its own w, and has no Δw unless it is given one."""
    replaced = sample.changed
    if "q" in replaced and "w" in table and "w" not in replaced:
        found.add(
            sample.label, "its q was replaced, but its w is still that of the y4s tagger.", new_w_advice()
        )
    stale = "q" in replaced and "w" in replaced and "dw" not in replaced
    return {name: column for name, column in table.items() if not (stale and name == "dw")}


def refuse_hidden_background(sample: FitSample, table: Columns) -> None:
    """Data that were cut to the peak look pure, and their background would dilute the result."""
    if "sig_mbc" not in table or {"f_sig", "is_background"} & table.keys():
        return
    if np.isfinite(table["sig_mbc"]).any() and not (table["sig_mbc"] < SIDEBAND_HIGH).any():
        raise InputError(
            f"{sample.label} has no sideband (M_bc < {SIDEBAND_HIGH} GeV), so the fit cannot tell whether it "
            f"holds background. Give {option('background', 'none')}; or sweights, if ΔE has its sidebands; "
            f"or a shape: {', '.join(background_modes())}."
        )


def fitted_modes(samples: Samples, tables: Sequence[Columns]) -> list[dict[str, Any]]:
    """Each final state, with the CP eigenvalue that the fit took for it. Other people's data have no name."""
    found: dict[tuple[str | None, int], None] = {}
    for sample, table in zip(samples, tables, strict=True):
        if sample.is_generic:
            eigenvalues = np.unique(table.get("cp_eigenvalue", -1)).astype(int).tolist()
            found |= dict.fromkeys(itertools.product(sample.final_states, eigenvalues))
            continue
        made = sample.description
        rows = np.isfinite(table["dt"]) & (table.get("is_background", 0) == 0)
        # As complex numbers: NumPy takes a second to find the distinct rows among a million.
        pairs = np.full(rows.shape, table.get("sig_mode", -1) if made else -1, complex)
        pairs.imag = table.get("cp_eigenvalue", -1)
        pairs = pairs[rows & np.isfinite(pairs)]
        for pair in np.unique(pairs[:1] if (pairs == pairs[:1]).all() else pairs):
            mode, eigenvalue = int(pair.real), int(pair.imag)
            names = made["generated"].get("modes", []) if made else []
            name = _final_state(names[mode], made["decay_text"]) if made and 0 <= mode < len(names) else None
            found[name, eigenvalue] = None
    return [{"final_state": name, "cp_eigenvalue": eigenvalue} for name, eigenvalue in found]


def _final_state(mode: str, decay_text: str = "") -> str:
    """ "B0sig -> MyPsi K_S0sig" gives "J/psi K_S0". The master table's own aliases end in "sig"."""
    originals: dict[str, str] = {}
    for alias, name in re.findall(r"^\s*Alias\s+(\S+)\s+([^\s#;]+)", decay_text or "", re.MULTILINE):
        originals[alias] = originals.get(name, name)
    daughters = mode.partition("->")[2].split()
    return " ".join(sorted(originals.get(name, name).removesuffix("sig") for name in daughters))
