"""Pseudo-experiments of DØ's size for the binned fit. They are drawn decay by decay, not from its model."""

import tomllib
from dataclasses import dataclass
from typing import Any

import numpy as np

from y4s.core.constants import C_LIGHT
from y4s.core.records import Floats
from y4s.fitting.engine.result import without_nan
from y4s.fitting.engine.shown import Shown
from y4s.tagging.asymmetry import DILUTIONS, AsymmetryResult, BinnedSample, Component, fit_asymmetry
from y4s.tagging.responses import DecayLength, prompt_shares
from y4s.tagging.settings import DATA

FORMAT = 1


def _pick(rows: list[list[float]], size: int, rng: np.random.Generator) -> Floats:
    values, weights = np.array(rows, float).T
    return rng.choice(values, size, p=weights / weights.sum()).astype(float)


class D0Toys:
    """`changes` replace entries of data/d0-experiment.toml."""

    def __init__(self, **changes: Any) -> None:
        self.setup = setup = (
            tomllib.loads((DATA / "d0-experiment.toml").read_text(encoding="utf-8")) | changes
        )
        self.edges, length = np.array(setup["edges"]), DecayLength(setup["k_factors"], setup["resolution"])
        self._responses = {name: length.response(self.edges, tau) for name, tau in setup["lifetimes"].items()}
        self.truth: dict[str, float] = {name: setup[name] for name in ("delta_m", "f_prompt")}
        for species, stem in DILUTIONS.items():
            self.truth |= {f"{stem}_{k}": value for k, value in enumerate(setup["dilutions"][species], 1)}

    def _counts(self, species: str, size: int, quality: int, rng: np.random.Generator) -> Floats:
        """The unmixed and mixed ones of `size` decays, in each bin of length."""
        setup = self.setup
        if species == "prompt":
            length, asymmetry = rng.normal(0.0, setup["prompt_width"], size), 0.0
        else:
            time = rng.exponential(setup["lifetimes"][species], size)
            visible = C_LIGHT * time / _pick(setup["k_factors"], size, rng)
            length = rng.normal(visible, _pick(setup["resolution"], size, rng))
            asymmetry = setup["dilutions"][species][quality] if species in DILUTIONS else 0.0
            asymmetry *= np.cos(setup["delta_m"] * time) if species == "b0" else 1.0
        unmixed = rng.uniform(-1.0, 1.0, size) < asymmetry
        return np.array([np.histogram(length[rows], self.edges)[0] for rows in (unmixed, ~unmixed)], float)

    def draw(self, seed: int, index: int) -> list[BinnedSample]:
        rng, f_prompt, samples = np.random.default_rng([seed, index]), self.setup["f_prompt"], []
        for name, sample in self.setup["samples"].items():
            shares = {species: (1.0 - f_prompt) * f for species, f in sample["composition"].items()}
            counts = np.zeros((2, len(sample["efficiencies"]), len(self.edges) - 1))
            for quality, efficiency in enumerate(sample["efficiencies"]):
                for species, share in (shares | {"prompt": f_prompt}).items():
                    size = int(rng.poisson(sample["events"] * efficiency * share))
                    counts[:, quality] += self._counts(species, size, quality, rng)
            components = [Component(s, f, self._responses[s]) for s, f in sample["composition"].items()]
            prompt = prompt_shares(self.edges, self.setup["prompt_width"])
            samples.append(BinnedSample(name, self.edges, counts[0], counts[1], components, prompt))
        return samples

    def study(self, n_toys: int, seed: int) -> "D0Study":
        return D0Study(self.truth, [fit_asymmetry(self.draw(seed, index)) for index in range(n_toys)], seed)


@dataclass(frozen=True)
class D0Study(Shown):
    truth: dict[str, float]
    fits: list[AsymmetryResult]
    seed: int

    def summary(self, name: str) -> dict[str, float]:
        """Over the valid fits."""
        values, errors = np.transpose(
            [(fit.values[name], fit.errors[name]) for fit in self.fits if fit.valid]
        )
        pulls = (values - self.truth[name]) / errors
        return {
            "generated": self.truth[name],
            "mean": float(values.mean()),
            "mean_error": float(errors.mean()),
            "pull_mean": float(pulls.mean()),
            "pull_width": float(pulls.std(ddof=1)),
        }

    def to_dict(self) -> dict[str, Any]:
        counts = {"n_toys": len(self.fits), "n_valid": sum(fit.valid for fit in self.fits), "seed": self.seed}
        return without_nan(
            {"format": FORMAT, **counts, "parameters": {n: self.summary(n) for n in self.truth}}
        )

    def plot(self) -> Any:
        """The first toy's fit."""
        return self.fits[0].plot()

    def __str__(self) -> str:
        valid = sum(fit.valid for fit in self.fits)
        lines = [
            f"{valid} valid fits of {len(self.fits)} toys at DØ's size, with seed {self.seed}. "
            f"A pull's mean is known to ± {valid**-0.5:.2f}.",
            " " * 12
            + "".join(f"{word:>12}" for word in ("generated", "mean", "error", "pull mean", "pull width")),
        ]
        rows = (f"  {n:<10}" + "".join(f"{v:12.4f}" for v in self.summary(n).values()) for n in self.truth)
        return "\n".join([*lines, *rows])
