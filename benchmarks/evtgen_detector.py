"""EvtGen's J/ψ K_S events and our own, through the same detector: the vertex residuals must agree.

Y4S_PEERS=FOLDER python benchmarks/evtgen_detector.py [N]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyhepmc
from evtgen_peer import load_peer

import y4s


def write_hepmc(rows, path):
    with pyhepmc.open(path, "w") as listing:
        for particles in np.split(rows, np.flatnonzero(np.diff(rows["event"])) + 1):
            momenta = [particles[name].copy() for name in ("px", "py", "pz", "e")]
            points = [particles[axis].copy() for axis in "xyz"]
            zeros, status = np.zeros(len(particles)), np.where(particles["daughters"], 2, 1)
            parents = np.column_stack([particles["mother"]] * 2)
            event = pyhepmc.GenEvent(pyhepmc.Units.GEV, pyhepmc.Units.MM)
            event.from_hepevt(
                0, *momenta, zeros, particles["pdg"].copy(), status, parents, None, *points, zeros, False
            )
            listing.write(event)


def residuals(events):
    """(value, error) of the mean and rms within 1 mm, in µm, and of the single-track share, in %."""
    figures, chosen = {}, events[events.selected]
    for side in ("sig", "tag"):
        dz = 1e4 * (chosen[side].z - chosen[side].z_true).to_numpy()
        dz, single = dz[abs(dz) < 1000], 100.0 * (chosen[side].n_tracks == 1).to_numpy()
        figures[f"δz_{side} mean, µm"] = dz.mean(), dz.std() / np.sqrt(len(dz))
        figures[f"δz_{side} rms, µm"] = dz.std(), (dz**2).std() / np.sqrt(len(dz)) / (2 * dz.std())
        figures[f"{side} single-track, %"] = single.mean(), single.std() / np.sqrt(len(single))
    return figures


def main(n_events):
    peer = load_peer()
    with tempfile.TemporaryDirectory() as folder:
        dump, listing = Path(folder) / "events.bin", Path(folder) / "events.hepmc"
        peer.run(n_events, dec=str(Path(__file__).with_name("jpsi-ks.dec")), out=dump)
        write_hepmc(peer.load(dump), listing)
        theirs = residuals(y4s.generate(listing, n_events, seed=1))
    ours = residuals(y4s.generate("jpsi-ks", 4 * n_events, seed=2, settings={"gen.fsr": False}))
    print("| Quantity | EvtGen's events | Ours |\n|---|---|---|")
    for name in ours:
        print(f"| {name} |", *("{:.1f} ± {:.1f} |".format(*figures[name]) for figures in (theirs, ours)))
    lengths = [name for name in ours if "µm" in name]
    return any(abs(ours[name][0] - theirs[name][0]) > max(3, 0.05 * abs(theirs[name][0])) for name in lengths)


if __name__ == "__main__":
    sys.exit(main(int(float(sys.argv[1])) if sys.argv[1:] else 100_000))
