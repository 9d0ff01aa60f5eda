"""The embedded PostgreSQL: its data directory, configuration and URL."""

import shutil
from pathlib import Path

from chandlery.servers.errors import ServerError
from chandlery.servers.home import Home, write_private_file
from chandlery.settings import Settings

_CONFIGURATION = """\
# Rewritten at each start. Put your own settings at the end of postgresql.conf.
unix_socket_directories = '{sockets}'
max_connections = {connections}
password_encryption = scram-sha-256
timezone = UTC
log_timezone = UTC
log_checkpoints = off
# Large enough that a bulk COPY does not wait for checkpoints. Commits stay synchronous.
shared_buffers = 256MB
wal_buffers = 16MB
max_wal_size = 2GB
work_mem = 32MB
maintenance_work_mem = 128MB
random_page_cost = 1.1
# The workers already use every core, and compiling a query takes longer than running it.
max_parallel_workers_per_gather = 0
jit = off
# Detect a client that died during a query, and release its locks.
client_connection_check_interval = 2s
tcp_keepalives_idle = 20
tcp_keepalives_interval = 5
tcp_keepalives_count = 4
"""

# The owner is a superuser, so it may connect only through the private socket.
_PG_HBA_RULES = """\
local all       chandlery     scram-sha-256
local chandlery all           scram-sha-256
host  all       chandlery all reject
host  chandlery all       all scram-sha-256
"""


def get_url(home: Home) -> str | None:
    """Return the owner's URL, or None if the server is not accepting connections."""
    try:
        # The fourth line is the port, which names the socket, and the eighth is the state.
        lines = (home.database / "postmaster.pid").read_text().splitlines()
    except OSError:
        return None
    if (
        len(lines) < 8
        or lines[7].strip() != "ready"
        or not home.is_listening(f".s.PGSQL.{lines[3]}")
    ):
        return None
    login = f"chandlery:{home.read_password('database')}"
    return f"postgresql://{login}@/chandlery?host={home.sockets}&port={lines[3]}"


def prepare_server(settings: Settings) -> list[str]:
    """Create the data directory if missing, configure it, and return the command line."""
    from chandlery.servers.executables import find_postgres_server

    home = Home(settings.home)
    home.check_accessible(home.path, "CHANDLERY_HOME")
    if home.database.exists():
        bin_directory = find_postgres_server(
            settings, int((home.database / "PG_VERSION").read_text())
        )
    else:
        bin_directory = find_postgres_server(settings, None)
        _create_data_directory(home, bin_directory)
    configuration = _CONFIGURATION.format(
        sockets=home.sockets,
        connections=200 + 4 * settings.workers,
    )
    write_private_file(home.database / "chandlery.conf", configuration)
    home.chown_to_server_user(home.database / "chandlery.conf")
    listen_options = ["-h", settings.sql_host or "", "-p", str(settings.sql_port)]
    return [str(bin_directory / "postgres"), "-D", str(home.database), *listen_options]


def _create_data_directory(home: Home, bin_directory: Path) -> None:
    """Build the data directory under a temporary name, so that its creation is atomic."""
    temporary_path = home.path / "database.new"
    shutil.rmtree(temporary_path, ignore_errors=True)
    temporary_path.mkdir(mode=0o700)
    password_path = home.sockets / "password"
    write_private_file(password_path, home.read_password("database"))
    home.chown_to_server_user(temporary_path)
    home.chown_to_server_user(password_path)
    options = ["--username=chandlery", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C"]
    try:
        process = home.run_as_server_user(
            bin_directory / "initdb",
            *options,
            "--data-checksums",
            f"--pwfile={password_path}",
            temporary_path,
        )
    finally:
        password_path.unlink()
    if process.returncode == 0:
        single_user_options = [
            "--single",
            "-D",
            str(temporary_path),
            "-c",
            "exit_on_error=on",
            "postgres",
        ]
        process = home.run_as_server_user(
            bin_directory / "postgres", *single_user_options, stdin="CREATE DATABASE chandlery\n"
        )
    if process.returncode != 0:
        raise ServerError(f"Could not create a database in {home.path}:\n{process.stderr.strip()}")
    (temporary_path / "pg_hba.conf").write_text(_PG_HBA_RULES)
    with (temporary_path / "postgresql.conf").open("a") as file:
        file.write("include 'chandlery.conf'\n")
    temporary_path.rename(home.database)
