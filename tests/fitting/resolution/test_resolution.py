"""The public densities: normalisation, the paper's equations, and agreement with the samplers."""

import awkward as ak
import numpy as np
import pytest
from scipy import integrate, stats

from y4s.core.errors import InputError
from y4s.fitting.resolution.function import Resolution, draw_cos_theta
from y4s.fitting.resolution.parameters import DATA, load_set, shipped_sets

TAU, DELTA_M = 1.52, 0.507
CM_PER_PS = 0.425 * 0.0299792458
EVENTS = {
    "sig_z_err": np.array([30e-4, 80e-4, 50e-4, 120e-4, 60e-4]),
    "tag_z_err": np.array([60e-4, 40e-4, 150e-4, 200e-4, 300e-4]),
    "sig_xi": np.array([2.0, np.nan, 0.3, np.nan, 90.0]),
    "tag_xi": np.array([5.0, 1.0, np.nan, np.nan, 95.0]),
    "sig_h": np.array([2.0, np.nan, 0.3, np.nan, 40.0]),
    "tag_h": np.array([2.0, 1.0, np.nan, np.nan, 15.0]),
    "sig_n_tracks": np.array([2, 1, 2, 1, 2]),
    "tag_n_tracks": np.array([3, 4, 1, 1, 2]),
    "tag_has_lepton": np.array([True, False, False, True, False]),
    "sig_charge": np.zeros(5, int),
    "sig_cos_theta": np.array([0.6, -0.4, 0.0, np.nan, 0.9]),
    "sig_delta_e": np.array([0.01, -0.4, 0.0, np.nan, 0.1]),
    "dt_err": np.array([0.5, 0.7, 1.2, 1.8, 2.4]),
    "r": np.array([0.99, 0.0, 0.5, 0.1, 0.8]),
}
MODEL = Resolution("belle-29fb")


def event(index, copies=1):
    return {name: np.repeat(column[index], copies) for name, column in EVENTS.items()}


def p_value(draws, density, reach):
    x = np.sinh(np.linspace(-1, 1, 8001) * np.arcsinh(1000)) * reach / 1000
    cdf = integrate.cumulative_trapezoid(density(x), x, initial=0)
    return stats.kstest(draws, lambda y: np.interp(y, x, cdf)).pvalue


@pytest.mark.parametrize("name", shipped_sets())
def test_every_event_is_normalised_in_the_window(name):
    model, dt = Resolution(name), np.linspace(-70, 70, 11201)
    mean = sum(model.pdf(dt[:, None], EVENTS, TAU, DELTA_M, q * 0.6, q * 0.3) for q in (1, -1)) / 2
    np.testing.assert_allclose(integrate.simpson(mean, x=dt, axis=0), 1, rtol=1e-8)
    assert not model.pdf(70.1, EVENTS, TAU).any()


def test_detector_terms_are_the_papers_equations():
    found = MODEL.r_ful(0.004, EVENTS)
    assert found[0] == pytest.approx(stats.norm.pdf(0.004, scale=(0.809 + 0.154 * 2) * 30e-4))
    single = stats.norm.pdf(0.004, scale=np.array([0.647, 3.0]) * 80e-4) @ [1 - 0.083, 0.083]
    assert found[1] == pytest.approx(single)
    assert MODEL.r_asc(0.004, EVENTS)[0] == pytest.approx(stats.norm.pdf(0.004, scale=1.073 * 60e-4))


@pytest.mark.parametrize(
    ("charge", "late", "tau0", "tau1"), [(0, 0.324 * 0.955, -0.01, 0.927), (-1, 0.35 * 0.963, 0.037, 0.674)]
)
def test_non_primary_tail_is_table_1(charge, late, tau0, tau1):
    length = tau0 * CM_PER_PS + tau1 * 1.073 * 60e-4
    found = MODEL.r_np(0.01, event(0) | {"sig_charge": charge})
    assert found == pytest.approx(late * stats.expon.pdf(0.01, scale=length))


@pytest.mark.parametrize("dz", [-0.05, 0.003, 0.08])
def test_tag_density_is_the_convolution_of_its_parts(dz):
    one = event(0)
    y = np.linspace(1e-14, 0.2, 8001)
    tails = sum(
        integrate.simpson(MODEL.r_np(s * y, one) * MODEL.r_asc(dz - s * y, one), x=y) for s in (1, -1)
    )
    assert MODEL.r_tag(dz, one) == pytest.approx(tails + 0.676 * MODEL.r_asc(dz, one), rel=1e-8, abs=0)


@pytest.mark.parametrize("index", range(4))
def test_terms_are_the_decay_convolved_with_r_sig(index):
    nodes, weights = np.polynomial.legendre.leggauss(300)
    true, weights = np.outer([-20, 20], nodes + 1).ravel(), np.tile(20 * weights, 2)
    weights *= MODEL.r_sig(1.7 - true, true, event(index), TAU) * stats.laplace.pdf(true, scale=TAU)
    expected = weights.sum(), weights @ np.cos(DELTA_M * true), weights @ np.sin(DELTA_M * true)
    found = Resolution("belle-29fb", window=np.inf).terms(1.7, event(index), TAU, DELTA_M)
    np.testing.assert_allclose(np.ravel(found), expected, rtol=1e-8)


@pytest.mark.parametrize("index", range(5))
def test_samplers_follow_the_densities(index):
    many, one = event(index, 30_000), event(index)
    sig, tag = MODEL.sample_vertices(many, seed=index)
    assert p_value(sig, lambda x: MODEL.r_ful(x, one), 4) > 0.002
    assert p_value(tag, lambda x: MODEL.r_tag(x, one), 4) > 0.002
    assert p_value(sig - tag, lambda x: MODEL.r_dz(x, one), 4) > 0.002
    assert p_value(tag - sig, lambda x: MODEL.r_dz(x, one), 4) < 1e-6
    residual = MODEL.smear(-2.0, many, TAU, seed=index) + 2.0
    assert p_value(residual, lambda x: MODEL.r_sig(x, -2.0, one, TAU), 300) > 0.002


@pytest.mark.parametrize("cos_theta", [0.7, -0.3, np.nan])
def test_r_k_matches_two_flying_mesons(cos_theta):
    rng, size = np.random.default_rng(3), 50_000
    t_sig = rng.exponential(TAU / 2, size)  # the earlier decay, given Δt_true = −2 ps
    t_tag = t_sig + 2.0
    p_z = np.sqrt(5.292**2 - 5.27972**2) * (draw_cos_theta(size, rng) if np.isnan(cos_theta) else cos_theta)
    z_sig, z_tag = (
        (0.425 * 5.292 + s * np.hypot(1, 0.425) * p_z) / 5.27972 * t for s, t in ((1, t_sig), (-1, t_tag))
    )
    x, one = (z_sig - z_tag) / 0.425 + 2.0, {"sig_cos_theta": cos_theta, "sig_charge": 0}
    assert p_value(x, lambda y: MODEL.r_k(y, -2.0, one, TAU), 6) > 0.002
    assert p_value(x, lambda y: MODEL.r_k(y, -2.0, one, 1.2 * TAU), 6) < 1e-4


def test_awkward_events_give_the_same():
    nested = {side: {n[4:]: c for n, c in EVENTS.items() if n.startswith(side)} for side in ("sig", "tag")}
    events = ak.zip({side: ak.zip(fields) for side, fields in nested.items()})
    np.testing.assert_array_equal(MODEL.pdf(1.0, events, TAU), MODEL.pdf(1.0, EVENTS, TAU))


def test_sets_round_trip(tmp_path):
    changed = load_set("belle-78fb").updated(
        {"s0_sig": 1.1}, {"s0_sig": 0.02}, detector='my "Δ"', detector_id="ab"
    )
    changed.save(tmp_path / "set.toml")
    assert load_set(tmp_path / "set.toml") == changed


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1", "format = 4", "format = 4"),
        ("s0_sig", "s0_sgi", "Did you mean 's0_sig'"),
        ("f_p_b0_multi =", "# ", "missing: f_p_b0_multi"),
        ("value = 0.083", "value = 8.3", "f_tail = 8.3 is outside"),
        ("[kinematics]", "[kinematics", "not valid TOML"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, old, new, message):
    path = tmp_path / "set.toml"
    path.write_text((DATA / "belle-29fb.toml").read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        load_set(path)
