"""``chandlery notify``."""

import sys
from typing import Annotated

import typer

from chandlery.cli.output import print_message, print_result
from chandlery.notifications.events import DEFAULT_DIGEST_HOUR, Event
from chandlery.results.table import ResultTable

commands = typer.Typer(
    name="notify", help="Send notifications by mail, Slack or webhook.", no_args_is_help=True
)

NameArgument = Annotated[str, typer.Argument(help="The endpoint's name, such as observers.")]


@commands.command("add")
def add_endpoint(
    name: NameArgument,
    url: Annotated[
        str | None,
        typer.Argument(help="An Apprise URL. Omit it to type it unseen, or to pipe it in."),
    ] = None,
    events: Annotated[
        list[Event] | None, typer.Option("--event", help="Only this event. Repeat it for several.")
    ] = None,
    digest_hour: Annotated[
        int, typer.Option(help="The hour of the daily digest, in UTC.")
    ] = DEFAULT_DIGEST_HOUR,
) -> None:
    """Add an endpoint, or replace the one with this name."""
    from chandlery.backend import Backend
    from chandlery.notifications import endpoints

    if url is None:
        url = typer.prompt("URL", hide_input=True) if sys.stdin.isatty() else sys.stdin.readline()
    backend = Backend()
    backend.write(endpoints.add_endpoint, name, url, events or (), digest_hour)
    backend.start_workers()
    print_message(
        f"{name} now receives: {', '.join(events or Event)}. "
        f"Try it with `chandlery notify test {name}`."
    )


@commands.command("test")
def send_test_message(name: NameArgument) -> None:
    """Send a test message now, and report whether it was accepted."""
    from chandlery.backend import Backend
    from chandlery.notifications import endpoints

    endpoints.send_test_message(Backend(), name)
    print_message(f"{name} accepted the test message.")


@commands.command("list")
@print_result
def list_endpoints() -> ResultTable:
    """List the endpoints, without their URLs."""
    from chandlery.backend import Backend
    from chandlery.notifications import endpoints

    return Backend().read(endpoints.list_endpoints)


@commands.command("log")
@print_result
def list_notifications() -> ResultTable:
    """List the latest 100 deliveries, sent or not."""
    from chandlery.backend import Backend
    from chandlery.notifications import endpoints

    return Backend().read(endpoints.list_notifications)


@commands.command("remove")
def remove_endpoint(name: NameArgument) -> None:
    """Remove an endpoint, and discard what it has not received."""
    from chandlery.backend import Backend
    from chandlery.notifications import endpoints

    Backend().write(endpoints.remove_endpoint, name)
    print_message(f"{name} is removed.")
