"""`y4s display`."""

from pathlib import Path
from typing import Annotated

import typer

from y4s.cli.options import ConfigOption, ForceOption, ModelsOption, SetOption, count
from y4s.core.output_files import check_picture_path


def command(
    source: Annotated[
        str, typer.Argument(help="A sample's file or folder, or a decay as `y4s generate` takes it.")
    ],
    event: Annotated[
        int | None,
        typer.Option("-e", "--event", parser=count, metavar="K", help="[default: the first selected event]"),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="The picture: .png, .pdf or .svg.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="S", help="For a decay. [default: drawn and shown]")
    ] = None,
    detector: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="For a decay. [default: belle-svd1]")
    ] = None,
    config: ConfigOption = None,
    assignments: SetOption = None,
    models: ModelsOption = None,
    force: ForceOption = False,
) -> None:
    """Print one event's decay tree and vertices, and draw it."""
    from y4s.display.event import event_display
    from y4s.settings import parse_assignments

    if output is not None:
        check_picture_path(output, force)
    settings = parse_assignments(assignments) if assignments else None
    options = {
        "seed": seed,
        "detector": detector,
        "config": config,
        "settings": settings,
        "models": models or None,
    }
    shown = event_display(
        source, event, **{name: value for name, value in options.items() if value is not None}
    )
    print(shown)
    if output is None:
        print("\nAdd -o FILE.png for the picture.")
    else:
        shown.save(output, force)
        print(f"\nWrote {output}.")
