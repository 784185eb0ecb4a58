"""Our own model's coefficients, from an unbinned fit of the measured Δt given both true decay times.

The likelihood alone spends the model's freedom on the narrow core, where most events are, while a lifetime or
an asymmetry is more sensitive to the tails. So a last step gives extra weight to the scores of those fits.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit
from threadpoolctl import threadpool_limits

from y4s.core.columns import SIDES, take
from y4s.core.errors import InputError
from y4s.core.parallel import ordered_map
from y4s.core.records import Columns, Floats, Integers
from y4s.fitting.engine.dual import Dual, Number, exp, hypot
from y4s.fitting.resolution import smooth
from y4s.fitting.resolution.components import WINDOW, vertex_density
from y4s.fitting.resolution.parameters import Kinematics, Measurement, ParameterSet
from y4s.fitting.resolution.smooth_regressions import regressed, relative
from y4s.fitting.resolution.smooth_scores import scores_of
from y4s.fitting.resolution.special import gauss, gauss_cdf

FEWEST_EVENTS = 500

_BLOCK = 5000  # events, whose arrays stay in the processor's cache
# (events, steps). The long way from the starting values is made on few events.
_STAGES = (20_000, 12), (40_000, 12), (40_000, 12), (100_000, 12), (250_000, 10), (10**9, 10)
_STAGES_FROM_A_SET = (30_000, 12), (100_000, 12), (10**9, 7)
_MORE_STAGES = ((10**9, 10),) * 5  # while the constants, which set the biases, are far from their best
_CURVATURE_EVENTS = 20_000  # enough for Fisher's matrix, which is slow to sum
_CONVERGED = 50.0  # the χ² of the constants from their best values; it is usually below 6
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
_SCALED = {
    "scale_core": ("core_log_width", "wide_log_width"),
    "scale_shift": ("core_log_length_p",),
    "scale_tail": ("wide_log_odds", "far_log_odds"),
    "scale_outliers": ("outlier_log_odds",),
}
_OUTLIER_WIDTH, _OUTLIER_WIDTHS = 30.0, (12.0, 200.0)  # ps: where it starts, and its limits
_NO_DECAYS = 25.0  # ps; no fit learns anything from the shape of the outliers beyond this |Δt|
_SCORE_WEIGHT = 30.0  # of the χ² of the fits' summed scores, beside −2 ln L
_FLIGHT_CORRELATION = 0.02  # the most that a feature may have with a B's true decay time


class _Step(NamedTuple):
    coefficients: Floats
    chi2: float  # of the constants from the likelihood's maximum, before the step
    information: Floats  # Fisher's matrix of the constants


class _Fit:
    def __init__(
        self, events: Columns, terms: Floats, with_angles: bool, kinematics: Kinematics, threads: int
    ) -> None:
        self.with_angles, self.outlier_width = with_angles, _OUTLIER_WIDTH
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
        self.outlier_width = other.values["sigma_ol"]

    def start(self) -> Floats:
        """The centre, with as many outliers as are seen. With too few, the far part would take their role."""
        start, row = self.centre.reshape(self.shape).copy(), list(smooth.QUANTITIES).index("outlier_log_odds")
        expected = _far_share(self.outlier_width) * expit(start[row] @ self.terms).sum()
        start[row, 0] += np.log((np.count_nonzero(self.events["far_shape"]) + 1) / (expected + 1))
        return start.ravel()

    def _density(self, coefficients: Floats, rows: slice | Integers) -> Number:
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
        return (density + odds * _outliers(events, self.outlier_width)) / (1.0 + odds) + _SMALLEST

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

    def fit_outlier_width(self, coefficients: Floats) -> None:
        """With all else held. Only events far from their true Δt can be outliers, and have a say."""
        rows = np.flatnonzero(
            abs(self.events["dt"] - self.events["sig_t_true"] + self.events["tag_t_true"]) > 4
        )
        events, quantities = take(self.events, rows), coefficients.reshape(self.shape)
        odds = np.exp(smooth.quantities_of(quantities, self.terms[:, rows])["outlier_log_odds"])
        others = self._density(coefficients, rows).value * (1.0 + odds) - odds * _outliers(
            events, self.outlier_width
        )

        def cost(log_width: float) -> float:
            density = np.maximum(others, _SMALLEST) + odds * _outliers(events, math.exp(log_width))
            return float(0.5 * (log_width - math.log(_OUTLIER_WIDTH)) ** 2 - np.log(density).sum())

        low, high = map(math.log, _OUTLIER_WIDTHS)
        self.outlier_width = math.exp(minimize_scalar(cost, bounds=(low, high)).x)

    def improved(self, start: Floats, size: int, steps: int) -> Floats:
        """L-BFGS on the first `size` events, in coordinates that make Fisher's matrix the identity."""
        matrix = self.information(start, size)
        axes = np.linalg.inv(np.linalg.cholesky(matrix + _DAMPING * np.diag(matrix.diagonal()))).T

        def whitened(y: Floats) -> tuple[float, Floats]:
            value, gradient = self._value_and_gradient(start + axes @ y, size)
            return value, gradient @ axes

        options: Any = {"maxfun": steps, "maxcor": steps, "ftol": 0.0}
        return start + axes @ minimize(whitened, 0 * start, jac=True, method="L-BFGS-B", options=options).x

    def last_step(self, coefficients: Floats, fit_scores: Floats, moving: list[int]) -> _Step:
        """Newton's, on −2 ln L plus the weighted χ² of the fits' summed scores, for the `moving` features.

        A coefficient changes such a sum by minus the covariance of those scores with its own.
        """
        size, count = self.terms.shape[1], self.shape[0] * len(moving)

        def of_block(rows: slice) -> Floats:
            own = (self._scores(coefficients, rows)[1][:, None] * self.terms[moving, rows]).reshape(count, -1)
            return np.vstack([own.sum(axis=1), np.vstack([own, fit_scores[:, rows]]) @ own.T])

        index = np.arange(len(coefficients)).reshape(self.shape)[:, moving].ravel()
        (downhill,), information, levers = np.split(self._summed(of_block, size), [1, 1 + count])
        downhill -= (self.prior * (coefficients - self.centre))[index]
        information += np.diag(self.prior[index])
        pull = _SCORE_WEIGHT * levers.T @ np.linalg.pinv(fit_scores @ fit_scores.T, hermitian=True)
        moved = coefficients.copy()
        moved[index] += np.linalg.solve(information + pull @ levers, downhill + pull @ fit_scores.sum(axis=1))
        chi2 = float(downhill @ np.linalg.solve(information, downhill))
        return _Step(moved, chi2 / len(moving), information[:: len(moving), :: len(moving)])


def _far_shape(dt: Floats) -> Floats:
    """For each event beyond _NO_DECAYS, the density of all such events at its Δt; 0 for the others."""
    edges = np.linspace(_NO_DECAYS, WINDOW, 10)
    counts = np.histogram(abs(dt), edges)[0] + 1.0
    density = np.append(0.0, 0.5 * counts / counts.sum() / np.diff(edges))
    return density[np.digitize(abs(dt), edges[:-1])]


def _far_share(width: float) -> float:
    """Of the outliers in the window, those beyond _NO_DECAYS."""
    return float(1.0 - (gauss_cdf(_NO_DECAYS, width) - 0.5) / (gauss_cdf(WINDOW, width) - 0.5))


def _outliers(events: Columns, width: float) -> Floats:
    """Eq. (30), but with the shape that is seen where no decay reaches.

    Outliers are flatter than a Gaussian. In this way its width gives the right level under the decays.
    """
    near = gauss(events["dt"], width) / (2.0 * gauss_cdf(WINDOW, width) - 1.0)
    return np.where(events["far_shape"] > 0, _far_share(width) * events["far_shape"], near)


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
    events["far_shape"] = _far_shape(events["dt"])
    found = smooth.features(form, events, events["dt_err"])
    times = np.array([relative(events, events[f"{side}_t_true"]) for side in SIDES])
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

    def stored(best: Floats, known: Columns) -> Floats:
        """The coefficients of the features as they are, not centred and scaled."""
        rows = dict(zip(smooth.QUANTITIES, best.reshape(fit.shape), strict=True)) | known
        coefficients = np.array(list(rows.values())) / width
        coefficients[:, 0] -= coefficients @ mean
        return coefficients

    best, stages = fit.start(), _STAGES if like is None else _STAGES_FROM_A_SET
    moving = [k for k, name in enumerate(ranges) if name in ("constant", "charged")]
    with threadpool_limits(1, user_api="blas"):  # more would change the rounding, and so the path
        known = regressed(events, terms)
        for stage, (most, steps) in enumerate(stages + _MORE_STAGES, 1):
            best = fit.improved(best, min(size, most), steps)
            if stage < len(stages):
                fit.fit_outlier_width(best)
                continue
            values = dict.fromkeys(_SCALED, 1.0) | {"sigma_ol": round(fit.outlier_width, 2)}
            model = smooth.SmoothComponents(form, ranges, stored(best, known), kinematics)
            last = fit.last_step(best, scores_of(model, values, events), moving)
            if last.chi2 < _CONVERGED:
                break
        else:
            raise InputError("The calibration did not converge: the model does not describe these residuals.")
    errors = _scale_errors(last.information)
    return ParameterSet(
        form=form,
        kinematics=kinematics,
        parameters={
            name: Measurement(value=value, error=errors.get(name, 0.0)) for name, value in values.items()
        },
        features=ranges,
        coefficients=dict(
            zip(smooth.QUANTITIES, map(_rounded, stored(last.coefficients, known)), strict=True)
        ),
        **about,
    )


def _is_usable(feature: Floats, ends: list[float], times: Floats) -> bool:
    """It must vary, and know little of how far a B flew, unlike a vertex's quality under an IP constraint.

    `longer_lived` describes a weak correlation well enough. A strong one would change with the lifetime.
    """
    if not ends[0] < ends[1]:
        return False
    correlations = np.corrcoef(feature, times)[0, 1:]
    return bool(abs(correlations).max() < max(_FLIGHT_CORRELATION, 4.0 / np.sqrt(len(feature))))


def _scale_errors(information: Floats) -> dict[str, float]:
    """Each scale parameter moves the constants of some quantities; their errors are those of a joint fit."""
    moves = np.array([[name in moved for name in smooth.QUANTITIES] for moved in _SCALED.values()], float)
    covariance = np.linalg.inv(moves @ information @ moves.T)
    return dict(zip(_SCALED, _rounded(np.sqrt(covariance.diagonal())), strict=True))


def _rounded(numbers: Floats) -> list[float]:
    return [float(f"{number:.6g}") for number in numbers]
