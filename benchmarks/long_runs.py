"""What the long benchmarks share: a folder in which they resume, and fits without the truth."""

import argparse
from pathlib import Path

from measuring import row

import y4s

TRUTH = {"is_signal", "source", "sig.mode", "sig.mc", "sig.pdg", "tag.pdg"}  # and all that end in _true


def command_line(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="for the samples and results; the same command resumes")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--threads", type=int, help="by default one a core")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler, in place of this machine")
    return parser


def workers(arguments):
    """Options for `y4s.experiment` and `y4s.produce`."""
    return {"client": arguments.scheduler, "threads": arguments.threads}


def is_complete(folder, n_events):
    """A finished sample is analysed as it is, also by a later version of the code."""
    try:
        return y4s.info(folder).description["n_events"] == n_events
    except y4s.InputError:
        return False


def reporter(label, total):
    """A progress callback that prints a line for each twentieth."""
    done = 0

    def advance(events):
        nonlocal done
        if 20 * (done + events) // total > 20 * done // total:
            print(f"{label}: {(done + events) / total:.0%} of {total:,} events", flush=True)
        done += events

    return advance


def data_set(selections, luminosity, arguments, cross_sections=None, **options):
    """`selections` are under the names of their folders. Gives the data set's folder."""
    from y4s.gen.mixture import cross_sections as checked
    from y4s.run.experiment import events_in

    folder, n_events = arguments.folder / "data", events_in(luminosity, checked(cross_sections))
    arguments.folder.mkdir(parents=True, exist_ok=True)
    if not all(is_complete(folder / name, n_events) for name in selections):
        options |= {"cross_sections": cross_sections, "progress": reporter("Data set", n_events)}
        options |= workers(arguments) | {"seed": arguments.seed}
        print(y4s.experiment(selections.values(), luminosity, folder, **options))
    return folder


def without_truth(folder):
    columns = y4s.info(folder).columns
    return y4s.read(folder, [name for name in columns if name not in TRUTH and not name.endswith("_true")])


def attempted(kind, *samples, **options):
    """A fit, or None after a row that says why not. One failure must not cost a night's other results."""
    try:
        result = y4s.fit(kind, *samples, **options)
    except y4s.InputError as error:
        return row(kind, f"refused: {error}")
    return result if result.valid else row(kind, f"invalid: {result.reason}")
