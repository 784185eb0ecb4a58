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

STORED = Path(__file__).with_name("format-2.toml")
TAU, DELTA_M = 1.52, 0.507
# Every effect is far larger than in a detector, so that a small sample shows a mistake in any of them.
LARGE = QUANTITIES | {"wrong_tag_p": 3.0, "wrong_tag_wide": 2.0, "core_stretch": -0.08, "wide_stretch": 0.08}
LARGE |= {"core_log_spread": -1.5, "wide_log_spread": -1.6, "longer_lived": 0.1, "outlier_log_odds": -20.0}
EVENT = {"dt_err": 0.9, "r": 0.5}


def constant_model(quantities=LARGE, **scales):
    rows = {name: [value] for name, value in quantities.items()}
    return Resolution(load_set(STORED).updated(features={"constant": [1, 1]}, coefficients=rows), scales)


@pytest.mark.parametrize("scales", [{}, {"scale_core": 1.3, "scale_shift": 2.0, "scale_tail": 1.5}])
def test_the_terms_are_the_moments_of_drawn_events(scales):
    """The tags are drawn, right and wrong, so this holds only if the waves have their own weights."""
    model, rng, size = constant_model(**scales), np.random.default_rng(1), 400_000
    true, wrong = rng.laplace(0, 1.1 * TAU, size), rng.random(size) < (1 - EVENT["r"]) / 2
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

    assert pulls(np.where(wrong, -1, 1) / EVENT["r"]).max() < 3.5
    assert pulls(1.0).max() > 10  # as if wrong tags were like right ones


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
    assert (zero < 0.97 * averaged).all()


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


def test_a_stored_set_of_format_2(tmp_path):
    """The file is never remade. Its density is stored too, which can only detect a change."""
    stored = load_set(STORED)
    density = Resolution(stored).pdf([-3.0, 0.5], EVENT, TAU, DELTA_M, 0.3, 0.1)
    np.testing.assert_allclose(density, [0.060296522684972494, 0.20262156205846504], rtol=1e-9)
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
