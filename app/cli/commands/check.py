"""`y4s check`."""

from typing import Annotated

import typer

from y4s.cli.options import ConfigOption, SetOption
from y4s.core.errors import InputError


def command(
    decay: Annotated[str, typer.Argument(help="An EvtGen file, or a built-in name such as jpsi-ks.")],
    show: Annotated[
        list[str] | None, typer.Option(metavar="PARTICLE", help="List its decays by the master table too.")
    ] = None,
    config: ConfigOption = None,
    assignments: SetOption = None,
) -> None:
    """Show a decay file's resolved tree, its S and A, what is approximated, and any mistake."""
    from y4s.run.decay_check import check
    from y4s.settings import parse_assignments

    report = check(decay, config=config, settings=parse_assignments(assignments or []), show=show or ())
    print(report, flush=True)
    if report.refusal:
        raise InputError(report.refusal)
