"""The closed forms against direct numerical integration of the paper's equations."""

import numpy as np
import pytest
from scipy import integrate, special, stats

from y4s.fitting.engine.dual import Dual
from y4s.fitting.resolution.convolution import Flight, Smearing, convolve
from y4s.fitting.resolution.special import erfcx, exp_gauss, tail_gauss, tail_gauss_cdf

TAU, DELTA_M, A = 1.52, 0.507, 1.002
NODES, WEIGHTS = np.polynomial.legendre.leggauss(24)


def panels(*edges):
    """Gauss–Legendre points and weights between consecutive edges."""
    edges = np.unique(np.concatenate(edges))
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + NODES)).ravel(), (half * WEIGHTS).ravel()


def ideal(y, c, delta_m):
    """exp(iΔm Δt_true) weighted density of (a + c) t_sig − (a − c) t_tag at y, integrated over t_tag."""
    step, weight = panels(np.linspace(0, 40, 9))
    t_tag = np.maximum(0, -y / (A - c))[:, None] + step
    t_sig = (y[:, None] + (A - c) * t_tag) / (A + c)
    return np.exp(-(t_sig + t_tag) / TAU + 1j * delta_m * (t_sig - t_tag)) @ weight / (TAU**2 * (A + c))


def residual_density(x, part):
    """G ⊗ R_np in Δt, from SciPy's exponentially modified Gaussian."""
    total = (1 - part.weight_p - part.weight_n) * stats.norm.pdf(x, scale=part.sigma)
    for sign, weight, tau in (-1, part.weight_p, part.tau_p), (1, part.weight_n, part.tau_n):
        if tau > 1e-4:
            total += weight * stats.exponnorm.pdf(sign * x, tau / part.sigma, scale=part.sigma)
        else:
            total += weight * stats.norm.pdf(sign * x, tau, np.hypot(part.sigma, tau))
    return total


def numerical(x, part, c, delta_m):
    y, weight = panels(np.linspace(-160, 160, 65), x + part.sigma * np.linspace(-12, 12, 13))
    return (ideal(y, c, delta_m) * residual_density(x - y, part)) @ weight


CASES = {
    "typical": (Smearing(0.8, 0.31, 0.015, 0.6, 1.1), 0.1),
    "backward": (Smearing(0.8, 0.31, 0.015, 0.6, 1.1), -0.165),
    "cos theta zero": (Smearing(0.5, 0.2, 0.1, 2.5, 0.3), 0.0),
    "narrow": (Smearing(0.02, 0.2, 0.1, 0.4, 0.9), 0.05),
    "wide": (Smearing(18.0, 0.3, 0.1, 17.0, 35.0), 0.05),
    "no tails": (Smearing(1.0), 0.1),
    "zero time constants": (Smearing(1.0, 0.3, 0.2, 0.0, 0.0), 0.1),
    "tiny time constants": (Smearing(1.0, 0.3, 0.2, 1e-7, 1e-5), 0.1),
    **{
        f"time constants equal to {gap}": (
            Smearing(0.7, 0.3, 0.2, TAU * (A - 0.1) * (1 + gap), TAU * (A + 0.1) * (1 - gap)),
            0.1,
        )
        for gap in (0, 1e-12, 0.99e-6, 1.01e-6, 1e-4)
    },
}


@pytest.mark.parametrize("case", CASES)
def test_terms_match_the_numerical_convolution(case):
    part, c = CASES[case]
    x = np.array([-69.0, -20.0, -2.0, 0.0, 0.4, 7.0, 69.0])
    terms, _ = convolve(x, part, TAU, DELTA_M, Flight(A, c, 0.165))
    plain = np.array([numerical(point, part, c, 0.0).real for point in x])
    wave = np.array([numerical(point, part, c, DELTA_M) for point in x])
    np.testing.assert_allclose(terms.exp, plain, rtol=1e-8)
    np.testing.assert_allclose((terms.cos + 1j * terms.sin) / plain, wave / plain, atol=1e-8, rtol=0)


def test_the_oracle_tells_a_tail_on_the_wrong_side():
    part, c = CASES["typical"]
    mirrored = Smearing(part.sigma, part.weight_n, part.weight_p, part.tau_n, part.tau_p)
    assert convolve(2.0, mirrored, TAU, None, Flight(A, c))[0].exp / numerical(2.0, part, c, 0.0).real > 1.1


def test_no_oscillation_at_equal_time_constants():
    part, c = CASES["time constants equal to 0"]
    terms, _ = convolve(np.linspace(-30, 30, 7), part, TAU, 0.0, Flight(A, c))
    np.testing.assert_allclose(terms.cos, terms.exp, rtol=1e-8)
    assert not terms.sin.any()


@pytest.mark.parametrize("c_max", [0.165, 0.24])
def test_unknown_angle_is_averaged_over_sin_squared(c_max):
    part = CASES["typical"][0]
    x = np.array([-69.0, -9.0, -6.2, 0.3, 6.2, 9.0, 30.0, 69.0])
    cos_theta, weight = panels(np.linspace(-1, 1, 5))
    each = np.array(convolve(x[:, None], part, TAU, DELTA_M, Flight(A, c_max * cos_theta, c_max))[0])
    expected = each @ (0.75 * (1 - cos_theta**2) * weight)
    averaged = np.array(convolve(x, part, TAU, DELTA_M, Flight(A, np.nan, c_max))[0])
    np.testing.assert_allclose(averaged / expected[0], expected / expected[0], atol=1e-8, rtol=0)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("window", [4.0, 70.0])
def test_integral_over_the_window(case, window):
    part, c = CASES[case]
    x, weight = panels(np.linspace(-window, window, 41), np.linspace(-1, 1, 21))
    for skew in c, np.nan:
        terms, inside = convolve(x, part, TAU, None, Flight(A, skew, 0.165), window)
        assert inside[0] == pytest.approx(terms.exp @ weight, rel=1e-8)


@pytest.mark.parametrize("case", ["typical", "wide", "time constants equal to 0.0001"])
def test_derivatives_match_differences(case):
    part, c = CASES[case]
    x, point = np.array([-9.0, -1.0, 0.2, 3.0]), np.array([TAU, DELTA_M, *part])

    def outputs(tau, delta_m, *shape):
        terms, inside = convolve(x, Smearing(*shape), tau, delta_m, Flight(A, c, 0.165), 10.0)
        return [*terms, inside]

    duals = outputs(*(Dual(value, {str(k): 1.0}) for k, value in enumerate(point)))
    for k, step in enumerate(1e-5 * np.eye(7)):
        expected = (np.array(outputs(*(point + step))) - np.array(outputs(*(point - step)))) / 2e-5
        found = [dual.partials.get(str(k), 0 * x) for dual in duals]
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=2e-7)


def test_erfcx_against_scipy():
    parts = np.concatenate([[0], np.geomspace(1e-3, 1e11, 200)])
    z = parts[:, None] + 1j * np.concatenate([-parts, parts])
    np.testing.assert_allclose(erfcx(z), special.wofz(1j * z), rtol=1e-13)
    np.testing.assert_allclose(erfcx(parts), special.erfcx(parts), rtol=1e-13)


@pytest.mark.parametrize("x", [-4.0, 0.0, 2.0, 60.0])
def test_one_sided_pieces_against_quadrature(x):
    rate, sigma = 0.66 - 0.5j, 0.8
    t, weight = panels(np.linspace(0, 80, 161))
    expected = (np.exp(-rate * t) * stats.norm.pdf(x - t, scale=sigma)) @ weight
    assert exp_gauss(x, rate, sigma) == pytest.approx(expected, rel=1e-10, abs=0)
    area = integrate.quad(lambda y: float(tail_gauss(y, 1.3, sigma)), -10, x, epsabs=1e-13)[0]
    assert tail_gauss_cdf(x, 1.3, sigma) == pytest.approx(area, abs=1e-10)
