import functools
import multiprocessing
import os
import signal
import subprocess
import sys
import time
import warnings

import numpy as np
import pytest
from samples import assert_same_events

import y4s
from y4s.analysis import toy_studies
from y4s.run.workers import processes, spreading
from y4s.run.workers.processes import for_each, process_map

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only threads here")


@pytest.fixture
def pools(monkeypatch):
    """Small runs use processes too. Gives the number of workers of each pool that has started."""
    counts, start = [], processes._workers
    for name in "LONG_RUN", "EVENTS_A_PROCESS", "EVENTS_A_PROCESS_IF_LOCKED":
        monkeypatch.setattr(spreading, name, 100)
    monkeypatch.setattr(processes, "_workers", lambda work, count: counts.append(count) or start(work, count))
    return counts


@pytest.mark.parametrize("as_in_conda", [False, True])
def test_results_come_in_order_from_other_processes(monkeypatch, as_in_conda):
    if as_in_conda:
        monkeypatch.delattr(os, "memfd_create", raising=False)

    def work(size):
        time.sleep(0.05 * (size == 5000))
        return os.getpid(), np.full(size, size)

    sizes = [5000, *range(300_000, 0, -20_000), 0]  # later results are shorter than their slots
    pids, arrays = zip(*process_map(work, sizes, 2), strict=True)
    assert [array.tolist() for array in arrays] == [[size] * size for size in sizes]
    assert all(array.flags.writeable for array in arrays)
    assert len(set(pids) - {os.getpid()}) == 2


def test_errors_and_warnings_reach_the_caller():
    def work(number):
        if number == 3:
            raise y4s.InputError("three")
        warnings.warn("again", y4s.Y4SWarning, stacklevel=1)

    with warnings.catch_warnings(record=True) as caught, pytest.raises(y4s.InputError, match=r"^three$"):
        warnings.simplefilter("default")
        list(process_map(work, range(9), 2))
    assert [(each.category, str(each.message)) for each in caught] == [(y4s.Y4SWarning, "again")]


def test_a_killed_worker_is_an_error():
    with pytest.raises(ChildProcessError, match="worker process was killed"):
        for_each(lambda *_: os.kill(os.getpid(), signal.SIGKILL), range(4), 2, lambda done: None)


def test_a_caller_that_stops_leaves_no_worker_and_no_open_file():
    list(process_map(abs, range(2), 2))
    before = set(multiprocessing.active_children()), len(os.listdir("/proc/self/fd"))  # noqa: PTH208
    first, second = (process_map(time.sleep, [0, 0, 600, 600], 2) for _ in range(2))
    next(first), next(second)
    first.close()
    next(second)
    second.close()
    assert set(multiprocessing.active_children()) <= before[0]
    assert len(os.listdir("/proc/self/fd")) <= before[1]  # noqa: PTH208


@pytest.mark.parametrize(("decay", "options"), [("jpsi-ks", {}), ("ccbar-kpi", {"keep": "mc,tracks"})])
def test_processes_change_no_bit(pools, decay, options):
    one, three = (y4s.generate(decay, 4100, seed=1, first_event=7, threads=n, **options) for n in (1, 3))
    assert pools == [3]
    assert_same_events(one, three)


@pytest.mark.filterwarnings("ignore:Flavour tags are drawn from a table")
def test_an_own_model_runs_in_the_workers(pools, tmp_path):
    power = 2.0

    @y4s.decay_model
    def soft_kaon(p, args):
        return p[0, 0] ** -power

    (decay := tmp_path / "a.dec").write_text(
        "Decay D0\n1.0 K- pi+ pi0 SOFT_KAON;\nEnddecay\nCDecay anti-D0\nEnd\n"
    )
    one, two = (y4s.generate(decay, 2500, seed=1, threads=n, models=[soft_kaon]) for n in (1, 2))
    assert pools == [2]
    assert_same_events(one, two)


@pytest.mark.filterwarnings("ignore:No event of")
def test_workers_write_whole_shards_and_share_the_cores_for_the_last(pools, tmp_path):
    """Of six shards, four get a core each. The others get two, and so their workers have workers."""
    done, run = [], functools.partial(y4s.experiment, ["d0-pi", "d-pi"], 0.001, seed=1)
    run(tmp_path / "one", threads=1)
    made = run(tmp_path / "four", threads=4, shard_size=800, progress=done.append)
    assert 5 * 800 < sum(done) == sum(made.events.values()) <= 6 * 800
    assert pools == [4, 2]
    for name in made.samples:
        one, four = (y4s.read(tmp_path / folder / name) for folder in ("one", "four"))
        assert_same_events(one, four)
        assert y4s.describe(one) == y4s.describe(four)


def test_toys_are_the_same_from_processes(pools, monkeypatch):
    monkeypatch.setattr(toy_studies, "TOYS_A_PROCESS", 2)
    monkeypatch.setattr(spreading, "LONG_RUN", 10**9)
    one, two = (y4s.toys("cp", 4, 300, seed=1, threads=n) for n in (1, 2))
    assert pools == [2]
    assert str(one) == str(two)


def test_a_daemon_stays_with_threads(pools, monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    assert len(y4s.generate("jpsi-ks", 300, seed=1, threads=2)) == 300
    assert not pools


@pytest.mark.parametrize(("how", "whom"), [(signal.SIGINT, os.killpg), (signal.SIGKILL, os.kill)])
def test_a_stopped_script_leaves_no_worker_and_no_partial_file(tmp_path, how, whom):
    """The script has no guard on `__main__`. Its workers hold its stderr open for as long as they live."""
    (script := tmp_path / "run.py").write_text(
        "import signal, y4s\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "y4s.produce('jpsi-ks', 1e9, 'out/', threads=2, shard_size=1e8)\n"
    )
    command = [sys.executable, script]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, start_new_session=True) as run:
        while len([*tmp_path.glob("out/.events-*")]) < 2:
            assert run.poll() is None
            time.sleep(0.02)
        whom(run.pid, how)
        _, said = run.communicate(timeout=60)
    assert said.count(b"Traceback") == (how == signal.SIGINT)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["manifest.json"]
