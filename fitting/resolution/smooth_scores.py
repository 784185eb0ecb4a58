"""How a resolution's faults reach the fits: each simulated event's scores, less what its true Δt explains.

A score is the derivative of an event's ln L by a parameter of the decay. A true resolution gives these rows a
mean of zero, whatever physics was generated: the lifetime is that of the events' own true Δt, and the
asymmetries are assumed ones, averaged over the flavour and not drawn.
"""

import numpy as np

from y4s.core.columns import take
from y4s.core.records import Columns, Floats
from y4s.fitting.engine.dual import Dual, Values
from y4s.fitting.engine.events import split
from y4s.fitting.resolution.components import Components
from y4s.fitting.resolution.smooth_regressions import tags_of

_DELTA_M, _SINE = 0.5, 0.7  # /ps, and S: about those of B⁰ → J/ψ K_S


def scores_of(model: Components, values: Values, events: Columns) -> Floats:
    """A row for each species' τ, and for B⁰ four more: S, A, Δm and the dilution of the mixing."""
    rows = []
    for charged in np.unique(events["sig_charge"] != 0):
        own = (events["sig_charge"] != 0) == charged
        for row in _of_species(model, values, take(events, own), oscillates=not charged):
            rows.append(np.zeros(len(own)))
            rows[-1][own] = row
    return np.array(rows)


def _of_species(model: Components, values: Values, events: Columns, oscillates: bool) -> list[Floats]:
    true = events["sig_t_true"] - events["tag_t_true"]
    tau = float(abs(true).mean())
    by_tau, *waves = _smeared(model, values, events, tau, oscillates)
    lifetime = _without(by_tau, abs(true) / tau - 1.0, true, np.exp(-abs(true) / tau) - 0.5)
    if not oscillates:
        return [lifetime]
    sine, cosine, cosine_by_delta_m = waves
    true_sine, true_cosine = np.sin(_DELTA_M * true), np.cos(_DELTA_M * true)
    right, dilution = tags_of(events)

    def tagged(asymmetry: Floats, true_asymmetry: Floats, slope: Floats, true_slope: Floats) -> Floats:
        """For a rate 1 + q · dilution · asymmetry."""
        seen = dilution * asymmetry
        score = dilution * slope * (right * true_asymmetry - seen) / np.maximum(1.0 - seen * seen, 0.004)
        luck = (right - dilution) * dilution * true_asymmetry * true_slope
        return _without(score, luck, luck * dilution**2)

    cp, mixing = (_SINE * sine, _SINE * true_sine), (cosine, true_cosine)
    return [
        lifetime,
        tagged(*cp, sine, true_sine),
        tagged(*cp, cosine, true_cosine),
        tagged(*mixing, cosine_by_delta_m, -true * true_sine),
        tagged(*mixing, cosine, true_cosine),
    ]


def _smeared(model: Components, values: Values, events: Columns, tau: float, oscillates: bool) -> Floats:
    """At the measured Δt, over the density: its derivative by τ, the sine, the cosine, and its by Δm."""
    found, delta_m = np.zeros((4, len(events["dt"]))), Dual(_DELTA_M, {"m": 1.0}) if oscillates else None
    for group in map(model.prepared, split(events)):
        terms, lost = (
            model.terms(values, group, Dual(tau, {"tau": 1.0}), delta_m),
            model.outlier_fraction(values, group),
        )
        density = terms.exp.value + lost / (1.0 - lost) * model.outliers(values, group.columns["dt"])
        waves = [terms.sin.value, terms.cos.value, terms.cos.partials["m"]] if oscillates else []
        found[: 1 + len(waves), group.rows] = np.array([terms.exp.partials["tau"], *waves]) / density
    return found


def _without(score: Floats, *controls: Floats) -> Floats:
    """Less the part that follows these functions of the truth, each of which has a mean of zero."""
    matrix = np.array(controls)
    return score - np.linalg.lstsq(matrix @ matrix.T, matrix @ score, rcond=1e-10)[0] @ matrix
