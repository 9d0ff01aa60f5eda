"""Connection options, and working through PgBouncer in session mode."""

import contextlib
import os
import shutil
import subprocess

import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from sqlalchemy import text

from chandlery.backend import Backend
from chandlery.db.connection import connect_database
from chandlery.registry.tasks import run_pending_tasks
from chandlery.servers.home import Home
from chandlery.settings import Settings
from chandlery.work import queue, task_types
from tests.fixtures.servers import wait_until
from tests.fixtures.survey import build_spectrum_text, fetch_rows

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
PGBOUNCER_CONFIGURATION = """\
[databases]
* = host={host} port={port}
[pgbouncer]
unix_socket_dir = {directory}
pool_mode = session
auth_type = scram-sha-256
auth_file = {directory}/users
auth_user = {user}
"""


def test_the_urls_options_are_kept_and_precede_the_defaults(unattended):
    url = unattended.settings.database_url
    query = "SELECT current_setting('work_mem'), current_setting('jit')"
    with connect_database(make_conninfo(url, options="-c work_mem=7MB")) as conn:
        assert conn.execute(query).fetchone() == ("7MB", "off")
    with connect_database(make_conninfo(url, options="-c jit=on", keepalives_idle=7)) as conn:
        assert conn.execute("SHOW jit").fetchone() == ("on",)
        assert conn.info.get_parameters()["keepalives_idle"] == "7"


def test_both_ends_of_a_connection_detect_a_vanished_peer(unattended):
    with connect_database(unattended.settings.database_url) as conn:
        parameters = conn.info.get_parameters()
        query = "SELECT name FROM pg_settings WHERE name ~ '^tcp_keepalives' AND source = 'session'"
        assert len(conn.execute(query).fetchall()) == 3
    idle, interval, count = (
        int(parameters[f"keepalives_{name}"]) for name in ("idle", "interval", "count")
    )
    assert idle + interval * count <= 60


@pytest.fixture
def pooled_url(unattended, settings, scratch_home):
    if not PGBOUNCER:
        pytest.skip("needs pgbouncer")
    home, directory = Home(settings.home), scratch_home()
    parameters = conninfo_to_dict(unattended.settings.database_url)
    (directory / "users").write_text('"{user}" "{password}"\n'.format_map(parameters))
    configuration = directory / "pgbouncer.ini"
    configuration.write_text(PGBOUNCER_CONFIGURATION.format(directory=directory, **parameters))
    for path in (directory, *directory.iterdir()):
        home.chown_to_server_user(path)
    with subprocess.Popen([PGBOUNCER, configuration], **home.get_process_options()) as process:
        try:
            wait_until((directory / ".s.PGSQL.6432").exists)
            yield make_conninfo(**parameters | {"host": str(directory), "port": 6432})
        finally:
            process.terminate()


def test_ingest_tasks_and_backup_work_through_pgbouncer(
    pooled_url, run_cli, write, monkeypatch, tmp_path
):
    monkeypatch.setenv("CHANDLERY_DATABASE_URL", pooled_url)
    assert run_cli("ingest", "--no-wait", write("a.txt", build_spectrum_text())).code == 0
    with contextlib.closing(Backend()) as backend:
        run_pending_tasks(backend)
        assert fetch_rows(backend, "SELECT * FROM survey.work") == []
    assert run_cli("backup", tmp_path / "survey.dump").code == 0


def test_users_sql_works_through_pgbouncer(pooled_url, cli, monkeypatch):
    monkeypatch.setenv("CHANDLERY_DATABASE_URL", make_conninfo(pooled_url, dbname="chandlery"))
    assert cli("sql", "SELECT current_user", "--format=csv").out.split()[1] == "chandlery.console"


def test_a_claim_ends_with_its_client_although_pgbouncer_keeps_the_server_process(pooled_url):
    with contextlib.closing(Backend(Settings(database_url=pooled_url))) as backend:
        backend.write(queue.enqueue_tasks, task_types.SUPERNOVA)
        with backend.engine.connect() as conn:
            queue.claim_batch(conn)
            pid = conn.scalar(text("SELECT pg_backend_pid()"))
            conn.commit()
            assert fetch_rows(backend, "SELECT state FROM survey.work") == [("running",)]
            conn.invalidate()
        wait_until(lambda: fetch_rows(backend, "SELECT state FROM survey.work") == [("queued",)])
        assert fetch_rows(backend, "SELECT 1 FROM pg_stat_activity WHERE pid = :pid", pid=pid)
