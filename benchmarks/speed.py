"""Our speed on one core beside the peers', each stage alone, two threads and the first start.

    Y4S_PEERS=FOLDER python benchmarks/speed.py [GROUP ...] [--large N] [--rounds R]

Times are CPU times with the kernels compiled. A machine's speed drifts, so the sides of a ratio take turns
and the ratio is the median of the rounds; their range shows the drift.
features.py times all the other features.
"""

import functools
import re
import subprocess
import sys
import time

import awkward as ak
import numpy as np
from evtgen_peer import load_peer, peer_script
from measuring import (
    FOLDER,
    HERE,
    SMALL,
    UNTUNED_DECAY,
    UNTUNED_DETECTOR,
    command_line,
    heading,
    row,
    seconds,
    shell,
)

import y4s
from y4s.core.parallel import split
from y4s.gen.continuum.pythia import pythia_module
from y4s.run.chain import BLOCK, Chain, simulate_together
from y4s.run.job import make_job
from y4s.run.stages.basic import Detection, TruthAssignment, Vertexing
from y4s.run.stages.block import EventBlock
from y4s.run.stages.tagging import Tagging
from y4s.run.workers.spreading import CHUNK

NO_RADIATION = {"gen.fsr": False}
JPSI_KS = HERE / "jpsi-ks.dec"
PAPERS_MODES = "d-pi", "dstar-pi", "dstar-rho", "jpsi-ks", "jpsi-kstar0", "d0-pi", "jpsi-k"
STAGES = (Detection,), (TruthAssignment, Vertexing), (Tagging,)  # timed together


def generator_alone(decay, settings=None):
    """Like EvtGen, it leaves its particles in memory."""
    source = Chain(make_job(decay, 1, stage="gen", settings=settings)).generator

    def work(n_events):
        for block in split(range(n_events), BLOCK):
            source.generate(1, block.start, len(block))

    return work


def iterated(n_events):
    for _ in y4s.iterate("generic", n_events, seed=1, threads=1, stage="gen", settings=NO_RADIATION):
        pass


def to_root(n_events, threads=1, decay="jpsi-ks", **options):
    y4s.produce(decay, n_events, FOLDER / "a.root", seed=1, threads=threads, force=True, **options)


def evtgen(dec=None, photos=False):
    return lambda: 1e6 / load_peer().run(3000 if photos else 10_000, dec=dec and str(dec), photos=photos)


def pythia_decays():
    """Generic B pairs by Pythia's own table, with no coherence. It writes nothing."""
    pythia = pythia_module().Pythia("", False)
    for line in "Print:quiet = on", "ProcessLevel:all = off", "Check:event = off":
        pythia.readString(line)
    pythia.init()
    event = pythia.event

    def work(n_events):
        for number in range(n_events):
            event.reset()
            for sign in 1, -1:  # its table has no Υ(4S)
                event.append(sign * (511, 521)[number % 2], 1, 0, 0, 0.0, 0.0, sign * 0.33, 5.29, 5.2797)
            pythia.moreDecays()
        assert event.size() > 10

    return lambda: 1e6 * seconds(work, 10_000)[1] / 10_000


def pythia_hadrons(decay):
    """Pythia as y4s sets it up, making the primary hadrons and no more."""
    pythia = Chain(make_job(decay, 1, stage="gen")).generator._pythia._pythia
    return lambda: 1e6 * seconds(lambda: [pythia.next() for _ in range(10_000)])[1] / 10_000


def delphes():
    command = [sys.executable, peer_script("delphes"), "-n", "1000", "--dec", JPSI_KS]
    printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return float(re.search(r"fit4_us (\S+)", printed)[1])


_peer_heading = functools.cache(lambda: heading("Work", "µs an event", "Peer", "Its µs", "Ratio", "By round"))


def _spread(ratios):
    return f"{ratios.min():.3g}–{ratios.max():.3g}"


def beside(peer_name, peer, works, n_events, rounds):
    """`peer` gives its µs an event; each of `works` takes a number of events."""

    def one_round():
        return [peer(), *(1e6 * seconds(work, n_events)[1] / n_events for work in works.values())]

    for work in works.values():
        work(SMALL)
    theirs, *ours = np.transpose([one_round() for _ in range(rounds)])
    _peer_heading()
    for label, costs in zip(works, ours, strict=True):
        ratios, peers = theirs / costs, f"{np.median(theirs):.0f}"
        row(label, f"{np.median(costs):.2f}", peer_name, peers, f"{np.median(ratios):.3g}×", _spread(ratios))


def generator(n_events, rounds):
    works = {
        "generic events, no radiation": generator_alone("generic", NO_RADIATION),
        "the same, copied into awkward arrays by `y4s.iterate`": iterated,
    }
    beside("EvtGen", evtgen(), works, n_events, rounds)


def pythia(n_events, rounds):
    works = {"generic events, no radiation": generator_alone("generic", NO_RADIATION)}
    beside("Pythia alone", pythia_decays(), works, n_events, rounds)


def continuum(n_events, rounds):
    for decay in "ccbar", "uds":
        work = functools.partial(to_root, decay=decay, reconstruct="d0-pi")
        works = {f"`{decay}` through the `d0-pi` selection, to ROOT": work}
        beside("Pythia's hadrons alone", pythia_hadrons(decay), works, n_events // 10, rounds)


def radiation(n_events, rounds):
    works = {"generic events with radiation": generator_alone("generic")}
    beside("EvtGen with PHOTOS", evtgen(photos=True), works, n_events, rounds)


def untuned(n_events, rounds):
    works = {"`benchmarks/untuned.dec`, no radiation": generator_alone(UNTUNED_DECAY, NO_RADIATION)}
    beside("EvtGen", evtgen(UNTUNED_DECAY), works, n_events, rounds)


def chain(n_events, rounds):
    works = {
        "the whole J/ψ K_S chain to ROOT, no radiation": functools.partial(to_root, settings=NO_RADIATION),
        "the same with the default settings": to_root,
        "the same with `--keep mc,tracks`": functools.partial(to_root, keep="mc,tracks"),
    }
    beside("EvtGen's generation alone", evtgen(JPSI_KS), works, n_events // 2, rounds)


def selections(n_events, rounds):
    one = functools.partial(to_root, decay="generic", reconstruct="jpsi-ks")

    def seven(n_events):
        chains = [Chain(make_job("generic", 1, seed=1, reconstruct=name)) for name in PAPERS_MODES]
        for events in split(range(n_events), CHUNK):
            simulate_together(chains, events)

    works = {
        "generic events through the J/ψ K_S selection, to ROOT": one,
        "through the paper's seven, in one pass": seven,
    }
    beside("EvtGen's generation alone", evtgen(), works, n_events // 2, rounds)


def vertex_fit(n_events, rounds):
    """Four tracks of the tag side, and the IP."""
    n_events //= 5
    tracks = y4s.generate("jpsi-ks", 30_000, seed=1, keep="tracks").tracks
    tracks = tracks[tracks.vertex == 2][:, :4]
    tracks = tracks[ak.num(tracks) == 4]
    tracks = ak.to_packed(tracks[np.arange(n_events) % len(tracks)])

    def in_calls_of(size):
        def work(n_events):
            for part in split(range(n_events), size):
                y4s.fit_vertices(tracks[part.start : part.stop], ip_size=(0.0102, 0.0022, 0.3))

        return work

    works = {
        "a 4-track vertex fit through `y4s.fit_vertices`, all in one call": in_calls_of(n_events),
        "the same in calls of 20,000": in_calls_of(20_000),
    }
    beside("Delphes's VertexFit", delphes, works, n_events, rounds)


def _stage_seconds(whole, n_events):
    spent = np.zeros(1 + len(STAGES))
    for events in split(range(n_events), BLOCK):
        start = time.process_time()
        block = EventBlock(1, events, *whole.generator.generate(1, events.start, len(events)))
        spent[0] += time.process_time() - start
        for stage in whole.stages:
            start = time.process_time()
            block = stage(block)
            spent[1:] += [isinstance(stage, kinds) * (time.process_time() - start) for kinds in STAGES]
    return spent


def stages(n_events, rounds):
    heading("µs an event, each stage alone", "Events", "generator", "detector", "vertexing", "tagger")
    for label, decay, options in (
        ("`jpsi-ks`", "jpsi-ks", {}),
        ("`dstar-rho` in `belle2`", "dstar-rho", {"detector": "belle2"}),
        ("`untuned.dec` in `untuned.toml`", UNTUNED_DECAY, UNTUNED_DETECTOR),
    ):
        job = make_job(decay, 1, seed=1, **options)
        Chain(job).simulate(range(SMALL))
        for size, repeats in (SMALL, rounds), (n_events, 1):
            typical = np.median([_stage_seconds(Chain(job), size) for _ in range(repeats)], axis=0)
            row(label, f"{size:,}", *(f"{1e6 * spent / size:.1f}" for spent in typical))


def threads(n_events, rounds):
    to_root(SMALL)
    walls = [[seconds(to_root, 5 * n_events, count)[0] for count in (1, 2)] for _ in range(rounds)]
    one, two = np.transpose(walls)
    print(f"\nTwo threads over one, by the wall clock, file included: {one.min() / two.min():.2f}×")
    print(f"By round: {_spread(one / two)}")


def start_up(_, rounds):
    command = ["generate", "jpsi-ks", "-n", SMALL, "-o", "first.root", "--force"]
    cold, *warm = (shell(command, cache=FOLDER / "cache")[0] for _ in range(1 + rounds))
    print(f"\n{SMALL:,} events from the shell: {cold:.0f} s the first time, then {np.median(warm):.2f} s")


def checking(_, rounds):
    """Each file is new, so only the master table's part comes from the cache."""

    def new_file():
        text = UNTUNED_DECAY.read_text("utf-8")
        (path := FOLDER / "new.dec").write_text(f"Define unused {time.time_ns()}\n{text}", "utf-8")
        return path

    _, *walls = (shell(["check", new_file()])[0] for _ in range(1 + rounds))
    _, *calls = (seconds(lambda: str(y4s.check(new_file())))[0] for _ in range(1 + rounds))
    print(
        f"\nChecking a new file: {np.median(walls):.2f} s from the shell, {np.median(calls):.2f} s in Python"
    )


GROUPS = {
    group.__name__: group
    for group in (
        generator,
        pythia,
        radiation,
        untuned,
        chain,
        selections,
        continuum,
        vertex_fit,
        stages,
        threads,
        start_up,
        checking,
    )
}

if __name__ == "__main__":
    parser = command_line(__doc__, GROUPS, large=1_000_000)
    parser.add_argument("--rounds", type=int, default=5, metavar="R", help="default 5")
    asked = parser.parse_args()
    for name, group in GROUPS.items():
        if name in asked.groups or not asked.groups:
            group(asked.large, asked.rounds)
