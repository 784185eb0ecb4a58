"""The hadron-collider densities against quadrature, and its toys against its densities."""

import itertools

import numpy as np
import pytest
from scipy import integrate, interpolate, special, stats

import y4s
from y4s.fitting.hadron import shapes
from y4s.fitting.hadron.acceptance import Spline, accepted_decay
from y4s.fitting.hadron.kinds import HadronFit, HadronMassFit
from y4s.fitting.hadron.likelihood import HadronLikelihood
from y4s.fitting.hadron.model import load_model
from y4s.fitting.hadron.plots import asymmetry, project
from y4s.fitting.hadron.toys import toy_sample

# Large asymmetries and good tags, so that a wrong sign shows.
LOUD = {"S": 0.6, "C": -0.5, "production_asymmetry": 0.3, "res_bias": 0.02, "mass_beta": 8.0}
LOUD |= {"os_p0": 0.25, "os_p1": 0.5, "os_dp0": 0.12, "ss_p0": 0.3, "ss_p1": 0.6, "ss_dp0": -0.15}
LOUD |= {"os_bkg_asymmetry": 0.2, "ss_bkg_asymmetry": -0.1}
MODEL = load_model().with_values(LOUD)
BOTH = next(category for category in MODEL.categories if category.name == "dd_eb_both")
P = BOTH.view(MODEL.values)
KNOTS, T_RANGE = MODEL.knots["acceptance"], MODEL.ranges["t"]


def quad(function, low, high, points=None):
    return integrate.quad(function, low, high, points=points, epsabs=1e-13, epsrel=1e-11, limit=400)[0]


def one(function):
    return lambda x: function(np.array([x]))[0]


def scipy_spline(knots, coefficients):
    return interpolate.BSpline([knots[0]] * 3 + list(knots) + [knots[-1]] * 3, coefficients, 3)


def panels(edges, count=40):
    """Gauss–Legendre nodes and weights between these edges."""
    x, w = np.polynomial.legendre.leggauss(count)
    half = np.diff(edges)[:, None] / 2
    return (np.array(edges)[:-1, None] + half * (x + 1)).ravel(), (half * w).ravel()


def smear(rate, t, t_err):
    """A true-time rate, convolved with P's resolution by quadrature."""
    total, shares = 0.0, [P["res_fraction"][0], 1 - P["res_fraction"][0]]
    for share, offset, scale in zip(shares, P["res_offset"], P["res_scale"], strict=True):
        centre, sigma = t - P["res_bias"], offset + scale * t_err
        true, weights = panels(np.linspace(max(0, centre - 9 * sigma), centre + 9 * sigma, 3))
        total += share * weights @ (rate(true) * np.exp(-0.5 * ((true - centre) / sigma) ** 2)) / sigma
    return total / np.sqrt(2 * np.pi)


@pytest.mark.parametrize("rate", [0.66, 0.66 - 0.5j, 0.66 - 17.8j, 40.0, 0.02])
@pytest.mark.parametrize("knots", [KNOTS, (-1.0, -0.1, 0.05, 0.2, 3.0)])
@pytest.mark.parametrize("sigma", [0.01, 0.06, 0.9])
def test_the_accepted_integral_matches_quadrature(rate, knots, sigma):
    def decay(t):  # by SciPy's erfc, on whichever side does not overflow
        z = (rate * sigma - (t - 0.01) / sigma) / np.sqrt(2)
        if z.real > 0:
            return 0.5 * np.exp(-0.5 * ((t - 0.01) / sigma) ** 2) * special.erfcx(z)
        return 0.5 * np.exp(rate * (0.5 * rate * sigma**2 - t + 0.01)) * special.erfc(z)

    times, acceptance = np.array([-0.02, 0.1, 0.4, 2.5]), scipy_spline(knots, P["acceptance"])
    values, areas = accepted_decay(times, rate, sigma, 0.01, Spline(knots, P["acceptance"]))
    assert values == pytest.approx([decay(t) for t in times], rel=1e-9, abs=1e-12)
    nodes, weights = panels(np.unique(np.clip([*knots, *np.arange(-1, 1, 0.05), *range(19)], *knots[::4])))
    expected = weights @ (acceptance(nodes) * [decay(t) for t in nodes])
    assert areas[0] == pytest.approx(expected, rel=1e-9 if abs(rate) > 0.1 else 1e-5, abs=1e-12)


@pytest.mark.parametrize("t_err", [0.02, 0.19])
def test_the_signal_time_density_matches_quadrature_and_sums_to_one(t_err):
    eta, acceptance = {"os": 0.2, "ss": 0.33}, scipy_spline(KNOTS, P["acceptance"])

    def true_rate(t, flavour):  # Eqs. (5.27) and (5.32)
        wave = P["C"] * np.cos(P["delta_m"] * t) - P["S"] * np.sin(P["delta_m"] * t)
        return (1 - flavour * P["production_asymmetry"]) * np.exp(-t / P["tau_b0"]) * (1 + flavour * wave)

    def chance(tagger, d, flavour):
        x = eta[tagger] - P[f"{tagger}_mean_eta"]
        w = (
            P[f"{tagger}_p0"]
            + P[f"{tagger}_p1"] * x
            + flavour * (P[f"{tagger}_dp0"] + P[f"{tagger}_dp1"] * x) / 2
        )
        return 1 - w if d == flavour else w

    def density(t, d_os, d_ss):
        events = {"t": t, "t_err": np.full(len(t), t_err), "d_os": d_os, "d_ss": d_ss}
        events |= {"eta_os": eta["os"], "eta_ss": eta["ss"]}
        return shapes.signal_time(
            P, shapes.signal_terms(P, events, KNOTS), shapes.tag_weights(P, events, eta)
        )

    def measured(t, flavour):
        return acceptance(t) * smear(lambda true: true_rate(true, flavour), t, t_err)

    norm = quad(lambda t: measured(t, 1) + measured(t, -1), *T_RANGE, KNOTS)
    times, total = np.array([0.31, 0.7, 3.0, 15.0]), 0.0
    nodes, weights = panels(KNOTS)
    for d_os, d_ss in itertools.product((1, -1), repeat=2):
        expected = [
            sum(chance("os", d_os, f) * chance("ss", d_ss, f) * measured(t, f) for f in (1, -1))
            for t in times
        ]
        assert density(times, d_os, d_ss) == pytest.approx(np.array(expected) / norm, rel=1e-9)
        total += weights @ density(nodes, d_os, d_ss)
    assert total == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize("t_err", [0.02, 0.19])
def test_the_background_time_density_matches_quadrature(t_err):
    def part(t, tau):
        return smear(lambda true: np.exp(-true / tau), t, t_err)

    density = one(lambda t: shapes.background_time(P, {"t": t, "t_err": np.array([t_err])}, T_RANGE))
    shares = P["bkg_fraction"][0], 1 - P["bkg_fraction"][0]
    norms = [quad(lambda t, tau=tau: part(t, tau), *T_RANGE) for tau in P["bkg_tau"]]
    for t in 0.31, 1.0, 9.0:
        expected = sum(f * part(t, tau) / n for f, tau, n in zip(shares, P["bkg_tau"], norms, strict=True))
        assert density(t) == pytest.approx(expected, rel=1e-9)
    assert quad(density, *T_RANGE) == pytest.approx(1, abs=1e-9)


def test_a_negative_width_gives_no_density():
    events = {"t": np.array([1.0]), "t_err": np.array([0.05])}
    assert np.isnan(shapes.background_time(P | {"res_offset": [0.0, -0.1]}, events, T_RANGE))


@pytest.mark.parametrize(
    "changes",
    [{}, {"mass_sigma": 0.001}, {"mass_lambda": -60, "mass_a1": 0.2}, {"mass_a2": 50, "mass_lambda": -0.6}],
)
def test_hypatia_matches_its_definition(changes):
    p, edges = P | changes, MODEL.ranges["mass"]
    mean, sigma, power, beta, a1, n1, a2, n2 = (
        p[f"mass_{n}"] for n in "mean sigma lambda beta a1 n1 a2 n2".split()
    )

    def core(m):
        return (
            (sigma**2 + (m - mean) ** 2) ** (power - 0.5)
            * np.exp(beta * (m - mean))
            / sigma ** (2 * power - 1)
        )

    def shape(m):  # a power law with the core's value and slope at the joint
        joint, n = (mean - a1 * sigma, n1) if m < mean else (mean + a2 * sigma, n2)
        pole = joint + n * core(joint) / (core(joint + 1e-30j).imag * 1e30)
        return (
            core(m)
            if abs(m - mean) <= abs(joint - mean)
            else core(joint) * ((joint - pole) / (m - pole)) ** n
        )

    points = np.clip([mean - a1 * sigma, mean, mean + a2 * sigma], *edges)
    masses = np.append(np.linspace(*edges, 11), mean + sigma * np.array([-0.1, 0.3]))
    expected = np.array([shape(m) for m in masses]) / quad(shape, *edges, points)
    assert shapes.hypatia(p, masses, edges) == pytest.approx(expected, rel=1e-9)
    assert quad(one(lambda m: shapes.hypatia(p, m, edges)), *edges, points) == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize("slope", [-200.0, -2.0, 0.0, 30.0])
def test_the_mass_background_matches_quadrature(slope):
    edges, masses = MODEL.ranges["mass"], np.linspace(5.23, 5.33, 5)
    expected = np.exp(slope * (masses - 5.28)) / quad(lambda m: np.exp(slope * (m - 5.28)), *edges)
    assert shapes.exponential({"bkg_slope": slope}, masses, edges) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("species", ["sig", "bkg"])
def test_the_densities_of_the_estimates_match_scipy(species):
    edges, x = MODEL.ranges["t_err"], np.array([0.011, 0.05, 0.19])
    laws = stats.lognorm(np.array(P[f"{species}_err_width"]), scale=np.array(P[f"{species}_err_median"]))
    shares = np.array([P[f"{species}_err_fraction"][0], 1 - P[f"{species}_err_fraction"][0]])
    expected = laws.pdf(x[:, None]) @ (shares / (laws.cdf(edges[1]) - laws.cdf(edges[0])))
    assert shapes.lognormals(P, species, x, edges) == pytest.approx(expected, rel=1e-9)
    assert quad(one(lambda x: shapes.lognormals(P, species, x, edges)), *edges) == pytest.approx(1, abs=1e-9)
    for tagger in "os", "ss":
        knots, heights = MODEL.knots[tagger], P[f"{tagger}_{species}_eta"]
        density, shape = Spline(knots, heights).density, scipy_spline(knots, heights)
        eta = np.linspace(knots[0], knots[-1], 7)
        assert density(eta) == pytest.approx(shape(eta) / quad(shape, knots[0], knots[-1], knots), rel=1e-9)
        assert quad(one(density), knots[0], knots[-1], knots) == pytest.approx(1, abs=1e-9)


@pytest.fixture(scope="module")
def toy():
    return toy_sample(MODEL, seed=3)


def test_the_gradient_of_every_parameter_matches_differences(toy):
    events = {name: column[toy["trigger"] + toy["track"] == 2][:300] for name, column in toy.items()}
    nll = HadronLikelihood(
        HadronFit(),
        events,
        MODEL,
        free=MODEL.values.keys() & HadronLikelihood(HadronFit(), events, MODEL).values,
    )
    x = nll.start + [0.3 * (name in ("S", "C")) for name in nll.names]
    assert len(x) > 100
    sizes = 1e-5 * np.minimum(1.0, nll.evaluate(x).information.diagonal().clip(1e-9) ** -0.5)
    slopes = [(nll(x + step) - nll(x - step)) / (2 * step.sum()) for step in np.diag(sizes)]
    assert nll.gradient(x) * sizes == pytest.approx(slopes * sizes, rel=1e-5, abs=1e-11)


def test_kept_factors_do_not_change_the_hessian(toy):
    events = {name: column[:1500] for name, column in toy.items()}
    nll, fresh = (HadronLikelihood(HadronFit(), events, MODEL, fix=["bkg_*", "*_dp?"]) for _ in range(2))
    fresh._storing = False
    matrix = nll.hessian(nll.start)
    for name in "tau_b0", "os_p0", "mass_sigma_ll", "n_sig_dd_au_os":
        k = nll.names.index(name)
        step = 1e-3 * np.eye(len(nll.names))[k] / np.sqrt(matrix[k, k])
        row = (fresh.gradient(nll.start + step) - fresh.gradient(nll.start - step)) / (2 * step[k])
        assert abs((matrix[k] - row) / np.sqrt(abs(matrix[k, k] * matrix.diagonal()))).max() < 1e-3


def score_test(events, changes):
    """The probability of the likelihood's slope at these values, in every parameter but the yields."""
    model = MODEL.with_values(changes)
    free = ["S", "C", "tau_b0", "delta_m", "production_asymmetry", "?s_*p?", "*_bkg_asymmetry", "res_bias"]
    free += ["acceptance[12]_*", "mass_mean*", "mass_beta", "bkg_*", "*_err_median*", "os_sig_eta5"]
    nll = HadronLikelihood(HadronFit(), events, model, free=free, fix="n_*")
    at = nll.evaluate([model.values[name] for name in nll.names])
    return stats.chi2.sf(at.gradient @ np.linalg.solve(at.information, at.gradient), len(nll.names))


def test_toys_follow_the_density(toy):
    assert score_test(toy, {}) > 0.01
    for name in "S", "C", "production_asymmetry", "os_dp0", "ss_dp0", "os_bkg_asymmetry":
        assert score_test(toy, {name: -LOUD[name]}) < 1e-6, name


def test_a_fit_finds_the_truth_and_its_plots_describe_the_toy(toy):
    result = HadronLikelihood(HadronFit(), toy, MODEL).fit()
    pulls = np.array([(result.values[name] - MODEL.values[name]) / e for name, e in result.errors.items()])
    assert result.valid and abs(pulls).max() < 3.5 and result.errors["S"] < 0.03
    assert sum(result.values[name] for name in result.likelihood.yields) == pytest.approx(
        len(toy["t"]), abs=3
    )
    for name in "mass", "t", "t_err", "eta_os", "eta_ss":
        found = project(result, name)
        assert found.expected.sum() == pytest.approx(found.counts.sum(), rel=1e-3)
        assert stats.chi2.sf((found.pulls**2).sum(), len(found.pulls)) > 0.001, name
    measured, error, expected = asymmetry(result, np.arange(0.3, 8, 0.5))
    assert stats.chi2.sf((((measured - expected) / error) ** 2).sum(), len(error)) > 0.001
    fitted, t = result.values, np.arange(0.55, 7.8, 0.5)
    wave = fitted["S"] * np.sin(fitted["delta_m"] * t) - fitted["C"] * np.cos(fitted["delta_m"] * t)
    produced = fitted["production_asymmetry"]  # Δw and the background's tags must leave no offset
    assert expected == pytest.approx((produced + wave) / (1 + produced * wave), abs=0.02)


def test_sweights_subtract_the_background(toy):
    result = HadronLikelihood(HadronMassFit(), toy, MODEL).fit()
    weights = y4s.sweights(result)
    for k, category in enumerate(MODEL.categories):
        total = weights["sweight_sig"][weights["category_index"] == k].sum()
        assert total == pytest.approx(result.values[f"n_sig_{category.name}"], rel=1e-3)
    assert weights["sweight_sig"] + weights["sweight_bkg"] == pytest.approx(1, abs=0.01)

    def probability(weight):  # that it counts the signal in each bin of t
        edges, excess = np.geomspace(0.3, 8, 15), weight - ~toy["is_background"]
        sums, squares = (np.histogram(toy["t"], edges, weights=w)[0] for w in (excess, excess**2))
        return stats.chi2.sf((sums**2 / squares).sum(), len(sums))

    assert probability(weights["sweight_sig"]) > 0.01
    assert probability(weights["sweight_sig"].clip(0, 1)) < 1e-6
