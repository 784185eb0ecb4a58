"""Options and output files that `y4s fit` and `y4s toys` share."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from y4s.core.errors import InputError
from y4s.core.output_files import (
    behind_links,
    check_picture_path,
    check_writable,
    complete_or_absent,
    picture,
)

KindArgument = Annotated[
    str, typer.Argument(help="lifetime, mixing, cp, dstar-pi, angular, hadron or hadron-mass.")
]
ModelOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="hadron: the model, or `default`, as for toys.")
]
ResolutionOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|FILE",
        help="A resolution set, or paper or reduced. [default: our model for the detector and the decay]",
    ),
]
FixOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME[=VALUE]", help="Hold a parameter, or all that match, as 'w_*'."),
]
FloatOption = Annotated[
    list[str] | None,
    typer.Option("--float", metavar="NAME[=START]", help="Float a parameter beside the usual."),
]
ConstrainOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME[=MEAN,WIDTH]", help="Float within a Gaussian. [default: the set's value and error]"
    ),
]
ColumnOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=COLUMN[:UNIT]", help="Where other people's data have a column; or a constant."
    ),
]
TreeOption = Annotated[str | None, typer.Option(metavar="NAME", help="The tree in a ROOT file of several.")]
BetaGammaOption = Annotated[
    float | None, typer.Option(metavar="X", help="The boost of other people's data. [default: the set's]")
]
SystematicsOption = Annotated[
    bool, typer.Option("--systematics", help="Vary each fixed resolution parameter by its error.")
]
MismatchOption = Annotated[
    bool,
    typer.Option("--allow-mismatch", help="Fit events that the model does not describe, to study the bias."),
]
JsonOption = Annotated[Path | None, typer.Option("--json", metavar="OUT", help="Write the result as JSON.")]
PlotOption = Annotated[Path | None, typer.Option(metavar="OUT", help="Write a figure: .png, .pdf or .svg.")]


def _numbers(option: str, texts: list[str] | None, how_many: int) -> dict[str, Any]:
    parsed: dict[str, Any] = {}
    for text in texts or []:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            parsed |= dict.fromkeys(part.strip() for part in name.split(","))
            continue
        try:
            numbers = tuple(float(part) for part in value.split(","))
        except ValueError:
            numbers = ()
        if len(numbers) != how_many:
            raise InputError(
                f"{option} takes NAME or NAME={'MEAN,WIDTH' if how_many > 1 else 'VALUE'}, not '{text}'."
            )
        parsed[name] = numbers if how_many > 1 else numbers[0]
    return parsed


def fit_options(
    fix: list[str] | None, free: list[str] | None, constrain: list[str] | None, column: list[str] | None
) -> dict[str, Any]:
    for text in column or []:
        if "=" not in text:
            raise InputError(f"--column takes NAME=COLUMN[:UNIT], such as dt=DeltaT:ps, not '{text}'.")
    return {
        "fix": _numbers("--fix", fix, 1),
        "free": _numbers("--float", free, 1),
        "constrain": _numbers("--constrain", constrain, 2),
        "columns": {text.partition("=")[0].strip(): text.partition("=")[2] for text in column or []},
    }


def refuse_options(context: typer.Context, names: str, what: str) -> None:
    """An option that would have no effect is a mistake. `names` are the command's arguments, with spaces."""
    for option in context.command.params:
        source = context.get_parameter_source(option.name or "")
        if option.name in names.split() and source is not None and source.name == "COMMANDLINE":
            raise InputError(f"{option.opts[0]} does not apply to {what}.")


def own_options(context: typer.Context, kind: str, *names: str) -> dict[str, Any]:
    """Those of the named options that this kind of fit takes. An option of other kinds alone is refused."""
    from y4s.fitting.registry import KINDS, fit_kind

    own = fit_kind(kind).options
    others = {name for other in KINDS.values() for name in other.options if name not in own}
    refuse_options(context, " ".join(others), f"the fit '{kind}'")
    return {name: context.params[name] for name in names if name in own}


def check_outputs(json_path: Path | None, plot: Path | None, force: bool, table: Path | None = None) -> None:
    if table:
        from y4s.tables import written_suffix

        written_suffix(table)
    if plot:
        check_picture_path(plot, force)
    taken = set()
    for path in filter(None, (json_path, plot, table)):
        if (target := behind_links(path)) in taken:
            raise InputError(f"{path} is already an output of this command.")
        taken.add(target)
        check_writable(path, force)


def report(result: Any, json_path: Path | None, plot: Path | None, force: bool) -> None:
    """Print a FitResult or a ToyStudy, and write its files."""
    print(result)
    with ExitStack() as outputs:  # a failure in either leaves neither
        if json_path:
            temporary = outputs.enter_context(complete_or_absent(json_path, force))
            temporary.write_text(json.dumps(result.to_dict(), indent=1) + "\n", encoding="utf-8")
        if plot:
            temporary = outputs.enter_context(complete_or_absent(plot, force))
            temporary.write_bytes(picture(result.plot(), plot.suffix))
