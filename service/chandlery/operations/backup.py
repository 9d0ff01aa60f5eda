"""Backing up a whole survey with pg_dump."""

import os
import subprocess
import tempfile
from pathlib import Path

from psycopg.conninfo import conninfo_to_dict, make_conninfo
from sqlalchemy import text

from chandlery.db import schema
from chandlery.db.engine import create_database_engine
from chandlery.servers import lifecycle
from chandlery.servers.executables import find_postgres_clients
from chandlery.settings import Settings
from chandlery_pipelines.errors import ChandleryError

TEMPORARY_TABLES = ["console_query", "staged_file", "staging", "tap_job"]
"""Each row is private to one user and expires, so a backup has none."""


def create_backup(settings: Settings, path: Path) -> None:
    """Write a consistent snapshot of the running survey to `path`.

    An outdated schema is accepted, since a backup should precede a migration.
    """
    if path.exists():
        raise ChandleryError(f"{path} exists already, and a backup never replaces a file.")
    if not path.parent.is_dir():
        raise ChandleryError(f"There is no directory {path.parent}.")
    url = lifecycle.ensure_database(settings)
    engine = create_database_engine(url)
    try:
        if schema.get_revision(engine) is None:
            raise ChandleryError("There is no survey here to back up. Is CHANDLERY_HOME right?")
        with engine.connect() as conn:
            major = int(conn.scalar(text("SHOW server_version_num"))) // 10_000
    finally:
        engine.dispose()
    # Mode 0600, and renamed to `path` only once it is complete and synced.
    with tempfile.TemporaryDirectory(prefix=".chandlery-", dir=path.parent) as directory:
        temporary_path = Path(directory, "backup")
        temporary_path.touch(0o600)
        _run_pg_dump(find_postgres_clients(settings, major), url, temporary_path)
        temporary_path.rename(path)


def _run_pg_dump(bin_directory: Path, url: str, path: Path) -> None:
    # The password goes in the environment: every local user can read a command line.
    parameters = conninfo_to_dict(url)
    password = parameters.pop("password", None)
    options = ["--format=custom", "--compress=1", f"--file={path}"]
    options += [f"--exclude-table-data=store.{name}" for name in TEMPORARY_TABLES]
    process = subprocess.run(
        [bin_directory / "pg_dump", *options, f"--dbname={make_conninfo('', **parameters)}"],
        env=os.environ | ({"PGPASSWORD": str(password)} if password else {}),
        capture_output=True,
        text=True,
    )
    if process.returncode != 0:
        raise ChandleryError(process.stderr.strip() or "pg_dump was interrupted.")
