"""Asynchronous queries (UWS 1.1 jobs), as their owners see and change them."""

import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from psycopg.types.json import Jsonb
from sqlalchemy import Connection, text

from chandlery.access.errors import TooManyQueriesError
from chandlery.access.roles import User
from chandlery.backend import Backend
from chandlery_pipelines.errors import ChandleryError

JOB_LIFETIME = timedelta(days=7)
MAX_USER_JOBS = 100

_SLICE_BYTES = 2**21
_SELECT_JOBS = """
    SELECT job_id, user_name, parameters, phase, created_at, expires_at, started_at, ended_at,
           error, media_type, octet_length(result) AS result_bytes
    FROM store.tap_job WHERE user_name = :user_name AND expires_at > now()
"""


class Phase(StrEnum):
    PENDING = "PENDING"
    QUEUED = "QUEUED"
    EXECUTING = "EXECUTING"
    COMPLETED = "COMPLETED"
    ERROR = "ERROR"
    ABORTED = "ABORTED"


ACTIVE_PHASES = (Phase.PENDING, Phase.QUEUED, Phase.EXECUTING)


@dataclass(frozen=True, slots=True)
class Job:
    job_id: str
    user_name: str
    parameters: Mapping[str, str]
    phase: str
    created_at: datetime
    expires_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    error: str | None
    media_type: str | None
    result_bytes: int | None


def create_job(conn: Connection, user: User, parameters: Mapping[str, str]) -> str:
    """Store a pending job, and return its ID."""
    lock_user_jobs(conn, user.name)
    if len(list_jobs(conn, user)) >= MAX_USER_JOBS:
        raise TooManyQueriesError(
            f"You have {MAX_USER_JOBS} jobs, which is the limit. Delete some."
        )
    job_id = secrets.token_hex(16)
    _execute_for_job(
        conn,
        job_id,
        """
        INSERT INTO store.tap_job (job_id, user_name, parameters, phase, created_at, expires_at)
        VALUES (:job_id, :user_name, :parameters, 'PENDING', now(), now() + :lifetime)
        """,
        user_name=user.name,
        parameters=Jsonb(parameters),
        lifetime=JOB_LIFETIME,
    )
    return job_id


def lock_user_jobs(conn: Connection, user_name: str) -> None:
    """Serialize the checks of one user's quotas."""
    query = text("SELECT FROM store.person WHERE name = :name FOR NO KEY UPDATE")
    conn.execute(query, {"name": user_name})


def list_jobs(conn: Connection, user: User) -> list[Job]:
    """Return the jobs of ``user``, newest first."""
    rows = conn.execute(text(f"{_SELECT_JOBS} ORDER BY created_at DESC"), {"user_name": user.name})
    return [Job(*row) for row in rows]


def find_job(conn: Connection, user: User, job_id: str) -> Job | None:
    """Return the job if ``user`` owns it. The functions below rely on this check."""
    query = text(f"{_SELECT_JOBS} AND job_id = :job_id")
    row = conn.execute(query, {"user_name": user.name, "job_id": job_id}).one_or_none()
    return Job(*row) if row else None


def update_parameters(conn: Connection, job_id: str, parameters: Mapping[str, str]) -> None:
    statement = """
        UPDATE store.tap_job SET parameters = parameters || :parameters
        WHERE job_id = :job_id AND phase = 'PENDING'
    """
    if not _execute_for_job(conn, job_id, statement, parameters=Jsonb(parameters)):
        raise ChandleryError("Parameters can be changed only while a job is PENDING.")


def enqueue_job(conn: Connection, job_id: str, user: User) -> None:
    """Queue a pending job. It fails if the access of ``user`` is revoked before it ends."""
    statement = """
        UPDATE store.tap_job SET phase = 'QUEUED', access_version = :access_version
        WHERE job_id = :job_id AND phase = 'PENDING'
    """
    _execute_for_job(conn, job_id, statement, access_version=user.access_version)


def abort_job(conn: Connection, job_id: str) -> None:
    statement = """
        UPDATE store.tap_job SET phase = 'ABORTED', ended_at = now(), lease_id = NULL
        WHERE job_id = :job_id AND ended_at IS NULL
    """
    _execute_for_job(conn, job_id, statement)


def set_expiry(conn: Connection, job_id: str, expires_at: datetime) -> None:
    """Set the time of the job's deletion, at most `JOB_LIFETIME` after its creation."""
    statement = """
        UPDATE store.tap_job SET expires_at = least(:expires_at, created_at + :lifetime)
        WHERE job_id = :job_id
    """
    _execute_for_job(conn, job_id, statement, expires_at=expires_at, lifetime=JOB_LIFETIME)


def delete_job(conn: Connection, job_id: str) -> None:
    _execute_for_job(conn, job_id, "DELETE FROM store.tap_job WHERE job_id = :job_id")


def iterate_result(backend: Backend, job: Job) -> Iterator[bytes]:
    """Yield the result in slices. It holds no connection between them, and fails if deleted."""
    query = text("SELECT substr(result, :start, :length) FROM store.tap_job WHERE job_id = :job_id")
    for offset in range(0, job.result_bytes or 0, _SLICE_BYTES):
        with backend.begin() as conn:
            values = {"job_id": job.job_id, "start": offset + 1, "length": _SLICE_BYTES}
            content = conn.execute(query, values).scalar_one()
        yield content


def _execute_for_job(conn: Connection, job_id: str, statement: str, **values: object) -> int:
    return conn.execute(text(statement), {"job_id": job_id, **values}).rowcount
