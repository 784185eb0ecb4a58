"""A tagger that reads the true flavour and errs as often as Belle's did. It knows nothing of the event."""

import tomllib
from importlib import resources

import numpy as np
from numpy.typing import NDArray

from y4s.core import random
from y4s.core.jit import kernel
from y4s.core.records import Columns, Floats, Records


@kernel
def _draw(streams: Records, seed: int, first_event: int, flat: Floats) -> None:
    rng = streams[0]
    for i in range(flat.shape[1]):
        random.start(rng, seed, first_event + i, random.TAGGING, 0)
        flat[0, i], flat[1, i] = random.uniform(rng), random.uniform(rng)


class TableTagger:
    def __init__(self) -> None:
        text = (resources.files("y4s.tagging") / "data" / "belle-table.toml").read_text(encoding="utf-8")
        table = tomllib.loads(text)
        self.r_edges, self.w = np.array(table["r_edges"]), np.array(table["w"])
        self.fractions = np.array(table["fractions"]) / sum(table["fractions"])

    def tag(self, tag_pdg: NDArray[np.int32], seed: int, first_event: int) -> Columns:
        flat = np.empty((2, len(tag_pdg)))
        _draw(random.new_streams(), seed, first_event, flat)
        cumulative = np.append(0.0, np.cumsum(self.fractions))
        r = np.interp(flat[0], cumulative, self.r_edges)
        w = self.w[np.digitize(r, self.r_edges[1:-1])]
        q = np.where(flat[1] < w, -np.sign(tag_pdg), np.sign(tag_pdg)).astype(np.int32)
        return {"q": q, "r": r, "w": w, "dw": np.zeros_like(w)}
