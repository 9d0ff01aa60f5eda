"""The health check. It needs no authentication, so it reveals nothing of the survey's contents."""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Engine, NullPool, create_engine, text

from chandlery.backend import Backend
from chandlery.db.connection import connect_database
from chandlery.db.errors import DATABASE_ERRORS
from chandlery.db.schema import HEAD_REVISION
from chandlery.servers import broker_queue, lifecycle
from chandlery.work.heartbeat import STALL_TIMEOUT_SECONDS, Heartbeat, load_heartbeats
from chandlery.work.queue import get_oldest_runnable_age

COMPONENTS = ("database", "broker", "workers", "scheduler")
_DATABASE_TIMEOUT_SECONDS = 5


@dataclass(frozen=True, slots=True)
class Health:
    ok: bool
    database: bool
    broker: bool
    workers: bool
    """At least one worker sends heartbeats."""
    scheduler: bool = False
    progress: bool = False
    """No worker is stalled, and runnable tasks have not waited while nothing was completed."""
    oldest_runnable_seconds: int | None = None
    worker_heartbeat_seconds: int | None = None
    """The age of the oldest heartbeat of any connected worker."""
    scheduler_heartbeat_seconds: int | None = None


def check_health(backend: Backend) -> Health:
    """Check the servers and the progress of the queue, without starting a server or raising."""
    broker = broker_queue.get_queue_depth(lifecycle.get_broker_url(backend.settings)) is not None
    if url := lifecycle.get_database_url(backend.settings):
        with contextlib.suppress(*DATABASE_ERRORS), _get_unpooled_engine(url).connect() as conn:
            conn.execute(text(f"SET LOCAL statement_timeout = '{_DATABASE_TIMEOUT_SECONDS} s'"))
            if conn.scalar(text("TABLE survey.schema_revision")) == HEAD_REVISION:
                return _evaluate_health(
                    broker, load_heartbeats(conn), get_oldest_runnable_age(conn)
                )
    return Health(ok=False, database=False, broker=broker, workers=False)


@functools.cache
def _get_unpooled_engine(url: str) -> Engine:
    """A pooled connection to a suspended server would block, and a full pool must not matter."""
    return create_engine(
        "postgresql+psycopg://",
        creator=lambda: connect_database(url, connect_timeout=_DATABASE_TIMEOUT_SECONDS),
        poolclass=NullPool,
    )


def _evaluate_health(broker: bool, heartbeats: Sequence[Heartbeat], runnable_age: float) -> Health:
    workers = [heartbeat for heartbeat in heartbeats if heartbeat.program == "worker"]
    schedulers = [heartbeat for heartbeat in heartbeats if heartbeat.program == "scheduler"]
    has_worker = any(worker.is_alive for worker in workers)
    has_scheduler = any(scheduler.is_alive for scheduler in schedulers)
    progress = not any(worker.is_stalled for worker in workers) and (
        runnable_age < STALL_TIMEOUT_SECONDS or any(worker.is_progressing for worker in workers)
    )
    return Health(
        ok=broker and has_worker and has_scheduler and progress,
        database=True,
        broker=broker,
        workers=has_worker,
        scheduler=has_scheduler,
        progress=progress,
        oldest_runnable_seconds=round(runnable_age),
        worker_heartbeat_seconds=_get_oldest_age(workers),
        scheduler_heartbeat_seconds=_get_oldest_age(schedulers),
    )


def _get_oldest_age(heartbeats: Sequence[Heartbeat]) -> int | None:
    return max((round(heartbeat.heartbeat_age_seconds) for heartbeat in heartbeats), default=None)
