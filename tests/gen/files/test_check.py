"""`y4s check`, the built-in decays on Belle II's table, and the cache of compiled tables."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from decay_text import KEKB, MASTER, block, generator, plan, signal

from y4s.core.errors import InputError
from y4s.gen import table_cache
from y4s.gen.files.opening import built_in_names, master_source
from y4s.gen.generator import Generator
from y4s.gen.report import DecayReport
from y4s.gen.settings import GenSettings
from y4s.run.decay_check import check

APPROXIMATED = "K- mu+ nu_mu ISGW2"


@pytest.mark.parametrize("name", built_in_names())
def test_built_in_decays_run_without_remarks(name):
    report = DecayReport(name)
    assert report.refusal is None and report.summary["generic_tag"]
    assert report.notices == [report.summary["approximated"]]
    groups = report.summary["time_dependence"]["signal"]
    usual = {"angles"} if name == "jpsi-kstar0-cp" else set()
    unusual = sum(group["share"] for group in groups if group["departures"].keys() != usual)
    assert unusual <= 0.002 * (name == "generic")
    factor = {"jpsi-ks": 1, "jpsi-kl": -1, "jpsi-kstar0-cp": 2 * 0.1600 - 1}.get(name)  # 2 |A⊥|² − 1
    assert report.summary["S"] == pytest.approx(factor and factor * np.sin(0.78), abs=1e-4)


@pytest.mark.filterwarnings("error")
def test_only_check_and_info_speak_of_the_master_tables_approximations(run_y4s, tmp_path):
    status, *printed = run_y4s("generate", "jpsi-ks", "-n", 3, "--stage", "gen", "-o", tmp_path / "a.root")
    assert status == 0 and "approximate" not in "".join(printed)
    for command in ("info", tmp_path / "a.root"), ("check", "jpsi-ks"):
        assert "Generic decays approximate PYTHIA" in run_y4s(*command)[1]


def test_a_state_that_is_its_own_conjugate_is_listed_once(tmp_path):
    (tmp_path / "my.dec").write_text(signal("1 pi+ pi- SSD_CP dm 0 1 -0.78 1 0 -1 0 1 0 -1 0 0.1 0.05"))
    report = DecayReport(tmp_path / "my.dec")
    assert str(report).count("100.00%  pi") == 2 and "50.00%" not in str(report)  # once for each flavour
    assert "CPT violation" in str(report) and report.summary["S"] == pytest.approx(np.sin(0.78))


def test_a_block_for_a_plain_particle_changes_the_tag_side(tmp_path):
    (tmp_path / "my.dec").write_text(signal("1 anti-D0 pi0 PHSP") + block("anti-D0", "1 K+ pi- PHSP"))
    assert not DecayReport(tmp_path / "my.dec").summary["generic_tag"]


def test_generic_neutral_pairs_mix_as_measured():
    _, truth = Generator("generic", KEKB).generate(1, 0, 100_000)
    neutral = truth["sig_charge"] == 0
    assert neutral.mean() == pytest.approx(0.484, abs=0.007)
    assert np.mean((truth["sig_pdg"] == truth["tag_pdg"])[neutral]) == pytest.approx(0.185, abs=0.007)


def test_the_command_prints_the_tree_and_the_asymmetries(run_y4s):
    status, out, _ = run_y4s("check", "jpsi-ks", "--set", "gen.A=0.1", "--show", "phi")
    assert status == 0
    for expected in "50.00%  mu+ mu-  [VLL]", "S = +0.703, A = +0.100", "PYTHIA: ", "K+ K-  [VSS]":
        assert expected in out


def test_the_command_names_a_mistake(run_y4s, tmp_path):
    (tmp_path / "[red].dec").write_text(signal("1 pi+ pi+ PHSP"))
    status, _, error = run_y4s("check", tmp_path / "[red].dec")
    assert status == 2 and "[red].dec:5: charge is not conserved" in error
    assert "Did you mean 'jpsi-ks'" in run_y4s("check", "jpsiks")[2]


def test_check_finds_what_only_building_the_tables_shows(tmp_path):
    (tmp_path / "master.dec").write_text(MASTER)
    (tmp_path / "my.dec").write_text("Particle B0sig 5.4 0\n" + signal("1 D- pi+ PHSP"))
    with pytest.raises(InputError, match="need √s"):
        check(tmp_path / "my.dec", settings={"gen.master_table": str(tmp_path / "master.dec")})


def test_a_stable_particles_alias_decays_by_its_block(tmp_path):
    text = "Alias X gamma\nParticle X 1 0\n" + signal("1 X pi0 PHSP") + block("X", "1 mu+ mu- PHSP")
    rows = generator(tmp_path, text).generate(1, 0, 5)[0].rows
    assert (abs(rows["pdg"]) == 13).sum() == 10 and np.isfinite(rows["z"]).all()


def test_a_particle_that_the_master_table_has_only_in_a_closed_channel_still_decays(tmp_path):
    master = MASTER.replace("1 K+ pi0 PHSP;", "1 K+ pi0 PHSP;\n0.001 rho0 B_c+ PHSP;")
    assert master != MASTER
    particles, _ = generator(tmp_path, signal("1 rho0 pi0 PHSP"), master).generate(1, 0, 50)
    rhos = particles.rows[particles.rows["pdg"] == 113]
    assert len(rhos) == 50 and rhos["n_daughters"].min() >= 2 and rhos["mass"].std() > 0.03


def test_a_users_master_table_is_stored(tmp_path):
    assert generator(tmp_path, "End").summary["master_table_text"] == MASTER


def test_a_whole_table_given_as_the_decay_file_is_the_master_table(tmp_path):
    (tmp_path / "mine.dec").write_text(master_source(None).text)
    report = DecayReport(tmp_path / "mine.dec")
    assert report.refusal is None and "is read as the master table" in report.notices[0]
    assert "Left out: 0.18% of its decays, which are no B pairs" in str(report)


def test_an_approximated_signal_model_runs_only_when_asked_for(tmp_path):
    text = signal(f"1 {APPROXIMATED}")
    with pytest.raises(InputError, match=r"my.dec:5: y4s only approximates .*gen.allow_approximation=true"):
        generator(tmp_path, text)
    assert "is approximated" in generator(tmp_path, text, allow_approximation=True).notices[0]


def test_an_approximation_on_the_tag_side_runs_with_its_share(tmp_path):
    master = MASTER.replace("1 K+ pi- PHSP;", f"3 K+ pi- PHSP; 1 {APPROXIMATED};")
    made = generator(tmp_path, signal("1 D- pi+ PHSP"), master)
    assert not made.notices and "Generic decays approximate ISGW2" in made.summary["approximated"]
    (entry,) = check(
        tmp_path / "my.dec", settings={"gen.master_table": str(tmp_path / "master.dec")}
    ).approximations
    assert (entry.per_signal, entry.per_tag) == pytest.approx((0, 0.25))


def test_cached_tables_follow_the_file_and_survive_damage(tmp_path, monkeypatch):
    monkeypatch.setattr(table_cache, "cache_folder", lambda _: tmp_path)

    def daughters(text):
        particles, _ = generator(tmp_path, block("Upsilon(4S)", "1 B+sig B- VSS") + text).generate(1, 0, 1)
        return particles.rows["pdg"][(particles.rows["mother"] == 1) & ~particles.rows["radiated"]].tolist()

    assert daughters(block("B+sig", "1 K+ eta PHSP")) == [321, 221]
    assert daughters(block("B+sig", "1 pi+ eta PHSP")) == [211, 221]
    for path in tmp_path.glob("tables-*.pickle"):
        path.write_bytes(path.read_bytes()[:300])
    assert daughters(block("B+sig", "1 K+ eta PHSP")) == [321, 221]


@pytest.mark.parametrize(
    "change",
    [
        "Alias MyPhi phi\nCopyDecay MyPhi phi\n"
        + signal("1 MyPhi K0 SVS", "1 D- u anti-d PYTHIA 48", "1 D*- e+ nu_e ISGW2"),
        block("K_S0", "1 pi+ pi- PHSP") + "Particle rho0 0.5 0.05\n",
    ],
)
def test_the_master_tables_shared_work_changes_no_event(tmp_path, monkeypatch, change):
    def events(name):
        (tmp_path / name).write_text(f"# {name}\n{change}")
        rows = (
            Generator(tmp_path / name, KEKB, GenSettings(allow_approximation=True))
            .generate(1, 0, 2000)[0]
            .rows
        )
        return [rows[field] for field in rows.dtype.names]

    with_sharing = events("a.dec")
    monkeypatch.setattr("y4s.gen.generator.shared", lambda *_: {})
    monkeypatch.setattr("y4s.gen.pair.plan.generic_findings", lambda _: {})
    np.testing.assert_equal(events("b.dec"), with_sharing)


def test_a_report_can_be_sent_and_shown_in_a_notebook():
    report = pickle.loads(pickle.dumps(check("jpsi-ks")))
    assert repr(report) == repr(check("jpsi-ks")) and "-&gt; signal B" in report._repr_html_()


def test_a_warm_start_reads_no_particle_data():
    Generator("generic", KEKB)
    script = (
        "import sys; from y4s.core.beams import Beams; from y4s.gen.generator import Generator;"
        f"Generator('generic', Beams(**{KEKB.model_dump()}));"
        "assert not {'particle', 'decaylanguage', 'lark'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_an_undecayed_tag_brings_no_notice_about_generic_decays():
    text = signal("1 J/psi K_S0 SVS") + block("B0") + block("anti-B0")
    notice = plan(text, master_source(None).text).summary["approximated"]
    assert notice.startswith("The master table's decays below the signal approximate PYTHIA, PI0_DALITZ;")


def test_the_b0_and_its_antiparticle_hadronise_alike():
    table = plan("End\n", master_source(None).text).table
    codes = [[c.arguments for c in table[b].channels if c.model == "PYTHIA"] for b in ("B0", "anti-B0")]
    assert sorted(codes[0]) == sorted(codes[1]) and (43,) in codes[1]
