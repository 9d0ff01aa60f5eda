"""The task queue in PostgreSQL: enqueuing tasks, and giving each to one worker at a time."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, text

from chandlery.work.heartbeat import STALL_TIMEOUT_SECONDS
from chandlery.work.sessions import acquire_session_key
from chandlery.work.task_types import TASK_TYPES, TaskType

_MIN_BATCH_COUNT = 12
"""An enlarged batch leaves at least this many of its size, so that all workers end together."""


@dataclass(frozen=True, slots=True)
class Backlog:
    pending_count: int
    running_count: int
    is_progressing: bool
    """Whether a task is running and no worker is stalled, or a worker has just made progress."""


@dataclass(frozen=True, slots=True)
class TaskBatch:
    task_type: TaskType
    target_ids: Sequence[int]
    generations: Sequence[int]


def enqueue_tasks(
    conn: Connection, task_type: TaskType, target_ids: Collection[int] = (0,)
) -> None:
    """Enqueue a task for each target, in the transaction that makes it necessary."""
    conn.execute(
        text("""
            INSERT INTO store.work AS work (kind, target_id)
            SELECT :kind, unnest(CAST(:target_ids AS bigint[]))
            ON CONFLICT (kind, target_id) DO UPDATE
            SET generation = work.generation + 1, attempts = 0, error = NULL, not_before = now()
        """),
        {"kind": task_type.name, "target_ids": sorted(set(target_ids))},
    )


def has_pending_tasks(conn: Connection) -> bool:
    return conn.scalar(text("SELECT EXISTS (SELECT FROM survey.work WHERE state = 'queued')"))


def get_backlog(conn: Connection) -> Backlog:
    """Count the tasks that must finish before derived data are current."""
    counts = conn.execute(
        text("""
            SELECT count(*) FILTER (WHERE kind = ANY(:awaited)),
                   count(*) FILTER (WHERE state = 'running'),
                   count(*) FILTER (WHERE state = 'running') > 0 AND NOT EXISTS (
                       SELECT FROM survey.heartbeat WHERE inactive_seconds > :timeout)
                   OR EXISTS (SELECT FROM survey.heartbeat WHERE progress_age_seconds < :timeout)
            FROM survey.work WHERE state <> 'parked'
        """),
        {
            "awaited": [task_type.name for task_type in TASK_TYPES if task_type.is_awaited],
            "timeout": STALL_TIMEOUT_SECONDS,
        },
    )
    return Backlog(*counts.one())


def get_oldest_runnable_age(conn: Connection) -> float:
    """Return the age in seconds of the oldest queued task that no other task blocks, or 0."""
    query = text("""
        SELECT kind, date_part('epoch', now() - min(owed_since) FILTER (WHERE state = 'queued'))
        FROM survey.work WHERE state <> 'parked' GROUP BY kind
    """)
    ages = {kind: age or 0.0 for kind, age in conn.execute(query)}
    return max((ages[task_type.name] for task_type in _list_ready_types(ages)), default=0.0)


def claim_batch(conn: Connection) -> TaskBatch | None:
    """Claim the batch of highest priority. The claim lasts as long as this connection."""
    # The lock serializes claims, so that each sees the earlier ones and no task is claimed twice.
    conn.execute(text("SELECT pg_advisory_xact_lock(hashtext('chandlery claim'))"))
    # The ORDER BY selects the index, so that a claim does not scan a long queue.
    query = text("""
        SELECT name FROM unnest(CAST(:names AS text[])) AS name, LATERAL (
            SELECT FROM store.task WHERE kind = name AND state <> 'parked'
            ORDER BY attempts, enqueued_at LIMIT 1) AS first_task
    """)
    pending_names = conn.scalars(query, {"names": [task_type.name for task_type in TASK_TYPES]})
    for task_type in _list_ready_types(set(pending_names)):
        if batch := _claim_tasks(conn, task_type):
            return batch
    return None


def _list_ready_types(pending_names: Collection[str]) -> list[TaskType]:
    """List the pending types that no other pending type blocks, in order of priority."""
    return [
        task_type
        for task_type in TASK_TYPES
        if task_type.name in pending_names
        and not any(blocker.name in pending_names for blocker in task_type.blocked_by)
    ]


def _choose_batch_size(conn: Connection, task_type: TaskType) -> int:
    query = text("""
        SELECT count(*) FROM (SELECT FROM store.work WHERE kind = :kind LIMIT :limit) AS tasks
    """)
    limit = task_type.max_batch_size * _MIN_BATCH_COUNT
    task_count = conn.scalar(query, {"kind": task_type.name, "limit": limit})
    return max(task_type.batch_size, task_count // _MIN_BATCH_COUNT)


def _claim_tasks(conn: Connection, task_type: TaskType) -> TaskBatch | None:
    # A task that has failed before runs alone, so that it cannot fail other tasks again.
    # An attempt that a restart of the server interrupted is not counted.
    claimed = conn.execute(
        text("""
            WITH available AS (
                SELECT target_id, attempts,
                       row_number() OVER (ORDER BY attempts, enqueued_at, target_id) AS ordinal
                FROM store.task
                WHERE kind = :kind AND state = 'queued' AND not_before <= now()
                ORDER BY attempts, enqueued_at, target_id LIMIT :batch_size
            )
            UPDATE store.work
            SET attempts = greatest(1, work.attempts + CASE
                    WHEN session_key IS NOT NULL AND claimed_at < pg_postmaster_start_time() THEN 0
                    ELSE 1 END),
                session_key = :session_key, claimed_at = clock_timestamp(), error = NULL
            FROM available
            WHERE kind = :kind AND work.target_id = available.target_id
              AND (available.attempts = 0 OR ordinal = 1)
            RETURNING work.target_id, generation
        """),
        {
            "kind": task_type.name,
            "batch_size": _choose_batch_size(conn, task_type),
            "session_key": acquire_session_key(conn),
        },
    ).all()
    return TaskBatch(task_type, *zip(*sorted(claimed), strict=True)) if claimed else None


def complete_batch(conn: Connection, batch: TaskBatch) -> None:
    """Delete the tasks, in the transaction that ran them, unless they were enqueued again."""
    _release_batch(conn, batch, error=None)
    conn.execute(
        text("""
            DELETE FROM store.work
            WHERE kind = :kind AND (target_id, generation) IN (
                SELECT *
                FROM unnest(CAST(:target_ids AS bigint[]), CAST(:generations AS bigint[])))
        """),
        _get_parameters(batch) | {"generations": list(batch.generations)},
    )


def fail_batch(conn: Connection, batch: TaskBatch, error: str) -> None:
    """Release the tasks, to be retried after a delay that doubles with each attempt."""
    _release_batch(conn, batch, error)


def refund_attempt(conn: Connection, batch: TaskBatch) -> None:
    """Decrement ``attempts`` for ``batch`` and delay its retry by 10 s."""
    conn.execute(
        text("""
            UPDATE store.work
            SET attempts = greatest(attempts - 1, 0), not_before = now() + interval '10 s'
            WHERE kind = :kind AND target_id = ANY(:target_ids)
        """),
        _get_parameters(batch),
    )


def requeue_parked_tasks(conn: Connection) -> int:
    """Reset the attempts of all parked tasks, and return their count."""
    statement = text("""
        UPDATE store.work SET attempts = 0, session_key = NULL, error = NULL, not_before = now()
        WHERE (kind, target_id) IN (SELECT kind, target_id FROM store.task WHERE state = 'parked')
    """)
    return conn.execute(statement).rowcount


def _release_batch(conn: Connection, batch: TaskBatch, error: str | None) -> None:
    conn.execute(
        text("""
            UPDATE store.work
            SET session_key = NULL, error = :error,
                not_before = now() + interval '0.25 s' * (2 ^ attempts - 1)
            WHERE (kind, target_id) IN (
                SELECT kind, target_id FROM store.work
                WHERE kind = :kind AND target_id = ANY(:target_ids) ORDER BY target_id FOR UPDATE)
        """),
        _get_parameters(batch) | {"error": error},
    )


def _get_parameters(batch: TaskBatch) -> dict[str, object]:
    return {"kind": batch.task_type.name, "target_ids": list(batch.target_ids)}
