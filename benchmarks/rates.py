"""The fits of the general rate: pulls of toys, closure on the full chain, and tag-side interference.

python benchmarks/rates.py toys [--toys 300] [-n 3000] [CASE...]
python benchmarks/rates.py closure [-n 1e6] [CASE...]
python benchmarks/rates.py interference [-n 1e6]
"""

import argparse
import re
import tempfile
from pathlib import Path

import numpy as np

import y4s
from y4s.gen.files.opening import decay_source
from y4s.gen.generator import Generator
from y4s.settings import load_settings

SUPPRESSED = "1.0 D*-sig pi+ SSD_CP dm 0 1 -2.167 1 0 0.05 0.6 0.05 0.6 1 0;"
# The fit, its decay, and the values that are set and then floated.
CASES = {
    "dstar-pi": ("dstar-pi", None, {}),
    "dgamma": ("cp", "jpsi-ks", {"dgamma_over_gamma": 0.15}),
    "z": ("cp", "jpsi-ks", {"re_z": 0.1, "im_z": -0.05}),
    "dgamma-z": ("cp", "jpsi-ks", {"dgamma_over_gamma": 0.15, "re_z": 0.1, "im_z": -0.05}),
    "angular": ("angular", "jpsi-kstar0-cp", {}),
}
DEFAULT_CASES = {
    "toys": ["dstar-pi", "dgamma", "z", "angular"],
    "closure": ["dstar-pi", "dgamma-z", "angular"],
}


def dstar_pi_file(folder):
    """The built-in decay with a suppressed amplitude, R = 0.05."""
    blocks = "".join(f"Decay {name}\n{SUPPRESSED}\nEnddecay\n" for name in ("B0sig", "anti-B0sig"))
    text = re.sub(r"Decay B0sig.*?CDecay anti-B0sig\n", blocks, decay_source("dstar-pi").text, flags=re.S)
    (path := Path(folder) / "dstar-pi-suppressed.dec").write_text(text)
    return path


def toys(kind, decay, values, options):
    settings = {f"gen.{name}": value for name, value in values.items()}
    shared = {"seed": options.seed, "threads": options.threads, "resolution": options.resolution}
    study = y4s.toys(
        kind, options.toys, options.events or 3000, decay=decay, settings=settings, free=[*values], **shared
    )
    print("\n".join(line for line in str(study).splitlines() if not line.startswith("w_")), flush=True)


def closure(kind, decay, values, options):
    def sample(seed):
        settings = {f"gen.{name}": value for name, value in values.items()}
        more = {"daughters": kind == "angular", "threads": options.threads}
        return y4s.generate(decay, options.events or 1e6, seed=seed, settings=settings, **more)

    events, beside = sample(1), {"acceptance": sample(2)} if kind == "angular" else {}
    result = y4s.fit(
        kind, events, free=[*values], resolution=options.resolution, threads=options.threads, **beside
    )
    generated = y4s.describe(events)["generated"]
    truth = generated["time_dependence"]["signal"][0] | (generated["two_vectors"] or {})
    print(f"{result.n_events:,} events, {result.reason or 'valid'}; {result.inputs['resolution']}")
    for name in result.likelihood.measured:
        pull = (result.values[name] - truth[name]) / result.errors[name]
        print(f"| `{name}` | {truth[name]:.4f} | {result.quoted(name)} | {pull:+.1f} |", flush=True)


def measured_asymmetries(settings, n_events):
    """S and A from the true times and tags, by the estimator that a fit of weak tags becomes."""
    generator, sums = Generator("jpsi-ks", settings.beams, settings.gen), np.zeros((2, 2))
    for first in range(0, n_events, 50_000):
        _, truth = generator.generate(1, first, min(50_000, n_events - first))
        phase = generator.summary["delta_m"] * truth["dt_true"]
        waves = np.array([np.sin(phase), np.cos(phase)])
        sums += waves @ np.sign(truth["tag_pdg"]), (waves**2).sum(axis=1)
    return sums[0] / sums[1], sums[1] ** -0.5, generator.summary


def interference(options, r=0.1, weak=2.167):
    print("| δ′ | Shift | Formula | With the terms in r′² | Measured |\n|---|---|---|---|---|")
    for delta in 0.0, 1.5:
        changes = {"gen.tag_interference": r, "gen.tag_strong_phase": delta, "gen.fsr": False}
        found, errors, made = measured_asymmetries(
            load_settings(overrides=changes), int(options.events or 1e6)
        )
        s, h = made["S"], made["time_dependence"]["tag"]["interfering_share"]
        d = -((1 - s * s) ** 0.5)
        formula = (
            2 * h * r * np.cos(delta) * s * (d * np.cos(weak) - 0.336 * s * np.sin(weak)),
            -2 * h * r * np.sin(delta) * (s * np.cos(weak) + 0.970 * d * np.sin(weak)),
        )
        dt = np.linspace(-40, 40, 8000)
        half, rates = made["delta_m"] * dt / 2, []
        for q in 1, -1:
            own, other = (d + 1j * s, 1)[
                ::q
            ]  # the amplitudes of the flavour opposite to the tag, and of the tag's
            small = r * np.exp(1j * (delta - q * weak))
            pure, mixed = (
                abs(np.cos(half) * (own - e * other) + 1j * np.sin(half) * (other - e * own)) ** 2
                for e in (0, small)
            )
            rates.append(np.exp(-abs(dt) / made["tau_b0"]) * ((1 - h) * pure + h * mixed / (1 + r * r)))
        waves = np.array([np.sin(2 * half), np.cos(2 * half)])
        exact = waves @ (rates[0] - rates[1]) / (waves**2 @ (rates[0] + rates[1])) - (s, 0)
        for k, name in enumerate("SA"):
            shift = f"{found[k] - (s, 0)[k]:+.4f} ± {errors[k]:.4f}"
            print(f"| {delta:g} | Δ{name} | {formula[k]:+.4f} | {exact[k]:+.4f} | {shift} |", flush=True)
    print(f"r′ = {r}, h = {h:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=["toys", "closure", "interference"])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("-n", "--events", type=float)
    parser.add_argument("--toys", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1, help="of the toys")
    parser.add_argument("--resolution")
    parser.add_argument("--threads", type=int)
    options = parser.parse_intermixed_args()
    if options.study == "interference":
        interference(options)
    with tempfile.TemporaryDirectory() as folder:
        for case in options.cases or DEFAULT_CASES.get(options.study, ()):
            kind, decay, values = CASES[case]
            print(f"\n{case}")
            {"toys": toys, "closure": closure}[options.study](
                kind, decay or dstar_pi_file(folder), values, options
            )
