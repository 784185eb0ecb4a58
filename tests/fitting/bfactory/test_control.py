"""A control sample's hold on the tagger and the resolution, and events without Δt."""

import numpy as np
import pytest
from fitting.made_up import KNOWN, MODEL, template, toys

from y4s.core.columns import take
from y4s.core.errors import InputError
from y4s.fitting.bfactory.decay_rate import blocks_of
from y4s.fitting.bfactory.kinds import DECAY_FITS, fit_samples
from y4s.fitting.resolution.function import Resolution

REDUCED = Resolution("belle2-reduced")
BINS = {"r_edges": [0.5], "physics": KNOWN, "threads": 1}


def tagged(kind, size, seed, scale=1.0):
    """True flavours from the density; then a tagger that prefers B0, errs more on it, and overrates r."""
    rng, errors = np.random.default_rng(seed), np.random.default_rng(0).uniform(0.2, 0.8, 5000)
    perfect = {"dt_err": errors, "r": np.ones(5000), "w": np.zeros(5000)}
    events = toys(kind, size, model=Resolution("belle2-reduced", {"scale_core": scale}), **perfect)(seed, 0)
    true = events["q"]
    is_good = rng.random(size) < 0.5 * (1 + 0.2 * true)  # μ is +0.2 in the upper bin, and −0.2 in the lower
    wrong = rng.random(size) < np.where(is_good, 0.15 + 0.04 * true, 0.35)
    events |= {"q": np.where(wrong, -true, true), "r": np.where(is_good, 1.0, 0.49)}
    return {name: events[name] for name in ("dt", "dt_err", "q", "r", "sig_flavour")}


def with_control(signal, control, model=REDUCED, **options):
    return fit_samples(
        "cp", [signal, control], model, controls=[None, DECAY_FITS["mixing"]], **BINS, **options
    )


def test_a_control_sample_measures_the_tagger_and_the_resolution():
    result = with_control(tagged("cp", 15_000, 1, 1.4), tagged("mixing", 30_000, 2, 1.4))
    true = {"S": 0.7, "A": 0.1, "w_1": 0.35, "w_2": 0.15, "dw_1": 0, "dw_2": 0.08, "mu_1": -0.2, "mu_2": 0.2}
    assert result.valid and result.inputs["control_events"] == 30_000
    for name, value in (true | {"scale_core": 1.4}).items():
        assert result.values[name] == pytest.approx(value, abs=3 * result.errors[name]), name
    assert result.errors["mu_2"] < 0.02 and result.errors["scale_core"] < 0.13


@pytest.mark.parametrize("window", [(-2.0, 8.0), (-3.0, 3.0)])
def test_the_tags_efficiencies_are_normalised_within_the_window(window):
    """There the sine's integral is not 0, and the cosine's is not that over all times."""
    model = Resolution(REDUCED.set, window=window)
    samples = tagged("cp", 20_000, 1), tagged("mixing", 20_000, 2)
    result = with_control(*(take(t, t["r"] == 1) for t in samples), model, fix="scale_*")  # drawn with this r
    assert result.valid
    for name, value in {"S": 0.7, "A": 0.1, "mu_2": 0.2}.items():
        assert result.values[name] == pytest.approx(value, abs=3 * result.errors[name]), name
    likelihood, dt = result.likelihood, np.linspace(*window, 2001)
    for block in likelihood.blocks:
        event, total = take(block.group.columns, np.zeros(len(dt), int)), 0.0
        for q in 1.0, -1.0:
            (scan,) = blocks_of(event | {"dt": dt, "q": np.full(len(dt), q)}, model, None)
            total += np.trapezoid((block.control or likelihood.kind).density(result.values, scan), dt) / 2
        assert total == pytest.approx(1, abs=1e-4)


def test_the_control_samples_errors_reach_s():
    """S goes as 1/(1 − 2w), so a small control sample adds S σ(w) 2/(1 − 2w)."""
    signal, held = tagged("cp", 40_000, 1), ["scale_*", "dw_*", "mu_*"]
    signal, control = (take(t, t["r"] == 1) for t in (signal, tagged("mixing", 8000, 2)))
    result = with_control(signal, control, fix=held)
    known = with_control(signal, control, fix=dict.fromkeys(held) | {"w_2": result.values["w_2"]})
    added = result.values["S"] * 2 * result.errors["w_2"] / (1 - 2 * result.values["w_2"])
    assert result.errors["S"] == pytest.approx(np.hypot(known.errors["S"], added), rel=0.02)
    assert result.errors["S"] > 1.3 * known.errors["S"]


def test_r_alone_is_not_taken_for_the_dilution():
    with pytest.raises(InputError, match=r"need not be 1 − 2w.*control="):
        fit_samples("cp", [tagged("cp", 200, 1)], REDUCED)


@pytest.mark.parametrize("edges", ["0.5,0.2", [0.5, 1.5], "low", [np.nan], np.linspace(0, 1, 99)])
def test_faulty_edges(edges):
    with pytest.raises(InputError, match=r"r bins|bins of r"):
        fit_samples("cp", [template("cp", size=50)], MODEL, r_edges=edges)


def test_events_without_a_vertex_give_a_by_counting():
    events = toys("cp", 40_000, r=np.ones(5000), w=np.full(5000, 0.1))(1, 0)
    events |= {"dt": np.full(40_000, np.nan), "timeless": np.ones(40_000)}
    result = fit_samples("cp", [events], MODEL, physics=KNOWN, fix="S")
    factor = (1 + (KNOWN["delta_m"] * KNOWN["tau_b0"]) ** 2) / 0.8
    assert result.values["A"] == pytest.approx(factor * events["q"].mean(), abs=1e-4)
    assert result.errors["A"] == pytest.approx(factor * events["q"].std() / 200, rel=1e-3)
    assert result.values["C"] == -result.values["A"] and result.errors["C"] == result.errors["A"]
