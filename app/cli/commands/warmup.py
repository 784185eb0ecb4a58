"""`y4s warmup`."""

from typing import Annotated

import typer


def command(
    decays: Annotated[
        list[str] | None, typer.Argument(metavar="[DECAY]...", help="[default: all built-in decays]")
    ] = None,
) -> None:
    """Fill the compile cache, so that later runs start at once."""
    from y4s.precompile import warmup

    print(f"The cache in {warmup(*decays or [])} is ready.")
