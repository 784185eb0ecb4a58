import functools
import importlib
import logging
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import warnings

import dask
import numpy as np
import pytest
import uproot
from decay_text import MASTER
from distributed import Client, LocalCluster
from samples import assert_same_events

import y4s
from y4s.run.job import make_job
from y4s.run.shards import _remote_shard
from y4s.run.workers.dask_cluster import as_finished, connected
from y4s.samples.formats import baskets, root
from y4s.settings import detector_file


@pytest.fixture(scope="module")
def events():
    return y4s.generate("jpsi-ks", 2500, seed=1, first_event=100, keep="mc")


def produce(folder, **options):
    run = {"seed": 1, "first_event": 100, "keep": "mc", "shard_size": 400}
    return y4s.produce("jpsi-ks", 2500, folder, **run | options)


@pytest.mark.parametrize("format", ["root", "parquet"])
def test_shards_read_as_one_sample(events, tmp_path, format):
    made = produce(tmp_path / "run", format=format)
    assert len(list((tmp_path / "run").glob(f"*.{format}"))) == 7
    assert_same_events(y4s.read(tmp_path / "run"), events)
    assert y4s.describe(y4s.read(tmp_path / "run", ["dt"])) == y4s.describe(events)
    assert made.outcomes["SELECTED"] == sum(events.selected.to_list())


def test_selected_only_shards_keep_the_cut_flow(events, tmp_path):
    made = produce(tmp_path / "run", selected_only=True)
    assert_same_events(y4s.read(tmp_path / "run"), events[events.selected])
    assert sum(made.outcomes.values()) == 2500


def test_a_rerun_makes_only_the_missing_shards(events, tmp_path):
    produce(tmp_path)
    first, second, *_ = sorted(tmp_path.glob("*.root"))
    untouched = first.stat().st_mtime_ns
    second.unlink()
    with pytest.raises(y4s.InputError, match="1 of its 7 shards are missing"):
        y4s.read(tmp_path)
    assert produce(tmp_path, seed=None).new_events == 400
    assert first.stat().st_mtime_ns == untouched
    assert_same_events(y4s.read(tmp_path), events)


def test_a_rerun_may_spell_its_inputs_otherwise(events, tmp_path):
    produce(tmp_path / "run")
    next((tmp_path / "run").glob("*.root")).unlink()
    detector = shutil.copy(detector_file("belle-svd1"), tmp_path / "copy.toml")
    assert produce(tmp_path / "run", detector=detector, settings={"gen.fsr": True}).new_events
    assert_same_events(y4s.read(tmp_path / "run"), events)


def test_a_mistake_deletes_no_shards_and_makes_no_folder(events, tmp_path):
    produce(tmp_path / "run")
    for folder in ("run", "new"):
        with pytest.raises(y4s.InputError, match=r"keep=\[.mc"):
            produce(tmp_path / folder, format="hepmc", keep=None, force=True)
    with pytest.raises(y4s.InputError, match="there is no folder"):
        produce(tmp_path / "new" / "run")
    assert list(tmp_path.iterdir()) == [tmp_path / "run"]
    assert_same_events(y4s.read(tmp_path / "run"), events)


def test_a_worker_in_another_folder_finds_the_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "generic").mkdir()
    (tmp_path / "master.dec").write_text(MASTER)
    options = {"seed": 1, "stage": "gen", "settings": {"gen.master_table": "master.dec"}}
    y4s.produce("generic", 5, "generic", **options)
    next((tmp_path / "generic").glob("*.root")).unlink()
    job = make_job("generic", 5, **options).with_absolute_paths()
    monkeypatch.chdir(tmp_path / "generic")
    _remote_shard(range(5), {tmp_path / "generic": job})
    assert len(y4s.read(tmp_path / "generic")) == 5


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed": 2}, "seed is 2, not 1"),
        ({"settings": {"gen.fsr": False}}, "gen.fsr"),
        ({"names": "basf2"}, "names"),
    ],
)
def test_a_rerun_with_other_settings_is_refused(events, tmp_path, change, cause):
    produce(tmp_path)
    with pytest.raises(y4s.InputError, match=cause):
        produce(tmp_path, **change)
    assert_same_events(y4s.read(tmp_path), events)


def test_force_replaces_shards_and_nothing_else(tmp_path):
    produce(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    produce(tmp_path, seed=2, shard_size=2000, force=True)
    assert len(list(tmp_path.glob("*.root"))) == 2
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert y4s.info(tmp_path).description["seed"] == 2


def test_a_users_folder_is_not_taken_over(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(y4s.InputError, match="new or empty folder"):
        produce(tmp_path, force=True)


def test_a_shard_from_another_run_is_noticed(tmp_path):
    produce(tmp_path / "a")
    produce(tmp_path / "b", seed=2)
    stranger = next((tmp_path / "b").glob("*.root"))
    stranger.replace(tmp_path / "a" / stranger.name)
    with pytest.raises(y4s.InputError, match=r"another run.*Delete that shard"):
        y4s.read(tmp_path / "a")


def test_a_run_that_was_replaced_writes_no_more(tmp_path):
    def take_over(done):
        if done:
            produce(tmp_path, seed=2, force=True)

    with pytest.raises(y4s.InputError, match="taken over"):
        produce(tmp_path, progress=take_over)
    assert y4s.describe(y4s.read(tmp_path))["seed"] == 2


def test_the_same_run_may_go_on_twice_at_once(events, tmp_path):
    produce(tmp_path, progress=lambda done: done and produce(tmp_path))
    assert_same_events(y4s.read(tmp_path), events)


def test_a_fit_reads_only_its_columns_of_the_shards(tmp_path, monkeypatch):
    produce(tmp_path)
    asked, branches = set(), root.Reader.branches

    def spy(reader, names):
        asked.update(names := list(names))
        return branches(reader, names)

    monkeypatch.setattr(root.Reader, "branches", spy)
    assert y4s.fit("cp", tmp_path).valid
    assert "dt" in asked
    assert not [name for name in asked if name.startswith("mc") or name.endswith("_true")]


def test_a_small_shard_is_read_without_its_tree_until_that_changes(events, tmp_path, monkeypatch):
    produce(tmp_path)
    with monkeypatch.context() as patch:
        patch.delattr(baskets, "read_branches")
        flat = [name for name in events.fields if name != "mc"]
        assert_same_events(y4s.read(tmp_path, flat), events[flat])
    with uproot.update(shard := min(tmp_path.glob("*.root"))) as file:
        file.mktree("events", {"dt": "f8"}).extend({"dt": np.arange(400.0)})
    assert y4s.read(shard, "dt").dt.tolist() == list(range(400))


def local_cluster(n_workers):
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(n_workers=n_workers, threads_per_worker=1, **addresses)


def test_a_cluster_with_no_workers_is_noticed_and_a_lost_one_is_an_error(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(logging.getLogger("distributed.client"), "handlers", [caplog.handler])
    monkeypatch.setattr("y4s.run.workers.dask_cluster._QUIET_SECONDS", 0.1)
    with local_cluster(0) as cluster, warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.showwarning = lambda message, *_: "no workers" in str(message) and cluster.close()
        with pytest.raises(ConnectionError, match="scheduler was lost"):
            produce(tmp_path, client=cluster.scheduler_address)
    assert not [record for record in caplog.records if record.name == "distributed.client"]


def test_the_loss_of_the_last_worker_during_a_fetch_is_noticed(monkeypatch):
    # As text, because the workers cannot import the tests.
    fatal_to_send = "type('Fatal', (), {'__reduce__': lambda _: __import__('os')._exit(1)})()"
    monkeypatch.setattr("y4s.run.workers.dask_cluster._QUIET_SECONDS", 0.05)
    with local_cluster(1) as cluster, Client(cluster) as client, warnings.catch_warnings():
        warnings.simplefilter("error", y4s.Y4SWarning)
        with pytest.raises(y4s.Y4SWarning, match="no workers"):
            list(as_finished(client, functools.partial(eval, fatal_to_send), [{"__name__": "probe"}]))
        client.wait_for_workers(1)  # so that the cluster is not closed while one starts


def test_a_failed_run_does_not_block_the_next():
    with local_cluster(1) as cluster:
        for _ in range(5):  # the client closes while the cancelled tasks report
            with (
                pytest.raises(ValueError, match="non-negative"),
                connected(cluster.scheduler_address) as client,
            ):
                list(as_finished(client, time.sleep, [-1] + [0.05] * 40))
        with Client(cluster) as client:
            reported, future = threading.Event(), client.submit(int)
            future.add_done_callback(lambda _: reported.set())  # a process has one thread for all of these
            assert reported.wait(30)


class NotInstalled:
    def __call__(self, item):
        pass

    def __reduce__(self):
        return importlib.import_module, ("not_on_the_workers",)


def test_workers_that_lack_the_code_or_keep_dying_are_named():
    one_retry = dask.config.set({"distributed.scheduler.allowed-failures": 1})
    with one_retry, local_cluster(1) as cluster, Client(cluster) as client:
        with pytest.raises(y4s.InputError, match=r"same install.*not_on_the_workers"):
            list(as_finished(client, NotInstalled(), [range(1)]))
        with pytest.raises(ChildProcessError, match="killed all 2 workers"):
            list(as_finished(client, os._exit, [1]))
        # This also waits for the next worker, so that the cluster is not closed while one starts.
        assert list(as_finished(client, len, [range(3)])) == [(range(3), 3)]


def test_dask_gives_the_same_events_although_a_worker_and_the_client_are_killed(events, tmp_path, run_y4s):
    with local_cluster(2) as cluster, Client(cluster) as client:
        victims = list(client.run(os.getpid).values())[:1]

        def kill_one(done):
            if done and victims:
                os.kill(victims.pop(), signal.SIGKILL)

        produce(tmp_path / "run", client=client, progress=kill_one)
        assert not victims
        assert_same_events(y4s.read(tmp_path / "run"), events)

        folder = tmp_path / "again"
        command = "generate jpsi-ks -n 2500 --seed 1 --first-event 100 --keep mc --shard-size 200".split()
        command += ["-o", folder, "--scheduler", cluster.scheduler_address]
        with subprocess.Popen([sys.executable, "-m", "y4s", *command]) as first:
            while first.poll() is None and not any(folder.glob("*.root")):
                time.sleep(0.01)
            first.kill()
        status, out, _ = run_y4s(*command)
    assert status == 0
    assert "made 2,500" not in out
    assert_same_events(y4s.read(folder), events)
