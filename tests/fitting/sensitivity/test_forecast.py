from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import y4s
from y4s.core.columns import take
from y4s.fitting.bfactory.combinatorial.settings import SIGNAL_REGION
from y4s.fitting.sensitivity.forecast import Candidates, forecast
from y4s.fitting.sensitivity.information import Scores
from y4s.fitting.sensitivity.spectra import fitted_spectra
from y4s.fitting.sensitivity.yields import ScoreCut, Yield, continuum_yield, upper_limit

BEAM = 5.29
WINDOW = {"sig_mbc": (5.2, 5.3), "sig_delta_e": (-0.1, 0.1)}
REGION = {"sig_mbc": SIGNAL_REGION, "sig_delta_e": (-0.05, 0.05)}
ARGUS = stats.argus(np.sqrt(60), scale=BEAM)  # exp(−30 (1 − m²/E²)): not the prior's slope
DELTA_E = stats.truncexpon(0.2 * 2.0, loc=-0.1, scale=1 / 2.0)


def scaled(rows, weight, region=REGION):
    inside = np.all(
        [(rows[name] > low) & (rows[name] < high) for name, (low, high) in region.items()], axis=0
    )
    extra = {
        "in_signal_region": inside,
        "weight": np.full(len(inside), weight),
        "source": np.full(len(inside), "x"),
    }
    return Yield(rows | extra, weight)


def continuum(rng, mean, weight=1.0):
    count, grid = rng.poisson(mean), np.linspace(5.2, BEAM, 2000)
    rows = {"sig_mbc": np.interp(rng.uniform(ARGUS.cdf(5.2), 1, count), ARGUS.cdf(grid), grid)}
    rows |= {"sig_delta_e": DELTA_E.rvs(count, random_state=rng), "continuum_score": rng.random(count)}
    return replace(scaled(rows, weight), spectra=fitted_spectra(rows, WINDOW, BEAM))


def share_in_region():
    in_mbc = np.diff(ARGUS.cdf(REGION["sig_mbc"]))[0] / ARGUS.sf(5.2)
    return in_mbc * np.diff(DELTA_E.cdf(REGION["sig_delta_e"]))[0]


@pytest.mark.parametrize("count", [0, 1, 7])
def test_the_limit_of_a_count_is_poissons(count):
    found = Yield({"weight": np.full(count, 500.0)}, 500.0)
    assert stats.poisson.cdf(count, upper_limit([found]) / 500) == pytest.approx(0.1)


@pytest.mark.parametrize("mean", [2, 40])
def test_the_sidebands_give_the_continuum_and_a_limit_that_covers_it(mean):
    rng, true = np.random.default_rng(1), 100 * mean * share_in_region()
    found = [continuum_yield(continuum(rng, mean, 100.0), REGION) for _ in range(80)]
    events = np.array([each.events for each in found])
    assert events.mean() == pytest.approx(true, rel=0.08 + 3 / np.sqrt(80 * mean))
    assert np.mean([upper_limit([each]) > true for each in found]) >= 0.85
    assert events.std() < 0.6 * 100 * np.sqrt(true / 100)  # that of a plain count


def test_plenty_of_continuum_is_counted():
    window = continuum(np.random.default_rng(2), 5000)
    found = continuum_yield(window, REGION)
    assert (found.method, found.events) == ("counted", window.rows["in_signal_region"].sum())
    shares = [window.spectra[name].shares(edges)[0] for name, edges in REGION.items()]
    assert np.prod(shares) == pytest.approx(share_in_region(), rel=0.05)


def test_a_count_overrules_an_extrapolation_that_it_refutes():
    window = continuum(np.random.default_rng(3), 300)
    few, wrong = ScoreCut(0.99, 0.8, 0.01, 0.05), ScoreCut(0.9, 0.8, 0.01, 0.05)
    assert continuum_yield(window, REGION, few).method.endswith("before the cut on the score")
    assert continuum_yield(window, REGION, wrong).events == pytest.approx(30 * share_in_region(), rel=0.5)
    peaked = scaled({"sig_mbc": np.full(20, 5.28), "sig_delta_e": np.zeros(20)}, 1.0)
    assert continuum_yield(replace(peaked, spectra=window.spectra), REGION).events == 20


@pytest.fixture(scope="module")
def pasted():
    """A sample with far more background than signal: the fit's errors, and the forecast's input."""
    settings = {"background.mode": "d0-pi", "background.purity": 0.3, "gen.S": 0.95}
    events = y4s.generate("jpsi-ks", 160_000, seed=1, settings=settings)
    events = events[events.selected & (abs(events.sig.delta_e) < 0.1) & (events.sig.mbc > 5.2)]
    rows = {name: events[name].to_numpy() for name in ("dt", "dt_err", "r")}
    rows |= {f"sig_{name}": events.sig[name].to_numpy() for name in ("mbc", "delta_e")}
    rows["continuum_score"] = np.random.default_rng(0).random(len(events))
    is_background = events.is_background.to_numpy()
    fitted, signal = y4s.fit("cp", events), y4s.likelihood("cp", events[~is_background], background="none")
    scores = Scores.of(signal, {name: fitted.values[name] for name in "SA"})  # a fit's errors depend on S
    return fitted, take(rows, ~is_background), take(rows, is_background), scores


def forecast_of(pasted, background, weight=1.0, cuts=()):
    _, signal, _, scores = pasted
    region, nothing = REGION | {"sig_delta_e": (-0.1, 0.1)}, take(signal, np.arange(0))
    parts = (signal, 1.0), (nothing, 0.0), (nothing, 0.0), (background, weight)
    return forecast(
        Candidates(*(scaled(*part, region) for part in parts)), scores, WINDOW, region, BEAM, cuts
    )


def test_the_expected_errors_are_those_of_a_fit(pasted):
    """One fit's errors scatter by 3% with its tags. Its information with both tags does not."""
    fitted, _, background, _ = pasted
    whole = Scores.of(fitted.likelihood, fitted.values)
    information = np.einsum("iqn,jqn,qn->ij", whole.scores, whole.scores, whole.chances)
    exact = dict(zip(whole.names, np.sqrt(np.linalg.inv(information).diagonal()), strict=True))
    for name, expected in forecast_of(pasted, background).errors.items():
        assert expected.value == pytest.approx(exact[name], rel=0.05)
        assert expected.value == pytest.approx(fitted.errors[name], rel=0.1)
        assert expected.without_background < 0.9 * exact[name]
        assert expected.uncertainty < 0.03 * expected.value


def test_the_uncertainty_covers_the_scatter_of_small_backgrounds(pasted):
    background = pasted[2]
    whole, parts = forecast_of(pasted, background).errors["S"].value, len(background["dt"]) // 30
    found = [forecast_of(pasted, take(background, np.s_[k::parts]), parts).errors["S"] for k in range(6)]
    assert np.sqrt(np.mean([((each.value - whole) / each.uncertainty) ** 2 for each in found])) < 1.5
    assert all(each.without_background < whole < 1.02 * each.limit for each in found)


def test_a_cut_is_made_only_if_it_helps(pasted):
    good, useless = ScoreCut(0.01, 0.99, 0.05, 0.1), ScoreCut(0.5, 0.5, 0.3, 0.1)
    assert forecast_of(pasted, pasted[2], cuts=[useless, good]).cut == good
    assert forecast_of(pasted, pasted[2], cuts=[useless]).cut is None
