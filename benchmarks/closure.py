"""The fits' biases on full-chain events, with the shipped resolution set, which comes from another seed.

    python benchmarks/closure.py [-n 1e7] [--detector NAME] [--resolution FILE]

Each of three decays has N generated events. 10⁷ need 5 GB and 20 CPU minutes.
"""

import argparse

import y4s
from y4s.core.columns import joined
from y4s.fitting.bfactory.decay_rate import WORLD_AVERAGES
from y4s.fitting.bfactory.kinds import fit_samples
from y4s.fitting.bfactory.resolution_model import choose_model
from y4s.fitting.engine.events import columns_of
from y4s.fitting.resolution.components import WINDOW

SEEDS = {"jpsi-ks": 101, "d-pi": 102, "jpsi-k": 103}
FITS = {"cp": ["jpsi-ks"], "mixing": ["d-pi"], "lifetime": list(SEEDS)}


def selected_events(decay, arguments):
    parts = []
    for chunk in y4s.iterate(decay, arguments.n, seed=SEEDS[decay], detector=arguments.detector):
        if not parts:
            description = y4s.describe(chunk)
            model = choose_model([description], arguments.resolution, WINDOW)
        rows = chunk[chunk.selected]
        parts.append(model.columns(rows) | columns_of(rows, ["dt", "q", "r", "w", "dw", "sig_flavour"]))
    return joined(parts), description["generated"], model


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("-n", type=float, default=1e7)
    parser.add_argument("--detector", default="belle-svd1")
    parser.add_argument("--resolution")
    arguments = parser.parse_args()
    samples = {}
    print("| Fit | Decays | Fitted events | Parameter | Generated | Bias |\n|---|---|---|---|---|---|")
    for kind, decays in FITS.items():
        samples |= {decay: selected_events(decay, arguments) for decay in decays if decay not in samples}
        _, generated, model = samples[decays[0]]
        physics = {name: generated[name] for name in WORLD_AVERAGES if generated[name] is not None}
        result = fit_samples(kind, [samples[decay][0] for decay in decays], model, physics=physics)
        label = kind + ("" if result.valid else " (INVALID)")
        for name in [name for name in result.likelihood.measured if name in result.errors]:
            bias = f"{result.values[name] - generated[name]:+.4f} ± {result.errors[name]:.4f}"
            cells = label, ", ".join(decays), f"{result.n_events:,}", name, f"{generated[name]:.4f}", bias
            print("|", " | ".join(cells), "|", flush=True)
        del result  # it holds its own copy of the events


if __name__ == "__main__":
    main()
