"""`y4s check`."""

from typing import Annotated

import typer

from y4s.cli.options import ConfigOption, ModelsOption, SetOption
from y4s.core.errors import InputError


def command(
    decay: Annotated[
        str, typer.Argument(help="An EvtGen file, a built-in name such as jpsi-ks, or a selection.")
    ],
    show: Annotated[
        list[str] | None, typer.Option(metavar="PARTICLE", help="List its decays by the master table too.")
    ] = None,
    selection: Annotated[
        bool, typer.Option("--selection", help="Print only its selection, to save and edit.")
    ] = False,
    config: ConfigOption = None,
    assignments: SetOption = None,
    models: ModelsOption = None,
) -> None:
    """Show a decay file's resolved tree, its S and A, its approximations, any mistake, and its selection."""
    from y4s.run.decay_check import checked_report
    from y4s.run.selections import is_selection_file, selection_text
    from y4s.settings import load_settings, parse_assignments, with_models

    settings = with_models(
        load_settings(config=config, overrides=parse_assignments(assignments or [])), models
    )
    gen = settings.gen
    if selection or is_selection_file(decay):
        text = selection_text(decay, gen)
        print(text.rstrip() if selection else f"{decay} is a valid selection.")
        return
    report = checked_report(decay, settings, show or ())
    print(report, flush=True)
    if report.refusal:
        raise InputError(report.refusal)
    try:
        text = selection_text(decay, gen).rstrip()
        print(f"\nIts selection for --reconstruct; --selection prints this alone:\n\n{text}")
    except InputError as error:
        print(f"\n{error}")
