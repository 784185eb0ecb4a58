"""Continuum suppression: trees that tell a B pair from two jets, by the shape of the rest of the event.

No input holds a vertex, a flavour or the size of the candidate's momenta, so the score can learn neither Δt
nor M_bc and ΔE. That is why R2, which has the candidate's own momenta, is not among them.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from y4s.core.records import Columns, Floats, Records
from y4s.tagging import archive
from y4s.tagging.trees import Inputs, Trees

FORMAT, COMMAND = 1, "train-continuum"
SHAPE_VARIABLES = ("cos_thrust", "cos_thrust_beam", "rest_thrust", "rest_r2", "rest_p2", "rest_in_cone")
# Small trees, as a rare decay's continuum gives few candidates to learn from.
_OPTIONS = {
    "max_iter": 80,
    "max_depth": 3,
    "learning_rate": 0.1,
    "min_samples_leaf": 40,
    "class_weight": "balanced",
}


def inputs_of(shapes: Records, columns: Columns) -> Inputs:
    """The shapes, and the B's polar angle, which follows sin²θ for a true one."""
    return np.array(
        [*(shapes[name] for name in SHAPE_VARIABLES), np.abs(columns["sig_cos_theta"])], np.float32
    )


@dataclass(frozen=True)
class Suppression:
    about: dict[str, Any]  # "detector", "detector_id", and how it was trained
    trees: Trees
    sha256: str = ""  # of the file that it came from

    @classmethod
    def train(cls, signal: Inputs, continuum: Inputs, about: dict[str, Any], threads: int) -> Self:
        inputs = np.concatenate([signal, continuum], axis=1)
        inputs[np.isnan(inputs).all(axis=1)] = 0.0  # the B's direction, where a neutrino is missing
        is_signal = np.arange(inputs.shape[1]) < signal.shape[1]
        return cls(about, Trees.train(inputs, is_signal, None, threads, **_OPTIONS))

    def score(self, inputs: Inputs) -> Floats:
        """The chance of a B pair, where those are as many as continuum events."""
        return 1.0 / (1.0 + np.exp(-self.trees.score(inputs)))

    def save(self, path: Path) -> None:
        archive.save(path, self.about | {"format": FORMAT, "command": COMMAND}, self.trees.arrays())

    @classmethod
    def load(cls, path: Path) -> "Suppression":
        def parse(about: dict[str, Any], arrays: archive.Arrays, sha256: str) -> Suppression:
            return cls(about, Trees.from_arrays(arrays, len(SHAPE_VARIABLES) + 1), sha256)

        return archive.load(path, {}, FORMAT, COMMAND, parse)
