"""Particles that the settings declare, and those of Belle II's table that the PDG's lacks."""

import awkward as ak
import numpy as np
import pytest
from scipy import stats

import y4s
from y4s.core.constants import C_LIGHT
from y4s.gen.files.reader import decay_table

PAIR = "Decay Upsilon(4S)\n1 B+sig B- VSS;\nEnddecay\n"
LLP = {"name": "LLP", "mass": 1.2, "lifetime": 30}
X = {"name": "X(3823)+", "antiparticle": "X(3823)-", "mass": 3.823, "width": 0.02, "spin": 1.0, "charge": 1}


def decay(folder, *blocks):
    text = PAIR + "".join(f"Decay {parent}\n1 {line} PHSP;\nEnddecay\n" for parent, line in blocks)
    (folder / "my.dec").write_text(text + "End\n")
    return folder / "my.dec"


def test_declared_particles_fly_and_have_line_shapes(tmp_path, run_y4s):
    path = decay(tmp_path, ("B+sig", "X(3823)+ LLP"), ("LLP", "mu+ mu-"), ("X(3823)+", "J/psi pi+ pi0"))
    settings = {"gen.particles": [LLP, X | {"pdg": 9120445}]}
    mc = y4s.generate(path, 3000, seed=1, stage="gen", settings=settings).mc
    scalar, resonance = (ak.firsts(mc[mc.pdg == code]) for code in (9900001, 9120445))
    muon = ak.firsts(mc[mc.mother == ak.argmax(mc.pdg == 9900001, axis=1)])
    times = (muon.z - scalar.z) / scalar.pz * 1.2 / C_LIGHT
    assert stats.kstest(times.to_numpy(allow_missing=False), "expon", (0, 30)).pvalue > 1e-3
    masses = np.sqrt(resonance.e**2 - resonance.px**2 - resonance.py**2 - resonance.pz**2)
    assert np.percentile(ak.to_numpy(masses, allow_missing=False), [25, 50, 75]) == pytest.approx(
        [3.813, 3.823, 3.833], abs=0.002
    )

    (tmp_path / "my.toml").write_text(
        "".join(
            "[[gen.particles]]\n" + "".join(f"{k} = {v!r}\n" for k, v in each.items()) for each in (LLP, X)
        )
    )
    status, printed, _ = run_y4s("check", path, "--config", tmp_path / "my.toml")
    assert status == 0 and "X(3823)+ LLP" in printed
    status, _, message = run_y4s("check", path)
    assert status == 2 and "unknown particle 'X(3823)+'" in message and "gen.particles" in message


def test_one_particle_may_be_a_plain_table(tmp_path, run_y4s):
    path = decay(tmp_path, ("B+sig", "K+ LLP"), ("LLP", "mu+ mu-"))
    (tmp_path / "my.toml").write_text("[gen.particles]\n" + "".join(f"{k} = {v!r}\n" for k, v in LLP.items()))
    status, printed, _ = run_y4s("check", path, "--config", tmp_path / "my.toml")
    assert status == 0 and "K+ LLP" in printed


@pytest.mark.parametrize(
    ("particle", "words"),
    [
        (LLP | {"width": 0.1}, "not both"),
        (LLP | {"charge": 1}, "name that with `antiparticle`"),
        (LLP | {"spin": 0.3}, "multiple of 0.5"),
        (LLP | {"name": "pi0"}, "there is a pi0 already"),
        (LLP | {"pdg": 443}, "the PDG code of J/psi"),
        (LLP | {"name": "two words"}, "gen.particles.0.name"),
        (LLP | {"lifetim": 3}, "Did you mean 'gen.particles.0.lifetime'"),
        ({"name": "LLP"}, "'gen.particles.0.mass' is missing"),
    ],
)
def test_a_wrong_declaration_is_explained(particle, words):
    with pytest.raises(y4s.InputError, match=words):
        y4s.check("generic", settings={"gen.particles": [particle]})


def test_the_rarer_names_of_belle2s_table_are_known(tmp_path):
    codes = {"pi(1)(1400)+": 9000213, "a(4)(2040)0": 119, "anti-tritium": -1000010030, "deuteron": 1000010020}
    codes |= {"A0": 36, "Higgs'0": 35, "Zb(10610)-": -9052513, "B*-nospin": -99523, "geantino": 480000000}
    (tmp_path / "my.dec").write_text("".join(f"Alias my{code} {name}\n" for name, code in codes.items()))
    table = decay_table(tmp_path / "my.dec")
    assert all(table[f"my{code}"].pdg == code for code in codes.values())
    assert table["Zb(10610)-"].three_charge == -3 and table["deuteron"].lifetime == np.inf
