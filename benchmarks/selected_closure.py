"""Are fits of selected candidates unbiased, and their errors true?

    python benchmarks/selected_closure.py FOLDER [-n 4e6] [--toys 200] [--threads N]

First S and A of N J/ψ K_S events through their selection, cross-feed included. Then, if FOLDER holds the data
set of paper_experiment.py, how far its real background moves the fits, and toys with that background. The
first fit gets no truth column.

A toy has the data set's number of candidates. It draws its background from the data set's own rows, and its
signal from the fit's density: see `--like` in docs/toys.md. The whole run takes 40 CPU minutes.
"""

import awkward as ak
import numpy as np
from long_runs import attempted, command_line, is_complete, reporter, without_truth, workers
from measuring import heading, row
from paper_experiment import FITS

import y4s

# Each toy study's fit and its parameters.
TOYS = {
    "jpsi-ks": ("cp", ("S", "A")),
    "d-pi": ("mixing", ("delta_m",)),
    "d0-pi": ("lifetime", ("tau_bplus",)),
}


def signal_sample(mode, n_events, arguments):
    folder = arguments.folder / f"signal-{mode}-{n_events}"
    arguments.folder.mkdir(parents=True, exist_ok=True)
    if not is_complete(folder, n_events):
        options = {"reconstruct": mode, "seed": arguments.seed + 1, "progress": reporter(mode, n_events)}
        y4s.produce(mode, n_events, folder, shard_size=500_000, **options, **workers(arguments))
    return folder


def print_closure(folder):
    events = without_truth(folder)
    truth = y4s.describe(events)["generated"]
    heading("Parameter", "Candidates", "Fitted − generated", "Allowed: 0.002 + 2σ")
    if result := attempted("cp", events):
        for name in "SA":
            bias, error = result.values[name] - truth[name], result.errors[name]
            allowed = f"{0.002 + 2 * error:.4f}" + " MISS" * bool(abs(bias) > 0.002 + 2 * error)
            row(name, f"{result.n_events:,}", f"{bias:+.4f} ± {error:.4f}", allowed)


def with_background_redrawn(rows, rng):
    is_signal = (rows.source <= y4s.Source.CROSS_FEED).to_numpy()
    drawn = rng.choice(np.flatnonzero(~is_signal), np.count_nonzero(~is_signal))
    rows = rows[np.sort(np.concatenate([np.flatnonzero(is_signal), drawn]))]
    return ak.with_field(rows, np.arange(len(rows)), "event")  # else a row drawn twice counts once


def print_shifts(data, rng):
    """Fits with and without the background share their signal, so only the background's noise remains."""
    heading("Parameter", "Statistical error", "Shift by the background", "With a simulation", "Its noise")
    for kind, modes, _, names in FITS["lifetime"], FITS["figure-17"]:
        samples = [y4s.read(data / mode) for mode in modes]
        signals = [
            rows[
                (rows.source <= y4s.Source.CROSS_FEED) & (rows.sig.mbc > 5.27) & (abs(rows.sig.delta_e) < 0.1)
            ]
            for rows in samples
        ]
        pure = y4s.fit(kind, *signals, background="none")
        fits = y4s.fit(kind, *samples), y4s.fit(kind, *samples, simulation=samples)
        redrawn = [
            y4s.fit(kind, *(with_background_redrawn(rows, rng) for rows in samples)) for _ in range(20)
        ]
        for name in names:
            shifts = (f"{fit.values[name] - pure.values[name]:+.4f}" for fit in fits)
            noise = np.std([fit.values[name] for fit in redrawn], ddof=1)
            row(name, f"{fits[0].errors[name]:.4f}", *shifts, f"{noise:.4f}")


def print_toys(data, arguments):
    heading("Mode", "Parameter", "Valid fits", "Pulls' mean", "Width")
    for mode, (kind, names) in TOYS.items():
        try:
            study = y4s.toys(
                kind, arguments.toys, like=data / mode, decay=mode, seed=arguments.seed, **workers(arguments)
            )
        except y4s.InputError as error:
            row(mode, f"refused: {error}")
            continue
        for name in names:
            found = study.ensemble.summary()[name]
            pulls = (f"{found[x]:.2f} ± {found[f'{x}_error']:.2f}" for x in ("pull_mean", "pull_width"))
            row(mode, name, f"{len(study.ensemble.valid)} of {arguments.toys}", *pulls)


def main():
    parser = command_line(__doc__)
    parser.add_argument("-n", type=lambda text: int(float(text)), default=4_000_000, help="signal events")
    parser.add_argument("--toys", type=int, default=200, help="for each mode")
    arguments = parser.parse_args()
    print_closure(signal_sample("jpsi-ks", arguments.n, arguments))
    if (data := arguments.folder / "data").exists():
        print_shifts(data, np.random.default_rng(arguments.seed))
        if arguments.toys:
            print_toys(data, arguments)


if __name__ == "__main__":
    main()
