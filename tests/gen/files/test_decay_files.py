"""Reading decay files: what each statement means, and what each mistake is told."""

import bz2
import gzip

import pytest
from decay_text import MASTER, MIXING, alias_pair, block, plan, signal
from hypothesis import given, settings, strategies as st
from pydantic import ValidationError

from y4s.core.errors import InputError
from y4s.gen.files.opening import MAX_FILE_BYTES, Source, decay_source
from y4s.gen.files.reader import read_files
from y4s.gen.pair.likely_mistakes import notices_about
from y4s.gen.settings import GenSettings

CP = "1 J/psi K_S0 SSD_CP dm 0 1 -0.78 1 0 -1 0"
FULL = (
    "# Désintégration\nDefine phase -0.78\nModelAlias MyCP SSD_CP dm 0 1 phase 1 0 -1 0;\nAlias MyRho rho0\n"
    + signal("0.3 J/psi K_S0 MyCP", "0.1 MyRho K+ pi- PHOTOS PHSP")
    + "CopyDecay MyRho rho0\nParticle MyRho 0.8 0.1\nChangeMassMax MyRho 1.2\nEnd\n"
)


def table(text, master=MASTER):
    return read_files(Source("master.dec", master), Source("my.dec", text)).table


def meaning(species):
    return [(c.fraction, c.daughters, c.model, c.arguments, c.radiates) for c in species.channels]


def test_symbols_model_aliases_and_conjugates_are_resolved():
    read = table(FULL)
    assert meaning(read["anti-B0sig"]) == [
        (pytest.approx(0.75), ("J/psi", "K_S0"), "SSD_CP", (0.5e12, 0, 1, -0.78, 1, 0, -1, 0), False),
        (0.25, ("MyRho", "K-", "pi+"), "PHSP", (), True),
    ]
    assert read["B0sig"].channels[1].where == "my.dec:10"
    assert meaning(read["MyRho"]) == meaning(read["rho0"])


def test_statements_act_in_order():
    read = table(
        block("B+", "1 pi+ pi0 PHSP")
        + "CDecay B-\n"
        + block("B+", "1 K+ eta PHSP")
        + "Define dm 1e12\n"
        + MIXING
    )
    assert read["B+"].channels[0].daughters == ("K+", "eta")  # the last block wins
    assert read["B-"].channels[0].daughters == ("pi-", "pi0")  # CDecay copies what is there at that point
    assert read["Upsilon(4S)"].channels[0].arguments == (1e12,)
    assert table("Define dm 1e12\n")["Upsilon(4S)"].channels[1].arguments == (0.5e12,)


@pytest.mark.parametrize(
    ("switches", "radiates"),
    [
        ("", [False, True]),
        ("yesPhotos", [True, True]),
        ("yesPhotos\nnoPhotos", [False, False]),
        ("noPhotos\nnormalPhotos", [False, True]),
    ],
)
def test_the_last_photos_switch_holds_for_every_channel(switches, radiates):
    read = table(block("B+", "1 K+ pi0 PHSP", "1 K+ eta VERBOSE PHOTOS PHSP") + switches)
    assert [channel.radiates for channel in read["B+"].channels] == radiates


@pytest.mark.parametrize(
    ("statements", "limits"),
    [  # each as EvtGen 2.2.3 was seen to generate it, but for the PDG's newer width
        ("", (0.295, 2.986)),
        ("ChangeMassMin X 0.7\nChangeMassMax X 0.8", (0.7, 0.8)),
        ("ChangeMassMin X 0.7\nLSFLAT X", (0.628, 0.923)),
        ("LSFLAT X\nChangeMassMin X 0.4\nChangeMassMax X 1.8", (0.4, 1.8)),
        ("Particle X 1.2 0.01", (0.295, 2.986)),
        ("Particle X 1.2 0.01\nLSNONRELBW X", (0.72, 1.35)),
        ("Particle X 1 0\nChangeMassMin X 0.4", (1, 1)),
    ],
)
def test_mass_ranges_follow_evtgen(statements, limits):
    read = table(f"Alias X rho0\n{statements}\n")
    assert (read["X"].mass_min, read["X"].mass_max) == pytest.approx(limits, abs=1e-3)
    assert read["rho0"].mass_min == pytest.approx(0.295, abs=1e-3)


def test_particle_data_has_no_upper_limits_for_widths():
    read = table("End")
    assert read["D*0"].width == 0 and read["D_s1-"].width == 0.001
    assert read["anti-D0"].lifetime == pytest.approx(0.4103, abs=1e-3) and read["pi0"].lifetime == 0
    assert (read["D'_1-"].three_charge, read["D'_1-"].two_spin, read["D'_1-"].conjugate) == (-3, 2, "D'_1+")


@pytest.mark.parametrize(
    "saved",
    [
        FULL.replace("\n", "\r\n").encode("cp1252"),
        FULL.replace("\n", "\r").encode("utf-8-sig"),
        FULL.replace("End\n", "End;\n").replace("Enddecay", "Enddecay;").encode(),
        FULL.replace(" ", "\t").replace("End\n", "End").encode(),
        FULL.replace(" ", "\N{NO-BREAK SPACE}").removesuffix("End\n").encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "my.dec").write_bytes(saved)
    assert table(decay_source(tmp_path / "my.dec").text) == table(FULL)


@settings(max_examples=30)
@given(st.randoms())
def test_layout_and_comments_change_nothing(random):
    def respaced(line):
        gaps = [" ", "\t ", "\n", " # Enddecay; é\n"] if line[0].isdigit() else [" ", "\t "]
        words = line.replace(";", random.choice([";", " ;", ";;"])).split()
        return "".join(random.choice(gaps) + word for word in words) + random.choice(["\n", " #End\n\n"])

    read, clean = table("".join(map(respaced, FULL.splitlines()))), table(FULL)
    assert all(meaning(read[name]) == meaning(clean[name]) for name in ("B0sig", "anti-B0sig", "MyRho"))


WORDS = [
    *FULL.split(),
    *"; 0 -1 1e999 1e300 nan u anti-d PYTHIA B+ VSS SVV_CP LSFLAT Upsilon(4S)".split(),
    "\n",
    "",
]


@settings(max_examples=100)
@given(
    st.lists(
        st.tuples(st.integers(0, 10**6), st.sampled_from(WORDS) | st.text(max_size=4)), min_size=1, max_size=3
    )
)
def test_a_damaged_file_is_read_or_refused_by_name(changes):
    words = FULL.replace("\n", " \n ").split(" ")
    for place, word in changes:
        words[place % len(words)] = word
    try:
        read = plan(" ".join(words))
    except InputError as error:
        assert str(error).startswith(("my.dec", "master.dec"))
    else:
        assert sum(pair.share for pair in read.production.pairs) == pytest.approx(1)


def chain(length, step, daughters):
    """Aliases X0, X1, ..., each `step` times as heavy as the last, that decay to `daughters` of the next."""
    aliases = "".join(f"Alias X{i} pi0\nParticle X{i} {4 * step**i} 0\n" for i in range(length + 1))
    blocks = "".join(block(f"X{i}", f"1 {f'X{i + 1} ' * daughters}gamma PHSP") for i in range(length))
    return aliases + signal("1 X0 gamma PHSP") + blocks


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (signal("1 J/psy K_S0 SVS"), r"my.dec:5: unknown particle 'J/psy'. Did you mean 'J/psi'"),
        (signal("1 J/psi K_s0 SVS"), r":5: unknown particle 'K_s0'. Did you mean 'K_S0'"),
        (signal("1 pi+ pi- SSS_CP beta_x dm 1 1 0 1 0"), r":5: 'beta_x' is not defined. Did you mean 'beta'"),
        (signal("1 pi+ pi- SSS_CP 0,4 dm 1 1 0 1 0"), r":5: '0,4' is no number"),
        (signal("1 pi+ pi- SSS_CP \N{MINUS SIGN}1 dm 1 1 0 1 0"), r":5: .*u22121' is no number"),
        (signal("1 pi+ \x1b[1mpi- PHSP"), r":5: .*not UTF-8 text"),
        ("Define x 1\n" * 100_001, r"more than 100,000 statements"),
        (signal("0,5 pi+ pi- PHSP"), r":5: '0,5' is no branching fraction"),
        (signal("-1 pi+ pi- PHSP"), r":5: '-1' is no branching fraction"),
        (signal("0 pi+ pi- PHSP"), r":4: .*add up to 0"),
        (signal("pi+ pi- PHSP"), r":5: expected a branching fraction"),
        (signal("1 pi+ pi- PHSP; 2\n1 K+ K- PHSP"), r":5: a stray '2'"),
        (signal("1 pi+ pi- PHSP").replace("PHSP;", "PHSP; 2"), r":5: stray '2' after"),
        (signal("1 pi+ pi- PHSP;signal mode\n1 K+ K- PHSP"), r":5: stray 'signal' after"),
        (MIXING.replace("Enddecay", "Enddecay Upsilon(4S)"), r":3: stray 'Upsilon\(4S\)' after 'Enddecay'"),
        ("CDecay anti-B0 please\n", r":1: cannot read 'please'"),
        (signal("1 tau+ tau- PHSP") + block("tau+", "1 TAUOLA 5"), r":9: .*lacks EvtGen's model TAUOLA"),
        (signal("1 MYMODEL 5"), r":5: 'MYMODEL' is neither a particle nor a model"),
        (signal("1 PHSP"), r":5: this channel has no daughters"),
        (
            block("Upsilon(7S)", "1 B+ B- VSS"),
            r":1: unknown particle 'Upsilon\(7S\)'. y4s makes.*not simulated",
        ),
        (block("Upsilon(4S)", "1 B0 anti-B0 VSS_BMIX dm 0 1 0 1 0"), r":2: VSS_BMIX takes Δm"),
        (block("Upsilon(4S)", "1 B0 anti-B0 VSS_BMIX dm 0 1 0 0 0 0 0"), r":2: .*give no rate"),
        (signal("1 pi+ pi-"), r":5: .*names no model"),
        (signal("1 pi+ pi- PHSP\n1 K+ K- PHSP"), r":5: .*Add ';'"),
        (signal("1 pi+ pi- PHSP").replace("PHSP;", "PHSP"), r":5: .*no ';'"),
        (signal("1 pi+ pi+ PHSP"), r":5: charge is not conserved"),
        (signal("1 J/psi J/psi PHSP"), r":5: .* is closed"),
        (signal("1 rho0 pi0 SVS") + block("rho0", "1 rho0 gamma PHSP"), r":9: a decay cycle: rho0 -> rho0"),
        (signal("1 pi+ pi- SSS_CP beta dm 1"), r":5: .*SSS_CP.*7"),
        (signal("1 pi+ pi- SSS_CP beta dm 0 1 0 1 0"), r":5: .*η"),
        (signal("1 pi+ pi- SSS_CP beta dm 1 0 0 0 0"), r":5: all amplitudes"),
        (signal("1 pi+ pi- SSD_CP dm 0 0 0 1 0 1 0"), r":5: \|q/p\| = 0"),
        (signal("1 D*- mu+ nu_mu PRIVATE 0 file.xml"), r":5: .*PRIVATE"),
        (signal("1 u anti-u PHSP"), r":5: .*Only PYTHIA hadronises"),
        (signal("1 " + "gamma " * 13 + "PHSP"), r":5: .*12 daughters at most"),
        (signal("1 " + "gamma\n" * 1000 + "PHSP"), r":5: .{200,230}12 daughters at most"),
        (block("B+", "1 K+ pi0 SSS_CP beta dm 1 1 0 1 0"), r":2: SSS_CP is for a neutral B"),
        (block("Upsilon(4S)", "1 B+ B- VSS_BMIX dm"), r":2: VSS_BMIX needs daughters"),
        (block("Upsilon(4S)", "1 B0 anti-B0 VSS_BMIX"), r":2: VSS_BMIX takes Δm"),
        (block("Upsilon(4S)", "1 B0 anti-B0 VSS_BMX dm"), r":2: .*Did you mean 'VSS_BMIX'"),
        (block("Upsilon(4S)", "1 mu+ mu- VLL"), r":1: .*no decay to a B pair"),
        ("/* licence */\n" + MIXING, r":1: a C comment.*'#'"),
        ("Decay B0\n1 K+ pi- PHSP;\n" + MIXING, r":1: .*never closed"),
        ("Decay B0\n1 K+ pi- PHSP;\nEnd\n", r":1: .*never closed"),
        ("\nAlais X B0\n", r":2: unknown statement 'Alais'. Did you mean 'Alias'"),
        ("Alias X\n", r":1: .*'Alias NEW PARTICLE'"),
        ("Alias B0sig B+\n", r":1: 'B0sig' already names"),
        ("Alias X D0\nChargeConj X D+\n", r":2: .*not each other's antiparticles"),
        ("Alias X D0\nAlias Y anti-D0\nAlias Z anti-D0\nCDecay X\n", r":4: .*'ChargeConj X Y'"),
        ("ChangeMassMin rho0 4\n", r":1: the mass range of rho0.*is empty"),
        ("Particle B0 5.2 0.1\n", r":1: B0 has a fixed mass"),
        ("# nothing\n", r"my.dec has no statements"),
        (chain(40, 0.9, 1), r"more than 25 decays"),
        (chain(8, 0.4, 2), r"particles on average"),
    ],
    ids=lambda value: value[:40] if not value.endswith("\n") else "",
)
def test_a_mistake_is_named_with_its_line(text, message):
    with pytest.raises(InputError, match=message):
        plan(text)


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        (signal(CP) + block("D0", "1 K- pi+ PHSP"), "my.dec:8: unused Decay block: no decay reaches D0"),
        ("Alias X D0\n" + signal(CP), "my.dec:1: unused alias: no decay reaches X"),
        ("Alias X rho0\n" + signal("1 X pi0 SVS"), "my.dec:1: the alias X has no Decay block"),
        (MIXING + "CDecay anti-B0sig\n" + block("B0sig", CP), "my.dec:4: anti-B0sig stays undecayed"),
        ("PythiaBothParam A:b=1\nJetSetPar PARJ(21)=0.3\n", "my.dec:1: skipped 2 statement(s)"),
        ("End\nDefine x 1\n", "my.dec:1: what follows this 'End' is not read"),
        (signal(CP.replace("dm", "0.5")), "my.dec:5: this Δm gives no visible mixing"),
        (block("Upsilon(4S)", "1 B0 anti-B0 VSS"), "my.dec:2: with VSS the Bs do not mix"),
        (block("Upsilon(4S)", "1 B+ B- VSS", "1 e+ e- VLL"), "my.dec:1: 50.00% of the"),
        (
            signal("1 D*- pi+ SSD_CP dm 0 1 0 1 0 0.1 0"),
            "my.dec:5: the signal's blocks give one final state two",
        ),
        (signal("1 phi K_S0 SVS"), "my.dec:5: the master table has no decays for phi"),
        (
            signal("1 K+ pi- PHSP") + block("B0sig", "1 pi+ pi- PHSP"),
            "my.dec:8: this replaces the decays of B0sig from line 4, as in EvtGen. anti-B0sig keeps the "
            "earlier ones, by the CDecay in line 7.",
        ),
        (
            MIXING + block("B0sig", CP) + block("anti-B0sig", "1 K- pi+ PHSP") + "CDecay anti-B0sig\n",
            "my.dec:10: this replaces the decays of anti-B0sig from line 7",
        ),
        (signal(CP, upsilon=MIXING.replace("dm", "dm 0.3")), "my.dec:2: this line's arguments after Δm"),
        ("Particle pi0 0.135 1e-15\n", "my.dec:1: this width does not give pi0 a lifetime of 658.2 ps"),
        (signal("1 D*- tau+ nu_tau HQET2 1.1 0.9 1.3 0.9"), "my.dec:5: this HQET2 line has no timelike"),
        ("Define dm 0.3e12\nDefine beta 0.39\n", "my.dec:1: this value of dm changes nothing"),
        (
            MIXING + block("B0sig", CP),
            "my.dec:4: the alias anti-B0sig has no Decay block and stays undecayed, as in EvtGen. "
            "Add 'CDecay anti-B0sig'",
        ),
        (
            MIXING + block("B0sig", CP) + block("anti-B0sig", CP.replace("-0.78", "0.78")),
            "my.dec:8: the signal's blocks give one final state two",
        ),
        (
            signal("1 K+ pi- PHSP") + block("K+", "1 mu+ nu_mu SLN"),
            "my.dec:8: the blocks for K+ change the tag B's decays too",
        ),
        (
            signal("1 J/psi K*0 PHSP") + "ChangeMassMax K*0 1.0\n",
            "my.dec:8: K*0 and its antiparticle anti-K*0 get different",
        ),
        (
            block("Upsilon(4S)", "0.9 B0 anti-B0 VSS_MIX dm", "0.1 B0 B0 VSS_MIX dm"),
            "my.dec:3: these VSS_MIX lines make 10.0% of their pairs mixed, but Δm and τ imply 18.2%",
        ),
        (
            block("Upsilon(4S)", "1 B+ B- VSS")
            + block("B+", "1 pi+ pi0 PHSP")
            + block("B-", "1 K- eta PHSP"),
            "my.dec:2: this file decays both Bs; B+ is the signal",
        ),
        ("Particle Upsilon(4S) 10.57 0.01\n", "my.dec:1: this changes nothing: the [beams] settings"),
        ("Particle rho0 3.5 0.1\n", "my.dec:1: the mass of rho0, 3.5 GeV, lies outside"),
        (
            signal(
                "1 D- pi+ PHSP",
                upsilon=block("Upsilon(4S)", "1 B0sig anti-B0 VSS_BMIX dm", "1 B0 anti-B0sig VSS_BMIX dm"),
            ),
            "my.dec:2: VSS_BMIX on 'B0sig anti-B0' makes exactly one signal B",
        ),
        (
            "Alias P D+\nAlias M D-\n" + signal("1 M pi+ PHSP") + block("P") + "CDecay M\n",
            "my.dec:9: assumed the missing 'ChargeConj M P'",
        ),
    ],
    ids=lambda value: value[:40] if not value.endswith("\n") else "",
)
def test_one_notice_says_what_is_doubtful(text, notice):
    assert [said[: len(notice)] for said in notices_about(plan(text))] == [notice]


def test_a_block_that_leaves_the_antiparticle_as_it_was_gets_a_notice():
    master = MASTER.replace("End\n", block("D0", "1 K- pi+ PHSP") + "CDecay anti-D0\nEnd\n")
    text = signal("1 anti-D0 pi0 PHSP") + block("D0", "1 K+ K- PHSP")
    (notice,) = notices_about(plan(text, master))
    assert notice.startswith("my.dec:8: anti-D0 keeps the master table's decays")
    assert notices_about(plan(text + "CDecay anti-D0\nCDecay anti-D0\n", master)) == []


def test_evtgens_names_for_inclusive_states_and_numbered_spins_are_known():
    read = plan(signal("1 Xdd gamma PHSP", "1 anti-Xdu- pi+ PHSP", "1 f(0)(1710) K_S0 PHSP"))
    states = [read.table[channel.daughters[0]] for channel in read.table["anti-B0sig"].channels]
    assert [(state.pdg, state.three_charge) for state in states] == [(-30643, 0), (30653, 3), (10331, 0)]


def test_a_sound_file_has_no_notices():
    assert notices_about(plan(FULL)) == notices_about(plan(FULL.replace("MyRho", "ρ_sig"))) == []


def test_the_signal_is_the_b_that_the_user_decays():
    tag = alias_pair("Tag", "B+", "anti-Tag", "B-") + "CopyDecay Tag B+\nCDecay anti-Tag\n"
    upsilon = block("Upsilon(4S)", "1 Tag B-sig VSS", "1 B+sig anti-Tag VSS")
    read = plan(tag + upsilon + block("B+sig", "1 J/psi K+ SVS") + "CDecay B-sig\n")
    assert [pair.names for pair in read.production.pairs] == [("B-sig", "Tag"), ("B+sig", "anti-Tag")]


def test_of_two_forced_bs_the_one_called_sig_is_the_signal():
    tag = alias_pair("B+tag", "B+", "B-tag", "B-") + block("B+tag", "1 pi+ pi0 PHSP") + "CDecay B-tag\n"
    upsilon = block("Upsilon(4S)", "1 B+tag B-sig VSS", "1 B-tag B+sig VSS")
    read = plan(tag + upsilon + block("B+sig", "1 J/psi K+ SVS") + "CDecay B-sig\n")
    assert [pair.names[0] for pair in read.production.pairs] == ["B-sig", "B+sig"]
    assert notices_about(read) == []


def test_of_two_conjugate_signals_either_comes_first():
    read = plan(
        block("Upsilon(4S)", "1 B+sig B-sig VSS") + block("B+sig", "1 J/psi K+ SVS") + "CDecay B-sig\n"
    )
    assert {pair.names[0]: pair.share for pair in read.production.pairs} == {"B+sig": 0.5, "B-sig": 0.5}


def test_a_plain_tag_stays_plain_whatever_it_is_paired_with():
    text = (
        "Alias My B0\nChargeConj My anti-B0\n"
        + block("Upsilon(4S)", "1 My anti-B0 VSS_BMIX dm")
        + block("My", CP)
    )
    assert {pair.names for pair in plan(text).production.pairs} == {("My", "B0"), ("My", "anti-B0")}


def test_modes_join_conjugates_and_flavour_comes_from_the_final_state():
    kaon = block("K0", "1 K_S0 PHSP", "1 K_L0 PHSP") + "CDecay anti-K0\n"
    read = plan(kaon + signal("1 D- pi+ PHSP", "1 J/psi K0 SVS", "1 K+ K- PHSP"))
    labels = {n: [(s.mode, s.flavour) for s in read.channels.states[n]] for n in ("B0sig", "anti-B0sig")}
    assert labels == {"B0sig": [(0, 1), (1, 0), (2, 0)], "anti-B0sig": [(0, -1), (1, 0), (2, 0)]}


def test_a_master_tables_mistakes_count_only_where_an_event_reaches_them():
    master = MASTER.replace("End\n", "Alias Y Unobtainium\n" + block("phi", "1 Y gamma PHSP"))
    assert plan(signal(CP), master).summary["S"] == pytest.approx(0.70328)
    with pytest.raises(InputError, match=r"master.dec:\d+: unknown particle 'Y'"):
        plan(signal("1 phi K_S0 SVS"), master)


def test_a_master_tables_closed_channels_are_dropped():
    read = plan("End", MASTER.replace("1 K+ pi0 PHSP;", "1 K+ pi0 PHSP; 1 J/psi J/psi K+ PHSP;"))
    assert [channel.fraction for channel in read.table["B+"].channels] == [1]


@pytest.mark.parametrize(
    ("text", "overrides", "message"),
    [
        (signal(CP), {"A": 0.9}, "Set both gen.S and gen.A"),
        (signal("1 D- pi+ PHSP"), {"S": 0.5}, "CP eigenstate"),
        ("End", {"S": 0.5}, "CP eigenstate"),
        (signal("1 J/psi phi SVV_CP beta dm 1 1 0 1 0 1 0"), {"S": 0.5}, "no single S and A"),
    ],
)
def test_s_and_a_are_never_ignored(text, overrides, message):
    with pytest.raises(InputError, match=message):
        plan(text, **overrides)


@pytest.mark.parametrize(
    "values",
    [{"S": 0.8, "A": 0.7}, {"S": True}, {"S": float("nan")}, {"tau_b0": 1.5e-12}, {"delta_m": 0.5e12}],
)
def test_unphysical_settings_are_refused(values):
    with pytest.raises(ValidationError):
        GenSettings(**values)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (FULL.encode("utf-16"), "UTF-8"),
        (b"#" * (MAX_FILE_BYTES + 1), "larger than"),
        (b"\nHepMC::Version 2", "ends in .hepmc"),
        (gzip.compress(b"HepMC::Version 2"), r"is compressed.*ends in \.hepmc.*\.gz"),
        (bz2.compress(FULL.encode()), "is compressed"),
    ],
    ids=["utf-16", "huge", "hepmc", "gzip", "bzip2"],
)
def test_what_is_no_decay_file_is_refused(tmp_path, content, message):
    (tmp_path / "my.dec").write_bytes(content)
    with pytest.raises(InputError, match=message):
        decay_source(tmp_path / "my.dec")


@pytest.mark.parametrize(
    ("daughters", "broken"),
    [
        ("D- e+ anti-nu_e", "electron"),
        ("e+ mu-", "electron and muon"),
        ("p+ pi-", "baryon"),
        ("Lambda0 Lambda0", "baryon"),
        ("p+ tau-", "baryon and tau"),
        ("D- e+ nu_e", None),
        ("p+ anti-Lambda0 pi-", None),
        ("K_S0 K_L0", None),
    ],
)
def test_a_broken_baryon_or_lepton_number_gets_one_notice(daughters, broken):
    notices = [n for n in notices_about(plan(signal(f"1 {daughters} PHSP"))) if "conserve" in n]
    assert len(notices) == bool(broken)
    assert all(n.startswith("my.dec:5") and f"conserve {broken} number" in n for n in notices)
