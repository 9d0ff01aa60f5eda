"""A collaborator cannot block the service."""

import time

import psycopg
import pytest
from sqlalchemy import text

from chandlery.access import users, watchdog
from chandlery.backend import Backend
from chandlery.operations.upgrade import upgrade_database


def test_a_long_query_is_terminated_although_its_timeout_is_off(backend, collaborator_connection):
    with (
        watchdog.run_watchdog(backend.engine, transaction_timeout=0.2),
        pytest.raises(psycopg.OperationalError),
    ):
        collaborator_connection.execute("SELECT pg_sleep(60)")


def test_an_idle_transaction_is_terminated_but_not_an_idle_session_or_the_service(
    backend, credentials
):
    with (
        psycopg.connect(credentials.connection_string, autocommit=True) as idle_session,
        backend.begin() as service,
    ):
        idle_transaction = psycopg.connect(credentials.connection_string)
        for connection in (idle_session, idle_transaction):
            connection.execute("SELECT 1")
        service.execute(text("SELECT 1"))
        watchdog.terminate_expired_sessions(backend.engine, transaction_timeout=60, idle_timeout=60)
        assert idle_transaction.execute("SELECT 1").fetchone() == (1,)

        time.sleep(0.05)
        watchdog.terminate_expired_sessions(
            backend.engine, transaction_timeout=60, idle_timeout=0.01
        )
        with pytest.raises(psycopg.OperationalError):
            idle_transaction.execute("SELECT pg_sleep(5)")
        assert idle_session.execute("SELECT 1").fetchone() == (1,)
        assert service.scalar(text("SELECT 1")) == 1


def test_a_session_is_terminated_only_above_the_memory_limit(backend, collaborator_connection):
    watchdog.limit_session_resources(backend.engine, max_megabytes=40)
    collaborator_connection.execute(
        "SELECT length(set_config('custom.value', repeat('x', 60000000), false))"
    )
    watchdog.limit_session_resources(backend.engine, max_megabytes=40)
    with pytest.raises(psycopg.OperationalError):
        collaborator_connection.execute("SELECT pg_sleep(5)")


def test_an_open_transaction_does_not_block_a_migration(new_home, monkeypatch):
    """In a home with no scheduler, as during an upgrade."""
    backend = Backend(new_home())
    collaborator_connection = psycopg.connect(users.add_user(backend, "reader1").connection_string)
    collaborator_connection.execute("SELECT * FROM survey.supernova")

    def alter_table(config, revision):
        config.attributes["connection"].execute(text("ALTER TABLE store.supernova ADD extra int"))

    monkeypatch.setattr("alembic.command.upgrade", alter_table)
    upgrade_database(backend.engine)

    with pytest.raises(psycopg.OperationalError):
        collaborator_connection.execute("SELECT 1")
    backend.close()


def test_the_running_service_terminates_a_session_that_blocks_it(backend, collaborator_connection):
    backend.wake_workers()
    collaborator_connection.execute("BEGIN; SELECT * FROM survey.work")
    with backend.begin() as connection:
        connection.execute(text("SET LOCAL lock_timeout = '50s'; LOCK TABLE store.work"))
    with pytest.raises(psycopg.OperationalError):
        collaborator_connection.execute("SELECT 1")
