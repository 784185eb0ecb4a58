import json
import os
import resource
import signal
import subprocess
import sys
import time

import pytest
from samples import assert_same_events

import y4s

Y4S = [sys.executable, "-m", "y4s"]


def test_generate_and_info(run_y4s, tmp_path):
    path = tmp_path / "a.root"
    options = ["--seed", 5, "--first-event", "1e3", "--keep", "mc,tracks", "--set", "gen.fsr=false"]
    status, out, _ = run_y4s("generate", "jpsi-k", "-n", "2e3", "-o", path, *options)
    expected = y4s.generate(
        "jpsi-k", 2000, seed=5, first_event=1000, keep="mc,tracks", settings={"gen.fsr": False}
    )
    assert status == 0
    assert_same_events(y4s.read(path), expected)
    selected = f"{sum(expected.selected.to_list()):,}"
    assert selected in next(line for line in out.splitlines() if line.startswith("selected"))
    assert "seed 5" in out

    status, out, _ = run_y4s("info", path)
    assert status == 0
    for fact in ("jpsi-k", "gen.fsr=false", "1,000 to 2,999", selected, "Decay Upsilon(4S)"):
        assert fact in out
    assert json.loads(run_y4s("info", path, "--json")[1])["seed"] == 5


def test_info_on_part_of_a_run_in_a_plain_terminal(tmp_path):
    events = y4s.generate("jpsi-ks", 10, seed=1)
    events.attrs["y4s"]["decay_text"] = "# Υ \x1b[2J\n"
    y4s.write(events[:4], tmp_path / "a.root")
    plain = os.environ | {"PYTHONIOENCODING": "latin-1"}
    out = subprocess.run(
        [*Y4S, "info", tmp_path / "a.root"], env=plain, capture_output=True, check=True
    ).stdout
    assert b"The run had 10 events" in out
    assert out.endswith(b"# ? ?[2J\n")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("nothing.dec -n 10 -o a.root", "nothing.dec"),
        ("jpsi-ks -n ten -o a.root", "whole number"),
        ("jpsi-ks -n 1.5 -o a.root", "whole number"),
        ("jpsi-ks -n inf -o a.root", "whole number"),
        ("jpsi-ks -n 0 -o a.root", "number of events"),
        ("jpsi-ks -n 10 -o a.txt", "must end in"),
        ("jpsi-ks -n 10 -o no/a.root", "no folder"),
        ("jpsi-ks -n 10 -o a.root --set [bold]x=1", "[bold]x"),
        ("jpsi-ks -n 10 -o a.root --config no.toml", "no.toml"),
        ("jpsi-ks -n 10 -o a.root --format parquet", ".parquet"),
        ("jpsi-ks -n 10 -o a.root --names lhcb", "basf2"),
        ("jpsi-ks -n 10 -o a.root --shard-size 5", "folder"),
        ("jpsi-ks -n 10 -o a.root --stage gen --selected-only", "selects nothing"),
    ],
)
def test_a_mistake_exits_2_and_leaves_no_file(run_y4s, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    status, _, err = run_y4s("generate", *arguments.split())
    assert (status, list(tmp_path.iterdir())) == (2, [])
    assert cause in err


@pytest.fixture
def earlier(tmp_path):
    """An earlier sample under the name that a run is about to replace."""
    y4s.produce("jpsi-ks", 10, tmp_path / "a.root", seed=1)
    return tmp_path / "a.root"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_harms_nothing(earlier, stop):
    before = earlier.read_bytes()
    command = [*Y4S, "generate", "jpsi-ks", "-n", "3e6", "-o", earlier, "--force", "--threads", "1"]

    def as_in_a_terminal():  # a shell's background job inherits an ignored SIGINT
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=as_in_a_terminal) as run:
        while run.poll() is None and not any(f.stat().st_size > 1e6 for f in earlier.parent.glob(".*")):
            time.sleep(0.05)
        run.send_signal(stop)
        assert "Traceback" not in run.communicate(timeout=60)[1]
    assert earlier.read_bytes() == before
    leftovers = list(earlier.parent.glob(".*"))
    if stop == signal.SIGKILL:
        with pytest.raises(y4s.InputError, match=r"complete|truncated"):
            y4s.read(leftovers[0].rename(earlier.with_name("leftover.root")))
    else:
        assert (run.returncode, leftovers) == (130, [])


def test_ctrl_c_while_the_libraries_load(tmp_path):
    (tmp_path / "typer.py").write_text("raise KeyboardInterrupt")  # found first, in the working folder
    run = subprocess.run([*Y4S, "--help"], cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (130, "Interrupted.\n")


@pytest.mark.parametrize("suffix", [".root", ".parquet"])
def test_a_full_disk_harms_nothing(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    y4s.produce("jpsi-ks", 10, path, seed=1)
    before = path.read_bytes()
    run = subprocess.run(
        [*Y4S, "generate", "jpsi-ks", "-n", "1e4", "-o", path, "--force"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000)),
        capture_output=True,
        text=True,
    )
    assert (run.returncode, path.read_bytes(), list(tmp_path.iterdir())) == (1, before, [path])
    assert f"File too large: '{path}'" in run.stderr
    assert "Traceback" not in run.stderr


def test_a_picture_on_a_full_disk_gives_no_traceback(tmp_path):
    run = subprocess.run(
        [*Y4S, "display", "jpsi-ks", "--seed", "1", "-o", tmp_path / "a.pdf"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        capture_output=True,
        text=True,
    )
    assert (run.returncode, list(tmp_path.iterdir())) == (1, [])
    assert run.stderr.endswith(f"File too large: '{tmp_path / 'a.pdf'}'\n")
    assert "Traceback" not in run.stderr
