"""Reading selection files, and deriving one from a decay file."""

import contextlib
import functools
import tomllib

import awkward as ak
import numpy as np
import pytest
from decay_text import MIXING, alias_pair, block, signal
from hypothesis import given, strategies as st

import y4s
from y4s.candidates.selection import parse_selection
from y4s.candidates.tables import compile_selection, list_order
from y4s.gen.files.opening import built_in_names
from y4s.run.selections import known_species, open_selection, shipped_selections

pytestmark = pytest.mark.filterwarnings("ignore::y4s.Y4SWarning")
species = functools.cache(known_species)
GOOD = """signal = "B0"
[B0]
decays = ["D- pi+"]
["D+"]
decays = ["K- pi+ pi+"]
mass = [1.85, 1.89]
["K+"]
min_pid = 0.5
"""


def test_every_built_in_signal_has_a_selection():
    assert set(shipped_selections()) == set(built_in_names(continuum=True)) - {"generic", "ccbar", "uds"}
    for name in shipped_selections():
        opened = open_selection(name)
        assert opened.decay.name == name and compile_selection(opened.selection).lists[-1].end_channel > 0


def test_cheap_lists_come_first():
    assert list_order(open_selection("jpsi-ks").selection)[-1] == "K_S0"
    assert list_order(open_selection("d0-pi").selection)[0] == "pi+:fast"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("mass =", "mas =", r"\[D\+\]: Unknown setting 'mas'. Did you mean 'mass'"),
        ("min_pid", "minpid", r"\[K\+\]: .*Did you mean 'min_pid'"),
        ("min_pid = 0.5", "min_pid = 50", "less than or equal to 1"),
        ("min_pid = 0.5", "mass = [0.4, 0.6]", "Unknown setting 'mass'"),
        ("min_pid = 0.5", 'pid_against = ["pion"]', "'pi'"),
        ("min_pid = 0.5", 'pid_against = ["K"]', "another species"),
        ("min_pid = 0.5", 'pid_against = "PI"', "without min_pid"),
        ('"K- pi+ pi+"', '{ daughters = "K- pi+ pi+", mass = [1.8, 1.9] }', "every channel has its own mass"),
        ('"D- pi+"]', '"D- pi+ pi0"]\n[pi0]\ndecays = "gamma gamma"\nmass = [-0.01, 0.01]', "weighs 0.1350"),
        ("D- pi+", "D− pi+", "Did you mean 'D-'"),
        ('signal = "B0"', 'signal = "B0"\nsignal_region.delta_e = [-0.3, 0.1]', "Widen the window"),
        ("min_pid = 0.5", "min_p_cms = 2.0\nmax_p_cms = 1.0", "above max_p_cms"),
        ("min_pid = 0.5", 'decays = ["pi+ pi0"]', "takes no key 'decays'"),
        ("[1.85, 1.89]", "[1850, 1890]", "The unit is GeV"),
        ("[1.85, 1.89]", "[1.89, 1.85]", "not below"),
        ("[1.85, 1.89]", "[-0.02, 0.02]", "the window itself"),
        ("mass = [1.85, 1.89]", "mass_difference = [-0.003, 0.003]", "the window itself"),
        ("[1.85, 1.89]", "0.02", r"\[low, high\]"),
        ("[1.85, 1.89]", "[nan, 1.89]", "finite"),
        ('["K+"]', "[K+]", "needs quotes"),
        ('["K+"]', '["K+:tight"]', r"no decay uses the table \[K\+:tight\]"),
        ('["K+"]', '["Kaon+"]', r"Such names are K\+"),
        ('["K+"]', '["K-"]\n["K+"]', "conjugates are implied"),
        ('["K+"]', "[windows]", "Did you mean 'window'"),
        ("K- pi+ pi+", "K- pi+ pi-", "charge is -1"),
        ("K- pi+ pi+", "K_S pi+", "Did you mean 'K_S0'"),
        ("K- pi+ pi+", "K_S0 pi+", "'K_S0', which has no table"),
        ("K- pi+ pi+", "K-:tigth pi+ pi+", "'K-:tigth', which has no table"),
        ("K- pi+ pi+", "anti-K0 pi+", "seen as a K_S0 or a K_L0"),
        ('"D- pi+"', '"D- mu+ nu_e"', "its lepton's flavour"),
        ('"D- pi+"]', '"D- K_L0 pi+"]\nmax_p_cms = 0.45', "max_p_cms would miss the K_L0"),
        ('[B0]\ndecays = ["D- pi+"]', 'best = "delta_e"\n[B0]\ndecays = ["D- e+ nu_e"]', "leaves no ΔE"),
        ("K- pi+ pi+", "K_L0 pi+", "daughter of the B itself"),
        ("K- pi+ pi+", "D+ gamma", "decays into itself"),
        ("K- pi+ pi+", "pi+", "2 to 8 daughters"),
        ('"K- pi+ pi+"', '"K- pi+ pi+", "pi+ K- pi+"', "twice"),
        ('"K- pi+ pi+"', "{ mass = [1.8, 1.9] }", "daughters ="),
        ('"D- pi+"', '"D- pi+", "D+ pi-"', "conjugate"),
        ('signal = "B0"', "", "'signal' is missing"),
        ('signal = "B0"', 'signal = "B+"', "has no table"),
        ('signal = "B0"', 'signal = "B0"\nbest = "vertex"', "'masses'"),
        ('signal = "B0"', 'signal = "B0"\ndecay_file = "none.dec"', "decay_file: .*neither a file"),
        ('signal = "B0"', 'signal = "B0"\ncontinuum.min_score = 0.5', "needs continuum.suppression"),
        ('signal = "B0"', 'signal = "B0"\ncontinuum.suppression = "a.npz"', "train-continuum"),
        ('signal = "B0"', 'signal = "B0"\nwindow.delta_e = [0.1, 0.2]', "lies outside"),
    ],
)
def test_mistakes_name_the_file_and_the_cause(old, new, message, tmp_path):
    (tmp_path / "my.toml").write_text(GOOD.replace(old, new, 1))
    with pytest.raises(y4s.InputError, match=f"my.toml.*{message}"):
        open_selection(tmp_path / "my.toml")


def test_a_file_from_windows(tmp_path):
    (tmp_path / "my.TOML").write_text(GOOD, encoding="utf-8-sig", newline="\r\n")
    assert open_selection(tmp_path / "my.TOML").selection.lists == parse_selection("", GOOD, species()).lists


WORDS = st.sampled_from(
    ["B0", "D+", "D-", "K+", "K-", "pi+", "pi-", "pi0", "gamma", "nu_e", "K_L0", "pi+:a", ":"]
)
LINES = st.lists(WORDS, max_size=4).map(lambda words: f'"{" ".join(words)}"')
VALUES = st.one_of(
    LINES, LINES.map("[{}]".format), st.sampled_from(["1", "true", "[]", "[1, 2]", "{}", "[[1]]", "-1"])
)
KEYS = st.sampled_from(["decays", "mass", "min_pid", "max_chi2", "signal", "window", "mass_difference"])


@given(
    st.integers(0, 8),
    st.one_of(st.builds("{} = {}".format, KEYS, VALUES), WORDS.map('["{}"]'.format)),
    st.booleans(),
)
def test_any_edit_gives_a_selection_or_a_message(place, line, replaces):
    lines = GOOD.splitlines()
    lines[place : place + replaces] = [line]
    with contextlib.suppress(y4s.InputError, tomllib.TOMLDecodeError):
        selection = parse_selection("my.toml", "\n".join(lines), species())
        assert compile_selection(selection).channels["n_daughters"].min() >= 2


def test_a_final_state_that_both_flavours_reach_comes_once(tmp_path):
    d0 = alias_pair("MyD0", "D0", "Myanti-D0", "anti-D0") + block("MyD0", "0.5 K+ K- PHSP", "0.5 K- pi+ PHSP")
    (tmp_path / "a.dec").write_text(d0 + "CDecay Myanti-D0\n" + signal("1 Myanti-D0 pi+ pi- PHSP"))
    events = y4s.generate(
        tmp_path / "a.dec", 300, seed=1, reconstruct=tmp_path / "a.dec", all_candidates=True
    )
    right = events[events.is_signal]
    assert len(set(right.event.tolist())) == len(right) > 50
    assert ak.all((right.sig.flavour == 0) == (right.sig.d1_channel == 0))


def test_a_candidate_that_two_channels_of_one_flavour_give_keeps_it(tmp_path):
    text = 'signal = "B+"\n"B+".decays = ["anti-D0 pi+", "D0 pi+"]\nD0.decays = "pi+ pi-"'
    (tmp_path / "a.toml").write_text(text)
    events = y4s.generate("d0-pi", 300, seed=1, reconstruct=tmp_path / "a.toml")
    assert len(events) > 30 and ak.all(events.sig.flavour == events.sig.charge)


def test_a_decay_file_gives_a_selection_that_can_be_saved(tmp_path, run_y4s, monkeypatch):
    """With a K0, particles that the master table decays, a Λ, and a channel that cannot be rebuilt."""
    monkeypatch.chdir(tmp_path)
    lines = "0.4 phi K0 PHSP", "0.2 eta' K_S0 PHSP", "0.3 anti-Lambda0 p+ pi- PHSP", "0.1 tau+ tau- PHSP"
    (tmp_path / "a.dec").write_text(MIXING + block("B0sig", *lines) + "CDecay anti-B0sig\n")
    status, text, _ = run_y4s("check", "a.dec", "--selection")
    assert status == 0 and "# Left out: B0 -> tau+ tau-" in text and text in run_y4s("check", "a.dec")[1]
    (tmp_path / "a.toml").write_text(text)
    assert run_y4s("check", "a.toml")[:2] == (0, "a.toml is a valid selection.\n")
    events = y4s.generate("a.dec", 3000, seed=1, reconstruct="a.toml")
    right = events[events.is_signal]
    assert set(right.sig.channel.tolist()) == {0, 1, 2} and ak.mean(right.in_signal_region) > 0.85
    assert ak.mean(events.is_signal) > 0.7


@pytest.mark.parametrize("line", ["K_S0 pi0", "a_1- pi+", "anti-D0 eta", "rho0 K*0", "D_2*- pi+"])
def test_the_derived_cuts_on_the_momentum_lose_no_candidate(line, tmp_path):
    """Each daughter is slowest when it flies against a fast and light B, and both are heavy."""
    (tmp_path / "a.dec").write_text(signal(f"1 {line} PHSP"))
    selection = open_selection(tmp_path / "a.dec").selection
    window = selection.options.window
    entries = [selection.lists[name] for name in selection.lists["B0"].channels[0].daughters]
    cuts = [entry.channels[0].cuts if entry.channels else entry.cuts for entry in entries]
    masses = [(getattr(c, "mass", None) or [e.species.mass])[-1] for c, e in zip(cuts, entries, strict=True)]
    energy, momentum = 5.29 + window.delta_e[0], np.sqrt(5.29**2 - window.mbc[0] ** 2)
    mass = np.sqrt(energy**2 - momentum**2)
    for each, own, other in zip(cuts, masses, masses[::-1], strict=True):
        at_rest = (mass**2 + own**2 - other**2) / (2 * mass)
        slowest = (energy * np.sqrt(at_rest**2 - own**2) - momentum * at_rest) / mass
        assert each.min_p_cms < slowest - 0.05
    assert max(each.min_p_cms for each in cuts) > 1.0


def test_pair_masses_keep_the_order_of_the_b0s_line(tmp_path):
    """The B̄0's daughters come in the other order, and the K_S from a K0."""
    (path := tmp_path / "a.dec").write_text(signal("1 K0 pi+ pi- PHSP"))
    events = y4s.generate(path, 400, seed=1, daughters=True, keep="mc")
    events = events[np.isfinite(events.sig.m12)]
    own = events.mc[events.mc.mother == 1]
    kaon, plus = (own.p4[wanted][:, 0] for wanted in (abs(own.pdg) == 311, own.pdg == 211))
    assert set(events.sig.pdg.tolist()) == {511, -511} and len(events) > 40
    assert np.quantile(abs(events.sig.m12 - (kaon + plus).mass), 0.8) < 0.03
    squares = events.sig.m12**2 + events.sig.m13**2 + events.sig.m23**2
    np.testing.assert_allclose(squares, 5.27972**2 + 0.497611**2 + 2 * 0.13957**2, rtol=1e-5)
