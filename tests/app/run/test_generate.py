import os
import subprocess
import sys

import awkward as ak
import numpy as np
import pytest
from samples import assert_same_events

import y4s

EVERYTHING = ["mc", "tracks", "hits"]
BUILT_IN = "generic jpsi-ks jpsi-kl jpsi-kstar0 jpsi-k d-pi dstar-pi dstar-rho d0-pi dstar-lnu".split()
NEVER_MIXES = """Decay Upsilon(4S)
0.5 B0 B0 VSS_MIX 1e3;
0.5 anti-B0 anti-B0 VSS_MIX 1e3;
Enddecay
End
"""


@pytest.fixture(scope="module")
def events():
    return y4s.generate("jpsi-ks", 3000, seed=1, threads=1, keep=EVERYTHING)


def test_columns_are_those_of_the_manual(events):
    side = "pdg t_true x_true y_true z_true x y z z_err chi2 ndf n_tracks xi xi_marginal h".split()
    helix = "d0 phi0 omega z0 tan_lambda".split()
    assert events.fields[:10] == "event status selected dt dt_err dt_true q r w dw".split()
    assert {*side, "found", "mode", "charge", "flavour", "mbc", "delta_e", "cos_theta"} <= set(
        events.sig.fields
    )
    assert {*side, "has_lepton", "n_pruned"} <= set(events.tag.fields)
    assert events.mc.fields == "pdg mother e px py pz x y z t".split()
    assert {
        *helix,
        *(f"{name}_true" for name in helix),
        "cov00",
        "cov43",
        "mc",
        "n_rphi",
        "n_z",
        "vertex",
    } <= set(events.tracks.fields)
    assert events.event.to_list() == list(range(3000))
    assert ak.all(events.selected == (events.status == 0))


@pytest.mark.parametrize(("threads", "chunk_size"), [(1, 137), (2, None), (3, 1001)])
def test_threads_and_chunks_change_nothing(events, threads, chunk_size):
    chunks = y4s.iterate("jpsi-ks", 3e3, seed=1, threads=threads, chunk_size=chunk_size, keep=EVERYTHING)
    assert_same_events(ak.concatenate(list(chunks)), events)


@pytest.mark.parametrize("number", [0, 999, 2345])
def test_one_event_can_be_made_alone(events, number):
    alone = y4s.generate("jpsi-ks", 1, seed=1, first_event=number, keep=EVERYTHING)
    assert_same_events(alone, events[number : number + 1])


def test_a_status_compares_with_its_column(events):
    assert ak.all((events.status == y4s.Status.SELECTED) == events.selected)


def test_kept_lists_and_stage_change_no_event(events):
    plain = y4s.generate("jpsi-ks", 3000, seed=1)
    assert_same_events(plain, events[plain.fields])
    generated = y4s.generate("jpsi-ks", 3000, seed=1, stage="gen")
    assert_same_events(generated[["dt_true", "mc"]], events[["dt_true", "mc"]])
    assert "dt" not in generated.fields


@pytest.mark.parametrize("seed", [2, 1 + 2**32, 2**63 - 1])
def test_another_seed_gives_other_events(events, seed):
    assert not np.isin(
        y4s.generate("jpsi-ks", 100, seed=seed).dt_true.to_numpy(), events.dt_true.to_numpy()
    ).any()


def test_a_drawn_seed_is_stored():
    drawn = y4s.generate("jpsi-ks", 20)
    assert_same_events(y4s.generate("jpsi-ks", 20, seed=y4s.describe(drawn)["seed"]), drawn)
    assert y4s.describe(y4s.generate("jpsi-ks", 1))["seed"] != y4s.describe(drawn)["seed"]


def test_stored_description_remakes_the_sample(tmp_path):
    events = y4s.generate("d-pi", 50, seed=4, settings={"gen.tau_b0": 1.2, "detector.tails": False})
    made = y4s.describe(events)
    (tmp_path / "again.dec").write_text(made["decay_text"], encoding="utf-8")
    assert_same_events(y4s.generate(tmp_path / "again.dec", 50, seed=4, settings=made["settings"]), events)


@pytest.mark.parametrize("decay", BUILT_IN)
def test_every_built_in_decay_runs_through_the_chain(decay):
    events = y4s.generate(decay, 1000, seed=3)
    selected = events[events.selected]
    assert len(selected) > (0 if decay == "generic" else 20)
    for column in (selected.dt, selected.dt_err, selected.sig.z_err, selected.tag.z_err, selected.w):
        assert np.isfinite(column.to_numpy()).all()
    assert np.median(abs(selected.dt - selected.dt_true).to_numpy()) < 1.0
    assert np.isnan(events.tag.z[events.tag.n_tracks == 0].to_numpy()).all()


def test_without_secondary_lifetimes_only_displaced_tracks_move_the_tag_vertex(events):
    special = y4s.generate(
        "jpsi-ks", 3000, seed=1, keep=EVERYTHING, settings={"gen.secondary_lifetimes": False}
    )
    assert_same_events(special.mc[["pdg", "mother", "e", "px"]], events.mc[["pdg", "mother", "e", "px"]])

    def uses_prompt_tracks_only(sample):
        used = sample.tracks.mc[sample.tracks.vertex == 2]
        return used, ak.all(events.mc.z[used] == events.tag.z_true, axis=1) & (ak.num(used) > 0)

    (nominal_tracks, prompt), (special_tracks, _) = map(uses_prompt_tracks_only, (events, special))
    same = prompt & [a == b for a, b in zip(nominal_tracks.to_list(), special_tracks.to_list(), strict=True)]
    assert ak.sum(same) > 20
    assert ak.all(events.tag.z[same] == special.tag.z[same])
    assert ak.mean(events.tag.z[~prompt] != special.tag.z[~prompt]) > 0.9


def test_particles_work_with_vector(events):
    upsilon, b_pair = events.mc.p4[:, 0], events.mc.p4[:, 1] + events.mc.p4[:, 2]
    np.testing.assert_allclose(b_pair.mass, upsilon.mass, rtol=1e-9)
    assert ak.mean(upsilon.p / upsilon.mass) == pytest.approx(0.425, abs=0.001)
    assert events.mc[0, 1].p4.px == events.mc.px[0, 1]
    assert ak.all(events.mc.position.x == events.mc.x)


def test_plain_python_agrees_with_the_compiled_chain(tmp_path):
    count = 60
    arguments = ["generate", "generic", "-n", str(count), "--seed", "7", "--keep", "mc,tracks,hits"]
    command = [sys.executable, "-m", "y4s", *arguments, "-o", tmp_path / "a.root"]
    subprocess.run(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True)
    expected = y4s.generate("generic", count, seed=7, keep=EVERYTHING)
    assert_same_events(y4s.read(tmp_path / "a.root"), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"n_events": 0}, "number of events"),
        ({"n_events": 2.5}, "whole number"),
        ({"n_events": float("nan")}, "whole number"),
        ({"n_events": 10**13}, "number of events"),
        ({"seed": -1}, "seed"),
        ({"seed": 2**63}, "seed"),
        ({"first_event": -1}, "first_event"),
        ({"threads": 0}, "threads"),
        ({"stage": "reco"}, "stage"),
        ({"keep": ["track"]}, "Did you mean 'tracks'"),
        ({"keep": ["hits"], "stage": "gen"}, "before the detector"),
        ({"detector": "belle-svd"}, "Did you mean 'belle-svd"),
        ({"decay": "jpsi-kss"}, "jpsi-ks"),
    ],
)
def test_mistakes_are_named(arguments, cause):
    with pytest.raises(y4s.InputError, match=cause):
        y4s.generate(**{"decay": "jpsi-ks", "n_events": 10} | arguments)


@pytest.mark.parametrize("output", ["a.root", "shards/"])
def test_a_run_in_which_every_event_fails_is_an_error(run_y4s, tmp_path, output):
    (decay := tmp_path / "still.dec").write_text(NEVER_MIXES)
    status, _, error = run_y4s("generate", decay, "-n", 3, "--seed", 1, "-o", f"{tmp_path}/{output}")
    assert status == 1 and "failed in every event" in error and "Δm near 0" in error
    assert not (tmp_path / "a.root").exists()
    for call in y4s.generate, lambda *arguments, **options: list(y4s.iterate(*arguments, **options)):
        with pytest.raises(y4s.GenerationError, match="Δm near 0"):
            call(decay, 3, seed=1, stage="gen")


def test_a_run_that_selects_nothing_says_why(tmp_path):
    options = {"seed": 1, "settings": {"vertexing.max_dt": 1e-9}}
    for call in (
        lambda: y4s.generate("jpsi-ks", 100, **options),
        lambda: list(y4s.iterate("jpsi-ks", 100, chunk_size=30, **options)),
        lambda: y4s.produce("jpsi-ks", 100, tmp_path / "a.root", selected_only=True, **options),
        lambda: y4s.produce("jpsi-ks", 100, tmp_path / "shards", selected_only=True, **options),
    ):
        with pytest.warns(y4s.Y4SWarning, match=r"No event of 100 is selected: .*\|Δt\| is too large"):
            call()
