"""The measurements of Tajima et al. (hep-ex/0301026) again, on a simulated data set and without its truth.

    python benchmarks/paper_experiment.py FOLDER [--luminosity 29.1] [--threads N]

It makes the data set with the seven modes in belle-svd1, and prints the purities (Table 2), the background's
sources (Table 3) and the fits, as Markdown. Figs. 16 and 17 and each fit's JSON go into FOLDER. The truth
gives the two tables; the fits get none of its columns. 29.1 /fb take two CPU hours.
"""

import json

import numpy as np
from long_runs import attempted, command_line, data_set, without_truth
from measuring import heading, row

import y4s
from y4s import Source

LUMINOSITY = 29.1
PURITIES = {
    "d-pi": 0.861,
    "dstar-pi": 0.812,
    "dstar-rho": 0.699,
    "jpsi-ks": 0.940,
    "jpsi-kstar0": 0.948,
    "d0-pi": 0.699,
    "jpsi-k": 0.955,
}
SOURCES = Source.UDS, Source.CCBAR, Source.BPLUS_PAIR, Source.B0_PAIR
SHARES = {
    "d-pi": (0.25, 0.40, 0.21, 0.14),
    "dstar-pi": (0.10, 0.48, 0.24, 0.18),
    "dstar-rho": (0.10, 0.43, 0.26, 0.21),
    "d0-pi": (0.29, 0.45, 0.17, 0.09),
}
LIFETIMES = {"tau_b0": 0.030, "tau_bplus": 0.026}
# By the name of its files: each fit's kind, samples and options, and its parameters with the paper's errors.
# The paper's lifetime fit floats ten parameters of its resolution function, and ours takes them as known.
FITS = {
    "figure-16": ("lifetime", list(PURITIES), {"resolution": "paper"}, LIFETIMES),
    "lifetime": ("lifetime", list(PURITIES), {}, LIFETIMES),
    "figure-17": ("mixing", ["d-pi", "dstar-pi", "dstar-rho", "jpsi-kstar0"], {}, {"delta_m": 0.017}),
    "cp": ("cp", ["jpsi-ks"], {}, {"S": None, "A": None}),
}


def counts_by_source(folder):
    rows = y4s.read(folder, ["source", "selected", "in_signal_region"])
    return np.bincount(rows.source[rows.selected & rows.in_signal_region].to_numpy(), minlength=len(Source))


def share(part, whole, published, tolerance):
    """With the error of a uniform prior, which is not zero for none or all."""
    if not whole:
        return "no events"
    mean = (part + 1) / (whole + 2)
    text = f"{part / whole:.3f} ± {np.sqrt(mean * (1 - mean) / (whole + 3)):.3f} ({published})"
    return text + " MISS" * bool(abs(part / whole - published) > tolerance)


def print_composition(data):
    counts = {mode: counts_by_source(data / mode) for mode in PURITIES}
    heading("Mode", "Candidates", "Purity (paper)", "Of which cross-feed")
    for mode, found in counts.items():
        own = found[Source.SIGNAL] + found[Source.CROSS_FEED]
        purity = share(own, found.sum(), PURITIES[mode], 0.08)
        row(mode, f"{found.sum():,}", purity, f"{found[Source.CROSS_FEED] / max(found.sum(), 1):.3f}")
    heading("Mode", "Background", "u, d, s (paper)", "c", "B⁺B⁻", "B⁰B̄⁰")
    for mode, published in SHARES.items():
        found = counts[mode][list(SOURCES)]
        row(
            mode,
            found.sum(),
            *(share(n, found.sum(), p, 0.15) for n, p in zip(found, published, strict=True)),
        )


def print_fits(data, luminosity, folder):
    samples = {mode: without_truth(data / mode) for mode in PURITIES}
    truth = y4s.describe(samples["jpsi-ks"])["generated"]
    # The master table's J/ψ K_S has the built-in decay's model.
    signal = y4s.describe(y4s.generate("jpsi-ks", 1, stage="gen"))["generated"]
    truth = truth | {name: signal[name] for name in ("S", "A", "delta_m")}
    heading("Parameter", "Fitted", "Generated", "Pull", f"Error for {LUMINOSITY} /fb", "Paper's", "Ratio")
    for file, (kind, modes, options, published) in FITS.items():
        if not (result := attempted(kind, *(samples[mode] for mode in modes), **options)):
            continue
        result.plot().savefig(folder / f"{file}.png", dpi=110)
        (folder / f"{file}.json").write_text(json.dumps(result.to_dict(), indent=1))
        for name, theirs in published.items():
            value, error = result.values[name], result.errors[name]
            pull, scaled = (value - truth[name]) / error, error * np.sqrt(luminosity / LUMINOSITY)
            ratio = (
                f"{scaled / theirs:.2f}" + " MISS" * bool(abs(scaled / theirs - 1) > 0.3) if theirs else ""
            )
            fitted, off = f"{value:.3f} ± {error:.3f}", f"{pull:+.1f}" + " MISS" * bool(abs(pull) > 3)
            row(
                name + ", the paper's model" * bool(options),
                fitted,
                f"{truth[name]:.3f}",
                off,
                f"{scaled:.4f}",
                theirs or "",
                ratio,
            )


def main():
    parser = command_line(__doc__)
    parser.add_argument("--luminosity", type=float, default=LUMINOSITY, help="in /fb")
    arguments = parser.parse_args()
    data = data_set({mode: mode for mode in PURITIES}, arguments.luminosity, arguments, detector="belle-svd1")
    print_composition(data)
    print_fits(data, arguments.luminosity, arguments.folder)


if __name__ == "__main__":
    main()
