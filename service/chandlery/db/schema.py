"""Creating and upgrading the schema, and rejecting a database at another revision."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, Engine, text

from chandlery.db.definitions import recreate_definitions
from chandlery_pipelines.errors import ChandleryError

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
# A wheel has the migrations inside the package; a checkout has them at its root.
MIGRATIONS_DIRECTORY = next(
    directory / "migrations"
    for directory in (_PACKAGE_DIRECTORY, _PACKAGE_DIRECTORY.parents[1])
    if (directory / "migrations").is_dir()
)
_REVISIONS = {script.name[:4] for script in MIGRATIONS_DIRECTORY.glob("versions/[0-9]*.py")}
HEAD_REVISION = max(_REVISIONS)
"""The newest revision, from the file names: importing Alembic would slow every command."""


def get_revision(engine: Engine) -> str | None:
    """Return the database's revision, or None if it has no survey."""
    with engine.connect() as conn:
        return _read_revision(conn)


def upgrade_schema(conn: Connection) -> None:
    """Apply the missing revisions, and recreate the views and functions."""
    lock_schema(conn)
    _reject_newer_revision(_read_revision(conn))
    with recreate_definitions(conn):
        _apply_revisions(conn, "head")


@contextmanager
def create_schema_at(conn: Connection, revision: str) -> Iterator[None]:
    """Create the tables of ``revision`` for the block to fill, and then make sure views exist."""
    _reject_newer_revision(revision)
    if revision not in _REVISIONS:
        raise ChandleryError(f"There is no schema revision {revision[:40]!r}.")
    _apply_revisions(conn, revision)
    yield
    # Only the first revision includes its views. The installed ones need the newest tables.
    if _read_revision(conn) is None:
        upgrade_schema(conn)


def require_current_schema(engine: Engine) -> None:
    """Create the schema in an empty database. Upgrading an old one is the operator's decision."""
    revision = get_revision(engine)
    _reject_newer_revision(revision)
    if revision is None:
        with engine.begin() as conn:
            lock_schema(conn)
            if _read_revision(conn) is None:  # another process may have created it meanwhile
                upgrade_schema(conn)
    elif revision != HEAD_REVISION:
        raise ChandleryError(
            f"The database is at revision {revision}, and this version needs {HEAD_REVISION}. "
            "Upgrade it with `chandlery migrate`."
        )


def lock_schema(conn: Connection) -> None:
    """Exclude other migrations and restores until this transaction ends."""
    conn.execute(text("SET LOCAL lock_timeout = '2min'"))
    conn.execute(text("SELECT pg_advisory_xact_lock(hashtext('chandlery migrate'))"))


def _apply_revisions(conn: Connection, revision: str) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": conn})
    config.set_main_option("script_location", str(MIGRATIONS_DIRECTORY).replace("%", "%%"))
    command.upgrade(config, revision)
    conn.execution_options(no_parameters=False)  # revision 0001 leaves this set


def _read_revision(conn: Connection) -> str | None:
    # A query of the catalog sees a schema that another session has just committed.
    exists = conn.scalar(
        text("""
            SELECT count(*) FROM pg_views
            WHERE (schemaname, viewname) = ('survey', 'schema_revision')
        """)
    )
    return conn.scalar(text("SELECT revision FROM survey.schema_revision")) if exists else None


def _reject_newer_revision(revision: str | None) -> None:
    if revision is not None and revision > HEAD_REVISION:
        raise ChandleryError(
            f"The database is at revision {revision}, and this version knows only "
            f"{HEAD_REVISION}. Install a newer Chandlery."
        )
