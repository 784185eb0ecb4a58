"""How many threads a run may use."""

import contextlib
import functools
import math
import os
from collections.abc import Iterator
from pathlib import Path

from threadpoolctl import ThreadpoolController

from y4s.core.errors import InputError

MAX_THREADS = 1024
# Of Slurm; HTCondor and PBS Pro; Torque; LSF; Grid Engine.
_BATCH_VARIABLES = ("SLURM_CPUS_PER_TASK", "OMP_NUM_THREADS", "PBS_NUM_PPN", "LSB_DJOB_NUMPROC", "NSLOTS")
_CGROUP = Path("/sys/fs/cgroup")
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))  # cgroup v2 and v1


def default_threads() -> int:
    """The cores that this job was given, which on a batch farm are fewer than the machine has."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    limits += [int(os.environ[name]) for name in _BATCH_VARIABLES if os.environ.get(name, "").isdigit()]
    for names in _QUOTA_FILES:
        with contextlib.suppress(OSError):
            quota, period = (word for name in names for word in (_CGROUP / name).read_text().split())
            if quota.isdigit():  # no limit is "max" or -1
                limits.append(math.ceil(int(quota) / int(period)))
    return max(1, min(limits))


def checked_threads(threads: int | None) -> int:
    if threads is None:
        return default_threads()
    if not 1 <= threads <= MAX_THREADS:
        raise InputError(f"threads must be between 1 and {MAX_THREADS}, not {threads}.")
    return threads


@functools.cache
def _blas() -> ThreadpoolController:
    """Finding the libraries takes 5 ms, so it is done once. NumPy's is loaded by then."""
    return ThreadpoolController().select(user_api="blas")


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """For fits. NumPy's own threads would compete with ours, and change the last bits of its sums."""
    with _blas().limit(limits=1):
        yield
