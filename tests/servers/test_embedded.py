"""Embedded servers: start on demand, permissions, and automatic restart."""

import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import psycopg
import pytest
import redis

from chandlery.servers import broker_queue, lifecycle
from chandlery.servers.command_lines import build_worker_command
from chandlery.servers.errors import ServerError
from chandlery.servers.home import Home
from chandlery.servers.supervisor import Supervisor
from chandlery.settings import Settings
from tests.fixtures.servers import has_exited, wait_until

requires_root = pytest.mark.skipif(os.geteuid() != 0, reason="concerns root only")


def fetch_value(settings, query):
    with psycopg.connect(lifecycle.ensure_database(settings)) as conn:
        return conn.execute(query).fetchone()[0]


def test_clients_that_start_together_share_one_durable_database_and_start_nothing_else(new_home):
    settings = new_home()
    script = (
        "from chandlery.servers.lifecycle import *; print(ensure_database(Settings(home=input())))"
    )

    def start_client(_):
        return subprocess.check_output([sys.executable, "-c", script], input=bytes(settings.home))

    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(start_client, range(3)))) == 1
    started = [
        name for name, state in lifecycle.get_process_states(settings).items() if state != "stopped"
    ]
    assert started == ["database"]
    for setting in ("fsync", "synchronous_commit", "full_page_writes", "data_checksums"):
        assert fetch_value(settings, f"SHOW {setting}") == "on"


def test_conda_servers_run_in_a_long_path_with_special_characters_and_persist_data(new_home):
    settings = new_home(" 100% o'dd ;é," + "x" * 120, machine_servers=False)
    assert "conda" in fetch_value(settings, "SELECT version()")
    with psycopg.connect(lifecycle.ensure_database(settings)) as conn:
        conn.execute("CREATE TABLE kept AS SELECT 42")
    lifecycle.stop_all_services(settings)
    assert set(lifecycle.get_process_states(settings).values()) == {"stopped"}
    assert not Home(settings.home).sockets.exists()

    # The data directory keeps its major version, whichever one the machine has.
    assert fetch_value(settings.model_copy(update={"machine_servers": True}), "TABLE kept") == 42


def test_only_the_owner_can_connect_and_only_with_a_password(backend, settings):
    home = Home(settings.home)
    assert broker_queue.get_queue_depth(lifecycle.ensure_workers(settings)) is not None
    for directory in (home.sockets, home.database, home.path / "secrets", home.path / "logs"):
        assert stat.S_IMODE(directory.stat().st_mode) == 0o700
    assert fetch_value(settings, "SHOW listen_addresses") == ""
    methods = fetch_value(settings, "SELECT array_agg(DISTINCT auth_method) FROM pg_hba_file_rules")
    assert methods == ["reject", "scram-sha-256"]
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(lifecycle.ensure_database(settings), password="wrong")
    with pytest.raises(redis.AuthenticationError):
        redis.Redis(unix_socket_path=str(home.sockets / "redis.sock"), retry=None).ping()
    for name in ("database", "broker"):
        server = psutil.Process(Supervisor(home).get_pid(name))
        assert server.uids().effective != 0
        assert server.net_connections("inet") == []


def test_a_killed_database_restarts_and_a_killed_supervisor_leaves_no_orphans(new_home):
    settings = new_home()
    supervisor = Supervisor(Home(settings.home))
    lifecycle.ensure_database(settings)
    first = psutil.Process(supervisor.get_pid("database"))
    first.kill()
    wait_until(lambda: has_exited(first) and lifecycle.get_database_url(settings))

    second = psutil.Process(supervisor.get_pid("database"))
    supervisord = second.parent()
    supervisord.kill()
    wait_until(lambda: has_exited(supervisord))
    lifecycle.stop_all_services(settings)
    wait_until(lambda: has_exited(second))


def test_a_database_that_cannot_start_is_reported_with_its_log(new_home):
    settings = new_home()
    lifecycle.ensure_database(settings)
    lifecycle.stop_all_services(settings)
    with (settings.home / "database/postgresql.conf").open("a") as file:
        file.write("shared_bufers = 1GB\n")
    with pytest.raises(ServerError, match="shared_bufers"):
        lifecycle.ensure_database(settings)


def test_suspending_restarts_the_worker_of_another_installation_and_only_what_was_running(new_home):
    settings = new_home(workers=1)
    supervisor = Supervisor(Home(settings.home))
    lifecycle.ensure_database(settings)
    with lifecycle.suspend_application(settings):
        pass
    assert supervisor.get_states()["worker"] == "stopped"

    supervisor.start_program("worker", ["sleep", "600"], {})
    outdated_worker = psutil.Process(wait_until(lambda: supervisor.get_pid("worker")))
    database_pid = supervisor.get_pid("database")
    with lifecycle.suspend_application(settings):
        assert has_exited(outdated_worker)
    expected_command = build_worker_command(settings)
    wait_until(lambda: psutil.Process(supervisor.get_pid("worker")).cmdline() == expected_command)
    assert supervisor.get_pid("database") == database_pid
    assert supervisor.get_states()["web"] == "stopped"


@requires_root
def test_the_error_names_the_directory_that_the_server_user_cannot_enter(new_home):
    private_directory = new_home().home
    settings = Settings(home=private_directory / "survey")
    try:
        with pytest.raises(ServerError, match=f"cannot enter {private_directory} .*CHANDLERY_HOME"):
            lifecycle.ensure_database(settings)
    finally:
        lifecycle.stop_all_services(settings)
    assert stat.S_IMODE(private_directory.stat().st_mode) == 0o700


def test_a_world_accessible_socket_directory_is_rejected(new_home):
    settings = new_home()
    (settings.home / "sockets").mkdir()
    (settings.home / "sockets").chmod(0o777)
    with pytest.raises(ServerError, match="only you can enter"):
        lifecycle.ensure_database(settings)


def test_external_servers_are_used_without_creating_a_home(tmp_path):
    external = Settings(
        home=tmp_path / "unused", database_url="postgres://u@db/x", broker_url="redis://broker/0"
    )
    assert lifecycle.ensure_database(external) == "postgresql://u@db/x"
    assert lifecycle.ensure_workers(external) == "redis://broker/0"
    assert not external.home.exists()
    with pytest.raises(ServerError, match="Set both"):
        lifecycle.ensure_workers(external.model_copy(update={"broker_url": None}))
