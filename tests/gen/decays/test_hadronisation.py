from collections import Counter
from functools import cache

import numpy as np
import pytest
from particle import Particle
from scipy import stats

from y4s.core import random
from y4s.core.jit import kernel
from y4s.core.records import PARTICLE
from y4s.gen.decay_table import Channel
from y4s.gen.decays.compiler import compile_table
from y4s.gen.decays.hadronisation import flavour
from y4s.gen.decays.hadronisation.recipes import GROWTH, Hadroniser, is_quark_level, line_fault
from y4s.gen.decays.hadronisation.strings import (
    REFERENCE_ENERGY,
    compile_hadronisation,
    hadron_tables,
    hadronise,
)
from y4s.gen.decays.layout import MAX_PRODUCTS
from y4s.gen.files.reader import decay_table


@kernel
def _hadronise_many(streams, tables, species, curves, line, mass, out, counts):
    random.start(streams[0], 1, line, random.DECAYS, 0)
    for event in range(len(counts)):
        counts[event] = hadronise(streams[0], tables, species, curves, line, mass, out[event])


@cache
def table():
    return decay_table("generic")


@cache
def arrays():
    return compile_table(table(), ["B0", "B+", "anti-B0", "B-"])


def species():
    return arrays()["species"]


def line(text):
    """From "parent daughters... code"."""
    parent, *daughters, code = text.split()
    return table()[parent], Channel(1.0, tuple(daughters), "PYTHIA", (float(code),), False, "")


def run(tables, index, mass, n):
    """Products by event, with their PDG codes and padded with zeros, and their counts."""
    out, counts = np.zeros((n, MAX_PRODUCTS), PARTICLE), np.zeros(n, int)
    _hadronise_many(random.new_streams(), tables, species(), arrays()["curves"], index, mass, out, counts)
    out["pdg"] = species()["pdg"][out["species"]]
    out[np.arange(MAX_PRODUCTS) >= counts[:, None]] = 0
    return out[:, : max(counts.max(), 1)], counts


def decays(text, n=5000, mass=None):
    parent, channel = line(text)
    return run(hadron_tables(compile_hadronisation(table(), [(parent, channel)])), 0, mass or parent.mass, n)


@cache
def flavours(pdg):
    """The net numbers of d, u, s, c and b quarks, from the PDG's quark content."""
    if abs(pdg) <= 5:
        return np.sign(pdg) * (np.arange(1, 6) == abs(pdg))
    if pdg in flavour.ENDS:
        return np.sign(pdg) * (flavours(abs(pdg) // 1000) + flavours(abs(pdg) // 100 % 10))
    if abs(pdg) < 100 or (abs(pdg) < 1000 and pdg // 100 == pdg // 10 % 10):
        return np.zeros(5, int)
    quarks = Particle.from_pdgid(pdg).quarks
    return np.array([quarks.count(letter) - quarks.count(letter.upper()) for letter in "duscb"])


def summed(function, pdg):
    codes, places = np.unique(pdg, return_inverse=True)
    return np.array([function(int(code)) for code in codes])[places.reshape(pdg.shape)].sum(axis=1)


def test_every_line_of_the_master_table_conserves_everything():
    parents = (
        "B0 anti-B0 B+ B- J/psi psi(2S) eta_c chi_c1 Xsu anti-Xsd Xu0 Xu- Xi_c0 anti-Xi_c- Omega_c0".split()
    )
    lines = [(table()[p], c) for p in parents for c in table()[p].channels if is_quark_level(table(), c)]
    lines += map(line, ["B0 e+ nu_e anti-c d 22", "B+ gamma anti-s specflav 31", "B0 u anti-d anti-c d 0"])
    lines += map(line, ["B0 u anti-d anti-c d 75", "B+ anti-D0 u anti-d 53", "B+ anti-s g u 91"])
    assert len(lines) > 85
    tables = hadron_tables(compile_hadronisation(table(), lines))
    three_charges = {particle.pdg: particle.three_charge for particle in table().values()} | {0: 0}
    for index, (parent, channel) in enumerate(lines):
        assert line_fault(table(), parent, channel) is None
        out, counts = run(tables, index, parent.mass, 300)
        assert counts.min() >= 2
        p = np.stack([out[name] for name in ("e", "px", "py", "pz")], axis=-1)
        assert np.abs(p.sum(axis=1) - [parent.mass, 0, 0, 0]).max() < 1e-9
        assert np.abs(p[..., 0] ** 2 - (p[..., 1:] ** 2).sum(axis=-1) - out["mass"] ** 2).max() < 1e-9
        assert (summed(three_charges.get, out["pdg"]) == parent.three_charge).all()
        net = summed(flavours, out["pdg"])
        if not channel.daughters:  # the charm is gone, the baryon stays
            assert (net[:, 3] == 0).all() and (net.sum(axis=1) == 3 * np.sign(parent.pdg)).all()
        elif "specflav" not in channel.daughters:
            assert (net == sum(flavours(table()[name].pdg) for name in channel.daughters)).all()


@pytest.mark.parametrize(
    ("code", "fewest", "most"), [(0, 2, 2), (23, 3, 10), (45, 5, 10), (64, 4, 4), (70, 10, 10)]
)
def test_the_code_sets_the_number_of_hadrons(code, fewest, most):
    counts = decays(f"B+ u anti-d anti-u u {code}")[1]
    assert (counts.min(), counts.max()) == (fewest, most)


def test_the_spectator_makes_one_hadron_in_a_weak_decay():
    assert set(decays("B0 u anti-d anti-c d 23")[0]["pdg"][:, 0]) == {-411, -413}
    assert {-421, -431} < set(decays("B0 u anti-d anti-c d 43")[0]["pdg"].flat)


def test_multiplicity_is_poisson_far_above_threshold():
    """With a quark as the last end and energy to spare, no set is drawn again."""
    mass, n = 40.0, np.arange(2, 11)
    seen = np.bincount(decays("Xu+ u anti-d 42", 5000, mass)[1], minlength=11)[2:]

    def p_value(growth):
        shares = stats.poisson.pmf(n, 0.5 + growth * np.log((mass - 0.65) / REFERENCE_ENERGY))
        expected = shares / shares.sum() * seen.sum()
        return stats.chi2.sf(((seen - expected) ** 2 / expected)[3:].sum(), 5)

    assert p_value(GROWTH) > 1e-3 and p_value(0.85 * GROWTH) < 1e-6


def test_flavours_follow_the_quark_model():
    """One break of a u c̄ string, with energy to spare."""
    first = decays("anti-D0 u anti-c 62", 40_000, 40.0)[0]["pdg"][:, 0]
    seen = [(first == pdg).sum() for pdg in (211, 213, 321, 323, 111)]
    light, strange = flavour.VECTOR_RATIO[1], flavour.VECTOR_RATIO[3]

    def p_value(suppression):
        kaons = suppression * (1 + light) / (1 + strange)
        shares = np.array([1, light, kaons, kaons * strange, 0.5])
        return stats.chisquare(seen, shares / shares.sum() * sum(seen)).pvalue

    assert p_value(flavour.STRANGE_SUPPRESSION) > 1e-3 and p_value(1.2 * flavour.STRANGE_SUPPRESSION) < 1e-6


def test_a_weak_decay_hardens_the_lepton():
    """With a light hadron, phase space times the weight is the muon's spectrum x² (3 − 2x), of mean 0.7."""
    means = [
        2 * decays(f"B0 e+ nu_e anti-u d {code}", 20_000, 40.0)[0]["e"][:, 0].mean() / 40 for code in (22, 0)
    ]
    assert means == pytest.approx([0.7, 2 / 3], abs=0.005)


def test_resonances_follow_a_breit_wigner():
    out = decays("B+ u anti-d 62", 40_000, 40.0)[0]
    omega, masses = table()["omega"], out["mass"][out["pdg"] == 223]

    def p_value(width):
        cdf = stats.cauchy(omega.mass, width / 2).cdf
        low, high = cdf([omega.mass_min, omega.mass_max])
        return stats.kstest((cdf(masses) - low) / (high - low), "uniform").pvalue

    assert p_value(omega.width) > 1e-3 and p_value(1.3 * omega.width) < 1e-6


@pytest.mark.parametrize(
    ("one", "other"),
    [("B+ anti-cd_1 uu_1 63", "B- cd_1 anti-uu_1 63"), ("Xu0 u anti-u 42",) * 2, ("J/psi g g g 92",) * 2],
)
def test_conjugate_lines_give_conjugate_hadrons(one, other):
    conjugate = {particle.pdg: table()[particle.conjugate].pdg for particle in table().values()}
    first = Counter(decays(one, 10_000, 5.0)[0]["pdg"].flat)
    second = Counter(conjugate.get(pdg, 0) for pdg in decays(other, 10_000, 5.0)[0]["pdg"].flat)
    pulls = [(first[pdg] - second[pdg]) / np.sqrt(first[pdg] + second[pdg]) for pdg in first if pdg]
    assert np.abs(pulls).max() < 4


def test_plain_python_gives_the_same_hadrons():
    parent, channel = line("B0 u anti-d anti-c d 23")
    tables = hadron_tables(compile_hadronisation(table(), [(parent, channel)]))
    compiled, counts = run(tables, 0, parent.mass, 30)
    rng, products = random.new_streams()[0], np.zeros(MAX_PRODUCTS, PARTICLE)
    with np.errstate(over="ignore"):
        random.start(rng, 1, 0, random.DECAYS, 0)
        for expected, n in zip(compiled, counts, strict=True):
            assert hadronise(rng, tables, species(), arrays()["curves"], 0, parent.mass, products) == n
            assert products["pz"][:n] == pytest.approx(expected["pz"][:n])


def test_a_line_opens_at_its_lightest_hadrons():
    threshold = Hadroniser(table()).lightest_mass(*line("Xsu u anti-s 42"))
    assert threshold == pytest.approx(table()["K+"].mass + table()["pi0"].mass)
    assert set(decays("Xsu u anti-s 42", 200, threshold + 1e-4)[0]["pdg"].flat) == {321, 111}
    assert not decays("Xsu u anti-s 42", 3, threshold - 1e-4)[1].any()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("B0 u anti-d anti-c d 13", "no code"),
        ("B0 u anti-d anti-c d 42.5", "no code"),
        ("B0 u d d 42", "baryon number"),
        ("Lambda_c+ u u s 42", "colourless"),
        ("J/psi gamma g 92", "colourless"),
        ("J/psi rndmflav rndmflav 42", "colourless"),
        ("B0 u anti-u d anti-d s anti-s 42", "one or two"),
        ("B+ pi0 pi0 u anti-d 62", "no known hadrons"),
        ("B+ u anti-d 22", "no known hadrons"),
        ("B0 42", "charm hadron"),
        ("J/psi 42", "charm hadron"),
        ("tau- 42", "no spectator"),
    ],
)
def test_a_faulty_line_is_explained(text, words):
    assert words in line_fault(table(), *line(text))
