"""Fits and toys of candidates among generic events, which have no truth and bring their own backgrounds."""

import awkward as ak
import numpy as np
import pytest

import y4s
from y4s.core.columns import in_memory

TRUTH = "_true", ".pdg", ".mode", ".mc", "is_background"


def as_candidates(mode, size, seed):
    """Real backgrounds take too long here, so a pasted one gets the description of generic events."""
    events = y4s.generate(mode, size, seed=seed, settings={"background.mode": mode})
    table, generic = in_memory(events), y4s.describe(y4s.generate("generic", 10, seed=1, reconstruct=mode))
    names = [name for name in table.names if not name.endswith(TRUTH)]
    columns = dict(zip(names, table.read(names), strict=True))
    return ak.Array(columns, attrs={"y4s": generic | {"n_events": size}}), np.asarray(events.is_background)


@pytest.fixture(scope="module")
def samples():
    return [as_candidates(mode, 9000, seed)[0] for seed, mode in enumerate(["jpsi-ks", "d-pi", "d0-pi"])]


@pytest.mark.parametrize(
    ("kind", "true", "skipped"),
    [
        ("lifetime", {"tau_b0": 1.511, "tau_bplus": 1.638}, None),
        ("mixing", {"delta_m": 0.507}, "sample 1, sample 3"),
        ("cp", {"S": 0.703}, "sample 2, sample 3"),
    ],
)
def test_each_fit_takes_the_selections_that_suit_it(samples, kind, true, skipped):
    result = y4s.fit(kind, *samples)
    assert result.valid, result.reason
    assert str(result).count("sideband events") == (1 if skipped else 3)
    assert skipped is None or f"do not suit this fit: {skipped}." in str(result)
    for name, value in true.items():
        assert result.values[name] == pytest.approx(value, abs=3 * result.errors[name])


def test_a_selection_without_mbc_does_not_stop_the_fit_of_the_others(samples):
    semileptonic = ak.with_field(samples[1][:3000], np.full(3000, np.nan), "sig.mbc")
    assert "do not suit this fit: sample 2." in str(y4s.fit("mixing", samples[1][3000:], semileptonic))
    with pytest.raises(y4s.InputError, match="a neutrino has no M_bc"):
        y4s.fit("mixing", semileptonic)


def described(sample, final_state=None, **settings):
    """As if another selection had found these rows, or the generic events had other settings."""
    made = y4s.describe(sample)
    if settings:
        other = y4s.describe(y4s.generate("generic", 1, seed=1, stage="gen", settings=settings))
        made = made | {"generated": other["generated"]}
    if final_state:
        text = f'signal = "B0"\ndecay_file = "jpsi-ks"\n[B0]\ndecays = ["{final_state}"]\n'
        text += '["J/psi"]\ndecays = ["mu+ mu-"]\n' + '[pi0]\ndecays = ["gamma gamma"]\n' * (
            "pi0" in final_state
        )
        made = made | {"selection": made["selection"] | {"text": text}}
    return ak.Array(sample, attrs={"y4s": made})


def test_selections_with_different_s_are_not_averaged(samples):
    first, second = samples[0][:4000], samples[0][4000:]
    for state, message in ("J/psi gamma gamma", "need not be that of"), ("J/psi pi0", "S = -0.70328"):
        with pytest.raises(y4s.InputError, match=message):
            y4s.likelihood("cp", first, described(second, state))


def test_a_fit_of_candidates_knows_its_decay_and_the_generated_mixing(samples):
    modes = y4s.likelihood("cp", samples[0], background="none").inputs["modes"]
    assert modes == [{"final_state": "J/psi K_S0", "cp_eigenvalue": -1}]
    wider = described(samples[1], **{"gen.dgamma_over_gamma": 0.2})
    assert y4s.likelihood("mixing", wider, background="none").values["dgamma_over_gamma"] == pytest.approx(
        0.2
    )
    with pytest.raises(y4s.InputError, match="does not describe what was generated"):
        y4s.likelihood("cp", described(samples[0], **{"gen.tag_interference": 0.1}))


def test_toys_keep_a_background_whose_sideband_is_small():
    sample, is_background = as_candidates("jpsi-ks", 1500, 0)
    sample = sample[~is_background | (np.cumsum(is_background) < 40)]
    assert y4s.toys("cp", 2, like=sample, seed=1).inputs["background"] == ["sweights"]


def test_candidates_cut_to_the_peak_are_not_taken_as_pure(samples):
    with pytest.raises(y4s.InputError, match="no sideband"):
        y4s.fit("cp", samples[0][samples[0]["sig.mbc"] > 5.27])


@pytest.mark.parametrize("labelled", [False, True])
def test_toys_have_the_samples_background(labelled):
    sample, is_background = as_candidates("jpsi-ks", 5000, 0)
    sample = ak.with_field(sample, 5 * is_background, "source") if labelled else sample
    study = y4s.toys("cp", 8, like=sample, seed=1, settings={"gen.S": -0.4})
    row = study.ensemble.summary()["S"]
    assert study.inputs["background"] == ["sideband"]
    assert study.inputs["n_events"] == pytest.approx(y4s.fit("cp", sample).n_events, abs=2)
    assert row["true"] == pytest.approx(-0.4) and abs(row["pull_mean"]) < 1.1


def test_toys_with_sweights_and_a_control_sample(run_y4s):
    """Negative weights, with w near 0 in the best bin, are where a plain likelihood has no minimum."""
    options = "--toys", 2, "-n", 1000, "--control", 2000, "--background", "jpsi-ks", "--sweights", "--seed", 1
    status, out, error = run_y4s("toys", "cp", *options, "--resolution", "belle-svd1-reduced")
    assert status == 0 and "2 of 2 toys" in out and "w_7" in out, error
