"""What the speed benchmarks share: their inputs, the clocks and Markdown tables."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import y4s

HERE = Path(__file__).resolve().parent
UNTUNED_DECAY = HERE / "untuned.dec"
UNTUNED_DETECTOR = {"detector": "belle-svd2", "config": HERE / "untuned.toml"}
SMALL = 1000

_SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(_SCRATCH.name)

# A child's peak memory starts from its parent's, so a small process stands in between.
_LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(os.waitstatus_to_exitcode(status), time.perf_counter() - start, usage.ru_maxrss / 1024)
"""


def seconds(work, *arguments):
    """Wall seconds, and the CPU seconds of all threads and worker processes."""
    wall, cpu = time.perf_counter(), _cpu_seconds()
    work(*arguments)
    return time.perf_counter() - wall, _cpu_seconds() - cpu


def _cpu_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def shell(arguments, cache=None, may_fail_checks=False):
    """Wall seconds and peak resident megabytes of one `y4s` command."""
    environment = os.environ | ({"Y4S_CACHE": str(cache)} if cache else {})
    command = [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, "-m", "y4s", *map(str, arguments)]
    done = subprocess.run(command, cwd=FOLDER, env=environment, capture_output=True, text=True, check=True)
    status, wall, megabytes = map(float, done.stdout.split())
    broken = "Traceback" in done.stderr or "Error:" in done.stderr
    if status and (broken or status != 1 or not may_fail_checks):
        raise SystemExit(f"y4s {' '.join(map(str, arguments))} failed:\n{done.stderr}")
    return wall, megabytes


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def heading(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def command_line(description, groups, large):
    """A parser that takes names of groups, and the large size."""
    warnings.simplefilter("ignore", y4s.Y4SWarning)

    def group(name):
        if name not in groups:
            raise argparse.ArgumentTypeError(f"the groups are {', '.join(groups)}")
        return name

    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("groups", nargs="*", type=group, help=f"any of {', '.join(groups)}; by default all")
    parser.add_argument(
        "--large", type=lambda text: int(float(text)), default=large, metavar="N", help=f"default {large:,}"
    )
    return parser
