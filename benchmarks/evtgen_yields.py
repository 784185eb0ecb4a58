"""Compares generic B decays and radiation with EvtGen's: the tables of docs/evtgen.md.

Y4S_PEERS=folder python benchmarks/evtgen_yields.py [-n 200000] [--keep folder]
"""

import argparse
import tempfile
import tomllib
from collections.abc import Callable, Iterator
from functools import partial
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import numpy as np
from evtgen_peer import load_peer
from scipy import integrate

from y4s.core.beams import Beams
from y4s.core.constants import ALPHA_QED, M_ELECTRON, M_MUON
from y4s.core.records import Floats, Integers, Records
from y4s.gen.generator import Generator
from y4s.gen.settings import GenSettings

M_JPSI = 3.0969  # GeV
BATCHES = 20  # whose scatter gives the statistical errors
PHOTON, B_MESONS, CHARGED = 22, (511, 521), (11, 13, 211, 321, 2212)
LONG_LIVED = (310, 130, 3122, 3112, 3222, 3312, 3322, 3334)  # their descendants are left out
WEAK_CHARM = (411, 421, 431, 4122, 4132, 4232)

# name: PDG code, tolerance, measured yield per B (PDG 2026; K_S and K_L are half its K⁰).
# A yield between EvtGen's and the measured one passes too.
YIELDS = {
    "D⁰": (421, 0.05, 0.646), "D⁺": (411, 0.05, 0.233), "D*⁺": (413, 0.05, 0.225), "D*⁰": (423, 0.05, 0.260),
    "D_s": (431, 0.05, 0.106), "Λc": (4122, 0.15, 0.0353), "J/ψ": (443, 0.05, 0.01094),
    "K⁺": (321, 0.05, 0.789), "K_S": (310, 0.05, 0.32), "K_L": (130, 0.05, 0.32), "π⁺": (211, 0.05, 3.58),
    "π⁰": (111, 0.05, 2.35), "p": (2212, 0.15, 0.080), "Λ": (3122, 0.15, 0.040),
    "e": (11, 0.05, None), "μ": (13, 0.05, None),
}  # fmt: skip
MOMENTA = {"D⁰": 421, "D⁺": 411, "K⁺": 321, "π⁺": 211}
MORE_YIELDS = {
    "γ": 22, "η": 221, "η′": 331, "ρ⁰": 113, "ρ⁺": 213, "ω": 223, "φ": 333, "K*⁰": 313, "K*⁺": 323,
    "D_s*": 433, "η_c": 441, "τ": 15, "n": 2112, "Δ⁺⁺": 2224, "Σ⁺": 3222, "Ξ⁻": 3312, "Σc⁰": 4112,
    "Ξc⁰": 4132, "Ξc⁺": 4232,
}  # fmt: skip
MORE_MOMENTA = {
    "D*⁺": 413, "D_s": 431, "Λc": 4122, "J/ψ": 443, "K_S": 310, "π⁰": 111, "γ": 22, "p": 2212, "Λ": 3122,
}  # fmt: skip

# Left alone, Pythia mixes a B⁰ a second time inside its quark-level decays.
NO_SECOND_MIXING = "PythiaBothParam ParticleDecays:mixB=off\nEnd\n"

# name: parent, its PDG code, its line, tolerance on the share more than 50 MeV below the peak
RADIATING = {
    "J/ψ → e⁺e⁻": ("J/psi", 443, "e+ e- VLL", 0.10),
    "J/ψ → μ⁺μ⁻": ("J/psi", 443, "mu+ mu- VLL", None),
    "D⁰ → K⁻π⁺": ("D0", 421, "K- pi+ PHSP", None),
    "D⁺ → K⁻π⁺π⁺": ("D+", 411, "K- pi+ pi+ PHSP", None),
    "D⁰ → K⁻e⁺ν": ("D0", 421, "K- e+ nu_e PHSP", None),
}
PARTNERS = {"J/psi": "K_L0", "D0": "K_L0", "D+": "pi-"}


class Figure(NamedTuple):
    value: float
    tolerance: float | None = None
    measured: float | None = None


class Events:
    """Particles of whole events, from either generator; every event starts with its Υ(4S)."""

    def __init__(self, rows: Records) -> None:
        is_root = rows["mother"] < 0
        self.count = int(is_root.sum())
        self.event = np.cumsum(is_root) - 1
        root = np.flatnonzero(is_root)[self.event]
        self.mother = root + np.maximum(rows["mother"], 0)
        self.pdg, self.code = rows["pdg"], np.abs(rows["pdg"])
        self.p4 = np.stack([rows[name] for name in ("e", "px", "py", "pz")])
        energy = _minkowski(self.p4, self.p4[:, root]) / _mass(self.p4[:, root])
        self.p_cms = np.sqrt(np.maximum(energy**2 - _mass(self.p4) ** 2, 0.0))

    def below(self, ancestors: Integers) -> Integers:
        """Which particles descend from one in the mask."""
        found = ancestors[self.mother]
        while (found != (wider := found | found[self.mother])).any():
            found = wider
        return found


def _minkowski(p: Floats, q: Floats) -> Floats:
    return p[0] * q[0] - (p[1:] * q[1:]).sum(axis=0)


def _mass(p: Floats) -> Floats:
    return np.sqrt(np.maximum(_minkowski(p, p), 0.0))


def generic_figures(events: Events) -> dict[str, Figure]:
    """Yields count both charges; momenta are in the Υ(4S) frame, in GeV."""
    prompt = ~events.below(np.isin(events.code, LONG_LIVED))
    code, p, n_b = np.where(prompt, events.code, 0), events.p_cms, 2 * events.count
    from_b = np.isin(events.code[events.mother], B_MESONS)
    leptons = p[np.isin(code, (11, 13)) & from_b]
    charged = np.isin(code, CHARGED)
    multiplicity = np.bincount(events.event[charged], minlength=events.count)
    from_charm = events.below(np.isin(code, WEAK_CHARM))

    figures = {
        f"{name} per B": Figure((code == pdg).sum() / n_b, *rest) for name, (pdg, *rest) in YIELDS.items()
    }
    figures["⟨p⟩ primary lepton"] = Figure(leptons.mean(), 0.03)
    figures |= {f"⟨p⟩ {name}": Figure(p[code == pdg].mean(), 0.03) for name, pdg in MOMENTA.items()}
    figures["charged per event, mean"] = Figure(multiplicity.mean(), 0.02)
    figures["charged per event, rms"] = Figure(multiplicity.std(), 0.05)
    figures["share of charged from weak charm decays"] = Figure(from_charm[charged].mean(), 0.03)
    figures["share of primary leptons above 1.1 GeV"] = Figure((leptons > 1.1).mean(), 0.03)

    figures |= {f"{name} per B": Figure((code == pdg).sum() / n_b) for name, pdg in MORE_YIELDS.items()}
    figures |= {f"⟨p⟩ {name}": Figure(p[code == pdg].mean()) for name, pdg in MORE_MOMENTA.items()}
    figures |= {f"rms p {name}": Figure(p[code == pdg].std()) for name, pdg in MOMENTA.items()}
    figures["π⁺ below 0.2 GeV per B"] = Figure((p[code == 211] < 0.2).sum() / n_b)
    figures["π⁺ above 1.5 GeV per B"] = Figure((p[code == 211] > 1.5).sum() / n_b)
    for b_name, b in (("B⁰", 511), ("B⁺", 521)):
        # +1 below a b̄ quark, −1 below a b quark
        flavour = events.below(events.pdg == b).astype(int) - events.below(events.pdg == -b)
        signed = flavour * np.sign(events.pdg) * code
        for name, pdg in (("K⁺", 321), ("K⁻", -321), ("D̄⁰", -421), ("D⁰", 421), ("D⁻", -411), ("D⁺", 411)):
            figures[f"{b_name} → {name} X"] = Figure((signed == pdg).sum() / (events.code == b).sum())
    return figures


def radiation_figures(events: Events, name: str) -> dict[str, Figure]:
    _, pdg, _, tolerance = RADIATING[name]
    parents = np.flatnonzero((events.code == pdg) & np.isin(events.code[events.mother], B_MESONS))
    photons = events.code == PHOTON
    radiated = np.stack([np.bincount(events.mother[photons], k[photons], len(photons)) for k in events.p4])
    loss = _mass(events.p4[:, parents]) - _mass((events.p4 - radiated)[:, parents])
    return {
        f"{name}, mass loss > {cut} MeV": Figure((loss > cut / 1000).mean(), tolerance if cut == 50 else None)
        for cut in (10, 50, 300)
    }


def radiating_decay(name: str) -> str:
    parent, _, line, _ = RADIATING[name]
    return (
        f"Decay Upsilon(4S)\n1 B0 anti-B0 VSS;\nEnddecay\n"
        f"Decay B0\n1 {parent} {PARTNERS[parent]} PHSP;\nEnddecay\n"
        f"Decay anti-B0\n1 {parent} {PARTNERS[parent]} PHSP;\nEnddecay\n"
        f"Decay {parent}\n1 {line};\nEnddecay\nDecay K_L0\nEnddecay\nEnd\n"
    )


def our_batches(decay: str | Path, n: int, fsr: bool) -> Iterator[Events]:
    detector = tomllib.loads(
        (resources.files("y4s.detector") / "data" / "belle-svd1.toml").read_text("utf-8")
    )
    generator = Generator(decay, Beams(**detector["beams"]), GenSettings(fsr=fsr))
    for batch in range(BATCHES):
        yield Events(generator.generate(1, batch * (n // BATCHES), n // BATCHES)[0].rows)


def evtgen_batches(decay: Path, n: int, fsr: bool) -> Iterator[Events]:
    peer, dump = load_peer(), decay.with_suffix(f".{n}.bin")
    if not dump.exists():
        peer.run(n, str(decay), str(dump.with_suffix(".part")), photos=fsr)
        dump.with_suffix(".part").rename(dump)
    rows = peer.load(dump)
    starts = np.flatnonzero(rows["mother"] < 0)
    return map(Events, np.split(rows, starts[n // BATCHES :: n // BATCHES][: BATCHES - 1]))


def qed_tail(lepton: float, loss: float = 0.05) -> float:
    """The share of J/ψ → ℓℓ with a photon that takes more mass: first order, exponentiated."""

    def spectrum(x: float) -> float:
        return ALPHA_QED / np.pi * (1 + (1 - x) ** 2) / x * (np.log(M_JPSI**2 * (1 - x) / lepton**2) - 1)

    lowest, highest = 1 - (1 - loss / M_JPSI) ** 2, 1 - (2 * lepton / M_JPSI) ** 2
    return 1 - np.exp(-integrate.quad(spectrum, lowest, highest)[0])


def verdict(ours: float, theirs: float, figure: Figure) -> str:
    if figure.tolerance is None:
        return ""
    if abs(ours / theirs - 1) <= figure.tolerance:
        return f"within {figure.tolerance:.0%}"
    if figure.measured and min(figure.measured, theirs) <= ours <= max(figure.measured, theirs):
        return f"towards the measured {figure.measured}"
    return f"**outside {figure.tolerance:.0%}**"


def compare(
    ours: Iterator[Events], theirs: Iterator[Events], measure: Callable[[Events], dict[str, Figure]]
) -> None:
    """Print a table row for each figure."""
    samples = [[measure(events) for events in batches] for batches in (ours, theirs)]
    for name, figure in samples[0][0].items():
        values = np.array([[batch[name].value for batch in sample] for sample in samples])
        (our, their), errors = values.mean(axis=1), values.std(axis=1, ddof=1) / np.sqrt(BATCHES)
        error = np.hypot(errors[0], errors[1] * our / their) / their
        difference = f"{100 * (our / their - 1):+.1f} ± {100 * error:.1f}"
        print(f"| {name} | {our:.4g} | {their:.4g} | {difference} | {verdict(our, their, figure)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("-n", "--events", type=int, default=200_000, help="generic events; 0 skips them")
    parser.add_argument("--radiating", type=int, default=50_000, help="events of each radiating decay")
    parser.add_argument("--keep", type=Path, help="a folder that keeps EvtGen's events for the next run")
    options = parser.parse_args()
    header = "\n| | y4s | EvtGen | difference, % | goal |\n|---|---|---|---|---|"
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        if n := options.events:
            print(header)
            (decay := folder / "generic.dec").write_text(NO_SECOND_MIXING)
            compare(our_batches("generic", n, False), evtgen_batches(decay, n, False), generic_figures)
        if n := options.radiating:
            print(header)
            for i, name in enumerate(RADIATING):
                (decay := folder / f"radiating-{i}.dec").write_text(radiating_decay(name))
                measure = partial(radiation_figures, name=name)
                compare(our_batches(decay, n, True), evtgen_batches(decay, n, True), measure)
            print(f"\nQED, mass loss > 50 MeV: e⁺e⁻ {qed_tail(M_ELECTRON):.4f}, μ⁺μ⁻ {qed_tail(M_MUON):.4f}")


if __name__ == "__main__":
    main()
