"""How many threads a run may use."""

import math
import os
from pathlib import Path

from y4s.core.errors import InputError

MAX_THREADS = 1024
_BATCH_VARIABLES = ("SLURM_CPUS_PER_TASK", "OMP_NUM_THREADS")  # HTCondor sets the second
_CONTAINER_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def default_threads() -> int:
    """The cores that this job was given, which on a batch farm are fewer than the machine has."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    limits += [int(os.environ[name]) for name in _BATCH_VARIABLES if os.environ.get(name, "").isdigit()]
    if _CONTAINER_QUOTA.exists():
        quota, period = _CONTAINER_QUOTA.read_text().split()
        if quota != "max":
            limits.append(math.ceil(int(quota) / int(period)))
    return max(1, min(limits))


def checked_threads(threads: int | None) -> int:
    if threads is None:
        return default_threads()
    if not 1 <= threads <= MAX_THREADS:
        raise InputError(f"threads must be between 1 and {MAX_THREADS}, not {threads}.")
    return threads
