"""`y4s generate`."""

import time
from typing import Annotated, Any

import typer

from y4s.cli.options import (
    ConfigOption,
    DetectorOption,
    ForceOption,
    ModelsOption,
    SchedulerOption,
    SetOption,
    ThreadsOption,
    count,
    print_cut_flow,
)


def command(
    decay: Annotated[
        str,
        typer.Argument(help="An EvtGen file, a HepMC3 file, or a built-in name such as jpsi-ks or ccbar."),
    ],
    n_events: Annotated[int, typer.Option("-n", "--events", parser=count, metavar="N", help="Such as 1e6.")],
    output: Annotated[
        str,
        typer.Option(
            "-o", "--output", metavar="FILE", help=".root, .parquet, .hepmc, or a folder for shards."
        ),
    ],
    seed: Annotated[int | None, typer.Option(metavar="S", help="[default: drawn, shown and stored]")] = None,
    first_event: Annotated[
        int, typer.Option(parser=count, metavar="K", help="The first event's number.")
    ] = 0,
    threads: ThreadsOption = None,
    stage: Annotated[str, typer.Option(metavar="gen|full", help="gen stops after the generator.")] = "full",
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="LISTS", help="Lists to store too: any of mc,tracks,hits,photons,klongs."),
    ] = None,
    reconstruct: Annotated[
        str | None,
        typer.Option(
            metavar="SELECTION",
            help="Find candidates without the truth: a built-in decay's name, a .dec file or a .toml file.",
        ),
    ] = None,
    all_candidates: Annotated[
        bool, typer.Option("--all-candidates", help="Write every candidate, not each event's best.")
    ] = False,
    daughters: Annotated[
        bool, typer.Option("--daughters", help="Give a truth-assigned sample a selection's columns too.")
    ] = False,
    detector: DetectorOption = "belle-svd1",
    config: ConfigOption = None,
    assignments: SetOption = None,
    models: ModelsOption = None,
    format: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="root, rntuple, parquet or hepmc. [default: by the suffix]"),
    ] = None,
    names: Annotated[str, typer.Option(metavar="y4s|basf2", help="Whose branch names to use.")] = "y4s",
    selected_only: Annotated[bool, typer.Option("--selected-only", help="Drop the rows that fail.")] = False,
    shard_size: Annotated[
        int | None,
        typer.Option(parser=count, metavar="N", help="Events a shard, in a folder. [default: 1e6]"),
    ] = None,
    scheduler: SchedulerOption = None,
    force: ForceOption = False,
) -> None:
    """Generate events and write them to a file."""
    from y4s.run.to_disk import produce
    from y4s.settings import parse_assignments

    events: dict[str, Any] = {"seed": seed, "first_event": first_event, "stage": stage}
    events |= {"detector": detector, "config": config, "settings": parse_assignments(assignments or [])}
    events |= {"reconstruct": reconstruct, "all_candidates": all_candidates, "daughters": daughters}
    events["models"] = models
    files = {"format": format, "names": names, "selected_only": selected_only, "shard_size": shard_size}
    options: dict[str, Any] = events | files | {"force": force, "threads": threads, "client": scheduler}
    start = time.perf_counter()
    made = produce(decay, n_events, output, keep=",".join(keep or []), **options)
    print_cut_flow(made.outcomes, stage)
    seconds = time.perf_counter() - start
    print(
        f"{output}: made {made.new_events:,} events in {seconds:.1f} s, with seed {made.description['seed']}."
    )
