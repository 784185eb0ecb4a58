from dataclasses import replace

import numpy as np
import pytest
from fitting.made_up import KNOWN, MODEL, toys
from scipy import integrate, stats

from y4s.core.constants import C_LIGHT
from y4s.core.errors import InputError
from y4s.tagging.asymmetry import Component, bin_in_delta_t, fit_asymmetry
from y4s.tagging.calibration import BIN_EDGES
from y4s.tagging.d0_toys import D0Toys
from y4s.tagging.responses import DecayLength


def test_the_decay_length_response_matches_quadrature():
    k_factors, efficiency = [(0.7, 1), (0.9, 3)], [(0.0, 0.2), (0.05, 1.0)]
    times, shares = DecayLength(k_factors, [(0.01, 1)], efficiency).response(np.array([0.02, 0.06]), 1.5)

    def density(length, delta_m, low, high):
        """Eqs. (17) and (21)."""
        kept = np.interp(length, [0, 0.05], [0.2, 1]) * np.diff(stats.norm.cdf([low, high], length, 0.01))[0]
        t = np.array([0.7, 0.9]) * length / C_LIGHT
        return kept * np.sum(np.array([0.7, 2.7]) * np.exp(-t / 1.5) * np.cos(delta_m * t))

    wave, total = (
        integrate.quad(density, 0, 1, a, points=[0.05])[0] for a in [(0.5, 0.02, 0.06), (0, -9, 9)]
    )
    assert shares[0] @ np.cos(0.5 * times) == pytest.approx(wave / total, rel=1e-3)


def test_toys_at_d0s_size():
    experiment = D0Toys()
    study = experiment.study(40, seed=1)
    assert all(fit.valid for fit in study.fits)
    summaries = [study.summary(name) for name in experiment.truth]
    assert max(abs(summary["pull_mean"]) for summary in summaries) < 3.2 / np.sqrt(40)
    assert np.mean([summary["pull_width"] for summary in summaries]) == pytest.approx(1, abs=0.09)
    assert study.summary("delta_m")["mean_error"] == pytest.approx(0.020, abs=0.004)

    # Without the K factor, Δm comes out 15% low.
    blind = D0Toys(k_factors=[[1.0, 1.0]]).draw(1, 0)
    samples = [replace(s, components=b.components) for s, b in zip(experiment.draw(1, 0), blind, strict=True)]
    assert fit_asymmetry(samples).values["delta_m"] < 0.9 * study.fits[0].values["delta_m"]


def test_a_background_under_the_peak_widens_the_errors():
    samples = D0Toys().draw(1, 0)
    noisy = [replace(s, errors=(np.sqrt(2 * s.unmixed), np.sqrt(2 * s.mixed))) for s in samples]
    ratio = fit_asymmetry(noisy).errors["delta_m"] / fit_asymmetry(samples).errors["delta_m"]
    assert ratio == pytest.approx(np.sqrt(2), rel=0.03)


def test_on_delta_t_with_both_species_in_one_sample():
    neutral, charged = toys("mixing", 60_000)(1, 0), toys("mixing", 30_000, charge=1)(1, 1)
    right = np.random.default_rng(1).random(30_000) < (1 + 0.8 * charged["r"]) / 2
    charged["q"] = np.where(right, -1, 1) * charged["sig_flavour"]
    events = {name: np.concatenate([neutral[name], charged[name]]) for name in neutral}
    result = fit_asymmetry([bin_in_delta_t("both", events, MODEL, KNOWN)])
    centres = (BIN_EDGES[1:] + BIN_EDGES[:-1]) / 2
    truth = dict(zip(result.errors, [KNOWN["delta_m"], *centres, *0.8 * centres], strict=True))
    assert max(abs(result.values[name] - truth[name]) / result.errors[name] for name in truth) < 3.3
    assert result.valid and result.errors["delta_m"] < 0.015 and 2 * result.nll < 1.5 * result.ndf


def test_mistakes():
    sample = D0Toys().draw(1, 0)[0]
    response = sample.components[0].response
    with pytest.raises(InputError, match="add up to 1"):
        replace(sample, components=[Component("b0", 0.5, response)])
    with pytest.raises(InputError, match="no parameter 'dm'"):
        fit_asymmetry([sample], {"dm": 0.5})
    with pytest.raises(InputError, match="no bin has"):
        fit_asymmetry([replace(sample, unmixed=0 * sample.mixed, mixed=0 * sample.mixed)])
    with pytest.raises(InputError, match="not positive"):
        DecayLength([(0.0, 1.0)], [(0.01, 1.0)])
    at_once = [Component("b0", 0.5, response), Component("bplus", 0.5, response)]
    assert not fit_asymmetry([replace(sample, components=at_once)], {"delta_m": 0.0}).valid
