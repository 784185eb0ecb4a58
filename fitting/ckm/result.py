"""The whole analysis of one input set, as data, JSON and text."""

import math
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from scipy import special

from y4s.fitting.ckm.amplitude import AmplitudeScan
from y4s.fitting.ckm.inputs import HADRONIC, InputSet, Knowledge
from y4s.fitting.ckm.posterior import MAX_NOISE, Estimate, Posterior, sample_posterior
from y4s.fitting.ckm.scanning import Envelope, central, scan_models
from y4s.fitting.ckm.theory import LEVERS
from y4s.fitting.engine.result import digits
from y4s.fitting.engine.shown import Shown

FORMAT = 1
SAMPLES = 40_000
_SHOWN = "rho_bar", "eta_bar", "sin2beta", "sin2alpha", "gamma", "beta", "alpha", "delta_m_s"
_SIGNED = {"epsilon_K", "sin2beta", "gamma", "alpha"}  # the constraints that tell η̄ from −η̄
_UNITS = dict.fromkeys(["alpha", "beta", "gamma"], "°") | dict.fromkeys(["delta_m_d", "delta_m_s"], " /ps")
_UNITS["f_B_sqrt_B"] = " GeV"


@dataclass
class Triangle(Shown):
    """`parameters` follow from the constraints in use; each of `predictions` from all but its own."""

    parameters: dict[str, Estimate]
    predictions: dict[str, Estimate]
    pulls: dict[str, float]  # of each input against its prediction
    posterior: Posterior = field(repr=False)
    envelope: Envelope | None = field(repr=False)
    inputs: InputSet = field(repr=False)
    given: Knowledge = field(repr=False)  # all of the inputs
    used: Knowledge = field(repr=False)  # without those that were left out
    seed: int
    notes: list[str]

    @property
    def reason(self) -> str:
        """Why the result is invalid; empty if it is valid."""
        for name, entry in self.inputs.averages.items():
            chi2 = sum(((m.value - entry.density.value) / m.density.width) ** 2 for m in entry.measurements)
            unlikely = special.chdtrc(max(len(entry.measurements) - 1, 1), chi2) < 0.001
            if entry.average == "plain" and unlikely and name in {*self.used.constraints, *self.used.priors}:
                return f"the measurements of {name} disagree (χ² = {chi2:.0f}), so they have no plain average"
        if (noise := self.posterior.noise) <= MAX_NOISE:
            return ""
        return (
            f"Monte Carlo noise is {noise:.1%} of an error, or more: the constraints disagree or leave "
            "very thin regions. More samples may help"
        )

    @property
    def valid(self) -> bool:
        return not self.reason

    @property
    def correlation(self) -> float:
        """Of ρ̄ and η̄."""
        samples = self.posterior.samples
        (a, b), (_, c) = np.cov(
            samples["rho_bar"], samples["eta_bar"], aweights=self.posterior.weights, ddof=0
        )
        return float(b / math.sqrt(a * c)) if a * c else 0.0

    @property
    def solutions(self) -> list[tuple[float, dict[str, Estimate]]]:
        """The probability and the parameters of each separate region of the posterior."""
        if len(parts := self.posterior.solutions) == 1:
            return [(1.0, self.parameters)]
        return [(share, {name: part.estimate(name) for name in part.samples}) for share, part in parts]

    def to_dict(self) -> dict[str, Any]:
        """The content of `--json`."""
        pulls, envelope = self.pulls, self.envelope
        inputs = self.inputs.model_dump(exclude_unset=True)
        for name, entry in self.inputs.averages.items():
            inputs[name] |= {"value": entry.density.value, "error": entry.density.width}
        return {
            "format": FORMAT,
            "valid": self.valid,
            "reason": self.reason or None,
            "parameters": {name: asdict(each) for name, each in self.parameters.items()},
            "solutions": [
                {"probability": share, "parameters": {name: asdict(found[name]) for name in _SHOWN}}
                for share, found in self.solutions
            ],
            "correlation": {"names": _SHOWN[:2], "matrix": [[1, self.correlation], [self.correlation, 1]]},
            "predictions": {n: asdict(each) | {"pull": pulls.get(n)} for n, each in self.predictions.items()},
            "scanning": envelope and {n: getattr(envelope, n) for n in ("ranges", "n_models", "n_accepted")},
            "constraints": list(self.used.constraints),
            "effective_samples": self.posterior.effective_size,
            "seed": self.seed,
            "notes": self.notes,
            "inputs": inputs,
        }

    def plot(self) -> Any:
        """A matplotlib Figure of the ρ̄–η̄ plane."""
        from y4s.fitting.ckm.plot import plot_triangle

        return plot_triangle(self)

    def __str__(self) -> str:
        verdict = "Posterior" if self.valid else f"INVALID posterior ({self.reason})"
        ranges = self.envelope.ranges if self.envelope else {}
        lines = [f"{verdict} from {', '.join(self.used.constraints)}"]
        lines.append(f"{'':17}{'mean ± s.d.':24}{'95% probability':22}{'95% scanning' if ranges else ''}")
        for name in _SHOWN:
            each = self.parameters[name]
            spans = [_span(ends, each.error) for ends in (each.interval_95, ranges.get(name)) if ends]
            lines.append(
                f"  {name:15}{_quoted(name, each.value, each.error):24}{'{:22}' * len(spans)}".format(*spans)
            )
        if len(solutions := self.solutions) > 1:
            lines.append(f"There are {len(solutions)} separate solutions. The means above mix them.")
            for share, found in solutions:
                names = "rho_bar", "eta_bar", "beta", "gamma"
                quoted = (f"{name} {_quoted(name, found[name].value, found[name].error)}" for name in names)
                lines.append(f"  {share:4.0%}  {', '.join(quoted)}")
        if self.predictions:
            lines.append(f"{'Each left out':17}{'predicted':24}{'95% probability':22}{'input':26}pull")
        given, pulls = {**self.given.priors, **self.given.constraints}, self.pulls
        for name, each in self.predictions.items():
            if isinstance(measured := given[name], AmplitudeScan):
                text = f"> {measured.limit:.1f} /ps ({'stand-in' if measured.is_stand_in else 'scan'})"
            else:
                text = f"{_quoted(name, measured.value, measured.width):26}{pulls[name]:+.1f}"
            span = _span(each.interval_95, each.error)
            lines.append(f"  {name:15}{_quoted(name, each.value, each.error):24}{span:22}{text}")
        return "\n".join(line.rstrip() for line in lines + self.notes)


def _quoted(name: str, value: float, error: float) -> str:
    return "{:.{n}f} ± {:.{n}f}".format(value, error, n=digits(error)) + _UNITS.get(name, "")


def _span(ends: tuple[float, float], error: float) -> str:
    return "{:.{n}f} to {:.{n}f}".format(*ends, n=digits(error))


def analyse(
    inputs: InputSet,
    without: Collection[str] = (),
    scanning: bool = False,
    samples: int = SAMPLES,
    seed: int = 1,
) -> Triangle:
    """The posterior, and another for each constraint that the remaining ones can predict."""
    given = Knowledge.of(inputs)
    used, rng = given.without(without), np.random.default_rng(seed)
    posterior = sample_posterior(used, samples, rng)
    parameters = {name: posterior.estimate(name) for name in posterior.samples}
    predictors = {name: posterior for name in (*given.constraints, *HADRONIC) if name in without}
    notes = []
    for name in used.constraints if len(used.constraints) > 2 else ():
        if LEVERS.get(name, ("",))[0] not in used.freed:
            others = sample_posterior(used.without([name]), max(samples // 3, 5000), rng)
            if others.noise <= MAX_NOISE:
                predictors[name] = others
            else:
                notes.append(
                    f"{name} has no prediction: the other constraints could not be sampled well enough."
                )
    predictions = {name: each.estimate(name) for name, each in predictors.items()}
    if cut := [
        name for name, each in ({"the posterior": posterior} | predictors).items() if each.reaches_edge
    ]:
        notes.append(f"Cut by the prior, |ρ̄| < 1 and 0 < η̄ < 1, and dependent on it: {', '.join(cut)}.")
    if split := [name for name, each in predictors.items() if len(each.solutions) > 1]:
        notes.append(
            f"Predictions that mix separate solutions, with the nearest one's pull: {', '.join(split)}."
        )
    densities = central(given)
    pulls = {name: each.pull(name, densities[name]) for name, each in predictors.items() if name in densities}
    envelope = scan_models(used, posterior) if scanning else None
    if scanning and not envelope:
        notes.append("Scanning has no result: a model's χ² valley is too thin for its grid.")
    result = Triangle(parameters, predictions, pulls, posterior, envelope, inputs, given, used, seed, notes)
    notes += _remarks(result)
    return result


def _remarks(result: Triangle) -> list[str]:
    remarks, entries = [], result.inputs.entries
    scan = result.given.constraints.get("delta_m_s")
    if isinstance(scan, AmplitudeScan) and scan.is_stand_in and "delta_m_s" in result.used.constraints:
        remarks.append(
            "The Δm_s scan is a stand-in: a curve through a stated limit and minimum, not the data."
        )
    for name, entry in result.inputs.averages.items():
        average = _quoted(name, entry.density.value, entry.density.width)
        remarks.append(f"The {entry.average} average of {name} is {average}.")
    # An input without a prediction shows a conflict by how far the posterior has dragged it.
    dragged = {
        name: (each.value - result.parameters[name].value) / each.width
        for name, each in central(result.used).items()
        if name in result.parameters and each.width
    }
    if far := [f"{name} ({pull:+.1f}σ)" for name, pull in (dragged | result.pulls).items() if abs(pull) > 3]:
        remarks.append(f"The inputs disagree with each other or with the prior: {', '.join(far)}.")
    if not _SIGNED & result.used.constraints.keys():
        remarks.append("These constraints fit −η̄ equally well; only the prior chooses η̄ > 0.")
    if envelope := result.envelope:
        remarks.append(f"Scanning: {envelope.n_accepted} of {envelope.n_models} models fit with P(χ²) > 5%.")
    if unverified := [name for name, entry in entries.items() if entry.unverified]:
        remarks.append(f"Inputs that hold unverified numbers: {', '.join(unverified)}.")
    return remarks
