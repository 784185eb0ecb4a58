"""From scaled candidates to a forecast: the best cut on the score, the yields and the expected errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from y4s.core.records import Floats
from y4s.fitting.sensitivity.information import Information, Scores
from y4s.fitting.sensitivity.spectra import Region, fitted_spectra
from y4s.fitting.sensitivity.yields import CONFIDENCE, ScoreCut, Yield, continuum_yield

_DRAWS = 400  # they give an uncertainty to 4% of itself
_WORTH_A_CUT = 0.99  # the factor on the error
_BINS = 40


class Candidates(NamedTuple):
    """By where they come from. Each has the columns dt, dt_err, r, weight, source and in_signal_region."""

    signal: Yield
    cross_feed: Yield
    b_pairs: Yield
    continuum: Yield


class ExpectedError(NamedTuple):
    value: float
    uncertainty: float  # from the size of the simulation
    limit: float  # its upper limit
    without_background: float


class Projection(NamedTuple):
    """A variable over its window, for candidates that are in the signal region of the others."""

    edges: Floats
    events: dict[str, Floats]  # by source
    error: Floats  # of their sum


@dataclass(frozen=True)
class Forecast:
    yields: Candidates  # in the signal region
    errors: dict[str, ExpectedError]  # by parameter
    cut: ScoreCut | None
    region: Region
    projections: dict[str, Projection]  # by column

    @property
    def backgrounds(self) -> Sequence[Yield]:
        return self.yields[1:]


def forecast(
    found: Candidates,
    scores: Scores | None,
    window: Region,
    region: Region,
    beam_energy: float,
    cuts: Sequence[ScoreCut] = (),
) -> Forecast:
    """`found` has the candidates of the whole window. Without `scores` there are only yields."""
    spectra = fitted_spectra(found.continuum.rows, window, beam_energy)
    found = found._replace(continuum=replace(found.continuum, spectra=spectra))
    cut = _best_cut(_yields(found, region, None), scores, region, cuts) if cuts else None
    yields = _yields(found, region, cut)
    errors = _expected_errors(yields, scores, region) if scores else {}
    passing = Candidates(*(each.passing(cut) for each in found))
    projections = {name: _projection(name, passing, yields.continuum, window, region) for name in region}
    return Forecast(yields, errors, cut, region, projections)


def _yields(found: Candidates, region: Region, cut: ScoreCut | None) -> Candidates:
    counted = (each.passing(cut).in_region() for each in found[:-1])
    return Candidates(*counted, continuum_yield(found.continuum, region, cut))  # type: ignore[call-arg]


def _best_cut(
    uncut: Candidates, scores: Scores | None, region: Region, cuts: Sequence[ScoreCut]
) -> ScoreCut | None:
    """That which gives the first parameter, or else the signal's yield, the least error.

    It goes by the training's shares, since a choice by the events that pass would favour a lucky gap in them.
    """
    information = scores and Information(scores, uncut.signal, uncut[1:], region)
    like_signal, continuum = [uncut.cross_feed.events, uncut.b_pairs.events], uncut.continuum

    def error(signal_share: float, continuum_share: float) -> float:
        events = [*like_signal, (continuum.events + continuum.unit) * continuum_share / signal_share]
        whole = information.errors(events)[0] if information else np.sqrt(uncut.signal.events + sum(events))
        return whole / np.sqrt(signal_share)

    best = min(cuts, key=lambda cut: error(cut.signal, cut.continuum))
    return best if error(best.signal, best.continuum) < _WORTH_A_CUT * error(1.0, 1.0) else None


def _expected_errors(yields: Candidates, scores: Scores, region: Region) -> dict[str, ExpectedError]:
    information, rng = Information(scores, yields.signal, yields[1:], region), np.random.default_rng(0)
    values, drawn = information.errors(), np.array([information.drawn_errors(rng) for _ in range(_DRAWS)])
    uncertainties = np.sqrt(np.mean((drawn - values) ** 2, axis=0))
    limits = np.maximum(np.quantile(drawn, CONFIDENCE, axis=0), values)
    table = np.array([values, uncertainties, limits, information.errors([0.0] * len(yields[1:]))])
    return {name: ExpectedError(*row) for name, row in zip(scores.measured, table.T.tolist(), strict=True)}


def _projection(name: str, found: Candidates, continuum: Yield, window: Region, region: Region) -> Projection:
    """`continuum` is the estimate for the signal region. If that is extrapolated, it is drawn smooth."""
    spectrum = continuum.spectra.get(name)
    low, high = spectrum.edges[[0, -1]] if spectrum else window[name]
    edges, events, variance = np.linspace(low, high, _BINS + 1), {}, np.zeros(_BINS)
    is_smooth = spectrum is not None and continuum.method != "counted"
    for rows in (each.rows for each in (found[:-1] if is_smooth else found)):
        weights = rows["weight"].copy()
        for other in region.keys() - {name}:
            weights *= (rows[other] > region[other][0]) & (rows[other] < region[other][1])
        for source in np.unique(rows["source"]).tolist():
            events[source] = np.histogram(rows[name], edges, weights=weights * (rows["source"] == source))[0]
        variance += np.histogram(rows[name], edges, weights=weights**2)[0]
    if spectrum and is_smooth:
        shape = spectrum.shares(edges) / spectrum.shares(region[name])[0]
        variance += (shape * continuum.error) ** 2 * bool(continuum.simulated)
        for source in np.unique(continuum.rows["source"]).tolist():
            events[source] = shape * continuum.where(continuum.rows["source"] == source).events
    return Projection(edges, events, np.sqrt(variance))
