"""Our own model's coefficients, from an unbinned fit of the measured Δt given both true decay times.

No lifetime, Δm or asymmetry enters, so the calibration cannot be tuned to return them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from y4s.core.columns import take
from y4s.core.errors import InputError
from y4s.core.parallel import ordered_map
from y4s.core.records import Columns, Floats
from y4s.fitting.engine.dual import Dual, Number, exp, hypot
from y4s.fitting.resolution import smooth
from y4s.fitting.resolution.components import vertex_density
from y4s.fitting.resolution.parameters import Kinematics, Measurement, ParameterSet
from y4s.fitting.resolution.special import gauss

FEWEST_EVENTS = 500

_BLOCK = 5000  # events, whose arrays stay in the processor's cache
# (events, steps). The long way from the starting values is made on few events.
_STAGES = (20_000, 12), (40_000, 12), (40_000, 12), (100_000, 12), (250_000, 10), (10**9, 10)
_STAGES_FROM_A_SET = (30_000, 12), (100_000, 10), (10**9, 12)
_CURVATURE_EVENTS = 20_000  # enough for Fisher's matrix, which is slow to sum
_CONVERGED = 50.0  # the χ² of the constants from their best values; it is usually below 6
_MORE_ROUNDS = 6
_DAMPING = 1e-3  # of Fisher's diagonal, against long first steps along flat directions
_SMALLEST = 1e-12  # a density below this counts as this, lest one wild event set a tail
_RARE = 1e-4  # this share of the events lies beyond each end of a feature's stored range
# Gaussian priors on the constant, and on each coefficient per standard deviation of its feature. They
# matter only where the events say nothing, as for the shape of a tail that has no weight.
_PRIOR_WIDTHS = dict.fromkeys(["core_stretch", "wide_stretch"], (0.02, 0.005)) | {
    "outlier_log_odds": (2.0, 1.0)
}
_USUAL_PRIOR_WIDTHS = 1.0, 0.3
_TRUST = 10.0  # on the inverse variance of the slopes' priors, about a similar set
_LONGER_LIVED_PRIOR = 0.01
_SCALED = {
    "scale_core": ("core_log_width", "wide_log_width"),
    "scale_shift": ("core_log_length_p",),
    "scale_tail": ("wide_log_odds", "far_log_odds"),
    "scale_outliers": ("outlier_log_odds",),
}
_OUTLIER_WIDTH = 22.0  # ps
_FLIGHT_CORRELATION = 0.02  # the most that a feature may have with a B's true decay time


class _Fit:
    def __init__(
        self, events: Columns, terms: Floats, with_angles: bool, kinematics: Kinematics, threads: int
    ) -> None:
        self.with_angles = with_angles
        self.events, self.terms, self.kinematics, self.threads = events, terms, kinematics, threads
        self.shape = len(smooth.QUANTITIES), len(terms)
        centre, widths = np.zeros(self.shape), np.zeros(self.shape)
        for row, (name, start) in enumerate(smooth.QUANTITIES.items()):
            centre[row, 0] = start
            widths[row, 0], widths[row, 1:] = _PRIOR_WIDTHS.get(name, _USUAL_PRIOR_WIDTHS)
        self.centre, self.prior = centre.ravel(), widths.ravel() ** -2.0

    def centre_on(self, other: ParameterSet, found: Columns) -> None:
        """Start from another set's quantities for these events, and keep to them where those say little."""
        rows = slice(_CURVATURE_EVENTS)
        quantities = smooth.SmoothComponents.of(other, self.kinematics).quantities(take(found, rows))
        targets = np.transpose(list(quantities.values()))
        self.centre = np.linalg.lstsq(self.terms[:, rows].T, targets, rcond=1e-4)[0].T.ravel()
        self.prior.reshape(self.shape)[:, 1:] *= _TRUST

    def _density(self, coefficients: Floats, rows: slice) -> Number:
        """With its derivatives by the quantities."""
        events = take(self.events, rows)
        found = smooth.quantities_of(coefficients.reshape(self.shape), self.terms[:, rows])
        quantities = {name: Dual(column, {name: 1.0}) for name, column in found.items()}
        true, total = events["sig_t_true"] - events["tag_t_true"], events["sig_t_true"] + events["tag_t_true"]
        wrong_r = np.where(events["q"] * events["tag_pdg"] < 0, events["r"], 0.0)
        parts, density = smooth.mixture_of(quantities, events["dt_err"], wrong_r), 0.0
        flights = smooth.flights_of(quantities, events, self.kinematics, self.with_angles)
        # A poor cos θ spreads c alone. A B's sideways flight moves each vertex on its own, so it spreads a as
        # much. The fits leave that half out, which is a factor on Δt with a mean of 1: it moves S by 0.0004.
        lever = np.sqrt(total**2 + smooth.knows_angle(events) * true**2)
        for (weight, part), (a, c, _, spread) in zip(parts, flights, strict=True):
            # The spread is a Gaussian here. The fits take two points with its variance, which is what counts.
            blurred = part._replace(sigma=hypot(part.sigma, spread * lever))
            density = density + vertex_density(a * true + c * total - events["dt"], [(weight, blurred)])
        odds = exp(quantities["outlier_log_odds"])
        return (density + odds * gauss(events["dt"], _OUTLIER_WIDTH)) / (1.0 + odds) + _SMALLEST

    def _scores(self, coefficients: Floats, rows: slice) -> tuple[float, Floats]:
        """−ln L of these events, and each one's derivatives of ln L by the quantities."""
        density = self._density(coefficients, rows)
        scores = np.array([density.partials.get(name, 0.0) / density.value for name in smooth.QUANTITIES])
        return -np.log(density.value).sum(), scores

    def _summed(self, of_block: Callable[[slice], Floats], size: int) -> Any:
        blocks = [slice(start, min(start + _BLOCK, size)) for start in range(0, size, _BLOCK)]
        return sum(ordered_map(of_block, blocks, self.threads))

    def _value_and_gradient(self, coefficients: Floats, size: int) -> tuple[float, Floats]:
        def of_block(rows: slice) -> Floats:
            value, scores = self._scores(coefficients, rows)
            return np.append(value, -scores @ self.terms[:, rows].T)

        sums, offsets = self._summed(of_block, size), coefficients - self.centre
        return sums[0] + 0.5 * self.prior @ offsets**2, sums[1:] + self.prior * offsets

    def information(self, coefficients: Floats, size: int) -> Floats:
        """Fisher's matrix. The few events with large scores all count; of the others, a sample does."""

        def of_block(rows: slice) -> Floats:
            scores, terms = self._scores(coefficients, rows)[1], self.terms[:, rows]
            relative = scores / (scores.std(axis=1, keepdims=True) + _SMALLEST)
            order = np.argsort(-(relative**2).sum(axis=0) * (terms**2).sum(axis=0))
            step = -(-size // _CURVATURE_EVENTS)
            largest, others = order[: len(order) // (2 * step)], order[len(order) // (2 * step) :: step]
            scores = np.hstack([scores[:, largest], scores[:, others] * np.sqrt(step)])
            each = (scores[:, None] * terms[:, np.append(largest, others)]).reshape(len(coefficients), -1)
            return each @ each.T

        return self._summed(of_block, size) + np.diag(self.prior)

    def improved(self, start: Floats, size: int, steps: int) -> Floats:
        """L-BFGS on the first `size` events, in coordinates that make Fisher's matrix the identity."""
        matrix = self.information(start, size)
        axes = np.linalg.inv(np.linalg.cholesky(matrix + _DAMPING * np.diag(matrix.diagonal()))).T

        def whitened(y: Floats) -> tuple[float, Floats]:
            value, gradient = self._value_and_gradient(start + axes @ y, size)
            return value, gradient @ axes

        options: Any = {"maxfun": steps, "maxcor": steps, "ftol": 0.0}
        return start + axes @ minimize(whitened, 0 * start, jac=True, method="L-BFGS-B", options=options).x

    def converged(self, coefficients: Floats, size: int) -> tuple[Floats, Floats]:
        """Go on while the constants, which set the biases, are far from their best."""
        constants = slice(None, None, self.shape[1])
        for _ in range(_MORE_ROUNDS):
            information = self.information(coefficients, size)[constants, constants]
            gradient = self._value_and_gradient(coefficients, size)[1][constants]
            if gradient @ np.linalg.solve(information, gradient) < _CONVERGED:
                return coefficients, information
            coefficients = self.improved(coefficients, size, _STAGES[-1][1])
        raise InputError("The calibration did not converge: the model does not describe these residuals.")


def calibrate_smooth(
    form: Any,
    events: Columns,
    kinematics: Kinematics,
    threads: int = 1,
    like: ParameterSet | None = None,
    **about: Any,
) -> ParameterSet:
    """From selected events with the form's columns and TRUTH. `about` gives the set's `source` and so on.

    `like` is a set of the same form for a similar detector or decay. It saves steps, and lessens the noise.
    """
    size = len(events["dt"])
    if size < FEWEST_EVENTS:
        raise InputError(f"A calibration needs {FEWEST_EVENTS} selected events, and there are {size}.")
    # Shuffled, so that the first events stand for all of a mixture of decays.
    order = np.random.default_rng(0).permutation(size)
    events = {name: events[name][order] for name in (*smooth.COLUMNS[form], *smooth.TRUTH)}
    events["dt_err"] = smooth.SmoothComponents(form, {}, np.zeros(0), kinematics).dt_error(events)
    found, times = smooth.features(form, events, events["dt_err"]), _relative_times(events)
    ranges = {name: _rounded(np.quantile(column, [_RARE, 1 - _RARE])) for name, column in found.items()}
    ranges = {n: ends for n, ends in ranges.items() if n == "constant" or _is_usable(found[n], ends, times)}
    terms = np.array([np.clip(found[name], low, high) for name, (low, high) in ranges.items()])
    mean, width = terms.mean(axis=1), terms.std(axis=1)
    mean[0], width[0] = 0.0, 1.0
    terms = (terms - mean[:, None]) / width[:, None]

    fit = _Fit(events, terms, smooth.has_angles(ranges), kinematics, threads)
    if like is not None:
        fit.centre_on(like, found)
    del found
    best = fit.centre
    with threadpool_limits(1, user_api="blas"):  # more would change the rounding, and so the path
        for most, steps in _STAGES if like is None else _STAGES_FROM_A_SET:
            best = fit.improved(best, min(size, most), steps)
        best, information = fit.converged(best, size)
    errors = _scale_errors(information)
    coefficients = best.reshape(fit.shape)
    coefficients[list(smooth.QUANTITIES).index("longer_lived")] = _longer_lived(terms, times)
    coefficients /= width
    coefficients[:, 0] -= coefficients @ mean
    parameters = {name: Measurement(value=1.0, error=error) for name, error in errors.items()}
    return ParameterSet(
        form=form,
        kinematics=kinematics,
        parameters=parameters | {"sigma_ol": Measurement(value=_OUTLIER_WIDTH)},
        features=ranges,
        coefficients=dict(zip(smooth.QUANTITIES, map(_rounded, coefficients), strict=True)),
        **about,
    )


def _relative_times(events: Columns) -> Floats:
    """Each B's true decay time over the mean of its species, less 1: a row for each side."""
    times, species = np.array([events["sig_t_true"], events["tag_t_true"]]), 1 * (events["sig_charge"] != 0)
    means = np.bincount(species, times.mean(axis=0)) / np.maximum(np.bincount(species), 1)
    return times / means[species] - 1.0


def _is_usable(feature: Floats, ends: list[float], times: Floats) -> bool:
    """It must vary, and know little of how far a B flew, unlike a vertex's quality under an IP constraint.

    `longer_lived` describes a weak correlation well enough. A strong one would change with the lifetime.
    """
    if not ends[0] < ends[1]:
        return False
    correlations = np.corrcoef(feature, times)[0, 1:]
    return bool(abs(correlations).max() < max(_FLIGHT_CORRELATION, 4.0 / np.sqrt(len(feature))))


def _longer_lived(terms: Floats, times: Floats) -> Floats:
    """A regression with a mean of zero. Without it τ is low, as long-lived events have less weight."""
    ridge = np.eye(len(terms)) * times.mean(axis=0).var() / _LONGER_LIVED_PRIOR**2
    return np.linalg.solve(terms @ terms.T + ridge, terms @ times.mean(axis=0))


def _scale_errors(information: Floats) -> dict[str, float]:
    """Each scale parameter moves the constants of some quantities; their errors are those of a joint fit."""
    moves = np.array([[name in moved for name in smooth.QUANTITIES] for moved in _SCALED.values()], float)
    covariance = np.linalg.inv(moves @ information @ moves.T)
    return dict(zip(_SCALED, _rounded(np.sqrt(covariance.diagonal())), strict=True))


def _rounded(numbers: Floats) -> list[float]:
    return [float(f"{number:.6g}") for number in numbers]
