"""The `y4s` command. Each module of `commands/` gives one sub-command, through its `command`."""

import importlib
import io
import logging
import pkgutil
import re
import sys
import warnings
from typing import Any

import typer

from y4s.cli import commands
from y4s.core.errors import GenerationError, InputError, Y4SWarning, command_line_advice
from y4s.core.output_files import keeping_inputs
from y4s.progress import print_above

USER_ERROR, SYSTEM_ERROR = 2, 1


def build_app(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )

    @app.callback()
    def y4s(
        version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version."),
    ) -> None:
        """Monte Carlo of Υ(4S) → B B̄ with tracking, vertex fits and time-dependent fits."""

    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    # Importing only the command that was asked for keeps the start short.
    for name in arguments[:1] if arguments and arguments[0] in names else names:
        command = importlib.import_module(f"y4s.cli.commands.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, short_help=command.info.help)
            for each in command.registered_commands:
                each.short_help = _summary(each.callback)
        else:
            app.command(name, short_help=_summary(command))(command)
    return app


def _summary(command: Any) -> str:
    """The first sentence of its help. Left to itself, Typer cuts that off at the end of the line."""
    return re.split(r"(?<=\.)\s", command.__doc__ or "")[0]


def _show_version(wanted: bool) -> None:
    if wanted:
        from y4s.core.version import VERSION

        print(f"y4s {VERSION}")
        raise typer.Exit


def _notice(message: object) -> None:
    print_above(f"Notice: {message}")


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _notice(record.getMessage())


def run(arguments: list[str]) -> int:
    """Run one command line and return its exit status."""
    standard_format = warnings.formatwarning

    def show_warning(message: Any, category: type[Warning], filename: str, lineno: int, *_: Any) -> None:
        if issubclass(category, Y4SWarning):
            _notice(message)
        else:
            sys.stderr.write(standard_format(message, category, filename, lineno))

    try:
        with warnings.catch_warnings(), keeping_inputs(), command_line_advice():
            warnings.showwarning = show_warning  # type: ignore[assignment]
            build_app(arguments)(arguments, prog_name="y4s")
    except SystemExit as ending:
        return int(ending.code or 0)
    except (InputError, GenerationError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        mistakes = InputError | FileNotFoundError | PermissionError | IsADirectoryError | NotADirectoryError
        return USER_ERROR if isinstance(error, mistakes) else SYSTEM_ERROR
    return 0


def prepare_output() -> None:
    """For a process that is the command alone."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a Latin-1 terminal has no Δ
    logging.getLogger("y4s").addHandler(_Notices())
