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
        list[str],
        typer.Argument(
            metavar="FILE...",
            help="y4s samples, or other ROOT, Parquet or CSV files. A quoted pattern joins files.",
        ),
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
            metavar="HOW",
            help="auto, none, sideband, sweights, or a mode such as jpsi-ks; or one a file, as a,b.",
        ),
    ] = "auto",
    weights: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Signed weights; '' for none. [default: the column weight]"),
    ] = None,
    control: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE", help="Flavour-specific decays that measure the resolution and wrong tags."
        ),
    ] = None,
    simulation: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Simulated candidates that give a sample's peaking background."),
    ] = None,
    acceptance: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="angular: simulated signal that passed the same cuts."),
    ] = None,
    r_edges: Annotated[
        str | None, typer.Option(metavar="R,R,...", help="The inner edges of the r bins. [default: Belle's]")
    ] = None,
    without_vertex: Annotated[
        bool | None,
        typer.Option(
            "--without-vertex/--only-with-vertex",
            help="Count events without Δt by their tags. [default: for cp, if they are over 10%]",
        ),
    ] = None,
    blind: Annotated[
        str | None,
        typer.Option(metavar="PHRASE", help="Hide S, A and C behind offsets that the phrase fixes."),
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
        Path | None, typer.Option(metavar="OUT", help="Write sWeights; .root, .parquet or .csv.")
    ] = None,
    threads: ThreadsOption = None,
    force: ForceOption = False,
) -> None:
    """Fit lifetimes, mixing, or S and A (hadron: S and C = −A). An invalid fit exits with status 1."""
    own = "resolution window beta_gamma model allow_mismatch control simulation r_edges without_vertex"
    options = fit_options.own_options(context, kind, *own.split(), "acceptance")
    fit_options.check_outputs(json_path, plot, force, sweights)
    if sweights:
        fit_options.refuse_options(context, "blind", "a fit that writes --sweights")
    if sweights and background == "auto" and "window" in options:
        background = "sweights"
    options |= fit_options.fit_options(fix, free, constrain, column) | {"weights": weights, "tree": tree}
    options |= {} if background == "auto" else {"background": background}

    from y4s.analysis import fits
    from y4s.tables import write_table

    result = fits.fit(
        kind, *files, minos=minos, systematics=systematics, blind=blind, threads=threads, **options
    )
    if sweights and result.valid:
        write_table(fits.sweights(result), sweights, force)
    fit_options.report(result, json_path, plot, force)
    if not result.valid:
        raise typer.Exit(1)
