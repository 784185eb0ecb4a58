"""Compare the semileptonic, rare and inclusive models with EvtGen's: q², the hadrons' mass and the angles.

    Y4S_PEERS=FOLDER python benchmarks/spectra.py [-n EVENTS] [--keep FOLDER] [CASE ...]

Both generators read the same decay file, without radiation. It gives both the same masses and widths. Each
cell is the p of a two-sample χ² test in 40 equally filled bins. The exit status is 1 if any is below 0.001.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from angles import DSTAR, KSTAR, THRESHOLD, Node, both_trees, decay_text, direction, dot, in_frame, mass
from scipy import stats

from y4s.gen.particles import known_particles

BINS = 40
VARIABLES = "q²", "m(X)", "E(ℓ)", "cos θ_ℓ", "cos θ_X", "χ"
ANTI_KSTAR, D_STAR = "anti-K*0 > K- pi+ VSS", "D*+ > D0 pi+ VSS"
STEPS = "4 0.30 0.55 1.20 0.61 1.6 1.4 2.5 0.9"
KAGAN = "5.2794 4.65 4.8 -0.52 0.9 0.084 200 200"
CHAINS = {
    "GOITY_ROBERTS D π e": ["B- > D+ pi- e- anti-nu_e GOITY_ROBERTS"],
    "GOITY_ROBERTS D π μ": ["B0 > D- pi0 mu+ nu_mu GOITY_ROBERTS"],
    "GOITY_ROBERTS D* π e": ["B- > D*+ pi- e- anti-nu_e GOITY_ROBERTS", D_STAR],
    "GOITY_ROBERTS D* π μ": ["B0 > D*- pi0 mu+ nu_mu GOITY_ROBERTS", DSTAR],
    "VUB e": ["B0 > Xu- e+ nu_e VUB 4.658 1.328 0.22 1 0.28 1"],
    "VUB μ, with weights": [f"B- > Xu0 mu- anti-nu_mu VUB 4.8 1.29 0.22 {STEPS}"],
    "BTOXSGAMMA 1": ["B0 > Xsd gamma BTOXSGAMMA 1"],
    "BTOXSGAMMA 2": ["B0 > Xsd gamma BTOXSGAMMA 2"],
    "BTOXSGAMMA 2 1": [f"B+ > Xsu gamma BTOXSGAMMA 2 1 {KAGAN} 1.0 3.5"],
    "BTOXSGAMMA 4": ["B0 > Xsd gamma BTOXSGAMMA 4 1.8 2.5"],
    "BTOXSLL e": ["B0 > Xsd e+ e- BTOXSLL 4.65 0.2 0.0 0.461"],
    "BTOXSLL μ": ["B- > anti-Xsu mu+ mu- BTOXSLL 4.8 0.2 0.0 0.498"],
    "BTOXSLL μ, five arguments": ["B+ > Xsu mu+ mu- BTOXSLL 4.8 0.2 0.0 0.461 1.2"],
    "BTOXSLL τ": ["anti-B0 > anti-Xsd tau+ tau- BTOXSLL 4.8 0.2 0.0 0.41"],
    "BTOSLLBALL K e": ["B+ > K+ e+ e- BTOSLLBALL"],
    "BTOSLLBALL K τ": ["B- > K- tau+ tau- BTOSLLBALL"],
    "BTOSLLBALL K* e": ["B0 > K*0 e+ e- BTOSLLBALL", KSTAR],
    "BTOSLLBALL K* μ": ["anti-B0 > anti-K*0 mu+ mu- BTOSLLBALL", ANTI_KSTAR],
    "BTOSLLBALL K* τ": ["B0 > K*0 tau+ tau- BTOSLLBALL", KSTAR],
    "BTOSLLBALL 6 π μ": ["B+ > pi+ mu+ mu- BTOSLLBALL 6"],
    "BTOSLLBALL 6 ρ μ": ["B+ > rho+ mu- mu+ BTOSLLBALL 6", "rho+ > pi+ pi0 VSS"],
    **{f"BTOSLLBALL {n} K* μ": [f"B0 > K*0 mu+ mu- BTOSLLBALL {n}", KSTAR] for n in (2, 3, 4, 5, 6, 8)},
    "BTOSLLBALL 4 K τ": ["B+ > K+ tau+ tau- BTOSLLBALL 4"],
    "BTOSLLBALL 7 K μ": ["B+ > K+ mu+ mu- BTOSLLBALL 7"],
    "BTOSLLALI K* μ": ["B0 > K*0 mu+ mu- BTOSLLALI", KSTAR],
    "FLATQ2": ["B- > D(2S)0 mu- anti-nu_mu FLATQ2"],
    "FLATQ2 1": ["B+ > K+ tau+ tau- FLATQ2 1"],
    "LNUGAMMA": ["B- > mu- anti-nu_mu gamma LNUGAMMA 0.35 3.0 5.0 0"],
    "LNUGAMMA, F_A = 0": ["B+ > e+ nu_e gamma LNUGAMMA 1.0 3.0 5.0 1"],
    **{
        f"ISGW2 {meson} {lepton}": [f"B0 > {meson} {lepton}+ nu_{lepton} ISGW2", *decay]
        for meson, lepton, *decay in [
            ("D_0*-", "tau", "D_0*- > anti-D0 pi- PHSP"),
            ("D_1-", "mu", "D_1- > anti-D0 pi- VSS"),
            ("D'_1-", "tau", "D'_1- > D*- pi0 VVS_PWAVE 0 0 0 0 1 0"),
            ("D_2*-", "tau", "D_2*- > anti-D0 pi- TSS"),
            ("D(2S)-", "tau"),
            ("D*(2S)-", "tau", "D*(2S)- > anti-D0 pi- VSS"),
            ("a_0-", "e", "a_0- > eta pi- PHSP"),
            ("a_1-", "tau", "a_1- > eta pi- VSS"),
            ("b_1-", "tau", "b_1- > eta pi- VSS"),
            ("a_2-", "e", "a_2- > eta pi- TSS"),
            ("pi(2S)-", "mu", "pi(2S)- > pi- pi0 PHSP"),
            ("rho(2S)-", "mu", "rho(2S)- > pi- pi0 VSS"),
        ]
    },
}


def with_our_masses(chain: list[str]) -> str:
    """The decay file, in which every alias has y4s's mass, width and range."""
    lines, known = [], known_particles()
    for line in decay_text(chain).splitlines():
        lines.append(line)
        if line.startswith("Alias"):
            _, alias, name = line.split()
            lines.append(f"Particle {alias} {known[name].mass} {known[name].width}")
            if known[name].width:
                low = max(known[name].mass - 2 * known[name].width, 0.3)
                lines += [
                    f"ChangeMassMin {alias} {low}",
                    f"ChangeMassMax {alias} {2 * known[name].mass - low}",
                ]
    return "\n".join([*lines, ""])


def variables(b: Node, photon_last: bool) -> dict[str, np.ndarray]:
    *hadrons, lepton, other = [b.daughters[2], *b.daughters[:2]] if photon_last else b.daughters
    if not hadrons:  # X γ
        return {"m(X)": mass(lepton.p)}
    pair, total = lepton.p + other.p, sum(hadron.p for hadron in hadrons)
    axis, two = direction(total), direction(in_frame(lepton.p, pair))
    found = {"q²": mass(pair) ** 2, "E(ℓ)": lepton.p[:, 0], "cos θ_ℓ": -dot(two, axis)}
    if mass(total).std() > 2e-3:
        found["m(X)"] = mass(total)
    if hadrons[0].daughters or len(hadrons) > 1:
        one = direction(hadrons[0].daughters[0].p if hadrons[0].daughters else in_frame(hadrons[0].p, total))
        found["cos θ_X"] = dot(one, direction(hadrons[0].p) if hadrons[0].daughters else axis)
        across = dot(one, two) - dot(one, axis) * dot(two, axis)
        found["χ"] = np.arctan2(dot(np.cross(one, two), axis), across)
    return found


def p_value(ours: np.ndarray, theirs: np.ndarray) -> float:
    edges = np.quantile(np.concatenate([ours, theirs]), np.linspace(0, 1, BINS + 1))
    return stats.chi2_contingency([np.histogram(sample, edges)[0] for sample in (ours, theirs)]).pvalue


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", help="beginnings of the cases' names; default: all")
    parser.add_argument("-n", "--events", type=int, default=100_000)
    parser.add_argument("--keep", type=Path, help="a folder that keeps EvtGen's events for the next run")
    options, lowest = parser.parse_args(), 1.0
    print(f"| Case | {' | '.join(VARIABLES)} |\n|{'---|' * (len(VARIABLES) + 1)}")
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        for name, chain in CHAINS.items():
            if name.startswith(tuple(options.cases or [""])):
                trees = both_trees(with_our_masses(chain), options.events, folder)
                ours, theirs = (variables(tree, name.startswith("LNUGAMMA")) for tree in trees)
                found = {variable: p_value(values, theirs[variable]) for variable, values in ours.items()}
                cells = (f"{found[variable]:.3f}" if variable in found else "" for variable in VARIABLES)
                print(f"| {name} | {' | '.join(cells)} |", flush=True)
                lowest = min(lowest, *found.values())
    raise SystemExit(int(lowest < THRESHOLD))


if __name__ == "__main__":
    main()
