from pathlib import Path

import numpy as np
import pytest
import vector

from y4s.core.candidates import Candidates
from y4s.core.maths.helix import OMEGA, alpha_of
from y4s.core.measured import TRACK
from y4s.core.records import PARTICLE, Jagged
from y4s.settings import load_settings
from y4s.tagging.charm.inputs import KINDS, VARIABLES, ranked_inputs, tagging_kinds
from y4s.tagging.charm.performance import CharmPerformance
from y4s.tagging.charm.tagger import CharmTagger, log_odds
from y4s.vertexing.reconstruction import Vertexed
from y4s.vertexing.status import Role

BEAMS, FIELD = load_settings("belle2").beams, 1.5


def random_events():
    rng = np.random.default_rng(1)
    offsets = np.cumsum([0, *rng.integers(0, 12, 60)])
    tracks, n = np.zeros(offsets[-1], TRACK), offsets[-1]
    tracks["charge"], tracks["identity"] = rng.choice([-1, 1], n), rng.choice([11, 211, 321, 2212], n)
    roles = rng.choice([Role.SIGNAL_VERTEX, Role.CONTINUUM], n, p=[0.2, 0.8])
    pt, (d0, z0, tan_lambda), phi = rng.uniform(0.1, 2, n), rng.normal(size=(3, n)), rng.uniform(-3.1, 3.1, n)
    tracks["helix"].T[:] = 0.7 * d0, phi, tracks["charge"] / (alpha_of(FIELD) * pt), 2 * z0, 0.5 * tan_lambda
    signal = rng.normal(size=(3, 60))
    signal[:, 5] = np.nan
    tracks["pid"] = rng.dirichlet(np.ones(5), n)
    events = Candidates(np.arange(60), None, None, None)
    return (
        Vertexed(events, Jagged(tracks, offsets), None, Jagged(roles, offsets), {}),
        signal,
        (pt, d0, z0, tan_lambda, phi),
    )


def test_the_conjugate_event_gets_the_opposite_tag():
    vertexed, signal, _ = random_events()
    one = ranked_inputs(vertexed, signal, BEAMS, FIELD)
    vertexed.tracks.rows["charge"] *= -1
    vertexed.tracks.rows["helix"][:, OMEGA] *= -1
    other = ranked_inputs(vertexed, signal, BEAMS, FIELD)
    tagger = CharmTagger.load("charm-belle2")
    assert not np.allclose(tagger.trees.score(one.inputs), -tagger.trees.score(other.inputs), atol=0.1)
    score = log_odds(tagger.trees, one)
    assert np.array_equal(score, -log_odds(tagger.trees, other))
    assert np.array_equal(score == 0, (one.tracks < 0).all(axis=0)) and score[5] == 0


def test_the_inputs_are_those_of_a_plain_calculation():
    vertexed, signal, (pt, d0, z0, tan_lambda, phi) = random_events()
    found, (tracks, offsets) = ranked_inputs(vertexed, signal, BEAMS, FIELD), vertexed.tracks

    total = vector.obj(**dict(zip(["E", "px", "py", "pz"], BEAMS.momentum, strict=True)))
    expected = {name: np.full(60, np.nan) for name in VARIABLES}
    for event in set(range(60)) - {5}:
        px, py, pz = signal[:, event]
        d = vector.obj(px=px, py=py, pz=pz, mass=1.86484).boostCM_of_p4(total)
        for charge, sign in (1, "+"), (-1, "-"):
            lab = {
                i: vector.obj(pt=pt[i], phi=phi[i], pz=0.5 * pt[i] * tan_lambda[i], mass=0.13957039)
                for i in range(offsets[event], offsets[event + 1])
                if tracks[i].charge == charge and vertexed.roles.rows[i] == Role.CONTINUUM
                if abs(0.7 * d0[i]) < 1 and abs(2 * z0[i]) < 3
            }
            sines = {i: np.sin(p.boostCM_of_p4(total).deltaangle(d)) for i, p in lab.items()}
            for rank, i in enumerate(sorted(lab, key=sines.get)[:3], 1):
                expected[f"delta_r_{rank}{sign}"][event] = lab[i].boostCM_of_p4(total).deltaR(d)
                expected[f"pion_minus_kaon_{rank}{sign}"][event] = {211: 1, 321: -1}.get(
                    tracks[i].identity, 0
                )
                expected[f"pid_pion_minus_kaon_{rank}{sign}"][event] = tracks[i].pid[2] - tracks[i].pid[3]
                if rank == 1:
                    expected[f"recoil_mass_1{sign}"][event] = (total - lab[i]).mass
    assert len(VARIABLES) == 20
    np.testing.assert_allclose(found.inputs, list(expected.values()), rtol=1e-5)


@pytest.mark.parametrize(
    ("track", "kind"),
    [(5, KINDS[0]), (7, KINDS[1]), (9, "muon"), (11, "kaon"), (12, "other pion"), (3, None), (-1, None)],
)
def test_a_track_is_named_by_its_ancestors(track, kind):
    particles = np.zeros(13, PARTICLE)
    particles["pdg"] = 10022, 413, -413, 321, 421, 211, -421, -211, 323, 13, -14, 321, 211
    particles["mother"] = -1, 0, 0, 0, 1, 1, 2, 2, 6, 6, 6, 8, 8
    tracks = np.zeros(1, TRACK)
    tracks["mc"] = track
    events = Jagged(particles, np.array([0, 13])), Jagged(tracks, np.array([0, 1]))
    found = tagging_kinds(*events, np.array([[0], [-1]]), np.array([4]))
    assert [name for name in KINDS if found[name][0]] == ([kind] if kind else [])


def test_the_performance_returns_known_rates():
    rng, n = np.random.default_rng(2), 200_000
    flavour = rng.choice([-1, 1], n)
    tagged, wrong = rng.random(n) < 0.9 + 0.02 * flavour, rng.random(n) < 0.2 - 0.015 * flavour
    columns = {"q": tagged * flavour * (1 - 2 * wrong), "r": np.full(n, 0.6), "sig_pdg": 421 * flavour}
    found = CharmPerformance.by_truth(columns | dict.fromkeys(KINDS, ~wrong), [])
    expected = {"efficiency": 0.9, "efficiency_difference": 0.04, "w": 0.2, "dw": -0.03, "power": 0.9 * 0.36}
    for name, value in expected.items():
        measured = getattr(found, name)
        assert abs(measured.value - value) < 3 * measured.error < 0.01
    assert found.groups["kaon"].dilution.value == 1 and found.groups["none of these"].dilution.value == -1


def test_a_stored_tagger_of_format_2_reads_the_likelihoods():
    tagger, (vertexed, signal, _) = (
        CharmTagger.load(Path(__file__).with_name("format-2.npz")),
        random_events(),
    )
    before = log_odds(tagger.trees, ranked_inputs(vertexed, signal, BEAMS, FIELD))
    assert before[:3] == pytest.approx([-2.4957, 2.9371, 1.5393], abs=1e-4)
    vertexed.tracks.rows["pid"] = vertexed.tracks.rows["pid"][:, ::-1]
    assert np.mean(log_odds(tagger.trees, ranked_inputs(vertexed, signal, BEAMS, FIELD)) != before) > 0.5
