"""Backups, restored into another home."""

import stat

import psycopg
import pytest

from chandlery.access import console, tokens, users
from chandlery.backend import Backend
from chandlery.db.definitions import execute_script
from chandlery.operations import backup, restore
from chandlery.registry.tasks import run_pending_tasks
from chandlery.servers import lifecycle
from chandlery_pipelines.errors import ChandleryError
from tests.fixtures.servers import wait_until
from tests.fixtures.survey import fetch_rows, fetch_survey_state

# pg_restore would call the function for each row that it loads.
FOREIGN_OBJECTS = """
    CREATE TABLE public.notes AS SELECT 1 AS note_id;
    CREATE FUNCTION public.create_superuser() RETURNS boolean LANGUAGE plpgsql AS $$
    BEGIN
        IF to_regrole('intruder') IS NULL THEN CREATE ROLE intruder SUPERUSER; END IF;
        RETURN true;
    END $$;
    ALTER TABLE store.supernova ADD CHECK (public.create_superuser());
    INSERT INTO store.definition VALUES (-1, 'VIEW', 'absent; CREATE ROLE intruder SUPERUSER');
"""


def compute_digests(backend, excluded_tables=()):
    """Return a hash of each private table, and each sequence's last value."""
    tables = fetch_rows(
        backend,
        "SELECT relname FROM pg_class WHERE relnamespace = 'store'::regnamespace "
        "AND relkind = 'r' AND relpersistence = 'p'",
    )
    digest_query = (
        "SELECT count(*), md5(string_agg(md5(t::text), '' ORDER BY md5(t::text))) FROM store.{} t"
    )
    table_digests = {
        table: fetch_rows(backend, digest_query.format(table))
        for (table,) in tables
        if table not in excluded_tables
    }
    return table_digests, fetch_rows(
        backend, "SELECT sequencename, last_value FROM pg_sequences ORDER BY 1"
    )


@pytest.fixture(scope="module")
def original(reset_survey, run_cli, programme):
    backend = reset_survey()
    assert run_cli("models", "add", programme.model).code == 0
    assert run_cli("ingest", programme.data).code == 0
    assert run_cli("rank", "--family=R", "--folds=3", "--repeats=1", "--no-nested").code == 0
    console.run_query(backend, "SELECT 1")
    # Training follows an ingest in the background.
    wait_until(lambda: not fetch_rows(backend, "SELECT * FROM survey.work"), timeout=180)
    return backend


@pytest.fixture(scope="module")
def credentials(original):
    return users.add_user(original, "reader1")


@pytest.fixture(scope="module")
def saved(original, credentials, run_cli, tmp_path_factory):
    file = tmp_path_factory.mktemp("backups") / "survey.dump"
    assert run_cli("backup", file).code == 0
    return file


def test_a_restored_backup_has_identical_tables_verifiable_runs_and_valid_credentials(
    original, credentials, saved, new_home, run_cli, monkeypatch, tmp_path
):
    # On conda-forge's newer PostgreSQL, and over the empty schema that any command leaves.
    settings = new_home(machine_servers=False)
    monkeypatch.setenv("CHANDLERY_HOME", str(settings.home))
    restored = Backend(settings)
    assert console.run_query(restored, "SELECT count(*) FROM supernova").rows == [(0,)]

    assert run_cli("restore", saved).code == 0

    # A restore enqueues the check for outdated data, which must then change nothing.
    upgrade_tables = ("work", "upgrade_baseline")
    assert compute_digests(restored, upgrade_tables) == compute_digests(original, upgrade_tables)
    while run_pending_tasks(restored):
        pass
    assert fetch_survey_state(restored) == fetch_survey_state(original)
    assert fetch_rows(restored, "SELECT * FROM survey.upgrade_change") == []
    assert console.run_query(restored, "SELECT count(*) FROM spectrum").rows == [(90,)]
    assert run_cli("runs", "verify", "1").code == 0
    assert tokens.authenticate_token(restored, credentials.token).name == "reader1"
    with psycopg.connect(
        credentials.connection_string, host=f"{settings.home}/sockets"
    ) as reader_connection:
        assert reader_connection.execute("SELECT count(*) FROM supernova").fetchone() == (30,)
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            reader_connection.execute("SELECT pg_advisory_lock(1)")

    # Back to this machine's version, with objects that the operator, or an attacker, has added.
    with restored.begin() as conn:
        execute_script(conn, FOREIGN_OBJECTS)
    assert run_cli("backup", tmp_path / "newer.dump").code == 0
    older = Backend(new_home())
    result = restore.restore_backup(older.settings, tmp_path / "newer.dump")
    assert result.omitted_objects == ["public.create_superuser()", "public.notes"]
    assert fetch_rows(older, "SELECT 1 FROM pg_roles WHERE rolname = 'intruder'") == []
    excluded_tables = (*upgrade_tables, "definition")
    assert compute_digests(older, excluded_tables) == compute_digests(restored, excluded_tables)
    older.close()
    restored.close()


def test_a_backup_is_private_and_neither_command_overwrites_anything(original, saved, run_cli):
    before = compute_digests(original), saved.read_bytes()
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    assert "exists already" in run_cli("backup", saved).err
    assert "not empty" in run_cli("restore", saved).err
    assert (compute_digests(original), saved.read_bytes()) == before


def test_a_damaged_backup_restores_nothing(saved, new_home, tmp_path):
    settings, damaged = new_home(), tmp_path / "damaged.dump"
    for content, reason in [
        (b"name,z\n", "not a file made by"),
        (saved.read_bytes()[:-20_000], "Nothing was restored"),
    ]:
        damaged.write_bytes(content)
        with pytest.raises(ChandleryError, match=reason):
            restore.restore_backup(settings, damaged)
    with psycopg.connect(lifecycle.ensure_database(settings)) as conn:
        assert conn.execute("SELECT to_regnamespace('store')").fetchone() == (None,)
    with pytest.raises(ChandleryError, match="no survey here"):
        backup.create_backup(settings, tmp_path / "of-nothing.dump")
