import json

import numpy as np
import pytest
from fitting.made_up import KNOWN, MODEL, template, toys

from y4s.core.errors import InputError
from y4s.tagging.calibration import by_truth, from_counting, from_mixing, mixed_fraction
from y4s.tagging.curves import KNOTS, fit_curves


def true_w(eta):
    return 0.05 + 0.8 * eta


def true_dw(eta):
    return 0.02 + 0.1 * eta


def tags(size, seed=1, dw=true_dw):
    """80% are tagged, with a flat r."""
    rng = np.random.default_rng(seed)
    flavour, r = rng.choice([-1, 1], size), rng.random(size)
    eta = (1 - r) / 2
    wrong = rng.random(size) < true_w(eta) + flavour * dw(eta) / 2
    q = np.where(wrong, -flavour, flavour) * (rng.random(size) < 0.8)
    return {"q": q, "r": r, "tag_pdg": 511 * flavour}


def chi2(measured, expected):
    return np.sum(((measured.value - expected) / measured.error) ** 2)


def assert_finds_the_truth(found):
    assert chi2(found.w, true_w(found.eta)) < 22 and chi2(found.dw, true_dw(found.eta)) < 22
    assert chi2(found.dw, -true_dw(found.eta)) > 60 and chi2(found.w, found.eta) > 60
    assert chi2(found.w_line.p1, 0.8) < 10 and chi2(found.w_line.p0, true_w(found.w_line.centre)) < 10
    assert chi2(found.dw_line.p1, 0.1) < 10


def test_by_truth():
    found = by_truth(tags(200_000))
    assert_finds_the_truth(found)
    assert chi2(found.efficiency, 0.8 * np.diff(found.edges)) < 22
    assert chi2(found.efficiency_difference, 0.0) < 22
    assert np.array(found.apply([0.2]))[:, 0] == pytest.approx([true_w(0.4), true_dw(0.4)], abs=0.01)


def test_the_power_is_unbiased_and_has_the_right_error():
    found = [by_truth(tags(1000, seed)) for seed in range(500)]
    values, errors = np.transpose([each.power for each in found])
    edges = found[0].edges
    exact = 0.8 * np.diff(edges) @ (1 - 2 * true_w((2 - edges[1:] - edges[:-1]) / 4)) ** 2
    assert values.mean() == pytest.approx(exact, abs=3 * values.std() / np.sqrt(500))
    assert errors.mean() == pytest.approx(values.std(), rel=0.08)


def test_without_truth_from_charged_decays_and_from_mixing():
    events = tags(200_000)
    assert_finds_the_truth(from_counting(events | {"sig_flavour": -np.sign(events["tag_pdg"])}))

    eta = (1 - template("mixing")["r"]) / 2
    events = toys("mixing", 60_000, w=true_w(eta), dw=true_dw(eta))(1, 0)
    events |= {"w": np.full(60_000, 0.3), "dw": np.zeros(60_000)}  # which neither method may believe
    assert_finds_the_truth(from_mixing([(events, MODEL)], KNOWN, threads=1))
    assert_finds_the_truth(from_counting(events, mixed_fraction(KNOWN["tau_b0"], KNOWN["delta_m"])))
    unmixed = from_counting(events)
    assert chi2(unmixed.w, true_w(unmixed.eta)) > 100


def test_empty_bins_and_bad_columns():
    events = tags(5000)
    found = by_truth(events | {"selected": events["r"] > 0.9})
    assert np.isnan(found.w.value[:-1]).all() and np.isfinite(found.power.error)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["w"]["value"][0] is None
    with pytest.raises(InputError, match="no tagged events"):
        by_truth(events | {"q": 0})
    with pytest.raises(InputError, match="r must lie"):
        by_truth(events | {"r": 100 * events["r"]})


def curves_of(events, n_classes=1):
    classes = np.arange(len(events["q"])) % n_classes
    return fit_curves(
        events["q"] * 2 * np.arctanh(events["r"]), np.sign(events["tag_pdg"]), classes, n_classes
    )


@pytest.mark.parametrize("dw", [true_dw, np.zeros_like])
def test_the_stored_curves(dw):
    for w, found in curves_of(tags(800_000, dw=dw), n_classes=2):
        assert w == pytest.approx(true_w((1 - KNOTS) / 2), abs=0.02)
        assert found == pytest.approx(dw((1 - KNOTS) / 2), abs=0.006)


def test_the_stored_dw_leaves_no_false_asymmetry():
    """One flavour is tagged more often than the other, and the calibration's sample has more of the other."""
    events, rng = tags(800_000, dw=np.zeros_like), np.random.default_rng(4)
    events["q"] = events["q"] * ((events["tag_pdg"] > 0) | (rng.random(800_000) < 0.95))
    kept = (events["tag_pdg"] < 0) | (rng.random(800_000) < 0.8)
    ((_, dw),) = curves_of({name: values[kept] for name, values in events.items()})
    q, r = (events[name][events["q"] != 0] for name in ("q", "r"))
    assert (q @ r) / (r @ r) > 0.015
    assert abs((q + np.interp(r, KNOTS, dw)) @ r) / (r @ r) < 0.002


def test_a_curved_w_is_applied_truly():
    rng = np.random.default_rng(2)
    r, flavour = rng.random(200_000), rng.choice([-1, 1], 200_000)
    true = 0.5 * (1 - r) ** 2
    q = np.where(rng.random(len(r)) < true, -flavour, flavour)
    found = by_truth({"q": q, "r": r, "tag_pdg": 521 * flavour})
    assert found.w_line.rejected and not found.dw_line.rejected
    bins = np.digitize(r, found.edges[1:-1])
    assert abs(np.bincount(bins, found.apply(r)[0] - true) / np.bincount(bins)).max() < 0.01


def test_a_sample_of_one_flavour_has_its_w_and_power():
    q = np.repeat([1, -1], [9000, 1000])
    found = by_truth({"q": q, "r": np.full(len(q), 0.8), "tag_pdg": np.full(len(q), 521)})
    assert (found.w.value[5], found.w.error[5]) == pytest.approx((0.1, 0.003), rel=0.01)
    assert found.power.value == pytest.approx(0.64, abs=0.001)
    assert np.isnan(found.dw.value).all() and "one flavour" in str(found)
