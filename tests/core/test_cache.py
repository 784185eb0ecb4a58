import os
import shutil
import subprocess
import sys
from importlib import resources

import pytest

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


def start(install, cache):
    environment = os.environ | {"Y4S_CACHE": str(cache), "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.Popen(
        [sys.executable, "-c", PROGRAM], cwd=install, env=environment, stdout=subprocess.PIPE
    )


def value_and_hits(process):
    return tuple(map(float, process.communicate()[0].split()))


def test_the_cache_is_shared_until_a_callee_changes(install):
    together = [start(install, install / "cache") for _ in range(3)]
    assert [value_and_hits(process)[0] for process in together] == [1, 1, 1]
    assert value_and_hits(start(install, install / "cache")) == (1, 1)
    (install / "y4s" / "core" / "callee.py").write_text(CALLEE.format(2.0))
    assert value_and_hits(start(install, install / "cache")) == (2, 0)


def test_kernels_run_where_no_cache_can_be_written(install):
    (install / "a file").touch()
    assert value_and_hits(start(install, install / "a file" / "cache")) == (1, 0)
