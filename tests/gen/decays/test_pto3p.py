"""PTO3P against its amplitudes, written in the invariant masses and summed over a flat sample of the plot."""

import numpy as np
import pytest
from decay_text import MIXING, block, generator, plan, signal
from scipy import stats

from y4s.core.errors import InputError
from y4s.gen.pair.likely_mistakes import notices_about
from y4s.gen.particles import known_particles

MASSES = dict(
    zip("ABCP", (known_particles()[name].mass for name in ("K_L0", "pi+", "pi-", "B0")), strict=True)
)
TAU, DELTA_M = 1.5, 0.5


def line(*terms):
    return "1 K_L0 pi+ pi- PTO3P MAXPDF 10 " + " ".join(terms)


def term(shape, coefficient="POLAR_RAD 1 0"):
    return f"AMPLITUDE {shape} COEFFICIENT {coefficient}"


def flat_points(n=3_000_000):
    """The squared masses of the pairs, over the whole Dalitz plot."""
    a, b, c, parent = (MASSES[name] ** 2 for name in "ABCP")
    ab, bc = stats.qmc.Sobol(2, seed=1).random_base2(n.bit_length() - 1).T * parent
    ac = parent + a + b + c - ab - bc
    x, y, z = (ab - a - b) / 2, (bc - b - c) / 2, (ac - a - c) / 2
    inside = (
        (a * b * c + 2 * x * y * z - a * y**2 - b * z**2 - c * x**2 > 0) & (np.minimum(x, z) > 0) & (y > 0)
    )
    return {"AB": ab[inside], "BC": bc[inside], "AC": ac[inside]}


def momentum(s, one, other):
    return np.sqrt((s - (one + other) ** 2) * (s - (one - other) ** 2) / (4 * s) + 0j)


def resonance(s, order, spin, pole, width, kind, radius=0.0):
    """In the pair of the first two daughters; the angle is that between the second and the third."""
    own, crossed, other = (s["".join(sorted(order[i] + order[j]))] for i, j in ((0, 1), (1, 2), (0, 2)))
    a, b, c, parent = (MASSES[name] for name in order + "P")
    p, p0 = momentum(own, a, b).real, momentum(pole**2, a, b).real
    q = momentum(parent**2, np.sqrt(own), c).real * parent / np.sqrt(own)
    tensor = other - crossed - (parent**2 - c**2) * (a**2 - b**2) / own
    cosine = tensor / (4 * p * q)
    legendre = (1, cosine, 1.5 * cosine**2 - 0.5)[spin]
    barrier = np.sqrt((1 + (radius * p0) ** 2) / (1 + (radius * p) ** 2))
    running = width * (p / p0) ** (2 * spin + 1) * pole / np.sqrt(own) * barrier**2
    above = {"zemach": p**spin * legendre, "kuehn": pole**2 * legendre, "cleo": tensor}[kind]
    return barrier * above / (pole**2 - own - 1j * pole * running)


def events(folder, text, n=30_000):
    particles, truth = generator(folder, text, fsr=False, tau_b0=TAU).generate(1, 0, n)
    assert not truth["gen_status"].any()
    starts = particles.offsets[:-1]
    first = starts + particles.rows["first_daughter"][starts + 1]
    p = {
        name: np.array([particles.rows[k][first + i] for k in ("e", "px", "py", "pz")])
        for i, name in enumerate("ABC")
    }
    return {x + y: np.array([1, -1, -1, -1]) @ (p[x] + p[y]) ** 2 for x, y in ("AB", "BC", "AC")}, truth


def cells(s):
    edges = np.array([0.7, 0.85, 0.95, 1.1, 1.5, 3, 4.3, 4.9]) ** 2
    ab, bc, ac = (np.searchsorted(edges, s[pair]) for pair in ("AB", "BC", "AC"))
    return (ab * 9 + bc) * 9 + ac


def p_value(observed, expected):
    expected = expected * observed.sum() / expected.sum()
    full = expected > 20
    return stats.chi2.sf(((observed - expected)[full] ** 2 / expected[full]).sum(), full.sum() - 1)


def test_the_terms_interfere(tmp_path):
    text = line(
        term("RESONANCE BC rho0 0.775 0.149 ANGULAR AC TYPE RBW_ZEMACH DVFF BLATTWEISSKOPF 4"),
        term("RESONANCE BC 2 1.27 0.18 ANGULAR AB TYPE RBW_KUEHN CUTOFF MAX 2.5", "POLAR_DEG 0.3 60"),
        term("RESONANCE AB 1 0.9 0.1 ANGULAR AC TYPE RBW_CLEO", "CARTESIAN 0.005 0.01"),
        term("NONRES_EXP AC -0.2", "POLAR_RAD 0.6 2"),
    )
    observed, s = np.bincount(cells(events(tmp_path, signal(text))[0]), minlength=729), flat_points()
    others = (
        0.3 * np.exp(1j * np.pi / 3) * resonance(s, "CBA", 2, 1.27, 0.18, "kuehn") * (s["BC"] < 2.5**2)
        + (0.005 + 0.01j) * resonance(s, "BAC", 1, 0.9, 0.1, "cleo")
        + 0.6 * np.exp(2j - 0.2 * s["AC"])
    )
    rho = resonance(s, "BCA", 1, 0.775, 0.149, "zemach", radius=4)
    right, wrong = (np.bincount(cells(s), abs(others + sign * rho) ** 2, 729) for sign in (1, -1))
    assert p_value(observed, right) > 0.001 and p_value(observed, wrong) < 1e-6


def time_dependent(sign=-1):
    k_star = "RESONANCE {} 1 0.9 0.1 ANGULAR BC TYPE RBW_ZEMACH"
    rho, f0 = (f"RESONANCE BC {pole} ANGULAR AC TYPE RBW_ZEMACH" for pole in ("1 0.775 0.149", "0 0.98 0.1"))
    scalar = term(f0, "POLAR_RAD 0.15 1")
    conjugate = term(k_star.format("AC")), term(rho, f"POLAR_RAD {sign} 0"), scalar
    return line(term(k_star.format("AB")), term(rho), scalar, "CONJUGATE dm 1 -0.78", *conjugate)


def test_with_conjugate_terms_each_point_has_its_own_asymmetry(tmp_path):
    text = MIXING + block("B0sig", time_dependent()) + block("anti-B0sig", time_dependent())
    (made, truth), s = events(tmp_path, text, 60_000), flat_points()
    rho, f0 = resonance(s, "BCA", 1, 0.775, 0.149, "zemach"), resonance(s, "BCA", 0, 0.98, 0.1, "zemach")
    a = resonance(s, "ABC", 1, 0.9, 0.1, "zemach") + rho + 0.15 * np.exp(1j) * f0
    a_bar = resonance(s, "ACB", 1, 0.9, 0.1, "zemach") - rho + 0.15 * np.exp(1j) * f0
    # By tag and sign of Δt: over each half, cos ΔmΔt has the mean 1/(1 + x²), and sin ±x times that.
    halves, x = [(q, sign) for q in (1, -1) for sign in (1, -1)], DELTA_M * TAU
    tags, signs = np.sign(truth["tag_pdg"]), np.sign(truth["dt_true"])
    observed = np.concatenate(
        [np.bincount(cells(made), (tags == q) & (signs == sign), 729) for q, sign in halves]
    )
    for phase, holds in (-0.78, True), (-0.5, False):
        cosine, sine = abs(a_bar) ** 2 - abs(a) ** 2, 2 * (np.exp(1j * phase) * a_bar * a.conj()).imag
        rates = (
            abs(a) ** 2 + abs(a_bar) ** 2 + q * (cosine + sign * x * sine) / (1 + x**2) for q, sign in halves
        )
        expected = np.concatenate([np.bincount(cells(s), rate, 729) for rate in rates])
        assert (p_value(observed, expected) > 0.001) == holds
    read = plan(text)
    assert list(read.summary["time_dependence"]["signal"][0]["departures"]) == ["angles"]
    assert not notices_about(read) and "CDecay conjugates" in notices_about(plan(signal(time_dependent())))[0]


def test_a_single_resonance_is_a_cp_eigenstate():
    rho = "RESONANCE BC rho0 ANGULAR AC TYPE RBW_ZEMACH"
    summary = plan(signal(line(term(rho), "CONJUGATE dm 1 -0.78", term(rho, "POLAR_RAD -1 0")))).summary
    assert summary["S"] == pytest.approx(np.sin(0.78))
    assert not summary["time_dependence"]["signal"][0]["departures"]


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("", "end where AMPLITUDE should follow"),
        (term("RESONANCE BC rho00 ANGULAR AC TYPE NBW"), "unknown resonance 'rho00'. Did you mean 'rho0'"),
        (term("RESONANCE BC rho0 ANGULAR BC TYPE NBW"), "must differ"),
        (term("RESONANCE BC rho0 ANGULAR AC TYPE GS"), "needs NBW or .* in place of 'GS'"),
        (term("RESONANCE BC 3 1.69 0.16 ANGULAR AC TYPE NBW"), "spin 0, 1 or 2"),
        (term("RESONANCE AB 0 0.5 0.1 ANGULAR AC TYPE RBW_ZEMACH"), "below its threshold"),
        (term("PHASESPACE", "POLAR_RAD 0 0"), "all amplitudes are zero"),
        (term("NONRES_EXP AB 1000"), "zero or infinite"),
        (term("PHASESPACE") + " 7", "AMPLITUDE in place of '7'"),
    ],
)
def test_a_wrong_line_is_explained(tmp_path, terms, message):
    with pytest.raises(InputError, match=f"my.dec:5: .*{message}"):
        generator(tmp_path, signal(line(terms)))
