"""The posterior of Eq. (18), by importance sampling."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import ndimage, special

from y4s.core.columns import joined, take
from y4s.core.errors import InputError
from y4s.core.records import Floats
from y4s.fitting.ckm.amplitude import AmplitudeScan
from y4s.fitting.ckm.densities import Density
from y4s.fitting.ckm.inputs import HADRONIC, Knowledge
from y4s.fitting.ckm.theory import ETA_RANGE, LEVERS, RHO_RANGE, angles, predictions

MAX_NOISE = 0.02  # of an error
_BATCH = 16_384  # small enough for the processor's cache
_MAX_DRAWS_PER_SAMPLE = 100
_MAX_ADAPTATIONS = 12
_UNIFORM_SHARE = 0.05  # of the draws, so that no far solution is missed
_LEAST_SHARE = 0.1  # of the others, on each side of β = 45°
_NU = 4  # the proposal's degrees of freedom
_AREA = (RHO_RANGE[1] - RHO_RANGE[0]) * (ETA_RANGE[1] - ETA_RANGE[0])
_RESOLVED_PULL = 3.2  # the draws tell little of a farther tail
_LEVELS = 0.025, 0.15866, 0.5, 0.84134, 0.975


@dataclass(frozen=True)
class Estimate:
    value: float  # the mean
    error: float  # the standard deviation
    median: float
    interval_68: tuple[float, float]  # central
    interval_95: tuple[float, float]
    noise: float  # the Monte Carlo error of the mean


@dataclass(frozen=True)
class Posterior:
    """Weighted draws of every observable and hadronic input. The weights add up to 1."""

    samples: dict[str, Floats]
    weights: Floats

    @property
    def effective_size(self) -> float:
        return _effective_size(self.weights)

    @cached_property
    def noise(self) -> float:
        """The largest Monte Carlo error of any mean, as a share of that quantity's error."""
        moments = map(self._moments, self.samples)
        return max([self.effective_size**-0.5, *(noise / error for _, error, noise in moments if error)])

    @property
    def reaches_edge(self) -> bool:
        """Of the prior; η̄ = 0 does not count."""
        rho, eta = self.samples["rho_bar"], self.samples["eta_bar"]
        at_edge = (rho < RHO_RANGE[0] + 0.02) | (rho > RHO_RANGE[1] - 0.02) | (eta > ETA_RANGE[1] - 0.02)
        return bool(self.weights[at_edge].sum() > 1e-3)

    def _moments(self, name: str) -> tuple[float, float, float]:
        x, w = self.samples[name], self.weights
        squares = (x - (mean := float(w @ x))) ** 2
        return mean, math.sqrt(w @ squares), math.sqrt(w**2 @ squares)

    def estimate(self, name: str) -> Estimate:
        x, w, (mean, error, noise) = self.samples[name], self.weights, self._moments(name)
        order = np.argsort(x)
        q = np.interp(_LEVELS, np.cumsum(w[order]) - w[order] / 2, x[order]).tolist()
        return Estimate(mean, error, q[2], (q[1], q[3]), (q[0], q[4]), noise)

    def pull(self, name: str, measured: Density) -> float:
        """Input minus the nearest solution's prediction, as the σ of its tail probability."""
        return min((part._pull(name, measured) for _, part in self.solutions), key=abs)

    def _pull(self, name: str, measured: Density) -> float:
        distance = measured.value - self.samples[name]
        below = special.ndtr(distance / measured.width) if measured.width else distance > 0
        if abs(pull := float(special.ndtri(np.clip(self.weights @ below, 0, 1)))) < _RESOLVED_PULL:
            return pull
        mean, error, _ = self._moments(name)
        gaussian = abs(measured.value - mean) / (math.hypot(measured.width, error) or 1.0)
        return math.copysign(max(gaussian, _RESOLVED_PULL), pull)

    @cached_property
    def solutions(self) -> list[tuple[float, "Posterior"]]:
        """Each separate region that holds 1% or more, with its probability; the most probable first."""
        apex = self.samples["rho_bar"], self.samples["eta_bar"]
        row, column = (np.digitize(x, np.linspace(x.min(), x.max(), 39)) for x in apex)
        cells = np.bincount(40 * row + column, self.weights, 1600).reshape(40, 40)
        rising = np.sort(cells, axis=None)
        occupied = cells >= rising[np.searchsorted(np.cumsum(rising), 0.005)]
        labels = ndimage.label(ndimage.binary_dilation(occupied), np.ones((3, 3)))[0][row, column]
        shares = np.bincount(labels, self.weights)
        found = [(float(shares[k]), labels == k) for k in np.argsort(-shares) if k and shares[k] >= 0.01]
        if len(found) < 2:
            return [(1.0, self)]
        return [(p, Posterior(take(self.samples, rows), self.weights[rows] / p)) for p, rows in found]


@dataclass(frozen=True)
class _Student:
    """A Student density in the side R_t and the angle β, along which narrow bands run."""

    mean: Floats
    root: Floats  # of the covariance

    @classmethod
    def like(cls, points: Floats, weights: Floats) -> "_Student":
        covariance = np.cov(points, aweights=weights, ddof=0) + 1e-12 * np.eye(2)
        return cls(
            np.average(points, axis=1, weights=weights), np.asarray(np.linalg.cholesky(covariance), float)
        )

    def draw(self, rng: np.random.Generator, n: int) -> Floats:
        """ρ̄ and η̄ of the draws that fall within the prior."""
        steps = rng.normal(size=(2, n)) * np.sqrt(_NU / rng.chisquare(_NU, n))
        side, beta = self.mean[:, None] + self.root @ steps
        x, y = 1 - side * np.cos(beta), side * np.sin(beta)
        inside = (side > 0) & (beta > 0) & (beta < math.pi / 2) & (x > RHO_RANGE[0]) & (y < ETA_RANGE[1])
        return np.array([x[inside], y[inside]])

    def density(self, points: Floats) -> Any:
        """Per unit of ρ̄ and η̄."""
        distance2 = ((np.linalg.inv(self.root) @ (points - self.mean[:, None])) ** 2).sum(axis=0)
        return (1 + distance2 / _NU) ** (-1 - _NU / 2) / (math.tau * np.linalg.det(self.root) * points[0])


_Proposal = list[tuple[int, _Student]]  # each with its number of draws; the rest of a batch is uniform


def _draw(proposal: _Proposal, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """ρ̄, η̄ and the log of their density."""
    n_uniform = _BATCH - sum(n for n, _ in proposal)
    uniform = np.array([rng.uniform(*ends, n_uniform) for ends in (RHO_RANGE, ETA_RANGE)])
    rho, eta = np.hstack([uniform, *(student.draw(rng, n) for n, student in proposal)])
    points, flat = polar(rho, eta), np.full(len(rho), n_uniform / _AREA)
    return rho, eta, np.log(sum((n * student.density(points) for n, student in proposal), flat))


def polar(rho: Floats, eta: Floats) -> Floats:
    """The side R_t, and β in radians."""
    return np.array([np.sqrt((1 - rho) ** 2 + eta**2), np.arctan2(eta, 1 - rho)])


def _effective_size(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


def _weights(log_weights: Floats) -> Floats:
    if not np.isfinite(highest := log_weights.max()):
        raise InputError("The constraints exclude each other: no point (ρ̄, η̄) meets them all.")
    return np.exp(log_weights - highest)


@np.errstate(all="ignore")  # a negative ε_K, say, which gets no weight
def _weigh(
    knowledge: Knowledge, rho: Floats, eta: Floats, rng: np.random.Generator
) -> tuple[dict[str, Floats], Floats]:
    """Draw the inputs at each point; give the observables and the log-likelihood."""
    x: dict[str, Any] = {name: prior.draw(rng, len(rho)) for name, prior in knowledge.priors.items()}
    x["full_V_ts"] = knowledge.full_v_ts
    predicted, log_likelihood = angles(rho, eta) | predictions(rho, eta, x), np.zeros(len(rho))
    for name, measured in knowledge.constraints.items():
        if isinstance(measured, AmplitudeScan):
            measured = measured.signal or measured
        lever, power = LEVERS.get(name, ("", 1))
        prior = knowledge.priors.get(lever)
        if (
            prior is None
            or isinstance(measured, AmplitudeScan)
            or measured.width / measured.value > power * prior.width / prior.value
        ):
            log_likelihood += measured.log_density(predicted[name])
            continue
        # Few draws would hit so narrow a measurement. Change variables: draw its true value, solve for the
        # lever, and weigh by the lever's prior and the Jacobian.
        true = measured.draw(rng, len(rho))
        x[lever] = x[lever] * (true / predicted[name]) ** (1 / power)
        log_likelihood += prior.log_density(x[lever]) + np.log(x[lever] / true)
        predicted |= predictions(rho, eta, x)
    columns = predicted | {name: x[name] for name in HADRONIC}
    samples = {name: np.broadcast_to(column, rho.shape) for name, column in columns.items()}
    return samples, np.where(np.isnan(log_likelihood), -np.inf, log_likelihood)


def _adapted(knowledge: Knowledge, rng: np.random.Generator) -> _Proposal:
    """Close in on the posterior on each side of β = 45°, since sin 2β has a solution on both.

    A power of the likelihood below 1 keeps enough draws in play meanwhile.
    """
    proposal: _Proposal = []
    before = [0.0, 0.0]
    for _ in range(_MAX_ADAPTATIONS):
        rho, eta, log_density = _draw(proposal, rng)
        log_likelihood = _weigh(knowledge, rho, eta, rng)[1]
        if not (possible := np.isfinite(log_likelihood)).any():
            continue
        points, shares = polar(rho, eta), _weights(log_likelihood - log_density)
        proposal, powers = [], [0.0, 0.0]
        for k in 0, 1:
            if (half := possible & ((points[1] > math.pi / 4) == k)).sum() < 3:
                continue
            for powers[k] in 0.5 ** np.arange(40):
                weights = _weights(powers[k] * log_likelihood[half] - log_density[half])
                if _effective_size(weights) > 50:
                    break
            share = min(max(shares[half].sum() / shares.sum(), _LEAST_SHARE), 1 - _LEAST_SHARE)
            draws = int((1 - _UNIFORM_SHARE) * share * _BATCH)
            proposal.append((draws, _Student.like(points[:, half], weights)))
        if _effective_size(shares) > 100 and all(now <= old for now, old in zip(powers, before, strict=True)):
            break
        before = list(map(max, powers, before))
    return proposal


def sample_posterior(knowledge: Knowledge, size: int, rng: np.random.Generator) -> Posterior:
    """Draw until the sample is worth `size` draws and no mean is noisy; give up at 100 × `size`."""
    proposal, target = _adapted(knowledge, rng), float(size)
    batches: list[dict[str, Floats]] = []
    logs = []
    total = squares = highest = -np.inf  # the logs of Σw, Σw² and the largest w
    for _ in range(math.ceil(_MAX_DRAWS_PER_SAMPLE * size / _BATCH)):
        rho, eta, log_density = _draw(proposal, rng)
        samples, log_weights = _weigh(knowledge, rho, eta, rng)
        log_weights -= log_density
        highest = max(highest, log_weights.max())
        kept = log_weights > highest - 20
        batches.append(take(samples, kept))
        logs.append(log_weights[kept])
        if kept.any():
            weights = np.exp(logs[-1] - highest)
            total = np.logaddexp(total, highest + math.log(weights.sum()))
            squares = np.logaddexp(squares, 2 * highest + math.log(weights @ weights))
            if 2 * total - squares > math.log(target):
                if (posterior := _joined(batches, logs)).noise <= MAX_NOISE:
                    return posterior
                target = 1.3 * posterior.effective_size
    return _joined(batches, logs)


def _joined(batches: list[dict[str, Floats]], logs: list[Floats]) -> Posterior:
    weights = _weights(np.concatenate([*logs, [-np.inf]]))[:-1]
    return Posterior(joined(batches), weights / weights.sum())
