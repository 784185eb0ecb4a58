"""The cascade as a whole, its phase space and its line shapes."""

import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from decay_chains import Sample, check_events, heads_of, master, p_value, table_of
from scipy import stats

from y4s.core.constants import C_LIGHT
from y4s.core.errors import Y4SWarning
from y4s.gen.decays.cascade import Cascade
from y4s.gen.decays.compiler import compile_table
from y4s.gen.decays.lineshape import barrier
from y4s.gen.failures import DECAYS_FAILED

MESONS = ["B0", "B-"]


@cache
def arrays():
    return compile_table(master(), MESONS)


def inputs(n):
    """Every open channel of the B is as likely as any other, so that rare models are tried too."""
    heads, b_decays = heads_of(master(), MESONS, n)
    for side in range(2):
        species = arrays()["species"][heads["species"][0, side + 1]]
        thresholds = arrays()["channels"]["threshold"][species.first_channel :][: species.n_channels]
        b_decays["channel"][:, side] = np.resize(np.flatnonzero(thresholds < species.mass), n)
    return heads, b_decays


@cache
def events(lifetimes=True, fsr=True):
    cascade = Cascade(arrays(), lifetimes, fsr)
    particles, status = cascade.run(*inputs(10_000), 5, 0)
    assert not status.any() and cascade.violations == 0
    return particles


def test_every_channel_of_the_master_table_conserves_everything():
    check_events(events())


def test_the_event_check_sees_a_lost_momentum():
    rows = events().rows.copy()
    rows["px"][10] += 1e-5
    with pytest.raises(AssertionError):
        check_events(events()._replace(rows=rows))


def test_an_event_does_not_depend_on_its_block():
    heads, b_decays = inputs(720)
    part, _ = Cascade(arrays(), True, True).run(heads[700:], b_decays[700:], 5, 700)
    assert np.array_equal(part.rows, events().rows[events().offsets[700] : events().offsets[720]])


def test_plain_python_gives_the_same_events(monkeypatch):
    """That also checks every index against its array's bounds."""
    compiled, module = events(), sys.modules[Cascade.__module__]
    monkeypatch.setattr(
        module, "_decay_events", getattr(module._decay_events, "py_func", module._decay_events)
    )
    with np.errstate(over="ignore"):
        plain, _ = Cascade(arrays(), True, True).run(*inputs(700), 5, 0)
    for name in ("pdg", "mother", "pz", "z"):
        np.testing.assert_allclose(plain.rows[name], compiled.rows[name][: compiled.offsets[700]], 1e-6, 1e-7)


def test_without_secondary_lifetimes_only_the_places_change():
    usual, special = events().rows, events(lifetimes=False).rows
    for name in set(usual.dtype.names) - set("xyzt"):
        assert np.array_equal(usual[name], special[name])
    starts = np.repeat(events().offsets[:-1], np.diff(events().offsets))
    below = np.flatnonzero(special["mother"] >= 3)
    mothers = special[starts[below] + special["mother"][below]]
    assert np.array_equal(special["z"][below] != mothers["z"], mothers["pdg"] == 130)


def test_radiation_leaves_the_decays_as_they_are():
    radiating, plain = events().rows, events(fsr=False).rows
    assert radiating["radiated"].any() and not plain["radiated"].any()
    for name in ("pdg", "mass"):
        assert np.array_equal(radiating[name][~radiating["radiated"]], plain[name])


def test_a_particle_flies_along_its_momentum_for_an_exponential_time():
    sample = Sample("B0 > D- pi+ PHSP", "D- > K_S0 pi- PHSP")
    b, d, kaon = (sample.find(name) for name in ("B0", "D-", "K_S0"))
    np.testing.assert_allclose(d["z"], C_LIGHT * 1.5 * b["pz"] / b["mass"])
    time = (kaon["t"] - d["t"]) * d["mass"] / d["e"]
    np.testing.assert_allclose(kaon["x"] - d["x"], C_LIGHT * time * d["px"] / d["mass"], atol=1e-12)
    assert stats.kstest(time / master()["D-"].lifetime, "expon").pvalue > 0.001
    assert stats.kstest(time / master()["D-"].lifetime / 1.05, "expon").pvalue < 1e-4


def test_channels_follow_their_fractions_and_a_long_event_list_fits():
    """With 84 particles an event, the output has to grow on the way."""
    table = table_of(
        f"B0 > {'pi0 ' * 9} eta eta eta PHSP", "pi0 > gamma gamma PHSP", "eta > pi0 pi0 pi0 PHSP"
    )
    table["eta"].channels = [
        replace(table["eta"].channels[0], fraction=fraction, daughters=daughters)
        for fraction, daughters in [(0.6, ("pi0",) * 3), (0.3, ("pi0",) * 2), (0.1, ("gamma",) * 4)]
    ]
    particles, _ = Cascade(compile_table(table, ["B0"]), True, False).run(
        *heads_of(table, ["B0"] * 2, 1500), 1, 0
    )
    check_events(particles)
    counts = np.bincount(particles.rows["n_daughters"][particles.rows["pdg"] == 221])[2:]
    assert stats.chisquare(counts, 9000 * np.array([0.3, 0.6, 0.1])).pvalue > 0.001
    assert stats.chisquare(counts, 9000 * np.array([0.33, 0.57, 0.1])).pvalue < 1e-4


def test_a_decay_that_cannot_happen_is_reported_and_leaves_the_bs_whole():
    table = table_of("B0 > J/psi J/psi PHSP")
    particles, status = Cascade(compile_table(table, ["B0"]), True, False).run(
        *heads_of(table, ["B0"] * 2, 2), 1, 0
    )
    assert (status == DECAYS_FAILED).all() and particles.rows["n_daughters"].tolist() == [2, 0, 0] * 2


def momentum(mass, m1, m2):
    return np.sqrt(np.maximum(mass**2 - (m1 + m2) ** 2, 0) * np.abs(mass**2 - (m1 - m2) ** 2)) / (2 * mass)


def volume(mass, masses):
    """Of phase space, up to a constant, by its recursion."""
    if len(masses) == 2:
        return momentum(mass, *masses) / mass
    low, power = sum(masses), (3 * len(masses) - 5) / 2  # it starts as this power of the released energy
    top, (nodes, weights) = np.linspace(low + 1e-6, np.max(mass), 200), np.polynomial.legendre.leggauss(24)
    angle = np.pi / 2 * (nodes + 1)  # which takes away the square roots at both ends
    rest = low - masses[0] + np.outer(top - low, 1 - np.cos(angle)) / 2
    integrand = momentum(top[:, None], masses[0], rest) * rest * volume(rest, masses[1:]) * np.sin(angle)
    return (
        np.interp(mass, top, integrand @ weights / top / (top - low) ** (power - 1)) * (mass - low) ** power
    )


@pytest.mark.parametrize(
    "names",
    ["K+ pi- D0", "gamma nu_e anti-nu_e e+ e-", "pi0 D- D0 K+", "pi+ K- p+ anti-p- D- K+ pi0"],
)
def test_phase_space_is_flat(names):
    sample = Sample(f"B0 > {names} PHSP", n=80_000)
    b, masses = master()["B0"].mass, [master()[name].mass for name in names.split()]
    for i in (0, 2):
        others, one = masses[:i] + masses[i + 1 :], sample[names.split()[i]]
        values, limits = [(sample["B0"] - one).mass], [(sum(others), b - masses[i])]

        def density(m, tilt=0.0, own=masses[i], others=others):
            return (m - sum(others)) ** tilt * m * momentum(b, own, m) * volume(m, others)

        assert p_value(values, limits, density, order=12) > 0.001
        assert p_value(values, limits, lambda m: density(m, 0.3), order=12) < 1e-4
    cosine = one.boostCM_of_p4(sample["B0"]).costheta
    assert stats.kstest(cosine, "uniform", (-1, 2)).pvalue > 0.001


def test_a_resonance_has_a_running_width_and_the_factors_of_its_birth_and_decay():
    rho, kaon, pion = master()["rho0"], master()["K_S0"].mass, master()["pi+"].mass
    parent = master()["D0"].mass
    masses = Sample("D0 > rho0 K_S0 SVS", "rho0 > pi+ pi- VSS", n=100_000)["rho0"].mass

    def density(m, birth=3):
        p, p0, k = momentum(m, pion, pion), momentum(rho.mass, pion, pion), momentum(parent, m, kaon)
        vertex = (p / p0) ** 3 * (1 + 9 * p0**2) / (1 + 9 * p**2)
        width = rho.width * vertex * rho.mass / m
        return vertex * k**birth / (1 + k**2) / ((rho.mass**2 - m**2) ** 2 + (rho.mass * width) ** 2)

    limits = [(max(rho.mass_min, 2 * pion), parent - kaon)]
    assert p_value([masses], limits, density, 100) > 0.001
    assert p_value([masses], limits, lambda m: density(m, birth=2), 100) < 1e-4


def test_a_barrier_of_radius_zero_leaves_the_bare_power_of_the_momentum():
    assert barrier(0.6, 2, 0.0) / barrier(0.3, 2, 0.0) == pytest.approx(2**5)
    assert barrier(1.0, 2, 1.0) / barrier(1.0, 2, 0.0) == pytest.approx(9 / 13)


@pytest.mark.parametrize("decays", [[], ["omega > pi+ pi- pi0 PHSP"]])
def test_other_resonances_follow_a_plain_breit_wigner(decays):
    omega = master()["omega"]
    masses = Sample("B0 > omega K_S0 PHSP", *decays)["omega"].mass
    limits = [(omega.mass_min, omega.mass_max)]
    assert p_value([masses], limits, stats.cauchy(omega.mass, omega.width / 2).pdf, 100) > 0.001
    assert p_value([masses], limits, stats.cauchy(omega.mass, omega.width / 1.8).pdf, 100) < 1e-4


def test_a_weight_above_its_maximum_is_counted_and_reported():
    table = table_of("eta > pi+ pi- pi0 ETA_DALITZ")
    tables = compile_table(table, ["eta"])
    tables["polynomials"]["largest"] *= 0.7
    cascade = Cascade(tables, True, False)
    with pytest.warns(Y4SWarning, match="exceeds its maximum"):
        cascade.run(*heads_of(table, ["eta"] * 2, 500), 1, 0)
    assert cascade.violations > 100


def test_fresh_starts_that_change_a_branching_fraction_are_reported():
    table = table_of("B0 > D- pi+ PHSP", "D- > K+ pi- pi- PHSP", "D- > K_S0 pi- PHSP")
    tables = compile_table(table, ["B0"])
    tables["species"]["mass_min"][list(table).index("K+")] = 1.8  # so that the first channel never fits
    with pytest.warns(Y4SWarning, match="drawn again"):
        Cascade(tables, True, False).run(*heads_of(table, ["B0"] * 2, 100), 1, 0)
