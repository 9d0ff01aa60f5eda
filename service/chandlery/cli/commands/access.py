"""Commands for collaborators and their SQL."""

import itertools
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from chandlery.access.roles import Role
from chandlery.cli.output import print_message, print_result
from chandlery.results.formats import OutputFormat, infer_format
from chandlery.results.table import ResultTable
from chandlery.results.text import write_csv_rows

commands = typer.Typer()
user_commands = typer.Typer(
    help="Give collaborators a SQL login and a web token.", no_args_is_help=True
)
commands.add_typer(user_commands, name="users")


@commands.command("sql")
@print_result
def run_sql(
    context: typer.Context,
    query: Annotated[str, typer.Argument(help="One statement, or - for standard input.")],
) -> ResultTable:
    """Run read-only SQL on the views of the schema `survey`."""
    from chandlery.access import console
    from chandlery.backend import Backend

    output = context.params["output"] and Path(context.params["output"])
    output_format = context.params["format"] or (output and infer_format(output))
    is_special_file = output and output.exists() and not output.is_file()
    with console.stream_query(Backend(), sys.stdin.read() if query == "-" else query) as result:
        if output_format != OutputFormat.CSV or is_special_file:
            return result.fetch_table()
        _stream_csv(itertools.chain([result.columns], result.rows), output)
    raise typer.Exit


def _stream_csv(rows: Iterable[Sequence[object]], output: Path | None) -> None:
    """Write ``rows`` as they arrive. CSV needs no lookahead, so it has no size limit."""
    if output is None:
        write_csv_rows(rows, sys.stdout)
        return
    # A query can fail after many rows, and must not leave a truncated file at `output`.
    output = output.resolve()
    temporary_path = output.with_name(f"{output.name}.part")
    try:
        with temporary_path.open("w", encoding="utf-8") as stream:
            write_csv_rows(rows, stream)
        temporary_path.replace(output)
    finally:
        temporary_path.unlink(missing_ok=True)


@user_commands.command("add")
@print_result
def add_user(
    name: str,
    role: Annotated[Role, typer.Option(help="What the web token allows.")] = Role.READER,
) -> ResultTable:
    """Add a user, and print their login and token once."""
    from chandlery.access import users
    from chandlery.backend import Backend

    return users.invite_user(Backend(), name, role)


@user_commands.command("list")
@print_result
def list_users() -> ResultTable:
    """List the users who have access."""
    from chandlery.access import users
    from chandlery.backend import Backend

    return users.list_users(Backend())


@user_commands.command("renew")
@print_result
def renew_token(name: str) -> ResultTable:
    """Replace a user's token, and end their web sessions."""
    from chandlery.access import users
    from chandlery.backend import Backend

    return ResultTable(["name", "token"], [(name, users.renew_token(Backend(), name))])


@user_commands.command("remove")
def remove_user(name: str) -> None:
    """Revoke a user's token and login, and end their sessions."""
    from chandlery.access import users
    from chandlery.backend import Backend

    users.remove_user(Backend(), name)
    print_message(f"Removed {name}.")
