"""The general rate against the Schrödinger equation, and its convolution against quadrature."""

import cmath
from dataclasses import replace

import numpy as np
import pytest
from fitting.made_up import KNOWN, MODEL, TRUTH, template, toys
from scipy import linalg

from y4s.core.columns import take
from y4s.core.errors import InputError
from y4s.fitting.bfactory.combinatorial.settings import BackgroundSettings
from y4s.fitting.bfactory.general_rate import (
    Coefficients,
    SmearedRate,
    at_true_time,
    even_and_odd,
    over_all_times,
)
from y4s.fitting.bfactory.kinds import DECAY_FITS, fit_samples
from y4s.fitting.bfactory.likelihood import DecayLikelihood
from y4s.fitting.bfactory.toys import PdfToys
from y4s.fitting.engine.events import split
from y4s.fitting.resolution.function import Resolution

TAU, DELTA_M = KNOWN["tau_b0"], KNOWN["delta_m"]
USUAL = KNOWN | {"dgamma_over_gamma": 0.0, "re_z": 0.0, "im_z": 0.0, "q_over_p": 1.0}
CHANGES = [{}, {"dgamma_over_gamma": -0.6}, {"re_z": 0.3, "im_z": -0.2}, {"q_over_p": 1.2}]
CHANGES.append({name: value for change in CHANGES for name, value in change.items()})
A, A_BAR, PHASE = 0.9 * cmath.exp(0.4j), 0.6 * cmath.exp(-1.1j), cmath.exp(-0.8j)
TIMES = np.arange(-40, 40, 0.02) + 0.01


def schroedinger(p, q):
    """The rate at TIMES beside a tag B0 (q = 1) or B̄0, up to a factor that is the same for both."""
    z, ratio = complex(p["re_z"], p["im_z"]), p["q_over_p"] * PHASE
    less, more = cmath.sqrt(1 - z), cmath.sqrt(1 + z)
    states = np.array([[less, more], [ratio * more, -ratio * less]])  # light, heavy
    energies = np.array([-DELTA_M, DELTA_M]) / 2 - 0.25j * np.array([1, -1]) * p["dgamma_over_gamma"] / TAU
    evolution = states * np.exp(-1j * TIMES[:, None, None] * energies) @ linalg.inv(states)
    return np.exp(-abs(TIMES) / TAU) / (2 * TAU) * abs(([A, A_BAR] @ evolution)[:, int(q > 0)]) ** 2


def parts_of(p):
    return even_and_odd(p, Coefficients.of_amplitudes(A, p["q_over_p"] * PHASE * A_BAR))


@pytest.mark.parametrize("change", CHANGES)
def test_the_rate_solves_the_schroedinger_equation(change):
    p = USUAL | change
    slowest = np.exp(-(1 - abs(p["dgamma_over_gamma"]) / 2) * abs(TIMES) / TAU) / (2 * TAU)
    even, odd = (slowest * at_true_time(p, part, TIMES) / (2 * p["q_over_p"]) for part in parts_of(p))
    for q in 1, -1:
        assert even + q * odd == pytest.approx(schroedinger(p, q), rel=1e-9)
    integrals = [over_all_times(p, part) / (2 * p["q_over_p"]) for part in parts_of(p)]
    assert integrals == pytest.approx([0.02 * even.sum(), 0.02 * odd.sum()], rel=1e-4)


@pytest.mark.parametrize("window", [70, (-3, 6)])
@pytest.mark.parametrize("change", CHANGES[1:3] + CHANGES[-1:])
def test_the_smeared_rate_is_the_convolution(change, window):
    p, model = MODEL.values | USUAL | change, Resolution(MODEL.set, window=window)
    event, (low, high) = take(template("cp"), [0]), model.ends

    def densities(dt):
        (group,) = split(take(event, np.zeros(len(dt), int)) | {"dt": dt})
        return SmearedRate(p, group, model.components, {}, True).densities(*parts_of(p))

    dt = np.array([-2.5, -0.4, 1.0, 5.0])
    even, odd = densities(dt)
    resolution = model.r_sig(dt[:, None] - TIMES, TIMES, event, TAU)
    ratios = [(even + q * odd) / (resolution @ schroedinger(p, q)) for q in (1, -1)]
    assert np.ptp(ratios) < 2e-4 * np.mean(ratios)
    grid = np.linspace(low, high, 2001)
    assert np.trapezoid(densities(grid)[0], grid) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(
    ("kind", "truth"),
    [
        ("cp", {"dgamma_over_gamma": -0.3, "re_z": 0.15, "im_z": -0.1}),
        ("mixing", {"im_z": 0.1, "q_over_p": 0.9}),
        ("dstar-pi", {"S_plus": 0.2, "S_minus": -0.15}),
    ],
)
def test_toys_give_back_their_values(kind, truth):
    known = KNOWN | ({"A_plus": 0.95, "A_minus": -0.95} if kind == "dstar-pi" else {})
    made = toys("cp" if kind == "cp" else "mixing", 20_000)
    made = replace(made, kind=DECAY_FITS[kind], truth=TRUTH | known | truth)
    result = fit_samples(kind, [made(1, 0)], MODEL, physics=known, free=list(truth))
    for name, value in truth.items():
        usual = result.likelihood.parameters[name].value
        assert abs(result.values[name] - value) < 3 * result.errors[name] < abs(value - usual)
    assert result.valid and result.plot().axes


def test_the_gradient_holds_far_from_the_usual_values():
    start = CHANGES[-1] | {"tau_b0": 1.4, "delta_m": 0.6, "S": 0.5, "A": -0.2}
    for window in 70, 5:
        model = Resolution(MODEL.set, window=window)
        likelihood = DecayLikelihood(DECAY_FITS["cp"], [toys("cp", 300)(1, 0)], model, free=start)
        x, steps = likelihood.start, 1e-6 * np.eye(len(start))
        slopes = [(likelihood(x + step) - likelihood(x - step)) / 2e-6 for step in steps]
        assert likelihood.gradient(x) == pytest.approx(slopes, rel=1e-5, abs=1e-5)


def test_toys_refuse_a_negative_rate():
    with pytest.raises(InputError, match="negative rate"):
        replace(toys("mixing", 1000), truth=TRUTH | {"S_plus": 0.5})(1, 0)


def test_s_near_1_gets_profile_errors_if_dgamma_floats():
    """The coefficient √(1 − S²) of sinh makes the minimum narrow, but not the valley toward a smaller S."""
    truth = TRUTH | {"S": 0.96, "A": 0.0, "dgamma_over_gamma": 0.5}
    events = PdfToys(DECAY_FITS["cp"], template("cp"), MODEL, truth, 4000, BackgroundSettings())(1, 0)
    result = fit_samples("cp", [events], MODEL, physics=KNOWN, free="dgamma_over_gamma")
    assert result.valid and result.likelihood.inverse_hessian[0, 0] ** 0.5 < 0.03
    assert -result.profile["S"][0] > 1.5 * result.profile["S"][1]
