"""The CKM fit against the paper, a brute-force integral, a unitary matrix, quadrature and a minimiser."""

import tomllib

import numpy as np
import pytest
from scipy import integrate, optimize, stats

from y4s.core.errors import InputError
from y4s.fitting.ckm import scanning, theory
from y4s.fitting.ckm.amplitude import AmplitudeScan, stand_in
from y4s.fitting.ckm.densities import GaussFlat, plain_average, sceptical_average
from y4s.fitting.ckm.inputs import DATA, InputSet, Knowledge
from y4s.fitting.ckm.posterior import Posterior, sample_posterior
from y4s.fitting.ckm.result import analyse

PAPER = tomllib.loads((DATA / "paper.toml").read_text(encoding="utf-8"))
CURRENT = tomllib.loads((DATA / "current.toml").read_text(encoding="utf-8"))
TABLE_8 = {
    "rho_bar": (0.224, 0.038),
    "eta_bar": (0.317, 0.040),
    "sin2beta": (0.698, 0.066),
    "sin2alpha": (-0.42, 0.23),
    "gamma": (54.8, 6.2),
}


def knowledge(base=PAPER, **entries):
    return Knowledge.of(InputSet.model_validate(base | entries))


def posterior(known, size=10_000, seed=1):
    return sample_posterior(known, size, np.random.default_rng(seed))


def as_printed(rho, eta, x):
    """Eqs. (1)–(5) in the paper's own symbols."""
    lam, a, per_ps = x["V_us"], x["V_cb"] / x["V_us"] ** 2, 1.519267e12
    x_t, x_c = (x["m_t"] / x["m_W"]) ** 2, (x["m_c"] / x["m_W"]) ** 2
    s_t, s_c, s_ct = theory.inami_lim(x_t), theory.inami_lim(x_c), theory.inami_lim_mixed(x_c, x_t)
    side, cabibbo = (1 - rho) ** 2 + eta**2, lam / (1 - lam**2 / 2)
    d = x["G_F"] ** 2 / (6 * np.pi**2) * x["m_W"] ** 2 * x["eta_b"] * s_t * a**2 * lam**6 * side
    d = d * x["m_Bd"] * x["f_B_sqrt_B"] ** 2 * per_ps
    c = (x["G_F"] * x["f_K"] * x["m_W"]) ** 2 * x["m_K"] / (6 * 2**0.5 * np.pi**2 * x["delta_m_K"] / per_ps)
    loops = -x["eta_1"] * s_c + x["eta_2"] * s_t * a**2 * lam**4 * (1 - rho) + x["eta_3"] * s_ct
    return {
        "V_ub": x["V_cb"] * cabibbo * np.hypot(rho, eta),
        "delta_m_d": d,
        "delta_m_s": d * x["m_Bs"] * x["xi"] ** 2 / (x["m_Bd"] * cabibbo**2 * side),
        "epsilon_K": c * a**2 * lam**6 * eta * loops * x["B_K"],
    }


@pytest.fixture(scope="module")
def paper():
    return analyse(InputSet.model_validate(PAPER), scanning=True)


def test_table_8_and_both_values_of_delta_m_s(paper):
    assert paper.valid
    for name, (value, error) in TABLE_8.items():
        assert paper.parameters[name].value == pytest.approx(value, abs=error / 2)
        assert paper.parameters[name].error == pytest.approx(error, rel=0.1)
    for found, published in (paper.predictions, (16.3, 3.4)), (paper.parameters, (17.7, 1.3)):
        assert (found["delta_m_s"].value, found["delta_m_s"].error) == pytest.approx(published, abs=0.7)


def test_table_9_hadronic_parameter_from_the_triangle():
    found = posterior(knowledge().without(["f_B_sqrt_B"])).estimate("f_B_sqrt_B")
    assert (found.value, found.error) == pytest.approx((0.231, 0.015), abs=0.004)


def test_inami_lim_functions():
    x_t, x_c = (167 / 80.42) ** 2, (1.3 / 80.42) ** 2

    def box(x, y):  # the loop integral over k²/m_W², with unitarity taken into account
        def integrand(k):
            return x * y * (1 + 2 * k + k * k / 4) / ((k + x) * (k + y) * (k + 1) ** 2)

        return integrate.quad(lambda u: np.exp(u) * integrand(np.exp(u)), -40, 40, limit=200)[0]

    assert theory.inami_lim(x_t) == pytest.approx(box(x_t, x_t), rel=1e-6)
    assert theory.inami_lim_mixed(x_c, x_t) == pytest.approx(box(x_c, x_t), rel=1e-3)


def test_angles_and_v_ts_against_a_unitary_matrix():
    x = {name: each.value for name, each in knowledge(CURRENT).priors.items()}
    s12, s23, s13 = x["V_us"], x["V_cb"], 0.0037 * np.exp(1.15j)
    c12, c23, c13 = (np.sqrt(1 - abs(s) ** 2) for s in (s12, s23, s13))
    v = np.array([[1, 0, 0], [0, c23, s23], [0, -s23, c23]])
    v = (
        v
        @ [[c13, 0, s13.conjugate()], [0, 1, 0], [-s13, 0, c13]]
        @ [[c12, s12, 0], [-s12, c12, 0], [0, 0, 1]]
    )
    u, c, t = v[:, 0] * v[:, 2].conjugate()
    apex = (-u / c).real, (-u / c).imag
    for name, ratio in ("alpha", -t / u), ("beta", -c / t), ("gamma", -u / c):
        assert theory.angles(*apex)[name] == pytest.approx(np.angle(ratio, deg=True))
    assert theory.angles(*apex)["sin2alpha"] == pytest.approx(np.sin(2 * np.angle(-t / u)))
    exact = abs(v[2, 1] / v[2, 0]) ** 2 * x["xi"] ** 2 * x["m_Bs"] / x["m_Bd"]
    for full in True, False:
        found = theory.predictions(*apex, x | {"full_V_ts": full})
        assert found["V_ub"] == pytest.approx(abs(s13), rel=2e-3)
        assert (found["delta_m_s"] / found["delta_m_d"] == pytest.approx(exact, rel=3e-3)) == full


def test_posterior_against_brute_force():
    """Errors that brute force can hit, yet narrow enough that the sampler changes variables."""
    measured = {"V_ub": (35.5e-4, 3.6e-4), "delta_m_d": (0.487, 0.06), "epsilon_K": (2.271e-3, 2e-4)}
    measured["delta_m_s"] = 17.0, 1.4
    entries = {name: {"value": value, "error": error} for name, (value, error) in measured.items()}
    known = knowledge(delta_m_s_scan=None, **entries)
    rng, n = np.random.default_rng(2), 1_500_000
    rho, eta = rng.uniform(-0.1, 0.5, n), rng.uniform(0.12, 0.55, n)
    x = {name: PAPER[name]["value"] for name in known.priors}
    for name in x:
        for key, spread in ("error", rng.standard_normal), ("flat", lambda n: rng.uniform(-1, 1, n)):
            if key in PAPER[name]:
                x[name] = x[name] + PAPER[name][key] * spread(n)
    columns = as_printed(rho, eta, x) | x | {"rho_bar": rho, "eta_bar": eta}
    weights = np.exp(-0.5 * sum(((columns[name] - m) / s) ** 2 for name, (m, s) in measured.items()))
    found = posterior(known, 40_000)

    def largest_pull(w):
        pulls, w = [], w / w.sum()
        for name in "rho_bar", "eta_bar", "B_K", "f_B_sqrt_B", "xi", *measured:
            ours, mean = found.estimate(name), w @ columns[name]
            noise = np.sqrt(w**2 @ (columns[name] - mean) ** 2 + ours.noise**2)
            pulls += [
                (ours.value - mean) / noise,
                (ours.error - np.sqrt(w @ (columns[name] - mean) ** 2)) / noise,
            ]
        return np.abs(pulls).max()

    assert largest_pull(weights) < 3.5
    assert largest_pull(weights / x["B_K"]) > 5  # as a lost Jacobian would give


def test_noise_is_below_two_percent_and_is_what_the_result_says():
    runs = [posterior(knowledge(), 5000, seed) for seed in range(12)]
    estimates = np.array([[(e.value, e.error, e.noise) for e in map(run.estimate, TABLE_8)] for run in runs])
    scatter, (_, error, noise) = estimates[..., 0].std(axis=0, ddof=1), estimates.mean(axis=0).T
    assert (scatter < 0.02 * error).all()
    assert 0.6 < (scatter / noise).mean() < 1.5


def test_both_solutions_of_a_narrow_sin2beta_get_their_area():
    known = knowledge(sin2beta={"value": 0.6, "error": 0.004})
    found = posterior(known.without([name for name in known.constraints if name != "sin2beta"]), 5000)
    beta = np.arcsin(0.6) / 2
    near, far = (2 / np.cos(beta)) ** 2, (1 / np.cos(beta)) ** 2  # each ray's squared length within the prior
    assert found.weights[found.samples["beta"] > 45].sum() == pytest.approx(far / (near + far), abs=0.02)
    assert found.estimate("sin2beta").error == pytest.approx(0.004, rel=0.05)


def test_current_set_agrees_with_utfit():
    found = posterior(knowledge(CURRENT))
    assert found.estimate("rho_bar").value == pytest.approx(0.1609, abs=0.0095)
    assert found.estimate("eta_bar").value == pytest.approx(0.347, abs=0.010)


def test_stand_in_meets_its_anchors():
    scan = stand_in(15.0, 17.5, 2.2, 18.0)
    log_r = scan.log_density(scan.delta_m_s)
    assert scan.limit == pytest.approx(15.0, abs=0.01)
    assert (scan.delta_m_s[log_r.argmax()], np.sqrt(2 * log_r.max())) == pytest.approx((17.5, 2.2))
    assert np.interp(18.0, scan.delta_m_s, scan.error) == pytest.approx(1 / 1.645)
    assert scan.log_density(np.array([60.0])) == log_r[-1]


def test_scan_is_the_ratio_of_two_gaussians():
    scan = AmplitudeScan(*np.array([[0, 10, 20], [0.1, 0.2, 1.3], [0.1, 0.3, 0.6]]))
    ratio = stats.norm.pdf(scan.amplitude, 1, scan.error) / stats.norm.pdf(scan.amplitude, 0, scan.error)
    np.testing.assert_allclose(np.exp(scan.log_density(scan.delta_m_s)), ratio)


def test_a_scan_with_a_signal_is_a_measurement():
    m = np.linspace(1, 35, 3401)
    peak = np.maximum(1 - 0.5 * ((m - 17.77) / 0.05 * 0.2) ** 2, 0)  # ln R is a Gaussian's, of width 0.05
    scan = {"delta_m_s": m.tolist(), "amplitude": peak.tolist(), "error": [0.2] * len(m)}
    found = posterior(knowledge(CURRENT, delta_m_s=None, delta_m_s_scan=scan), 5000)
    measured = posterior(knowledge(CURRENT, delta_m_s={"value": 17.77, "error": 0.05}), 5000)
    assert found.noise < 0.02 and knowledge().constraints["delta_m_s"].signal is None
    for name in "rho_bar", "xi", "delta_m_s":
        ours, expected = found.estimate(name), measured.estimate(name)
        assert (ours.value, ours.error) == pytest.approx((expected.value, expected.error), abs=4 * ours.noise)


def test_plain_average_of_equation_44_against_quadrature():
    average = plain_average([GaussFlat(32.5, 2.9, 5.5), GaussFlat(41.3, np.hypot(6.3, 3.1))])
    x, shifts = np.linspace(0, 80, 801), np.linspace(-5.5, 5.5, 401)[:, None]
    cleo = np.trapezoid(stats.norm.pdf(x, 32.5 + shifts, 2.9), axis=0)
    weights = cleo * stats.norm.pdf(x, 41.3, np.hypot(6.3, 3.1))
    expected = np.average(x, weights=weights), np.sqrt(np.cov(x, aweights=weights, ddof=0))
    assert (average.value, average.width) == pytest.approx(expected, abs=0.005)
    with pytest.raises(ValueError, match="exclude each other"):
        plain_average([GaussFlat(1, 0, 0.1), GaussFlat(2, 0, 0.1)])


@pytest.mark.parametrize("correlation", [0.0, 0.6])
def test_sceptical_average_against_quadrature(correlation):
    values, errors = (10.0, 14.0), (1.0, 1.5)
    matrix = np.array([[1, correlation], [correlation, 1]]) if correlation else None
    average = sceptical_average(list(map(GaussFlat, values, errors)), matrix)
    r = np.geomspace(0.1, 300, 300)
    prior = r ** -(2 * 1.3 + 1) * np.exp(-0.6 / r**2) * r  # Eq. (38), per unit of ln r

    def density(x, normalised=True):
        a, b = (x - values[0]) / (errors[0] * r[:, None]), (x - values[1]) / (errors[1] * r)
        weight = prior / r if normalised else prior
        return (
            weight @ np.exp(-0.5 * (a * a + b * b - 2 * correlation * a * b) / (1 - correlation**2)) @ weight
        )

    points = np.array([4.0, 9, 11, 12.5, 14, 20])
    ours = average.log_density(points)
    assert np.ptp(ours - np.log([density(x) for x in points])) < 0.05
    assert np.ptp(ours - np.log([density(x, normalised=False) for x in points])) > 0.5
    drawn = average.draw(np.random.default_rng(1), 100_000)
    assert (drawn.mean(), drawn.std()) == pytest.approx((average.value, average.width), abs=0.03)


def test_scanning_chi2_against_a_minimiser():
    known, model = knowledge(), {"B_K": 0.8, "xi": 1.17, "f_B_sqrt_B": 0.22}
    names = [name for name, each in known.priors.items() if each.error]

    def pulls(z, rho, eta):
        x = {name: model.get(name, each.value) for name, each in known.priors.items()}
        x |= {name: x[name] + k * known.priors[name].error for name, k in zip(names, z, strict=True)}
        found, measured = as_printed(rho, eta, x), dict(known.constraints)
        from_scan = np.sqrt(measured.pop("delta_m_s").chi2(found["delta_m_s"]))
        return [*z, from_scan, *((found[name] - m.value) / m.error for name, m in measured.items())]

    for rho, eta in (0.21, 0.33), (0.12, 0.38), (0.22, 0.27), (0.32, 0.25), (0.2, 0.44):
        exact = 2 * optimize.least_squares(pulls, np.zeros(len(names)), args=(rho, eta)).cost
        ours = scanning.chi2(known, np.array([rho]), np.array([eta]), model)[0]
        assert ours == pytest.approx(exact, rel=0.1, abs=0.15)


def test_scanning_without_flat_errors_is_the_gaussian_ellipse():
    known = knowledge(CURRENT)
    found = posterior(known)
    envelope = scanning.scan_models(known, found)
    for name in "rho_bar", "eta_bar":
        each = found.estimate(name)
        expected = each.value + np.array([-1, 1]) * np.sqrt(5.991) * each.error
        np.testing.assert_allclose(envelope.ranges[name], expected, atol=0.2 * each.error)


def test_scanning_encloses_the_posterior(paper):
    for name, (low, high) in paper.envelope.ranges.items():
        assert low < paper.parameters[name].interval_95[0] < paper.parameters[name].interval_95[1] < high


def only(base, *names, scanning=False, **entries):
    inputs = InputSet.model_validate(base | entries)
    return analyse(inputs, Knowledge.of(inputs).constraints.keys() - names, scanning, 5000)


def test_mirror_solutions_are_given_apart(paper):
    result = only(CURRENT, "delta_m_d", "delta_m_s", "sin2beta")
    beta = np.degrees(np.arcsin(0.710)) / 2
    shares, found = zip(*result.solutions, strict=True)
    assert sorted(each["beta"].value for each in found) == pytest.approx([beta, 90 - beta], abs=0.1)
    assert shares == pytest.approx((0.5, 0.5), abs=0.06) and "2 separate solutions" in str(result)
    drawn = np.concatenate(
        [path.vertices for c in result.plot().axes[0].collections[-2:] for path in c.get_paths()]
    )
    assert abs(theory.angles(*drawn.T)["sin2beta"] - 0.710).max() == pytest.approx(2.45 * 0.011, rel=0.2)
    assert result.posterior.pull("V_ub", GaussFlat(6.5e-3, 1e-4)) ** 2 > 9  # between the two
    assert len(paper.solutions) == 1 and "dependent on it: V_ub" in str(paper)


def test_two_pinpoint_solutions_get_their_areas():
    narrow = {"sin2beta": {"value": 0.7, "error": 1e-4}, "gamma": {"value": 40, "error": 0.01}}
    result = only(PAPER, *narrow, **narrow)
    beta, gamma = np.array([np.pi - np.arcsin(0.7), np.arcsin(0.7)]) / 2, np.radians(40)
    areas = np.sin(beta) / np.sin(beta + gamma) ** 3  # dρ̄ dη̄ = R_b R_t / sin α dβ dγ
    assert result.valid
    assert [share for share, _ in result.solutions] == pytest.approx(areas / areas.sum(), abs=0.02)


def test_a_ring_is_one_solution_and_its_sign_is_the_priors(paper):
    result = only(PAPER, "V_ub")
    assert len(result.solutions) == 1 and "−η̄" in str(result) and "−η̄" not in str(paper)


def test_pull_is_a_tail_probability():
    x = np.random.default_rng(1).lognormal(size=100_000)
    found = Posterior({"x": x, "rho_bar": 0 * x, "eta_bar": 0 * x}, np.full(len(x), 1 / len(x)))
    for sigmas in -2.5, 0, 2:  # means and standard deviations give -0.7, -0.3 and 2.7
        assert found.pull("x", GaussFlat(np.exp(sigmas), 1e-3)) == pytest.approx(sigmas, abs=0.05)
    assert found.pull("x", GaussFlat(1e-3, 1e-4)) < -3


def test_a_few_heavy_draws_far_out_count_as_noise():
    x, w = np.random.default_rng(1).normal(size=20_000), np.ones(20_000)
    x[:3], w[:3] = 50, 30
    found = Posterior({"x": x}, w / w.sum())
    assert found.effective_size > 15_000 and found.noise > 0.03


def test_conflicts_that_no_prediction_shows_are_named(paper):
    assert "sin2beta (-" in str(only(PAPER, "V_ub", "sin2beta", sin2beta={"value": -0.7, "error": 0.1}))
    apart = {"measurements": [{"value": v, "error": 0.001} for v in (0.036, 0.046)], "average": "plain"}
    assert "V_cb disagree (χ² = 50)" in only(PAPER, "V_ub", V_cb=apart).reason
    assert "disagree" not in str(paper)


def test_scanning_resolves_a_thin_valley_or_declines():
    result = only(CURRENT, "gamma", "sin2beta", scanning=True, sin2beta={"value": 0.5, "error": 0.01})
    assert result.envelope.ranges["sin2beta"] == pytest.approx((0.5 - 0.0245, 0.5 + 0.0245), abs=0.002)
    result = only(
        PAPER, "V_ub", "epsilon_K", "sin2beta", scanning=True, sin2beta={"value": 0.7, "error": 1e-4}
    )
    assert result.envelope is None and "too thin" in str(result)


def test_scanning_a_free_f_b_leaves_the_error_of_xi():
    known = knowledge(CURRENT).without(["V_ub", "epsilon_K", "sin2beta", "gamma", "alpha", "f_B_sqrt_B"])
    x = {name: each.value for name, each in knowledge(CURRENT).priors.items()} | {"full_V_ts": True}
    found = theory.predictions(0.12, 0.35, x)
    shift = np.sqrt(17.766 / 0.5068 * found["delta_m_d"] / found["delta_m_s"]) - 1
    error = np.linalg.norm([0.014 / 1.217, 0.00089 / 0.22574, 0.0019 / 0.5068 / 2])
    ours = scanning.chi2(known, np.array([0.12]), np.array([0.35]), {})[0]
    assert ours == pytest.approx((shift / error) ** 2, rel=0.1)


def test_constraints_that_disagree_are_not_passed_off():
    result = analyse(
        InputSet.model_validate(PAPER | {"sin2beta": {"value": -0.7, "error": 0.02}}), samples=5000
    )
    assert not result.valid and "INVALID" in str(result)
    with pytest.raises(InputError, match="exclude each other"):
        posterior(knowledge(sin2beta={"value": -0.7, "flat": 0.02}), 500)
