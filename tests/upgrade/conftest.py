"""A survey as commit 8209137 stored it; see generate_fixture.py."""

import contextlib
import json
import subprocess
from pathlib import Path

import psycopg
import pytest
from psycopg import sql
from psycopg.conninfo import make_conninfo

from chandlery.backend import Backend
from chandlery.servers import lifecycle
from chandlery.servers.executables import find_postgres_clients
from chandlery.settings import Settings
from tests.fixtures.servers import connect_as_admin

DIRECTORY = Path(__file__).parent
DATABASE_NAME = "released"


@pytest.fixture(scope="session")
def released_backup():
    return DIRECTORY / "released.dump"


@pytest.fixture(scope="session")
def released():
    """The users' credentials, and the output of commands under the release."""
    return json.loads((DIRECTORY / "released.json").read_text())


@pytest.fixture(scope="module")
def open_released_survey(settings, reset_survey, released_backup):
    """Returns a context manager for a Backend at revision 0001, which no worker connects to."""
    url = make_conninfo(lifecycle.ensure_database(settings), dbname=DATABASE_NAME)

    @contextlib.contextmanager
    def open_survey():
        name = sql.Identifier(DATABASE_NAME)
        with connect_as_admin(settings) as conn:
            conn.execute(sql.SQL("CREATE DATABASE {}").format(name))
            clients = find_postgres_clients(settings, conn.info.server_version // 10_000)
        options = ["--no-owner", "--no-privileges", f"--dbname={url}"]
        subprocess.run([clients / "pg_restore", *options, released_backup], check=True)
        with psycopg.connect(url) as conn:
            conn.execute("ANALYZE")
        try:
            with contextlib.closing(Backend(Settings(database_url=url))) as backend:
                yield backend
        finally:
            with connect_as_admin(settings) as conn:
                conn.execute(sql.SQL("DROP DATABASE {} WITH (FORCE)").format(name))

    return open_survey
