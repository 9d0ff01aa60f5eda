"""Rankings that users queue for the workers: starting, following and cancelling them."""

import getpass
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, delete, select, text, update

from chandlery.access.errors import PermissionDeniedError
from chandlery.access.roles import Role, User
from chandlery.backend import Backend
from chandlery.db.query import query_table
from chandlery.ranking.request import RunType, build_request
from chandlery.ranking.runs.duplicates import find_identical_run
from chandlery.ranking.runs.lookup import find_run
from chandlery.ranking.runs.storage import FrozenRequest, create_run, freeze_request
from chandlery.ranking.tables import ChunkRow, RunRow
from chandlery.results.table import ResultTable
from chandlery.samples.conditions import set_query_user
from chandlery.samples.saved import check_user_may_store_sql
from chandlery.samples.snapshots import open_current_snapshot
from chandlery.work import queue, task_types
from chandlery_pipelines.errors import ChandleryError

MAX_USER_JOBS = 2
"""The unfinished rankings and power curves that one user may have."""
CURRENT_DATA_TIMEOUT_SECONDS = 30.0


@dataclass(frozen=True, slots=True)
class PendingRun:
    """A row of ``survey.pending_run``."""

    run_id: int
    created_by: str | None
    sample: str | None
    models: Sequence[str]
    screening: str
    pieces: int
    pieces_done: int
    error: str | None
    cancelled_by: str | None


def submit_ranking(
    backend: Backend,
    user: User,
    families: str | Sequence[str],
    options: Mapping[str, Any],
    saved: str | None,
) -> int:
    """Enqueue a run and return its id, or that of a run with the same request and inputs."""
    with open_current_snapshot(backend, _wait_with_timeout) as snapshot:
        set_query_user(snapshot, user)
        request = build_request(snapshot, RunType.RANK, families, options, saved)
        frozen = freeze_request(snapshot, request)
        check_user_may_store_sql(snapshot, user, request.cuts)
    return backend.write(_enqueue_run, frozen, user)


def _wait_with_timeout(backend: Backend) -> None:
    deadline = time.monotonic() + CURRENT_DATA_TIMEOUT_SECONDS

    def check_deadline(pending_count: int) -> None:
        if time.monotonic() > deadline:
            raise ChandleryError(
                f"The survey has {pending_count:,} pending tasks, so the sample would be "
                "incomplete. Nothing was started: try again when the overview shows none."
            )

    backend.wait_for_workers(check_deadline)


def _enqueue_run(conn: Connection, frozen: FrozenRequest, user: User) -> int:
    lock_submissions(conn)
    if (identical_run := find_identical_run(conn, frozen)) and not identical_run.error:
        return identical_run.run_id
    check_job_limit(conn, user)
    run_id = create_run(conn, frozen, created_by=user.name)
    assert run_id is not None
    queue.enqueue_tasks(conn, task_types.RUN, [run_id])
    return run_id


def lock_submissions(conn: Connection) -> None:
    """Serialize submissions until the commit, so that a repeated request sees the first."""
    conn.execute(text("SELECT pg_advisory_xact_lock(hashtext('chandlery submission'))"))


def check_job_limit(conn: Connection, user: User) -> None:
    statement = text("""
        SELECT run_id FROM survey.pending_run
        WHERE created_by = :name AND error IS NULL AND companion_of IS NULL
        UNION ALL
        SELECT run_id FROM survey.power_curve
        WHERE created_by = :name AND error IS NULL AND trials < target_trials
        ORDER BY 1
    """)
    if len(run_ids := conn.scalars(statement, {"name": user.name}).all()) >= MAX_USER_JOBS:
        raise ChandleryError(
            f"You have {len(run_ids)} unfinished rankings or power curves, which is the limit "
            f"(runs {', '.join(map(str, run_ids))}). Wait for one to finish, or cancel it."
        )


def check_can_cancel(user: User, created_by: str | None) -> None:
    if not user.can_change(created_by):
        raise PermissionDeniedError("Only the user who started it, or a curator, can cancel it.")


def find_pending_run(conn: Connection, run_id: int) -> PendingRun | None:
    """Return the unfinished run ``run_id``. For a companion, return its main run."""
    statement = text("""
        SELECT main.run_id, main.created_by, main.sample,
               main.models || companion.models AS models, main.screening, main.pieces,
               main.pieces_done, main.error, main.cancelled_by
        FROM survey.pending_run AS main
        LEFT JOIN survey.pending_run AS companion ON companion.companion_of = main.run_id
        WHERE main.companion_of IS NULL AND CAST(:id AS numeric) IN (main.run_id, companion.run_id)
    """)
    row = conn.execute(statement, {"id": run_id}).first()
    return PendingRun(*row) if row else None


def list_pending_runs(conn: Connection) -> ResultTable:
    """List the runs that are with the workers, and those of the last week that did not finish."""
    statement = """
        SELECT run_id, created_at, created_by, sample, models,
               coalesce(error, format('%s of %s chunks done', pieces_done, pieces)) AS state
        FROM survey.pending_run
        WHERE companion_of IS NULL AND (error IS NULL OR created_at > now() - interval '7 days')
        ORDER BY error IS NULL DESC, run_id DESC LIMIT 20
    """
    return query_table(conn, statement)


def cancel_as_operator(conn: Connection, run_id: int) -> None:
    """Cancel any user's run, in the name of this process's login. A finished run is an error."""
    if not cancel_run(conn, run_id, User(getpass.getuser(), Role.CURATOR)):
        raise ChandleryError(f"Run {find_run(conn, run_id).run_id} has already finished.")


def cancel_run(conn: Connection, run_id: int, user: User) -> bool:
    """Stop a run and its companion. Return False if it has finished, which it then stays."""
    if run := find_pending_run(conn, run_id):
        check_can_cancel(user, run.created_by)
        # `store_results` takes the same lock, so the next query sees any result that it stored.
        is_main_run = RunRow.run_id == run.run_id
        lock = select(RunRow.companion_id).where(is_main_run).with_for_update(key_share=True)
        companion_id = conn.scalar(lock)
        if find_pending_run(conn, run_id):
            conn.execute(
                update(RunRow)
                .where(RunRow.run_id.in_([run.run_id, companion_id]), RunRow.error.is_(None))
                .values(cancelled_by=user.name, error=f"Cancelled by {user.name}.")
            )
            # A worker holds the lock of a chunk that it is storing, and must not be waited for.
            chunk_ids = select(ChunkRow.piece_id).where(ChunkRow.run_id == run.run_id)
            unlocked_ids = chunk_ids.with_for_update(skip_locked=True)
            conn.execute(delete(ChunkRow).where(ChunkRow.piece_id.in_(unlocked_ids)))
            return True
    return False
