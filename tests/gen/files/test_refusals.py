"""Files that would give other events than they ask for, and the causes of failed events."""

import pytest
from decay_text import MIXING, alias_pair, block, generator, plan, signal

from y4s.core.errors import InputError
from y4s.gen.failures import failure_cause
from y4s.gen.files.opening import decay_source
from y4s.gen.pair.refusals import refuse_misleading

PI0 = block("pi0", "1 gamma gamma PHSP")
B_S = alias_pair("Bs", "B_s0", "anti-Bs", "anti-B_s0") + block("Bs", "1 K+ K- PHSP")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (block("Upsilon(5S)", "1 B_s0 anti-B_s0 VSS") + PI0, r":1: .*Upsilon\(5S\).*are not simulated"),
        (block("Upsilon", "1 mu+ mu- VLL") + block("Upsilon(3S)", "1 Upsilon pi0 PHSP"), r":4: .*3S"),
        (B_S + PI0, r":4: .*block for Bs.*are not simulated"),
        (block("B0sig", "1 K+ pi- PHSP") + PI0, r":1: .*write one that leads to B0sig"),
        (block("Upsilon(5S)", "1 B+ B- VSS") + block("B+", "1 pi+ pi0 PHSP"), r":1: .*not simulated"),
        ("Alias X D0\n" + block("X", "1 K- pi+ PHSP") + PI0, r":2: .*write one for vpho"),
        (block("B_s0", "1 K+ K- PHSP") + PI0, r":1: .*block for B_s0.*are not simulated"),
        ("noPhotos\n" + block("anti-B_s0", "1 K+ K- PHSP"), r":2: .*block for anti-B_s0.*are not simulated"),
        (block("Lambda_b0", "1 p+ K- PHSP"), r"(?s)my.dec changes nothing.*no decay reaches Lambda_b0"),
        ("Define dm 0.3e12\n", r"(?s)changes nothing.*gen.delta_m sets"),
        ("Alias X D0\nParticle X 1.8\n", "changes nothing"),
        ("Particle Upsilon(4S) 10.86\n", "changes nothing"),
        ("Particle B0sig 5.28 4e-13\n" + signal("1 K+ pi- PHSP"), r":1: .*gen.tau_b0=1.646"),
        ("Particle B- 5.28 1e-12\n", r":1: .*gen.tau_bplus=0.6582"),
    ],
)
def test_a_file_that_misses_its_aim_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        refuse_misleading(plan(text))


@pytest.mark.parametrize(
    "text",
    [
        "# generic events\nEnd\n",
        "noPhotos\n",
        PI0 + block("Lambda_b0", "1 p+ K- PHSP"),
        "Particle K+ 0.5\n",
        MIXING + B_S,
        "Particle B0 5.28 4.355e-13\n",  # the width of its usual lifetime
    ],
)
def test_a_file_with_some_effect_runs(tmp_path, text):
    assert not generator(tmp_path, text).generate(1, 0, 5)[1]["gen_status"].any()


@pytest.mark.parametrize("name", ["y5s", "Upsilon(3S)", "bs-jpsi-k"])
def test_another_resonance_gets_no_neighbour_as_a_suggestion(name):
    with pytest.raises(InputError, match="not simulated") as caught:
        decay_source(name)
    assert "Did you mean" not in str(caught.value)


def spin_chain(length):
    """Each step leaves one more polarised vector waiting."""
    text = "Alias V rho0\nParticle V 0.1 0\n" + block("V", "1 e+ e- VLL")
    text += "".join(f"Alias W{i} rho0\nParticle W{i} {4 - 0.3 * i} 0\n" for i in range(length + 1))
    text += "".join(block(f"W{i}", f"1 V W{i + 1} HELAMP" + " 1 0" * 7) for i in range(length))
    return text + block(f"W{length}", "1 e+ e- VLL") + signal("1 V W0 SVV_HELAMP 1 0 1 0 1 0")


def test_a_spin_chain_runs_up_to_the_limit_and_is_refused_beyond(tmp_path):
    assert not generator(tmp_path, spin_chain(4)).generate(1, 0, 20)[1]["gen_status"].any()
    with pytest.raises(InputError, match="2,187 spin states; the limit is 2,048"):
        generator(tmp_path, spin_chain(5))


def test_a_failed_event_has_a_cause(tmp_path):
    upsilon = block("Upsilon(4S)", "1 B0sig B0 VSS_MIX 0.5")
    _, truth = generator(tmp_path, signal("1 K+ pi- PHSP", upsilon=upsilon)).generate(1, 0, 2)
    assert "Δm near 0" in failure_cause(int(truth["gen_status"][0]))
