import os
import shutil
import subprocess
import sys
from importlib import resources

import pytest

from y4s.core.jit import cache

PROGRAM = """
import numpy as np
from y4s.core import probe
out = np.zeros(1)
probe.fill(out)
print(out[0], len(probe.fill.stats.cache_hits))
"""
KERNEL = """
from y4s.core.callee import value
from y4s.core.jit import kernel

@kernel
def fill(out):
    out[0] = value()
"""
CALLEE = "from y4s.core.jit import routine\n\n@routine\ndef value():\n    return {}\n"


@pytest.fixture
def install(tmp_path):
    """A copy of core/ with one more kernel, whose callee stands in another file."""
    core = tmp_path / "y4s" / "core"
    shutil.copytree(str(resources.files("y4s.core")), core, ignore=shutil.ignore_patterns("__pycache__"))
    (core.parent / "__init__.py").touch()
    (core / "probe.py").write_text(KERNEL)
    (core / "callee.py").write_text(CALLEE.format(1.0))
    return tmp_path


def start(install, folder, prelude=""):
    environment = os.environ | {"Y4S_CACHE": str(folder), "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.Popen(
        [sys.executable, "-c", prelude + PROGRAM], cwd=install, env=environment, stdout=subprocess.PIPE
    )


def value_and_hits(process):
    return tuple(map(float, process.communicate()[0].split()))


def test_the_cache_is_shared_until_a_callee_changes(install):
    together = [start(install, install / "cache") for _ in range(3)]
    assert sorted(map(value_and_hits, together)) == [(1, 0), (1, 1), (1, 1)]  # only one compiles
    assert value_and_hits(start(install, install / "cache")) == (1, 1)
    (install / "y4s" / "core" / "callee.py").write_text(CALLEE.format(2.0))
    assert value_and_hits(start(install, install / "cache")) == (2, 0)


def test_a_process_killed_while_compiling_holds_nobody_up(install):
    dying = (
        "import os; from y4s.core import jit\n"
        "jit._CompileNotice.on_start = lambda *_: os.kill(os.getpid(), 9)"
    )
    killed = start(install, install / "cache", dying)
    assert (killed.communicate()[0], killed.returncode) == (b"", -9)
    assert len(list(install.glob("cache/*/*.lock"))) == 1
    assert value_and_hits(start(install, install / "cache")) == (1, 0)


def test_a_suspended_process_is_not_awaited_for_ever(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(cache, "PATIENCE_SECONDS", 0)
    cache.say_once.cache_clear()
    with cache.in_turn(tmp_path / "lock"), cache.in_turn(tmp_path / "lock"):
        assert "Waiting for another process" in caplog.text


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_mended(install, suffix):
    value_and_hits(start(install, install / "cache"))
    (file,) = install.glob(f"cache/*/*.{suffix}")
    file.write_bytes(file.read_bytes()[:100])
    assert [value_and_hits(start(install, install / "cache")) for _ in range(2)] == [(1, 0), (1, 1)]


def test_a_user_without_a_home_has_no_cache(monkeypatch):
    def no_home(_):
        raise RuntimeError("could not determine the home directory")

    monkeypatch.delenv("Y4S_CACHE", raising=False)
    monkeypatch.setattr(cache.platformdirs, "user_cache_dir", no_home)
    assert cache.cache_folder.__wrapped__("core") is None


def test_kernels_run_where_no_cache_can_be_written(install):
    (install / "a file").touch()
    assert value_and_hits(start(install, install / "a file" / "cache")) == (1, 0)
