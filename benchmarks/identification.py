"""The figure of docs/identification.md: python benchmarks/identification.py FILE.png"""

import sys

import awkward as ak
import numpy as np
from matplotlib.figure import Figure

import y4s

SPECIES = {"e": 11, "μ": 13, "K": 321, "p": 2212}
AXES = {"p, GeV": np.arange(0.1, 3.1, 0.1), "θ, degrees (p > 1 GeV)": np.arange(17, 151, 7)}
FEWEST = 100  # tracks in a bin


def tracks_of(detector: str) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """The true and the identified species of generic events' tracks, and their values on the two axes."""
    events = y4s.generate("generic", 200_000, seed=1, detector=detector, keep="mc,tracks")
    tracks = events.tracks[events.tracks.mc >= 0]
    columns = abs(events.mc.pdg[tracks.mc]), tracks.identity, tracks.p4.p, tracks.p4.theta
    true, identity, p, theta = (ak.flatten(column).to_numpy() for column in columns)
    return true, identity, [p, np.where(p > 1, np.degrees(theta), 0)]


def main(output: str) -> None:
    figure = Figure(figsize=(9, 6), layout="constrained")
    panels = figure.subplots(2, 2, sharex="col", sharey="row")
    for detector, line in ("belle-svd1", "-"), ("belle2", "--"):
        true, identity, values = tracks_of(detector)
        for column, edges in enumerate(AXES.values()):
            for colour, (name, code) in enumerate(SPECIES.items()):
                for row, members in enumerate((true == code, true == 211)):
                    total = np.histogram(values[column][members], edges)[0]
                    taken = np.histogram(values[column][members & (identity == code)], edges)[0]
                    rate = 100 * taken / np.where((total >= FEWEST) & (taken > 0), total, np.nan)
                    middles, label = (edges[1:] + edges[:-1]) / 2, f"{name}, {detector}"
                    panels[row, column].plot(middles, rate, line, color=f"C{colour}", label=label)
    for panel, label in zip(panels[1], AXES, strict=True):
        panel.set(xlabel=label, yscale="log", ylim=(0.03, 50))
    panels[0, 0].set(ylabel="efficiency by identity, %", ylim=(0, 100))
    panels[1, 0].set(ylabel="pions taken for it, %")
    panels[0, 1].legend(ncols=2, loc="lower center", frameon=False)
    figure.savefig(output, dpi=90)


if __name__ == "__main__":
    main(sys.argv[1])
