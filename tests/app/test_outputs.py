"""The one rule for outputs, through every command and call that writes."""

import json
import os
import shutil
import stat
import threading
from pathlib import Path

import pytest

import y4s
from y4s.gen.files.opening import decay_source
from y4s.settings import detector_file
from y4s.tagging.settings import shipped_taggers

pytestmark = pytest.mark.filterwarnings("ignore::y4s.Y4SWarning")


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    y4s.produce("jpsi-ks", 300, folder / "v.root", seed=1)
    y4s.produce("jpsi-ks", 20, folder / "in.hepmc", seed=1, stage="gen")
    y4s.produce("jpsi-ks", 20, folder / "shards", seed=1, stage="gen", format="hepmc")
    (folder / "my.dec").write_text(decay_source("jpsi-ks").text)
    (folder / "config.toml").write_text("[gen]\nfsr = false\n")
    (folder / "fit.json").write_text("{}")
    (folder / "table.csv").write_text("dt,dt_err\n1,2\n")
    shutil.copy(detector_file("belle-svd1"), folder / "detector.toml")
    shutil.copy(shipped_taggers()["belle-svd1"], folder / "tagger.npz")
    y4s.load_set("belle-29fb").save(folder / "set.toml")
    return folder


@pytest.fixture
def here(originals, tmp_path, monkeypatch):
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize(
    ("source", "command"),
    [
        ("v.root", "validate --calibrate-only v.root -o out.toml"),
        ("detector.toml", "validate --calibrate-only --detector detector.toml -o out.toml"),
        ("in.hepmc", "generate in.hepmc -n 5 --keep mc -o out.hepmc"),
        ("my.dec", "generate my.dec -n 5 -o out.root"),
        ("my.dec", "generate jpsi-ks -n 5 --set gen.master_table=my.dec -o out.root"),
        ("config.toml", "generate jpsi-ks -n 5 --config config.toml -o out.root"),
        ("tagger.npz", "generate jpsi-ks -n 5 --set tagging.file=tagger.npz -o out.root"),
        ("v.root", "display v.root -o out.png"),
        ("v.root", "fit cp v.root --json out.json"),
        ("shards/manifest.json", "fit cp shards --json out.json"),
        ("set.toml", "fit cp v.root --resolution set.toml --plot out.png"),
        ("table.csv", "fit hadron-mass table.csv --sweights out.csv"),
        ("detector.toml", "toys cp --detector detector.toml --json out.json"),
        ("fit.json", "ckm fit.json --json out.json"),
        ("detector.toml", "tagger train --detector detector.toml -o out.npz"),
        ("config.toml", "tagger train-charm --config config.toml -o out.npz"),
        ("tagger.npz", "tagger evaluate --set tagging.file=tagger.npz --json out.json"),
        ("v.root", "tagger calibrate v.root --json out.json"),
    ],
)
def test_no_command_replaces_its_input(here, run_y4s, source, command, link):
    link(source, command.split()[-1])
    before = contents(here)
    status, _, error = run_y4s(*command.split(), "--force")
    assert (status, contents(here)) == (2, before)
    assert "is an input" in error and source in error


def test_no_python_call_replaces_its_input(here):
    Path("v.png").symlink_to("v.root")
    before, shard = contents(here), next(Path("shards").glob("*.hepmc"))
    for call in (
        lambda: y4s.produce("in.hepmc", 5, "in.hepmc", keep="mc", force=True),
        lambda: y4s.produce(shard, 5, "shards", force=True),
        lambda: y4s.write(y4s.generate("in.hepmc", 5, keep="mc"), "in.hepmc", force=True),
        lambda: y4s.train_tagger("detector.toml", detector="detector.toml", force=True),
        lambda: y4s.event_display("v.root").save("v.png", force=True),
    ):
        with pytest.raises(y4s.InputError, match="is an input"):
            call()
    with pytest.raises(y4s.InputError, match="force=True"):
        y4s.load_set("belle-29fb").save("detector.toml")
    with pytest.raises(y4s.InputError, match="TOML file"):
        y4s.load_set("belle-29fb").save("v.png", force=True)
    assert contents(here) == before


def test_an_input_is_known_from_another_folder(here, monkeypatch):
    events = y4s.generate("in.hepmc", 5, keep="mc")
    monkeypatch.chdir("shards")
    with pytest.raises(y4s.InputError, match="is an input"):
        y4s.write(events, "../in.hepmc", force=True)


def test_force_deletes_nothing_outside_the_folder(here):
    Path("shards/events-000000000077.root").symlink_to("../v.root")
    y4s.produce("jpsi-ks", 5, "shards", force=True)
    assert len(y4s.read("v.root")) == 300 and len(list(Path("shards").iterdir())) == 2


def test_a_log_behind_an_open_descriptor_only_grows(here):
    with Path("log.txt").open("a") as log:
        print("earlier", file=log, flush=True)
        y4s.load_set("belle-29fb").save(f"/dev/fd/{log.fileno()}", force=True)
    assert Path("log.txt").read_text().startswith("earlier\nformat")


def test_a_sample_in_memory_may_replace_its_file(here):
    y4s.write(y4s.read("v.root")[:7], "v.root", force=True)
    assert len(y4s.read("v.root")) == 7


@pytest.mark.parametrize("name", ["out.root", "out"])
def test_output_goes_through_a_link(here, name):
    Path("scratch").mkdir()
    Path(name).symlink_to("scratch/elsewhere" + Path(name).suffix)
    for count in 5, 7:  # to a file that does not exist yet, and then over it
        y4s.produce("jpsi-ks", count, name, seed=1, force=count == 7)
        assert Path(name).is_symlink()
        assert [len(y4s.read(each)) for each in Path("scratch").iterdir()] == [count]


def test_a_link_to_nowhere_is_refused(here):
    Path("a.root").symlink_to("unmounted/a.root")
    Path("b.root").symlink_to("b.root")
    for name, cause in ("a.root", "no folder .*unmounted"), ("b.root", "circle"):
        with pytest.raises(y4s.InputError, match=cause):
            y4s.produce("jpsi-ks", 5, name)


def test_a_pipe_stays_and_gets_the_file(here, run_y4s):
    os.mkfifo(pipe := Path("pipe.json"))
    received = []
    reader = threading.Thread(target=lambda: received.append(pipe.read_text()), daemon=True)
    reader.start()
    assert run_y4s("tagger", "calibrate", "v.root", "--json", pipe, "--force")[0] == 0
    reader.join(10)
    assert pipe.is_fifo() and json.loads(received[0])


def test_a_device_stays(here):
    terminal, device = os.openpty()
    Path("out.toml").symlink_to(os.ttyname(device))
    y4s.load_set("belle-29fb").save("out.toml")
    assert Path("out.toml").is_char_device() and os.read(terminal, 6) == b"format"
    for each in terminal, device:
        os.close(each)


def test_a_private_file_stays_private(here):
    Path("v.root").chmod(0o600)
    y4s.produce("jpsi-ks", 5, "v.root", seed=1, force=True)
    assert stat.S_IMODE(Path("v.root").stat().st_mode) == 0o600


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:100],
        lambda text: "\0" * 512,
        lambda text: "[]",
        lambda text: text.replace('"stage"', '"stag"'),
        lambda text: text.replace('"shard_size": 1000000', '"shard_size": 0'),
        lambda text: text.replace('"n_events"', '"n_evemts"'),
        lambda text: text.replace('"format": "hepmc"', '"format": "hepnc"'),
    ],
)
def test_force_gets_past_a_damaged_manifest(here, run_y4s, damage):
    manifest, notes = Path("shards/manifest.json"), Path("shards/notes.txt")
    manifest.write_text(damage(manifest.read_text()))
    notes.write_text("mine")
    command = "generate", "jpsi-ks", "-n", 9, "-o", "shards"
    status, _, error = run_y4s(*command)
    assert status == 2 and "damaged" in error and "--force" in error
    assert run_y4s(*command, "--force")[0] == 0
    assert len(y4s.read("shards")) == 9
    assert notes.exists() and not list(Path("shards").glob("*.hepmc"))


def test_force_leaves_another_programs_manifest(here):
    Path("site").mkdir()
    Path("site/manifest.json").write_text("{}")
    with pytest.raises(y4s.InputError, match="not a sharded sample"):
        y4s.produce("jpsi-ks", 5, "site", force=True)
