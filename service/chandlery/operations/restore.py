"""Restoring a backup: its rows are loaded into tables that this installation's migrations create.

No statement of the archive is executed. So it can neither use the owner's privileges, nor depend
on the version of PostgreSQL that wrote it.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from psycopg import sql
from sqlalchemy import Connection, text

from chandlery.access import users, watchdog
from chandlery.db import schema
from chandlery.db.definitions import execute_script
from chandlery.db.engine import create_database_engine
from chandlery.db.errors import DATABASE_ERRORS, describe_database_error, summarize_error
from chandlery.db.query import get_driver_connection
from chandlery.operations.backup import TEMPORARY_TABLES
from chandlery.operations.backup_archive import BackupArchive, SequenceValue, TableData
from chandlery.operations.upgrade import UpgradeResult, upgrade_database
from chandlery.servers import lifecycle
from chandlery.settings import Settings
from chandlery_pipelines.errors import ChandleryError

_STARTUP_TABLES = {"console", "inbox", "inbox_manifest", "token", "web_session", "work"}
"""Starting the servers or signing in adds rows to these, so an empty survey can have some."""

# `definition` describes the installed views, and its rows are interpolated into statements.
_RESTORED_TABLES = text("""
    SELECT relname FROM pg_class
    WHERE relnamespace = to_regnamespace('store') AND relkind = 'r' AND relpersistence = 'p'
      AND relname <> ALL(:omitted_names)
""").bindparams(omitted_names=["definition", *TEMPORARY_TABLES])
_FOREIGN_KEYS = text("""
    SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', table_name, conname),
           format('ALTER TABLE %s ADD CONSTRAINT %I %s', table_name, conname,
                  pg_get_constraintdef(oid))
    FROM pg_constraint, CAST(conrelid AS regclass) AS table_name
    WHERE contype = 'f' AND connamespace = to_regnamespace('store')
""")


@dataclass(frozen=True, slots=True)
class RestoreResult:
    upgrade: UpgradeResult
    omitted_objects: list[str]
    """The tables, views and functions in the archive that are not Chandlery's."""


def restore_backup(settings: Settings, path: Path) -> RestoreResult:
    """Load the backup at `path` into an empty survey, atomically, and upgrade it."""
    archive = BackupArchive(settings, path)
    objects = archive.list_objects()
    revision = ("TABLE", "store", "reading") in objects and archive.read_revision()
    if not revision:
        raise ChandleryError(f"{path} is a PostgreSQL dump, but not of a Chandlery survey.")
    engine = create_database_engine(lifecycle.ensure_database(settings))
    try:
        with _explain_failure(), watchdog.run_watchdog(engine), engine.begin() as conn:
            _drop_empty_schema(conn)
            with schema.create_schema_at(conn, revision):
                omitted_objects = _list_foreign_objects(conn, objects)
                _load_data(conn, archive)
        upgrade_result = upgrade_database(engine)
        with engine.begin() as conn:
            users.restore_logins(conn)
            conn.execute(text("ANALYZE"))
    finally:
        engine.dispose()
    return RestoreResult(upgrade_result, omitted_objects)


@contextmanager
def _explain_failure() -> Iterator[None]:
    try:
        yield
    except (ChandleryError, *DATABASE_ERRORS) as error:
        reason = describe_database_error(error) or summarize_error(error)
        raise ChandleryError(f"Nothing was restored. {reason}") from error


def _drop_empty_schema(conn: Connection) -> None:
    """Check under lock that the survey is empty, so that no insert can intervene."""
    schema.lock_schema(conn)
    driver = get_driver_connection(conn)
    for name in sorted(set(conn.scalars(_RESTORED_TABLES)) - _STARTUP_TABLES):
        table = sql.Identifier("store", name)
        condition = sql.SQL("verifier IS NOT NULL" if name == "person" else "true")
        driver.execute(t"LOCK TABLE {table:i}")
        if driver.execute(t"SELECT true FROM {table:i} WHERE {condition:q} LIMIT 1").fetchone():
            raise ChandleryError(
                "This survey is not empty. Restore into a new CHANDLERY_HOME or database."
            )
    execute_script(
        conn, "DROP SCHEMA IF EXISTS store, survey CASCADE; DROP TABLE IF EXISTS alembic_version"
    )


def _list_foreign_objects(conn: Connection, objects: list[tuple[str, str, str]]) -> list[str]:
    query = text("SELECT schemaname, tablename FROM pg_tables")
    existing_tables = {tuple(row) for row in conn.execute(query)}
    return [
        f"{schema_name}.{name}"
        for object_type, schema_name, name in objects
        if (object_type == "TABLE" or schema_name not in ("store", "survey"))
        and (schema_name, name) not in existing_tables
    ]


def _load_data(conn: Connection, archive: BackupArchive) -> None:
    pending_tables = set(conn.scalars(_RESTORED_TABLES))
    foreign_keys = conn.execute(_FOREIGN_KEYS).all()
    for drop_statement, _ in foreign_keys:
        execute_script(conn, drop_statement)
    with closing(archive.iter_data()) as items:
        for item in items:
            if isinstance(item, SequenceValue):
                conn.execute(
                    text("SELECT setval(to_regclass(:name), :value, :is_called)"),
                    {
                        "name": f"store.{item.name}",
                        "value": item.last_value,
                        "is_called": item.is_called,
                    },
                )
            elif item.name in pending_tables:
                _replace_rows(conn, item)
                pending_tables.remove(item.name)
    if pending_tables:
        raise ChandleryError(f"The backup has no data for the table {min(pending_tables)}.")
    for _, add_statement in foreign_keys:
        execute_script(conn, add_statement)
    conn.execute(text("ANALYZE"))  # for the upgrade's queries


def _replace_rows(conn: Connection, data: TableData) -> None:
    table = sql.Identifier("store", data.name)
    columns = sql.SQL(", ").join(map(sql.Identifier, data.columns))
    with get_driver_connection(conn).cursor() as cursor:
        cursor.execute(t"TRUNCATE {table:i}")  # a migration may have inserted rows
        statement = sql.SQL("COPY {} ({}) FROM STDIN (ENCODING {})")
        with cursor.copy(statement.format(table, columns, data.encoding)) as copy:
            for row in data.rows:
                copy.write(row)
