"""How a run scales with its cores: its serial share, the speed-up on this machine, and that implied for 64.

    python benchmarks/node.py [GROUP ...] [--threads T] [--rounds R] [--large N]

The serial share is the part of a run's CPU time that only one core can do. With worker processes, that is all
the time of the main process, writer included. With threads, it is all the time outside the kernels, which
alone are sure to release Python's lock. It is counted from the first finished chunk to the end of the call.
It needs no idle cores, but the speed-up does. That is by the wall clock: once less the time of a run of 100
events, which is the set-up, and once for the whole call.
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


def to_file(decay, **options):
    return lambda n, shard_size, **run: y4s.produce(decay, n, OUT / "a.root", **options, **run)


def to_shards(decay, **options):
    return lambda n, **run: y4s.produce(decay, n, OUT / "a", **options, **run)


def experiment(n, **run):
    y4s.experiment("jpsi-ks", n / (EVENTS_PER_NB * sum(cross_sections().values())), OUT / "a", **run)


# Label, share of the large size, and work.
GROUPS = {
    "pairs": ("`jpsi-ks`, to shards", 1, to_shards("jpsi-ks")),
    "continuum": ("`ccbar-kpi`, to shards", 0.2, to_shards("ccbar-kpi")),
    "lists": ("`jpsi-ks` with `mc,tracks`, to shards", 0.5, to_shards("jpsi-ks", keep="mc,tracks")),
    "experiment": ("`experiment jpsi-ks`", 0.2, experiment),
    "pairs-file": ("`jpsi-ks`, to one file", 1, to_file("jpsi-ks")),
    "continuum-file": ("`ccbar-kpi`, to one file", 0.2, to_file("ccbar-kpi")),
    "lists-file": ("`jpsi-ks` with `mc,tracks`, to one file", 0.5, to_file("jpsi-ks", keep="mc,tracks")),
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


def measure(work, n_events, threads, n_shards=1):
    """Wall seconds; CPU seconds; the serial share; and whether there were worker processes."""
    in_kernels, reports = [], []

    def clocks():
        return np.array([time.process_time(), sum(in_kernels)])

    def progress(done):
        if done:
            reports.append((done, clocks()))

    OUT.mkdir()
    run = {"seed": 1, "threads": threads, "shard_size": -(-n_events // n_shards), "progress": progress}
    with timed_kernels(in_kernels):
        wall, cpu = seconds(lambda: work(n_events, **run))
    first_events, at_first = reports[0]
    main, kernels = clocks() - at_first
    shutil.rmtree(OUT)
    has_workers, later_cpu = threads > 1 and main < cpu / 4, cpu * (1 - first_events / n_events)
    return wall, cpu, (main - kernels) / (later_cpu if has_workers else main), has_workers


def one_round(work, n_events, threads):
    set_up, *_ = measure(work, FEW, 1)
    alone, cpu_alone, *_ = measure(work, n_events, 1, threads)
    wall, cpu, serial, has_workers = measure(work, n_events, threads, threads)
    return (alone - set_up) / (wall - set_up), alone / wall, cpu_alone, cpu, serial, has_workers


def report(label, n_events, work, threads, rounds):
    measure(work, FEW, 1)  # loads the kernels
    results = np.array([one_round(work, n_events, threads) for _ in range(rounds)])
    speed_up, whole_call, cpu_alone, cpu, serial, has_workers = np.median(results, axis=0)
    row(
        label,
        f"{n_events:,}",
        "processes" if has_workers else "threads",
        f"{1e6 * cpu_alone / n_events:.1f}; {1e6 * cpu / n_events:.1f}",
        f"{serial:.1%}",
        f"{speed_up:.2f} ({results[:, 0].min():.2f}–{results[:, 0].max():.2f}); {whole_call:.2f}",
        f"{1 / (serial + (1 - serial) / NODE):.0f}×",
    )


if __name__ == "__main__":
    parser = command_line(__doc__, GROUPS, large=1_000_000)
    parser.add_argument("--threads", type=int, default=2, metavar="T", help="default 2")
    parser.add_argument("--rounds", type=int, default=2, metavar="R", help="default 2; the median is shown")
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
