"""Options and printing that several commands share."""

from collections.abc import Mapping
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Annotated

import typer

DetectorOption = Annotated[
    str, typer.Option(metavar="NAME|FILE", help="belle-svd1, belle-svd2, belle2, belle2-run1, or a file.")
]
ConfigOption = Annotated[Path | None, typer.Option(metavar="FILE", help="A TOML file of settings.")]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="One setting, such as gen.fsr=false.")
]
ModelsOption = Annotated[
    list[Path] | None,
    typer.Option("--models", metavar="FILE.py", help="Run this Python file, and use its decay models."),
]
ThreadsOption = Annotated[
    int | None, typer.Option(metavar="T", help="[default: the cores that the job was given]")
]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace existing output.")]
SchedulerOption = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]
LuminosityOption = Annotated[float, typer.Option(metavar="L", help="In /fb.")]
CrossSectionOption = Annotated[
    list[str] | None,
    typer.Option(metavar="SOURCE=NB", help="That of generic, ccbar or uds, in nb; 0 leaves a continuum out."),
]


def cross_sections_of(assignments: list[str] | None) -> dict[str, float]:
    try:
        pairs = (assignment.split("=") for assignment in assignments or [])
        return {name.strip(): float(value) for name, value in pairs}
    except ValueError:
        raise typer.BadParameter(
            "it takes SOURCE=NB, such as uds=2.1.", param_hint="--cross-section"
        ) from None


def count(text: str | int) -> int:
    """A parser for options that take 1e6 as well as 1000000."""
    try:
        number = Decimal(text)
        if number.adjusted() < 30 and number == number.to_integral_value() and number.is_finite():
            return int(number)
    except InvalidOperation:
        pass
    raise typer.BadParameter(f"'{text}' is not a whole number such as 1000 or 1e6.")


def print_cut_flow(outcomes: Mapping[str, int], stage: str) -> None:
    from y4s.samples.cutflow import cut_flow_text

    if text := cut_flow_text(outcomes, stage):
        print(text)
