"""`y4s sensitivity`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from y4s.cli.options import (
    ConfigOption,
    CrossSectionOption,
    DetectorOption,
    ForceOption,
    LuminosityOption,
    ModelsOption,
    SetOption,
    ThreadsOption,
    count,
    cross_sections_of,
)


def command(
    decay: Annotated[
        str, typer.Argument(help="An EvtGen file, a built-in name, or a selection file with a decay_file.")
    ],
    luminosity: LuminosityOption,
    branching: Annotated[
        float, typer.Option(metavar="B", help="The product of all branching fractions of the forced chain.")
    ],
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FOLDER", help="For the page and its figures.")
    ] = None,
    json_path: Annotated[
        Path | None, typer.Option("--json", metavar="OUT", help="Write the numbers.")
    ] = None,
    selection: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="[default: the decay's own]")
    ] = None,
    budget: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="For the whole study. [default: 300]")
    ] = None,
    background_events: Annotated[
        int | None, typer.Option(parser=count, metavar="N", help="Simulate this many, with no budget.")
    ] = None,
    background: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Take it from a data set of `y4s experiment`.")
    ] = None,
    suppression: Annotated[
        bool, typer.Option(help="Train one against the continuum, if the selection has none.")
    ] = True,
    seed: Annotated[int | None, typer.Option(metavar="S", help="[default: drawn, shown and stored]")] = None,
    detector: DetectorOption = "belle-svd1",
    config: ConfigOption = None,
    assignments: SetOption = None,
    models: ModelsOption = None,
    cross_section: CrossSectionOption = None,
    threads: ThreadsOption = None,
    force: ForceOption = False,
) -> None:
    """Forecast a decay's efficiency, its yields by source, and σ(S) and σ(A) for a luminosity."""
    from y4s.analysis.sensitivity import sensitivity
    from y4s.settings import parse_assignments

    options: dict[str, Any] = {
        "selection": selection,
        "suppression": suppression,
        "seed": seed,
        "models": models,
    }
    options |= {"budget": budget, "background_events": background_events, "background": background}
    options |= {"detector": detector, "config": config, "settings": parse_assignments(assignments or [])}
    options |= {"cross_sections": cross_sections_of(cross_section), "threads": threads, "force": force}
    options["progress"] = lambda step: print(f"{step} ...", file=sys.stderr)
    result = sensitivity(decay, luminosity, branching, output, json=json_path, **options)
    print(result)
    print(f"\nSeed {result.inputs['seed']}, and {result.inputs['background_events']:,} background events.")
    if output:
        print(f"The report is {output / 'index.html'}.")
