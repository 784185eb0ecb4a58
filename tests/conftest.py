import gc
from collections import Counter

import pytest
from hypothesis import settings

from y4s.analysis import own_resolution
from y4s.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Long files start first, so that no worker waits at the end. The bounds test compiles everything."""
    counts = Counter(item.path for item in items)
    items.sort(key=lambda item: (item.path.name != "test_bounds.py", -counts[item.path]))


@pytest.fixture(autouse=True, scope="module")
def forget_old_objects():
    """Without this, every full collection walks through all the compiled kernels again."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def small_calibrations():
    """A resolution that is calibrated on first use takes fewer events; the cache tells them apart."""
    own_resolution.SELECTED_EVENTS, own_resolution.MOST_GENERATED = 25_000, 60_000


@pytest.fixture
def run_y4s(capsys):
    """Run a command line in this process; give (exit status, stdout, stderr)."""

    def run(*arguments):
        status = main.run([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
