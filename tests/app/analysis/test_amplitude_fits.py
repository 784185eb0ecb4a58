"""Fits of decay angles and of a Dalitz plot, on events of the full chain."""

import json
import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import y4s
from y4s.fitting.engine.events import columns_of
from y4s.fitting.registry import KINDS

ANGLES = ["sig_cos_theta_tr", "sig_phi_tr", "sig_d2_cos_helicity"]
AMPLITUDES = ["f_0", "f_perp", "delta_par", "delta_perp"]


def pulls(result, truth):
    assert result.valid, result.reason
    return {name: abs(result.values[name] - truth[name]) / result.errors[name] for name in result.errors}


@pytest.fixture(scope="module")
def events():
    return y4s.generate("jpsi-kstar0-cp", 70_000, seed=1, daughters=True)


@pytest.fixture(scope="module")
def truth(events):
    return y4s.describe(events)["generated"]["two_vectors"]


def test_the_angles_give_both_sine_and_cosine(events, truth, run_y4s, tmp_path):
    for name, part in ("data", events[:40_000]), ("mc", events[40_000:]):
        y4s.write(part, tmp_path / f"{name}.parquet")
    files = tmp_path / "data.parquet", "--acceptance", tmp_path / "mc.parquet"
    status, _, error = run_y4s(
        "fit", "angular", *files, "--json", tmp_path / "r.json", "--plot", tmp_path / "r.png"
    )
    found = json.loads((tmp_path / "r.json").read_text())["parameters"]
    assert status == 0 and list(found) == ["sin_2phi1", "cos_2phi1", *AMPLITUDES], error
    assert (truth["sin_2phi1"], truth["f_0"]) == pytest.approx((np.sin(0.78), 0.6), abs=1e-3)
    for name, entry in found.items():
        assert abs(entry["value"] - truth[name]) < 3.5 * entry["error"] < 0.45
    alone = y4s.fit("angular", events)
    assert max(pulls(alone, truth).values()) < 3.5 and list(alone.errors) == ["sin_2phi1", "cos_2phi1"]


def test_the_acceptance_matters_and_so_does_its_size(events, truth):
    data, rng = events[:30_000], np.random.default_rng(1)
    perfect = dict(zip(ANGLES, rng.uniform(-1, 1, (3, 20_000)) * [[1], [np.pi], [1]], strict=True))
    data = data[data.sig.d2_cos_helicity < 0.6]
    assert "other cuts" in y4s.fit("angular", data, acceptance=perfect).reason
    assert pulls(y4s.fit("angular", data, acceptance=perfect, allow_mismatch=True), truth)["f_0"] > 6
    simulated = events[30_000:][events[30_000:].sig.d2_cos_helicity < 0.6]
    large, small = (y4s.fit("angular", data, acceptance=simulated[: len(simulated) // k]) for k in (1, 12))
    assert max(pulls(large, truth).values()) < 3.5
    assert small.errors["f_0"] / large.errors["f_0"] == pytest.approx((10 / 1.75) ** 0.5, rel=0.2)


def test_decays_with_a_flavour_give_the_amplitudes(events, truth):
    specific = y4s.generate("jpsi-kstar0", 20_000, seed=2, daughters=True)
    result = y4s.fit("angular", specific[:8000], acceptance=specific[8000:])
    assert list(result.errors) == AMPLITUDES and max(pulls(result, truth).values()) < 3.5
    both = y4s.fit(
        "angular", specific[:8000], events[:9000], acceptance=[specific[8000:], events[9000:20_000]]
    )
    assert max(pulls(both, truth).values()) < 3.5 and both.errors["f_0"] < result.errors["f_0"]


def test_a_background_gets_its_own_angles(events, truth):
    mixed = y4s.generate(
        "jpsi-kstar0-cp", 30_000, seed=3, daughters=True, settings={"background.mode": "d-pi"}
    )
    names = [*y4s.likelihood("angular", events[:500]).model.components.columns(), "dt", "q", "w", "selected"]
    table = columns_of(mixed, [*names, *ANGLES, "sig_mbc", "is_background"])
    rng, background = np.random.default_rng(1), table["is_background"] != 0
    for name, low, high in zip(ANGLES, (-1, -np.pi, -0.5), (1, np.pi, 0.5), strict=True):
        table[name] = np.where(background, rng.uniform(low, high, len(background)), table[name])
    options = {"resolution": "belle-svd1-jpsi-ks", "free": {name: truth[name] for name in AMPLITUDES}}
    result = y4s.fit("angular", table, acceptance=events, **options)
    assert max(pulls(result, truth).values()) < 3.5 and result.plot().axes
    region = {name: column[table["sig_mbc"] > 5.27] for name, column in table.items()}
    assert (
        pulls(
            y4s.fit("angular", region, acceptance=events, background="none", allow_mismatch=True, **options),
            truth,
        )["f_0"]
        > 4
    )
    with pytest.raises(y4s.InputError, match=r"own distribution.*acceptance.*sweights"):
        y4s.fit("angular", table, **options)


def test_toys_follow_the_density(events):
    fixed = ["delta_par", "delta_perp"]
    summary = y4s.toys("angular", 8, 6000, seed=1, like=events[:20_000], fix=fixed).ensemble.summary()
    assert summary["cos_2phi1"]["true"] == pytest.approx(np.cos(0.78))
    assert all(abs(row["bias"]) < 4 * row["mean_error"] / 8**0.5 for row in summary.values())


def test_mistakes_are_named(events):
    few = events[:3000]
    for arguments, options, cause in [
        (("cp", few), {}, "vary over the decay's angles.*the fit 'angular'"),
        (("cp", few), {"acceptance": few}, "does not apply"),
        (("angular", y4s.generate("jpsi-kstar0-cp", 300, seed=1)), {}, "generated with daughters=True"),
        (("angular", y4s.generate("jpsi-ks", 300, seed=1, daughters=True)), {}, "no decay to two vectors"),
        (("angular", few), {"acceptance": few}, "another seed"),
        (("angular", few), {"acceptance": events[3000:3100]}, "it needs 100"),
        (("angular", few), {"columns": {"sig_phi_tr": 90}}, "in radians"),
    ]:
        with pytest.raises(y4s.InputError, match=cause):
            y4s.fit(*arguments, **options)


def test_the_dalitz_example(tmp_path, monkeypatch):
    (example,) = re.findall(
        r"```python\n(.*?)```", (Path(__file__).parents[3] / "docs/rates.md").read_text(), re.S
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(KINDS, "ks-pi-pi", None)  # so that it is removed afterwards
    monkeypatch.setattr(y4s, "fit", partial(y4s.fit, resolution="belle-svd1"))  # saves a calibration
    exec(example, names := {})
    result, truth = (
        names["result"],
        {"phi1": 0.39, "k_star": 0.6, "k_star_phase": 0.5, "f0": 10, "f0_phase": 1},
    )
    assert max(pulls(result, truth).values()) < 3.5 and result.errors["phi1"] < 0.04
    with pytest.raises(y4s.InputError, match="generated uniformly"):
        y4s.fit("ks-pi-pi", names["data"][:5000], acceptance=names["data"][5000:])
    study = y4s.toys(
        "ks-pi-pi", 4, 2000, seed=1, decay="flat.dec", like=names["flat"], resolution="belle-svd1"
    )
    assert all(abs(row["bias"]) < 2 * row["mean_error"] for row in study.ensemble.summary().values())
