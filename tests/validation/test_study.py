"""The study on arrays: it agrees with the paper, recovers known parameters, and fails broken samples."""

from dataclasses import replace

import numpy as np
import pytest

from y4s.core.columns import joined, take
from y4s.core.errors import InputError
from y4s.fitting.resolution.function import Resolution
from y4s.validation.blurred import for_time_fits
from y4s.validation.calibration import calibrate
from y4s.validation.report import BELLE, judge, published_for
from y4s.validation.samples import FULL_SIZE, Mode
from y4s.validation.sections.closure import closure_section
from y4s.validation.sections.own_model import own_model_section
from y4s.validation.sections.proper_time import drawn_residuals, proper_time_section
from y4s.validation.sections.tagging import tagging_section
from y4s.validation.sections.vertices import vertex_section
from y4s.validation.study import run_study


@pytest.fixture(scope="module")
def report(mode, setup):
    return run_study([mode], setup, threads=1)


def changed(sample, **columns):
    return replace(sample, vertices=sample.vertices | columns)


def shortened(sample, size=15_000):
    return replace(sample, vertices=take(sample.vertices, slice(size)))


def failures(section):
    return [q.name for q in section.quantities if judge(q, {}, {}, small=False).verdict == "FAIL"]


def test_belle_agrees_with_the_paper(report, mode):
    assert mode.nominal.size >= FULL_SIZE
    assert report.failed == []
    published = published_for(BELLE)
    bands = published["jpsi_ks"] | published["bands"] | published["network"]
    assert {check.quantity.name for check in report.published} == bands.keys()
    assert all(report.judged[name].verdict == "pass" for name, band in bands.items() if "low" in band)


def test_the_single_track_shares_are_the_plain_mean_over_the_decays(mode, setup):
    def decay(sig, tag, size):
        return {f"{side}_n_tracks": 1 + (np.arange(size) >= share * size) for side, share in (sig, tag)}

    decays = {"few": decay(("sig", 0.1), ("tag", 0.2), 100), "many": decay(("sig", 0.3), ("tag", 0.5), 9000)}
    found = {q.name: q.estimate.value for q in vertex_section(mode.nominal, setup, decays).quantities}
    assert (found["sig_single_track"], found["tag_single_track"]) == pytest.approx((20, 35))


def test_one_decay_is_not_judged_by_the_shares_of_seven(report):
    assert report.judged["sig_single_track"].verdict == "not judged"
    assert report.judged["sig_single_track"].reference == "Belle: 10"


def test_the_table_holds_plain_moments(report, mode):
    events = mode.nominal.selected
    dz = 1e4 * events["tag_dz"][abs(events["tag_dz"]) < 0.1]
    assert report.judged["tag_dz_rms"].quantity.estimate.value == pytest.approx(dz.std())
    assert report.judged["tag_dz_mean"].quantity.estimate.value == pytest.approx(dz.mean())
    assert report.judged["tag_dz_rms"].quantity.uses.endswith(f"{len(dz):,} of {len(events['dt']):,}")
    assert (
        report.judged["f_ol_single"].quantity.estimate.value == 100 * report.resolution.values["f_ol_single"]
    )
    assert not (events["tag_xi"] > 100).any()
    assert report.judged["tag_xi_above_100"].quantity.estimate.value > 0


def test_the_calibration_recovers_known_parameters(mode, setup):
    """The residuals are drawn here, straight from the paper's Eqs. (8), (10), (13)–(18) and (30)."""
    truth = {"s0_sig": 0.9, "s1_sig": 0.12, "s0_tag": 1.15, "s1_tag": 0.02}
    truth |= {"s_main": 0.85, "s_tail": 3.0, "f_tail": 0.12, "sigma_ol": 30.0, "f_ol_single": 0.02}
    shape = {"f_delta": 0.55, "f_p": 0.85, "tau0_p": 0.2, "tau1_p": 1.2, "tau0_n": 0.1, "tau1_n": 2.0}
    rng, events, scale = np.random.default_rng(6), mode.nominal.selected, setup.kinematics.cm_per_ps
    size, widths = len(events["dt"]), {}
    for side in "sig", "tag":
        single = np.where(rng.random(size) < truth["f_tail"], truth["s_tail"], truth["s_main"])
        multi = truth[f"s0_{side}"] + truth[f"s1_{side}"] * events[f"{side}_xi"]
        widths[side] = np.where(events[f"{side}_n_tracks"] == 1, single, multi) * events[f"{side}_z_err"]
    forward, backward = (shape[f"tau0_{t}"] * scale + shape[f"tau1_{t}"] * widths["tag"] for t in "pn")
    shift = np.where(rng.random(size) < shape["f_p"], forward, -backward) * rng.exponential(size=size)
    special = events | {f"{side}_dz": rng.normal(0, width) for side, width in widths.items()}
    nominal = special | {
        "tag_dz": rng.normal(0, widths["tag"]) + shift * (rng.random(size) > shape["f_delta"])
    }
    has_single = (events["sig_n_tracks"] == 1) | (events["tag_n_tracks"] == 1)
    is_outlier = has_single & (rng.random(size) < truth["f_ol_single"])
    dt = events["dt_perfect"] + (nominal["sig_dz"] - nominal["tag_dz"]) / scale
    nominal["dt"] = np.where(is_outlier, rng.normal(0, truth["sigma_ol"], size), dt)
    nominal["selected"] = abs(nominal["dt"]) < 70

    drawn = Mode(replace(mode.nominal, vertices=nominal), replace(mode.special, vertices=special))
    found = calibrate([drawn], setup, threads=1)
    assert found.failures == []
    truth |= {f"{stem}_b0_{kind}": value for stem, value in shape.items() for kind in ("multi", "single")}
    pulls = {name: (found.values[name] - value) / found.errors[name] for name, value in truth.items()}
    assert all(abs(pull) < 3.5 for pull in pulls.values()), pulls
    assert found.errors["s0_sig"] < 0.01
    assert not any("bplus" in name for name in found.parameter_set().values)  # no Belle value is left in

    blurred = for_time_fits(found, [drawn])  # where the model is true, the blur costs precision alone
    assert blurred.failures == []
    assert blurred.errors["s0_tag"] > found.errors["s0_tag"]
    pulls = {name: (blurred.values[name] - value) / blurred.errors[name] for name, value in truth.items()}
    assert all(abs(pull) < 3.5 for pull in pulls.values()), pulls


def test_the_blurred_fit_gives_precise_vertices_their_tails(mode, setup, report):
    events = mode.nominal.selected
    precise = take(events, (events["tag_z_err"] < 0.006) & (events["sig_z_err"] < 0.006))
    residuals = precise["dt"] - precise["dt_true"]
    seen = np.mean((abs(residuals) > 3) & (abs(residuals) < 10))

    def missing(chosen):
        drawn = abs(drawn_residuals(precise, Resolution(chosen), mode.nominal.lifetime, 500_000))
        return seen - np.mean((drawn > 3) & (drawn < 10))

    papers = calibrate([mode], setup, threads=1).parameter_set()
    assert missing(papers) > 0.15 * seen
    assert abs(missing(report.resolution)) < 0.6 * missing(papers)


def test_the_model_in_h_calibrates_too(mode, setup):
    report = run_study(
        [Mode(*(shortened(sample, 8000) for sample in mode))], replace(setup, form="h"), threads=1
    )
    assert report.resolution.form == "h"
    assert report.judged["chi2_non_primary_multi_mode1"].verdict == "pass"
    assert report.judged["s1_sig_h"].verdict == "not judged"


def test_errors_30_percent_too_small_fail_on_any_detector(mode, setup):
    def overconfident(sample):
        factors = {f"{side}_{n}": f for side in ("sig", "tag") for n, f in (("z_err", 0.7), ("xi", 0.7**-2))}
        tracks = sample.tracks and sample.tracks | {c: 0.49 * sample.tracks[c] for c in ("cov00", "cov33")}
        scaled = changed(sample, **{name: factor * sample.vertices[name] for name, factor in factors.items()})
        return shortened(replace(scaled, tracks=tracks))

    report = run_study([Mode(*map(overconfident, mode))], replace(setup, judged_as=None), threads=1)
    expected = {"s0_sig", "s0_tag", "sig_pull_width", "tag_pull_width", "d0_pull_width", "z0_pull_width"}
    assert expected <= set(report.failed)
    assert report.judged["tag_dz_rms"].verdict == "not judged"


def test_no_secondaries_as_nominal_fails(mode, setup):
    special = shortened(mode.special)
    assert {"tag_shift", "tag_dz_mean"} <= set(run_study([Mode(special, special)], setup, threads=1).failed)


def test_quality_that_follows_the_decay_length_fails(mode, setup):
    events = mode.nominal.vertices
    broken = changed(mode.nominal, tag_xi=events["tag_xi"] * (1 + 0.2 * events["tag_t_true"]))
    assert failures(vertex_section(broken, setup)) == ["tag_quality_flatness"]


def test_wrong_kinematics_fail(report, mode):
    events, resolution = mode.nominal.vertices, Resolution(report.resolution)
    mirrored = changed(mode.nominal, sig_cos_theta=-events["sig_cos_theta"])
    assert failures(proper_time_section(mirrored, resolution)) == ["kinematic_slope"]
    faster = changed(mode.nominal, dt_perfect=1.06 * events["dt_perfect"])  # a wrong boost
    assert "chi2_kinematic" in failures(proper_time_section(faster, resolution))


def test_closure_fails_for_a_wrong_scale_and_a_wrong_tag(report, mode):
    sample, resolution = shortened(mode.nominal, 30_000), Resolution(report.resolution)
    broken = changed(sample, dt=1.08 * sample.vertices["dt"], q=-sample.vertices["q"])
    expected = {f"{model}closure_{name}" for model in ("", "own_") for name in ("tau_b0", "S")}
    assert expected <= set(failures(closure_section([broken], resolution, False, 1)))


def test_our_model_describes_the_residuals_better_than_the_papers(report, mode):
    section = own_model_section(mode.nominal, Resolution(report.resolution))
    chi2 = {quantity.name: quantity.estimate.value for quantity in section.quantities}
    assert chi2["chi2_own_by_r"] < 2 < chi2["chi2_paper_by_r"]
    assert chi2["chi2_own_by_errors"] < min(2, chi2["chi2_paper_by_errors"])


def test_wrong_and_leaking_tags_fail(report, mode, setup):
    def failed(**columns):
        sample = changed(mode.nominal, **columns)
        return failures(tagging_section([sample], Resolution(report.resolution), setup, 1))

    events = mode.nominal.vertices
    assert failed(w=0.85 * events["w"]) == ["tagging_w_mode1"]
    assert failed(dw=events["dw"] + 0.06) == ["tagging_dw_mode1"]
    assert failed(q=np.sign(events["tag_pdg"])) == ["tagging_power", "tagging_w_mode1"]


def test_an_invalid_fit_of_the_judged_decay_is_counted(mode, setup, monkeypatch):
    short = Mode(*(shortened(sample, 4000) for sample in mode))
    sound = replace(calibrate([short], setup, threads=1), failures=[])
    fits = iter([replace(sound, failures=["It stalled."]), sound, sound])  # each decay's, then the joint one
    monkeypatch.setattr("y4s.validation.study.calibrate", lambda *_: next(fits))
    report = run_study([short, short], setup, threads=1)
    assert report.judged["invalid_fits"].quantity.estimate.value == 1
    assert "alone: It stalled." in report.notes[0]


def test_impossible_samples_are_refused(mode):
    events = mode.nominal.vertices
    with pytest.raises(InputError, match="same events twice"):
        replace(mode.nominal, vertices=joined([events, take(events, slice(5))]))
    with pytest.raises(InputError, match="Use more events"):
        shortened(mode.nominal, 100)
    with pytest.raises(InputError, match="impossible tag_z_err"):
        changed(mode.nominal, tag_z_err=0 * events["tag_z_err"])
