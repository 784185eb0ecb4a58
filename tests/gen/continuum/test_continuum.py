import itertools
import sys
from functools import cache

import numpy as np
import pytest
import vector
from decay_chains import check_events, master, p_value
from particle import PDGID
from scipy import integrate, stats

import y4s
from y4s.core.constants import ALPHA_QED, M_ELECTRON
from y4s.core.records import SIGNAL
from y4s.gen.continuum import pythia
from y4s.gen.continuum.generator import Continuum
from y4s.gen.files.opening import Source, built_in_names, decay_source
from y4s.gen.settings import GenSettings
from y4s.settings import load_settings

BEAMS = load_settings("belle2").beams
N = 8000
CHARM = "Decay vpho\n1 c anti-c PYTHIA;\nEnddecay\n"


def generator(name):
    return Continuum(decay_source(name), BEAMS, GenSettings())


@cache
def sample(name):
    return generator(name).generate(1, 0, N)


def p4(rows):
    return vector.array({"E": rows["e"], "px": rows["px"], "py": rows["py"], "pz": rows["pz"]})


def primaries(name):
    """Their rows, their events' numbers, and the virtual photons."""
    (rows, offsets), _ = sample(name)
    chosen = rows["mother"] == 0
    return rows[chosen], np.repeat(np.arange(N), np.diff(offsets))[chosen], rows[offsets[:-1]]


def beam_axis():
    tilt = BEAMS.electron_tilt
    electron = vector.obj(E=1.0, px=np.sin(tilt), py=0.0, pz=np.cos(tilt))
    return electron.boostCM_of_p4(
        vector.obj(**dict(zip(["E", "px", "py", "pz"], BEAMS.momentum, strict=True)))
    )


@pytest.mark.parametrize("name", ["uds", "ccbar-kpi"])
def test_every_event_conserves_everything(name):
    particles, truth = sample(name)
    assert not truth["gen_status"].any()
    unmarked = particles.rows.copy()
    unmarked["side"] = 0
    check_events(particles._replace(rows=unmarked))
    rows, event, photons = primaries(name)
    assert np.array_equal(np.bincount(event), photons["n_daughters"])
    for field in "e", "px", "py", "pz", "charge":
        np.testing.assert_allclose(np.bincount(event, rows[field]), photons[field], atol=1e-9)
    codes, which = np.unique(rows["pdg"], return_inverse=True)
    baryons = np.array([np.sign(code) * PDGID(code).is_baryon for code in codes.tolist()])
    assert not np.bincount(event, baryons[which]).any()
    left = particles.rows["pdg"][particles.rows["n_daughters"] == 0]
    assert set(abs(left)) <= {11, 12, 13, 14, 16, 22, 130, 211, 321, 2112, 2212}


def test_the_collisions_are_those_of_the_beams():
    *_, photons = primaries("uds")
    spread = np.hypot(BEAMS.electron_spread, BEAMS.positron_spread)
    expected = {"e": (BEAMS.momentum[0], spread)}
    expected |= {axis: (BEAMS.ip_position[i], BEAMS.ip_size[i]) for i, axis in enumerate("xyz")}
    for field, (mean, width) in expected.items():
        assert stats.kstest(photons[field], stats.norm(mean, width).cdf).pvalue > 1e-3
        assert stats.kstest(photons[field], stats.norm(mean, 1.2 * width).cdf).pvalue < 1e-3
    assert photons["px"].mean() == pytest.approx(BEAMS.momentum[1], abs=1e-4)


def test_the_jets_follow_one_plus_cos_squared_about_the_beams():
    rows, event, photons = primaries("uds")
    in_cms = p4(rows).boostCM_of_p4(p4(photons[event]))
    is_photon = rows["pdg"] == 22
    leading = in_cms[(in_cms.p > 3.5) & ~is_photon & (sample("uds")[1]["isr_energy"][event] < 0.3)]
    cosine = np.cos(leading.deltaangle(beam_axis()))  # so fast that it has the quark's direction
    assert p_value([cosine], [(-1, 1)], lambda c: 1 + c * c, bins=8) > 1e-3
    assert p_value([cosine], [(-1, 1)], lambda c: 1 + 0 * c, bins=8) < 1e-6


def test_the_energy_radiated_follows_the_radiator():
    """Kuraev and Fadin's first order, exponentiated, times the cross-section's 1/s′."""
    x = 2 * sample("uds")[1]["isr_energy"] / BEAMS.sqrt_s
    edges = [0, 0.002, 0.01, 0.03, 0.1, 0.3, 0.6, 0.9, 1 - (pythia.LIGHTEST / BEAMS.sqrt_s) ** 2]

    def p(beta):
        def density(x):
            return beta * (x ** (beta - 1) * (1 + 0.75 * beta) - 1 + x / 2) / (1 - x)

        shares = np.array([integrate.quad(density, *ends)[0] for ends in itertools.pairwise(edges)])
        counts = np.histogram(np.minimum(x, edges[-1]), edges)[0]
        return stats.chisquare(counts, N * shares / shares.sum()).pvalue

    beta = 2 * ALPHA_QED / np.pi * (2 * np.log(BEAMS.sqrt_s / M_ELECTRON) - 1)
    assert p(beta) > 1e-3 and p(1.15 * beta) < 1e-4


def test_the_radiated_photon_leaves_the_beams_as_often_as_qed_says():
    (rows, offsets), truth = sample("uds")
    radiates = truth["isr_energy"] > 0
    photons = rows[(offsets[:-1] + truth["n_primaries"])[radiates]]
    in_cms = p4(photons).boostCM_of_p4(p4(rows[offsets[:-1][radiates]]))
    assert (photons["pdg"] == 22).all()
    np.testing.assert_allclose(in_cms.E, truth["isr_energy"][radiates])
    x, cosine = 2 * in_cms.E / BEAMS.sqrt_s, np.cos(in_cms.deltaangle(beam_axis()))
    for limit in 0.9, 0.9999:  # Bonneau and Martin's share within it
        wide = np.log((1 + limit) / (1 - limit)) - limit * x * x / (2 - 2 * x + x * x)
        share = wide.mean() / (2 * np.log(BEAMS.sqrt_s / M_ELECTRON) - 1)
        assert stats.binomtest(np.sum(abs(cosine) < limit), len(x), share).pvalue > 1e-3
    assert stats.binomtest(np.sum(cosine > 0), len(x)).pvalue > 1e-3


def test_the_radiation_can_be_switched_off():
    _, truth = Continuum(decay_source("uds"), BEAMS, GenSettings(isr=False)).generate(1, 0, 200)
    assert not truth["isr_energy"].any() and not truth["gen_status"].any()


def test_the_quarks_come_as_their_squared_charges():
    counts = np.bincount(sample("uds")[1]["quark"])[1:]
    assert stats.chisquare(counts, N * np.array([1, 4, 1]) / 6).pvalue > 1e-3


def test_the_signal_is_an_unbiased_half_of_the_d0():
    """The other half decays generically; both must have the same parents, momenta and lifetime."""
    (rows, offsets), truth = sample("ccbar-kpi")
    first = np.repeat(offsets[:-1], np.diff(offsets))
    is_d0, marked = abs(rows["pdg"]) == 421, rows["side"] == SIGNAL
    signal, other = np.flatnonzero(is_d0 & marked), np.flatnonzero(is_d0 & ~marked)
    assert np.array_equal(signal, (offsets[:-1] + truth["sig_mc"])[truth["sig_mc"] >= 0])
    assert stats.binomtest(len(signal), is_d0.sum()).pvalue > 1e-3
    assert stats.ks_2samp(rows["e"][signal], rows["e"][other]).pvalue > 1e-3
    parents = [abs(rows["pdg"][first[each] + rows["mother"][each]]) for each in (signal, other)]
    table = [[np.sum(each == code) for code in (413, 423, 10022)] for each in parents]
    assert stats.chi2_contingency(table).pvalue > 1e-3
    kaons = rows[first[signal] + rows["first_daughter"][signal]]
    assert (kaons["pdg"] == -321 * np.sign(rows["pdg"][signal])).all() and (kaons["side"] == SIGNAL).all()
    times = truth["sig_t_true"][truth["sig_mc"] >= 0]
    assert stats.kstest(times, "expon", (0, master()["D0"].lifetime)).pvalue > 1e-3
    assert np.isnan(truth["sig_t_true"][truth["sig_mc"] < 0]).all()


def test_an_event_does_not_depend_on_what_pythia_made_before():
    (rows, offsets), _ = sample("ccbar-kpi")
    fresh = generator("ccbar-kpi")
    for first, n in (7990, 10), (2995, 1010), (0, 1):
        part, _ = fresh.generate(1, first, n)
        assert np.array_equal(part.rows, rows[offsets[first] : offsets[first + n]])
        assert fresh.generate(2, first, 1)[0].rows["e"][1] != part.rows["e"][1]


def test_runs_that_share_pythias_seed_share_no_event(monkeypatch):
    real = pythia.starting_point
    monkeypatch.setattr(pythia, "starting_point", lambda *run: (7, *real(*run)[1:]))
    hadrons, offsets = generator("uds")._pythia.events(1, 0, 2 * pythia.RUN)
    leading = hadrons["pz"][offsets[:-1]]
    assert len(np.unique(leading)) == len(leading)
    assert stats.pearsonr(*abs(leading).reshape(2, -1)).pvalue > 1e-3

    monkeypatch.setattr(pythia, "starting_point", lambda *run: (7, 0.5, 0.456))
    hadrons, offsets = generator("uds")._pythia.events(1, 0, 2 * pythia.RUN)
    assert np.array_equal(*hadrons["pz"][offsets[:-1]].reshape(2, -1))


def test_without_pythia_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pythia8mc", None)
    with pytest.raises(y4s.InputError, match=r"pip install .*pythia8mc"):
        y4s.generate("ccbar", 1)
    assert "K- pi+" in str(y4s.check("ccbar-kpi"))


def test_continuum_files_are_recognised():
    named = {name for name in built_in_names(continuum=True) if decay_source(name).is_continuum}
    assert named == set(built_in_names(continuum=True)) - set(built_in_names()) >= {"ccbar", "uds"}
    assert Source("f", " Decay\tvpho# remark\n").is_continuum and not Source("f", "# Decay vpho").is_continuum


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Decay vpho\n1 mu+ mu- PHSP;\nEnddecay\n", "pair of u, d, s or c"),
        ("Decay vpho\n1 u anti-u PYTHIA;\n1 d anti-d PYTHIA;\nEnddecay\n", "squared charges"),
        (CHARM + "Alias my K_S0\nDecay my\n1 pi+ pi- PHSP;\nEnddecay\n", "cannot be the signal"),
        (CHARM + "Alias my D_10\nDecay my\n1 D*+ pi- PHSP;\nEnddecay\n", "never appears"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    (tmp_path / "my.dec").write_text(text + "End\n")
    with pytest.raises(y4s.InputError, match=message):
        y4s.check(tmp_path / "my.dec")
