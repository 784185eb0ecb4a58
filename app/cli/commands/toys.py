"""`y4s toys`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from y4s.cli import fit_options
from y4s.cli.options import (
    ConfigOption,
    DetectorOption,
    ForceOption,
    ModelsOption,
    SchedulerOption,
    SetOption,
    ThreadsOption,
    count,
)
from y4s.core.output_files import complete_or_absent

_FOR_FITS = "n_toys linearity json_path plot fix free constrain scheduler sweights"


def _write_sample(path: Path, force: bool, n_events: int | None, seed: int | None, **options: Any) -> None:
    from y4s.analysis.hadron import hadron_sample
    from y4s.analysis.toy_studies import checked_seed
    from y4s.tables import write_table

    seed = checked_seed(seed)
    events = hadron_sample(n_events, seed=seed, **options)
    write_table(events, path, force)
    signal, background = (~events["is_background"]).sum(), events["is_background"].sum()
    print(f"{path}: {signal:,} signal and {background:,} background events (seed {seed}).")


def command(
    context: typer.Context,
    kind: fit_options.KindArgument,
    n_toys: Annotated[int, typer.Option("--toys", parser=count, metavar="N", help="How many toys.")] = 500,
    n_events: Annotated[
        int | None,
        typer.Option(
            "-n",
            "--events",
            parser=count,
            metavar="N",
            help="A toy's events to fit; with --chain, to generate; for hadron, its expected signal. "
            "[default: 3000; for hadron, the model's]",
        ),
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="S", help="[default: drawn, shown and stored]")] = None,
    decay: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="[default: jpsi-ks for cp, else d-pi]")
    ] = None,
    chain: Annotated[bool, typer.Option("--chain", help="Run the full chain for each toy.")] = False,
    background: Annotated[
        str | None, typer.Option(metavar="MODE", help="Add the paper's background of a mode such as jpsi-ks.")
    ] = None,
    sweights: Annotated[
        bool, typer.Option("--sweights", help="Subtract the background by sWeights.")
    ] = False,
    control: Annotated[
        int | None,
        typer.Option(parser=count, metavar="N", help="Fit each toy with N events of a control sample."),
    ] = None,
    linearity: Annotated[
        bool, typer.Option("--linearity", help="Also fit toys at seven values of S.")
    ] = False,
    allow_mismatch: fit_options.MismatchOption = False,
    systematics: fit_options.SystematicsOption = False,
    json_path: fit_options.JsonOption = None,
    plot: fit_options.PlotOption = None,
    resolution: fit_options.ResolutionOption = None,
    fix: fit_options.FixOption = None,
    free: fit_options.FloatOption = None,
    constrain: fit_options.ConstrainOption = None,
    like: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Take vertex errors, tags and background from these events."),
    ] = None,
    column: fit_options.ColumnOption = None,
    tree: fit_options.TreeOption = None,
    beta_gamma: fit_options.BetaGammaOption = None,
    model: fit_options.ModelOption = None,
    write_sample: Annotated[
        Path | None,
        typer.Option(metavar="OUT", help="hadron: only write the first toy; .root, .parquet or .csv."),
    ] = None,
    write_model: Annotated[
        Path | None, typer.Option(metavar="OUT", help="hadron: only write the default model, to be edited.")
    ] = None,
    detector: DetectorOption = "belle-svd1",
    config: ConfigOption = None,
    assignments: SetOption = None,
    models: ModelsOption = None,
    threads: ThreadsOption = None,
    scheduler: SchedulerOption = None,
    force: ForceOption = False,
) -> None:
    """Make and fit many samples, and give the pulls, biases and expected errors."""
    passed_on = "decay", "chain", "like", "beta_gamma", "resolution", "detector", "config", "model", "models"
    options = fit_options.own_options(context, kind, *passed_on, "allow_mismatch", "sweights", "control")
    if "decay" not in options:  # the paper's backgrounds are those of a B factory
        fit_options.refuse_options(context, "background", f"the toys of '{kind}'")
    fit_options.check_outputs(json_path, plot, force, write_sample)
    if write_model:
        from y4s.fitting.resolution.parameters import HADRON_MODEL

        fit_options.refuse_options(
            context, f"{_FOR_FITS} n_events seed model assignments write_sample", "--write-model"
        )
        with complete_or_absent(write_model, force) as temporary:
            temporary.write_bytes(HADRON_MODEL.read_bytes())
        return
    options |= fit_options.fit_options(fix, free, constrain, column)

    from y4s.analysis.toy_studies import toys
    from y4s.settings import parse_assignments

    settings = parse_assignments(assignments or [])
    settings |= {"background.mode": background} if background else {}
    if write_sample:
        fit_options.refuse_options(context, _FOR_FITS, "--write-sample")
        _write_sample(write_sample, force, n_events, seed, model=model, values=settings)
        return
    options |= {"seed": seed, "linearity": linearity, "systematics": systematics, "settings": settings}
    study = toys(kind, n_toys, n_events, tree=tree, threads=threads, client=scheduler, **options)
    fit_options.report(study, json_path, plot, force)
