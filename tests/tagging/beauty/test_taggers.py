"""The trained taggers in the chain."""

import functools
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from samples import assert_same_events

import y4s
from y4s.core.records import Jagged
from y4s.run.chain import Chain
from y4s.run.job import make_job
from y4s.run.stages.tagging import BTagging, conditions_of
from y4s.settings import built_in_detectors, load_settings
from y4s.tagging import archive
from y4s.tagging.beauty.likelihood_ratio import ELECTRON_TAG, OTHER_TAG, charges
from y4s.tagging.beauty.rest import ELECTRON, KAON, PION, REST
from y4s.tagging.beauty.trained import KINDS, TrainedTaggers
from y4s.tagging.charm.tagger import CharmTagger

pytestmark = pytest.mark.filterwarnings("ignore::y4s.Y4SWarning")
EDITED = {"detector.tails": False}
FORCED_TAG = "Decay D0\n1.0 K- pi+ PHSP;\nEnddecay\nCDecay anti-D0\nEnd\n"


def chain_of(settings, decay="jpsi-ks", detector="belle-svd1"):
    return Chain(make_job(decay, 1, seed=1, settings=settings, detector=detector))


@functools.cache
def selected(detector):
    events = y4s.generate("jpsi-ks", 200_000, seed=2, detector=detector, threads=1)
    return events[events.selected]


def tagger_of(chain):
    return next(stage.tagger for stage in chain.stages if isinstance(stage, BTagging))


@pytest.mark.parametrize("detector", built_in_detectors())
def test_each_detector_ships_with_its_own_taggers(detector):
    conditions = conditions_of(load_settings(detector))
    assert conditions.is_made_for(TrainedTaggers.load(detector).about)
    assert conditions.is_made_for(CharmTagger.load(f"charm-{detector}").about)
    assert not conditions_of(load_settings(detector, overrides=EDITED)).is_made_for(
        TrainedTaggers.load(detector).about
    )


@pytest.mark.parametrize("decay, species", [("jpsi-ks", "B0"), ("jpsi-k", "B±")])
def test_w_is_true_and_the_power_is_as_documented(decay, species):
    found = y4s.evaluate_taggers(decay, 100_000, seed=4, threads=1)
    for kind, least in zip(KINDS, (0.28, 0.28, 0.20, 0.22), strict=True):
        each = found[f"{kind}, {species}"]
        assert least < each.power.value < 0.48
        assert np.sum(((each.w.value - each.stored_w) / each.w.error) ** 2) < 25
        assert np.sum((each.dw.value / each.dw.error) ** 2) < 25
    overconfident = found[f"product, {species}"]  # it takes its charges for independent
    assert np.sum(((overconfident.w.value - overconfident.eta) / overconfident.w.error) ** 2) > 50


@pytest.mark.parametrize(
    ("detector", "least", "most"),
    [("belle-svd1", 0.28, 0.34), ("belle2", 0.36, 0.43), ("belle2-run1", 0.36, 0.43)],
)
def test_the_default_tagger_has_the_published_power_and_a_true_w(detector, least, most):
    found = y4s.calibrate_tags(selected(detector))
    assert least < found.power.value < most
    assert np.all(abs(found.w.value - found.stored_w) < 0.005 + 3 * found.w.error)


TAGGERS = pytest.mark.parametrize(
    ("kind", "detector"), [*((kind, "belle-svd1") for kind in KINDS), ("network", "belle2")]
)


@TAGGERS
def test_tags_read_the_likelihoods(kind, detector):
    chain = chain_of({"tagging.tagger": kind}, detector=detector)
    block = chain.run(range(3000))
    flavour, tracks = np.sign(block.truth["tag_pdg"]), block.vertexed.tracks.rows
    tracks["pid"] = np.random.default_rng(1).permutation(tracks["pid"])
    blind = tagger_of(chain).tag(block.vertexed, flavour, 1, 0)
    assert np.mean(blind["q"] * blind["r"] * flavour) < 0.9 * np.mean(
        block.columns["q"] * block.columns["r"] * flavour
    )


@TAGGERS
def test_tags_ignore_the_truth_and_the_signal_and_turn_with_the_charges(kind, detector):
    chain, rng = chain_of({"tagging.tagger": kind}, "dstar-pi", detector), np.random.default_rng(1)
    block = chain.run(range(500))
    before = {name: block.columns[name] for name in ("q", "r", "w", "dw")}
    assert np.mean(before["q"] == np.sign(block.truth["tag_pdg"])) > 0.6
    candidates, tracks, photons, _, columns = block.vertexed

    def scrambled():
        shuffled = {name: v if name == "tag_n_tracks" else rng.permutation(v) for name, v in columns.items()}
        true_tags = rng.permutation(block.truth["tag_pdg"])
        return tagger_of(chain).tag(block.vertexed._replace(columns=shuffled), true_tags, 2, 77)

    for rows, name in (tracks.rows, "mc"), (tracks.rows, "helix_true"), (photons.rows, "mc"):
        rows[name] = rng.permutation(rows[name])
    tracks.rows["helix"][candidates.owns_track.rows] *= 2.0
    photons.rows["e"][candidates.owns_photon.rows] *= 2.0
    np.testing.assert_equal(scrambled(), before)
    tracks.rows["charge"] *= -1
    np.testing.assert_equal(scrambled(), before | {"q": -before["q"]})


def test_the_six_charges_of_a_known_event():
    rows = np.zeros(5, REST)
    momenta = np.array([[0, 0, 1.5], [0, 0.6, 0.8], [0.9, 0, 0], [0.2, 0, 0], [0, 0, -0.1]])
    rows["px"], rows["py"], rows["pz"] = momenta.T
    rows["p"], rows["lab"] = np.linalg.norm(momenta, axis=1), momenta
    rows["kind"], rows["charge"] = [ELECTRON, KAON, PION, PION, PION], [1, -1, 1, 1, -1]
    rows["near"], rows["in_vertex"] = [1, 1, 0, 1, 1], [1, 1, 0, 0, 0]
    rows["chances"][:2] = [0.7, 0.1, 0.0, 0.2, 0.0], [0.0, 0.0, 0.1, 0.9, 0.0]
    found = charges(Jagged(rows, np.array([0, 0, 5])))
    first, second = (1.5 * 2.3) ** 0.6, (0.6 * 0.6 + 0.8 * 2.3) ** 0.6
    vertex = (first - second) / (first + second)
    expected = {"lepton": 1.5, "kaon": -1.0, "slow_pion": -2.0, "jet": 0.5, "vertex": vertex, "event": 0.2}
    expected |= {"lepton_certainty": 0.8, "kaon_certainty": -0.7}
    assert {name: found[name][1] for name in expected} == pytest.approx(expected)
    assert not any(found[name][0] for name in expected)
    assert found["category"].tolist() == [OTHER_TAG, ELECTRON_TAG]


@TAGGERS
def test_a_tag_does_not_depend_on_the_block(kind, detector):
    options = {"seed": 1, "detector": detector, "settings": {"tagging.tagger": kind}}
    events = y4s.generate("generic", 300, **options)
    for first in range(290, 300):
        assert_same_events(
            y4s.generate("generic", 1, first_event=first, **options), events[first : first + 1]
        )


def test_a_tagger_is_never_used_silently_where_its_w_is_unknown(tmp_path):
    forced = tmp_path / "forced.dec"
    forced.write_text(FORCED_TAG)
    assert tagger_of(chain_of({})).kind == "network" and not tagger_of(chain_of({})).notices
    for settings, decay, remedy in [
        ({}, forced, "tagging.tagger"),
        ({"gen.secondary_lifetimes": False}, "jpsi-ks", "tagging.tagger"),
    ]:
        description = chain_of(settings, decay).description
        assert description["tagger"] == {"kind": "table"} and remedy in description["notices"][-1]
        named = settings | {"tagging.file": "belle-svd1"}
        with pytest.raises(y4s.InputError, match="w may be wrong"):
            chain_of(named, decay)
        allowed = chain_of(named | {"tagging.allow_uncalibrated": True}, decay)
        assert tagger_of(allowed).kind == "network" and "w may be wrong" in allowed.notices[-1]


def test_the_nominal_w_in_an_edited_detector_is_a_choice():
    named = EDITED | {"tagging.file": "belle-svd1"}
    with pytest.raises(y4s.InputError, match="w may be wrong"):
        chain_of(named)
    assert "w may be wrong" in chain_of(named | {"tagging.allow_uncalibrated": True}).notices[-1]


def test_the_selections_cuts_keep_the_shipped_tagger():
    cuts = {"vertexing.max_dt": 20, "vertexing.max_xi": "none", "vertexing.max_h": 10}
    assert chain_of(cuts).description["tagger"] == chain_of({}).description["tagger"]


def test_w_is_measured_for_a_detector_full_of_beam_background():
    noisy = {"detector.fake_tracks.beam_rate": 5, "detector.fake_tracks.beam_z_spread": 0.5}
    noisy |= {"detector.fake_tracks.beam_energy": 0.5}
    nominal = {"tagging.file": "belle-svd1", "tagging.allow_uncalibrated": True}
    own, stale = (y4s.generate("jpsi-ks", 30_000, seed=1, settings=noisy | each) for each in ({}, nominal))
    assert y4s.describe(own)["tagger"]["w_measured_for"] == y4s.describe(own)["detector_id"]
    assert not y4s.describe(own)["notices"]
    assert_same_events(own[["q", "r"]], stale[["q", "r"]])
    right, wrong = (
        np.sum(((found.w.value - found.stored_w) / found.w.error) ** 2)
        for found in map(y4s.calibrate_tags, (own, stale))
    )
    assert right < 25 and wrong > 200


def test_training_for_an_edited_detector(tmp_path, run_y4s):
    file, edit = tmp_path / "my.npz", ["--set", "detector.tails=false"]
    assert run_y4s("tagger", "train", "-n", "1e4", "-o", file, "--threads", 1, *edit)[0] == 0
    assert run_y4s("tagger", "train", "-n", "1e4", "-o", file)[0] == 2
    generate = [
        "generate",
        "jpsi-ks",
        "-n",
        6000,
        "-o",
        f"{tmp_path}/shards/",
        *edit,
        "--set",
        f"tagging.file={file}",
    ]
    assert run_y4s(*generate, "--seed", 1)[0] == 0
    assert y4s.calibrate_tags(tmp_path / "shards").power.value > 0.2

    # The same content under another name is the same run, and the same name with other content is not.
    moved = shutil.copy(file, tmp_path / "moved.npz")
    assert run_y4s(*generate[:-1], f"tagging.file={moved}")[0] == 0
    trained = TrainedTaggers.load(file)
    replace(trained, about=trained.about | {"seed": 5}).save(file)
    status, _, error = run_y4s(*generate)
    assert status == 2 and "tagger.sha256" in error


def test_the_network_does_not_see_tracks_from_far_along_the_beam():
    chain = chain_of({}, detector="belle2")
    block = chain.run(range(1000))
    tracks = block.vertexed.tracks.rows
    stray = abs(tracks["helix"][:, 3]) > 9
    assert np.count_nonzero(stray & (tracks["mc"] < 0)) > 10
    tracks["charge"][stray] *= -1
    tags = tagger_of(chain).tag(block.vertexed, block.truth["tag_pdg"], 1, 0)
    assert np.array_equal(tags["r"], block.columns["r"])


def test_a_stored_tagger_of_format_2():
    stored = TrainedTaggers.load(Path(__file__).with_name("format-2.npz"))
    w = stored.tags_of("trees", np.full(3, 1.5), np.array([0, 1, 11]))["w"]
    np.testing.assert_allclose(w, [0.123276, 0.319467, 0.234708], atol=1e-6)
    wanted = {
        "tagging.file": str(Path(__file__).with_name("format-2.npz")),
        "tagging.allow_uncalibrated": True,
    }
    assert tagger_of(chain_of(wanted)).kind == "trees"
    with pytest.raises(y4s.InputError, match="has no network"):
        chain_of(wanted | {"tagging.tagger": "network"})


def test_a_stored_tagger_of_format_3():
    stored, rows = TrainedTaggers.load(Path(__file__).with_name("format-3.npz")), np.zeros(2, REST)
    rows["e"], rows["p"], rows["px"], rows["py"] = [1.5, 0.8], [1.5, 0.6], [1.5, 0.0], [0.0, 0.6]
    rows["lab"], rows["kind"], rows["charge"] = [[1.5, 0, 0.6], [0, 0.6, 0.3]], [ELECTRON, KAON], 1
    rows["chances"], rows["near"] = np.eye(5)[[ELECTRON, KAON]], True
    scores = [stored.score(kind, Jagged(rows, np.array([0, 2])))[0] for kind in KINDS]
    assert scores == pytest.approx([1.94464, 6.37456, 4.57864, 0.40547], abs=1e-4)


def test_w_is_true_for_each_number_of_tag_tracks():
    """At one r, the dilution depends on the number of tracks in the tag vertex."""
    events = selected("belle2")
    dilution, right = (1 - 2 * events.w).to_numpy(), (events.q * np.sign(events.tag.pdg)).to_numpy()
    for rows in (events.tag.n_tracks == 1).to_numpy(), (events.tag.n_tracks > 1).to_numpy():
        excess = dilution[rows] * (right - dilution)[rows]
        assert abs(excess.sum()) < 3.5 * np.linalg.norm(excess)


def test_a_signal_klongs_shower_stays_out_of_the_tag():
    events = y4s.generate("jpsi-kl", 60_000, seed=1, detector="belle2", threads=1)
    events = events[events.selected]
    dilution, right = (1 - 2 * events.w).to_numpy(), (events.q * np.sign(events.tag.pdg)).to_numpy()
    assert (dilution @ right) / (dilution @ dilution) == pytest.approx(1, abs=0.025)  # 0.95 with that shower


def test_files_that_are_no_taggers(tmp_path):
    file, trained = tmp_path / "a.npz", TrainedTaggers.load("belle-svd1")
    trained.save(file)
    whole, arrays = file.read_bytes(), dict(np.load(file))
    index = whole.index(b"PK\1\2")  # then a version, flags and a compression method
    flipped = [whole[: index + k] + b"\x7f" + whole[index + k + 1 :] for k in (6, 8, 10)]
    for content in b"", b"text", whole[:5000], whole[:2000] + bytes(50) + whole[2050:], *flipped:
        file.write_bytes(content)
        with pytest.raises(y4s.InputError, match="damaged"):
            TrainedTaggers.load(file)
    for change in {"trees.curves": 3 * arrays["trees.curves"]}, {"trees.value": np.array([print], object)}:
        np.savez(file, **arrays | change)
        with pytest.raises(y4s.InputError, match="damaged"):
            TrainedTaggers.load(file)
    archive.save(file, trained.about | {"format": 99}, {})
    with pytest.raises(y4s.InputError, match="format 99"):
        TrainedTaggers.load(file)


def test_mixing_takes_no_tail_of_a_pure_signal_for_background():
    events = y4s.generate("d-pi", 6000, seed=1, threads=1)
    assert (events.sig.mbc[events.selected] < 5.26).to_numpy().any()
    assert "Background: none assumed." in y4s.calibrate_tags(events, method="mixing", threads=1).notes


def test_the_commands_on_samples(tmp_path, run_y4s):
    neutral, charged = tmp_path / "b0.parquet", tmp_path / "b+.parquet"
    y4s.produce("dstar-lnu", 40_000, neutral, seed=1, threads=1)
    y4s.produce("jpsi-k", 15_000, charged, seed=2, threads=1)

    def result(*arguments):
        outputs = "--json", tmp_path / "out.json", "--force"
        assert run_y4s("tagger", *arguments, *outputs)[0] == 0
        return json.loads(outputs[1].read_text())

    truth = {sample: result("calibrate", sample) for sample in (neutral, charged)}
    assert result("calibrate", neutral, charged, "--species", "bplus") == truth[charged]
    assert result("calibrate", neutral, charged, "--method", "charged")["w"] == truth[charged]["w"]
    for method in "mixing", "integrated":
        w = result("calibrate", neutral, "--method", method, "--plot", tmp_path / "w.png")["w"]
        assert np.all(abs(np.subtract(w["value"], truth[neutral]["w"]["value"])) < 3.5 * np.array(w["error"]))
    fitted = result("asymmetry", neutral, charged, "--plot", tmp_path / "a.png")["parameters"]
    expected = {"delta_m": y4s.info(neutral).description["generated"]["delta_m"]}
    expected |= {f"D_{s}_7": 1 - 2 * truth[f]["w"]["value"][6] for s, f in (("d", neutral), ("u", charged))}
    for name, value in expected.items():
        assert fitted[name]["value"] == pytest.approx(value, abs=3.5 * fitted[name]["error"])

    for arguments, cause in [
        ((neutral, charged), "--species"),
        ((neutral, neutral), "same events"),
        ((neutral, "--method", "charged"), "no B± pairs"),
        ((neutral, "--method", "mixin"), "Did you mean"),
    ]:
        status, _, error = run_y4s("tagger", "calibrate", *arguments)
        assert status == 2 and cause in error


def test_a_w_at_its_limit_keeps_an_error():
    """Perfect tags leave w at 0 in some bins, and never below it: that would bias Δm in small samples."""
    events = y4s.generate("dstar-pi", 30_000, seed=1, threads=1)
    events["q"] = np.sign(events.tag.pdg)
    w = y4s.calibrate_tags(events, method="mixing", resolution="belle-svd1-dstar-pi", threads=1).w
    assert w.value.min() == 0.0
    assert np.all((w.error > 0.003) & (w.error < 0.05))
