"""Each kind of decay model against its textbook distribution, and the review of a line."""

import numpy as np
import pytest
from decay_chains import Sample, helicity_angles, master, p_value, parse, seen_from, table_of

from y4s.core.errors import InputError
from y4s.gen.decays.compiler import compile_table
from y4s.gen.decays.models import helicity
from y4s.gen.decays.models.catalogue import review

COSINE, AZIMUTH = (-1, 1), (-np.pi, np.pi)
DSTAR, RHO, PSI = "D*- > anti-D0 pi- VSS", "rho+ > pi+ pi0 VSS", "J/psi > e+ e- VLL"
LAMBDA = "Lambda0 > p+ pi- HypNonLepton 0.75 0"
H = 0.55 * np.exp(0.9j), 0.7, 0.3 * np.exp(-1.2j)


def follows(values, ranges, density, wrong, **options):
    """Whether the sample fits the density, and rules out the one that the keywords `wrong` give."""
    fits = p_value(values, ranges, density, **options)
    return fits > 0.001 and p_value(values, ranges, lambda *x: density(*x, **wrong), **options) < 1e-5


@pytest.mark.parametrize(
    ("model", "amplitudes"), [("SVV_HELAMP 0.55 0.9 0.7 0 0.3 -1.2", 0), ("SVV_CP 0 0 1 1 0 0 0 0 0", H)]
)
def test_two_vectors_are_entangled(model, amplitudes):
    s = Sample(f"B0 > D*- rho+ {model}", DSTAR, RHO, amplitudes=amplitudes)
    angles = helicity_angles(s["B0"], s["D*-"], s["anti-D0"], s["rho+"], s["pi+"])

    def density(c1, c2, chi, turn=1):
        transverse = H[0] * np.exp(1j * turn * chi) + H[2] * np.exp(-1j * turn * chi)
        return np.abs(H[1] * c1 * c2 + np.sqrt((1 - c1**2) * (1 - c2**2)) / 2 * transverse) ** 2

    assert follows(angles, [COSINE, COSINE, AZIMUTH], density, {"turn": -1}, bins=6)


@pytest.mark.parametrize(
    ("lines", "chain", "coefficients"),
    [
        (["B0 > J/psi K_S0 SVS", PSI], "B0 J/psi e+", [1, 0, -1]),
        (["B0 > K_S0 J/psi SSD_CP 1 0 1 0 1 0 1 0", PSI], "B0 J/psi e+", [1, 0, -1]),
        (["B0 > J/psi K_S0 PHSP", PSI], "B0 J/psi e+", [1]),
        (["B0 > D*- pi+ SVS", "D*- > D- gamma VSP_PWAVE"], "B0 D*- D-", [1, 0, -1]),
        (["B0 > K*0 gamma SVP_HELAMP 1 0 0 0", "K*0 > K+ pi- VSS"], "B0 K*0 K+", [1, 0, -1]),
        (["B0 > D_2*- K+ STS", "D_2*- > anti-D0 pi- TSS"], "B0 D_2*- pi-", [1, 0, -6, 0, 9]),
        (["B0 > D_2*- K+ STS", "D_2*- > D*- pi0 TVS_PWAVE 0 0 1 0 0 0"], "B0 D_2*- pi0", [0, 0, 1, 0, -1]),
        # An unpolarised parent still aligns its daughter. A pure D wave gives 1 + 3 cos²θ.
        (["B0 > a_1+ K- PHSP", "a_1+ > rho+ pi0 VVS_PWAVE 0 0 0 0 1 0", RHO], "a_1+ rho+ pi+", [1, 0, 3]),
        (["B0 > a_1+ K- PHSP", "a_1+ > pi0 rho+ PARTWAVE 0 0 0 0 1 0", RHO], "a_1+ rho+ pi+", [1, 0, 3]),
        (["B0 > chi_c1 K_S0 PHSP", "chi_c1 > J/psi gamma VVP", PSI], "chi_c1 J/psi e+", [3, 0, -1]),
        # The τ⁻ of B⁻ → τ⁻ ν̄ is right-handed, and the τ⁺ left-handed.
        (["B- > tau- anti-nu_tau SLN", "tau- > pi- nu_tau TAUSCALARNU"], "B- tau- pi-", [1, 1]),
        (["B+ > tau+ nu_tau SLN", "tau+ > pi+ anti-nu_tau TAUHADNU"], "B+ tau+ pi+", [1, 1]),
        (["B+ > tau+ nu_tau SLN", "tau+ > e+ nu_e anti-nu_tau TAULNUNU"], "B+ tau+ e+", [3, -1]),
        (["B0 > Xi- anti-Xi+ PHSP", "Xi- > Lambda0 pi- HypNonLepton -0.4 50", LAMBDA],
         "Xi- Lambda0 p+", [1, -0.3]),
        (["B0 > tau- tau+ HELAMP 1 0 0.5 0", "tau+ > pi+ anti-nu_tau TAUSCALARNU"], "B0 tau+ pi+", [1, -0.6]),
    ],
)  # fmt: skip
def test_helicity_angles(lines, chain, coefficients):
    sample = Sample(*lines, n=20_000)
    top, middle, last = (sample[name] for name in chain.split())

    def density(c, extra=0.0):
        return np.polynomial.polynomial.polyval(c, coefficients) * (1 + extra * c**2)

    assert follows(
        [seen_from(top, middle).dot(seen_from(top, middle, last))], [COSINE], density, {"extra": 0.5}
    )


@pytest.mark.parametrize(
    "decay", ["psi(2S) > J/psi pi+ pi- VVPIPI", "psi(2S) > J/psi eta PARTWAVE 1 0 0 0 0 0"]
)
def test_an_s_wave_hands_the_polarisation_on(decay):
    s = Sample("B0 > psi(2S) K_S0 SVS", decay, PSI, n=10_000)
    cosine = seen_from(s["B0"], s["psi(2S)"]).dot(seen_from(s["B0"], s["psi(2S)"], s["J/psi"], s["e+"]))
    assert follows([cosine], [COSINE], lambda c, depth=1: 1 - depth * c**2, {"depth": 0.8})


def test_the_omega_decays_in_the_plane_normal_to_its_polarisation():
    s = Sample("B0 > omega K_S0 SVS", "omega > pi+ pi- pi0 OMEGA_DALITZ", n=10_000)
    normal = seen_from(s["B0"], s["omega"], s["pi+"]).cross(seen_from(s["B0"], s["omega"], s["pi-"])).unit()
    cosine = normal.dot(seen_from(s["B0"], s["omega"]))
    assert follows([cosine], [COSINE], lambda c, flat=0: c**2 + flat, {"flat": 0.05})


def test_clebsch_gordan_coefficients():
    assert helicity.clebsch_gordan(2, 0, 2, 0, 0) == pytest.approx(-np.sqrt(1 / 3))
    assert helicity.clebsch_gordan(2, 2, 1, -1, 1) == pytest.approx(np.sqrt(2 / 3))
    assert helicity.clebsch_gordan(4, 0, 2, 2, 4) == pytest.approx(-np.sqrt(1 / 2))


def conformal(w):
    return (np.sqrt(w + 1) - np.sqrt(2)) / (np.sqrt(w + 1) + np.sqrt(2))


def cln(w, r, rho2=1.205, r1=1.404):
    """√q² H₊, H₀, H₋ and H_t of B̄ → D*, from h_A1 and the ratios R."""
    z, x = conformal(w), w - 1
    h = (w + 1) * (1 - 8 * rho2 * z + (53 * rho2 - 15) * z**2 - (231 * rho2 - 91) * z**3)
    r0, r1, r2 = 1.15 - 0.11 * x + 0.01 * x**2, r1 - 0.12 * x + 0.05 * x**2, 0.854 + 0.11 * x - 0.06 * x**2
    root, odd = np.sqrt(1 - 2 * w * r + r**2), np.sqrt(x / (w + 1)) * r1
    zero = (1 - r) * (1 + x * (1 - r2) / (1 - r))
    return h * root * (1 - odd), h * zero, h * root * (1 + odd), h * (1 + r) * np.sqrt(x / (w + 1)) * r0


def bgl(w, r, a0=0.02596):
    """The same from g, f and F₁, each a series over its Blaschke factor and outer function."""
    z, b = conformal(w), master()["B0"].mass
    high, low = (b + r * b) ** 2, (b - r * b) ** 2
    bracket = (1 + r) * (1 - z) + 2 * np.sqrt(r) * (1 + z)

    def poles(*masses):
        at = [
            (np.sqrt(high - m**2) - np.sqrt(high - low)) / (np.sqrt(high - m**2) + np.sqrt(high - low))
            for m in masses
        ]
        return np.prod([(z - pole) / (1 - z * pole) for pole in at], axis=0)

    vector, axial = poles(6.337, 6.899, 7.012, 7.280), poles(6.730, 6.736, 7.135, 7.142)
    phi_g = np.sqrt(2.6 / (3 * np.pi * 5.28e-4)) * 16 * r**2 * (1 + z) ** 2 * (1 - z) ** -0.5 / bracket**4
    phi_f = np.sqrt(2.6 / (3 * np.pi * 3.07e-4)) * 4 * r / b**2 * (1 + z) * (1 - z) ** 1.5 / bracket**4
    phi_1 = np.sqrt(2.6 / (6 * np.pi * 3.07e-4)) * 4 * r / b**3 * (1 + z) * (1 - z) ** 2.5 / bracket**5
    c0 = (1 - r) * 0.01311 / (np.sqrt(2) * (1 + np.sqrt(r)) ** 2)  # from F₁(1) = (M − m) f(1)
    g, f = (a0 - 0.06049 * z) / (vector * phi_g), (0.01311 + 0.01713 * z) / (axial * phi_f)
    f1 = (c0 + 0.00753 * z - 0.09346 * z**2) / (axial * phi_1)
    root, odd = b * np.sqrt(1 - 2 * w * r + r**2), b * r * b * np.sqrt(w**2 - 1) * g
    return root * (f - odd), f1, root * (f + odd), 0 * z


def recoil(sample, meson):
    """w, and the meson's mass over the B's."""
    r = master()[meson].mass / master()["B0"].mass
    return sample["B0"].dot(sample[meson]) / (sample["B0"].mass * sample[meson].mass), r


@pytest.mark.parametrize(
    ("model", "amplitudes", "wrong"),
    [
        ("BGL 0.02596 -0.06049 0.01311 0.01713 0.00753 -0.09346", bgl, {"a0": 0.03}),
        ("HQET3 0.912 1.205 1.15 1.404 0.854", cln, {"rho2": 1.3}),
        ("HQET2 1.205 0.912 1.404 0.854", cln, {"r1": 1.2}),
    ],
)
def test_the_four_dimensional_rate_of_d_star_e_nu(model, amplitudes, wrong):
    s = Sample(f"B0 > D*- e+ nu_e {model}", DSTAR, n=350_000)
    w, r = recoil(s, "D*-")
    angles = helicity_angles(s["B0"], s["D*-"], s["anti-D0"], s["e+"] + s["nu_e"], s["e+"])

    def density(w, cv, cl, chi, **changed):
        plus, zero, minus, _ = amplitudes(w, r, **changed)
        sv, sl = np.sqrt(1 - cv**2), np.sqrt(1 - cl**2)
        transverse = sv**2 * (
            (1 - cl) ** 2 * plus**2 + (1 + cl) ** 2 * minus**2 - 2 * sl**2 * np.cos(2 * chi) * plus * minus
        )
        mixed = 4 * sl * sv * cv * np.cos(chi) * zero * ((1 + cl) * minus - (1 - cl) * plus)
        return np.sqrt(w**2 - 1) * (transverse + 4 * (sl * cv * zero) ** 2 + mixed)

    values = [w.clip(1, (1 + r**2) / (2 * r)), angles[0], angles[1], np.abs(angles[2])]
    limits = [(1, (1 + r**2) / (2 * r)), COSINE, COSINE, (0, np.pi)]
    assert follows(values, limits, density, wrong, bins=4, order=8)


def test_hqet3_gives_the_tau_its_spectrum_and_polarisation():
    s = Sample(
        "B0 > D*- tau+ nu_tau HQET3 0.912 1.205 1.15 1.404 0.854",
        "tau+ > pi+ anti-nu_tau TAUSCALARNU",
        n=100_000,
    )
    (w, r), tau = recoil(s, "D*-"), master()["tau+"].mass / master()["B0"].mass
    pair = s["tau+"] + s["nu_tau"]
    cosine = seen_from(pair, s["tau+"]).dot(seen_from(pair, s["tau+"], s["pi+"]))

    def density(w, c, scalar=3):
        plus, zero, minus, timelike = cln(w, r)
        ratio, vector = tau**2 / (1 - 2 * w * r + r**2), plus**2 + zero**2 + minus**2
        flipped = ratio / 2 * (vector + scalar * timelike**2)
        return np.sqrt(w**2 - 1) * (1 - ratio) ** 2 * (vector * (1 - c) + flipped * (1 + c))

    limits = [(1, (1 + r**2 - tau**2) / (2 * r) + 1e-9), COSINE]
    assert follows([w.clip(*limits[0]), cosine], limits, density, {"scalar": 2}, bins=8, order=10)


def bgl_scalar(w, r, slope=-0.094):
    z = conformal(w)
    outer = (1 + z) ** 2 * np.sqrt(1 - z) / ((1 + r) * (1 - z) + 2 * np.sqrt(r) * (1 + z)) ** 5
    return (0.0126 + slope * z + 0.34 * z**2 - 0.1 * z**3) / outer


def cln_scalar(w, r, slope=1.128):
    z = conformal(w)
    return 1 - 8 * slope * z + (51 * slope - 10) * z**2 - (252 * slope - 84) * z**3


def bcl_scalar(w, r, slope=-0.495):
    b = master()["B0"].mass
    q2, high = b**2 * (1 + r**2 - 2 * w * r), (b + r * b) ** 2
    centre = b**2 * (1 + r) * (1 - np.sqrt(r)) ** 2
    z = (np.sqrt(high - q2) - np.sqrt(high - centre)) / (np.sqrt(high - q2) + np.sqrt(high - centre))
    series = sum(c * (z**n - (-1) ** n * n / 4 * z**4) for n, c in enumerate([0.419, slope, -0.43, 0.22]))
    return series / (1 - q2 / 5.325**2)


@pytest.mark.parametrize(
    ("meson", "model", "form_factor", "wrong"),
    [
        ("D-", "BGL 0.0126 -0.094 0.34 -0.1 0.0115 -0.057 0.12 0.4", bgl_scalar, -0.08),
        ("D-", "HQET3 1.0541 1.128 1", cln_scalar, 1.25),
        ("pi-", "BCL 0.419 -0.495 -0.43 0.22 0.51 -1.7 1.53 4.52", bcl_scalar, -0.4),
    ],
)
def test_a_pseudoscalar_follows_its_form_factor(meson, model, form_factor, wrong):
    w, r = recoil(Sample(f"B0 > {meson} e+ nu_e {model}", n=100_000), meson)

    def density(w, **changed):
        return (w**2 - 1) ** 1.5 * form_factor(w, r, **changed) ** 2

    assert follows([w], [(1, (1 + r**2) / (2 * r))], density, {"slope": wrong})


@pytest.mark.parametrize(
    ("line", "lepton", "sign"),
    [
        ("B0 > D*- e+ nu_e ISGW2", "e+", 1),
        ("B0 > D_1- e+ nu_e LLSW 0.71 -1.6 -0.5 2.9", "e+", 1),
        ("B0 > rho- e+ nu_e BCL -0.86 1.43 0.26 0.38 0.16 0.29 0.72 0.37 0.33 -0.87 1.88", "e+", 1),
        ("B0 > D- pi0 e+ nu_e GOITY_ROBERTS", "e+", 1),
        ("D_s+ > phi e+ nu_e ISGW2", "e+", -1),
        ("D_s- > phi e- anti-nu_e ISGW2", "e-", -1),
        ("Lambda_c+ > e+ nu_e Lambda0 PYTHIA 22", "e+", -1),
    ],
)
def test_the_charged_lepton_is_harder_than_its_neutrino_from_bottom_and_softer_from_charm(line, lepton, sign):
    s = Sample(line, n=10_000)
    excess = s[line.split()[0]].dot(s[lepton] - s["nu_e" if lepton == "e+" else "anti-nu_e"])
    assert sign * excess.mean() > 5 * excess.std() / 100


def test_the_photon_of_b_to_s_gamma_has_about_half_the_quarks_mass():
    s = Sample("B0 > Xsd gamma BTOXSGAMMA 2", "Xsd > K+ pi- PHSP", n=5000)
    energy = s["B0"].dot(s["gamma"]) / s["B0"].mass
    assert s["Xsd"].mass.min() >= 1.1 and 2.25 < energy[energy > 1.8].mean() < 2.35


def test_vub_weights_the_hadrons_mass():
    def heavy_odds(weight):
        line = f"B+ > Xu0 e+ nu_e VUB 4.8 1.29 0.22 2 0.3 1 1.5 {weight}"
        masses = Sample(line, "Xu0 > pi+ pi- PHSP", n=20_000)["Xu0"].mass
        return np.sum(masses > 1.6) / np.sum(masses < 1.4)

    assert heavy_odds(3) / heavy_odds(1) == pytest.approx(3, rel=0.08)


def test_the_pi0_dalitz_decay_follows_kroll_and_wada():
    s = Sample("B0 > pi0 K_S0 PHSP", "pi0 > e+ e- gamma PI0_DALITZ")
    pair, electron, pion = s["e+"] + s["e-"], master()["e-"].mass, master()["pi0"].mass
    cosine = seen_from(pair, s["e+"]).dot(seen_from(pair, s["gamma"]))

    def density(log, c, mass_term=1):
        x, slow = (2 * electron * np.exp(log) / pion) ** 2, np.exp(-2 * log)
        y2 = (1 - slow) * c**2
        return (1 - x) ** 3 * (1 + y2 + mass_term * slow) * np.sqrt(1 - slow) * (1 + 0.032 * x) ** 2

    limits = [(0, np.log(pion / 2 / electron)), COSINE]
    assert follows(
        [np.log(pair.mass / 2 / electron), cosine], limits, density, {"mass_term": 0}, bins=(15, 4), order=16
    )


def dalitz_variables(sample, parent, one, two, three):
    """m₁₂, the helicity cosine of the first, and the range of the former."""
    pair = sample[one] + sample[two]
    cosine = -seen_from(pair, sample[one]).dot(seen_from(pair, sample[three]))
    masses = [master()[name].mass for name in (parent, one, two, three)]
    return [pair.mass, cosine], [(masses[1] + masses[2], masses[0] - masses[3]), COSINE], masses


def momentum(mass, m1, m2):
    return np.sqrt(np.abs((mass**2 - (m1 + m2) ** 2) * (mass**2 - (m1 - m2) ** 2))) / (2 * mass)


def test_the_eta_prime_dalitz_plot():
    s = Sample("B0 > eta' K_S0 PHSP", "eta' > pi+ pi- eta ETAPRIME_DALITZ -0.4 0.2 0.1 -0.2")
    values, limits, (parent, pion, _, eta) = dalitz_variables(s, "eta'", "pi+", "pi-", "eta")
    # The η′ has a width: scale the pair's mass to what it would be at the pole.
    values[0] = 2 * pion + (values[0] - 2 * pion) * (parent - 2 * pion - eta) / (
        s["eta'"].mass - 2 * pion - eta
    )

    def density(m, c, odd=0.1):
        p, k, q = momentum(parent, m, eta), momentum(m, pion, pion), parent - 2 * pion - eta
        x, y = np.sqrt(3) * 2 * p * k * c / m / q, (2 + eta / pion) * (np.hypot(p, eta) - eta) / q - 1
        return p * k * (1 - 0.4 * y + 0.2 * y**2 + odd * x - 0.2 * x**2)

    assert follows(values, limits, density, {"odd": 0}, bins=8, order=12)


@pytest.mark.parametrize(("parent", "pion"), [("D+", "pi+"), ("D-", "pi-")])
def test_isobars_interfere_on_the_dalitz_plot(parent, pion):
    s = Sample(f"{parent} > pi0 K_S0 {pion} D_DALITZ")
    values, limits, (d, m1, m2, m3) = dalitz_variables(s, parent, pion, "pi0", "K_S0")

    def vector(s_ab, s_ac, s_bc, a, b, c, pole, width, radius):
        p, p0 = momentum(np.sqrt(s_ab), a, b), momentum(pole, a, b)
        damping = (1 + (radius * p0) ** 2) / (1 + (radius * p) ** 2)
        angular = s_ac - s_bc - (d**2 - c**2) * (a**2 - b**2) / pole**2
        running = width * pole / np.sqrt(s_ab) * (p / p0) ** 3 * damping
        return np.sqrt(width * damping) * angular / (pole**2 - s_ab - 1j * pole * running)

    def density(m, c, phase=0.7191):
        k, p = momentum(m, m1, m2), momentum(d, m, m3) * d / m
        s13 = m1**2 + m3**2 + 2 * (np.hypot(k, m1) * np.hypot(p, m3) + k * p * c)
        s23 = d**2 + m1**2 + m2**2 + m3**2 - m**2 - s13
        rho = vector(m**2, s13, s23, m1, m2, m3, 0.7699, 0.1512, 25.38)
        k_star = 0.8695 * np.exp(1j * phase) * vector(s23, m**2, s13, m2, m3, m1, 0.89159, 0.0498, 10.15)
        return k * p * m * np.abs(0.9522 * np.exp(-1.8565j) + rho + k_star) ** 2

    assert follows(values, limits, density, {"phase": 0.4}, bins=12, order=16)


def test_two_pions_from_a_tau_have_the_polarisation_of_a_vector():
    s = Sample(
        "B- > tau- anti-nu_tau SLN", "tau- > pi- pi0 nu_tau TAUHADNU 0 0.775 0.149 1.364 0.4", n=20_000
    )
    pair, tau = s["pi-"] + s["pi0"], master()["tau-"].mass
    cosine = seen_from(s["B-"], s["tau-"]).dot(seen_from(s["B-"], s["tau-"], pair))
    power = (tau**2 - 2 * pair.mass2) / (tau**2 + 2 * pair.mass2)
    assert 3 * cosine.mean() == pytest.approx(power.mean(), abs=0.04) and power.mean() > 0.4
    assert np.median(pair.mass) == pytest.approx(0.775, abs=0.02)


def test_three_pions_from_a_tau_keep_below_their_maximum_and_show_the_a1():
    s = Sample(
        "B+ > tau+ nu_tau SLN",
        "tau+ > pi0 pi+ pi0 anti-nu_tau TAUHADNU -0.108 0.775 0.149 1.364 0.4 1.23 0.4",
        n=3000,
    )
    assert np.median((s["tau+"] - s["anti-nu_tau"]).mass) == pytest.approx(1.16, abs=0.04)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("B0 > D- pi+ NO_SUCH", "no model NO_SUCH"),
        ("B0 > D*- pi+ SVS_CP_ISO", "lacks EvtGen's model SVS_CP_ISO. SSD_CP, SVV_CP"),
        ("B0 > pi+ D*- SVS", "spin 0 → spin 1, spin 0"),
        ("B0 > K*0 gamma SVV_HELAMP 1 0 1 0 1 0", "SVV_HELAMP needs"),
        ("B0 > D*- rho+ SVV_HELAMP 1 0 1 0", "takes 6 arguments for these particles, not 4"),
        ("B0 > K_2*0 gamma HELAMP 1 0 1 0 1 0", "takes 4 arguments"),
        ("B0 > D*- rho+ HELAMP 0 0 0 0 0 0", "every amplitude"),
        ("B0 > p+ pi- HELAMP 1 0", "spins"),
        ("a_1+ > rho+ pi0 VVS_PWAVE 1 0 1 0 0 0", "no P wave"),
        ("B0 > D- e+ nu_e HQET2 1 1 1 1", "takes 2 or 3"),
        ("D0 > pi0 pi0 pi0 D_DALITZ", "no amplitudes for this mode"),
        ("B0 > u anti-u PHSP", "Only PYTHIA"),
        ("B+ > Xu0 e+ nu_e VUB 4.8 1.29 0.22 2 0.3 1", "takes 8"),
        ("B+ > Xu0 e+ nu_e VUB 6 1.29 0.22 1 0.3 1", "m_b"),
        ("B+ > Xu0 e+ nu_e VUB 4.8 1.29 0.22 2 1.5 1 0.3 1", "rising"),
        ("tau- > K- pi0 nu_tau TAUHADNU 0 0.775 0.149 1.364 0.4", "two pions"),
        (f"B0 > {'pi0 ' * 13}PHSP", "12 daughters"),
    ],
)
def test_a_wrong_line_is_explained(line, words):
    parent, channel = parse(line)
    assert words in review(master(), master()[parent], channel).error


@pytest.mark.parametrize(
    ("line", "is_exact"),
    [
        ("B0 > D*- e+ nu_e ISGW2", True),
        ("B0 > D_1- e+ nu_e ISGW2", True),
        ("B0 > D_s1- e+ nu_e ISGW2", False),
        ("B0 > K0 e+ e- BTOSLLBALL", True),
        ("B0 > Xu- tau+ nu_tau VUB 4.8 1.29 0.22 1 0.3 1", False),
        ("B0 > u anti-d anti-c d PYTHIA 23", False),
        ("Lambda_c+ > p+ anti-K0 PYTHIA 0", True),
    ],
)
def test_approximations_are_named(line, is_exact):
    parent, channel = parse(line)
    error, approximation = review(master(), master()[parent], channel)
    assert error is None and (approximation is None) == is_exact


@pytest.mark.parametrize(
    "line",
    [
        "B0 > D- e+ nu_e BGL 0 0 0 0 0 0 0 0",
        "B0 > pi- e+ nu_e SLBKPOLE 1 0.3 1 2.1",
        "eta > pi+ pi- pi0 ETA_FULLDALITZ 1e308 1e308 0 0 0 1e308",
        "tau- > pi- pi0 nu_tau TAUHADNU 0 0 0 0 0",
    ],
)
def test_arguments_that_give_no_distribution_are_refused(line):
    with pytest.raises(InputError, match="f:1"):
        compile_table(table_of(line), [line.split()[0]])


def narrow_meson(meson, line):
    """w, cos θ of the lepton and the mass ratio, with the meson held at its pole."""
    table = table_of(f"B0 > {meson} e+ nu_e {line}")
    table[meson].width = 0.0
    s = Sample(f"B0 > {meson} e+ nu_e {line}", n=100_000, table=table)
    (w, r), pair = recoil(s, meson), s["e+"] + s["nu_e"]
    limits = [(1, (1 + r**2) / (2 * r)), COSINE]
    return [w.clip(*limits[0]), seen_from(s["B0"], pair).dot(seen_from(s["B0"], pair, s["e+"]))], limits, r


def llsw_factors(meson, w, first, t2):
    """f_V1, f_V2, f_V3 and f_A, or their like, each written out in the 1/m expansion."""
    c, b, ground = 1 / 2.8, 1 / 8.4, 0.4
    if meson == "D'_1-":
        charm, bottom = w * 0.76 - ground, 0.76 * (2 * w + 1) - ground * (w + 2) - 2 * (w**2 - 1) * first
        axial = 1 + (c * charm - b * bottom) / (w + 1)
        return w - 1 + c * charm - b * bottom, 2 * c * first, -axial - 2 * c * first, axial
    t1, charm = first, 4 * (w * 0.8 - ground)
    bottom = 0.8 + ground - (2 * w + 1) * t1 - t2
    if meson == "D_2*-":
        vector = -1 - b * bottom - c * (t1 - t2)
        return (
            -1 - w - (w - 1) * (b * bottom + c * (t1 - t2)),
            -2 * c * t1,
            1 + b * bottom - c * (t1 + t2),
            vector,
        )
    return (
        1 - w**2 - b * (w**2 - 1) * bottom - c * ((w + 1) * charm - 3 * (w**2 - 1) * (t1 - t2)),
        -3 - 3 * b * bottom - c * ((4 * w - 1) * t1 + 5 * t2),
        w - 2 + b * (2 + w) * bottom + c * (charm + (2 + w) * t1 + (2 + 3 * w) * t2),
        -w - 1 - b * (w - 1) * bottom - c * (charm - 3 * (w - 1) * (t1 - t2)),
    )


@pytest.mark.parametrize(
    ("meson", "arguments"),
    [
        ("D_1-", "0.71 -1.6 -0.5 2.9"),
        ("D_2*-", "0.71 -1.6 -0.5 2.9"),
        ("D'_1-", "0.68 -0.2 0.3"),
        ("D_2*-", "0.7 -1.5 0.2"),
        ("D_1-", "0.7 -1.5"),
        ("D'_1-", "0.68 -0.2 0.3 2.9"),
    ],
)
def test_llsw_follows_its_double_differential_rate(meson, arguments):
    values, limits, r = narrow_meson(meson, f"LLSW {arguments}")
    _, slope, first, second, *_ = *map(float, arguments.split()), 0.0, 0.0

    def density(w, c, shift=0.0):
        (f1, f2, f3, odd), v2 = llsw_factors(meson, w, first + shift, second), w**2 - 1
        along = (1 - c**2) * ((w - r) * f1 + v2 * (f3 + r * f2)) ** 2
        across = (1 - 2 * r * w + r**2) * ((1 + c**2) * (f1**2 + v2 * odd**2) + 4 * c * v2**0.5 * f1 * odd)
        rate = v2 * (4 * along + 3 * across) if meson == "D_2*-" else along + across
        return v2**0.5 * rate * (1 + slope * (w - 1)) ** 2

    assert follows(values, limits, density, {"shift": 0.5}, bins=8, order=10)


def test_bcl_to_a_vector_follows_its_double_differential_rate():
    values, limits, r = narrow_meson("rho-", "BCL -0.86 1.43 0.26 0.38 0.16 0.29 0.72 0.37 0.33 -0.87 1.88")
    b = master()["B0"].mass
    m, high = r * b, (b + r * b) ** 2
    centre = high * (1 - np.sqrt(1 - (b - m) ** 2 / high))

    def z(q2):
        return (np.sqrt(high - q2) - np.sqrt(high - centre)) / (np.sqrt(high - q2) + np.sqrt(high - centre))

    def density(w, c, v0=0.33):
        q2, kallen = b**2 * (1 + r**2 - 2 * w * r), 4 * (b * m) ** 2 * (w**2 - 1)
        series = (5.724, [0.26, 0.38, 0.16]), (5.724, [0.29, 0.72, 0.37]), (5.325, [v0, -0.87, 1.88])
        a1, a12, v = (np.polyval(a[::-1], z(q2) - z(0)) / (1 - q2 / pole**2) for pole, a in series)
        even, odd = (b + m) * a1, np.sqrt(kallen) * v / (b + m)
        across = q2 * (((1 - c) * (even - odd)) ** 2 + ((1 + c) * (even + odd)) ** 2)
        return np.sqrt(kallen) * (across + 2 * (1 - c**2) * (8 * b * m * a12) ** 2)

    assert follows(values, limits, density, {"v0": 0.38}, bins=8, order=10)
