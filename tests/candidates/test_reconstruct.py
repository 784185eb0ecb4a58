"""Samples whose candidates come from a selection."""

import copy
import functools
import itertools
import re
from dataclasses import replace
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import vector
from samples import assert_same_events, columns_of
from scipy.special import eval_legendre

import y4s
from y4s import Source
from y4s.run.chain import Chain, simulate_together
from y4s.run.job import make_job
from y4s.samples.buffers import joined_tables

pytestmark = pytest.mark.filterwarnings("ignore::y4s.Y4SWarning")
PAGE = Path(__file__).parents[2] / "docs" / "selections.md"


@functools.cache
def sample(decay, n_events=4000, **options):
    return y4s.generate(decay, n_events, **{"seed": 1, "reconstruct": decay} | options)


def edited(folder, name, *changes):
    text = y4s.selection_text(name)
    for old, new in changes:
        assert re.search(old, text)
        text = re.sub(old, new, text, count=1)
    (folder / "my.toml").write_text(text)
    return folder / "my.toml"


@pytest.mark.parametrize("decay", ["jpsi-ks", "jpsi-kl", "dstar-rho"])
def test_scrambling_the_truth_changes_nothing(decay):
    chain = Chain(make_job(decay, 1, seed=1, reconstruct=decay, all_candidates=True))
    block, rng = chain.run(range(600)), np.random.default_rng(1)
    measured = copy.deepcopy(block.measured)
    for rows, _ in measured.tracks, measured.photons, measured.klongs:
        rows["mc"] = rng.permutation(rows["mc"])
    measured.tracks.rows["helix_true"] = np.nan
    truth = {name: rng.permutation(column) for name, column in block.truth.items()}
    particles = block.particles._replace(rows=np.zeros_like(block.particles.rows))
    again = replace(block, particles=particles, truth=truth, measured=measured, columns={})
    for stage in chain.stages[1:]:
        again = stage(again)
    labels = {"is_signal", "source", "sig_pdg", "tag_pdg", "sig_mode", "sig_mc"}
    assert (
        block.columns["is_signal"].any() and not again.columns["is_signal"].any() and block.columns["q"].any()
    )
    for name in block.columns.keys() - labels:
        if not name.endswith("_true"):
            np.testing.assert_array_equal(again.columns[name], block.columns[name], name)


def test_the_order_of_the_tracks_does_not_choose_the_best():
    """The detector lists the signal's tracks first, so their order knows the truth."""
    chain = Chain(make_job("dstar-rho", 1, seed=1, reconstruct="dstar-rho"))
    block = chain.run(range(1500))
    tracks, photons = (
        each._replace(
            rows=each.rows[
                np.concatenate([np.arange(*ends)[::-1] for ends in itertools.pairwise(each.offsets)])
            ]
        )
        for each in (block.measured.tracks, block.measured.photons)
    )
    again = replace(block, measured=replace(block.measured, tracks=tracks, photons=photons))
    for stage in chain.stages[1:]:
        again = stage(again)
    assert (block.columns["n_candidates"] > 1).sum() > 10
    # Nor does it say which of two photons or pions is the first daughter.
    for name in "sig_d1_p", "sig_d1_d2_d1_p", "sig_d1_d2_cos_helicity", "sig_d2_d1_d2_p":
        np.testing.assert_allclose(again.columns[name], block.columns[name], rtol=1e-5, err_msg=name)


@pytest.mark.parametrize("decay", ["jpsi-ks", "jpsi-kl", "dstar-pi", "dstar-lnu"])
def test_a_right_candidate_is_the_one_that_truth_assigns(decay):
    found, true = sample(decay), y4s.generate(decay, 4000, seed=1, daughters=True)
    found = found[found.is_signal & (found.sig.mc == 1)]
    ours, theirs = columns_of(found), columns_of(true[found.event])
    # A particle can leave two tracks or clusters, and the selection may take the other.
    same = np.isclose(ours[".r2"], theirs[".r2"], atol=0) & np.isclose(
        ours[".cos_thrust"], theirs[".cos_thrust"]
    )
    same &= np.isclose(ours[".sig.d2_p"], theirs[".sig.d2_p"])
    assert len(found) > 150 and same.mean() > 0.97
    assert {".sig.d1_mass", ".sig.d1_channel", ".sig.d1_cos_helicity", ".dt", ".q", ".r"} < theirs.keys()
    for name in theirs:
        close = np.isclose(ours[name], theirs[name], rtol=1e-3, atol=1e-3, equal_nan=True)
        assert close[same].all(), name


def test_threads_chunks_and_shards_change_nothing(tmp_path, run_y4s):
    options = {"seed": 1, "reconstruct": "d0-pi", "all_candidates": True, "keep": "mc,tracks"}
    whole = y4s.generate("d0-pi", 2500, threads=1, **options)
    assert_same_events(
        ak.concatenate(list(y4s.iterate("d0-pi", 2500, threads=2, chunk_size=333, **options))), whole
    )
    flags = "--reconstruct d0-pi --all-candidates --keep mc,tracks --seed 1 -n 2500 --shard-size 1249".split()
    status, printed, _ = run_y4s("generate", "d0-pi", *flags, "-o", tmp_path / "shards")
    assert status == 0 and "no anti-D0 passes its cuts" in printed
    stored = y4s.read(tmp_path / "shards")
    assert_same_events(stored, whole)
    assert (
        y4s.describe(stored)["outcomes"]
        == y4s.describe(whole)["outcomes"]
        == y4s.info(tmp_path / "shards").outcomes
    )
    assert sum(y4s.describe(whole)["outcomes"].values()) == 2500 and y4s.describe(whole)["seed"] == 1
    assert "outcomes" not in y4s.describe(whole[1:])
    # Each row has the tracks of its event, with its own roles.
    n_own = ak.sum(whole.tracks.role <= y4s.Role.SIGNAL_VERTEX, axis=1)
    assert ak.all(n_own == np.array([3, 3, 5])[whole.sig.d1_channel])


@pytest.mark.parametrize("name", ["a.root", "a.parquet"])
def test_a_sample_without_candidates(name, tmp_path):
    with pytest.warns(y4s.Y4SWarning, match="no J/psi passes"):
        y4s.produce("d-pi", 5, tmp_path / name, seed=1, reconstruct="jpsi-ks", keep="tracks")
    assert len(y4s.read(tmp_path / name)) == 0 and sum(y4s.info(tmp_path / name).outcomes.values()) == 5


def test_several_selections_in_one_pass():
    chains = [Chain(make_job("dstar-pi", 1, seed=1, reconstruct=name)) for name in ("dstar-pi", "d0-pi")]
    for chain, table in zip(chains, simulate_together(chains, range(1000)), strict=True):
        alone = joined_tables(chain.chunks(range(1000), 1, 300))
        assert table.n_rows and table.outcomes == alone.outcomes
        np.testing.assert_equal(table.flat, alone.flat)


@pytest.mark.parametrize("source", ["generic", "jpsi-ks", "dstar-lnu"])
def test_a_skim_changes_no_row_and_no_cut_flow(source, tmp_path):
    """The last selection has electrons that pass their cut only with the photons that they radiated."""
    muons, fast = (r'.*"mu\+ mu-".*\n', ""), (r'(?s)\["mu\+"\].*', "min_p_cms = 1.5")
    selections = "jpsi-ks", "jpsi-kl", "d0-pi", "dstar-lnu", edited(tmp_path, "jpsi-ks", muons, fast)
    options = {"seed": 1, "all_candidates": True, "keep": "mc,photons,klongs,hits"}
    chains = [Chain(make_job(source, 1, reconstruct=each, **options)) for each in selections]
    events = range(7, 6007 if source == "generic" else 1007)
    for own in chains[:1], chains[-1:], chains:
        summary = own[0].generator.summary
        summary["has_signal"] = False
        skimmed = simulate_together(own, events)
        summary["has_signal"] = True
        for table, plain in zip(skimmed, simulate_together(own, events), strict=True):
            assert table.outcomes == plain.outcomes
            np.testing.assert_equal((table.flat, table.lists), (plain.flat, plain.lists))
    assert sum(table.n_rows for table in skimmed) > 5


def test_the_best_candidate_comes_first_and_ignores_the_vertices():
    every, best = sample("dstar-rho", all_candidates=True), sample("dstar-rho")
    assert_same_events(every[every.candidate == 0], best)
    assert ak.all(best.n_candidates == np.unique(every.event.to_numpy(), return_counts=True)[1])
    several = every[every.n_candidates > 1]
    assert ak.mean(several.is_signal[several.candidate == 0]) > ak.mean(
        several.is_signal[several.candidate > 0]
    )
    # Other vertices, and other vertex cuts, leave the choice alone.
    settings = {"vertexing.ip_offset": [0, 0, 0.5], "vertexing.max_dt": 1.0, "tagging.tagger": "table"}
    moved = y4s.generate("dstar-rho", 4000, seed=1, reconstruct="dstar-rho", settings=settings)
    _, here, there = np.intersect1d(best.event.to_numpy(), moved.event.to_numpy(), return_indices=True)
    assert len(here) > 0.98 * len(best) and ak.mean(best.sig.d1_p[here] == moved.sig.d1_p[there]) > 0.99


def test_the_margin_of_the_window_loses_nothing(tmp_path):
    wide = edited(tmp_path, "d0-pi", (r"mbc = \[5.2,", "mbc = [5.0,"), (r"\[-0.2, 0.2\]", "[-0.6, 0.6]"))
    every = y4s.generate("d0-pi", 4000, seed=1, reconstruct=wide, all_candidates=True)
    inside = every[(every.sig.mbc > 5.2) & (abs(every.sig.delta_e) < 0.2)]
    assert len(inside) < len(every)
    assert sorted(inside.sig.mbc) == sorted(sample("d0-pi", all_candidates=True).sig.mbc)


def test_the_limit_on_combinations_is_counted(tmp_path):
    few = edited(tmp_path, "d0-pi", ("signal = ", "max_combinations = 150\nsignal = "))
    limited, outcomes = (
        (events := y4s.generate("d0-pi", 4000, seed=1, reconstruct=few)),
        y4s.describe(events)["outcomes"],
    )
    assert outcomes["over the limit of 150 combinations"] >= len(sample("d0-pi")) - len(limited) > 50
    assert y4s.describe(sample("d0-pi"))["outcomes"]["over the limit of 100,000 combinations"] == 0


def test_labels_of_a_signal_and_of_its_neighbours():
    events = sample("dstar-rho", all_candidates=True)
    right, wrong = events[events.is_signal], events[~events.is_signal]
    assert ak.all(right.source == Source.SIGNAL) and ak.all(wrong.source == Source.CROSS_FEED)
    assert ak.mean(right.in_signal_region) > 0.7 > 0.5 > ak.mean(wrong.in_signal_region)
    assert ak.all(right.sig.flavour == np.sign(right.sig.pdg))
    # B0 → D*− π+ without its slow pion is no B+ → D̄0 π+, but the other B may be one.
    for decay, selection, source in (
        ("dstar-pi", "d0-pi", Source.B0_PAIR),
        ("jpsi-k", "jpsi-kstar0", Source.BPLUS_PAIR),
    ):
        others = sample(decay, reconstruct=selection)
        assert len(others) > 10 and ak.all(others.source == source) and not ak.any(others.is_signal)


def test_either_b_of_a_generic_event_can_be_the_signal():
    """There the D0 decays through resonances, and the true values are those of the B that was found."""
    events = sample("generic", 40_000, reconstruct="d0-pi")
    right = events[events.is_signal & events.selected]
    assert set(right.sig.mc.tolist()) == {1, 2} and set(right.sig.d1_channel.tolist()) == {0, 1, 2}
    assert ak.all(right.sig.pdg == 521 * right.sig.charge) and ak.all(
        (right.sig.mode < 0) == (right.sig.mc == 2)
    )
    assert np.median(abs(right.dt - right.dt_true)[right.sig.mc == 2]) < 0.6 * np.median(
        abs(right.dt + right.dt_true)
    )


def test_the_continuum_has_the_columns_of_b_pairs():
    pytest.importorskip("pythia8mc")
    for decay, source in ("ccbar", Source.CCBAR), ("uds", Source.UDS):
        events = sample(decay, 6000, reconstruct="d0-pi")
        assert len(events) and events.type.content == sample("d0-pi").type.content
        assert ak.all(events.source == source) and ak.any(events.q != 0) and ak.all(np.isnan(events.dt_true))
    charm = sample("ccbar-kpi", 1000)
    right = charm[charm.is_signal]
    assert len(right) > 100 and abs(np.median(right.sig.mass) - 1.865) < 0.003
    assert ak.mean(right.q * right.sig.flavour) > 0.2


def test_hepmc_input(tmp_path):
    y4s.produce("jpsi-ks", 200, tmp_path / "a.hepmc", seed=1, stage="gen")
    events = y4s.generate(tmp_path / "a.hepmc", 200, seed=1, reconstruct="jpsi-ks")
    assert len(events) > 50 and ak.mean(events.is_signal) > 0.95


def test_a_drawn_tag_is_that_of_the_other_b():
    events = y4s.generate("d-pi", 2000, seed=1, reconstruct="d-pi", settings={"tagging.tagger": "table"})
    good = events[events.r > 0.875]
    assert ak.mean(good.q * np.sign(good.tag.pdg)) > 0.85


def test_angles_and_masses_are_the_true_ones():
    events = sample("jpsi-kstar0", 1500, keep="mc")
    mc = (events := events[events.is_signal & (events.sig.d1_channel == 1)]).mc
    mothers = abs(mc.pdg[mc.mother])
    is_own = (mc.mother[mc.mother] == 1) & (mc.mother > 2)

    def true(is_wanted):
        p = ak.firsts(mc[is_own & is_wanted])
        return vector.array({"E": p.e.to_numpy(), **{n: p[n].to_numpy() for n in ("px", "py", "pz")}})

    plus, minus, kaon, pion = (
        true(mc.pdg == -13),
        true(mc.pdg == 13),
        true(abs(mc.pdg) == 321),
        true((abs(mc.pdg) == 211) & (mothers == 313)),
    )
    psi, kstar = plus + minus, kaon + pion
    muon, x, kaon = (each.boostCM_of(psi).to_3D().unit() for each in (plus, kstar, kaon))
    y = (kaon - x * kaon.dot(x)).unit()
    expected = {
        "d2_mass": kstar.mass,
        "d1_p": psi.p,
        "d1_cos_helicity": -muon.dot(x),
        "cos_theta_tr": muon.dot(x.cross(y)),
        "phi_tr": np.arctan2(muon.dot(y), muon.dot(x)),
        "chi": np.arctan2(muon.dot(x.cross(y)), muon.dot(y)),
    }
    for name, values in expected.items():
        assert np.quantile(abs(events.sig[name].to_numpy() - values), 0.8) < 0.03, name


def test_flights_and_the_missing_neutrino():
    kshort, lepton = (events[events.is_signal].sig for events in (sample("jpsi-ks"), sample("dstar-lnu")))
    assert (
        np.median(kshort.d2_flight_significance) > 20
        and 0.2 < np.median(lepton.d1_d1_flight_significance) < 3
    )
    assert ak.mean(abs(lepton.cos_theta_by) < 1) > 0.9 and ak.all(abs(lepton.cos_theta_by) < 1.1001)


def test_event_shapes_by_their_definitions():
    chain = Chain(make_job("d-pi", 1, seed=1, reconstruct="d-pi"))
    block, (e, px, py, pz) = chain.run(range(250)), chain.job.settings.beams.momentum
    beams, agrees = vector.obj(E=e, px=px, py=py, pz=pz), []

    def thrust_axis(p):
        sums = np.array(list(itertools.product([1, -1], repeat=len(p)))) @ p
        return (longest := sums[np.argmax((sums**2).sum(axis=1))]) / np.linalg.norm(longest)

    for row, event in enumerate(block.candidates.event):
        tracks, photons = (
            rows[at[event] : at[event + 1]] for rows, at in (block.measured.tracks, block.measured.photons)
        )
        photons, pt = photons[photons["e"] > 0.1], 0.00299792458 * 1.5 / abs(tracks["helix"][:, 2])
        phi, slope = tracks["helix"][:, 1], tracks["helix"][:, 4]
        lab = {"px": pt * np.cos(phi), "py": pt * np.sin(phi), "pz": pt * slope}
        lab = {name: np.append(values, photons[name]) for name, values in lab.items()}
        cms = vector.array(lab | {"mass": np.append(tracks["mass"], 0 * photons["e"])}).boostCM_of(beams)
        owned, at = block.candidates.owns_track
        owned = np.append(owned[at[row] : at[row + 1]], np.zeros(len(photons), bool))[cms.p < 5.5]
        p, size = np.column_stack([cms.px, cms.py, cms.pz])[cms.p < 5.5], cms.p[cms.p < 5.5]
        weights = np.outer(size, size)
        r2 = (weights * eval_legendre(2, p @ p.T / weights)).sum() / weights.sum()
        assert block.columns["r2"][row] == pytest.approx(r2, abs=1e-5)
        if (~owned).sum() <= 13:
            exact = abs(thrust_axis(p[owned]) @ thrust_axis(p[~owned]))
            agrees.append(abs(block.columns["cos_thrust"][row] - exact) < 1e-4)
    assert len(agrees) > 30 and all(agrees)


def test_fit_of_candidates():
    every = y4s.generate("jpsi-ks", 12_000, seed=2, reconstruct="jpsi-ks", all_candidates=True)
    result = y4s.fit("cp", every)
    assert abs(result.values["S"] - 0.703) < 3 * result.errors["S"] < 0.15
    best = every[every.candidate == 0]
    assert len(best) < len(every) and result.n_events == ak.sum(best.selected & best.in_signal_region)
    assert "jpsi-ks" in result.inputs["resolution"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"all_candidates": True}, "Only a selection"),
        ({"reconstruct": "jpsi-ks", "stage": "gen"}, "stage 'full'"),
        ({"reconstruct": "d-pi", "settings": {"background.mode": "d-pi"}}, "finds its own"),
        ({"reconstruct": "jpsiks"}, "Did you mean 'jpsi-ks'"),
        ({"reconstruct": "generic"}, "forces no signal"),
        ({"reconstruct": ["jpsi-ks"]}, "built-in decay's name"),
    ],
)
def test_mistakes_in_the_options(options, message):
    with pytest.raises(y4s.InputError, match=message):
        y4s.generate("jpsi-ks", 1, **options)


def test_the_examples_of_the_docs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = PAGE.read_text(encoding="utf-8")
    Path("my.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    assert ak.mean(y4s.generate("dstar-pi", 1000, seed=1, reconstruct="my.toml").is_signal) > 0.6
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
