"""Check every decay file in a folder, generate events from each, and say what blocks the others.

    python benchmarks/decay_files.py FOLDER [-n 300] [--set KEY=VALUE ...] [--models FILE.py ...]

A file runs if `y4s check` accepts it and none of its events fails. Files that do not decay the Υ(4S) are
counted apart. Each file's verdict goes to stderr as it comes; the table of docs/decay-files.md follows.
"""

import argparse
import collections
import re
import sys
import warnings
from pathlib import Path

import numpy as np

import y4s
from y4s.settings import parse_assignments

RUNS, OTHER = "runs", "not for the Υ(4S)"
CAUSES = {
    r"(?:has no|lacks EvtGen's) model (\w+)": r"the model \1 is missing",
    r"only approximates (\w+)": r"\1 is only approximated",
    r"unknown particle": "a particle must be declared",
}


def verdict(file: Path, n_events: int, **options: object) -> tuple[str, str]:
    """Its kind, and the whole message."""
    if not re.search(r"^\s*Decay\s+Upsilon\(4S\)", file.read_text(errors="replace"), re.MULTILINE):
        return OTHER, ""
    try:
        if refusal := y4s.check(file, **options).refusal:
            raise y4s.InputError(refusal)
        events = y4s.generate(file, n_events, seed=1, stage="gen", threads=1, **options)
    except (y4s.InputError, y4s.GenerationError) as error:
        found = (
            match.expand(cause)
            for pattern, cause in CAUSES.items()
            if (match := re.search(pattern, str(error)))
        )
        return next(found, "another mistake"), str(error)
    failed = np.sum(events.status == y4s.Status.GENERATOR_FAILED.value)
    return ("events fail", f"{failed} of {n_events}") if failed else (RUNS, "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("-n", "--events", type=int, default=300)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--models", action="append", type=Path, metavar="FILE.py")
    given = parser.parse_args()
    warnings.simplefilter("ignore", y4s.Y4SWarning)
    counts: collections.Counter[str] = collections.Counter()
    for file in sorted(path for path in given.folder.iterdir() if path.suffix.lower() == ".dec"):
        kind, message = verdict(
            file, given.events, settings=parse_assignments(given.set), models=given.models
        )
        print(file.name, kind, message, sep="\t", file=sys.stderr, flush=True)
        counts[kind] += 1
    others = counts.pop(OTHER, 0)
    print(
        "| Files | Verdict |\n|---|---|", *(f"| {n} | {kind} |" for kind, n in counts.most_common()), sep="\n"
    )
    print(f"\n{counts[RUNS]} of {counts.total()} run ({counts[RUNS] / max(counts.total(), 1):.1%}).", end=" ")
    print(f"{others} more are {OTHER}.")


if __name__ == "__main__":
    main()
