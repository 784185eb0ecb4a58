"""The time-dependent models beside EvtGen: moments in Δt, the tag, the final state and the Dalitz plot.

Y4S_PEERS=folder python benchmarks/evtgen_times.py [-n EVENTS] [NAME...]
"""

import argparse
import itertools
import tempfile
import warnings
from pathlib import Path

import awkward as ak
import numpy as np
from evtgen_peer import load_peer

import y4s

DELTA_M, TAU, MM_PER_PS = 0.507, 1.525, 0.299792458  # τ is EvtGen's
RHO = "RESONANCE BC 1 0.775 0.149 ANGULAR AC TYPE RBW_ZEMACH COEFFICIENT POLAR_RAD"
F0 = "RESONANCE BC 0 0.98 0.1 ANGULAR AC TYPE RBW_ZEMACH COEFFICIENT POLAR_RAD 0.15 1"
K_STARS = " AMPLITUDE ".join(
    f"RESONANCE {pair} 1 0.892 0.05 ANGULAR BC TYPE RBW_ZEMACH COEFFICIENT POLAR_RAD {{}} 0.5"
    for pair in ("AB", "AC")
)
# EvtGen's proposal follows the B0's terms alone. A resonance that only the B̄0 has would exceed MAXPDF.
ISOBARS = (
    f"MAXPDF 40 AMPLITUDE {K_STARS.format(0.6, 0.3)} AMPLITUDE {RHO} 1 0 AMPLITUDE {F0} "
    f"CONJUGATE dm 1 -0.78 AMPLITUDE {K_STARS.format(0.3, 0.6)} AMPLITUDE {RHO} -1 0 AMPLITUDE {F0}"
)
TWO_STATES = "SVS_NONCPEIGEN 0.39 dm 1.2 1 0 0.4 0.7 0.4 0.7 1 0"
# The arguments of VSS_BMIX after Δm, and the signal's line in the blocks of both flavours.
CASES = {
    "SSD_CP with ΔΓ": ("", *["K_L0 pi0 SSD_CP dm 0.4 1 -0.78 1 0 -1 0"] * 2),
    "SSD_CP with z": ("", *["K_L0 pi0 SSD_CP dm 0 1 -0.78 1 0 -1 0 1 0 -1 0 0.1 0.05"] * 2),
    "SSD_CP to two states": ("", *["rho- pi+ SSD_CP dm 0 1 -0.78 1 0 0.3 -1.15 0.3 1.5 1 0"] * 2),
    "VSS_BMIX with z": ("0 1 0 1 0 0 0 0 0 1 0 0.1 0.05", "rho- pi+ SVS", "rho+ pi- SVS"),
    "VSS_BMIX with amplitudes": ("0 1 -0.78 1 0 0.3 1 0.2 -0.4 1 0", "rho- pi+ SVS", "rho+ pi- SVS"),
    "SVP_CP": ("", *["rho0 gamma SVP_CP beta dm 1 0.5 0.4 0.9 0"] * 2),
    "SVS_NONCPEIGEN": ("", f"rho- pi+ {TWO_STATES}", f"rho+ pi- {TWO_STATES}"),
    "PTO3P": ("", *[f"K_L0 pi+ pi- PTO3P {ISOBARS}"] * 2),
    "BTO3PI_CP": ("", "pi+ pi- pi0 BTO3PI_CP dm 1.365", "pi- pi+ pi0 BTO3PI_CP dm 1.365"),
}


def decay_text(mixing, line, conjugate):
    blocks = {"Upsilon(4S)": f"B0sig anti-B0sig B0 anti-B0 VSS_BMIX dm {mixing}"}
    blocks |= {"B0sig": line, "anti-B0sig": conjugate, "B0": "K+ K- PHSP", "anti-B0": "K- K+ PHSP"}
    stable = "".join(f"Decay {name}\nEnddecay\n" for name in ("K_L0", "pi0", "rho0", "rho+", "rho-"))
    return "".join(f"Decay {name}\n1 {own};\nEnddecay\n" for name, own in blocks.items()) + stable + "End\n"


def observables(rows, n_events, dt):
    """From the particles of events that all have one layout: Δt, the tag, a charge and the pairs' masses."""
    pdg, mother, *p = (np.reshape(rows[name], (n_events, -1)) for name in "pdg mother e px py pz".split())
    events = np.arange(n_events)[:, None]
    tag = mother[events, np.argmax(pdg == 321, axis=1)[:, None]]
    places = np.nonzero((mother > 0) & (mother != tag))[1].reshape(n_events, -1)
    codes = pdg[events, places]
    found = {"dt": dt(tag[:, 0], mother[events, places][:, 0]), "q": np.sign(pdg[events, tag][:, 0])}
    found["charge"] = np.sign(codes[:, 0]) * (abs(codes[:, 0]) == 213)
    p = np.array(p)[:, events, np.take_along_axis(places, np.argsort(codes, axis=1), axis=1)]
    pairs = [p[..., i] + p[..., j] for i, j in itertools.combinations(range(3), 2) if places.shape[1] == 3]
    return found | {"masses": [np.sqrt(np.array([1, -1, -1, -1]) @ pair**2) for pair in pairs]}


def both_samples(text, n_events, folder):
    (file := folder / "my.dec").write_text(text)
    peer = load_peer()
    peer.run(n_events, dec=str(file), out=str(dump := folder / "events.bin"))
    theirs, every = peer.load(dump), np.arange(n_events)
    times = theirs["ctau"].reshape(n_events, -1) / MM_PER_PS
    with warnings.catch_warnings(action="ignore"):
        settings = {"gen.fsr": False, "gen.tau_b0": TAU}
        ours = y4s.generate(file, n_events, seed=1, threads=1, stage="gen", settings=settings)
    rows = {name: np.asarray(ak.flatten(ours.mc[name])) for name in "pdg mother e px py pz".split()}
    rows |= {name: rows[name].astype(float) for name in ("e", "px", "py", "pz")}
    return (
        observables(rows, n_events, lambda *_: np.asarray(ours.dt_true)),
        observables(theirs, n_events, lambda tag, signal: times[every, signal] - times[every, tag]),
    )


def moments(x):
    phase, one = DELTA_M * x["dt"], np.ones(len(x["dt"]))
    times = [one, np.sin(phase), np.cos(phase), np.tanh(x["dt"] / 3)]
    places = [one, *([x["charge"]] if x["charge"].any() else [])]
    for mass, other in zip(x["masses"], np.roll(x["masses"], 1, axis=0), strict=True):
        helicity = (other / 3.7) ** 2 - 1
        bands = [(mass > low) & (mass < high) for low, high in itertools.pairwise((0, 0.78, 0.9, 1.1, 2.5))]
        places += [band * factor for band in bands for factor in (one, helicity)]
    return np.array([t * place * q for t in times for place in places for q in (one, x["q"])][1:])


def largest_pull(ours, theirs):
    one, other = moments(ours), moments(theirs)
    pulls = (one.mean(axis=1) - other.mean(axis=1)) / np.sqrt((one.var(1) + other.var(1)) / one.shape[1])
    return abs(pulls).max(), len(pulls)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(CASES), metavar="NAME")
    parser.add_argument("-n", "--events", type=int, default=100_000)
    options = parser.parse_args()
    print("| Model | Moments | Largest pull |\n|---|---|---|")
    for name in options.names:
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs = both_samples(decay_text(*CASES[name]), options.events, Path(folder))
        pull, count = largest_pull(ours, theirs)
        print(f"| {name} | {count} | {pull:.1f} |", flush=True)
