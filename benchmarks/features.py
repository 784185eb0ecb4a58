"""Every feature, from Python and from the shell, at a small and a large size.

    python benchmarks/features.py [GROUP ...] [--large N] [--full]

Seconds are wall time on all cores, with the kernels compiled; a command's include its start-up.
Slow features and variants take a share of the large size, unless --full is given. --large 0 leaves it out.
"""

import functools
import os
import shlex
from collections.abc import Callable
from typing import NamedTuple

import awkward as ak
import numpy as np
from measuring import (
    FOLDER,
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
from y4s.gen.mixture import EVENTS_PER_NB, cross_sections
from y4s.tables import write_table
from y4s.tagging.d0_toys import D0Toys

ALL_LISTS = "mc,tracks,hits"
CSV_COLUMNS = ["dt", "q", "w", "sig_charge", "sig_cos_theta"]
CSV_COLUMNS += [f"{side}_{name}" for side in ("sig", "tag") for name in ("z_err", "xi", "n_tracks")]


class Feature(NamedTuple):
    label: str
    call: Callable[..., object]  # of the number of events, and then of the inputs
    command: str = ""  # with {n}, and {0}, {1} for the inputs; empty where there is only Python
    inputs: Callable[[int], list] = lambda n: []  # prepared outside the clock
    share: float = 1.0  # of the large size; 0 where the work has no size
    fewest: int = SMALL


# The samples that are both timed and used: file name → label, share, decay and options.
SAMPLES = {
    "cp.root": ("`jpsi-ks`, all defaults", 1, "jpsi-ks", {}),
    "gen.root": ("`untuned.dec`, `--stage gen`", 0.2, UNTUNED_DECAY, {"stage": "gen"}),
    "untuned.root": ("`untuned.dec` in `untuned.toml`", 0.2, UNTUNED_DECAY, UNTUNED_DETECTOR),
    "generic.root": ("`generic` in `belle2`", 0.2, "generic", {"detector": "belle2"}),
    "shards": ("`dstar-rho` in `belle-svd2`, as shards", 0.2, "dstar-rho", {"detector": "belle-svd2"}),
    "mc.root": ("TTree, `--keep mc`", 0.1, "dstar-rho", {"keep": "mc"}),
    "tracks.root": ("TTree, `--keep tracks`", 0.1, "dstar-rho", {"keep": "tracks"}),
    "hits.root": ("TTree, `--keep hits`", 0.1, "dstar-rho", {"keep": "hits"}),
    "all.root": ("TTree, all lists", 0.1, "dstar-rho", {"keep": ALL_LISTS}),
    "rn.root": ("RNTuple", 0.1, "dstar-rho", {"format": "rntuple"}),
    "rn-all.root": ("RNTuple, all lists", 0.1, "dstar-rho", {"format": "rntuple", "keep": ALL_LISTS}),
    "flat.parquet": ("Parquet", 0.1, "dstar-rho", {}),
    "all.parquet": ("Parquet, all lists", 0.1, "dstar-rho", {"keep": ALL_LISTS}),
    "cc.root": ("`ccbar-kpi` in `belle2`", 0.05, "ccbar-kpi", {"detector": "belle2"}),
    "gen.hepmc": ("HepMC3, `--stage gen`", 0.03, "jpsi-ks", {"stage": "gen"}),
    "clusters.root": ("TTree, `--keep photons,klongs`", 0.1, "jpsi-kl", {"keep": "photons,klongs"}),
    "angles.root": ("`jpsi-kstar0-cp` with `--daughters`", 0.2, "jpsi-kstar0-cp", {"daughters": True}),
    "own.root": ("a model of one's own", 0.2, "own.dec", {"models": "own.py"}),
    "found.root": ("`jpsi-ks` through its selection", 0.2, "jpsi-ks", {"reconstruct": "jpsi-ks"}),
    "bb.root": ("`generic` through `jpsi-ks`'s", 0.2, "generic", {"reconstruct": "jpsi-ks"}),
    "every.root": (
        "`generic` through `untuned.dec`'s, with all candidates",
        0.2,
        "generic",
        {"reconstruct": UNTUNED_DECAY, "all_candidates": True},
    ),
    "uds.root": ("`uds` through `dstar-rho`'s", 0.05, "uds", {"reconstruct": "dstar-rho"}),
}
READ = ["cp.root", "shards", "all.root", "rn.root", "rn-all.root", "flat.parquet", "all.parquet", "gen.hepmc"]
ONLY_USED = {
    "b0.root": ("", 1, "d-pi", {}),
    "bplus.root": ("", 1, "d0-pi", {}),
    "dstar.root": ("", 1, "dstar-pi", {}),
    "accepted.root": ("", 1, "jpsi-kstar0-cp", {"daughters": True, "seed": 2}),
    "impure.root": ("", 1, "jpsi-ks", {"settings": {"background.mode": "jpsi-ks"}}),
}
OWN_FILES = {
    "own.dec": "Decay D0\n1.0 K- pi+ pi0 SOFT_KAON 2.0;\nEnddecay\nCDecay anti-D0\nEnd\n",
    "own.py": "import y4s\n@y4s.decay_model\ndef soft_kaon(p, args):\n    return p[0, 0] ** -args[0]\n",
}
EVENTS_PER_FB = EVENTS_PER_NB * sum(cross_sections().values())
SELECTIONS = "jpsi-ks", "d-pi", "d0-pi"


def produce(name, n_events):
    _, _, decay, options = (SAMPLES | ONLY_USED)[name]
    sharding = {"shard_size": n_events // 4} if name == "shards" else {}
    y4s.produce(decay, n_events, f"{n_events}-{name}", force=True, **{"seed": 1} | options | sharding)


def files(*names):
    def paths(n_events):
        for name in names:
            if not (FOLDER / f"{n_events}-{name}").exists():
                produce(name, n_events)
        return [f"{n_events}-{name}" for name in names]

    return paths


def as_words(options):
    """Python's options as the command line spells them."""
    for key, value in options.items():
        yield f"--{'float' if key == 'free' else key.replace('_', '-')}"
        if value is not True:
            yield ",".join(value) if isinstance(value, list) else str(value)


def making(name):
    label, share, decay, options = SAMPLES[name]
    words = [decay, *as_words(options)]
    words += ["--shard-size", "{quarter}"] if name == "shards" else []
    command = f"generate {shlex.join(map(str, words))} -n {{n}} --seed 1 -o {{n}}-{name} --force"
    return Feature(label, functools.partial(produce, name), command, share=share)


def reading(name):
    label, share, *_ = SAMPLES[name]
    return Feature(f"`read`: {label}", lambda n, path: y4s.read(path), "", files(name), share)


def fitting(kind, name, beside=None, share=1.0, fewest=SMALL, **options):
    """`beside` is an option that takes a second sample, and that one's name."""
    role, other = beside or (None, None)

    def call(n, path, *second):
        return y4s.fit(kind, path, **options, **dict(zip([role], second, strict=False)))

    words = [*as_words(options), *as_words({role: "{1}"} if beside else {})]
    label = f"`{' '.join(['fit', kind, *words]).removesuffix(' {1}')}`"
    inputs = files(name, other) if beside else files(name)
    return Feature(label, call, f"fit {kind} {{0}} {shlex.join(words)}", inputs, share, fewest)


def data_set(n_events):
    y4s.experiment(SELECTIONS, n_events / EVENTS_PER_FB, "data", seed=1, force=True)


def loaded(name):
    return lambda n_events: [y4s.read(*files(name)(n_events))]


def tag_tracks(n_events):
    tracks = y4s.read(*files("tracks.root")(n_events), "tracks").tracks
    return [ak.to_packed(tracks[tracks.vertex == 2])]


def as_csv(n_events):
    events = y4s.read(*files("cp.root")(n_events))
    flat = {name: events[name] for name in events.fields if not events[name].fields}
    flat |= {f"{side}_{name}": events[side, name] for side in ("sig", "tag") for name in events[side].fields}
    rows = np.column_stack([flat[name][events.selected].to_numpy() for name in CSV_COLUMNS])
    np.savetxt("table.csv", rows, "%.7g", ",", header=",".join(CSV_COLUMNS), comments="")
    return ["table.csv"]


def hadron_toy(n_events):
    write_table(y4s.hadron_sample(n_events, seed=1), f"{n_events}-hadron.root")
    return [f"{n_events}-hadron.root"]


GROUPS = {
    "generate": [
        *map(making, SAMPLES),
        Feature("`jpsi-ks` into memory", lambda n: y4s.generate("jpsi-ks", n, seed=1), share=0.2),
        Feature(
            "HepMC3 input through the chain",
            lambda n, path: y4s.produce(path, n, "out.root", seed=1, force=True),
            "generate {0} -n {n} --seed 1 -o out.root --force",
            files("gen.hepmc"),
            SAMPLES["gen.hepmc"][1],
        ),
    ],
    "files": [
        *map(reading, READ),
        Feature("`read`: one column", lambda n, path: y4s.read(path, "dt"), "", files("cp.root")),
        Feature(
            "`write`", lambda n, events: y4s.write(events, "out.root", force=True), "", loaded("cp.root")
        ),
        Feature("`to_pandas`", lambda n, events: y4s.to_pandas(events), "", loaded("cp.root")),
        Feature("`info`", lambda n, path: y4s.info(path), "info {0}", files("cp.root")),
        Feature(
            "`display`",
            lambda n, path: y4s.event_display(path).save("event.png", True),
            "display {0} -o event.png --force",
            files("cp.root"),
        ),
        Feature("`check dstar-rho`", lambda n: str(y4s.check("dstar-rho")), "check dstar-rho", share=0),
    ],
    "fits": [
        Feature(
            "`fit_vertices`, tag side",
            lambda n, tracks: y4s.fit_vertices(tracks, ip_size=(0.0102, 0.0022, 0.3)),
            "",
            tag_tracks,
            SAMPLES["tracks.root"][1],
        ),
        fitting("lifetime", "b0.root"),
        fitting("mixing", "b0.root"),
        fitting("cp", "cp.root"),
        fitting("cp", "cp.root", resolution="reduced"),
        fitting("cp", "cp.root", blind="owls"),
        fitting("cp", "cp.root", share=0.2, free=["dgamma_over_gamma", "re_z", "im_z"]),
        fitting("cp", "cp.root", ("control", "b0.root"), share=0.2, fewest=5000),
        fitting("cp", "impure.root", share=0.2, fewest=5000, background="sideband"),
        fitting("cp", "impure.root", share=0.2, fewest=5000, background="sweights"),
        fitting("dstar-pi", "dstar.root"),
        fitting("angular", "angles.root", ("acceptance", "accepted.root"), share=0.2, fewest=5000),
        Feature(
            "`fit cp` of a selection's candidates",
            lambda n, path: y4s.fit("cp", path),
            "fit cp {0}",
            files("found.root"),
            share=0.2,
        ),
        Feature(
            "`fit cp` of a CSV file",
            lambda n, path: y4s.fit("cp", path, resolution="belle-svd1"),
            "fit cp {0} --resolution belle-svd1",
            as_csv,
        ),
        Feature(
            "`fit hadron`, by signal events",
            lambda n, path: y4s.fit_hadron(path),
            "fit hadron {0}",
            hadron_toy,
            share=0.1,
            fewest=10_000,
        ),
        Feature("`ckm`", lambda n: str(y4s.ckm()), "ckm", share=0),
    ],
    "toys": [
        Feature(
            "`toys cp`, of 500 events each",
            lambda n: y4s.toys("cp", n // 500, 500, seed=1),
            "toys cp --toys {toys} -n 500 --seed 1",
            share=0.2,
        ),
        Feature(
            "the same with `--chain`",
            lambda n: y4s.toys("cp", n // 500, 500, seed=1, chain=True),
            "toys cp --toys {toys} -n 500 --seed 1 --chain",
            share=0.1,
        ),
        Feature(
            "`toys hadron`, of 10,000 signal events each",
            lambda n: y4s.hadron_toys(n // 10_000, 10_000, seed=1),
            "toys hadron --toys {hadron_toys} -n 10000 --seed 1",
            share=0.1,
            fewest=20_000,
        ),
        Feature("`tagger toys -n 20`", lambda n: D0Toys().study(20, 1), "tagger toys -n 20", share=0),
    ],
    "tagging": [
        Feature(
            "`tagger train` for `belle2`",
            lambda n: y4s.train_tagger("tagger.npz", n, detector="belle2", force=True),
            "tagger train --detector belle2 -n {n} -o tagger.npz --force",
            share=0.1,
            fewest=10_000,
        ),
        Feature(
            "`tagger evaluate`",
            lambda n: y4s.evaluate_taggers("dstar-rho", n, seed=1),
            "tagger evaluate dstar-rho -n {n}",
            share=0.1,
        ),
        Feature(
            "`tagger train-charm`",
            lambda n: y4s.train_charm_tagger("charm.npz", n, force=True),
            "tagger train-charm -n {n} -o charm.npz --force",
            share=0.2,
            fewest=50_000,
        ),
        Feature(
            "`tagger evaluate-charm`",
            lambda n: y4s.evaluate_charm_tagger(n_events=n, seed=1),
            "tagger evaluate-charm -n {n}",
            share=0.1,
            fewest=10_000,
        ),
        Feature(
            "`tagger calibrate`",
            lambda n, path: y4s.calibrate_tags(path),
            "tagger calibrate {0}",
            files("b0.root"),
        ),
        Feature(
            "`tagger asymmetry`",
            lambda n, *paths: y4s.fit_binned(*paths),
            "tagger asymmetry {0} {1}",
            files("b0.root", "bplus.root"),
            share=0.1,
            fewest=10_000,
        ),
    ],
    "studies": [
        Feature(
            "`experiment` with three selections",
            data_set,
            f"experiment {' '.join(SELECTIONS)} --luminosity {{luminosity}} --seed 1 -o data --force",
            share=0.2,
        ),
        Feature(
            "`sensitivity`, by background events",
            lambda n: y4s.sensitivity("jpsi-ks", 100, 3.6e-5, background_events=n, suppression=False, seed=1),
            "sensitivity jpsi-ks --luminosity 100 --branching 3.6e-5 --background-events {n} "
            "--no-suppression --seed 1",
            share=0.2,
            fewest=20_000,
        ),
        Feature(
            "`tagger train-continuum`",
            lambda n: y4s.train_suppression("d0-pi", "trees.npz", n, force=True),
            "tagger train-continuum d0-pi -n {n} -o trees.npz --force",
            share=0.3,
            fewest=20_000,
        ),
    ],
    "report": [
        Feature(
            "`validate` for `belle2`, by its `-n`",
            lambda n: y4s.validate("report", n_events=n, detector="belle2", force=True),
            "validate --detector belle2 -n {n} -o report --force",
            share=0.05,
            fewest=2000,
        )
    ],
}


def measure(feature, n_events, warm_up=False):
    """Python's wall and CPU seconds, and the command's wall seconds and peak megabytes or None."""
    inputs = feature.inputs(n_events)
    if warm_up:
        feature.call(n_events, *inputs)
    python = seconds(feature.call, n_events, *inputs)
    sizes = {
        "n": n_events,
        "quarter": n_events // 4,
        "toys": n_events // 500,
        "hadron_toys": n_events // 10_000,
        "luminosity": n_events / EVENTS_PER_FB,
    }
    words = [word.format(*inputs, **sizes) for word in shlex.split(feature.command)]
    # Samples this small may fail the report's checks.
    return *python, *(shell(words, may_fail_checks=words[0] == "validate") if words else (None, None))


def report(feature, large):
    sizes = [feature.fewest] + [large] * (large > feature.fewest)
    python, cpu, command, megabytes = zip(*(measure(feature, n, n == sizes[0]) for n in sizes), strict=True)
    row(
        feature.label,
        "; ".join(f"{size:,}" for size in sizes) if feature.share else "",
        "; ".join(f"{wall:.3f}" if wall < 0.1 else f"{wall:.2f}" for wall in python),
        f"{1e6 * cpu[-1] / large:.1f}" if len(sizes) > 1 else "",
        "; ".join(f"{wall:.1f}" for wall in command) if feature.command else "",
        f"{megabytes[-1]:,.0f}" if feature.command else "",
    )


if __name__ == "__main__":
    parser = command_line(__doc__, GROUPS, large=1_000_000)
    parser.add_argument("--full", action="store_true", help="give every feature the whole large size")
    asked = parser.parse_args()
    os.chdir(FOLDER)
    for file, text in OWN_FILES.items():
        (FOLDER / file).write_text(text)
    heading("Feature", "Events", "Python, s", "CPU µs an event", "Command, s", "Its peak MB")
    for group in asked.groups or GROUPS:
        for each in GROUPS[group]:
            report(each, round(asked.large * (bool(each.share) if asked.full else each.share)))
