"""The paper's section 5: do the fits return the lifetimes, Δm and S that were generated?"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from y4s.fitting.bfactory.kinds import fit_samples
from y4s.fitting.resolution.function import Resolution
from y4s.validation.estimates import UNKNOWN, Estimate
from y4s.validation.findings import Band, Plot, Quantity, ReportTable, Section, part_used, quoted
from y4s.validation.samples import Sample


class _Physics(NamedTuple):
    symbol: str
    unit: str
    own_limit: float  # on the bias with our own model
    papers_limit: float  # the paper's systematic error from the resolution function. It has none for A


_PHYSICS = {
    "tau_b0": _Physics("τ(B⁰)", "ps", 0.003, 0.010),
    "tau_bplus": _Physics("τ(B⁺)", "ps", 0.003, 0.010),
    "delta_m": _Physics("Δm", "/ps", 0.002, 0.009),
    "S": _Physics("S", "", 0.002, 0.014),
    "A": _Physics("A", "", 0.002, 0.014),
}
_FIGURES = {
    "lifetime": ("fig16-lifetimes", "Fig. 16. Lifetimes", "Twelve parameters float, as in the paper."),
    "mixing": ("fig17-mixing", "Fig. 17. B⁰ mixing", "Δm and the wrong-tag rates float."),
    "cp": ("fig18-cp-asymmetry", "Fig. 18. CP asymmetry", "S and A float; w is the sample's own."),
}


def closure_section(
    samples: Sequence[Sample], resolution: Resolution, independent: bool, threads: int | None
) -> Section:
    """`independent` says that the resolution was calibrated on other events."""
    section = Section(
        "Closure fits",
        "Unbinned fits with our own model, as y4s fit makes them by default, and with the paper's. That has "
        f"the parameters of resolution.toml, calibrated on {'other' if independent else 'the same'} events. "
        "Our model must return τ within 0.003 ps, Δm within 0.002 /ps, and S and A within 0.002. The paper's "
        "must keep within its published systematic error. Each limit is widened by two standard errors.",
    )
    neutral = [sample for sample in samples if not sample.charged]
    inputs = {
        "lifetime": [sample for sample in samples if _same_lifetimes(sample, samples[0])],
        "mixing": [sample for sample in neutral if sample.mixes][:1],
        "cp": [sample for sample in neutral if _violates_cp(sample)][:1],
    }
    rows = []
    for kind, used in inputs.items():
        if not used:
            continue
        generated, tables = used[0].generated, [sample.selected for sample in used]
        options: dict[str, Any] = {"physics": used[0].physics, "background": "none", "threads": threads}
        ours = fit_samples(kind, tables, [sample.own_model for sample in used], **options)
        papers = fit_samples(kind, tables, resolution, **options)
        for name in [name for name in _PHYSICS if name in papers.errors]:
            symbol, unit, own_limit, papers_limit = _PHYSICS[name]
            biases = []
            for key, model, result, limit in (
                ("own_closure", "our model", ours, own_limit),
                ("closure", "the paper's", papers, papers_limit),
            ):
                fitted = Estimate(result.values[name], result.errors[name]) if result.valid else UNKNOWN
                truth, reach = generated[name], limit + 2 * (fitted.error if result.valid else 0.0)
                label, band = f"{symbol}, {kind} fit, {model}", Band(truth - reach, truth + reach, truth)
                uses = part_used("the events that this fit takes", result.n_events, sum(s.size for s in used))
                section.quantities.append(Quantity(f"{key}_{name}", label, fitted, band, unit, uses=uses))
                bias = quoted(fitted.minus(Estimate(truth, 0.0)))
                biases.append(bias if result.valid else f"invalid: {result.reason}")
            names = ", ".join(sample.name for sample in used)
            rows.append(
                [f"{symbol} {unit and f'({unit})'}", names, f"{ours.n_events:,}", f"{truth:.4f}", *biases]
            )
        section.plots.append(Plot(*_FIGURES[kind], papers.plot))
    header = "Parameter", "Decays", "Events", "Generated", "Our model", "The paper's"
    section.tables.append(ReportTable("Fitted − generated", header, rows))
    return section


def _same_lifetimes(sample: Sample, other: Sample) -> bool:
    return all(sample.generated[name] == other.generated[name] for name in ("tau_b0", "tau_bplus"))


def _violates_cp(sample: Sample) -> bool:
    return (
        None not in (sample.generated["S"], sample.generated["A"])
        and not sample.selected["sig_flavour"].any()
    )
