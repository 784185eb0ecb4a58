"""The cost of files: writing and reading ROOT, opening many shards for a fit, and HepMC beside pyhepmc alone.

    python benchmarks/waiting.py [GROUP ...] [--large N] [--rounds R]

Times are CPU times on one thread, and the median of the rounds. The files are in the system's cache.
speed.py times the first start.
"""

import numpy as np
import pyhepmc
from measuring import FOLDER, command_line, heading, row, seconds

import y4s
from y4s.run.chain import Chain
from y4s.run.job import make_job
from y4s.samples.formats.hepmc import hepevt_of
from y4s.samples.writing import Layout, table_writer

RUN = {"seed": 1, "threads": 1}


def medians(rounds, *works):
    """They take turns."""
    return np.median([[seconds(work)[1] for work in works] for _ in range(rounds)], axis=0)


def prepared(path, n_events, **options):
    """A function that writes events which are already made, chunk by chunk as a run does; and the chunks."""
    chain = Chain(make_job("jpsi-ks", n_events, seed=1, **options))
    tables = list(chain.chunks(chain.job.events, threads=1))

    def write():
        with table_writer(path, chain.description, Layout.for_file(path, None, "y4s", False), True) as writer:
            for table in tables:
                writer.append(table)

    write()
    return write, tables


def root(n_events, rounds):
    for label, size, keep in ("flat", n_events, None), ("`mc,tracks`", n_events // 4, "mc,tracks"):
        write, _ = prepared(path := FOLDER / "a.root", size, keep=keep)
        written, read = 1e6 / size * medians(rounds, write, lambda path=path: y4s.read(path))
        row(f"writing a {label} ROOT file", f"{size:,} events", f"{written:.2f} µs an event", "")
        row("reading it", f"{size:,} events", f"{read:.2f} µs an event", "")


def shards(n_events, rounds):
    """The fit of the same events from one file is taken off."""
    count, folder, file = n_events // 400, FOLDER / "shards", FOLDER / "whole.root"
    y4s.produce("jpsi-ks", 100 * count, folder, shard_size=100, **RUN)
    y4s.write(y4s.read(folder), file)
    y4s.fit("cp", file, threads=1)
    many, one = medians(
        rounds, *(lambda each=each: y4s.fit("cp", each, threads=1) for each in (folder, file))
    )
    row("opening shards of 100 events for a CP fit", f"{count:,} shards", f"{many - one:.2f} s", "")


def hepmc(n_events, rounds):
    size, path = n_events // 20, FOLDER / "a.hepmc"
    write, tables = prepared(path, size, stage="gen")
    beams, events = make_job("jpsi-ks", 1).settings.beams, []
    for table in tables:
        record, stops = hepevt_of(table.lists["mc"], beams), np.cumsum(table.lists["mc"].counts + 2)[:-1]
        parts = zip(*(np.split(values, stops) for values in record.values()), strict=True)
        events += [dict(zip(record, each, strict=True)) for each in parts]

    def their_write():
        with pyhepmc.open(FOLDER / "b.hepmc", "w") as file:
            for number, arrays in enumerate(events):
                (event := pyhepmc.GenEvent()).from_hepevt(number, **arrays, fortran=False)
                file.write(event)

    def their_read():
        with pyhepmc.open(path) as file:
            for _ in file:
                pass

    def read():
        y4s.generate(path, size, stage="gen", **RUN)

    read()
    for label, works in ("HepMC out", (write, their_write)), ("HepMC in", (read, their_read)):
        ours, theirs = 1e6 / size * medians(rounds, *works)
        row(label, f"{size:,} events", f"{ours:.0f} µs an event", f"{theirs:.0f} µs: {ours / theirs:.2f}×")


GROUPS = {group.__name__: group for group in (root, shards, hepmc)}

if __name__ == "__main__":
    parser = command_line(__doc__, GROUPS, large=400_000)
    parser.add_argument("--rounds", type=int, default=5, metavar="R", help="default 5")
    asked = parser.parse_args()
    heading("Work", "Size", "Cost", "pyhepmc alone")
    for name in asked.groups or GROUPS:
        GROUPS[name](asked.large, asked.rounds)
