"""The background: its density, its mixing into samples, and its recovery from M_bc and ΔE."""

import numpy as np
import pytest
from fitting.made_up import KNOWN, MODEL, toys
from pydantic import ValidationError
from scipy import integrate, stats

from y4s.core.columns import joined, take
from y4s.core.errors import InputError
from y4s.fitting.bfactory.backgrounds.peak import PeakFit
from y4s.fitting.bfactory.combinatorial.density import background_density
from y4s.fitting.bfactory.combinatorial.pasting import mix_background
from y4s.fitting.bfactory.combinatorial.settings import BackgroundSettings, published_shape
from y4s.fitting.bfactory.kinds import fit_samples

SHAPE = published_shape("jpsi-ks")


def signal(size, **changes):
    events = toys("cp", size)(1, 0) | {"sig_mbc": np.full(size, 5.2797), "sig_delta_e": np.zeros(size)}
    return events | {name: np.full(size, value) for name, value in changes.items()}


def mixed(events, first_event=0, **settings):
    return mix_background(events, BackgroundSettings(**settings), MODEL.kinematics, 3, first_event)


@pytest.mark.parametrize("window", [5.0, 70.0])
def test_density_is_equations_27_to_29(window):
    def resolution(x):
        return 0.71 * stats.norm.pdf(x, scale=0.40 * 0.9) + 0.29 * stats.norm.pdf(x, scale=9.46 * 0.9)

    nodes, weights = np.polynomial.legendre.leggauss(400)
    t, dt = 8 * (nodes + 1), window * nodes
    late = sum(
        resolution(dt[:, None] - 0.23 - s * t) @ (8 * weights * stats.laplace.pdf(t, scale=0.39))
        for s in (1, -1)
    )
    expected = 0.39 * resolution(dt + 0.56) + 0.61 * late
    ratio = background_density(SHAPE, dt, np.full(400, 0.9), "multi", window) / expected
    np.testing.assert_allclose(ratio, ratio[0], rtol=1e-8)
    fine = np.linspace(-window, window, 4001)
    area = integrate.simpson(background_density(SHAPE, fine, np.full(4001, 0.9), "multi", window), x=fine)
    assert area == pytest.approx(1, rel=1e-8)


@pytest.mark.parametrize(("tracks", "kind", "other"), [(2, "multi", "single"), (1, "single", "multi")])
def test_mixed_in_events_follow_the_densities(tracks, kind, other):
    errors = {"sig_z_err": 0.006, "tag_z_err": 0.008, "sig_n_tracks": 2, "tag_n_tracks": tracks}
    events = mixed(signal(20_000, **errors), mode="jpsi-ks", purity=0.5)
    fake, x = take(events, events["is_background"]), np.linspace(-70, 70, 14001)

    def p_value(kind):
        density = background_density(SHAPE, x, 0 * x + 0.01 / MODEL.kinematics.cm_per_ps, kind, 70.0)
        cdf = integrate.cumulative_trapezoid(density, x, initial=0)
        return stats.kstest(fake["dt"], lambda y: np.interp(y, x, cdf)).pvalue

    assert p_value(kind) > 0.002 > 1e-6 > p_value(other)
    argus = stats.argus(40**0.5, scale=5.292)
    assert stats.kstest(fake["sig_mbc"], lambda m: 1 - argus.sf(m) / argus.sf(5.2)).pvalue > 0.002
    assert stats.kstest(fake["sig_delta_e"], lambda e: 5 * (e + 0.1) - 2.5 * (e * e - 0.01)).pvalue > 0.002
    assert np.isnan(fake["dt_true"]).all()
    assert abs(fake["q"].mean()) < 0.025


@pytest.mark.parametrize(("mode", "purity"), [("jpsi-ks", 0.940), ("d0-pi", 0.699)])
def test_purity_is_table_2_and_the_fit_finds_it(mode, purity):
    events = toys("cp", 10_000, mode)(2, 0)
    inside = abs(events["sig_mbc"] - 5.27972) < 0.009
    assert 1 - events["is_background"][inside].mean() == pytest.approx(purity, abs=0.01)
    f_sig = PeakFit(events, 5.292).fractions(events)["f_sig"]
    for rows in f_sig < 0.2, (f_sig > 0.2) & (f_sig < 0.8), f_sig > 0.8:
        assert f_sig[rows].mean() == pytest.approx(1 - events["is_background"][rows].mean(), abs=0.035)


def test_mixing_depends_on_the_event_number_alone():
    events = signal(300) | {"selected": np.arange(300) % 3 > 0}
    whole = mixed(events, 50, mode="d-pi")
    parts = [mixed(take(events, slice(a, b)), 50 + a, mode="d-pi") for a, b in ((0, 1), (1, 118), (118, 300))]
    np.testing.assert_equal(joined(parts), whole)
    np.testing.assert_equal(
        take(events, ~whole["is_background"]), take({n: whole[n] for n in events}, ~whole["is_background"])
    )
    assert whole["is_background"].any() and not whole["is_background"][~events["selected"]].any()


def test_ignoring_the_background_biases_s_and_the_sideband_cures_it():
    events = toys("cp", 20_000, "d0-pi")(3, 0)
    treated, ignored = (
        fit_samples("cp", [events], MODEL, physics=KNOWN, background=b) for b in ("auto", "none")
    )
    assert treated.values["S"] == pytest.approx(0.7, abs=3 * treated.errors["S"])
    assert treated.values["bkg_s_tail_multi"] == pytest.approx(6.27, rel=0.1)
    assert ignored.values["S"] < 0.4


def test_a_given_signal_fraction_is_used():
    events = toys("cp", 20_000, "d0-pi")(3, 0)
    events = take(events, abs(events["sig_mbc"] - 5.27972) < 0.009)
    events["f_sig"] = np.full(len(events["dt"]), 0.699)
    result = fit_samples("cp", [events], MODEL, physics=KNOWN, background="d0-pi")
    assert result.values["S"] == pytest.approx(0.7, abs=3 * result.errors["S"])
    with pytest.raises(InputError, match=r"sideband .* has 0 events"):
        fit_samples("cp", [events], MODEL)


def test_a_decay_without_mbc_is_refused():
    with pytest.raises(InputError, match="K_L or a neutrino"):
        mixed(signal(10, sig_mbc=np.nan), mode="jpsi-ks")


@pytest.mark.parametrize(
    "settings",
    [
        {"purity": 0.9},
        {"mode": "jpsi"},
        {"mode": "d-pi", "shape": {"tau": 1}},
        {"mode": "d-pi", "shape": {"f_tail_multi": 2}},
    ],
)
def test_faulty_settings(settings):
    with pytest.raises(ValidationError):
        BackgroundSettings(**settings)


def fit(events, kind="cp", **options):
    return fit_samples(kind, [events], MODEL, physics=KNOWN, threads=1, **options)


def test_the_sidebands_own_noise_is_in_the_error():
    """One signal region is fitted with many sidebands. Their scatter is what the error must gain."""
    events = toys("lifetime", 6000, "d0-pi")(1, 0)
    region = take(events, events["sig_mbc"] > 5.27072)
    sidebands = take(events, events["sig_mbc"] < 5.26)
    results = []
    for start in range(0, 7500, 300):
        parts = (
            region | {"f_sig": np.full(len(region["dt"]), 0.7)},
            take(sidebands, slice(start, start + 300)),
        )
        both = joined([parts[0], parts[1] | {"f_sig": np.zeros(300)}])
        results.append(fit(both, "lifetime", fix=["s*", "f_*"]))
    added = [each.errors["tau_b0"] ** 2 - each.likelihood.inverse_hessian[0, 0] for each in results]
    scatter = np.std([each.values["tau_b0"] for each in results], ddof=1)
    assert np.sqrt(np.median(added)) == pytest.approx(scatter, rel=0.3)
    assert scatter > 0.5 * results[0].likelihood.inverse_hessian[0, 0] ** 0.5


@pytest.mark.parametrize("treatment", ["sideband", "sweights"])
def test_a_background_with_poorer_tags_than_the_signal_does_not_bias_s(treatment):
    """One purity for all tags, as a given f_sig has, makes S too large."""
    events = toys("cp", 25_000, "d0-pi")(4, 0)
    events["sig_delta_e"] = np.random.default_rng(0).uniform(-0.1, 0.1, len(events["dt"]))
    events["sig_delta_e"][~events["is_background"]] = np.random.default_rng(1).normal(
        0, 0.02, (~events["is_background"]).sum()
    )
    events["r"] = np.where(events["is_background"], 0.3 * events["r"], events["r"])
    events["w"] = (1 - events["r"]) / 2
    result = fit(events, background=treatment)
    assert result.values["S"] == pytest.approx(
        fit(take(events, ~events["is_background"])).values["S"], abs=0.01
    )
    if treatment == "sideband":
        alike = fit(events | PeakFit(events, 5.292).fractions(events))
        assert alike.values["S"] > result.values["S"] + 0.03


def with_peaking(seed, share, width):
    """B± decays without CP violation: as narrow as the signal in M_bc, and `width` wide in ΔE."""
    events, rng = toys("cp", 15_000, "jpsi-ks")(seed, 0), np.random.default_rng(seed)
    fake = ~events["is_background"] & (rng.random(len(events["dt"])) < share)
    events["q"][fake] *= rng.choice([-1, 1], fake.sum())
    events["sig_delta_e"][fake] = rng.normal(0, width, fake.sum())
    return events | {"source": np.select([events.pop("is_background"), fake], [5, 3], 0)}


def test_a_broad_peak_is_found_in_the_sample_and_a_narrow_one_by_simulation():
    result = fit(with_peaking(1, 0.3, 0.15))
    assert result.values["S"] == pytest.approx(0.7, abs=3 * result.errors["S"])
    assert result.values["bkg_peaking_broad"] > 0.6
    events = with_peaking(2, 0.3, 0.012)
    result = fit(events, simulations=[with_peaking(3, 0.3, 0.012)])
    assert result.values["bkg_peaking"] == pytest.approx(0.3, abs=0.015)
    assert result.values["S"] == pytest.approx(0.7, abs=3 * result.errors["S"])
    assert fit(events).values["S"] == pytest.approx(0.7 * result.values["S"], abs=0.03)


def test_a_mixing_fit_allows_for_a_broad_peak_that_is_not_evident():
    events, rng = toys("mixing", 3000, "d-pi")(1, 0), np.random.default_rng(1)
    charged = ~events["is_background"] & (rng.random(len(events["dt"])) < 0.03)
    events["sig_delta_e"][charged] = rng.uniform(-0.1, 0.1, charged.sum())
    pasted = fit(events, "mixing")
    del events["is_background"]
    real = fit(events, "mixing")
    assert not PeakFit(events, 5.292).has_broad and "bkg_peaking_broad" not in pasted.errors
    assert real.valid and real.errors["bkg_peaking_broad"] > 0.1
    assert real.values["delta_m"] == pytest.approx(KNOWN["delta_m"], abs=3 * real.errors["delta_m"])
