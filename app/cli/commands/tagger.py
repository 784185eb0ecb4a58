"""`y4s tagger`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from y4s.cli import fit_options
from y4s.cli.options import (
    ConfigOption,
    DetectorOption,
    ForceOption,
    ModelsOption,
    SetOption,
    ThreadsOption,
    count,
)
from y4s.core.errors import InputError
from y4s.progress import task

command = typer.Typer(no_args_is_help=True, help="Train, evaluate and calibrate flavour taggers.")

Samples = Annotated[
    list[str], typer.Argument(metavar="FILE...", help="y4s samples, or tables with the same column names.")
]
Seed = Annotated[int, typer.Option(metavar="S")]
MAX_TOYS = 10_000


def _events(what: str) -> Any:
    return typer.Option("-n", "--events", parser=count, metavar="N", help=what)


def _options(
    seed: int, detector: str, config: Path | None, assignments: list[str] | None, threads: int | None
) -> dict[str, Any]:
    from y4s.settings import parse_assignments

    settings = parse_assignments(assignments or [])
    return {"seed": seed, "detector": detector, "config": config, "settings": settings, "threads": threads}


@command.command()
def train(
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="Such as my.npz.")],
    n_events: Annotated[int, _events("To learn from; 3.5 times as many more give w.")] = 800_000,
    belle_inputs: Annotated[
        bool, typer.Option("--belle-inputs", help="Show the network only what Belle's tagger saw.")
    ] = False,
    seed: Seed = 0,
    detector: DetectorOption = "belle-svd1",
    config: ConfigOption = None,
    assignments: SetOption = None,
    threads: ThreadsOption = None,
    force: ForceOption = False,
) -> None:
    """Train the network, the trees and both likelihood ratios for a detector. It needs scikit-learn."""
    from y4s.analysis.beauty_training import train_tagger

    options = _options(seed, detector, config, assignments, threads)
    found = train_tagger(output, n_events, belle_inputs=belle_inputs, force=force, **options)
    for kind, calibration in found.items():
        print(
            f"{kind:<17} εD² = ({100 * calibration.power.value:.2f} ± {100 * calibration.power.error:.2f})%"
        )
    print(f"Wrote {output}. To use it, generate with --set tagging.file={output}")


@command.command("train-continuum")
def train_continuum(
    selection: Annotated[str, typer.Argument(help="A built-in decay's name, a .dec file or a .toml file.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="Such as my.npz.")],
    n_events: Annotated[int, _events("Of the continuum; a fifth as many more are signal.")] = 300_000,
    seed: Seed = 0,
    detector: DetectorOption = "belle-svd1",
    config: ConfigOption = None,
    assignments: SetOption = None,
    models: ModelsOption = None,
    threads: ThreadsOption = None,
    force: ForceOption = False,
) -> None:
    """Train the continuum suppression for a selection. It needs scikit-learn and Pythia."""
    from y4s.analysis.suppression_training import train_suppression

    options = _options(seed, detector, config, assignments, threads)
    print(train_suppression(selection, output, n_events, force=force, models=models, **options))
    print(f"Wrote {output}. Name it as `suppression` in the selection's [continuum] table, with a min_score.")


@command.command()
def evaluate(
    decay: Annotated[str, typer.Argument(help="An EvtGen file or a built-in name.")] = "jpsi-ks",
    n_events: Annotated[int, _events("Such as 1e6.")] = 300_000,
    seed: Seed = 1,
    detector: DetectorOption = "belle-svd1",
    config: ConfigOption = None,
    assignments: SetOption = None,
    models: ModelsOption = None,
    json_path: fit_options.JsonOption = None,
    threads: ThreadsOption = None,
    force: ForceOption = False,
) -> None:
    """Run the trained taggers on the same new events, and judge each by the truth."""
    from y4s.analysis.beauty_training import evaluate_taggers

    fit_options.check_outputs(json_path, None, force)
    options = _options(seed, detector, config, assignments, threads)
    fit_options.report(evaluate_taggers(decay, n_events, models=models, **options), json_path, None, force)


@command.command()
def train_charm(
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="Such as my.npz.")],
    n_events: Annotated[int, _events("To learn from; a quarter as many more give w.")] = 2_800_000,
    seed: Seed = 0,
    detector: DetectorOption = "belle2",
    config: ConfigOption = None,
    assignments: SetOption = None,
    threads: ThreadsOption = None,
    force: ForceOption = False,
) -> None:
    """Train the charm tagger on D0 → νν̄, and measure it on D0 → K π. It needs Pythia and scikit-learn."""
    from y4s.analysis.charm_training import train_charm_tagger

    options = _options(seed, detector, config, assignments, threads)
    print(train_charm_tagger(output, n_events, force=force, **options))
    print(f"\nWrote {output}. To use it, generate with --set tagging.file={output}")


@command.command()
def evaluate_charm(
    decay: Annotated[
        str, typer.Argument(help="Continuum events with a signal D0, or 'invisible' for D0 → νν̄.")
    ] = "ccbar-kpi",
    n_events: Annotated[int, _events("Such as 1e6.")] = 300_000,
    seed: Seed = 1,
    detector: DetectorOption = "belle2",
    config: ConfigOption = None,
    assignments: SetOption = None,
    json_path: fit_options.JsonOption = None,
    plot: fit_options.PlotOption = None,
    threads: ThreadsOption = None,
    force: ForceOption = False,
) -> None:
    """Run the charm tagger on new events: ε, w, their flavour differences, εD², and each kind of tag."""
    from y4s.analysis.charm_training import evaluate_charm_tagger

    fit_options.check_outputs(json_path, plot, force)
    options = _options(seed, detector, config, assignments, threads)
    found = evaluate_charm_tagger(decay, n_events, **options)
    fit_options.report(found, json_path, plot, force)


@command.command()
def calibrate(
    files: Samples,
    method: Annotated[
        str,
        typer.Option(
            metavar="HOW",
            help="truth; mixing (a Δt fit) or integrated, for flavour-specific B0; charged, for B±.",
        ),
    ] = "truth",
    species: Annotated[str | None, typer.Option(metavar="b0|bplus", help="For a sample of both.")] = None,
    resolution: fit_options.ResolutionOption = None,
    json_path: fit_options.JsonOption = None,
    plot: fit_options.PlotOption = None,
    threads: ThreadsOption = None,
    force: ForceOption = False,
) -> None:
    """Measure the efficiency, w and Δw in bins of r, their lines in η, and εD²."""
    fit_options.check_outputs(json_path, plot, force)
    from y4s.analysis.tag_calibration import calibrate_tags

    found = calibrate_tags(*files, method=method, species=species, resolution=resolution, threads=threads)
    fit_options.report(found, json_path, plot, force)


@command.command()
def asymmetry(
    files: Samples,
    resolution: fit_options.ResolutionOption = None,
    prompt_width: Annotated[
        float | None, typer.Option(metavar="PS", help="Float a prompt background of this width.")
    ] = None,
    fix: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="Hold a parameter.")] = None,
    json_path: fit_options.JsonOption = None,
    plot: fit_options.PlotOption = None,
    force: ForceOption = False,
) -> None:
    """DØ's binned fit: Δm with the B0 and B± dilutions. An invalid fit exits with status 1."""
    fit_options.check_outputs(json_path, plot, force)
    from y4s.analysis.tag_calibration import fit_binned

    held = fit_options.fit_options(fix, None, None, None)["fix"]
    result = fit_binned(*files, resolution=resolution, prompt_width=prompt_width, fix=held)
    fit_options.report(result, json_path, plot, force)
    if not result.valid:
        raise typer.Exit(1)


@command.command()
def toys(
    n_toys: Annotated[int, typer.Option("-n", "--toys", parser=count, metavar="N")] = 200,
    seed: Seed = 1,
    json_path: fit_options.JsonOption = None,
    plot: fit_options.PlotOption = None,
    force: ForceOption = False,
) -> None:
    """Run the binned fit on pseudo-experiments of DØ's size, in visible decay length."""
    fit_options.check_outputs(json_path, plot, force)
    if not (2 <= n_toys <= MAX_TOYS and seed >= 0):
        raise InputError(f"The number of toys must be between 2 and {MAX_TOYS:,}, and the seed not negative.")
    from y4s.tagging.d0_toys import D0Toys

    with task("Fitting the toys"):
        study = D0Toys().study(n_toys, seed)
    fit_options.report(study, json_path, plot, force)
