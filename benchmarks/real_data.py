"""Fits as an analyst of real data makes them: from an ntuple, with a control sample, and with sWeights.

    python benchmarks/real_data.py ntuple [--worse 1.2] [--events N] [--luminosity L] [--folder F]
    python benchmarks/real_data.py embedded --folder F
    python benchmarks/real_data.py toys [--toys 300]
    python benchmarks/real_data.py closure [--events 1e6]

`ntuple` fits five of basf2's columns of `belle2` candidates by one command. The signal is forced and goes
through its selection. Real backgrounds for that much signal would take days, so they come from a small
luminosity through wider cuts on identification and masses. They are few beside the whole signal, so small
parts of it are also fitted with and without them. `--worse` scales the errors of the silicon's hits.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import awkward as ak
import numpy as np

import y4s
from y4s.candidates.loosening import loosened
from y4s.core.columns import joined, take
from y4s.fitting.engine.events import columns_of
from y4s.run.selections import open_selection
from y4s.settings import load_settings
from y4s.tables import write_table

MODES = {"jpsi-ks": 6, "d-pi": 6}  # with the step to which each selection is loosened for its background
PARTS = {"jpsi-ks": 2000, "d-pi": 3000}  # signal candidates that leave a purity near 0.8
TRUE = {"gen.S": 0.6, "gen.A": 0.2}


def worse_hits(factor):
    layers = enumerate(load_settings("belle2").detector.layers)
    return {
        f"detector.layers.{k}.{name}": factor * getattr(layer, name)
        for k, layer in layers
        for name in ("resolution_rphi", "resolution_z")
        if factor != 1 and hasattr(layer, name)  # passive material measures nothing
    }


def with_wider_cuts(mode):
    opened = open_selection(mode, load_settings("belle2").gen)
    wider = replace(loosened(opened.selection, MODES[mode]), options=opened.selection.options)
    return replace(opened, selection=wider)


def as_basf2(events, flavoured):
    events = events[events.selected]
    columns = {"DeltaT": events.dt, "DeltaTErr": events.dt_err, "FBDT_qrCombined": events.q * events.r}
    columns |= {"Mbc": events.sig.mbc, "deltaE": events.sig.delta_e}
    columns |= {"PDG": 511 * events.sig.flavour} if flavoured else {}
    return {name: ak.to_numpy(column) for name, column in columns.items()}


def ntuple(options, folder):
    made = {"detector": "belle2", "settings": worse_hits(options.worse), "threads": options.threads}
    if not (folder / "d-pi.root").exists():  # else an earlier run has finished its backgrounds
        y4s.experiment(list(map(with_wider_cuts, MODES)), options.luminosity, folder / "data", seed=1, **made)
    tables = {}
    for seed, mode in enumerate(MODES, 2):
        if not (path := folder / f"{mode}-signal.root").exists():
            y4s.produce(mode, options.events or 5e5, path, seed=seed, reconstruct=mode, **made)
        background = y4s.read(folder / "data" / mode)
        background = background[background.source > y4s.Source.CROSS_FEED]
        tables[mode] = parts = [as_basf2(events, mode == "d-pi") for events in (y4s.read(path), background)]
        print(f"{mode}: {len(parts[0]['Mbc']):,} signal and {len(parts[1]['Mbc']):,} background candidates")
        write_table(joined(parts), folder / f"{mode}.root", force=True)
    command = (
        "fit cp jpsi-ks.root --control d-pi.root --resolution belle2 --json fit.json --plot fit.png --force"
    )
    subprocess.run([sys.executable, "-m", "y4s", *command.split()], cwd=folder, check=True)
    fitted = json.loads((folder / "fit.json").read_text())["parameters"]["S"]
    miss = fitted["value"] - y4s.info(folder / "jpsi-ks-signal.root").description["generated"]["S"]
    print(f"S − generated = {miss:+.4f} ± {fitted['error']:.4f}")
    shifts = [shift_by_backgrounds(tables, k, options.threads) for k in range(2 * options.pairs)]
    error = np.std(pairs := np.reshape(shifts, (-1, 2)).mean(axis=1), ddof=1) / len(pairs) ** 0.5
    print(f"In {len(shifts)} small parts, the backgrounds move S by {np.mean(shifts):+.4f} ± {error:.4f}")
    return abs(miss) < 0.005 + 2 * fitted["error"]


def shift_by_backgrounds(tables, part, threads):
    """All parts share the backgrounds. In odd ones, those have the other flavours and tags, so that their own
    chance asymmetry cancels."""
    alone, mixed = [], []
    for mode, (signal, background) in tables.items():
        own = take(signal, slice(part * PARTS[mode], (part + 1) * PARTS[mode]))
        turned = {n: (-1) ** part * background[n] for n in {"FBDT_qrCombined", "PDG"} & background.keys()}
        mixed.append(joined([own, background | turned]))
        alone.append(take(own, (abs(own["deltaE"]) < 0.1) & (own["Mbc"] > 5.27)))
    shared = {"resolution": "belle2", "threads": threads}
    pure = y4s.fit("cp", alone[0], control=alone[1], background="none", **shared)
    full = y4s.fit("cp", mixed[0], control=mixed[1], **shared)
    assert pure.valid and full.valid, (pure.reason, full.reason)
    if not part:
        print("\n".join(note for note in full.notes if note.startswith("Background")))
    return full.values["S"] - pure.values["S"]


def embedded(options, folder):
    """Toys among the real backgrounds that `ntuple` left in the folder, beside 1,500 signal events."""
    names = ["dt", "dt_err", "q", "r", "w", "dw", "sig_mbc", "sig_delta_e", "selected", "source"]
    signal, others = (
        columns_of(y4s.read(folder / n), names) for n in ("jpsi-ks-signal.root", "data/jpsi-ks")
    )
    like = joined([take(signal, slice(1500)), take(others, others["source"] > y4s.Source.CROSS_FEED)])
    shared = {"like": like, "resolution": "belle2-reduced", "settings": TRUE, "seed": 1}
    studies = {
        how: y4s.toys("cp", options.toys, sweights=how == "sWeights", threads=options.threads, **shared)
        for how in ("the sideband", "sWeights")
    }
    return have_unit_pulls(studies)


def toys(options, folder):
    shared = {"seed": 1, "threads": options.threads, "resolution": "belle-svd1-reduced"}
    studies = {
        "sWeights": y4s.toys(
            "cp", options.toys, 2000, settings=TRUE | {"background.mode": "d0-pi"}, sweights=True, **shared
        ),
        "control": y4s.toys("cp", options.toys, 3000, settings=TRUE, control=4000, **shared),
    }
    return have_unit_pulls(studies)


def have_unit_pulls(studies):
    passed = True
    for title, study in studies.items():
        print(f"With {title}:\n{study}")
        for row in map(study.ensemble.summary().get, "SA"):
            passed &= abs(row["pull_mean"]) < 0.2 and abs(row["pull_width"] - 1) < 0.12
    return passed


def closure(options, folder):
    size, threads = options.events or 1e6, {"threads": options.threads}
    mixed = y4s.generate("jpsi-ks", size, seed=1, settings=TRUE | {"background.mode": "jpsi-ks"}, **threads)
    results = [y4s.fit("cp", mixed, background="sweights", **threads)]
    signal = y4s.generate("jpsi-ks", size, seed=2, settings=TRUE, **threads)
    control = y4s.generate("d-pi", size, seed=3, **threads)
    results.append(y4s.fit("cp", signal, control=control, columns={"w": "", "dw": ""}, **threads))
    passed = True
    for result in results:
        pulls = [(result.values[name] - TRUE[f"gen.{name}"]) / result.errors[name] for name in "SA"]
        print(f"{result}\nPulls of S and A: {pulls[0]:+.2f}, {pulls[1]:+.2f}\n")
        passed &= result.valid and max(map(abs, pulls)) < 3
    return passed


def main():
    studies = {study.__name__: study for study in (ntuple, embedded, toys, closure)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--events", type=float, help="generated, of each decay")
    parser.add_argument("--luminosity", type=float, default=0.3, help="/fb, of the backgrounds")
    parser.add_argument("--worse", type=float, default=1.0)
    parser.add_argument("--pairs", type=int, default=8, help="of small parts")
    parser.add_argument("--toys", type=int, default=300)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--folder", type=Path, help="keeps the samples, for a second run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.folder or Path(scratch)).mkdir(exist_ok=True)
        passed = studies[options.study](options, folder)
    print("Passed" if passed else "FAILED")
    return not passed


if __name__ == "__main__":
    sys.exit(main())
