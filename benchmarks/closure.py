"""The default fits' biases on full-chain events, measured with less noise than a fit's own error.

    python benchmarks/closure.py [DECAY ...] [-n 3e6] [--detector NAME] [--set KEY=VALUE] [--resolution SET]

A bias is Newton's step from the generated values: the summed scores of the events, over Fisher's matrix.
Two sources of noise that have a mean of exactly zero are taken out of the sum.

- The true flavour is not drawn. Each event counts with both tags, weighted by their chances given its true
  Δt and whether its tag is right. Real wrong tags, and any error in the stored w, stay in.
- The part that follows |Δt_true| − τ is subtracted, for all events whose signal particles were detected,
  selected or not. What the vertex cuts do to the decay times stays in.

The first takes the stored Δw as true. The last line gives what its fault adds to A, with the real flavours:
Σ (q + Δw)(1 − 2w) / Σ (1 − 2w)². That depends on the tagger alone, so all the B0 decays are pooled.

Events without Δt, which a fit of K_S π0 counts by their tags alone, are left out.
A DECAY may be a file. The first 200,000 events also get a whole fit, which is reported if it is invalid.
In a joint lifetime fit of B0 and B± no floating parameter is shared, so its biases are those of its samples.
`error` is the fit's own error for a million generated events. A million take about 20 CPU seconds.
"""

import argparse
import warnings

import numpy as np

import y4s
from y4s.core.columns import take
from y4s.fitting.bfactory.selection import select
from y4s.fitting.engine.dual import Dual
from y4s.fitting.engine.events import columns_of
from y4s.settings import parse_assignments

DECAYS = "jpsi-ks jpsi-kl jpsi-kstar0 jpsi-k d-pi d0-pi dstar-pi dstar-rho dstar-lnu".split()
CHUNK = 200_000


def scores(likelihood, truth, values):
    """Each fitted event's derivatives of ln L by the floating parameters, Fisher's matrix, and the terms of
    `charge_asymmetry`."""
    names, kind = likelihood.names, likelihood.kind
    duals = values | {name: Dual(values[name], {name: 1.0}) for name in names}
    found, information = np.zeros((len(names), len(truth["dt_true"]))), 0.0
    surprises = np.zeros((3, found.shape[1]))
    for block in likelihood.blocks:
        columns, own = block.group.columns, take(truth, block.group.rows)
        tags = [({}, 1.0)]
        if kind.tagged:
            _, _, cosine, sine = kind.coefficients(values, columns)
            phase, flavour = values["delta_m"] * own["dt_true"], np.sign(own["tag_pdg"])
            right, asymmetry = (
                (columns["q"] + own["dw"]) * flavour,
                sine * np.sin(phase) + cosine * np.cos(phase),
            )
            mean_q, dilution = right * asymmetry - own["dw"], abs(columns["q"]) * (1 - 2 * own["w"])
            surprises[:, block.group.rows] = (
                dilution * (columns["q"] - mean_q),
                flavour - asymmetry,
                dilution**2,
            )
            tags = [({"q": q * abs(columns["q"])}, 0.5 * (1 + q * mean_q)) for q in (1, -1)]
        for tag, chance in tags:
            group = block.group._replace(columns=columns | tag)
            density = kind.density(duals, block._replace(group=group, store={}))
            each = np.array([density.partials.get(n, 0 * density.value) for n in names]) / density.value
            found[:, block.group.rows] += chance * each
            information = information + (chance * each) @ each.T
    return found, information, surprises


def charge_asymmetry(biases):
    """With its error. The part that follows the drawn flavours' own excess is subtracted."""
    (tags, flavours, power), products = sum(b.surprises for b in biases), sum(b.squares for b in biases)
    slope = products[0, 1] / products[1, 1]
    return (tags - slope * flavours) / power, (products[0, 0] - slope * products[0, 1]) ** 0.5 / power


class Bias:
    """Sums over the chunks of one sample, for one fit."""

    def __init__(self, kind, **options):
        self.kind, self.options = kind, options
        self.sums = self.products = self.information = self.surprises = self.squares = 0.0
        self.generated = self.fitted = 0

    def add(self, events, generated, likelihood=None):
        likelihood = likelihood or y4s.likelihood(self.kind, events, **self.options)
        self.names, self.measured = likelihood.names, likelihood.measured
        self.values = likelihood.values | {n: generated[n] for n in self.measured}
        truth = columns_of(events, ["dt_true", "tag_pdg", "sig_charge", "sig_found", "w", "dw"])
        kept = select(events, likelihood.kind, likelihood.model).kept
        tau = np.where(truth["sig_charge"] != 0, generated["tau_bplus"], generated["tau_b0"])
        rows = np.zeros((len(self.names) + 1, len(kept)))
        rows[:-1, kept], information, surprises = scores(likelihood, take(truth, kept), self.values)
        rows[-1] = (abs(truth["dt_true"]) - tau) * truth["sig_found"]
        self.surprises += surprises.sum(axis=1)
        self.squares += surprises @ surprises.T
        self.sums, self.products = self.sums + rows.sum(axis=1), self.products + rows @ rows.T
        self.information = self.information + information
        self.generated, self.fitted = self.generated + len(kept), self.fitted + int(kept.sum())

    def results(self):
        """For each measured parameter: its bias, the error of that, and the fit's own error."""
        slope = self.products[:-1, -1] / self.products[-1, -1]
        variance = self.products[:-1, :-1] - np.outer(slope, self.products[-1, :-1])
        covariance = np.linalg.inv(self.information)
        biases = covariance @ (self.sums[:-1] - slope * self.sums[-1])
        errors = np.sqrt((covariance @ variance @ covariance).diagonal())
        found = zip(self.names, biases, errors, np.sqrt(covariance.diagonal()), strict=True)
        return {name: numbers for name, *numbers in found if name in self.measured}


def kinds_for(events):
    """The fits that apply to a sample."""
    if events.sig.charge[0] != 0:
        return ["lifetime"]
    return ["lifetime", "mixing" if y4s.describe(events)["generated"]["S"] is None else "cp"]


def measure(decay, n_events, resolutions, **options):
    biases = []
    for events in y4s.iterate(decay, n_events, chunk_size=CHUNK, **options):
        # The paper's lifetime fit floats its resolution, which is too far from linear for one step.
        fits = [(k, r) for r in resolutions for k in kinds_for(events) if (k, r) != ("lifetime", "paper")]
        biases = biases or [
            Bias(kind, resolution=resolution, without_vertex=False) for kind, resolution in fits
        ]
        for bias in biases:
            if not bias.generated and not (first := y4s.fit(bias.kind, events, **bias.options)).valid:
                print(f"The {bias.kind} fit of {decay} is INVALID: {first.reason}")
            bias.add(events, y4s.describe(events)["generated"])
    return biases


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("decays", nargs="*", default=DECAYS)
    parser.add_argument("-n", type=float, default=3e6, help="generated events of each decay")
    parser.add_argument("--detector", default="belle-svd1")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--resolution", action="append", help="default, reduced, paper or a set; repeatable")
    parser.add_argument("--seed", type=int, default=101, help="of the first decay; the others count on")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "Generic decays approximate")
    resolutions = [None if name == "default" else name for name in arguments.resolution or ["default"]]
    options = {"detector": arguments.detector, "settings": parse_assignments(arguments.set), "threads": 1}
    print(
        "| Decay | Resolution | Fitted events | Parameter | Generated | Bias | Error |\n" + "|---" * 7 + "|"
    )
    tagged = {}
    for seed, decay in enumerate(arguments.decays, arguments.seed):
        for bias in measure(decay, arguments.n, resolutions, seed=seed, **options):
            tagged |= {} if bias.kind == "lifetime" else {seed: bias}
            for name, (value, error, own) in bias.results().items():
                cells = [decay, bias.options["resolution"] or "default", f"{bias.fitted:,}", name]
                cells += [f"{bias.values[name]:.4f}", f"{value:+.4f} ± {error:.4f}"]
                print("|", " | ".join(cells), f"| {own * (bias.generated / 1e6) ** 0.5:.5f} |", flush=True)
    if tagged:
        print(
            "\nThe tags' charge asymmetry adds {:+.4f} ± {:.4f} to A.".format(
                *charge_asymmetry(tagged.values())
            )
        )


if __name__ == "__main__":
    main()
