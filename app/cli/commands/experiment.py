"""`y4s experiment`."""

import time
from pathlib import Path
from typing import Annotated, Any

import typer

from y4s.cli.options import (
    ConfigOption,
    CrossSectionOption,
    DetectorOption,
    LuminosityOption,
    ModelsOption,
    SchedulerOption,
    SetOption,
    ThreadsOption,
    count,
    cross_sections_of,
)


def command(
    selections: Annotated[
        list[str],
        typer.Argument(metavar="SELECTION...", help="Built-in decays' names, .dec files or .toml files."),
    ],
    luminosity: LuminosityOption,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FOLDER", help="It gets a folder for each selection.")
    ],
    seed: Annotated[int | None, typer.Option(metavar="S", help="[default: drawn, shown and stored]")] = None,
    detector: DetectorOption = "belle-svd1",
    config: ConfigOption = None,
    assignments: SetOption = None,
    models: ModelsOption = None,
    cross_section: CrossSectionOption = None,
    all_candidates: Annotated[
        bool, typer.Option("--all-candidates", help="Write every candidate, not each event's best.")
    ] = False,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="LISTS", help="Lists to store too, as in generate.")
    ] = None,
    format: Annotated[str, typer.Option(metavar="NAME", help="root, rntuple or parquet.")] = "root",
    names: Annotated[str, typer.Option(metavar="y4s|basf2", help="Whose branch names to use.")] = "y4s",
    shard_size: Annotated[
        int | None, typer.Option(parser=count, metavar="N", help="Events a shard. [default: 1e6]")
    ] = None,
    threads: ThreadsOption = None,
    scheduler: SchedulerOption = None,
    force: Annotated[bool, typer.Option("--force", help="Make these selections' samples anew.")] = False,
) -> None:
    """Make a data set: a luminosity of B pairs and continuum, through selections. Run it again to resume."""
    from y4s.run.experiment import experiment
    from y4s.settings import parse_assignments

    sections = cross_sections_of(cross_section)
    events: dict[str, Any] = {"seed": seed, "detector": detector, "config": config, "models": models}
    events |= {"settings": parse_assignments(assignments or []), "cross_sections": sections}
    events |= {"all_candidates": all_candidates, "keep": ",".join(keep or [])}
    files = {"format": format, "names": names, "shard_size": shard_size, "force": force}
    options: dict[str, Any] = events | files | {"threads": threads, "client": scheduler}
    start = time.perf_counter()
    made = experiment(selections, luminosity, output, **options)
    print(made)
    new_events = max(sample.new_events for sample in made.samples.values())
    print(f"Made {new_events:,} events in {time.perf_counter() - start:.1f} s.")
