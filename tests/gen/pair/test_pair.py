"""The B pair against the Schrödinger equation of two entangled mesons, solved with matrix exponentials."""

import cmath
import itertools

import numpy as np
import pytest
import vector
from decay_text import KEKB, MASTER, alias_pair, block, generator, signal
from scipy import linalg, stats

from y4s.core.constants import C_LIGHT
from y4s.core.errors import InputError
from y4s.gen.generator import Generator
from y4s.gen.settings import GenSettings

N, TAU = 60_000, 1.5
TIMES = (np.arange(600) + 0.5) * 0.05
FLAVOURS = {511: (1, 0), -511: (0, 1)}
SMALL = cmath.rect(0.4, 0.7)
MOMENTS = (
    lambda t1, t2: np.ones_like(t1 + t2),
    lambda t1, t2: np.sin(0.5 * (t1 - t2)),
    lambda t1, t2: np.cos(0.5 * (t1 - t2)),
    lambda t1, t2: np.tanh((t1 - t2) / 3),
    lambda t1, t2: np.exp(-(t1 + t2) / 3),
)


def rate(first, second, delta_m=0.5, delta_gamma=0.0, q_over_p=1.0, z=0.0):
    """On the grid of (t₁, t₂), for two final states given by their amplitudes (A, Ā)."""
    less, more = cmath.sqrt(1 - z), cmath.sqrt(1 + z)
    eigenstates = np.array([[less, more], [q_over_p * more, -q_over_p * less]])  # light, heavy; the PDG's z
    energies = np.array([-delta_m, delta_m]) / 2 - 0.5j * (1 + np.array([0.5, -0.5]) * delta_gamma) / TAU
    hamiltonian = eigenstates @ np.diag(energies) @ linalg.inv(eigenstates)
    evolution = linalg.expm(-1j * TIMES[:, None, None] * hamiltonian)
    one, other = np.array(first) @ evolution, np.array(second) @ evolution
    return abs(np.outer(one[:, 0], other[:, 1]) - np.outer(one[:, 1], other[:, 0])) ** 2


def largest_pull(truth, categories):
    """`categories` pairs each selection of events with its expected rate."""
    total, pulls = sum(density.sum() for _, density in categories), []
    for selected, density in categories:
        for moment in MOMENTS:
            values = selected * moment(truth["sig_t_true"], truth["tag_t_true"])
            expected = (density * moment(TIMES[:, None], TIMES)).sum() / total
            pulls.append((values.mean() - expected) / stats.sem(values))
    return np.abs(pulls).max()


def by_tag(truth, amplitudes, selected=True, **mixing):
    return [
        (selected & (truth["tag_pdg"] == pdg), rate(amplitudes, tag, **mixing))
        for pdg, tag in FLAVOURS.items()
    ]


def by_order(truth, density):
    later = np.heaviside(TIMES[:, None] - TIMES, 0.5)
    return [(truth["dt_true"] > 0, density * later), (truth["dt_true"] < 0, density * (1 - later))]


def truth_of(folder, text, n=N, **options):
    _, truth = generator(folder, text, tau_b0=TAU, **options).generate(1, 0, n)
    assert not truth["gen_status"].any()
    return truth


@pytest.mark.parametrize(
    ("line", "amplitudes", "mixing"),
    [
        ("J/psi K_S0 SSD_CP dm 0 1 -0.78 1 0 -1 0", (1, -1), {"q_over_p": cmath.exp(-0.78j)}),
        (
            "J/psi K_S0 SSD_CP 0.4e12 0.4 1.2 -0.78 1 0.2 -0.7 0.5",
            (cmath.exp(0.2j), -0.7 * cmath.exp(0.5j)),
            {"delta_m": 0.4, "delta_gamma": 0.4, "q_over_p": 1.2 * cmath.exp(-0.78j)},
        ),
        (
            "J/psi K_S0 SVS_CPLH dm -0.3 0.9 -0.77 1 0 0.8 0",
            (1, 0.8),
            {"delta_gamma": -0.3, "q_over_p": -0.9 * cmath.exp(-0.77j)},
        ),
        (
            "J/psi K_S0 SSD_CP dm 0 1 -0.78 1 0 -1 0 1 0 -1 0 0.3 0.2",
            (1, -1),
            {"q_over_p": cmath.exp(-0.78j), "z": -0.3 - 0.2j},
        ),
        ("J/psi K_L0 SVS_CP beta dm 1 1 0 1 0", (1, 1), {"q_over_p": cmath.exp(-0.78j)}),
        (
            "pi+ pi- SSS_CP 1.6 dm 1 0.5 -2.4 0.8 0",
            (0.5 * cmath.exp(-2.4j), 0.8),
            {"q_over_p": cmath.exp(-3.2j)},
        ),
        ("K_S0 pi0 gamma PHSP_CP 0.3 dm -1 1 0 1 0", (1, -1), {"q_over_p": cmath.exp(-0.6j)}),
    ],
)
def test_cp_models_follow_the_entangled_rate(tmp_path, line, amplitudes, mixing):
    truth = truth_of(tmp_path, signal(f"1 {line}"))
    assert largest_pull(truth, by_tag(truth, amplitudes, **mixing)) < 4
    wrong = mixing | {"q_over_p": mixing["q_over_p"] * cmath.exp(0.3j)}
    assert largest_pull(truth, by_tag(truth, amplitudes, **wrong)) > 4
    assert not truth["sig_flavour"].any()


def test_a_state_that_is_no_eigenstate_comes_with_its_conjugate(tmp_path):
    line = "1 D*- pi+ SSD_CP dm 0 1 -0.9 1 0 0.3 1.2 0.2 -0.4 0.8 0"
    text = block("Upsilon(4S)", "1 B0 B0sig VSS") + block("B0sig", line)
    particles, truth = generator(tmp_path, text, tau_b0=TAU).generate(1, 0, N)
    starts = particles.offsets[:-1]
    d_star = particles.rows["pdg"][starts + particles.rows["first_daughter"][starts + 1]]
    states = {-413: (1, 0.3 * cmath.exp(1.2j)), 413: (0.2 * cmath.exp(-0.4j), 0.8)}
    for sign, holds in (1, True), (-1, False):
        categories = [
            category
            for pdg, amplitudes in states.items()
            for category in by_tag(truth, amplitudes, d_star == sign * pdg, q_over_p=cmath.exp(-0.9j))
        ]
        assert (largest_pull(truth, categories) < 4) == holds
    assert (truth["sig_flavour"] == -np.sign(d_star)).all()
    assert not truth["sig_mode"].any()


@pytest.mark.parametrize(("more", "conjugate"), [("", (SMALL, 1)), ("0.2 0 -0.8 0", (0.2, -0.8))])
def test_svs_noncpeigen_gives_each_block_its_own_amplitudes(tmp_path, more, conjugate):
    truth = truth_of(tmp_path, signal(f"1 D*- pi+ SVS_NONCPEIGEN beta dm 1.2 1 0 0.4 0.7 {more}"))
    for phase, holds in (-1.98, True), (1.98, False):
        pulls = []
        for flavour, amplitudes in (1, (1, SMALL)), (-1, conjugate):  # the two blocks have equal shares
            own = {name: column[truth["sig_flavour"] == flavour] for name, column in truth.items()}
            pulls.append(largest_pull(own, by_tag(own, amplitudes, q_over_p=cmath.exp(1j * phase))))
        assert (max(pulls) < 4) == holds
    assert abs(truth["sig_flavour"].mean()) < 4 / N**0.5


def test_the_settings_give_every_model_a_width_difference_and_z(tmp_path):
    settings = {"dgamma_over_gamma": -0.4, "re_z": 0.2, "im_z": -0.1}
    mixing = {"delta_gamma": -0.4, "z": 0.2 - 0.1j, "q_over_p": cmath.exp(-0.78j)}
    truth = truth_of(tmp_path, signal("1 J/psi K_L0 SVS_CP beta dm 1 1 0 1 0"), **settings)
    assert largest_pull(truth, by_tag(truth, (1, 1), **mixing)) < 4
    assert largest_pull(truth, by_tag(truth, (1, 1), **mixing | {"z": -0.2 + 0.1j})) > 4
    assert not generator(tmp_path, signal("1 J/psi K_L0 SSD_CP dm 0 0.9 0 1 0 1 0"), **settings).notices
    truth = truth_of(tmp_path, signal("1 D- pi+ PHSP"), **settings)
    both = [by_tag(truth, state, truth["sig_pdg"] == pdg, **mixing) for pdg, state in FLAVOURS.items()]
    assert largest_pull(truth, both[0] + both[1]) < 4


@pytest.mark.parametrize(
    ("line", "states"),
    [("J/psi K_S0 SSD_CP dm 0 1 -0.78 1 0 -1 0", {0: (1, -1)}), ("D- pi+ PHSP", {1: (1, 0), -1: (0, 1)})],
)
def test_hadronic_tags_interfere_and_semileptonic_ones_do_not(tmp_path, line, states):
    tags = block("B0", "0.7 K+ pi- PHSP", "0.3 pi- mu+ nu_mu PHSP") + "CDecay anti-B0\n"
    made = generator(
        tmp_path, signal(f"1 {line}") + tags, tau_b0=TAU, tag_interference=0.2, tag_strong_phase=1
    )
    particles, truth = made.generate(1, 0, N)
    leptonic = particles.rows["n_daughters"][particles.offsets[:-1] + 2] == 3
    q_over_p = cmath.exp(-0.78j)
    for gamma, holds in (2.167 - 0.78, True), (-2.167 - 0.78, False):
        categories = []
        for chosen, share, r in (leptonic, 0.3, 0.0), (~leptonic, 0.7, 0.2):
            amplitudes = {511: (1, cmath.rect(r, 1 - gamma)), -511: (cmath.rect(r, 1 + gamma), 1)}
            for (pdg, tag), (flavour, state) in itertools.product(amplitudes.items(), states.items()):
                selected = chosen & (truth["tag_pdg"] == pdg) & (truth["sig_flavour"] == flavour)
                categories.append((selected, share / (1 + r * r) * rate(state, tag, q_over_p=q_over_p)))
        assert (largest_pull(truth, categories) < 4) == holds
    tag = made.summary["time_dependence"]["tag"]
    assert tag["interfering_share"] == 0.7 and list(tag["departures"]) == ["tag_interference"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (block("Upsilon(4S)", "1 B+ B- VSS"), "a neutral tag B with hadronic decays"),
        (block("Upsilon(4S)", "1 B0 anti-B0 VSS_MIX dm"), "VSS_BMIX without amplitudes"),
    ],
)
def test_tag_interference_is_never_without_effect(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        generator(tmp_path, text, tag_interference=0.1)


def test_a_photons_helicities_add_their_rates(tmp_path):
    truth = truth_of(tmp_path, signal("1 rho0 gamma SVP_CP beta dm 1 0.5 0.4 0.9 0"))
    plus, minus = 0.5 * cmath.exp(0.4j), 0.9
    for eta, holds in (1, True), (-1, False):
        one, other = (
            by_tag(truth, (a, eta * b), q_over_p=cmath.exp(-0.78j)) for a, b in ((plus, minus), (minus, plus))
        )
        summed = [(tag, a + b) for (tag, a), (_, b) in zip(one, other, strict=True)]
        assert (largest_pull(truth, summed) < 4) == holds


@pytest.mark.parametrize(
    ("arguments", "states", "mixing"),
    [
        ("0 1 0 1 0 0 0 0 0 1 0 0.1 0.05", {511: (1, 0), -511: (0, 1)}, {"z": 0.1 + 0.05j}),
        (
            "0 1 0.6 0.8 0 0.3 1",
            {511: (0.8, 0.3 * cmath.exp(1j)), -511: (0.3 * cmath.exp(1j), 0.8)},
            {"q_over_p": cmath.exp(0.6j)},
        ),
        (
            "0.2 0.9 -0.7 0.8 0 -0.3 0 0.2 0 0.7 0 0.15 -0.2",
            {511: (0.8, -0.3), -511: (0.2, 0.7)},
            {"delta_gamma": 0.2, "q_over_p": 0.9 * cmath.exp(-0.7j), "z": 0.15 - 0.2j},
        ),
    ],
)
def test_vss_bmix_gives_its_first_b_amplitudes_and_cpt_violation(tmp_path, arguments, states, mixing):
    upsilon = block("Upsilon(4S)", f"1 B0sig anti-B0sig B0 anti-B0 VSS_BMIX dm {arguments}")
    truth = truth_of(tmp_path, signal("1 D- pi+ PHSP", upsilon=upsilon))
    wrong = mixing | {"z": -mixing.get("z", 0.1)}
    for values, holds in (mixing, True), (wrong, False):
        categories = [
            category
            for pdg, amplitudes in states.items()
            for category in by_tag(truth, amplitudes, truth["sig_pdg"] == pdg, **values)
        ]
        assert (largest_pull(truth, categories) < 4) == holds


def test_two_vectors_add_their_even_and_odd_parts(tmp_path):
    truth = truth_of(tmp_path, signal("1 J/psi phi SVV_CP beta dm 1 0.5 0.3 1.0 0 0.4 -0.2"))
    even, odd = (by_tag(truth, (1, eta), q_over_p=cmath.exp(-0.78j)) for eta in (1, -1))
    for odd_share, holds in (0.16 / (0.25 + 0.5 + 0.16), True), (0.0, False):
        mixture = [
            (tag, (1 - odd_share) * a + odd_share * b) for (tag, a), (_, b) in zip(even, odd, strict=True)
        ]
        assert (largest_pull(truth, mixture) < 4) == holds


@pytest.mark.parametrize(
    ("lines", "mixing"),
    [
        (["1 B0 anti-B0 B0sig anti-B0sig VSS_BMIX dm"], {}),
        (["1 B0sig anti-B0sig B0 anti-B0 VSS_BMIX dm 0.4 1.2"], {"delta_gamma": 0.4, "q_over_p": 1.2}),
        (["1 B0sig anti-B0 VSS_BMIX dm", "1 B0 anti-B0sig VSS_BMIX dm"], {}),
        (["1 B0 anti-B0 VSS_BMIX dm"], {}),
    ],
)
def test_flavour_specific_pairs_mix(tmp_path, lines, mixing):
    truth = truth_of(tmp_path, signal("1 D- pi+ PHSP", upsilon=block("Upsilon(4S)", *lines)))
    for delta_m, holds in (0.5, True), (0.46, False):
        categories = [
            category
            for pdg, flavour in FLAVOURS.items()
            for category in by_tag(truth, flavour, truth["sig_pdg"] == pdg, delta_m=delta_m, **mixing)
        ]
        assert (largest_pull(truth, categories) < 4) == holds
    assert (truth["sig_flavour"] == np.sign(truth["sig_pdg"])).all()


def test_vss_mix_keeps_its_flavours_and_may_leave_the_bs_undecayed(tmp_path):
    text = block("Upsilon(4S)", "1 B0 B0 VSS_MIX dm") + block("B0")
    particles, truth = generator(tmp_path, text, tau_b0=TAU).generate(1, 0, N)
    assert len(particles.rows) == 3 * N and (truth["sig_mode"] == -1).all()
    assert (truth["sig_pdg"] == 511).all() and (truth["tag_pdg"] == 511).all()
    assert largest_pull(truth, by_order(truth, rate((1, 0), (1, 0)))) < 4
    assert largest_pull(truth, by_order(truth, rate((1, 0), (0, 1)))) > 4


CP_RICH = MASTER.replace(
    "1 K+ pi- PHSP;",
    "2 K+ pi- PHSP; 1 J/psi K_S0 SVS_CP beta dm -1 1 0 1 0; 1 J/psi K_L0 SVS_CP beta dm 1 1 0 1 0;",
)


def test_cp_channels_of_generic_decays_keep_their_asymmetry_and_fractions(tmp_path):
    made = generator(tmp_path, block("Upsilon(4S)", "1 B0 anti-B0 VSS_BMIX dm"), CP_RICH, tau_b0=TAU)
    _, truth = made.generate(1, 0, 2 * N)
    for name, eta in ("J/psi K_S0", -1), ("J/psi K_L0", 1):
        chosen = truth["sig_mode"] == made.summary["modes"].index(f"B0 -> {name}")
        assert stats.binomtest(chosen.sum(), 2 * N, 0.25).pvalue > 1e-4
        part = {key: column[chosen] for key, column in truth.items()}
        assert largest_pull(part, by_tag(part, (1, eta), q_over_p=cmath.exp(-0.78j))) < 4
    x = 0.5 * TAU
    mixed = (truth["sig_pdg"] == truth["tag_pdg"]) & (truth["sig_flavour"] != 0)
    assert (
        stats.binomtest(mixed.sum(), (truth["sig_flavour"] != 0).sum(), x**2 / (2 + 2 * x**2)).pvalue > 1e-4
    )


def test_two_decays_to_one_cp_eigenstate_never_happen_at_once(tmp_path):
    upsilon = block("Upsilon(4S)", "1 B0sig anti-B0sig VSS_BMIX dm")
    truth = truth_of(tmp_path, signal("1 J/psi K_S0 SVS_CP beta dm -1 1 0 1 0", upsilon=upsilon))
    assert largest_pull(truth, by_order(truth, rate((1, -1), (1, -1), q_over_p=cmath.exp(-0.78j)))) < 4
    assert np.mean(abs(truth["dt_true"]) < 0.2) < 0.002


def test_a_tag_alias_gets_the_rate_asymmetry_too(tmp_path):
    upsilon = block("Upsilon(4S)", "1 Tag anti-Tag B0sig anti-B0sig VSS_BMIX dm")
    text = (
        alias_pair("Tag", "B0", "anti-Tag", "anti-B0") + block("Tag", "1 D- pi+ PHSP") + "CDecay anti-Tag\n"
    )
    truth = truth_of(tmp_path, text + signal("1 pi+ pi- SSS_CP 0.3 dm 1 1 0 0.5 0", upsilon=upsilon))
    assert largest_pull(truth, by_tag(truth, (1, 0.5), q_over_p=cmath.exp(-0.6j))) < 4


@pytest.mark.parametrize("line", ["J/psi K_S0 SSD_CP dm 0 1 -0.78 1 0 -1 0", "J/psi K_S0 SVS"])
@pytest.mark.parametrize(("s", "a"), [(-0.3, 0.5), (0.0, -1.0), (0.6, 0.8)])
def test_settings_override_s_a_and_delta_m(tmp_path, line, s, a):
    made = generator(tmp_path, signal(f"1 {line}"), S=s, A=a, delta_m=0.7, tau_b0=TAU)
    assert [made.summary[key] for key in ("S", "A", "delta_m")] == pytest.approx([s, a, 0.7])
    _, truth = made.generate(1, 0, N)
    t1, t2 = TIMES[:, None], TIMES
    asymmetry = s * np.sin(0.7 * (t1 - t2)) + a * np.cos(0.7 * (t1 - t2))
    for sign, holds in (1, True), (-1, False):
        rates = [
            (truth["tag_pdg"] == 511 * q, np.exp(-(t1 + t2) / TAU) * (1 + sign * q * asymmetry))
            for q in (1, -1)
        ]
        assert (largest_pull(truth, rates) < 4) == holds


@pytest.fixture(scope="module")
def generic(tmp_path_factory):
    particles, truth = generator(tmp_path_factory.mktemp("pair"), "End\n", tau_bplus=2.0).generate(3, 0, N)
    return [particles.rows[particles.offsets[:-1] + place] for place in range(3)], particles, truth


def four(rows):
    return np.stack([rows[name] for name in ("e", "px", "py", "pz")])


def test_beams_give_the_boost_the_spread_and_the_luminous_region(generic):
    (upsilon, first, second), _, _ = generic
    momentum = four(upsilon)[1:]
    assert np.mean(np.linalg.norm(momentum, axis=0) / upsilon["mass"]) == pytest.approx(0.425, abs=0.001)
    assert momentum[0].mean() == pytest.approx(7.998213 * np.sin(0.022), rel=1e-4)
    spread = 0.5 * KEKB.sqrt_s * np.hypot(0.0056 / 7.998213, 0.0024 / 3.499218)
    assert stats.kstest(upsilon["mass"], stats.norm(KEKB.sqrt_s, spread).cdf).pvalue > 1e-3
    for axis, centre, size in zip("xyz", KEKB.ip_position, KEKB.ip_size, strict=True):
        assert stats.kstest(upsilon[axis], stats.norm(centre, size).cdf).pvalue > 1e-3
    assert four(first) + four(second) == pytest.approx(four(upsilon), abs=1e-9)


def test_a_wide_energy_spread_stays_above_threshold(tmp_path):
    wide = KEKB.model_copy(update={"electron_spread": 0.05})
    (tmp_path / "master.dec").write_text(MASTER)
    made = Generator("generic", wide, GenSettings(master_table=str(tmp_path / "master.dec")))
    rows = made.generate(1, 0, 2000)[0].rows
    assert rows["mass"][rows["mother"] == -1].min() > 2 * 5.27941 and np.isfinite(rows["pz"]).all()


def test_the_bs_follow_sin_squared_about_the_beams(generic):
    (upsilon, first, _), _, _ = generic
    total, b = (
        vector.array(dict(zip(("E", "px", "py", "pz"), four(r), strict=True))) for r in (upsilon, first)
    )
    positron = vector.array({"E": np.ones(N), "px": np.zeros(N), "py": np.zeros(N), "pz": -np.ones(N)})
    cosine = np.cos(b.boostCM_of(total).deltaangle(positron.boostCM_of(total)))
    assert stats.kstest(cosine, lambda c: (2 + 3 * c - c**3) / 4).pvalue > 1e-3
    assert stats.kstest(cosine, "uniform", (-1, 2)).pvalue < 1e-3


def test_charged_pairs_decay_independently_and_either_comes_first(generic):
    _, _, truth = generic
    charged = truth["sig_charge"] != 0
    assert stats.binomtest(charged.sum(), N, 5 / 9).pvalue > 1e-4
    assert stats.binomtest((truth["sig_charge"] == 1).sum(), charged.sum()).pvalue > 1e-4
    assert (truth["sig_pdg"][charged] == -truth["tag_pdg"][charged]).all()
    assert stats.kstest(truth["dt_true"][charged], "laplace", (0, 2.0)).pvalue > 1e-3
    assert stats.kstest(truth["dt_true"][charged], "laplace", (0, 1.85)).pvalue < 1e-3


def test_the_true_decay_points_are_where_the_daughters_start(generic):
    heads, particles, truth = generic
    for name, b in zip(("sig", "tag"), heads[1:], strict=True):
        daughter = particles.rows[particles.offsets[:-1] + b["first_daughter"]]
        assert (b["pdg"] == truth[f"{name}_pdg"]).all()
        for axis in "xyz":
            flight = C_LIGHT * truth[f"{name}_t_true"] * b[f"p{axis}"] / b["mass"]
            assert np.allclose(truth[f"{name}_{axis}_true"], b[axis] + flight, rtol=0, atol=1e-12)
            assert np.allclose(truth[f"{name}_{axis}_true"], daughter[axis], rtol=0, atol=1e-12)


def test_an_event_depends_on_its_number_alone(tmp_path):
    made = generator(tmp_path, signal("1 J/psi K_S0 SVS_CP beta dm -1 1 0 1 0"), CP_RICH)
    (_, whole), (_, part) = made.generate(2**63 - 1, 10, 50), made.generate(2**63 - 1, 40, 20)
    assert all((whole[name][30:] == part[name]).all() for name in whole)
    assert made.generate(1, 0, 0)[0].n_events == 0
