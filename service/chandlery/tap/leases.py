"""Claiming queued jobs. A job whose web server has died runs again when its lease expires."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from sqlalchemy import Connection, text

from chandlery.access.errors import QueryError
from chandlery.access.roles import Role, User
from chandlery.tap.jobs import lock_user_jobs

MAX_USER_EXECUTING_JOBS = 2
"""Below `MAX_USER_QUERIES`, so that a user's jobs leave room for an interactive query."""
MAX_USER_RESULT_BYTES = 500_000_000
MAX_ATTEMPTS = 3

_LEASE_DURATION = timedelta(seconds=10)

# Polling locks no other table, so it cannot deadlock with a restore or a migration.
_CLAIM_SQL = text("""
    UPDATE store.tap_job
    SET phase = 'EXECUTING', started_at = now(), attempts = attempts + 1,
        lease_id = gen_random_uuid(), lease_expires_at = now() + :duration
    WHERE job_id = (
        SELECT job_id FROM store.tap_job AS queued,
             LATERAL (SELECT count(*) FROM store.tap_job
                      WHERE user_name = queued.user_name AND phase = 'EXECUTING') AS executing
        WHERE phase = 'QUEUED' AND executing.count < :max_executing
          AND user_name <> ALL(:excluded_users)
        ORDER BY executing.count, created_at LIMIT 1 FOR UPDATE OF queued SKIP LOCKED)
    RETURNING lease_id, parameters, user_name, access_version
""")
_RECOVER_SQL = text("""
    UPDATE store.tap_job
    SET lease_id = NULL,
        phase = CASE WHEN attempts < :max_attempts THEN 'QUEUED' ELSE 'ERROR' END,
        ended_at = CASE WHEN attempts >= :max_attempts THEN now() END,
        error = CASE WHEN attempts >= :max_attempts
                     THEN format('The server stopped during each of %s attempts.', attempts) END
    WHERE phase = 'EXECUTING' AND lease_expires_at < now()
""")


@dataclass(frozen=True, slots=True)
class Lease:
    lease_id: UUID
    parameters: Mapping[str, str]
    user: User


def claim_job(conn: Connection, excluded_users: Collection[str]) -> Lease | None:
    """Lease the oldest queued job among those of the users with the fewest executing."""
    values = {
        "duration": _LEASE_DURATION,
        "max_executing": MAX_USER_EXECUTING_JOBS,
        "excluded_users": list(excluded_users),
    }
    if not (row := conn.execute(_CLAIM_SQL, values).one_or_none()):
        return None
    user = User(row.user_name, Role.READER, row.access_version)  # All roles have the same SQL.
    return Lease(row.lease_id, row.parameters, user)


def renew_leases(conn: Connection, lease_ids: Collection[UUID]) -> set[UUID]:
    """Return the leases that still exist. The others' jobs were aborted or deleted."""
    statement = text("""
        UPDATE store.tap_job SET lease_expires_at = now() + :duration
        WHERE lease_id = ANY(:lease_ids) RETURNING lease_id
    """)
    return set(conn.scalars(statement, {"duration": _LEASE_DURATION, "lease_ids": list(lease_ids)}))


def sweep_jobs(conn: Connection) -> None:
    """Delete expired jobs, and requeue those whose lease has expired."""
    conn.execute(text("DELETE FROM store.tap_job WHERE expires_at < now()"))
    conn.execute(_RECOVER_SQL, {"max_attempts": MAX_ATTEMPTS})


def complete_job(conn: Connection, lease: Lease, media_type: str, result: bytes) -> None:
    """Store ``result``, or raise `QueryError` if it exceeds the user's quota."""
    lock_user_jobs(conn, lease.user.name)
    stored_bytes = conn.scalar(
        text("SELECT sum(octet_length(result)) FROM store.tap_job WHERE user_name = :name"),
        {"name": lease.user.name},
    )
    if (stored_bytes or 0) + len(result) > MAX_USER_RESULT_BYTES:
        raise QueryError(
            f"Your jobs' results would exceed the limit of {MAX_USER_RESULT_BYTES // 10**6} MB. "
            "Delete some jobs."
        )
    assignments = "phase = 'COMPLETED', ended_at = now(), media_type = :type, result = :result"
    _release_lease(conn, lease, assignments, type=media_type, result=result)


def fail_job(conn: Connection, lease: Lease, error: str) -> None:
    _release_lease(conn, lease, "phase = 'ERROR', ended_at = now(), error = :error", error=error)


def requeue_job(conn: Connection, lease: Lease) -> None:
    _release_lease(conn, lease, "phase = 'QUEUED', started_at = NULL, attempts = attempts - 1")


def _release_lease(conn: Connection, lease: Lease, assignments: str, **values: object) -> None:
    statement = (
        f"UPDATE store.tap_job SET {assignments}, lease_id = NULL WHERE lease_id = :lease_id"
    )
    conn.execute(text(statement), {"lease_id": lease.lease_id, **values})
