"""The table of docs/calorimeter.md: python benchmarks/calorimeter.py"""

import awkward as ak
import numpy as np

import y4s

EVENTS = 50_000
DETECTORS = "belle-svd1", "belle2"


def peak(values: np.ndarray) -> str:
    """In MeV, from a Gaussian within ±2σ."""
    values = 1e3 * values[np.isfinite(values)]
    mean, width = np.median(values), np.subtract(*np.quantile(values, [0.75, 0.25]))
    for _ in range(50):
        core = values[abs(values - mean) < 2 * width]
        mean, width = core.mean(), core.std() / 0.87963  # the rms of a Gaussian that is cut there
    low, high = np.mean(values < mean - 3 * width), np.mean(values > mean + 3 * width)
    return f"{mean:.1f}, {width:.1f}; {low:.1%}, {high:.1%}".replace("-", "−")


def origins(events: ak.Array, clusters: ak.Array) -> ak.Array:
    """Each cluster's particle, as |PDG code|; 0 for beam background."""
    return ak.where(clusters.mc >= 0, abs(events.mc.pdg[clusters.mc]), 0)


def pi0_masses(events: ak.Array) -> np.ndarray:
    photons = events.photons[(origins(events, events.photons) == 22) & (events.photons.e > 0.05)]
    photons["mother"] = events.mc.mother[photons.mc]
    a, b = ak.unzip(ak.combinations(photons[events.mc.pdg[photons.mother] == 111], 2))
    return ak.flatten((a.p4 + b.p4).mass[(a.mother == b.mother) & (a.mc != b.mc)]).to_numpy()


def figures(detector: str) -> dict[str, str]:
    def generate(decay: str, keep: str = "") -> ak.Array:
        settings = {"tagging.tagger": "table"}
        return y4s.generate(decay, EVENTS, seed=1, detector=detector, keep=keep, settings=settings)

    def rates(*kinds: ak.Array) -> str:
        return ", ".join(f"{ak.sum(kind) / EVENTS:.2f}" for kind in kinds)

    generic, klong, rho = (
        generate("generic", "mc,photons,klongs"),
        generate("jpsi-kl", "mc,klongs"),
        generate("dstar-rho"),
    )
    found = {"π⁰ mass: peak, width (MeV); low, high tail": peak(pi0_masses(generic))}
    for name, events in ("dstar-rho", rho), ("jpsi-kl", klong):
        found[f"ΔE in `{name}`: the same"] = peak(events.sig.delta_e[events.selected].to_numpy())
    for least in 20, 100:
        pdg = origins(generic, generic.photons[generic.photons.e > least / 1e3])
        real = (pdg == 22) | (pdg == 11)
        name = f"photons above {least} MeV in a `generic` event: real, from hadrons and muons, from beams"
        found[name] = rates(real, ~real & (pdg > 0), pdg == 0)
    pdg = origins(generic, generic.klongs)
    found["K_L clusters in it: real, from other particles, from beams"] = rates(
        pdg == 130, (pdg != 130) & (pdg > 0), pdg == 0
    )
    own = klong.klongs[(origins(klong, klong.klongs) == 130) & (klong.mc.mother[klong.klongs.mc] == 1)]
    miss = ak.flatten(own.direction.deltaangle(klong.mc.p4[own.mc])).to_numpy()
    found["K_L of `jpsi-kl`: efficiency; rms error in each direction"] = (
        f"{len(miss) / EVENTS:.0%}; {1e3 * np.sqrt(np.mean(miss**2) / 2):.0f} mrad"
    )
    shares = (ak.mean(events.selected) for events in (klong, generate("jpsi-ks")))
    return found | {"selected: `jpsi-kl`, `jpsi-ks`": ", ".join(f"{share:.0%}" for share in shares)}


if __name__ == "__main__":
    columns = [figures(detector) for detector in DETECTORS]
    print("| | " + " | ".join(f"`{name}`" for name in DETECTORS) + " |\n|---|---|---|")
    for row in columns[0]:
        print(f"| {row} | " + " | ".join(column[row] for column in columns) + " |")
