"""Our speed beside EvtGen's, in one run on a quiet machine.

    Y4S_PEERS=FOLDER python benchmarks/speed.py [GROUP ...]

A rate is events per CPU second, of all threads, with the kernels compiled. Each is the best of three runs.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from functools import partial
from pathlib import Path

import awkward as ak
from evtgen_peer import load_peer

import y4s
from y4s.chain import BLOCK, Chain
from y4s.job import make_job
from y4s.parallel import split

NO_RADIATION = {"gen.fsr": False}
SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)
JPSI_KS = str(Path(__file__).with_name("jpsi-ks.dec"))
UNTUNED = Path(__file__).with_name("untuned.dec")
COMMANDS = [
    "generate jpsi-ks -n 1e3 --seed 1 -o small.root",
    "generate jpsi-ks -n 1e6 --seed 1 -o large.root",
    "info large.root",
    "fit cp small.root",
    "fit cp large.root",
    "check dstar-rho",
    "toys cp --toys 100 -n 3000 --seed 1",
    "tagger train -n 1e5 -o tagger.npz",
    "validate -o report",
    "generate jpsi-ks -n 1e7 --seed 1 -o large.root",
]


def best_seconds(work, clock=time.process_time, repeats=3):
    def once():
        start = clock()
        work()
        return clock() - start

    return min(once() for _ in range(repeats))


def rate(work, n_events, repeats=3):
    work(1000)
    return n_events / best_seconds(lambda: work(n_events), repeats=repeats)


def in_memory(decay, **options):
    def work(n_events):
        for _ in y4s.iterate(decay, n_events, seed=1, threads=1, **options):
            pass

    return work


def to_file(decay, name="sample.root", threads=1, **options):
    return lambda n_events: y4s.produce(
        decay, n_events, FOLDER / name, seed=1, threads=threads, force=True, **options
    )


def beside_evtgen(works, n_events, dec=None, photos=False):
    """The two sides take turns, since a machine's speed drifts; each is given its best of three."""
    ours, peer = dict.fromkeys(works, 0.0), 0.0
    for _ in range(3):
        peer = max(peer, load_peer().run(3000 if photos else 10_000, dec=dec and str(dec), photos=photos))
        for label, work in works.items():
            ours[label] = max(ours[label], rate(work, n_events, repeats=1))
    for label in works:
        report(label, ours[label], peer)


def report(work, ours, peer=None):
    ratio = f"{ours / peer:.1f}×" if peer else ""
    print(
        f"| {work} | {ours:,.0f} | {1e6 / ours:.1f} | {f'{peer:,.0f}' if peer else ''} | {ratio} |",
        flush=True,
    )


def shell(*arguments, cache=None):
    """Wall seconds and peak resident megabytes of one command."""
    environment = os.environ | ({"Y4S_CACHE": str(cache)} if cache else {})
    start = time.perf_counter()
    command = [sys.executable, "-m", "y4s", *map(str, arguments)]
    process = subprocess.Popen(
        command, cwd=FOLDER, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def generate_command(n_events, *options, cache=None):
    return shell(
        "generate", "jpsi-ks", "-n", n_events, "-o", FOLDER / "cli.root", "--force", *options, cache=cache
    )


def generator_alone(decay, settings=None):
    source = Chain(make_job(decay, 1, stage="gen", settings=settings)).generator

    def work(n_events):
        for block in split(range(n_events), BLOCK):
            source.generate(1, block.start, len(block))

    return work


def generator():
    """Like EvtGen, it leaves its particles in memory; `y4s.iterate` also copies them into awkward arrays."""
    generic = {
        "generic, no radiation": generator_alone("generic", NO_RADIATION),
        "the same through `y4s.iterate`": in_memory("generic", stage="gen", settings=NO_RADIATION),
    }
    beside_evtgen(generic, 300_000)
    beside_evtgen({"generic, radiation on both sides": generator_alone("generic")}, 300_000, photos=True)
    beside_evtgen({"untuned.dec, no radiation": generator_alone(UNTUNED, NO_RADIATION)}, 200_000, UNTUNED)


def stages():
    """Each stage of the J/ψ K_S chain alone."""
    whole, seconds, n_events = Chain(make_job("jpsi-ks", 1, seed=1)), Counter(), 100_000
    whole.simulate(range(BLOCK))

    def timed(stage, method):
        def call(*arguments):
            start = time.process_time()
            result = method(*arguments)
            seconds[stage] += time.process_time() - start
            return result

        return call

    methods = {"generator": "generate", "detector": "simulate", "reconstruction": "run", "tagger": "tag"}
    for stage, name in methods.items():
        setattr(getattr(whole, stage), name, timed(stage, getattr(getattr(whole, stage), name)))
    whole.simulate(range(n_events))
    for stage in methods:
        report(f"J/ψ K_S, the {stage} alone", n_events / seconds[stage])


def chain():
    """The whole chain for J/ψ K_S, file included, beside EvtGen's generation alone without radiation."""
    works = {
        "chain to ROOT, no radiation": to_file("jpsi-ks", settings=NO_RADIATION),
        "default chain to ROOT": to_file("jpsi-ks"),
        "with `--keep mc,tracks`": to_file("jpsi-ks", keep="mc,tracks"),
    }
    beside_evtgen(works, 120_000, JPSI_KS)


def variety():
    """Other decays, detectors, lists and formats; and reading the files back."""
    for decay in ("generic", "dstar-rho", UNTUNED):
        report(f"{Path(decay).name} to ROOT", rate(to_file(decay), 40_000))
    for detector in ("belle-svd2", "belle2"):
        report(f"{detector} to ROOT", rate(to_file("jpsi-ks", detector=detector), 40_000))
    for name, format in (("a.root", "root"), ("b.root", "rntuple"), ("c.parquet", "parquet")):
        for keep in ("", "mc,tracks,hits"):
            label = f"{format}{keep and f' with {keep}'}"
            report(f"chain to {label}", rate(to_file("jpsi-ks", name, format=format, keep=keep), 40_000))
            report(f"reading {label}", 40_000 / best_seconds(lambda name=name: y4s.read(FOLDER / name)))
    report("generator to HepMC3", rate(to_file("jpsi-ks", "d.hepmc", stage="gen"), 10_000))
    report("HepMC3 through the chain to ROOT", rate(to_file(FOLDER / "d.hepmc"), 10_000))


def vertex_fit():
    """`y4s.fit_vertices` on four tracks and the IP, beside Delphes's VertexFit."""
    script = Path(os.environ["Y4S_PEERS"]) / "delphes.py"
    command = [sys.executable, script, "-n", "1000", "--dec", JPSI_KS]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    peer = 1e6 / float(re.search(r"fit4_us (\S+)", printed)[1])
    events = y4s.generate("jpsi-ks", 300_000, seed=1, keep="tracks")
    tracks = events.tracks[events.tracks.vertex == 2][:, :4]
    tracks = ak.to_packed(tracks[ak.num(tracks) == 4])
    fit = lambda n: y4s.fit_vertices(tracks[:n], ip_size=(0.0102, 0.0022, 0.3))  # noqa: E731
    report("4-track vertex fit, beside Delphes", rate(fit, len(tracks)), peer)


def threads():
    to_file("jpsi-ks")(1000)
    runs = [partial(to_file("jpsi-ks", threads=count), 400_000) for count in (1, 2)]
    rounds = [[best_seconds(run, time.perf_counter, repeats=1) for run in runs] for _ in range(3)]
    one, two = map(min, zip(*rounds, strict=True))
    print(f"\nTwo threads over one, by the wall clock, file included: {one / two:.2f}×")


def start_up():
    cold, _ = generate_command(1000, cache=FOLDER / "cache")
    warm = min(generate_command(1000, cache=FOLDER / "cache")[0] for _ in range(3))
    print(f"\n1,000 events from the shell: {cold:.0f} s the first time, then {warm:.2f} s")


def commands():
    """Whole commands, start-up included, on all cores."""
    print("\n| Command | Seconds | Peak MB |\n|---|---|---|")
    for line in COMMANDS:
        seconds, megabytes = shell(*line.split(), *["--force"] * ("-o" in line.split()))
        print(f"| `y4s {line}` | {seconds:.1f} | {megabytes:,.0f} |", flush=True)


GROUPS = {
    group.__name__: group
    for group in (generator, stages, chain, variety, vertex_fit, threads, start_up, commands)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)}; by default all")
    warnings.simplefilter("ignore", y4s.Y4SWarning)
    print("| Work | Events/s | µs an event | The peer's | Ratio |\n|---|---|---|---|---|")
    for name in parser.parse_args().groups or GROUPS:
        GROUPS[name]()
