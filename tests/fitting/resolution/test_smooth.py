"""Our own model: its closed form against its sampler, its gradients, its calibration and its files."""

from pathlib import Path

import numpy as np
import pytest
from fitting.made_up import KNOWN, template, toys
from scipy import integrate, stats

from y4s.core.columns import take
from y4s.core.errors import InputError
from y4s.fitting.bfactory.kinds import DECAY_FITS, fit_samples
from y4s.fitting.bfactory.likelihood import DecayLikelihood
from y4s.fitting.resolution.convolution import polar_nodes
from y4s.fitting.resolution.function import Resolution
from y4s.fitting.resolution.parameters import SMOOTH_SCALES, load_set
from y4s.fitting.resolution.smooth import QUANTITIES
from y4s.fitting.resolution.smooth_calibration import calibrate_smooth
from y4s.fitting.resolution.smooth_scores import scores_of

STORED = Path(__file__).with_name("format-2.toml")
TAU, DELTA_M = 1.52, 0.507
# Every effect is far larger than in a detector, so that a small sample shows a mistake in any of them.
LARGE = QUANTITIES | {"wrong_tag_p": 3.0, "wrong_tag_wide": 2.0, "core_stretch": -0.08, "wide_stretch": 0.08}
LARGE |= {"core_log_spread": -1.5, "wide_log_spread": -1.6, "longer_lived": 0.1, "outlier_log_odds": -20.0}
LARGE |= {"right_tags": 0.4, "clearer_tags": 0.2}
TRUE_DILUTION, DILUTION_RATIO = 0.65, 1.15  # of EVENT, by these
EVENT = {"dt_err": 0.9, "r": 0.5}


def constant_model(quantities=LARGE, **scales):
    rows = {name: [value] for name, value in quantities.items()}
    return Resolution(load_set(STORED).updated(features={"constant": [1, 1]}, coefficients=rows), scales)


@pytest.mark.parametrize("scales", [{}, {"scale_core": 1.3, "scale_shift": 2.0, "scale_tail": 1.5}])
def test_the_terms_are_the_moments_of_drawn_events(scales):
    """The tags are drawn, right and wrong, so this holds only if the waves have their own weights."""
    model, rng, size = constant_model(**scales), np.random.default_rng(1), 400_000
    true, wrong = rng.laplace(0, 1.1 * TAU, size), rng.random(size) < (1 - TRUE_DILUTION) / 2
    dt = model.smear(true, EVENT, 1.1 * TAU, rng, wrong)
    grid = np.linspace(-70, 70, 5601)
    terms = model.terms(grid, EVENT, TAU, DELTA_M)
    cdf = integrate.cumulative_trapezoid(terms.exp, grid, initial=0)
    assert stats.kstest(dt, lambda x: np.interp(x, grid, cdf)).pvalue > 0.01

    def pulls(sign):
        found = []
        for wave, term in (np.cos, terms.cos), (np.sin, terms.sin):
            for probe in np.cos, np.sin:
                drawn = sign * wave(DELTA_M * true) * probe(0.6 * dt)
                expected = integrate.simpson(term * probe(0.6 * grid), x=grid)
                found.append((drawn.mean() - expected) / stats.sem(drawn))
        return np.abs(found)

    assert pulls(np.where(wrong, -1, 1) * DILUTION_RATIO / TRUE_DILUTION).max() < 3.5
    assert pulls(DILUTION_RATIO).max() > 10  # as if wrong tags were like right ones


def test_the_residual_has_the_density_of_the_drawn_ones():
    model, x = constant_model(), np.linspace(-60, 60, 6001)
    drawn = model.smear(np.full(100_000, 3.0), EVENT, TAU, seed=2) - 3.0
    cdf = integrate.cumulative_trapezoid(model.r_sig(x, 3.0, EVENT, TAU), x, initial=0)
    assert stats.kstest(drawn, lambda y: np.interp(y, x, cdf)).pvalue > 0.01
    assert stats.kstest(1.03 * drawn, lambda y: np.interp(y, x, cdf)).pvalue < 1e-3


def test_an_unknown_angle_is_averaged_over():
    model, dt = Resolution("belle-svd1-jpsi-ks"), np.array([[-9.0], [9.0]])
    event, (cos_theta, weights) = take(template("cp"), 0), polar_nodes(8).T
    averaged = model.pdf(dt, event | {"sig_cos_theta": cos_theta}, TAU) @ weights
    unknown, zero = (model.pdf(dt[:, 0], event | {"sig_cos_theta": c}, TAU) for c in (np.nan, 0.0))
    np.testing.assert_allclose(unknown, averaged, rtol=0.015)
    assert (zero < 0.98 * averaged).all()


def test_the_gradient_is_that_of_the_likelihood():
    model = Resolution("belle-svd1-jpsi-ks", window=12.0)
    free = [*SMOOTH_SCALES, "sigma_ol", "tau_b0", "delta_m"]
    likelihood = DecayLikelihood(DECAY_FITS["cp"], [toys("cp", 500, model=model)(1, 0)], model, free=free)
    x = likelihood.start * 1.1 + 0.1
    steps = 1e-5 * np.eye(len(x))
    numerical = [(likelihood(x + step) - likelihood(x - step)) / 2e-5 for step in steps]
    np.testing.assert_allclose(likelihood.gradient(x), numerical, rtol=1e-4, atol=1e-6)


def test_a_fit_finds_the_scales_and_floats_none_by_default():
    truth = {"scale_core": 1.2, "scale_shift": 1.6}
    events = toys("lifetime", 60_000, model=Resolution("belle-svd1-jpsi-ks", truth))(2, 0)
    model = Resolution("belle-svd1-jpsi-ks")
    result = fit_samples("lifetime", [events], model, physics=KNOWN, free=list(truth))
    for name, value in (truth | {"tau_b0": KNOWN["tau_b0"]}).items():
        assert result.values[name] == pytest.approx(value, abs=3 * result.errors[name])
    fixed = fit_samples("lifetime", [events], model, physics=KNOWN)
    assert list(fixed.errors) == ["tau_b0"]
    assert fixed.values["tau_b0"] > KNOWN["tau_b0"] + 3 * fixed.errors["tau_b0"]


@pytest.fixture(scope="module")
def calibrated():
    """Residuals that are drawn here: a core, a shift that only wrong tags have, and a tail of fixed size."""
    rng, size = np.random.default_rng(3), 40_000
    kinematics = load_set(STORED).kinematics
    events = template("cp", size=size)
    events["sig_t_true"], events["tag_t_true"] = times = rng.exponential(TAU, (2, size))
    events["sig_xi"] *= 1 + times[0]  # a quality that knows the flight
    events["tag_pdg"] = np.where(rng.random(size) < events["w"], -511, 511)
    error = np.hypot(events["sig_z_err"], events["tag_z_err"]) / kinematics.cm_per_ps
    shift = (events["tag_pdg"] < 0) * events["r"] * rng.exponential(0.6, size)
    residual = (
        rng.normal(0, 1.2 * error) - shift + (rng.random(size) < 0.03) * rng.triangular(-10, 0, 10, size)
    )
    a, c_max = kinematics.boost_ratio(False)
    events["dt_true"] = times[0] - times[1]
    events["dt"] = (
        0.97 * a * events["dt_true"] + c_max * events["sig_cos_theta"] * times.sum(axis=0) + residual
    )
    return events, calibrate_smooth("full", events, kinematics, source="a test", detector="none")


def test_a_calibration_describes_residuals_of_another_shape(calibrated):
    events, found = calibrated
    wrong, true = events["tag_pdg"] < 0, events["dt_true"]
    seen, drawn = events["dt"] - true, Resolution(found).smear(true, events, TAU, 4, wrong) - true
    for rows in wrong & (events["r"] > 0.3), ~wrong, true > 3, true < -3, events["tag_z_err"] < 60e-4:
        assert stats.ks_2samp(seen[rows], drawn[rows]).pvalue > 0.005
    assert stats.ks_2samp(seen[wrong & (events["r"] > 0.3)], drawn[~wrong]).pvalue < 1e-6
    assert np.mean(abs(drawn) > 5) == pytest.approx(np.mean(abs(seen) > 5), rel=0.2)


def test_a_quality_that_knows_the_flight_is_left_out(calibrated):
    events, found = calibrated
    assert "tag_xi" in found.features
    assert "sig_xi" not in found.features
    with pytest.raises(InputError, match="needs 500 selected events"):
        calibrate_smooth("full", take(events, slice(499)), found.kinematics)


def drawn_events(size, charge, dilution, residual, seed=6):
    """`dilution` and `residual` are functions of the events, with their `dt_err` and then their `wrong`."""
    rng, kinematics = np.random.default_rng(seed), load_set(STORED).kinematics
    events = template("cp", charge, size) | {"dt_err": rng.uniform(0.4, 1.6, size)}
    events["sig_t_true"], events["tag_t_true"] = times = rng.exponential(TAU, (2, size))
    events["wrong"] = rng.uniform(-1, 1, size) > dilution(events)
    events["tag_pdg"], events["dt_true"] = np.where(events["wrong"], -511, 511), times[0] - times[1]
    return events | {"dt": events["dt_true"] + residual(events, rng)}, kinematics


def reduced_set(events, kinematics):
    return calibrate_smooth(
        "reduced", events, kinematics, 1, load_set(STORED), source="a test", detector="none"
    )


def test_a_calibration_learns_the_true_share_of_wrong_tags():
    """As for B±, the tags are far better than r says. Wrong ones have a tail, so their share matters."""

    def residual(events, rng):
        return rng.normal(0, events["dt_err"]) - events["wrong"] * events["r"] * rng.exponential(3, 30_000)

    events, kinematics = drawn_events(30_000, 1, lambda e: e["r"] * (2 - e["r"] ** 2) / 1.1, residual)
    found = reduced_set(events, kinematics)
    unaware = found.updated(coefficients=found.coefficients | {"right_tags": [0.0] * len(found.features)})
    ours, theirs = (Resolution(each).smear(events["dt_true"], events, TAU, 1) for each in (found, unaware))
    shift = np.mean(events["dt"] - events["dt_true"])
    assert np.mean(ours - events["dt_true"]) == pytest.approx(shift, abs=0.03)
    assert np.mean(theirs - events["dt_true"]) < shift - 0.08


def test_a_calibration_learns_how_the_dilution_varies_but_not_a_fault_of_the_stored_w():
    def ratio(events):
        return 1 - 0.25 * np.log(events["dt_err"] / 0.93) * (1 - events["r"] ** 2)

    events, kinematics = drawn_events(
        60_000, 0, lambda e: 0.8 * e["r"] * ratio(e), lambda e, rng: rng.normal(0, e["dt_err"])
    )
    model = Resolution(reduced_set(events, kinematics))
    probes = {"r": np.full(3, 0.6), "dt_err": np.array([0.5, 0.93, 1.5])}
    np.testing.assert_allclose(model.dilution_ratio(probes), ratio(probes), atol=0.045)


def test_the_scores_vanish_for_the_true_resolution_only():
    model = constant_model(QUANTITIES | {"outlier_log_odds": -20.0})
    events, _ = drawn_events(
        60_000,
        0,
        lambda e: e["r"],
        lambda e, rng: model.smear(e["dt_true"], e, TAU, rng, e["wrong"]) - e["dt_true"],
    )

    def pulls(dt):
        scores = scores_of(model.components, model.values, events | {"dt": dt})
        return scores.mean(axis=1) / stats.sem(scores, axis=1)

    assert abs(pulls(events["dt"])).max() < 3.5
    tau, _, _, delta_m, _ = pulls(1.04 * events["dt"])
    assert (tau > 5, delta_m < -5) == (True, True)
    assert pulls(events["dt"] + 0.1)[2] < -5  # a shift turns some of S into A


def test_flat_outliers_get_their_level_and_leave_the_lifetime_true():
    """A Gaussian with their rms would put 40% too many under the decays."""

    def residual(events, rng):
        is_outlier = rng.random(40_000) < 0.1
        return np.where(is_outlier, rng.uniform(-47, 47, 40_000), rng.normal(0, events["dt_err"]))

    events, kinematics = drawn_events(40_000, 1, lambda e: e["r"], residual)
    model = Resolution(reduced_set(events, kinematics))
    assert model.pdf(np.array([[-17.0], [17.0]]), take(events, slice(2000)), TAU).mean() == pytest.approx(
        0.1 / 94, rel=0.12
    )
    result = fit_samples("lifetime", [events], model, physics=KNOWN, background="none")
    assert result.values["tau_bplus"] == pytest.approx(abs(events["dt_true"]).mean(), abs=0.002)  # σ is 0.01


@pytest.mark.parametrize(
    ("number", "expected"),
    [(2, [0.060296522684972494, 0.20262156205846504]), (3, [0.05919051803015176, 0.2017300188759972])],
)
def test_a_stored_set_of_each_format(tmp_path, number, expected):
    """The files are never remade. Their densities are stored too, which can only detect a change."""
    stored = load_set(STORED.with_name(f"format-{number}.toml"))
    density = Resolution(stored).pdf([-3.0, 0.5], EVENT, TAU, DELTA_M, 0.3, 0.1)
    np.testing.assert_allclose(density, expected, rtol=1e-9)
    stored.save(tmp_path / "again.toml")
    assert load_set(tmp_path / "again.toml") == stored


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\nangle =", "\nangel =", "Did you mean 'angle'"),
        ('\nangle = "', '\nangle = "1 ', "coefficient of 'angle' for each"),
        ('\nangle = "', '\nangle = "nan ', "finite"),
        ("\nerror2 =", "\nerror7 =", "'error7' is no feature"),
        ('form = "reduced"', 'form = "xi"', "has no features"),
    ],
)
def test_a_faulty_set_is_refused(tmp_path, old, new, message):
    (tmp_path / "set.toml").write_text(STORED.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        Resolution(tmp_path / "set.toml")


def test_it_has_no_density_of_one_vertex():
    with pytest.raises(InputError, match="describes Δt as a whole"):
        Resolution(STORED).r_tag(0.0, EVENT)
