"""Compare angular distributions and Dalitz plots with EvtGen's, one decay chain at a time.

    Y4S_PEERS=FOLDER python benchmarks/angles.py [-n EVENTS] [--keep FOLDER] [CASE ...]

Both generators read the same decay file, without radiation. The first table has two-sample χ² tests of the
usual helicity angles. The second tests each chain as a whole: the means of all products of up to three of its
rotation invariants, with their covariance. That sees correlations and parity-odd terms that projections hide.
The exit status is 1 if any p is below 0.001.
"""

import argparse
import hashlib
import itertools
import re
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from evtgen_peer import load_peer
from scipy import stats

import y4s
from y4s.gen.decays.models.catalogue import MODELS

THRESHOLD = 0.001
BINS = 20
KSTAR, DSTAR = "K*0 > K+ pi- VSS", "D*- > anti-D0 pi- VSS"
PSI, RHO, PIONS = "J/psi > mu+ mu- VLL", "rho+ > pi+ pi0 VSS", "-0.108 0.775 0.149 1.364 0.400"
VV = "0.55 0.9 0.7 0 0.3 -1.2"
HQET2 = "HQET2 1.122 0.906 1.270 0.852"

# Each chain starts with the B's decay. Particles that get no line of their own are left undecayed.
CHAINS = {
    "J/psi K*0": ["B0 > J/psi K*0 SVV_HELAMP 0.159 1.563 0.775 0 0.612 2.712", PSI, KSTAR],
    "D* rho": ["B0 > D*- rho+ SVV_HELAMP 0.317 0.19 0.936 0 0.152 1.47", DSTAR, RHO],
    "J/psi K_S": ["B0 > J/psi K_S0 SVS", PSI],
    "D* l nu": [f"B0 > D*- mu+ nu_mu {HQET2}", DSTAR],
    "D* l nu, conjugate": [f"anti-B0 > D*+ e- anti-nu_e {HQET2}", "D*+ > D+ gamma VSP_PWAVE"],
    "D* tau nu": [f"B0 > D*- tau+ nu_tau {HQET2} 1.15", DSTAR, "tau+ > pi+ anti-nu_tau TAUSCALARNU"],
    "D* tau nu, conjugate": [
        f"anti-B0 > D*+ tau- anti-nu_tau {HQET2} 1.15",
        "D*+ > D0 pi+ VSS",
        "tau- > pi- nu_tau TAUSCALARNU",
    ],
    "D tau nu": ["B0 > D- tau+ nu_tau HQET2 1.13 1.08 1", "tau+ > mu+ nu_mu anti-nu_tau TAULNUNU"],
    "HQET": ["B0 > D*- e+ nu_e HQET 0.92 1.18 0.72", DSTAR],
    "ISGW2 D": ["B0 > D- tau+ nu_tau ISGW2"],
    "ISGW2 D*": ["B0 > D*- tau+ nu_tau ISGW2", DSTAR],
    "ISGW2 D_s": ["B0 > D_s+ D- PHSP", "D_s+ > phi mu+ nu_mu ISGW2", "phi > K+ K- VSS"],
    "SLPOLE": [
        "B0 > D+ pi- PHSP",
        "D+ > anti-K*0 mu+ nu_mu SLPOLE 1 -0.558 0 1 0.85 -0.558 0 1 1.5 -0.79 0 1 0.5 -0.558 0 1",
        "anti-K*0 > K- pi+ VSS",
    ],
    "SLBKPOLE": ["B0 > D0 pi0 PHSP", "D0 > K- mu+ nu_mu SLBKPOLE 1 0.303 1 2.112"],
    "tau to rho": ["B- > tau- anti-nu_tau SLN", "tau- > rho- nu_tau TAUVECTORNU", "rho- > pi- pi0 VSS"],
    "tau to rho, conjugate": ["B+ > tau+ nu_tau SLN", "tau+ > rho+ anti-nu_tau TAUVECTORNU", RHO],
    "tau to e": ["B- > tau- anti-nu_tau SLN", "tau- > e- anti-nu_e nu_tau TAULNUNU"],
    "tau to 2 pi": ["B- > tau- anti-nu_tau SLN", f"tau- > pi- pi0 nu_tau TAUHADNU {PIONS}"],
    "tau to 3 pi": ["B+ > tau+ nu_tau SLN", f"tau+ > pi+ pi+ pi- anti-nu_tau TAUHADNU {PIONS} 1.23 0.4"],
    "tau pair": [
        "B0 > psi(3770) pi0 SVS",
        "psi(3770) > tau- tau+ VLL",  # with τ⁺ first, EvtGen's spins depend on the laboratory axes
        "tau+ > pi+ anti-nu_tau TAUSCALARNU",
        "tau- > pi- nu_tau TAUSCALARNU",
    ],
    **{
        f"SLL {order}": [
            f"B0 > {order} SLL",
            "tau+ > pi+ anti-nu_tau TAUSCALARNU",
            "tau- > pi- nu_tau TAUSCALARNU",
        ]
        for order in ("tau- tau+", "tau+ tau-")
    },
    "SVP_HELAMP": ["B0 > K*0 gamma SVP_HELAMP 1 0 0.3 1", KSTAR],
    "VVS_PWAVE": ["B0 > a_1+ pi- SVS", "a_1+ > rho+ pi0 VVS_PWAVE 0.6 0 0 0 0.5 0.7", RHO],
    "STS, TSS": ["B0 > D_2*- pi+ STS", "D_2*- > anti-D0 pi- TSS"],
    "TVS_PWAVE": ["B0 > D_2*- pi+ STS", "D_2*- > D*- pi0 TVS_PWAVE 0 0 1 0 0 0", DSTAR],
    "VVP": ["B0 > chi_c1 K_S0 SVS", "chi_c1 > J/psi gamma VVP 1 0 0 0 0 0 0 0", PSI],
    "VVPIPI": ["B0 > psi(2S) K_S0 SVS", "psi(2S) > J/psi pi+ pi- VVPIPI", PSI],
    "HELAMP, two vectors": [f"B0 > J/psi K*0 HELAMP {VV}", PSI, KSTAR],
    "HELAMP, tensor": [f"B0 > D*- K_2*+ HELAMP {VV}", DSTAR, "K_2*+ > K+ pi0 TSS"],
    "HELAMP, vector parent": ["B0 > chi_c1 K_S0 SVS", f"chi_c1 > pi- rho+ HELAMP {VV}", RHO],
    "PARTWAVE": [f"B0 > D*- rho+ PARTWAVE {VV}", DSTAR, RHO],
    "PARTWAVE, vector parent": ["B0 > J/psi K_S0 SVS", f"J/psi > rho+ pi- PARTWAVE {VV}", RHO],
    "OMEGA_DALITZ": [f"B0 > omega K*0 SVV_HELAMP {VV}", "omega > pi- pi+ pi0 OMEGA_DALITZ", KSTAR],
    "ETA_DALITZ": ["B0 > eta K_S0 PHSP", "eta > pi- pi+ pi0 ETA_DALITZ"],
    "PHSP": ["B0 > D- pi+ K+ K- pi0 PHSP"],
    **{
        f"D_DALITZ {meson} {final}": [f"B0 > {meson} {other} PHSP", f"{meson} > {final} D_DALITZ"]
        for meson, other, finals in [
            ("D+", "pi-", ["K- pi+ pi+", "K_S0 pi+ pi0", "K+ K- pi+", "K+ pi+ pi-", "pi+ pi+ pi-"]),
            ("D0", "pi0", ["K- pi+ pi0", "K_S0 pi+ pi-", "K_S0 K+ K-", "pi+ pi- pi0"]),
            ("anti-D0", "pi0", ["K_S0 pi+ pi-"]),
            ("D_s+", "pi-", ["K+ K- pi+", "K+ pi+ pi-", "pi+ pi+ pi-"]),
        ]
        for final in finals
    },
}


@dataclass
class Node:
    """A particle of the chain in every event, with its momentum in its mother's rest frame."""

    p: np.ndarray
    daughters: list["Node"] = field(default_factory=list)

    def walk(self) -> Iterator["Node"]:
        yield self
        for daughter in self.daughters:
            yield from daughter.walk()


def decay_text(chain: list[str]) -> str:
    """Every particle is an alias, and so stays undecayed unless the chain gives it a block."""
    lines = [re.fullmatch(rf"(\S+) > (.+?) ((?:{'|'.join(MODELS)})(?: .*)?)", line) for line in chain]
    decays = [line.groups() for line in lines if line]
    first = decays[0][0]
    other = {"B0": "anti-B0", "anti-B0": "B0", "B+": "B-", "B-": "B+"}[first]
    stable = ("pi+", "pi-", "gamma", "K+", "K-", "e+", "e-", "mu+", "mu-", "p+", "anti-p-")
    names = {name for parent, daughters, _ in decays for name in (parent, *daughters.split())}
    alias = {name: name if name in stable or "nu_" in name else f"My{name}" for name in sorted(names)}
    text = [f"Alias {new} {name}" for name, new in alias.items() if new != name]
    text += [f"Decay Upsilon(4S)\n1 My{first} {other} VSS;\nEnddecay", f"Decay {other}\nEnddecay"]
    for parent, daughters, model in decays:
        text.append(f"Decay My{parent}\n1 {' '.join(map(alias.get, daughters.split()))} {model};\nEnddecay")
    return "\n".join([*text, "End\n"])


def mass(p: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(p[:, 0] ** 2 - dot(p[:, 1:], p[:, 1:]), 0))


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", a, b)


def direction(p: np.ndarray) -> np.ndarray:
    return p[:, -3:] / np.linalg.norm(p[:, -3:], axis=1, keepdims=True)


def in_frame(p: np.ndarray, frame: np.ndarray) -> np.ndarray:
    m = mass(frame)
    energy = (p[:, 0] * frame[:, 0] - dot(p[:, 1:], frame[:, 1:])) / m
    return np.column_stack(
        [energy, p[:, 1:] - ((p[:, 0] + energy) / (frame[:, 0] + m))[:, None] * frame[:, 1:]]
    )


def signal_tree(momenta: np.ndarray, mothers: np.ndarray) -> Node:
    """The decayed B, from the particles of events that all have the same layout."""
    n_events = (mothers < 0).sum()
    momenta, mothers = momenta.reshape(n_events, -1, 4), mothers.reshape(n_events, -1)
    assert (mothers == mothers[0]).all()

    def build(index: int, lab: dict[int, np.ndarray]) -> Node:
        below = (
            {i: in_frame(p, lab[index]) for i, p in lab.items() if i > index} if index in mothers[0] else {}
        )
        return Node(lab[index], [build(i, below) for i in np.flatnonzero(mothers[0] == index)])

    return build(1, {i: momenta[:, i] for i in range(momenta.shape[1])})


def both_trees(text: str, n_events: int, folder: Path) -> tuple[Node, Node]:
    file = folder / f"{hashlib.sha256(text.encode()).hexdigest()[:16]}-{n_events}.dec"
    file.write_text(text)
    peer, dump = load_peer(), file.with_suffix(".bin")
    if not dump.exists():
        peer.run(n_events, dec=str(file), out=str(partial := file.with_suffix(".partial")))
        partial.rename(dump)
    theirs = peer.load(dump)
    with warnings.catch_warnings(action="ignore"):  # of the aliases that stay undecayed
        ours = y4s.generate(file, n_events, seed=1, threads=1, stage="gen", settings={"gen.fsr": False}).mc
    return tuple(
        signal_tree(
            np.column_stack([np.ravel(np.asarray(rows[name], float)) for name in ("e", "px", "py", "pz")]),
            np.ravel(np.asarray(rows["mother"])),
        )
        for rows in (ours, theirs)
    )


def helicity_angles(b: Node) -> dict[str, np.ndarray]:
    """Of B → V V, V S or V ℓ ν. For the last, the lepton pair stands for the second vector."""
    first, second, *rest = b.daughters
    axis, one, angles = direction(first.p), direction(first.daughters[0].p), {}
    if rest:
        angles["q²"] = mass(pair := second.p + rest[0].p) ** 2
        second = Node(pair, [Node(in_frame(second.p, pair))])
    angles["cos θ₁"] = dot(one, axis)
    if second.daughters:
        two = direction(second.daughters[0].p)
        angles["cos θ₂"] = -dot(two, axis)
        angles["χ"] = np.arctan2(
            dot(np.cross(one, two), axis), dot(one, two) - dot(one, axis) * dot(two, axis)
        )
    return angles


def histogram_test(ours: np.ndarray, theirs: np.ndarray) -> tuple[float, float]:
    edges = np.histogram_bin_edges(np.concatenate([ours, theirs]), BINS)
    result = stats.chi2_contingency([np.histogram(sample, edges)[0] for sample in (ours, theirs)])
    return result.statistic, result.pvalue


def invariants(b: Node) -> np.ndarray:
    """Energy shares within many-body decays, and the dot and triple products of the directions."""
    decays = [node.daughters for node in b.walk() if node.daughters]
    shares = [d.p[:, 0] / sum(s.p[:, 0] for s in ds) for ds in decays if len(ds) > 2 for d in ds[:-1]]
    axes = [direction(d.p) for ds in decays for d in ds[:-1]]
    dots = [dot(a, c) for a, c in itertools.combinations(axes, 2)]
    triples = [dot(np.cross(a, c), d) for a, c, d in itertools.combinations(axes, 3)]
    return np.column_stack([*shares, *dots, *triples])


def moment_test(ours: np.ndarray, theirs: np.ndarray) -> tuple[float, int, float]:
    """χ², its degrees of freedom and p. Ranks replace the values, so that no moment has heavy tails."""
    ranks = stats.rankdata(np.concatenate([ours, theirs]), axis=0) / len(ours) - 1
    count = ranks.shape[1]
    degree = 6 if count <= 2 else 4 if count <= 5 else 3 if count <= 11 else 2
    powers = [
        c for d in range(1, degree + 1) for c in itertools.combinations_with_replacement(range(count), d)
    ]
    columns = np.ascontiguousarray(ranks.T)
    moments = np.array([np.prod(columns[list(c)], axis=0) for c in powers])
    difference = moments[:, : len(ours)].mean(axis=1) - moments[:, len(ours) :].mean(axis=1)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(moments)) * 2 / len(ours))
    kept = variances > 1e-6 * variances.max()
    chi2 = ((difference @ axes)[kept] ** 2 / variances[kept]).sum()
    return chi2, kept.sum(), stats.chi2.sf(chi2, kept.sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", help="beginnings of the chains' names; default: all")
    parser.add_argument("-n", "--events", type=int, default=100_000)
    parser.add_argument(
        "--keep", type=Path, help="a folder in which EvtGen's events are kept for the next run"
    )
    options = parser.parse_args()
    projections = [f"| Chain | Variable | χ² / {BINS - 1} | p |", "|---|---|---|---|"]
    wholes, lowest = ["| Chain | χ² / ndf | p |", "|---|---|---|"], 1.0
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        for number, (name, chain) in enumerate(CHAINS.items()):
            if not name.startswith(tuple(options.cases or [""])):
                continue
            ours, theirs = both_trees(decay_text(chain), options.events, folder)
            if number < 4:
                for (variable, a), b in zip(
                    helicity_angles(ours).items(), helicity_angles(theirs).values(), strict=True
                ):
                    chi2, p = histogram_test(a, b)
                    projections.append(f"| {name} | {variable} | {chi2:.1f} | {p:.3f} |")
                    lowest = min(lowest, p)
            chi2, ndf, p = moment_test(invariants(ours), invariants(theirs))
            wholes.append(f"| {name} | {chi2:.0f} / {ndf} | {p:.3f} |")
            lowest = min(lowest, p)
    print(*projections, "", *wholes, sep="\n")
    raise SystemExit(int(lowest < THRESHOLD))


if __name__ == "__main__":
    main()
