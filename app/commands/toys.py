"""`y4s toys`."""

from typing import Annotated

import typer

from y4s.commands import _fitting as shared
from y4s.commands._shared import (
    ConfigOption,
    DetectorOption,
    ForceOption,
    SchedulerOption,
    SetOption,
    ThreadsOption,
    count,
    progress_bar,
)


def command(
    kind: shared.KindArgument,
    n_toys: Annotated[int, typer.Option("--toys", parser=count, metavar="N", help="How many toys.")] = 500,
    n_events: Annotated[
        int,
        typer.Option(
            "-n",
            "--events",
            parser=count,
            metavar="N",
            help="A toy's events to fit; with --chain, to generate.",
        ),
    ] = 3000,
    seed: Annotated[int | None, typer.Option(metavar="S", help="[default: drawn, shown and stored]")] = None,
    decay: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="[default: jpsi-ks for cp, else d-pi]")
    ] = None,
    chain: Annotated[bool, typer.Option("--chain", help="Run the full chain for each toy.")] = False,
    background: Annotated[
        str | None, typer.Option(metavar="MODE", help="Add the paper's background of a mode such as jpsi-ks.")
    ] = None,
    linearity: Annotated[
        bool, typer.Option("--linearity", help="Also fit toys at seven values of S.")
    ] = False,
    systematics: shared.SystematicsOption = False,
    json_path: shared.JsonOption = None,
    plot: shared.PlotOption = None,
    resolution: shared.ResolutionOption = None,
    fix: shared.FixOption = None,
    free: shared.FloatOption = None,
    constrain: shared.ConstrainOption = None,
    like: Annotated[
        str | None, typer.Option(metavar="FILE", help="Take the vertex errors and tags from these events.")
    ] = None,
    column: shared.ColumnOption = None,
    tree: shared.TreeOption = None,
    beta_gamma: shared.BetaGammaOption = None,
    detector: DetectorOption = "belle-svd1",
    config: ConfigOption = None,
    assignments: SetOption = None,
    threads: ThreadsOption = None,
    scheduler: SchedulerOption = None,
    force: ForceOption = False,
) -> None:
    """Make and fit many samples, and give the pulls, biases and expected errors."""
    shared.check_outputs(
        json_path, plot, force, [str(name) for name in (like, resolution, decay, config) if name]
    )
    options = shared.fit_options(fix, free, constrain, column)

    from y4s.ensembles import SCAN, toys
    from y4s.settings import parse_assignments

    settings = parse_assignments(assignments or []) | ({"background.mode": background} if background else {})
    with progress_bar(n_toys * (1 + len(SCAN) * linearity), "toys") as advance:
        study = toys(
            kind,
            n_toys,
            n_events,
            seed=seed,
            decay=decay,
            chain=chain,
            like=like,
            tree=tree,
            beta_gamma=beta_gamma,
            resolution=resolution,
            linearity=linearity,
            systematics=systematics,
            detector=detector,
            config=config,
            settings=settings,
            threads=threads,
            client=scheduler,
            progress=advance,
            **options,
        )
    shared.report(study, json_path, plot, force)
