"""`y4s fit`."""

from typing import Annotated

import typer

from y4s.commands import _fitting as shared
from y4s.commands._shared import ForceOption, ThreadsOption


def command(
    kind: shared.KindArgument,
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="y4s samples, or other ROOT, Parquet or CSV files.")
    ],
    resolution: shared.ResolutionOption = None,
    json_path: shared.JsonOption = None,
    plot: shared.PlotOption = None,
    fix: shared.FixOption = None,
    free: shared.FloatOption = None,
    constrain: shared.ConstrainOption = None,
    minos: Annotated[
        bool, typer.Option("--minos", help="Minos intervals for the physics parameters.")
    ] = False,
    systematics: shared.SystematicsOption = False,
    background: Annotated[
        str,
        typer.Option(
            metavar="HOW", help="auto, none, sideband, or a mode such as jpsi-ks; or one a file, as a,b."
        ),
    ] = "auto",
    column: shared.ColumnOption = None,
    tree: shared.TreeOption = None,
    window: Annotated[float, typer.Option(metavar="PS", help="The limit on |Δt|.")] = 70.0,
    beta_gamma: shared.BetaGammaOption = None,
    threads: ThreadsOption = None,
    force: ForceOption = False,
) -> None:
    """Fit the lifetimes, Δm, or S and A. An invalid fit exits with status 1."""
    shared.check_outputs(json_path, plot, force, [*files, *filter(None, [resolution])])
    options = shared.fit_options(fix, free, constrain, column)

    from y4s.fits import fit

    result = fit(
        kind,
        *files,
        resolution=resolution,
        minos=minos,
        systematics=systematics,
        background=background.split(","),
        tree=tree,
        window=window,
        beta_gamma=beta_gamma,
        threads=threads,
        **options,
    )
    shared.report(result, json_path, plot, force)
    if not result.valid:
        raise typer.Exit(1)
