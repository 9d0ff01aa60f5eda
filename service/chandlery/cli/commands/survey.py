"""Commands about the survey as a whole: its problems, settings, schema and upgrades."""

from typing import Annotated

import typer

from chandlery.cli.options import WaitOption
from chandlery.cli.output import print_message, print_result, wait_for_workers
from chandlery.results.table import ResultTable

commands = typer.Typer()
config_commands = typer.Typer(help="Show or change survey-wide settings.", no_args_is_help=True)
commands.add_typer(config_commands, name="config")


@commands.command("problems")
@print_result
def show_problems(
    name: Annotated[str | None, typer.Argument(help="Only those of this supernova.")] = None,
) -> ResultTable:
    """List what is refused, waiting or in dispute."""
    from chandlery.backend import Backend
    from chandlery.supernovae.problems import list_problems

    return Backend().read(list_problems, name)


@config_commands.command("show")
@print_result
def show_settings() -> ResultTable:
    """List the settings."""
    from chandlery.backend import Backend
    from chandlery.config import list_config

    return Backend().read(list_config)


@config_commands.command("set")
def change_setting(key: str, value: str, wait: WaitOption = True) -> None:
    """Change a setting, and recompute what depends on it. dust: sf11-f99 or sfd98-ccm89."""
    from chandlery.backend import Backend
    from chandlery.config import update_config

    backend = Backend()
    backend.write(update_config, {key: value})
    wait_for_workers(backend, wait)


@commands.command("original")
def print_original(
    file: Annotated[str, typer.Argument(help="Its name, file_id or SHA-256.")],
) -> None:
    """Print a stored file, byte for byte."""
    from chandlery.backend import Backend
    from chandlery.curation.files import load_original_file

    typer.echo(Backend().read(load_original_file, file), nl=False)


@commands.command("recheck")
def recheck_survey(wait: WaitOption = True) -> None:
    """Apply a newly installed dust map or indicator."""
    from chandlery.backend import Backend
    from chandlery.supernovae.identities import resolve_all_identities

    backend = Backend()
    backend.write(resolve_all_identities)
    wait_for_workers(backend, wait)


@commands.command("schema")
def print_schema() -> None:
    """Describe every public view and function, in Markdown."""
    from chandlery.backend import Backend
    from chandlery.db.schema_reference import render_schema_reference

    typer.echo(Backend().read(render_schema_reference), nl=False)


@commands.command("migrate")
def migrate_survey(
    wait: Annotated[
        bool | None,
        typer.Option(help="Wait for the reprocessing. Default: only with private servers."),
    ] = None,
) -> None:
    """Upgrade the survey to this version, or create its schema.

    Stored files are parsed again if their reader has changed, and derived data are recomputed if
    their method has. Runs stay as they are.
    """
    from chandlery.backend import Backend
    from chandlery.changes.tracking import summarize_changes
    from chandlery.operations.upgrade import upgrade_survey

    backend = Backend()
    result = upgrade_survey(backend.settings)
    print_message(result.describe())
    if result.has_tasks and (backend.settings.embedded if wait is None else wait):
        wait_for_workers(backend)
        print_message(f"{backend.read(summarize_changes)} See `chandlery changes`.")


@commands.command("changes")
@print_result
def show_changes(
    kind: Annotated[
        str | None, typer.Argument(help="Only this kind: file, supernova, salt_fit...")
    ] = None,
) -> ResultTable:
    """List the files and values that the last upgrade changed."""
    from chandlery.backend import Backend
    from chandlery.changes.tracking import list_changes

    return Backend().read(list_changes, kind)
