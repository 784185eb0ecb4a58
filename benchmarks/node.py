"""How a run scales with its cores: its serial share, the speed-up on this machine, and that implied for 64.

    python benchmarks/node.py [GROUP ...] [--threads T] [--rounds R] [--large N]

The serial share is the part of a run's CPU time that only one core can do. With worker processes, that is all
the time of the main process, writer included. With threads, it is all the time outside the kernels, which
alone are sure to release Python's lock. Neither needs idle cores; the speed-up, by the wall clock, does.
The cost of a run of 100 events is taken off all times, but for the speed-up of the whole call.
"""

import shutil
import sys
import time
from contextlib import ExitStack
from unittest import mock

import numpy as np
from measuring import FOLDER, command_line, heading, row, seconds

import y4s
from y4s.gen.mixture import EVENTS_PER_NB, cross_sections

NODE = 64  # cores
FEW = 100  # events
OUT = FOLDER / "out"


def file(decay, **options):
    return lambda n, threads, _: y4s.produce(decay, n, OUT / "a.root", seed=1, threads=threads, **options)


def folder(decay, **options):
    def work(n, threads, shard_size):
        y4s.produce(decay, n, OUT / "a", seed=1, threads=threads, shard_size=shard_size, **options)

    return work


def memory(n, threads, _):
    y4s.generate("jpsi-ks", n, seed=1, threads=threads)


def experiment(n, threads, shard_size):
    luminosity = n / (EVENTS_PER_NB * sum(cross_sections().values()))
    y4s.experiment("jpsi-ks", luminosity, OUT / "a", seed=1, threads=threads, shard_size=shard_size)


# Label, share of the large size, and work.
GROUPS = {
    "pairs": ("`jpsi-ks`, to shards", 1, folder("jpsi-ks")),
    "continuum": ("`ccbar-kpi`, to shards", 0.2, folder("ccbar-kpi")),
    "lists": ("`jpsi-ks` with `mc,tracks`, to shards", 0.4, folder("jpsi-ks", keep="mc,tracks")),
    "experiment": ("`experiment jpsi-ks`", 0.2, experiment),
    "pairs-file": ("`jpsi-ks`, to one file", 1, file("jpsi-ks")),
    "continuum-file": ("`ccbar-kpi`, to one file", 0.2, file("ccbar-kpi")),
    "lists-file": ("`jpsi-ks` with `mc,tracks`, to one file", 0.4, file("jpsi-ks", keep="mc,tracks")),
    "memory": ("`jpsi-ks`, into memory", 1, memory),
}


def timed_kernels(spent):
    """While this lasts, each call of a kernel appends its CPU seconds to `spent`."""

    def timed(kernel):
        def call(*arguments):
            start = time.thread_time()
            result = kernel(*arguments)
            spent.append(time.thread_time() - start)
            return result

        return call

    patches = ExitStack()
    for module in [module for name, module in sys.modules.items() if name.startswith("y4s.")]:
        for name, value in list(vars(module).items()):
            if getattr(value, "targetoptions", {}).get("nogil"):
                patches.enter_context(mock.patch.object(module, name, timed(value)))
    return patches


def measure(work, *arguments):
    """Wall and CPU seconds; of those, the main process's, and its time outside the kernels."""
    OUT.mkdir()
    start, in_kernels = time.process_time(), []
    with timed_kernels(in_kernels):
        wall, cpu = seconds(work, *arguments)
    main = time.process_time() - start
    shutil.rmtree(OUT)
    return np.array([wall, cpu, main, main - sum(in_kernels)])


def one_round(work, n_events, threads):
    fixed, one, many = (
        measure(work, n, cores, -(-n // shards))
        for n, cores, shards in ((FEW, 1, 1), (n_events, 1, threads), (n_events, threads, threads))
    )
    (wall_of_one, cpu_of_one, _, python), (wall, cpu, main, _) = one - fixed, many - fixed
    has_workers = main < 0.9 * cpu
    serial = main / cpu if has_workers else python / cpu_of_one
    return has_workers, cpu_of_one / n_events, cpu / n_events, serial, wall_of_one / wall, one[0] / many[0]


def report(label, n_events, work, threads, rounds):
    OUT.mkdir()
    work(10 * FEW, 1, None)  # loads the kernels
    shutil.rmtree(OUT)
    results = np.array([one_round(work, n_events, threads) for _ in range(rounds)])
    has_workers, alone, together, serial, speed_up, whole_call = np.median(results, axis=0)
    row(
        label,
        f"{n_events:,}",
        "processes" if has_workers else "threads",
        f"{1e6 * alone:.1f}; {1e6 * together:.1f}",
        f"{serial:.1%}",
        f"{speed_up:.2f} ({results[:, 4].min():.2f}–{results[:, 4].max():.2f}); {whole_call:.2f}",
        f"{1 / (serial + (1 - serial) / NODE):.0f}×",
    )


if __name__ == "__main__":
    parser = command_line(__doc__, GROUPS, large=600_000)
    parser.add_argument("--threads", type=int, default=2, metavar="T", help="default 2")
    parser.add_argument("--rounds", type=int, default=3, metavar="R", help="default 3; the median is shown")
    asked = parser.parse_args()
    heading(
        "Run",
        "Events",
        "On",
        f"CPU µs an event on 1; on {asked.threads}",
        "Serial share",
        f"Speed-up on {asked.threads} (by round); of the whole call",
        f"On {NODE}, by Amdahl's law",
    )
    for group in asked.groups or GROUPS:
        label, share, work = GROUPS[group]
        report(label, round(share * asked.large), work, asked.threads, asked.rounds)
