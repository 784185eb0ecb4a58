"""Errors of small and of weighted samples, against the scatter of toys and against SciPy."""

from functools import partial

import numpy as np
import pytest
from fitting.made_up import KNOWN, MODEL, TRUTH, toys
from scipy import optimize

from y4s.core.columns import joined
from y4s.fitting.bfactory.kinds import DECAY_FITS, fit_samples
from y4s.fitting.engine.minimise import minimise
from y4s.fitting.engine.toy_ensemble import Ensemble, ToyFit


def fit(events, **options):
    return fit_samples("cp", [events], MODEL, physics=KNOWN, threads=1, **options)


def test_thirty_events_cover_where_the_parabola_does_not():
    toy = ToyFit(
        lambda truth, size: toys("cp", size), partial(DECAY_FITS["cp"].toy_likelihood, MODEL), TRUTH, 30
    )
    ensemble = Ensemble(list(map(toy, range(200))))
    assert len(ensemble.valid) > 180
    assert all(row["coverage_2sigma"] > 0.92 for row in ensemble.summary().values())
    parabolic = [minimise(toy.likelihood(toy.events(0, index))) for index in range(200)]
    assert np.mean([abs(each.values["S"] - 0.7) < 2 * each.errors["S"] for each in parabolic]) < 0.9


def test_a_profile_interval_is_where_the_likelihood_has_risen():
    results = (fit(toys("cp", 60)(1, index)) for index in range(20))
    result = next(r for r in results if "S" in r.profile and max(abs(r.point)) < 1)
    for ends, rise in (result.minos["S"], 0.5), (result.profile["S"], 2.0):
        for s in result.values["S"] + np.array(ends):
            lowest = optimize.minimize_scalar(lambda a, s=s: result.likelihood([s, a]), (-0.1, 0.1)).fun
            assert lowest - result.nll == pytest.approx(rise, rel=0.03)


def test_a_large_fit_spends_nothing_on_the_profile():
    result = fit(toys("cp", 20_000)(1, 0))
    plain = type(result.likelihood)(DECAY_FITS["cp"], [toys("cp", 20_000)(1, 0)], MODEL, physics=KNOWN)
    assert minimise(plain).errors == result.errors and plain.calls == result.likelihood.calls


def test_whole_weights_repeat_events():
    events = toys("cp", 3000)(2, 0)
    weight = 1.0 + np.arange(3000) % 3
    repeated = fit({name: np.repeat(column, weight.astype(int)) for name, column in events.items()})
    weighted = fit(events | {"weight": weight}, minos=True)
    assert weighted.values["S"] == pytest.approx(repeated.values["S"], abs=1e-3)
    widening = np.sqrt(weight @ weight / weight.sum())
    assert weighted.errors["S"] == pytest.approx(widening * repeated.errors["S"], rel=0.05)
    assert weighted.minos["S"][1] == pytest.approx(weighted.errors["S"], rel=0.05)


def test_signed_weights_subtract_a_background_with_the_right_errors():
    """The weights depend on the tag's power, so that one factor on the Hessian's errors would not do."""
    made, pulls, naive = toys("cp", 1200), [], []
    for index in range(150):
        signal, one, other = made(3, index), made(4, index), made(5, index)
        rng = np.random.default_rng(index)
        parts = [signal | {"weight": np.ones(1200)}]
        for events, sign in (one, 1.0), (other, -1.0):
            parts.append(events | {"q": rng.choice([-1, 1], 1200), "weight": sign * (events["r"] < 0.4)})
        result = fit(joined(parts))
        pulls.append((result.values["S"] - 0.7) / result.errors["S"])
        naive.append((result.values["S"] - 0.7) / minimise(result.likelihood).errors["S"])
    assert abs(np.mean(pulls)) < 0.25 and np.std(pulls) == pytest.approx(1, abs=0.13)
    assert np.std(naive) < 0.87
