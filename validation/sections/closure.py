"""The paper's section 5: do the fits return the lifetimes, Δm and S that were generated?"""

from collections.abc import Sequence

from y4s.fitting.bfactory.kinds import fit_samples
from y4s.fitting.resolution.function import Resolution
from y4s.validation.estimates import UNKNOWN, Estimate
from y4s.validation.findings import Band, Plot, Quantity, ReportTable, Section, quoted
from y4s.validation.samples import Sample

# Symbol, unit, and the paper's systematic error from the resolution function. It has none for A.
_PHYSICS = {
    "tau_b0": ("τ(B⁰)", "ps", 0.010),
    "tau_bplus": ("τ(B⁺)", "ps", 0.010),
    "delta_m": ("Δm", "/ps", 0.009),
    "S": ("S", "", 0.014),
    "A": ("A", "", 0.014),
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
        f"Unbinned fits with the parameters of resolution.toml, on {'other' if independent else 'the same'} "
        f"events {'than' if independent else 'that'} they were calibrated on. Each must return the generated "
        "value within the paper's systematic error from the resolution function, plus two standard errors.",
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
        generated, physics = used[0].generated, used[0].physics
        tables = [sample.selected for sample in used]
        result = fit_samples(kind, tables, resolution, physics=physics, background="none", threads=threads)
        for name in [name for name in _PHYSICS if name in result.errors]:
            symbol, unit, systematic = _PHYSICS[name]
            fitted = Estimate(result.values[name], result.errors[name]) if result.valid else UNKNOWN
            truth, reach = generated[name], systematic + 2 * (fitted.error if result.valid else 0.0)
            band = Band(truth - reach, truth + reach, truth)
            section.quantities.append(
                Quantity(f"closure_{name}", f"{symbol}, {kind} fit", fitted, band, unit)
            )
            bias = quoted(fitted.minus(Estimate(truth, 0.0))) if result.valid else f"invalid: {result.reason}"
            names = ", ".join(sample.name for sample in used)
            rows.append(
                [f"{symbol} {unit and f'({unit})'}", names, f"{result.n_events:,}", f"{truth:.4f}", bias]
            )
        section.plots.append(Plot(*_FIGURES[kind], result.plot))
    section.tables.append(
        ReportTable("", ["Parameter", "Decays", "Events", "Generated", "Fitted − generated"], rows)
    )
    return section


def _same_lifetimes(sample: Sample, other: Sample) -> bool:
    return all(sample.generated[name] == other.generated[name] for name in ("tau_b0", "tau_bplus"))


def _violates_cp(sample: Sample) -> bool:
    return (
        None not in (sample.generated["S"], sample.generated["A"])
        and not sample.selected["sig_flavour"].any()
    )
