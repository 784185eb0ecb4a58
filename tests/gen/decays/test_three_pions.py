"""BTO3PI_CP against its amplitudes, written in the invariant masses and summed over the Dalitz plot."""

import numpy as np
import pytest
from decay_text import generator, plan, signal
from scipy import stats

from y4s.core.errors import InputError
from y4s.gen.particles import known_particles

B, CHARGED, NEUTRAL = (known_particles()[name].mass for name in ("B0", "pi+", "pi0"))
MASSES, X = {"+": CHARGED, "-": CHARGED, "0": NEUTRAL}, 0.5 * 1.5


def flat_points():
    """The squared mass of the pair that leaves out each pion."""
    plus, minus = stats.qmc.Sobol(2, seed=1).random_base2(20).T * B**2
    s = {"+": plus, "-": minus, "0": B**2 + 2 * CHARGED**2 + NEUTRAL**2 - plus - minus}
    squares = [((B**2 + m * m - s[k]) / (2 * B)) ** 2 - m * m for k, m in MASSES.items()]
    closes = sum(squares) ** 2 > 2 * sum(each**2 for each in squares)  # the momenta make a triangle
    return {k: each[closes & (s["0"] > 0) & (np.min(squares, axis=0) > 0)] for k, each in s.items()}


def rho(s, first, second, bachelor):
    """The form factor, times the cosine between the first pion and the bachelor."""
    a, b, c, own = MASSES[first], MASSES[second], MASSES[bachelor], s[bachelor]
    e_a, e_c = (own + a * a - b * b) / (2 * own**0.5), (B**2 - own - c * c) / (2 * own**0.5)
    cosine = (a * a + c * c + 2 * e_a * e_c - s[second]) / (2 * np.sqrt((e_a**2 - a * a) * (e_c**2 - c * c)))
    total = 0
    for mass, width, share in (0.7734, 0.1477, 1), (1.465, 0.696, -0.229), (1.76, 0.215, 0.075):
        running = width * mass**2 / own**0.5 * ((own - (a + b) ** 2) / (mass**2 - (a + b) ** 2)) ** 1.5
        total = total + share * mass**2 / (mass**2 - own - 1j * running)
    return cosine * total


def cells(s):
    plus, minus, zero = (np.searchsorted(np.array([0.75, 1.0, 2, 3.7, 5]) ** 2, s[k]) for k in "+-0")
    return (plus * 6 + minus) * 6 + zero


def test_each_point_has_the_asymmetry_that_alpha_gives(tmp_path):
    text = signal("1 pi0 pi- pi+ BTO3PI_CP dm 1.2")  # CDecay gives the other block another order
    source = generator(tmp_path, text, fsr=False, tau_b0=1.5)
    (group,), (particles, truth) = source.summary["time_dependence"]["signal"], source.generate(1, 0, 40_000)
    assert not source.notices and list(group["departures"]) == ["angles"]
    starts, rows = particles.offsets[:-1], particles.rows
    pions = rows[(starts + rows["first_daughter"][starts + 1])[:, None] + np.arange(3)]
    made = {}
    for name, code in ("+", 211), ("-", -211), ("0", 111):
        pair = [(pions[part] * (pions["pdg"] != code)).sum(axis=1) for part in ("e", "px", "py", "pz")]
        made[name] = np.array([1, -1, -1, -1]) @ np.array(pair) ** 2
    halves, s = [(q, sign) for q in (1, -1) for sign in (1, -1)], flat_points()
    tags, signs = np.sign(truth["tag_pdg"]), np.sign(truth["dt_true"])
    observed = np.concatenate([np.bincount(cells(made), (tags == q) & (signs == t), 216) for q, t in halves])
    plus, minus, zero = rho(s, "+", "0", "-"), rho(s, "0", "-", "+"), rho(s, "+", "-", "0")

    def amplitude(turn, favoured, other):
        first, second = turn - 0.2 * np.exp(-0.5j), 0.47 * turn + 0.15 * np.exp(2j)
        return first * favoured + second * other + (1.75 * turn - first - second) * zero / 2

    for alpha, holds in (1.2, True), (1.4, False):
        a, a_bar = amplitude(np.exp(-1j * alpha), plus, minus), amplitude(np.exp(1j * alpha), minus, plus)
        cosine, sine = abs(a_bar) ** 2 - abs(a) ** 2, 2 * (a_bar * a.conj()).imag
        rates = (abs(a) ** 2 + abs(a_bar) ** 2 + q * (cosine + t * X * sine) / (1 + X**2) for q, t in halves)
        expected = np.concatenate([np.bincount(cells(s), rate, 216) for rate in rates])
        full = (expected := expected * observed.sum() / expected.sum()) > 20
        chi2 = ((observed - expected)[full] ** 2 / expected[full]).sum()
        assert (stats.chi2.sf(chi2, full.sum() - 1) > 0.001) == holds


def test_it_needs_the_three_pions():
    with pytest.raises(InputError, match=r"needs the daughters pi\+ pi- pi0"):
        plan(signal("1 K+ pi- pi0 BTO3PI_CP dm 1.2"))
