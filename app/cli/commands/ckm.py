"""`y4s ckm`."""

from pathlib import Path
from typing import Annotated

import typer

from y4s.cli.fit_options import JsonOption, PlotOption, check_outputs, report
from y4s.cli.options import ForceOption, count


def command(
    inputs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[INPUTS]...",
            help="paper (the default), current or a TOML file; and any .json results of `y4s fit`.",
        ),
    ] = None,
    json_path: JsonOption = None,
    plot: PlotOption = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="One change, such as B_K.flat=0.26."),
    ] = None,
    without: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Leave out and predict a constraint, or B_K, f_B_sqrt_B or xi."),
    ] = None,
    scan: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A B_s amplitude scan: delta_m_s, amplitude, error.")
    ] = None,
    s_sign: Annotated[
        int | None, typer.Option(metavar="+1|-1", help="A fit's S is ±sin 2β. [default: from its decay]")
    ] = None,
    scanning: Annotated[bool, typer.Option("--scanning", help="Add the 95% scanning method.")] = False,
    samples: Annotated[
        int, typer.Option(metavar="N", parser=count, help="Effective Monte Carlo draws.")
    ] = 40_000,
    seed: Annotated[int, typer.Option(metavar="S")] = 1,
    force: ForceOption = False,
) -> None:
    """The Bayesian posterior of the unitarity triangle. An invalid one exits with status 1."""
    check_outputs(json_path, plot, force)

    from y4s.analysis.ckm_fit import ckm
    from y4s.settings import parse_assignments

    result = ckm(
        *inputs or [],
        settings=parse_assignments(assignments or []),
        without=[name.strip() for names in without or [] for name in names.split(",")],
        scan=scan,
        s_sign=s_sign,
        scanning=scanning,
        samples=samples,
        seed=seed,
    )
    report(result, json_path, plot, force)
    if not result.valid:
        raise typer.Exit(1)
