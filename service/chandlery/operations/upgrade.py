"""Upgrading a stored survey: migrating its schema, and enqueuing all that is out of date."""

from dataclasses import dataclass

from sqlalchemy import Engine, text

from chandlery.access.watchdog import run_watchdog
from chandlery.changes.tracking import track_changes
from chandlery.db.engine import create_database_engine
from chandlery.db.schema import HEAD_REVISION, get_revision, upgrade_schema
from chandlery.ingest.reparse import enqueue_outdated_files
from chandlery.servers import lifecycle
from chandlery.settings import Settings
from chandlery.supernovae.identities import resolve_all_identities
from chandlery.work.task_types import SUPERNOVA


@dataclass(frozen=True, slots=True)
class UpgradeResult:
    file_count: int = 0
    """Stored files that are enqueued for parsing again."""
    supernova_count: int = 0
    """Supernovae whose derived rows are enqueued for comparison with the current methods."""

    @property
    def has_tasks(self) -> bool:
        return bool(self.file_count or self.supernova_count)

    def describe(self) -> str:
        if not self.has_tasks:
            return f"The database is at revision {HEAD_REVISION}."
        return (
            f"The database is at revision {HEAD_REVISION}. Queued {self.file_count:,} files to be "
            f"parsed again, and {self.supernova_count:,} supernovae, whose derived data are "
            "recomputed where a method or an input has changed. Runs are not recomputed."
        )


def upgrade_survey(settings: Settings) -> UpgradeResult:
    """Upgrade the survey that ``settings`` name, or create its schema."""
    engine = create_database_engine(lifecycle.ensure_database(settings))
    try:
        with lifecycle.suspend_application(settings):
            return upgrade_database(engine)
    finally:
        engine.dispose()


def upgrade_database(engine: Engine) -> UpgradeResult:
    """Migrate and enqueue in one transaction, so that an interrupted upgrade resumes."""
    revision = get_revision(engine)
    with run_watchdog(engine), engine.begin() as conn:
        if revision is None or revision > HEAD_REVISION:
            upgrade_schema(conn)  # which creates the schema, or rejects the newer revision
            return UpgradeResult()
        with track_changes(conn):
            upgrade_schema(conn)
        file_count = enqueue_outdated_files(conn)
        resolve_all_identities(conn)
        if file_count or revision != HEAD_REVISION:
            # A new basis would halt the forward records of the runs that use FPCA scores.
            conn.execute(text("UPDATE store.fpca_choice SET is_upgrading = true WHERE automatic"))
        query = text("SELECT count(*) FROM store.work WHERE kind = :kind")
        return UpgradeResult(file_count, conn.scalar(query, {"kind": SUPERNOVA.name}))
