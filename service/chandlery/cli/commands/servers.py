"""Commands that start, stop, monitor and back up the service."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from chandlery.cli.options import WaitOption
from chandlery.cli.output import CommandFailed, print_message, print_result, wait_for_workers
from chandlery.results.table import ResultTable

commands = typer.Typer()


@commands.command("up")
def start_survey() -> None:
    """Start the servers, workers, scheduler and web site."""
    from chandlery.operations.startup import start_service
    from chandlery.servers.lifecycle import get_inbox_directory
    from chandlery.servers.privileges import find_private_directory
    from chandlery.settings import Settings

    settings = Settings()
    sign_in_link = start_service(settings)
    print_message(f"Chandlery is running in {settings.home}. Stop it with `chandlery down`.")
    if inbox := get_inbox_directory(settings):
        print_message(f"Files dropped in {inbox} are ingested.")
    if directory := find_private_directory(settings):
        print_message(
            f"Warning: the workers and the web site do not run as root, but they need files under "
            f"{directory}, which only root can enter. So they may read every file on this machine. "
            "To prevent that, move those files, or run Chandlery as a user other than root."
        )
    print_message("Sign in to the web site with this link, and keep it private:")
    typer.echo(sign_in_link)


@commands.command("down")
def stop_survey() -> None:
    """Stop everything that `up` starts. Nothing is lost: pending tasks resume at the next start."""
    from chandlery.servers import lifecycle
    from chandlery.settings import Settings

    settings = Settings()
    lifecycle.stop_all_services(settings)
    print_message(f"All services in {settings.home} are stopped.")


@commands.command("status")
@print_result
def show_status(
    check: Annotated[
        bool,
        typer.Option("--check", help="Exit with 1 if any process is down or stalled."),
    ] = False,
) -> ResultTable:
    """Show what is running, stored, pending and failing. Starts nothing."""
    from chandlery.backend import Backend
    from chandlery.operations.status import build_status_report

    report = build_status_report(Backend())
    if check and not report.is_healthy:
        raise CommandFailed(report.table)
    return report.table


@commands.command("retry")
def retry_tasks(wait: WaitOption = True) -> None:
    """Retry parked tasks and crashed derivations."""
    from chandlery.backend import Backend
    from chandlery.operations.retry import retry_failures

    backend = Backend()
    failure_count = backend.run_with_retry(retry_failures)
    print_message(f"Failures to try again: {failure_count}.")
    wait_for_workers(backend, wait)


@commands.command("backup")
def save_backup(file: Annotated[Path, typer.Argument(help="The file to create.")]) -> None:
    """Save the whole survey in one file, while it runs."""
    from chandlery.operations.backup import create_backup
    from chandlery.settings import Settings

    create_backup(Settings(), file)
    print_message(f"Saved the survey in {file} ({file.stat().st_size / 1e6:.1f} MB).")


@commands.command("restore")
def load_backup(file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)]) -> None:
    """Load a backup into an empty survey."""
    from chandlery.operations.restore import restore_backup
    from chandlery.settings import Settings

    result = restore_backup(Settings(), file)
    print_message(result.upgrade.describe())
    if result.omitted_objects:
        print_message(
            f"Not restored, since they are not Chandlery's: {', '.join(result.omitted_objects)}. "
            "If you trust the backup, load them from it with pg_restore."
        )
    print_message(
        f"Restored the survey from {file}. Start its workers and web site with `chandlery up`."
    )


@commands.command("serve")
def run_process(process: Literal["worker", "scheduler", "web"]) -> None:
    """Run one process in the foreground, for Docker or systemd."""
    from chandlery.servers.command_lines import COMMAND_BUILDERS
    from chandlery.settings import Settings

    settings = Settings()
    if not (settings.database_url and settings.broker_url):
        raise typer.BadParameter(
            "Set CHANDLERY_DATABASE_URL and CHANDLERY_BROKER_URL, or use `chandlery up`."
        )
    command = COMMAND_BUILDERS[process](settings)
    os.execv(command[0], command)
