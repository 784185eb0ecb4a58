"""Options and printing that several commands share."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

DetectorOption = Annotated[
    str, typer.Option(metavar="NAME|FILE", help="belle-svd1, belle-svd2, belle2, or a detector file.")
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


@contextmanager
def progress_bar(total: int, unit: str = "events") -> Iterator[Callable[[int], None]]:
    """A function to call with each amount done. It draws only on a terminal."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield lambda done: None
        return
    from rich import progress

    counter = f"{{task.completed:,.0f}} of {total:,} {unit}"
    columns = progress.BarColumn(), counter, progress.TimeRemainingColumn()
    with progress.Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task(unit, total=total)
        yield lambda done: bar.advance(task, done)


def print_cut_flow(outcomes: Mapping[str, int], stage: str) -> None:
    from y4s.samples.cutflow import cut_flow

    total, steps = sum(outcomes.values()), cut_flow(outcomes)
    if not total:
        return
    last = "complete" if stage == "gen" else "selected"
    rows = [("generated", "", total), *((f"  {reason}", f"−{lost:,}", left) for reason, lost, left in steps)]
    rows.append((last, "", rows[-1][2]))
    width, digits = max(len(row[0]) for row in rows), len(f"{total:,}") + 2
    for reason, lost, left in rows:
        print(f"{reason:{width}}{lost:>{digits + 1}}{left:{digits},}{left / total:9.2%}")
