import os
import shutil
import subprocess
import sys
from importlib import resources

import numpy as np
import pytest

from y4s.core.jit import cache, kernel
from y4s.gen import table_cache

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


def test_a_callee_in_another_folder_is_found_through_the_imports(install):
    package = install / "y4s"
    (package / "core" / "callee.py").write_text("from y4s.near import value\n")
    (package / "near.py").write_text("from y4s.far.away import value\n")
    (package / "far").mkdir()
    (package / "far" / "__init__.py").touch()
    for value in 1.0, 2.0:
        (package / "far" / "away.py").write_text(CALLEE.format(value))
        assert value_and_hits(start(install, install / "cache")) == (value, 0)


def zeroed(content, at):
    return content[:at] + bytes(len(content[at : at + 512])) + content[at + 512 :]


def flipped(content, at):
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


def cut(content, at):
    return content[:at]


def places(content):
    return [0, *(len(content) * tenth // 10 for tenth in (1, 5, 9)), len(content) - 1]


@pytest.fixture
def new_kernel(monkeypatch, tmp_path):
    """Gives a kernel as a new process would find it: not loaded yet, with its cache in `tmp_path`."""

    def increment(values):
        values[0] += 1

    increment.__module__ = "y4s.core"  # Numba imports it to load the kernel
    monkeypatch.setattr(cache, "cache_folder", lambda _: tmp_path)
    return lambda: kernel(increment)


def is_loaded(compiled, kind=float):
    compiled(values := np.ones(1, kind))
    assert values[0] == 2
    return bool(compiled.stats.cache_hits)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", [zeroed, flipped, cut])
def test_a_damaged_kernel_is_compiled_again(new_kernel, tmp_path, suffix, damage):
    assert [is_loaded(new_kernel()) for _ in range(2)] == [False, True]
    (file,) = tmp_path.glob(f"*.{suffix}")
    whole = file.read_bytes()
    for at in places(whole):
        if (damaged := damage(whole, at)) != whole:
            file.write_bytes(damaged)
            assert [is_loaded(new_kernel()) for _ in range(2)] == [False, True]


def test_a_new_index_never_leads_to_the_code_of_another_signature(new_kernel, tmp_path):
    is_loaded(new_kernel(), float)
    (index,), (code,) = tmp_path.glob("*.nbi"), tmp_path.glob("*.nbc")
    for_floats = code.read_bytes()
    index.unlink()
    is_loaded(new_kernel(), int)
    code.write_bytes(for_floats)  # as if the disk had filled after the index was written
    assert not is_loaded(new_kernel(), int)


@pytest.mark.parametrize("damage", [zeroed, flipped, cut])
def test_damaged_tables_are_built_again(monkeypatch, tmp_path, damage):
    monkeypatch.setattr(table_cache, "cache_folder", lambda _: tmp_path)
    tables, built = {"a": np.arange(1.0, 20), "b": np.arange(1, 9)}, []

    def is_built():
        built.clear()
        np.testing.assert_equal(table_cache.stored("inputs", lambda: built.append(1) or tables), tables)
        return bool(built)

    assert [is_built(), is_built()] == [True, False]
    (file,) = tmp_path.glob("*.pickle")
    whole = file.read_bytes()
    for at in range(0, len(whole), 7):
        file.write_bytes(damaged := damage(whole, at))
        assert is_built() == (damaged != whole)


def test_a_user_without_a_home_has_no_cache(monkeypatch):
    def no_home(_):
        raise RuntimeError("could not determine the home directory")

    monkeypatch.delenv("Y4S_CACHE", raising=False)
    monkeypatch.setattr(cache.platformdirs, "user_cache_dir", no_home)
    assert cache.cache_folder.__wrapped__("core") is None


def test_kernels_run_where_no_cache_can_be_written(install):
    (install / "a file").touch()
    assert value_and_hits(start(install, install / "a file" / "cache")) == (1, 0)
