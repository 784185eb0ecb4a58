"""The likelihoods against independent formulas, and the fits against toys with known truth."""

import json
from functools import partial

import numpy as np
import pytest
from fitting.made_up import KNOWN, MODEL, TRUTH, toys
from scipy import optimize

from y4s.core.columns import take
from y4s.core.errors import InputError
from y4s.fitting.bfactory.kinds import DECAY_FITS, fit_samples
from y4s.fitting.bfactory.likelihood import DecayLikelihood
from y4s.fitting.bfactory.plots import project
from y4s.fitting.engine.toy_ensemble import Ensemble, ToyFit
from y4s.fitting.resolution.function import Resolution


def fit(kind, *samples, model=MODEL, **options):
    return fit_samples(kind, samples, model, physics=KNOWN, **options)


def pulls(result, *names):
    assert result.valid, result.reason
    return np.array(
        [(result.values[name] - (TRUTH | MODEL.values)[name]) / result.errors[name] for name in names]
    )


@pytest.fixture(scope="module")
def cp_events():
    return toys("cp", 20_000)(1, 0)


def test_cp_likelihood_is_equation_34(cp_events):
    events, dilution = cp_events, cp_events["q"] * (1 - 2 * cp_events["w"])
    expected = -np.log(MODEL.pdf(events["dt"], events, 1.52, 0.507, 0.6 * dilution, -0.2 * dilution)).sum()
    likelihood = DecayLikelihood(DECAY_FITS["cp"], [events], MODEL, physics=KNOWN)
    assert likelihood.names == ["S", "A"]
    assert likelihood([0.6, -0.2]) == pytest.approx(expected, rel=1e-12)


def test_positive_s_means_b0_tags_decay_later(cp_events):
    assert cp_events["dt"][cp_events["q"] > 0].mean() > cp_events["dt"][cp_events["q"] < 0].mean() + 0.3
    assert abs(pulls(fit("cp", cp_events), "S", "A")).max() < 3
    assert pulls(fit("cp", cp_events | {"q": -cp_events["q"]}), "S") < -30


@pytest.mark.parametrize("name", ["belle-29fb", "belle-2010-svd2"])
@pytest.mark.parametrize("kind", ["lifetime", "mixing", "cp"])
def test_gradient_of_every_parameter(kind, name):
    model = Resolution(name, window=15.0)
    events = toys(kind, 300, "d-pi", model=model)(2, 0)
    events["sig_cos_theta"][:20] = np.nan
    constrain = {"s0_sig": (0.9, 0.1)}
    likelihood = DecayLikelihood(
        DECAY_FITS[kind], [events], model, free="*", constrain=constrain, background="d-pi"
    )
    x = likelihood.start + 0.003
    differences = [(likelihood(x + step) - likelihood(x - step)) / 2e-7 for step in 1e-7 * np.eye(len(x))]
    assert len(x) > 30
    np.testing.assert_allclose(likelihood.gradient(x), differences, rtol=2e-5, atol=2e-5)


@pytest.mark.parametrize("kind", ["mixing", "cp"])
def test_hessian_is_the_gradients_derivative(kind):
    likelihood = DecayLikelihood(
        DECAY_FITS[kind], [toys(kind, 500)(2, 0)], MODEL, free=["tau_b0", "w_5", "dw_5"]
    )
    x = likelihood.start + 0.01
    rows = [(likelihood.gradient(x + h) - likelihood.gradient(x - h)) / 2e-6 for h in 1e-6 * np.eye(len(x))]
    np.testing.assert_allclose(likelihood.hessian(x), rows, rtol=1e-3, atol=1e-3)


def test_minimum_errors_and_minos_agree_with_scipy():
    result = fit("cp", toys("cp", 1500)(3, 0), free=["tau_b0"], minos=True)
    nll = result.likelihood
    best = optimize.minimize(nll, nll.start, method="Nelder-Mead", options={"fatol": 1e-7, "xatol": 1e-5})
    errors = np.array(list(result.errors.values()))
    assert (abs([result.values[name] for name in nll.names] - best.x) < 0.02 * errors).all()
    steps = 0.1 * np.diag(errors)
    hessian = [
        [sum(s * t * nll(best.x + s * a + t * b) for s in (1, -1) for t in (1, -1)) for a in steps]
        for b in steps
    ]
    covariance = np.linalg.inv(hessian / (4 * 0.01 * np.outer(errors, errors)))
    np.testing.assert_allclose(result.correlation, covariance / np.outer(errors, errors), atol=0.005)
    at_upper = fit(
        "cp", toys("cp", 1500)(3, 0), free=["tau_b0"], fix={"S": result.values["S"] + result.minos["S"][1]}
    )
    assert at_upper.nll - result.nll == pytest.approx(0.5, abs=0.02)


def test_lifetime_fit_floats_twelve_parameters_over_two_samples():
    neutral, charged = (
        toys("lifetime", 15_000, "d-pi")(4, 0),
        toys("lifetime", 15_000, "jpsi-k", charge=-1)(4, 1),
    )
    result = fit(
        "lifetime", neutral, charged, model=Resolution("belle-29fb", {"s0_tag": 1.1, "s1_sig": 0.05})
    )
    assert len(result.errors) == 12
    assert abs(pulls(result, "tau_b0", "tau_bplus", "s0_tag", "s1_sig", "f_ol_single")).max() < 3
    assert result.values["bkg2_f_delta_multi"] > result.values["bkg1_f_delta_multi"] + 0.2


def test_mixing_fit_finds_wrong_tag_rates_and_their_difference():
    made = toys("mixing", 60_000)
    events = toys("mixing", 60_000, dw=0.2 * made.template["w"])(5, 0)
    told = {name: column for name, column in events.items() if name != "dw"} | {"w": events["w"] + 0.03}
    result = fit_samples("mixing", [told], MODEL, physics=KNOWN | {"delta_m": 0.45}, free=["dw_*"])
    assert abs(pulls(result, "delta_m")) < 3
    assert result.values["w_3"] == pytest.approx(0.3125, abs=3 * result.errors["w_3"])
    assert result.values["dw_3"] == pytest.approx(0.0625, abs=3 * result.errors["dw_3"])
    assert result.errors["dw_3"] < 0.01


def test_opposite_cp_eigenvalues_add_up():
    odd, even = (toys("cp", 8000, cp_eigenvalue=np.full(5000, sign))(6, sign + 1) for sign in (-1, 1))
    assert fit("cp", {name: even[name] for name in even if name != "cp_eigenvalue"}).values["S"] < -0.5
    assert abs(pulls(fit("cp", odd, even), "S", "A")).max() < 3


def test_unknown_angle_untagged_events_and_the_form_in_h():
    model = Resolution("belle-2010-svd2")
    events = toys("cp", 12_000, model=model, sig_cos_theta=np.full(5000, np.nan), q=np.arange(5000) % 4)(7, 0)
    events["w"][events["q"] == 0] = np.nan
    result = fit("cp", events, model=model, free=["tau_b0"])
    assert abs(pulls(result, "S", "A", "tau_b0")).max() < 3
    assert result.n_events + sum(result.left_out.values()) == 12_000


def test_form_in_h_follows_its_formulas():
    model, sigma = Resolution("belle-2010-svd1"), 1.0  # ps; above the cap, as h is
    length = model.kinematics.cm_per_ps
    event = {
        "tag_z_err": sigma * length,
        "tag_h": 5.0,
        "tag_n_tracks": 3,
        "tag_has_lepton": 1,
        "sig_charge": 0,
    }
    late = (1 - 0.123) * (1 - (0.637 + 0.271 * 0.75 - 0.220 * 3.5 + 0.223 * 0.75 * 3.5))
    tau = 1.057 * (-0.005 + 0.717 - 0.030 * 5 + 0.251 * 5)
    assert model.r_np(2 * length, event) * length == pytest.approx(late * np.exp(-2 / tau) / tau)
    assert model.r_np(2 * length, event | {"tag_n_tracks": 1}) == 0


def test_pulls_are_unit_and_the_spread_is_fishers():
    def ensemble(model):
        toy = ToyFit(
            lambda truth, size: toys("cp", size),
            partial(DECAY_FITS["cp"].toy_likelihood, model),
            TRUTH,
            1000,
            seed=8,
            options={"free": ["tau_b0"]},
        )
        return Ensemble([toy(index) for index in range(120)]).summary()

    for row in ensemble(MODEL).values():
        assert abs(row["pull_mean"]) < 0.28
        assert row["pull_width"] == pytest.approx(1, abs=0.2)
        assert row["spread"] == pytest.approx(row["fisher_error"], rel=0.2)
    assert ensemble(Resolution("belle-29fb", {"s0_tag": 0.3}))["tau_b0"]["pull_mean"] > 0.5


def test_threads_change_nothing():
    events = toys("cp", 40_000)(9, 0)
    one, two = (fit("cp", events, threads=threads) for threads in (1, 2))
    assert one.to_dict() == two.to_dict()


def test_constraint_combines_like_a_measurement(cp_events):
    alone = fit("cp", cp_events, fix={"A": 0.1})
    both = fit("cp", cp_events, fix={"A": 0.1}, constrain={"S": (0.6, alone.errors["S"])})
    assert both.values["S"] == pytest.approx((alone.values["S"] + 0.6) / 2, abs=0.002)
    assert both.errors["S"] == pytest.approx(alone.errors["S"] / 2**0.5, rel=0.02)


def test_systematic_shift_is_that_of_a_refit(cp_events):
    result = fit("cp", cp_events, systematics=True)
    refits = [fit("cp", cp_events, fix={"s0_sig": 0.809 + s * 0.148}).values["S"] for s in (1, -1)]
    largest = abs(np.array(refits) - result.values["S"]).max()
    assert abs(result.systematics["S"]["s0_sig"]) == pytest.approx(largest, rel=0.1)


def test_a_fit_says_why_it_is_invalid(cp_events):
    result = fit("cp", cp_events | {"w": np.full(20_000, 0.5)}, free=["tau_b0"])
    assert result.reason == "S is not determined by these events"
    content = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert content["valid"] is False and content["parameters"]["S"]["error"] is None
    one_bin = cp_events | {
        "r": np.full(20_000, 0.8),
        "w": np.full(20_000, 0.2),
    }  # only S (1 − 2w) is measured
    assert "not positive definite" in fit("cp", one_bin, free=["w_6"]).reason


def test_a_parameter_at_its_limit_leaves_the_fit_valid():
    clean = Resolution("belle-29fb", {"f_ol_multi": 0.0, "f_ol_single": 0.0})
    result = fit("lifetime", toys("lifetime", 2000, model=clean)(10, 0))
    assert result.valid
    assert result.held["f_ol_multi"] == "at its limit"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"free": ["tau_B0"]}, "Did you mean 'tau_b0'"),
        ({"fix": ["S", "A"]}, "nothing to fit"),
        ({"fix": ["S"], "free": ["S"]}, "both fixed and floating"),
        ({"fix": {"tau_b0": -1}}, "tau_b0 = -1 is outside"),
        ({"constrain": ["tau_b0"]}, "no error for tau_b0"),
        ({"constrain": {"tau_b0": (1.5, 0)}}, "positive width"),
        ({"constrain": {"tau_b0": 1.5}}, "is a pair"),
        ({"background": "sideband"}, "needs the column 'f_sig'"),
    ],
)
def test_faulty_options(cp_events, options, message):
    with pytest.raises(InputError, match=message):
        fit("cp", take(cp_events, slice(100)), **options)


@pytest.mark.parametrize("kind", ["lifetime", "mixing", "cp"])
def test_curves_describe_the_events(kind):
    def reduced_chi2(result):
        return np.mean([part.pulls**2 for part in project(result, np.linspace(-8, 8, 33)).values()])

    events = toys(kind, 20_000, "jpsi-ks")(11, 0)
    result = fit(kind, events, fix=["s*", "f_*"])
    assert 0.5 < reduced_chi2(result) < 1.6
    result.values |= {"tau_b0": 1.3}
    assert reduced_chi2(result) > 2.5
