import math

import numpy as np
import pytest
from scipy import stats

from y4s.validation.estimates import Estimate, core_width, mean, mean_width, percentage, profile, rms
from y4s.validation.findings import Band, Quantity, quoted
from y4s.validation.report import Report, judge
from y4s.validation.shapes import Comparison, fit_two_gaussians, histogram


@pytest.mark.parametrize(
    ("summary", "draw", "truth"),
    [
        (mean, lambda rng: rng.exponential(2.0, 2000), 2.0),
        (rms, lambda rng: rng.laplace(1.0, 1.0, 2000), math.sqrt(2)),
        (core_width, lambda rng: rng.normal(1.0, 3.0, 2000), 3.0),
        (mean_width, lambda rng: rng.normal(1.0, rng.choice([1.0, 1.0, 4.0], 2000)), 2.0),
        (percentage, lambda rng: rng.random(2000) < 0.2, 20.0),
    ],
)
def test_a_summary_is_unbiased_and_knows_its_error(summary, draw, truth):
    rng = np.random.default_rng(1)
    values, errors = np.transpose([summary(draw(rng)) for _ in range(600)])
    pulls = (values - truth) / errors
    assert abs(pulls.mean()) < 0.15
    assert pulls.std() == pytest.approx(1.0, abs=0.1)


def test_the_core_width_ignores_far_tails():
    rng = np.random.default_rng(2)
    x = rng.normal(0, np.where(rng.random(50_000) < 0.05, 30.0, 1.0))
    assert core_width(x).value == pytest.approx(1.0, abs=0.02)
    assert rms(x).value > 5


def test_a_profile_recovers_a_line_and_skips_empty_bins():
    rng = np.random.default_rng(3)
    x = rng.random(20_000)
    found = profile(x, 1 + 2 * x + rng.normal(0, 0.1, len(x)), np.linspace(0, 2, 11))
    assert len(found.x) == 5
    assert found.line() == pytest.approx(1 + 2 * found.x, abs=0.005)


def test_chi2_accepts_the_right_shape_and_rejects_one_5_percent_wider():
    edges = np.linspace(-10, 10, 101)
    counts = histogram(np.random.default_rng(4).normal(size=50_000), edges)
    right, wide = (Comparison.of(edges, counts, np.diff(stats.norm.cdf(edges / s))) for s in (1.0, 1.05))
    assert right.ndf < 50  # the empty tails do not count
    assert right.reduced_chi2.value < 1.6
    assert wide.reduced_chi2.value > 3


def test_two_gaussians_fit_themselves_but_not_a_power_law():
    rng, edges = np.random.default_rng(5), np.linspace(-0.1, 0.1, 101)
    wide = rng.random(50_000) < 0.15
    two = rng.normal(np.where(wide, 0.005, 0), np.where(wide, 0.02, 0.005))
    assert fit_two_gaussians(edges, histogram(two, edges)).reduced_chi2.value < 1.5
    assert (
        fit_two_gaussians(edges, histogram(0.005 * rng.standard_t(2, 50_000), edges)).reduced_chi2.value > 3
    )


@pytest.mark.parametrize(
    ("value", "error", "small", "verdict"),
    [
        (1.0, 0.5, False, "pass"),
        (2.0, 0.5, True, "pass"),
        (2.01, 0.5, False, "FAIL"),  # errors never widen a band
        (-0.01, 0.5, False, "FAIL"),
        (2.5, 0.5, True, "too few events"),
        (4.0, 0.5, True, "FAIL"),
        (math.nan, math.nan, False, "FAIL"),
    ],
)
def test_verdicts(value, error, small, verdict):
    assert judge(Quantity("x", "x", Estimate(value, error), Band(0, 2)), {}, {}, small).verdict == verdict


def test_the_headline_counts_deviations_whatever_the_bands():
    ours = {"a": 105, "b": 89, "c": 130, "d": math.nan, "e": 100, "unpublished": 100}
    published = {name: {"reference": 100, "low": 0, "tuned": name == "a"} for name in "abc"}
    published |= {name: {"reference": 100} for name in "de"}
    judged = {n: judge(Quantity(n, n, Estimate(v, 1.0)), published, {}, False) for n, v in ours.items()}
    assert Report("", [], judged, None).summary == (
        "Of 5 published figures, y4s meets 2 within 10% and 3 within 25%. "
        "Of the 4 not tuned, 1 and 2. All 3 checks pass."
    )
    assert judged["b"].cells[3:5] == ("−11.0%", "predicted")
    assert judged["a"].to_dict()["deviation_percent"] == pytest.approx(5)


def test_quoting():
    assert quoted(Estimate(-1.23456, 0.0123)) == "−1.235 ± 0.012"
    assert quoted(Estimate(1234.5, 123.0)) == "1234 ± 123"
