"""`y4s validate`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from y4s.cli.options import ConfigOption, ForceOption, ModelsOption, SetOption, ThreadsOption, count


def command(
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The report's folder.")],
    samples: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[SAMPLE]...", help="Nominal samples, files or shard folders. [default: generate]"
        ),
    ] = None,
    special: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="SAMPLE", help="A sample's twin without secondary lifetimes. [default: generate]"
        ),
    ] = None,
    n_events: Annotated[
        int,
        typer.Option("-n", "--events", parser=count, metavar="N", help="Events in each generated sample."),
    ] = 200_000,
    closure_events: Annotated[
        int | None,
        typer.Option(
            "--closure",
            parser=count,
            metavar="N",
            help="Events for each closure fit; 0 for none. [default: 5 × -n]",
        ),
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="S", help="[default: fixed]")] = None,
    detector: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="A built-in detector or a file. [default: belle-svd1]"),
    ] = None,
    config: ConfigOption = None,
    assignments: SetOption = None,
    form: Annotated[
        str | None,
        typer.Option(
            metavar="xi|h|full|reduced",
            help="The paper's model or Belle's of 2010; with --calibrate-only, also our own. "
            "[default: xi, or h with a B tube]",
        ),
    ] = None,
    decay: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="What our own model is calibrated on.")
    ] = None,
    models: ModelsOption = None,
    as_belle: Annotated[
        bool, typer.Option("--as-belle", help="Judge any detector by Belle's bands.")
    ] = False,
    figures: Annotated[bool, typer.Option(help="Draw the figures.")] = True,
    calibrate_only: Annotated[
        bool, typer.Option("--calibrate-only", help="Write only the parameter set; -o then names its file.")
    ] = False,
    threads: ThreadsOption = None,
    force: ForceOption = False,
) -> None:
    """Repeat Belle's resolution study and write a report. Exits with 1 if a check fails."""
    from y4s.analysis.validation_run import calibrate, validate
    from y4s.core.errors import InputError
    from y4s.core.output_files import check_writable
    from y4s.settings import parse_assignments

    options: dict[str, Any] = {
        "special": special or (),
        "n_events": n_events,
        "seed": seed,
        "detector": detector,
        "config": config,
        "settings": parse_assignments(assignments or []),
        "form": form,
        "threads": threads,
        "progress": lambda step: print(f"{step} ...", file=sys.stderr),
    }
    if calibrate_only:
        check_writable(output, force)
        parameters = calibrate(samples or (), decay=decay, **options | ({"models": models} if models else {}))
        parameters.save(output, force)
        print(f"{output}: {parameters.source}.")
        return
    if decay or models:
        raise InputError(
            "--decay and --models go with --calibrate-only; the study has the paper's three decays."
        )
    options |= {"closure_events": closure_events, "figures": figures, "as_belle": as_belle, "force": force}
    report = validate(output, samples or (), **options)
    print(report)
    print(f"The report is {output / 'index.html'}.")
    raise typer.Exit(0 if report.passed else 1)
