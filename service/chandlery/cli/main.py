"""The ``chandlery`` command."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from chandlery import libraries
from chandlery.cli import privileges
from chandlery.cli.commands import (
    access,
    classification,
    curation,
    demo,
    fpca,
    ingest,
    lightcurves,
    lines,
    notifications,
    plots,
    ranking,
    references,
    runs,
    samples,
    schedules,
    servers,
    spectra,
    survey,
    targets,
)
from chandlery.cli.output import print_message
from chandlery_pipelines.errors import ChandleryError

app = typer.Typer(
    help="A survey data service for Type Ia supernovae. Start with `chandlery demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(demo.commands)
app.add_typer(ingest.commands)
app.add_typer(lightcurves.commands)
app.add_typer(samples.commands)
app.add_typer(ranking.commands)
app.add_typer(runs.commands)
app.add_typer(schedules.commands)
app.add_typer(spectra.commands)
app.add_typer(targets.commands)
app.add_typer(classification.commands)
app.add_typer(lines.commands)
app.add_typer(fpca.commands)
app.add_typer(plots.commands)
app.add_typer(curation.commands)
app.add_typer(references.commands)
app.add_typer(survey.commands)
app.add_typer(notifications.commands)
app.add_typer(access.commands)
app.add_typer(servers.commands)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        typer.echo(f"chandlery {version('chandlery')}")
        raise typer.Exit


@app.callback()
def accept_global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Declare the options that precede a command."""


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Exit status: 0 on success, 1 on refused input or failure, 2 on wrong usage."""
    libraries.limit_blas_threads()
    if arguments is None:
        # This is the console script, not a call from another program. Most of its objects belong
        # to modules, which the garbage collector would scan repeatedly at import and again at exit.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        privileges.is_console_script = True
    try:
        app(arguments, prog_name="chandlery")
    except Exception as error:
        if (message := _describe_error(error)) is None:
            raise
        print_message(f"Error: {message}")
        sys.exit(1)


def _describe_error(error: Exception) -> str | None:
    """Return a message for the user, or None for a bug, whose traceback must be printed."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, ChandleryError | OSError):
        return str(error)

    from chandlery.db.errors import describe_database_error

    return describe_database_error(error)
