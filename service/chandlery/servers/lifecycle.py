"""Starting a survey's servers on demand, and stopping them.

`ensure_*` functions start what is down; `get_*` functions start nothing. Every command imports
this module, so the libraries that only a start needs are imported lazily.
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from chandlery.servers import postgres, redis, web
from chandlery.servers.command_lines import COMMAND_BUILDERS
from chandlery.servers.errors import ServerError
from chandlery.servers.home import Home
from chandlery.settings import Settings

if TYPE_CHECKING:
    from chandlery.servers.supervisor import Supervisor


def ensure_database(settings: Settings) -> str:
    """Start the embedded PostgreSQL if it is down, and return the database's URL for psql."""
    if url := get_database_url(settings):
        return url
    with _launch_supervisor(settings) as supervisor:
        return postgres.get_url(supervisor.home) or _start_database(supervisor, settings)


def ensure_workers(settings: Settings) -> str:
    """Start the embedded servers, workers and scheduler if down, and return the broker's URL."""
    if url := _get_external_broker_url(settings):
        return url
    url = redis.get_url(Home(settings.home))
    if url and {"database", "worker", "scheduler"} <= _list_active_programs(settings):
        return url
    with _launch_supervisor(settings) as supervisor:
        return str(_start_workers(supervisor, settings).broker_url)


def get_database_url(settings: Settings) -> str | None:
    """Return the database's URL, or None if the embedded server is down."""
    return settings.database_url or postgres.get_url(Home(settings.home))


def get_broker_url(settings: Settings) -> str | None:
    """Return the broker's URL, or None if the embedded server is down."""
    return redis.get_url(Home(settings.home)) if settings.embedded else settings.broker_url


def get_inbox_directory(settings: Settings) -> Path | None:
    """Return the inbox. With external servers there is no default: workers may be remote."""
    return settings.inbox or (settings.home / "inbox" if settings.embedded else None)


def get_process_states(settings: Settings) -> dict[str, str]:
    """Return the state of each program that the home supervises: running, stopped, backoff..."""
    from chandlery.servers.supervisor import Supervisor

    return Supervisor(Home(settings.home)).get_states()


def start_all_services(settings: Settings) -> str:
    """Start every program, restarting those with other settings, and return the web URL."""
    with _launch_supervisor(settings) as supervisor:
        if not _get_external_broker_url(settings):
            _start_database(supervisor, settings)
        return web.start_web_server(supervisor, _start_workers(supervisor, settings))


def stop_all_services(settings: Settings) -> None:
    """Stop every process of the home. Pending tasks resume at the next start."""
    home = Home(settings.home)
    if home.scripts.exists():
        with _lock_home(home) as supervisor:
            supervisor.shut_down()
            with contextlib.suppress(OSError):
                home.sockets.rmdir()


@contextlib.contextmanager
def suspend_application(settings: Settings) -> Iterator[None]:
    """Stop the home's workers, scheduler and web site, and restart them after the block.

    They restart from this installation, so that none runs older code against a migrated schema.
    """
    states = get_process_states(settings)
    # A program in backoff may be failing because its installation was replaced.
    suspended = [name for name in COMMAND_BUILDERS if states[name] != "stopped"]
    # With a database URL alone, the home's programs belong to another survey.
    if not suspended or (settings.database_url and not settings.broker_url):
        yield
        return
    with _lock_home(Home(settings.home)) as supervisor:
        for name in reversed(suspended):
            supervisor.stop_program(name)
    try:
        yield
    finally:
        with _launch_supervisor(settings) as supervisor:
            worker_settings = _start_workers(supervisor, settings)
            if "web" in suspended:
                web.start_web_server(supervisor, worker_settings)


@contextlib.contextmanager
def _lock_home(home: Home) -> Iterator[Supervisor]:
    from filelock import FileLock

    from chandlery.servers.supervisor import Supervisor

    try:
        home.create()
        with FileLock(home.path / "servers.lock"):
            yield Supervisor(home)
    except OSError as error:
        raise ServerError(f"Cannot run servers in {home.path} (CHANDLERY_HOME): {error}") from error


@contextlib.contextmanager
def _launch_supervisor(settings: Settings) -> Iterator[Supervisor]:
    """Yield the home's running supervisord, with the home locked."""
    with _lock_home(Home(settings.home)) as supervisor:
        supervisor.home.check_free_space()
        supervisor.home.create_directories()
        supervisor.launch()
        yield supervisor


def _list_active_programs(settings: Settings) -> set[str]:
    from chandlery.servers.supervisor import ACTIVE_STATES

    return {name for name, state in get_process_states(settings).items() if state in ACTIVE_STATES}


def _get_external_broker_url(settings: Settings) -> str | None:
    if (settings.database_url is None) != (settings.broker_url is None):
        raise ServerError(
            "Set both CHANDLERY_DATABASE_URL and CHANDLERY_BROKER_URL to use existing servers, "
            "or neither to use private ones."
        )
    return settings.broker_url


def _start_database(supervisor: Supervisor, settings: Settings) -> str:
    supervisor.start_program("database", postgres.prepare_server(settings), {})
    return supervisor.wait_until_ready("database", lambda: postgres.get_url(supervisor.home))


def _start_workers(supervisor: Supervisor, settings: Settings) -> Settings:
    """Start the workers and the scheduler, and return the settings passed to them.

    Those hold the servers' URLs, so that a worker never restarts a server that `down` stopped.
    """
    from chandlery.servers.privileges import check_can_drop_privileges

    check_can_drop_privileges(settings)
    home = supervisor.home
    if settings.embedded:
        supervisor.start_program("broker", redis.prepare_server(settings), {})
        (home.path / "inbox").mkdir(mode=0o700, exist_ok=True)
        settings = settings.model_copy(
            update={
                "database_url": postgres.get_url(home) or _start_database(supervisor, settings),
                "broker_url": supervisor.wait_until_ready("broker", lambda: redis.get_url(home)),
                "inbox": get_inbox_directory(settings),
            }
        )
    for name in ("worker", "scheduler"):
        supervisor.start_program(name, COMMAND_BUILDERS[name](settings), settings.to_environment())
    return settings
