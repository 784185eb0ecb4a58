"""`y4s fit`."""

from pathlib import Path
from typing import Annotated

import typer

from y4s.cli import fit_options
from y4s.cli.options import ForceOption, ThreadsOption


def command(
    context: typer.Context,
    kind: fit_options.KindArgument,
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="y4s samples, or other ROOT, Parquet or CSV files.")
    ],
    resolution: fit_options.ResolutionOption = None,
    json_path: fit_options.JsonOption = None,
    plot: fit_options.PlotOption = None,
    fix: fit_options.FixOption = None,
    free: fit_options.FloatOption = None,
    constrain: fit_options.ConstrainOption = None,
    minos: Annotated[
        bool, typer.Option("--minos", help="Minos intervals for the physics parameters.")
    ] = False,
    systematics: fit_options.SystematicsOption = False,
    background: Annotated[
        str,
        typer.Option(
            metavar="HOW", help="auto, none, sideband, or a mode such as jpsi-ks; or one a file, as a,b."
        ),
    ] = "auto",
    weights: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Signed weights; '' for none. [default: the column weight]"),
    ] = None,
    allow_mismatch: fit_options.MismatchOption = False,
    column: fit_options.ColumnOption = None,
    tree: fit_options.TreeOption = None,
    window: Annotated[
        str, typer.Option(metavar="PS|LOW,HIGH", help="The limit on |Δt|, or its range.")
    ] = "70",
    beta_gamma: fit_options.BetaGammaOption = None,
    model: fit_options.ModelOption = None,
    sweights: Annotated[
        Path | None, typer.Option(metavar="OUT", help="hadron-mass: write sWeights; .root, .parquet or .csv.")
    ] = None,
    threads: ThreadsOption = None,
    force: ForceOption = False,
) -> None:
    """Fit the lifetimes, Δm, or S and A (hadron: S and C = −A). An invalid fit exits with status 1."""
    options = fit_options.own_options(
        context, kind, "resolution", "window", "beta_gamma", "background", "model", "allow_mismatch"
    )
    fit_options.check_outputs(json_path, plot, force, sweights)
    options |= fit_options.fit_options(fix, free, constrain, column) | {"weights": weights}

    from y4s.analysis.fits import fit
    from y4s.tables import write_table

    result = fit(kind, *files, minos=minos, systematics=systematics, tree=tree, threads=threads, **options)
    if sweights and result.valid:
        from y4s.fitting.hadron.likelihood import sweights as weighted_rows

        write_table(weighted_rows(result), sweights, force)
    fit_options.report(result, json_path, plot, force)
    if not result.valid:
        raise typer.Exit(1)
