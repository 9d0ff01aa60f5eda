"""Results go to standard output or a file; everything else goes to standard error."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from chandlery.cli.options import Command, extend_signature
from chandlery.results.formats import OutputFormat, infer_format, render_table
from chandlery.results.table import ResultTable
from chandlery.results.text import replace_control_characters

if TYPE_CHECKING:
    from chandlery.backend import Backend

OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", dir_okay=False, help="Write to this file.")
]


class CommandFailed(Exception):
    """Raised by a command whose table is to be printed although its exit status is 1."""

    def __init__(self, table: ResultTable) -> None:
        self.table = table


def print_message(message: str) -> None:
    typer.echo("\n".join(map(replace_control_characters, message.split("\n"))), err=True)


def print_text(text: str, output: Path | None) -> None:
    if output:
        output.write_text(text, encoding="utf-8")
    else:
        typer.echo(text, nl=False)


def print_result(command: Callable[..., ResultTable]) -> Command:
    """Add ``--format`` and ``--output`` to ``command``, and write the table that it returns."""

    def run_command(
        *,
        format: Annotated[
            OutputFormat | None,
            typer.Option(help="Default: table, or inferred from the suffix of --output."),
        ] = None,
        output: OutputOption = None,
        **arguments: Any,
    ) -> None:
        output_format = _resolve_format(format, output)
        check_output_path(output, arguments)
        try:
            print_table(command(**arguments), output_format, output)
        except CommandFailed as failure:
            print_table(failure.table, output_format, output)
            raise typer.Exit(1) from None

    return extend_signature(command, run_command)


def print_table(
    table: ResultTable, format_: OutputFormat = OutputFormat.TABLE, output: Path | None = None
) -> None:
    if output:
        output.write_bytes(render_table(table, format_))
    elif table.rows or format_ is not OutputFormat.TABLE or not table.notes:
        typer.echo(render_table(table, format_), nl=False)
    notes_are_rendered = table.summary and format_ is OutputFormat.TABLE and not output
    for note in () if notes_are_rendered else table.notes:
        print_message(note)


def check_output_path(output: Path | None, arguments: Mapping[str, Any]) -> None:
    """Refuse an ``output`` that is an existing input of a command with these ``arguments``."""
    if output is None or not output.is_file():
        return
    values = [*arguments.values()]
    if calibration := arguments.get("calibration"):  # text, since it can also name a stored file
        values.append(Path(calibration))
    for value in values:
        for path in value if isinstance(value, list) else [value]:
            if isinstance(path, Path) and path.exists() and _contains_file(path, output):
                raise typer.BadParameter(
                    f"--output {output} would overwrite an input of this command ({path})."
                )


def _contains_file(path: Path, file: Path) -> bool:
    """Whether ``path`` is ``file``, a directory above it, or a manifest that lists it."""
    directories = file.resolve().parents
    if file.samefile(path) or path.resolve() in directories:
        return True
    if path.is_dir() or path.resolve().parent not in directories:
        return False
    from chandlery_pipelines.options import ReadOptions
    from chandlery_pipelines.readers.discovery.files import discover_files

    listed_paths = (Path(source.path) for source in discover_files([path], ReadOptions()))
    return any(listed.exists() and file.samefile(listed) for listed in listed_paths)


def _resolve_format(format_: OutputFormat | None, output: Path | None) -> OutputFormat:
    """Validate the options before the command runs, so that a typo cannot discard its result."""
    if output is None:
        if format_ is OutputFormat.FITS:
            raise typer.BadParameter("FITS needs --output FILE.")
        return format_ or OutputFormat.TABLE
    if not output.parent.is_dir():
        raise typer.BadParameter(f"The directory {output.parent} does not exist.")
    if output_format := format_ or infer_format(output):
        return output_format
    raise typer.BadParameter(f"The suffix of {output.name} names no format: add --format.")


@contextmanager
def show_progress(description: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a callback ``(completed, total)``, which draws a bar if stderr is a terminal."""
    if not sys.stderr.isatty():
        yield lambda completed, total: None
        return

    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task(description, total=None)
        yield lambda completed, total: progress.update(
            task, completed=completed, total=max(completed, total)
        )


def wait_for_workers(backend: Backend, wait: bool = True) -> None:
    """Wake the workers and, if ``wait`` is true, block until the pending tasks are complete."""
    if not wait:
        backend.wake_workers()
        return
    max_pending_count = 0
    with show_progress("Deriving") as update_progress:

        def report_progress(pending_count: int) -> None:
            nonlocal max_pending_count
            max_pending_count = max(max_pending_count, pending_count)
            update_progress(max_pending_count - pending_count, max_pending_count)

        backend.wait_for_workers(report_progress)
