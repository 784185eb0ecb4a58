import pytest
from hypothesis import settings

from y4s.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def run_y4s(capsys):
    """Run a command line in this process; give (exit status, stdout, stderr)."""

    def run(*arguments):
        status = main.run([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
