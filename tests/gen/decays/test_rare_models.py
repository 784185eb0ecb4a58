"""The rare, inclusive and non-resonant models against rates that are written apart from them.

benchmarks/spectra.py compares those that EvtGen has with EvtGen.
"""

import numpy as np
import pytest
from decay_chains import Sample, master, p_value, parse, seen_from, table_of
from scipy import stats

from y4s.gen.decays.models.catalogue import review

COSINE = -1, 1
TAUS = "tau+ > pi+ anti-nu_tau TAUSCALARNU", "tau- > pi- nu_tau TAUSCALARNU"


def kallen(mass, m, q2):
    return np.maximum(((mass + m) ** 2 - q2) * ((mass - m) ** 2 - q2), 0)


def z_of(mass, m, q2):
    above, below = (mass + m) ** 2, (mass - m) ** 2
    centre = np.sqrt(above * np.sqrt(1 - below / above))
    return (np.sqrt(above - q2) - centre) / (np.sqrt(above - q2) + centre)


def pair_of(s, b, one, other):
    """q², and the cosine of the first one's angle from the pair's flight."""
    pair = s[one] + s[other]
    return pair.mass2, seen_from(s[b], pair, s[one]).dot(seen_from(s[b], pair))


def test_knunu_follows_its_rate():
    s = Sample("B+ > K+ nu_e anti-nu_e KNUNU", n=100_000)
    mass, m = master()["B+"].mass, master()["K+"].mass

    def density(q2, cosine, gap=0.046):
        z = z_of(mass, m, q2)
        f = (0.432 - 0.664 * z - 1.2 * z**2 + (0.664 - 2.4) * z**3 / 3) / (1 - q2 / (mass + gap) ** 2)
        return kallen(mass, m, q2) ** 1.5 * f**2 * (1 - cosine**2)

    values, ranges = pair_of(s, "B+", "nu_e", "anti-nu_e"), [(0, (mass - m) ** 2), COSINE]
    assert p_value(values, ranges, density) > 1e-3
    assert p_value(values, ranges, lambda *x: density(*x, gap=0.2)) < 1e-5


@pytest.mark.parametrize(
    ("b", "meson", "kaon", "sign"), [("B0", "K*0", "K+", 1), ("anti-B0", "anti-K*0", "K-", -1)]
)
def test_kstarnunu_follows_its_rate(b, meson, kaon, sign):
    lines = f"{b} > {meson} nu_e anti-nu_e KSTARNUNU_REV", f"{meson} > {kaon} pi{'-+'[sign < 0]} VSS"
    table = table_of(*lines)
    table[meson].width, mass, m = 0.0, table[b].mass, table[meson].mass
    s = Sample(*lines, table=table, n=100_000)

    def density(q2, neutrino, hadron, sign):
        past = z_of(mass, m, q2) - z_of(mass, m, 0)
        v = (0.38 - 1.17 * past + 2.42 * past**2) / (1 - q2 / 5.415**2)
        a1 = (0.30 + 0.39 * past + 1.19 * past**2) / (1 - q2 / 5.829**2)
        a12 = (0.27 + 0.53 * past + 0.48 * past**2) / (1 - q2 / 5.829**2)
        root = np.sqrt(kallen(mass, m, q2))
        strong, weak = ((mass + m) * a1 + side * root * v / (mass + m) for side in (1, -1))
        transverse = q2 * ((strong * (1 - sign * neutrino)) ** 2 + (weak * (1 + sign * neutrino)) ** 2)
        longitudinal = 4 * (8 * mass * m * a12) ** 2 * (1 - neutrino**2)
        return root * (transverse * (1 - hadron**2) + longitudinal * hadron**2)

    hadron = seen_from(s[b], s[meson], s[kaon]).dot(seen_from(s[b], s[meson]))
    values, ranges = [*pair_of(s, b, "nu_e", "anti-nu_e"), hadron], [(0, (mass - m) ** 2), COSINE, COSINE]
    assert p_value(values, ranges, lambda *x: density(*x, sign), bins=8, order=8) > 1e-3
    assert p_value(values, ranges, lambda *x: density(*x, -sign), bins=8, order=8) < 1e-5


def test_inclusive_neutrinos_follow_the_quadrature_of_a_moving_quark():
    s = Sample("B0 > Xsd anti-nu_e nu_e BTOXSNUNU_FERMI 0.1 0.0 0.461 1.2 4.68 0.1", n=100_000)
    mass, edges = master()["B0"].mass, (np.linspace(1.2, 3.2, 11), np.linspace(0, 15, 7))
    counts = np.histogram2d(s["Xsd"].mass, (s["nu_e"] + s["anti-nu_e"]).mass2, edges)[0]

    def p(fermi):
        """For a massless spectator, m² is flat between two limits."""
        k, q2 = np.ix_((np.arange(400) + 0.5) / 200, (np.arange(600) + 0.5) / 40)
        b = np.sqrt(mass * (mass - 2 * k))
        area = kallen(4.68, 0.1, q2)
        weight = k**2 * np.exp(-((k / fermi) ** 2)) * np.sqrt(area) * (3 * q2 * (4.68**2 + 0.01 - q2) + area)
        middle, reach = (
            0.01 + k * mass * (b**2 + 0.01 - q2) / b**2,
            k * mass * np.sqrt(kallen(b, 0.1, q2)) / b**2,
        )
        below = np.clip((edges[0][:, None, None] ** 2 - middle) / (reach + 1e-300), -1, 1)
        expected = (
            (np.diff(below, axis=0) * weight * (q2 < (b - 0.1) ** 2)).reshape(10, 400, 6, 100).sum((1, 3))
        )
        kept = expected > 1e-3 * expected.max()
        return stats.chisquare(
            counts[kept], expected[kept] * counts[kept].sum() / expected[kept].sum()
        ).pvalue

    assert s["Xsd"].mass.min() > 1.2 and p(0.461) > 1e-3 and p(0.44) < 1e-5


def test_without_gluons_vub_is_a_free_quark_with_the_shape_function():
    s = Sample("B- > Xu0 e- anti-nu_e VUB 4.8 1.29 0 1 0.001 1")
    b, hadrons, mass = s["B-"], s["Xu0"], master()["B-"].mass
    energy = b.dot(hadrons) / mass
    left = energy - np.sqrt(energy**2 - hadrons.mass2)
    assert stats.kstest(left, "gamma", (2.29, 0, (mass - 4.8) / 2.29)).pvalue > 1e-3
    x = 2 * b.dot(s["e-"]) / mass / (mass - left)
    assert p_value([np.minimum(x, 1)], [(0, 1)], lambda x: x * x * (3 - 2 * x)) > 1e-3


@pytest.mark.parametrize(
    "line",
    [
        "B0 > K*0 mu+ mu- BTOSLLBALL",
        "B0 > Xsd mu+ mu- BTOXSLL",
        "anti-B0 > anti-K*0 mu- mu+ BTOSLLBALL 6",
        "anti-B0 > anti-Xsd mu+ mu- BTOXSLL 4.8 0.2 0 0.41",
    ],
)
def test_the_forward_backward_asymmetry_changes_sign_with_q2(line):
    """Above its zero, the ℓ⁻ from a b quark goes away from the hadrons, as in V−A."""
    s, b = Sample(line), line.split()[0]
    q2, cosine = pair_of(s, b, *(("mu+", "mu-") if b == "B0" else ("mu-", "mu+")))
    assert np.sign(cosine[(q2 > 0.5) & (q2 < 2)]).mean() < -0.04 and np.sign(cosine[q2 > 10]).mean() > 0.15


@pytest.mark.parametrize("order", ["tau+ tau-", "tau- tau+"])
def test_sll_makes_a_spin_singlet(order):
    s = Sample(f"B0 > {order} SLL", *TAUS)
    cosine = seen_from(s["B0"], s["tau+"], s["pi+"]).dot(seen_from(s["B0"], s["tau-"], s["pi-"]))
    assert p_value([cosine], [COSINE], lambda c: 1 + c) > 1e-3


def test_the_taus_of_b_to_k_are_left_handed_and_a_singlet_at_the_end_point():
    s = Sample("B+ > K+ tau+ tau- BTOSLLBALL", *TAUS)
    pair = s["tau+"] + s["tau-"]
    pions = [seen_from(s["B+"], pair, s[f"tau{sign}"], s[f"pi{sign}"]) for sign in "+-"]
    for pion, sign in zip(pions, "+-", strict=True):
        assert pion.dot(seen_from(s["B+"], pair, s[f"tau{sign}"])).mean() < -0.03
    assert pions[0].dot(pions[1])[pair.mass2 > 22.4].mean() == pytest.approx(1 / 3, abs=0.06)


@pytest.mark.parametrize(("flag", "odd"), [(0, 2), (1, 0)])
def test_lnugamma_follows_its_rate(flag, odd):
    s, mass = Sample(f"B+ > e+ nu_e gamma LNUGAMMA 0.5 3 5 {flag}"), master()["B+"].mass
    ranges = [(0, mass * (mass - 1) + 1e-6), COSINE]
    values = pair_of(s, "B+", "e+", "nu_e")
    assert p_value(values, ranges, lambda q2, c: q2 * (mass**2 - q2) * (1 + odd * c + c * c)) > 1e-3


@pytest.mark.parametrize(("argument", "power"), [("", 1), ("1", 0)])
def test_flatq2_is_flat(argument, power):
    s, (mass, m, tau) = (
        Sample(f"B0 > D- tau+ nu_tau FLATQ2 {argument}"),
        (master()[n].mass for n in ("B0", "D-", "tau+")),
    )
    values, ranges = pair_of(s, "B0", "tau+", "nu_tau"), [(tau**2, (mass - m) ** 2), COSINE]
    assert p_value(values, ranges, lambda q2, c: (1 - tau**2 / q2) ** power) > 1e-3


def test_goity_roberts_is_the_same_for_both_charges_but_for_a_reflection():
    def variables(*lines):
        s, (b, _, dstar, pion, lepton, *_), d = Sample(*lines), lines[0].split(), lines[1].split()[2]
        z, one, two = seen_from(s[b], s[dstar]), seen_from(s[b], s[dstar], s[d]), seen_from(s[b], s[lepton])
        return s[b].dot(s[lepton]), (s[dstar] + s[pion]).mass, one.dot(z), z.cross(one).dot(two) * one.dot(z)

    plus = variables("B+ > D*- pi+ e+ nu_e GOITY_ROBERTS", "D*- > anti-D0 pi- VSS")
    minus = variables("B- > D*+ pi- e- anti-nu_e GOITY_ROBERTS", "D*+ > D0 pi+ VSS")
    for one, other, sign in zip(plus, minus, (1, 1, 1, -1), strict=True):
        assert stats.ks_2samp(one, sign * other).pvalue > 1e-3


@pytest.mark.parametrize(
    ("arguments", "low", "high"),
    [
        ("1", 0.6373, 4.5),
        ("2 2 5.279 4.65 4.8 -0.3 0.9 0.084 100 80", 0.6373, 4.5),
        ("2 3 5.279 4.65 2.4 -0.3 0.9 0.084 100 80 1.5 2.5", 1.5, 2.5),
        ("3 1.7", 1.7, 1.7),
        ("4 2.0 2.5", 1.21, 2.60),
    ],
)
def test_each_model_of_b_to_s_gamma_fills_its_range(arguments, low, high):
    masses = Sample(f"B0 > Xsd gamma BTOXSGAMMA {arguments}", n=20_000).find("Xsd")["mass"]
    assert (masses.min(), masses.max()) == pytest.approx((low, high), abs=0.05)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("B0 > Xsd gamma BTOXSGAMMA", "takes 1 arguments"),
        ("B0 > Xsd gamma BTOXSGAMMA 5", "1, 2, 3 or 4"),
        ("B0 > Xsd gamma BTOXSGAMMA 2 1", "takes 1 or 10 or 12"),
        ("B0 > Xsd e+ mu- BTOXSLL", "its own antiparticle"),
        ("B0 > Xsd e+ e- BTOXSLL 4.8 0.2 0 0", "positive Fermi momentum"),
        ("B0 > Xsd anti-nu_e nu_e BTOXSNUNU_FERMI 0.1 0 0", "positive Fermi momentum"),
        ("B+ > K+ mu+ mu- BTOXSLL", "which K+ cannot take"),
        ("B0 > pi- anti-D0 e+ nu_e GOITY_ROBERTS", "a charm meson and then"),
        ("B0 > rho0 e+ e- BTOSLLBALL 2", "may be 1 or 6"),
        ("B0 > D0 e+ e- BTOSLLBALL", "BTOSLLALI takes any meson"),
    ],
)
def test_a_wrong_line_is_explained(line, words):
    parent, channel = parse(line)
    assert words in review(master(), master()[parent], channel).error
